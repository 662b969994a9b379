"""The operations of `reset` that hold for every component: undoing the ledger, and clearing the state directory."""

from __future__ import annotations

import contextlib
import shutil
from dataclasses import dataclass
from pathlib import Path

from .._contract.ledger import REMOVING, inputs_note
from .._system.ledger import TEMPLATES_FOLDER
from .._system.machine import Machine
from .operation import NothingToTry
from .package_removal import uninstall_packages


@dataclass(frozen=True)
class RemoveOwned(NothingToTry):
    """Remove the group memberships, settings, files, packages and folders that the ledger says are ours.

    Run again after a failure, it removes what is left. `REMOVING` stays noted until the ledger is emptied.
    """

    def apply(self, machine: Machine) -> None:
        if any(machine.owned.values()):
            for component in machine.ledger.components:  # should `site` come before the next `reset`
                machine.set_note(inputs_note(component), None)
            machine.set_note(REMOVING, True)
        for group, user in machine.owned["groups"].items():
            machine.output("gpasswd", "--delete", user, group)
        for path, settings in list(machine.owned["settings"].items()):
            machine.tidy(Path(path).parent)
            if Path(path).exists():
                for owner in {setting["owner"] for setting in settings["keys"].values()}:
                    machine.edit(Path(path), owner, {}, prune=True)
        for path in list(machine.owned["files"]):
            machine.remove(Path(path))
        if machine.owned["packages"] or machine.owned["holds"]:
            uninstall_packages(machine)
        for folder in sorted(machine.owned["folders"], reverse=True):
            with contextlib.suppress(OSError):  # others have put something there
                Path(folder).rmdir()
        if machine.note(REMOVING):
            machine.run("systemctl", "daemon-reload")


@dataclass(frozen=True)
class ClearState(NothingToTry):
    """Empty the ledger, and delete unfinished builds and the templates' records."""

    def apply(self, machine: Machine) -> None:
        for folder in [*machine.state_dir.glob("build-*"), *machine.state_dir.glob("compiler")]:
            shutil.rmtree(folder)
        if (machine.state_dir / TEMPLATES_FOLDER).exists():
            shutil.rmtree(machine.state_dir / TEMPLATES_FOLDER)
            machine.changes.append("cleared the templates' records")
        machine.flush()
        machine.ledger.clear()
