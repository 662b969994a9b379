"""A kind's schema, as a CustomResourceDefinition."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass

from plugins.plugin_utils._spec.schema import Schema

from .errors import GeneratorError
from .rules import RULES
from .status import STATUS
from .structural import faults

GROUP = "provision.gpudeck"
STORED = "v1alpha1"
HASH = f"{GROUP}/spec-hash"
KEPT = ("type", "description", "default", "enum", "pattern", "format", "minimum", "maximum", "maxItems", "required")
COLUMN_TYPES = ("string", "integer", "number", "boolean", "date")


@dataclass(frozen=True)
class Version:
    """One version of a kind, with all that its CRD needs to know."""

    name: str
    stored: bool
    scope: str
    names: Schema
    schema: Schema
    columns: list[Schema]


def versions_of(schema: Schema, columns: list[Schema]) -> list[Version]:
    """A kind's versions: one for each `apiVersion` in our group. `columns` come from its file in views/."""
    kind = schema["title"]
    singular = kind.lower()
    names = {"kind": kind, "listKind": f"{kind}List", "singular": singular, "plural": f"{singular}s"}
    root = _convert(schema, kind)
    # Kubernetes has its own schema for these three. Only a name may be narrowed.
    name = schema["properties"]["metadata"]["properties"]["name"]
    narrowed = {"properties": {"name": {"type": "string", "pattern": name["pattern"]}}} if "pattern" in name else {}
    root["properties"].update(
        apiVersion={"type": "string"},
        kind={"type": "string"},
        metadata={"type": "object", **narrowed},
        status=STATUS[kind],
    )
    printed = [_column(column) for column in columns if column["path"] != ".metadata.name"]
    offered = [each.partition("/") for each in schema["properties"]["apiVersion"]["enum"]]
    return [
        Version(each, each == STORED, "Cluster", names, root, printed) for group, _, each in offered if group == GROUP
    ]


def definition(versions: Sequence[Version]) -> Schema:
    """The CRD that serves these versions. Raise if the API server would refuse it."""
    _check(versions)
    spec = {
        "group": GROUP,
        "scope": versions[0].scope,
        "names": versions[0].names,
        "versions": [
            {
                "name": version.name,
                "served": True,
                "storage": version.stored,
                "schema": {"openAPIV3Schema": version.schema},
                "subresources": {"status": {}},
                "additionalPrinterColumns": version.columns,
            }
            for version in sorted(versions, key=lambda version: version.name)
        ],
    }
    digest = hashlib.sha256(json.dumps(spec, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{versions[0].names['plural']}.{GROUP}", "annotations": {HASH: f"sha256:{digest}"}},
        "spec": spec,
    }


def _check(versions: Sequence[Version]) -> None:
    if not versions:
        raise GeneratorError(f"A kind has no version in the group {GROUP}.")
    first, problems = versions[0], []
    for version in versions:
        for aspect in ("scope", "names"):
            if getattr(version, aspect) != getattr(first, aspect):
                problems.append(f"{version.name} and {first.name} differ in {aspect}")
        problems += faults(version.schema, version.name)
        for column in version.columns:
            if column["type"] not in COLUMN_TYPES or not column["jsonPath"].startswith("."):
                problems.append(
                    f"column {column['name']} needs a path from '.' and a type of {', '.join(COLUMN_TYPES)}"
                )
    if len({version.name for version in versions}) < len(versions):
        problems.append("two versions have the same name")
    if (stored := sum(version.stored for version in versions)) != 1:
        problems.append(f"exactly one version must be stored, not {stored}")
    if problems:
        raise GeneratorError("\n".join(f"{first.names['kind']}: {problem}" for problem in problems))


def _convert(schema: Schema, place: str) -> Schema:
    """Turn a part of our schema into a CRD's.

    It leaves out what a CRD cannot say (the form of a mapping's keys), or says by itself (no unknown fields).
    """
    result = {key: value for key, value in schema.items() if key in KEPT}
    if result.get("format") == "uri":  # Go refuses URLs that we fetch, such as one with a bare "%"
        del result["format"]
    if "x-free-form" in schema:
        result["x-kubernetes-preserve-unknown-fields"] = True
    if "x-or-number" in schema:
        del result["type"]
        result["x-kubernetes-int-or-string"] = True
    if "properties" in schema:
        result["properties"] = {
            name: _convert(field, f"{place}.{name}") for name, field in schema["properties"].items()
        }
    for key in ("items", "additionalProperties"):
        if schema.get(key):
            result[key] = _convert(schema[key], f"{place}[]")
    if place in RULES:
        result["x-kubernetes-validations"] = [{"rule": rule.cel, "message": rule.message} for rule in RULES[place]]
    return result


def _column(column: Schema) -> Schema:
    optional = {key: column[key] for key in ("priority", "description") if column.get(key)}
    return {"name": column["name"], "type": column["type"], "jsonPath": column["path"], **optional}
