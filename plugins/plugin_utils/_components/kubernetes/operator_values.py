"""The values of the GPU Operator's chart: those that follow from what we install, under the user's own."""

from __future__ import annotations

from ....module_utils._contract.nodes import CONTROL_PLANE_LABEL, GATE_TAINT, INITIALIZING_TAINT
from ....module_utils._contract.wire import Json
from ..._plan.goal import Goal
from ..._spec.documents import merge
from ..._spec.fields import Spec

_ON_CONTROL_PLANE = {"key": CONTROL_PLANE_LABEL, "operator": "Exists", "effect": "NoSchedule"}
_ON_GPU_NODE = {"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"}
# The chart's own tolerations, by their paths. A list of ours replaces the chart's, so it has to repeat them.
_TOLERATIONS: dict[tuple[str, ...], list[Json]] = {
    ("daemonsets",): [_ON_GPU_NODE],
    ("operator",): [_ON_CONTROL_PLANE],
    ("node-feature-discovery", "master"): [_ON_CONTROL_PLANE],
    ("node-feature-discovery", "worker"): [_ON_CONTROL_PLANE, _ON_GPU_NODE],
    ("node-feature-discovery", "gc"): [_ON_CONTROL_PLANE],  # which the chart leaves without a node until one joins
}


def wants_operator(spec: Spec) -> bool:
    """Whether the spec asks for the GPU Operator."""
    return spec["kubernetes"]["install"] and spec["kubernetes"].get("gpuOperator", {}).get("install", False)


def specs_in_use(goal: Goal) -> list[Spec]:
    """The spec of each type that a host has, also outside --limit."""
    return [goal.for_host(host).spec for host in {host.type: host for host in goal.hosts}.values()]


def operator_values(goal: Goal) -> Json:
    """The values to install with. The Operator leaves out the driver and the toolkit if any type installs them.

    The release has their digest, so a change to what we add would upgrade every cluster's Operator.
    """
    specs = specs_in_use(goal)
    values: Json = {
        "driver": {"enabled": not any(spec["nvidiaDriver"]["install"] for spec in specs)},
        "toolkit": {"enabled": not any(spec["nvidiaContainerToolkit"]["install"] for spec in specs)},
    }
    merge(values, goal.spec["kubernetes"]["gpuOperator"].get("values", {}))
    for path, usual in _TOLERATIONS.items():
        block = values
        for key in path:
            if not isinstance(block.get(key), dict):
                block[key] = {}
            block = block[key]
        # Ours are added to the user's, or a new node would wait for the Operator, and the Operator for the node.
        ours = [{"key": key, "operator": "Exists"} for key in (INITIALIZING_TAINT, GATE_TAINT)]
        theirs = block.get("tolerations", usual)
        block["tolerations"] = [*(theirs if isinstance(theirs, list) else []), *ours]
    return values


def is_on(values: Json, block: str, switch: str = "enabled") -> bool:
    """Whether a part that the chart has on by default stays on."""
    part = values.get(block)
    return bool(part.get(switch, True)) if isinstance(part, dict) else True


def brings_driver(goal: Goal) -> bool:
    """Whether the Operator installs the driver on nodes that have none."""
    return wants_operator(goal.spec) and is_on(operator_values(goal), "driver")
