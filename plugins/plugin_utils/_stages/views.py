"""The end of a run that shows the tables of `status` or the checks of `verify`, or writes the page."""

from __future__ import annotations

import time

from ...module_utils._contract.errors import ProvisionError
from .._report.check_exports import as_junit, as_prometheus
from .._report.checks import check_lines
from .._report.page import render_page
from .._report.picture import Picture
from .._report.shapes import Report
from .._report.text import status_lines
from .output import publish_report, summary_of_run, write_report_file
from .picture import picture_of
from .task import Task


def publish_with_views(task: Task, report: Report) -> None:
    """Publish the report, which in `status` gets the tables, and write the page if it is asked for."""
    run = task.run
    picture = picture_of(task, report) if run.assessed else None
    if picture:
        report["tables"] = {table.kind: table.for_report() for table in picture.tables}
        report["warnings"] = run.warnings
        publish_report(task, report, status_lines(report, picture.tables, picture.remarks, wide=run.wide))
    else:
        publish_report(task, report, summary_of_run(task, report))
    _write_page(task, report, picture)


def publish_checks(task: Task, report: Report) -> None:
    """Publish the report of `verify` in each form that was asked for, also where the run was refused."""
    publish_report(task, report, summary_of_run(task, report) if report["errors"] else check_lines(report))
    write_report_file(task, "gpudeck_report_junit", lambda: as_junit(report))
    write_report_file(task, "gpudeck_report_prometheus", lambda: as_prometheus(report, time.time()))
    notices = [*(("red", line) for line in report["errors"]), *(("yellow", line) for line in report["warnings"])]
    _write_page(task, report, Picture([], {}, {}, notices, has_checks=True))


def _write_page(task: Task, report: Report, picture: Picture | None) -> None:
    """Write the page, if it is asked for. Only `status` and `verify` have a `picture` already."""
    try:
        # It is private, as it has scripts' output.
        write_report_file(
            task, "gpudeck_report_html", lambda: render_page(report, picture or picture_of(task, report)), 0o600
        )
    except ProvisionError as error:
        if report["ready"] or picture:
            raise
        task.run.warn(str(error))  # an error would hide why the run has failed
