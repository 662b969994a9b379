"""NVIDIA GPUs and NVSwitches, found by their PCI ids, so that no driver is needed."""

from __future__ import annotations

import contextlib
from pathlib import Path

from .system import System

NVIDIA, MELLANOX = "0x10de", "0x15b3"
GPU_CLASSES = ("0x0300", "0x0302")  # VGA and 3D controllers; a card's audio function has another class
SWITCH_CLASSES = ("0x0680",)
DEVICES = "/sys/bus/pci/devices"
DRIVERS = "/sys/bus/pci/drivers"  # each has a link for every device that is bound to it


def nvidia_devices(system: System, classes: tuple[str, ...]) -> list[int]:
    """The device id of each of NVIDIA's devices in these PCI classes."""
    return [int((device / "device").read_text(), 16) for device in nvidia_folders(system, classes)]


def pci_addresses(system: System, classes: tuple[str, ...]) -> list[str]:
    """The address of each of NVIDIA's devices in these PCI classes, less those that are for virtual machines."""
    drivers = system.path(DRIVERS)
    passed_on = {each.name for each in (*drivers.glob("*vfio?pci/*"), *drivers.glob("pci-stub/*"))}
    whole = [each for each in nvidia_folders(system, classes) if not (each / "physfn").exists()]  # no virtual function
    return [each.name for each in whole if each.name not in passed_on]


def nvidia_folders(system: System, classes: tuple[str, ...]) -> list[Path]:
    """The folder in /sys of each of NVIDIA's devices in these PCI classes."""
    return [
        vendor.parent
        for vendor in sorted(system.path(DEVICES).glob("*/vendor"))
        if vendor.read_text().strip() == NVIDIA and vendor.with_name("class").read_text().startswith(classes)
    ]


def has_switch_bridge(system: System) -> bool:
    """Whether the host has NVSwitches behind InfiniBand adapters, where they are from HGX B200 on."""
    return any(is_switch_bridge(vendor.parent) for vendor in system.path(DEVICES).glob("*/vendor"))


def is_switch_bridge(device: Path) -> bool:
    """Whether a PCI device is an InfiniBand adapter that leads to NVSwitches."""
    with contextlib.suppress(OSError):  # not every function has product data
        return (device / "vendor").read_text().strip() == MELLANOX and b"SW_MNG" in (device / "vpd").read_bytes()
    return False


def has_gpu(system: System) -> bool:
    """Whether the host has an NVIDIA GPU."""
    return bool(nvidia_devices(system, GPU_CLASSES))
