"""Single settings in the user's documents for kubeadm, for the code that has to go by them."""

from __future__ import annotations

import re
from typing import Any

from ....module_utils._components.kubernetes.static_pods import API_SERVER, CONTROLLER_MANAGER, ETCD, SCHEDULER
from ....module_utils._contract.ledger import FORMING
from ....module_utils._contract.nodes import API_PORT, CONTROL_PLANE
from ....module_utils._contract.wire import Json
from ..._plan.goal import Goal, Host
from .users_config import users_documents

# The kinds of kubeadm's documents.
INIT, JOIN = "InitConfiguration", "JoinConfiguration"
CLUSTER, KUBELET_CONFIG = "ClusterConfiguration", "KubeletConfiguration"
# Where a ClusterConfiguration has each static pod's arguments.
ARGUMENTS = {
    ETCD: "etcd.local.extraArgs",
    API_SERVER: "apiServer.extraArgs",
    CONTROLLER_MANAGER: "controllerManager.extraArgs",
    SCHEDULER: "scheduler.extraArgs",
}


def setting(goal: Goal, kind: str, path: str) -> Any:
    """The value at a dotted path in the user's document of this kind, or None."""
    return value_at(users_documents(goal)[kind], path)


def value_at(document: Json, path: str) -> Any:
    """The value at a dotted path in a document, or None."""
    value: Any = document
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def listed(goal: Goal, kind: str, path: str) -> list[str]:
    """The entries of the list at a dotted path in the user's document, in lower case."""
    value = setting(goal, kind, path)
    return [str(each).lower() for each in value] if isinstance(value, list) else []


def argument(goal: Goal, kind: str, path: str, name: str) -> str | None:
    """The value of one of the arguments at a dotted path in the user's document."""
    return dict(named_arguments(setting(goal, kind, path))).get(name)


def named_arguments(arguments: object) -> list[tuple[str, str]]:
    """The name and the value of each argument. They are a mapping in v1beta3, and a list in v1beta4."""
    pairs = list(arguments.items()) if isinstance(arguments, dict) else []
    if isinstance(arguments, list):
        pairs = [(each.get("name"), each.get("value")) for each in arguments if isinstance(each, dict)]
    return [(str(name), str(value)) for name, value in pairs if value is not None]


def secret_arguments(goal: Goal) -> list[str]:
    """The values of the user's arguments whose names suggest a secret, and not the file that has one."""
    lists = [setting(goal, CLUSTER, path) for path in ARGUMENTS.values()]
    lists += [setting(goal, kind, "nodeRegistration.kubeletExtraArgs") for kind in (INIT, JOIN)]
    pairs = [pair for arguments in lists for pair in named_arguments(arguments)]
    return [value for name, value in pairs if re.search(r"(secret|password|token|key)$", name)]


def api_port(goal: Goal, kind: str = INIT) -> int:
    """The port of the first control plane's API server or, for `JOIN`, of the others', which by default is the same."""
    ports = [setting(goal, JOIN, "controlPlane.localAPIEndpoint.bindPort")] if kind == JOIN else []
    ports.append(setting(goal, INIT, "localAPIEndpoint.bindPort"))
    return next((port for port in ports if isinstance(port, int) and 0 < port < 65536), API_PORT)


def etcd_folder(goal: Goal) -> str | None:
    """Where a control plane keeps etcd's data, or None where etcd runs elsewhere."""
    if setting(goal, CLUSTER, "etcd.external"):
        return None
    return str(setting(goal, CLUSTER, "etcd.local.dataDir") or "/var/lib/etcd")


def is_checked(goal: Goal, kind: str, check: str) -> bool:
    """Whether kubeadm will fail for one of its preflight checks. The user may have turned that off."""
    ignored = listed(goal, kind, "nodeRegistration.ignorePreflightErrors")
    return not {"all", check.lower()} & set(ignored) and "preflight" not in listed(goal, kind, "skipPhases")


def document_for(goal: Goal, host: Host) -> str:
    """The kind of document with which a host that has yet to join will do so: `INIT` or `JOIN`."""
    founder = likely_founder(goal)
    return INIT if host.role == CONTROL_PLANE and founder and founder.name == host.name else JOIN


def document_of_node(goal: Goal, host: Host) -> str:
    """The kind of document with a host's own settings. Once there is a cluster, its first control plane has `INIT`."""
    if host.joined or goal.purpose == "restore":
        return INIT if host.name == goal.control_planes[0].name else JOIN
    return document_for(goal, host)


def likely_founder(goal: Goal) -> Host | None:
    """The control plane that forms the cluster in this run, if there is none yet and one of them can."""
    if any(host.joined for host in goal.control_planes):
        return None
    return next((host for host in possible_founders(goal) if host.in_run), None)


def possible_founders(goal: Goal) -> list[Host]:
    """The control plane that has begun to form the cluster, or else all of them."""
    return [host for host in goal.control_planes if host.note(FORMING) == "init"] or goal.control_planes
