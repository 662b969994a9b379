"""mypy reports a typo in any of the names that hold the code together."""

import re
import shutil
import subprocess

import pytest

from tests.support.checkout import ROOT, tool

pytestmark = pytest.mark.long

CONTROLLER, HOST = "plugins/plugin_utils", "plugins/module_utils"
# What is misspelt: the file, the text as it is, and the text with the typo. No two share a file.
TYPOS = {
    "an operation's name": (f"{CONTROLLER}/_components/kernel/component.py", "[VerifyKernel(", "[VerifyKernal("),
    "an operation's argument": (f"{CONTROLLER}/_plan/proxy.py", "mode=0o600", "mdoe=0o600"),
    "that argument on the host": (f"{HOST}/_operations/files.py", "self.restart)", "self.restrat)"),
    "a fact": (f"{CONTROLLER}/_components/preflight.py", 'system["systemd"]', 'system["sytsemd"]'),
    "a fact on the host": (f"{HOST}/_calls/probe.py", '"altered":', '"alterd":'),
    "a fact that may be absent": (f"{CONTROLLER}/_plan/goal.py", 'facts.get("templates")', 'facts.get("tempaltes")'),
    "a component's own fact": (f"{CONTROLLER}/_components/runtime/user.py", '["serving"]', '["serivng"]'),
    "a field of the run's state": (f"{CONTROLLER}/_stages/decide.py", "run.planned = ", "run.planed = "),
    "a field of a host's state": (f"{CONTROLLER}/_stages/refuse.py", ".unanswered", ".unanswerd"),
    "a spec field": (f"{CONTROLLER}/_components/toolkit/component.py", '["enableCDI"]', '["enableCdi"]'),
    "a spec field that may be absent": (f"{CONTROLLER}/_plan/packages.py", '.get("distribution")', '.get("distro")'),
    "a template field": (f"{HOST}/_templates/execution.py", '["retryDelay"]', '["retryDealy"]'),
    "a template field before `in`": (f"{CONTROLLER}/_templates/rounds.py", '"initializer" in', '"intializer" in'),
    "a spec field among a component's inputs": (f"{CONTROLLER}/_components/runtime/inputs.py", '["name"]', '["nmae"]'),
    "a field of a request": (f"{CONTROLLER}/_ansible/operations.py", '"stateDir":', '"statedir":'),
}


@pytest.fixture(scope="module")
def lines_with_errors(tmp_path_factory):
    """The text of each line that mypy complains of, by file, in a copy of the code that has all the typos."""
    if not tool("mypy").exists():
        pytest.skip("mypy is not installed")
    folder = tmp_path_factory.mktemp("typos")
    for name in ("plugins", "generator", "tests/support"):
        shutil.copytree(ROOT / name, folder / name)
    shutil.copy(ROOT / "pyproject.toml", folder)
    for name, right, wrong in TYPOS.values():
        text = (folder / name).read_text()
        assert right in text, f"{name} no longer has {right}"
        (folder / name).write_text(text.replace(right, wrong, 1))
    report = subprocess.run([tool("mypy"), "--show-error-end"], cwd=folder, capture_output=True, text=True).stdout
    found = {}
    for name, first, last in re.findall(r"^(\S+?):(\d+):\d+:(\d+):\d+: error", report, re.MULTILINE):
        found.setdefault(name, []).extend((folder / name).read_text().splitlines()[int(first) - 1 : int(last)])
    return found


@pytest.mark.parametrize("what", TYPOS)
def test_mypy_reports_a_typo_in(what, lines_with_errors):
    name, _, wrong = TYPOS[what]
    assert any(wrong in line for line in lines_with_errors.get(name, []))
