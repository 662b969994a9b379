"""What goes into the cluster once it exists: the pod network, the `nvidia` RuntimeClass and the device plugin."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._components.kubernetes.cluster import ApplyManifests, RememberSettings, WithdrawObjects
from ....module_utils._components.kubernetes.facts import ClusterSettings, ClusterView
from ....module_utils._components.kubernetes.objects import Part
from ....module_utils._contract.templates import ManifestObject
from ....module_utils._contract.versions import without_v
from ....module_utils._contract.wire import Json
from ....module_utils._operations.operation import Operation
from ..._plan.findings import Problem
from ..._plan.goal import Goal
from ..._plan.mends import may_mend
from ..._plan.plan import Plan, Step
from ..._spec.fields import KubernetesSpec
from ..defaults import default_version
from ..runtime.choice import runtime_name
from ..toolkit.component import TOOLKIT_PACKAGES
from .cluster import Cluster
from .inputs import forming_inputs
from .network import subnets
from .network_addon import apply_network, restore_network
from .role_files import role_objects
from .step_names import ADDONS_STEP, COMPONENT

# The kind, namespace and name of the workloads by which `status` judges a network that comes from upstream.
NETWORK_WORKLOADS = {
    "calico": [("Deployment", "tigera-operator", "tigera-operator"), ("DaemonSet", "calico-system", "calico-node")],
    "flannel": [("DaemonSet", "kube-flannel", "kube-flannel-ds")],
}
_NETWORK_SETTINGS = {"network", "networkVersion"}


def plan_addons(goal: Goal, cluster: Cluster, plan: Plan) -> None:
    """Add the cluster's step for the add-ons that are missing, or differ from what the cluster was given."""
    has: ClusterSettings = cluster.view["settings"] if cluster.view else {}
    known = _known_settings(goal, cluster.view)
    wanted = _wanted_settings(goal, cluster.version, known)
    plugin = wanted["network"]
    if known.get("network", "none") not in (plugin, "none"):
        cause = f"The cluster's network is {known['network']}, and cannot become {plugin} without a reset."
        plan.problems.append(Problem(None, cause, f"Set kubernetes.network.plugin to {known['network']}."))
    differs, missing = _differences(has, wanted), _missing(cluster.view)
    work: list[tuple[str, list[Operation]]] = []
    if differs & _NETWORK_SETTINGS and plugin != "none":
        work.append(apply_network(wanted, subnets(goal)[0]))
    elif "network" in missing:
        work.append(restore_network(wanted, subnets(goal)[0], missing["network"]))
    if wanted["runtimeClass"] and ("runtimeClass" in differs or "runtime class" in missing):
        work.append(_apply("the RuntimeClass nvidia", role_objects("runtime-class.yaml")))
    objects = _device_plugin_objects(goal, wanted["devicePlugin"])
    if wanted["devicePlugin"] and runtime_name(goal) == "docker" and _declines_default_runtime(goal):
        plan.advice.append(
            "On Docker the device plugin finds GPUs only if NVIDIA's runtime is the default one. "
            "Turn nvidiaContainerToolkit.setAsDefault on."
        )
    if not wanted["devicePlugin"]:
        if "devicePlugin" in differs:
            work.append(("withdraw the device plugin", [WithdrawObjects("the device plugin", objects)]))
    elif "devicePlugin" in differs or "device plugin" in missing or _mends_version(goal, cluster, plan, wanted):
        work.append(_apply("the device plugin", objects))
    if work or differs:
        summary = ", ".join(doing for doing, _ in work) or "record the cluster's settings"
        operations = [operation for _, each in work for operation in each]
        plan.cluster_steps[ADDONS_STEP] = Step(COMPONENT, summary, [*operations, RememberSettings(wanted)])


def _device_plugin_objects(goal: Goal, version: str) -> list[Json]:
    """The DaemonSet. cri-dockerd refuses a pod that names the RuntimeClass, so on Docker it names none."""
    (daemon_set,) = role_objects("device-plugin.yaml", VERSION=version)
    if runtime_name(goal) == "docker":
        del daemon_set["spec"]["template"]["spec"]["runtimeClassName"]
    return [daemon_set]


def _declines_default_runtime(goal: Goal) -> bool:
    toolkits = (goal.for_host(host).spec["nvidiaContainerToolkit"] for host in goal.active)
    return any(toolkit["install"] and not toolkit["setAsDefault"] for toolkit in toolkits)


