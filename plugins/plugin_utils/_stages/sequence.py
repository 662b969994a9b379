"""The order of a run, as the list of task files that `site` or a role includes one after another.

It has only what there is to do: even a task that is skipped prints its name, and costs every host a worker.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal, TypedDict

from ...module_utils._contract.phases import PHASES
from .._components.registry import CLUSTER, component_named, installed_just_before
from .._plan.goal import Goal
from .._plan.plan import Plan
from .._report.wording import first_few
from .._templates.once_per_cluster import ticket_keeper
from .._templates.rounds import Round

TaskFile = Literal[
    "cluster_step",
    "dry_run",
    "enter_batch",
    "fetch_backup",
    "gate",
    "guarded_steps",
    "hold_nodes",
    "host_step",
    "queue_round",
    "read_for_page",
    "refuse",
    "release_nodes",
    "rollout",
    "round",
    "share_round",
    "stop",
    "verify_batch",
]


class Part(TypedDict):
    """One task file of the role `_common`. The file sees it as `_gpudeck_part`."""

    tasks: TaskFile  # without `.yml`
    label: str  # for Ansible's output


class StepPart(Part):
    """The task of one step, for all the hosts that have that step or for the cluster."""

    step: str
    throttle: int  # on how many hosts it may run at once; 0 for any number
    guarded: list[StepPart]  # the parts that come before it, and that it follows even if they fail on all hosts


class RoundPart(Part):
    """One task of a round of templates."""

    index: int  # of the round, in `RunState.rounds`
    outside: list[str]  # the hosts outside --limit that are to hear of its `oncePerCluster` result
    keeper: str  # the host on which a ticket is drawn for that template


REFUSAL: Part = {"tasks": "refuse", "label": "unfit hosts"}
STOP: Part = {"tasks": "stop", "label": "the run's problems"}
ROLLOUT: Part = {"tasks": "rollout", "label": "the batches"}
FETCH_BACKUP: Part = {"tasks": "fetch_backup", "label": "the backup"}
READ_FOR_PAGE: Part = {"tasks": "read_for_page", "label": "the page"}
DRY_RUN: Part = {"tasks": "dry_run", "label": "dry run"}


def sequence_of(goal: Goal, plan: Plan, rounds: list[Round]) -> list[Part]:
    """The order of a run in which all hosts go together."""
    first, last = (step_parts(plan, names) for names in (CLUSTER.first_steps, CLUSTER.last_steps))
    return [*first, *phase_parts(goal, plan, rounds), *last]


def phase_parts(goal: Goal, plan: Plan, rounds: list[Round]) -> list[Part]:
    """For each phase, the steps of the components before it, and then the rounds that run at its place."""
    sequence: list[Part] = []
    parts = round_parts(goal, rounds)
    for phase in PHASES:
        for component in installed_just_before(phase):
            sequence += step_parts(plan, component_named(component).steps)
        for part in parts:
            if (its_round := rounds[part["index"]]).phase != phase:
                continue
            if part["tasks"] == "round":
                sequence += step_parts(plan, its_round.steps)
            sequence.append(part)
            if part["tasks"] == "release_nodes":
                sequence += step_parts(plan, CLUSTER.after_release)
    return sequence


def step_parts(plan: Plan, names: Iterable[str]) -> list[StepPart]:
    """The tasks for those of these steps that are planned."""
    parts: list[StepPart] = []
    for name in names:
        on_hosts = [steps[name] for steps in plan.steps.values() if name in steps]
        steps = [plan.cluster_steps[name]] if name in plan.cluster_steps else on_hosts
        if not steps:
            continue
        label = first_few(list(dict.fromkeys(step.summary for step in steps)), 2)
        guarded = [part for part in parts if part["step"] in steps[0].cleans_up_after]
        parts = [part for part in parts if part not in guarded]
        parts.append(
            {
                "tasks": "guarded_steps" if guarded else "host_step" if on_hosts else "cluster_step",
                "label": label[0].upper() + label[1:],
                "step": name,
                "throttle": int(steps[0].one_at_a_time),
                "guarded": guarded,
            }
        )
    return parts


def round_parts(goal: Goal, rounds: list[Round]) -> list[RoundPart]:
    """The tasks that each round needs."""
    templates = {template["name"]: template for template in goal.templates}
    outside = [host.name for host in goal.hosts if host.facts and not host.in_run]
    parts: list[RoundPart] = []
    for index, each in enumerate(rounds):
        label = ", ".join(dict.fromkeys(templates[name]["phase"] for name in each.names)) or "shared results"
        part: RoundPart = {
            "tasks": "round",
            "label": label,
            "index": index,
            "outside": [],
            "keeper": "",
        }
        if each.releases:
            parts.append(part | {"tasks": "release_nodes"})
        if each.gated:
            parts.append(part | {"tasks": "gate", "label": "the GPUs' checks"})
        if each.candidates and (keeper := ticket_keeper(templates[each.names[0]], goal.hosts)):
            parts.append(part | {"tasks": "queue_round", "keeper": keeper})
        parts.append(part)
        if each.candidates and outside:
            parts.append(part | {"tasks": "share_round", "outside": outside})
    return parts
