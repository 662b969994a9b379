"""Those of the reader's rules between fields that editors and the API server can check as well."""

from __future__ import annotations

from typing import NamedTuple

from plugins.plugin_utils._spec.declared import SOURCES
from plugins.plugin_utils._spec.schema import Schema

from .keys import equals, given, has


class Rule(NamedTuple):
    """One rule, in the language of each of those who check it."""

    message: str
    cel: str  # for the API server
    json: Schema  # for editors


TEMPLATE = [
    Rule(
        "needs exactly one of inline, file, url and helm",
        " + ".join(f"(has(self.{source}) ? 1 : 0)" for source in SOURCES) + " == 1",
        {"oneOf": [given(source) for source in SOURCES]},
    ),
    Rule(
        "authorizationSecret is only for a url or a chart",
        "!has(self.authorizationSecret) || has(self.url) || has(self.helm)",
        {"if": given("authorizationSecret"), "then": {"anyOf": [given("url"), given("helm")]}},
    ),
    Rule(
        "a manifest's phase must be post-kubernetes or post-install",
        "self.format != 'manifest' || self.phase in ['post-kubernetes', 'post-install']",
        {
            "if": equals("format", "manifest"),
            "then": {"not": equals("phase", "pre-install", "post-runtime", "post-toolkit")},
        },
    ),
]
STACKED_ETCD = Rule(
    "external etcd is not supported; use stacked",
    "!has(self.etcdTopology) || self.etcdTopology != 'external'",
    {"not": equals("etcdTopology", "external")},
)
THREE_CONTROL_PLANES = Rule(
    "highAvailability needs at least 3 control planes",
    "!has(self.controlPlane) || !has(self.controlPlane.count) || self.controlPlane.count >= 3"
    " || !has(self.highAvailability) || !self.highAvailability.enabled",
    {"not": {"allOf": [has("highAvailability", equals("enabled", True)), has("controlPlane", equals("count", 1))]}},
)
RESERVED_NAMES = Rule(
    "the names any and system are reserved",
    "!(self.metadata.name in ['any', 'system'])",
    {"not": has("metadata", equals("name", "any", "system"))},
)


def _needs(block: str, source: str, field: str) -> Rule:
    """The rule that a `source` needs a field. An Environment with a type is exempt, as the type may give the field."""
    own = f"self.{block}"
    return Rule(
        f"{block}.source is {source}, which needs {source}.{field}",
        f"has(self.type) || {own}.source != '{source}' || (has({own}.{source}) && has({own}.{source}.{field}))",
        {
            "if": has(block, equals("source", source)),
            "then": {"anyOf": [given("type"), has(block, has(source, given(field)))]},
        },
    )


# By the place that they hold for. `[]` is each entry of a list.
RULES = {
    "Environment.spec": [
        _needs("nvidiaDriver", "runfile", "url"),
        *(
            _needs(block, "git", "ref")
            for block in ("nvidiaDriver", "containerRuntime", "nvidiaContainerToolkit", "kubernetes")
        ),
    ],
    "Environment.spec.cluster": [THREE_CONTROL_PLANES],
    "Environment.spec.cluster.highAvailability": [STACKED_ETCD],
    "Environment.spec.customTemplates[]": TEMPLATE,
    "EnvironmentType": [RESERVED_NAMES],
    "EnvironmentType.spec.initializers[]": TEMPLATE,
}
