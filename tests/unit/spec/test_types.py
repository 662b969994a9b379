import json
import random
from pathlib import Path

import pytest

from tests.unit.spec.conftest import HEAD


def kind(name, spec="{}"):
    head = "---\napiVersion: provision.gpudeck/v1alpha1\nkind: EnvironmentType\n"
    return f"{head}metadata: {{name: {name}}}\nspec: {spec}\n"


def extends(*names, more=""):
    return f"{{extend: {{with: {json.dumps([{'name': name} for name in names])}}}, {more}}}"


def file(spec, *types):
    """The Environment's spec is on line 5, and that of the first type on line 10."""
    return f"{HEAD}  {spec}\n{''.join(types)}".encode()


def test_defaults_lie_beneath_the_environments_own_and_a_later_base_wins(load):
    types = (
        kind("a", "{defaults: {kubernetes: {install: true, version: 1.30, installer: kind}, kernel: {version: a}}}"),
        kind("b", "{defaults: {kubernetes: {installer: kubeadm}, kernel: {version: b}}}"),
        kind("c", extends("a", "b")),
    )
    spec = load(file("{type: {name: c}, kernel: {version: own}}", *types), overrides={"kubernetes": {"arch": "x"}}).spec
    kubernetes = spec["kubernetes"]
    assert (kubernetes["install"], kubernetes["installer"], kubernetes["arch"]) == (True, "kubeadm", "x")
    assert (kubernetes["release"], spec["kernel"]) == ({"version": "1.30"}, {"version": "own"})


def test_a_hosts_type_beats_the_environments_type_but_not_the_environment(load):
    types = (
        kind("common", "{defaults: {nvidiaDriver: {branch: 570}, containerRuntime: {install: true}}}"),
        kind("site", extends("common", more="defaults: {nvidiaDriver: {install: true, branch: 580}}")),
        kind("cpu", extends("common", more="defaults: {nvidiaDriver: {install: false, modules: proprietary}}")),
    )
    environment = load(file("{type: {name: site}, nvidiaDriver: {modules: open}}", *types), hosts={"a": "cpu", "b": ""})
    driver = environment.profiles["cpu"]["blocks"]["nvidiaDriver"]
    assert (driver["install"], driver["modules"], driver["package"]["branch"]) == (False, "open", "580")
    assert environment.spec["nvidiaDriver"]["install"] and environment.profiles["cpu"]["types"] == [
        "common",
        "site",
        "cpu",
    ]


def test_the_default_child_type_is_not_inherited(load):
    types = kind("base", "{defaultChildType: {name: cpu}}"), kind("heir", extends("base")), kind("cpu"), kind("gpu")
    hosts = {"a": "", "b": "gpu"}
    assert load(file("type: {name: base}", *types), hosts=hosts).host_types == {"a": "cpu", "b": "gpu"}
    assert load(file("type: {name: heir}", *types), hosts=hosts).host_types == hosts


@pytest.mark.parametrize("seed", range(25))
def test_every_base_comes_once_and_before_what_extends_it(load, seed):
    chance, script = random.Random(seed), "initializers: [{name: i, inline: x, checkSyntax: false}]"
    names = [f"t{number}" for number in range(12)]
    bases = {name: chance.sample(names[:place], min(place, chance.randrange(4))) for place, name in enumerate(names)}
    types = [kind(name, extends(*bases[name], more=script)) for name in chance.sample(names, len(names))]
    environment = load(file("type: {name: t11}", *types))
    order = environment.profiles[""]["types"]

    def reachable(name):
        return {name}.union(*map(reachable, bases[name]))

    assert sorted(order) == sorted(reachable("t11"))
    assert all(order.index(base) < order.index(name) for name in order for base in bases[name])
    assert [template["name"] for template in environment.templates] == [f"{name}:i" for name in order]


ONLY_GPU = "limitAllowedChildren: {types: [{name: gpu}]}"


