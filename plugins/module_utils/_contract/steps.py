"""The calls that carry out a planned step on a host, for real or as a dry run."""

from __future__ import annotations

from typing import Any, TypedDict, Union, final

from .ledger import ComponentEntry
from .wire import Call


class ChartAddress(TypedDict):
    """Where a Helm chart is fetched from."""

    repo: str  # empty where `name` is a URL
    name: str
    version: str  # empty for the newest


@final
class Download(TypedDict, total=False):
    """A file that the planner wants on a host. It has one of `url`, `key`, `file` and `chart`."""

    url: str
    checksum: str | None  # that the spec gives for the URL
    checksumUrl: str  # where upstream publishes the URL's checksum
    key: str  # a repository's signing key: a URL, or a path on the controller
    file: str  # a path on the controller
    chart: ChartAddress


class Origin(TypedDict):
    """Where a host can fetch a file itself. It holds no credentials."""

    url: str
    proxy: str  # empty for none
    size: int


class _VerifiedFile(TypedDict):
    name: str  # for messages
    path: str  # on the controller, and on the host once it has been sent there
    digest: str


@final
class VerifiedFile(_VerifiedFile, total=False):
    """A download that the controller has fetched and verified."""

    origin: Origin  # only with `gpudeck_fetch_on_hosts`


class FetchRequest(TypedDict):
    """Files for a host to fetch, each from its `origin` to its `path`."""

    files: list[VerifiedFile]
    authorities: str  # further ones to trust, in PEM form


# The controller replaces each `Download` of a plan by a `VerifiedFile` before it changes any host.
File = Union[Download, VerifiedFile]


class EncodedOperation(TypedDict):
    """An `Operation` as JSON."""

    operation: str
    file: str  # that defines it, as a dotted name within module_utils
    arguments: dict[str, Any]


class Diff(TypedDict):
    """A change to a file, as Ansible's --diff takes it."""

    before_header: str
    before: str
    after_header: str
    after: str


class RebootRequest(TypedDict):
    """An operation's request for a reboot, after which the step goes on."""

    purpose: str  # completes "rebooting ..."
    boot: str  # the id of the boot that has to end


class StepRequest(TypedDict):
    """Operations to carry out in order."""

    stateDir: str | None
    component: str  # which the ledger names as the owner of the changes
    operations: list[EncodedOperation]
    diff: bool


class StepAnswer(TypedDict):
    """What the operations did."""

    changes: list[str]
    warnings: list[str]
    diffs: list[Diff]
    components: dict[str, ComponentEntry]
    reboot: RebootRequest | None  # if set, the operations after `RebootIfAsked` have not run
    forController: dict[str, Any]  # read with a `Key`; it is used at once, and never stored
    forLaterSteps: dict[str, Any]  # read with a `Key`; the controller keeps it until the run ends


class StepToTry(TypedDict):
    """One step of a dry run."""

    component: str
    summary: str
    operations: list[EncodedOperation]
    becomes: ComponentEntry  # what the planner knows of the component's new entry
    afterTemplates: bool  # a template would run first, and may cure what fails now


class DryRunRequest(TypedDict):
    """All of a host's steps, to be tried in order without changing the host."""

    stateDir: str | None
    steps: list[StepToTry]
    diff: bool


class UntriedWork(TypedDict):
    """Something of which a dry run cannot say whether it would work."""

    what: str
    why: str


class DryRunAnswer(TypedDict):
    """What the steps would do."""

    restarts: list[list[str]]  # the services that each step would restart, up to the first step that would fail
    untried: list[UntriedWork]
    warnings: list[str]
    error: str | None
    found: dict[str, str | None]  # the version that each component has now, whoever installed it
    components: dict[str, ComponentEntry]  # as the ledger would have them afterwards
    diffs: list[Diff]


FETCH_FILES: Call[FetchRequest, list[str]] = Call("fetch", "fetch")  # says for each why it failed, or nothing
APPLY_STEP: Call[StepRequest, StepAnswer] = Call("converge", "apply")
TRY_STEPS: Call[DryRunRequest, DryRunAnswer] = Call("dry_run", "dry-run")
