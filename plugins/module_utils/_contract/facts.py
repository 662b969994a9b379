"""The probe: the one call in which a host says everything that the planner needs to know."""

from __future__ import annotations

from typing import Any, TypedDict

from .gpus import GpuSummary
from .ledger import ComponentEntry, Timing
from .templates import Forecast, ForecastRequest, RecordStatus
from .wire import Call


class SystemFacts(TypedDict):
    """The operating system, and the host's name and address."""

    id: str  # this and the next two are from /etc/os-release
    version: str
    codename: str
    arch: str
    kernel: str
    nodeName: str
    address: str | None
    root: bool
    systemd: bool
    cgroupV2: bool


class Volume(TypedDict):
    """The file system that a folder is on."""

    device: int
    free: int  # bytes that root can use; none where no further file can be made
    readOnly: bool


class PackageFacts(TypedDict):
    """The state of the host's packages, and of what their installation needs."""

    unreadable: str | None  # why the package database cannot be read
    busy: bool  # cloud-init or a package manager is at work
    interrupted: bool  # dpkg has not ended in order
    unconfigured: dict[str, str]  # the state of each package that is installed only in part
    versions: dict[str, str]  # of those in the ledger that are fully installed
    owned: dict[str, str]  # this and the next are from the ledger, where each package names its component
    ourHolds: dict[str, str]
    held: list[str]  # installed packages, whoever holds them
    barred: list[str]  # under apt, held packages that are not installed; under dnf, patterns that its config excludes
    volumes: dict[str, Volume]  # by the folders that an installation writes to


class LastRun(TypedDict, total=False):
    """When a template last ran on a host, and how that ended."""

    status: RecordStatus
    startedAt: float
    finishedAt: float
    seconds: float
    log: str
    cause: str
    tail: list[str]


class History(TypedDict):
    """The last run of each component and template, by name."""

    components: dict[str, Timing]
    templates: dict[str, LastRun]


class Facts(TypedDict, total=False):
    """The probe's answer. The controller keeps an empty one for a host that has not answered."""

    system: SystemFacts
    gpu: bool
    templates: Forecast | None  # None where the Environment has no template
    clock: float  # the host's time at the end of the probe, in seconds since 1970
    clockAhead: float  # of the controller's, which fills this in
    history: History  # only where it was asked for
    gpus: GpuSummary | None  # only with the history

    # The rest is there only where the components were asked about, and the probe ran as root.
    joined: bool  # whether the host is a node of a cluster that has several hosts, or may get them
    components: dict[str, ComponentEntry]  # as the ledger has them
    notes: dict[str, Any]  # the ledger's; read one with its `Key`
    driverVersion: str  # that the kernel has loaded, if any
    altered: list[str]  # the components with a file that is no longer as we wrote it
    downloads: dict[str, str]  # the version of each release or build that is in place
    packages: dict[str, str]  # the version of each installed package that was asked about
    packageState: PackageFacts  # this and the next are absent from facts that the controller makes up
    packageComplaint: str | None  # why the package manager would refuse any installation
    byComponent: dict[str, Any]  # each component's own facts; read them with its `FactReader`


class ProbeRequest(TypedDict):
    """What the controller wants to know of a host."""

    stateDir: str | None
    address: str | None  # `gpudeck_node_address`
    reachedAt: str  # the name or address that the controller connects to
    questions: dict[str, Any] | None  # by component; None asks nothing about the components
    packages: list[str]
    templates: ForecastRequest | None
    history: bool


PROBE: Call[ProbeRequest, Facts] = Call("probe", "probe")
