"""The second stage: one module call reads a host's real state."""

from __future__ import annotations

import time
from collections.abc import Sequence

from ...module_utils._contract.errors import ProvisionError
from ...module_utils._contract.facts import PROBE, ProbeRequest
from ...module_utils._contract.nodes import CONTROL_PLANE
from ...module_utils._contract.templates import SharedRecord
from .._ansible.heartbeat import HEARTBEAT_SECONDS, heartbeat
from .._ansible.task import TaskResult, Unreachable
from .._components.questions import PACKAGES, questions_for
from .._components.registry import CLUSTER, wanted_on
from .._plan.goal import Goal
from .._templates.once_per_cluster import shared_records
from .environment import given_digest
from .host_values import read_host_values
from .state import ProbeResult, RunState, failure_of
from .task import Task, skipped
from .templates import templates_on_host


def probe(task: Task) -> TaskResult:
    """Read a host of the run."""
    require_same_spec(task)
    goal = task.run.goal()
    if goal.purpose == "back up" and goal.host(task.host).role != CONTROL_PLANE:
        return skipped()
    try:
        _probe(task, goal)
    except (Unreachable, ProvisionError) as error:
        # In a reset, its node can still be taken out of the cluster. Otherwise, only the cluster can say whether the
        # host is in maintenance. A later stage fails for it.
        if not (isinstance(error, Unreachable) if task.run.resets else CLUSTER.has_upkeep(goal.spec)):
            raise
        task.run.host(task.host).unanswered = failure_of(error)
    return {}


def probe_outside(task: Task) -> TaskResult:
    """Read a host outside --limit. Whether the run can do without its answer is the planner's decision."""
    if not is_needed(task.run, task.remote.name, task.run.goal(with_facts=True)):
        return skipped()
    try:
        _probe(task, task.run.goal())
    except (Unreachable, ProvisionError) as error:
        task.run.warn(f"{task.remote.name}, outside this run, did not answer: {error}")
    return further_hosts(task, task.run.goal(with_facts=True))


def further_hosts(task: Task, goal: Goal) -> TaskResult:
    """The result with which the first of `RunState.further_hosts` names the others, if they are needed.

    Ansible spends time on each host of a loop even if it is skipped, and an inventory may have thousands.
    """
    name, further = task.remote.name, task.run.further_hosts
    return {"further": further[1:]} if further[:1] == [name] and is_needed(task.run, name, goal) else {}


def require_same_spec(task: Task) -> None:
    """Refuse a host whose variables make another Environment than the one that was loaded."""
    if given_digest(task, task.run.role) != task.run.given_digest:
        raise ProvisionError(
            "This host has another spec than the play's first host: gpudeck_spec, gpudeck_overrides or the role's "
            "variables differ. Give each spec a play of its own, or put what differs into types."
        )


def is_needed(run: RunState, name: str, goal: Goal) -> bool:
    """Whether a host outside --limit may know something that those read so far do not."""
    once = {template["name"] for template in goal.templates if template["oncePerCluster"]}
    return name in run.essential_hosts or not once <= shared_records(goal).keys()


def read_facts(
    task: Task, *, components: bool, templates: bool = True, history: bool = False, adopt: Sequence[SharedRecord] = ()
) -> ProbeResult:
    """Probe the host that the task acts on. Its forecast takes the records in `adopt` as its own."""
    goal, reached_at = task.run.goal(), task.ansible.reached_at
    forecast = templates_on_host(task, goal).forecast_request(adopt) if goal.templates and templates else None
    if forecast and history:  # `gpudeck_rerun` would hide how a template differs
        forecast["rerun"] = []
    request: ProbeRequest = {
        "stateDir": task.settings.state_dir,
        "address": task.variable("gpudeck_node_address") if task.remote.name == task.host else None,
        "reachedAt": reached_at,
        "questions": questions_for(goal, goal.host(task.remote.name)) if components else None,
        "packages": PACKAGES,
        "templates": forecast,
        "history": history,
    }
    with heartbeat(task.console, "read the host", silent_for=HEARTBEAT_SECONDS):
        facts = task.remote.call(PROBE, request)
    facts["clockAhead"] = facts["clock"] - time.time()
    return {"facts": facts, "reachedAt": reached_at}


def _probe(task: Task, goal: Goal) -> None:
    state = task.run.host(task.remote.name)
    host = goal.host(task.remote.name)
    # A slice, a rollout and the gate have to know the ledger, also where the spec has only templates.
    needs_ledger = task.run.resets or goal.is_slice or "rollout" in goal.spec or "checks" in goal.for_host(host).spec
    components = needs_ledger or bool(wanted_on(goal, host))
    lacks_values = task.remote.name == task.host and read_host_values(task, goal)
    if not components and not lacks_values and not any(template["oncePerCluster"] for template in goal.templates):
        return  # the call that runs the templates will find out all there is to know
    probed = read_facts(task, components=components)
    state.probed = probed
    state.components = probed["facts"].get("components", {})
