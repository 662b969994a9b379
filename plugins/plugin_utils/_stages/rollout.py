"""Carrying out the passes of a rollout, and stopping when too many hosts have failed.

Each host includes only its own passes, so that a batch costs the other hosts nothing. Ansible orders included files by
their first mention. So the first host, which the task's `throttle` lets answer first, names all of them.
"""

from __future__ import annotations

from ...module_utils._contract.errors import ProvisionError
from ...module_utils._contract.ledger import UNVERIFIED
from ...module_utils._operations.node import NoteUnverified
from .._ansible.console import printable
from .._ansible.heartbeat import heartbeat
from .._ansible.operations import apply_operations
from .._ansible.rolling import still_serves
from .._ansible.task import TaskResult, show
from .._components.registry import CLUSTER, wanted_on
from .._plan.goal import Goal, Host
from .._report.shapes import RolloutReport
from .._report.wording import MOST_NAMED_HOSTS, first_few
from .passes import HOLD, Pass, Rollout
from .probe import read_facts
from .state import HostState, RunState
from .task import Task, skipped


def save_rollout(run: RunState, rollout: Rollout) -> None:
    """Keep the passes for the later tasks, each by itself, so that reading one does not cost as much as all."""
    run.batches, run.passes = rollout.batches, len(rollout.passes)
    for index, each in enumerate(rollout.passes):
        run.rollout_pass(index).planned = each
    for name in rollout.settled_once:
        run.once_per_cluster(name).records = []


def begin_rollout(task: Task) -> TaskResult:
    """The result's `passes` has, for each host, the numbers of the passes that it is to include."""
    passes: dict[str, list[int]] = {}
    for index in range(task.run.passes):
        for name in _pass(task.run, index)["hosts"]:
            passes.setdefault(name, []).append(index)
    return {"passes": passes | {task.host: list(range(task.run.passes))}}


def begin_pass(task: Task, index: int | str) -> TaskResult:
    """Count the failures so far. The result has this one's `hosts` and `sequence`, or none after a stop."""
    run, index = task.run, int(index)
    left_out = (name for earlier in range(run.next_pass, index) for name in _pass(run, earlier)["hosts"])
    if index < run.next_pass or not all(run.host(name).failure for name in left_out):
        raise ProvisionError(
            "Ansible has not kept the order of the batches, so the rollout has been stopped. "
            "Run again: what is finished is not done again."
        )
    for earlier in range(max(run.next_pass - 1, 0), index) if not run.stop_cause else ():
        _count_failures(run, _pass(run, earlier))
    run.next_pass, this = index + 1, _pass(run, index)
    if HOLD in this["sequence"] and not run.stop_cause:
        _stop_unless_room_to_hold(run, this)
    if run.stop_cause:
        return {**skipped(), "hosts": [], "sequence": []}
    for name in this["batched"]:
        run.host(name).in_rollout = "begun"
    if this["label"]:
        show(printable(f"[rollout] {this['label']}: {first_few(this['batched'], MOST_NAMED_HOSTS)}"))
    return {"hosts": this["hosts"], "sequence": this["sequence"]}


def enter_batch(task: Task) -> TaskResult:
    """Note on a node that it has yet to be verified, so that the next run does that if this one ends early."""
    state = task.run.host(task.host)
    if not state.in_rollout or not state.is_node:
        return skipped()
    apply_operations(task.remote, task.settings, CLUSTER.name, [NoteUnverified(True)])
    return {}


def verify_batch(task: Task) -> TaskResult:
    """Fail a host of a batch unless it works: each of its components, and its node."""
    run, state = task.run, task.run.host(task.host)
    if not state.in_rollout or not (probed := state.probed):
        return skipped()
    goal, finishes = run.goal(), _pass(run, run.next_pass - 1)["finishes"]
    if not finishes and task.host in run.coming_back:  # its mending may be yet to come
        return skipped()
    host = goal.host(task.host)
    host.facts = probed["facts"]
    if _has_changed(state) or host.note(UNVERIFIED):
        state.in_rollout = "verifying"
        with heartbeat(task.console, "verify the host"):
            _verify(task, goal, host, whole=finishes)
    elif host.joined:
        apply_operations(task.remote, task.settings, CLUSTER.name, [NoteUnverified(False)])
    state.in_rollout = "done" if finishes else "begun"
    return {}


