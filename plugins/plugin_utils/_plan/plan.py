"""What the planner gives back: the steps that bring the hosts to the goal."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Callable, TypedDict

from ...module_utils._contract.errors import ProvisionError
from ...module_utils._contract.ledger import ComponentEntry
from ...module_utils._contract.phases import FIRST_PHASE_WITH_CLUSTER, Phase
from ...module_utils._operations.operation import Operation
from .findings import Finding, Problem, Refusal, Unfit
from .goal import Host

RESET = "reset"  # the `component` of the steps of a reset


class Prerequisite(TypedDict):
    """Another host's step, without which a step must not begin."""

    host: str
    step: str
    message: str  # the error to give if that host has not done that step


@dataclass
class Step:
    """Operations that one task carries out on one host, in one module call or, with a reboot, in two."""

    component: str
    summary: str  # completes "would ..."
    operations: list[Operation]
    out_of_service: bool = False  # it takes a live node out of service, so it waits for its turn
    restarts_node: bool = False  # it waits for a turn too, although the node's pods stay
    reboots: bool = False
    only_waits: bool = False  # for what other steps have done, so it tells nothing of why the host differs
    reopens_gate: bool = False  # the host's GPUs have to pass their checks again after it
    becomes: ComponentEntry = field(default_factory=ComponentEntry)  # what is known of the component's new entry
    prerequisites: list[Prerequisite] = field(default_factory=list)
    one_at_a_time: bool = False  # no two hosts may be at it together
    cleans_up_after: list[str] = field(default_factory=list)  # of a cluster's step: it follows these even if they fail
    # Of a cluster's step in a rollout: it runs with each batch that has one of these hosts or, without any, the first.
    for_hosts: list[str] = field(default_factory=list)
    waits_for_all: bool = False  # it runs only with the last of those batches

    @property
    def needs_turn(self) -> bool:
        """Whether only so many nodes may be at it together; see `Budget`."""
        return self.out_of_service or self.restarts_node


class Gated(TypedDict):
    """What the gate has to do with one host in this run."""

    node: str  # its node's name; empty where it has none that could be tainted
    phase: Phase  # before whose own templates it is judged
    is_judged: bool  # false where the spec no longer has checks for it, so that it is only released
    is_held: bool  # its node has the taint when it is judged
    is_held_first: bool  # it serves now, and gets the taint before the change that it is judged for


@dataclass
class Plan:
    """All the steps of a run. A step goes by its name in its component's `steps`."""

    steps: dict[str, dict[str, Step]] = field(default_factory=dict)  # by host
    cluster_steps: dict[str, Step] = field(default_factory=dict)  # each runs once, on the leader
    # Steps for the cluster that only keep a record. They are no drift and no change, so only a real run has them.
    bookkeeping: dict[str, Step] = field(default_factory=dict)
    upgrades_control_planes: bool = False  # which then have to go before the workers
    first_to_upgrade: str | None = None  # the one of them that has to go before the others
    leader: str | None = None  # the control plane that acts for the cluster
    cluster_version: str = ""  # that new nodes get
    tainted: dict[str, str] = field(default_factory=dict)  # the node of each host that waits for its initializers
    gated: dict[str, Gated] = field(default_factory=dict)  # by host; see `gate.py`
    gpu_phase: Phase = FIRST_PHASE_WITH_CLUSTER  # the first in which the cluster can run pods
    skipped: dict[str, dict[str, str]] = field(default_factory=dict)  # by host: why it does without a component
    problems: list[Problem] = field(default_factory=list)  # any of them stops the whole run
    unfit: dict[str, list[Unfit]] = field(default_factory=dict)  # the hosts that drop out, and why
    # By host: the components whose preflight failed, but before which a template runs that may be the cure.
    in_doubt: dict[str, list[str]] = field(default_factory=dict)
    # By host: what `status` would find and the run leaves, such as a user's cordon, or a mend that has to be asked for.
    held_back: dict[str, list[Finding]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)  # `gpudeck_strict` makes errors of these
    advice: list[str] = field(default_factory=list)  # shown as warnings, but never an error

    def add(self, host: Host, name: str, step: Step) -> None:
        """Give a host a step."""
        self.steps.setdefault(host.name, {})[name] = step

    def relabel_as_verifying(self, host: Host, component: str, what: str) -> None:
        """Reword the summaries of a settled component's steps, which run only in case earlier work has undone it."""
        for step in self.steps[host.name].values():
            if step.component == component and not step.out_of_service:
                step.summary = f"verify {what}"

    @contextlib.contextmanager
    def collecting_refusals(self, host: str | None = None) -> Iterator[None]:
        """Enter an error that ends a part of the planning as a problem, and go on with the next part.

        `host` is named before an error that is no `Refusal`, and so names no host itself.
        """
        try:
            yield
        except Refusal as refusal:
            self.problems.append(refusal.problem)
        except ProvisionError as error:
            self.problems.append(Problem(host, str(error)))

    def works_on(self, component: str) -> bool:
        """Whether any step belongs to this component."""
        return any(step.component == component for step in self._all_steps())

    def operations(self) -> list[Operation]:
        """The operations of all steps."""
        return [operation for step in self._all_steps() for operation in step.operations]

    def replace_operations(self, replacement: Callable[[Operation], Operation]) -> None:
        """Put in place of each operation what `replacement` makes of it."""
        for step in self._all_steps():
            step.operations = list(map(replacement, step.operations))

    def _all_steps(self) -> list[Step]:
        return [step for steps in (self.cluster_steps, *self.steps.values()) for step in steps.values()]
