"""A dry run: each host tries its steps and templates, changes nothing, and tells what a real run would do."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...module_utils._contract.errors import ProvisionError
from ...module_utils._contract.facts import Facts
from ...module_utils._contract.ledger import ComponentEntry
from ...module_utils._contract.phases import Phase
from ...module_utils._contract.steps import TRY_STEPS, Diff, DryRunRequest, StepToTry, UntriedWork
from ...module_utils._operations.operation import FileOperation, encode
from .._ansible.console import printable
from .._ansible.heartbeat import HEARTBEAT_SECONDS, heartbeat
from .._ansible.task import TaskResult, show
from .._components.registry import CLUSTER, installed_before, wanted_on
from .._plan.goal import Goal, Lookups
from .._plan.plan import Plan, Step
from .._report.plan_text import grouped_plans, plan_lines
from .._report.shapes import DryRunReport, PlannedStep, UntriedOnHost, VersionChange
from .._templates.dry_run import ANYTHING_MISSING, DryRunContext
from .._templates.once_per_cluster import row_left_to_another, runner_among
from .._templates.outcome import Outcome
from .delivery import with_files_on_host
from .task import Task, skipped
from .templates import templates_on_host


@dataclass
class _TriedSteps:
    """What some steps would do. The fields are those of `DryRunAnswer`, and empty where there is no step."""

    steps: list[PlannedStep] = field(default_factory=list)  # up to the first that would fail
    found: dict[str, str | None] = field(default_factory=dict)
    components: dict[str, ComponentEntry] = field(default_factory=dict)
    diffs: list[Diff] = field(default_factory=list)
    error: str | None = None


def begin_dry_run(task: Task, plan: Plan, lookups: Lookups) -> None:
    """Do the controller's part, once the plan stands. What fails is added to the plan's problems."""
    task.run.dry_run = _empty_report(task)
    _note_untried(task, None, CLUSTER.dry_run_on_controller(plan, lookups))


def dry_run_host(task: Task) -> TaskResult:
    """Try a host's steps and then its templates. A host that fails shows its plan itself."""
    goal, state = task.run.goal(), task.run.host(task.host)
    if (state.sits_out or goal.purpose == "back up") and not state.step_names:
        return skipped()
    facts = probed["facts"] if (probed := state.probed) else Facts()
    forecast, now = facts.get("templates"), facts.get("components", {})
    due_phases = {row["phase"] for row in forecast["results"] if row["status"] != "skipped"} if forecast else set()
    tried = _try_steps(task, task.host, list(state.steps.values()), due_phases)
    afterwards = tried.components or now

    changes: dict[str, VersionChange] = {}
    for component in [] if task.run.resets or state.sits_out else wanted_on(goal, goal.host(task.host)):
        if (name := component.name) in afterwards:
            version = tried.found.get(name) or now.get(name, {}).get("version")
            changes[name] = {"from": version, "to": afterwards[name].get("version")}
    state.plan = {"components": changes, "steps": tried.steps}

    outcome = Outcome()
    if goal.templates and not tried.error and not state.sits_out:
        not_installed = [name for name, change in changes.items() if not change["from"]]
        outcome = _try_templates(task, goal, DryRunContext(forecast, now, afterwards, not_installed))
    rows = list(state.templates.values())
    diffs = [] if task.ansible.no_log else tried.diffs
    lines = plan_lines(changes, tried.steps, rows)
    task.run.warn(*outcome.warnings)
    if tried.error or outcome.error:
        _show({task.host: lines}, {task.host: diffs})
        if tried.error:
            raise ProvisionError(tried.error)
        outcome.raise_any_error()
    state.plan_lines, state.diffs = lines, diffs
    return {"changed": bool(tried.steps) or any(row["status"] != "skipped" for row in rows)}


def show_plans(task: Task) -> TaskResult:
    """Show the plans of the hosts that have come through, and their batches."""
    states = {name: task.run.host(name) for name in task.run.hosts_in_run}
    _show({name: each.plan_lines for name, each in states.items()}, {name: each.diffs for name, each in states.items()})
    batches = task.run.batches
    if lines := [f"[rollout] batch {at} of {len(batches)}: {', '.join(names)}" for at, names in enumerate(batches, 1)]:
        show("\n".join(map(printable, lines)))
    return {}


def dry_run_cluster(task: Task) -> TaskResult:
    """Try the cluster's steps on the leader, and show them."""
    tried = _try_steps(task, None, list(task.run.steps.values()), set())
    task.run.dry_run = {**_report_so_far(task), "clusterSteps": tried.steps}
    _show({"cluster": plan_lines({}, tried.steps, [])}, {})
    if tried.error:
        raise ProvisionError(tried.error)
    return {"changed": bool(tried.steps)}