def changes_network(goal: Goal, cluster: Cluster, view: ClusterView) -> bool:
    """Whether `plan_addons` applies any part of the network to a cluster that exists."""
    differs = _differences(view["settings"], _wanted_settings(goal, cluster.version, _known_settings(goal, view)))
    return bool(differs & _NETWORK_SETTINGS) or "network" in _missing(view)


def _known_settings(goal: Goal, view: ClusterView | None) -> ClusterSettings:
    """What the cluster was given or, where that record is gone, what it runs. So a lost record upgrades nothing."""
    if not view:
        return {}
    if goal.spec["kubernetes"]["network"]["plugin"] == "none":  # then any network that runs is the user's own
        return view["settings"] or {"devicePlugin": view["running"].get("devicePlugin", "")}
    return view["settings"] or view["running"]


def _differences(has: ClusterSettings, wanted: ClusterSettings) -> set[str]:
    return {key for key, value in wanted.items() if has.get(key, "") != value}


def _missing(view: ClusterView | None) -> dict[Part, list[ManifestObject]]:
    return view["addons"]["missing"] if view else {}


def _apply(what: str, objects: list[Json]) -> tuple[str, list[Operation]]:
    return f"apply {what}", [ApplyManifests({}, what, objects)]


def _mends_version(goal: Goal, cluster: Cluster, plan: Plan, wanted: ClusterSettings) -> bool:
    """Whether to put back the device plugin's version that the spec names, where somebody has set another."""
    image = cluster.view["addons"]["devicePluginImage"] if cluster.view else None
    version = wanted["devicePlugin"]
    if not image or f":v{version}" in image or not goal.spec["kubernetes"]["devicePlugin"].get("version"):
        return False
    host = cluster.leader if cluster.leader.in_run else goal.active[0]
    return may_mend(goal, host, plan, COMPONENT, f"the device plugin runs {image}, and not {version}", "restart it")


def addon_objects(block: KubernetesSpec) -> Iterator[tuple[str, ManifestObject]]:
    """The objects that `status` shows of the add-ons, each with the name of its add-on."""
    plugin = block["network"]["plugin"]
    for kind, namespace, name in NETWORK_WORKLOADS.get(plugin, []):
        yield plugin, {"apiVersion": "apps/v1", "kind": kind, "namespace": namespace, "name": name}
    if plugin == "bridge":
        yield from _objects_in("bridge-access.yaml", "bridge")
    if block["devicePlugin"]["install"]:
        yield from _objects_in("device-plugin.yaml", "device plugin")


def _objects_in(file: str, addon: str) -> Iterator[tuple[str, ManifestObject]]:
    for each in role_objects(file):
        name, namespace = each["metadata"].get("name"), each["metadata"].get("namespace")
        yield addon, {"apiVersion": each["apiVersion"], "kind": each["kind"], "name": name, "namespace": namespace}


def _wanted_settings(goal: Goal, kubernetes: str, has: ClusterSettings) -> ClusterSettings:
    """What the cluster should have. Where the spec names no version of an add-on, it keeps the one that it has."""
    block = goal.spec["kubernetes"]
    device_plugin = ""
    if block["devicePlugin"]["install"]:
        pin = without_v(block["devicePlugin"].get("version"))
        device_plugin = pin or has.get("devicePlugin") or default_version(goal, "device-plugin")
    gets_calico = block["network"]["plugin"] == "calico" and has.get("network") != "calico"
    return {
        "network": block["network"]["plugin"],
        "calicoLayout": "vxlan" if gets_calico else has.get("calicoLayout", ""),
        "networkVersion": _network_version(goal, kubernetes, has.get("networkVersion")),
        "runtimeClass": "nvidia" if device_plugin or _has_toolkit(goal) else has.get("runtimeClass", ""),
        "devicePlugin": device_plugin,
        "formedWith": has.get("formedWith", forming_inputs(goal)),
    }


def _has_toolkit(goal: Goal) -> bool:
    """Whether any host of the run has the toolkit, or gets it."""
    return any(
        goal.for_host(host).spec["nvidiaContainerToolkit"]["install"] or TOOLKIT_PACKAGES[0] in host.facts["packages"]
        for host in goal.active
    )


def _network_version(goal: Goal, kubernetes: str, kept: str | None) -> str:
    block = goal.spec["kubernetes"]
    plugin = block["network"]["plugin"]
    if plugin == "calico":
        return without_v(block.get("calicoVersion")) or kept or default_version(goal, "calico", kubernetes)
    if plugin == "flannel":
        return without_v(block.get("flannelVersion")) or kept or default_version(goal, "flannel", kubernetes)
    return kept or ""
