"""The unit of work on a host. The planner builds operations, and a host runs them."""

from __future__ import annotations

import importlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from .._contract.errors import ProvisionError
from .._contract.steps import EncodedOperation, File, VerifiedFile
from .._system.dry_machine import DryMachine
from .._system.files import file_digest
from .._system.machine import Machine

_PACKAGE = __name__.removesuffix("_operations.operation")  # module_utils has another name on a host
# Every class of operation that has been imported, by its name, which is also its name on the wire.
OPERATIONS: dict[str, type[Operation]] = {}


class Operation(ABC):
    """One piece of work that is safe to repeat.

    Each kind is a frozen dataclass. Its fields hold only what JSON can: text, numbers, lists and TypedDicts.
    """

    def __init_subclass__(cls) -> None:
        if OPERATIONS.setdefault(cls.__name__, cls) is not cls:
            raise TypeError(f"Two operations are called {cls.__name__}.")

    @abstractmethod
    def apply(self, machine: Machine) -> None:
        """Do the work, or raise a `ProvisionError` that says why it failed."""

    @abstractmethod
    def dry_run(self, machine: DryMachine) -> None:
        """Find out whether `apply` would work, without changing the host. Raise `Untried` where nobody can tell."""

    # The controller calls the rest.

    def images(self) -> list[str]:
        """The container images that this operation has the cluster pull, for a bundle's list."""
        return []

    def given(self, from_earlier_steps: Mapping[str, Any]) -> Operation:
        """This operation, filled in with what it needs from `Machine.tell_later_steps`."""
        return self

    def only_after(self) -> tuple[str, str] | None:
        """A host and the name of a step, if this operation is to be left out unless that host has done that step."""
        return None


class NothingToTry(Operation):
    """An operation that a dry run passes over: it only waits or verifies, or its step's summary says it all."""

    def dry_run(self, machine: DryMachine) -> None:
        """Do nothing."""


@dataclass(frozen=True)
class FileOperation(Operation):
    """An operation that needs files from the controller. `files` names its downloads."""

    files: Mapping[str, File]
    dry_run_needs_files: ClassVar[bool] = False

    def file(self, label: str) -> VerifiedFile:
        """One of `files`, once the controller has fetched it."""
        file = self.files[label]
        if "digest" not in file:
            raise TypeError(f"The download {label} has not been fetched.")
        return file

    def received(self, label: str) -> Path:
        """The path of one of `files`, checked once more now that it has arrived."""
        file = self.file(label)
        if file_digest(Path(file["path"])) != file["digest"]:
            raise ProvisionError(f"{file['name']} was damaged on its way to the host. Run again to send it anew.")
        return Path(file["path"])


def encode(operation: Operation) -> EncodedOperation:
    """Turn an operation into JSON."""
    kind = type(operation)
    return {
        "operation": kind.__name__,
        "file": kind.__module__.removeprefix(_PACKAGE),
        "arguments": dict(vars(operation)),
    }


def decode(encoded: EncodedOperation) -> Operation:
    """Undo `encode`. A host imports only the operations that it is sent."""
    if encoded["operation"] not in OPERATIONS:
        importlib.import_module(_PACKAGE + encoded["file"])
    return OPERATIONS[encoded["operation"]](**encoded["arguments"])
