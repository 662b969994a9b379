"""Finding out which cluster the hosts are in and which version it is to run, and refusing what would not work."""

from __future__ import annotations

import re

from ....module_utils._components.kubernetes.facts import FACTS
from ....module_utils._contract.nodes import CONTROL_PLANE
from ....module_utils._contract.versions import numbers, satisfies, upstream_version
from ....module_utils._contract.wire import Json
from ..._plan.findings import Refusal
from ..._plan.goal import Goal, Host, names_of
from ..defaults import default_version
from . import upstream
from .cluster import CHECK_API, Cluster, api_server_of, find_leader, is_foreign, stored_configuration, view_from
from .kubeadm_config import KubeadmConfig
from .network import endpoint
from .preflight.resources import BOOT_WITH_V2
from .upgrades import order_upgrade, unfinished_upgrades
from .users_config import users_documents
from .users_settings import (
    KUBELET_CONFIG,
    api_port,
    document_for,
    is_checked,
    likely_founder,
    possible_founders,
    setting,
    value_at,
)

OLDEST_KUBERNETES = (1, 28)
# We never do this ourselves: deleting that binding is how a leaked admin.conf is revoked.
_GRANT_RIGHTS = (
    "On the first control plane, run `kubectl --kubeconfig=/etc/kubernetes/super-admin.conf create clusterrolebinding "
    "kubeadm:cluster-admins --clusterrole=cluster-admin --group=kubeadm:cluster-admins`."
)


def survey(goal: Goal) -> Cluster:
    """Work out the cluster from the goal and the facts, or raise a `Refusal`."""
    _check_members(goal)
    leader = find_leader(goal.control_planes) or _founder(goal)
    view = view_from(leader)
    live = stored_configuration(view)
    if view and view["configuration"].strip() and not live:
        cause = "The ClusterConfiguration in the ConfigMap kubeadm-config is not a valid YAML mapping."
        raise Refusal(None, cause, "Correct it with `kubectl -n kube-system edit configmap kubeadm-config`.")
    current = upstream_version(live.get("kubernetesVersion", "")) or api_server_of(leader) or ""
    build = upstream.wanted_build(goal, upstream.PROGRAMS_RECIPE)
    pin = upstream.pinned_version(goal, build)
    version = _choose_version(goal, pin, current)
    address = endpoint(goal) or live.get("controlPlaneEndpoint") or f"{leader.system['address']}:{api_port(goal)}"
    cluster = Cluster(leader, version, KubeadmConfig(goal, version, address), view, build)
    if cluster.exists and not view:
        if FACTS.of(leader.facts)["isForbidden"]:
            raise Refusal(None, f"The API denies admin.conf on {leader.name} its rights.", _GRANT_RIGHTS)
        if version != current or not all(host.joined for host in goal.active):
            cause = f"The API does not answer on {leader.name}, so no node can join or be upgraded."
            raise Refusal(None, cause, CHECK_API)
    elif cluster.exists:
        if live:
            check_fixed_settings(cluster.config.cluster(), live)
        if pin:
            order_upgrade(goal, cluster, current)
    _check_newcomers(goal, cluster)
    return cluster


def _choose_version(goal: Goal, pin: str | None, current: str) -> str:
    """The version to run. One that an upgrade has begun, or that runs now, is kept if it meets the pin."""
    begun = [upgrade["version"] for upgrade in unfinished_upgrades(goal, current).values()]
    if pin:
        kept = next((known for known in (*begun, current) if known and satisfies(known, pin)), None)
        version = kept or upstream.full_version(goal, pin)
    else:
        version = current or _version_for_new_cluster(goal)
    if numbers(version) < OLDEST_KUBERNETES:
        raise Refusal(None, f"Kubernetes {version} is too old: 1.28 is the oldest that can be installed.")
    if begun and not pin:
        raise Refusal(None, f"An upgrade to {begun[0]} is unfinished.", "Name that version in the spec to finish it.")
    return version


def _version_for_new_cluster(goal: Goal) -> str:
    """The default, unless the user's config for kubeadm names a release, which may have been the default once."""
    default = default_version(goal, "kubernetes")
    named = str(users_documents(goal, default)["ClusterConfiguration"].get("kubernetesVersion")).removeprefix("v")
    return named if re.fullmatch(r"\d+\.\d+\.\d+", named) else default


