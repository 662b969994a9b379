"""The editors' schema must judge a file as the reader does."""

import json

import pytest
import yaml
from jsonschema import Draft7Validator

from generator.editor import editor_schema
from generator.outputs import ROOT
from plugins.plugin_utils._components.environment import load_environment
from plugins.plugin_utils._spec.problems import SpecError
from plugins.plugin_utils._spec.schema import environment_schema, type_schema

SCHEMA = editor_schema(environment_schema(), type_schema())
HEAD = "apiVersion: holodeck.nvidia.com/v1alpha1\nkind: Environment\n"
TEMPLATES = {
    "name: 1, inline: 'true', env: {N: 1, DEBUG: yes, WHEN: 2026-01-02, EMPTY: , RATE: 1.5}": True,
    "Name: a, INLINE: b, ContinueOnError: 'Yes', timeout: '30', phase: ''": True,
    "name: a, inline: b, url: , file: '', phase: , env: , timeout: ": True,
    'name: a, url: "HTTPS://example.com/a b?c\\n", authorizationSecret: key': True,
    "name: a, helm: {chart: 'oci://example.com/b', version: 1.2.3}, authorizationSecret: key": True,
    "name: a, helm: {chart: 'oci://example.com/b'}, inline: c": False,
    "name: a, url: 'http://example.com/a'": False,
    "name: a, Url: 'http://example.com/a'": False,
    "name: a, url: 5": False,
    "name: a, inline: b, phase: post-driver": False,
    "name: a, inline: b, chekcsum: c": False,
    "name: a, inline: b, timeout: -1": False,
    "name: a, inline: b, timeout: '-1'": False,
    "name: a, inline: b, timeout: 1.5": False,
    "name: a, inline: b, continueOnError: perhaps": False,
    "name: a, inline: b, env: {1A: b}": False,
    "name: a, inline: b, env: {A: [b]}": False,
    "name: a, inline: b, nodes: {rol: worker}": False,
    "name: a, inline: b, authorizationSecret: key": False,
    "name: a, inline: b, format: manifest, phase: pre-install": False,
    "name: a, inline: b, Url: 'https://example.com'": False,
    "name: a": False,
    "name: , inline: b": False,
    "inline: b": False,
}
SPECS = {
    "kubernetes: {Install: true, Installer: kubeadm, version: 1.30}": True,
    "nvidiaDriver: {branch: 550, package: }, kernel: , unknown: 1": True,
    "nvidiaDriver: {source: git, git: {ref: 550.54}}": True,
    "cluster: {controlPlane: {count: '3', labels: {a: , b: true}}, highAvailability: {enabled: true}}": True,
    "auth: {sshConfig: {bastion: , connectTimeout: 0}}": True,
    "auth: {sshConfig: {bastion: {username: a}}}": False,
    "kubernetes: {Installer: k3s}": False,
    "kubernetes: {version: newest}": False,
    "kubernetes: {version: true}": False,
    "kubernetes: {source: git}": False,
    "nvidiaDriver: {source: runfile, runfile: {url: }}": False,
    "cluster: {controlPlane: {count: 2}}": False,
    "cluster: {controlPlane: {count: 1}, highAvailability: {enabled: true}}": False,
    "cluster: {highAvailability: {etcdTopology: external}}": False,
    "customTemplates: [null]": False,
    "customTemplates: {name: a, inline: b}": False,
    **{f"customTemplates: [{{{fields}}}]": right for fields, right in TEMPLATES.items()},
}


def editor_takes(text):
    documents = json.loads(json.dumps(list(yaml.safe_load_all(text)), default=str))  # an editor's dates are text
    return all(map(Draft7Validator(SCHEMA).is_valid, documents))


def reader_takes(path):
    try:
        return bool(load_environment(str(path)))
    except SpecError:
        return False


def test_it_is_a_schema():
    assert list(Draft7Validator(Draft7Validator.META_SCHEMA).iter_errors(SCHEMA)) == []


@pytest.mark.parametrize(
    ("text", "right"),
    [
        *((f"{HEAD}spec: {{{fields}}}", right) for fields, right in SPECS.items()),
        (f"{HEAD}x-anchors: [1]\nSpec: {{}}", True),
        (HEAD, False),
        ("kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4\nspec: {}", False),
        ("- a list", False),
    ],
)
def test_it_agrees_with_the_reader(text, right, tmp_path):
    (tmp_path / "env.yaml").write_text(text)
    assert (editor_takes(text), reader_takes(tmp_path / "env.yaml")) == (right, right)


def test_it_takes_the_examples():
    texts = {path: path.read_text() for path in (ROOT / "examples").rglob("*.yaml")}
    ours = {path: text for path, text in texts.items() if "kind: Environment" in text}
    assert ours and [path for path, text in ours.items() if not editor_takes(text)] == []


@pytest.mark.parametrize(
    ("name", "fields", "right"),
    [
        ("gpu", "extend: {with: [{name: base}]}, defaults: {nvidiaDriver: {branch: 550, source: git}}", True),
        ("gpu", "initializers: [{name: a, inline: b}], limitAllowedParents: {none: yes}", True),
        ("gpu", "initializers: [{name: a}]", False),
        ("gpu", "extend: {with: [{}]}", False),
        ("gpu", "customTemplates: []", False),
        ("GPU", "", False),
        ("any", "", False),
    ],
)
def test_a_type_has_its_own_fields(name, fields, right):
    head = HEAD.replace("kind: Environment", "Kind: EnvironmentType")
    assert editor_takes(f"{head}metadata: {{name: {name}}}\nspec: {{{fields}}}") is right
