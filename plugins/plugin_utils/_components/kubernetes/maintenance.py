"""Planning the beginning and the end of some hosts' maintenance."""

from __future__ import annotations

from ....module_utils._components.kubernetes.maintenance import (
    BeginMaintenance,
    BeginMaintenanceOfOthers,
    EndMaintenance,
)
from ....module_utils._contract.ledger import CORDONED
from ....module_utils._contract.nodes import (
    BEING_DRAINED,
    CONTROL_PLANE,
    CONTROL_PLANE_LABEL,
    MAINTENANCE_ANNOTATION,
    WAS_CORDONED,
    WORKER,
    Node,
)
from ....module_utils._contract.times import timestamp
from ....module_utils._operations.node import Drain
from ....module_utils._operations.operation import Operation
from ..._plan.findings import Problem, Refusal
from ..._plan.goal import Goal, Host, names_of
from ..._plan.plan import Plan, Step
from .cluster import CHECK_API, Cluster, find_leader, nodes_by_host, view_from
from .pod_network import proof_of_health
from .step_names import BEGIN_MAINTENANCE_STEP, COMPONENT, END_MAINTENANCE_STEP, MARK_ABSENT_STEP


def is_in_maintenance(node: Node | None) -> bool:
    """Whether a node has the mark."""
    return node is not None and MAINTENANCE_ANNOTATION in node["annotations"]


def plan_beginning(goal: Goal, plan: Plan) -> None:
    """Have each host that answers drain and mark its node. The leader marks those of the others."""
    leader = find_leader(goal.control_planes)
    if not leader or not (view := view_from(leader)):
        raise Refusal(None, "No API server answers, so no node can be marked as in maintenance.", CHECK_API)
    plan.leader, nodes = leader.name, nodes_by_host(goal)
    hosts = [host for host in goal.hosts if host.in_run]
    if len(hosts) == len(goal.hosts) > 1:
        raise Refusal(None, "This would take every host out of service.", "Name the hosts with --limit.")
    if without_node := [host for host in hosts if host.name not in nodes]:
        raise Refusal(None, f"The cluster has no node of {names_of(without_node)}.", "Let --limit name only nodes.")
    plan.problems += _problems_of_etcd(hosts, nodes, list(view["nodes"].values()))
    names, absent = {id(node): name for name, node in view["nodes"].items()}, {}
    for host in hosts:
        node = nodes[host.name]
        mark = node["annotations"].get(MAINTENANCE_ANNOTATION, "")
        if mark and BEING_DRAINED not in mark and node["cordoned"]:
            continue
        by_its_owner = node["cordoned"] and not host.note(CORDONED)
        mark = mark.replace(BEING_DRAINED, "") or timestamp(goal.now) + (WAS_CORDONED if by_its_owner else "")
        if host.joined and node["ready"]:
            step = Step(
                COMPONENT, "drain, and begin maintenance", [Drain(), BeginMaintenance(mark)], out_of_service=True
            )
            plan.add(host, BEGIN_MAINTENANCE_STEP, step)
            continue
        absent[names[id(node)]] = mark
        if node["ready"]:
            plan.advice.append(f"{host.name} could not be read, so {leader.name} drains its node.")
        else:
            plan.advice.append(f"{host.name} is down, so it is not drained. Kubernetes moves its pods after a while.")
    serving = [host for host in goal.hosts if (its := nodes.get(host.name)) and its["ready"] and not its["cordoned"]]
    if any(host.role == WORKER for host in hosts) and not any(
        host.role == WORKER and not host.in_run for host in serving
    ):
        plan.advice.append("No worker stays in service.")
    if absent:
        summary = f"begin maintenance of {', '.join(absent)}"
        plan.cluster_steps[MARK_ABSENT_STEP] = Step(COMPONENT, summary, [BeginMaintenanceOfOthers(absent)])


def plan_ending(goal: Goal, cluster: Cluster, plan: Plan) -> None:
    """Add, after all else that a run does, the step that verifies a node and gives it back."""
    if not cluster.view:
        raise Refusal(None, "No API server answers, so no maintenance can end.", CHECK_API)
    for host in goal.active:
        if is_in_maintenance(cluster.node(host)):
            operations: list[Operation] = [proof_of_health(goal), EndMaintenance()]
            plan.add(
                host, END_MAINTENANCE_STEP, Step(COMPONENT, "verify the node, and end its maintenance", operations)
            )


def _problems_of_etcd(hosts: list[Host], nodes: dict[str, Node], all_nodes: list[Node]) -> list[Problem]:
    """Of three or more control planes, a majority has to stay. One or two have none to keep."""
    leaving = [host for host in hosts if host.role == CONTROL_PLANE and nodes[host.name]["ready"]]
    planes = [node for node in all_nodes if CONTROL_PLANE_LABEL in node["labels"]]
    gone = [nodes[host.name] for host in leaving]
    staying = [node for node in planes if node["ready"] and not is_in_maintenance(node) and node not in gone]
    if not leaving or len(planes) <= 2 or len(staying) > len(planes) // 2:
        return []
    cause = f"Without {names_of(leaving)}, {len(staying)} of {len(planes)} control planes would serve: etcd needs more."
    return [Problem(None, cause, "More than half have to stay. Take fewer at a time, or bring the others back first.")]
