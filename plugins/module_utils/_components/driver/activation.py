"""Getting an installed driver loaded, and seeing that it works."""

from __future__ import annotations

from dataclasses import dataclass

from ..._contract.errors import ProvisionError
from ..._contract.ledger import ComponentEntry
from ..._operations.operation import NothingToTry
from ..._operations.progress import Finish
from ..._system.commands import last_lines
from ..._system.compiler import compiler_path
from ..._system.machine import Machine
from ..._system.system import System
from .facts import FABRIC_MANAGER, has_nouveau, installed_driver, loaded_driver
from .installation import BUILT_MODULES, INSTALLING, is_wanted_module, require_module

BLACKLIST = "/etc/modprobe.d/gpudeck-nouveau.conf"
FABRIC_MODULES = "/etc/modules-load.d/gpudeck-fabric.conf"


@dataclass(frozen=True)
class ActivateDriver(NothingToTry):
    """Keep nouveau away, and load the installed driver. Ask for a reboot instead if another one holds the GPUs."""

    gpu: bool  # without one, the driver cannot be loaded
    version: str | None = None  # or branch, that the installed module must have
    modules: str | None = None  # the kind that it must be of

    def apply(self, machine: Machine) -> None:
        installed = installed_driver(machine)
        if not (installed and is_wanted_module(installed, self.version, self.modules)) and machine.has_program("dkms"):
            # The packages are in place, but their build was cut short, or was for another kernel.
            machine.execute("dkms", "autoinstall", env={"PATH": compiler_path(machine)}, timeout=3600)
        installed = require_module(machine, self.version, self.modules)
        earlier_changes = len(machine.changes)
        machine.write(machine.path(BLACKLIST), b"blacklist nouveau\noptions nouveau modeset=0\n")
        loaded = loaded_driver(machine)
        if len(machine.changes) > earlier_changes or has_nouveau(machine):
            refresh_initramfs(machine)
        if not self.gpu or (loaded == installed and not _replaced_since_boot(machine)):
            return
        if loaded or has_nouveau(machine):
            holder = loaded[0] if loaded else "nouveau"
            machine.ask_for_reboot(f"to load the driver {installed[0]} in place of {holder}")
        else:
            _load(machine)
            machine.changes.append(f"loaded the driver {installed[0]}")


@dataclass(frozen=True)
class VerifyDriver(NothingToTry):
    """Fail unless the installed driver is loaded and finds a GPU. Then start what NVSwitches need."""

    fabric: bool  # whether to start Fabric Manager
    modules: list[str]  # further kernel modules that it needs, now and at every boot

    def apply(self, machine: Machine) -> None:
        if not loaded_driver(machine):
            _load(machine)
        loaded = loaded_driver(machine)
        if loaded != installed_driver(machine):
            raise ProvisionError(
                f"After a reboot the driver {' '.join(loaded or [])} is loaded, and not the installed one. "
                "Look for another driver's module in the initramfs, and at `dkms status`."
            )
        listing = machine.run("nvidia-smi", "-L")
        if "GPU 0" not in listing:
            raise ProvisionError(f"nvidia-smi finds no GPU: {listing}")
        if self.modules:
            machine.write(machine.path(FABRIC_MODULES), "".join(f"{name}\n" for name in self.modules).encode())
            machine.run("modprobe", "-a", *self.modules)
        if self.fabric:
            machine.start(FABRIC_MANAGER)


@dataclass(frozen=True)
class FinishDriver(Finish):
    """Enter the installed driver in the ledger."""

    def apply(self, machine: Machine) -> None:
        machine.set_note(INSTALLING, None)
        super().apply(machine)

    def found_afterwards(self, machine: Machine) -> ComponentEntry:
        installed = installed_driver(machine)
        return {"version": installed[0], "modules": installed[1]} if installed else {}


def refresh_initramfs(system: System) -> None:
    """Rebuild the initramfs of every kernel, since the one that boots need not be the newest, nor the running one."""
    if system.has_program("update-initramfs"):
        system.run("update-initramfs", "-u", "-k", "all")
    elif system.has_program("dracut"):
        system.run("dracut", "--force", "--regenerate-all")


def _replaced_since_boot(machine: Machine) -> bool:
    """Whether a build has replaced the loaded driver's files. Versions cannot tell, as two commits can have one."""
    built = machine.note(BUILT_MODULES)
    return built is not None and built["replacedIn"] == machine.boot_id()


def _load(system: System) -> None:
    done = system.execute("modprobe", "nvidia")
    if done.returncode:
        messages = [line for line in (system.output("dmesg") or "").splitlines() if "NVRM" in line]
        raise ProvisionError("\n".join(["The nvidia module did not load:", last_lines(done), *messages[-5:]]))
