"""Reading `helm` and `gpuOperator`."""

import json
import random
from pathlib import Path

import pytest

from plugins.plugin_utils._spec.problems import SpecError
from plugins.plugin_utils._spec.public import public_spec
from tests.support.charts import chart_files, packed, write_folder

REMOTE = "repo: 'https://charts.example.test', chart: demo"


@pytest.fixture(autouse=True)
def _charts(tmp_path):
    write_folder(tmp_path / "demo", chart_files())
    write_folder(tmp_path / "lacking", {"Chart.yaml": "{name: a, version: 1.0.0, dependencies: [{name: b}]}"})
    write_folder(tmp_path / "plain", {"a.yaml": "- a", "vault.yaml": "$ANSIBLE_VAULT;1.1;AES256"})
    (tmp_path / "cut.tgz").write_bytes(packed(chart_files(values=str(list(range(9999)))))[:5000])


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ("helm: {}", "helm.chart: is missing"),
        ("helm: {chart: demo}, inline: a", "but has inline and helm"),
        ("helm: {chart: demo}, phase: post-runtime", "post-kubernetes or post-install for a chart"),
        ("helm: {chart: demo}, nodes: {role: worker}", "is applied on a control plane"),
        ("helm: {chart: demo}, check: 'true'", "check: is for a script"),
        ("helm: {chart: demo}, format: manifest", "is not for a chart"),
        (f"helm: {{chart: demo}}, checksum: 'sha256:{'0' * 64}'", "is a folder, which has no checksum"),
        ("helm: {chart: bitnami/nginx}", "give that URL as `repo`"),
        ("helm: {chart: a/b, repo: 'https://a.test'}", "only the chart's name"),
        ("helm: {chart: a, repo: 'http://a.test'}", "an https:// or oci:// URL"),
        ("helm: {chart: 'oci://a.test/b:1.0.0'}", "any tag in `version`"),
        ("helm: {chart: demo, version: 2.0.0}", "has the version 1.0.0, and not 2.0.0"),
        (f"helm: {{{REMOTE}, version: ^1.2}}", "no range"),
        ("helm: {chart: plain}", "has no Chart.yaml"),
        ("helm: {chart: lacking}", "helm dependency build"),
        ("helm: {chart: cut.tgz}", "it is damaged"),
        ("helm: {chart: demo, release: My App}", "lower-case letters"),
        ("helm: {chart: demo, valuesFiles: [plain/a.yaml]}", "must be a mapping of values"),
        ("helm: {chart: demo, valuesFiles: [plain/vault.yaml]}", "is encrypted"),
        ("helm: {chart: demo, valuesFiles: [absent.yaml]}", "file not found"),
        ("helm: {chart: demo, values: {image: {tag: 1.10}}}", "values.image.tag: is a number that would lose"),
        ("helm: {chart: demo, values: [a]}", "must be a mapping"),
        ("helm: {chart: demo, secretValues: {'a,b=c': k}}", "a dotted path"),
        ("helm: {chart: demo, secretValues: {a.b: kk}}", "gpudeck_secrets lacks"),
    ],
)
def test_a_bad_release_is_refused_with_one_message(load, fields, words):
    with pytest.raises(SpecError) as refusal:
        load(f"customTemplates: [{{name: a, {fields}}}]", secrets={"k": "v"})
    assert len(refusal.value.problems) == 1 and words in refusal.value.problems[0]


@pytest.mark.parametrize(
    ("written", "value"),
    [
        *[("1.5", 1.5), ("'1.10'", "1.10"), ("1.2.3", "1.2.3"), ("0755", 493), ("0x10", 16), ("1e3", 1000.0)],
        *[("-3", -3), ("yes", True), ("Off", False), ("'true'", "true"), ("tRue", "tRue"), ("!!str 1", "1")],
        *[
            ("null", None),
            ("''", ""),
            ("[~, 1]", [None, 1]),
            ("{}", {}),
            ("2026-01-01", "2026-01-01"),
            ("1:30", "1:30"),
        ],
    ],
)
def test_a_value_is_what_helm_would_read_in_a_file(load, written, value):
    read = load(f"customTemplates: [{{name: a, helm: {{chart: demo, values: {{a: {written} }}}}}}]")
    assert json.dumps(read.templates[0]["helm"]["values"]) == json.dumps({"a": value})


@pytest.mark.parametrize("seed", range(20))
def test_any_values_come_through_a_json_file_and_through_overrides_unchanged(load, seed):
    chance = random.Random(seed)

    def value(depth):
        if depth and chance.random() < 0.6:
            inner = [value(depth - 1) for _ in range(chance.randrange(3))]
            return chance.choice([inner, {f"k.{at}": each for at, each in enumerate(inner)}])
        return chance.choice([None, True, 0, -7, 2.5, "", "1", "1.10", "no", "null", "{{ a }}", "é😀\n", "0755"])

    values = {f"v{at}": value(3) for at in range(8)}
    block = {"kubernetes": {"gpuOperator": {"values": values}}}
    for read in (load(json.dumps(block, ensure_ascii=False)), load("{}", overrides=block)):
        assert json.dumps(read.spec["kubernetes"]["gpuOperator"]["values"]) == json.dumps(values)


def test_values_and_a_repositorys_password_are_not_shown(load):
    helm = "{repo: 'https://me:hunter2@a.test', chart: a, values: {auth: {password: hunter2}}}"
    read = load(
        f"{{customTemplates: [{{name: a, helm: {helm}}}], kubernetes: {{gpuOperator: {{values: {{a: hunter2}}}}}}}}"
    )
    assert "hunter2" not in json.dumps(public_spec(read.spec))


def test_a_types_chart_and_values_lie_beside_the_type_and_run_on_a_control_plane(load, tmp_path):
    pool = {"initializers": [{"name": "a", "helm": {"chart": "demo", "valuesFiles": ["own.yaml"]}}]}
    head = {"apiVersion": "provision.gpudeck/v1alpha1", "kind": "EnvironmentType", "metadata": {"name": "pool"}}
    write_folder(tmp_path / "types", {"pool.yaml": json.dumps({**head, "spec": pool}), "own.yaml": "a: 1"})
    write_folder(tmp_path / "types/demo", chart_files("theirs"))
    read = load("{}", hosts={"w1": "pool"})
    assert (read.releases[0].chart.name, read.releases[0].values_files) == ("theirs", [b"a: 1"])
    assert read.templates[0]["nodes"] == {} and Path(read.templates[0]["helm"]["chart"]).is_absolute()


@pytest.mark.parametrize(
    ("beside", "words"),
    [("devicePlugin: {install: true}", "a device plugin of its own"), ("installer: kind", "kubeadm")],
)
def test_the_operator_is_refused_beside_what_it_cannot_work_with(load, beside, words):
    with pytest.raises(SpecError, match=words):
        load(f"kubernetes: {{install: true, gpuOperator: {{install: true}}, {beside}}}")
