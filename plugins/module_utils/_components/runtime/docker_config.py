"""What we ask of Docker's daemon.json, beside the flags of its unit. dockerd refuses a setting that both give."""

from __future__ import annotations

import ipaddress
from collections.abc import Iterator
from pathlib import Path
from typing import TypedDict

from ..._contract.errors import ProvisionError
from ..._system.commands import host_and_path
from ..._system.system import System
from ..._system.toml import Values
from ..._system.unit_files import read_unit
from .programs import is_present
from .reader import Obstacle
from .settings import NVIDIA_RUNTIME, RuntimeSettings

USUAL_CONFIG = "/etc/docker/daemon.json"
CGROUP_KEY = ("exec-opts",)
NVIDIA_PATH_KEY = ("runtimes", "nvidia", "path")
_SYSTEMD_CGROUPS = "native.cgroupdriver=systemd"
_PACKAGES_FLAGS = {"H": ["fd://"]}  # what every package's unit gives
# The key of each flag that is not named as its key is.
_KEYS_OF_FLAGS = {
    **{name: f"{name}s" for name in ("host", "label", "feature", "exec-opt", "log-opt", "storage-opt")},
    "registry-mirror": "registry-mirrors",
    "insecure-registry": "insecure-registries",
    "H": "hosts",
    "D": "debug",
    "s": "storage-driver",
    "l": "log-level",
    "G": "group",
    "b": "bridge",
}


class RegistryConfig(TypedDict, total=False):
    """A part of `docker info`."""

    Mirrors: list[str] | None


class DockerRuntime(TypedDict, total=False):
    """A runtime that `docker info` lists."""

    path: str


class DockerInfo(TypedDict, total=False):
    """The fields of `docker info` that we read."""

    ServerVersion: str
    CgroupDriver: str
    CgroupVersion: str
    Runtimes: dict[str, DockerRuntime]
    DefaultRuntime: str
    RegistryConfig: RegistryConfig
    CDISpecDirs: list[str] | None  # empty while CDI is off; None or absent before Docker 25


class DaemonConfig:
    """The two places from which dockerd takes its settings."""

    def __init__(self, system: System) -> None:
        self._system = system
        self.unit = read_unit(system, "docker.service")
        self.by_flag: dict[str, list[str]] = {}  # under the keys that the file would have
        for flag, values in (self.unit.flags if self.unit.command else _PACKAGES_FLAGS).items():
            self.by_flag.setdefault(_KEYS_OF_FLAGS.get(flag, flag), []).extend(values)
        self.file: Path = system.path(self.by_flag.get("config-file", [USUAL_CONFIG])[-1])

    def our_values(self, settings: RuntimeSettings, in_file: Values, running: DockerInfo) -> Values:
        """The keys to set in the file, which has `in_file` now. Lists keep what others have put there."""
        values: Values = {}

        def add_to_list(name: str, item: str, instead_of: str) -> None:
            items = _list_in(in_file, name, self.file)
            if item not in items:
                items = [*(each for each in items if instead_of not in each), item]
            values[(name,)] = items

        # Under cgroup v2 that is Docker's default. Under v1 the service may only still run on a key that has gone.
        has_default = running.get("CgroupDriver") == "systemd" and running.get("CgroupVersion") != "1"
        if not has_default or "native.cgroupdriver=cgroupfs" in _list_in(in_file, "exec-opts", self.file):
            add_to_list("exec-opts", _SYSTEMD_CGROUPS, instead_of="native.cgroupdriver")
        if mirror := settings.get("registry"):
            add_to_list("registry-mirrors", mirror, instead_of=mirror)
            if mirror.startswith("http:"):
                add_to_list("insecure-registries", _registry_of(mirror), instead_of=mirror)
        if nvidia := settings.get("nvidia"):
            if not any(runtime.startswith("nvidia=") for runtime in self.by_flag.get("add-runtime", [])):
                theirs = in_file.get(NVIDIA_PATH_KEY)
                is_usable = isinstance(theirs, str) and is_present(self._system, theirs)
                values[NVIDIA_PATH_KEY] = theirs if is_usable else NVIDIA_RUNTIME
            if nvidia == "default":
                values[("default-runtime",)] = "nvidia"
            elif in_file.get(("default-runtime",)) == "nvidia":
                values[("default-runtime",)] = "runc"
        if settings.get("cdi"):
            values["features", "cdi"] = True
        return {key: value for key, value in values.items() if key[0] not in self.by_flag}

    def obstacles(self, settings: RuntimeSettings, in_file: Values) -> Iterator[Obstacle]:
        """The settings that both places give, and the flags that keep us from setting what we need."""
        unit = self.unit.command_file or "Docker's unit"
        if twice := sorted({key[0] for key in in_file} & self.by_flag.keys()):
            cause = f"{self.file} sets {', '.join(twice)}, which {unit} gives as a flag, and Docker refuses that."
            yield {"cause": cause, "remedy": "Keep it in one of the two."}
        for key, wanted in self._flags_to_have(settings).items():
            if key in self.by_flag:
                cause = f"{unit} gives dockerd {key} as a flag, so {self.file} cannot add {wanted}."
                yield {"cause": cause, "remedy": "Move that flag into that file, or give it this value."}

    def _flags_to_have(self, settings: RuntimeSettings) -> dict[str, str]:
        """What we need and no flag gives, by key."""
        options, mirror = self.by_flag.get("exec-opts", []), settings.get("registry") or ""
        is_default = self._system.path("/sys/fs/cgroup/cgroup.controllers").exists()
        lacking = {}
        if _SYSTEMD_CGROUPS not in options and (not is_default or "native.cgroupdriver=cgroupfs" in options):
            lacking["exec-opts"] = _SYSTEMD_CGROUPS
        if mirror and not has_mirror(self.by_flag.get("registry-mirrors", []), mirror):
            lacking["registry-mirrors"] = f"{mirror.partition(':')[0]}://{host_and_path(mirror)}"  # no password
        insecure = self.by_flag.get("insecure-registries", [])
        if mirror.startswith("http:") and not any(_covers(entry, _registry_of(mirror)) for entry in insecure):
            lacking["insecure-registries"] = _registry_of(mirror)
        if settings.get("nvidia") == "default" and self.by_flag.get("default-runtime", [])[-1:] != ["nvidia"]:
            lacking["default-runtime"] = "nvidia"
        if settings.get("cdi") and "cdi=false" in self.by_flag.get("features", []):
            lacking["features"] = "cdi=true"
        return lacking


def has_mirror(mirrors: list[str], mirror: str) -> bool:
    """Whether a list has a mirror. Docker ends each with a slash."""
    return mirror.rstrip("/") in (each.rstrip("/") for each in mirrors)


def _registry_of(mirror: str) -> str:
    return host_and_path(mirror).partition("/")[0]


def _covers(entry: str, registry: str) -> bool:
    """Whether an entry of the insecure registries, which is a name or a network, may stand for this one."""
    try:
        return ipaddress.ip_address(registry.partition(":")[0]) in ipaddress.ip_network(entry, strict=False)
    except ValueError:
        return "/" in entry or entry == registry  # only Docker knows which network a name lies in


def _list_in(in_file: Values, name: str, file: Path) -> list[str]:
    items = in_file.get((name,)) or []
    if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
        raise ProvisionError(f"{file}: `{name}` must be a list of strings")
    return items
