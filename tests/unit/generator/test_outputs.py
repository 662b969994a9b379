import re

import pytest
import yaml

from generator.field_words import is_unused
from generator.outputs import ROOT, generate, stale
from generator.role_texts import ROLES
from plugins.plugin_utils._components.registry import component_named
from plugins.plugin_utils._spec.schema import environment_schema, spec_schema, type_schema


@pytest.fixture(scope="module")
def files():
    return generate()


def test_no_generated_file_is_stale(files):
    assert stale(files, ROOT) == [], "run `make generate`"
    assert {str(path.relative_to(ROOT)) for path in (ROOT / "schemas/crds").iterdir()} < set(files)


def test_an_edited_or_missing_file_is_stale(tmp_path):
    (tmp_path / "same").write_text("a")
    (tmp_path / "edited").write_text("b")
    assert stale(dict.fromkeys(("same", "edited", "missing"), "a"), tmp_path) == ["edited", "missing"]


def names(schema):
    for name, field in schema.get("items", schema).get("properties", {}).items():
        yield name
        if not is_unused(field):
            yield from names(field)


def test_the_reference_names_every_field_and_shared_blocks_once(files):
    text = files["docs/fields.md"]
    shown = {word for code in re.findall(r"(?m)^(?:- \*\*|### )`(\S+)`", text) for word in re.findall(r"\w+", code)}
    unused = set(re.findall(r"\w+", text.partition("### Unused")[2].partition("\n## ")[0]))
    assert {*names(environment_schema()), *names(type_schema())} <= shown | unused
    assert {"loadBalancerType", "kubeletReleaseVersion"} <= unused - shown
    assert text.count("retryDelay") == text.count("enableCDI") == 1
    assert re.search(r"(?m)^- \*\*`timeout`\*\* \(.*; default `600`\)", text)


def test_every_public_role_is_documented():
    assert {role.name for role in ROLES} == {path.name for path in (ROOT / "roles").glob("[!_]*")}


@pytest.mark.parametrize("role", ROLES, ids=lambda role: role.name)
def test_a_role_describes_every_field_and_has_ansible_enforce_none(files, role):
    options = yaml.safe_load(files[f"roles/{role.name}/meta/argument_specs.yml"])["argument_specs"]["main"]["options"]
    spec, templates = options[f"{role.name}_spec"], options[f"{role.name}_templates"]
    assert spec.keys() == {"description", "type", "default"}
    assert templates.keys() == {"description", "type", "elements", "default"}

    def described(option):
        return [found[1] for text in option["description"] if (found := re.match(r"B\((?:\w+\.)*(\w+)\) \(", text))]

    blocks = spec_schema()["properties"]
    assert described(spec) == list(names(blocks[component_named(role.name).block]))
    assert described(templates) == (list(names(blocks["customTemplates"])) if role.phase else [])
    # Ansible evaluates Jinja in the whole of `options`, when it checks the role's variables.
    assert not re.search(r"\{[{%#]", " ".join(spec["description"] + templates["description"]))
