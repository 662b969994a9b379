"""kubeadm's documents: ours, with the user's laid over them."""

from __future__ import annotations

import re
from urllib.parse import urlsplit

from ....module_utils._components.kubernetes.marks import CONTROL_PLANE_TAINT
from ....module_utils._components.kubernetes.static_pods import API_SERVER, ETCD
from ....module_utils._components.runtime.settings import CRI_SOCKETS
from ....module_utils._contract.nodes import CONTROL_PLANE, GATE_TAINT, INITIALIZING_TAINT
from ....module_utils._contract.versions import numbers
from ....module_utils._contract.wire import Json
from ....module_utils._system.commands import host_and_path
from ..._plan.gate import has_gate
from ..._plan.goal import Goal, Host
from ..runtime.choice import runtime_name
from .cri_dockerd import WEBSOCKETS_OFF, needs_websockets_off
from .live_settings import flag
from .network import subnets
from .preflight.question import node_address
from .users_config import cluster_name, merge, users_documents
from .users_settings import JOIN, api_port, document_of_node, value_at

_OTHER_APIS = {
    "KubeletConfiguration": "kubelet.config.k8s.io/v1beta1",
    "KubeProxyConfiguration": "kubeproxy.config.k8s.io/v1alpha1",
}
_SECTIONS = ("networking", "apiServer", "nodeRegistration")  # in which the rest of a run depends on our settings


def feature_gates(goal: Goal) -> dict[str, bool]:
    """The spec's `k8sFeatureGates`, as a mapping."""
    return {gate.partition("=")[0]: gate.endswith("=true") for gate in goal.spec["kubernetes"]["k8sFeatureGates"]}


