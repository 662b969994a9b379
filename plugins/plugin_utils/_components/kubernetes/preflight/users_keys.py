"""The keys of the user's kubeadm config that contradict what the rest of a run depends on.

They count only when a host forms or joins the cluster, so a node that has joined is never refused for them.
"""

from __future__ import annotations

from collections.abc import Iterator

from .....module_utils._components.kubernetes.authority import CA_CERTIFICATE
from .....module_utils._components.kubernetes.ports import split_endpoint
from .....module_utils._components.runtime.settings import CRI_SOCKETS
from .....module_utils._contract.nodes import CONTROL_PLANE
from ...._plan.findings import Unfit
from ...._plan.goal import Goal, Host
from ...runtime.choice import found_runtime, runtime_name
from ..network import named_endpoint, virtual_address
from ..users_settings import CLUSTER, INIT, JOIN, KUBELET_CONFIG, api_port, argument, document_for, listed, setting
from .question import addresses_of, newcomer_of, users_socket

_KUBELET_ARGUMENTS = "nodeRegistration.kubeletExtraArgs"
_API_ARGUMENTS = "apiServer.extraArgs"
_REMOVE = "Remove that key."

Found = Iterator[tuple[str, object, str, str]]  # a key, its value, why it cannot be, and the remedy


def problems(goal: Goal, host: Host) -> Iterator[Unfit]:
    """The keys with which this host would not become a working node."""
    if host.joined:
        return
    kind = document_for(goal, host)
    found = [*_identity(goal, host, kind), *_runtime(goal, host, kind), *_fixed_values(goal, kind)]
    if kind == INIT:
        found += [*_api_server(goal, host), *_phases(goal)]
    for key, value, why, remedy in found:
        yield Unfit(host.name, f"kubeadm's config sets {key} to {value}, but {why}.", remedy, final=True)


def _identity(goal: Goal, host: Host, kind: str) -> Found:
    hostname, own = host.system["nodeName"], addresses_of(host)
    names = {
        "nodeRegistration.name": setting(goal, kind, "nodeRegistration.name"),
        "the kubelet's hostname-override": argument(goal, kind, _KUBELET_ARGUMENTS, "hostname-override"),
    }
    for key, name in names.items():
        if name and str(name).lower() != hostname:
            yield key, name, f"a node goes by its hostname, {hostname}", "Remove that key, or give the host that name."
    addresses = {"the kubelet's node-ip": argument(goal, kind, _KUBELET_ARGUMENTS, "node-ip")}
    if host.role == CONTROL_PLANE:
        key = f"{'' if kind == INIT else 'controlPlane.'}localAPIEndpoint.advertiseAddress"
        addresses[key] = setting(goal, kind, key)
    for key, value in addresses.items():
        if value and own is not None and any(each.strip("0.:") and each not in own for each in str(value).split(",")):
            yield key, value, "the host has no such address", "Remove that key, and use gpudeck_node_address."


def _runtime(goal: Goal, host: Host, kind: str) -> Found:
    """Another socket that is there may be a runtime of the user's own."""
    name, socket, newcomer = runtime_name(goal), users_socket(goal, kind), newcomer_of(host)
    if socket and newcomer and f"unix://{socket}" != CRI_SOCKETS[name] and socket not in newcomer["present"]:
        yield "nodeRegistration.criSocket", socket, f"{name} listens at {CRI_SOCKETS[name]}", _REMOVE
    runtime, block = found_runtime(host), goal.spec["containerRuntime"]
    version = str(block["package"].get("version") or (runtime["version"] if runtime else ""))
    # Other runtimes tell the kubelet their driver, and it then ignores its own setting.
    stays_silent = name == "containerd" and version.lstrip("v").startswith("1.")
    if (
        kind == INIT
        and stays_silent
        and (driver := setting(goal, KUBELET_CONFIG, "cgroupDriver")) not in (None, "systemd")
    ):
        yield "cgroupDriver", driver, "containerd is given systemd's", _REMOVE


def _fixed_values(goal: Goal, kind: str) -> Found:
    fixed: list[tuple[str, str, object, str]] = [(kind, "dryRun", False, "the host would not become a node")]
    if kind == JOIN:
        fixed.append((JOIN, "caCertPath", CA_CERTIFICATE, f"a node's cluster is known by {CA_CERTIFICATE}"))
    else:
        fixed += [
            (CLUSTER, "certificatesDir", "/etc/kubernetes/pki", "joins and `reset` need /etc/kubernetes/pki"),
            (
                KUBELET_CONFIG,
                "staticPodPath",
                "/etc/kubernetes/manifests",
                "kubeadm writes to /etc/kubernetes/manifests",
            ),
            (KUBELET_CONFIG, "registerNode", True, "no node would appear"),
        ]
    for document, key, needed, why in fixed:
        value = setting(goal, document, key)
        if value is not None and str(value).rstrip("/") != str(needed):
            yield key, value, why, _REMOVE


def _api_server(goal: Goal, host: Host) -> Found:
    port, address = api_port(goal), virtual_address(goal)
    if (secure := argument(goal, CLUSTER, _API_ARGUMENTS, "secure-port")) not in (None, str(port)):
        yield "the API server's secure-port", secure, f"kubeadm expects {port}", "Use localAPIEndpoint.bindPort."
    bound_to = argument(goal, CLUSTER, _API_ARGUMENTS, "bind-address") or ""
    if bound_to.strip("0.:") and (address or len(goal.control_planes) > 1 or bound_to != host.system["address"]):
        yield "the API server's bind-address", bound_to, "it has to answer at other addresses too", _REMOVE
    if address and str(argument(goal, CLUSTER, _API_ARGUMENTS, "anonymous-auth")).lower() == "false":
        yield "the API server's anonymous-auth", "false", "keepalived asks /livez without credentials", _REMOVE
    if address and len(goal.control_planes) > 1 and (other := api_port(goal, JOIN)) != port:
        yield "the other control planes' bindPort", other, f"the virtual address has the port {port}", _REMOVE
    if named := named_endpoint(goal):
        target, named_port = split_endpoint(named)
        newcomer = newcomer_of(host)
        attempts = [each for each in newcomer["attempts"] if each["host"] == target] if newcomer else []
        answers = any(each["answer"] == "open" for each in attempts)
        is_this_host = host.system["address"] in (target, *(each["address"] for each in attempts))
        may_get_a_proxy = host.has_templates_due_before("post-kubernetes")
        if named_port != port and is_this_host and not answers and not may_get_a_proxy:
            why = f"the API server is to listen on port {port} there"
            yield "controlPlaneEndpoint", named, why, "Give the endpoint and localAPIEndpoint.bindPort the same port."


def _phases(goal: Goal) -> Found:
    needed = dict.fromkeys(
        ("upload-config", "upload-config/all", "upload-config/kubeadm"), "later runs read that config"
    )
    if len(goal.hosts) > 1:
        needed["bootstrap-token"] = needed["upload-config/kubelet"] = "no node could join"
    for phase in listed(goal, INIT, "skipPhases"):
        if phase in needed:
            yield "skipPhases", f"a list with {phase}", needed[phase], "Take it out."
