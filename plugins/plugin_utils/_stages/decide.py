"""The third stage: plan for all hosts at once, and fetch what the plan needs, before any host is changed."""

from __future__ import annotations

from collections.abc import Mapping

from ...module_utils._contract.errors import ProvisionError
from ...module_utils._contract.nodes import Node
from ...module_utils._contract.phases import PHASES
from .._ansible.settings import read_flag
from .._ansible.task import TaskResult, show
from .._components.planner import plan_components, plan_reset
from .._components.registry import CLUSTER
from .._fetch.downloads import Downloads
from .._plan.budget import budget_of, problems_of_budget, recoverable
from .._plan.goal import Goal
from .._plan.plan import Plan
from .._templates.once_per_cluster import shared_records
from .._templates.outcome import warnings_of_checks
from .._templates.rounds import Round, has_nothing_due, plan_rounds
from .absence import note_maintenance, note_silence
from .dry_run import begin_dry_run
from .gate import problems_of_gate
from .host_values import problems_of_host_values
from .passes import plan_rollout
from .rollout import save_rollout
from .sequence import DRY_RUN, FETCH_BACKUP, READ_FOR_PAGE, REFUSAL, ROLLOUT, STOP, Part, sequence_of, step_parts
from .slicing import stop_each_host
from .state import RunState
from .task import Task
from .until import end_plan_early


def decide(task: Task) -> TaskResult:
    """Plan the run, or refuse it with all of its problems. The result tells the playbook what to include."""
    run, goal = task.run, task.run.goal(with_facts=True)
    nodes = {} if run.resets else CLUSTER.nodes_by_host(goal)
    away = note_maintenance(run, goal, nodes)
    silent = [] if run.resets else note_silence(run, goal)
    result = {"leader": task.host, "dry_run": bool(task.settings.dry_run), "records": False, "sequence": [REFUSAL]}
    if silent and len(silent) == len(run.hosts_in_run):
        return result
    try:
        plan, sequence = _plan_run(task, goal, nodes, away)
    except ProvisionError as error:
        if not silent:
            raise
        run.refusal = str(error)
        return result | {"sequence": [REFUSAL, STOP]}
    if not run.role and not run.resets and task.variable("gpudeck_report_html"):
        sequence.append(READ_FOR_PAGE)
    is_whole = not goal.until and not goal.is_slice
    keeps_record = is_whole and CLUSTER.records_environment(goal.spec) and goal.purpose not in ("back up", "restore")
    return result | {
        "leader": plan.leader or task.host,
        "records": keeps_record and not task.settings.dry_run,
        "sequence": [REFUSAL, *sequence] if plan.unfit or silent else sequence,
    }


def _plan_run(task: Task, whole: Goal, nodes: Mapping[str, Node], away: list[str]) -> tuple[Plan, list[Part]]:
    """Plan, fetch and save. Return the plan, and the sequence that carries it out."""
    run, is_dry = task.run, bool(task.settings.dry_run)
    hosts_fetch = read_flag(task.ansible, "gpudeck_fetch_on_hosts") and not task.settings.bundle and not is_dry
    whole.lookups = downloads = Downloads(
        task.fetcher(whole.spec), whole.spec, task.settings.ca_bundle, for_hosts=hosts_fetch
    )
    goal = CLUSTER.goal_for_restore(whole) if whole.purpose == "restore" else whole.without(away)
    plan = _plan_steps(run, goal)
    fit = goal.without(plan.unfit)
    rounds = _plan_rounds(task, fit, plan)
    budget = budget_of(whole, nodes)
    coming_back = recoverable(fit, plan, budget, nodes)
    plan.problems += problems_of_host_values(run, goal)
    if not goal.is_slice:  # which takes no node out of service
        plan.problems += problems_of_budget(fit, plan, budget, coming_back)
    plan.problems += problems_of_gate(fit, plan)
    if not plan.problems:
        downloads.resolve(plan)
        _fetch_helm(task, fit, plan, rounds)
    if is_dry and not plan.problems:
        begin_dry_run(task, plan, downloads)
    _raise_any_problem(task, plan)
    if not is_dry:
        plan.cluster_steps |= plan.bookkeeping
    _save(run, plan)
    run.budget, run.coming_back = budget, coming_back
    _note_who_sits_out(run, whole, goal)

    rollout = None
    if goal.purpose in ("provision", "end maintenance") and not run.resets and not goal.is_slice:
        rollout = plan_rollout(fit, plan, rounds, coming_back, budget)
    if rollout:
        save_rollout(run, rollout)
    if is_dry:
        return plan, [DRY_RUN]
    if rollout:
        run.proof_of_health = CLUSTER.proof_of_health(goal)
        return plan, [*step_parts(plan, CLUSTER.first_steps), ROLLOUT]
    sequence = sequence_of(goal, plan, rounds)
    return plan, [*sequence, FETCH_BACKUP] if goal.purpose == "back up" else sequence


