"""Failing the hosts that did not answer or that the preflight has found unfit, while the others go on."""

from __future__ import annotations

from ...module_utils._contract.errors import ProvisionError
from .._ansible.task import TaskResult
from .._components.package_preflight import PackagePreflight
from .._components.registry import component_named
from .._plan.findings import Unfit
from .probe import read_facts
from .state import error_of
from .task import Task, skipped


def refuse_if_unfit(task: Task) -> TaskResult:
    """Fail a host that did not answer or is unfit, with all the reasons, before anything is done to it."""
    state = task.run.host(task.host)
    if (failure := state.failure) and state.unanswered:
        raise error_of(failure)
    if reasons := state.unfit:
        raise ProvisionError("\n".join(f"{task.host}: {reason}" for reason in reasons))
    return skipped()


def require_answer(task: Task) -> TaskResult:
    """Fail a host that `reset` could not probe. The run has kept it so far, to take its node out of the cluster."""
    if failure := task.run.host(task.host).unanswered:
        raise ProvisionError(f"The host did not answer, so nothing was removed from it: {failure['message']}")
    return {}


def refuse_run(task: Task) -> TaskResult:
    """Give the refusal that `decide` has held back, so that Ansible could first count the hosts that did not answer."""
    raise ProvisionError(task.run.refusal)


def repeat_preflight(task: Task, component: str) -> None:
    """Before a component's first step, fail a host on which the templates have not cured what the preflight found."""
    state = task.run.host(task.host)
    if component not in state.in_doubt:
        return
    state.in_doubt = [name for name in state.in_doubt if name != component]
    goal = task.run.goal(with_facts=True)
    host = goal.host(task.host)
    host.facts = read_facts(task, components=True)["facts"]
    named = component_named(component)
    packages = PackagePreflight(goal, host, named, state.steps.values())
    problems = [*named.preflight(goal.for_host(host), host), *packages.problems()]
    if remaining := [str(problem) for problem in problems if isinstance(problem, Unfit)]:
        raise ProvisionError("\n".join(remaining))
