"""Making an installed kernel the one that boots."""

from __future__ import annotations

import platform
import re
from dataclasses import dataclass

from ..._contract.errors import ProvisionError
from ..._contract.ledger import ComponentEntry
from ..._operations.operation import NothingToTry, Operation
from ..._operations.progress import Finish
from ..._system.dry_machine import DryMachine
from ..._system.files import write_atomically
from ..._system.machine import Machine
from .facts import GRUB_MENU

GRUB_DEFAULT = "/etc/default/grub.d/zz-gpudeck.cfg"


def grub_entry(menu: str, version: str) -> str | None:
    """The path of ids to a kernel's entry in GRUB's menu. Ids, unlike numbers, stay when other kernels come and go."""
    submenu = re.search(r"'(gnulinux-advanced-[^']*)'", menu)
    entry = re.search(rf"'(gnulinux-{re.escape(version)}-advanced-[^']*)'", menu)
    return entry and ">".join(found[1] for found in (submenu, entry) if found)


@dataclass(frozen=True)
class MakeKernelDefault(Operation):
    """Have the boot loader start a kernel, and ask for a reboot unless that kernel is running.

    The choice is not entered in the ledger: like the kernel, it outlasts `reset`.
    """

    version: str

    def apply(self, machine: Machine) -> None:
        image, running = f"/boot/vmlinuz-{self.version}", platform.release() == self.version
        menu = machine.path(GRUB_MENU).read_text() if machine.path(GRUB_MENU).exists() else ""
        entry = grub_entry(menu, self.version)
        if machine.has_program("grubby") and machine.path(image).exists():
            if machine.run("grubby", "--default-kernel").strip() != image:
                machine.run("grubby", "--set-default", image)
                machine.changes.append(f"made {self.version} the default kernel")
        elif entry and f'default="{entry}"' not in menu:
            default = machine.path(GRUB_DEFAULT)
            default.parent.mkdir(exist_ok=True)
            write_atomically(default, f"# Written by gpudeck.provision.\nGRUB_DEFAULT='{entry}'\n".encode(), 0o644)
            machine.run("update-grub")
            machine.changes.append(f"made {self.version} the default kernel")
        elif not entry and not running:
            raise ProvisionError(f"The boot loader has no entry for {image}. Only GRUB is supported.")
        if not running:
            machine.ask_for_reboot(f"to start the kernel {self.version}")

    def dry_run(self, machine: DryMachine) -> None:
        """Let later steps look for this kernel's headers."""
        machine.kernel_release = self.version


@dataclass(frozen=True)
class VerifyKernel(NothingToTry):
    """Fail unless this kernel is running."""

    version: str

    def apply(self, machine: Machine) -> None:
        if platform.release() != self.version:
            raise ProvisionError(
                f"The host came back with the kernel {platform.release()}, and not {self.version}. "
                "Check which kernel its boot loader starts by default."
            )


@dataclass(frozen=True)
class FinishKernel(Finish):
    """Enter the running kernel in the ledger."""

    def found_afterwards(self, machine: Machine) -> ComponentEntry:
        return {"version": platform.release()}
