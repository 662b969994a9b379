"""Which hosts of a run take no part in it: those in maintenance, and those that did not answer the probe."""

from __future__ import annotations

from collections.abc import Mapping

from ...module_utils._contract.nodes import MAINTENANCE_ANNOTATION, Node
from ...module_utils._contract.times import timestamp
from .._plan.goal import Goal
from .state import RunState


def note_maintenance(run: RunState, goal: Goal, nodes: Mapping[str, Node]) -> list[str]:
    """Mark the run's hosts that are in maintenance, or are to be. Return those that the run has to leave alone."""
    away = []
    for host in (each for each in goal.hosts if each.in_run and goal.purpose in ("provision", "begin maintenance")):
        mark = nodes[host.name]["annotations"].get(MAINTENANCE_ANNOTATION) if host.name in nodes else None
        if mark is None and not (goal.purpose == "begin maintenance" and host.name in nodes):
            continue
        state = run.host(host.name)
        state.sits_out = True
        if mark is None:
            state.coming_maintenance = timestamp(goal.now)
        else:
            state.maintenance = mark.partition(",")[0]
        if goal.purpose == "provision":
            away.append(host.name)
    return away


def note_silence(run: RunState, goal: Goal) -> list[str]:
    """Enter the failure of each host that did not answer although the run needs it, and return those hosts."""
    silent = []
    for host in (each for each in goal.hosts if each.in_run and not each.facts and goal.purpose != "back up"):
        state = run.host(host.name)
        if (failure := state.unanswered) and not state.sits_out:
            state.failure = failure
            silent.append(host.name)
    return silent
