"""The compiler for kernel modules. Ubuntu's newer kernels are built with another than its default gcc."""

from __future__ import annotations

import platform
import re
import shutil

from .commands import PATH
from .machine import Machine
from .system import System


def kernel_compiler(system: System) -> str:
    """The gcc that built the running kernel, by the name that both its package and its program have."""
    config = system.text(f"/boot/config-{platform.release()}")
    named = re.search(r'CONFIG_CC_VERSION_TEXT="\S*(gcc-\d+) ', config)
    return named[1] if named else "gcc"


def compiler_path(machine: Machine) -> str:
    """Make a search path on which `cc` and `gcc` are the kernel's compiler.

    DKMS ignores the variable CC, and the host's default compiler must stay as it is.
    """
    folder = machine.state_dir / "compiler"
    shutil.rmtree(folder, ignore_errors=True)
    if program := machine.runner.which(kernel_compiler(machine)):
        folder.mkdir()
        for name in ("cc", "gcc"):
            (folder / name).symlink_to(program)
    return f"{folder}:{PATH}"
