"""Bringing a report to the terminal and to the user's files."""

from __future__ import annotations

import contextlib
import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Callable

from ...module_utils._contract.errors import ProvisionError
from ...module_utils._system.files import flush, write_atomically
from .._ansible.command_line import own_command
from .._ansible.task import show
from .._report.shapes import Report
from .._report.summary import summary
from .task import Task

REPORT_VARIABLES = ("gpudeck_report", "gpudeck_report_html", "gpudeck_report_junit", "gpudeck_report_prometheus")


def check_report_paths(task: Task) -> None:
    """Refuse now a path that could not be written at the end."""
    for variable in REPORT_VARIABLES:
        if not (value := task.variable(variable)):
            continue
        if not isinstance(value, str):
            raise ProvisionError(f"{variable} must be a path, as in -e {variable}=FILE.")
        path = Path(value).expanduser().absolute()
        folder = next(parent for parent in path.parents if os.path.exists(parent))
        if os.path.isdir(path):
            raise ProvisionError(f"{variable}: {path} cannot be written, as it is a folder. Name a file.")
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise ProvisionError(f"{variable}: {path} cannot be written, as {folder} is not a writable folder.")


def summary_of_run(task: Task, report: Report) -> list[str]:
    """A report's summary, with what only the run knows."""
    run = task.run
    if lines := run.own_summary:
        return lines
    outside = [host.name for host in run.goal().hosts if not host.in_run] if run.has_goal else []
    unseen = [name for name in outside if not run.host(name).probed]
    return summary(report, unseen, own_command(), is_limited=bool(outside))


def publish_report(task: Task, report: Report, lines: list[str]) -> None:
    """Show a report's lines, unless this run has shown the same, and write its JSON to `gpudeck_report`."""
    if lines != task.run.shown_summary:
        task.run.shown_summary = lines
        show("\n".join(lines))
    write_report_file(task, "gpudeck_report", lambda: json.dumps(report, indent=2) + "\n")


def write_report_file(task: Task, variable: str, render: Callable[[], str], mode: int = 0o644) -> None:
    """Render a form of the report and write it to the path in a variable, if that is set."""
    if not isinstance(name := task.variable(variable), str):
        return
    try:
        write_output(name, render(), mode)
    except (OSError, ProvisionError) as error:
        raise ProvisionError(f"{variable}: {name} was not written: {getattr(error, 'strerror', error)}") from None


@contextlib.contextmanager
def new_private_file(target: Path) -> Iterator[Path]:
    """Give a draft to fill, of mode 0600. If all goes well it becomes `target`, unless that is there by then."""
    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=target.parent, prefix=".gpudeck-") as draft:
        yield Path(draft.name)
        flush(Path(draft.name))
        try:
            os.link(draft.name, target)  # which, unlike a rename, replaces nothing
        except FileExistsError:
            raise ProvisionError(
                f"{target} was created by something else during this run, and is left as it is."
            ) from None
    flush(target.parent)


def write_output(name: str, text: str, mode: int) -> None:
    """Write a file at a path that the user has named."""
    path = Path(name).expanduser().resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, text.encode(errors="replace"), mode)
