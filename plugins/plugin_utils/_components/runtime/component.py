"""The component `runtime`: containerd, Docker or CRI-O, installed, configured and serving."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ....module_utils._components.runtime.containerd_config import extra_values
from ....module_utils._components.runtime.facts import FACTS
from ....module_utils._components.runtime.operations import RestartRuntimeAfterRemoval
from ....module_utils._components.runtime.settings import RuntimeSettings
from ....module_utils._contract.errors import ProvisionError
from ....module_utils._contract.facts import Facts
from ....module_utils._operations.operation import Operation
from ..._plan.findings import Problem, Verification
from ..._plan.goal import Goal, Host
from ..._plan.plan import Plan
from ..._spec.fields import Spec
from ..._spec.problems import Problems
from ..._spec.rules import check_package_version
from ..protocol import Component, HostByHost
from .choice import found_runtime, named_runtime
from .packages import VENDOR_PACKAGES
from .preflight import CONFLICTING_PACKAGES, installation_problems, obstacle_problems
from .programs import COMPONENT, Programs
from .steps import DOWNLOAD_STEP, INSTALL_STEP, is_intact, plan_runtime
from .user import (
    RuntimeUser,
    base_settings,
    runtime_drift,
    runtime_is_as_wanted,
    runtime_question,
    stopped_runtime_findings,
)


class Runtime(HostByHost, RuntimeUser):
    """Installs the container runtime, and gives it the spec's own settings. Other components add theirs."""

    name = COMPONENT
    block = "containerRuntime"
    phase = "post-runtime"
    steps = (DOWNLOAD_STEP, INSTALL_STEP)
    journals = ("containerd", "docker", "crio")
    packages = tuple(
        package for names in (*VENDOR_PACKAGES.values(), *CONFLICTING_PACKAGES.values()) for package in names
    )
    held_packages = tuple(package for names in VENDOR_PACKAGES.values() for package in names)

    def is_wanted(self, spec: Spec) -> bool:
        return spec["containerRuntime"]["install"]

    def runtime_settings(self, spec: Spec) -> RuntimeSettings:
        return base_settings(spec)

    def facts(self, goal: Goal, wanted: Sequence[Component]) -> dict[str, object]:
        """Ask even where it is not wanted, since other components use the runtime that a host already has."""
        return FACTS.ask(runtime_question(goal.spec, wanted))

    def preflight(self, goal: Goal, host: Host) -> Iterable[Problem]:
        """Look only where the programs are to change, or the service is to start anew."""
        programs = Programs(goal, host)
        changes = programs.are_replaced or (goal.mends and runtime_drift(host))
        if changes or not is_intact(host, programs):
            yield from installation_problems(goal, host, programs)
        if changes or not runtime_is_as_wanted(host, self.name):
            yield from obstacle_problems(goal, host, self.name)

    def plan_host(self, goal: Goal, host: Host, plan: Plan, recheck: bool) -> None:
        plan_runtime(goal, host, plan, recheck)

    def verify(self, goal: Goal, host: Host) -> Verification:
        found = found_runtime(host)
        return Verification(found["version"] if found else "", stopped_runtime_findings(host))

    def check_spec(self, spec: Spec, problems: Problems) -> None:
        block, field = spec["containerRuntime"], ("spec", self.block, "extraConfig")
        check_package_version(block, self.block, problems)
        if "extraConfig" in block and block["name"] == "crio":
            problems.warn(field, "is containerd's config, and is unused with crio")
        elif "extraConfig" in block and block["name"] == "docker":
            problems.advise(field, "is containerd's config, and is unused with docker")
        try:
            extra_values(block.get("extraConfig", ""))
        except ProvisionError as error:
            problems.error(field, str(error))

    def service(self, host: Host) -> str | None:
        found = found_runtime(host)
        return found["name"] if found else None

    def add_bare_facts(self, goal: Goal, facts: Facts) -> None:
        """Give the host a runtime only if the spec installs none, so that those who need one are not refused."""
        if self.is_wanted(goal.spec):
            FACTS.put(facts, None)
        else:
            name = named_runtime(goal.spec) or "containerd"
            FACTS.put(facts, {"name": name, "version": "", "serving": False, "unmet": []})

    def after_removal(self) -> list[Operation]:
        return [RestartRuntimeAfterRemoval()]
