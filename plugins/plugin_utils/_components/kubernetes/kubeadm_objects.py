"""Planning the return of objects that `kubeadm init` made, and that somebody has deleted since."""

from __future__ import annotations

import json

import yaml

from ....module_utils._components.kubernetes.facts import ClusterView
from ....module_utils._components.kubernetes.missing_objects import (
    JOIN_SETTINGS,
    CreateMissing,
    RestoreAddon,
    RestoreJoinSettings,
)
from ....module_utils._components.kubernetes.objects import KUBEADM_SETTINGS, Part, config_map_text, describe
from ....module_utils._contract.templates import ManifestObject
from ....module_utils._contract.wire import Json
from ....module_utils._operations.operation import Operation
from ..._plan.goal import Goal
from ..._plan.plan import Plan, Step
from .cluster import Cluster, api_server_of, stored_configuration
from .role_files import only_those, role_objects
from .step_names import COMPONENT, RESTORE_STEP
from .users_config import users_documents
from .users_settings import value_at

KUBEADM_PARTS: tuple[Part, ...] = ("upload-config", "bootstrap-token", "addon/kube-proxy", "addon/coredns")
_SWITCHES: dict[Part, str] = {"addon/coredns": "dns", "addon/kube-proxy": "proxy"}  # in a ClusterConfiguration


def plan_kubeadm_objects(goal: Goal, cluster: Cluster, plan: Plan) -> None:
    """Add the cluster's step that makes the missing objects."""
    if missing := missing_kubeadm_objects(goal, cluster.view) if cluster.view else {}:
        operations = [each for part, objects in missing.items() for each in _restore(cluster, part, objects)]
        summary = f"make again {describe([each for objects in missing.values() for each in objects])}"
        plan.cluster_steps[RESTORE_STEP] = Step(COMPONENT, summary, operations)


def is_asked_for(goal: Goal, view: ClusterView | None, part: Part) -> bool:
    """Whether neither the user's kubeadm config nor the cluster's own leaves a part out."""
    theirs = users_documents(goal)
    skipped = theirs["InitConfiguration"].get("skipPhases") or []
    if any(f"{phase}/".startswith(f"{part}/") or part.startswith(f"{phase}/") for phase in skipped):
        return False
    configurations = theirs["ClusterConfiguration"], stored_configuration(view)
    return part not in _SWITCHES or not any(value_at(each, f"{_SWITCHES[part]}.disabled") for each in configurations)


def missing_kubeadm_objects(goal: Goal, view: ClusterView) -> dict[Part, list[ManifestObject]]:
    """The objects to make again. A network of the user's own may have taken kube-proxy's place."""
    return {
        part: missing
        for part in KUBEADM_PARTS
        if (missing := view["addons"]["missing"].get(part))
        and is_asked_for(goal, view, part)
        and (part != "addon/kube-proxy" or goal.nodes_become_ready)
    }


def _restore(cluster: Cluster, part: Part, missing: list[ManifestObject]) -> list[Operation]:
    """The operations that make the missing objects of one part."""
    if part in _SWITCHES:
        return [RestoreAddon(part, _documents(cluster), missing)]
    operations: list[Operation] = []
    if from_the_leader := [each for each in missing if each in JOIN_SETTINGS]:
        operations.append(RestoreJoinSettings(from_the_leader))
    if rest := [each for each in missing if each not in JOIN_SETTINGS]:
        settings = config_map_text(KUBEADM_SETTINGS, {"ClusterConfiguration": yaml.safe_dump(_documents(cluster)[1])})
        objects = only_those(rest, [json.loads(settings), *role_objects("kubeadm-access.yaml")])
        operations.append(CreateMissing({}, "kubeadm's objects", objects, missing=rest))
    return operations


def _documents(cluster: Cluster) -> list[Json]:
    """What the cluster was formed with, but its ClusterConfiguration as it is now."""
    init, configuration, *others = cluster.config.init(cluster.leader)
    live = stored_configuration(cluster.view)
    if live.get("apiVersion") == configuration["apiVersion"]:
        configuration = live
    return [init, {**configuration, "kubernetesVersion": f"v{api_server_of(cluster.leader)}"}, *others]
