"""Taking this node out of service and back, with the kubelet's own credentials."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass

from .._contract.errors import Incurable, ProvisionError
from .._contract.keys import Key
from .._contract.ledger import CORDONED, DRAINED_FOR, UNVERIFIED
from .._contract.nodes import CONTROL_PLANE_LABEL, MAINTENANCE_ANNOTATION, WAS_CORDONED
from .._contract.versions import upstream_version
from .._contract.wire import Json
from .._system.commands import retry
from .._system.dry_machine import DryMachine, Untried
from .._system.evictions import EVICTION_SECONDS, evict, movable, request_eviction, running_pods
from .._system.kubectl import as_admin, as_node, has_joined, is_ready, own_api_port, runs_api_server
from .._system.machine import Machine
from .._system.os_facts import node_name
from .._system.system import System
from .operation import NothingToTry, Operation

READY_SECONDS = 300  # for the node to come back
KUBELET_CRASHES = 10  # in one wait, after which the kubelet is given up
JOINED: Key[bool] = Key("joined")
LACKS_NETWORK: Key[bool] = Key("lacks network")


def own_node(system: System) -> Json:
    """Read this host's Node object."""
    return as_node(system).get(f"/api/v1/nodes/{node_name()}")


def _lacks_network(node: Json) -> bool:
    return any("NetworkPluginNotReady" in each.get("message", "") for each in node["status"].get("conditions", []))


@dataclass(frozen=True)
class TellIfJoined(NothingToTry):
    """Tell the controller whether this host is a node, and whether it lacks a pod network, where no plan says so."""

    def apply(self, machine: Machine) -> None:
        joined, lacks = has_joined(machine, machine.ledger), False
        if joined:
            with contextlib.suppress(ProvisionError):  # the drain will wait for the API, or say what is wrong
                lacks = _lacks_network(own_node(machine))
        machine.tell_controller(JOINED, joined)
        machine.tell_controller(LACKS_NETWORK, lacks)


@dataclass(frozen=True)
class NoteUnverified(NothingToTry):
    """Note whether this node owes its verification in a rollout. One that does goes first in the next run."""

    is_unverified: bool

    def apply(self, machine: Machine) -> None:
        machine.set_note(UNVERIFIED, self.is_unverified or None)


@dataclass(frozen=True)
class Drain(Operation):
    """Cordon the node and evict its pods. A drain that fails gives the node back, as nothing has been done to it."""

    for_good: bool = False  # the node is leaving, so etcd need not be able to spare it for a while
    for_template: str | None = None  # then the cordon stays until that template has succeeded

    def apply(self, machine: Machine) -> None:
        if runs_api_server(machine) and not self.for_good:
            require_etcd_can_spare_us(machine)
        node = retry(lambda: own_node(machine), 60, "The API server did not answer, so the node was not drained")
        if not node["spec"].get("unschedulable"):  # a node that its owner cordoned stays so
            machine.set_note(CORDONED, True)
            as_node(machine).patch_node(node_name(), {"spec": {"unschedulable": True}})
        try:
            # Only the pods that are here now: one that tolerates every taint comes straight back.
            pods = retry(lambda: running_pods(as_node(machine), node_name()), 60, "The node's pods were not listed")
            uids = {pod["uid"] for pod in movable(pods)}
            retry(lambda: evict(as_node(machine), node_name(), uids), EVICTION_SECONDS, "The node was not drained")
        except ProvisionError:
            _uncordon(machine)
            raise
        if self.for_template:
            machine.set_note(DRAINED_FOR, self.for_template)
        _warn_of_pods_that_stay(machine, pods)
        machine.changes.append("drained the node")

    def dry_run(self, machine: DryMachine) -> None:
        """Ask for each eviction. A disruption budget that forbids one now may allow it while the real drain waits."""
        if runs_api_server(machine):
            _require_quorum_without_us(machine)
        pods = running_pods(as_node(machine), node_name())
        _warn_of_pods_that_stay(machine, pods)
        for pod in movable(pods):
            if refusal := request_eviction(as_node(machine), pod, "?dryRun=All"):
                raise Untried("the drain", f"{pod['namespace']}/{pod['name']} cannot be evicted now: {refusal}")


