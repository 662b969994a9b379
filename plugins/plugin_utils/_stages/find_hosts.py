"""The stage before all others, which makes sure that a run has hosts."""

from __future__ import annotations

import contextlib
import time

from ...module_utils._contract.errors import ProvisionError
from .._ansible.heartbeat import heartbeat
from .._ansible.task import TaskResult, Unreachable
from .._cloud.registry import cloud_of
from .._cloud.waiting import polls
from .._report.wording import first_few
from .cloud_hosts import booting_in_inventory, cloud_hosts, require_own_inventory
from .environment import read_environment, read_place
from .inventory import has_inventory, is_grouped, targets
from .ssh_host import ssh_host
from .task import Task

DEFAULT_INVENTORY = ["/etc/ansible/hosts"]


def find_hosts(task: Task) -> TaskResult:
    """Check the inventory or, without one, take the host that the Environment names or the machines made for it.

    The result's `add` has the arguments for `add_host`, and its `booting` those for `await_ssh`. No hosts is an error
    here, since Ansible would call it green.
    """
    task.run.begin()
    variables = task.ansible.variables
    sources = [str(source) for source in variables["ansible_inventory_sources"]]
    if has_inventory(task) or sources != DEFAULT_INVENTORY:
        _require_targets(task, sources)
        if (booting := booting_in_inventory(task)) and task.variable("gpudeck_spec"):
            require_own_inventory(task, read_place(task))  # now, as the wait for SSH comes before `load`
        return {"add": [], "booting": booting}
    if variables.get("ansible_limit"):
        raise ProvisionError("--limit needs an inventory. Name one with -i, or leave out --limit.")
    if not task.variable("gpudeck_spec"):
        return {"add": [], "booting": []}  # the next play falls to the implicit localhost, for the example alone
    environment = read_environment(task, with_secrets=False)
    if cloud_of(environment.spec):
        return cloud_hosts(task, environment)
    if environment.spec.get("provider", "").lower() != "ssh" or not environment.spec.get("instance", {}).get("hostUrl"):
        raise ProvisionError(
            "There are no hosts. Name an inventory with -i, or give the file `provider: ssh` and instance.hostUrl."
        )
    return {"add": [ssh_host(environment)], "booting": []}


def await_ssh(task: Task, deadline: float) -> TaskResult:
    """Wait until a new machine lets us log in, or until its time for that is over. The next play tells of a failure."""
    with heartbeat(task.console, "wait for SSH", silent_for=5):
        for _ in polls(float(deadline) - time.time()):
            with contextlib.suppress(Unreachable):
                if task.remote.has_file("/"):
                    break
            task.remote.reconnect()
    return {}


def _require_targets(task: Task, sources: list[str]) -> None:
    wanted = targets(task)
    if not wanted and is_grouped(task):
        raise ProvisionError("The inventory's groups control_plane and workers have no hosts. Add yours to them.")
    if not wanted:
        raise ProvisionError(
            f"The inventory ({', '.join(sources)}) has no hosts. "
            "An Environment file is not an inventory: name it with -e gpudeck_spec=FILE."
        )
    if set(wanted).isdisjoint(task.ansible.batch):
        raise ProvisionError(
            f"--limit leaves none of the hosts that are to be provisioned. Those are: {first_few(wanted)}."
        )
