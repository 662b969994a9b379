"""What a slice of an AWX job can do and know of Kubernetes. It sees only some hosts, and perhaps no control plane."""

from __future__ import annotations

from ....module_utils._components.kubernetes.facts import FACTS
from ....module_utils._components.kubernetes.notes import UPGRADE_NOTE
from ....module_utils._components.kubernetes.own_node_facts import FACTS as OWN_NODE
from ....module_utils._contract.nodes import Node
from ....module_utils._contract.versions import satisfies
from ....module_utils._operations.progress import Begin
from ..._plan import packages
from ..._plan.distributions import distribution_of
from ..._plan.goal import Goal, Host
from ..._plan.inputs import is_settled
from ..._plan.plan import Plan, Step
from ..defaults import default_version
from . import upstream
from .inputs import node_inputs
from .node_programs import release_operations
from .step_names import COMPONENT, PREPARE_STEP


def plan_downloads(goal: Goal, hosts: list[Host], plan: Plan) -> None:
    """Give new hosts the packages and the programs of a node, which are most of the bytes. Nothing is started.

    Without a version in the spec this is a guess, and the job that joins the host replaces what is wrong.
    """
    if not _takes_releases(goal):
        return
    pin = upstream.pinned_version(goal, None)
    version = upstream.full_version(
        goal, pin or goal.version_on_nodes(COMPONENT) or default_version(goal, "kubernetes")
    )
    # A host keeps the last two whatever its version of Kubernetes, so they must not be guessed.
    programs = ["kubeadm", "kubelet", "kubectl", *(["crictl", "cni-plugins"] if pin else [])]
    for host in hosts:
        is_untouched = not host.joined and not FACTS.of(host.facts)["services"]
        if is_untouched and (releases := release_operations(goal, host, version, programs)):
            operations = [Begin(), *packages.install_missing(goal.spec, host, distribution_of(host).node), *releases]
            plan.add(host, PREPARE_STEP, Step(COMPONENT, f"install the programs of Kubernetes {version}", operations))


def is_settled_alone(goal: Goal, host: Host) -> bool:
    """Whether a host is a finished node that no run would upgrade, as far as its own facts tell."""
    if not (_takes_releases(goal) and host.joined) or bool(host.note(UPGRADE_NOTE)) or FACTS.of(host.facts)["stopped"]:
        return False
    pin = upstream.pinned_version(goal, None)
    has_version = not pin or satisfies(host.entry(COMPONENT).get("version", ""), pin)
    return has_version and is_settled(host, COMPONENT, node_inputs(goal, host))


def own_nodes(goal: Goal) -> dict[str, Node]:
    """The node that each host has read for itself, by the host's name."""
    return {host.name: node for host in goal.hosts if OWN_NODE.is_in(host.facts) and (node := OWN_NODE.of(host.facts))}


def _takes_releases(goal: Goal) -> bool:
    block = goal.spec["kubernetes"]
    return block["installer"] == "kubeadm" and block["source"] == "release"
