"""What the tasks of one run hand on to each other. Ansible forks a worker for each task and host, so it is on disk."""

from __future__ import annotations

import dataclasses
import uuid
from contextlib import AbstractContextManager
from typing import Any, Literal, Optional, TypedDict

from ...module_utils._contract.errors import ProvisionError
from ...module_utils._contract.facts import Facts
from ...module_utils._contract.gpus import GpuReading
from ...module_utils._contract.ledger import ComponentEntry
from ...module_utils._contract.steps import Diff, EncodedOperation
from ...module_utils._contract.templates import Row, SharedRecord
from ...module_utils._contract.tickets import Ticket
from ...module_utils._contract.wire import Json
from ...module_utils._operations.operation import Operation, decode, encode
from ...module_utils._programs.gpu_pods import PodResult
from .._ansible.store import Store
from .._ansible.stored import SharedState, Stored
from .._ansible.task import TaskResult, Unreachable
from .._checks.verdicts import CheckRow, GpuRow
from .._plan.budget import ONE_AT_A_TIME, Budget
from .._plan.goal import Goal, Host
from .._plan.plan import Gated, Step
from .._report.shapes import ArchiveReport, ChosenAlias, ClusterObjects, Condition, DryRunReport, HostPlan
from .._spec.fields import Spec
from .._templates.rounds import Round
from .passes import Pass

Viewer = Literal["status", "exec", "support", "verify"]


class ProbeResult(TypedDict):
    """A host's facts, and the name or address at which it was reached."""

    facts: Facts
    reachedAt: str


class HostFailure(TypedDict):
    """Why a host has dropped out of the run."""

    reason: Literal["Failed", "Unreachable", "ChecksFailed"]
    message: str  # for the report
    details: str  # the same with a script's last lines, for the page alone
    template: str | None  # the one that failed, if that is the cause


class ChecksFailed(ProvisionError):
    """A host's GPUs have not passed the gate."""


def failure_of(error: Exception) -> HostFailure:
    """The failure that an error stands for."""
    message = str(error).strip() or "It gave no answer."
    failure: HostFailure = {"reason": "Failed", "message": message, "details": message, "template": None}
    if isinstance(error, Unreachable):
        failure["reason"] = "Unreachable"
    elif isinstance(error, ChecksFailed):
        failure["reason"] = "ChecksFailed"
    return failure


def error_of(failure: HostFailure) -> Exception:
    """The error with which a task fails for a failure that an earlier task has only noted."""
    return (Unreachable if failure["reason"] == "Unreachable" else ProvisionError)(failure["message"])


class EarlierTicket(TypedDict):
    """Another run's ticket for a `oncePerCluster` template."""

    ticket: Ticket
    startBy: float  # when its job must have begun, by the controller's clock


class _WithSteps(SharedState):
    _steps = Stored[dict[str, Json]]({})

    @property
    def step_names(self) -> list[str]:
        """The names of the planned steps."""
        return list(self._steps)

    def summaries(self, names: list[str]) -> list[str]:
        """What some of the planned steps do, each said once."""
        steps = self._steps
        return list(dict.fromkeys(steps[name]["summary"] for name in names))

    @property
    def steps(self) -> dict[str, Step]:
        """The planned steps, by name."""
        return {
            name: Step(**{**step, "operations": list(map(decode, step["operations"]))})
            for name, step in self._steps.items()
        }

    @steps.setter
    def steps(self, steps: dict[str, Step]) -> None:
        self._steps = {
            name: {**vars(step), "operations": list(map(encode, step.operations))} for name, step in steps.items()
        }