@dataclass(frozen=True)
class ReturnToService(NothingToTry):
    """Wait until the installed kubelet has reported in during this boot, then lift our cordon."""

    ready: bool  # whether the node also has to be Ready, which it cannot be without a pod network
    after_template: bool = False  # the template for which it was drained has succeeded, or is gone from the spec
    network_comes_later: bool = False  # in this run, so that the lack of one does not count yet

    def apply(self, machine: Machine) -> None:
        self.wait(machine)
        if self.after_template:
            machine.set_note(DRAINED_FOR, None)
        _uncordon(machine)

    def wait(self, machine: Machine) -> None:
        """Wait until the node is back, and leave its cordon as it is."""
        version = upstream_version(machine.run("kubelet", "--version"))
        restarts: list[int] = []

        def require_back() -> None:
            try:
                self._require_back(machine, version)
            except ProvisionError:
                restarts.append(int(machine.output("systemctl", "show", "-p", "NRestarts", "--value", "kubelet") or 0))
                if restarts[-1] - restarts[0] >= KUBELET_CRASHES:
                    raise Incurable("its kubelet keeps crashing") from None
                raise

        try:
            retry(require_back, READY_SECONDS, "The node did not become Ready")
        except ProvisionError as error:
            raise ProvisionError(f"{error}\n{machine.service_log('kubelet')}") from None

    def _require_back(self, system: System, version: str) -> None:
        node = own_node(system)
        status = node["status"]
        reported = status["nodeInfo"]["bootID"], upstream_version(status["nodeInfo"]["kubeletVersion"])
        if reported != (system.boot_id(), version):
            raise ProvisionError("its kubelet has not reported since it was restarted")
        if self.ready and not is_ready(node) and not (self.network_comes_later and _lacks_network(node)):
            raise ProvisionError(" ".join(each["message"] for each in status["conditions"] if each["type"] == "Ready"))
        if runs_api_server(system):  # the next control plane may go only when this one serves again
            own = next(each["address"] for each in status["addresses"] if each["type"] == "InternalIP")
            options = f"--server=https://{own}:{own_api_port(system)}", "--tls-server-name=kubernetes"
            as_node(system).run("get", "--raw", "/readyz", *options)


def require_etcd_can_spare_us(system: System) -> None:
    """Raise unless this control plane may stop serving for a while."""
    failure = "This control plane stays in service, as etcd could not spare it"
    retry(lambda: _require_quorum_without_us(system), 15, failure)


def _require_quorum_without_us(system: System) -> None:
    """Raise unless etcd keeps its majority without this host. One or two control planes have none to keep."""
    planes = as_admin(system).get(f"/api/v1/nodes?labelSelector={CONTROL_PLANE_LABEL}")["items"]
    others = [node for node in planes if is_ready(node) and node["metadata"]["name"] != node_name()]
    if len(planes) > 2 and len(others) <= len(planes) // 2:
        raise ProvisionError(
            f"only {len(others)} of the other {len(planes) - 1} control planes are Ready, "
            "so etcd would lose its quorum. Bring the others back, and run again."
        )


def _warn_of_pods_that_stay(machine: Machine, pods: list[Json]) -> None:
    if names := [f"{pod['namespace']}/{pod['name']}" for pod in pods if not pod.get("ownerReferences")]:
        machine.warnings.append(
            f"The drain leaves these pods, as no controller would make them again: {', '.join(names)}. "
            "A reboot or a restart of the runtime interrupts them."
        )


def _uncordon(machine: Machine) -> None:
    """Lift our cordon. If the node's maintenance has begun meanwhile, it is left to the end of that."""
    if not machine.note(CORDONED) or machine.note(DRAINED_FOR) is not None:
        return
    node = retry(lambda: own_node(machine), 60, "The node was not uncordoned")
    patch: Json = {"spec": {"unschedulable": None}}
    if mark := node["metadata"].get("annotations", {}).get(MAINTENANCE_ANNOTATION):
        patch = {"metadata": {"annotations": {MAINTENANCE_ANNOTATION: mark.removesuffix(WAS_CORDONED)}}, "spec": {}}
    retry(lambda: as_node(machine).patch_node(node_name(), patch), 60, "The node was not uncordoned")
    machine.set_note(CORDONED, None)
    if not mark:
        machine.changes.append("uncordoned the node")
