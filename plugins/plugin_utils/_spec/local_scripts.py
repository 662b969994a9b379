"""The scripts that need no network: `inline`, `file` and `check`."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from pathlib import Path

from ...module_utils._contract.errors import ProvisionError
from .declared import DeclaredTemplate, TemplateOrGap
from .files import find_file, find_file_or_folder, read_file
from .manifest_folder import read_manifest_folder
from .problems import Problems
from .script_bytes import FOLDER_HAS_NO_CHECKSUM, MAX_SCRIPT_BYTES, accept_script, source_field, without_windows_marks
from .syntax import check_syntax


def read_local_scripts(
    templates: Sequence[TemplateOrGap], folders: Sequence[Path], problems: Problems
) -> dict[int, bytes]:
    """Read, verify and syntax-check each `inline` and `file`. Return the bytes to run, by the template's index."""

    @functools.cache
    def read(name: str) -> bytes:
        return read_file(find_file(name, folders), MAX_SCRIPT_BYTES)

    def stored_bytes(index: int, template: DeclaredTemplate) -> bytes:
        if "inline" in template:
            return template["inline"].encode()
        if template["format"] != "manifest" or not (path := find_file_or_folder(template["file"], folders)).is_dir():
            return read(template["file"])
        if "checksum" in template:
            raise ProvisionError(FOLDER_HAS_NO_CHECKSUM)
        return read_manifest_folder(path, functools.partial(problems.warn, source_field(index, template)))

    scripts: dict[int, bytes] = {}
    for index, template in enumerate(templates):
        if template is None or not ("inline" in template or "file" in template):
            continue
        try:
            stored = stored_bytes(index, template)
        except ProvisionError as error:
            problems.error(source_field(index, template), str(error))
            continue
        if (script := accept_script(stored, index, template, problems)) is not None:
            scripts[index] = script
    check_syntax(scripts, templates, problems)
    return scripts


def accept_checks(templates: Sequence[TemplateOrGap], problems: Problems) -> None:
    """Give each `check` the line ends that a script gets, and check its syntax."""
    checks = {}
    for index, template in enumerate(templates):
        if template and "check" in template:
            checks[index] = without_windows_marks(template["check"].encode())
            template["check"] = checks[index].decode()
    check_syntax(checks, templates, problems, are_checks=True)
