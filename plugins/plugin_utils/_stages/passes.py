"""The order of a run with a `rollout`: which hosts go through which part of the sequence, one pass after another.

A batch goes through the whole sequence in one pass, unless a `oncePerCluster` template in the middle may run. The
templates after it inherit its outputs, and it may need what comes before it on its own host. So the first batch goes up
to that template and is verified, then that host catches up and runs it, and then the first batch goes on. Such
templates at the very end wait until every batch is through.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import TypedDict, cast

from ...module_utils._contract.ledger import UNVERIFIED
from .._components.registry import CLUSTER
from .._plan.batches import batches_of, is_live_control_plane, was_provisioned, with_few_held
from .._plan.budget import Budget
from .._plan.goal import Goal, Host
from .._plan.plan import Plan
from .._templates.once_per_cluster import shared_records
from .._templates.rounds import Round
from .sequence import Part, RoundPart, StepPart, TaskFile, phase_parts, step_parts

ENTER: Part = {"tasks": "enter_batch", "label": "the batch's beginning"}
HOLD: Part = {"tasks": "hold_nodes", "label": "the gate's taint"}
VERIFY: Part = {"tasks": "verify_batch", "label": "the batch's verification"}
_ONLY_FOR_RUNNER: tuple[TaskFile, ...] = ("queue_round", "share_round")  # of a `oncePerCluster` template


class Pass(TypedDict):
    """Some hosts' way through a stretch of the sequence."""

    label: str  # for the output; empty where none of its hosts is in a batch
    hosts: list[str]
    batched: list[str]  # those of them that are in a batch. The others are new, or have no change to take
    finishes: bool  # after it, those have the whole change
    essential: list[str]  # the hosts whose failure stops the rollout, whatever `maxFailures` says
    sequence: list[Part]


@dataclass
class Rollout:
    """The batches of a run, and the passes that carry them out."""

    batches: list[list[str]]
    passes: list[Pass]
    settled_once: list[str]  # the `oncePerCluster` templates that early batches take as not due


@dataclass(frozen=True)
class _Cut:
    """A `oncePerCluster` template in the middle of the sequence that may run."""

    runner: Host
    start: int  # its first part
    end: int  # after its last
    has_outputs: bool  # which a manifest has not


def plan_rollout(goal: Goal, plan: Plan, rounds: list[Round], down: Collection[str], budget: Budget) -> Rollout | None:
    """Plan the passes, or return None where all hosts can go together.

    `down` has the workers that this run brings back. Nodes that wait at the gate for their change always go in
    batches, or the pods of each would find all the others tainted.
    """
    in_maintenance = budget["inMaintenance"]
    held = {name for name, each in plan.gated.items() if each["is_held_first"] and name not in in_maintenance}
    if not (goal.spec.get("rollout", {}).get("batches") or down or held):
        return None
    planner = _PassPlanner(goal, plan, rounds)
    is_cluster = CLUSTER.has_upkeep(goal.spec)
    old = [
        host for host in goal.active if was_provisioned(host, is_cluster=is_cluster) and host.name not in in_maintenance
    ]
    if not (changing := list(filter(planner.takes_a_change, old))):
        return None
    known = {host.name for host in old}
    new = [host for host in goal.active if host.name not in known]
    room = budget["mostUnavailable"] - len(set(budget["down"]).difference(down))
    waiting = {name for name, each in plan.gated.items() if each["is_held"]}.difference(held, budget["controlPlanes"])
    batches = batches_of(goal, plan, changing, {*down, *waiting})  # a node that has failed is the first to try again
    return planner.rollout(with_few_held(batches, held.difference(down), room), new)


def _step_of(part: Part) -> str:
    """The name of a part's step. It is empty for a part of a round."""
    return cast(StepPart, part).get("step", "")


