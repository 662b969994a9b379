"""Defaults, the forms of values, and the rules between fields."""

import json

import jsonschema
import pytest

from plugins.module_utils._contract.phases import PHASES
from plugins.plugin_utils._components.environment import load_environment
from plugins.plugin_utils._spec.public import public_spec, public_url
from plugins.plugin_utils._spec.schema import SCHEMA_FILE, environment_schema

DIGEST = "sha256:" + "aB" * 32


def template(fields):
    return f"customTemplates: [{{name: a, {fields}}}]"


def test_the_schema_is_valid_and_describes_every_field():
    def undescribed(schema):
        for name, field in schema.get("items", schema).get("properties", {}).items():
            yield from undescribed(field) if field.get("description") else [name]

    jsonschema.Draft202012Validator.check_schema(json.loads(SCHEMA_FILE.read_bytes()))
    assert list(undescribed(environment_schema())) == []
    templates = environment_schema()["properties"]["spec"]["properties"]["customTemplates"]
    assert tuple(templates["items"]["properties"]["phase"]["enum"]) == PHASES


def test_defaults(load):
    spec = load(template("inline: x, timeout: 0")).spec
    assert spec["kubernetes"]["network"] == {"plugin": "calico", "serviceSubnet": "10.96.0.0/12"}
    assert (spec["kubernetes"]["install"], spec["kubernetes"]["release"]) == (False, {})
    assert spec["containerRuntime"]["package"] == {"repository": "docker"}
    assert spec["nvidiaContainerToolkit"]["setAsDefault"] is True
    assert (spec["mirrors"], spec["checksums"], spec["cluster"]["workers"]) == ({}, {}, {"labels": {}})
    assert spec["customTemplates"] == [
        {"name": "a", "inline": "x", "phase": "post-install", "timeout": 600, "continueOnError": False}
        | {"env": {}, "secretEnv": {}, "run": "onChange", "retries": 0, "retryDelay": 0, "nodes": {}, "publish": []}
        | {"oncePerCluster": False, "checkSyntax": True, "supportsDryRun": False, "format": "script"}
    ]


def test_defaults_are_not_shared_between_results(load):
    load("{}").spec["kubernetes"]["k8sFeatureGates"].append("A=true")
    assert load("{}").spec["kubernetes"]["k8sFeatureGates"] == []


def test_older_fields_are_folded(load):
    older = load("""
        nvidiaDriver: {branch: 570, version: 570.10.02}
        containerRuntime: {version: 1.7.23}
        nvidiaContainerToolkit: {version: 1.17.3-1}
        kubernetes: {version: 1.31.1, release: {version: v1.31.1}}
    """)
    newer = load("""
        nvidiaDriver: {package: {branch: 570, version: 570.10.02}}
        containerRuntime: {package: {version: 1.7.23}}
        nvidiaContainerToolkit: {package: {version: 1.17.3-1}}
        kubernetes: {release: {version: v1.31.1}}
    """)
    assert older.spec == newer.spec


