"""Where the templates stand on each host, from its forecast and its history."""

from __future__ import annotations

from ...module_utils._contract.facts import LastRun
from ...module_utils._contract.templates import Forecast, Row, Template
from ...module_utils._templates.decisions import report_row
from .._plan.findings import Finding
from .._plan.goal import Goal, Host
from .._templates.once_per_cluster import eligible, row_left_to_another, runner_among, shared_records
from .assessment import FAILED, Assessment, TemplateState
from .wording import first_few


class TemplateDrift:
    """Assesses a goal's templates. Of a `oncePerCluster` template, only the host that would run it has a state."""

    def __init__(self, goal: Goal) -> None:
        self._goal = goal
        self._shared = shared_records(goal)
        answered = {host.name for host in goal.hosts if host.facts}
        self._runners = {
            template["name"]: runner_among(
                [host.name for host in eligible(template, goal.hosts)], answered.__contains__
            )
            for template in goal.templates
            if template["oncePerCluster"]
        }

    def fill_in(self, host: Host, found: Assessment) -> None:
        """Enter a host's rows and states, and the findings that follow from them."""
        if not (forecast := host.facts["templates"]):
            return
        rows = {row["name"]: row for row in forecast["results"]}
        for template in self._goal.templates:
            name = template["name"]
            row, shared = rows[name], self._shared.get(name)
            last_run = host.facts["history"]["templates"].get(name, {})
            if self._is_left_to_another(template, host, last_run):
                found.rows[name] = row_left_to_another(template, shared, has_runner=bool(self._runners[name]))
                continue
            if row["reason"] == "new" and shared and shared["status"] == "succeeded":
                row = row_left_to_another(template, shared, has_runner=True)
            found.rows[name] = row
            if row["reason"] == "nodes":
                continue
            state = found.states[name] = _state(template, last_run, forecast, skipped=row["status"] == "skipped")
            if state == "Unknown":
                found.rows[name] = report_row(template, "notRun", "earlierFailure")
            if finding := _finding(template, state, last_run):
                found.findings.append(finding)
            if finding := _finding_of_check(template, row, forecast):
                found.findings.append(finding)
        if due := [name for name, state in found.states.items() if state == "Due"]:
            found.findings.append(Finding("Drifted", f"would run {first_few(due)}"))

    def unfinished_initializers(self, host: Host, found: Assessment) -> list[str]:
        """A host's initializers that have not succeeded. `found` has its rows."""
        statuses = {name: last_run.get("status") for name, last_run in host.facts["history"]["templates"].items()}
        statuses.update({name: record["status"] for name, record in self._shared.items()})
        for_others = {name for name, row in found.rows.items() if row["reason"] == "nodes"}
        initializers = self._goal.profile(host)["initializers"]
        return [name for name in initializers if name not in for_others and statuses.get(name) != "succeeded"]

    def _is_left_to_another(self, template: Template, host: Host, last_run: LastRun) -> bool:
        """Whether another host would run a `oncePerCluster` template, and it has not failed on this one."""
        if not template["oncePerCluster"] or self._runners[template["name"]] == host.name:
            return False
        failed_here = last_run.get("status") in FAILED and "log" in last_run
        return not failed_here


def _state(template: Template, last_run: LastRun, forecast: Forecast, *, skipped: bool) -> TemplateState:
    if last_run.get("status") in FAILED:
        return "Failed"
    if last_run.get("status") == "running" and forecast["busy"]:
        return "Running"
    if not template["digest"]:
        return "Unknown"
    if skipped or template["name"] in forecast["proven"]:  # which `run: always` may be
        return "Current"
    return "Due"


def _finding_of_check(template: Template, row: Row, forecast: Forecast) -> Finding | None:
    """What is to be said of a template's check. The host stays Ready where `site` would not run the template for it."""
    name, is_skipped = template["name"], row["status"] == "skipped"
    if "checkFailure" in row:
        message = f"the check of template {name} fails: {row['checkFailure']}"
        return Finding("Drifted", message, template=name, tolerated=is_skipped)
    if is_skipped and name in forecast["lackingFiles"]:
        message = f"the check of template {name} has not run, as it needs files that `site` has yet to bring"
        return Finding("Drifted", message, template=name, tolerated=True)
    return None


def _finding(template: Template, state: TemplateState, last_run: LastRun) -> Finding | None:
    """What is to be said of one template by itself. Those that are due share one finding."""
    name = template["name"]
    if state == "Failed":
        message = f"template {name} failed: {last_run.get('cause', 'on another host')}"
        return Finding("Failed", message, template=name, tolerated=template["continueOnError"])
    if state == "Running":
        return Finding("Running", f"template {name} is running", template=name)
    if state == "Unknown":
        return Finding("Refused", f"the script of template {name} could not be fetched", template=name)
    return None
