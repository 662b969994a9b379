"""The cluster's addresses: that of its API, and the networks of its pods and Services."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Iterator

from ....module_utils._components.kubernetes.ports import split_endpoint
from ....module_utils._contract.errors import ProvisionError
from ....module_utils._contract.nodes import API_PORT
from ..._plan.goal import Goal
from ..protocol import ClusterNetwork
from .users_config import UNKNOWN_ADDRESS, users_documents
from .users_settings import CLUSTER, api_port


def endpoint(goal: Goal) -> str | None:
    """`HOST:PORT` of the API, where the spec or `create` gives the cluster an address of its own."""
    if named := goal.spec["kubernetes"].get("k8sEndpointHost") or goal.balancer:
        return named if re.search(r":\d+$", named) else f"{named}:{API_PORT}"
    return f"{address}:{api_port(goal)}" if (address := virtual_address(goal)) else None


def named_endpoint(goal: Goal) -> str | None:
    """As `endpoint`, but the user's config for kubeadm wins, as it does when the cluster is formed."""
    ours = endpoint(goal)
    theirs = users_documents(goal, address=ours or UNKNOWN_ADDRESS)[CLUSTER].get("controlPlaneEndpoint")
    if not theirs or not isinstance(theirs, str):
        return ours
    if split_endpoint(theirs)[0] == split_endpoint(UNKNOWN_ADDRESS)[0]:
        return None
    return theirs if re.search(r":\d+$", theirs) else f"{theirs}:{api_port(goal)}"


def virtual_address(goal: Goal) -> str | None:
    """The address that moves between the control planes, if the spec names one."""
    return goal.spec["cluster"]["highAvailability"].get("virtualAddress") or None


def networks_in(subnet: str) -> list[ipaddress.IPv4Network | ipaddress.IPv6Network]:
    """The networks in a subnet as kubeadm takes it: one, or one of each IP family with a comma between."""
    return [ipaddress.ip_network(part.strip(), strict=False) for part in subnet.split(",")]


def subnets(goal: Goal) -> tuple[str, str]:
    """The networks of pods and of Services. What the user tells kubeadm wins over the spec's `network`."""
    network = goal.spec["kubernetes"]["network"]
    pods = network.get("podSubnet") or ("192.168.0.0/16" if network["plugin"] == "calico" else "10.244.0.0/16")
    theirs = users_documents(goal)["ClusterConfiguration"].get("networking") or {}
    try:
        found = theirs.get("podSubnet", pods), theirs.get("serviceSubnet", network["serviceSubnet"])
        networks_in(",".join(found))
    except (AttributeError, TypeError, ValueError):
        raise ProvisionError("networking.podSubnet and serviceSubnet must be networks such as 10.244.0.0/16") from None
    return found


def api_service_address(goal: Goal) -> str:
    """The address of the Service `kubernetes`, which is the first in the network of Services."""
    return str(networks_in(subnets(goal)[1])[0][1])


def ipv4_networks(goal: Goal) -> Iterator[ClusterNetwork]:
    """Those of `subnets` that are of IPv4."""
    for name, text in zip(("podSubnet", "serviceSubnet"), subnets(goal)):
        for addresses in networks_in(text):
            if isinstance(addresses, ipaddress.IPv4Network):
                yield ClusterNetwork(addresses, ("kubernetes", "network", name), name == "podSubnet")
