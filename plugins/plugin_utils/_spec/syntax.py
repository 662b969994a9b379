"""The syntax check of shell scripts. It runs none of their commands."""

from __future__ import annotations

import functools
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Callable, Optional

from ...module_utils._contract.shebang import shell_of
from .declared import DeclaredTemplate, TemplateOrGap, template_field
from .problems import Problems
from .script_bytes import source_field

BINARY = re.compile(rb"[\x00-\x06\x0e-\x1a\x1c-\x1f]")
OPTIONS = ("--norc", "--noprofile", "-O", "extglob")
ENVIRONMENT = {"LC_ALL": "C", "PATH": "/nonexistent"}  # no BASH_ENV or SHELLOPTS, and messages in English

# Starting bash costs several times more than forking it, so one bash screens many scripts, each in a subshell of its
# own. `set -n` is the option `-n`, and nothing can turn it off again, as `set +n` is itself not run.
SCREEN = r"""while IFS= read -r -d '' script; do (eval $'set -n\n'"$script") 2>&1; printf '%s\0' $?; done"""
SCREEN_MAX_BYTES = 1 << 16
SCREEN_BATCH = 100

# The parts of bash's messages that are safe to repeat: its own words, and a token that is punctuation or a keyword.
TOKEN = r"[^\w\s]{1,3}|newline|if|then|elif|else|fi|case|esac|for|while|until|do|done|in"
REASON = re.compile(
    rf"unexpected end of file|unexpected EOF while looking for (matching )?`({TOKEN})'"
    rf"|unexpected token( `({TOKEN})')?"
    r"|conditional (binary operator expected|expression)|arithmetic expression required"
)

Faults = list[Optional[str]]  # for each script, what is wrong with it
# Gives the faults of some scripts: from an earlier check of the same ones, or else by calling the function.
FaultCache = Callable[[list[bytes], Callable[[], Faults]], Faults]


def check_syntax(
    scripts: Mapping[int, bytes],
    templates: Sequence[TemplateOrGap],
    problems: Problems,
    cache: FaultCache | None = None,
    *,
    are_checks: bool = False,
) -> None:
    """Check the scripts, which are given by their templates' indexes. Each distinct one is checked once."""
    wanted = {
        index: template
        for index, script in scripts.items()
        if (template := templates[index])
        and _wants_check(script, template)
        and (are_checks or template["format"] == "script")
    }
    if not wanted:
        return
    bash = shutil.which("bash")
    if bash is None:
        problems.warn(("spec", "customTemplates"), "the scripts' syntax is unchecked, as the controller has no bash")
        return
    distinct = list(dict.fromkeys(scripts[index] for index in wanted))
    check = functools.partial(find_faults, bash, distinct)
    faults = dict(zip(distinct, cache(distinct, check) if cache else check()))
    for index, template in wanted.items():
        if fault := faults[scripts[index]]:
            message = f"{fault}; correct it, or set 'checkSyntax: false' if the script is right"
            field = template_field(index, "check") if are_checks else source_field(index, template)
            problems.error(field, message)


def _wants_check(script: bytes, template: DeclaredTemplate) -> bool:
    return template["checkSyntax"] and shell_of(script) is not None and not BINARY.search(script)


def find_faults(bash: str, scripts: list[bytes]) -> Faults:
    """What is wrong with each script. `bash -n` has the last word on any that screening does not clear."""
    # To `eval` a last backslash is a word; to `bash -n` it continues the line.
    small = [script for script in scripts if len(script) <= SCREEN_MAX_BYTES and not script.endswith(b"\\")]
    batches = [small[start : start + SCREEN_BATCH] for start in range(0, len(small), SCREEN_BATCH)]
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        cleared = set().union(*pool.map(lambda batch: screen(bash, batch), batches))
        suspects = [script for script in scripts if script not in cleared]
        faults = dict(zip(suspects, pool.map(lambda script: fault_of(bash, script), suspects)))
    return [faults.get(script) for script in scripts]


def screen(bash: str, scripts: list[bytes]) -> set[bytes]:
    """The scripts that bash parses without any message."""
    answers = _run([bash, *OPTIONS, "-c", SCREEN], b"".join(script + b"\0" for script in scripts)).stdout.split(b"\0")
    return {script for script, answer in zip(scripts, answers) if answer == b"0"}


def fault_of(bash: str, script: bytes) -> str | None:
    """What `bash -n` finds wrong with a script, in words that quote none of it."""
    result = _run([bash, *OPTIONS, "-n"], script)
    complaints = re.findall(
        r"^.*?: line (\d+): (?!warning: )(.*)", result.stderr.decode(errors="replace"), re.MULTILINE
    )
    if not complaints:  # the status alone does not tell: it is 0 after some errors inside [[ ]]
        return "bash cannot parse the script" if result.returncode else None
    line, text = complaints[0]
    reason = REASON.search(text)
    return f"syntax error on line {line} of the script" + (f": {reason[0]}" if reason else "")


def _run(command: list[str], text: bytes) -> subprocess.CompletedProcess[bytes]:
    with tempfile.TemporaryFile() as file:  # bash reads a pipe one byte at a time
        file.write(text)
        file.seek(0)
        return subprocess.run(command, stdin=file, capture_output=True, env=ENVIRONMENT, check=False)
