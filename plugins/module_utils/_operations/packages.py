"""Installing packages from signed repositories."""

from __future__ import annotations

import dataclasses
import fnmatch
import platform
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .._contract.errors import CertainFailure, ProvisionError
from .._contract.ledger import UNFINISHED_PACKAGES
from .._contract.versions import satisfies, upstream_version
from .._system.apt import Apt
from .._system.commands import PATH
from .._system.compiler import kernel_compiler
from .._system.dnf import Dnf
from .._system.dry_machine import DryMachine, Untried
from .._system.first_boot import wait_for_cloud_init_and_package_locks
from .._system.machine import Machine
from .._system.os_release import uses_apt
from .._system.package_database import PackageStatus, configured_versions, read_packages
from .._system.package_manager import ManagerSetup, PackageFamily, PackageManager, PackageSource, SourceLabel
from .._system.system import System
from . import package_records as records
from .operation import FileOperation
from .package_faults import are_in_place, install_again, install_despite_others, put_back
from .package_holds import hold_packages


@dataclass(frozen=True)
class InstallPackages(FileOperation):
    """Install the packages `names`. `files` has the signing key of each source that needs one.

    In a name, the host puts its kernel's release for `@KERNEL@`, and that kernel's gcc for `@KERNEL_GCC@`.

    With `hold`, the packages share one version and are kept at it. That version is `pin`, else the one that is
    installed, else `default`. A name may then be `A|B`, for whichever of the two has that version.

    The ledger names the packages as ours and as unfinished before the first is unpacked. So an installation that was
    cut short is done again, whatever the package manager says of it.
    """

    names: list[str]
    sources: dict[SourceLabel, PackageSource]
    proxy: dict[str, str]
    hold: bool = False
    pin: str | None = None
    default: str | None = None
    family: PackageFamily | None = None  # dependencies that must have that version too
    also: Sequence[str] = ()  # these come in their newest versions, where the repository has them
    replaces: Sequence[str] = ()  # patterns of the only packages that may be removed to make room
    dormant_repository: str | None = None  # one of the host's own that is off, and has some of the packages
    download_only: bool = False
    removable: bool = True  # whether `reset` removes the packages
    # For the preflight.
    rivals: Sequence[str] = ()  # packages that are sure to be removed to make room
    megabytes: int = 10  # the least that the packages take on the disk

    dry_run_needs_files = True

    def search_path(self, machine: Machine) -> str:
        """The PATH of the packages' installation scripts."""
        return PATH

    def verify(self, machine: Machine) -> None:
        """Raise if the packages are installed but useless. The earlier versions are then put back."""

    def companions(self, manager: PackageManager, staying: dict[str, str], version: str) -> dict[str, str]:
        """Which of the other installed packages are to move to the held `version` too, each with its own version."""
        return {}

    def apply(self, machine: Machine) -> None:
        wanted = self.for_kernel(machine, platform.release())
        if wanted._is_done(machine, configured_versions(read_packages(machine))):
            return
        wait_for_cloud_init_and_package_locks(machine)
        before = read_packages(machine)
        with tempfile.TemporaryDirectory(prefix="gpudeck-") as folder:
            manager = self._manager(machine, Path(folder), self.search_path(machine))
            chosen = wanted._prepare(machine, manager, before)
            if not self.download_only:
                wanted._install(machine, manager, chosen, before)
                return
            try:
                manager.install(chosen, download_only=True)
            finally:
                manager.undo_show_family()

    def dry_run(self, machine: DryMachine) -> None:
        """Let the package manager choose the versions, with its lists and caches in the scratch folder."""
        wanted = self.for_kernel(machine, machine.kernel_release or platform.release())
        before = read_packages(machine)
        if self.download_only or wanted._is_done(machine, configured_versions(before)):
            return
        repositories = [name for name in machine.packages if name.endswith("-release")]
        with tempfile.TemporaryDirectory(prefix="gpudeck-") as folder:
            try:
                chosen = wanted._prepare(machine, self._manager(machine, Path(folder), PATH, machine.scratch), before)
            except ProvisionError as error:
                if repositories and not isinstance(error, CertainFailure):
                    raise Untried(", ".join(wanted.names), f"{repositories[0]} is not installed yet") from None
                if _damaged_of_other_components(machine, before) and not isinstance(error, CertainFailure):
                    raise Untried(", ".join(wanted.names), "an earlier installation is unfinished") from None
                raise
        machine.packages += chosen
        if self.hold:
            machine.chosen_versions[machine.component] = upstream_version(str(next(iter(chosen.values()))))

    def every_name(self) -> list[str]:
        """The names of all packages that this asks for, with both sides of each `A|B`, and no kernel's release."""
        return [each.partition("-uname-r = ")[0] for name in (*self.names, *self.also) for each in name.split("|")]

    def for_kernel(self, system: System, release: str) -> InstallPackages:
        """This operation with a kernel's release and compiler filled into the names."""

        def filled(name: str) -> str:
            name = name.replace("@KERNEL@", release).replace("@KERNEL_GCC@", kernel_compiler(system))
            return re.sub(r"^kernel(-devel-matched-.*)\+(\w+)$", r"kernel-\2\1", name)  # a flavour, such as +64k

        return dataclasses.replace(self, names=list(map(filled, self.names)), also=list(map(filled, self.also)))

    def is_met(self, installed: dict[str, str]) -> bool:
        """Whether the installed packages are already what is asked for."""
        present = self._present_versions(installed)
        in_step = not self.hold or len({upstream_version(version or "") for version in present}) == 1
        pinned = not self.pin or satisfies(str(present[0]), self.pin)
        return all(present) and in_step and pinned and all(name in installed for name in self.also)

    def _is_done(self, machine: Machine, installed: dict[str, str]) -> bool:
        return self.is_met(installed) and not self._cut_short(machine) and not self._strays(machine, installed)

    def _cut_short(self, machine: Machine) -> list[str]:
        """The component's unfinished packages, if it was this operation that began them."""
        unfinished = records.unfinished_packages(machine)
        return unfinished if set(unfinished) & set(self.every_name()) else []

    def _strays(self, machine: Machine, installed: dict[str, str]) -> list[str]:
        """The dependencies that came in the held version and have lost it. There are none until `is_met` holds."""
        if not (self.hold and self.is_met(installed)):
            return []
        return records.out_of_step(machine, installed, str(self._present_versions(installed)[0]))

    def _present_versions(self, installed: dict[str, str]) -> list[str | None]:
        return [next((installed[each] for each in name.split("|") if each in installed), None) for name in self.names]

    def _manager(self, system: System, folder: Path, path: str, scratch: Path | None = None) -> PackageManager:
        keys = {label: self.received(label).read_bytes() for label in self.files}
        setup = ManagerSetup(folder, self.sources, keys, {**self.proxy, "PATH": path}, self.dormant_repository, scratch)
        return manager_class(system)(system, setup)

    def _prepare(
        self, machine: Machine, manager: PackageManager, before: dict[str, PackageStatus]
    ) -> dict[str, str | None]:
        """Take up what an earlier run has left, and return the packages and versions to ask for."""
        machine.warnings += [warning for warning in manager.warnings if warning not in machine.warnings]
        installed, abandoned = configured_versions(before), _damaged_of_other_components(machine, before)
        unfinished = machine.note(UNFINISHED_PACKAGES) or {}
        damaged = [name for name in before if before[name].is_damaged]
        ours = [name for name in damaged if name in machine.owned["packages"]]
        needed = [name for name in damaged if name in self.every_name() or name in machine.owned["holds"]]
        manager.resume([name for name in (*unfinished, *needed) if name not in abandoned], abandoned)
        begun = {name: before[name].version for name in damaged}
        return dataclasses.replace(
            self,
            names=[*self.names, *self._strays(machine, installed)],
            replaces=[*self.replaces, *ours],
            default=next(filter(None, self._present_versions(begun)), self.default),
        )._resolve(manager, installed)

    def _resolve(self, manager: PackageManager, installed: dict[str, str]) -> dict[str, str | None]:
        """Choose the packages and versions to ask for, and have the manager confirm that they can be had."""
        chosen: dict[str, str | None] = dict.fromkeys(name for name in self.names if name not in installed)
        try:
            if self.hold:
                pin = self.pin or next(filter(None, self._present_versions(installed)), self.default)
                chosen = {**self._choose_one_version(manager, pin)}
            chosen.update({name: newest for name in self.also for newest in manager.offered(name)[:1]})
            chosen = chosen or dict.fromkeys(self.names)  # all are there, from an installation that was cut short
            removed = manager.removals(chosen)
            staying = {name: version for name, version in installed.items() if name not in (*chosen, *removed)}
            if self.hold and (companions := self.companions(manager, staying, str(next(iter(chosen.values()))))):
                chosen.update(companions)
                removed = manager.removals(chosen)
            if others := [name for name in removed if not any(fnmatch.fnmatch(name, each) for each in self.replaces)]:
                raise ProvisionError(
                    f"{next(iter(chosen))} would remove {', '.join(others)}, with which it conflicts. "
                    "If you do not need those packages, remove them yourself and run again."
                )
        except ProvisionError as error:
            manager.undo_show_family()
            raise type(error)(f"{error}\n{manager.trouble}".strip()) from None
        return chosen

    def _choose_one_version(self, manager: PackageManager, pin: str | None) -> dict[str, str]:
        """Choose the first package's newest version that meets the pin, and the version of each other to go with it."""
        manager.show_family(self.family)
        chosen: dict[str, str] = {}
        for name in self.names:
            offered = [(each, version) for each in name.split("|") for version in manager.offered(each)]
            if not offered:
                raise ProvisionError(f"{manager.origin} offers no package {name.replace('|', ' or ')}.")
            first = next(iter(chosen.values()), None)
            pins = [first, upstream_version(first)] if first else [pin]
            matching = [pair for each in pins for pair in offered if not each or satisfies(pair[1], each)]
            if not matching:
                versions = ", ".join(version for _, version in offered[:40])
                raise CertainFailure(f"No version of {offered[0][0]} matches {pins[-1]}. There are: {versions}.")
            chosen.update(matching[:1])
        manager.pin_family(self.family, next(iter(chosen.values())))
        return chosen

    def _install(
        self, machine: Machine, manager: PackageManager, chosen: dict[str, str | None], before: dict[str, PackageStatus]
    ) -> None:
        earlier, cut_short = configured_versions(before), self._cut_short(machine)
        arrivals = list(dict.fromkeys([*cut_short, *manager.arrivals(chosen)]))
        if self.removable:
            new = [name for name in arrivals if not (name in before and before[name].is_present)]
            machine.owned["packages"].update(dict.fromkeys(new, machine.component))
        records.set_unfinished_packages(machine, [*records.unfinished_packages(machine), *arrivals])
        try:
            install_despite_others(machine, manager, chosen, arrivals)
            install_again(machine, manager, {name: earlier[name] for name in cut_short if name in earlier})
            self.verify(machine)
        except ProvisionError as error:
            outcome = put_back(machine, manager, earlier)
            self._record(machine, chosen, arrivals, before)
            raise ProvisionError(f"{error}\n{outcome}".strip()) from None
        ours = set(machine.owned["packages"])
        now = self._record(machine, chosen, arrivals, before)
        if replaced := sorted(earlier.keys() - now.keys() - ours):
            machine.warnings.append(
                f"{self.names[0]} took the place of {', '.join(replaced)}, which `reset` does not bring back."
            )
        if now != earlier or cut_short:
            listed = [f"{name} {now.get(name, '')}".strip() for name in chosen]
            machine.changes.append(f"installed {' '.join(listed)}")

    def _record(
        self, machine: Machine, chosen: dict[str, str | None], arrivals: list[str], before: dict[str, PackageStatus]
    ) -> dict[str, str]:
        """Hold the packages and update the ledger, whether the installation worked or not. Return all versions."""
        after = read_packages(machine)
        installed = configured_versions(after)
        if self.removable:
            present = [name for name, status in after.items() if status.is_present]
            new = [name for name in present if not (name in before and before[name].is_present)]
            machine.owned["packages"].update(dict.fromkeys(new, machine.component))
        records.forget_absent_packages(machine, after)
        # Replacing a package lifts its hold.
        to_hold = [name for name in arrivals if name in machine.owned["holds"]]
        if self.hold and are_in_place(chosen, installed):
            versions = set(map(upstream_version, map(str, chosen.values())))
            in_step = [name for name in arrivals if upstream_version(installed.get(name, "")) in versions]
            to_hold += [*chosen, *in_step]
            records.record_in_step(machine, [*chosen, *in_step], installed, str(next(iter(chosen.values()))))
        hold_packages(machine, list(dict.fromkeys(to_hold)))
        machine.flush()
        damaged = [name for name in arrivals if name in after and after[name].is_damaged]
        others = [name for name in records.unfinished_packages(machine) if name not in arrivals]
        records.set_unfinished_packages(machine, [*others, *damaged])
        return installed


def _damaged_of_other_components(machine: Machine, packages: dict[str, PackageStatus]) -> list[str]:
    """The packages that we added for another component, and that are installed only in part."""
    theirs = [name for name, by in machine.owned["packages"].items() if by != machine.component and name in packages]
    return [name for name in theirs if packages[name].is_damaged]


def manager_class(system: System) -> type[PackageManager]:
    """The package manager that this host has."""
    return Apt if uses_apt(system) else Dnf
