"""The JSON Schema for editors. Ours describes normalised values; an editor sees what YAML makes of the typed text."""

from __future__ import annotations

import json
import re

from plugins.plugin_utils._spec.normalise import BOOLEANS
from plugins.plugin_utils._spec.schema import Schema, expected

from .keys import any_case, equals, given
from .rules import RULES

KEPT = ("description", "default", "minimum", "maximum", "maxItems")
# Where text is wanted, the reader takes these as typed. Each is allowed where one of its examples would be.
TYPED_AS = {"number": ("0", "1", "1.30"), "boolean": ("true",), "null": ("",)}


def editor_schema(environment: Schema, environment_type: Schema) -> Schema:
    """One schema for both kinds.

    It is of draft 7, which editors know best. `errorMessage` and `patternErrorMessage` are their extensions.
    """
    definitions = _Definitions()
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Environment or EnvironmentType",
        "if": equals("kind", environment_type["title"]),
        "else": definitions.add(environment, environment["title"]),
        "then": definitions.add(environment_type, environment_type["title"]),
        "definitions": dict(sorted(definitions.by_name.items())),
    }


class _Definitions:
    """Equal parts are written once, under the name of their first place."""

    def __init__(self) -> None:
        self.by_name: dict[str, Schema] = {}
        self._names: dict[str, str] = {}

    def add(self, schema: Schema, place: str, *, optional: bool = False) -> Schema:
        """A reference to the editor's form of `schema`. An `optional` value may be empty."""
        result = {key: schema[key] for key in KEPT if key in schema}
        if schema["type"] in ("object", "array"):
            result["type"] = [schema["type"], "null"] if optional else schema["type"]
            result.update(self._contents(schema, place))
        else:
            result.update(_scalar(schema, optional))
        name = self._names.setdefault(json.dumps(result), place.replace("[]", ".entry"))
        self.by_name[name] = result
        return {"$ref": f"#/definitions/{name}"}

    def _contents(self, schema: Schema, place: str) -> Schema:
        if "items" in schema:
            return {"items": self.add(schema["items"], f"{place}[]")}
        if "x-free-form" in schema:
            return {}
        if "properties" not in schema:
            names = schema.get("propertyNames")
            keys = {"propertyNames": _pattern({**names, "x-verbatim": True})} if names else {}
            return {**keys, "additionalProperties": self.add(schema["additionalProperties"], f"{place}[]")}
        fields = {
            name: self.add(field, f"{place}.{name}", optional=True) for name, field in schema["properties"].items()
        }
        result: Schema = {
            "properties": fields,
            "patternProperties": {f"^{any_case(name)}$": field for name, field in fields.items()},
        }
        if schema.get("additionalProperties") is False:
            result["additionalProperties"] = False
        checks = [{**given(name), "errorMessage": f"{name} is missing"} for name in schema.get("required", ())]
        checks += [{**rule.json, "errorMessage": rule.message} for rule in RULES.get(place, ())]
        return {**result, "if": {"type": "object"}, "then": {"allOf": checks}} if checks else result


def _scalar(schema: Schema, optional: bool) -> Schema:
    if "enum" in schema:
        quoted = [str(choice) for choice in schema["enum"] if not isinstance(choice, str)]
        return {"enum": [*schema["enum"], *quoted, *([None, ""] if optional else [])]}
    if schema["type"] == "string":
        fitting = [
            name
            for name, examples in TYPED_AS.items()
            if any(re.search(schema.get("pattern", ""), each) or (optional and not each) for each in examples)
        ]
        return {"type": ["string", *fitting], **_pattern(schema, optional)}
    if schema["type"] == "boolean":
        as_text = "|".join(map(any_case, BOOLEANS))
    else:
        as_text = (r"\+?" if schema.get("minimum", -1) >= 0 else "[-+]?") + r"[0-9]+(\.0+)?"
    types = [schema["type"], "string", *(["null"] if optional else [])]
    return {"type": types, **_pattern({**schema, "pattern": f"^{as_text}$"}, optional)}


def _pattern(schema: Schema, optional: bool = False) -> Schema:
    if "pattern" not in schema:
        return {}
    space = "" if schema.get("x-verbatim") else r"\s*"
    inner = schema["pattern"].removeprefix("^").removesuffix("$")
    return {
        "pattern": f"^({space}({inner}){space}){'?' if optional else ''}$",
        "patternErrorMessage": f"must be {expected(schema)}",
    }
