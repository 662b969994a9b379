"""The components, in the order in which they are installed. This is the only list of them."""

from __future__ import annotations

from ...module_utils._contract.phases import PHASES, Phase, is_before
from .._plan.goal import Goal, Host
from .._spec.fields import Spec
from .driver.component import Driver
from .kernel.component import Kernel
from .kubernetes.component import Kubernetes
from .protocol import ClusterComponent, Component
from .runtime.component import Runtime
from .toolkit.component import Toolkit

COMPONENTS: tuple[Component, ...] = (
    Kernel(),
    Driver(),
    Runtime(),
    Toolkit(),
    Kubernetes(),
)
CLUSTER = next(component for component in COMPONENTS if isinstance(component, ClusterComponent))


def component_named(name: str) -> Component:
    """The component of that name."""
    return next(component for component in COMPONENTS if component.name == name)


def wanted_by(spec: Spec) -> list[Component]:
    """The components that a spec asks for."""
    return [component for component in COMPONENTS if component.is_wanted(spec)]


def wanted_on(goal: Goal, host: Host) -> list[Component]:
    """The components that the spec and the host's type ask for on one host."""
    return wanted_by(goal.for_host(host).spec)


def installed_before(phase: Phase) -> list[str]:
    """The names of all components that are in place by the time a phase runs."""
    return [component.name for component in COMPONENTS if not is_before(phase, component.phase)]


def installed_just_before(phase: Phase) -> list[str]:
    """The names of the components that are installed between a phase and the one before it."""
    return [component.name for component in COMPONENTS if component.phase == phase]


def order_of_work() -> list[str]:
    """The names of the phases and the components, as a run comes to them."""
    return [name for phase in PHASES for name in (*installed_just_before(phase), phase)]
