"""Operations that see to the host's own network before it becomes a node."""

from __future__ import annotations

import contextlib
import socket
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..._contract.errors import ProvisionError
from ..._operations.operation import NothingToTry, Operation
from ..._system.commands import retry
from ..._system.dry_machine import DryMachine
from ..._system.machine import Machine
from .joining import INVITATION
from .ports import ANSWERS, try_port

REACH_SECONDS = 10  # the leader has just used the endpoint, so it is up
KUBE_PROXY_SECONDS = 60
SERVICE_PORT = 443
NETWORK_MANAGER_CONFIG = "/etc/NetworkManager/conf.d/gpudeck-calico.conf"
_CALICO_INTERFACES = ("cali*", "tunl*", "vxlan.calico", "vxlan-v6.calico", "wireguard.cali", "wg-v6.cali")


@dataclass(frozen=True)
class ReachApi(NothingToTry):
    """Connect to the API that the invitation names. kubeadm would try for five minutes, and not say what is wrong."""

    remedy: str
    server: str | None = None  # HOST:PORT, which the controller fills in

    def given(self, from_earlier_steps: Mapping[str, Any]) -> Operation:
        invitation = INVITATION.of(from_earlier_steps)
        return replace(self, server=invitation["server"] if invitation else None)

    def apply(self, machine: Machine) -> None:
        if self.server:
            retry(self._connect, REACH_SECONDS, "")

    def _connect(self) -> None:
        if (answer := try_port(str(self.server))["answer"]) != "open":
            raise ProvisionError(f"This host cannot reach the API at {self.server}: {ANSWERS[answer]}. {self.remedy}")


@dataclass(frozen=True)
class AwaitKubeProxy(NothingToTry):
    """Wait until this node's kube-proxy leads to the API's Service, so that pods can then be given a network.

    A pod that dials the Service earlier gets no answer on that connection, and CoreDNS tries again only after 30 s.
    If the time runs out, the run goes on, and the check of the pod network names the fault.
    """

    service_address: str

    def apply(self, machine: Machine) -> None:
        deadline = time.monotonic() + KUBE_PROXY_SECONDS
        while time.monotonic() < deadline:
            with (
                contextlib.suppress(OSError),
                socket.create_connection((self.service_address, SERVICE_PORT), timeout=0.3),
            ):
                return
            time.sleep(0.05)


@dataclass(frozen=True)
class ShieldCalico(Operation):
    """Keep NetworkManager, where it is installed, off Calico's interfaces and their routes."""

    def apply(self, machine: Machine) -> None:
        changes = len(machine.changes)
        self._write(machine)
        if len(machine.changes) > changes and machine.is_active("NetworkManager"):
            machine.run("systemctl", "reload", "NetworkManager")

    def dry_run(self, machine: DryMachine) -> None:
        self._write(machine)

    def _write(self, machine: Machine) -> None:
        if not machine.has_program("NetworkManager"):
            return
        devices = ";".join(f"interface-name:{name}" for name in _CALICO_INTERFACES)
        # `+=` keeps the devices that the host's owner has listed.
        text = f"# Managed by gpudeck.provision.\n[keyfile]\nunmanaged-devices+={devices}\n"
        machine.write(machine.path(NETWORK_MANAGER_CONFIG), text.encode())
