"""Letting the components put back what a round's templates have undone, where no later step would."""

from __future__ import annotations

from collections.abc import Iterable

from ...module_utils._contract.phases import is_before
from ...module_utils._contract.templates import Row
from .._ansible.operations import apply_operations
from .._components.registry import wanted_on
from .._plan.goal import Goal
from .task import Task


def restore_after(task: Task, goal: Goal, rows: Iterable[Row]) -> list[str]:
    """Run the `after_templates` of each component whose phase has come, if a template has run. Return the changes."""
    phases = {row["phase"] for row in rows if row["status"] not in ("skipped", "notRun")}
    if not phases or not (probed := task.run.host(task.host).probed):
        return []
    host = goal.host(task.host)
    host.facts = probed["facts"]
    wanted, changes = wanted_on(goal, host), []
    for component in wanted:
        if all(is_before(phase, component.phase) for phase in phases):
            continue
        if operations := component.after_templates(goal.for_host(host), host, wanted):
            answer = apply_operations(task.remote, task.settings, component.name, operations)
            task.warn_of_target(answer["warnings"])
            changes += answer["changes"]
    return changes
