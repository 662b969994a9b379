"""A folder of manifests as one manifest."""

from __future__ import annotations

import json
import stat
from pathlib import Path
from typing import Callable

from ...module_utils._contract.errors import ProvisionError
from .files import read_file
from .manifests import objects_in
from .script_bytes import MAX_SCRIPT_BYTES, without_windows_marks
from .template_files import entries_at

SUFFIXES = (".yaml", ".yml", ".json")


def read_manifest_folder(folder: Path, warn: Callable[[str], None]) -> bytes:
    """Join the files that `kubectl apply -f FOLDER` would read, in the order of their names."""
    joined = b""
    for entry in entries_at(folder)[1:]:
        parts, path = entry.name.split("/")[1:], Path(entry.source)
        is_hidden = any(part.startswith(".") for part in parts)
        if is_hidden or stat.S_ISDIR(entry.mode) or path.suffix.lower() not in SUFFIXES:
            continue
        if len(parts) > 1:
            warn(f"the folder {parts[0]} in it is left out, as kubectl would leave it; give it a template of its own")
        elif len(joined) <= MAX_SCRIPT_BYTES:
            joined += b"---\n" + _document(path) + b"\n"
    if not joined:
        raise ProvisionError(f"{folder} has no file that ends in {', '.join(SUFFIXES)}")
    return joined


def _document(path: Path) -> bytes:
    """One file's text, checked by itself so that a message can name it."""
    text = without_windows_marks(read_file(path, MAX_SCRIPT_BYTES))
    if len(text) > MAX_SCRIPT_BYTES:  # which the caller refuses
        return text
    objects_in(text, str(path))
    is_json = path.suffix.lower() == ".json"
    try:
        if is_json:  # with tabs, or with some escapes, it would not be YAML
            return json.dumps(json.loads(text), ensure_ascii=False).encode()
        return text.decode().encode()
    except ValueError:
        form = "JSON" if is_json else "YAML"
        raise ProvisionError(f"{path} cannot be read as {form} in UTF-8; save it in that form") from None