@pytest.mark.parametrize(
    "text",
    [
        "kubernetes: {install: true, version: v1.34.0-rc.1, k8sEndpointHost: 'api.example.com:6443'}",
        "kubernetes: {source: git, git: {repo: 'git@example.com:a/b.git', ref: refs/pull/1/head}}",
        "kubernetes: {kubeAdmPatches: ['{kind: KubeletConfiguration, maxPods: 50}']}",
        "containerRuntime: {version: '5:27.3.1-1~debian.12~bookworm'}",
        "containerRuntime: {source: latest}",
        "cluster: {highAvailability: {enabled: true, virtualAddress: 192.0.2.9}}",
        "cluster: {workers: {labels: {node-role.kubernetes.io/gpu: }}}",
        "{provider: ssh, auth: {privateKey: <your key>, sshConfig: {connectTimeout: 1m30s}}}",
        "proxy: {https: 'http://me:p%40ss@proxy:3128', noProxy: [.example.com, 10.0.0.0/8, '::1']}",
        "mirrors: {docker: {url: 'http://mirror/docker', key: 'https://mirror/key'}, downloads: 'http://mirror:81/'}",
        f"checksums: {{'https://Example.com/A.tgz': '{DIGEST}'}}",
        template(f"url: 'https://host/a_b.sh?ref=main', checksum: '{DIGEST}', authorizationSecret: token"),
        template("url: 'HTTPS://me:pw@[::1]:8443/é a.sh#top'"),
        template("inline: '{apiVersion: v1, kind: A, metadata: {name: (}}', format: manifest, phase: post-kubernetes"),
    ],
)
def test_accepted(load, text):
    assert load(text).warnings == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("kubernetes: {version: v1.30.0, release: {version: v1.31.0}}", "version: differs from release.version"),
        ("kubernetes: {installer: microk8s, source: latest}", "source: must be release"),
        ("kubernetes: {source: git}", "source: is git, which needs git.ref"),
        ("kubernetes: {source: git, git: {ref: --upload-pack=x}}", "git.ref: must be a tag"),
        ("nvidiaDriver: {source: runfile, runfile: {}}", "which needs runfile.url"),
        ("kernel: {version: '6.8; reboot'}", "version: must be a kernel release"),
        ("kubernetes: {k8sFeatureGates: [A]}", "[0]: must be Name=true or Name=false"),
        ("kubernetes: {k8sFeatureGates: [A=true, A=false]}", "[1]: sets a gate both"),
        ("kubernetes: {k8sEndpointHost: 'https://api'}", "must be a host name"),
        ("kubernetes: {network: {podSubnet: 10.0.0.0/8}}", "overlaps serviceSubnet (10.96.0.0/12)"),
        ("kubernetes: {network: {podSubnet: 10.96.0.0/16, serviceSubnet: 10.1.0.1/16}}", "no host bits"),
        ("kubernetes: {kubeAdmPatches: ['kind: Pod']}", "whose kind is one of InitConfiguration"),
        ("kubernetes: {kubeAdmPatches: ['a: [']}", "is not valid YAML"),
        ("kubernetes: {kubeAdmConfig: no.yaml}", "kubeAdmConfig: file not found"),
        ("kubernetes: {kindConfig: 'sub\\kind.yaml'}", "separate folders with '/'"),
        ("cluster: {controlPlane: {count: 2}}", "must be one of 1, 3, 5, 7"),
        ("cluster: {controlPlane: {count: 1}, highAvailability: {enabled: true}}", "needs at least 3"),
        ("cluster: {highAvailability: {etcdTopology: external}}", "external etcd is not supported"),
        ("cluster: {highAvailability: {virtualAddress: 10.0.0.256}}", "must be an IPv4 address"),
        ("cluster: {highAvailability: {virtualAddress: 10.96.0.9}}", "lies in serviceSubnet"),
        ("cluster: {workers: {labels: {'a b': c}}}", "this key must be a Kubernetes label key"),
        ("cluster: {workers: {labels: {a: 'b,c'}}}", "must be a Kubernetes label value"),
        ("mirrors: {docker: {key: 'https://mirror/key'}}", "docker.url: is missing"),
        ("mirrors: {docker: {url: 'http://m', key: 'http://m/key'}}", "must be an https:// URL or a file"),
        ("mirrors: {docker: {url: 'http://m', key: no.asc}}", "key: file not found"),
        ('mirrors: {registry: "http://m/\\nx"}', "must be an http:// or https:// URL"),
        ("proxy: {http: 'proxy:3128'}", "must be a URL such as http://"),
        ("proxy: {noProxy: 'a,b'}", "must be a list"),
        ("checksums: {'https://h/a?token=t': md5}", "checksums.https://h/a: must be sha256:"),
        (template("phase: pre-install"), "needs exactly one of inline, file, url and helm, but has none"),
        (template("inline: x, url: 'https://h/a'"), "but has inline and url"),
        (template("url: 'http://h/a'"), "HTTPS only"),
        (template("url: 'https://h:99999/a'"), "must be a valid https:// URL"),
        (template("inline: x, checksum: abc"), "must be sha256: and 64 hex digits"),
        (template(f"inline: x, checksum: '{DIGEST}'"), "checksum: does not match"),
        (template("inline: x, authorizationSecret: t"), "is only for a url"),
        (
            template("url: 'https://a/b', format: manifest, phase: post-runtime"),
            "must be post-kubernetes or post-install",
        ),
        (template("inline: x, env: {1A: b}"), "this key must be a variable name"),
        (template('inline: x, env: {"A\\n": b}'), "this key must be a variable name"),
        (template("inline: x, env: {GPUDECK_PHASE: b}"), "are reserved"),
        (template("inline: x, env: {A: b}, secretEnv: {A: c}"), "secretEnv.A: is also in env"),
        (template("inline: x, runAs: '-u root'"), "must be a user name"),
        (template("inline: x, timeout: 1.5"), "must be a whole number"),
        (template("inline: x, timeout: 99999999999"), "must be at most"),
    ],
)
def test_refused_with_one_message(errors, text, message):
    (found,) = errors(text)
    assert found.startswith("env.yaml:5: spec.") and message in found


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{provider: vsphere, instance: {type: large, region: here}}", "the cloud fields are unused"),
        ("containerRuntime: {git: {ref: main}}", "add 'source: git'"),
        ("containerRuntime: {name: crio, extraConfig: 'a = 1'}", "unused with crio"),
        ("nvidiaDriver: {branch: 550, version: 570.10.02}", "is not of branch 550"),
    ],
)
def test_warned_once(load, text, message):
    (found,) = load(text).warnings
    assert message in found