def list_untried(task: Task) -> TaskResult:
    """Show what could not be tried, and where. A strict dry run fails on it."""
    hosts: dict[str, list[str]] = {}
    for each in _report_so_far(task)["untried"]:
        hosts.setdefault(f"{each['what']}: {each['why']}", []).append(each["host"] or "cluster")
    lines = [printable(f"  {what} ({', '.join(names)})") for what, names in hosts.items()]
    if lines and task.settings.dry_run == "strict":
        raise ProvisionError("\n".join(["The dry run is strict, and these could not be tried:", *lines]))
    if lines:
        show("\n".join(["Could not be tried:", *lines]))
    return {}


def _show(plans: dict[str, list[str]], diffs: dict[str, list[Diff]]) -> None:
    if text := "\n".join(grouped_plans(plans, diffs)):
        show(text)


def _try_steps(task: Task, host: str | None, steps: list[Step], due_phases: set[Phase]) -> _TriedSteps:
    """Try a host's steps or, without a host, the cluster's. `due_phases` are those in which a template would run."""
    if not steps:
        return _TriedSteps()
    request: DryRunRequest = {
        "stateDir": task.settings.state_dir,
        "steps": [_step_to_try(task, step, due_phases) for step in steps],
        "diff": task.ansible.diff,
    }
    with heartbeat(task.console, "try the steps", silent_for=HEARTBEAT_SECONDS):
        answer = task.remote.call(TRY_STEPS, request)
    task.warn_of_target(answer["warnings"])
    _note_untried(task, host, answer["untried"])
    error = answer["error"]
    if task.settings.reboot == "never" and (rebooting := [step for step in steps if step.reboots]):
        error = f"A reboot is required to {rebooting[0].summary}, but gpudeck_reboot is never."
    reported = list(map(_reported_step, steps, answer["restarts"]))
    return _TriedSteps(reported, answer["found"], answer["components"], answer["diffs"], error)


def _step_to_try(task: Task, step: Step, due_phases: set[Phase]) -> StepToTry:
    operations = []
    for operation in step.operations:
        if isinstance(operation, FileOperation) and operation.dry_run_needs_files:
            operations.append(encode(with_files_on_host(task, [operation])[0]))
        else:
            operations.append(encode(operation))
    return {
        "component": step.component,
        "summary": step.summary,
        "operations": operations,
        "becomes": step.becomes,
        "afterTemplates": any(step.component not in installed_before(phase) for phase in due_phases),
    }


def _reported_step(step: Step, restarts: list[str]) -> PlannedStep:
    return {
        "component": step.component,
        "summary": step.summary,
        "reboots": step.reboots,
        "drains": step.out_of_service,
        "restarts": restarts,
    }


def _try_templates(task: Task, goal: Goal, context: DryRunContext) -> Outcome:
    """Try the templates that this host would run, and give it a row for every template."""
    run, records = task.run, task.run.shared_records
    # No host has dropped out of a run that has not begun, so every candidate is able.
    runners = {each.names[0]: runner_among(each.candidates) for each in run.rounds if each.candidates is not None}
    elsewhere = {name: runner for name, runner in runners.items() if runner != task.host}
    context.run_elsewhere = list(elsewhere)
    if run.steps:
        context.curable_complaints.update(ANYTHING_MISSING)
    state = run.host(task.host)
    passed = (
        {name: row for name, row in state.templates.items() if row["reason"] == "oncePerCluster"}
        if goal.is_slice
        else {}
    )
    left_out = {*passed, *state.left_templates}
    templates = [template for template in goal.templates if template["name"] not in left_out]
    names = [template["name"] for template in templates]
    outcome = templates_on_host(task, goal).dry_run(names, list(records.values()), context)
    rows = {row["name"]: row for row in outcome.results}
    for template in templates:
        if (name := template["name"]) in elsewhere:
            rows[name] = row_left_to_another(template, records.get(name), has_runner=bool(elsewhere[name]))
        elif template.get("drain") and rows[name]["status"] == "wouldRun" and CLUSTER.is_wanted(goal.spec):
            rows[name]["drains"] = True
    state.templates = passed | rows
    _note_untried(task, task.host, [{"what": f"template {name}", "why": why} for name, why in outcome.untried.items()])
    return outcome


def _note_untried(task: Task, host: str | None, untried: list[UntriedWork]) -> None:
    if not untried:
        return
    added: list[UntriedOnHost] = [{"host": host, "what": each["what"], "why": each["why"]} for each in untried]
    with task.run.lock("dry run"):
        report = _report_so_far(task)
        report["untried"] += added
        task.run.dry_run = report


def _report_so_far(task: Task) -> DryRunReport:
    return task.run.dry_run or _empty_report(task)


def _empty_report(task: Task) -> DryRunReport:
    return {"mode": task.settings.dry_run, "clusterSteps": [], "untried": []}
