"""The report of `verify`, as people read it: lines for the terminal, and the page's grid."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from .._ansible.console import printable
from .._checks.verdicts import AMISS, GRAVEST_FIRST, CheckRow, GpuRow, Status
from .readiness import has_failed, ready_condition
from .shapes import HostReport, Report
from .wording import MOST_NAMED_HOSTS, aligned, first_few


@dataclass(frozen=True)
class SharedVerdict:
    """What one check says, in the same words, of some hosts."""

    status: Status
    check: str
    message: str
    hosts: list[str]


@dataclass(frozen=True)
class Tile:
    """One host in the page's grid."""

    host: str
    status: Status
    amiss: list[CheckRow]  # the checks that have failed or warned
    gpus: list[GpuRow]


def checks_of(host: HostReport) -> list[CheckRow]:
    """A host's checks. One that was not read fails the check `gpus`, so that it never looks sound."""
    if "checks" in host:
        return host["checks"]
    said = ready_condition(host)["message"].strip()
    return [{"name": "gpus", "status": "failed", "message": f"The host was not read: {said}", "gpus": []}]


def shared_verdicts(report: Report) -> list[SharedVerdict]:
    """All that was found, the gravest first."""
    hosts: dict[tuple[Status, str, str], list[str]] = {}
    for name, host in report["hosts"].items():
        for row in checks_of(host):
            hosts.setdefault((row["status"], row["name"], row["message"]), []).append(name)
    verdicts = [SharedVerdict(*found, names) for found, names in hosts.items()]
    return sorted(verdicts, key=lambda each: GRAVEST_FIRST.index(each.status))


def tiles(report: Report) -> list[Tile]:
    """A tile for each host, the gravest first."""
    made = []
    for name, host in report["hosts"].items():
        checks = checks_of(host)
        amiss = [row for row in checks if row["status"] in AMISS]
        statuses = [row["status"] for row in amiss] or [checks[0]["status"]]  # which says whether it has a GPU
        made.append(Tile(name, min(statuses, key=GRAVEST_FIRST.index), amiss, host.get("gpus", [])))
    return sorted(made, key=lambda tile: GRAVEST_FIRST.index(tile.status))


def check_lines(report: Report) -> list[str]:
    """All that `verify` prints: a line for each host, and then each failure and warning once."""
    head = ["HOST", "READY", "GPUS", "MODEL", *(status.upper() for status in GRAVEST_FIRST)]
    table = aligned([head, *(_row(name, host) for name, host in report["hosts"].items())])
    lines = [f"{report['environment']}: {'ready' if report['ready'] else 'not ready'}", *table]
    for each in shared_verdicts(report):
        if each.status in AMISS:
            lines.append(f"{each.check} {each.status} on {first_few(each.hosts, MOST_NAMED_HOSTS)}: {each.message}")
    return list(map(printable, lines))


def _row(name: str, host: HostReport) -> list[str]:
    gpus, counts = host.get("gpus", []), Counter(row["status"] for row in checks_of(host))
    models = ", ".join(dict.fromkeys(gpu["model"] for gpu in gpus if gpu["model"]))
    described = ["-" if has_failed(host) else str(len(gpus)), models or "-"]
    return [name, "no" if counts["failed"] else "yes", *described, *(str(counts[each]) for each in GRAVEST_FIRST)]
