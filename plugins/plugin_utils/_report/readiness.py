"""The one definition of Ready, for a host and for the Environment. docs/status.md explains each reason.

A host is Ready unless it has a `Fault`. `site` takes that from how far the run has come (`fault_of_run`), and `status`
from what it finds on the host (`fault_among`).
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Union, get_args

from ...module_utils._contract.templates import Row
from ...module_utils._contract.views import HostEntry
from .._checks.verdicts import CheckRow, failures_among
from .._plan.findings import Finding, FindingReason
from .shapes import Condition, HostReport
from .wording import first_few

ReadyReason = Literal["Provisioned", "Reset", "Restored", "Valid", "Verified"]
RunReason = Literal["Failed", "Unreachable", "RunStopped", "Pending", "Initializing", "Maintenance"]
UnreadyReason = Union[RunReason, FindingReason, Literal["NodesNotReady"]]

# Of all that is found on a host, the first in this order gives its reason.
GRAVITY: tuple[FindingReason, ...] = get_args(FindingReason)


@dataclass(frozen=True)
class Fault:
    """Why a host or the Environment is not Ready."""

    reason: UnreadyReason
    message: str
    template: str | None = None  # whose failure it is


NOT_READ = Fault("Failed", "The host was not read.")


@dataclass(frozen=True)
class Progress:
    """How far a run has brought one host."""

    failure: Fault | None  # with which the host dropped out
    errors: list[str]  # of the run as a whole
    steps_done: bool  # a plan was made, and the host has finished its steps
    rows: list[Row]
    initializing: list[str]  # its initializers that have not succeeded
    held_back: Sequence[Finding] = ()  # what the run has found, and leaves as it is
    maintenance: str = ""  # since when the host is in maintenance
    stop_cause: str = ""  # why a rollout has stopped
    why_pending: str = ""  # why the run leaves some work to a later run


def fault_of_run(progress: Progress) -> Fault | None:
    """The first thing that has kept a run from finishing a host."""
    if progress.failure:
        return progress.failure
    if progress.maintenance and progress.steps_done:
        return Fault("Maintenance", f"The host is in maintenance, since {progress.maintenance}.")
    if progress.errors:
        return Fault("RunStopped", progress.errors[0])
    if (
        progress.why_pending
        or not progress.steps_done
        or any(row["status"] in ("notRun", "wouldRun") for row in progress.rows)
    ):
        if progress.stop_cause:
            return Fault("RunStopped", f"The rollout has stopped: {progress.stop_cause}")
        return Fault("Pending", progress.why_pending or "Some work has not been done.")
    if progress.initializing:
        return Fault("Initializing", f"These initializers have not succeeded: {', '.join(progress.initializing)}.")
    return fault_among(progress.held_back)


def gravest_first(findings: Iterable[Finding]) -> list[Finding]:
    """Sort findings by their reasons. Those of one reason keep their order."""
    return sorted(findings, key=lambda finding: GRAVITY.index(finding.reason))


def fault_among(findings: Iterable[Finding]) -> Fault | None:
    """The gravest finding that is not tolerated."""
    for finding in gravest_first(findings):
        if not finding.tolerated:
            return Fault(finding.reason, f"{finding.message.rstrip('.')}.", finding.template or None)
    return None


def host_condition(fault: Fault | None, *, after_reset: bool = False, only_restored: bool = False) -> Condition:
    """A host's Ready condition."""
    if fault:
        return _unready(fault)
    if after_reset:
        return _ready("Reset", "What was installed has been removed.")
    if only_restored:
        return _ready("Restored", "The node works in the restored cluster. Nothing else was looked at.")
    return _ready("Provisioned", "The host is as the Environment describes it.")


def condition_after_checks(checks: list[CheckRow]) -> Condition:
    """A host's Ready condition in `verify`."""
    if failed := failures_among(checks):
        return _unready(Fault("ChecksFailed", "\n".join(failed)))
    return _ready("Verified", "No check has failed. Nothing else was looked at.")


def ready_condition(host: HostReport) -> Condition:
    """The Ready condition that a host has in the report."""
    return host["conditions"][0]


def is_ready(host: HostReport) -> bool:
    """Whether a host is Ready."""
    return ready_condition(host)["status"] == "True"


def is_amiss(host: HostReport) -> bool:
    """Whether a host keeps the Environment from being Ready. One in maintenance does not."""
    return not is_ready(host) and ready_condition(host)["reason"] != "Maintenance"


def has_failed(host: HostReport) -> bool:
    """Whether a host is not Ready because something failed on it, or because it gave no answer."""
    return ready_condition(host)["reason"] in ("Failed", "Unreachable")


def was_reset(host: HostReport) -> bool:
    """Whether `reset` has finished a host."""
    return ready_condition(host)["reason"] == "Reset"


def host_entry(name: str, host: HostReport) -> HostEntry:
    """A host as an Environment's `.status.hosts` lists it."""
    versions = {component: entry["version"] for component, entry in host["components"].items() if entry.get("version")}
    return {"name": name, "ready": is_ready(host), "reason": ready_condition(host)["reason"], "components": versions}


def environment_fault(errors: list[str], hosts: Mapping[str, HostReport]) -> Fault | None:
    """Why an Environment that could be read is not Ready. Hosts outside --limit do not count."""
    if errors:
        return Fault("Refused", errors[0])
    if unready := [name for name, host in hosts.items() if is_amiss(host)]:
        return Fault("NodesNotReady", f"Not ready: {first_few(unready)}.")
    return None


def environment_condition(errors: list[str], hosts: Mapping[str, HostReport], inventory_size: int) -> Condition:
    """The Environment's Ready condition."""
    if fault := environment_fault(errors, hosts):
        return _unready(fault)
    if not hosts:
        return _ready("Valid", "No host was read.")
    which = "Every host within --limit" if len(hosts) < inventory_size else "Every host"
    if not all(map(is_ready, hosts.values())):
        which += " that is not in maintenance"
    return _ready("Provisioned", f"{which} is as the Environment describes it.")


def workloads_condition(unhealthy: list[str]) -> Condition:
    """The Environment's condition WorkloadsReady, on which its Ready does not depend."""
    if unhealthy:
        message = f"Not ready: {first_few(unhealthy)}."
        return {"type": "WorkloadsReady", "status": "False", "reason": "NotReady", "message": message}
    message = "Everything that was applied is there."
    return {"type": "WorkloadsReady", "status": "True", "reason": "Ready", "message": message}


def _ready(reason: ReadyReason, message: str) -> Condition:
    return {"type": "Ready", "status": "True", "reason": reason, "message": message}


def _unready(fault: Fault) -> Condition:
    return {"type": "Ready", "status": "False", "reason": fault.reason, "message": fault.message}