@pytest.mark.parametrize(
    ("parent", "child", "host", "words"),
    [
        (f"{{{ONLY_GPU}}}", extends("gpu"), "child", None),
        (f"{{{ONLY_GPU}}}", "{}", "child", "parent allows only gpu for hosts, and this is child"),
        (f"{{{ONLY_GPU}}}", "{}", "", "parent allows only gpu for hosts, and this is unset"),
        (extends("picky", more="limitAllowedChildren: {types: [{name: child}]}"), "{}", "child", "picky allows only"),
        ("{limitAllowedChildren: {none: true}}", "{}", "child", "parent allows no type for hosts"),
        ("{limitAllowedChildren: {none: true}}", "{}", "", None),
        ("{limitAllowedChildren: {types: []}}", "{limitAllowedParents: {}}", "child", None),
        (extends("gpu"), "{limitAllowedParents: {types: [{name: gpu}]}}", "child", None),
        ("{}", "{limitAllowedParents: {types: [{name: gpu}]}}", "child", "child allows only gpu for its Environment"),
        ("{}", extends("orphan"), "child", "orphan allows no type for its Environment, and spec.type is parent"),
        ("{}", "{defaults: {kubernetes: {install: true}}}", "child", "child sets kubernetes, but a host's type may"),
        ("{}", "{}", "chlid", "there is no type 'chlid' in env.yaml or types; did you mean child?"),
    ],
)
def test_what_types_allow(load, errors, parent, child, host, words):
    others = kind("gpu"), kind("picky", f"{{{ONLY_GPU}}}"), kind("orphan", "{limitAllowedParents: {none: true}}")
    content = file("type: {name: parent}", kind("parent", parent), kind("child", child), *others)
    if words:
        (line,) = errors(content, hosts={"w1": host, "w2": host})
        assert line.startswith("gpudeck_type of w1, w2: ") and words in line
    else:
        assert load(content, hosts={"w1": host}).host_types == {"w1": host}


@pytest.mark.parametrize(
    ("types", "line"),
    [
        ([], "env.yaml:5: spec.type.name: there is no type 'a'"),
        ([kind("a", extends("b"))], "env.yaml:10: spec.extend.with[0]: there is no type 'b'"),
        ([kind("a", extends("any"))], "env.yaml:10: spec.extend.with[0]: 'any' is a reserved name"),
        ([kind("a"), kind("system")], "env.yaml:14: metadata.name: 'system' is reserved"),
        ([kind("a"), kind("a")], "env.yaml:14: metadata.name: is also the name of the type at env.yaml:9"),
        ([kind("a", extends("a"))], "env.yaml:10: spec.extend.with: makes a cycle: a -> a"),
        (
            [kind("a", extends("b")), kind("b", extends("c")), kind("c", extends("a"))],
            "env.yaml:10: spec.extend.with: makes a cycle: a -> b -> c -> a",
        ),
        ([kind("a", "{extend: {with: [{}]}}")], "env.yaml:10: spec.extend.with[0].name: is missing"),
        ([kind("a", "{extend: {with: [b]}}")], "env.yaml:10: spec.extend.with[0]: must be a reference"),
        (
            [kind("a", "{initialisers: []}")],
            "env.yaml:10: spec.initialisers: unknown field; did you mean initializers?",
        ),
        ([kind("a", "{kernel: {}}")], "env.yaml:10: spec.kernel: unknown field; it belongs at spec.defaults.kernel"),
        ([kind("a", "{initializers: [{name: i}]}")], "env.yaml:10: spec.initializers[0]: needs exactly one of"),
        ([kind("a", "{initializers: [{name: i, inline: if}]}")], "env.yaml:10: spec.initializers[0].inline: "),
        (
            [kind("a", "{defaults: {nvidiaDriver: {source: git}}}")],
            "env.yaml:10: spec.defaults.nvidiaDriver.source: is",
        ),
        (
            [kind("a", "{limitAllowedParents: {none: true, types: [{name: a}]}}")],
            "env.yaml:10: spec.limitAllowedParents: has both none and types",
        ),
    ],
)
def test_a_fault_is_shown_where_it_was_written(errors, types, line):
    (found,) = errors(file("type: {name: a}", *types))
    assert found.startswith(line)


def test_hosts_types_must_agree_on_the_order_of_initializers(errors):
    script = "{initializers: [{name: i, inline: 'true'}]}"
    types = kind("x", script), kind("y", script), kind("a", extends("x", "y")), kind("b", extends("y", "x"))
    assert "in the same order" in errors(file("{}", *types), hosts={"one": "a", "two": "b"})[0]


