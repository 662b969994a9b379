"""What the planner is given: the Environment, the hosts with their facts, and a way to ask upstream."""

from __future__ import annotations

import copy
import time
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Literal, Protocol, TypedDict

from ...module_utils._contract.facts import Facts, SystemFacts
from ...module_utils._contract.keys import Key, Value
from ...module_utils._contract.ledger import ComponentEntry
from ...module_utils._contract.nodes import CONTROL_PLANE, Role
from ...module_utils._contract.phases import Phase, is_before
from ...module_utils._contract.steps import Download, VerifiedFile
from ...module_utils._contract.templates import Row, Template
from .._spec.fields import Spec
from .._spec.host_profile import Profile

Purpose = Literal["provision", "begin maintenance", "end maintenance", "back up", "restore"]


@dataclass
class Host:
    """One host of the inventory."""

    name: str
    role: Role
    groups: list[str]
    in_run: bool  # false outside --limit
    reached_at: str = ""  # the name or address that the controller connects to
    facts: Facts = field(default_factory=Facts)  # empty where the host was not asked, or did not answer
    type: str = ""  # its own EnvironmentType, a key of `Goal.profiles`
    likely_address: str = ""  # of a control plane, by the inventory alone: where other hosts may look for it

    @property
    def system(self) -> SystemFacts:
        """Its operating system, name and address."""
        return self.facts["system"]

    @property
    def joined(self) -> bool:
        """Whether it is known to be a node of a cluster."""
        return self.facts.get("joined", False)

    def note(self, key: Key[Value]) -> Value | None:
        """The value of a note in its ledger, if it has one."""
        return key.of(self.facts.get("notes", {}))

    def entry(self, component: str) -> ComponentEntry:
        """What its ledger says of a component. It is empty where we have never finished that component."""
        return self.facts.get("components", {}).get(component, {})

    def has_templates_due_before(self, phase: Phase) -> bool:
        """Whether a template of an earlier phase is going to run on it."""
        return any(is_before(each, phase) for each in self._phases_due())

    def has_templates_due_from(self, phase: Phase) -> bool:
        """Whether a template of this phase or a later one is going to run on it."""
        return any(not is_before(each, phase) for each in self._phases_due())

    @property
    def due_templates(self) -> dict[str, Row]:
        """The rows of the templates that its forecast says would run, by name."""
        return {row["name"]: row for row in self._due_rows()}

    def _phases_due(self) -> list[Phase]:
        return [row["phase"] for row in self._due_rows()]

    def _due_rows(self) -> list[Row]:
        forecast = self.facts.get("templates")
        return [row for row in (forecast["results"] if forecast else []) if row["status"] != "skipped"]


def names_of(hosts: list[Host]) -> str:
    """The hosts' names, for a message."""
    return ", ".join(host.name for host in hosts)


@dataclass(frozen=True)
class Checkout:
    """A source tree that the controller has fetched."""

    archive: str  # its path on the controller
    describe: str  # its version, as `git describe` has it
    go: str  # the version of Go that its go.mod names, if any
    modules_version: str  # the version of its kernel modules, from version.mk, if it has any


class Lookups(Protocol):
    """What may be asked of upstream while planning."""

    def read(self, url: str) -> str:
        """The text of a small file."""

    def fetch(self, download: Download, warnings: list[str]) -> VerifiedFile:
        """Fetch and verify a file that the controller itself needs."""

    def commit(self, repo: str, ref: str, known: list[str]) -> str:
        """The commit that a tag, branch or ref stands for. `known` has commits that hosts were built from."""

    def checkout(self, repo: str, ref: str, commit: str) -> Checkout:
        """The source tree of a commit."""


class Defaults(TypedDict):
    """The versions that a new host gets where the spec names none. A bundle's index stores them."""

    newest: dict[str, str]  # by program
    older: dict[str, dict[str, str]]  # by program: before each minor of Kubernetes, in rising order, the one to take
    branches: dict[str, str]  # of the driver, by distribution


@dataclass
class Goal:
    """An Environment, with the files that it names already read, and the hosts that it is for."""

    name: str
    spec: Spec
    templates: list[Template]
    hosts: list[Host]
    grouped: bool = False  # whether the inventory has `control_plane` or `workers`
    profiles: dict[str, Profile] = field(default_factory=dict)  # by the type of a host, with "" for no type
    purpose: Purpose = "provision"  # also in `reset`, and in the playbooks that only read
    backup: str = ""  # `gpudeck_backup`, as an absolute path
    mends: bool = False  # `gpudeck_mend`; see `mends.py`
    until: str = ""  # `gpudeck_until`, unless that leaves nothing out
    later_templates: list[Template] = field(default_factory=list)  # those that it leaves out of `templates`
    is_slice: bool = False  # of an AWX job, so that `hosts` are only some of the inventory's
    has_gate: bool = True  # false in a restore, and for a role that runs alone
    balancer: str = ""  # HOST:PORT of the load balancer that `create` has made, which only the hosts can reach
    now: float = field(default_factory=time.time)  # by the controller's clock, when the run began
    bundled_defaults: Defaults | None = None  # where a bundle supplies the downloads
    # `Component.complete_goal` sets the next three.
    files: dict[str, str] = field(default_factory=dict)  # the text of files that the spec names, each under a `Key`
    nodes_become_ready: bool = True  # false where the pod network is left to the user
    joining_component: str = ""  # the one that makes nodes of the hosts, if the spec has it
    lookups: Lookups = field(init=False, repr=False)  # set before planning

    def host(self, name: str | None) -> Host:
        """The host of that name."""
        return next(host for host in self.hosts if host.name == name)

    @property
    def control_planes(self) -> list[Host]:
        """The control planes, also those outside --limit."""
        return [host for host in self.hosts if host.role == CONTROL_PLANE]

    @property
    def active(self) -> list[Host]:
        """The hosts that this run can change."""
        return [host for host in self.hosts if host.in_run and host.facts]

    def profile(self, host: Host) -> Profile:
        """What types give to a host."""
        return self.profiles.get(host.type) or {"types": [], "blocks": {}, "labels": {}, "initializers": []}

    def for_host(self, host: Host) -> Goal:
        """The goal with the blocks that a host's type puts in place of the Environment's."""
        own = copy.copy(self)
        own.spec = self.spec | self.profile(host)["blocks"]
        return own

    def without(self, names: Collection[str]) -> Goal:
        """The goal with these hosts left out of the run, as --limit would leave them out."""
        rest = copy.copy(self)
        rest.hosts = [replace(host, in_run=False) if host.name in names else host for host in self.hosts]
        return rest

    def version_on_nodes(self, component: str, like: Host | None = None) -> str | None:
        """The version of a component that the cluster's nodes run, or those of them that have the type of `like`.

        A new node gets this version where the spec names none.
        """
        nodes = (host for host in self.hosts if host.joined and (not like or host.type == like.type))
        return next(filter(None, (host.entry(component).get("version") for host in nodes)), None)
