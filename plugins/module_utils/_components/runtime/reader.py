"""What the probe and the operations can ask of any container runtime."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import Protocol, TypedDict

from ..._contract.versions import upstream_version
from ..._system.system import System
from .settings import RuntimeSettings


class Obstacle(TypedDict):
    """Something on the host that would make setting up the runtime fail, and that only its owner can put right."""

    cause: str
    remedy: str


class RuntimeState(TypedDict, total=False):
    """How a runtime's service and config compare with what the components need."""

    serving: bool
    unmet: list[str]  # the components whose settings are not in effect
    # Further differences, in words. The first release left hosts as settled with these, and a mend needs a restart.
    drift: list[str]
    configVersion: int  # of containerd's main file; absent for other runtimes, and where the config cannot be read
    proxyDigest: str  # of the file with Docker's proxy variables, or empty where there is none
    hasWebSocketsOff: bool  # on Docker: the kubelet's unit turns `WEBSOCKETS_GATE` off


class ConfigLeftovers(TypedDict, total=False):
    """What a config has that fails only some Environments. A key is absent where there is nothing."""

    lostProgram: str  # the program that containers are to be started with, if it is not there
    cniConfigFolder: str  # where containerd looks for a network's config, if not in the usual folder
    retiredSettings: dict[str, int]  # of daemon.json, each with the first major of Docker that refuses it


class RuntimeReader(Protocol):
    """Asks one kind of runtime about itself. Nothing here changes the host."""

    program: str  # the runtime counts as installed if this is
    helpers: tuple[str, ...] = ()  # the programs that it looks for on the path

    def binary_version(self, system: System) -> str:
        """The version of the installed program, or empty where there is none."""
        return upstream_version(system.output(self.program, "--version") or "")

    @abstractmethod
    def running_version(self, system: System) -> str:
        """The version that the service runs, or empty where it does not answer."""

    @abstractmethod
    def state(self, system: System, needs: Mapping[str, RuntimeSettings], version: str) -> RuntimeState:
        """Compare the runtime with each component's settings and its program's `version`. Raise if it cannot tell."""

    @abstractmethod
    def obstacles(self, system: System, settings: RuntimeSettings) -> Iterator[Obstacle]:
        """Say what stands in the way of these settings, from files alone. Raise if one of them cannot be read."""

    @abstractmethod
    def rejection(self, system: System) -> str:
        """The installed program's error about its config, or empty if it accepts it or we can put that right."""

    def leftovers(self, system: System) -> ConfigLeftovers:
        """Say what else its config files have that may be in the way. Raise if one of them cannot be read."""
        return {}

    def config_version(self, system: System) -> int | None:
        """The version of the config's format, for a runtime that has such versions."""
        return None

    def is_stale(self, system: System) -> bool:
        """Whether the service runs another version than the installed program's."""
        return self.running_version(system) != self.binary_version(system)

    def version_drift(self, running: str, installed: str) -> list[str]:
        """For `drift`: that the service runs another version, if it does."""
        return [f"{self.program} runs {running}, but {installed} is installed"] if running != installed else []


def masked_unit(file: str | None) -> Obstacle:
    """The obstacle of a unit that this file masks."""
    name = str(file).rpartition("/")[2]
    return {"cause": f"{name} is masked by {file}.", "remedy": f"Run `systemctl unmask {name}`."}
