"""Putting a driver on disk: from packages, from NVIDIA's runfile, or from modules that were built here."""

from __future__ import annotations

import fnmatch
import platform
import re
from dataclasses import dataclass
from typing import TypedDict

from ..._contract.errors import ProvisionError
from ..._contract.keys import Key
from ..._contract.ledger import shaped_note
from ..._contract.shapes import Fields
from ..._contract.versions import satisfies, upstream_version
from ..._operations.builds import run_in_source
from ..._operations.operation import FileOperation, NothingToTry
from ..._operations.packages import InstallPackages
from ..._system.commands import last_lines
from ..._system.compiler import compiler_path
from ..._system.dry_machine import DryMachine, Untried
from ..._system.machine import Machine
from ..._system.package_manager import PackageManager
from ..._system.system import System
from .facts import VersionAndModules, installed_driver, loaded_driver

DRIVER_VERSION = re.compile(r"\d{3}\.")
DKMS = "/var/lib/dkms"
INSTALLER_LOG = "/var/log/nvidia-installer.log"
# Older installers refuse options that they do not know, and can do without these.
NEWER_OPTIONS = ("--allow-installation-with-running-driver", "--skip-module-load")


class BuiltModules(TypedDict):
    """The modules that were last built from git and installed."""

    commit: str
    kernel: str  # that they were built for
    replacedIn: str | None  # the boot in which they replaced the files of a loaded driver, if they did


BUILT_MODULES: Key[BuiltModules] = shaped_note("modules", Fields({"commit": str, "kernel": str}))
# We have begun to install a driver and not finished, so one that is on disk may still lack what goes with it.
INSTALLING: Key[bool] = Key("installing driver")
RUNNING_INSTALLER: Key[bool] = Key("running installer")  # it stays if the host goes down before a runfile has ended


@dataclass(frozen=True)
class BeginInstallation(NothingToTry):
    """Note that the driver on disk is about to be of our making."""

    def apply(self, machine: Machine) -> None:
        machine.set_note(INSTALLING, True)


@dataclass(frozen=True)
class InstallDriverPackages(InstallPackages):
    """Install packages of the driver's family, whose installation compiles the driver's modules."""

    modules: str | None = None  # the kind that they must leave, if they are a whole driver

    def search_path(self, machine: Machine) -> str:
        return compiler_path(machine)

    def companions(self, manager: PackageManager, staying: dict[str, str], version: str) -> dict[str, str]:
        """The rest of the earlier driver. Much of it is needed only as `>=`, and so would not go down by itself."""
        if not self.modules:  # then these are only services, beside a driver that stays
            return {}
        wanted = upstream_version(version)
        found: dict[str, str] = {}
        for name, has in staying.items():
            is_of_family = self.family and any(fnmatch.fnmatch(name, each) for each in self.family["patterns"])
            if is_of_family and DRIVER_VERSION.match(upstream_version(has)) and not satisfies(has, wanted):
                offered = [(name, each) for each in manager.offered(name) if satisfies(each, wanted)]
                found.update(offered[:1])
        return found

    def verify(self, machine: Machine) -> None:
        """Look for the module: it is compiled after the packages are replaced, and rpm only warns if that fails."""
        require_module(machine, self.pin, self.modules)


@dataclass(frozen=True)
class InstallSignedDriver(InstallDriverPackages):
    """Install a distribution's driver. `also` has its modules, which are built for one kernel and one version."""

    def _resolve(self, manager: PackageManager, installed: dict[str, str]) -> dict[str, str | None]:
        cure = "Signed modules go with the newest kernel and driver: upgrade the host, and boot its newest kernel."
        try:
            chosen = super()._resolve(manager, installed)
        except ProvisionError as error:
            if not any(name in str(error) for name in self.also):
                raise
            raise ProvisionError(f"{error}\n{cure}") from None
        if missing := [name for name in self.also if name not in chosen]:
            raise ProvisionError(f"{manager.origin} offers no package {missing[0]}. {cure}")
        return chosen


