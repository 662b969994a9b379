"""What a check is given, and what it says."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, TypedDict, get_args

from ...module_utils._contract.gpus import Gpu, GpuReading
from ...module_utils._programs.gpu_pods import PodResult
from .._spec.fields import ChecksSpec

Status = Literal["failed", "warned", "skipped", "passed"]
GRAVEST_FIRST: tuple[Status, ...] = get_args(Status)
AMISS: tuple[Status, ...] = ("failed", "warned")
DEFAULT_TIMEOUT = 60

RESET = "Reset the GPU, or reboot."
REPLACE = "Have the GPU replaced."


@dataclass(frozen=True)
class Subject:
    """One host, to be judged."""

    reading: GpuReading
    settings: ChecksSpec
    type: str = ""  # its own EnvironmentType
    pods: Mapping[str, PodResult] = field(default_factory=dict)  # of the active checks that it was to get, by name

    @property
    def is_gpu_host(self) -> bool:
        """Whether it has a GPU, or anything says that it should."""
        reading = self.reading
        return bool(reading["gpus"] or reading["onBus"] or self.settings.get("gpuCount", reading["hasProgram"]))

    @property
    def answering(self) -> list[Gpu]:
        """The GPUs that give their values."""
        return [gpu for gpu in self.reading["gpus"] if not gpu["complaint"]]


@dataclass(frozen=True)
class Verdict:
    """What a check has found on one GPU, or on the host as a whole."""

    status: Status
    found: str
    remedy: str = ""
    address: str = ""  # of the GPU


class CheckRow(TypedDict):
    """One check of one host, in the report."""

    name: str
    status: Status
    message: str
    gpus: list[str]  # the addresses of those for which it has failed or warned


class GpuRow(TypedDict):
    """One GPU of one host, in the report."""

    index: int | None  # None where nvidia-smi does not list it
    address: str
    model: str
    status: Status


def failures_among(checks: Iterable[CheckRow]) -> list[str]:
    """A line for each check that has failed."""
    return [f"{row['name']}: {row['message']}" for row in checks if row["status"] == "failed"]


def is_unsupported(value: str) -> bool:
    """Whether a value of nvidia-smi is missing, or says that the GPU has no such thing."""
    text = value.lower().strip("[]")
    return text in ("", "n/a", "not supported") or "deprecated" in text


def unknown(what: str, value: str) -> Verdict:
    """The verdict for a value that is neither a good one nor a bad one."""
    if is_unsupported(value):
        return Verdict("skipped", f"{what} is not reported")
    return Verdict("warned", f"{what} reads {value[:80]!r}", "See `nvidia-smi -q`.")
