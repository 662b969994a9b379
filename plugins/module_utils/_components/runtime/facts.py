"""The runtime's part of the probe: which runtime a host has, and whether it is as the components need it."""

from __future__ import annotations

import contextlib
import posixpath
from collections.abc import Iterator
from typing import TypedDict, cast

from ..._contract.errors import ProvisionError
from ..._system.fact_reader import FactReader
from ..._system.ledger import Ledger
from ..._system.system import System
from ..._system.unit_files import Unit, is_disabled, read_unit
from .containerd_facts import ContainerdReader
from .crio_facts import CrioReader
from .docker_facts import DockerReader
from .programs import PACKAGE_FOLDERS, OtherCopy, is_present, other_copies, shadows
from .reader import ConfigLeftovers, Obstacle, RuntimeReader, RuntimeState, masked_unit
from .settings import PAUSE_NOTE, RUNTIME_NOTE, RuntimeName, RuntimeSettings

# In the order in which they are looked for. Docker brings a containerd of its own, so it comes first.
READERS: dict[RuntimeName, RuntimeReader] = {
    "docker": DockerReader(),
    "crio": CrioReader(),
    "containerd": ContainerdReader(),
}


class RuntimeQuestion(TypedDict):
    """Which runtime to read, and what to compare it with."""

    name: RuntimeName | None  # None leaves it to the ledger, and then to what is installed
    needs: dict[str, RuntimeSettings]  # by component


class Leftovers(TypedDict, total=False):
    """What earlier installations have left that matters to the runtime. A key is absent where there is nothing."""

    obstacles: dict[str, list[Obstacle]]  # by the component that they would fail
    rejection: str  # the installed program's error about its config
    otherCopies: list[OtherCopy]
    hiddenHelpers: list[str]  # files that come before the packages' helpers on the path
    hasNoUnit: bool
    isDisabled: bool  # its service does not start at a boot
    isAbsent: bool  # the runtime itself is not installed


class RuntimeFacts(RuntimeState, Leftovers, ConfigLeftovers):
    """The runtime that a host has."""

    name: RuntimeName
    version: str  # of the installed program


def runtime_in_ledger(ledger: Ledger) -> RuntimeName | None:
    """The runtime that we installed, or else the one that the node's kubelet uses."""
    installed = cast("RuntimeName | None", ledger.components.get("runtime", {}).get("name"))
    return installed or RUNTIME_NOTE.of(ledger.notes)


def installed_runtime(system: System, ledger: Ledger, name: RuntimeName | None) -> RuntimeName | None:
    """The runtime of that name, or else the one that the host uses, if it is installed."""
    expected = name or runtime_in_ledger(ledger)
    candidates = [expected] if expected else list(READERS)
    return next((each for each in candidates if system.has_program(READERS[each].program)), None)


def needs_of(question: RuntimeQuestion, ledger: Ledger) -> dict[str, RuntimeSettings]:
    """Each component's settings, with what only the host knows."""
    return {component: _with_noted_pause(settings, ledger) for component, settings in question["needs"].items()}


def read_runtime(system: System, ledger: Ledger, question: RuntimeQuestion) -> RuntimeFacts | None:
    """Read the runtime's facts. Return None where there is no runtime, and the spec names none."""
    installed, needs = installed_runtime(system, ledger, question["name"]), needs_of(question, ledger)
    if not (name := installed or question["name"]):
        return None
    reader = READERS[name]
    version = reader.binary_version(system) if installed else ""
    facts: RuntimeFacts = {"name": name, "version": version, "serving": False, "unmet": list(needs)}
    if not installed:
        facts["isAbsent"] = True
    else:
        with contextlib.suppress(ProvisionError):  # its config cannot be read, and `_add_obstacles` says why
            facts = {**facts, **reader.state(system, needs, version)}
    if not facts.get("drift"):
        facts.pop("drift", None)
    if needs:
        unit = read_unit(system, f"{name}.service")
        _add_programs(system, facts, unit)
        _add_obstacles(system, facts, unit, needs)
        with contextlib.suppress(ProvisionError):
            facts = {**facts, **reader.leftovers(system)}
    return facts


def _add_programs(system: System, facts: RuntimeFacts, unit: Unit) -> None:
    reader = READERS[facts["name"]]
    if copies := other_copies(system, reader.program, unit):
        facts["otherCopies"] = copies
    if helpers := shadows(system, *reader.helpers):
        facts["hiddenHelpers"] = helpers
    if not unit.file:
        facts["hasNoUnit"] = True
    if is_disabled(system, f"{facts['name']}.service", unit):
        facts["isDisabled"] = True


def _add_obstacles(system: System, facts: RuntimeFacts, unit: Unit, needs: dict[str, RuntimeSettings]) -> None:
    """Add what would make the runtime's setup fail. One that already works as wanted has only its unit checked."""
    reader = READERS[facts["name"]]
    is_well = facts["serving"] and not facts["unmet"] and not facts.get("drift")
    obstacles = {component: list(_obstacles_in_unit(system, unit)) for component in needs}
    if not is_well:
        try:
            for component, settings in needs.items():
                obstacles[component] += reader.obstacles(system, settings)
            if config_version := reader.config_version(system):
                facts["configVersion"] = config_version
            if not facts.get("isAbsent") and (rejection := reader.rejection(system)):
                facts["rejection"] = rejection
        except ProvisionError as error:
            for found in obstacles.values():
                found.append({"cause": f"{error}.", "remedy": "Mend or remove that file."})
    if any(obstacles.values()):
        facts["obstacles"] = obstacles


def _obstacles_in_unit(system: System, unit: Unit) -> Iterator[Obstacle]:
    if unit.is_masked:
        yield masked_unit(unit.file)
    for program in unit.command[:1]:
        if posixpath.dirname(program) not in ("", *PACKAGE_FOLDERS) and not is_present(system, program):
            cause = f"{unit.command_file} starts {program}, which is not there."
            yield {"cause": cause, "remedy": "Remove that file, and run `systemctl daemon-reload`."}


def _with_noted_pause(settings: RuntimeSettings, ledger: Ledger) -> RuntimeSettings:
    return settings | {"pause": PAUSE_NOTE.of(ledger.notes)} if settings.get("pauseFromNote") else settings


FACTS = FactReader("runtime", read_runtime)
