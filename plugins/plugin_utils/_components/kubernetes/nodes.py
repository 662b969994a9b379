"""Planning one node of a kubeadm cluster: prepare it, then form, join or upgrade, and wait until it is Ready."""

from __future__ import annotations

from ....module_utils._components.kubernetes.backups import BackUpBeforeUpgrade
from ....module_utils._components.kubernetes.cluster import AwaitServiceAccount
from ....module_utils._components.kubernetes.facts import FACTS
from ....module_utils._components.kubernetes.finish import FinishKubernetes
from ....module_utils._components.kubernetes.joining import JoinCluster
from ....module_utils._components.kubernetes.kubeadm import ForgetUpgrade, FormCluster, UpgradeNode
from ....module_utils._components.kubernetes.kubeconfig import WriteLoginKubeconfig
from ....module_utils._components.kubernetes.marks import AwaitRegistration
from ....module_utils._components.kubernetes.network_setup import AwaitKubeProxy, ReachApi
from ....module_utils._components.kubernetes.pod_range import BRIDGED_NETWORKS, AdoptPodRange, has_old_range
from ....module_utils._contract.ledger import CORDONED, DRAINED_FOR
from ....module_utils._contract.nodes import CONTROL_PLANE, WORKER
from ....module_utils._operations.builds import DiscardBuild
from ....module_utils._operations.files import WriteFile
from ....module_utils._operations.node import ReturnToService
from ....module_utils._operations.operation import Operation
from ....module_utils._operations.services import RunService
from ..._plan.builds import ledger_entry
from ..._plan.distributions import distribution_of
from ..._plan.goal import Goal, Host
from ..._plan.inputs import is_settled
from ..._plan.mends import may_mend
from ..._plan.out_of_service import while_out_of_service
from ..._plan.package_drift import lost_packages
from ..._plan.plan import Plan, Step
from ..runtime.choice import runtime_name
from ..runtime.preflight import containerd_1_advice
from ..runtime.user import mends_runtime_drift, runtime_drift, runtime_is_as_wanted
from .backups import stored_settings
from .cluster import Cluster
from .cri_dockerd import mends_websockets
from .inputs import node_inputs
from .kubeadm_objects import is_asked_for
from .network import api_service_address, subnets
from .node_setup import UNITS, NodeSetup
from .preflight.question import fitness_of
from .preflight.reach import firewall_remedy
from .role_files import role_file
from .settings import SettingsPlanner
from .step_names import (
    COMPONENT,
    FIRST_UPGRADE_STEP,
    INIT_STEP,
    JOIN_STEPS,
    PREPARE_STEP,
    READY_STEP,
    START_NETWORK_STEP,
    UPGRADE_STEPS,
)
from .users_config import pool_settings
from .users_settings import document_of_node, etcd_folder, setting


