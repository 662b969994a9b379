"""Turning a tree into plain values as the schema says: our spelling, its types, older fields in their new places."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from typing import Any

from ...module_utils._contract.errors import ProvisionError
from .helm_scalars import as_helm_reads
from .hints import key_hint
from .problems import Field, Problems
from .schema import Kind, Schema, expected
from .tree import Entries, Entry, Node

BOOLEANS = dict.fromkeys(("true", "yes", "y", "on"), True) | dict.fromkeys(("false", "no", "n", "off"), False)


class Normaliser:
    """Reads one input. A value that is empty or refused is left out; in a list, None keeps its place."""

    def __init__(self, origin: str, problems: Problems, kind: Kind = "Environment") -> None:
        self.origin = origin
        self.kind = kind
        self.problems = problems
        self.lines = problems.places.lines
        self.written_as = problems.places.written_as

    def read(self, node: Node, schema: Schema, field: Field) -> Any:
        """Read a value of any type, or report it and return None."""
        value, wanted = node.value, schema["type"]
        if "x-free-form" in schema and isinstance(value, Entries):
            form = schema["x-free-form"]
            return self.helm_values(node, field) if "helm" in form else self.free_form(node, form["text"], field)
        if wanted == "object" and isinstance(value, Entries):
            return self.block(value, schema, field) if "properties" in schema else self.mapping(value, schema, field)
        if wanted == "array" and isinstance(value, list):
            return self.sequence(value, schema, field)
        if wanted == "string":
            return self.text(node, schema, field)
        if wanted == "boolean" and isinstance(value, (str, bool)) and str(value).strip().lower() in BOOLEANS:
            return BOOLEANS[str(value).strip().lower()]
        if wanted == "integer" and isinstance(value, (str, int, float)):
            whole = re.fullmatch(r"\s*([-+]?[0-9]{1,18})(\.0+)?\s*", str(value))
            if whole:
                return int(whole[1])
        has_example = "x-expected" in schema and wanted in ("object", "array")
        advice = "" if has_example else _instead(node, wanted)
        self.problems.error(field, f"must be {expected(schema)}{advice}")
        return None

    def text(self, node: Node, schema: Schema, field: Field) -> str | None:
        """Read a string. Space around one that has a fixed form is dropped."""
        value = node.value
        if type(value) is int:
            return str(value)
        if not isinstance(value, str):
            self.problems.error(field, f"must be {expected(schema)}{_instead(node, 'string')}")
            return None
        if not value.isascii() and re.search("[\ud800-\udfff]", value):
            self.problems.error(field, "must be valid Unicode text")
            return None
        has_form = "enum" in schema or "x-expected" in schema
        return value.strip() if has_form and not schema.get("x-verbatim") else value

    def sequence(self, items: list[Node], schema: Schema, field: Field) -> list[Any] | None:
        """Read a list."""
        if len(items) > schema.get("maxItems", len(items)):
            self.problems.error(field, f"has {len(items):,} entries; the limit is {schema['maxItems']:,}")
            return None
        result: list[Any] = []
        for index, item in enumerate(items):
            self.lines[(*field, index)] = (self.origin, item.line)
            if item.null:
                self.problems.error((*field, index), f"is empty; it must be {expected(schema['items'])}")
                result.append(None)
            else:
                result.append(self.read(item, schema["items"], (*field, index)))
        return result

    def mapping(self, entries: Entries, schema: Schema, field: Field) -> dict[str, Any]:
        """Read a mapping whose keys are the user's, such as `env`. An empty value is an empty string."""
        values = schema["additionalProperties"]
        result = {key: self.read(node, values, (*field, key)) for key, node in self.distinct(entries, {}, field)}
        return {key: value for key, value in result.items() if value is not None}

    def free_form(self, node: Node, text_fields: list[str], field: Field, *, is_text: bool = False) -> Any:
        """Read another program's settings. A value is what it looks like, but stays text below one of `text_fields`."""
        value = node.value
        if isinstance(value, Entries):
            return {
                key: self.free_form(inner, text_fields, (*field, key), is_text=is_text or key in text_fields)
                for key, inner in self.distinct(value, {}, field)
                if not inner.null
            }
        if isinstance(value, list):
            items = (each for each in enumerate(value) if not each[1].null)
            return [self.free_form(item, text_fields, (*field, index), is_text=is_text) for index, item in items]
        text = str(value).lower() if isinstance(value, bool) else str(value)
        return text if is_text else _as_it_looks(text)

    def helm_values(self, node: Node, field: Field) -> Any:
        """Read a chart's values as Helm reads a file of them. Quotes keep text, and `null` removes a default."""
        value = node.value
        if node.null:
            return None
        if isinstance(value, Entries):
            return {key: self.helm_values(inner, (*field, key)) for key, inner in self.distinct(value, {}, field)}
        if isinstance(value, list):
            return [self.helm_values(item, (*field, index)) for index, item in enumerate(value)]
        try:
            if node.bare:
                return as_helm_reads(value)
        except ProvisionError as error:
            self.problems.error(field, str(error))
        is_number = isinstance(value, (int, float)) and math.isfinite(value)
        return value if is_number else str(value)

    def block(self, entries: Entries, schema: Schema, field: Field) -> dict[str, Any]:
        """Read a mapping whose keys are ours."""
        properties = schema["properties"]
        result = {}
        for name, node in self.distinct(entries, {name.lower(): name for name in properties}, field):
            if name not in properties:
                self.unknown(name, schema, field)
            elif not node.empty:
                value = self.read(node, properties[name], (*field, name))
                if value is not None:
                    result[name] = value
        for name in [name for name in result if "x-older" in properties[name]]:
            self.fold(result, name, properties[name]["x-older"], field)
        return result

    def distinct(self, entries: Entries, spellings: dict[str, str], field: Field) -> Iterator[tuple[str, Node]]:
        """Each key once, in our spelling, with its value. This notes where each was written, and reports repeats."""
        seen: dict[str, Entry] = {}
        for entry in entries:
            key = entry.key.value
            if not isinstance(key, str) and type(key) is not int:
                self.problems.error(field, f"each key must be text{_instead(entry.key, 'string')}")
                continue
            name = spellings.get(str(key).lower(), str(key))
            first = seen.setdefault(name, entry)
            if first is not entry and entry.merged:
                continue
            if not entry.value.empty or (*field, name) not in self.lines:  # an empty override leaves the file's value
                self.lines[(*field, name)] = (self.origin, entry.key.line)
                self.written_as.pop((*field, name), None)
            if first is entry:
                yield name, entry.value
            else:
                also = f" (first on line {first.key.line})" if first.key.line else ""
                self.problems.error((*field, name), f"is given twice{also}; keep one")
                self.lines[(*field, name)] = (self.origin, first.key.line)

    def unknown(self, name: str, schema: Schema, field: Field) -> None:
        """Report a key that a block does not have."""
        if not field and name.startswith("x-"):  # the customary home of anchors
            return
        hint = key_hint(name, tuple(part for part in field if isinstance(part, str)), self.kind)
        if schema.get("additionalProperties") is False:
            self.problems.error((*field, name), f"unknown field; {hint}")
        else:
            self.problems.warn((*field, name), f"unknown field, ignored; {hint}")

    def fold(self, block: dict[str, Any], older: str, newer: str, field: Field) -> None:
        """Move an older field's value to its newer place, or report that the two disagree."""
        parent, name = newer.split(".")
        value, target = block.pop(older), block.setdefault(parent, {})
        if name not in target:
            target[name] = value
            self.lines[(*field, parent, name)] = self.lines[(*field, older)]
            self.written_as[(*field, parent, name)] = (*field, older)
        elif target[name].removeprefix("v") != value.removeprefix("v"):
            self.problems.error((*field, older), f"differs from {newer}, which replaces it; keep one")


def _as_it_looks(text: str) -> str | bool | int | float:
    word = text.strip().lower()
    if re.fullmatch(r"[-+]?[0-9]{1,18}(\.[0-9]{1,18})?", word):
        return float(word) if "." in word else int(word)
    return BOOLEANS.get(word, text)


def _instead(node: Node, wanted: str) -> str:
    """What was given instead, and how to correct it. It never quotes the value."""
    value = node.value
    if isinstance(value, Entries):
        cures = {"array": "; start each entry with '- '", "string": "; quote text that holds ': ' or starts with '{'"}
        return f", not a mapping{cures.get(wanted, '')}"
    if isinstance(value, list):
        cures = {"object": "; write 'key: value' lines without '- '", "string": "; quote text that starts with '['"}
        return f", not a list{cures.get(wanted, '')}"
    if wanted == "string":
        kind = "boolean" if isinstance(value, bool) else "float" if isinstance(value, float) else "date or other value"
        return f", but YAML made it a {kind}; quote it to keep it as typed"
    return {"object": " of 'key: value' lines", "array": ", such as [a, b]"}.get(wanted, "")
