"""Letting any other run that has come to a `oncePerCluster` template go first. `_contract/tickets.py` has the idea."""

from __future__ import annotations

import time
import uuid

from ...module_utils._contract.errors import ProvisionError
from ...module_utils._contract.templates import SharedRecord
from ...module_utils._contract.tickets import (
    AWAIT_TICKET,
    DRAW_TICKET,
    Progress,
    ProgressRequest,
    Ticket,
    TicketRequest,
)
from .._ansible.console import Console
from .._ansible.link import LONGEST_ANSWER_SECONDS, Link
from .._ansible.task import TaskResult, Unreachable
from .state import EarlierTicket
from .task import Task, skipped
from .templates import runner_to_call

START_SECONDS = 120  # from a ticket to its job; after that, its run is taken for dead
FIRST_WAIT_SECONDS = 2


def draw_ticket(task: Task, index: int | str) -> TaskResult:
    """Draw this run's ticket for a round's template. The result's `ahead` has the hosts of the earlier ones."""
    run = task.run
    name = run.rounds[int(index)].names[0]
    if not (runner := runner_to_call(task, int(index))):
        return {**skipped(), "ahead": []}
    ticket: Ticket = {"template": name, "host": runner, "job": uuid.uuid4().hex}
    try:
        answer = task.remote.call(DRAW_TICKET, TicketRequest(stateDir=task.settings.state_dir, ticket=ticket))
    except (Unreachable, ProvisionError) as error:
        run.warn(f"{task.remote.name} could not be asked whether another run is at {name!r}: {error}")
        return {"ahead": []}
    # The plan has settled how to do without the hosts that the probe did not reach.
    reached = {host.name for host in run.goal().hosts if run.host(host.name).probed}
    earlier: dict[str, EarlierTicket] = {
        each["host"]: {"ticket": each, "startBy": time.time() + START_SECONDS - abs(answer["now"] - each["drawnAt"])}
        for each in answer["earlier"]
        if each["host"] in reached and not run.host(each["host"]).is_unreachable
    }
    state = run.once_per_cluster(name)
    state.job, state.earlier_tickets = ticket["job"], earlier
    return {"ahead": list(earlier)}


def await_ticket(task: Task, index: int | str) -> TaskResult:
    """Wait until the host of an earlier ticket is done with the template, and take over its record.

    What stands in the way fails the round, and not this task, whose loop would go on.
    """
    name, host = task.run.rounds[int(index)].names[0], task.remote.name
    state = task.run.once_per_cluster(name)
    try:
        progress = _wait(task, state.earlier_tickets[host])
    except (Unreachable, ProvisionError) as error:
        state.obstacle = f"Another run may be at {name!r} on {host}, which could not be asked: {error}"
        return {}
    if record := progress["record"]:
        known: list[SharedRecord] = [*state.of_other_runs, record]
        state.of_other_runs = [max(known, key=lambda each: each["finishedAt"])]
    elif progress["unfinished"] and {"all", name}.isdisjoint(task.settings.rerun):
        state.obstacle = (
            f"Another run has begun the oncePerCluster template {name!r} on {host}, and not finished it. "
            f"Run again with {host} among the hosts, so that it can finish there."
        )
    return {}


def _wait(task: Task, earlier: EarlierTicket) -> Progress:
    console = Console(task.remote.name, task.settings.secrets.values(), task.ansible.no_log)
    link, wait = Link(task.remote, console), FIRST_WAIT_SECONDS
    while True:
        request: ProgressRequest = {
            "stateDir": task.settings.state_dir,
            "ticket": earlier["ticket"],
            "waitForStart": earlier["startBy"] - time.time(),
            "wait": wait,
        }
        progress = link.call(AWAIT_TICKET, request)
        if not progress["pending"]:
            return progress
        console.note(earlier["ticket"]["template"], "waiting for another run, which has come to it first")
        wait = LONGEST_ANSWER_SECONDS
