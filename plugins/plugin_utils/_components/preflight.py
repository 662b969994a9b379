"""Asking, before anything is planned, what would make the work fail on each host."""

from __future__ import annotations

from collections.abc import Mapping

from .._plan.distributions import ARCHITECTURES, DISTRIBUTIONS, distribution_of, name_of
from .._plan.findings import Problem, Unfit
from .._plan.goal import Goal, Host
from .._plan.plan import Plan, Step
from .package_preflight import PackagePreflight
from .protocol import Component
from .registry import CLUSTER, wanted_on


def run_preflight(goal: Goal, plan: Plan) -> None:
    """Add to `plan` the problems of all hosts of the run."""
    for host in goal.active:
        wanted = wanted_on(goal, host)
        if wanted and (problem := _why_no_component_can_be_installed(host)):
            plan.problems.append(problem)
            continue
        if wanted and not host.facts["components"] and (caveat := distribution_of(host).caveat):
            plan.advice.append(f"{host.name}: {name_of(host)}: {caveat}")
        for component in wanted:
            if goal.is_slice and component is CLUSTER:  # which would judge the hosts together
                continue
            for problem in component.preflight(goal.for_host(host), host):
                _enter(problem, component, host, plan)
    plan.problems = list(dict.fromkeys(plan.problems))  # several components may miss one thing that they all need


def run_package_preflight(goal: Goal, steps: Mapping[str, Mapping[str, Step]], plan: Plan) -> None:
    """Add to `plan` what would make the package manager fail in these steps, which are by host."""
    for host in goal.active:
        for component in wanted_on(goal, host):
            packages = PackagePreflight(goal, host, component, steps.get(host.name, {}).values())
            for problem in packages.problems():
                _enter(problem, component, host, plan)
            plan.advice += packages.advice()
    plan.advice = list(dict.fromkeys(plan.advice))


def _enter(problem: Problem, component: Component, host: Host, plan: Plan) -> None:
    """Add a problem to the plan. A template may cure its host, so a host with one due is judged again afterwards."""
    if not isinstance(problem, Unfit):
        plan.problems.append(problem)
    elif host.has_templates_due_before(component.phase) and not problem.final:
        plan.in_doubt.setdefault(host.name, []).append(component.name)
        plan.advice.append(f"{problem} The host will fail unless a template that runs earlier puts that right.")
    elif problem not in plan.unfit.setdefault(host.name, []):
        plan.unfit[host.name].append(problem)


def _why_no_component_can_be_installed(host: Host) -> Problem | None:
    system = host.system
    if name_of(host) not in DISTRIBUTIONS or system["arch"] not in ARCHITECTURES:
        return Problem(
            host.name,
            f"{system['id']} {system['version']} on {system['arch']} can run templates only.",
            f"Components need amd64 or arm64, and one of {', '.join(DISTRIBUTIONS)}.",
        )
    if not system["root"]:
        remedy = "Connect as root, or as a user with sudo and ansible_become left on."
        return Problem(host.name, "installing components needs root.", remedy)
    if not system["systemd"]:
        return Problem(host.name, "installing components needs systemd, which is not running.")
    return None
