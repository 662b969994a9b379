"""Taking a live node out of service for some work, and giving it back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ...module_utils._contract.ledger import CORDONED, inputs_note
from ...module_utils._operations.heartbeat import AwaitHeartbeat
from ...module_utils._operations.node import Drain, ReturnToService
from ...module_utils._operations.operation import Operation
from ...module_utils._operations.progress import Begin, Finish, RebootIfAsked
from .goal import Goal, Host
from .plan import Step


def around_work(
    *, nodes_become_ready: bool, for_template: str | None = None, network_comes_later: bool = False
) -> tuple[Operation, list[Operation]]:
    """The operation that comes before any work for which a node leaves service, and those that come after it."""
    if for_template:  # which may have stopped the kubelet, while the node is still called Ready
        back = ReturnToService(ready=nodes_become_ready, after_template=True)
        return Drain(for_template=for_template), [AwaitHeartbeat(), back]
    return Drain(), [ReturnToService(ready=nodes_become_ready, network_comes_later=network_comes_later)]


def while_out_of_service(
    goal: Goal, work: Sequence[Operation], *, network_comes_later: bool = False
) -> list[Operation]:
    """Operations that drain the node, do the work, and return the node to service."""
    leave, come_back = around_work(nodes_become_ready=goal.nodes_become_ready, network_comes_later=network_comes_later)
    return [leave, *work, *come_back]


def finishing_step(
    goal: Goal, host: Host, change: Step, checks: Sequence[Operation], finish: Finish, *, disruptive: bool
) -> Step:
    """A component's last step: the change, a reboot if it asks for one, the checks, and the entry in the ledger.

    A live node is out of service for a `disruptive` change, and for an unfinished one that has left it cordoned.
    """
    work = [*change.operations, RebootIfAsked(), *checks]
    unfinished = host.note(CORDONED) and not host.note(inputs_note(change.component))
    if not (host.joined and (disruptive or unfinished)):
        return replace(change, operations=[Begin(), *work, finish])
    # An earlier run may have ended between the node's join and the start of its pod network.
    network_comes_later = bool(goal.joining_component) and not host.entry(goal.joining_component)
    operations = [Begin(), *while_out_of_service(goal, work, network_comes_later=network_comes_later), finish]
    return replace(change, summary=f"drain, and {change.summary}", operations=operations, out_of_service=True)
