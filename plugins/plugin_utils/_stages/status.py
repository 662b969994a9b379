"""The stages of `status`, which compares the hosts with the Environment. `exec`, `support` and `verify` use some.

Every playbook loads this module. So the stages that need the views import them, and `site` spends no time on that.
"""

from __future__ import annotations

from ...module_utils._contract.errors import ProvisionError
from .._ansible.settings import read_flag
from .._ansible.task import TaskResult
from .._components.registry import CLUSTER
from .._report.readiness import NOT_READ, environment_fault, fault_among, host_condition, is_amiss, ready_condition
from .absence import note_maintenance
from .host_values import problems_of_host_values
from .inspect import inspected_goal, read_descriptors
from .load import load_for_viewer
from .report import build_report
from .state import HostState
from .task import Task, skipped


def begin_status(task: Task) -> TaskResult:
    """Load the Environment for `status`, and refuse bad views and flags before any host is asked."""
    loaded = load_for_viewer(task, "status")
    read_descriptors(task)
    read_flag(task.ansible, "gpudeck_require_ready")
    task.run.wide = read_flag(task.ansible, "gpudeck_wide")
    return loaded


def assess_hosts(task: Task) -> TaskResult:
    """Enter each host's real state where the report takes it from."""
    from .picture import compare_with_goal

    run = task.run
    inspected = inspected_goal(run)
    if run.viewer != "exec":  # whose commands are for hosts in maintenance too
        for name in note_maintenance(run, inspected, CLUSTER.nodes_by_host(inspected)):
            run.host(name).failure = None
    goal, assessments, plan = compare_with_goal(task)
    run.warn(*plan.warnings, *plan.advice)
    present = goal.without([name for name in run.hosts_in_run if run.host(name).maintenance])
    run.add_errors(*map(str, [*plan.problems, *problems_of_host_values(run, present)]))
    for host in (each for each in goal.hosts if each.in_run):
        state = run.host(host.name)
        if state.maintenance:
            state.components = host.facts.get("components", {})
        elif found := assessments.get(host.name):
            state.components = {name: entry for name, entry in found.components.items() if entry}
            state.templates = found.rows
            state.conditions = [host_condition(fault_among(found.findings))]
        elif not state.failure:  # Ansible gave up on it before our task began
            state.conditions = [host_condition(NOT_READ)]
    if not assessments and run.viewer != "support" and not any(run.host(name).maintenance for name in run.hosts_in_run):
        causes = [f"{name}: {_why_not_read(run.host(name))}" for name in run.hosts_in_run]
        raise ProvisionError("\n".join(["No host could be read.", *causes]))
    run.assessed = True
    return {}


def require_ready(task: Task) -> TaskResult:
    """Fail unless all is Ready, as `gpudeck_require_ready` asks and `verify` does by default. The report is written."""
    is_default = task.run.viewer == "verify" and task.variable("gpudeck_require_ready") in (None, "")
    if not is_default and not read_flag(task.ansible, "gpudeck_require_ready"):
        return skipped()
    report = build_report(task.run)
    if not (fault := environment_fault(report["errors"], report["hosts"])):
        return {}
    unready = {name: ready_condition(host) for name, host in report["hosts"].items() if is_amiss(host)}
    lines = [f"{name}: {each['reason']}: {each['message']}" for name, each in unready.items()]
    return {"failed": True, "msg": "\n".join([fault.message, *lines])}


def _why_not_read(state: HostState) -> str:
    failure = state.failure
    return failure["message"].splitlines()[0] if failure else "not read"
