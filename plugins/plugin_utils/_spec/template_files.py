"""Listing a template's `files`, and refusing those that could not arrive as they are."""

from __future__ import annotations

import functools
import itertools
import os
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import urlsplit

from ...module_utils._contract.errors import ProvisionError
from .declared import DeclaredTemplate, TemplateOrGap, template_field
from .files import find_file_or_folder, read_file
from .problems import Field, Problems

MAX_ENTRIES = 10_000  # files, folders and links of one template
MAX_FILES_BYTES = 2 << 30


class FileEntry(NamedTuple):
    """One file, folder or link."""

    name: str  # its path below `$GPUDECK_FILES`
    source: str  # its path on the controller
    mode: int  # with its kind
    size: int
    modified: int
    link: str = ""  # where a link leads, from its own folder


def list_template_files(
    templates: Sequence[TemplateOrGap], folders: Sequence[Path], problems: Problems
) -> dict[int, list[FileEntry]]:
    """The entries of each template that has `files`, by its index. No file is read, but for a script's first line."""
    listed = functools.cache(lambda name: entries_at(find_file_or_folder(name, folders)))
    found = {}
    for index, template in enumerate(templates):
        if not template or not template.get("files"):
            continue
        field = template_field(index, "files")
        by_name: dict[str, list[FileEntry]] = {}
        for place, written in enumerate(template["files"]):
            try:
                if written is not None:  # a refused one
                    _add(listed(written), by_name)
            except ProvisionError as error:
                problems.error((*field, place), str(error))
        found[index] = [entry for name in sorted(by_name) for entry in by_name[name]]
        _check_together(template, found[index], folders, field, problems)
    return found


def script_name(template: DeclaredTemplate) -> str:
    """The name that a template's script has among its files."""
    name = PurePosixPath(template.get("file") or urlsplit(template.get("url", "")).path).name
    return name if name not in ("", "..") else "script"


def entries_at(path: Path, left_out: str = "") -> list[FileEntry]:
    """A file or a folder under its own name, with all in it that is not named `left_out`. Raise if that is too much."""
    name = Path(os.path.abspath(path)).name
    if not name:
        raise ProvisionError(f"{path} is the root folder, which cannot be sent; name a folder in it")
    try:
        entries = list(itertools.islice(_walk(path.resolve(), name, path.resolve(), left_out), MAX_ENTRIES + 1))
    except OSError as error:
        raise ProvisionError(f"{error.filename} cannot be read: {error.strerror}") from None
    _require_within_limits(entries)
    return entries


def _walk(path: Path, name: str, top: Path, left_out: str) -> Iterator[FileEntry]:
    status = path.lstat()
    if stat.S_ISLNK(status.st_mode):
        target = Path(os.path.realpath(path))
        if not target.is_relative_to(top):
            raise ProvisionError(f"{path} is a link that leads out of {top}; copy what it leads to, or name that too")
        if not os.path.exists(target):
            raise ProvisionError(f"{path} is a link that leads nowhere; correct or remove it")
        yield FileEntry(name, str(path), stat.S_IFLNK | 0o777, 0, 0, os.path.relpath(target, path.parent))
    elif stat.S_ISDIR(status.st_mode):
        yield FileEntry(name, str(path), stat.S_IFDIR | status.st_mode & 0o777, 0, 0)
        for inner in sorted(set(os.listdir(path)) - {left_out}):
            yield from _walk(path / inner, f"{name}/{inner}", top, left_out)
    elif not stat.S_ISREG(status.st_mode):
        raise ProvisionError(f"{path} is neither a regular file nor a folder; move it away")
    elif not os.access(path, os.R_OK):
        raise ProvisionError(f"{path} cannot be read: permission denied")
    else:
        yield FileEntry(name, str(path), stat.S_IFREG | status.st_mode & 0o777, status.st_size, status.st_mtime_ns)


def _add(entries: list[FileEntry], by_name: dict[str, list[FileEntry]]) -> None:
    top = entries[0]
    if (other := by_name.setdefault(top.name, entries)[0]).source != top.source:
        raise ProvisionError(f"has the same name as {other.source}; rename one, or list a folder that holds both")


def _require_within_limits(entries: list[FileEntry]) -> None:
    if len(entries) > MAX_ENTRIES:
        raise ProvisionError(f"has more files and folders than the limit of {MAX_ENTRIES:,}; pack them in an archive")
    if sum(entry.size for entry in entries) > MAX_FILES_BYTES:
        raise ProvisionError(f"is larger than the limit of {MAX_FILES_BYTES >> 30} GiB; let the script download it")


def _check_together(
    template: DeclaredTemplate, entries: list[FileEntry], folders: Sequence[Path], field: Field, problems: Problems
) -> None:
    """Check what only all of a template's files, and its script, can tell."""
    try:
        _require_within_limits(entries)
        for entry in entries:
            if entry.name == script_name(template):
                own = "file" in template and find_file_or_folder(template["file"], folders).samefile(entry.source)
                if not own:
                    raise ProvisionError(f"{entry.source} has the name that the script gets on the host; rename it")
            elif entry.name.endswith(".sh") and entry.size and _has_windows_line_ends(Path(entry.source)):
                problems.warn(field, f"{entry.source} has Windows' line ends, which no shell reads; save it with LF")
    except ProvisionError as error:
        problems.error(field, str(error))


def _has_windows_line_ends(path: Path) -> bool:
    return read_file(path, 1000).partition(b"\n")[0].endswith(b"\r")
