"""JSON Schema about a mapping's fields as the reader sees them: in any letter case, and absent when empty."""

from __future__ import annotations

from plugins.plugin_utils._spec.schema import Schema


def any_case(word: str) -> str:
    """A pattern that matches a word in any letter case. JSON Schema's patterns have no flag for that."""
    return "".join(f"[{letter.upper()}{letter.lower()}]" if letter.isalpha() else letter for letter in word)


def has(name: str, value: Schema) -> Schema:
    """Holds for a mapping whose field `name` is there and fits `value`."""
    return {"not": {"patternProperties": {f"^{any_case(name)}$": {"not": value}}}}


def given(name: str) -> Schema:
    """Holds for a mapping whose field `name` is there and is not empty."""
    return {"not": {"patternProperties": {f"^{any_case(name)}$": {"enum": [None, ""]}}}}


def equals(name: str, *values: object) -> Schema:
    """Holds for a mapping whose field `name` has one of these values."""
    return has(name, {"enum": list(values)})
