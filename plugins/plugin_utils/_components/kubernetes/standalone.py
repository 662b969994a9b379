"""Planning a cluster of kind or microk8s, which make a whole cluster on one host."""

from __future__ import annotations

import json

from ....module_utils._components.kubernetes.facts import FACTS
from ....module_utils._components.kubernetes.finish import FinishKubernetes
from ....module_utils._components.kubernetes.kubeconfig import WriteLoginKubeconfig
from ....module_utils._components.kubernetes.notes import INSTALLER_NOTE
from ....module_utils._components.kubernetes.standalone import (
    MICROK8S_CONTAINERD,
    MICROK8S_DEPLOYMENTS,
    AwaitStandalone,
    SetUpKind,
    SetUpMicrok8s,
    not_serving,
)
from ....module_utils._components.toolkit.operations import AcceptGpuMounts
from ....module_utils._contract.versions import numbers, satisfies
from ....module_utils._contract.wire import Json
from ....module_utils._operations.builds import DiscardBuild
from ....module_utils._operations.files import InstallRelease
from ....module_utils._operations.operation import Operation
from ....module_utils._operations.progress import Begin
from ....module_utils._operations.services import JoinGroup
from ....module_utils._operations.tuning import RaiseSysctls
from ..._plan import packages
from ..._plan.builds import Build, ledger_entry
from ..._plan.distributions import distribution_of, name_of
from ..._plan.findings import Refusal
from ..._plan.goal import Goal, Host
from ..._plan.inputs import is_settled
from ..._plan.plan import Plan, Step
from ..._plan.proxy import proxy_files, proxy_variables
from ..defaults import default_version
from ..runtime.packages import docker_repository
from . import upstream
from .inputs import standalone_inputs
from .kubeadm_config import feature_gates
from .step_names import COMPONENT, STANDALONE_STEP
from .support import kubernetes_advice
from .users_config import KIND_CONFIG

KIND_SYSCTLS = {"fs.inotify.max_user_watches": "524288", "fs.inotify.max_user_instances": "512"}
MICROK8S_SUBNETS = ["10.1.0.0/16", "10.152.183.0/24"]


def plan_standalone(goal: Goal, host: Host, plan: Plan, recheck: bool) -> None:
    """Add the one step that sets up kind or microk8s on a host, unless its cluster is as it should be."""
    block, installer = goal.spec["kubernetes"], goal.spec["kubernetes"]["installer"]
    entry, facts = host.entry(COMPONENT), FACTS.of(host.facts)
    live = facts["standalone"]
    has = live["version"] if live else entry.get("version")
    build = upstream.wanted_build(goal, upstream.KIND_IMAGE_RECIPE)
    pin = upstream.pinned_version(goal, build)
    version = pin or default_version(goal, "kind-node" if installer == "kind" else "kubernetes")
    if has and (not pin or satisfies(has, pin)):
        version = has
    if installer == "microk8s":
        operations = _microk8s(goal, host, plan, has, version)
        version = upstream.minor_of(version)
    else:
        if entry and (version != has or entry.get("commit") != (build.commit if build else None)):
            raise Refusal(host.name, "kind cannot change the version of a cluster.", "Reset it first.")
        version = upstream.full_version(goal, version)
        operations = _kind(goal, host, version, build)
        if block["devicePlugin"]["install"]:
            plan.warnings.append("devicePlugin does not apply to kind: no add-on is installed in its cluster.")
    if block.get("kubeConfig") or block["remoteAccess"]:
        plan.warnings.append("kubeConfig and remoteAccess are for kubeadm. The login user has the kubeconfig.")
    plan.advice += [advice for advice in kubernetes_advice(goal, version) if advice not in plan.advice]

    inputs = standalone_inputs(goal.spec, version)
    works = live and live["ready"] and not deployments_not_serving(goal, host)
    is_well = works and has == entry.get("version") and facts["loginKubeconfig"]
    settled = is_well and is_settled(host, COMPONENT, inputs)
    if settled and not recheck:
        return
    finish = FinishKubernetes(ledger_entry(installer, build, "release"), inputs)
    wait = AwaitStandalone(version, _deployments(goal, host))
    operations = [Begin(), *operations, wait, WriteLoginKubeconfig(goal.name), finish]
    step = Step(COMPONENT, f"set up {installer} with Kubernetes {version}", operations)
    step.becomes = {"version": has if has and satisfies(has, version) else version}
    plan.add(host, STANDALONE_STEP, step)
    if settled:
        plan.relabel_as_verifying(host, COMPONENT, installer)