class KubeadmConfig:
    """The documents for one Kubernetes version, and a cluster whose API is at `address`."""

    def __init__(self, goal: Goal, version: str, address: str) -> None:
        self.goal = goal
        self.version = version
        self.address = address
        self.theirs = users_documents(goal, version, address)
        newest = "kubeadm.k8s.io/v1beta4" if numbers(version) >= (1, 31) else "kubeadm.k8s.io/v1beta3"
        own = (document for kind, document in self.theirs.items() if kind not in _OTHER_APIS)
        self.api: str = next((document["apiVersion"] for document in own if "apiVersion" in document), newest)

    def init(self, host: Host) -> list[Json]:
        """The documents with which a host forms the cluster."""
        init = {
            "bootstrapTokens": [{"ttl": "1m0s"}],  # kubeadm insists on one; joins get their own
            "localAPIEndpoint": {"advertiseAddress": host.system["address"]},
            "nodeRegistration": self._registration(host),
        }
        return [
            self._tainted(self._document("InitConfiguration", init), host),
            self.cluster(),
            self.kubelet(),
            self._document("KubeProxyConfiguration", {}),
        ]

    def of_node(self, host: Host, cluster: Json) -> list[Json]:
        """The documents from which kubeadm writes one node's files. A live node keeps its addresses."""
        theirs = self.theirs[document_of_node(self.goal, host)]
        address = node_address(host) or host.system["address"]
        endpoint = {"advertiseAddress": address, "bindPort": api_port(self.goal, document_of_node(self.goal, host))}
        endpoint |= value_at(theirs, "localAPIEndpoint") or value_at(theirs, "controlPlane.localAPIEndpoint") or {}
        if host.joined and (port := flag(host, API_SERVER, "secure-port")):
            peers = flag(host, ETCD, "initial-advertise-peer-urls")
            endpoint = {"advertiseAddress": urlsplit(peers).hostname if peers else address, "bindPort": int(port)}
        init = {
            "apiVersion": self.api,
            "kind": "InitConfiguration",
            "localAPIEndpoint": endpoint,
            "nodeRegistration": merge(self._registration(host, address), theirs.get("nodeRegistration") or {}),
        }
        if theirs.get("patches"):
            init["patches"] = theirs["patches"]
        own = KubeadmConfig(self.goal.for_host(host), self.version, self.address)
        return [init, {**cluster, "kubernetesVersion": f"v{self.version}"}, own.kubelet()]

    def kubelet(self) -> Json:
        """The KubeletConfiguration."""
        ours = {"cgroupDriver": "systemd", "featureGates": feature_gates(self.goal)}
        return self._document("KubeletConfiguration", ours)

    def cluster(self) -> Json:
        """The ClusterConfiguration."""
        listed = ",".join(self.goal.spec["kubernetes"]["k8sFeatureGates"])
        gates = {"feature-gates": listed} if listed else {}
        api_server = dict(gates)
        if gates and (1, 32) <= numbers(self.version) < (1, 38):
            # With any gate, Holodeck also serves the beta API of dynamic resource allocation.
            api_server["runtime-config"] = "resource.k8s.io/v1beta1=true"
        if needs_websockets_off(self.goal, self.version):
            api_server["feature-gates"] = ",".join(filter(None, (listed, WEBSOCKETS_OFF)))
        names = [host.reached_at for host in self.goal.control_planes]
        pods, services = subnets(self.goal)
        ours: Json = {
            "clusterName": cluster_name(self.goal),
            "kubernetesVersion": f"v{self.version}",
            "controlPlaneEndpoint": self.address,
            "networking": {"podSubnet": pods, "serviceSubnet": services},
            "apiServer": {
                "certSANs": [name for name in names if re.fullmatch(r"[a-z0-9]+([.-]+[a-z0-9]+)*", name)],
                "extraArgs": self._arguments(api_server),
            },
            "controllerManager": {"extraArgs": self._arguments(gates)},
            "scheduler": {"extraArgs": self._arguments(gates)},
        }
        if runtime_name(self.goal) == "docker" and (mirror := self.goal.spec["mirrors"].get("registry")):
            registry = host_and_path(mirror)  # Docker knows mirrors only for Docker Hub
            ours.update(imageRepository=registry, dns={"imageRepository": f"{registry}/coredns"})
        return self._document("ClusterConfiguration", ours)

    def join(self, host: Host) -> Json:
        """The JoinConfiguration of a host, still without the invitation."""
        ours: Json = {"nodeRegistration": self._registration(host)}
        if host.role == CONTROL_PLANE:
            own = {"advertiseAddress": host.system["address"], "bindPort": api_port(self.goal, JOIN)}
            ours["controlPlane"] = {"localAPIEndpoint": own}
        document = self._tainted(self._document("JoinConfiguration", ours), host)
        if host.role != CONTROL_PLANE:  # the user's settings for control planes must not make it one
            document.pop("controlPlane", None)
        return document

    def upload(self, host: Host) -> list[Json]:
        """The documents with which a control plane uploads the certificates."""
        return self.init(host)[:2]

    def _registration(self, host: Host, address: str | None = None) -> Json:
        # Without node-ip the kubelet may pick up the virtual address.
        return {
            "criSocket": CRI_SOCKETS[runtime_name(self.goal)],
            "kubeletExtraArgs": self._arguments({"node-ip": address or host.system["address"]}),
        }

    def _tainted(self, document: Json, host: Host) -> Json:
        """Add the taints of a host that has initializers, or has to pass the gate.

        They go beside the user's taints or, without any, beside the one that kubeadm would give a control plane.
        """
        reasons = {INITIALIZING_TAINT: self.goal.profile(host)["initializers"], GATE_TAINT: has_gate(self.goal, host)}
        if not (ours := [{"key": key, "effect": "NoSchedule"} for key, applies in reasons.items() if applies]):
            return document
        registration = document["nodeRegistration"]
        usual = [CONTROL_PLANE_TAINT] if host.role == CONTROL_PLANE else []
        theirs = usual if registration.get("taints") is None else registration["taints"]
        return {**document, "nodeRegistration": {**registration, "taints": [*theirs, *ours]}}

    def _arguments(self, arguments: Json) -> Json | list[Json]:
        """A program's arguments, in the form that this version of kubeadm's API takes."""
        if self.api.endswith("v1beta3"):
            return arguments
        return [{"name": name, "value": value} for name, value in arguments.items()]

    def _document(self, kind: str, ours: Json) -> Json:
        """Our document with the user's laid over it. A section that the user has left empty takes nothing away."""
        theirs = {key: value for key, value in self.theirs[kind].items() if value is not None or key not in _SECTIONS}
        return dict(merge({"apiVersion": _OTHER_APIS.get(kind, self.api), "kind": kind, **ours}, theirs))
