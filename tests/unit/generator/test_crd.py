import json
import re
from dataclasses import replace

import pytest

from generator.crd import HASH, definition, versions_of
from generator.errors import GeneratorError
from generator.rules import RULES
from plugins.plugin_utils._spec.schema import environment_schema, type_schema

COLUMNS = [
    {"name": "Name", "type": "string", "path": ".metadata.name", "priority": 0},
    {"name": "Nodes", "type": "integer", "path": ".status.nodes", "priority": 1, "sort": "ascending"},
]
(FIRST,) = versions_of(environment_schema(), COLUMNS)
(TYPE,) = versions_of(type_schema(), [])
SECOND = replace(FIRST, name="v1beta1", stored=False)
TEXT = {"type": "string"}


def with_field(name, field):
    return [replace(FIRST, schema={"type": "object", "properties": {name: field}})]


def test_columns_lose_the_name_and_what_kubectl_cannot_show():
    (version,) = definition([FIRST])["spec"]["versions"]
    assert version["additionalPrinterColumns"] == [
        {"name": "Nodes", "type": "integer", "jsonPath": ".status.nodes", "priority": 1}
    ]


def test_nothing_below_a_types_defaults_has_a_default():
    fields = TYPE.schema["properties"]["spec"]["properties"]
    assert '"default":' not in json.dumps(fields["defaults"])
    assert fields["initializers"]["items"]["properties"]["phase"]["default"] == "post-install"


def test_every_rule_finds_its_place():
    assert json.dumps([FIRST.schema, TYPE.schema]).count('"x-kubernetes-validations"') == len(RULES)


def test_a_template_may_have_any_source_that_the_reader_takes():
    template = FIRST.schema["properties"]["spec"]["properties"]["customTemplates"]["items"]
    one_source = template["x-kubernetes-validations"][0]["rule"]
    assert re.findall(r"has\(self\.(\w+)\)", one_source) == ["inline", "file", "url", "helm"]


def test_the_hash_follows_the_spec_and_not_its_order():
    def digest(*versions):
        return definition(versions)["metadata"]["annotations"][HASH]

    reordered = replace(FIRST, schema=dict(reversed(FIRST.schema.items())))
    assert digest(FIRST, SECOND) == digest(SECOND, reordered)
    assert len({digest(FIRST), digest(FIRST, SECOND), digest(replace(FIRST, columns=[]))}) == 3


@pytest.mark.parametrize(
    ("versions", "words"),
    [
        ([], "no version"),
        ([SECOND], "stored, not 0"),
        ([FIRST, replace(SECOND, stored=True)], "stored, not 2"),
        ([FIRST, replace(SECOND, scope="Namespaced")], "differ in scope"),
        ([FIRST, replace(SECOND, names={**FIRST.names, "plural": "envs"})], "differ in names"),
        ([FIRST, replace(FIRST, stored=False)], "same name"),
        ([replace(FIRST, schema=TEXT)], "root must be an object"),
        (versions_of(type_schema(), [{"name": "A", "type": "list", "path": ".spec"}]), "column A"),
        (with_field("metadata", {"type": "object", "properties": {"labels": TEXT}}), "only name and generateName"),
    ],
)
def test_bad_versions_are_refused(versions, words):
    with pytest.raises(GeneratorError, match=words):
        definition(versions)


@pytest.mark.parametrize(
    ("field", "words"),
    [
        ({}, "one type"),
        ({"type": ["string", "null"]}, "one type"),
        ({"type": "array"}, "items"),
        ({"type": "array", "items": {}}, "one type"),
        ({"type": "object", "additionalProperties": {}}, "one type"),
        ({"type": "object", "properties": {}, "additionalProperties": False}, "exclude each other"),
        ({"type": "object", "required": ["b"]}, "requires b"),
        ({**TEXT, "$ref": "#/b"}, "ref is not allowed"),
        ({**TEXT, "anyOf": [TEXT]}, "anyOf is not allowed"),
        ({**TEXT, "enum": ["b"], "default": "c"}, "default does not fit"),
        ({"type": "object", "properties": {}, "default": {"b": 1}}, "default does not fit"),
        *(({**TEXT, "pattern": each}, "RE2") for each in ("(?!a)", "(?<=a)", r"(a)\1", r"a\Z", r"[\u00b5]", "a++")),
        *(({**TEXT, "pattern": each}, "RE2") for each in ("a{1001}", "a{,3}")),
    ],
)
def test_a_schema_that_is_not_structural_is_refused(field, words):
    with pytest.raises(GeneratorError, match=rf"Environment: v1alpha1\.a\S*: .*{words}"):
        definition(with_field("a", field))


def test_what_only_looks_like_a_perl_pattern_is_taken():
    assert definition(with_field("a", {**TEXT, "pattern": r"(?:[*+(?!]\\1\++){0,1000}"}))["spec"]["versions"]
