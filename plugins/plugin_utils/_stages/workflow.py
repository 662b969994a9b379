"""Jobs of one AWX workflow that are parts of one run. Each reads in the artifacts what the earlier ones have done."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TypedDict

from ...module_utils._contract.errors import ProvisionError
from ...module_utils._contract.templates import Template
from .._ansible.settings import Settings, read_flag
from .._plan.goal import Goal
from .._report.shapes import HostReport
from .._report.wording import first_few
from .task import Task
from .until import includes_cluster

JOB_RESULT_PREFIX = "gpudeck_result_"  # and the job's id, since AWX merges the jobs' artifacts by key
MOST_NAMED_HOSTS = 50


class JobResult(TypedDict):
    """What a later job of a workflow reads in an earlier job's artifact."""

    environment: str | None
    errors: list[str]
    hosts: dict[str, HostReport]
    sliceOf: int | None  # the id of the sliced job, if this one is a slice
    until: str | None  # where `gpudeck_until` has ended it


def join_workflow(task: Task, goal: Goal) -> None:
    """With `gpudeck_workflow`, note what the earlier jobs have run. The last job names the hosts of a lost slice."""
    run = task.run
    if not read_flag(task.ansible, "gpudeck_workflow"):
        return
    run.in_workflow = True
    succeeded: dict[str, set[str]] = {host.name: set() for host in goal.hosts}
    settled, joined, reported = set[str](), set[str](), dict[str, set[str]]()
    for name in sorted(name for name in task.ansible.variables if name.startswith(JOB_RESULT_PREFIX)):
        job: JobResult = task.variable(name)
        try:
            if job["environment"] not in (goal.name, None):
                continue
            if job["sliceOf"]:
                reported.setdefault(str(job["sliceOf"]), set()).update(job["hosts"])
            elif includes_cluster(job["until"]) and not job["errors"]:
                joined.update(host for host, result in job["hosts"].items() if _has_come_through(result))
            _add_templates(job["hosts"], succeeded, set() if job["sliceOf"] else settled)
        except (LookupError, TypeError, AttributeError):
            raise ProvisionError(
                f"{name} is not the artifact of an earlier job. Give that variable another name."
            ) from None
    run.done_in_workflow = [
        each["name"] for each in goal.templates if each["oncePerCluster"] and each["name"] in settled
    ]
    for host in (each for each in goal.hosts if each.in_run):
        run.host(host.name).done_in_workflow = sorted(succeeded[host.name])
        run.host(host.name).joined_in_workflow = host.name in joined
    if not goal.is_slice and not goal.until:
        run.warn(*_unreported(run.hosts_in_run, reported))


def without_repeats(task: Task, goal: Goal) -> tuple[list[Template], Settings]:
    """The templates and settings for the task's target. `run: always` and `gpudeck_rerun` count once in a workflow."""
    run, settings = task.run, task.settings
    if not run.in_workflow:
        return goal.templates, settings
    done = {*run.done_in_workflow, *run.host(task.remote.name).done_in_workflow}
    asked = [each["name"] for each in goal.templates] if "all" in settings.rerun else settings.rerun
    templates: list[Template] = [
        {**each, "run": "onChange"} if each["name"] in done and each["run"] == "always" else each
        for each in goal.templates
    ]
    return templates, replace(settings, rerun=[name for name in asked if name not in done])


def _has_come_through(host: HostReport) -> bool:
    return any(each["reason"] in ("Pending", "Provisioned") for each in host["conditions"])


def _add_templates(hosts: Mapping[str, HostReport], succeeded: dict[str, set[str]], settled: set[str]) -> None:
    """Add what has succeeded on each host, and what has succeeded or was found unchanged on any."""
    for name, host in hosts.items():
        for row in host["templates"]:
            if row["status"] == "succeeded":
                succeeded.setdefault(str(name), set()).add(str(row["name"]))
            if row["status"] == "succeeded" or row["reason"] in ("unchanged", "once"):
                settled.add(str(row["name"]))


def _unreported(hosts: list[str], reported: Mapping[str, set[str]]) -> list[str]:
    """A warning for each sliced job that has no result for some hosts, as when an execution node has died."""
    if not reported and len(hosts) > 1:  # AWX does not slice one host
        return [f"No slice has reported {first_few(hosts, MOST_NAMED_HOSTS)}. This job does all their work."]
    missing = {job: [name for name in hosts if name not in names] for job, names in reported.items()}
    return [
        f"No slice of job {job} has reported {first_few(names, MOST_NAMED_HOSTS)}. This job finishes their work."
        for job, names in missing.items()
        if names
    ]
