"""`gpudeck_until`: a run that ends after a phase or a component. All is planned, so that all is checked beforehand."""

from __future__ import annotations

from ...module_utils._contract.errors import ProvisionError
from ...module_utils._contract.phases import FIRST_PHASE_WITH_CLUSTER
from .._ansible.settings import read_flag
from .._components.registry import CLUSTER, order_of_work
from .._plan.findings import Problem
from .._plan.gate import GATE
from .._plan.goal import Goal
from .._plan.plan import Plan
from .._report.wording import first_few
from .task import Task


def set_end(task: Task, goal: Goal) -> None:
    """Read `gpudeck_until`, and set aside the goal's templates of later phases."""
    order, given = order_of_work(), task.variable("gpudeck_until")
    until = order[-1] if given is None else str(given).strip().lower()
    if until not in order:
        raise ProvisionError(f"gpudeck_until is {given!r}; it must be one of {', '.join(order)}.")
    if "rollout" in goal.spec and read_flag(task.ansible, "gpudeck_workflow"):
        return  # a canary has to pass every phase before another host changes
    if later := _after(until):
        goal.until, goal.later_templates = until, [each for each in goal.templates if each["phase"] in later]
        goal.templates = [each for each in goal.templates if each["phase"] not in later]


def end_plan_early(goal: Goal, plan: Plan) -> None:
    """Take out of a plan the steps that come after the goal's end."""
    later = _after(goal.until)
    with_cluster = CLUSTER.name not in later
    waiting = (
        () if with_cluster and plan.gpu_phase == FIRST_PHASE_WITH_CLUSTER else (*CLUSTER.gpu_steps, *CLUSTER.after_gate)
    )
    for steps in (plan.cluster_steps, *plan.steps.values()):
        for name, step in list(steps.items()):
            if name in waiting or (step.component in later and name not in CLUSTER.first_steps):
                del steps[name]
    if not with_cluster:
        plan.tainted.clear()
    _leave_gate_for_later(goal, plan, with_cluster=with_cluster)
    plan.steps = {name: steps for name, steps in plan.steps.items() if steps}


def includes_cluster(until: str | None) -> bool:
    """Whether a run with this end does the cluster's work."""
    return not until or CLUSTER.name not in _after(until)


def _after(until: str) -> list[str]:
    order = order_of_work()
    return order[order.index(until) + 1 :]


def _leave_gate_for_later(goal: Goal, plan: Plan, *, with_cluster: bool) -> None:
    """Take the gate out of the plan of each host for which the run ends before its cluster or its initializers."""
    left_out, would_stay_held = {each["name"] for each in goal.later_templates}, []
    for host in (each for each in goal.hosts if each.name in plan.gated):
        gated, steps = plan.gated[host.name], plan.steps[host.name]
        is_initialized = left_out.isdisjoint(goal.profile(host)["initializers"])
        if with_cluster and is_initialized and gated["phase"] == FIRST_PHASE_WITH_CLUSTER:
            continue
        del plan.gated[host.name], steps[GATE]
        if gated["is_held_first"] and any(step.reopens_gate for step in steps.values()):
            would_stay_held.append(host.name)
    if would_stay_held:
        cause = (
            f"gpudeck_until ends the run after {goal.until}, which is too early to check the GPUs of "
            f"{first_few(would_stay_held)}. After this change, they would take no pods until that check."
        )
        plan.problems.append(Problem(None, cause, "Let gpudeck_until name a later phase."))