def hosts_of_present_batch(run: RunState) -> list[str]:
    """The hosts of the batch whose pass has begun last."""
    return _pass(run, run.next_pass - 1)["batched"]


def note_whether_still_serving(task: Task) -> None:
    """Find out whether the node of a host that has failed in its batch still serves, if the rollout may go on."""
    state = task.run.host(task.host)
    if state.in_rollout == "begun" and task.run.budget["mostFailures"] and state.is_node:
        state.still_serves = still_serves(task.remote, task.settings)


def rollout_report(run: RunState) -> RolloutReport:
    """What has become of the hosts in the batches."""
    report = RolloutReport(batches=run.batches, changed=[], failed=[], unfinished=[], untouched=[])
    for name in (name for batch in run.batches for name in batch):
        state = run.host(name)
        if state.failure:
            report["failed"].append(name)
        elif progress := state.in_rollout:
            report["changed" if progress == "done" else "unfinished"].append(name)
        else:
            report["untouched"].append(name)
    return report


def _pass(run: RunState, index: int) -> Pass:
    planned = run.rollout_pass(index).planned
    if planned is None:
        raise AssertionError(f"The rollout has no pass {index}.")
    return planned


def _count_failures(run: RunState, past: Pass) -> None:
    """Count a pass's failures, and bring the budget up to date with the nodes that it has brought back or broken."""
    budget, failed = run.budget, [name for name in past["batched"] if run.host(name).failure]
    back = {name for name in past["batched"] if name in run.coming_back and run.host(name).in_rollout == "done"}
    workers = (name for name in failed if name not in budget["controlPlanes"] and run.host(name).is_node)
    broken = [name for name in workers if not run.host(name).still_serves]
    if back or broken:
        run.budget = budget | {"down": [name for name in dict.fromkeys([*budget["down"], *broken]) if name not in back]}
    if failed:
        run.failed_in_rollout = list(dict.fromkeys([*run.failed_in_rollout, *failed]))
    if essential := [name for name in past["essential"] if run.host(name).failure]:
        run.stop_cause = f"{essential[0]} has failed, which the other hosts depend on."
    elif len(so_far := run.failed_in_rollout) > budget["mostFailures"]:
        run.stop_cause = f"{first_few(so_far)} failed, and rollout.maxFailures allows {budget['mostFailures']}."
    if run.stop_cause:
        show(printable(f"[rollout] stopped: {run.stop_cause}"))


def _stop_unless_room_to_hold(run: RunState, coming: Pass) -> None:
    """Stop the rollout unless the budget has room for all of a batch's nodes: the gate taints them all at once."""
    budget = run.budget
    exempt = {*budget["down"], *budget["inMaintenance"], *budget["controlPlanes"]}
    held = [name for name in coming["batched"] if (gated := run.host(name).gated) and gated["is_held_first"]]
    more = len(set(held) - exempt)
    if more and budget["down"] and more + len(budget["down"]) > budget["mostUnavailable"]:
        limit = f"rollout.maxUnavailable allows {budget['mostUnavailable']}"
        down = f"these are out of service: {first_few(budget['down'])}"
        run.stop_cause = f"{first_few(held)} would wait at the gate, but {limit}, and {down}."
        show(printable(f"[rollout] stopped: {run.stop_cause}"))


def _has_changed(state: HostState) -> bool:
    return bool(state.done) or any(row["status"] != "skipped" for row in state.templates.values())


def _verify(task: Task, goal: Goal, host: Host, *, whole: bool) -> None:
    """Raise unless a host's node works and, with `whole`, its components. Midway, those may be yet to be installed."""
    others = [component for component in wanted_on(goal, host) if component is not CLUSTER or not host.joined]
    if whole and others:
        host.facts = read_facts(task, components=True, templates=False)["facts"]
        own, skipping = goal.for_host(host), task.run.host(host.name).skipped
        findings = [each for one in others if one.name not in skipping for each in one.verify(own, host).findings]
        if faults := [each.message for each in findings if each.reason != "Drifted" and not each.tolerated]:
            raise ProvisionError(f"The host does not work after the change: {'; '.join(dict.fromkeys(faults))}.")
    if host.joined:
        try:
            apply_operations(task.remote, task.settings, CLUSTER.name, task.run.proof_of_health)
        except ProvisionError as error:
            raise ProvisionError(f"The node does not work after the change. {error}") from None
