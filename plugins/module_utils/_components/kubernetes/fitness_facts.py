"""What decides whether this host can become a node of a kubeadm cluster, or go on being the one that it joined as."""

from __future__ import annotations

import contextlib
import json
import re
from pathlib import Path
from typing import TypedDict

from ..._contract.nodes import ADMIN_KUBECONFIG
from ..._system.fact_reader import FactReader
from ..._system.kubectl import KUBELET_KUBECONFIG, has_joined, runs_api_server
from ..._system.ledger import Ledger
from ..._system.system import System
from .addresses import Address, joined_addresses, own_addresses
from .certificates import AUTHORITIES, NAMES, Certificate, certificate_file, read_certificate
from .disks import Disk, read_disk
from .newcomer import FitnessQuestion, Newcomer, read_newcomer
from .ports import Attempt, try_port

CNI_CONFIGS = "/etc/cni/net.d"
KUBELET_FOLDER = "/var/lib/kubelet"
API_SERVER_CERTIFICATE = "/etc/kubernetes/pki/apiserver.crt"
ADDRESS_CHECK = "/usr/libexec/keepalived/gpudeck-api-server"  # a script that SELinux leaves unconfined in that folder

_CNI_PROGRAMS = ("/opt/cni/bin", "/usr/lib/cni", "/usr/libexec/cni")


class CniConfig(TypedDict):
    """A file in `CNI_CONFIGS`."""

    name: str
    missingPlugins: list[str]


class Member(TypedDict):
    """What a host is known by in its cluster."""

    addresses: list[str]  # that its kubelet and its API server were given
    certificates: dict[str, Certificate]  # by file
    canSign: list[str]  # the files of the CAs whose keys it has
    missing: list[str]  # the credentials that it should have
    server: Attempt | None  # a worker's attempt to reach the API
    refusesCgroupV1: bool | None  # as its kubelet's config has it, if at all


class FitnessFacts(TypedDict):
    """The probe's answer. A host that is on its way into a cluster is both a newcomer and a member."""

    addresses: list[Address] | None  # None without iproute2
    identifiers: dict[str, str]  # that no two machines should share
    disk: Disk  # the kubelet's
    cniConfigs: list[CniConfig]  # in the order in which runtimes choose
    firewall: str | None  # the active one
    selinux: str | None  # "enforcing" or "permissive"
    hasAddressCheck: bool
    newcomer: Newcomer | None
    member: Member | None


def read_fitness(system: System, ledger: Ledger, question: FitnessQuestion) -> FitnessFacts:
    """Answer the probe."""
    identifiers = {"machine-id": "/etc/machine-id", "product_uuid": "/sys/class/dmi/id/product_uuid"}
    return {
        "addresses": own_addresses(system),
        "identifiers": {name: value for name, file in identifiers.items() if (value := system.text(file).strip())},
        "disk": read_disk(system, KUBELET_FOLDER),
        "cniConfigs": _cni_configs(system),
        "firewall": _firewall(system),
        "selinux": {"1": "enforcing", "0": "permissive"}.get(system.text("/sys/fs/selinux/enforce").strip()),
        "hasAddressCheck": system.path(ADDRESS_CHECK).exists(),
        "newcomer": None if has_joined(system, ledger) else read_newcomer(system, question),
        "member": _read_member(system) if system.path(KUBELET_KUBECONFIG).exists() else None,
    }


FACTS = FactReader("fitness", read_fitness)


def _cni_configs(system: System) -> list[CniConfig]:
    configs: list[CniConfig] = []
    for file in sorted(system.path(CNI_CONFIGS).glob("*")):
        if file.suffix in (".conf", ".conflist", ".json") and file.is_file():
            missing = [
                plugin
                for plugin in _cni_plugins(file)
                if not any(system.path(f"{folder}/{plugin}").exists() for folder in _CNI_PROGRAMS)
            ]
            configs.append({"name": file.name, "missingPlugins": missing})
    return configs


def _cni_plugins(file: Path) -> list[str]:
    with contextlib.suppress(OSError, ValueError, AttributeError, KeyError, TypeError):
        config = json.loads(file.read_bytes())
        return [str(plugin["type"]) for plugin in config.get("plugins", [config])]
    return []


def _firewall(system: System) -> str | None:
    if re.search(r"(?m)^ENABLED=yes", system.text("/etc/ufw/ufw.conf")) and system.has_program("ufw"):
        return "ufw"
    return "firewalld" if system.has_program("firewalld") and system.is_active("firewalld") else None


def _read_member(system: System) -> Member:
    kubeconfig, is_control_plane = system.text(KUBELET_KUBECONFIG), runs_api_server(system)
    needed = [certificate_file(kubeconfig), ADMIN_KUBECONFIG if is_control_plane else None]
    server = re.search(r"server: https://(\S+)", kubeconfig)
    refuses_v1 = re.search(r"(?m)^failCgroupV1: (true|false)", system.text(f"{KUBELET_FOLDER}/config.yaml"))
    return {
        "addresses": joined_addresses(system),
        "certificates": {file: found for file in NAMES if (found := read_certificate(system, file))},
        "canSign": [file for file in AUTHORITIES if system.path(file).with_suffix(".key").exists()],
        "missing": [file for file in needed if file and not system.path(file).exists()],
        "server": try_port(server[1]) if server and not is_control_plane else None,
        "refusesCgroupV1": refuses_v1[1] == "true" if refuses_v1 else None,
    }
