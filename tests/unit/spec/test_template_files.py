"""A template's `files` and `check`, and a folder of manifests, as the reader takes or refuses them."""

import os

import pytest

from plugins.plugin_utils._spec import template_files
from plugins.plugin_utils._spec.manifests import objects_of

WITH_FILES = "customTemplates: [{name: a, inline: ':', files: [%s]}]"
MANIFESTS = "customTemplates: [{name: a, format: manifest, file: folder}]"
OBJECT = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "folder/inner").mkdir(parents=True)
    (tmp_path / "folder/inner/file").write_text("x")
    return tmp_path / "folder"


@pytest.mark.parametrize("target", ["/etc/passwd", "../env.yaml", "inner/../..", "../folder-beside"])
def test_a_link_that_leads_out_of_its_folder_is_refused(folder, errors, target):
    folder.with_name("folder-beside").mkdir()
    (folder / "link").symlink_to(target)
    (line,) = errors(WITH_FILES % "folder")
    assert "files[0]" in line and "link that leads out of" in line


def test_a_link_that_is_named_itself_is_followed_and_keeps_its_name(folder, load):
    folder.with_name("other").symlink_to(folder)
    assert [each.name for each in load(WITH_FILES % "other").files[0]] == ["other", "other/inner", "other/inner/file"]


def test_all_faults_come_at_once(folder, tmp_path, errors):
    os.mkfifo(folder / "pipe")
    for name in ("script", "file"):
        (tmp_path / name).write_text("")
    (tmp_path / "loop").mkdir()
    (tmp_path / "loop/self").symlink_to("self")
    found = "\n".join(errors(WITH_FILES % "absent, folder, file, folder/inner/file, script, loop, '', /"))
    for words in ("not found", "neither a regular", "same name as", "that the script gets", "nowhere", "root folder"):
        assert words in found


def test_too_many_or_too_large_files_are_refused_without_being_read(folder, errors, monkeypatch):
    with (folder / "huge").open("wb") as file:
        file.truncate(1 << 40)
    assert "limit of 2 GiB" in errors(WITH_FILES % "folder")[0]
    monkeypatch.setattr(template_files, "MAX_ENTRIES", 2)
    assert "more files and folders than the limit" in errors(WITH_FILES % "folder")[0]


def test_a_helper_with_windows_line_ends_is_warned_of(tmp_path, load):
    (tmp_path / "lib.sh").write_bytes(b"true\r\n")
    assert "Windows' line ends" in load(WITH_FILES % "lib.sh").warnings[0]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ("check: 'if true'", "check: syntax error"),
        ("hostEnv: {A: '{{ size }}'}", "without braces"),
        ("hostEnv: {A: b}, env: {A: c}", "is also in env"),
        ("hostEnv: {GPUDECK_HOST: b}", "reserved"),
        ("args: one", "must be a list"),
        (f"args: [{'x' * 140_000}]", "allows an argument 128 KiB"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_field_is_named(errors, fields, words):
    assert words in errors(f"customTemplates: [{{name: a, inline: ':', {fields}}}]")[0]


def test_a_folder_of_manifests_is_read_in_the_order_of_its_names_however_they_were_saved(folder, load):
    (folder / "2.yml").write_bytes(b"\xef\xbb\xbf---\r\n" + (OBJECT % "second").replace("\n", "\r\n").encode())
    (folder / "1.json").write_text('{\n\t"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "first"}}')
    (folder / "3.yaml").write_text("# nothing yet")
    for name in ("README.md", ".hidden.yaml", "inner/deep.yaml"):
        (folder / name).write_text(OBJECT % "left-out")
    environment = load(MANIFESTS)
    assert [each["name"] for each in objects_of(environment.scripts[0])] == ["first", "second"]
    assert ["folder inner in it is left out" in warning for warning in environment.warnings] == [True]


def test_a_fault_in_a_folder_of_manifests_names_its_file(folder, errors):
    assert "has no file that ends in" in errors(MANIFESTS)[0]
    (folder / "bad.yaml").write_text("\nkind: Pod")
    assert "bad.yaml:2: an object needs" in errors(MANIFESTS)[0]
