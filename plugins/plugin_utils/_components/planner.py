"""From a goal and the hosts' facts to the steps that differ. Nothing here changes anything."""

from __future__ import annotations

import copy

from ...module_utils._operations.removal import ClearState, RemoveOwned
from ...module_utils._templates.operations import EndScripts
from .._plan.findings import Unfit
from .._plan.gate import plan_gate
from .._plan.goal import Goal, Host
from .._plan.plan import RESET, Plan, Step
from .package_mends import plan_package_mends
from .preflight import run_package_preflight, run_preflight
from .protocol import Component
from .registry import CLUSTER, COMPONENTS, wanted_on

END_SCRIPTS_STEP = "reset.scripts"
REMOVE_STEP = "reset.remove"


def plan_components(goal: Goal, *, recheck_after_templates: bool = True) -> Plan:
    """Plan a run of `site`.

    A component is set up again after any work beneath it, which may have undone it. `status` turns that off for
    templates, as it is caution and not drift.
    """
    plan = Plan()
    run_preflight(goal, plan)
    if not plan.problems:
        # Only the steps tell which packages a host is to get. Those of an unfit host may show further problems.
        for_all_hosts = copy.deepcopy(plan)
        _plan_steps(goal, for_all_hosts, recheck_after_templates)
        run_package_preflight(goal, for_all_hosts.steps, for_all_hosts)
        if not for_all_hosts.unfit:
            plan = for_all_hosts
        else:
            run_package_preflight(goal, for_all_hosts.steps, plan)
            _plan_steps(goal.without(plan.unfit), plan, recheck_after_templates)
            if plan.problems or not goal.without(plan.unfit).active:
                # Of the run's problems, name those that would remain once all hosts are fit.
                plan.problems = [*for_all_hosts.problems, *_problems_of_unfit_hosts(plan)]
    if plan.problems or all(host.name in plan.unfit for host in goal.active):
        plan.problems = list(dict.fromkeys([*plan.problems, *_problems_of_unfit_hosts(plan)]))
    return plan


def plan_reset(goal: Goal) -> Plan:
    """Plan a run of `reset`: the hosts leave their cluster, and then lose what we installed."""
    plan = Plan()
    CLUSTER.plan_leaving(goal, plan)
    for name, steps in plan.steps.items():  # a script could undo what these do
        plan.steps[name] = {END_SCRIPTS_STEP: Step(RESET, "end any running script", [EndScripts()]), **steps}
    operations = [
        EndScripts(),
        *(operation for component in COMPONENTS for operation in component.before_removal()),
        RemoveOwned(),
        *(operation for component in reversed(COMPONENTS) for operation in component.after_removal()),
        ClearState(),
    ]
    for host in goal.active:
        plan.add(host, REMOVE_STEP, Step(RESET, "remove what was installed", operations))
    return plan


def _plan_steps(goal: Goal, plan: Plan, recheck_after_templates: bool) -> None:
    """Let every component plan, also after another has refused, so that the user hears of all problems at once."""
    wanted = {host.name: wanted_on(goal, host) for host in goal.active}
    for component in COMPONENTS:
        hosts = [host for host in goal.active if component in wanted[host.name]]
        with plan.collecting_refusals():
            _plan_component(component, goal, hosts, plan, recheck_after_templates)
    for host in goal.active:
        for component in wanted[host.name]:
            if component.name not in plan.skipped.get(host.name, {}):
                plan_package_mends(goal, host, component, plan)
    if goal.has_gate:
        plan_gate(goal, plan, None if goal.is_slice else CLUSTER.nodes_for_gate(goal))


def _problems_of_unfit_hosts(plan: Plan) -> list[Unfit]:
    return [problem for problems in plan.unfit.values() for problem in problems]


def _plan_component(
    component: Component, goal: Goal, hosts: list[Host], plan: Plan, recheck_after_templates: bool
) -> None:
    served, recheck = [], set()
    for host in hosts:
        if reason := component.reason_to_skip(goal.for_host(host), host):
            plan.skipped.setdefault(host.name, {})[component.name] = reason
            continue
        served.append(host)
        if host.name in plan.steps or (recheck_after_templates and host.has_templates_due_before(component.phase)):
            recheck.add(host.name)
    if served and goal.is_slice and component is CLUSTER:
        CLUSTER.plan_in_slice(goal, served, plan)
    elif served:
        component.plan(goal, served, plan, recheck)
