"""Gathering a host's logs for a support ticket. It reads no key, no kubeconfig, no script and no collected file."""

from __future__ import annotations

import gzip
import tempfile
from functools import partial
from pathlib import Path
from typing import Callable

from .._contract.archives import GATHER_EVIDENCE, Evidence, EvidenceRequest
from .._contract.errors import ProvisionError
from .._system.kubectl import as_admin
from .._system.pci import has_gpu
from .._system.system import System
from .._templates.layout import Layout
from .serve import handler

JOURNAL_LINES = 20_000
FILE_BYTES = 8 << 20  # of each file; a longer one loses its beginning
TEMPLATE_LOG_BYTES = 32 << 20  # of all templates together
BUG_REPORT_BYTES = 64 << 20
COMMAND_SECONDS = 60
BUG_REPORT_SECONDS = 300
# None of these prints a pod's environment, or the data of a Secret or a ConfigMap.
OF_THE_CLUSTER = {
    "events.txt": ("events", "--all-namespaces", "--sort-by=.lastTimestamp"),
    "nodes.txt": ("nodes",),
    "pods.txt": ("pods", "--all-namespaces"),
}


def gather_evidence(request: EvidenceRequest, system: System | None = None) -> Evidence:
    """Answer `GATHER_EVIDENCE`. What cannot be had is named, and the rest is gathered all the same."""
    host, evidence = system or System(), Evidence(files={}, missing={})

    def add(name: str, read: Callable[[], str], most: int = FILE_BYTES) -> None:
        try:
            evidence["files"][name] = _end_of(read(), most)
        except (ProvisionError, OSError, EOFError) as error:
            evidence["missing"][name] = str(error)

    for service in request["services"]:
        add(name := f"journals/{service}.log", partial(_journal, host, f"--unit={service}"))
        if evidence["files"].get(name) == "":  # the host has no such service
            del evidence["files"][name]
    add("kernel.log", partial(_kernel_log, host))
    layout = Layout(request["stateDir"])
    logs = [log for log in map(layout.log, request["templates"]) if log.exists()]
    for log in logs:
        add(f"templates/{log.name}", partial(_template_log, log, TEMPLATE_LOG_BYTES // len(logs)))
    for name, words in OF_THE_CLUSTER.items() if request["ofCluster"] else ():
        add(f"cluster/{name}", partial(as_admin(host).run, "get", *words, "--output=wide"))
    if has_gpu(host):
        add("nvidia-bug-report.log", partial(_bug_report, host), most=BUG_REPORT_BYTES)
    return evidence


def _end_of(text: str, most: int) -> str:
    """The end of a text, cut between two lines so that no secret is cut in half and escapes masking."""
    return text if len(text) <= most else "(The beginning is left out.)\n" + text[-most:].partition("\n")[2]


def _journal(system: System, which: str) -> str:
    options = ("--no-pager", "--quiet", "--output=short-iso", f"--lines={JOURNAL_LINES}")
    return system.run("journalctl", which, *options, timeout=COMMAND_SECONDS)


def _kernel_log(system: System) -> str:
    """The kernel's log. The journal is preferred, since it has earlier boots, in which a GPU may have failed."""
    if system.has_program("journalctl") and (journal := _journal(system, "_TRANSPORT=kernel")):
        return journal
    return system.run("dmesg", timeout=COMMAND_SECONDS)


def _template_log(log: Path, most: int) -> str:
    return _end_of(log.read_text(errors="replace"), most)


def _bug_report(system: System) -> str:
    """Run NVIDIA's script, and return its report unpacked, so that it can be masked."""
    with tempfile.TemporaryDirectory(prefix="gpudeck-") as folder:
        report = Path(folder) / "nvidia-bug-report.log"
        system.run("nvidia-bug-report.sh", "--output-file", str(report), timeout=BUG_REPORT_SECONDS)
        if report.exists():  # the host has no gzip
            return report.read_text(errors="replace")
        with gzip.open(f"{report}.gz", "rt", errors="replace") as text:
            return text.read()


HANDLERS = [handler(GATHER_EVIDENCE, gather_evidence)]
