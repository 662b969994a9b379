"""Which nodes an upgrade is for, in which order, and whether kubeadm can do it."""

from __future__ import annotations

from ....module_utils._components.kubernetes.notes import UPGRADE_NOTE, Upgrade
from ....module_utils._contract.nodes import CONTROL_PLANE, CONTROL_PLANE_LABEL
from ....module_utils._contract.versions import numbers
from ..._plan.findings import Refusal
from ..._plan.goal import Goal, Host, names_of
from .cluster import Cluster, api_server_of


def unfinished_upgrades(goal: Goal, current: str) -> dict[str, Upgrade]:
    """The upgrades that hosts have begun, by host. One that kubeadm gave up before it changed anything does not count.

    `current` is the version in the cluster's own configuration.
    """
    return {
        host.name: note
        for host in goal.hosts
        if (note := host.note(UPGRADE_NOTE)) and (note["applied"] or note["version"] in (current, api_server_of(host)))
    }


def order_upgrade(goal: Goal, cluster: Cluster, current: str) -> None:
    """Fill in the upgrades of a cluster whose API answers, or raise a `Refusal`."""
    target, begun = cluster.version, unfinished_upgrades(goal, current)
    running = [current, *(each["version"] for each in cluster.nodes.values())]
    running += [each["version"] for each in begun.values()]
    newest, oldest = max(running, key=numbers), min(running, key=numbers)
    if numbers(target) < numbers(newest):
        cause = f"Kubernetes {target} would be a downgrade from {newest}, which kubeadm cannot do."
        raise Refusal(None, cause, f"Ask for {newest} or later, or reset the cluster first.")
    behind = [host for host in goal.hosts if host.joined and (host.name in begun or _is_behind(cluster, host))]
    if not behind and current == target:
        return
    if not behind and numbers(target)[1] > numbers(current)[1] + 1:
        cause = (
            f"The nodes run {target}, but the ConfigMap kubeadm-config names {current}, which is too old for kubeadm."
        )
        raise Refusal(None, cause, "Correct its kubernetesVersion.")
    if current != target and not any(host.role == CONTROL_PLANE for host in behind):
        # Only `kubeadm upgrade apply`, on a control plane, brings the cluster's own settings up to date.
        planes = [host for host in goal.control_planes if host.joined]
        behind.append(next((host for host in planes if host.in_run), planes[0]))
    next_minor = numbers(oldest)[1] + 1
    if numbers(target)[1] > next_minor:
        cause = f"Kubernetes goes up one minor at a time, and a node runs {oldest}."
        raise Refusal(None, cause, f"Go to 1.{next_minor} before {target}.")
    absent = [host for host in goal.control_planes if not host.facts or (host in behind and not host.in_run)]
    if absent and (current != target or any(host.facts for host in absent) or _a_control_plane_lags(cluster)):
        raise _refusal_without(absent, target)
    cluster.upgrades = sorted((host for host in behind if host.in_run), key=lambda host: host.role != CONTROL_PLANE)
    if began_first := [host for host in cluster.upgrades if host.name in begun and begun[host.name]["first"]]:
        cluster.first_to_upgrade = began_first[0]
    elif current != target:
        cluster.first_to_upgrade = cluster.upgrades[0]


def _refusal_without(planes: list[Host], target: str) -> Refusal:
    """The refusal of an upgrade that needs control planes which did not answer, or which the run leaves out."""
    cause = f"The upgrade to {target} starts with the control planes"
    if silent := [host for host in planes if not host.facts]:
        return Refusal(None, f"{cause}, and cannot reach {names_of(silent)}.", "Bring them back first.")
    return Refusal(None, f"{cause}, and this run leaves out {names_of(planes)}.", "Let --limit include them.")


def _is_behind(cluster: Cluster, host: Host) -> bool:
    """Whether a node's kubelet or API server has another version than the cluster is to run."""
    node = cluster.node(host)
    kubelet = node["version"] if node else host.facts["downloads"].get("kubelet")
    return kubelet != cluster.version or (api_server_of(host) or cluster.version) != cluster.version


def _a_control_plane_lags(cluster: Cluster) -> bool:
    planes = (node for node in cluster.nodes.values() if CONTROL_PLANE_LABEL in node["labels"])
    return any(node["version"] != cluster.version for node in planes)
