"""Planning what any component's packages need beyond the component's own steps."""

from __future__ import annotations

from ...module_utils._operations.package_holds import HoldPackages
from ...module_utils._operations.packages import InstallPackages
from .._plan.goal import Goal, Host
from .._plan.mends import may_mend
from .._plan.package_drift import damaged_packages, unheld_packages
from .._plan.plan import Plan, Step
from .protocol import Component


def plan_package_mends(goal: Goal, host: Host, component: Component, plan: Plan) -> None:
    """Put lost holds back, and report the damaged packages that the component's steps leave as they are.

    Call this when all components have planned. A hold undoes nothing, so none of them need be set up again for it.
    """
    steps = [step for step in plan.steps.get(host.name, {}).values() if step.component == component.name]
    installs = any(isinstance(each, InstallPackages) and each.hold for step in steps for each in step.operations)
    damaged = damaged_packages(host, component.name, component.held_packages)
    if damaged and not installs and component.held_packages and not goal.mends:
        difference = ", ".join(f"the package {name} is {fault}" for name, fault in damaged.items())
        may_mend(goal, host, plan, component.name, difference, "restart services or reboot the host")
    if not (unheld := unheld_packages(host, component.name, component.held_packages)):
        return
    hold, summary = HoldPackages(unheld), f"hold {', '.join(unheld)}"
    if not steps:
        plan.add(host, component.steps[-1], Step(component.name, summary, [hold]))
    else:
        steps[-1].operations.append(hold)
        if not installs:
            steps[-1].summary += f", and {summary}"
