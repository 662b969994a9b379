"""Entering Kubernetes in the ledger."""

from __future__ import annotations

from dataclasses import dataclass

from ..._contract.errors import ProvisionError
from ..._contract.ledger import ComponentEntry
from ..._contract.versions import upstream_version
from ..._operations.progress import Finish
from ..._system.machine import Machine
from .authority import cluster_identity
from .facts import read_standalone


@dataclass(frozen=True)
class FinishKubernetes(Finish):
    """Enter the version that this host runs, and which cluster it is in. The entry's name is the installer."""

    def found_afterwards(self, machine: Machine) -> ComponentEntry:
        if self.entry["name"] == "kubeadm":
            version = upstream_version(machine.run("kubelet", "--version"))
        elif cluster := read_standalone(machine):
            version = cluster["version"]
        else:
            raise ProvisionError(f"The API server of the {self.entry['name']} cluster has stopped answering.")
        return {"version": version, "cluster": cluster_identity(machine)}

    def found_beforehand(self, machine: Machine) -> ComponentEntry:
        return {"cluster": cluster_identity(machine)}
