"""Planning the virtual address on one control plane."""

from __future__ import annotations

from ....module_utils._components.kubernetes.fitness_facts import ADDRESS_CHECK
from ....module_utils._components.kubernetes.virtual_address import SetUpVirtualAddress, WriteAddressCheck
from ....module_utils._operations.operation import Operation
from ..._plan.goal import Goal, Host
from .cluster import Cluster
from .preflight.question import fitness_of
from .role_files import role_file
from .users_settings import api_port

_CURL = "/usr/bin/curl --silent --fail --insecure --max-time 4 --output /dev/null"


def virtual_address_operations(goal: Goal, cluster: Cluster, host: Host, address: str) -> list[Operation]:
    """Operations that have keepalived hold `address` on a host while its API server answers."""
    operations: list[Operation] = []
    check = f"{_CURL} https://127.0.0.1:{api_port(goal)}/livez"
    if _needs_script(cluster, host):
        operations.append(WriteAddressCheck(role_file("gpudeck-api-server", CHECK=check)))
        check = ADDRESS_CHECK
    router = str(int(address.rpartition(".")[2]) or 1)
    config = role_file("keepalived.conf", ADDRESS=address, ROUTER=router, CHECK=check)
    return [*operations, SetUpVirtualAddress(address, config, role_file("gpudeck-address.service"))]


def _needs_script(cluster: Cluster, host: Host) -> bool:
    """Whether curl has to run from a script, as under SELinux. A node that works without is spared a restart."""
    if not (found := fitness_of(host)):
        return False
    if found["hasAddressCheck"]:
        return True
    if host.joined:
        return found["selinux"] == "enforcing" and not cluster.view
    return bool(found["selinux"])
