"""Marking nodes as away, and taking them back. The mark is on the Node object, since its host may be off."""

from __future__ import annotations

from dataclasses import dataclass

from ..._contract.errors import ProvisionError
from ..._contract.ledger import CORDONED, DRAINED_FOR
from ..._contract.nodes import BEING_DRAINED, MAINTENANCE_ANNOTATION, WAS_CORDONED
from ..._contract.wire import Json
from ..._operations.node import own_node
from ..._operations.operation import NothingToTry
from ..._system.commands import retry
from ..._system.evictions import EVICTION_SECONDS, evict, movable, running_pods
from ..._system.kubectl import Kubectl, as_admin, as_node, is_ready
from ..._system.machine import Machine
from ..._system.os_facts import node_name


@dataclass(frozen=True)
class BeginMaintenance(NothingToTry):
    """Mark this drained node. From then on its cordon belongs to the mark, so that no other work lifts it."""

    mark: str

    def apply(self, machine: Machine) -> None:
        _patch(as_node(machine), node_name(), self.mark, {"unschedulable": True})
        machine.set_note(DRAINED_FOR, None)
        machine.set_note(CORDONED, None)
        machine.changes.append("began maintenance")


@dataclass(frozen=True)
class BeginMaintenanceOfOthers(NothingToTry):
    """On a control plane: cordon and mark nodes that cannot do so themselves. One that is still Ready is drained."""

    marks: dict[str, str]  # by node

    def apply(self, machine: Machine) -> None:
        kubectl = as_admin(machine)
        for node, mark in self.marks.items():
            since, comma, rest = mark.partition(",")
            _patch(kubectl, node, f"{since}{BEING_DRAINED}{comma}{rest}", {"unschedulable": True})
            try:
                _drain_while_ready(kubectl, node)
            except ProvisionError:
                _unmark(kubectl, node, mark)
                raise
            _patch(kubectl, node, mark, {})
            machine.changes.append(f"began maintenance of {node}")


@dataclass(frozen=True)
class EndMaintenance(NothingToTry):
    """Take this node's mark away, and its cordon with it."""

    def apply(self, machine: Machine) -> None:
        node = retry(lambda: own_node(machine), 60, "The API server did not answer")
        mark = node["metadata"].get("annotations", {}).get(MAINTENANCE_ANNOTATION, "")
        _unmark(as_node(machine), node_name(), mark)
        machine.changes.append("ended maintenance")


def _drain_while_ready(kubectl: Kubectl, node: str) -> None:
    """Evict a node's pods for as long as it is Ready. The pods of a host that has died would never end."""
    uids = {pod["uid"] for pod in movable(retry(lambda: running_pods(kubectl, node), 60, "The pods were not listed"))}

    def attempt() -> None:
        if is_ready(kubectl.get(f"/api/v1/nodes/{node}")):
            evict(kubectl, node, uids)

    retry(attempt, EVICTION_SECONDS, f"The node {node} was not drained")


def _unmark(kubectl: Kubectl, node: str, mark: str) -> None:
    _patch(kubectl, node, None, {} if mark.endswith(WAS_CORDONED) else {"unschedulable": None})


def _patch(kubectl: Kubectl, node: str, mark: str | None, spec: Json) -> None:
    patch = {"metadata": {"annotations": {MAINTENANCE_ANNOTATION: mark}}, "spec": spec}
    retry(lambda: kubectl.patch_node(node, patch), 60, f"The maintenance mark of the node {node} was not changed")