def test_the_folder_is_read_only_when_types_are_used_and_its_files_lie_beside_it(load, errors):
    Path("types").mkdir()
    Path("types/broken.yaml").write_text("kind: EnvironmentType: c")
    assert load("kernel: {version: a}").profiles[""]["types"] == []
    assert errors("type: {name: a}")[0].startswith("types/broken.yaml:1: is not valid YAML")

    Path("types/broken.yaml").write_text("kind: !Ref ConfigMap")
    Path("types/i.sh").write_text("beside the type")
    Path("i.sh").write_text("beside the Environment")
    text = kind("a", "{Initializers: [{name: i, file: i.sh}], defaults: {kubernetes: {kindConfig: i.sh}}}")
    Path("types/A.YML").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    Path("types").rename("elsewhere")
    environment = load("type: {name: a}", types="elsewhere")
    assert environment.scripts == {0: b"beside the type"}
    assert environment.find(environment.spec["kubernetes"]["kindConfig"]).read_text() == "beside the type"
    Path("elsewhere/i.sh").unlink()
    assert "file not found" in errors("type: {name: a}", types="elsewhere")[0]
    assert errors("type: {name: a}", types="nowhere") == ["gpudeck_types: nowhere is not a folder"]


def test_an_unused_types_scripts_are_checked_only_on_request(load, errors):
    content = file("{}", kind("a", "{initializers: [{name: i, file: gone.sh}]}"))
    assert load(content).templates == []
    assert "spec.initializers[0].file: file not found" in errors(content, every_type=True)[0]


def test_too_many_types_are_refused(errors):
    assert "more types than the limit of 1,000" in errors(file("{}", *(kind(f"t{n}") for n in range(1001))))[0]


@pytest.mark.parametrize(
    ("block", "weaker", "own", "merged"),
    [
        ("containerRuntime", "source: git, git: {ref: v2}", "version: 1.7.24", ("package", {"version": "1.7.24"})),
        ("nvidiaDriver", "version: 550.90.07", "branch: 580", ("package", {"branch": "580"})),
        ("nvidiaDriver", "branch: 550", "version: 580.95.05", ("package", {"version": "580.95.05"})),
        ("nvidiaDriver", "branch: 580-open", "version: 580.1", ("package", {"branch": "580-open", "version": "580.1"})),
        ("nvidiaDriver", "source: git, git: {ref: v2}", "install: true", ("git", {})),
    ],
)
def test_a_types_source_or_version_never_outdoes_the_environments_pin(load, block, weaker, own, merged):
    content = file(f"{{type: {{name: a}}, {block}: {{{own}}}}}", kind("a", f"{{defaults: {{{block}: {{{weaker}}}}}}}"))
    environment = load(content)
    found = environment.spec[block]
    pin = {key: value for key, value in found["package"].items() if key != "repository"}
    assert ((found["source"], pin), environment.warnings) == (merged, [])


def test_a_base_may_leave_its_defaults_incomplete(load):
    whole = extends("base", more="defaults: {nvidiaDriver: {git: {ref: v1}}}")
    content = file("{}", kind("base", "{defaults: {nvidiaDriver: {source: git}}}"), kind("whole", whole))
    assert list(load(content, every_type=True).profiles) == ["", "whole"]


@pytest.mark.parametrize(
    "metadata",
    [
        "annotations: {provision.gpudeck/dry-run: true}",
        "annotations: {provision.gpudeck/dryRun: strict}",
        "annotation: {provision.gpudeck/dry-run: strict}",
        "labels: {provision.gpudeck/dry-run: strict}",
        "provision.gpudeck/dry-run: strict",
    ],
)
def test_a_misspelt_or_misplaced_dry_run_annotation_is_refused(errors, metadata):
    found = errors(f"{HEAD.replace('name: demo', metadata)}  kernel: {{}}".encode())
    assert any("must be one of disabled" in line or "for a dry run, write" in line for line in found)


@pytest.mark.parametrize(
    ("spec", "example"),
    [
        ("{defaultChildType: a}", "must be a reference, such as {name: gpu}"),
        ("{extend: {with: [a]}}", "must be a reference, such as {name: gpu}"),
        ("{extend: {with: a}}", "must be a list of references, such as [{name: gpu}]"),
    ],
)
def test_a_bare_name_for_a_reference_gets_an_example(errors, spec, example):
    (line,) = errors(file("{}", kind("a"), kind("b", spec)))
    assert line.endswith(example)


def test_validate_refuses_a_default_child_that_the_type_does_not_allow(errors):
    site = kind("site", "{defaultChildType: {name: cpu}, limitAllowedChildren: {types: [{name: gpu}]}}")
    assert errors(file("{type: {name: site}}", site, kind("cpu"), kind("gpu")), every_type=True) == [
        "defaultChildType of site: site allows only gpu for hosts, and this is cpu; "
        "change the host's type, or limitAllowedChildren"
    ]
