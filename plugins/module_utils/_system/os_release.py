"""Which distribution a host has."""

from __future__ import annotations

import re

from .system import System


def os_release(system: System) -> dict[str, str]:
    """The fields of /etc/os-release."""
    return dict(re.findall(r"""^(\w+)=["']?(.*?)["']?$""", system.text("/etc/os-release"), re.M))


def uses_apt(system: System) -> bool:
    """Whether the package manager is apt. Otherwise it is dnf."""
    return os_release(system).get("ID") in ("debian", "ubuntu")
