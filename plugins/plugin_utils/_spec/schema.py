"""`schemas/environment.json`, the one source of fields, defaults and allowed values."""

from __future__ import annotations

import copy
import functools
import json
import operator
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

Schema = dict[str, Any]
Kind = Literal["Environment", "EnvironmentType"]

SCHEMA_FILE = Path(__file__).parents[3] / "schemas" / "environment.json"


@functools.cache
def _inlined(pointer: str) -> Schema:
    """A part of the schema, with every `$ref` replaced by what it points to. Do not change it: it is shared."""
    root = json.loads(SCHEMA_FILE.read_bytes())

    def find(pointer: str) -> Any:
        return functools.reduce(operator.getitem, pointer.split("/")[1:], root)

    def inline(part: Any, partial: bool) -> Any:
        if not isinstance(part, dict):
            return part
        partial = partial or "x-partial" in part
        left_out = ("$ref", "$defs", "default") if partial else ("$ref", "$defs")
        own = {key: inline(value, partial) for key, value in part.items() if key not in left_out}
        return {**inline(find(part["$ref"]), partial), **own} if "$ref" in part else own

    return dict(inline(find(pointer), False))


def environment_schema() -> Schema:
    """The schema of a whole Environment."""
    return _inlined("#")


def type_schema() -> Schema:
    """The schema of a whole EnvironmentType."""
    return _inlined("#/$defs/environmentType")


def schema_of(kind: Kind) -> Schema:
    """The schema of a document of either kind."""
    return environment_schema() if kind == "Environment" else type_schema()


def spec_schema() -> Schema:
    """The schema of an Environment's `spec`."""
    return dict(environment_schema()["properties"]["spec"])


@functools.cache
def per_host_blocks() -> tuple[str, ...]:
    """The blocks that a host's type may set."""
    return tuple(name for name, block in spec_schema()["properties"].items() if block.get("x-per-host"))


@functools.cache
def default_sources() -> Mapping[str, str]:
    """The default `source` of each block that has one. That source's own block is where a version is pinned."""
    fields = {name: block.get("properties", {}) for name, block in spec_schema()["properties"].items()}
    return {name: each["source"]["default"] for name, each in fields.items() if "source" in each}


def fill_defaults(value: Any, schema: Schema) -> None:
    """Add to a normalised value every default that it lacks, at any depth."""
    if value is None:  # a refused entry of a list
        return
    if "items" in schema:
        for item in value:
            fill_defaults(item, schema["items"])
    for name, field in schema.get("properties", {}).items():
        if name not in value and "default" in field:
            value[name] = copy.copy(field["default"])
        if name in value and field["type"] in ("object", "array"):
            fill_defaults(value[name], field)


def expected(schema: Schema) -> str:
    """What would be right, in words that follow "must be"."""
    if "x-expected" in schema:
        return str(schema["x-expected"])
    if "enum" in schema:
        choices = [str(choice) for choice in schema["enum"]]
        return choices[0] if len(choices) == 1 else f"one of {', '.join(choices)}"
    if "minimum" in schema:
        return f"a whole number, {schema['minimum']} or more"
    words = {"object": "a mapping", "array": "a list", "boolean": "true or false", "integer": "a whole number"}
    return words.get(schema["type"], "text")


def is_url(text: str) -> bool:
    """Whether a text is a URL with a host, and with a usable port if any."""
    try:
        parts = urlsplit(text)
        return bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
