"""From a script's bytes as stored to the bytes that run."""

from __future__ import annotations

import codecs
import hashlib

from ...module_utils._contract.errors import ProvisionError
from .declared import SOURCES, DeclaredTemplate, template_field
from .manifests import objects_of
from .problems import Field, Problems

MAX_SCRIPT_BYTES = 10 << 20
CHECKSUM_CURE = "if the content is right, update the checksum"
FOLDER_HAS_NO_CHECKSUM = "is a folder, which has no checksum; remove the template's checksum"


def source_field(index: int, template: DeclaredTemplate) -> Field:
    """The field that says where a template's script is."""
    return template_field(index, next(name for name in SOURCES if name in template))


def accept_script(stored: bytes, index: int, template: DeclaredTemplate, problems: Problems) -> bytes | None:
    """Check a script's size, checksum and encoding. Return the bytes to run, or None after an error."""
    field = source_field(index, template)
    if len(stored) > MAX_SCRIPT_BYTES:
        cure = "send large data in `files`" if template["format"] == "script" else "split it into several templates"
        problems.error(field, f"the script is larger than the limit of {MAX_SCRIPT_BYTES >> 20} MiB; {cure}")
    elif "checksum" in template and template["checksum"].lower() != checksum_of(stored):
        message = f"does not match: expected {template['checksum']}, but the {field[-1]} has {checksum_of(stored)}"
        problems.error(template_field(index, "checksum"), f"{message}; {CHECKSUM_CURE}")
    elif stored.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        problems.error(field, "the script is saved as UTF-16, which no interpreter reads; save it as UTF-8")
    else:
        script = without_windows_marks(stored)
        try:
            if template["format"] == "manifest":
                objects_of(script)
            return script
        except ProvisionError as error:
            problems.error(field, str(error))
    return None


def checksum_of(stored: bytes) -> str:
    """The checksum of some bytes, as a spec writes it."""
    return f"sha256:{hashlib.sha256(stored).hexdigest()}"


def without_windows_marks(script: bytes) -> bytes:
    """A script without a byte order mark and without Windows' line ends.

    The first line's end tells a Windows file from a script that holds a CRLF on purpose.
    """
    script = script.removeprefix(codecs.BOM_UTF8)
    first_line = script[: script.find(b"\n") + 1]
    return script.replace(b"\r\n", b"\n") if first_line.endswith(b"\r\n") else script
