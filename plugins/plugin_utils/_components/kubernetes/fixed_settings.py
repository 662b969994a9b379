"""The settings for kubeadm that a running cluster cannot change. `survey.py` has the endpoint and the subnets."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ....module_utils._components.kubernetes.kubelet import KUBELET
from ....module_utils._components.kubernetes.rendering import KUBELET_ARGUMENTS
from ....module_utils._components.kubernetes.static_pods import API_SERVER, CONTROLLER_MANAGER, ETCD, MANIFESTS
from ....module_utils._components.runtime.settings import CRI_SOCKETS
from ....module_utils._contract.wire import Json
from ..._plan.findings import Problem
from ..._plan.goal import Goal, Host
from ..runtime.choice import runtime_name
from .live_settings import flag, kubelet_config
from .preflight.question import member_of, socket_path, users_socket
from .settings_parts import GENERAL
from .users_settings import ARGUMENTS, CLUSTER, INIT, KUBELET_CONFIG, argument, document_of_node, setting, value_at

# By part: the path of each in a ClusterConfiguration, and its default.
_OF_THE_CLUSTER: dict[str, dict[str, str | None]] = {
    GENERAL: {
        "networking.dnsDomain": "cluster.local",
        "certificatesDir": "/etc/kubernetes/pki",
        "encryptionAlgorithm": "RSA-2048",
        "featureGates": None,
    },
    ETCD: {
        "etcd.local.dataDir": "/var/lib/etcd",
        "etcd.local.serverCertSANs": None,
        "etcd.local.peerCertSANs": None,
        "etcd.external": None,
    },
}
_OF_THE_KUBELET = {"cgroupDriver": "systemd", "staticPodPath": MANIFESTS, "registerNode": True, "cgroupsPerQOS": True}
_FLAGS = {
    ETCD: ("name", "data-dir", "initial-advertise-peer-urls"),
    API_SERVER: ("service-cluster-ip-range", "secure-port"),
    CONTROLLER_MANAGER: ("cluster-cidr", "service-cluster-ip-range"),
}


def of_cluster(goal: Goal, live: Json, wanted: Json, parts: Collection[str]) -> Iterator[Problem]:
    """What these parts of the ClusterConfiguration `wanted` would change, and cannot."""
    for part, defaults in _OF_THE_CLUSTER.items():
        for path, default in defaults.items() if part in parts else ():
            if (value_at(live, path) or default) != (value_at(wanted, path) or default):
                yield _refusal(path)
    if GENERAL in parts and setting(goal, CLUSTER, "clusterName") and wanted["clusterName"] != live.get("clusterName"):
        yield _refusal("clusterName")


def of_node(goal: Goal, host: Host, parts: Collection[str]) -> Iterator[Problem]:
    """What these parts would change on one node, and cannot. `goal` has the host's own blocks."""
    kind, live, member = document_of_node(goal, host), kubelet_config(host), member_of(host)
    addresses = member["addresses"] if member else []
    pairs: dict[str, tuple[object, list[object]]] = {}  # what is asked for, and the values that the node has
    if KUBELET in parts and live:
        for key, default in _OF_THE_KUBELET.items():
            asked = setting(goal, KUBELET_CONFIG, key)
            pairs[f"the kubelet's {key}"] = default if asked is None else asked, [live.get(key, default)]
    if KUBELET_ARGUMENTS in parts:
        arguments, name = "nodeRegistration.kubeletExtraArgs", host.system["nodeName"]
        pairs["nodeRegistration.name"] = setting(goal, kind, "nodeRegistration.name"), [name]
        pairs["the kubelet's hostname-override"] = argument(goal, kind, arguments, "hostname-override"), [name]
        pairs["the kubelet's node-ip"] = argument(goal, kind, arguments, "node-ip"), [*addresses, ",".join(addresses)]
        pairs["nodeRegistration.criSocket"] = users_socket(goal, kind), _sockets(goal, live)
    if API_SERVER in parts:
        endpoint = f"{'' if kind == INIT else 'controlPlane.'}localAPIEndpoint"
        pairs[f"{endpoint}.advertiseAddress"] = setting(goal, kind, f"{endpoint}.advertiseAddress"), [*addresses]
        pairs[f"{endpoint}.bindPort"] = (
            setting(goal, kind, f"{endpoint}.bindPort"),
            [flag(host, API_SERVER, "secure-port")],
        )
    for pod, names in _FLAGS.items():
        for name in names if pod in parts else ():
            pairs[f"--{name} of {pod}"] = argument(goal, CLUSTER, ARGUMENTS[pod], name), [flag(host, pod, name)]
    for what, (asked, has) in pairs.items():
        known = [str(each).lower().rstrip("/") for each in has if each is not None]
        if asked is not None and known and str(asked).lower().rstrip("/") not in known:
            yield _refusal(what)


def _sockets(goal: Goal, kubelet: Json) -> list[object]:
    """The runtime's socket, and the one in the kubelet's config, which has it only from 1.34."""
    named = (CRI_SOCKETS[runtime_name(goal)], kubelet.get("containerRuntimeEndpoint") or "")
    return [socket_path(each) for each in named if each]


def _refusal(what: str) -> Problem:
    return Problem(None, f"In kubeadm's settings, {what} cannot change without a reset.", "Give it its earlier value.")