class HostState(_WithSteps):
    """What is known of one host, and what has become of it. Only one task at a time writes to it."""

    types = Stored[list[str]]([])
    probed = Stored[Optional[ProbeResult]](None)  # before the plan was made
    inspected = Stored[Optional[ProbeResult]](None)  # with its history, for the views
    # Why its probe has failed, where that need not fail the host at once: in a reset, a backup, or its maintenance.
    unanswered = Stored[Optional[HostFailure]](None)
    maintenance = Stored[str]("")  # since when it is in maintenance
    coming_maintenance = Stored[str]("")  # what `maintenance` is to be, once this run has done its steps
    sits_out = Stored[bool](False)  # the run plans no component for it, and runs no template on it
    host_env_problems = Stored[dict[str, list[str]]]({})  # why it cannot give a template its `hostEnv`, by template
    unfit = Stored[list[str]]([])  # why the preflight refuses it
    in_doubt = Stored[list[str]]([])  # the components whose preflight is to be repeated before their first step
    held_back = Stored[list[Json]]([])  # as in `Plan`: the fields of each `Finding`
    skipped = Stored[dict[str, str]]({})  # why it does without a component
    gated = Stored[Optional[Gated]](None)  # as in `Plan`
    has_verdict = Stored[bool](False)  # the gate has judged it, and has tainted or released its node
    why_pending = Stored[str]("")  # why this run leaves some of its work to a later run
    left_templates = Stored[list[str]]([])  # the templates that a slice leaves to a later job
    has_stopped = Stored[bool](False)  # a slice has come to a drain that nobody could foresee, and leaves all the rest
    done_in_workflow = Stored[list[str]]([])  # the templates that have succeeded on it in an earlier job
    joined_in_workflow = Stored(False)  # an earlier job of the workflow has done the cluster's work for it
    nothing_due = Stored[bool](False)  # the probe has shown that no template has anything to do on it
    components = Stored[dict[str, ComponentEntry]]({})
    done = Stored[list[str]]([])  # the names of the steps that it has finished
    in_rollout = Stored[Literal["", "begun", "verifying", "done"]]("")  # empty until its batch begins, if it has one
    templates = Stored[dict[str, Row]]({})
    initializing = Stored[list[str]]([])  # its initializers that have not succeeded
    failure = Stored[Optional[HostFailure]](None)
    still_serves = Stored[bool](False)  # its node was asked after that failure, and still serves
    is_gone = Stored[bool](False)  # Ansible has taken it out of the play as unreachable
    plan = Stored[Optional[HostPlan]](None)  # of a dry run
    plan_lines = Stored[list[str]]([])  # this and the next are to be shown with those of like hosts
    diffs = Stored[list[Diff]]([])
    evidence = Stored[dict[str, str]]({})  # for `support`: the masked text of each of its files
    gpu_reading = Stored[Optional[GpuReading]](None)  # this and the next three are for `verify` and the gate
    pod_results = Stored[dict[str, PodResult]]({})  # of the active checks that it is to get, by name
    checks = Stored[list[CheckRow]]([])
    gpus = Stored[list[GpuRow]]([])
    conditions = Stored[list[Condition]]([])  # as `status` or `verify` has found them

    @property
    def is_node(self) -> bool:
        """Whether the probe has found the host joined to a cluster."""
        probed = self.probed
        return probed is not None and probed["facts"].get("joined", False)

    @property
    def is_unreachable(self) -> bool:
        """Whether the host dropped out because its connection failed."""
        failure = self.failure
        return failure is not None and failure["reason"] == "Unreachable"


class PassState(SharedState):
    """One pass of a rollout."""

    planned = Stored[Optional[Pass]](None)


class OncePerClusterState(SharedState):
    """What has become of one `oncePerCluster` template in this run."""

    runners = Stored[Optional[list[str]]](None)  # the one host that runs it, or none; None until that is chosen
    records = Stored[Optional[list[SharedRecord]]](None)  # None until its round has succeeded
    # With regard to other runs that go on at the same time.
    job = Stored[Optional[str]](None)  # the id that this run's ticket has promised
    earlier_tickets = Stored[dict[str, EarlierTicket]]({})  # by host
    of_other_runs = Stored[list[SharedRecord]]([])  # the newest record on those hosts, if there is one
    obstacle = Stored[str]("")  # why it is not safe to run it


