"""A copy of the host's own sources for apt, without the entries for which apt would refuse the whole list."""

from __future__ import annotations

import re
from pathlib import Path

from .commands import host_and_path
from .system import System


class CopiedSources:
    """Each entry is a file of its own in `folder`, so that one which apt complains of can be left out."""

    def __init__(self, system: System, folder: Path, vendor: str) -> None:
        """Copy all but the entries for `vendor`, which apt would refuse beside ours for their other key."""
        self._origins: dict[Path, Path] = {}
        arch = vendor.rpartition("/")[2]
        own = [system.path("/etc/apt/sources.list"), *sorted(system.path("/etc/apt/sources.list.d").glob("*"))]
        for path in own:
            for entry in _entries(path):
                if not vendor or vendor not in entry.replace("$(ARCH)", arch):
                    copy = folder / f"{len(self._origins):04}{path.suffix}"
                    copy.write_text(f"{entry}\n")
                    self._origins[copy] = Path("/", path.relative_to(system.root))

    def leave_out(self, complaint: str) -> str | None:
        """Drop the entry that keeps apt from reading the list, and return a warning. None if no entry is to blame."""
        if "The list of sources could not be read" not in complaint:
            return None
        copies = list(filter(Path.exists, self._origins))
        if malformed := [copy for copy in copies if str(copy) in complaint]:
            malformed[0].unlink()
            return f"apt cannot read an entry of {self._origins[malformed[0]]}. It was skipped; fix or remove it."
        conflict = re.search(r"Conflicting values set for option (\S+) regarding source (\S+) ([^\s:]*)", complaint)
        if not conflict:
            return None
        option, place, suite = conflict[1], host_and_path(conflict[2]), conflict[3].strip("./")
        texts = {copy: copy.read_text() for copy in copies}
        rivals = [copy for copy, text in texts.items() if place in text and (not suite or suite in text.split())]
        if len(rivals) < 2:
            return None
        rivals[-1].unlink()
        first, last = self._origins[rivals[0]], self._origins[rivals[-1]]
        return f"{first} and {last} disagree on {option} for {place}. The later entry was skipped; remove one."


def _entries(path: Path) -> list[str]:
    """The lines of a .list file, or the paragraphs of a .sources file, without comments."""
    if path.suffix not in (".list", ".sources") or not path.is_file():
        return []
    text = re.sub(r"(?m)^#.*\n?", "", path.read_text(errors="replace"))
    return [entry for entry in re.split(r"\n\n+" if path.suffix == ".sources" else "\n", text) if entry.strip()]
