"""Planning the return of a cluster from its backup. `NodePlanner` prepares the control planes, as it does new ones."""

from __future__ import annotations

import copy

from ....module_utils._components.kubernetes.kubelet import KUBELET
from ....module_utils._components.kubernetes.pod_range import BRIDGED_NETWORKS, AdoptPodRange
from ....module_utils._components.kubernetes.recovery import (
    BACKUP,
    AwaitRestoredControlPlane,
    RejoinRestoredCluster,
    RestoreControlPlane,
    SetControlPlaneAside,
)
from ....module_utils._components.kubernetes.rendering import KUBELET_ARGUMENTS
from ....module_utils._contract.nodes import CONTROL_PLANE, WORKER
from ....module_utils._contract.times import epoch
from ....module_utils._contract.versions import satisfies
from ....module_utils._contract.wire import Json
from ....module_utils._operations.operation import Operation
from ..._plan.findings import Refusal
from ..._plan.goal import Goal
from ..._plan.plan import Plan, Prerequisite, Step
from . import upstream
from .backups import index_of
from .cluster import Cluster
from .kubeadm_config import KubeadmConfig
from .live_settings import yaml_mapping
from .settings_parts import OF_NODES, digests
from .step_names import COMPONENT, FROM_BACKUP_STEP, PREPARE_STEP, REJOIN_STEP, SET_ASIDE_STEP
from .survey import check_fixed_settings
from .users_config import pool_settings
from .users_settings import named_arguments, value_at

ETCD_PEER_PORT = 2380
# More revisions than a cluster makes. They grow with the backup's age, so a second restore outruns the first too.
LEAST_BUMP, BUMP_PER_SECOND = 1_000_000_000, 10_000


def cluster_of_backup(goal: Goal) -> Cluster:
    """The cluster as the backup has it, or a `Refusal` where the spec contradicts that."""
    index = index_of(goal)
    version, build = index["kubernetesVersion"], upstream.wanted_build(goal, upstream.PROGRAMS_RECIPE)
    if unfit := [host.name for host in goal.control_planes if not host.in_run]:
        cause = f"A restore needs every control plane, and the preflight has refused {', '.join(unfit)}."
        raise Refusal(None, cause, "Put that right, or take such a host out of the inventory.")
    if (pin := upstream.pinned_version(goal, build)) and not satisfies(version, pin):
        cause = f"The backup is of Kubernetes {version}, and the spec asks for {pin}."
        raise Refusal(None, cause, f"Restore it with release.version {version}, and upgrade afterwards.")
    config = KubeadmConfig(goal, version, index["endpoint"])
    if not (configuration := yaml_mapping(index["configuration"])):
        cause = "The ConfigMap kubeadm-config was missing or damaged when the backup was made."
        raise Refusal(None, cause, "Restore another backup.")
    check_fixed_settings(config.cluster(), configuration)
    return Cluster(goal.control_planes[0], version, config, None, build)


def plan_recovery(goal: Goal, cluster: Cluster, plan: Plan) -> None:
    """Add the steps in which all control planes stop, all restore, and then every node finds the cluster again."""
    index, planes = index_of(goal), goal.control_planes
    configuration = copy.deepcopy(yaml_mapping(index["configuration"]))
    folder = value_at(configuration, "etcd.local.dataDir") or "/var/lib/etcd"
    arguments = dict(named_arguments(value_at(configuration, "apiServer.extraArgs")))
    age = max(int(goal.now - (epoch(index["createdAt"]) or 0)), 0)
    documents = {host.name: cluster.config.of_node(host, configuration) for host in planes}
    members = {host.system["nodeName"]: _peer_url(documents[host.name][0]) for host in planes}
    plugin = goal.spec["kubernetes"]["network"]["plugin"]
    new_range: list[Operation] = [AdoptPodRange(plugin)] if plugin in BRIDGED_NETWORKS else []
    for host in planes:
        own = digests(goal.for_host(host))
        noted = {part: index["settings"][part] for part in OF_NODES[CONTROL_PLANE] if part in index["settings"]}
        restore = RestoreControlPlane(
            files={BACKUP: {"file": goal.backup}},
            documents=documents[host.name],
            pool=pool_settings(goal, host),
            etcd_folder=folder,
            members=members,
            token=f"gpudeck-{goal.now:.0f}",
            digests=noted | {part: own[part] for part in (KUBELET, KUBELET_ARGUMENTS)},
            revision_bump=LEAST_BUMP + BUMP_PER_SECOND * age,
            encryption_keys=arguments.get("encryption-provider-config"),
        )
        steps = {
            SET_ASIDE_STEP: Step(
                COMPONENT, "stop the control plane, and set its data aside", [SetControlPlaneAside(folder)]
            ),
            FROM_BACKUP_STEP: Step(COMPONENT, f"restore the backup of {index['createdAt']}", [restore]),
            REJOIN_STEP: Step(
                COMPONENT,
                "wait until the control plane serves",
                [AwaitRestoredControlPlane(list(members)), *new_range],
                only_waits=True,
            ),
        }
        for (name, step), earlier in zip(steps.items(), (PREPARE_STEP, SET_ASIDE_STEP, FROM_BACKUP_STEP)):
            step.prerequisites = after_all_control_planes(goal, earlier)
            plan.add(host, name, step)
    for host in goal.hosts:
        if host.role == WORKER and host.joined:
            step = Step(
                COMPONENT, "restart the kubelet, for the restored cluster", [RejoinRestoredCluster(), *new_range]
            )
            step.prerequisites = after_all_control_planes(goal, FROM_BACKUP_STEP)
            plan.add(host, REJOIN_STEP, step)


def after_all_control_planes(goal: Goal, step: str) -> list[Prerequisite]:
    """The prerequisites of what must not begin unless every control plane has done a step."""
    return [
        {"host": host.name, "step": step, "message": f"The restore has stopped, because {host.name} failed."}
        for host in goal.control_planes
    ]


def _peer_url(init: Json) -> str:
    address = init["localAPIEndpoint"]["advertiseAddress"]
    return f"https://{f'[{address}]' if ':' in address else address}:{ETCD_PEER_PORT}"
