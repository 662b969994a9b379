"""The calls by which runs that go on at once keep from running a `oncePerCluster` template on two hosts.

Each run draws a ticket on one agreed host, and learns of the earlier ones. It waits for their jobs before it starts
its own, which then finds their result. Nothing is held, so a run that dies blocks no other for long.
"""

from __future__ import annotations

from typing import TypedDict

from .templates import SharedRecord
from .wire import Call


class Ticket(TypedDict):
    """A run's announcement that it is about to run a template on a host, as the job with this id."""

    template: str
    host: str
    job: str


class DrawnTicket(Ticket):
    """A ticket as the agreed host keeps it."""

    drawnAt: float  # by that host's clock


class TicketRequest(TypedDict):
    """A ticket to draw. Drawing it again changes nothing."""

    stateDir: str | None
    ticket: Ticket


class TicketAnswer(TypedDict):
    """The last earlier ticket of each other host, for the same template."""

    earlier: list[DrawnTicket]
    now: float


class ProgressRequest(TypedDict):
    """Asks the host that a ticket names what has come of it."""

    stateDir: str | None
    ticket: Ticket
    waitForStart: float  # at most this many seconds, if its job has not begun
    wait: float  # at most this many seconds in all


class Progress(TypedDict):
    """How far a host is with a ticket's template."""

    pending: bool  # the job is under way, or may yet begin
    unfinished: bool  # the script was cut short, or waits for a reboot
    record: SharedRecord | None  # if it has ended


DRAW_TICKET: Call[TicketRequest, TicketAnswer] = Call("supervise", "draw-ticket")
AWAIT_TICKET: Call[ProgressRequest, Progress] = Call("supervise", "await-ticket")
