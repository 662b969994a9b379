"""Planning a kubeadm cluster: each node's steps, their order across hosts, and the steps for the cluster as a whole."""

from __future__ import annotations

from ....module_utils._components.kubernetes.joining import Invite, RevokeInvitations
from ....module_utils._components.kubernetes.marks import MarkNodes, Marks, node_patch
from ....module_utils._components.runtime.settings import CRI_SOCKETS
from ....module_utils._contract.ledger import CORDONED
from ....module_utils._contract.nodes import CONTROL_PLANE, CONTROL_PLANE_LABEL, INITIALIZING_TAINT, WORKER
from ....module_utils._contract.versions import numbers
from ..._plan.goal import Goal, Host
from ..._plan.plan import Plan, Prerequisite, Step
from ..runtime.choice import runtime_name
from .addons import plan_addons
from .cluster import Cluster
from .findings import CORDON
from .gate import plan_for_gate
from .gpu_operator import plan_operator
from .kubeadm_objects import plan_kubeadm_objects
from .maintenance import is_in_maintenance, plan_ending
from .nodes import NodePlanner
from .pod_network import plan_network_checks
from .recovery import cluster_of_backup, plan_recovery
from .renewal import plan_renewal, revives
from .settings import SettingsPlanner
from .step_names import (
    AFTER_GATE,
    COMPONENT,
    FIRST_STEPS,
    FIRST_UPGRADE_STEP,
    FROM_BACKUP_STEP,
    GPU_STEPS,
    INIT_STEP,
    INVITE_STEP,
    JOIN_STEPS,
    LAST_STEPS,
    MARK_STEP,
    REJOIN_STEP,
    STEPS,
    UPGRADE_STEPS,
)
from .support import cluster_advice
from .survey import survey


def plan_kubeadm(goal: Goal, plan: Plan, recheck: set[str]) -> None:
    """Add the steps that form, grow, upgrade or mend the cluster."""
    restores = goal.purpose == "restore"
    cluster = cluster_of_backup(goal) if restores else survey(goal)
    plan.leader, plan.cluster_version = cluster.leader.name, cluster.version
    plan.advice += cluster_advice(goal, cluster)
    plan.upgrades_control_planes = any(host.role == CONTROL_PLANE for host in cluster.upgrades)
    plan.first_to_upgrade = cluster.first_to_upgrade.name if cluster.first_to_upgrade else None
    settings = SettingsPlanner(goal, cluster, plan)
    for host in goal.active:
        NodePlanner(goal, cluster, settings, host, plan).add_steps(recheck=host.name in recheck)
        if _will_be_tainted(goal, cluster, host):
            plan.tainted[host.name] = host.system["nodeName"]
        if _is_cordoned_by_its_owner(cluster, host):
            plan.held_back.setdefault(host.name, []).append(CORDON)
            plan.advice.append(f"{host.name}: {CORDON.message}, and stays so. `kubectl uncordon` gives it back.")
    _put_control_planes_first(goal, plan)
    plan_renewal(goal, cluster, plan)
    settings.add_steps()
    if goal.purpose == "end maintenance":
        plan_ending(goal, cluster, plan)
    if restores:
        plan_recovery(goal, cluster, plan)
        nodes = [host for host in goal.hosts if REJOIN_STEP in plan.steps.get(host.name, {})]
        marks = MarkNodes({host.system["nodeName"]: _marks(goal, cluster, host) for host in nodes})
        plan.cluster_steps[MARK_STEP] = Step(COMPONENT, "label the nodes", [marks])
    elif cluster.exists and not cluster.view:
        notes = plan.advice if revives(plan) else plan.warnings  # `gpudeck_strict` must not keep a cluster down
        notes.append("The API does not answer, so this run only mends the nodes. Run again for the rest.")
    else:
        plan_kubeadm_objects(goal, cluster, plan)
        plan_addons(goal, cluster, plan)
        _plan_invitation_and_marks(goal, cluster, plan)
        plan_for_gate(goal, cluster, plan)
        plan_operator(goal, cluster, plan)
    plan_network_checks(goal, cluster, plan)
    for step in plan.cluster_steps.values():
        step.prerequisites += formed_cluster(plan)
    _put_in_order(plan)


def _put_in_order(plan: Plan) -> None:
    """Sort the steps as they will run, which is how a dry run tries and shows them."""
    place = {name: at - len(FIRST_STEPS) for at, name in enumerate(FIRST_STEPS)}
    place |= {name: at + 1 for at, name in enumerate((*STEPS, *GPU_STEPS, *AFTER_GATE, *LAST_STEPS))}
    for steps in (plan.cluster_steps, *plan.steps.values()):
        for name in sorted(steps, key=lambda name: place.get(name, 0)):  # other components' come in between
            steps[name] = steps.pop(name)


def _is_cordoned_by_its_owner(cluster: Cluster, host: Host) -> bool:
    node = cluster.node(host)
    return bool(node and node["cordoned"]) and not host.note(CORDONED) and not is_in_maintenance(node)


