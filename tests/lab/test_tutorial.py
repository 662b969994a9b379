"""The tutorial's commands, as typed in a fresh clone, and what the page says that they print."""

import os
import re
import shlex
import subprocess
import sys

import pytest

from tests.lab.lab import Lab, down
from tests.support.checkout import ROOT, copy_checkout, tool

# A block of commands, and any block of output that comes before the next commands.
STEP = re.compile(r"^```sh\n(.*?)^```\n(?:(?:(?!^```).)*^```text\n(.*?)^```\n)?", re.MULTILINE | re.DOTALL)
SIGN_OF_FAILURE = "Fix the cause"


@pytest.fixture
def clone(lab_available, tmp_path):
    """A copy of the checkout, whose virtual environment is this one, so that `make` installs nothing."""
    programs = copy_checkout(tmp_path) / ".venv/bin"
    programs.mkdir(parents=True)
    (programs / "ansible-playbook").symlink_to(tool("ansible-playbook"))
    (programs / "python").write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')
    (programs / "python").chmod(0o755)
    (tmp_path / ".venv/.run").touch()
    with Lab(mirrors=False):
        pass  # waits for the end of any kept lab, which the tutorial would join and remove
    yield tmp_path
    down()


def as_pattern(shown):
    """The lines in order, with any text between them, in place of each ellipsis, and any width of spaces."""
    pieces = re.split("[\n\N{HORIZONTAL ELLIPSIS}]", shown)
    return [r"\s+".join(map(re.escape, piece.split())) for piece in pieces if piece.strip()]


def test_each_command_does_what_the_tutorial_says(clone):
    steps = STEP.findall((ROOT / "docs/tutorial.md").read_text())
    assert len(steps) > 10
    functions = ""
    state = shlex.quote(f"gpudeck_state_dir={clone}/state")  # or `make run` would keep its records on this machine
    env = {**os.environ, "ANSIBLE_NOCOLOR": "1", "ARGS": f"-e {state}", "MAKEFLAGS": ""}
    for commands, shown in steps:
        done = subprocess.run(
            ["bash", "-ec", functions + commands],
            cwd=clone,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
        )
        assert bool(done.returncode) == (SIGN_OF_FAILURE in shown), commands + done.stdout
        position = 0
        for pattern in as_pattern(shown):
            found = re.compile(pattern).search(done.stdout, position)
            assert found, f"{commands} does not print {pattern}:\n{done.stdout}"
            position = found.end()
        functions += "".join(re.findall(r"(?m)^\w+\(\) \{.*\n", commands))
