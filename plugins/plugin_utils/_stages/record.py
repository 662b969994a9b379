"""Recording the Environment in its cluster. A failure here is a warning: the hosts and the report stay as they are."""

from __future__ import annotations

from ...module_utils._contract.errors import ProvisionError
from ...module_utils._contract.views import RECORD_ENVIRONMENT
from .._ansible.task import AnsibleFailure, TaskResult
from .._plan.goal import Host
from .._report.recorded_form import OMITTED, record_request
from .report import build_report
from .state import RunState
from .task import Task, skipped, with_changes

NOT_RECORDED = "The Environment was not recorded in the cluster"


def find_recorders(task: Task) -> TaskResult:
    """List the control planes to try, the likeliest first."""
    run = task.run
    planes = [host for host in run.goal().control_planes if not run.host(host.name).is_unreachable]
    names = [host.name for host in sorted(planes, key=lambda host: _drawbacks(run, host))]
    if not names:
        run.warn(f"{NOT_RECORDED}: no control plane can be reached.")
    run.recorders = names
    return {"recorders": names}


def _drawbacks(run: RunState, host: Host) -> tuple[bool, ...]:
    """The key that sorts control planes: last come those not probed, before them those that failed or are outside."""
    state = run.host(host.name)
    return state.probed is None, state.failure is not None, not host.in_run


def record(task: Task) -> TaskResult:
    """Try to record the Environment on the control plane that the task is delegated to, unless another has."""
    run, name = task.run, task.remote.name
    if run.recorded:
        return skipped()
    try:
        request = record_request(build_report(run), [host.name for host in run.goal().hosts])
        changes = task.remote.call(RECORD_ENVIRONMENT, request)["changes"]
    except (AnsibleFailure, ProvisionError, OSError) as error:
        run.recorder_errors = [*run.recorder_errors, f"{name}: {str(error).strip()}"]
        if name == run.recorders[-1]:
            run.warn(f"{NOT_RECORDED}. {'; '.join(run.recorder_errors)}")
        return {}
    run.recorded = True
    if omitted := int(request["object"]["metadata"]["annotations"][OMITTED]):
        run.warn(f"The cluster's record leaves out the last {omitted:,} templates, to fit into etcd.")
    return with_changes(changes)
