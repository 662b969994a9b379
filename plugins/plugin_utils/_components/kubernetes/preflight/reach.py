"""Whether the nodes can reach the control planes: firewalls, the endpoint, and the virtual address."""

from __future__ import annotations

import ipaddress
from collections.abc import Iterator

from .....module_utils._components.kubernetes.ports import ANSWERS, Attempt, split_endpoint
from .....module_utils._contract.ledger import FORMING
from .....module_utils._contract.nodes import CONTROL_PLANE
from ...._plan.findings import Problem, Unfit
from ...._plan.goal import Goal, Host
from ..cluster import find_leader, view_from
from ..network import named_endpoint, virtual_address
from ..users_settings import INIT, JOIN, api_port, document_for, etcd_folder, likely_founder
from .question import ETCD_PORTS, addresses_of, fitness_of, member_of, newcomer_of, node_address

_BLOCKED = ("silent", "unreachable")  # where a port on which nothing listens yet would be "refused"
_PORTS = "docs/clusters.md lists the ports."


def problems(goal: Goal, host: Host) -> Iterator[Problem]:
    """The connections that a host needs, and that the probe has tried in vain."""
    leader = find_leader(goal.control_planes)
    if host.joined:
        yield from _of_worker(goal, host, leader)
    elif first := leader or likely_founder(goal):
        yield from _of_endpoint(goal, host, first)
        if host.role == CONTROL_PLANE:
            yield from _of_virtual_address(goal, host)
            yield from _of_etcd(goal, host, first)


def advice(goal: Goal, host: Host) -> Iterator[str]:
    """Name the firewall of a host that is about to become a node."""
    if not host.joined and (firewall := _firewall_of(host)):
        yield f"{firewall} is active, and is left as it is. It has to let the other nodes and the pods in: {_PORTS}"


def firewall_remedy(hosts: list[Host]) -> str:
    """What to do about a port that cannot be reached on these hosts."""
    if active := [f"{firewall} on {host.name}" for host in hosts if (firewall := _firewall_of(host))]:
        return f"Open the port in {' and '.join(active)}: {_PORTS}"
    return f"Open the port in any firewall on the way, or set gpudeck_node_address: {_PORTS}"


def _firewall_of(host: Host) -> str | None:
    return found["firewall"] if (found := fitness_of(host)) else None


def _attempt(host: Host, target: str | None, port: int) -> Attempt | None:
    """What came of a newcomer's attempt on a name or address, if it made one."""
    attempts = newcomer["attempts"] if target and (newcomer := newcomer_of(host)) else []
    return next((each for each in attempts if each["port"] == port and target in (each["host"], each["address"])), None)


def _may_open_ports(hosts: list[Host]) -> bool:
    """Whether a template is due that may open their firewalls. The join then tries the endpoint itself."""
    return any(host.in_run and host.has_templates_due_before("post-kubernetes") for host in hosts)


def _unreachable(host: Host, what: str, attempt: Attempt, targets: list[Host]) -> Unfit:
    cause = f"it cannot reach {what} at {attempt['host']}:{attempt['port']}: {ANSWERS[attempt['answer']]}."
    if attempt["answer"] == "unresolved":
        return Unfit(host.name, cause, "Put the name in DNS, or in the host's /etc/hosts.")
    return Unfit(host.name, cause, firewall_remedy(targets))


def _of_worker(goal: Goal, host: Host, leader: Host | None) -> Iterator[Unfit]:
    """A worker that has lost an API which answers on the leader."""
    view, member = view_from(leader), member_of(host)
    attempt = member["server"] if member else None
    if not view or not attempt or _may_open_ports(goal.control_planes):
        return
    # The leader has waited for an API that was starting. Till then nothing listened, or had the virtual address.
    lasting = ("silent",) if attempt["host"] == virtual_address(goal) else (*_BLOCKED, "unresolved")
    node = view["nodes"].get(host.system["nodeName"])
    if attempt["answer"] in lasting and not (node and node["ready"]):  # a kubelet's connection may outlast a new rule
        yield _unreachable(host, "the API", attempt, goal.control_planes)


def _of_endpoint(goal: Goal, host: Host, first: Host) -> Iterator[Unfit]:
    """A new host that cannot reach the API. Before there is a cluster, a load balancer need not answer."""
    named = named_endpoint(goal)
    target, port = split_endpoint(named) if named else (node_address(first), api_port(goal))
    attempt = _attempt(host, target, port)
    if attempt and attempt["answer"] == "unresolved":
        yield _unreachable(host, "the API", attempt, [])
        return
    if attempt and attempt["answer"] in _BLOCKED and target == virtual_address(goal):  # which may be on the move
        attempt = _attempt(host, node_address(first), port)
    if not attempt or attempt["answer"] not in _BLOCKED or _may_open_ports(goal.control_planes):
        return
    if attempt["address"] == node_address(first) and host.name != first.name:
        yield _unreachable(host, first.name, attempt, [first])
    elif view_from(first):
        yield _unreachable(host, "the API", attempt, goal.control_planes)


def _of_etcd(goal: Goal, host: Host, first: Host) -> Iterator[Unfit]:
    """A control plane that joins and the first one have to reach each other's etcd."""
    if document_for(goal, host) == INIT or not etcd_folder(goal) or _may_open_ports([host, first]):
        return
    for port in ETCD_PORTS:
        if (attempt := _attempt(host, node_address(first), port)) and attempt["answer"] in _BLOCKED:
            yield _unreachable(host, f"etcd on {first.name}", attempt, [first])
        if (attempt := _attempt(first, node_address(host), port)) and attempt["answer"] in _BLOCKED:
            cause = f"{first.name} cannot reach its port {port}, which etcd needs: {ANSWERS[attempt['answer']]}."
            yield Unfit(host.name, cause, firewall_remedy([host]))


def _of_virtual_address(goal: Goal, host: Host) -> Iterator[Problem]:
    facts, address = fitness_of(host), virtual_address(goal)
    if not facts or not address:
        return
    others = [each for each in facts["addresses"] or [] if each["address"] != address]
    networks = [ipaddress.ip_network(f"{each['address']}/{each['prefix']}", strict=False) for each in others]
    if networks and not any(ipaddress.ip_address(address) in network for network in networks):
        remedy = "Set virtualAddress to a free address on the control planes' link."
        yield Unfit(host.name, f"the virtual address {address} is in none of its networks.", remedy)
    if any(each.joined or each.note(FORMING) for each in goal.control_planes):
        return  # it may be ours by now
    holder = next((each.name for each in goal.hosts if address in (addresses_of(each) or [])), None)
    attempts = filter(None, (_attempt(host, address, api_port(goal, kind)) for kind in (INIT, JOIN)))
    if holder or any(each["answer"] in ("open", "refused") for each in attempts):
        cause = (
            f"The virtual address {address} is taken: {f'{holder} has it' if holder else 'a machine answers there'}."
        )
        yield Problem(None, cause, "Set virtualAddress to one that no host has.")
