"""How the hosts differ from the spec: what the planner would do, and what their facts say."""

from __future__ import annotations

from collections.abc import Iterator

from ...module_utils._contract.gpus import JUDGEMENT
from ...module_utils._contract.nodes import GATE_TAINT, INITIALIZING_TAINT, Node, is_held
from .._components.planner import plan_components
from .._components.registry import CLUSTER, wanted_on
from .._plan.findings import Finding
from .._plan.goal import Goal, Host
from .._plan.plan import Plan
from .._templates.rounds import plan_rounds
from .assessment import Assessment
from .readiness import gravest_first
from .shapes import as_reported
from .template_drift import TemplateDrift
from .wording import first_few


def assess(goal: Goal) -> tuple[dict[str, Assessment], Plan]:
    """Assess each host that has answered, and give the plan that `site` would make.

    `goal` has the facts, with their history, and its lookups.
    """
    plan = plan_components(goal, recheck_after_templates=False)
    plan_rounds(goal, plan)  # for its refusals
    nodes, templates, active = CLUSTER.nodes(goal) or {}, TemplateDrift(goal), goal.active
    leader_is_assessed = any(host.name == plan.leader for host in active)
    assessments = {}
    for host in active:
        found = assessments[host.name] = Assessment(node=nodes.get(host.system["nodeName"]))
        templates.fill_in(host, found)
        _assess_components(goal, host, plan, found)
        found.findings += _initializing(templates.unfinished_initializers(host, found), found.node)
        found.findings += _at_gate(host, plan, found.node)
        found.findings += _planned(host, plan, with_cluster=plan.leader == host.name or not leader_is_assessed)
        found.findings = gravest_first(dict.fromkeys(found.findings))
    return assessments, plan


def _assess_components(goal: Goal, host: Host, plan: Plan, found: Assessment) -> None:
    """Enter what really runs of each component, and what does not work."""
    own = goal.for_host(host)
    verified: list[Finding] = []
    for component in wanted_on(goal, host):
        name = component.name
        if why := plan.skipped.get(host.name, {}).get(name):
            found.components[name] = {"skipped": why}
            continue
        if "components" not in host.facts:  # which only root can read
            continue
        if component.reason_to_skip(own, host):  # the planner, which would have skipped it, has refused
            continue
        verification = component.verify(own, host)
        entry = as_reported(host.entry(name))
        if verification.version == "" or not (entry or verification.version):
            found.findings.append(Finding("Missing", f"no {name} is installed", name))
            entry.pop("version", None)
        elif live := verification.version:
            if live != entry.get("version", live):
                found.findings.append(
                    Finding("Drifted", f"{name} is {live}, but {entry['version']} was installed", name)
                )
            entry["version"] = live
        found.components[name] = entry
        verified += verification.findings
    found.findings += dict.fromkeys(verified)  # several may tell of one thing that they all need


def _initializing(unfinished: list[str], node: Node | None) -> Iterator[Finding]:
    if unfinished:
        yield Finding("Initializing", f"these initializers have not succeeded: {first_few(unfinished)}")
    elif node and any(taint["key"] == INITIALIZING_TAINT for taint in node["taints"]):
        yield Finding("Initializing", f"the node still has the taint {INITIALIZING_TAINT}")


def _at_gate(host: Host, plan: Plan, node: Node | None) -> Iterator[Finding]:
    last = host.note(JUDGEMENT)
    if last and last["failure"] and host.name in plan.gated:
        yield Finding("ChecksFailed", f"its GPUs failed their last checks: {last['failure'].splitlines()[0]}")
    elif node and is_held(node["taints"]):
        yield Finding("Initializing", f"the node still has the taint {GATE_TAINT}")


def _planned(host: Host, plan: Plan, *, with_cluster: bool) -> Iterator[Finding]:
    """What `site` would do to a host, and why it would refuse: for its own problems, or else for the first."""
    steps = list(plan.steps.get(host.name, {}).values())
    if with_cluster:
        steps += plan.cluster_steps.values()
    for step in sorted(steps, key=lambda step: step.only_waits):  # the causes first
        yield Finding("Drifted", f"would {step.summary}", step.component)
    yield from plan.held_back.get(host.name, [])
    problems = [*plan.problems, *plan.unfit.get(host.name, [])]
    own = dict.fromkeys(problem.message for problem in problems if problem.host == host.name)
    for message in own or map(str, problems[:1]):
        yield Finding("Refused", message)
