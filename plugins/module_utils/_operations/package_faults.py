"""Dealing with an installation of packages that fails, or that an earlier run left unfinished."""

from __future__ import annotations

from .._contract.errors import ProvisionError
from .._system.machine import Machine
from .._system.package_database import configured_versions, read_packages
from .._system.package_manager import PackageManager
from .._system.system import System


def are_in_place(chosen: dict[str, str | None], installed: dict[str, str]) -> bool:
    """Whether each chosen package is installed, in its chosen version if it has one."""
    return all(name in installed and version in (None, installed[name]) for name, version in chosen.items())


def install_despite_others(
    machine: Machine, manager: PackageManager, chosen: dict[str, str | None], arrivals: list[str]
) -> None:
    """Install packages, and only warn if apt fails on one that somebody else has left unfinished."""
    try:
        manager.install(chosen)
    except ProvisionError:
        packages = read_packages(machine)
        installed = configured_versions(packages)
        damaged = [name for name, status in packages.items() if status.is_damaged]
        if not (damaged and are_in_place({**dict.fromkeys(arrivals), **chosen}, installed)):
            raise
        machine.warnings.append(
            f"apt could not set up {', '.join(damaged)}, which this run did not install. "
            "Run `dpkg --configure -a` to see why."
        )


def install_again(machine: Machine, manager: PackageManager, earlier: dict[str, str]) -> None:
    """Install anew those of these packages that have stayed as they were.

    They count as installed, but rpm flushes no file, and neither manager what a package's script has written.
    """
    now = configured_versions(read_packages(machine)) if earlier else {}
    if not (doubtful := {name: version for name, version in earlier.items() if now.get(name) == version}):
        return
    try:
        manager.reinstall(doubtful)
    except ProvisionError as error:
        if not are_in_place({**doubtful}, configured_versions(read_packages(machine))):
            raise
        machine.warnings.append(f"An installation was cut short, and could not be repeated: {error}")


def put_back(system: System, manager: PackageManager, before: dict[str, str]) -> str:
    """After a failure, install the earlier version of each package that has changed. Return a line on how that went."""
    manager.undo_show_family()
    now = configured_versions(read_packages(system))
    if not (earlier := {name: version for name, version in before.items() if now.get(name) != version}):
        return ""
    try:
        manager.install(earlier)
    except ProvisionError:
        return f"The earlier versions of {', '.join(earlier)} could not be put back."
    return "The earlier packages are back in place."
