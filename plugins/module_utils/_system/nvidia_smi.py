"""Finding nvidia-smi, and the little that `status` asks of it."""

from __future__ import annotations

import re

from .._contract.gpus import GpuSummary
from .pci import GPU_CLASSES, pci_addresses
from .system import System

OPERATOR_ROOT = "/run/nvidia/driver"  # where the GPU Operator mounts a driver of its own
LISTING_SECONDS = 10


def find_nvidia_smi(system: System) -> list[str] | None:
    """The words that start nvidia-smi, or None where the host has none."""
    if system.has_program("nvidia-smi"):
        return ["nvidia-smi"]
    if system.path(f"{OPERATOR_ROOT}/usr/bin/nvidia-smi").exists():
        return ["chroot", str(system.path(OPERATOR_ROOT)), "nvidia-smi"]
    return None


def summarize_gpus(system: System) -> GpuSummary | None:
    """The models and number of a host's GPUs, and their driver. None where it has no GPU."""
    program = find_nvidia_smi(system)
    listing = system.execute(*program, "-L", timeout=LISTING_SECONDS).stdout if program else ""
    models = re.findall(r"^GPU \d+: (.*?) \(UUID", listing, re.MULTILINE)
    if not (count := max(len(models), len(pci_addresses(system, GPU_CLASSES)))):
        return None
    return {"models": list(dict.fromkeys(models)), "count": count, "driverVersion": loaded_version(system) or None}


def loaded_version(system: System) -> str:
    """The version of the driver that the kernel has loaded, whoever has brought it. It is empty where there is none."""
    version = system.path("/sys/module/nvidia/version")
    return version.read_text().strip() if version.exists() else ""
