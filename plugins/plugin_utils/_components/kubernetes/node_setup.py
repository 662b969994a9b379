"""What a host needs around kubeadm: packages, programs, kernel settings, its runtime's settings, the kubelet's unit."""

from __future__ import annotations

from dataclasses import dataclass

from ....module_utils._components.kubernetes.facts import KUBELET_UNIT
from ....module_utils._components.kubernetes.kubeadm import AlignRuntime, ForgetUpgrade
from ....module_utils._components.kubernetes.marks import AwaitRegistration
from ....module_utils._components.kubernetes.network_setup import ShieldCalico
from ....module_utils._components.runtime.settings import CRI_DOCKERD_SERVICE
from ....module_utils._contract.nodes import CONTROL_PLANE
from ....module_utils._operations.files import WriteFile
from ....module_utils._operations.operation import Operation
from ....module_utils._operations.progress import Begin
from ....module_utils._operations.services import PlanRestart, RunService
from ....module_utils._operations.tuning import RaiseSysctls, TurnSwapOff
from ..._plan import packages
from ..._plan.distributions import distribution_of
from ..._plan.goal import Goal, Host
from ..._plan.out_of_service import while_out_of_service
from ..runtime.choice import runtime_name
from ..runtime.user import base_settings, leaving_drift
from .cluster import Cluster
from .cri_dockerd import has_websockets_off, kubelet_unit, needs_websockets_off
from .network import virtual_address
from .node_programs import kubernetes_programs, release_operations
from .role_files import role_file
from .virtual_address import virtual_address_operations

UNITS = "/etc/systemd/system"
MODULES = ["overlay", "br_netfilter"]
SYSCTLS = {"net.ipv4.ip_forward": "1", "net.bridge.bridge-nf-call-iptables": "1"}
ADDRESS_PACKAGES = {"deb": ["curl", "keepalived"], "rpm": ["keepalived"]}  # for the virtual address


@dataclass(frozen=True)
class NodeSetup:
    """Gives the operations that set one host up. `NodePlanner` decides whether they run, and in which step."""

    goal: Goal
    cluster: Cluster
    host: Host
    version: str  # of Kubernetes, which the node has after this run
    upgrading: bool

    def installations(self) -> list[Operation]:
        """Operations for the programs that are missing. An upgrade installs Kubernetes' own in its own step."""
        programs = self.programs("kubeadm", "kubelet", "kubectl")
        operations = self.cluster.build.build_operations(self.host) if self.cluster.build and programs else []
        if not self.upgrading:
            operations += programs
        helpers = ["crictl", "cni-plugins"]
        if runtime_name(self.goal) == "docker":
            helpers.append("cri-dockerd")
        return operations + release_operations(self.goal, self.host, self.version, helpers)

    def programs(self, *names: str) -> list[Operation]:
        """An operation for each of these programs of Kubernetes that is not in place."""
        return kubernetes_programs(self.goal, self.host, self.version, self.cluster.build, names)

    def preparation(self, installations: list[Operation], *, drains: bool) -> list[Operation]:
        """Everything that a host needs before kubeadm runs on it. With `drains`, its runtime changes while drained."""
        host, distribution = self.host, distribution_of(self.host)
        address = virtual_address(self.goal) if host.role == CONTROL_PLANE else None
        needed = [*distribution.node, *(ADDRESS_PACKAGES[distribution.format] if address else [])]
        operations: list[Operation] = [Begin(), *packages.install_missing(self.goal.spec, host, needed)]
        if runtime_name(self.goal) == "docker":
            shim = CRI_DOCKERD_SERVICE
            operations.append(WriteFile(f"{UNITS}/{shim}.service", role_file(f"{shim}.service"), restart=shim))
        operations += [RaiseSysctls(MODULES, SYSCTLS), TurnSwapOff(), *installations]
        if self.goal.spec["kubernetes"]["network"]["plugin"] == "calico":
            operations.append(ShieldCalico())
        if drains:
            operations += [*while_out_of_service(self.goal, [self.align_runtime()]), ForgetUpgrade()]
        elif not self.upgrading:
            operations += [self.align_runtime(), ForgetUpgrade()]
        # Before an upgrade, the old kubelet may not know the feature gate.
        gets_flag = not host.joined or (self.goal.mends and not self.upgrading)
        operations.append(self.write_kubelet_unit(websockets_off=gets_flag or has_websockets_off(host)))
        was_deleted = self.cluster.has_deleted(host)
        if was_deleted:  # a kubelet registers only when it starts
            operations.append(PlanRestart("kubelet"))
        operations.append(RunService("kubelet", now=host.joined))
        if address:
            operations += virtual_address_operations(self.goal, self.cluster, host, address)
        if was_deleted:
            operations.append(AwaitRegistration())
        return operations

    def align_runtime(self) -> AlignRuntime:
        """The operation that gives the runtime what this version of Kubernetes needs of it."""
        configuration = {**self.cluster.config.cluster(), "kubernetesVersion": f"v{self.version}"}
        settings = base_settings(self.goal.spec)
        if self.host.joined and not self.upgrading:
            settings = leaving_drift(self.goal, self.host, settings)
        return AlignRuntime(configuration, runtime_name(self.goal), settings)

    def write_kubelet_unit(self, *, websockets_off: bool) -> WriteFile:
        """The operation for the kubelet's unit. `websockets_off` counts only where `cri_dockerd.py` asks for it."""
        text = kubelet_unit(websockets_off=websockets_off and needs_websockets_off(self.goal, self.version))
        return WriteFile(KUBELET_UNIT, text, restart="kubelet")
