"""The objects that kubeadm and we put in a cluster, and finding out which of them are still there."""

from __future__ import annotations

import functools
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict, cast

from ..._contract.errors import ProvisionError
from ..._contract.nodes import GATE_TAINT
from ..._contract.templates import ManifestObject
from ..._contract.wire import Json
from ..._system.kubectl import Kubectl, is_ready

# The objects of a part are made together. The first four are called as the phases of `kubeadm init` that make them.
Part = Literal[
    "addon/coredns",
    "addon/kube-proxy",
    "upload-config",
    "bootstrap-token",
    "network",
    "runtime class",
    "device plugin",
]

_API_VERSIONS = {
    **dict.fromkeys(("ConfigMap", "Service", "ServiceAccount"), "v1"),
    **dict.fromkeys(("DaemonSet", "Deployment"), "apps/v1"),
    **dict.fromkeys(("ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"), "rbac.authorization.k8s.io/v1"),
    **dict.fromkeys(("APIServer", "Installation"), "operator.tigera.io/v1"),
    "RuntimeClass": "node.k8s.io/v1",
}


def _named(namespace: str | None, name: str, *kinds: str) -> list[ManifestObject]:
    return [{"apiVersion": _API_VERSIONS[kind], "kind": kind, "namespace": namespace, "name": name} for kind in kinds]


(KUBEADM_SETTINGS,) = _named("kube-system", "kubeadm-config", "ConfigMap")
(KUBELET_SETTINGS,) = _named("kube-system", "kubelet-config", "ConfigMap")
(CLUSTER_INFO,) = _named("kube-public", "cluster-info", "ConfigMap")
(OUR_SETTINGS,) = _named("kube-system", "gpudeck", "ConfigMap")
(NETWORK_RECORD,) = _named("kube-system", "gpudeck-network", "ConfigMap")  # lists what upstream's manifests held
(SETTINGS_RECORD,) = _named("kube-system", "gpudeck-kubeadm", "ConfigMap")  # has a `SettingsRecord`
(COREDNS_DEPLOYMENT,) = _named("kube-system", "coredns", "Deployment")
(DEVICE_PLUGIN,) = _named("kube-system", "nvidia-device-plugin", "DaemonSet")
CALICO_INSTALLATION, CALICO_API_SERVER = _named(None, "default", "Installation", "APIServer")

# Two bindings are left out, which kubeadm's manual removes on purpose: the one that lets anybody read cluster-info,
# and the one that approves a new node's certificate.
PARTS: dict[Part, list[ManifestObject]] = {
    "addon/coredns": [
        COREDNS_DEPLOYMENT,
        *_named("kube-system", "coredns", "ConfigMap", "ServiceAccount"),
        *_named("kube-system", "kube-dns", "Service"),
        *_named(None, "system:coredns", "ClusterRole", "ClusterRoleBinding"),
    ],
    "addon/kube-proxy": [
        *_named("kube-system", "kube-proxy", "DaemonSet", "ConfigMap", "ServiceAccount", "Role", "RoleBinding"),
        *_named(None, "kubeadm:node-proxier", "ClusterRoleBinding"),
    ],
    "upload-config": [
        KUBEADM_SETTINGS,
        KUBELET_SETTINGS,
        *_named("kube-system", "kubeadm:nodes-kubeadm-config", "Role", "RoleBinding"),
        *_named("kube-system", "kubeadm:kubelet-config", "Role", "RoleBinding"),
    ],
    "bootstrap-token": [
        CLUSTER_INFO,
        *_named(None, "kubeadm:get-nodes", "ClusterRole", "ClusterRoleBinding"),
        *_named(None, "kubeadm:kubelet-bootstrap", "ClusterRoleBinding"),
        *_named(None, "kubeadm:node-autoapprove-certificate-rotation", "ClusterRoleBinding"),
    ],
    "runtime class": _named(None, "nvidia", "RuntimeClass"),
    "device plugin": [DEVICE_PLUGIN],
}
# What each network has for certain. A cluster's NETWORK_RECORD, where it has one, adds to that.
NETWORK_OBJECTS: dict[str, list[ManifestObject]] = {
    "bridge": _named(None, "gpudeck-bridge", "ClusterRole", "ClusterRoleBinding"),
    "calico": _named("tigera-operator", "tigera-operator", "Deployment"),
    "flannel": _named("kube-flannel", "kube-flannel-ds", "DaemonSet"),
}
# The DaemonSet whose pod gives a node its network.
NETWORK_AGENTS: dict[str, ManifestObject] = {
    "calico": _named("calico-system", "calico-node", "DaemonSet")[0],
    "flannel": NETWORK_OBJECTS["flannel"][0],
}


