"""The component `kernel`: one release of the distribution's Linux kernel, installed and running."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ....module_utils._components.kernel.facts import FACTS, GRUB_MENU
from ....module_utils._components.kernel.operations import FinishKernel, MakeKernelDefault, VerifyKernel
from ....module_utils._contract.facts import Facts
from ....module_utils._operations.packages import InstallPackages
from ....module_utils._operations.progress import Begin
from ..._plan import packages
from ..._plan.distributions import distribution_of
from ..._plan.findings import Problem, Unfit, Verification
from ..._plan.goal import Goal, Host
from ..._plan.inputs import digest, was_made_from
from ..._plan.out_of_service import finishing_step
from ..._plan.plan import Plan, Step
from ..._spec.fields import Spec
from ..protocol import Component, HostByHost

INSTALL_STEP = "kernel.install"
BOOT_STEP = "kernel.boot"
MIB = 1 << 20
SMALLEST_KERNEL = 8 * MIB


def kernel_inputs(spec: Spec) -> str:
    """The digest of what the kernel is made from."""
    return digest(spec["kernel"]["version"])


class Kernel(HostByHost):
    """Installs the kernel that the spec names, and reboots into it."""

    name = "kernel"
    block = "kernel"
    phase = "post-runtime"
    steps = (INSTALL_STEP, BOOT_STEP)

    def is_wanted(self, spec: Spec) -> bool:
        return bool(spec["kernel"].get("version"))

    def facts(self, goal: Goal, wanted: Sequence[Component]) -> dict[str, object]:
        return FACTS.ask(goal.spec["kernel"]["version"]) if self in wanted else {}

    def preflight(self, goal: Goal, host: Host) -> Iterable[Problem]:
        """Only the package manager knows whether the kernel can be had. Its step asks before anything changes."""
        version, found = goal.spec["kernel"]["version"], FACTS.of(host.facts)
        if host.system["kernel"] == version:
            return
        if not version[0].isdigit():
            yield Problem(None, f"kernel.version {version} is no release of a kernel.", "Give it as `uname -r` does.")
        if not found["grub"]:
            cause = f"it has neither grubby nor {GRUB_MENU}, so nothing can make it boot the kernel {version}."
            yield Unfit(host.name, cause, "Only GRUB is supported: boot that kernel yourself, or drop kernel.version.")
        boot = found["boot"]
        needed = min(boot["images"], default=SMALLEST_KERNEL) + min(boot["initramfs"], default=0)
        if not found["installed"] and boot["free"] < needed:
            cause = f"/boot has {boot['free'] // MIB} MiB free, and another kernel takes at least {needed // MIB}."
            yield Unfit(host.name, cause, "Remove kernels that you no longer boot.")

    def plan_host(self, goal: Goal, host: Host, plan: Plan, recheck: bool) -> None:
        version, inputs = goal.spec["kernel"]["version"], kernel_inputs(goal.spec)
        running = host.system["kernel"] == version
        settled = running and was_made_from(host, self.name, inputs)
        if settled and not recheck:
            return
        install = _installation(goal.spec, host, version, running)
        plan.add(host, INSTALL_STEP, Step(self.name, f"install the kernel {version}", [Begin(), install]))

        summary = f"make {version} the default kernel"
        if not running:
            summary += f", and reboot from {host.system['kernel']}"
        change = Step(
            self.name,
            summary,
            [MakeKernelDefault(version)],
            reboots=not running,
            reopens_gate=not running,
            becomes={"version": version},
        )
        finish = FinishKernel({"name": "linux", "source": "package"}, inputs)
        checks = [VerifyKernel(version)]
        plan.add(host, BOOT_STEP, finishing_step(goal, host, change, checks, finish, disruptive=not running))
        if settled:
            plan.relabel_as_verifying(host, self.name, "the kernel")

    def verify(self, goal: Goal, host: Host) -> Verification:
        return Verification(host.system["kernel"])

    def add_bare_facts(self, goal: Goal, facts: Facts) -> None:
        FACTS.put(facts, {"installed": False, "grub": True, "boot": {"free": 1 << 30, "images": [], "initramfs": []}})


def _installation(spec: Spec, host: Host, version: str, running: bool) -> InstallPackages:
    """The kernel's packages, which `reset` must never remove. A kernel that is running needs only its headers."""
    distribution = distribution_of(host)
    names = [distribution.headers] if running else [*distribution.kernel, distribution.headers]
    also = [] if running else [name.replace("@VERSION@", version) for name in distribution.more_modules]
    install = packages.install(spec, host, [name.replace("@VERSION@", version) for name in names])
    return replace(install, also=also, removable=False)
