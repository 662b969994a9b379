"""The files that a run writes for the user: the reports, and the inventory of `create`."""

from types import SimpleNamespace

import pytest

from plugins.module_utils._contract.errors import ProvisionError
from plugins.plugin_utils._cloud.identity import Identity
from plugins.plugin_utils._stages import dispatch, load, machine_files
from plugins.plugin_utils._stages.output import check_report_paths, write_report_file


@pytest.mark.parametrize(("name", "cause"), [("", "it is a folder"), ("file/report.json", "not a writable folder")])
def test_a_path_that_cannot_be_written_is_refused_with_the_cause(tmp_path, name, cause):
    (tmp_path / "file").touch()
    with pytest.raises(ProvisionError, match=f"gpudeck_report_junit: .* cannot be written, as .*{cause}"):
        check_report_paths(SimpleNamespace(variable={"gpudeck_report_junit": str(tmp_path / name)}.get))


def test_a_report_that_cannot_be_written_does_not_hide_why_the_run_has_failed(tmp_path, monkeypatch):
    run, warnings = SimpleNamespace(add_errors=lambda *_: None, role=None), []
    task = SimpleNamespace(variable={"gpudeck_report": str(tmp_path)}.get, run=run)
    monkeypatch.setattr(dispatch.report, "finish", lambda task: write_report_file(task, "gpudeck_report", str))
    monkeypatch.setattr(dispatch, "warn", warnings.append)
    assert dispatch._fail_run(task, load.load, "the cause")["msg"] == "the cause"
    assert warnings == [f"gpudeck_report: {tmp_path} was not written: Is a directory"]


@pytest.mark.parametrize(
    ("heading", "whose"),
    [
        ('["demo", "ci", "", "us-west-1"]', ""),
        ('["demo", "ci", "7", "us-west-1"]', "demo of ci, run 7, in us-west-1"),
        ("my own words", "another Environment"),
    ],
)
def test_an_inventory_of_other_machines_is_named_in_words(tmp_path, monkeypatch, heading, whose):
    monkeypatch.setattr(machine_files, "INVENTORY", tmp_path / "inventory.yaml")
    machine_files.INVENTORY.write_text(f"{machine_files.MARK}{heading}\n")
    assert machine_files.whose_inventory(Identity("demo", "ci"), "us-west-1") == whose
