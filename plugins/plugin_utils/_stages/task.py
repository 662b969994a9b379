"""What a stage is given: the Ansible task that it runs in, and the run's state."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ...module_utils._contract.steps import VerifiedFile
from .._ansible.console import Console
from .._ansible.remote import Remote
from .._ansible.settings import Settings, strongest
from .._ansible.task import AnsibleTask, TaskResult
from .._components.helm import helm_download
from .._fetch.downloads import Downloads
from .._fetch.fetch import Fetcher
from .._plan.goal import Goal
from .._spec.fields import Spec
from .state import RunState


@dataclass
class Task:
    """One stage of the run, on one host or once for all."""

    ansible: AnsibleTask
    run: RunState

    @property
    def host(self) -> str:
        """The host that the play is at. Under delegation, the task acts on another: `remote.name`."""
        return self.ansible.host

    @cached_property
    def remote(self) -> Remote:
        """The host that the task acts on."""
        return Remote(self.ansible)

    @cached_property
    def settings(self) -> Settings:
        """The `gpudeck_*` variables, with the state directory of the host that the task acts on."""
        settings = Settings.read(self.ansible, state_dir_of=self.remote.name)
        return replace(settings, dry_run=strongest(settings.dry_run, self.run.dry_run_mode))

    @property
    def console(self) -> Console:
        """For remarks of our own about the host that the task acts on. It is not for what scripts print."""
        return Console(self.remote.name, (), self.ansible.no_log)

    def variable(self, name: str) -> Any:
        """The value of an Ansible variable, or None."""
        return self.ansible.variable(name)

    def warn_of_target(self, warnings: Iterable[str]) -> None:
        """Add warnings that come from the host that the task acts on, each with that host's name."""
        self.run.warn(*(f"{self.remote.name}: {warning}" for warning in warnings))

    def fetcher(self, spec: Spec, *, from_bundle: bool = True) -> Fetcher:
        """What downloads for this run, through the spec's proxy or out of the user's bundle."""
        bundle = self.settings.bundle if from_bundle else None
        ca_bundle, quiet = self.settings.ca_bundle, self.ansible.no_log
        return Fetcher(self.run.store, ca_bundle=ca_bundle, proxy=spec["proxy"], bundle=bundle, quiet=quiet)

    def fetch_helm(self, goal: Goal, arch: str) -> VerifiedFile:
        """Helm's archive for an architecture, fetched and verified once in a run."""
        return Downloads(self.fetcher(goal.spec), goal.spec, self.settings.ca_bundle).fetch(
            helm_download(goal, arch), []
        )


def with_changes(changes: list[str]) -> TaskResult:
    """The result of a task that has made these changes, if any."""
    return {"changed": bool(changes), "changes": changes}


def skipped() -> TaskResult:
    """The result of a task that has nothing to do."""
    return {"skipped": True, "msg": "Nothing to do."}
