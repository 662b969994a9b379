"""What components that run on the container runtime have in common."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Sequence

from ....module_utils._components.runtime.facts import RuntimeQuestion
from ....module_utils._components.runtime.operations import EnableRuntime, RestoreRuntimeSettings
from ....module_utils._components.runtime.settings import RuntimeSettings
from ....module_utils._contract.ledger import restart_note
from ....module_utils._operations.operation import Operation
from ..._plan.findings import Finding, Problem
from ..._plan.goal import Goal, Host
from ..._plan.mends import may_mend
from ..._plan.plan import Plan
from ..._spec.fields import Spec
from ..protocol import Component
from .choice import found_runtime, named_runtime, runtime_name
from .preflight import kubelet_problems, obstacle_problems


class RuntimeUser(Component):
    """A component that needs something of the runtime. The probe says whether its settings are in effect."""

    @abstractmethod
    def runtime_settings(self, spec: Spec) -> RuntimeSettings:
        """What it needs of the runtime: `base_settings`, and whatever it adds to them."""

    def configures_runtime(self, spec: Spec) -> bool:
        """Whether its steps give the runtime those settings."""
        return True

    def runtime_problems(self, goal: Goal, host: Host, *, for_kubelet: bool = False) -> Iterator[Problem]:
        """For `preflight`: what would keep a host from having a runtime with this component's settings."""
        will_get_one = goal.spec["containerRuntime"]["install"] or host.has_templates_due_before(self.phase)
        if not found_runtime(host) and not will_get_one:
            yield Problem(host.name, f"it has no {runtime_name(goal)}.", "Set containerRuntime.install to true.")
            return
        if not runtime_is_as_wanted(host, self.name):
            yield from obstacle_problems(goal, host, self.name)
        if for_kubelet:
            yield from kubelet_problems(goal, host)

    def after_templates(self, goal: Goal, host: Host, wanted: Sequence[Component]) -> list[Operation]:
        """Put the runtime's settings back, since templates often replace a config file whole.

        The last of the components that configure the runtime does that for all of them.
        """
        users = [each for each in wanted if isinstance(each, RuntimeUser) and each.configures_runtime(goal.spec)]
        if users[-1:] != [self]:
            return []
        question = runtime_question(goal.spec, users)
        question["needs"][self.name] = leaving_drift(goal, host, question["needs"][self.name])
        return [RestoreRuntimeSettings(question)]


def runtime_question(spec: Spec, wanted: Sequence[Component]) -> RuntimeQuestion:
    """The runtime that the spec names, and what each of the wanted components needs of it."""
    needs = {user.name: user.runtime_settings(spec) for user in wanted if isinstance(user, RuntimeUser)}
    return {"name": named_runtime(spec), "needs": needs}


def base_settings(spec: Spec) -> RuntimeSettings:
    """The settings that the spec gives the runtime, which hold whichever component configures it."""
    return {"registry": spec["mirrors"].get("registry"), "extra": spec["containerRuntime"].get("extraConfig", "")}


def settings_with_toolkit(spec: Spec) -> RuntimeSettings:
    """`base_settings`, and those of the toolkit if the spec asks for it."""
    block, settings = spec["nvidiaContainerToolkit"], base_settings(spec)
    if block["install"]:
        settings["nvidia"] = "default" if block["setAsDefault"] else "extra"
        settings["cdi"] = block["enableCDI"]
    return settings


def runtime_is_as_wanted(host: Host, component: str) -> bool:
    """Whether the runtime serves, has a component's settings in effect, and is not waiting for a restart."""
    runtime = found_runtime(host)
    if not runtime:
        return False
    return runtime["serving"] and component not in runtime["unmet"] and not host.note(restart_note(runtime["name"]))


def enabling_operations(host: Host) -> list[Operation]:
    """The operation that enables a runtime's service, if it is disabled."""
    runtime = found_runtime(host)
    return [EnableRuntime(runtime["name"])] if runtime and runtime.get("isDisabled") else []


def runtime_drift(host: Host) -> list[str]:
    """The differences on a host that only a restart of its runtime would mend."""
    runtime = found_runtime(host)
    return runtime.get("drift", []) if runtime else []


def mends_runtime_drift(goal: Goal, host: Host, plan: Plan, component: str) -> bool:
    """Whether the runtime has drifted, and this run is to mend that. If it is not, the plan reports it."""
    if not (drift := runtime_drift(host)):
        return False
    name = runtime_name(goal)
    disturbance = "drain the node and restart docker" if name == "docker" and host.joined else f"restart {name}"
    return may_mend(goal, host, plan, component, "; ".join(drift), disturbance)


def leaving_drift(goal: Goal, host: Host, settings: RuntimeSettings) -> RuntimeSettings:
    """The settings for a step that only looks at a component again, and so must not mend drift unasked."""
    return settings | {"leaveDrift": True} if runtime_drift(host) and not goal.mends else settings


def stopped_runtime_findings(host: Host) -> list[Finding]:
    """For `verify`: the finding of a runtime that is installed but does not serve. A report shows it only once."""
    runtime = found_runtime(host)
    if runtime and not runtime["serving"]:
        return [Finding("Stopped", f"{runtime['name']} is not serving", "runtime")]
    return []
