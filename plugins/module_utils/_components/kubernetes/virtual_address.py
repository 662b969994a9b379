"""An address that keepalived moves to a control plane whose API server answers."""

from __future__ import annotations

import ipaddress
import json
from dataclasses import dataclass

from ..._contract.errors import ProvisionError
from ..._operations.operation import Operation
from ..._operations.services import RunService
from ..._system.dry_machine import DryMachine, Untried
from ..._system.machine import Machine
from ..._system.system import System
from .fitness_facts import ADDRESS_CHECK

SERVICE = "gpudeck-address"
CONFIG = "/etc/gpudeck/keepalived.conf"


@dataclass(frozen=True)
class WriteAddressCheck(Operation):
    """Write the script with which keepalived asks the API server under SELinux, and give it its folder's label."""

    script: str

    def apply(self, machine: Machine) -> None:
        machine.write(machine.path(ADDRESS_CHECK), self.script.encode(), 0o755)
        machine.run("restorecon", "-R", str(machine.path(ADDRESS_CHECK).parent))

    def dry_run(self, machine: DryMachine) -> None:
        machine.write(machine.path(ADDRESS_CHECK), self.script.encode(), 0o755)


@dataclass(frozen=True)
class SetUpVirtualAddress(Operation):
    """Run keepalived on the interface whose network holds `address`."""

    address: str
    config: str  # keepalived's, with `@INTERFACE@` left open
    unit: str

    def apply(self, machine: Machine) -> None:
        config = self.config.replace("@INTERFACE@", self._interface(machine))
        machine.write(machine.path(CONFIG), config.encode(), restart=SERVICE)
        machine.write(machine.path(f"/etc/systemd/system/{SERVICE}.service"), self.unit.encode(), restart=SERVICE)
        RunService(SERVICE).apply(machine)

    def dry_run(self, machine: DryMachine) -> None:
        if not machine.has_program("ip"):
            raise Untried("the virtual address", "iproute2 is not installed yet")
        self.apply(machine)

    def _interface(self, system: System) -> str:
        for link in json.loads(system.run("ip", "-json", "-4", "address")):
            for own in link.get("addr_info", []):
                network = ipaddress.ip_network(f"{own['local']}/{own['prefixlen']}", strict=False)
                if own["local"] != self.address and ipaddress.ip_address(self.address) in network:
                    return str(link["ifname"])
        raise ProvisionError(
            f"The virtual address {self.address} is in none of this host's networks. "
            "Choose a free address in the subnet that the control planes share."
        )
