import json

import pytest

from plugins.module_utils._contract.versions import satisfies, upstream_version
from plugins.module_utils._contract.wire import pack, unpack
from plugins.module_utils._system.ledger import Ledger
from plugins.module_utils._system.pci import has_gpu


@pytest.fixture
def machine(host):
    return host.machine("runtime")


def test_somebody_elses_file_comes_back(host, machine):
    path = host.write("/kubectl", "theirs")
    machine.write(path, b"one")
    machine.write(path, b"two")
    host.machine("reset").remove(path)
    assert path.read_text() == "theirs"


def test_a_file_that_was_already_right_is_not_ours_to_remove(host, machine):
    path = host.write("/kubectl", "same")
    machine.write(path, b"same")
    machine.remove(path)
    assert path.exists() and not machine.changes


def test_dropped_keys_get_their_old_values_back(host, machine):
    path = host.write("/config.toml", "a = 1 # theirs\n")
    machine.edit(path, "extra", {("a",): 2, ("t", "b"): True}, prune=True)
    machine.edit(path, "extra", {("a",): 3}, prune=True)
    assert path.read_text() == "a = 3 # theirs\n"
    machine.edit(path, "extra", {}, prune=True)
    assert path.read_text() == "a = 1 # theirs\n"


def test_a_ledger_of_format_1_opens(tmp_path):
    components = {"runtime": {"version": "2.3.1"}, "kubernetes": {"version": "1.35.3", "cluster": "abc"}}
    (tmp_path / "components.json").write_text(json.dumps({"formatVersion": 1, "components": components}))
    assert Ledger(tmp_path).components == components


def test_a_ledger_keeps_kinds_that_it_does_not_know_and_stores_no_empty_one(tmp_path):
    owned = {"charts": {"a": "b"}, "folders": {"/opt/cni": "kubernetes"}}
    (tmp_path / "components.json").write_text(json.dumps({"formatVersion": 1, "owned": owned}))
    Ledger(tmp_path).save()
    assert json.loads((tmp_path / "components.json").read_text())["owned"] == owned


@pytest.mark.parametrize(
    ("version", "pin", "met"),
    [
        ("570.10.02-0ubuntu1", "570.10.02", True),
        ("570.10.020-1", "570.10.02", False),
        ("5:2.3.6-1~debian.13~trixie", "v2.3", True),
        ("2.30.0-1", "2.3", False),
        ("1.17.3-1", "1.17.3-1", True),
        ("1.17.3-10", "1.17.3-1", False),
    ],
)
def test_a_pin_names_whole_parts(version, pin, met):
    assert satisfies(version, pin) is met


@pytest.mark.parametrize(
    ("text", "version"),
    [
        ("containerd github.com/containerd/containerd/v2 2.1.9+unknown", "2.1.9"),
        ("containerd containerd.io v2.3.6 1c4457e", "2.3.6"),
        ("5:1.7.24~ds1-6", "1.7.24"),
        ("Kubernetes v1.36.0-rc.1", "1.36.0-rc.1"),
    ],
)
def test_versions_as_programs_print_them(text, version):
    assert upstream_version(text) == version


@pytest.mark.parametrize(
    ("vendor", "kind", "found"),
    [("0x10de", "0x030200", True), ("0x10de", "0x068000", False), ("0x8086", "0x030000", False)],
)
def test_only_nvidias_display_controllers_are_gpus(host, vendor, kind, found):
    device = host.path("/sys/bus/pci/devices/0000:01:00.0")
    device.mkdir(parents=True)
    (device / "vendor").write_text(vendor + "\n")
    (device / "device").write_text("0x2330\n")
    (device / "class").write_text(kind + "\n")
    assert has_gpu(host.system) is found


def test_an_answer_cannot_be_read_without_its_key():
    packed = pack({"token": "abc"}, "key")
    assert unpack(packed, "key") == {"token": "abc"}
    with pytest.raises(Exception, match="decompress"):
        unpack(packed)


def test_a_linked_config_is_edited_where_it_is(host, machine):
    target = host.write("/managed/config.toml", "a = 1\n")
    (link := host.path("/config.toml")).symlink_to(target)
    machine.edit(link, "extra", {("a",): 2}, prune=True)
    assert link.is_symlink() and target.read_text() == "a = 2\n"
    machine.edit(link, "extra", {}, prune=True)
    assert link.is_symlink() and target.read_text() == "a = 1\n"


@pytest.mark.parametrize("leads_to", ["theirs", "nothing"])
def test_a_link_in_the_place_of_our_file_comes_back(host, machine, leads_to):
    theirs = host.write("/theirs", "theirs")
    (link := host.path("/kubectl")).symlink_to(leads_to)
    machine.write(link, b"ours")
    assert link.read_text() == "ours" and theirs.read_text() == "theirs"
    host.machine("reset").remove(link)
    assert link.readlink().name == leads_to
