"""What is in a new node's way: programs on its ports, and what earlier clusters have left behind."""

from __future__ import annotations

import ipaddress
from collections.abc import Iterator

from .....module_utils._components.kubernetes.authority import CA_CERTIFICATE
from .....module_utils._components.kubernetes.fitness_facts import API_SERVER_CERTIFICATE, CNI_CONFIGS, FitnessFacts
from .....module_utils._components.kubernetes.newcomer import Newcomer
from .....module_utils._components.kubernetes.pod_range import BRIDGE, BRIDGED_NETWORKS
from .....module_utils._contract.ledger import FORMING
from .....module_utils._contract.nodes import ADMIN_KUBECONFIG, CONTROL_PLANE
from ...._plan.findings import Unfit
from ...._plan.goal import Goal, Host
from ..network import networks_in, subnets
from ..users_settings import (
    CLUSTER,
    INIT,
    KUBELET_CONFIG,
    api_port,
    argument,
    document_for,
    etcd_folder,
    is_checked,
    setting,
)
from .question import (
    BOOTSTRAP_KUBECONFIG,
    ETCD_PORTS,
    KUBELET_CERTIFICATE,
    KUBELET_PORTS,
    MANAGER_PORTS,
    MANIFEST_FILES,
    fitness_of,
    newcomer_of,
)

# The file that each network writes into `CNI_CONFIGS`. A runtime uses only the first there, by name.
OWN_CNI_CONFIGS = {"calico": "10-calico.conflist", "flannel": "10-flannel.conflist", "bridge": "10-gpudeck.conflist"}


def problems(goal: Goal, host: Host) -> Iterator[Unfit]:
    """Whatever has to go first. What our own unfinished attempt has left is in nobody's way."""
    if not (facts := fitness_of(host)):
        return
    found = list(_cni_configs(goal, host, facts))
    if newcomer := newcomer_of(host):
        found += _other_kubelets(host, newcomer)
        if not host.note(FORMING):
            found += [*_ports(goal, host, newcomer), *_files(goal, host, newcomer), *_bridge(goal, facts)]
        if host.role == CONTROL_PLANE and (obstacle := newcomer["kubeconfigObstacle"]):
            found.append((f"the login user cannot be given a kubeconfig: {obstacle}.", "Mend that, or move it away."))
    yield from (Unfit(host.name, cause, remedy) for cause, remedy in found)


def advice(goal: Goal, host: Host) -> Iterator[str]:
    """Leftovers that a new node may get by with."""
    facts, newcomer = fitness_of(host), newcomer_of(host)
    if not facts or not newcomer or host.note(FORMING) is not None:
        return
    own = OWN_CNI_CONFIGS.get(goal.spec["kubernetes"]["network"]["plugin"], "")
    for config in facts["cniConfigs"]:
        if config["name"] > own:
            yield f"pods will use {CNI_CONFIGS}/{config['name']} until another sorts first. Remove it if it is stale."
    for service, runs in newcomer["otherKubelets"].items():
        if not runs:
            yield f"{service} is enabled, and will compete with the kubelet after a boot. Uninstall it."
    if KUBELET_CERTIFICATE in newcomer["present"]:
        yield f"{KUBELET_CERTIFICATE} is left from an earlier cluster, and the kubelet may try to use it. Remove it."


def _cni_configs(goal: Goal, host: Host, facts: FitnessFacts) -> Iterator[tuple[str, str]]:
    """The CNI configs that would win over ours. On a node, one that works is its owner's choice, as Multus' is."""
    plugin = goal.spec["kubernetes"]["network"]["plugin"]
    earlier = [each for each in facts["cniConfigs"] if each["name"] < OWN_CNI_CONFIGS.get(plugin, "")]
    for config in earlier[:1] if host.joined else earlier:
        missing = ", ".join(config["missingPlugins"])
        if missing or not host.joined:
            cause = f"pods would use {CNI_CONFIGS}/{config['name']} in place of the network {plugin}"
            yield f"{cause}, and its plugin {missing} is missing." if missing else f"{cause}.", "Remove that file."