def _plan_steps(run: RunState, goal: Goal) -> Plan:
    plan = Plan()
    if run.resets:
        plan = plan_reset(goal)
    elif goal.purpose == "begin maintenance":
        CLUSTER.plan_maintenance(goal, plan)
    elif goal.purpose == "back up":
        CLUSTER.plan_backup(goal, plan)
    else:
        plan = plan_components(goal)
        if plan.leader:
            CLUSTER.plan_on_controller(goal.without(plan.unfit), plan)
    if goal.until:
        end_plan_early(goal, plan)
        for name in run.hosts_in_run:
            run.host(name).why_pending = f"The run ends after {goal.until}, as gpudeck_until asks."
    if goal.is_slice:
        stop_each_host(run, goal.without(plan.unfit), plan)
    if run.role:  # which knows of no initializers
        plan.tainted.clear()
    run.tainted = plan.tainted
    return plan


def _fetch_helm(task: Task, goal: Goal, plan: Plan, rounds: list[Round]) -> None:
    """Fetch Helm now for each host that may have to install a release, so that a failure comes before any change."""
    releases = {template["name"] for template in goal.templates if template["format"] == "helm"}
    runners = {name for each in rounds if not releases.isdisjoint(each.names) for name in each.candidates or []}
    busy = [host for host in goal.active if host.name in runners and not task.run.host(host.name).nothing_due]
    with plan.collecting_refusals():
        for arch in {host.system["arch"] for host in busy}:
            task.fetch_helm(goal, arch)


def _raise_any_problem(task: Task, plan: Plan) -> None:
    task.run.warn(*plan.warnings, *plan.advice)
    problems = [str(problem) for problem in plan.problems]
    if task.settings.strict:
        problems += plan.warnings
    if problems:
        problems += [str(problem) for unfit in plan.unfit.values() for problem in unfit]
        raise ProvisionError("\n".join(dict.fromkeys(problems)))


def _note_who_sits_out(run: RunState, whole: Goal, planned_for: Goal) -> None:
    """Mark the hosts that the plan leaves out, such as the workers in a restore. A backup reports on no host."""
    if whole.purpose == "back up":
        run.hosts_in_run = []
    for asked, planned in zip(whole.hosts, planned_for.hosts):
        if asked.in_run and not planned.in_run:
            run.host(asked.name).sits_out = True


def _plan_rounds(task: Task, goal: Goal, plan: Plan) -> list[Round]:
    """The rounds that the playbook has to go through. A host with nothing due gets its rows from the probe."""
    run, shared = task.run, shared_records(goal)
    first_phase = goal.templates[0]["phase"] if run.role and goal.templates else PHASES[0]
    rounds = plan_rounds(goal, plan, task.settings.rerun, first_phase)
    run.shared_records, run.rounds = shared, rounds
    idle_hosts = 0
    for host in goal.active:
        if (forecast := host.facts["templates"]) and has_nothing_due(host, plan, shared):
            state = run.host(host.name)
            state.nothing_due, state.templates = True, {row["name"]: row for row in forecast["results"]}
            run.warn(*warnings_of_checks(host.name, forecast["results"]))
            idle_hosts += 1
    if idle_hosts == sum(host.in_run for host in goal.hosts) and not any(
        each.releases or each.steps for each in rounds
    ):
        return []
    return rounds


def _save(run: RunState, plan: Plan) -> None:
    """Keep the plan for the later tasks, and say which hosts do without a component."""
    run.steps = plan.cluster_steps
    for name, steps in plan.steps.items():
        run.host(name).steps = steps
    for name, gated in plan.gated.items():
        run.host(name).gated = gated
    for name, unfit in plan.unfit.items():
        run.host(name).unfit = [problem.message for problem in unfit]
    for name, components in plan.in_doubt.items():
        run.host(name).in_doubt = components
    for name, findings in plan.held_back.items():
        run.host(name).held_back = list(map(vars, findings))
    for name, reasons in plan.skipped.items():
        run.host(name).skipped = reasons
        show("\n".join(f"[{name}] no {component} is installed: {why}" for component, why in reasons.items()))
    run.planned = True
