"""Planning how the user's settings for kubeadm reach a cluster: at its start, at an upgrade, and while it runs."""

from __future__ import annotations

from dataclasses import replace

from ....module_utils._components.kubernetes.facts import ClusterView, SettingsRecord
from ....module_utils._components.kubernetes.kubelet import KUBELET, ResetManagers
from ....module_utils._components.kubernetes.notes import SETTINGS_NOTE, STALE_MANAGERS_NOTE, UNPROVEN_NOTE
from ....module_utils._components.kubernetes.settings import (
    ApplySettings,
    CheckSettings,
    NoteSettings,
    PutBackSettings,
    WriteKubeletConfig,
)
from ....module_utils._components.kubernetes.shared_settings import (
    DNS,
    PROXY,
    RecordSettings,
    UpdateDns,
    UpdateProxy,
    UploadSettings,
)
from ....module_utils._components.kubernetes.static_pods import API_SERVER
from ....module_utils._contract.nodes import CONTROL_PLANE
from ....module_utils._contract.wire import Json
from ....module_utils._operations.operation import Operation
from ..._plan.goal import Goal, Host
from ..._plan.mends import may_mend
from ..._plan.out_of_service import while_out_of_service
from ..._plan.plan import Plan, Step
from . import fixed_settings
from .cluster import Cluster, stored_configuration
from .inputs import forming_inputs
from .kubeadm_config import KubeadmConfig
from .kubeadm_objects import is_asked_for
from .live_settings import changes_placement, patch_that_keeps_placement, undone_settings
from .settings_parts import OF_NODES, OF_THE_CLUSTER, digests, digests_before_kubelet_block, outdated, with_parts
from .step_names import CHECK_SETTINGS_STEP, COMPONENT, PUT_BACK_STEP, RECORD_STEP, SETTINGS_STEPS, STORE_SETTINGS_STEP
from .users_config import pool_settings, users_documents
from .users_settings import CLUSTER, KUBELET_CONFIG, document_of_node, named_arguments

UNAPPLIED = "k8sFeatureGates, kubeAdmConfig or kubeAdmPatches changed after the cluster was formed, to no effect so far"
DISTURBANCE = "restart the programs that it concerns"
HALF_STORED = ""  # in place of a digest, while a part is being stored


def record_of(goal: Goal, view: ClusterView | None) -> SettingsRecord:
    """A cluster's record. One of an earlier release has none, and only knows whether its spec has changed since."""
    if view and (record := view["settingsRecord"]):
        return record
    formed_with = view["settings"].get("formedWith") if view else None
    is_unapplied = formed_with not in (None, forming_inputs(goal))
    return {"stored": {}, "baseline": digests_before_kubelet_block(goal), "isBaselineUnapplied": is_unapplied}


