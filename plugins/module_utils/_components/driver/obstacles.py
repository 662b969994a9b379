"""What on a host would keep a driver from being installed or loaded. The probe reads it only where that may be due."""

from __future__ import annotations

import re
from typing import TypedDict

from ..._system.boot_folder import BootFolder, free_bytes, read_boot_folder
from ..._system.os_facts import installed_packages
from ..._system.pci import GPU_CLASSES, nvidia_folders
from ..._system.system import System

UNINSTALLER = "/usr/bin/nvidia-uninstall"  # which only a runfile leaves
# The packages that hold a driver's modules or its nvidia-smi, in NVIDIA's repositories and the distributions'.
DRIVER_PACKAGE = re.compile(
    r"nvidia-(driver|dkms|utils)(-\d+)?(-server)?(-open|-cuda)?|nvidia-kernel(-open)?-dkms|nvidia-smi"
    r"|a?kmod-nvidia.*|linux-modules-nvidia-\d.*"
)
BLOCKING_RULE = re.compile(r"^\s*(install\s+nvidia\s+\S*\b(true|false)|alias\s+nvidia\s+off)\s*$", re.MULTILINE)


class Obstacles(TypedDict):
    """Leftovers of earlier installations, and the room for a new one."""

    runfile: bool  # whether a runfile has installed a driver
    packages: list[str]  # those of a driver
    passedThrough: bool  # whether every GPU is set aside for virtual machines
    blockedBy: str | None  # the file that forbids loading the module
    unsigned: bool  # whether Secure Boot is on, and the installed module has no signature
    free: int  # bytes in /usr
    boot: BootFolder


def read_obstacles(system: System, module_under_secure_boot: str | None) -> Obstacles:
    """Look for every obstacle. The second argument names the installed module, if that needs a signature."""
    module, usr = module_under_secure_boot, system.path("/usr")
    return {
        "runfile": system.path(UNINSTALLER).exists(),
        "packages": sorted(filter(DRIVER_PACKAGE.fullmatch, installed_packages(system))),
        "passedThrough": _is_passed_through(system),
        "blockedBy": _blocking_file(system),
        "unsigned": module is not None and not (system.output("modinfo", "-F", "signer", module) or "").strip(),
        "free": free_bytes(usr if usr.is_dir() else usr.parent),
        "boot": read_boot_folder(system),
    }


def _is_passed_through(system: System) -> bool:
    drivers = [(gpu / "driver").resolve().name for gpu in nvidia_folders(system, GPU_CLASSES)]
    return bool(drivers) and all("vfio" in driver or driver == "pci-stub" for driver in drivers)


def _blocking_file(system: System) -> str | None:
    """The file that forbids loading the module. A plain `blacklist nvidia` only keeps it from loading by itself."""
    for file in sorted(system.path("/etc/modprobe.d").glob("*.conf")):
        if file.is_file() and BLOCKING_RULE.search(file.read_text(errors="replace")):
            return f"/etc/modprobe.d/{file.name}"
    arguments = system.path("/proc/cmdline")
    if arguments.exists() and re.search(r"\bmodule_blacklist=(\S*,)?nvidia(,|\s|$)", arguments.read_text()):
        return "/proc/cmdline"
    return None
