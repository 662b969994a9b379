"""What would make the driver's installation, or its loading, fail on a host."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._components.driver.obstacles import UNINSTALLER, Obstacles
from ..._plan.distributions import ARCHITECTURES, distribution_of
from ..._plan.findings import Problem, Unfit
from .comparison import Comparison

MIB = 1 << 20
SMALLEST_DRIVER = 400 * MIB  # its firmware and its libraries for computing alone


def driver_problems(driver: Comparison, *, templates_run_first: bool) -> Iterator[Problem]:
    """All problems of a host that is to get the driver's steps.

    With `templates_run_first`, Secure Boot stops the whole run. An `Unfit` would wait for those templates, which
    cannot turn it off.
    """
    name, found = driver.host.name, driver.facts["obstacles"]
    if driver.needs_installing() and driver.facts["secureBoot"] and (words := _why_unsigned(driver)):
        yield Problem(name, *words) if templates_run_first else Unfit(name, *words)
    if not found:
        return
    if driver.needs_installing():
        yield from _installing_problems(driver, found)
    if driver.host.facts["gpu"] and (driver.needs_installing() or driver.needs_loading()):
        yield from _loading_problems(driver, found)
    # The new initramfs is written beside the old one. A driver's first step, and every installation, makes one.
    needed, free = max(found["boot"]["initramfs"], default=0), found["boot"]["free"]
    if free < needed and (driver.needs_installing() or driver.facts["nouveau"] or not driver.entry):
        cause = f"/boot has {free // MIB} MiB free, and rebuilding the initramfs for the driver takes {needed // MIB}."
        yield Unfit(name, cause, "Remove kernels that you no longer boot.")


def _runfiles_architecture(driver: Comparison) -> str | None:
    """The architecture in the name of the spec's runfile, if that has one."""
    url = driver.block.get("runfile", {}).get("url", "") if driver.block["source"] != "package" else ""
    return next((arch for arch, word in ARCHITECTURES.items() if f"/NVIDIA-Linux-{word}-" in url), None)


def _why_unsigned(driver: Comparison) -> tuple[str, str] | None:
    """Why Secure Boot would not load the driver, and the cure. DKMS signs only the modules of a package."""
    distribution, source = distribution_of(driver.host), driver.block["source"]
    if source != "package":
        cause = f"Secure Boot would keep a driver from {source} from loading, since nothing signs it."
        return cause, "Turn it off, or use `source: package`."
    if driver.facts["keyEnrolled"] or driver.is_from_distribution:
        return None
    remedy = (
        "Turn it off, or make DKMS's signing key as its manual says, "
        f"run `mokutil --import {distribution.signing_key}`, and confirm that at the console."
    )
    if distribution.signed_driver:
        remedy += " Or take Ubuntu's signed modules: set nvidiaDriver.package.repository to distribution."
    return "Secure Boot would keep the driver from loading.", remedy


def _installing_problems(driver: Comparison, found: Obstacles) -> Iterator[Unfit]:
    name = driver.host.name
    has, needs = driver.host.system["arch"], _runfiles_architecture(driver)
    if needs not in (None, has):
        remedy = f"Name a runfile for {has}. Where the hosts differ, give this one an EnvironmentType that does."
        yield Unfit(name, f"it is {has}, and the runfile is for {needs}.", remedy)
    if driver.block["source"] == "package" and found["runfile"]:
        cause = "a runfile has installed its driver, whose libraries would not match those of the packages."
        yield Unfit(name, cause, f"Run `{UNINSTALLER} --silent` there, or use `source: runfile`.")
    if driver.block["source"] != "package" and found["packages"]:
        cause = f"it has a driver from packages, which a runfile cannot replace: {', '.join(found['packages'])}."
        yield Unfit(name, cause, "Remove those packages, or use `source: package`.")
    if not driver.installed_version and not found["packages"] and found["free"] < SMALLEST_DRIVER:
        cause = f"/usr has {found['free'] // MIB} MiB free, and a driver takes at least {SMALLEST_DRIVER // MIB}."
        yield Unfit(name, cause, "Make room for 2 GiB.")


def _loading_problems(driver: Comparison, found: Obstacles) -> Iterator[Unfit]:
    name = driver.host.name
    if found["passedThrough"]:
        cause = "all of its GPUs are bound to vfio-pci or pci-stub, so the driver would find none."
        yield Unfit(name, cause, "Take their ids out of /etc/modprobe.d and the kernel's arguments, and reboot.")
    if found["blockedBy"]:
        yield Unfit(name, f"{found['blockedBy']} forbids loading the module nvidia.", "Remove that rule.")
    if found["unsigned"] and not driver.needs_installing():
        cause = f"Secure Boot would keep its driver {driver.installed_version} from loading, as that is not signed."
        yield Unfit(name, cause, "Turn it off, or remove that driver.")