def deployments_not_serving(goal: Goal, host: Host) -> list[str]:
    """The Deployments that should serve in a host's cluster of kind or microk8s, and do not."""
    live = FACTS.of(host.facts)["standalone"]
    return not_serving(live, _deployments(goal, host)) if live else []


def _deployments(goal: Goal, host: Host) -> list[str]:
    return [MICROK8S_DEPLOYMENTS[name] for name in _microk8s_addons(goal, host)]


def _microk8s_addons(goal: Goal, host: Host) -> dict[str, list[str]]:
    """The options of each add-on that a host is to have."""
    block = goal.spec["kubernetes"]
    if block["installer"] != "microk8s":
        return {}
    if block["devicePlugin"]["install"] and host.facts["gpu"]:
        return {"dns": [], "nvidia": ["--gpu-operator-driver=host"]}
    return {"dns": []}


def _release(host: Host, name: str, version: str) -> list[Operation]:
    """An operation that installs a program, or none where it is in place."""
    if host.facts["downloads"].get(name) == version:
        return []
    return [InstallRelease({name: upstream.release(name, version, host.system["arch"])}, name, version)]


def _microk8s(goal: Goal, host: Host, plan: Plan, has: str | None, version: str) -> list[Operation]:
    """Operations that install the minor of `version`. microk8s has a channel for each, which gives its newest patch."""
    spec, distribution = goal.spec, distribution_of(host)
    if not distribution.snapd:
        raise Refusal(host.name, f"{name_of(host)} has no snapd, which microk8s needs.", "Use kubeadm or kind.")
    if has and not 0 <= numbers(version)[1] - numbers(has)[1] <= 1:
        raise Refusal(None, f"{host.name} runs Kubernetes {has}, which goes up one minor at a time, and never down.")
    if len(numbers(spec["kubernetes"]["release"].get("version") or "0.0")) > 2:
        plan.warnings.append("microk8s installs the newest patch of a minor. Name the minor alone, such as 1.34.")
    addons = _microk8s_addons(goal, host)
    if "nvidia" in addons and host.system["arch"] != "amd64":
        raise Refusal(host.name, "microk8s has its add-on nvidia only on amd64.", "Leave devicePlugin out.")
    proxy = proxy_variables(spec, MICROK8S_SUBNETS)
    return [
        *packages.install_missing(spec, host, distribution.extras),
        *packages.install_missing(spec, host, ["snapd"]),
        *proxy_files(spec, "snapd", MICROK8S_SUBNETS),
        *proxy_files(spec, MICROK8S_CONTAINERD, MICROK8S_SUBNETS),
        *_release(host, "kubectl", version if len(numbers(version)) > 2 else f"{version}.0"),  # which verifies add-ons
        SetUpMicrok8s(upstream.minor_of(version), [[name, *options] for name, options in addons.items()], proxy),
        JoinGroup("microk8s"),
    ]


def _kind(goal: Goal, host: Host, version: str, build: Build | None) -> list[Operation]:
    """Operations that install kind, build its node image where the spec asks for a build, and make the cluster."""
    kind_version = host.facts["downloads"].get("kind", default_version(goal, "kind"))
    operations = [
        RaiseSysctls([], KIND_SYSCTLS),
        *_release(host, "kind", kind_version),
        *_release(host, "kubectl", version),
    ]
    node: Json = {"role": "control-plane"}
    if host.facts["gpu"] and goal.spec["nvidiaContainerToolkit"]["install"]:
        node["extraMounts"] = [{"hostPath": "/dev/null", "containerPath": "/var/run/nvidia-container-devices/all"}]
        operations.append(AcceptGpuMounts())
    if build and not host.note(INSTALLER_NOTE):
        if distribution_of(host).docker:
            repository = docker_repository(goal.spec, host)
            operations.append(packages.install(goal.spec, host, ["docker-buildx-plugin"], repository))
        operations += [*build.build_operations(host), DiscardBuild()]
    ours = {
        "kind": "Cluster",
        "apiVersion": "kind.x-k8s.io/v1alpha4",
        "featureGates": feature_gates(goal),
        "nodes": [node],
    }
    config, proxy = KIND_CONFIG.of(goal.files) or json.dumps(ours), proxy_variables(goal.spec)
    if build:
        return [*operations, SetUpKind(f"gpudeck/node:{build.commit}", None, config, proxy)]
    return [*operations, SetUpKind(f"kindest/node:v{version}", version, config, proxy)]
