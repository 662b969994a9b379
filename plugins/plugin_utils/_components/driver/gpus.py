"""Which kind of modules a host's GPUs can use, told from their PCI device ids."""

from __future__ import annotations

from typing import Literal

from ....module_utils._contract.errors import ProvisionError

Modules = Literal["open", "proprietary"]

# Device ids, which grow with each generation.
FIRST_MAXWELL, FIRST_TURING, FIRST_BLACKWELL = 0x1340, 0x1E00, 0x2900
H100 = 0x2330
GRACE_HOPPER = (0x2342, 0x2348)
GB200, GB300 = 0x2941, (0x31C2, 0x31C3)
# Branches of the driver.
LAST_BRANCH_FOR_VOLTA = 580
FIRST_OPEN_BY_DEFAULT = 560
FIRST_OPEN_ONLY = 615
FIRST_WITH_SEPARATE_FABRIC_MANAGER = 620

_LET_US_CHOOSE = "Set nvidiaDriver.modules to auto."
_DO_WITHOUT = "Turn nvidiaDriver.install off for this host."


def needs_old_branch(gpus: list[int]) -> bool:
    """Whether any GPU is older than Turing, and so has neither open modules nor the newest branches."""
    return any(gpu < FIRST_TURING for gpu in gpus)


def has_rack_nvlink(gpus: list[int]) -> bool:
    """Whether the GPUs share memory with those of other hosts in their rack, for which they need IMEX."""
    return any(gpu in (GB200, *GB300) for gpu in gpus)


def choose_modules(gpus: list[int], branch: int | None, asked: Modules | None) -> Modules:
    """The kind of modules to install, or raise where none would work. A `branch` of None is a recent one."""
    if any(gpu < FIRST_MAXWELL for gpu in gpus):
        raise ProvisionError(f"its GPU is older than Maxwell, and no maintained driver supports it. {_DO_WITHOUT}")
    needs_proprietary = needs_old_branch(gpus)
    needs_open = any(gpu >= FIRST_BLACKWELL or gpu in GRACE_HOPPER for gpu in gpus)
    if needs_proprietary and needs_open:
        raise ProvisionError(
            "one of its GPUs needs the open modules, and another the proprietary ones. "
            "No driver can run both: take one kind out of the host."
        )
    if needs_proprietary:
        if branch and branch > LAST_BRANCH_FOR_VOLTA:
            raise ProvisionError(
                f"its GPU is older than Turing, which branch {LAST_BRANCH_FOR_VOLTA} is the last to support. "
                "Name that branch, or no version at all, in nvidiaDriver."
            )
        if asked == "open":
            raise ProvisionError(
                "its GPU is older than Turing, and needs the proprietary modules. "
                "Set nvidiaDriver.modules to auto, and use neither an open branch nor `source: git`."
            )
        return "proprietary"
    if needs_open:
        if asked == "proprietary":
            raise ProvisionError(f"its GPU needs the open modules. {_LET_US_CHOOSE}")
        return "open"
    if asked == "proprietary" and branch and branch >= FIRST_OPEN_ONLY:
        raise ProvisionError(f"branch {branch} has only the open modules. {_LET_US_CHOOSE}")
    if asked:
        return asked
    return "proprietary" if branch and branch < FIRST_OPEN_BY_DEFAULT else "open"
