"""The JSON report, the page and the summary, at the end of a run whatever became of it."""

from __future__ import annotations

from ...module_utils._contract.phases import PHASES
from ...module_utils._contract.templates import Reason, Template
from ...module_utils._templates.decisions import report_row
from .._plan.findings import Finding
from .._report.readiness import Fault, Progress, environment_fault, fault_of_run, host_condition
from .._report.shapes import HostReport, Report, ReportedComponent, as_reported
from .output import publish_report, summary_of_run
from .rollout import rollout_report
from .state import HostState, RunState
from .task import Task

FORMAT_VERSION = 1


def build_report(run: RunState) -> Report:
    """The report of a run as it stands now, without the tables of `status`."""
    goal = run.goal() if run.has_goal else None
    templates = [*goal.templates, *goal.later_templates] if goal else []
    templates.sort(key=lambda each: PHASES.index(each["phase"]))
    errors, spec = run.errors, run.public_spec
    hosts = {name: _host_report(run, run.host(name), templates) for name in run.hosts_in_run}
    report: Report = {
        "formatVersion": FORMAT_VERSION,
        "environment": run.environment_name,
        "ready": bool(spec) and environment_fault(errors, hosts) is None,
        "warnings": run.warnings,
        "errors": errors,
        "spec": spec,
        "hosts": hosts,
    }
    if dry_run := run.dry_run:
        report["dryRun"] = dry_run
    if done := run.cluster_steps_done:
        report["clusterSteps"] = run.summaries(done)
    if run.batches:
        report["rollout"] = rollout_report(run)
    if archive := run.archive:
        report["archive"] = archive
    return report


def _host_report(run: RunState, state: HostState, templates: list[Template]) -> HostReport:
    failure, known_rows, maintenance, sits_out = state.failure, state.templates, state.maintenance, state.sits_out
    if state.coming_maintenance and run.planned and set(run.step_names) <= set(run.cluster_steps_done):
        maintenance = state.coming_maintenance
    why_pending = state.why_pending
    why_not_run: Reason = "unreachable" if failure and failure["reason"] == "Unreachable" else "earlierFailure"
    if maintenance:
        why_not_run = "maintenance"
    elif sits_out:
        templates = []
    elif why_pending and not failure and run.planned:
        why_not_run = "later"
    rows = [known_rows.get(each["name"]) or report_row(each, "notRun", why_not_run) for each in templates]
    if not (conditions := state.conditions):  # which `status` has found
        planned, done = state.step_names, state.done
        was_worked_on = bool(maintenance) or (run.planned and (bool(planned) or not sits_out))
        progress = Progress(
            failure=Fault(failure["reason"], failure["message"]) if failure else None,
            errors=run.errors,
            steps_done=was_worked_on and set(planned) <= set(done),
            rows=rows,
            initializing=state.initializing,
            held_back=[Finding(**each) for each in state.held_back],
            maintenance=maintenance,
            stop_cause=run.stop_cause,
            why_pending=why_pending,
        )
        conditions = [host_condition(fault_of_run(progress), after_reset=run.resets, only_restored=sits_out)]
    components: dict[str, ReportedComponent] = {name: {"skipped": why} for name, why in state.skipped.items()}
    components.update({name: as_reported(entry) for name, entry in state.components.items()})
    report: HostReport = {"components": components, "conditions": conditions, "templates": rows}
    if types := state.types:
        report["types"] = types
    if (plan := state.plan) is not None:
        report["plan"] = plan
    if done := state.done:
        report["steps"] = state.summaries(done)
    if checks := state.checks:
        report["checks"], report["gpus"] = checks, state.gpus
    return report


def finish(task: Task) -> Report:
    """Show and write the report, and return it."""
    run = task.run
    report = build_report(run)
    if run.viewer == "exec":  # which writes none, and must not replace that of another run
        return report
    if run.viewer == "verify":
        from .views import publish_checks

        publish_checks(task, report)
    elif (run.assessed and run.viewer != "support") or isinstance(task.variable("gpudeck_report_html"), str):
        from .views import publish_with_views  # here, as most runs would spend time on loading the views for nothing

        publish_with_views(task, report)
    else:
        publish_report(task, report, summary_of_run(task, report))
    return {**report, "warnings": run.warnings}
