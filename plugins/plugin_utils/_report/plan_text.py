"""A dry run's plan, as lines for the terminal."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping

from ...module_utils._contract.phases import PHASES
from ...module_utils._contract.steps import Diff
from ...module_utils._contract.templates import Reason, Row
from ...module_utils._templates.execution import REBOOT_STATUS
from .._ansible.console import printable
from .._ansible.task import diff_text
from .._components.registry import installed_before
from .shapes import PlannedStep, VersionChange
from .wording import first_few

NAMED_IN_A_LABEL = 3
REASONS: dict[Reason, str] = {
    "nodes": "it is for other hosts",
    "oncePerCluster": "it runs once per cluster, on another host",
    "failedBefore": "it failed before",
    "once": "it has run once",
    "changed": "its inputs change",
    "checkFailed": "its check fails",
}


def plan_lines(components: dict[str, VersionChange], steps: list[PlannedStep], rows: list[Row]) -> list[str]:
    """Say what a real run would do to a host or to the cluster, in that run's order."""
    lines = [_change(name, each) for name, each in components.items()]
    waiting = list(steps)
    for phase in PHASES:
        while waiting and (waiting[0]["component"] in installed_before(phase) or phase == PHASES[-1]):
            lines.append(_step(waiting.pop(0)))
        lines += [_template(row) for row in rows if row["phase"] == phase]
    return [line for line, _ in itertools.groupby(lines)]  # several steps may verify one thing


def grouped_plans(plans: Mapping[str, list[str]], diffs: Mapping[str, list[Diff]]) -> Iterator[str]:
    """The plans and diffs of some hosts, by their names, as text in which like hosts share one entry."""
    owners: dict[tuple[str, ...], list[str]] = {}
    for name, lines in plans.items():
        if lines:
            owners.setdefault(tuple(lines), []).append(name)
    for plan, names in owners.items():
        label = first_few(names, NAMED_IN_A_LABEL)
        if len(names) > NAMED_IN_A_LABEL:
            yield printable(f"[{label}] are {', '.join(names)}")
        yield from (printable(f"[{label}] {line}") for line in plan)
    changed: dict[str, dict[str, None]] = {}
    for name, of_host in diffs.items():
        for text in filter(None, map(diff_text, of_host)):
            changed.setdefault(text, {})[name] = None
    for text, hosts in changed.items():
        yield printable(f"[{', '.join(hosts)}] would get this change:")
        yield text


def _change(component: str, change: VersionChange) -> str:
    if change["to"] and change["from"] == change["to"]:
        return f"{component}: {change['to']}, as it is"
    return f"{component}: {change['from'] or 'none'} -> {change['to'] or 'a version not known yet'}"


def _step(step: PlannedStep) -> str:
    line = f"would {step['summary']}"
    if step["restarts"]:
        line += f", restarting {', '.join(step['restarts'])}"
    return line


def _template(row: Row) -> str:
    verb = {"skipped": "skip", "notRun": "not reach"}.get(row["status"], "run")
    line = f"would {verb} {row['name']} ({row['phase']}): {REASONS.get(row['reason'], row['reason'])}"
    if "checkFailure" in row:
        line += f" ({row['checkFailure']})" if row["reason"] == "checkFailed" else "; its check fails"
    if row.get("drains"):
        line += "; the node is drained for it"
    if row.get("trial") in ("passed", "failed"):
        line += f"; trial {row['trial']}"
    if row["rc"] == REBOOT_STATUS:
        line += ", and asks for a reboot"
    return line
