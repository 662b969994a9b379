"""What the API server demands of a CRD's schema, checked without one."""

from __future__ import annotations

import re
from collections.abc import Iterator

from jsonschema import Draft4Validator

from plugins.plugin_utils._spec.schema import Schema

TYPES = ("object", "array", "string", "integer", "number", "boolean")
# Fewer than Kubernetes knows: without `anyOf` and its like, a schema that has all its types is structural.
KEYWORDS = {
    *("type", "description", "default", "enum", "pattern", "format", "minimum", "maximum", "maxItems", "required"),
    *("properties", "items", "additionalProperties", "x-kubernetes-validations"),
    *("x-kubernetes-preserve-unknown-fields", "x-kubernetes-int-or-string"),
}
# An escape, a character class, the start of a special group, a counted repeat, or a possessive one.
TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?.|\{[0-9,]+\}\+?|[*+?]\+")
MAX_REPEAT = 1000


def faults(root: Schema, place: str) -> list[str]:
    """All that the API server would refuse in a version's schema, which the messages call `place`."""
    found = list(_faults(root, place))
    if root.get("type") != "object":
        found.append(f"{place}: the root must be an object")
    metadata = root.get("properties", {}).get("metadata", {})
    if set(metadata) - {"type", "properties"} or set(metadata.get("properties", ())) - {"name", "generateName"}:
        found.append(f"{place}.metadata: only name and generateName may be described")
    return found


def _faults(schema: Schema, place: str) -> Iterator[str]:
    yield from (f"{place}: {fault}" for fault in _own_faults(schema))
    for name, field in schema.get("properties", {}).items():
        yield from _faults(field, f"{place}.{name}")
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            yield from _faults(schema[key], f"{place}[]")


def _own_faults(schema: Schema) -> Iterator[str]:
    yield from (f"{keyword} is not allowed" for keyword in sorted(set(schema) - KEYWORDS))
    if schema.get("x-kubernetes-int-or-string") and "type" not in schema:
        return
    if schema.get("type") not in TYPES:
        yield "needs exactly one type"
        return
    if (schema["type"] == "array") != isinstance(schema.get("items"), dict):
        yield "an array, and nothing else, needs one schema as its items"
    if "properties" in schema and "additionalProperties" in schema:
        yield "properties and additionalProperties exclude each other"
    yield from (
        f"requires {name}, which it lacks"
        for name in schema.get("required", ())
        if name not in schema.get("properties", ())
    )
    yield from (
        f"Go's RE2 does not take {token}" for token in TOKEN.findall(schema.get("pattern", "")) if not _is_re2(token)
    )
    if "default" in schema:
        default = schema["default"]
        pruned = "properties" in schema and isinstance(default, dict) and set(default) - set(schema["properties"])
        if pruned or not Draft4Validator(schema).is_valid(default):
            yield "its default does not fit it"


def _is_re2(token: str) -> bool:
    if token[0] in "\\[":
        return not any(each in "123456789ZuUN" for each in re.findall(r"\\(.)", token))
    if token[0] == "(":
        return token == "(?:"
    if token.endswith("+") or token.startswith("{,"):
        return False
    return all(int(count) <= MAX_REPEAT for count in re.findall("[0-9]+", token))