@dataclass(frozen=True)
class RunInstaller(FileOperation):
    """Run NVIDIA's installer, which is `files["runfile"]`.

    From branch 525 on, it builds its modules before it removes the earlier driver.
    """

    arguments: list[str]

    def apply(self, machine: Machine) -> None:
        installer, runfile, owned = str(self.received("runfile")), self.file("runfile"), machine.owned["runfiles"]
        # It unpacks itself and runs from there, which /tmp may not allow.
        env = {"TMPDIR": str(machine.state_dir), "PATH": compiler_path(machine)}
        known = machine.execute("sh", installer, "--advanced-options", env=env).stdout
        arguments = [word for word in self.arguments if word not in NEWER_OPTIONS or word in known]
        earlier, was_ours, earlier_log = installed_driver(machine), "driver" in owned, machine.text(INSTALLER_LOG)
        owned["driver"] = runfile["digest"]
        machine.set_note(RUNNING_INSTALLER, True)
        machine.save_ledger()
        done = machine.execute("sh", installer, *arguments, env=env, timeout=3600)
        machine.flush()
        machine.set_note(RUNNING_INSTALLER, None)
        if not done.returncode:
            machine.changes.append(f"ran {runfile['name']}")
            return

        headline = f"{runfile['name']} failed with status {done.returncode}"
        if installed_driver(machine) == earlier and earlier:
            headline += f"; the driver {earlier[0]} is still installed"
            if not was_ours:  # or `reset` would uninstall somebody else's driver
                del owned["driver"]
        # It prints only which step failed. The compiler's words are in its log.
        log = machine.text(INSTALLER_LOG)
        errors = _compiler_errors(log) if log != earlier_log else []
        raise ProvisionError("\n".join([f"{headline}:", *errors, last_lines(done)]))

    def dry_run(self, machine: DryMachine) -> None:
        raise Untried("the driver's runfile", "it has no dry run")


@dataclass(frozen=True)
class InstallBuiltModules(NothingToTry):
    """Install the modules that `BuildSource` has built, and enter their files in the ledger."""

    commit: str

    def apply(self, machine: Machine) -> None:
        before = _module_files(machine)
        run_in_source(machine, [["make", "modules_install"], ["depmod"]], {}, kernel_modules=True)
        for path, _ in _module_files(machine) - before:
            machine.owned["modules"][path] = machine.component
        replaced_in = machine.boot_id() if loaded_driver(machine) else None
        built: BuiltModules = {"commit": self.commit, "kernel": platform.release(), "replacedIn": replaced_in}
        machine.flush()
        machine.set_note(BUILT_MODULES, built)


def is_wanted_module(found: VersionAndModules, version: str | None, modules: str | None) -> bool:
    """Whether a module is of a version or branch, and of a kind. None stands for any."""
    return (not version or satisfies(found[0], upstream_version(version) or version)) and modules in (None, found[1])


def require_module(machine: Machine, version: str | None, modules: str | None) -> VersionAndModules:
    """Return the module that is installed for the running kernel, or raise unless it is the wanted one."""
    installed = installed_driver(machine)
    if not installed:
        raise _missing_module_error(machine)
    if not is_wanted_module(installed, version, modules):
        wanted = " ".join(filter(None, (version, modules)))
        file = (machine.output("modinfo", "-F", "filename", "nvidia") or "").strip()
        raise ProvisionError(
            f"The installed module is {' '.join(installed)}, and not {wanted}. "
            f"If {file or 'it'} is left over from another driver, remove that and run `depmod`."
        )
    return installed


def _missing_module_error(system: System) -> ProvisionError:
    """The error for a running kernel that has no module, with the compiler's words from DKMS's last build."""
    logs = sorted(system.path(DKMS).glob("nvidia*/*/build/make.log"), key=lambda log: log.stat().st_mtime)
    errors = _compiler_errors(logs[-1].read_text(errors="replace")) if logs else []
    status = system.output("dkms", "status") or ""
    lines = [f"No nvidia module is installed for the kernel {platform.release()}.", *errors, status]
    return ProvisionError("\n".join(lines).strip())


def _module_files(system: System) -> set[tuple[str, int]]:
    """The running kernel's nvidia modules, each with the time of its last change."""
    folder = system.path(f"/lib/modules/{platform.release()}")
    return {(str(path), path.stat().st_ctime_ns) for path in folder.rglob("nvidia*.ko*")}


def _compiler_errors(log: str) -> list[str]:
    """The first five distinct errors in a build's log."""
    errors = [line.strip() for line in re.findall(r"^.*\berror: .*", log, re.MULTILINE)]
    return list(dict.fromkeys(errors))[:5]
