"""The user's settings for kubeadm, cut into parts that change apart from each other.

Nodes and the cluster keep a digest of each part, so these are a released format; see `_plan/inputs.py`. Only what the
user has written enters them, so that neither a new release of ours nor one of Kubernetes makes a part due.
"""

from __future__ import annotations

import copy
from collections.abc import Collection, Iterable, Mapping

from ....module_utils._components.kubernetes.facts import SettingsRecord
from ....module_utils._components.kubernetes.kubelet import KUBELET
from ....module_utils._components.kubernetes.rendering import CERTIFICATE_NAMES, KUBELET_ARGUMENTS, PARTS
from ....module_utils._components.kubernetes.shared_settings import DNS, PROXY
from ....module_utils._components.kubernetes.static_pods import API_SERVER, CONTROLLER_MANAGER, ETCD, SCHEDULER
from ....module_utils._contract.nodes import CONTROL_PLANE, WORKER, Role
from ....module_utils._contract.wire import Json
from ..._plan.goal import Goal
from ..._plan.inputs import digest
from .users_config import users_documents
from .users_settings import CLUSTER, INIT, JOIN, KUBELET_CONFIG, value_at

GENERAL = "the cluster"  # the rest of the ClusterConfiguration
_SECTIONS = {
    ETCD: "etcd",
    API_SERVER: "apiServer",
    CONTROLLER_MANAGER: "controllerManager",
    SCHEDULER: "scheduler",
    DNS: "dns",
}
OF_NODES: dict[Role, tuple[str, ...]] = {CONTROL_PLANE: tuple(PARTS), WORKER: (KUBELET, KUBELET_ARGUMENTS)}
OF_THE_CLUSTER = (GENERAL, *_SECTIONS, CERTIFICATE_NAMES, KUBELET, PROXY)
_KEPT_AS_THEY_ARE = ("apiVersion", "kind", "kubernetesVersion", "controlPlaneEndpoint")


def digests(goal: Goal) -> dict[str, str]:
    """The digest of each part."""
    theirs, gates = users_documents(goal), sorted(goal.spec["kubernetes"]["k8sFeatureGates"])
    cluster, of_nodes = theirs[CLUSTER], (theirs[INIT], theirs[JOIN])

    def in_both(path: str) -> list[object]:
        return [value_at(document, path) for document in of_nodes]

    of_pods = [cluster.get("imageRepository"), cluster.get("featureGates"), in_both("patches")]
    endpoints = [in_both("localAPIEndpoint"), in_both("controlPlane.localAPIEndpoint")]
    registration = [in_both(f"nodeRegistration.{key}") for key in ("kubeletExtraArgs", "criSocket", "name")]
    return {
        GENERAL: digest(_without(cluster, *_SECTIONS.values())),
        ETCD: digest(cluster.get("etcd"), of_pods),
        CERTIFICATE_NAMES: digest(value_at(cluster, "apiServer.certSANs")),
        API_SERVER: digest(_without(cluster.get("apiServer") or {}, "certSANs"), gates, of_pods, endpoints),
        CONTROLLER_MANAGER: digest(cluster.get("controllerManager"), gates, of_pods),
        SCHEDULER: digest(cluster.get("scheduler"), gates, of_pods),
        KUBELET: digest(_without(theirs[KUBELET_CONFIG]), gates, in_both("patches")),
        KUBELET_ARGUMENTS: digest(registration),
        PROXY: digest(_without(theirs["KubeProxyConfiguration"])),
        DNS: digest(cluster.get("dns"), cluster.get("imageRepository")),
    }


def digests_before_kubelet_block(goal: Goal) -> dict[str, str]:
    """The digests of what a release that did not know the block `kubelet` has made of this spec."""
    earlier = copy.copy(goal)
    earlier.spec = goal.spec | {"kubelet": {}}
    return digests(earlier)


def outdated(
    parts: Iterable[str], has: Mapping[str, str], record: SettingsRecord, wanted: Mapping[str, str]
) -> tuple[list[str], list[str]]:
    """Of some parts, those that the spec has changed, and those that may lack an edit which 0.1.0 did not apply."""
    changed = [part for part in parts if has.get(part, record["baseline"].get(part)) != wanted[part]]
    unapplied = [part for part in parts if record["isBaselineUnapplied"] and part not in has and part not in changed]
    return changed, unapplied


def with_parts(live: Json, wanted: Json, parts: Collection[str]) -> Json:
    """The cluster's ClusterConfiguration with some parts as they are wanted. So the others keep any edit by hand."""
    kept = {key: live[key] for key in ("kubernetesVersion", "clusterName") if key in live}
    if "apiVersion" not in live:  # somebody has deleted it
        return wanted | kept
    if live["apiVersion"] != wanted["apiVersion"]:
        live, wanted = _in_v1beta4(live), _in_v1beta4(wanted)
    result = dict(wanted if GENERAL in parts else live)
    for part, section in _SECTIONS.items():
        result[section] = (wanted if part in parts else live).get(section) or {}
    names = value_at(wanted if CERTIFICATE_NAMES in parts else live, "apiServer.certSANs")
    result["apiServer"] = {**result["apiServer"], "certSANs": names or []}
    for addon in ("dns", "proxy"):  # which their owner may have turned off in the ConfigMap alone
        if value_at(live, f"{addon}.disabled") and value_at(wanted, f"{addon}.disabled") is None:
            result[addon] = {**result.get(addon, {}), "disabled": True}
    if not result["etcd"]:  # kubeadm takes an empty one for a mistake
        del result["etcd"]
    return result | kept


def _in_v1beta4(section: Json) -> Json:
    """A ClusterConfiguration, or a part of one, in the API that kubeadm stores from 1.31."""
    converted = {key: _in_v1beta4(value) if isinstance(value, dict) else value for key, value in section.items()}
    converted.pop("timeoutForControlPlane", None)  # which is no longer the cluster's
    if isinstance(section.get("extraArgs"), dict):
        converted["extraArgs"] = [{"name": name, "value": value} for name, value in section["extraArgs"].items()]
    return converted | ({"apiVersion": "kubeadm.k8s.io/v1beta4"} if "apiVersion" in section else {})


def _without(document: Json, *keys: str) -> Json:
    return {key: value for key, value in document.items() if key not in (*_KEPT_AS_THEY_ARE, *keys)}