def _other_kubelets(host: Host, newcomer: Newcomer) -> Iterator[tuple[str, str]]:
    if "kubelet" in host.facts["packages"]:
        yield "it has the package `kubelet`, whose unit would override ours.", "Purge it."
    elif files := newcomer["kubeletOverrides"]:
        yield f"{', '.join(files)} would start another kubelet than ours.", "Remove it."
    for service, runs in newcomer["otherKubelets"].items():
        if runs:
            yield f"it runs {service}, which is another Kubernetes.", "Uninstall that first."


def _ports(goal: Goal, host: Host, newcomer: Newcomer) -> Iterator[tuple[str, str]]:
    kind = document_for(goal, host)
    needed = set(KUBELET_PORTS if setting(goal, KUBELET_CONFIG, "healthzPort") is None else KUBELET_PORTS[:1])
    if host.role == CONTROL_PLANE:
        needed |= {api_port(goal, kind), *MANAGER_PORTS, *(ETCD_PORTS if etcd_folder(goal) else ())}
    bound_to = argument(goal, CLUSTER, "apiServer.extraArgs", "bind-address")
    by_program: dict[str, set[int]] = {}
    for each in newcomer["listeners"]:
        is_beside_api = each["port"] == api_port(goal, kind) and bound_to and each["address"] not in ("", bound_to)
        if each["port"] in needed and not is_beside_api and is_checked(goal, kind, f"Port-{each['port']}"):
            by_program.setdefault(each["program"] or "another program", set()).add(each["port"])
    for program, ports in by_program.items():
        listed = f"port{'s' if len(ports) > 1 else ''} {', '.join(map(str, sorted(ports)))}"
        yield f"{program} listens on {listed}, which Kubernetes needs.", "Stop it, or move it to another port."


def _files(goal: Goal, host: Host, newcomer: Newcomer) -> Iterator[tuple[str, str]]:
    """The files that kubeadm refuses. The first control plane may have been given a CA on purpose, and uses it."""
    kind, present = document_for(goal, host), newcomer["present"]
    checks = dict.fromkeys(MANIFEST_FILES, "FileAvailable")
    if host.role != CONTROL_PLANE:
        checks |= {BOOTSTRAP_KUBECONFIG: "FileAvailable", CA_CERTIFICATE: "FileAvailable"}
    elif kind != INIT:
        checks |= {BOOTSTRAP_KUBECONFIG: "FileAvailable"}
    if host.role == CONTROL_PLANE and (folder := etcd_folder(goal)):
        checks[folder] = "DirAvailable"
    left = [
        path
        for path, check in checks.items()
        if path in present and is_checked(goal, kind, f"{check}-{path.replace('/', '-')}")
    ]
    if host.role == CONTROL_PLANE and CA_CERTIFICATE not in present:  # then no new CA has signed these
        left += [path for path in (ADMIN_KUBECONFIG, API_SERVER_CERTIFICATE) if path in present]
    if left:
        cause = f"{', '.join(left)} already exist{'' if len(left) > 1 else 's'}, which kubeadm refuses."
        yield cause, "If the earlier cluster is no longer needed, run `kubeadm reset`, or remove them."


def _bridge(goal: Goal, facts: FitnessFacts) -> Iterator[tuple[str, str]]:
    """The plugin `bridge`, which Flannel uses too, fails on a cni0 that has another address than the node's range."""
    if goal.spec["kubernetes"]["network"]["plugin"] not in BRIDGED_NETWORKS:
        return
    pods = networks_in(subnets(goal)[0])
    for each in facts["addresses"] or []:
        address = ipaddress.ip_address(each["address"])
        if each["interface"] == BRIDGE and address.version == 4 and not any(address in network for network in pods):
            yield f"an earlier network has left the bridge cni0 with {address}.", "Run `ip link delete cni0`."
