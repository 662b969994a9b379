"""NVIDIA's GPU Operator as the API shows it: its release, and whether its ClusterPolicy is ready."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import TypedDict

from ..._contract.errors import ProvisionError
from ..._contract.nodes import ADMIN_KUBECONFIG, MAINTENANCE_ANNOTATION, is_held
from ..._contract.wire import Json
from ..._programs.helm_release import (
    drift_of,
    revisions_in,
    secrets_path,
)
from ..._system.commands import retry
from ..._system.fact_reader import FactReader
from ..._system.kubectl import Kubectl, as_admin, has_joined, is_ready
from ..._system.ledger import Ledger
from ..._system.system import System
from .stuck_pods import container_statuses

RELEASE = NAMESPACE = "gpu-operator"
VALUES_LABEL = "gpudeck-values"  # of the release: the digest of the values that we gave it
PODS = f"/api/v1/namespaces/{NAMESPACE}/pods"


class OperatorFacts(TypedDict):
    """The Operator, as a control plane finds it."""

    version: str  # of the chart; empty where there is no release
    values: str  # as `VALUES_LABEL` has it
    drift: str | None  # how the release differs from what we have left
    trouble: str | None  # why it is not ready, unless that is only for nodes that are out of service


def read_operator(system: System, ledger: Ledger, question: None) -> OperatorFacts | None:
    """Answer the probe. The answer is None on a worker, and where the API does not answer."""
    if not (has_joined(system, ledger) and system.path(ADMIN_KUBECONFIG).exists()):
        return None
    try:  # the API server may have just started, as for the cluster's own facts
        return retry(lambda: _read_release(as_admin(system)), 20 if system.is_active("kubelet") else 0, "")
    except ProvisionError:
        return None


def _read_release(kubectl: Kubectl) -> OperatorFacts:
    revisions = revisions_in(kubectl.get(secrets_path(NAMESPACE, RELEASE)))
    sound = [each for each in revisions if each.status == "deployed"] or revisions
    return {
        "version": sound[-1].chart_version().removeprefix("v") if sound else "",
        "values": revisions[-1].labels.get(VALUES_LABEL, "") if revisions else "",
        "drift": drift_of(revisions),
        "trouble": policy_trouble(kubectl) if revisions else None,
    }


FACTS = FactReader("gpuOperator", read_operator)


def policy_trouble(kubectl: Kubectl, only_on: Collection[str] | None = None) -> str | None:
    """Why the ClusterPolicy is not ready. Pods count only on nodes in service, and among `only_on` if given."""
    groups = {group["name"] for group in kubectl.get("/apis")["groups"]}
    policies = kubectl.get("/apis/nvidia.com/v1/clusterpolicies")["items"] if "nvidia.com" in groups else []
    states = [policy.get("status", {}).get("state") for policy in policies]
    if "ready" in states:
        return None
    if not policies:
        return "there is no ClusterPolicy"
    unready = unready_among(kubectl.get(PODS)["items"])
    nodes = {node["metadata"]["name"]: node for node in kubectl.get("/api/v1/nodes")["items"]}
    away = {name for name, node in nodes.items() if _is_out_of_service(node) or (only_on and name not in only_on)}
    others = [pod for pod in unready if pod["spec"].get("nodeName") not in away]
    if unready and not others and states[0]:
        return None
    return f"its ClusterPolicy is {states[0] or 'without a state'}" + (f": {describe_pods(others)}" if others else "")


def _is_out_of_service(node: Json) -> bool:
    in_maintenance = MAINTENANCE_ANNOTATION in node["metadata"].get("annotations", {})
    return in_maintenance or not is_ready(node) or is_held(node["spec"].get("taints", []))


def unready_among(pods: Iterable[Json]) -> list[Json]:
    """The pods that are neither Ready nor done."""
    return [pod for pod in pods if not is_ready(pod) and pod["status"].get("phase") != "Succeeded"]


def describe_pods(pods: Sequence[Json]) -> str:
    """The first few pods, each with what it waits for."""
    words = []
    for pod in pods[:5]:
        reasons = (each["state"].get("waiting", {}).get("reason") for each in container_statuses(pod))
        words.append(
            f"{pod['metadata']['name']} is not Ready ({next(filter(None, reasons), pod['status'].get('phase'))})"
        )
    return ", ".join(words)
