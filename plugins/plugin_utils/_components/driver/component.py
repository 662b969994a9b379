"""The component `driver`: NVIDIA's GPU driver, installed and loaded, with Fabric Manager where there are NVSwitches."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from ....module_utils._components.driver.activation import ActivateDriver, FinishDriver, VerifyDriver
from ....module_utils._components.driver.facts import FABRIC_MANAGER, FACTS, PERSISTENCED, DriverFacts
from ....module_utils._components.driver.persistence import RunPersistenced
from ....module_utils._components.driver.removal import RestoreNouveau, UninstallDriver
from ....module_utils._contract.errors import ProvisionError
from ....module_utils._contract.facts import Facts
from ....module_utils._operations.operation import Operation
from ....module_utils._operations.progress import Begin
from ..._plan.builds import ledger_entry
from ..._plan.distributions import DISTRIBUTIONS
from ..._plan.findings import Finding, Problem, Refusal, Verification
from ..._plan.goal import Goal, Host
from ..._plan.mends import may_mend
from ..._plan.out_of_service import finishing_step
from ..._plan.plan import Plan, Step
from ..._spec.fields import Spec
from ..._spec.problems import Problems
from ..defaults import DRIVER_ENDS
from ..end_of_life import past_its_end
from ..protocol import Component, HostByHost
from . import gpus, upstream
from .comparison import NAME, Comparison, driver_inputs
from .installation import complete_installed_driver, install_new_driver
from .packages import FAMILY
from .preflight import driver_problems

PREPARE_STEP = "driver.prepare"
INSTALL_STEP = "driver.install"


class Driver(HostByHost):
    """Installs the driver from packages, a runfile or git, and reboots where another one holds the GPUs."""

    name = NAME
    block = "nvidiaDriver"
    phase = "post-runtime"
    steps = (PREPARE_STEP, INSTALL_STEP)
    journals = ("nvidia-fabricmanager", "nvidia-persistenced")
    packages = tuple(name for distribution in DISTRIBUTIONS.values() for name in distribution.extras)
    held_packages = tuple(FAMILY)

    def is_wanted(self, spec: Spec) -> bool:
        return spec["nvidiaDriver"]["install"]

    def check_spec(self, spec: Spec, problems: Problems) -> None:
        package = spec["nvidiaDriver"]["package"]
        branch = package.get("branch", "").partition("-")[0]
        version = package.get("version", "").rpartition(":")[2]
        if branch and version and version.removeprefix("v").partition(".")[0] != branch:
            message = f"is not of branch {branch}, and the version decides; drop the branch"
            problems.warn(("spec", self.block, "package", "version"), message)

    def facts(self, goal: Goal, wanted: Sequence[Component]) -> dict[str, object]:
        if self not in wanted:
            return {}
        return FACTS.ask({"inputs": driver_inputs(goal.spec)[0], "force": goal.spec["nvidiaDriver"]["force"]})

    def preflight(self, goal: Goal, host: Host) -> Iterable[Problem]:
        facts = FACTS.of(host.facts)
        if self.reason_to_skip(goal, host) or not (facts["obstacles"] or facts["secureBoot"]):
            return ()
        try:
            driver = Comparison(goal, host)
            _refuse_change_of_source(driver)
        except ProvisionError:  # which `plan` tells of
            return ()
        if driver.is_done() or (driver.is_wrong_but_finished() and not goal.mends):
            return ()
        return driver_problems(driver, templates_run_first=host.has_templates_due_before(self.phase))

    def reason_to_skip(self, goal: Goal, host: Host) -> str | None:
        if host.facts["gpu"] or goal.spec["nvidiaDriver"]["force"]:
            return None
        return "it has no NVIDIA GPU"

    def plan_host(self, goal: Goal, host: Host, plan: Plan, recheck: bool) -> None:
        """Add a host's steps, or its problem. Hosts differ in their GPUs, so one refusal does not hide the others."""
        with plan.collecting_refusals(host.name):
            driver = Comparison(goal, host)
            _refuse_change_of_source(driver)
            plan.advice += [advice for advice in _end_of_life_advice(driver) if advice not in plan.advice]
            if (recheck or not driver.is_done()) and not _is_held_back(driver, plan):
                _add_steps(driver, plan)
                if driver.is_done():
                    plan.relabel_as_verifying(host, NAME, "the driver")

    def verify(self, goal: Goal, host: Host) -> Verification:
        facts = FACTS.of(host.facts)
        driver = facts["loaded"] or facts["installed"]
        return Verification(driver[0] if driver else "", list(_findings(facts)) if host.facts["gpu"] else [])

    def add_bare_facts(self, goal: Goal, facts: Facts) -> None:
        """Give the host a recent GPU and NVSwitches, unless the version that Fabric Manager needs is unknown."""
        block = goal.spec["nvidiaDriver"]
        may_be_gb200 = facts["system"]["arch"] == "arm64" and block["modules"] != "proprietary"
        bare: DriverFacts = {
            "gpus": [gpus.GB200 if may_be_gb200 else gpus.H100],
            "switches": False,
            "bridges": block["source"] != "runfile" or bool(upstream.runfile_version(block)),
            "installed": None,
            "loaded": None,
            "nouveau": False,
            "secureBoot": False,
            "keyEnrolled": False,
            "fabric": False,
            "persistenced": None,
            "obstacles": None,
        }
        FACTS.put(facts, bare)

    def before_removal(self) -> list[Operation]:
        return [UninstallDriver()]

    def after_removal(self) -> list[Operation]:
        return [RestoreNouveau()]


