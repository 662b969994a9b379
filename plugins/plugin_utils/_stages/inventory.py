"""Which hosts a run is for, and what the inventory says of each."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

from ...module_utils._contract.errors import ProvisionError
from ...module_utils._contract.nodes import CONTROL_PLANE
from .._ansible.settings import dry_run_mode
from .._ansible.task import AnsibleFailure
from .._components.registry import CLUSTER
from .._plan.goal import Host
from .._templates.once_per_cluster import role_of
from .task import Task

GROUPS = ("control_plane", "workers")


def is_grouped(task: Task) -> bool:
    """Whether the inventory has either of our two groups."""
    return any(group in _groups(task) for group in GROUPS)


def has_inventory(task: Task) -> bool:
    """Whether the inventory has any host. Without one, a play falls to the implicit localhost."""
    return bool(_groups(task)["all"])


def targets(task: Task) -> list[str]:
    """The members of our two groups, or every host where neither exists; whatever --limit says."""
    chosen = GROUPS if is_grouped(task) else ("all",)
    return list(dict.fromkeys(str(name) for group in chosen for name in _groups(task).get(group, [])))


def inventory_hosts(task: Task, role: str | None) -> list[Host]:
    """The hosts of a goal. A role that runs alone acts on the hosts of the user's play, whatever their groups."""
    batch = task.ansible.batch
    if role and not is_grouped(task):
        names = [str(name) for name in task.ansible.variables["ansible_play_hosts_all"]]
    else:
        names = targets(task)
        targeted = set(names)
        strangers = [name for name in batch if name not in targeted]
        if strangers and role == CLUSTER.name:
            raise ProvisionError(
                f"{', '.join(strangers)}: in neither of the groups control_plane and workers. "
                "Put each host of this play into one of them."
            )
        names += strangers
    groups_of: dict[str, list[str]] = {name: [] for name in names}
    for group, members in _groups(task).items():
        for name in members:
            if name in groups_of:
                groups_of[name].append(str(group))
    in_run = set(batch)
    hosts = [Host(name, role_of(groups), groups, name in in_run) for name, groups in groups_of.items()]
    for host in hosts:
        if host.role == CONTROL_PLANE and is_grouped(task):
            host.likely_address = _likely_address(task, host.name)
    return hosts


def named_types(task: Task) -> dict[str, str]:
    """Each host's `gpudeck_type`, outside --limit too. It is empty for a host that has none."""
    types = {}
    for host, value in _values_of(task, "gpudeck_type", targets(task)).items():
        name = value.get("name", value) if isinstance(value, Mapping) else value
        types[host] = "" if name is None else str(name).strip()
    return types


def named_dry_runs(task: Task) -> list[str]:
    """The dry-run mode of this task, and that of each host in the run.

    If any host asks for a dry run, the whole run is one, since its steps build on each other across hosts.
    """
    values = _values_of(task, "gpudeck_dry_run", task.ansible.batch)
    return [task.settings.dry_run, *(dry_run_mode(value) for value in values.values() if value != "")]


def _likely_address(task: Task, host: str) -> str:
    with contextlib.suppress(AnsibleFailure):  # its variables may need what only its own tasks have
        theirs = task.ansible.variables["hostvars"][host]
        return str(theirs.get("gpudeck_node_address") or theirs.get("ansible_host") or host)
    return ""


def _groups(task: Task) -> Mapping[str, list[str]]:
    groups: Mapping[str, list[str]] = task.ansible.variables["groups"]
    return groups


def _values_of(task: Task, variable: str, hosts: list[str]) -> dict[str, Any]:
    return {host: task.ansible.variables["hostvars"][host].get(variable) for host in hosts}
