"""The machines that `create` has made, as the hosts of a run."""

from __future__ import annotations

import shlex
import time
from collections.abc import Mapping
from typing import Any, TypedDict

from ...module_utils._contract.errors import ProvisionError
from ...module_utils._contract.nodes import CONTROL_PLANE
from .._ansible.task import TaskResult
from .._cloud.blueprint import pools_of, region_of
from .._cloud.identity import Identity, as_tag
from .._cloud.provider import Deployment, Machine, Provider
from .._cloud.registry import PROVIDERS, cloud_of, is_tagged_for
from .._spec.load import Environment
from .._spec.problems import SpecError
from .._spec.rules import cloud_is_unused
from .inventory import has_inventory
from .ssh_host import Variables, login_variables
from .task import Task

BOOT_SECONDS = 600  # after a machine's start, for which SSH is awaited
# The host variables that we set for ourselves. Inventories that `create` has written have them, so they stay.
INSTANCE_VARIABLE = "_gpudeck_instance"
STARTED_VARIABLE = "_gpudeck_started"
BALANCER_VARIABLE = "_gpudeck_balancer"
ENVIRONMENT_VARIABLE = "_gpudeck_environment"  # only in such an inventory


class BootingMachine(TypedDict):
    """A machine that has only just started, and may not answer SSH yet."""

    name: str
    deadline: float  # until when it is awaited, in seconds since the epoch


def require_cloud(environment: Environment) -> str:
    """The name of the Environment's cloud."""
    if not (cloud := cloud_of(environment.spec)):
        raise ProvisionError(environment.problem(("provider",), f"must be {' or '.join(PROVIDERS)} for this playbook"))
    return cloud


def connect(task: Task, environment: Environment) -> tuple[Provider, Identity]:
    """The provider for an Environment's region, and the identity of its machines there."""
    name, run_id = as_tag(environment.name, "metadata.name"), _tag_variable(task, "gpudeck_run_id")
    provider = PROVIDERS[require_cloud(environment)](region_of(environment.spec))
    return provider, Identity(name, owner_in(task, provider), run_id)


def owner_in(task: Task, provider: Provider) -> str:
    """The owner that the user names, or else the caller."""
    return _tag_variable(task, "gpudeck_owner") or provider.caller()


def _tag_variable(task: Task, name: str) -> str:
    value = task.variable(name)
    return "" if value is None else as_tag(value, name)


def cloud_hosts(task: Task, environment: Environment) -> TaskResult:
    """Find an Environment's machines. The result is that of `find_hosts`."""
    provider, identity = connect(task, environment)
    deployment = provider.find(identity)
    if not deployment.machines:
        raise ProvisionError(
            f"There are no hosts: {identity} has no machines in {provider.region}. "
            "Run gpudeck.provision.create first, or name an inventory with -i."
        )
    login, found = login_variables(environment), {machine.name: machine for machine in deployment.machines}
    if missing := [name for pool in pools_of(environment.spec) for name in pool.names if name not in found]:
        task.run.warn(f"{', '.join(missing)}: no such machine. Run gpudeck.provision.create to make it.")
    if stopped := [name for name, machine in found.items() if not machine.address]:
        task.run.warn(f"{', '.join(stopped)}: stopped. Run gpudeck.provision.create to start it.")
    hosts = {name: host_variables(login, deployment, machine) for name, machine in found.items()}
    return {
        "add": [{"name": name, "groups": group_of(found[name]), **variables} for name, variables in hosts.items()],
        "booting": _booting(hosts),
    }


def booting_in_inventory(task: Task) -> list[BootingMachine]:
    """The new machines among the hosts of this run. There are none unless `create` has written the inventory."""
    if not task.variable(INSTANCE_VARIABLE):
        return []
    return _booting({name: task.ansible.variables["hostvars"][name] for name in task.ansible.batch})


def _booting(hosts: Mapping[str, Mapping[str, Any]]) -> list[BootingMachine]:
    """The new machines among these hosts, each of which is given with its variables."""
    now = time.time()
    ends = {name: min(int(variables.get(STARTED_VARIABLE, 0)), now) + BOOT_SECONDS for name, variables in hosts.items()}
    return [{"name": name, "deadline": end} for name, end in ends.items() if end > now]


def group_of(machine: Machine) -> str:
    """A machine's group in the inventory."""
    return "control_plane" if machine.role == CONTROL_PLANE else "workers"


def host_variables(login: Variables, deployment: Deployment, machine: Machine) -> Variables:
    """A machine's variables in the inventory."""
    # A cloud gives the same addresses to one machine after another, so each one's host key is known by its id.
    alias = shlex.join(["-o", f"HostKeyAlias={machine.id}"])
    return {
        # Its private address could be a stranger's in the controller's own network.
        "ansible_host": machine.address or "stopped.invalid",
        "ansible_user": machine.user,
        **login,
        "ansible_ssh_common_args": f"{login['ansible_ssh_common_args']} {alias}",
        "gpudeck_node_address": machine.private_address,
        INSTANCE_VARIABLE: machine.id,
        STARTED_VARIABLE: int(machine.started) if machine.address else 0,
        BALANCER_VARIABLE: deployment.balancer,
    }


def balancer_of(task: Task) -> str:
    """HOST:PORT of the hosts' load balancer, if `create` has made them one."""
    return str(task.variable(BALANCER_VARIABLE) or "")


def require_own_inventory(task: Task, environment: Environment) -> None:
    """Refuse the inventory that `create` has written for another Environment's machines."""
    if cloud_of(environment.spec) and (made_for := task.variable(ENVIRONMENT_VARIABLE)) not in (None, environment.name):
        raise ProvisionError(
            f"create has written this inventory for {made_for}, and not for {environment.name}. "
            f"Run create for {environment.name}, or leave out -i."
        )


def check_hosts_against_cloud(task: Task, environment: Environment) -> None:
    """Warn where the Environment describes machines, and the run is for other hosts."""
    require_own_inventory(task, environment)
    if cloud_of(environment.spec) and has_inventory(task) and not _is_made_by_create(task, environment):
        warning = environment.problem(("provider",), cloud_is_unused(environment.spec))
        if task.settings.strict:
            raise SpecError(f"{warning} (an error because of gpudeck_strict)")
        task.run.warn(warning)


def _is_made_by_create(task: Task, environment: Environment) -> bool:
    """Whether the task's host is from the inventory of `create`, or from a cloud's own with the Environment's tag."""
    return bool(task.variable(INSTANCE_VARIABLE)) or is_tagged_for(environment.name, task.variable)
