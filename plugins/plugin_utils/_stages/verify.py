"""The stages of `verify`: reading each host's GPUs in one call, and judging them all on the controller."""

from __future__ import annotations

from ...module_utils._contract.errors import ProvisionError
from .._ansible.settings import read_flag
from .._ansible.task import AnsibleFailure, TaskResult
from .._report.readiness import NOT_READ, condition_after_checks, host_condition
from .gpu_checks import asked_active_checks, judge_hosts, read_host, run_pods
from .load import load_for_viewer
from .probe import require_same_spec
from .state import failure_of
from .task import Task, skipped


def begin_verify(task: Task) -> TaskResult:
    """Load the Environment, and refuse bad variables before any host is asked.

    The result's `control_planes` has the hosts that may run the active checks' pods, if any are asked for.
    """
    load_for_viewer(task, "verify")
    read_flag(task.ansible, "gpudeck_require_ready")
    planes = [host.name for host in task.run.goal().control_planes]
    return {"control_planes": planes if asked_active_checks(task) else []}


def read_gpus(task: Task) -> TaskResult:
    """Read one host. One that cannot be read is a finding, and no failure."""
    try:
        require_same_spec(task)
        read_host(task, asked_active_checks(task))
    except (AnsibleFailure, ProvisionError) as error:
        task.run.host(task.host).failure = failure_of(error)
    return {}


def run_active_checks(task: Task) -> TaskResult:
    """Run the active checks from the control plane that the task is delegated to, unless another has been able to."""
    run = task.run
    if run.has_run_pods or run.host(task.remote.name).failure:
        return skipped()
    run.has_run_pods = run_pods(task, run.hosts_in_run)
    return {}


def judge_gpus(task: Task) -> TaskResult:
    """Enter each host's verdicts where the report takes them from."""
    run = task.run
    subjects = judge_hosts(run, run.hosts_in_run)
    for state in map(run.host, run.hosts_in_run):
        if checks := state.checks:
            state.conditions = [condition_after_checks(checks)]
        elif not state.failure:  # Ansible gave up on it before our task began
            state.conditions = [host_condition(NOT_READ)]
    if subjects and not any(subject.is_gpu_host for subject in subjects):
        run.warn("No host has an NVIDIA GPU, so nothing was checked. With checks.gpuCount, that is a failure.")
    return {}
