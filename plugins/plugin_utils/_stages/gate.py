"""The gate: a node takes no new pods until its GPUs have passed their checks. `_plan/gate.py` says which are due."""

from __future__ import annotations

from dataclasses import replace

from ...module_utils._contract.nodes import GATE_TAINT
from ...module_utils._operations.gate import HoldNodes, NoteJudgement
from ...module_utils._operations.node_patches import ReleaseNodes
from ...module_utils._operations.operation import Operation
from ...module_utils._programs.gpu_pods import PodResult, without_output
from .._ansible.console import printable
from .._ansible.operations import apply_operations
from .._ansible.task import TaskResult, show
from .._checks.verdicts import failures_among
from .._components.registry import CLUSTER
from .._plan.findings import Problem
from .._plan.gate import GATE
from .._plan.goal import Goal
from .._plan.plan import Plan
from .._report.wording import first_few
from .gpu_checks import judge_hosts, read_host, run_pods
from .rollout import hosts_of_present_batch
from .state import ChecksFailed, HostState, RunState
from .task import Task, skipped, with_changes


def problems_of_gate(goal: Goal, plan: Plan) -> list[Problem]:
    """Refuse active checks for which no pod could get a GPU."""
    asks = any(
        goal.for_host(host).spec.get("checks", {}).get("active") for host in goal.active if host.name in plan.gated
    )
    if not asks or CLUSTER.offers_gpus(goal.spec):
        return []
    cause = "checks.active runs pods on the GPUs, which needs a kubeadm cluster with devicePlugin or gpuOperator."
    return [Problem(None, cause, "With another device plugin, run `verify` with gpudeck_active_checks afterwards.")]


def hold_nodes(task: Task) -> TaskResult:
    """Taint the nodes of a batch whose driver or kernel is about to change. The leader does, as no node may itself."""
    states = map(task.run.host, hosts_of_present_batch(task.run))
    nodes = [
        gated["node"] for state in states if (gated := state.gated) and gated["is_held_first"] and not state.failure
    ]
    return _on_leader(task, [*CLUSTER.before_holding(), HoldNodes(nodes)]) if nodes else skipped()


def come_to_gate(task: Task, index: int | str) -> TaskResult:
    """Read the GPUs of a host that this round's gate is for."""
    run, state = task.run, task.run.host(task.host)
    if not (gated := state.gated) or task.host not in run.rounds[int(index)].gated or state.has_stopped:
        return skipped()
    if gated["is_judged"]:
        read_host(task)
    with run.lock("gate"):
        run.to_judge = [*run.to_judge, task.host]
    return {}


def check_at_gate(task: Task) -> TaskResult:
    """Judge the hosts that have come. Taint the nodes of those that fail, and release the others."""
    run, arrived = task.run, task.run.to_judge
    run.to_judge = []
    judged = [name for name in arrived if run.host(name).gpu_reading]
    run_pods(task, judged)
    for state in map(run.host, judged):
        if (gated := state.gated) and gated["is_held"]:
            state.pod_results = {name: _busy_as_failed(result) for name, result in state.pod_results.items()}
    judge_hosts(run, judged)
    _show_warnings(run, judged)
    failed, passed = list[str](), list[str]()
    for state in map(run.host, arrived):
        if (gated := state.gated) and gated["node"]:
            (failed if _is_kept_out(state) else passed).append(gated["node"])
    operations = [*CLUSTER.before_holding(), HoldNodes(failed)] if failed else []
    if passed:
        operations.append(ReleaseNodes(passed, GATE_TAINT))
    result = _on_leader(task, operations) if operations else {}
    for name in arrived:
        run.host(name).has_verdict = True
    return result


def leave_gate(task: Task) -> TaskResult:
    """Note the verdict on a host, and fail the host unless it has passed."""
    state = task.run.host(task.host)
    if not state.gated or not state.has_verdict or GATE in state.done:
        return skipped()
    failure = "\n".join(failures_among(state.checks))
    operations = [
        replace(each, failure=failure) for each in state.steps[GATE].operations if isinstance(each, NoteJudgement)
    ]
    apply_operations(task.remote, task.settings, GATE, list(operations))
    if failure:
        held = (
            f"\nThe node keeps the taint {GATE_TAINT} until it passes these checks in a later run."
            if _is_kept_out(state)
            else ""
        )
        raise ChecksFailed(failure + held)
    state.done = [*state.done, GATE]
    return {}


def _busy_as_failed(result: PodResult) -> PodResult:
    """Count a check that was left out for a busy GPU as failed, so that a held node is not released unchecked."""
    return without_output("failed", result["reason"]) if result["state"] == "busy" else result


def _is_kept_out(state: HostState) -> bool:
    """Whether a node has the taint after its verdict. A pod that could not be run taints no node that serves."""
    if not (gated := state.gated) or not gated["node"]:
        return False
    excused = [
        name for name, result in state.pod_results.items() if result["state"] == "unrun" and not gated["is_held"]
    ]
    return bool(failures_among(row for row in state.checks if row["name"] not in excused))


def _on_leader(task: Task, operations: list[Operation]) -> TaskResult:
    return with_changes(apply_operations(task.remote, task.settings, CLUSTER.name, operations)["changes"])


def _show_warnings(run: RunState, names: list[str]) -> None:
    """Show each warning once, with its hosts."""
    hosts: dict[tuple[str, str], list[str]] = {}
    for name in names:
        for row in run.host(name).checks:
            if row["status"] == "warned":
                hosts.setdefault((row["name"], row["message"]), []).append(name)
    for (check, message), warned in hosts.items():
        show(printable(f"[checks] {check} warned on {first_few(warned)}: {message}"))
