"""Keeping `kubectl exec` working on Docker's nodes.

From 1.36 a kubelet takes WebSockets itself, and then mistakes cri-dockerd's stream server for one with TLS
(Mirantis/cri-dockerd#569). An API server sends WebSockets only to a kubelet that has the feature gate on.
"""

from __future__ import annotations

from ....module_utils._components.runtime.settings import WEBSOCKETS_GATE
from ....module_utils._contract.versions import numbers
from ..._plan.goal import Goal, Host
from ..._plan.mends import may_mend
from ..._plan.plan import Plan
from ..runtime.choice import found_runtime, runtime_name
from .role_files import role_file
from .step_names import COMPONENT
from .users_config import users_documents

WEBSOCKETS_OFF = f"{WEBSOCKETS_GATE}=false"
MINORS = ((1, 36), (1, 37))  # in which the gate is known to exist and not to be locked. Naming it in another is fatal.


def needs_websockets_off(goal: Goal, version: str) -> bool:
    """Whether we turn the feature gate off in this version of Kubernetes. A spec that names it decides for itself."""
    if runtime_name(goal) != "docker" or numbers(version)[:2] not in MINORS:
        return False
    return WEBSOCKETS_GATE not in f"{goal.spec['kubernetes']['k8sFeatureGates']} {users_documents(goal)}"


def has_websockets_off(host: Host) -> bool:
    """Whether the unit of a host's kubelet turns the feature gate off."""
    runtime = found_runtime(host)
    return runtime is not None and runtime.get("hasWebSocketsOff", False)


def mends_websockets(goal: Goal, host: Host, plan: Plan, version: str) -> bool:
    """Whether a node lacks the flag, and this run is to give it. If it is not, the plan reports that."""
    if not needs_websockets_off(goal, version) or has_websockets_off(host):
        return False
    difference = f"the kubelet lacks {WEBSOCKETS_OFF}, without which `kubectl exec` fails on Docker"
    return may_mend(goal, host, plan, COMPONENT, difference, "restart the kubelet")


def kubelet_unit(*, websockets_off: bool) -> str:
    """The kubelet's unit. The feature gate is a flag, since an upgrade rewrites the kubelet's config file."""
    unit, arguments = role_file("kubelet.service"), "$KUBELET_KUBEADM_ARGS"
    return unit.replace(arguments, f"--feature-gates={WEBSOCKETS_OFF} {arguments}") if websockets_off else unit
