"""This host's place in a cluster and, on a control plane, the cluster as its API server sees it."""

from __future__ import annotations

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypedDict, cast

from ..._contract.errors import ProvisionError
from ..._contract.nodes import ADMIN_KUBECONFIG, Node, offers_gpus
from ..._contract.versions import upstream_version
from ..._contract.wire import Json
from ..._system.commands import retry
from ..._system.fact_reader import FactReader
from ..._system.kubectl import API_SERVER_MANIFEST, as_admin, has_joined, is_ready
from ..._system.ledger import Ledger
from ..._system.system import System
from ..._system.users import login_user
from .addresses import has_lost_its_address
from .authority import authority
from .dns import host_reaches_dns
from .notes import INSTALLER_NOTE
from .objects import (
    CALICO_API_SERVER,
    DEVICE_PLUGIN,
    KUBEADM_SETTINGS,
    NETWORK_AGENTS,
    NETWORK_OBJECTS,
    OUR_SETTINGS,
    SETTINGS_RECORD,
    AddonFacts,
    LiveObjects,
    image_of,
    read_addons,
    read_usual_objects,
)
from .stamp import is_unedited, stamped

COREDNS, GPU_OPERATOR = STANDALONE_DEPLOYMENTS = "coredns", "gpu-operator"
KUBELET_UNIT = "/etc/systemd/system/kubelet.service"


class ClusterSettings(TypedDict, total=False):
    """What a cluster was given, as our ConfigMap has it. This is a released format; an empty value means none."""

    network: str
    networkVersion: str
    calicoLayout: str  # "vxlan", or empty for the first release's: BGP, and VXLAN only between subnets
    runtimeClass: str
    devicePlugin: str  # its version
    formedWith: str  # the digest of the user's settings for kubeadm, at the time when the cluster was formed


class SettingsRecord(TypedDict):
    """Which of the user's settings for kubeadm a cluster has, as a digest for each part. This is a released format."""

    stored: dict[str, str]  # in kubeadm's ConfigMaps
    baseline: dict[str, str]  # counts for any part that `stored`, or a node's own note, does not name
    # The baseline is only what the spec said when it was taken. The cluster had been formed with something else.
    isBaselineUnapplied: bool


class ClusterView(TypedDict):
    """What the API server of a kubeadm cluster says."""

    configuration: str  # kubeadm's ClusterConfiguration, as YAML; empty where somebody has deleted it
    settings: ClusterSettings
    running: ClusterSettings  # what the workloads show. It is read only where somebody has deleted `settings`.
    settingsRecord: SettingsRecord | None  # None in a cluster of an earlier release
    nodes: dict[str, Node]
    addons: AddonFacts


class StandaloneCluster(TypedDict):
    """What the API server of kind or microk8s says."""

    version: str
    ready: bool
    serving: dict[str, bool]  # by name, for those of `STANDALONE_DEPLOYMENTS` that are there


class KubernetesFacts(TypedDict):
    """What the probe finds of Kubernetes on one host."""

    authority: str | None  # the CA of its cluster
    apiServerVersion: str | None  # None unless it is a control plane
    standalone: StandaloneCluster | None
    cluster: ClusterView | None  # only on a control plane whose API answers
    isForbidden: bool  # whether that API answers, and denies admin.conf its rights
    services: list[str]  # those whose units are ours
    stopped: list[str]  # those of them that do not run
    loginKubeconfig: bool  # whether the login user's kubeconfig leads to this cluster
    reachesDns: bool | None  # None where cluster DNS was not asked


def read_kubernetes(system: System, ledger: Ledger, asks_dns: bool) -> KubernetesFacts:
    """Answer the probe. Asking cluster DNS takes seconds where it is silent, so that is done only on request."""
    is_admin = has_joined(system, ledger) and system.path(ADMIN_KUBECONFIG).exists()
    cluster, error = _ask_api_server(system) if is_admin else (None, "")
    return {
        "authority": authority(system),
        "apiServerVersion": api_server_version(system),
        "standalone": read_standalone(system) if INSTALLER_NOTE.of(ledger.notes) else None,
        "stopped": [name for name in ledger.owned["services"] if not system.is_active(name)],
        "cluster": cluster,
        "isForbidden": "is forbidden: User" in error,
        "services": _our_services(system, ledger),
        "loginKubeconfig": _login_kubeconfig_is_current(system, ledger),
        "reachesDns": host_reaches_dns(system, ledger) if asks_dns and has_joined(system, ledger) else None,
    }


FACTS = FactReader("kubernetes", read_kubernetes)


def api_server_version(system: System) -> str | None:
    """The version of the API server that this host is set to run, or None where it is no control plane."""
    manifest = system.path(API_SERVER_MANIFEST)
    tags = re.findall(r"image: \S+:(\S+)", manifest.read_text() if manifest.exists() else "")
    return upstream_version(tags[0]) if tags else None  # a power cut may have left the file empty