def test_secret_keys_are_checked_only_when_secrets_are_given(load, errors):
    text = template("url: 'https://h/a', authorizationSecret: header, secretEnv: {A: tokn}")
    assert load(text).warnings == load(text, secrets={"header": "a", "tokn": "b"}).warnings == []
    assert [line.partition("]")[2] for line in errors(text, secrets={"token": "hunter2"})] == [
        ".secretEnv.A: names a key that gpudeck_secrets lacks; did you mean token?",
        ".authorizationSecret: names a key that gpudeck_secrets lacks; add it there, or pass the file that has it",
    ]


def test_files_are_found_beside_the_environment_and_then_in_the_working_directory(load, tmp_path):
    load("kubernetes:\n  install: true")
    (tmp_path / "sub").mkdir()
    (tmp_path / "env.yaml").rename("sub/env.yaml")
    for name in ("sub/both", "both", "here"):
        (tmp_path / name).touch()
    environment = load_environment("sub/env.yaml")
    assert (environment.find("both"), environment.find("here")) == (tmp_path / "sub/both", tmp_path / "here")
    assert environment.problem(["kubernetes", "install"], "no") == "sub/env.yaml:6: spec.kubernetes.install: no"
    assert environment.problem(["kubernetes", "source"], "no") == "sub/env.yaml:5: spec.kubernetes.source: no"


def test_the_public_spec_has_no_secret(load):
    environment = load(f"""
        containerRuntime: {{extraConfig: "a = 'hunter2'", source: git, git: {{repo: "https://hunter2@h/r", ref: a}}}}
        nvidiaDriver: {{source: runfile, runfile: {{url: "https://h/a.run?hunter2"}}}}
        kubernetes: {{kubeAdmPatches: ["{{kind: InitConfiguration, token: hunter2}}"]}}
        proxy: {{http: "http://me:hunter2@proxy"}}
        mirrors: {{downloads: "https://me:hunter2@m", docker: {{url: "http://me:hunter2@m", key: "https://m/k?hunter2"}}}}
        checksums: {{"https://h/a?hunter2": "{DIGEST}"}}
        customTemplates:
          - {{name: a, inline: echo hunter2, env: {{A: hunter2}}}}
          - {{name: b, url: "https://me:hunter2@h/b.sh?t=hunter2 hunter2#hunter2"}}
    """)
    public = public_spec(environment.spec)
    assert "hunter2" not in json.dumps(public) + repr(environment)
    assert public["customTemplates"][1]["url"] == "https://h/b.sh"
    assert public["kubernetes"]["network"] == environment.spec["kubernetes"]["network"]
    assert environment.spec["customTemplates"][0]["env"] == {"A": "hunter2"}


@pytest.mark.parametrize(
    ("url", "public"),
    [
        ("https://me:p@ss@host:8443/a@b?x=1#y", "https://host:8443/a@b"),
        ("https://host?mail=a@b", "https://host"),
        ("http://me:pa/s#s@host/a", "http://..."),
        ("https://host:bad/a?mail=a@secret", "https://..."),
        ("https://[::1]:8443/a?x", "https://[::1]:8443/a"),
        ("file:///srv/a@b.git", "file:///srv/a@b.git"),
        ("git@example.com:a/b.git", "git@example.com:a/b.git"),
    ],
)
def test_public_url(url, public):
    assert public_url(url) == public


def test_a_password_goes_from_an_address_without_a_scheme_too():
    assert [public_url(each) for each in ("me:p@ss@host:22", "git@host:a/b")] == ["host:22", "git@host:a/b"]


@pytest.mark.parametrize("line_end", ["\\n", " "])
def test_a_pasted_private_key_is_refused_and_not_repeated(errors, line_end):
    (line,) = errors(f'auth: {{privateKey: "-----BEGIN OPENSSH PRIVATE KEY-----{line_end}KEYTEXT"}}')
    assert "must be a path, and not the key itself" in line and "KEYTEXT" not in line and "BEGIN" not in line


def test_a_version_in_the_overrides_that_the_files_source_leaves_unused_gets_a_warning(load):
    spec, pin = "kubernetes: {source: git, git: {ref: main}}", {"release": {"version": "v1.34.1"}}
    assert load(spec, overrides={"kubernetes": pin}).warnings == [
        "gpudeck_overrides: spec.kubernetes.release.version: is unused, as the source is git; add 'source: release'"
    ]
    assert load(spec, overrides={"kubernetes": {**pin, "source": "release"}}).warnings == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("kubernetes: {source: git, git: {ref: main}, version: v1.34.1}", "version: is unused, as the source is git"),
        ("containerRuntime: {source: latest, package: {version: 1.7.24}}", "is unused, as the source is latest"),
        ("containerRuntime: {name: docker, extraConfig: 'a = 1'}", "unused with docker"),
    ],
)
def test_advice_on_an_unused_field_is_no_error_under_strict(load, text, message):
    (found,) = load(text, strict=True).warnings
    assert message in found
