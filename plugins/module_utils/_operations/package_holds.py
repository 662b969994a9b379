"""Holding packages, which keeps the host's own upgrades away from them. Only apt has holds."""

from __future__ import annotations

from dataclasses import dataclass

from .._system.apt import Apt
from .._system.first_boot import wait_for_cloud_init_and_package_locks
from .._system.machine import Machine
from .._system.os_release import uses_apt
from .._system.package_database import read_packages
from .operation import NothingToTry


@dataclass(frozen=True)
class HoldPackages(NothingToTry):
    """Hold installed packages of ours that have lost their holds, or never got them."""

    names: list[str]

    def apply(self, machine: Machine) -> None:
        wait_for_cloud_init_and_package_locks(machine)
        packages = read_packages(machine)
        names = [name for name in self.names if name in packages and packages[name].is_present]
        hold_packages(machine, names)
        if changed := [name for name in names if not packages[name].held]:
            machine.changes.append(f"held {', '.join(changed)}")


def hold_packages(machine: Machine, names: list[str]) -> None:
    """Hold packages under apt, and enter the holds in the ledger first."""
    if names and uses_apt(machine):
        for name in names:
            machine.owned["holds"].setdefault(name, machine.component)
        machine.save_ledger()
        Apt.hold(machine, names)