def read_standalone(system: System) -> StandaloneCluster | None:
    """Ask a cluster of kind or microk8s how it is. The answer is None where its API does not answer."""
    paths = [f"/apis/apps/v1/deployments?fieldSelector=metadata.name={name}" for name in STANDALONE_DEPLOYMENTS]
    try:
        with ThreadPoolExecutor() as pool:
            listed, *deployments = (each["items"] for each in pool.map(as_admin(system).get, ["/api/v1/nodes", *paths]))
    except ProvisionError:
        return None
    nodes = list(map(node_facts, listed))
    serving = {
        name: any(each["status"].get("availableReplicas") for each in found)
        for name, found in zip(STANDALONE_DEPLOYMENTS, deployments)
        if found
    }
    ready = all(node["ready"] for node in nodes)
    return {"version": nodes[0]["version"], "ready": ready, "serving": serving} if nodes else None


def _our_services(system: System, ledger: Ledger) -> list[str]:
    """The services in the ledger or, without any, a kubelet whose unit says that it is ours.

    So a node that has lost its ledger is not taken for somebody else's.
    """
    if ledger.owned["services"]:
        return list(ledger.owned["services"])
    unit = system.path(KUBELET_UNIT)
    return ["kubelet"] if unit.is_file() and b"Managed by gpudeck.provision" in unit.read_bytes() else []


def _login_kubeconfig_is_current(system: System, ledger: Ledger) -> bool:
    """Whether the login user's kubeconfig is a copy of admin.conf or, if they have edited it, leads to this cluster."""
    if not (written := ledger.owned["kubeconfigs"].get(login_user().pw_name)):
        return False
    try:
        text = Path(written["path"]).read_text(errors="replace")
        if is_unedited(text, written["environment"]):
            return text == stamped(system.path(ADMIN_KUBECONFIG).read_text(), written["environment"])
        return bool((wanted := authority(system)) and wanted in text)
    except OSError:
        return False


def _ask_api_server(system: System) -> tuple[ClusterView | None, str]:
    """The cluster as its API server sees it, or else the error with which asking for that has ended."""
    try:
        return _read_cluster(system), ""
    except ProvisionError as error:
        if not system.is_active("kubelet") or has_lost_its_address(system):
            return None, str(error)
    try:
        return retry(lambda: _read_cluster(system), 20, ""), ""  # it may have just booted or failed over
    except ProvisionError as error:
        return None, str(error)


def _read_cluster(system: System) -> ClusterView:
    kubectl = as_admin(system)
    with ThreadPoolExecutor() as pool:
        nodes = pool.submit(kubectl.get, "/api/v1/nodes")
        live = read_usual_objects(kubectl)
    settings = cast(ClusterSettings, live.data(OUR_SETTINGS))
    return {
        "configuration": live.data(KUBEADM_SETTINGS).get("ClusterConfiguration", ""),
        "settings": settings,
        "running": {} if settings else _running_addons(live),
        "settingsRecord": settings_record(live),
        "nodes": {node["metadata"]["name"]: node_facts(node) for node in nodes.result()["items"]},
        "addons": read_addons(live),
    }


def settings_record(live: LiveObjects) -> SettingsRecord | None:
    """The cluster's record. One that was damaged by hand counts as deleted, so `site` writes it again."""
    record = live.decoded(SETTINGS_RECORD, "record")
    shape = {"stored": dict, "baseline": dict, "isBaselineUnapplied": bool}
    is_whole = isinstance(record, dict) and all(isinstance(record.get(key), kind) for key, kind in shape.items())
    return cast(SettingsRecord, record) if is_whole else None


def _running_addons(live: LiveObjects) -> ClusterSettings:
    """Work out the cluster's settings from the objects that it has."""
    running: ClusterSettings = {"devicePlugin": _version_of(live.get(DEVICE_PLUGIN))}
    live.read(NETWORK_AGENTS.values())
    for network, sign in {"bridge": NETWORK_OBJECTS["bridge"][0], **NETWORK_AGENTS}.items():
        if found := live.get(sign):
            running.update({"network": network, "networkVersion": "" if network == "bridge" else _version_of(found)})
    if running.get("network") == "calico" and live.read([CALICO_API_SERVER]).get(CALICO_API_SERVER):
        running["calicoLayout"] = "vxlan"
    return running


def _version_of(workload: Json) -> str:
    """The version in the tag of a workload's image. It is empty where there is none."""
    return upstream_version((image_of(workload) or "").rpartition("/")[2].partition(":")[2])


def node_facts(node: Json) -> Node:
    """The part of a Node object that we look at."""
    return {
        "ready": is_ready(node),
        "version": upstream_version(node["status"]["nodeInfo"]["kubeletVersion"]),
        "labels": node["metadata"].get("labels", {}),
        "annotations": node["metadata"].get("annotations", {}),
        "taints": node["spec"].get("taints", []),
        "cordoned": bool(node["spec"].get("unschedulable")),
        "podRanges": node["spec"].get("podCIDRs", []),
        "offersGpus": offers_gpus(node),
    }
