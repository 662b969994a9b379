"""Carrying out a planned step. A task whose step is not in the plan is skipped."""

from __future__ import annotations

import contextlib

from ...module_utils._contract.errors import ProvisionError
from ...module_utils._contract.steps import RebootRequest, StepAnswer
from ...module_utils._operations.operation import Operation
from ...module_utils._operations.progress import RebootIfAsked
from .._ansible.heartbeat import heartbeat
from .._ansible.operations import apply_operations
from .._ansible.reboot import objection, reboot
from .._ansible.rolling import still_serves, turn
from .._ansible.task import TaskResult
from .._components.registry import CLUSTER
from .._plan.plan import Step
from .delivery import with_files_on_host
from .refuse import repeat_preflight
from .state import RunState
from .task import Task, skipped, with_changes


def apply(task: Task, step: str) -> TaskResult:
    """Carry out the step of this name. A task that runs once is for a step of the cluster, on the leader."""
    run, for_cluster = task.run, task.ansible.run_once
    state = run.host(task.host)
    planned = (run.steps if for_cluster else state.steps).get(step)
    if not planned or task.settings.dry_run or state.has_stopped:
        return skipped()
    for prerequisite in planned.prerequisites:
        if prerequisite["step"] not in run.host(prerequisite["host"]).done:
            raise ProvisionError(prerequisite["message"])
    with heartbeat(task.console, planned.summary):
        if not for_cluster:
            repeat_preflight(task, planned.component)
        operations = _operations_to_send(task, planned)
        own_turn = turn(
            task.host, run.store, task.console, run.budget, lambda: still_serves(task.remote, task.settings)
        )
        with own_turn if planned.needs_turn else contextlib.nullcontext():
            answer = _apply_across_reboot(task, planned.component, operations)
    changes = answer["changes"]
    if answer["forLaterSteps"]:
        with run.lock("earlier steps"):
            run.from_earlier_steps |= answer["forLaterSteps"]
    if answer["forController"]:
        changes += CLUSTER.finish_on_controller(run.goal(with_facts=True), task.remote.name, answer["forController"])
    if for_cluster:
        run.cluster_steps_done = [*run.cluster_steps_done, step]
    else:
        state.components, state.done = answer["components"], [*state.done, step]
    return {**with_changes(changes), "diff": answer["diffs"]}


def _operations_to_send(task: Task, step: Step) -> list[Operation]:
    """The step's operations that are due, with their files on the host and with what earlier steps have told them."""
    due, from_earlier_steps = [each for each in step.operations if _is_due(task.run, each)], task.run.from_earlier_steps
    return [operation.given(from_earlier_steps) for operation in with_files_on_host(task, due)]


def _is_due(run: RunState, operation: Operation) -> bool:
    if condition := operation.only_after():
        host, step = condition
        return step in run.host(host).done
    return True


def _apply_across_reboot(task: Task, component: str, operations: list[Operation]) -> StepAnswer:
    """One module call or, where that asks for a reboot, a second one for the remaining operations."""
    first = _call(task, component, operations)
    if not (request := first["reboot"]):
        return first
    _reboot(task, request)
    remaining = operations[operations.index(RebootIfAsked()) + 1 :]
    second = _call(task, component, remaining)
    return {
        **second,
        "changes": [*first["changes"], "rebooted", *second["changes"]],
        "diffs": first["diffs"] + second["diffs"],
    }


def _call(task: Task, component: str, operations: list[Operation]) -> StepAnswer:
    answer = apply_operations(task.remote, task.settings, component, operations, task.ansible.diff)
    task.warn_of_target(answer["warnings"])
    return answer


def _reboot(task: Task, request: RebootRequest) -> None:
    if reason := objection(task.remote, task.settings, request["boot"]):
        raise ProvisionError(f"A reboot is required {request['purpose']}, but {reason}. Reboot it and run again.")
    task.console.note(None, f"rebooting {request['purpose']}")
    reboot(task.remote, task.settings, request["boot"])