class NodePlanner:
    """Adds the steps of one host to a plan."""

    def __init__(self, goal: Goal, cluster: Cluster, settings: SettingsPlanner, host: Host, plan: Plan) -> None:
        self.goal = goal
        self.cluster = cluster
        self.settings = settings
        self.host = host
        self.plan = plan
        self.node = cluster.node(host)
        self.is_new = not host.joined and goal.purpose != "restore"
        self.upgrading = host in cluster.upgrades
        self.finished_version = host.entry(COMPONENT).get("version")
        self.version = cluster.version
        if host.joined and not self.upgrading:  # a node keeps its version until it is upgraded
            self.version = (self.node["version"] if self.node else self.finished_version) or cluster.version
        self.setup = NodeSetup(goal, cluster, host, self.version, self.upgrading)

    def add_steps(self, *, recheck: bool) -> None:
        """Add the host's steps, or none if it is as it should be."""
        host, inputs = self.host, node_inputs(self.goal, self.host)
        installations = self.setup.installations()
        self.plan.advice += containerd_1_advice(self.goal.for_host(host), host, self.version)
        new_range = self._adoption_of_pod_range()
        has_work = self._mends_runtime() or installations or new_range or self.upgrading
        settled = not has_work and self._is_well() and is_settled(host, COMPONENT, inputs)
        if settled and not recheck:
            return
        summary, drains = f"prepare for Kubernetes {self.version}", self._restarts_docker()
        self._add(PREPARE_STEP, summary, self.setup.preparation(installations, drains=drains), out_of_service=drains)
        if self.upgrading:
            self._add_upgrade()
        elif self.is_new:
            self._add_entry()
        completion = [*self._bridge(), *new_range, *self._completion(inputs)]
        self._add(READY_STEP, "wait until the node is Ready", completion).only_waits = True
        if settled:
            self.plan.relabel_as_verifying(host, COMPONENT, "the node")

    def _add_entry(self) -> None:
        """Add the step in which a new node forms the cluster, or joins it."""
        host, config, pool = self.host, self.cluster.config, pool_settings(self.goal, self.host)
        before = self.settings.before_kubeadm(host)
        if host is self.cluster.leader:
            form = FormCluster(config.init(host), pool)
            self._add(INIT_STEP, "form the cluster", [*before, form, *self.settings.after_forming()])
            if bridge := self._bridge():  # ahead of the other nodes, so that CoreDNS starts while the run goes on
                self._add(START_NETWORK_STEP, "start the pod network", bridge)
            return
        reach, join = ReachApi(firewall_remedy(self.goal.control_planes)), JoinCluster(config.join(host), pool=pool)
        operations = [*before, reach, join, AwaitRegistration()]
        step = self._add(JOIN_STEPS[host.role], "join the cluster", operations)
        step.one_at_a_time = host.role != WORKER  # as etcd grows

    def _is_well(self) -> bool:
        """Whether the node works, and runs the version that we left it with."""
        found = FACTS.of(self.host.facts)
        return (
            bool(self.node and (self.node["ready"] or not self.goal.nodes_become_ready))
            and self.finished_version == self.version
            and not found["stopped"]
            and not lost_packages(self.host, distribution_of(self.host).node)
            and not self.host.note(CORDONED)
            and (self.host.role == WORKER or found["loginKubeconfig"])
            and runtime_is_as_wanted(self.host, COMPONENT)
        )

    def _mends_runtime(self) -> bool:
        """Whether this run mends how a live node and its runtime work together. If not, the plan reports that."""
        goal, host = self.goal, self.host
        if not host.joined or self.upgrading:
            return False
        mends = [mends_websockets(goal, host, self.plan, self.version)]
        spec = goal.for_host(host).spec
        if not spec["containerRuntime"]["install"] and not spec["nvidiaContainerToolkit"]["install"]:  # they ask first
            mends.append(mends_runtime_drift(goal, host, self.plan, COMPONENT))
        return any(mends)

    def _adoption_of_pod_range(self) -> list[Operation]:
        """The operation for a node that comes back after its deletion. One that is back already waits for a mend."""
        plugin, fitness = self.goal.spec["kubernetes"]["network"]["plugin"], fitness_of(self.host)
        if plugin not in BRIDGED_NETWORKS:
            return []
        is_due = self.cluster.has_deleted(self.host)
        if self.node and fitness and has_old_range(fitness["addresses"], self.node["podRanges"]):
            difference = "the node has a new range of pod addresses and cni0 the old one, so new pods get no network"
            is_due = may_mend(self.goal, self.host, self.plan, COMPONENT, difference, "replace the node's pods")
        return [AdoptPodRange(plugin)] if is_due else []

    def _restarts_docker(self) -> bool:
        """Whether the preparation mends a live node's Docker, which no earlier step has done."""
        is_mended_here = self.goal.mends and self.host.joined and not self.upgrading
        has_drained = any(step.out_of_service for step in self.plan.steps.get(self.host.name, {}).values())
        return (
            is_mended_here
            and not has_drained
            and runtime_name(self.goal) == "docker"
            and bool(runtime_drift(self.host))
        )

    def _add(self, name: str, summary: str, operations: list[Operation], *, out_of_service: bool = False) -> Step:
        step = Step(COMPONENT, summary, operations, out_of_service, becomes={"version": self.version})
        self.plan.add(self.host, name, step)
        return step

    def _add_upgrade(self) -> None:
        """Add the step in which kubeadm upgrades the node, and the node then gets its new kubelet."""
        goal, host, setup, settings = self.goal, self.host, self.setup, self.settings
        first = host is self.cluster.first_to_upgrade
        new_kubelet = [setup.align_runtime(), *setup.programs("kubectl", "kubelet"), *settings.before_new_kubelet(host)]
        new_kubelet += [setup.write_kubelet_unit(websockets_off=True), RunService("kubelet")]
        # Where only the cluster's own settings are behind, the kubelet stays, and so may the pods.
        keeps_kubelet = self.node and self.node["version"] == self.version and not setup.programs("kubelet")
        if keeps_kubelet and not settings.changes_placement(host):
            summary = f"finish the upgrade to Kubernetes {self.version}"
        else:
            summary = f"drain, and upgrade Kubernetes {self.finished_version} to {self.version}"
            new_kubelet = while_out_of_service(goal, new_kubelet)
        operations: list[Operation] = []
        if first and etcd_folder(goal):
            summary = f"take a snapshot, {summary}"
            operations.append(BackUpBeforeUpgrade(goal.name, stored_settings(goal, self.cluster.view), self.version))
        users_patches = setting(goal, document_of_node(goal, host), "patches.directory")
        operations += [
            *setup.programs("kubeadm"),
            *settings.before_upgrade(host),
            UpgradeNode(self.version, first, settings.patch_for_upgrade(host), users_patches),
            *new_kubelet,
            ForgetUpgrade(),
        ]
        self._add(FIRST_UPGRADE_STEP if first else UPGRADE_STEPS[host.role], summary, operations, out_of_service=True)

    def _bridge(self) -> list[Operation]:
        """Operations that run the node's part of the network `bridge`, where the spec asks for that network."""
        if self.goal.spec["kubernetes"]["network"]["plugin"] != "bridge":
            return []
        name = "gpudeck-bridge"
        unit = role_file(f"{name}.service", NODE=self.host.system["nodeName"], POD_SUBNET=subnets(self.goal)[0])
        waits = self.is_new and is_asked_for(self.goal, self.cluster.view, "addon/kube-proxy")
        return [
            *([AwaitKubeProxy(api_service_address(self.goal))] if waits else []),
            WriteFile(f"/usr/local/sbin/{name}", role_file(name), mode=0o755, restart=name),
            WriteFile(f"{UNITS}/{name}.service", unit, restart=name),
            RunService(name),
        ]

    def _completion(self, inputs: str) -> list[Operation]:
        """Operations that wait for the node, give out the kubeconfig, and enter Kubernetes in the ledger."""
        drained_for = self.host.note(DRAINED_FOR)
        is_abandoned = bool(drained_for) and not self._still_drains_for(drained_for)
        operations: list[Operation] = [ReturnToService(self.goal.nodes_become_ready, after_template=is_abandoned)]
        if self.is_new:
            operations += self.settings.after_joining(self.host)
        if self.host.role == CONTROL_PLANE:
            operations.append(WriteLoginKubeconfig(self.goal.name))
        if not self.cluster.exists and self.host is self.cluster.leader:
            operations.append(AwaitServiceAccount())
        entry = ledger_entry("kubeadm", self.cluster.build, "release")
        return [*operations, DiscardBuild(), FinishKubernetes(entry, inputs)]

    def _still_drains_for(self, name: str | None) -> bool:
        """Whether a template with `drain` is for this host. Then the node returns to service only after it."""
        if any(each["name"] == name and each.get("drain") for each in self.goal.later_templates):
            return True
        forecast = self.host.facts.get("templates")
        is_selected = any(
            row["name"] == name and row["reason"] != "nodes" for row in (forecast["results"] if forecast else [])
        )
        return is_selected and any(each["name"] == name and each.get("drain") for each in self.goal.templates)