def _refuse_change_of_source(driver: Comparison) -> None:
    wanted = driver.block["source"]
    earlier = driver.entry.get("source", wanted)
    if driver.installed_version and earlier != wanted:
        raise Refusal(driver.host.name, f"its driver came from {earlier}.", f"Reset it to change to {wanted}.")


def _is_held_back(driver: Comparison, plan: Plan) -> bool:
    """Whether the host has the wrong module from an earlier release, and must not be rebooted unasked."""
    if not driver.is_wrong_but_finished():
        return False
    wanted = " ".join(filter(None, (driver.pin, driver.asked_modules)))
    difference = f"the driver's module is {driver.installed_version} {driver.installed_modules}, and not {wanted}"
    return not may_mend(driver.goal, driver.host, plan, NAME, difference, "reboot the host")


def _end_of_life_advice(driver: Comparison) -> Iterator[str]:
    branch = upstream.branch_of(driver.version_to_install())
    if branch and (ended := past_its_end(DRIVER_ENDS, branch, driver.goal.now)):
        yield f"The driver's branch {branch} {ended}. Name a branch that NVIDIA maintains in nvidiaDriver."


def _findings(facts: DriverFacts) -> Iterator[Finding]:
    """What does not work on a host that has GPUs."""
    installed, loaded = facts["installed"], facts["loaded"]
    if installed and loaded and loaded != installed:
        yield Finding(
            "Drifted", f"the driver {' '.join(loaded)} is loaded, but {' '.join(installed)} is installed", NAME
        )
    if loaded and (facts["switches"] or facts["bridges"]) and not facts["fabric"]:
        yield Finding("Stopped", f"{FABRIC_MANAGER} is stopped", NAME)
    if loaded and facts["persistenced"] is False:
        yield Finding("Stopped", f"{PERSISTENCED} is stopped", NAME)


def _add_steps(driver: Comparison, plan: Plan) -> None:
    host, gpu, reboots = driver.host, driver.host.facts["gpu"], driver.needs_reboot()
    work = install_new_driver(driver) if driver.needs_installing() else complete_installed_driver(driver)
    if work.preparation:
        plan.add(host, PREPARE_STEP, Step(NAME, "fetch the driver", [Begin(), *work.preparation]))

    activate = ActivateDriver(gpu, driver.pin, work.becomes.get("modules") or driver.asked_modules)
    change = Step(NAME, _summary(driver), [*work.change, activate], reboots=reboots, becomes=work.becomes)
    change.reopens_gate = reboots or driver.needs_installing()
    checks: list[Operation] = []
    if gpu:
        checks.append(VerifyDriver(driver.needs_fabric_manager, ["ib_umad"] if driver.facts["bridges"] else []))
    if driver.block["source"] != "package" and (
        driver.is_being_installed() or driver.facts["persistenced"] is not None
    ):
        checks.append(RunPersistenced(now=gpu))
    finish = FinishDriver(ledger_entry("nvidia", driver.build, driver.block["source"]), driver.inputs[0])
    plan.add(host, INSTALL_STEP, finishing_step(driver.goal, host, change, checks, finish, disruptive=reboots))


def _summary(driver: Comparison) -> str:
    if driver.needs_installing():
        summary = f"install the driver {driver.version_to_install() or ''}".strip()
        if driver.installed_version:
            summary += f" over {driver.installed_version}"
    else:
        summary = f"load the driver {driver.installed_version}"
    if driver.needs_reboot():
        summary += ", and reboot"
    return summary
