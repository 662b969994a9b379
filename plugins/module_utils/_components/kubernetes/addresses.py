"""A host's IP addresses: those that it has now, and those with which it joined its cluster."""

from __future__ import annotations

import json
import re
from typing import TypedDict

from ..._system.kubectl import API_SERVER_MANIFEST
from ..._system.system import System

KUBELET_ARGUMENT_FILES = ("/var/lib/kubelet/kubeadm-flags.env", "/etc/default/kubelet")


class Address(TypedDict):
    """One of the host's IP addresses."""

    address: str
    prefix: int
    interface: str
    mac: str


def has_lost_its_address(system: System) -> bool:
    """Whether this node lacks an address that it joined with."""
    joined = joined_addresses(system)
    own = own_addresses(system) if joined else None
    return own is not None and not set(joined) <= {each["address"] for each in own}


def own_addresses(system: System) -> list[Address] | None:
    """The host's addresses, without IPv6's link-local ones, of which every pod adds one."""
    if not (listing := system.output("ip", "-json", "address")):
        return None
    return [
        {
            "address": own["local"],
            "prefix": own["prefixlen"],
            "interface": link["ifname"],
            "mac": link.get("address", ""),
        }
        for link in json.loads(listing)
        for own in link.get("addr_info", [])
        if "local" in own and not own["local"].startswith("fe80:")
    ]


def joined_addresses(system: System) -> list[str]:
    """The addresses that this node's kubelet and API server were given. Of the kubelet's arguments, the last counts."""
    arguments = "\n".join(map(system.text, KUBELET_ARGUMENT_FILES))
    of_kubelet = re.findall(r"(?m)^[^#\n]*--node-ip[= ]([0-9a-f.:,]+)", arguments)[-1:]
    # kubeadm's annotation has the host's own address. The user may have set the flag to a public one.
    manifest = system.text(API_SERVER_MANIFEST)
    annotated = re.findall(r"advertise-address\.endpoint: \W*?([0-9a-f.:]+)\]?:\d+", manifest)
    of_api_server = annotated or re.findall(r"--advertise-address=([0-9a-f.:]+)", manifest)
    addresses = ",".join([*of_kubelet, *of_api_server]).split(",")
    return [address for address in dict.fromkeys(addresses) if address.strip("0.:")]
