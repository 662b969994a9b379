"""Running one round of templates, and passing `oncePerCluster` results between hosts."""

from __future__ import annotations

import functools

from ...module_utils._contract.errors import ProvisionError
from ...module_utils._contract.templates import Row, SharedRecord
from .._ansible.task import TaskResult
from .._plan.goal import Goal
from .._templates.host_templates import HostTemplates
from .._templates.once_per_cluster import is_checked_on, row_left_to_another, runner_among
from .._templates.rounds import Round
from .after_templates import restore_after
from .initializers import Initializers
from .slicing import LEFT
from .state import RunState
from .task import Task, skipped
from .workflow import without_repeats


def run_round(task: Task, index: int | str) -> TaskResult:
    """Run a round's templates on one host, which first takes on the cluster's `oncePerCluster` records."""
    run, state = task.run, task.run.host(task.host)
    if state.sits_out or state.has_stopped:
        return skipped()
    *earlier, this = run.rounds[: int(index) + 1]
    if earlier:
        _require_success(run, earlier[-1])
    if this.candidates is not None and _elect_runner(task, this.names[0], this.candidates) != [task.host]:
        _leave_to_another(task, this)
        return skipped()
    records, left = run.shared_records | _records_of_this_run(run, earlier), set(state.left_templates)
    names = [name for name in this.names if name not in left]
    if _stays_idle(run, task.host, earlier) or not (names or (records and not left)):
        if this.candidates:
            run.once_per_cluster(this.names[0]).records = []
        return skipped()

    goal, adopt, job = run.goal(), list(records.values()), None
    if this.candidates:
        once = run.once_per_cluster(this.names[0])
        if once.obstacle:
            raise ProvisionError(once.obstacle)
        adopt, job = [*adopt, *once.of_other_runs], once.job
    outcome = templates_on_host(task, goal).run(names, adopt=adopt, job=job)
    own_rows = {row["name"]: row for row in outcome.results}
    state.templates |= own_rows | _rows_of_others(task, goal, earlier, records)
    run.warn(*outcome.warnings)
    outcome.raise_any_error()
    if outcome.left_for_later:
        state.has_stopped, state.why_pending = True, f"{LEFT}: the node has to leave service."
    if this.candidates:
        run.once_per_cluster(this.names[0]).records = outcome.shared
    state.initializing = Initializers(run, goal).unfinished(goal.host(task.host))
    restored = restore_after(task, goal, outcome.results)
    return {"changed": outcome.changed or bool(restored)}


def share_round(task: Task, index: int | str) -> TaskResult:
    """Copy a round's new record to a host outside --limit, which would otherwise run the template again."""
    name = task.run.rounds[int(index)].names[0]
    if not (records := task.run.once_per_cluster(name).records):
        return skipped()
    if error := templates_on_host(task, task.run.goal()).run([], adopt=records).error:
        task.run.warn(f"{task.remote.name} was not told that {name!r} has run: {error}")
    return {}


def runner_to_call(task: Task, index: int) -> str | None:
    """The host to which `run_round` is going to give a round's `oncePerCluster` template, if any."""
    *earlier, this = task.run.rounds[: index + 1]
    if earlier and _has_failed(task.run, earlier[-1]):
        return None
    runners = _elect_runner(task, this.names[0], this.candidates or [])
    return next((host for host in runners if not _stays_idle(task.run, host, earlier)), None)


def templates_on_host(task: Task, goal: Goal) -> HostTemplates:
    """The goal's templates on the host that the task acts on."""
    host = goal.host(task.remote.name)
    templates, settings = without_repeats(task, goal)
    return HostTemplates(
        task.remote,
        task.run.store,
        settings,
        templates=templates,
        stays_in_service=goal.is_slice and task.run.host(host.name).is_node,
        role=host.role,
        groups=host.groups,
        nodes_become_ready=goal.nodes_become_ready,
        budget=task.run.budget,
        fetch_helm=functools.partial(task.fetch_helm, goal),
        unchecked={
            each["name"]
            for each in goal.templates
            if ("check" in each or "collect" in each)
            and ((goal.is_slice and each["oncePerCluster"]) or not is_checked_on(each, host, goal.hosts))
        },
    )


def _require_success(run: RunState, previous: Round) -> None:
    """Fail the host if the previous round was of a `oncePerCluster` template that has failed."""
    if _has_failed(run, previous):
        raise ProvisionError(f"Template {previous.names[0]!r}, which runs once for the cluster, did not succeed.")


def _has_failed(run: RunState, past: Round) -> bool:
    return bool(past.candidates) and run.once_per_cluster(past.names[0]).records is None


def _stays_idle(run: RunState, host: str, earlier: list[Round]) -> bool:
    """Whether the probe has found nothing due on a host, and the earlier rounds have left it no record to take on."""
    probed = run.shared_records
    return run.host(host).nothing_due and probed | _records_of_this_run(run, earlier) == probed


def _elect_runner(task: Task, name: str, candidates: list[str]) -> list[str]:
    """The one host that runs a `oncePerCluster` template, or none: the first candidate that is still in the run.

    The first host to get here decides for all, or a later one would stand in for a host whose script has failed.
    """
    run, state = task.run, task.run.once_per_cluster(name)
    with run.lock("election"):
        if (runners := state.runners) is None:
            batch = set(task.ansible.batch)
            runner = runner_among(candidates, lambda host: host in batch and not run.host(host).failure)
            runners = state.runners = [runner] if runner else []
    return runners


def _leave_to_another(task: Task, this: Round) -> None:
    """Make this host's row for a template that no host is going to run. Otherwise the next round makes it."""
    run, name = task.run, this.names[0]
    if not this.candidates and name not in run.shared_records:
        template = next(each for each in run.goal().templates if each["name"] == name)
        run.host(task.host).templates |= {name: row_left_to_another(template, None, has_runner=False)}


def _records_of_this_run(run: RunState, rounds: list[Round]) -> dict[str, SharedRecord]:
    """The records that these rounds' `oncePerCluster` templates have left, by name."""
    names = [each.names[0] for each in rounds if each.candidates]
    return {record["name"]: record for name in names for record in run.once_per_cluster(name).records or []}


def _rows_of_others(task: Task, goal: Goal, rounds: list[Round], records: dict[str, SharedRecord]) -> dict[str, Row]:
    """This host's rows for the `oncePerCluster` templates of these rounds that it has not run itself."""
    passed = {each.names[0] for each in rounds if each.candidates is not None}
    rows = {}
    for template in goal.templates:
        name = template["name"]
        if name in passed and name in records and task.run.once_per_cluster(name).runners != [task.host]:
            rows[name] = row_left_to_another(template, records[name], has_runner=True)
    return rows
