"""Waiting for a sign of life from this node's kubelet. Its Node object stays Ready for a while after it has died."""

from __future__ import annotations

import time
from dataclasses import dataclass

from .._contract.errors import Incurable, ProvisionError
from .._contract.nodes import is_held
from .._contract.times import epoch
from .._system.commands import retry
from .._system.kubectl import as_node, is_ready
from .._system.machine import Machine
from .._system.os_facts import node_name
from .._system.system import System
from .node import own_node
from .operation import NothingToTry

HEARTBEAT_SECONDS = 180  # a kubelet sends one every 10 s, but its API server may be restarting
STOPPED_SECONDS = 20  # for which it may be stopped, in case a script's restart of it is still under way
STEADY_SECONDS = 5  # a kubelet that rejects its settings may send a heartbeat just before it exits
CRASHES = 3


@dataclass(frozen=True)
class AwaitHeartbeat(NothingToTry):
    """Wait until the API server has a heartbeat that the kubelet has sent from now on, and not just at its start."""

    def apply(self, machine: Machine) -> None:
        since, crashes_before = time.time(), int(_service(machine)["NRestarts"])

        def require_heartbeat() -> None:
            service = _service(machine)
            if int(service["NRestarts"]) - crashes_before >= CRASHES:
                raise Incurable("it keeps crashing")
            if service["ActiveState"] != "active":
                raise Incurable("it is not running", grace=STOPPED_SECONDS)
            started = time.time() - time.monotonic() + int(service["ExecMainStartTimestampMonotonic"]) / 1e6
            if _last_heartbeat(machine) < max(since, started + STEADY_SECONDS):
                raise ProvisionError("the kubelet has not renewed its Lease at the API server since this wait began")

        try:
            retry(require_heartbeat, HEARTBEAT_SECONDS, "The kubelet sent no heartbeat")
        except ProvisionError as error:
            raise ProvisionError(f"{error}\n{machine.service_log('kubelet')}".strip()) from None


@dataclass(frozen=True)
class RequireServing(NothingToTry):
    """Raise unless this node takes pods. It is asked of one on which something has just failed."""

    def apply(self, machine: Machine) -> None:
        AwaitHeartbeat().apply(machine)
        node = own_node(machine)
        if node["spec"].get("unschedulable") or is_held(node["spec"].get("taints", [])) or not is_ready(node):
            raise ProvisionError("The node is out of service: it is cordoned, not Ready, or held by the gate.")


def _service(system: System) -> dict[str, str]:
    shown = system.run("systemctl", "show", "-p", "ActiveState,NRestarts,ExecMainStartTimestampMonotonic", "kubelet")
    return dict(line.split("=", 1) for line in shown.split())


def _last_heartbeat(system: System) -> float:
    """When the kubelet last renewed its Lease. It goes by this host's clock."""
    lease = as_node(system).get(f"/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/{node_name()}")
    return epoch(f"{lease['spec'].get('renewTime', '')[:19]}Z") or 0
