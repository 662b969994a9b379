"""Planning the gate: which hosts have to pass the checks of their GPUs in this run, and which nodes wait for that."""

from __future__ import annotations

from collections.abc import Mapping

from ...module_utils._contract.gpus import JUDGEMENT
from ...module_utils._contract.nodes import Node, is_held
from ...module_utils._contract.phases import Phase
from ...module_utils._operations.gate import NoteJudgement
from .goal import Goal, Host
from .inputs import digest
from .plan import Plan, Step

GATE = "gate"  # the name of its step, and what owns that in place of a component


def has_gate(goal: Goal, host: Host) -> bool:
    """Whether the spec has `checks` for a host, and the host has a GPU or should have one."""
    checks = goal.for_host(host).spec.get("checks")
    if checks is None or not goal.has_gate or "notes" not in host.facts:  # which only root can read
        return False
    return bool(host.facts["gpu"] or checks.get("gpuCount", host.note(JUDGEMENT)))


def will_be_held(goal: Goal, host: Host, plan: Plan, node: Node | None) -> bool:
    """Whether a host's node has the gate's taint at some time in this run, even if it passes."""
    if node and is_held(node["taints"]):
        return True
    return has_gate(goal, host) and (not node or _reopens_gate(host, plan))


def plan_gate(goal: Goal, plan: Plan, nodes: Mapping[str, Node] | None) -> None:
    """Give each host that is due the gate's step, which comes after all its others.

    `nodes` are those that the API lists, by name. It is None where there are none that could be tainted.
    """
    for host in goal.active:
        node = (nodes or {}).get(host.system["nodeName"])
        is_judged, was_held = has_gate(goal, host), bool(node and is_held(node["taints"]))
        # A worker that was deleted registers again with the taints of its join.
        comes_back = nodes is not None and not node and bool(host.note(JUDGEMENT))
        if not (
            was_held or comes_back or (is_judged and _is_due(goal, host, plan, is_new=nodes is not None and not node))
        ):
            continue
        plan.gated[host.name] = {
            "node": "" if nodes is None else host.system["nodeName"],
            "phase": _phase(goal, host, plan),
            "is_judged": is_judged,
            "is_held": nodes is not None and will_be_held(goal, host, plan, node),
            "is_held_first": bool(node) and not was_held and _reopens_gate(host, plan),
        }
        if not is_judged:
            plan.add(host, GATE, Step(GATE, "release the node, which has no checks any more", [NoteJudgement(None)]))
            continue
        summary = "check the GPUs"
        if plan.gated[host.name]["is_held"]:
            summary += ", and keep new pods off the node until they pass"
        plan.add(host, GATE, Step(GATE, summary, [NoteJudgement(_settings_digest(goal, host))]))


def _is_due(goal: Goal, host: Host, plan: Plan, *, is_new: bool) -> bool:
    """Whether a host's GPUs have to be checked in this run. Maintenance may change hardware, so its end counts."""
    last = host.note(JUDGEMENT)
    if not last or last["failure"] or is_new or _reopens_gate(host, plan) or goal.purpose == "end maintenance":
        return True
    now = host.system["kernel"], host.facts["driverVersion"], _settings_digest(goal, host)
    return (last["kernelRelease"], last["driverVersion"], last["settings"]) != now


def _reopens_gate(host: Host, plan: Plan) -> bool:
    return any(step.reopens_gate for step in plan.steps.get(host.name, {}).values())


def _settings_digest(goal: Goal, host: Host) -> str:
    return digest(goal.for_host(host).spec["checks"])


def _phase(goal: Goal, host: Host, plan: Plan) -> Phase:
    """The phase in which a host is judged: after its initializers, which may set up its hardware, once pods run."""
    initializers = goal.profile(host)["initializers"]
    templates = [*goal.templates, *goal.later_templates]
    has_late_one = any(each["phase"] == "post-install" for each in templates if each["name"] in initializers)
    return "post-install" if has_late_one else plan.gpu_phase
