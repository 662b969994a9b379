"""What the probe is asked for the preflight, and reading its answer."""

from __future__ import annotations

import re

from .....module_utils._components.kubernetes.authority import CA_CERTIFICATE
from .....module_utils._components.kubernetes.fitness_facts import (
    API_SERVER_CERTIFICATE,
    FACTS,
    KUBELET_FOLDER,
    FitnessFacts,
    Member,
)
from .....module_utils._components.kubernetes.newcomer import FitnessQuestion, Newcomer
from .....module_utils._contract.nodes import ADMIN_KUBECONFIG
from ...._plan.goal import Goal, Host
from ..network import named_endpoint
from ..users_settings import INIT, JOIN, api_port, etcd_folder, setting

KUBELET_PORTS = (10250, 10248)
MANAGER_PORTS = (10257, 10259)  # of the controller manager and the scheduler
ETCD_PORTS = (2379, 2380)
MANIFEST_FILES = [
    f"/etc/kubernetes/manifests/{name}.yaml"
    for name in ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
]
BOOTSTRAP_KUBECONFIG = "/etc/kubernetes/bootstrap-kubelet.conf"
KUBELET_CERTIFICATE = f"{KUBELET_FOLDER}/pki/kubelet-client-current.pem"


def question(goal: Goal) -> FitnessQuestion:
    """The question for every host. As there are no facts yet, the control planes go by their likely addresses."""
    api_ports = list(dict.fromkeys([api_port(goal), api_port(goal, JOIN)]))
    paths = [*MANIFEST_FILES, BOOTSTRAP_KUBECONFIG, ADMIN_KUBECONFIG, CA_CERTIFICATE, API_SERVER_CERTIFICATE]
    paths += filter(None, [KUBELET_CERTIFICATE, etcd_folder(goal), users_socket(goal, INIT), users_socket(goal, JOIN)])
    planes = [host.likely_address for host in goal.control_planes if len(goal.hosts) > 1]
    ports = [*api_ports, *(ETCD_PORTS if len(planes) > 1 else ())]
    endpoints = [f"{plane}:{port}" for plane in planes if re.fullmatch(r"[\w.-]+", plane) for port in ports]
    endpoints += filter(None, [named_endpoint(goal)])
    return {
        "ports": [*KUBELET_PORTS, *MANAGER_PORTS, *ETCD_PORTS, *api_ports],
        "paths": paths,
        "endpoints": list(dict.fromkeys(endpoints)),
    }


def users_socket(goal: Goal, kind: str) -> str | None:
    """The path of the runtime's socket in the user's document of this kind, if it names one."""
    socket = setting(goal, kind, "nodeRegistration.criSocket")
    return socket_path(socket) if isinstance(socket, str) else None


def socket_path(socket: str) -> str:
    """The path of a socket, however it is spelt."""
    return re.sub(r"^(unix://)?(/var(?=/run/))?", "", socket)


def fitness_of(host: Host) -> FitnessFacts | None:
    """A host's answer, or None where it gave none."""
    return FACTS.of(host.facts) if FACTS.is_in(host.facts) else None


def newcomer_of(host: Host) -> Newcomer | None:
    """The facts of a host that has yet to join."""
    return found["newcomer"] if (found := fitness_of(host)) and not host.joined else None


def member_of(host: Host) -> Member | None:
    """The facts of a host that has joined, or has got partway."""
    return found["member"] if (found := fitness_of(host)) else None


def addresses_of(host: Host) -> list[str] | None:
    """All of a host's addresses, or None where it could not tell."""
    found = fitness_of(host)
    return [each["address"] for each in found["addresses"]] if found and found["addresses"] is not None else None


def node_address(host: Host) -> str | None:
    """The address that a host has in the cluster, or is going to have."""
    if host.joined:
        member = member_of(host)
        return member["addresses"][0] if member and member["addresses"] else None
    return host.system["address"] if host.in_run and host.facts else None
