"""A report, as a few lines for the terminal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from .._ansible.console import printable
from .._components.registry import COMPONENTS
from .assessment import FAILED
from .readiness import has_failed, is_ready, ready_condition, was_reset
from .shapes import HostReport, Report, RolloutReport
from .wording import MOST_NAMED_HOSTS, NOTHING_CHANGED, aligned, first_few


def summary(report: Report, unseen: Sequence[str] = (), command: str = "", *, is_limited: bool = False) -> list[str]:
    """The verdict, a line for each host, what has failed where, and what to do then.

    `unseen` has the hosts outside --limit that were not asked, and `command` is the one that has started the run.
    `is_limited` says that --limit has left out some host, whether it was asked or not.
    """
    title, hosts = report["environment"] or "The Environment", report["hosts"]
    written = [f"Wrote {report['archive']['path']}."] if "archive" in report else []
    if not hosts:
        verdict = "backed up" if written else "valid" if report["ready"] else "refused"
        return list(map(printable, [f"{title}: {verdict}", *written]))
    shown = [each.name for each in COMPONENTS if any(each.name in host["components"] for host in hosts.values())]
    head = ["HOST", "RESET" if _is_of_a_reset(report) else "READY", *map(str.upper, shown), "TEMPLATES"]
    table = aligned([head, *(_row(name, host, shown) for name, host in hosts.items())])
    lines = [f"{title}: {_verdict(report, is_limited=is_limited)}", *table]
    if unseen:
        lines.append(f"Outside --limit, and not looked at: {first_few(list(unseen), MOST_NAMED_HOSTS)}.")
    if away := [name for name, host in hosts.items() if ready_condition(host)["reason"] == "Maintenance"]:
        lines.append(f"In maintenance: {first_few(away, MOST_NAMED_HOSTS)}.")
    if "rollout" in report and "dryRun" not in report:
        lines += _rollout(report["rollout"])
    lines += [*_failures(hosts), *([] if "dryRun" in report else _pending(hosts)), *written]
    if report["errors"]:
        lines.append("The run was stopped. Ansible's `fatal:` entry says why.")
    if command and (report["errors"] or any(map(_has_dropped_out, hosts.values()))):
        lines += ["Fix the cause, and run again. What is finished is not done again:", f"  {command}"]
    return list(map(printable, lines))


def _rollout(rollout: RolloutReport) -> Iterator[str]:
    """Lines that say which hosts have the change and which do not. There are none if all have it."""
    others = {
        "Failed": rollout["failed"],
        "Have a part of the change": rollout["unfinished"],
        "Not touched": rollout["untouched"],
    }
    for title, names in {"Have the change": rollout["changed"], **others}.items() if any(others.values()) else ():
        if names:
            yield f"{title}: {first_few(names, MOST_NAMED_HOSTS)}."


def _failures(hosts: dict[str, HostReport]) -> Iterator[str]:
    """Each cause once, with its hosts and, if it is a template's, with the log."""
    by_cause: dict[str, list[str]] = {}
    for name, host in hosts.items():
        if _has_dropped_out(host):
            cause = ready_condition(host)["message"].partition("\n")[0].removeprefix(f"{name}: ")
            by_cause.setdefault(cause, []).append(name)
    for cause, names in by_cause.items():
        yield f"{first_few(names, MOST_NAMED_HOSTS)}: {cause}"
        for row in hosts[names[0]]["templates"]:
            if row["status"] in FAILED and row["log"]:
                yield f"  The log of {row['name']} on {names[0]}: {row['log']}"
                if "artifacts" in row:
                    yield f"  Its files on the controller: {row['artifacts']}"


def _has_dropped_out(host: HostReport) -> bool:
    return has_failed(host) or ready_condition(host)["reason"] == "ChecksFailed"


def _pending(hosts: dict[str, HostReport]) -> Iterator[str]:
    """Each reason for which the run has left work to a later one, with its hosts."""
    by_message: dict[str, list[str]] = {}
    for name, host in hosts.items():
        if (condition := ready_condition(host))["reason"] == "Pending":
            by_message.setdefault(condition["message"], []).append(name)
    return (f"{first_few(names, MOST_NAMED_HOSTS)}: {message}" for message, names in by_message.items())


def _is_of_a_reset(report: Report) -> bool:
    return any(map(was_reset, report["hosts"].values()))


def _verdict(report: Report, *, is_limited: bool) -> str:
    verdict = "reset" if _is_of_a_reset(report) else "ready"
    if not report["ready"]:
        verdict = f"not {verdict}"
    elif is_limited and _is_of_a_reset(report):
        verdict += " within --limit"  # the word alone would say that the cluster is gone
    if "dryRun" in report:
        verdict += NOTHING_CHANGED
    elif _has_only_ended_early(report):
        verdict += " (nothing failed; the rest is left to a later run)"
    return verdict


def _has_only_ended_early(report: Report) -> bool:
    reasons = {ready_condition(host)["reason"] for host in report["hosts"].values() if not is_ready(host)}
    return reasons == {"Pending"} and not report["errors"]


def _row(name: str, host: HostReport, components: list[str]) -> list[str]:
    versions = [host["components"].get(each, {}).get("version", "-") for each in components]
    counts = Counter(row["status"] for row in host["templates"])
    tally = ", ".join(f"{count} {status}" for status, count in counts.items()) or "-"
    return [name, "yes" if is_ready(host) else "no", *versions, tally]
