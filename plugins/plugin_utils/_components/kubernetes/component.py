"""The component `kubernetes`: a cluster that kubeadm makes of the hosts, or that kind or microk8s makes of one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ....module_utils._components.kubernetes.backup_archive import verify_archive
from ....module_utils._components.kubernetes.facts import FACTS
from ....module_utils._components.kubernetes.fitness_facts import FACTS as FITNESS
from ....module_utils._components.kubernetes.gate import TolerateGate
from ....module_utils._components.kubernetes.notes import INSTALLER_NOTE
from ....module_utils._components.kubernetes.operator_facts import FACTS as OPERATOR
from ....module_utils._components.kubernetes.own_node_facts import FACTS as OWN_NODE
from ....module_utils._components.kubernetes.settings_facts import FACTS as SETTINGS
from ....module_utils._components.runtime.settings import CRI_DOCKERD_SERVICE, RuntimeSettings
from ....module_utils._contract.errors import ProvisionError
from ....module_utils._contract.facts import Facts
from ....module_utils._contract.nodes import Node
from ....module_utils._contract.steps import UntriedWork
from ....module_utils._contract.templates import ManifestObject
from ....module_utils._operations.operation import Operation
from ....module_utils._system.os_facts import ARCHITECTURES
from ..._plan.distributions import DISTRIBUTIONS
from ..._plan.findings import Problem, Verification
from ..._plan.goal import Goal, Host, Lookups, names_of
from ..._plan.plan import Plan
from ..._spec.fields import Spec
from ..._spec.load import Environment
from ..._spec.problems import Field, Problems, SpecError
from ..protocol import ClusterComponent, ClusterNetwork, Component
from ..runtime.user import RuntimeUser, base_settings, stopped_runtime_findings
from . import backups, local_kubeadm, slices
from .addons import addon_objects
from .bare_facts import add_bare_facts
from .cluster import find_leader, nodes_by_host, services_of, view_from
from .expiry import expiry_by_name
from .findings import node_findings
from .inventory import inventory_problems
from .kubeadm import plan_kubeadm
from .kubeconfig import plan_kubeconfig, save_kubeconfig
from .leaving import plan_leaving
from .maintenance import plan_beginning
from .network import ipv4_networks, subnets
from .node_setup import ADDRESS_PACKAGES
from .operator_images import operator_images
from .operator_values import wants_operator
from .pod_network import proof_of_health
from .preflight.checks import add_advice, node_problems
from .preflight.question import question
from .rules import check_rules
from .standalone import plan_standalone
from .step_names import (
    AFTER_GATE,
    COMPONENT,
    DNS_STEP,
    FIRST_STEPS,
    GPU_STEPS,
    LAST_STEPS,
    LEAVING_STEPS,
    NETWORK_STEP,
    STEPS,
)
from .users_config import KIND_CONFIG, KUBEADM_CONFIG
from .users_settings import api_port, secret_arguments


class Kubernetes(RuntimeUser, ClusterComponent):
    """Forms, grows, upgrades and mends the cluster, and takes hosts out of it again."""

    name = COMPONENT
    title = "Kubernetes"
    block = "kubernetes"
    phase = "post-kubernetes"
    steps = STEPS
    journals = ("kubelet", CRI_DOCKERD_SERVICE, "gpudeck-address", "gpudeck-bridge", "snap.microk8s.daemon-kubelite")
    first_steps = FIRST_STEPS
    last_steps = LAST_STEPS
    after_release = (DNS_STEP, NETWORK_STEP)  # CoreDNS may have had no node before
    gpu_steps = GPU_STEPS
    after_gate = AFTER_GATE
    leaving_steps = LEAVING_STEPS
    packages = (
        "kubelet",  # which is in our way
        "snapd",
        *(name for names in ADDRESS_PACKAGES.values() for name in names),
        *(name for each in DISTRIBUTIONS.values() for name in (*each.node, *each.extras)),
    )

    def is_wanted(self, spec: Spec) -> bool:
        return spec["kubernetes"]["install"]

    def facts(self, goal: Goal, wanted: Sequence[Component]) -> dict[str, object]:
        """Ask even where it is not wanted, since `reset` and `status` have to know of any cluster."""
        uses_kubeadm = self in wanted and goal.spec["kubernetes"]["installer"] == "kubeadm"
        asks_dns = uses_kubeadm and goal.nodes_become_ready
        questions = FACTS.ask(asks_dns)
        if uses_kubeadm:
            questions |= FITNESS.ask(question(goal)) | SETTINGS.ask(None)
        if goal.is_slice:
            questions |= OWN_NODE.ask(None)
        if wants_operator(goal.spec):
            questions |= OPERATOR.ask(None)
        return questions

    def preflight(self, goal: Goal, host: Host) -> Iterable[Problem]:
        installer = goal.spec["kubernetes"]["installer"]
        made_by = "kubeadm" if host.joined else host.note(INSTALLER_NOTE)
        if made_by and made_by != installer:
            remedy = f"To change to {installer}, reset it first."
            yield Problem(host.name, f"its cluster was made by {made_by}.", remedy)
        if installer == "kubeadm":
            yield from self.runtime_problems(goal, host, for_kubelet=True)
            yield from node_problems(goal, host)

    def plan(self, goal: Goal, hosts: list[Host], plan: Plan, recheck: set[str]) -> None:
        plan.advice += _architecture_advice(goal, hosts)
        if goal.spec["kubernetes"]["installer"] == "kubeadm":
            add_advice(goal, plan)
            plan_kubeadm(goal, plan, recheck)  # no type can change this block, so `hosts` are all of the run's
            return
        for host in hosts:
            plan_standalone(goal.for_host(host), host, plan, host.name in recheck)

    def verify(self, goal: Goal, host: Host) -> Verification:
        nodes = self.nodes(goal)
        node = (nodes or {}).get(host.system["nodeName"])
        running = node or FACTS.of(host.facts)["standalone"]
        findings = [*stopped_runtime_findings(host), *node_findings(goal, host, node, api_answers=nodes is not None)]
        return Verification(running["version"] if running else None, findings)

    def check_spec(self, spec: Spec, problems: Problems) -> None:
        check_rules(spec, problems)

    def complete_goal(self, goal: Goal, environment: Environment) -> None:
        """Read the files that the block names, and check the networks that the user gives to kubeadm."""
        block = goal.spec["kubernetes"]
        goal.nodes_become_ready = block["network"]["plugin"] != "none"
        goal.joining_component = self.name if block["install"] else ""
        if block["install"] and block["installer"] == "kind":  # which runs its nodes in Docker
            goal.spec["containerRuntime"].update({"install": True, "name": "docker"})
        field = "kubeAdmPatches"  # to blame for an error
        try:
            subnets(goal)
            for key, name in ((KUBEADM_CONFIG, block.get("kubeAdmConfig")), (KIND_CONFIG, block.get("kindConfig"))):
                if name:
                    field = key.name
                    goal.files[key.name] = environment.find(name).read_text(encoding="utf-8-sig")
                    subnets(goal)
        except (ProvisionError, UnicodeDecodeError) as error:
            raise SpecError(environment.problem(("kubernetes", field), str(error))) from None

    def service(self, host: Host) -> str | None:
        return "kubelet" if "kubelet" in services_of(host) else None

    def add_bare_facts(self, goal: Goal, facts: Facts) -> None:
        add_bare_facts(facts)

    def runtime_settings(self, spec: Spec) -> RuntimeSettings:
        return base_settings(spec) | {"pauseFromNote": True}

    def configures_runtime(self, spec: Spec) -> bool:
        return spec["kubernetes"]["installer"] == "kubeadm"

    def inventory_problems(self, goal: Goal) -> Iterable[tuple[Field, str]]:
        return inventory_problems(goal) if self.is_wanted(goal.spec) else ()

    def plan_in_slice(self, goal: Goal, hosts: list[Host], plan: Plan) -> None:
        slices.plan_downloads(goal, hosts, plan)

    def is_settled_alone(self, goal: Goal, host: Host) -> bool:
        return slices.is_settled_alone(goal, host)

    def api_port(self, goal: Goal) -> int:
        return api_port(goal)

    def networks(self, goal: Goal) -> Iterable[ClusterNetwork]:
        return ipv4_networks(goal) if self.is_wanted(goal.spec) else ()

    def plan_on_controller(self, goal: Goal, plan: Plan) -> None:
        plan_kubeconfig(goal, plan)

    def finish_on_controller(self, goal: Goal, leader: str, from_host: Mapping[str, Any]) -> list[str]:
        return save_kubeconfig(goal, leader, from_host)

    def dry_run_on_controller(self, plan: Plan, lookups: Lookups) -> list[UntriedWork]:
        return local_kubeadm.try_config(plan, lookups)

    def plan_leaving(self, goal: Goal, plan: Plan) -> None:
        plan_leaving(goal, plan)

    def has_upkeep(self, spec: Spec) -> bool:
        return self.is_wanted(spec) and spec["kubernetes"]["installer"] == "kubeadm"

    def plan_maintenance(self, goal: Goal, plan: Plan) -> None:
        plan_beginning(goal, plan)

    def plan_backup(self, goal: Goal, plan: Plan) -> None:
        backups.plan_backup(goal, plan)

    def verify_backup(self, path: Path) -> None:
        verify_archive(path, "The backup that has arrived")

    def load_backup(self, goal: Goal) -> None:
        backups.load_backup(goal)

    def goal_for_restore(self, goal: Goal) -> Goal:
        return backups.goal_for_restore(goal)

    def proof_of_health(self, goal: Goal) -> list[Operation]:
        return [proof_of_health(goal)]

    def private_values(self, goal: Goal) -> list[str]:
        return secret_arguments(goal)

    def certificates(self, host: Host) -> dict[str, float]:
        return expiry_by_name(host)

    def nodes_by_host(self, goal: Goal) -> dict[str, Node]:
        return slices.own_nodes(goal) if goal.is_slice else nodes_by_host(goal)

    def nodes(self, goal: Goal) -> dict[str, Node] | None:
        view = view_from(find_leader(goal.control_planes))
        return view["nodes"] if view else None

    def nodes_for_gate(self, goal: Goal) -> dict[str, Node] | None:
        if not self.has_upkeep(goal.spec):
            return None
        return self.nodes(goal) if find_leader(goal.control_planes) else {}

    def offers_gpus(self, spec: Spec) -> bool:
        return self.has_upkeep(spec) and (spec["kubernetes"]["devicePlugin"]["install"] or wants_operator(spec))

    def before_holding(self) -> list[Operation]:
        return [TolerateGate()]

    def serves_api(self, facts: Facts) -> bool:
        return FACTS.is_in(facts) and bool(FACTS.of(facts)["cluster"] or FACTS.of(facts)["standalone"])

    def own_objects(self, goal: Goal) -> Iterable[tuple[str, ManifestObject]]:
        return addon_objects(goal.spec["kubernetes"]) if self.has_upkeep(goal.spec) else ()

    def own_images(self, operations: Sequence[Operation], lookups: Lookups, warnings: list[str]) -> list[str]:
        return [
            *local_kubeadm.control_plane_images(operations, lookups, warnings),
            *operator_images(operations, warnings),
        ]

    def records_environment(self, spec: Spec) -> bool:
        return spec["kubernetes"]["recordEnvironment"]

    def bundle_architecture(self, spec: Spec) -> str:
        return spec["kubernetes"].get("arch", "amd64")


def _architecture_advice(goal: Goal, hosts: list[Host]) -> Iterator[str]:
    """Name the hosts that `arch` does not fit. Its binaries could not run there."""
    if named := goal.spec["kubernetes"].get("arch"):
        arch = ARCHITECTURES.get(named.lower(), named.lower())
        if others := [host for host in hosts if host.system["arch"] != arch]:
            yield f"kubernetes.arch is {named}, which only `bundle` heeds. It is not used for {names_of(others)}."
