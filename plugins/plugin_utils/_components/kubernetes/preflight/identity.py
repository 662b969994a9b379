"""A node's name and address: each has to be valid, and its own.

The plan is made with them, so no template of the same run can cure these problems.
"""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Iterator

from .....module_utils._components.kubernetes.addresses import Address
from .....module_utils._components.kubernetes.marks import HOST_ANNOTATION
from .....module_utils._contract.ledger import FORMING
from .....module_utils._contract.nodes import CONTROL_PLANE, CONTROL_PLANE_LABEL
from ...._plan.findings import Unfit
from ...._plan.goal import Goal, Host, names_of
from ..cluster import find_leader, view_from
from ..network import networks_in, subnets, virtual_address
from ..users_settings import etcd_folder
from .question import fitness_of, node_address

_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_LONGEST_NAME = 63  # of the label kubernetes.io/hostname
_RENAME = "Give it another with `hostnamectl set-hostname`."
_CHOOSE_ADDRESS = (
    "Set gpudeck_node_address to an IPv4 address that the host has, and at which the other nodes reach it."
)


def problems(goal: Goal, host: Host) -> Iterator[Unfit]:
    """Whatever keeps a host from being told apart from the others."""
    found = [*_shared_name(goal, host)]
    if not host.joined:
        found += [*_invalid_name(host), *_listed_name(goal, host), *_bad_address(goal, host)]
    return (Unfit(host.name, cause, remedy, final=True) for cause, remedy in found)


def advice(goal: Goal, host: Host) -> Iterator[str]:
    """Name the hosts of which a new one seems to be a clone. Kubernetes asks for unique ids, but does not check."""
    found = fitness_of(host)
    for name, value in found["identifiers"].items() if found and not host.joined else ():
        twins = [
            each
            for each in _others(goal, host)
            if (theirs := fitness_of(each)) and theirs["identifiers"].get(name) == value
        ]
        if twins:
            yield (
                f"it has the same {name} as {names_of(twins)}, as clones do. "
                "Pod networks and storage drivers may confuse them: give it one of its own."
            )


def _others(goal: Goal, host: Host) -> list[Host]:
    """The other hosts that are known to be nodes, or that this run makes nodes."""
    return [each for each in goal.hosts if each.name != host.name and each.facts and (each.joined or each.in_run)]


def _shared_name(goal: Goal, host: Host) -> Iterator[tuple[str, str]]:
    """Refuse a host that has the name of another. Of a node and a new host, only the new one is refused."""
    name = host.system["nodeName"]
    rivals = [each for each in _others(goal, host) if each.joined or not host.joined]
    if twins := [each for each in rivals if each.system["nodeName"] == name]:
        yield f"it is called {name}, like {names_of(twins)}, and each node needs a hostname of its own.", _RENAME


def _invalid_name(host: Host) -> Iterator[tuple[str, str]]:
    name = host.system["nodeName"]
    if len(name) > _LONGEST_NAME or not re.fullmatch(rf"{_LABEL}(\.{_LABEL})*", name):
        rule = f"up to {_LONGEST_NAME} letters, digits, `-` and `.`, with a letter or digit at each end"
        yield f"its hostname {name!r} cannot be a node's name, which has {rule}.", _RENAME


def _listed_name(goal: Goal, host: Host) -> Iterator[tuple[str, str]]:
    """The cluster may have a node of this name whose host was not asked, or has been wiped."""
    name, view = host.system["nodeName"], view_from(find_leader(goal.control_planes))
    node = view["nodes"].get(name) if view else None
    has_twin = any(each.system["nodeName"] == name for each in _others(goal, host))  # which `_shared_name` tells of
    if not node or host.note(FORMING) is not None or has_twin:
        return
    owner = node["annotations"].get(HOST_ANNOTATION)
    if owner != host.name and node["ready"]:
        yield f"the cluster already has a Ready node called {name}{f', which is {owner}' if owner else ''}.", _RENAME
    elif CONTROL_PLANE_LABEL in node["labels"] and host.role == CONTROL_PLANE and etcd_folder(goal):
        cause = f"it is in no cluster, but etcd still counts the control plane {name} as a member."
        yield cause, f"Take that out with `reset --limit {owner or host.name}`."


def _bad_address(goal: Goal, host: Host) -> Iterator[tuple[str, str]]:
    if not (address := host.system["address"]):
        yield "it has no default route, or not the address that it was given.", _CHOOSE_ADDRESS
        return
    parsed = ipaddress.ip_address(address)
    if parsed.is_loopback or parsed.is_link_local or parsed.is_unspecified or parsed.is_multicast:
        yield f"its address would be {address}, which no node may have.", _CHOOSE_ADDRESS
    elif address == virtual_address(goal):
        yield f"its own address {address} is the virtual address.", "Set virtualAddress to one that no host has."
    elif twins := [each for each in _others(goal, host) if node_address(each) == address]:
        yield f"its address would be {address}, like that of {names_of(twins)}.", _CHOOSE_ADDRESS
    elif clones := [each for each in _others(goal, host) if _share_a_mac(host, each)]:
        yield f"it has the same MAC address as {names_of(clones)}, on the same network.", "Give it one of its own."
    for field, subnet in zip(("podSubnet", "serviceSubnet"), subnets(goal)):
        if any(parsed in network for network in networks_in(subnet)):
            remedy = f"Set kubernetes.network.{field} to a range that your hosts do not use."
            yield f"its address {address} lies within {subnet}.", remedy


def _share_a_mac(host: Host, other: Host) -> bool:
    """Whether two hosts have one MAC address on one network. Interfaces that have none, as tunnels, do not count."""
    ours, theirs = _node_interface(host), _node_interface(other)
    if not ours or not theirs or ours["mac"] != theirs["mac"] or ours["mac"] == "00:00:00:00:00:00":
        return False
    network = ipaddress.ip_network(f"{ours['address']}/{ours['prefix']}", strict=False)
    return ours["mac"].count(":") == 5 and ipaddress.ip_address(theirs["address"]) in network


def _node_interface(host: Host) -> Address | None:
    found, address = fitness_of(host), node_address(host)
    return next((each for each in (found["addresses"] or [] if found else []) if each["address"] == address), None)
