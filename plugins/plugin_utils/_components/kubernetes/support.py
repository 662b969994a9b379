"""Advice on versions that upstream no longer fixes, or does not test together. None of that is sure to fail."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._contract.versions import numbers, upstream_version, without_v
from ..._plan.goal import Goal, Host, names_of
from ..defaults import CALICO_LISTS, CONTAINERD_ENDS, CONTAINERD_LISTS, KUBERNETES_ENDS, default_version
from ..end_of_life import past_its_end
from ..runtime.choice import found_runtime, runtime_name
from ..runtime.preflight import FIRST_WITHOUT_CONTAINERD_1
from .cluster import Cluster
from .upstream import minor_of

CALICO_LONGEST_UPGRADE = 2  # in minors


def cluster_advice(goal: Goal, cluster: Cluster) -> Iterator[str]:
    """Advice on the versions that a kubeadm cluster will have after this run."""
    yield from kubernetes_advice(goal, cluster.version)
    if goal.spec["kubernetes"]["network"]["plugin"] == "calico" and (cluster.view or not cluster.exists):
        yield from _calico_advice(goal, cluster)
    hosts_by_version: dict[str, list[Host]] = {}
    for host in goal.active:
        if version := _coming_runtime_version(goal.for_host(host), host):
            hosts_by_version.setdefault(version, []).append(host)
    for version, hosts in hosts_by_version.items():
        for advice in _runtime_advice(goal, version, cluster.version):
            yield f"{names_of(hosts)}: {advice}"


def kubernetes_advice(goal: Goal, version: str) -> Iterator[str]:
    """Advice on a version of Kubernetes by itself, whichever installer brings it."""
    if ended := past_its_end(KUBERNETES_ENDS, version, goal.now):
        yield f"Kubernetes {minor_of(version)} {ended}. Name a later minor in kubernetes.release.version."


def _calico_advice(goal: Goal, cluster: Cluster) -> Iterator[str]:
    running = cluster.view["settings"].get("networkVersion") if cluster.view else None
    fitting = default_version(goal, "calico", cluster.version)
    calico = without_v(goal.spec["kubernetes"].get("calicoVersion")) or running or fitting
    if not upstream_version(calico):  # such as a branch
        return
    if running and upstream_version(running) and _minors_between(running, calico) > CALICO_LONGEST_UPGRADE:
        yield (
            f"Calico {calico} upgrades only from the two minors before it, and the cluster has {running}, so pods may "
            f"lose their network. Let kubernetes.calicoVersion go up two minors at a time."
        )
    is_behind = _minors_between(calico, fitting) > 0
    first, last = CALICO_LISTS.get(minor_of(calico), ("", ""))
    is_listed = numbers(first) <= numbers(cluster.version)[:2] <= numbers(last) if first else not is_behind
    if is_behind:
        cure = f"Set kubernetes.calicoVersion to {fitting}"
        cure += "." if _minors_between(calico, fitting) <= CALICO_LONGEST_UPGRADE else ", two minors at a time."
    else:
        cure = "Set kubernetes.calicoVersion to a release that is."
    if not is_listed:
        yield f"Calico {calico} is not tested with Kubernetes {minor_of(cluster.version)}. {cure}"
    elif is_behind and minor_of(calico) not in list(CALICO_LISTS)[-2:]:
        yield f"Calico {minor_of(calico)} is past its end of life. {cure}"


def _coming_runtime_version(goal: Goal, host: Host) -> str:
    """The version or minor of the runtime that a host will have. It is empty where a default or a build decides."""
    block, found = goal.spec["containerRuntime"], found_runtime(host)
    has = upstream_version(found["version"]) if found else ""
    if not block["install"]:
        return has
    if block["source"] != "package":
        return ""
    pin = upstream_version(block["package"].get("version") or "")
    if pin and not f"{has}.".startswith(f"{pin}."):
        return pin
    return has or goal.version_on_nodes("runtime") or ""


def _runtime_advice(goal: Goal, version: str, kubernetes: str) -> Iterator[str]:
    name, minor = runtime_name(goal), minor_of(kubernetes)
    if name == "crio" and minor_of(version) != minor:
        yield f"CRI-O {version} is not made for Kubernetes {minor}. Set containerRuntime.package.version to {minor}."
    if name != "containerd":
        return
    if numbers(version) < (2,) and numbers(kubernetes) >= FIRST_WITHOUT_CONTAINERD_1:
        return  # `containerd_1_advice` tells of that
    fitting = default_version(goal, "containerd", kubernetes)
    cure = f"Set containerRuntime.package.version to {fitting}."
    listed = CONTAINERD_LISTS.get(minor)
    if listed and not _is_listed(version, listed):
        oldest = ", ".join(f"{each}+" for each in listed)
        yield f"containerd {version} is not listed for Kubernetes {minor}, which goes with {oldest}. {cure}"
    elif minor_of(version) != fitting and (ended := past_its_end(CONTAINERD_ENDS, version, goal.now)):
        yield f"containerd {minor_of(version)} {ended}. {cure}"


def _is_listed(containerd: str, listed: tuple[str, ...]) -> bool:
    """A minor alone stands for its newest patch."""
    has = numbers(containerd)
    for oldest in map(numbers, listed):
        if has[:2] == oldest[:2]:
            return len(has) == 2 or has >= oldest
    return has > numbers(listed[-1])


def _minors_between(older: str, newer: str) -> int:
    return numbers(newer)[1] - numbers(older)[1]
