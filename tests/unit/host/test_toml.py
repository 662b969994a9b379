import random

import pytest

from plugins.module_utils._contract.errors import ProvisionError
from plugins.module_utils._system.toml import Toml

SAMPLE = '''# a comment
version = 2  # another
imports = [
  "a.toml", # why
  'b.toml',
]
debug.level = "in\\tfo \\u00e9"
when = 1979-05-27 07:32:00

[plugins."io.x.cri"]
  ratio = 0.5
  text = """
one \\
  two"""
  inline = { a = 1, b = { c = true } }
  deep.er.key = 'C:\\path'
  [plugins."io.x.cri".empty]

[[list]]
name = "first"
[list.sub]
n = 1
[[list]]
name = "second"'''
CRI = ("plugins", "io.x.cri")


def flat(table, key=()):
    leaves = {}
    for name, value in table.items():
        leaves.update(flat(value, (*key, name)) if isinstance(value, dict) else {(*key, name): value})
    return leaves


@pytest.mark.parametrize("text", [SAMPLE, SAMPLE.replace("\n", "\r\n")], ids=["LF", "CRLF"])
def test_values(text):
    assert Toml(text, "f").values == {
        ("version",): 2,
        ("imports",): ["a.toml", "b.toml"],
        ("debug", "level"): "in\tfo é",
        ("when",): "1979-05-27 07:32:00",
        (*CRI, "ratio"): "0.5",
        (*CRI, "text"): "one two",
        (*CRI, "inline", "a"): 1,
        (*CRI, "inline", "b", "c"): True,
        (*CRI, "deep", "er", "key"): "C:\\path",
        ("list", "[0]", "name"): "first",
        ("list", "[0]", "sub", "n"): 1,
        ("list", "[1]", "name"): "second",
    }


def test_an_edit_changes_only_its_value():
    assert Toml(SAMPLE, "f").with_value(("version",), 3).text == SAMPLE.replace("version = 2", "version = 3")


def test_removing_an_added_key_restores_the_text():
    key = (*CRI, "runtimes", "nvidia", "type")
    assert Toml(SAMPLE + "\n", "f").with_value(key, "x").with_value(key, None).text == SAMPLE + "\n"


def test_random_edits_agree_with_pythons_own_parser():
    tomllib = pytest.importorskip("tomllib")
    chance = random.Random(11)
    tables = [(), ("debug",), CRI, (*CRI, "inline"), (*CRI, "inline", "b"), (*CRI, "deep"), (*CRI, "deep", "er")]
    tables += [(*CRI, "empty"), (*CRI, "deep", "new"), ("plugins",), ("new", "a b"), ("new",)]
    for _ in range(150):
        document = Toml(SAMPLE, "f")
        expected = flat(tomllib.loads(SAMPLE))
        for _ in range(6):
            key = (*chance.choice(tables), chance.choice(["key", "c", "a", "x.y"]))
            value = chance.choice([None, True, 7, 'quo"te\\\n\x7f😀', ["x", 1], ""])
            document = document.with_value(key, value)
            expected = {name: each for name, each in {**expected, key: value}.items() if each is not None}
            assert flat(tomllib.loads(document.text)) == expected
        assert "# a comment" in document.text and "# why" in document.text


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ('a = 1\nb = "open', "line 2: not valid TOML: expected a closed string"),
        ("a = 1\n\na = 2", "line 3: not valid TOML: this key is defined twice"),
        ("[t]\n[t]", "line 2: not valid TOML: this table is defined twice"),
        ("a = secret", "line 1: not valid TOML: expected a value"),
        ("a: 1", "line 1: not valid TOML: expected ="),
        ("a = [1", "line 1: not valid TOML: expected , or ]"),
    ],
)
def test_faults_name_the_line_and_quote_nothing(text, fault):
    with pytest.raises(ProvisionError) as raised:
        Toml(text, "f")
    assert str(raised.value) == f"f, {fault}"


NOT_TOML = [
    *(f"a = {value}" for value in ("5s", "1.2.3", "01", "1_", "1.", "0x", "+0x1", "1e", "True", "truer", "10Mi")),
    *(f"a = {value}" for value in ("2024-13-01", "25:00:00", r'"C:\path"', r'"\ud800"', "[1 2]", "[,]", "1 2")),
    *("a =\n1", "a\n= 1", "a.\nb = 1", "[a\n]", "[]", "[a] b = 1", "[[a]", '"""a""" = 1', 'a = "\x01"', "é = 1"),
    *("a = 1\n[a]", "a = 1\na.b = 2", "a.b = 1\n[a]", "a = {}\n[a.b]", "a = {b = 1}\na.c = 2", "a = {b = 1, b = 2}"),
    *("a = {}\na = {}", "[a]\n[[a]]", "[[a]]\n[a]", "a = []\n[[a]]", "[a.b]\n[a]\nb.c = 1", "a = " + "[" * 5000),
]


@pytest.mark.parametrize("text", NOT_TOML, ids=lambda text: repr(text[:20]))
def test_what_is_not_toml_is_refused(text):
    with pytest.raises(ProvisionError, match=r"f, line \d: not valid TOML"):
        Toml(text, "f")


def test_a_damaged_text_is_refused_just_when_pythons_own_parser_refuses_it():
    """The sample has nothing from which one changed character makes what only TOML 1.1 allows."""
    tomllib = pytest.importorskip("tomllib")
    sample = "a = 1.5e3\nb.c = [0x1f, -2, true]\n[t.u]\nd = 'x' # y\n[[v]]\ne = 2024-02-29\n[[v]]\n[t]\nf = \"\\n\"\n"

    def accepts(parse, error, text):
        try:
            parse(text)
        except error:
            return False
        return True

    for at in range(len(sample)):
        for put in ("", *"\n \"'[].=,#_-0abtuv"):
            for text in (sample[:at] + put + sample[at:], sample[:at] + put + sample[at + 1 :]):
                ours = accepts(lambda text: Toml(text, "f"), ProvisionError, text)
                assert ours == accepts(tomllib.loads, tomllib.TOMLDecodeError, text), text
