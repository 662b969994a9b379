"""Planning the GPU Operator: its release, and the wait for each node's GPUs and for its ClusterPolicy."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._components.kubernetes.gpu_operator import (
    AwaitClusterPolicy,
    AwaitGpus,
    InstallOperator,
    is_served,
)
from ....module_utils._components.kubernetes.operator_facts import FACTS, OperatorFacts
from ....module_utils._contract.nodes import Node
from ....module_utils._contract.steps import ChartAddress, File
from ....module_utils._contract.versions import without_v
from ....module_utils._contract.wire import Json
from ..._fetch.releases import values_text
from ..._plan.findings import Finding, Problem
from ..._plan.goal import Goal, Host
from ..._plan.inputs import digest
from ..._plan.plan import Plan, Step
from ..defaults import default_version
from ..helm import helm_download
from .cluster import CHECK_API, Cluster, find_leader
from .operator_values import is_on, operator_values, specs_in_use, wants_operator
from .step_names import ALLOCATABLE_STEP, COMPONENT, OPERATOR_STEP, POLICY_STEP, READY_STEP

REPOSITORY, CHART = "https://helm.ngc.nvidia.com/nvidia", "gpu-operator"
READY_SECONDS, WITH_DRIVER_SECONDS = 600, 1500  # the Operator builds its driver on each node
# A new Operator waits 15 seconds for the old one's lease, and its ClusterPolicy has no `observedGeneration`.
TAKEOVER_SECONDS = 45


def plan_operator(goal: Goal, cluster: Cluster, plan: Plan) -> None:
    """Add the steps that install the Operator or upgrade it, and those that wait for whatever is in doubt."""
    if not wants_operator(goal.spec):
        return
    values, found = operator_values(goal), _facts_of(cluster.leader)
    plan.problems += _problems(goal, values)
    if cluster.exists and not found:
        cause = f"{cluster.leader.name} could not read the GPU Operator's Helm release from the API."
        plan.problems.append(Problem(None, cause, CHECK_API))
        return
    installs = _plan_release(goal, cluster, plan, values, found)
    if not is_on(values, "clusterPolicy", "deployCR"):
        return
    seconds = WITH_DRIVER_SECONDS if is_on(values, "driver") else READY_SECONDS
    awaited = []
    for host in goal.active if is_on(values, "devicePlugin") else ():
        is_worked_on = READY_STEP in plan.steps.get(host.name, {})
        if host.facts["gpu"] and (installs or is_worked_on or _lacks_gpus(host, cluster.node(host), values)):
            wait = AwaitGpus(_tolerations(values), seconds)
            step = Step(COMPONENT, "wait until the node's GPUs are allocatable", [wait], only_waits=True)
            plan.add(host, ALLOCATABLE_STEP, step)
            awaited.append(host.name)
    if installs or awaited or (found and found["trouble"]):
        is_limited = not all(host.in_run for host in goal.hosts)
        only_on = [host.system["nodeName"] for host in goal.active] if is_limited else None
        ready = AwaitClusterPolicy(seconds, only_on, TAKEOVER_SECONDS if installs and found and found["version"] else 0)
        with_gpus = [host.name for host in goal.active if host.facts["gpu"]]
        summary = "wait until the GPU Operator is ready"
        plan.cluster_steps[POLICY_STEP] = Step(
            COMPONENT, summary, [ready], only_waits=True, for_hosts=with_gpus, waits_for_all=True
        )


def operator_findings(goal: Goal, host: Host, node: Node | None) -> Iterator[Finding]:
    """What does not work of the Operator: on a host's node and, on the leader, in the cluster as a whole."""
    if not wants_operator(goal.spec) or not is_on(values := operator_values(goal), "clusterPolicy", "deployCR"):
        return
    if is_on(values, "devicePlugin") and _lacks_gpus(host, node, values):
        yield Finding("NotReady", "the node has no GPU allocatable", COMPONENT)
    leader = find_leader(goal.control_planes)
    if leader and leader.name == host.name and (found := _facts_of(leader)) and found["trouble"]:
        yield Finding("NotReady", f"the GPU Operator is not ready: {found['trouble']}", COMPONENT)


def _plan_release(goal: Goal, cluster: Cluster, plan: Plan, values: Json, found: OperatorFacts | None) -> bool:
    """Add the cluster's step for the release, unless it is as it should be. Without a version, it keeps its own."""
    has, inputs = found["version"] if found else "", digest(values)
    pin = without_v(goal.spec["kubernetes"]["gpuOperator"].get("version"))
    version = pin or has or default_version(goal, "gpu-operator")
    if found and not found["drift"] and (has, found["values"]) == (version, inputs):
        return False
    summary = f"install the GPU Operator {version}"
    if found and has and found["drift"]:
        summary += f", whose release {found['drift']}"
    elif has:
        summary += f" over {has}" if has != version else " with new values"
    files: dict[str, File] = {
        "helm": helm_download(goal, cluster.leader.system["arch"]),
        "chart": {"chart": ChartAddress(repo=REPOSITORY, name=CHART, version=version)},
    }
    operation = InstallOperator(files, values_text(values).decode(), inputs)
    plan.cluster_steps[OPERATOR_STEP] = Step(COMPONENT, summary, [operation])
    return True


def _facts_of(host: Host) -> OperatorFacts | None:
    return FACTS.of(host.facts) if FACTS.is_in(host.facts) else None


def _tolerations(values: Json) -> list[Json]:
    return [each for each in values["daemonsets"]["tolerations"] if isinstance(each, dict)]


def _lacks_gpus(host: Host, node: Node | None, values: Json) -> bool:
    if not (node and host.facts["gpu"]) or node["offersGpus"]:
        return False
    return is_served(node["labels"], node["taints"], _tolerations(values))


def _problems(goal: Goal, values: Json) -> Iterator[Problem]:
    """Refuse what the Operator and our own toolkit would fight over, or what neither would do."""
    toolkits = [block for spec in specs_in_use(goal) if (block := spec["nvidiaContainerToolkit"])["install"]]
    if toolkits and is_on(values, "toolkit"):
        cause = "gpuOperator.values turns on the Operator's toolkit, and nvidiaContainerToolkit installs another."
        yield Problem(None, cause, "Keep one: turn off either that value or nvidiaContainerToolkit.install.")
    if not all(block["setAsDefault"] for block in toolkits):
        cause = "The GPU Operator needs nvidia as the default runtime, where it does not bring the toolkit itself."
        yield Problem(None, cause, "Turn nvidiaContainerToolkit.setAsDefault on.")
    if is_on(values, "driver") and any(block["enableCDI"] for block in toolkits):
        cause = "nvidiaContainerToolkit.enableCDI cannot describe a driver that the GPU Operator brings."
        yield Problem(
            None, cause, "Turn it off or, where the hosts have a driver, set the value driver.enabled to false."
        )
