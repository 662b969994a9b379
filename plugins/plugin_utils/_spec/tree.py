"""Input before it has a meaning: what a YAML file and Ansible data are both turned into."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .problems import SpecError

MAX_BYTES = 16 << 20
MAX_DEPTH = 64
TOO_LARGE = f"is larger than the limit of {MAX_BYTES >> 20} MiB"
TOO_DEEP = f"is nested deeper than the limit of {MAX_DEPTH} levels"


class Node(NamedTuple):
    """One value, with the line that it was written on.

    A scalar from a file is always its text as typed, since only the schema knows whether `1.30` is a number.
    """

    value: Any  # Entries, a list of Nodes, or a scalar
    line: int = 0
    null: bool = False  # YAML's `null`, `~` or nothing at all, unquoted; or None
    bare: bool = False  # a file has it without quotes

    @property
    def empty(self) -> bool:
        """Whether it counts as not given."""
        return self.null or self.value == ""

    @property
    def entries(self) -> tuple[Entry, ...]:
        """The entries of a mapping. Any other value has none."""
        return self.value if isinstance(self.value, Entries) else ()

    def value_at(self, *keys: str) -> Any:
        """The value that these keys lead to through nested mappings, or None if it is missing or null."""
        node = self
        for key in keys:
            node = next((entry.value for entry in node.entries if entry.key.value == key), Node(None))
        return None if node.null else node.value


class Entry(NamedTuple):
    """One key of a mapping, and its value."""

    key: Node
    value: Node
    merged: bool = False  # came through `<<`, and so gives way to an earlier entry


class Entries(tuple[Entry, ...]):
    """A mapping, with any repeated keys still in it."""


def from_data(data: Any, origin: str) -> Node:
    """The tree of Ansible data, whose strings and containers may be subclasses, lazy or encrypted."""
    size = 0

    def convert(value: Any, depth: int) -> Node:
        nonlocal size
        value = _builtin(value)
        size += 1 + (len(value) if isinstance(value, str) else 1)
        if size > MAX_BYTES:
            raise SpecError(f"{origin or 'the input'}: {TOO_LARGE}")
        if isinstance(value, (str, bytes)) or not isinstance(value, (Mapping, Sequence)):
            return Node("", null=True) if value is None else Node(value)
        if depth > MAX_DEPTH:
            raise SpecError(f"{origin or 'the input'}: {TOO_DEEP}")
        if isinstance(value, Mapping):
            return Node(Entries(Entry(convert(k, depth + 1), convert(v, depth + 1)) for k, v in value.items()))
        return Node([convert(item, depth + 1) for item in value])

    return convert(data, 1)


def _builtin(value: Any) -> Any:
    """A scalar as one of Python's own types. Anything else stays as it is."""
    if type(value).__name__ in ("AnsibleVaultEncryptedUnicode", "EncryptedString") or isinstance(value, os.PathLike):
        value = str(value)
    if isinstance(value, str):
        return str.__str__(value)  # `str(value)` keeps some of Ansible's subclasses
    return int(value) if isinstance(value, int) and not isinstance(value, bool) else value
