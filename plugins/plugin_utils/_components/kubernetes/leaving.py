"""Planning the part of `reset` in which some nodes leave their cluster, or the whole cluster goes."""

from __future__ import annotations

import dataclasses

from ....module_utils._components.kubernetes.facts import ClusterView
from ....module_utils._components.kubernetes.leaving import ForgetNode, LeaveCluster, Vacate
from ....module_utils._components.kubernetes.marks import HOST_ANNOTATION
from ....module_utils._components.kubernetes.notes import INSTALLER_NOTE
from ....module_utils._contract.ledger import FORMING
from ....module_utils._contract.nodes import WORKER
from ..._plan.findings import Problem
from ..._plan.goal import Goal, Host, names_of
from ..._plan.plan import RESET, Plan, Step
from .cluster import api_server_of, find_leader, is_foreign, services_of, view_from
from .step_names import DRAIN_STEP, FORGET_DEAD_STEP, FORGET_STEP, LEAVE_STEP


def plan_leaving(goal: Goal, plan: Plan) -> None:
    """Add the steps that take the run's hosts out of their cluster. Somebody else's cluster is left alone."""
    if foreign := list(filter(is_foreign, goal.active)):
        plan.warnings.append(
            f"{names_of(foreign)}: in a cluster that gpudeck.provision did not set up, and left in it."
        )
        goal = dataclasses.replace(goal, hosts=[host for host in goal.hosts if host not in foreign])
    leader = find_leader([host for host in goal.control_planes if not host.in_run])
    view = view_from(leader)  # of a cluster that stays
    if leader and view:
        plan.leader = leader.name
        _plan_forgetting(goal, plan, leader, view)
    elif any(host.joined for host in goal.active):
        _check_without_leader(goal, plan)
    for host in goal.active:
        if view and host.joined:
            plan.add(host, DRAIN_STEP, Step(RESET, "drain the node", [Vacate()], out_of_service=True))
        if _has_to_leave(host):
            etcd_stays = bool(view and api_server_of(host))
            step = Step(RESET, "stop being a node", [LeaveCluster(etcd_stays)], out_of_service=etcd_stays)
            plan.add(host, LEAVE_STEP, step)


def _plan_forgetting(goal: Goal, plan: Plan, leader: Host, view: ClusterView) -> None:
    """Have the leader delete the nodes of the run's hosts: a dead host's at once, and any other's once it has left."""
    # By annotation, since a dead host cannot tell us its node's name. One that never got ours is asked.
    host_of = {name: node["annotations"].get(HOST_ANNOTATION, "") for name, node in view["nodes"].items()}
    host_of |= {host.system["nodeName"]: host.name for host in goal.active if host.joined or _is_forming(host)}
    via = leader.system["nodeName"]
    host_of.pop(via, None)
    alive = {host.name for host in goal.active if _has_to_leave(host)}
    dead = {host.name for host in goal.hosts if host.in_run} - alive  # or wiped, which is the same to the cluster
    steps = {
        FORGET_DEAD_STEP: [ForgetNode(node, via) for node, host in host_of.items() if host in dead],
        FORGET_STEP: [
            ForgetNode(node, via, leaving_host=host, leaving_step=LEAVE_STEP)
            for node, host in host_of.items()
            if host in alive
        ],
    }
    for name, operations in steps.items():
        if operations:
            summary = f"take {', '.join(each.name for each in operations)} out of the cluster"
            plan.cluster_steps[name] = Step(RESET, summary, list(operations))


def _check_without_leader(goal: Goal, plan: Plan) -> None:
    """Refuse or warn where no control plane that stays can be asked, unless the whole cluster goes or has gone."""
    planes = list(filter(api_server_of, goal.active))
    staying = [host for host in goal.control_planes if not host.in_run and (host.joined or not host.facts)]
    if view := next(filter(None, map(view_from, planes)), None):
        members = {node["annotations"].get(HOST_ANNOTATION) for node in view["nodes"].values()}
    else:  # any worker may be a node
        members = {host.name for host in goal.hosts if planes and host.role == WORKER}
    if planes and staying:
        cause = f"The API does not answer on {names_of(staying)}, so {names_of(planes)} cannot leave etcd safely."
        plan.problems.append(Problem(None, cause, "Bring a control plane that stays back first, or reset all hosts."))
    elif orphans := [host for host in goal.hosts if host.name in members and not host.in_run]:
        cause = f"This would leave {names_of(orphans)} without a control plane."
        plan.problems.append(Problem(None, cause, "Reset them too."))
    elif staying:
        plan.warnings.append(
            f"The API does not answer on {names_of(staying)}, so the cluster still lists these nodes. "
            "Once it answers, run this `reset` again."
        )


def _has_to_leave(host: Host) -> bool:
    return bool(services_of(host)) or _is_forming(host) or host.note(INSTALLER_NOTE) is not None


def _is_forming(host: Host) -> bool:
    return host.note(FORMING) is not None