def _refusal_of(hosts: list[Host], cause: str, remedy: str = "") -> Refusal:
    """A refusal that begins with the names of one host or several."""
    if len(hosts) == 1:
        return Refusal(hosts[0].name, cause, remedy)
    return Refusal(None, f"{names_of(hosts)}: {cause}", remedy)


def _check_members(goal: Goal) -> None:
    """Refuse hosts that cannot be nodes of one cluster of ours, in the roles that the inventory gives them."""
    members = [host for host in goal.hosts if host.joined]
    if foreign := list(filter(is_foreign, members)):
        remedy = "Take such a host out of the inventory, or out of that cluster with `kubeadm reset`."
        raise _refusal_of(foreign, "in a cluster that gpudeck.provision did not set up, and left alone.", remedy)
    authorities = [FACTS.of(host.facts)["authority"] for host in members]
    if others := [host for host, authority in zip(members, authorities) if authority != authorities[0]]:
        remedy = "An Environment has one cluster: reset the hosts of the other, or take them out of the inventory."
        raise _refusal_of(others, f"in another cluster than {members[0].name}.", remedy)
    for host in members:
        if bool(api_server_of(host)) != (host.role == CONTROL_PLANE):
            raise Refusal(None, f"{host.name} did not join as a {host.role}.", "To change its role, reset it first.")


def _founder(goal: Goal) -> Host:
    """The control plane that is to form the cluster. One is formed only when it is certain that none exists."""
    if silent := [host for host in goal.control_planes if not FACTS.is_in(host.facts)]:
        raise Refusal(
            None,
            f"{names_of(silent)} did not answer, and no other control plane holds a cluster. "
            "None is formed until every control plane has answered, since it could be a second one.",
            "Bring those hosts back, or take them out of the inventory.",
        )
    if orphans := [host for host in goal.hosts if host.joined]:
        raise _refusal_of(orphans, "in a cluster that no control plane here belongs to.", "Reset them first.")
    if founder := likely_founder(goal):
        return founder
    raise Refusal(None, "There is no cluster yet.", f"Let the run include {possible_founders(goal)[0].name}.")


def check_fixed_settings(wanted: Json, live: Json) -> None:
    """Refuse a ClusterConfiguration that differs from the live one in what cannot change."""
    pairs = {"API endpoint": (live.get("controlPlaneEndpoint"), wanted["controlPlaneEndpoint"])}
    for key in ("podSubnet", "serviceSubnet"):
        pairs[key] = value_at(live, f"networking.{key}"), wanted["networking"][key]
    for what, (has, asked) in pairs.items():
        if has != asked:
            cause = f"The cluster's {what} is {has or 'not set'}, and cannot become {asked} without a reset."
            raise Refusal(None, cause, "Give the spec the value that the cluster has.")


def _check_newcomers(goal: Goal, cluster: Cluster) -> None:
    """Refuse what would make kubeadm fail on a host that joins or is upgraded."""
    if str(cluster.config.cluster()["kubernetesVersion"]).removeprefix("v") != cluster.version:
        remedy = "Take kubernetesVersion out of kubeAdmConfig and kubeAdmPatches, and set kubernetes.release.version."
        raise Refusal(None, f"kubeadm's config names another version than {cluster.version}.", remedy)
    hosts = [host for host in goal.active if not host.joined] + cluster.upgrades
    if old := [host for host in hosts if not host.system["cgroupV2"] and _needs_cgroup_v2(goal, cluster, host)]:
        raise _refusal_of(old, f"booted with cgroup v1, which Kubernetes {cluster.version} refuses.", BOOT_WITH_V2)
    if packaged := [host for host in cluster.upgrades if "kubelet" in host.facts["packages"]]:
        raise _refusal_of(packaged, "the package `kubelet` is installed, whose unit would override ours.", "Purge it.")


def _needs_cgroup_v2(goal: Goal, cluster: Cluster, host: Host) -> bool:
    """From 1.35, both the kubelet and kubeadm's preflight have to be told to accept v1. An upgrade cannot be."""
    told = setting(goal, KUBELET_CONFIG, "failCgroupV1")
    if numbers(cluster.version) < (1, 35):
        return told is True
    return host.joined or told is not False or is_checked(goal, document_for(goal, host), "SystemVerification")