_OF_PODS = ("spec", "template", "spec", "tolerations")
# The add-ons that must run on a node at the gate, each with the path of its tolerations. kube-proxy and the networks'
# own DaemonSets tolerate every taint.
_TOLERATING: list[tuple[ManifestObject, tuple[str, ...]]] = [
    (COREDNS_DEPLOYMENT, _OF_PODS),
    (DEVICE_PLUGIN, _OF_PODS),
    (CALICO_INSTALLATION, ("spec", "controlPlaneTolerations")),
]


class AddonFacts(TypedDict):
    """How the objects in a cluster differ from those that were put there."""

    missing: dict[Part, list[ManifestObject]]  # without the parts that are whole
    devicePluginImage: str | None
    corednsServes: bool
    tolerateGate: bool  # whether all that are there tolerate the gate's taint
    withoutNetworkAgent: list[str]  # the nodes on which the network's pod is not Ready


class LiveObjects:
    """Objects as the API server has them now."""

    def __init__(self, kubectl: Kubectl) -> None:
        self.kubectl = kubectl
        self._found: dict[tuple[str, str | None, str], Json] = {}

    def read(self, wanted: Iterable[ManifestObject]) -> LiveObjects:
        """Ask for these objects too, in one call. If the server does not know a kind, none of them is found."""
        stubs = [
            {"apiVersion": each["apiVersion"], "kind": each["kind"], "metadata": metadata_of(each)} for each in wanted
        ]
        options = "--ignore-not-found", "--output=json", "--cache-dir=/dev/null"
        try:
            text = self.kubectl.run("get", *options, "-f", "-", stdin="\n".join(map(json.dumps, stubs)), seconds=10)
        except ProvisionError as error:
            if "no matches for kind" not in str(error):
                raise
            return self
        answer = json.loads(text or '{"items": []}')
        for found in answer.get("items", [answer]):
            self._found[found["kind"], found["metadata"].get("namespace"), found["metadata"]["name"]] = found
        return self

    def get(self, wanted: ManifestObject) -> Json:
        """An object that was asked for. It is empty where it is missing."""
        return self._found.get((wanted["kind"], wanted["namespace"], wanted["name"] or ""), {})

    def data(self, config_map: ManifestObject) -> Json:
        """The entries of a ConfigMap that was asked for."""
        return dict(self.get(config_map).get("data", {}))

    def decoded(self, config_map: ManifestObject, entry: str) -> Any:
        """The JSON in an entry of a ConfigMap that was asked for. It is None where that is missing or damaged."""
        try:
            return json.loads(self.data(config_map).get(entry, "null"))
        except ValueError:
            return None

    def missing(self, wanted: Iterable[ManifestObject]) -> list[ManifestObject]:
        """Those of the objects that are not there."""
        return [each for each in wanted if not self.get(each)]


def metadata_of(named: ManifestObject) -> Json:
    """The `metadata` that names an object."""
    return {"name": named["name"], "namespace": named["namespace"]}


def config_map_text(named: ManifestObject, data: Mapping[str, object]) -> str:
    """A ConfigMap as a manifest."""
    return json.dumps({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata_of(named), "data": data})


def describe(objects: Sequence[ManifestObject]) -> str:
    """The objects' kinds and names, for a message."""
    return ", ".join(f"{each['kind']} {each['name']}" for each in objects)


