"""How many hosts the spec's `rollout` lets a run take at once, and how many may fail."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import TypedDict

from ...module_utils._contract.ledger import CORDONED
from ...module_utils._contract.nodes import CONTROL_PLANE, MAINTENANCE_ANNOTATION, WORKER, Node, is_held
from .findings import Problem
from .goal import Goal, Host
from .plan import Plan


class Budget(TypedDict):
    """What decides whether a live node may have its turn out of service now."""

    mostUnavailable: int  # of the workers
    mostFailures: int
    down: list[str]  # the workers that are out of service already
    inMaintenance: list[str]  # these never count
    controlPlanes: list[str]


# Without `rollout`: one node at a time, whatever else is down, and none after a failure.
ONE_AT_A_TIME: Budget = {"mostUnavailable": 1, "mostFailures": 0, "down": [], "inMaintenance": [], "controlPlanes": []}


def budget_of(goal: Goal, nodes: Mapping[str, Node]) -> Budget:
    """The budget at the start of a run. `nodes` are those that the API lists, by host."""
    away = in_maintenance(nodes)
    planes = [host.name for host in goal.hosts if host.role == CONTROL_PLANE]
    if "rollout" not in goal.spec:
        return ONE_AT_A_TIME | {"inMaintenance": away, "controlPlanes": planes}
    rollout, workers = goal.spec["rollout"], [host for host in goal.hosts if host.role == WORKER]
    can_be_ready = goal.nodes_become_ready or any(node["ready"] for node in nodes.values())
    down = [
        host.name
        for host in workers
        if (node := nodes.get(host.name))
        and host.name not in away
        and (_takes_no_pods(node) or (can_be_ready and not node["ready"]) or (host.in_run and not host.facts))
    ]
    return {
        "mostUnavailable": amount(rollout["maxUnavailable"], len(workers)),
        "mostFailures": amount(rollout["maxFailures"], len(goal.hosts)),
        "down": [] if goal.purpose == "begin maintenance" else down,  # which is asked for whatever else is down
        "inMaintenance": away,
        "controlPlanes": planes,
    }


def _takes_no_pods(node: Node) -> bool:
    return node["cordoned"] or is_held(node["taints"])


def in_maintenance(nodes: Mapping[str, Node]) -> list[str]:
    """The hosts whose nodes have the mark of maintenance."""
    return [name for name, node in nodes.items() if MAINTENANCE_ANNOTATION in node["annotations"]]


def recoverable(goal: Goal, plan: Plan, budget: Budget, nodes: Mapping[str, Node]) -> list[str]:
    """The workers that are down, and that this run is going to bring back. A cordon of their owner's stays."""
    down = set(budget["down"])
    return [
        host.name
        for host in goal.active
        if host.name in down and host.name in plan.steps and (host.note(CORDONED) or not nodes[host.name]["cordoned"])
    ]


def problems_of_budget(goal: Goal, plan: Plan, budget: Budget, coming_back: Collection[str]) -> list[Problem]:
    """Refuse a run in which a worker needs a turn that it can never have."""
    staying_down = [name for name in budget["down"] if name not in coming_back]
    exempt = {*budget["down"], *budget["inMaintenance"], *budget["controlPlanes"]}
    waiting = [host.name for host in goal.active if host.name not in exempt and _needs_turn(goal, host, plan)]
    if not waiting or len(staying_down) < budget["mostUnavailable"]:
        return []
    cause = (
        f"{waiting[0]} has to leave service, but rollout.maxUnavailable allows {budget['mostUnavailable']}, "
        f"and these are out of service already: {', '.join(staying_down)}."
    )
    return [Problem(None, cause, "Bring them back, run `maintenance` for them, or raise rollout.maxUnavailable.")]


def _needs_turn(goal: Goal, host: Host, plan: Plan) -> bool:
    draining = {template["name"] for template in goal.templates if template.get("drain")}
    by_template = host.joined and not draining.isdisjoint(host.due_templates)
    return by_template or any(step.needs_turn for step in plan.steps.get(host.name, {}).values())


def amount(written: str, total: int) -> int:
    """Turn a number or a percentage of `total` into a number. A percentage above 0 rounds down, to at least 1."""
    number = int(written.rstrip(" %"))
    return max(1, number * total // 100) if number and written.endswith("%") else number
