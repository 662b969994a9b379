"""The words for a field's value and default, which the field reference and the roles' documentation share."""

from __future__ import annotations

import json

from plugins.plugin_utils._spec.schema import Schema, expected

UNUSED = "This field has no effect."  # how the description of such a field begins


def is_unused(field: Schema) -> bool:
    """Whether a field is accepted only because Holodeck's files may have it."""
    return str(field["description"]).startswith(UNUSED)


def inner_block(field: Schema, place: str) -> tuple[Schema, str]:
    """The schema that has a field's own fields, if there are any, and the prefix of their paths."""
    return (field["items"], f"{place}[].") if "items" in field else (field, f"{place}.")


def value_of(field: Schema) -> str:
    """What a field takes, such as "true or false". Literal text stands between backquotes."""
    if "enum" in field:
        *others, last = (f"`{choice}`" for choice in field["enum"])
        return f"{', '.join(others)} or {last}" if others else last
    if "items" in field:
        return f"a list, in which each entry is {value_of(field['items'])}"
    if isinstance(values := field.get("additionalProperties"), dict):
        return f"a mapping, in which each value is {value_of(values)}"
    if "maximum" in field and "x-expected" not in field and field["maximum"] < 2**31 - 1:  # which is no real limit
        return f"a whole number from {field['minimum']} to {field['maximum']:,}"
    return expected(field)


def default_of(block: Schema, name: str) -> str:
    """Say that a block's field is required, or what its default is. An empty default is not worth saying."""
    if name in block.get("required", ()):
        return "required"
    default = block["properties"][name].get("default", {})
    if default in ({}, []):
        return ""
    return f"default `{default if isinstance(default, str) else json.dumps(default)}`"


def in_brackets(*facts: str) -> str:
    """The facts about a field that follow its name."""
    return f"({'; '.join(filter(None, facts))})"