def read_usual_objects(kubectl: Kubectl) -> LiveObjects:
    """Ask for the settings, and for every object that can be named without knowing them."""
    in_parts = [each for objects in PARTS.values() for each in objects]
    return LiveObjects(kubectl).read(
        [OUR_SETTINGS, SETTINGS_RECORD, NETWORK_RECORD, *in_parts, *NETWORK_OBJECTS["bridge"]]
    )


def read_addons(live: LiveObjects) -> AddonFacts:
    """Go on from `read_usual_objects` to those of the cluster's network, and say what is amiss."""
    settings = live.data(OUR_SETTINGS)
    network = settings.get("network", "none")
    of_network = NETWORK_OBJECTS.get(network, [])
    if agent := NETWORK_AGENTS.get(network):
        recorded = _recorded_network(live)
        of_network = [*of_network, *(each for each in recorded if each not in of_network)]
        live.read([*of_network, agent])
    for resource in calico_resources(settings) if network == "calico" else []:
        live.read([resource])  # alone, as its kind may be gone
        of_network.append(resource)
    parts: dict[Part, list[ManifestObject]] = {**PARTS, "network": of_network}
    return {
        "missing": {part: missing for part, objects in parts.items() if (missing := live.missing(objects))},
        "devicePluginImage": image_of(live.get(DEVICE_PLUGIN)),
        "corednsServes": bool(live.get(COREDNS_DEPLOYMENT).get("status", {}).get("availableReplicas")),
        "tolerateGate": not patches_for_gate(live),
        "withoutNetworkAgent": _nodes_without_agent(live, agent) if agent else [],
    }


def _recorded_network(live: LiveObjects) -> list[ManifestObject]:
    """The objects in `NETWORK_RECORD`, without any that were damaged by hand."""
    recorded, keys = live.decoded(NETWORK_RECORD, "objects"), {"apiVersion", "kind", "namespace", "name"}
    listed: list[Any] = recorded if isinstance(recorded, list) else []
    return [cast(ManifestObject, each) for each in listed if isinstance(each, dict) and keys <= each.keys()]


def patches_for_gate(live: LiveObjects) -> list[tuple[Json, Json]]:
    """Each add-on that is there and does not tolerate the gate's taint, with the merge patch after which it does."""
    patches = []
    for addon, path in _TOLERATING:
        found = live.get(addon)
        tolerations = functools.reduce(lambda part, key: part.get(key, {}), path[:-1], found).get(path[-1], [])
        if found and all(each.get("key") != GATE_TAINT for each in tolerations):
            patch: Json = {path[-1]: [*tolerations, {"key": GATE_TAINT, "operator": "Exists"}]}
            patches.append((found, functools.reduce(lambda inner, key: {key: inner}, reversed(path[:-1]), patch)))
    return patches


def calico_resources(settings: Mapping[str, object]) -> list[ManifestObject]:
    """The objects that tell Calico's operator what to run, in a cluster with these settings."""
    return [CALICO_INSTALLATION, CALICO_API_SERVER] if settings.get("calicoLayout") else [CALICO_INSTALLATION]


def image_of(workload: Json) -> str | None:
    """The image of a workload's first container, or None where the workload is missing."""
    return str(workload["spec"]["template"]["spec"]["containers"][0]["image"]) if workload else None


def is_pod_of(pod: Json, daemon_set: ManifestObject) -> bool:
    """Whether a pod belongs to a DaemonSet."""
    owners = {owner["name"] for owner in pod["metadata"].get("ownerReferences", [])}
    return pod["metadata"]["namespace"] == daemon_set["namespace"] and daemon_set["name"] in owners


def _nodes_without_agent(live: LiveObjects, agent: ManifestObject) -> list[str]:
    """The nodes whose network pod is not Ready. Pods are listed only if there is one, as the list can be large."""
    if not live.get(agent).get("status", {}).get("numberUnavailable"):
        return []
    pods = live.kubectl.get(f"/api/v1/namespaces/{agent['namespace']}/pods")["items"]
    return [pod["spec"].get("nodeName", "") for pod in pods if is_pod_of(pod, agent) and not is_ready(pod)]