class _PassPlanner:
    """Follows how far each host has come in the sequence, while it adds one pass after another."""

    def __init__(self, goal: Goal, plan: Plan, rounds: list[Round]) -> None:
        self._goal, self._plan, self._rounds = goal, plan, rounds
        self._templates = {template["name"]: template for template in goal.templates}
        self._parts = phase_parts(goal, plan, rounds)
        self._tail = len(self._parts)  # from here on, no part has work for each host
        while self._tail and not self._is_for_each_host(self._parts[self._tail - 1]):
            self._tail -= 1
        self._cuts: list[_Cut] = []
        self._settled_once: list[str] = []
        self._find_cuts()
        inherited = {
            name for part in self._parts[: self._tail] if not _step_of(part) for name in self._round_of(part).names
        }
        self._records = [
            record
            for name, record in shared_records(goal).items()
            if name in inherited and self._templates[name]["format"] == "script"
        ]
        self._reached: dict[str, int] = {}  # how far each host has come
        self._given: set[int] = set()  # the cluster's parts that some pass has
        self._passes: list[Pass] = []
        self._numbers: dict[str, int] = {}  # of each host's batch
        self._count = 0  # of the batches

    def takes_a_change(self, host: Host) -> bool:
        """Whether the run may change a host. New outputs may make any template after them due."""
        if any(name not in CLUSTER.first_steps for name in self._plan.steps.get(host.name, {})) or host.note(
            UNVERIFIED
        ):
            return True
        if any(not self._templates[name]["oncePerCluster"] for name in host.due_templates):
            return True
        forecast = host.facts.get("templates")  # which goes by the outputs that the host has heard of
        is_behind = forecast is not None and any(record not in forecast["shared"] for record in self._records)
        return is_behind or any(cut.has_outputs for cut in self._cuts)

    def rollout(self, batches: list[list[Host]], new: list[Host]) -> Rollout:
        """Make the passes. The `new` hosts go with the first batch, but in an upgrade after the control planes."""
        plane_batches = (
            sum(is_live_control_plane(batch[0]) for batch in batches) if self._plan.upgrades_control_planes else 0
        )
        leading = batches[: plane_batches or 1]
        in_front = {host.name for batch in leading for host in batch} | (
            set() if plane_batches else {each.name for each in new}
        )
        runners = {cut.runner.name: cut.runner for cut in self._cuts if cut.runner.name not in in_front}
        batched = {host.name for batch in batches for host in batch}
        later = [[host for host in batch if host.name not in runners] for batch in batches[len(leading) :]]
        groups = [*leading, *([runner] for runner in runners.values()), *filter(None, later)]
        listed = [names for group in groups if (names := [host.name for host in group if host.name in batched])]
        self._numbers = {name: number for number, names in enumerate(listed, 1) for name in names}
        self._count = len(listed)

        place = len(leading) + len(runners) if plane_batches else 0
        new = [host for host in new if host.name not in runners]
        groups[place : place + 1] = [[*(groups[place] if place < len(groups) else []), *new]]
        for cut in self._cuts:
            own = next(group for group in groups if any(host.name == cut.runner.name for host in group))
            for group in groups[: min(len(leading), groups.index(own))]:
                self._advance(group, cut.start)
            if own is not groups[0]:
                self._advance(own, cut.end, essential=[cut.runner.name])
        for group in groups:
            self._advance(group, self._tail)
        self._advance([host for host in self._goal.active if host.name not in self._reached], self._tail)
        self._add_last_pass()
        return Rollout(listed, self._passes, self._settled_once)

    def _advance(self, hosts: list[Host], end: int, essential: Collection[str] = ()) -> None:
        """Add the pass that takes some hosts, which have all come equally far, up to a place in the sequence."""
        if not hosts:
            return
        names = [host.name for host in hosts]
        start, finishes = self._reached.get(names[0], 0), end == self._tail
        self._reached |= dict.fromkeys(names, end)
        sequence = self._stretch(set(names), start, end)
        batched = [name for name in names if name in self._numbers]
        if batched and (sequence or finishes):
            has_nodes = any(host.joined for host in hosts if host.name in self._numbers)
            if not start and any(
                self._plan.gated[name]["is_held_first"] for name in batched if name in self._plan.gated
            ):
                sequence.insert(0, HOLD)
            sequence = [*([ENTER] if has_nodes else []), *sequence, VERIFY]
        if sequence:
            self._passes.append(
                {
                    "label": f"batch {self._numbers[batched[0]]} of {self._count}" if batched else "",
                    "hosts": names,
                    "batched": batched,
                    "finishes": finishes,
                    "essential": [*essential, *(host.name for host in hosts if is_live_control_plane(host))],
                    "sequence": sequence,
                }
            )

    def _add_last_pass(self) -> None:
        names = [host.name for host in self._goal.active]
        sequence = self._stretch(set(names), self._tail, len(self._parts))
        sequence += step_parts(self._plan, CLUSTER.last_steps)
        # Even an empty one, since only the beginning of a pass counts the failures of the one before.
        self._passes.append(
            {"label": "", "hosts": names, "batched": [], "finishes": True, "essential": [], "sequence": sequence}
        )

    def _stretch(self, hosts: set[str], start: int, end: int) -> list[Part]:
        """The parts between two places that have something to do with these hosts."""
        parts = []
        for place, part in enumerate(self._parts[start:end], start):
            name = _step_of(part)
            if name in self._plan.cluster_steps:
                wanting = self._plan.cluster_steps[name].for_hosts
                is_wanted = not hosts.isdisjoint(wanting) if wanting else place not in self._given
                if self._plan.cluster_steps[name].waits_for_all:
                    is_wanted = is_wanted and all(self._reached.get(host, 0) > place for host in wanting)
                self._given.add(place)
            elif name:
                is_wanted = any(name in self._plan.steps.get(host, {}) for host in hosts)
            elif part["tasks"] in _ONLY_FOR_RUNNER:
                is_wanted = not hosts.isdisjoint((self._round_of(part).candidates or [])[:1])
            elif part["tasks"] == "gate":
                is_wanted = not hosts.isdisjoint(self._round_of(part).gated)
            else:
                is_wanted = part["tasks"] != "release_nodes" or not hosts.isdisjoint(self._plan.tainted)
            if is_wanted:
                parts.append(part)
        return parts

    def _find_cuts(self) -> None:
        for index, each in enumerate(self._rounds):
            places = [
                at for at, part in enumerate(self._parts[: self._tail]) if cast(RoundPart, part).get("index") == index
            ]
            if not each.candidates or not places:
                continue
            runner, name = self._goal.host(each.candidates[0]), each.names[0]
            if self._may_run(name, runner, self._parts[: places[0]]):
                has_outputs = self._templates[name]["format"] == "script"
                self._cuts.append(_Cut(runner, places[0], places[-1] + 1, has_outputs))
            else:
                self._settled_once.append(name)

    def _may_run(self, name: str, runner: Host, before: list[Part]) -> bool:
        """Whether a `oncePerCluster` template is due, or what comes `before` it may make it so."""
        steps, earlier = self._plan.steps.get(runner.name, {}), {name}
        for part in before:
            if not _step_of(part):
                earlier.update(self._round_of(part).names)
            elif any(each["step"] in steps for each in (cast(StepPart, part), *cast(StepPart, part)["guarded"])):
                return True
        return not earlier.isdisjoint(runner.due_templates) or any(cut.has_outputs for cut in self._cuts)

    def _is_for_each_host(self, part: Part) -> bool:
        if _step_of(part):
            return True
        each = self._round_of(part)
        return each.releases or bool(each.gated) or bool(each.names and each.candidates is None)

    def _round_of(self, part: Part) -> Round:
        return self._rounds[cast(RoundPart, part)["index"]]
