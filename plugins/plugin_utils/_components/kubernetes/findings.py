"""What `status` finds wrong with a host as a node."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._components.kubernetes.facts import FACTS
from ....module_utils._components.kubernetes.notes import INSTALLER_NOTE
from ....module_utils._contract.nodes import Node
from ..._plan.findings import Finding
from ..._plan.goal import Goal, Host
from .cluster import find_leader, view_from
from .gpu_operator import operator_findings
from .pod_network import network_trouble
from .preflight.checks import membership_findings
from .standalone import deployments_not_serving
from .step_names import (
    COMPONENT,
)

CORDON = Finding("Cordoned", "the node is cordoned", COMPONENT)


def node_findings(goal: Goal, host: Host, node: Node | None, *, api_answers: bool) -> Iterator[Finding]:
    """What keeps a host from serving as a node."""
    found = FACTS.of(host.facts)
    yield from membership_findings(goal, host)
    for service in found["stopped"]:
        yield Finding("Stopped", f"{service} is stopped", COMPONENT)
    if host.note(INSTALLER_NOTE) and not (found["standalone"] and found["standalone"]["ready"]):
        yield Finding("NotReady", "the cluster is not Ready", COMPONENT)
    elif host.joined and not node:
        message = "the node is not in the cluster" if api_answers else "no API server answers"
        yield Finding("NotReady", message, COMPONENT)
    elif node and not node["ready"]:
        yield Finding("NotReady", "the node is not Ready", COMPONENT, tolerated=not goal.nodes_become_ready)
    for name in deployments_not_serving(goal, host):
        yield Finding("NotReady", f"{name} does not serve", COMPONENT)
    if trouble := network_trouble(goal, view_from(find_leader(goal.control_planes)), host):
        yield Finding("NotReady", trouble, COMPONENT)
    yield from operator_findings(goal, host, node)
    if node and node["cordoned"]:
        yield CORDON
