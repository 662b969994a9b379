"""Moving a node's pods to its new range of addresses.

A Node object that was deleted comes back with another range. The bridge cni0 keeps the old one, so that no new pod
gets a network, and no other node has a route to the pods that are there.
"""

from __future__ import annotations

import ipaddress
from collections.abc import Sequence
from dataclasses import dataclass

from ..._contract.errors import ProvisionError
from ..._contract.wire import Json
from ..._operations.node import own_node
from ..._operations.operation import NothingToTry
from ..._system.commands import retry
from ..._system.kubectl import as_node
from ..._system.machine import Machine
from ..._system.system import System
from .addresses import Address, own_addresses
from .objects import NETWORK_AGENTS, is_pod_of

BRIDGE = "cni0"
BRIDGED_NETWORKS = ("bridge", "flannel")  # Calico gives out addresses itself, and has no bridge
FLANNELS_RANGE = "/run/flannel/subnet.env"


def has_old_range(addresses: Sequence[Address] | None, ranges: Sequence[str]) -> bool:
    """Whether the bridge has an address outside the ranges that the cluster has given its node."""
    on_bridge = [each["address"] for each in addresses or [] if each["interface"] == BRIDGE]
    return bool(ranges) and any(not _is_within(address, ranges) for address in on_bridge)


@dataclass(frozen=True)
class AdoptPodRange(NothingToTry):
    """If the node has a new range, remove the bridge, and have their controllers replace the pods that were on it."""

    plugin: str

    def apply(self, machine: Machine) -> None:
        node = retry(lambda: _node_with_range(machine), 60, "The node got no range of pod addresses")
        ranges = node["spec"]["podCIDRs"]
        if not has_old_range(own_addresses(machine), ranges):
            return
        machine.path(FLANNELS_RANGE).unlink(missing_ok=True)  # or a new pod would bring the old bridge back
        kubectl, agent = as_node(machine), NETWORK_AGENTS.get(self.plugin)
        for pod in kubectl.get(f"/api/v1/pods?fieldSelector=spec.nodeName={node['metadata']['name']}")["items"]:
            if not (_has_old_address(pod, ranges) or (agent and is_pod_of(pod, agent))):
                continue
            namespace, name = pod["metadata"]["namespace"], pod["metadata"]["name"]
            if {owner["kind"] for owner in pod["metadata"].get("ownerReferences", [])} - {"Node"}:
                kubectl.run("delete", "pod", name, f"--namespace={namespace}", "--wait=false", "--ignore-not-found")
            else:
                machine.warnings.append(f"The pod {namespace}/{name} has lost its network. Make it again.")
        machine.run("ip", "link", "delete", BRIDGE)  # last, since it is the sign that this work is due
        machine.changes.append(f"moved the node's pods to {', '.join(ranges)}")


def _node_with_range(system: System) -> Json:
    node = own_node(system)
    if not node["spec"].get("podCIDRs"):
        raise ProvisionError("look at kube-controller-manager's log.")
    return node


def _has_old_address(pod: Json, ranges: Sequence[str]) -> bool:
    if pod["spec"].get("hostNetwork") or pod["status"].get("phase") in ("Succeeded", "Failed"):
        return False
    return "podIP" in pod["status"] and not _is_within(pod["status"]["podIP"], ranges)


def _is_within(address: str, ranges: Sequence[str]) -> bool:
    return any(ipaddress.ip_address(address) in ipaddress.ip_network(each) for each in ranges)
