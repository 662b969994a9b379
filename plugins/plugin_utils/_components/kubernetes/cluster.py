"""A kubeadm cluster as the planner knows it, and reading it from the hosts' facts."""

from __future__ import annotations

from dataclasses import dataclass, field

from ....module_utils._components.kubernetes.facts import FACTS, ClusterView
from ....module_utils._components.kubernetes.marks import HOST_ANNOTATION
from ....module_utils._contract.nodes import Node
from ....module_utils._contract.wire import Json
from ..._plan.builds import Build
from ..._plan.goal import Goal, Host
from .kubeadm_config import KubeadmConfig
from .live_settings import yaml_mapping

# The remedy in any refusal for want of an API server.
CHECK_API = "To find out why, run `status`, or read `journalctl -u kubelet` on a control plane."


@dataclass
class Cluster:
    """The cluster that the hosts are in or are to form, and the version that it is to run."""

    leader: Host  # a control plane that answers, or the one that will form the cluster
    version: str  # the version for new nodes
    config: KubeadmConfig
    view: ClusterView | None  # what the API says; None before the cluster is formed, and while its API is down
    build: Build | None  # of the nodes' programs; the control plane runs the images of its nearest tag
    upgrades: list[Host] = field(default_factory=list)  # in kubeadm's order
    first_to_upgrade: Host | None = None  # the control plane that runs `kubeadm upgrade apply`

    @property
    def exists(self) -> bool:
        """Whether it has been formed."""
        return self.leader.joined

    @property
    def nodes(self) -> dict[str, Node]:
        """The nodes that its API lists, by their own names."""
        return self.view["nodes"] if self.view else {}

    def node(self, host: Host) -> Node | None:
        """A host's node, if the API lists it."""
        return self.nodes.get(host.system["nodeName"])

    def has_deleted(self, host: Host) -> bool:
        """Whether a host has joined, and the API answers but no longer lists its node."""
        return bool(host.joined and self.view and not self.node(host))


def view_from(host: Host | None) -> ClusterView | None:
    """What the API has said on a host, if it was asked there and has answered."""
    return FACTS.of(host.facts)["cluster"] if host and FACTS.is_in(host.facts) else None


def stored_configuration(view: ClusterView | None) -> Json:
    """The ClusterConfiguration in the cluster's ConfigMap. It is empty where that is gone, or cannot be read."""
    return yaml_mapping(view["configuration"]) if view else {}


def nodes_by_host(goal: Goal) -> dict[str, Node]:
    """The nodes that the API lists, by their hosts. A host that has not answered is known by the node's annotation."""
    view = view_from(find_leader(goal.control_planes))
    nodes = view["nodes"] if view else {}
    annotated = {node["annotations"].get(HOST_ANNOTATION): node for node in nodes.values()}
    found = {
        host.name: nodes.get(host.system["nodeName"]) if host.facts else annotated.get(host.name) for host in goal.hosts
    }
    return {name: node for name, node in found.items() if node}


def api_server_of(host: Host) -> str | None:
    """The version of a host's API server, or None where it is not known to have one."""
    return FACTS.of(host.facts)["apiServerVersion"] if FACTS.is_in(host.facts) else None


def services_of(host: Host) -> list[str]:
    """The services that a host is known to have from us."""
    return FACTS.of(host.facts)["services"] if FACTS.is_in(host.facts) else []


def is_foreign(host: Host) -> bool:
    """Whether a host is a node of a cluster that somebody else has set up."""
    return host.joined and "kubelet" not in services_of(host)


def find_leader(hosts: list[Host]) -> Host | None:
    """The control plane to act for a cluster that exists: the first whose API answers, or else the first."""
    members = [host for host in hosts if host.joined and api_server_of(host)]
    return next(filter(view_from, members), members[0] if members else None)