def formed_cluster(plan: Plan) -> list[Prerequisite]:
    """The prerequisites of a step that needs the cluster, which this run may have yet to form."""
    return [
        {"host": name, "step": step, "message": f"The cluster was not {made}, because {name} failed."}
        for step, made in ((INIT_STEP, "formed"), (FROM_BACKUP_STEP, "restored"))
        for name, steps in plan.steps.items()
        if step in steps
    ]


def _will_be_tainted(goal: Goal, cluster: Cluster, host: Host) -> bool:
    """Whether a host's node has the taint of unfinished initializers, or may register with it in this run."""
    if node := cluster.node(host):
        return any(taint["key"] == INITIALIZING_TAINT for taint in node["taints"])
    if host.joined:  # a worker's kubelet keeps the taints of its join, and brings them back when it registers again
        return bool(cluster.view)
    return bool(goal.profile(host)["initializers"])


def _put_control_planes_first(goal: Goal, plan: Plan) -> None:
    """See to it that no node is upgraded, and none joins, beside a control plane whose upgrade has failed."""
    upgrades = (FIRST_UPGRADE_STEP, *UPGRADE_STEPS.values())
    earlier: list[Prerequisite] = []
    for name in (*upgrades, *JOIN_STEPS.values()):
        hosts = [host for host in goal.active if name in plan.steps.get(host.name, {})]
        for host in hosts:
            plan.steps[host.name][name].prerequisites = list(earlier)
        for host in hosts:
            if host.role == CONTROL_PLANE and name in upgrades:
                message = f"Left as it is, because {host.name} was not upgraded."
                earlier.append({"host": host.name, "step": name, "message": message})


def _plan_invitation_and_marks(goal: Goal, cluster: Cluster, plan: Plan) -> None:
    """Add the cluster's steps before and after the joins."""
    marks = {}
    for host in goal.active:
        node, wanted = cluster.node(host), _marks(goal, cluster, host)
        if not node or node_patch(node, wanted):
            marks[host.system["nodeName"]] = wanted
    unlisted = [host.name for host in goal.active if not cluster.node(host)]  # new ones, and those that were deleted
    if newcomers := [host for host in goal.active if not host.joined and host is not cluster.leader]:
        names = [host.name for host in newcomers]
        needs_certificates = any(host.role == CONTROL_PLANE for host in newcomers)
        invite = Invite(cluster.config.upload(cluster.leader) if needs_certificates else None)
        plan.cluster_steps[INVITE_STEP] = Step(COMPONENT, "make a join token", [invite], for_hosts=names)
        summary = "revoke the join token, and label the nodes"
        plan.cluster_steps[MARK_STEP] = Step(
            COMPONENT,
            summary,
            [RevokeInvitations(), MarkNodes(marks)],
            cleans_up_after=[INVITE_STEP, *JOIN_STEPS.values()],
            for_hosts=list(dict.fromkeys([*names, *unlisted])),
        )
    elif marks:
        plan.cluster_steps[MARK_STEP] = Step(COMPONENT, "label the nodes", [MarkNodes(marks)], for_hosts=unlisted)


def _marks(goal: Goal, cluster: Cluster, host: Host) -> Marks:
    block = goal.spec["cluster"]
    fixed = {"nvidia.com/holodeck.managed": "true"}
    if host.role == WORKER or len(goal.hosts) == 1:
        fixed["node-role.kubernetes.io/worker"] = ""
    if host.role == CONTROL_PLANE:  # by which a drain counts etcd's members
        fixed[CONTROL_PLANE_LABEL] = ""
    if goal.grouped or "count" in block["controlPlane"]:
        fixed["nvidia.com/holodeck.role"] = host.role
    if host.facts["gpu"] and goal.spec["kubernetes"]["devicePlugin"]["install"]:
        fixed["nvidia.com/gpu.present"] = "true"
    if host.role == WORKER:
        labels, dedicated = block["workers"]["labels"], None
    else:
        labels, dedicated = block["controlPlane"]["labels"], block["controlPlane"].get("dedicated")
    return Marks(
        host=host.name,
        fixed=fixed,
        labels=labels,
        additional=goal.profile(host)["labels"],
        dedicated=dedicated,
        kubeadmLabels={} if host.role == WORKER else {"node.kubernetes.io/exclude-from-external-load-balancers": ""},
        kubeadmAnnotations=_kubeadm_annotations(goal, cluster),
    )


def _kubeadm_annotations(goal: Goal, cluster: Cluster) -> dict[str, str]:
    """Before 1.34, kubeadm cannot upgrade a node that does not name its runtime's socket."""
    if numbers(cluster.version) >= (1, 34) and not cluster.upgrades:
        return {}
    return {"kubeadm.alpha.kubernetes.io/cri-socket": CRI_SOCKETS[runtime_name(goal)]}
