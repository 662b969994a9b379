"""Removing the packages that we added, for `reset`."""

from __future__ import annotations

from .._contract.ledger import PACKAGES_IN_STEP, UNFINISHED_PACKAGES
from .._system.apt import Apt
from .._system.first_boot import wait_for_cloud_init_and_package_locks
from .._system.machine import Machine
from .._system.os_release import uses_apt
from .._system.package_database import read_packages, was_interrupted
from . import package_records as records
from .packages import manager_class


def uninstall_packages(machine: Machine) -> None:
    """Remove the packages that we added, but for those that something else has come to need."""
    wait_for_cloud_init_and_package_locks(machine)
    packages = read_packages(machine)
    records.forget_absent_packages(machine, packages)
    ours = {name: packages[name] for name in machine.owned["packages"]}
    removed = manager_class(machine).remove_unneeded(machine, list(machine.owned["holds"]), ours)
    if removed:
        machine.changes.append(f"removed {len(removed)} packages")
    if kept := sorted(name for name in ours if name not in removed and ours[name].is_present):
        machine.warnings.append(f"Kept {', '.join(kept)}, which other packages need.")
    if uses_apt(machine) and (was_interrupted(machine) or UNFINISHED_PACKAGES.name in machine.ledger.notes):
        _configure_the_rest(machine)
    machine.flush()
    machine.owned["packages"], machine.owned["holds"] = {}, {}
    machine.set_note(UNFINISHED_PACKAGES, None)
    machine.set_note(PACKAGES_IN_STEP, None)


def _configure_the_rest(machine: Machine) -> None:
    """Finish the host's own packages that an installation of ours was upgrading when it was cut short."""
    Apt.configure_pending(machine)
    packages = read_packages(machine)
    ours = [name for name in machine.note(UNFINISHED_PACKAGES) or {} if name in packages]
    if damaged := [name for name in ours if packages[name].is_damaged]:
        machine.warnings.append(f"An upgrade was cut short. Run `apt-get install --reinstall {' '.join(damaged)}`.")
