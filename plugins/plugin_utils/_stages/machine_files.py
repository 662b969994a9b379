"""The two files in which `create` tells other programs of its machines. No playbook needs them to find anything."""

from __future__ import annotations

import json
import os
import time
from dataclasses import astuple
from pathlib import Path

import yaml

from ...module_utils._contract.errors import ProvisionError
from ...module_utils._contract.times import timestamp
from ...module_utils._contract.wire import Json
from .._cloud.identity import Identity
from .._cloud.provider import Deployment
from .._spec.load import Environment
from .._spec.public import public_spec
from .._templates.artifacts import require_writable
from .cloud_hosts import ENVIRONMENT_VARIABLE, group_of, host_variables
from .output import write_output
from .ssh_host import Variables

INVENTORY = Path(".cache/inventory.yaml")
HOLODECK_CACHE = Path(".cache/holodeck.yaml")
MARK = "# Written by gpudeck.provision.create for "  # then a JSON list: the identity, and the region


class _InventoryDumper(yaml.SafeDumper):
    """Keeps braces in a user's text from Jinja."""

    def represent_text(self, text: str) -> yaml.ScalarNode:
        return self.represent_scalar("!unsafe", text) if "{" in text else self.represent_str(text)


_InventoryDumper.add_representer(str, _InventoryDumper.represent_text)


def check_files() -> None:
    """Refuse now what would go wrong at the end. Holodeck's own cache is its only record of its machines."""
    require_writable(INVENTORY.parent, "The folder for the inventory")
    for path in (INVENTORY, HOLODECK_CACHE):
        if os.path.lexists(path) and not _first_line(path).startswith(MARK):
            raise ProvisionError(f"{path.absolute()} was not written by create, and is left alone. Move it away.")


def write_files(environment: Environment, login: Variables, identity: Identity, region: str, found: Deployment) -> None:
    """Write the inventory and Holodeck's cache."""
    groups: Json = {}
    for machine in found.machines:
        variables = {**host_variables(login, found, machine), ENVIRONMENT_VARIABLE: identity.name}
        groups.setdefault(group_of(machine), {"hosts": {}})["hosts"][machine.name] = variables
    cache = {
        "apiVersion": "holodeck.nvidia.com/v1alpha1",
        "kind": "Environment",
        "metadata": {"name": environment.name},
        "spec": public_spec(environment.spec),
        "status": _holodeck_status(identity, login, found),
    }
    for path, document, dumper in ((INVENTORY, groups, _InventoryDumper), (HOLODECK_CACHE, cache, yaml.SafeDumper)):
        plain = json.loads(json.dumps(document))  # without the subclasses of str that Ansible hands out
        write_output(str(path), _heading(identity, region) + yaml.dump(plain, Dumper=dumper, sort_keys=False), 0o600)


def remove_files(identity: Identity, region: str) -> None:
    """Remove both files if they are this Environment's. Their addresses will soon be strangers'."""
    for path in (INVENTORY, HOLODECK_CACHE):
        if _first_line(path) == _heading(identity, region):
            path.unlink()


def whose_inventory(identity: Identity, region: str) -> str:
    """Whose machines the inventory lists, and where, if `create` has written it for others than these."""
    line = _first_line(INVENTORY)
    if not line.startswith(MARK) or line == _heading(identity, region):
        return ""
    try:
        name, owner, run_id, their_region = json.loads(line.removeprefix(MARK))
    except (ValueError, TypeError):  # the user has edited the heading
        return "another Environment"
    return f"{Identity(name, owner, run_id)}, in {their_region}"


def _heading(identity: Identity, region: str) -> str:
    return f"{MARK}{json.dumps([*astuple(identity), region])}\n"


def _first_line(path: Path) -> str:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return ""
    with path.open(errors="replace") as file:
        return file.readline()


def _holodeck_status(identity: Identity, login: Variables, found: Deployment) -> Json:
    """The `status` of Holodeck's cache. For a cluster, its one instance is the first control plane."""
    first = found.machines[0]
    properties = {**found.properties, "instance-id": first.id, "public-dns-name": first.dns_name}
    available = {"type": "Available", "status": "True", "reason": "Available", "message": "The machines run."}
    status: Json = {
        "properties": [{"name": name, "value": value} for name, value in properties.items()],
        "conditions": [{**available, "lastTransitionTime": timestamp(time.time())}],
    }
    if len(found.machines) > 1:
        nodes = [
            {
                "name": f"{identity.name}-{machine.name}",
                "role": machine.role,
                "instanceId": machine.id,
                "publicIp": machine.address,
                "privateIp": machine.private_address,
                "sshUsername": login.get("ansible_user", machine.user),
                "phase": "Running",
            }
            for machine in found.machines
        ]
        balancer = found.balancer.rpartition(":")[0]
        status["cluster"] = {
            "nodes": nodes,
            "totalNodes": len(nodes),
            "controlPlaneEndpoint": balancer or first.dns_name,
        }
        if balancer:
            status["cluster"]["loadBalancerDns"] = balancer
    return status
