"""Finding, before any change, the hosts that cannot give a template the values of its `hostEnv`."""

from __future__ import annotations

from ...module_utils._contract.templates import Template
from .._plan.findings import Problem
from .._plan.goal import Goal, Host
from .._report.wording import first_few
from .._templates.host_env import advice_on_braces
from .._templates.once_per_cluster import first_in_run
from .state import RunState
from .task import Task
from .templates import templates_on_host

MOST_NAMED_HOSTS = 20


def read_host_values(task: Task, goal: Goal) -> bool:
    """Note what is wrong with the variables of the task's own host, and return whether anything is."""
    task.run.warn(*advice_on_braces(goal.templates, task.ansible.variables))
    if not any(template.get("hostEnv") for template in goal.templates):
        return False
    complaints = task.run.host(task.host).host_env_problems = templates_on_host(task, goal).complaints()
    return bool(complaints)


def problems_of_host_values(run: RunState, goal: Goal) -> list[Problem]:
    """One problem for each variable that is needed and cannot be had, with all the hosts where that is so."""
    templates = {template["name"]: template for template in goal.templates if template.get("hostEnv")}
    hosts: dict[str, list[str]] = {}
    for host in (each for each in goal.hosts if each.in_run) if templates else ():
        for name, complaints in run.host(host.name).host_env_problems.items():
            for complaint in complaints if _would_run(templates[name], host, goal) else ():
                hosts.setdefault(complaint, []).append(host.name)
    remedy = "Set it in the inventory, or narrow the template's `nodes`."
    return [
        Problem(None, f"{cause} for {first_few(names, MOST_NAMED_HOSTS)}.", remedy) for cause, names in hosts.items()
    ]


def _would_run(template: Template, host: Host, goal: Goal) -> bool:
    """Whether a host that the inventory selects for a template is to run it, now that its facts are known."""
    if "gpu" in template["nodes"] and template["nodes"]["gpu"] != host.facts.get("gpu"):
        return False
    return not template["oncePerCluster"] or (not goal.is_slice and first_in_run(template, goal.hosts) == host.name)
