import pytest

from plugins.module_utils._contract.errors import ProvisionError
from plugins.plugin_utils._report.aliases import commands
from plugins.plugin_utils._report.descriptors import KINDS, OURS, load_descriptors
from plugins.plugin_utils._report.paths import holds, select
from plugins.plugin_utils._report.tables import build_tables

ROW = {"a": {"x.y/z": 0, "list": [{"type": "Ready", "n": 1}, {"type": "Other", "n": 2}], "on": True}}
MINE = "kind: Mine\nsource: {rows: Node}\n"


@pytest.mark.parametrize(
    ("path", "values"),
    [
        (r".a.x\.y/z", [0]),
        (".a.list[0].n", [1]),
        (".a.list[-1].n", [2]),
        (".a.list[2].n", []),
        (".a.list[-3].n", []),
        (".a.list[*].n", [1, 2]),
        ('.a.list[?(@.type=="Ready")].n', [1]),
        (".a.list[?(@.type != 'Ready')].n", [2]),
        (".a.on.deeper[0]", []),
    ],
)
def test_paths(path, values):
    assert select(ROW, path) == values


def test_conditions():
    assert holds(ROW, [{"path": ".a.on"}, {"path": ".a.on", "in": ["True"]}, {"path": ".b", "notIn": [1]}])
    assert not holds(ROW, {"path": r".a.x\.y/z"})
    assert not holds(ROW, {"path": ".a.list[*].n", "in": [1], "notIn": [2]})


def test_ours_pass_the_checks_that_a_users_get():
    assert tuple(each["kind"] for each in load_descriptors(OURS)) == KINDS


def test_values_stay_as_typed_and_a_dot_file_is_passed_over(tmp_path):
    alias = "exec: [{alias: a, timeout: 5, command: [tail, -n, 40], if: {path: .v, in: [1.30, on]}}]"
    (tmp_path / "mine.yaml").write_text(MINE + alias)
    (tmp_path / "._mine.yaml").write_bytes(b"\0\5\x16\7")
    (found,) = load_descriptors(tmp_path)[-1]["exec"]
    assert (found["timeout"], found["command"], found["if"]["in"]) == (5, ["tail", "-n", "40"], ["1.30", "on"])


def test_a_user_replaces_a_kind_and_adds_one(tmp_path):
    (tmp_path / "a.yml").write_text(MINE)
    (tmp_path / "b.yaml").write_text("kind: Node\ntitle: Machines")
    found = load_descriptors(tmp_path)
    assert (found[KINDS.index("Node")], found[-1]["kind"]) == ({"kind": "Node", "title": "Machines"}, "Mine")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("kind: [", "is not valid YAML"),
        (MINE + "exec: []\nexec: []", "mine.yaml:4: exec is given twice"),
        ("", "mine.yaml: must be a mapping"),
        ("kind: Mine", "mine.yaml: source: a new kind needs either"),
        ("kind: Mine\nsource: {rows: Mine}", "source.rows: must be one of Environment,"),
        ("kind: Node\nsource: {rows: Template}", "source: the rows of Node are built in"),
        (MINE + "colums: []", "'colums' was unexpected"),
        (MINE + "columns: [{name: A, type: text, path: .a}]", "columns[0].type: 'text' is not one of"),
        (MINE + "columns: [{name: A, type: date, path: .a..b}]", "columns[0].path: cannot be read from '..b'"),
        (MINE + "links: [{name: A, url: 'javascript:go()'}]", "links[0].url: must be an http"),
        (MINE + "connections: [{kind: Node, by: selector}]", "connections[0]: 'path' is a required"),
        (MINE + "connections: [{kind: Nod, by: name}]", "connections[0].kind: must be one of"),
        (MINE + "exec: [{alias: a, command: ls -l}]", "exec[0].command: must be a list"),
        (MINE + "exec: [{alias: a, command: [{path: .a}]}]", "exec[0].command[0]: the program must be named"),
        (MINE + "exec: [{alias: a, command: [ls], if: [{in: []}]}]", "exec[0].if[0]: 'path' is a required"),
    ],
)
def test_a_bad_descriptor_is_refused_with_its_file_and_field(tmp_path, text, words):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(ProvisionError) as refusal:
        load_descriptors(tmp_path)
    assert words in str(refusal.value) and str(tmp_path) in str(refusal.value)


def thing(kind, name, spec=None, **metadata):
    return {"kind": kind, "host": "cp1", "metadata": {"name": name, **metadata}, "spec": spec or {}}


def test_cells_are_typed_coloured_and_sorted():
    columns = [
        {"name": "N", "type": "integer", "path": ".spec.n", "sort": "descending", "colour": {8: "red"}},
        {"name": "Name", "type": "string", "path": ".metadata.name", "sort": "ascending"},
    ]
    things = [thing("A", name, {"n": n}) for name, n in (("x", "many"), ("w10", 2), ("w9", 2), ("y", "8"))]
    (table,) = build_tables([{"kind": "A", "columns": columns}], {"A": things}, str)
    assert [row.cells for row in table.rows] == [[8, "y"], [2, "w9"], [2, "w10"], [None, "x"]]
    assert [row.colour for row in table.rows] == ["red", "", "", ""]


@pytest.mark.parametrize(
    ("connection", "names"),
    [
        ({"by": "name"}, ["same"]),
        ({"by": "owner"}, ["boss"]),
        ({"by": "reference", "path": ".spec.to[*]"}, ["boss", "web"]),
        ({"by": "selector", "path": ".spec.plain"}, ["web"]),
        ({"by": "selector", "path": ".spec.rich"}, ["same"]),
        ({"by": "selector", "path": ".spec.empty"}, []),
    ],
)
def test_connections(connection, names):
    rich = [{"key": "app", "operator": "Exists"}, {"key": "app", "operator": "NotIn", "values": ["web"]}]
    spec = {"to": ["boss", "web"], "plain": {"app": "web"}, "rich": {"matchExpressions": rich}, "empty": {}}
    objects = {
        "A": [thing("A", "same", spec, namespace="a", ownerReferences=[{"kind": "B", "name": "old", "uid": "1"}])],
        "B": [
            thing("B", "same", labels={"app": "db"}),
            thing("B", "boss", uid="1"),
            thing("B", "web", namespace="a", labels={"app": "web"}),
            thing("B", "web", namespace="elsewhere", labels={"app": "web"}),
        ],
    }
    tables = build_tables([{"kind": "A", "connections": [{"kind": "B", **connection}]}, {"kind": "B"}], objects, str)
    assert [row.name for row in tables[0].rows[0].connections] == names


def test_our_aliases_apply_where_their_condition_holds():
    nodes = [
        {**thing("Node", name), "host": name, "status": status}
        for name, status in (("a", {"gpu": True, "runtime": "docker"}), ("b", {"gpu": False}))
    ]
    tables = build_tables(load_descriptors(), {"Node": nodes}, str)
    assert commands(tables, "gpus") == {"a": [{"argv": ["nvidia-smi"], "timeout": 60}]}
    assert [each["argv"] for each in commands(tables, "runtime-info")["a"]] == [["docker", "info"]]
    assert commands(tables, "logs") == {}
