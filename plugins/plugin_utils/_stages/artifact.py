"""The run's results as one custom statistic, which AWX hands to the later jobs of a workflow."""

from __future__ import annotations

import os

from .._ansible.task import TaskResult
from .._report.shapes import Report
from .report import finish
from .slicing import is_slice
from .state import RunState
from .task import Task
from .workflow import JOB_RESULT_PREFIX

NAME = "gpudeck_result"


def artifact(report: Report) -> dict[str, object]:
    """The report without the spec and the tables, and with each host's published outputs in one mapping."""
    outputs = {
        name: {key: value for row in host["templates"] for key, value in row["outputs"].items()}
        for name, host in report["hosts"].items()
    }
    return {**{key: value for key, value in report.items() if key not in ("spec", "tables")}, "outputs": outputs}


def publish(task: Task) -> TaskResult:
    """Finish the report, and return what `set_stats` would."""
    data = {NAME: artifact(finish(task))}
    sliced, job = is_slice(task), task.variable("awx_job_id")
    if job is not None and (sliced or task.run.in_workflow):
        data[f"{JOB_RESULT_PREFIX}{job}"] = {
            **data[NAME],
            "sliceOf": task.variable("awx_workflow_job_id") if sliced else None,
            "until": (task.run.goal().until if task.run.has_goal else "") or None,
        }
    return {"ansible_stats": {"data": data, "per_host": False, "aggregate": False}}


def lose_last_host(task: Task, message: str) -> TaskResult:
    """Finish the report as the last host becomes unreachable, and return that task's result.

    No task follows an unreachable result, and Ansible takes statistics only from a task that has succeeded.
    So where ansible-runner collects them, this task succeeds, and the host's next one gives `postponed_loss`.
    """
    statistics = publish(task)
    loss: TaskResult = {"unreachable": True, "msg": message}
    if "AWX_ISOLATED_DATA_DIR" not in os.environ or task.run.viewer == "exec":  # which has no next task
        return loss
    task.run.postponed_result = loss
    return statistics


def postponed_loss(run: RunState) -> TaskResult:
    """The result that `lose_last_host` has held back. It is empty if there is none."""
    return run.postponed_result or {}
