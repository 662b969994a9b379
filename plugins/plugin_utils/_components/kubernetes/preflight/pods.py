"""Whether the pods of a new node could have a network and DNS."""

from __future__ import annotations

import ipaddress
from collections.abc import Iterator

from ...._plan.findings import Problem, Unfit
from ...._plan.goal import Goal, Host
from ..cluster import find_leader
from ..network import networks_in, subnets
from ..users_settings import CLUSTER, INIT, KUBELET_CONFIG, argument, document_for, likely_founder, listed, setting
from .question import fitness_of, newcomer_of, node_address

NODE_PREFIX = 24  # of the range that each node gets out of the pod subnet
_RESOLVER = "Put a real server in /etc/resolv.conf, or name a file that has one in kubelet.resolvConf."


def problems(goal: Goal, host: Host) -> Iterator[Problem]:
    """A pod subnet that is too small, and resolvers with which CoreDNS could run on no node of a new cluster."""
    if host.joined:
        return
    yield from _subnet_size(goal)
    forms_cluster = document_for(goal, host) == INIT
    waits_for_dns = goal.nodes_become_ready and not {"addon", "addon/coredns"} & {*listed(goal, INIT, "skipPhases")}
    waits_for_dns &= not setting(goal, CLUSTER, "dns.disabled")
    if forms_cluster and waits_for_dns and all(_has_only_loopback_resolver(goal, each) for each in goal.active):
        cause = "its only nameserver is on loopback, so CoreDNS would forward to itself, and crash."
        yield Unfit(host.name, cause, _RESOLVER)


def advice(goal: Goal, host: Host) -> Iterator[str]:
    """A resolver that CoreDNS cannot use, and a node to which the network `bridge` may find no route."""
    facts, newcomer = fitness_of(host), newcomer_of(host)
    if not facts or not newcomer:
        return
    if _has_only_loopback_resolver(goal, host) or (not newcomer["nameservers"] and not _has_own_resolver(goal, host)):
        yield f"it has no nameserver that a pod could ask, so CoreDNS would crash here. {_RESOLVER}"
    first = find_leader(goal.control_planes) or likely_founder(goal)
    if goal.spec["kubernetes"]["network"]["plugin"] == "bridge" and first and (theirs := node_address(first)):
        networks = [
            ipaddress.ip_interface(f"{own['address']}/{own['prefix']}").network for own in facts["addresses"] or []
        ]
        if networks and not any(ipaddress.ip_address(theirs) in network for network in networks):
            yield f"it is in no network with {first.name}, and the network `bridge` needs all nodes on one link."


def _subnet_size(goal: Goal) -> Iterator[Problem]:
    """Calico hands out addresses by itself, and the other networks use the range that Kubernetes gives to a node."""
    pods = next((network for network in networks_in(subnets(goal)[0]) if network.version == 4), None)
    sizes = [
        argument(goal, CLUSTER, "controllerManager.extraArgs", f"node-cidr-mask-size{end}") for end in ("-ipv4", "")
    ]
    prefix = next((int(size) for size in sizes if size and size.isdecimal()), NODE_PREFIX)
    uses_ranges = goal.spec["kubernetes"]["network"]["plugin"] in ("bridge", "flannel")
    nodes = sum(host.joined or host.in_run for host in goal.hosts) if uses_ranges else 1
    if pods and 2 ** (prefix - pods.prefixlen) < nodes:
        cause = f"The pod subnet {pods} is too small to give {nodes} node{'s' if nodes > 1 else ''} a /{prefix} each."
        yield Problem(None, cause, "A cluster gets a larger one from kubernetes.network.podSubnet, when it is formed.")


def _has_own_resolver(goal: Goal, host: Host) -> bool:
    flag = argument(goal, document_for(goal, host), "nodeRegistration.kubeletExtraArgs", "resolv-conf")
    return flag is not None or setting(goal, KUBELET_CONFIG, "resolvConf") is not None


def _has_only_loopback_resolver(goal: Goal, host: Host) -> bool:
    servers = newcomer["nameservers"] if (newcomer := newcomer_of(host)) else None
    return bool(servers and all(each.startswith("127.") for each in servers) and not _has_own_resolver(goal, host))