class RunState(_WithSteps):
    """One run of a playbook, or of a role in a user's play. Its own `steps` are those for the cluster as a whole."""

    # What kind of run it is.
    role = Stored[Optional[str]](None)  # the role that runs alone
    resets = Stored[bool](False)
    viewer = Stored[Optional[Viewer]](None)  # the playbook, if it is one that only reads hosts
    in_workflow = Stored[bool](False)  # `gpudeck_workflow`
    done_in_workflow = Stored[list[str]]([])  # the `oncePerCluster` templates that an earlier job has settled
    dry_run_mode = Stored[str]("")

    # What `load` has found.
    environment_name = Stored[Optional[str]](None)
    public_spec = Stored[Optional[Spec]](None)  # without scripts and credentials
    public_types = Stored[dict[str, Json]]({})  # the same of each type's spec
    given_digest = Stored[str]("")  # of the variables that the Environment was made from; empty until it is loaded
    hosts_in_run = Stored[list[str]]([])
    essential_hosts = Stored[list[str]]([])  # these are probed even outside --limit
    further_hosts = Stored[list[str]]([])  # those outside it that are probed only if they may know more
    _goal = Stored[Optional[Json]](None)

    # What `decide` has planned.
    planned = Stored[bool](False)
    tainted = Stored[dict[str, str]]({})  # as in `Plan`, less the nodes that have been released
    shared_records = Stored[dict[str, SharedRecord]]({})  # of `oncePerCluster` templates, as the probe found them
    _rounds = Stored[list[Json]]([])

    budget = Stored[Budget](ONE_AT_A_TIME)
    refusal = Stored[str]("")  # of the whole run; held back until the hosts that did not answer have failed

    # A rollout.
    batches = Stored[list[list[str]]]([])
    passes = Stored[int](0)
    next_pass = Stored[int](0)
    coming_back = Stored[list[str]]([])  # the workers that are down, and that the run is to bring back
    failed_in_rollout = Stored[list[str]]([])
    stop_cause = Stored[str]("")
    _proof_of_health = Stored[list[EncodedOperation]]([])

    # What happens on the way.
    has_run_pods = Stored[bool](False)  # in `verify`, a control plane has run the active checks' pods
    to_judge = Stored[list[str]]([])  # the hosts that have come to the gate, and have no verdict yet
    cluster_steps_done = Stored[list[str]]([])
    archive = Stored[Optional[ArchiveReport]](None)  # that `backup` or `support` has written
    warnings = Stored[list[str]]([])
    errors = Stored[list[str]]([])
    from_earlier_steps = Stored[dict[str, Any]]({})  # see `Machine.tell_later_steps`
    dry_run = Stored[Optional[DryRunReport]](None)
    own_summary = Stored[list[str]]([])  # of `bundle`, `create`, `delete` and `sweep`, which have no hosts to sum up
    postponed_result = Stored[Optional[TaskResult]](None)  # see `artifact.lose_last_host`

    # Recording the Environment in its cluster.
    recorders = Stored[list[str]]([])  # the control planes to try
    recorder_errors = Stored[list[str]]([])
    recorded = Stored[bool](False)

    # The views.
    wide = Stored[bool](False)
    assessed = Stored[bool](False)  # `status` has compared the hosts with the Environment
    cluster_objects = Stored[Optional[ClusterObjects]](None)
    alias = Stored[Optional[ChosenAlias]](None)
    shown_summary = Stored[list[str]]([])

    def __init__(self, store: Store) -> None:
        super().__init__(store, store.get("run") or "")

    def begin(self) -> None:
        """Start a new run, which knows nothing of any earlier one in this `ansible-playbook` process."""
        self.scope = (uuid.uuid4().hex,)
        self.store.put(self.scope[0], "run")

    @property
    def has_begun(self) -> bool:
        """Whether this `ansible-playbook` process has begun any run."""
        return bool(self.scope[0])

    def host(self, name: str) -> HostState:
        """The state of one host."""
        return HostState(self.store, *self.scope, "host", name)

    def rollout_pass(self, index: int) -> PassState:
        """The state of one pass of the rollout."""
        return PassState(self.store, *self.scope, "pass", str(index))

    @property
    def proof_of_health(self) -> list[Operation]:
        """The operations that verify a node of a batch."""
        return list(map(decode, self._proof_of_health))

    @proof_of_health.setter
    def proof_of_health(self, operations: list[Operation]) -> None:
        self._proof_of_health = list(map(encode, operations))

    def once_per_cluster(self, template: str) -> OncePerClusterState:
        """The state of one `oncePerCluster` template."""
        return OncePerClusterState(self.store, *self.scope, "template", template)

    def lock(
        self, name: Literal["messages", "failure", "election", "dry run", "earlier steps", "cluster objects", "gate"]
    ) -> AbstractContextManager[None]:
        """Keep other workers out while a value is read, changed and written back."""
        return self.store.lock(name)

    def warn(self, *warnings: str) -> None:
        """Add warnings. Each is kept once."""
        if warnings:
            with self.lock("messages"):
                self.warnings = list(dict.fromkeys([*self.warnings, *warnings]))

    def add_errors(self, *errors: str) -> None:
        """Add errors of the run as a whole. Each is kept once."""
        if errors:
            with self.lock("messages"):
                self.errors = list(dict.fromkeys([*self.errors, *errors]))

    @property
    def rounds(self) -> list[Round]:
        """The rounds of templates, in order."""
        return [Round(**each) for each in self._rounds]

    @rounds.setter
    def rounds(self, rounds: list[Round]) -> None:
        self._rounds = list(map(dataclasses.asdict, rounds))

    @property
    def has_goal(self) -> bool:
        """False in `validate`, and where the Environment was refused."""
        return bool(self.given_digest)

    def save_goal(self, goal: Goal, given_digest: str) -> None:
        """Keep the goal for later tasks. Its hosts have no facts yet."""
        self._goal = {**vars(goal), "hosts": list(map(vars, goal.hosts))}
        self.given_digest = given_digest

    def goal(self, *, with_facts: bool = False) -> Goal:
        """The goal, and with `with_facts` what the probe has found on each host."""
        stored = self._goal or {}
        goal = Goal(**{**stored, "hosts": [Host(**host) for host in stored["hosts"]]})
        for host in goal.hosts if with_facts else ():
            if probed := self.host(host.name).probed:
                host.facts, host.reached_at = probed["facts"], probed["reachedAt"]
        return goal