class SettingsPlanner:
    """Knows which parts of the settings are due where. `NodePlanner` takes its operations for joins and upgrades."""

    def __init__(self, goal: Goal, cluster: Cluster, plan: Plan) -> None:
        self._goal = goal
        self._cluster = cluster
        self._plan = plan
        self._record = record_of(goal, cluster.view)
        self._wanted = digests(goal)
        self._live = stored_configuration(cluster.view)
        self._of_types: dict[str, dict[str, str]] = {}
        # The control plane that stores the settings just before its upgrade, if any.
        self._upgrader = next((host for host in cluster.upgrades if host.role == CONTROL_PLANE), None)
        self._to_store, self._held = outdated(OF_THE_CLUSTER, self._record["stored"], self._record, self._wanted)
        if goal.mends or self._upgrader:
            self._to_store, self._held = [*self._to_store, *self._held], []
        if not cluster.view:
            self._to_store = []
        self._due = {host.name: self._due_on(host) for host in goal.active if host.joined and cluster.view}

    def add_steps(self) -> None:
        """Add the steps for the live nodes and for the cluster."""
        goal, plan, view = self._goal, self._plan, self._cluster.view
        for host in goal.active:
            if host.note(UNPROVEN_NOTE) and host.joined:
                put_back = PutBackSettings(goal.nodes_become_ready)
                plan.add(host, PUT_BACK_STEP, Step(COMPONENT, "put back settings that were not proven", [put_back]))
        if not view:
            return
        if not view["settingsRecord"]:
            plan.bookkeeping[RECORD_STEP] = Step(COMPONENT, "record the settings", [RecordSettings(self._record)])
        for host in goal.active:
            if parts := self._due.get(host.name):
                plan.problems += fixed_settings.of_node(goal.for_host(host), host, parts)
                self._add_node_step(host, parts)
        if self._live:
            plan.problems += fixed_settings.of_cluster(goal, self._live, self._cluster.config.cluster(), self._to_store)
        plan.problems = list(dict.fromkeys(plan.problems))
        self._add_storing_step()
        self._add_check()
        if self._held and self._cluster.leader.in_run:
            may_mend(goal, self._cluster.leader, plan, COMPONENT, UNAPPLIED, DISTURBANCE)

    def before_kubeadm(self, host: Host) -> list[Operation]:
        """The operations before kubeadm forms the cluster on a host, or joins it."""
        wanted, behind = self._wanted_on(host), {*self._to_store, *self._held}
        noted = {part: HALF_STORED if part in self._to_store else wanted[part] for part in OF_NODES[host.role]}
        note = NoteSettings({part: value for part, value in noted.items() if part not in self._held})
        if not pool_settings(self._goal, host) and not behind:
            return [note]
        return [CheckSettings([self._documents(host, self._to_store)], self._cluster.version), note]

    def after_forming(self) -> list[Operation]:
        """The operations that follow `kubeadm init`."""
        return [RecordSettings(self._record | {"stored": {part: self._wanted[part] for part in OF_THE_CLUSTER}})]

    def after_joining(self, host: Host) -> list[Operation]:
        """The operations for a new node that may have joined before the cluster had the present settings."""
        parts = [part for part in OF_NODES[host.role] if part in self._to_store]
        return [replace(self._application(host, parts), resets_managers=True)] if parts else []

    def before_upgrade(self, host: Host) -> list[Operation]:
        """The operations between the installation of the new kubeadm and its upgrade of a node."""
        operations: list[Operation] = []
        if due := self._due.get(host.name):
            operations.append(CheckSettings([self._documents(host, due)], self._cluster.version))
        if host is self._upgrader:
            parts = [part for part in self._to_store if part != PROXY]
            documents = self._shared_documents(host, parts)
            if API_SERVER not in parts and (arguments := self._arguments_for_new_version(documents[1])) is not None:
                documents[1]["apiServer"] = {**documents[1]["apiServer"], "extraArgs": arguments}
                parts.append(API_SERVER)
            operations += self._storing(parts, [UploadSettings(documents, parts)])
        return operations

    def patch_for_upgrade(self, host: Host) -> Json:
        """What kubeadm lays over the cluster's kubelet config. That is before the drain, so the placement stays."""
        pool = pool_settings(self._goal, host)
        if not self.changes_placement(host):
            return pool
        return pool | patch_that_keeps_placement(host, users_documents(self._goal.for_host(host))[KUBELET_CONFIG])

    def before_new_kubelet(self, host: Host) -> list[Operation]:
        """The operations on a drained node, before an upgrade starts its new kubelet."""
        parts = self._due.get(host.name, [])
        if KUBELET not in parts:
            return []
        write = WriteKubeletConfig(self._documents(host, parts), pool_settings(self._goal, host))
        return [ResetManagers(), write] if self.changes_placement(host) else [write]

    def changes_placement(self, host: Host) -> bool:
        """Whether a live node has to be drained for its kubelet's new settings."""
        if KUBELET not in self._due.get(host.name, []):
            return False
        wanted = users_documents(self._goal.for_host(host))[KUBELET_CONFIG]
        return bool(host.note(STALE_MANAGERS_NOTE)) or changes_placement(host, wanted)

    def _due_on(self, host: Host) -> list[str]:
        """The parts that a live node is to get in this run. What has to wait for a mend is entered in the plan."""
        goal, parts = self._goal, OF_NODES[host.role]
        due, unapplied = outdated(parts, host.note(SETTINGS_NOTE) or {}, self._record, self._wanted_on(host))
        is_upgraded = host in self._cluster.upgrades
        if unapplied and (is_upgraded or may_mend(goal, host, self._plan, COMPONENT, UNAPPLIED, DISTURBANCE)):
            due += unapplied
        theirs = users_documents(goal.for_host(host), self._cluster.version, self._cluster.config.address)
        is_patched = "patches" in theirs[document_of_node(goal, host)]  # by files that may say otherwise
        undone = {} if is_patched else undone_settings(host, theirs[CLUSTER], theirs[KUBELET_CONFIG])
        for part, names in undone.items():
            if part in (*due, *unapplied) or host.note(UNPROVEN_NOTE) is not None:
                continue
            difference = f"{part} no longer has the spec's {', '.join(names)}"
            if is_upgraded or may_mend(goal, host, self._plan, COMPONENT, difference, f"restart {part}"):
                due.append(part)
        return [part for part in parts if part in due]

    def _add_node_step(self, host: Host, parts: list[str]) -> None:
        drains = self.changes_placement(host) and host not in self._cluster.upgrades
        summary, application = f"apply the settings of {', '.join(parts)}", self._application(host, parts)
        if drains:
            operations = while_out_of_service(self._goal, [replace(application, resets_managers=True)])
            step = Step(COMPONENT, f"drain, and {summary}", operations, out_of_service=True)
        else:
            step = Step(COMPONENT, summary, [application], restarts_node=True)
        self._plan.add(host, SETTINGS_STEPS[host.role], step)

    def _add_storing_step(self) -> None:
        """Store the settings once a control plane has proven them. A run without control planes leaves that."""
        goal, cluster = self._goal, self._cluster
        planes = [host for host in goal.active if host.role == CONTROL_PLANE and host.joined]
        parts = [part for part in self._to_store if part == PROXY or not self._upgrader]
        if not parts or not planes:
            return
        documents = self._shared_documents(cluster.leader, self._to_store)
        work: list[Operation] = []
        if PROXY in parts and is_asked_for(goal, cluster.view, "addon/kube-proxy") and goal.nodes_become_ready:
            work.append(UpdateProxy(documents))
        if DNS in parts and is_asked_for(goal, cluster.view, "addon/coredns"):
            work.append(UpdateDns(documents))
        if uploaded := [part for part in parts if part != PROXY]:
            work.append(UploadSettings(documents, uploaded))
        step = Step(COMPONENT, f"store the settings of {', '.join(parts)} in the cluster", self._storing(parts, work))
        if first := next((host for host in planes if self._due.get(host.name)), self._upgrader):
            step.for_hosts = [first.name]
        if first and self._due.get(first.name):
            message = f"The settings were not stored in the cluster, because {first.name} did not take them."
            step.prerequisites = [{"host": first.name, "step": SETTINGS_STEPS[CONTROL_PLANE], "message": message}]
        self._plan.cluster_steps[STORE_SETTINGS_STEP] = step

    def _add_check(self) -> None:
        """Have the leader's kubeadm check one config of each role and type first, if it has the cluster's version."""
        cluster = self._cluster
        if cluster.upgrades or cluster.leader.entry(COMPONENT).get("version") != cluster.version:
            return
        samples = {
            (host.role, host.type): host
            for host in self._goal.active
            if self._due.get(host.name) or (not host.joined and pool_settings(self._goal, host))
        }
        configs = [self._documents(host, self._due.get(host.name, [])) for host in samples.values()]
        if self._to_store:
            configs.append(self._shared_documents(cluster.leader, self._to_store))
        if samples or STORE_SETTINGS_STEP in self._plan.cluster_steps:
            step = Step(COMPONENT, "check the settings", [CheckSettings(configs, cluster.version)])
            self._plan.cluster_steps[CHECK_SETTINGS_STEP] = step

    def _storing(self, parts: list[str], work: list[Operation]) -> list[Operation]:
        """The work, between two records: if it is cut short, the parts stay due whatever the spec says by then."""
        if not parts:
            return []
        before = self._record["stored"]
        unfinished = self._record | {"stored": before | dict.fromkeys(self._to_store, HALF_STORED)}
        left = [PROXY] if PROXY in self._to_store and PROXY not in parts else []
        finished = before | {part: self._wanted[part] for part in self._to_store if part not in left}
        return [RecordSettings(unfinished), *work, RecordSettings(self._record | {"stored": finished})]

    def _application(self, host: Host, parts: list[str]) -> ApplySettings:
        wanted = self._wanted_on(host)
        return ApplySettings(
            documents=self._documents(host, parts),
            pool=pool_settings(self._goal, host),
            digests={part: wanted[part] for part in parts},
            version=self._version_of(host),
            ready=self._goal.nodes_become_ready,
        )

    def _documents(self, host: Host, parts: list[str]) -> list[Json]:
        config = KubeadmConfig(self._goal, self._version_of(host), self._cluster.config.address)
        return config.of_node(host, with_parts(self._live, config.cluster(), {*parts, *self._to_store}))

    def _shared_documents(self, host: Host, parts: list[str]) -> list[Json]:
        """The documents for the cluster's ConfigMaps. They name the version that the cluster has by then."""
        config = self._cluster.config
        configuration = with_parts(self._live, config.cluster(), parts)
        return [config.of_node(host, configuration)[0], configuration, *config.init(host)[2:]]

    def _version_of(self, host: Host) -> str:
        """A node keeps its version until it is upgraded."""
        node = self._cluster.node(host)
        return node["version"] if node and host.joined and host not in self._cluster.upgrades else self._cluster.version

    def _wanted_on(self, host: Host) -> dict[str, str]:
        if host.type not in self._of_types:
            self._of_types[host.type] = digests(self._goal.for_host(host))
        return self._of_types[host.type]

    def _arguments_for_new_version(self, stored: Json) -> Json | list[Json] | None:
        """The API server's stored arguments, with ours as the new version needs them. None if they stay."""
        new = self._cluster.config
        old = KubeadmConfig(self._goal, str(self._live.get("kubernetesVersion", new.version)).lstrip("v"), new.address)
        before, after = (set(named_arguments(each.cluster()["apiServer"].get("extraArgs"))) for each in (old, new))
        if before == after:
            return None
        replaced = {name for name, _ in before ^ after}
        kept = [each for each in named_arguments(stored["apiServer"].get("extraArgs")) if each[0] not in replaced]
        pairs = [*kept, *sorted(after - before)]
        return dict(pairs) if stored["apiVersion"].endswith("v1beta3") else [{"name": a, "value": b} for a, b in pairs]
