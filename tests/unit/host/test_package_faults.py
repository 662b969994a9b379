"""Packages on a host that has lost its power, or on which somebody else has left a mess."""

import os
from dataclasses import replace
from pathlib import Path

import pytest

from plugins.module_utils._components.kernel.operations import FinishKernel
from plugins.module_utils._contract.errors import ProvisionError
from plugins.module_utils._contract.ledger import PACKAGES_IN_STEP, UNFINISHED_PACKAGES
from plugins.module_utils._operations.package_holds import HoldPackages
from plugins.module_utils._operations.packages import InstallPackages
from plugins.module_utils._operations.removal import ClearState, RemoveOwned
from plugins.module_utils._system.package_database import PackageStatus, read_packages
from plugins.module_utils._system.package_facts import read_complaint, read_package_facts
from tests.support.fake_host import PowerCut
from tests.support.fake_packages import FakeApt, FakeDnf

VENDOR = "https://vendor.test/linux"
OLD, NEW = "1.2.0-1", "1.10.0-1"
OFFERED = {"tool": [NEW, OLD], "tool-lib": [NEW, OLD], "libc": ["2.41-1"], "socat": ["1.8-1"]}
TOOL = InstallPackages({}, ["tool"], {"vendor": {"url": VENDOR, "suites": "/"}}, {}, hold=True, pin="1.2")
SOCAT = InstallPackages({}, ["socat"], {}, {})
WHOLE = {"tool": OLD, "tool-lib": OLD, "libc": "2.41-1"}


def make(kind, host):
    manager = kind(host, OFFERED, VENDOR)
    manager.depends = {"tool": ["libc", "tool-lib"]}
    host.on("systemctl daemon-reload")
    return manager


@pytest.fixture
def apt(host):
    return make(FakeApt, host)


@pytest.fixture(params=[FakeApt, FakeDnf])
def manager(request, host):
    return make(request.param, host)


def cut_short(host, manager, operation, states=None, component="test"):
    """Lose the power when the manager has unpacked everything, and left some packages in these states."""

    def install(command):
        if {"--simulate", "--assumeno"} & set(command.argv):
            return manager.simulate(command)
        manager.put_in(manager.wanted(command))
        if states:
            manager.states.update(states)
            host.write("/var/lib/dpkg/updates/0001")
        raise PowerCut

    host.on(f"{'apt-get' if isinstance(manager, FakeApt) else 'dnf'} install", effect=install, times=2)
    with pytest.raises(PowerCut):
        host.apply(operation, component=component)


@pytest.mark.parametrize("state", ["half-installed", "unpacked", "half-configured"])
@pytest.mark.parametrize("name", ["tool", "libc"])
@pytest.mark.parametrize("pin", ["1.2", None])
def test_an_installation_that_was_cut_short_is_finished_held_and_owned(host, apt, name, state, pin):
    cut_short(host, apt, TOOL, {name: state})
    assert host.ledger.owned["packages"].keys() == WHOLE.keys()
    host.dry_run(replace(TOOL, pin=pin))
    assert host.apply(replace(TOOL, pin=pin)).changes == [f"installed tool {OLD}"]
    assert (apt.installed, apt.states, apt.held) == (WHOLE, {}, {"tool", "tool-lib"})
    assert host.ledger.owned["packages"].keys() == WHOLE.keys() and host.ledger.owned["holds"].keys() == apt.held
    assert not host.apply(TOOL).changes


def test_packages_that_count_as_installed_after_a_cut_are_installed_again(host, manager):
    cut_short(host, manager, TOOL)
    host.apply(SOCAT)  # another operation of that component leaves them to the one that has their repository
    assert not manager.reinstalled
    flushed = []
    host.runner.on_flush = lambda: flushed.append(set(UNFINISHED_PACKAGES.of(host.ledger.notes)))
    host.apply(TOOL)
    assert set(manager.reinstalled) == WHOLE.keys() == flushed[0]
    assert UNFINISHED_PACKAGES.of(host.ledger.notes) is None


def test_a_repetition_that_the_repository_cannot_serve_is_only_warned_of(host):
    dnf = make(FakeDnf, host)
    cut_short(host, dnf, SOCAT)
    host.on("dnf reinstall", rc=1, stderr="Error: No packages marked for reinstall.")
    (warning,) = host.apply(SOCAT).warnings
    assert "could not be repeated" in warning and not host.apply(SOCAT).warnings


def test_rpms_earlier_version_goes_after_an_upgrade_that_was_cut_short(host):
    dnf = make(FakeDnf, host)
    host.apply(replace(TOOL, pin="1.10"))
    cut_short(host, dnf, TOOL)
    host.on("dnf repoquery --duplicates", "tool\ntool\ntheirs\ntheirs\n")
    rows = [f"20 tool.x86_64 tool-{OLD}.x86_64", f"9 tool.x86_64 tool-{NEW}.x86_64", f"9 tool.i686 tool-{NEW}.i686"]
    host.on("rpm --query tool", "\n".join(rows))
    host.on("rpm --erase --nodeps")
    host.apply(TOOL)
    assert host.ran("rpm --erase") == [f"rpm --erase --nodeps --noscripts tool-{NEW}.x86_64"]


def test_another_components_torn_package_does_not_stop_an_installation(host, apt):
    cut_short(host, apt, TOOL, {"tool": "half-installed"}, component="other")
    host.apply(SOCAT)
    assert "socat" in apt.installed and "tool" not in apt.installed
    host.apply(TOOL, component="other")
    assert apt.installed == {**WHOLE, "socat": "1.8-1"}


def test_a_finished_component_has_no_unfinished_packages(host, apt):
    cut_short(host, apt, TOOL)
    host.apply(FinishKernel({}, "digest"))
    assert UNFINISHED_PACKAGES.of(host.ledger.notes) is None


@pytest.mark.parametrize("state", ["half-installed", "half-configured", "config-files"])
def test_reset_purges_our_packages_in_any_state(host, apt, state):
    cut_short(host, apt, TOOL, {"tool": state})
    host.apply(RemoveOwned(), ClearState())
    assert not apt.installed and not host.ran("apt-get")


def test_reset_names_a_package_of_the_hosts_that_it_cannot_finish(host, apt):
    apt.installed["libc"] = "2.40-1"
    cut_short(host, apt, TOOL, {"libc": "half-installed"})
    assert host.apply(RemoveOwned()).warnings == ["An upgrade was cut short. Run `apt-get install --reinstall libc`."]
    assert list(apt.installed) == ["libc"]


def test_reset_keeps_a_package_that_somebody_else_holds(host, apt):
    host.apply(TOOL)
    apt.held.add("libc")
    host.apply(RemoveOwned())
    assert (list(apt.installed), apt.held) == (["libc"], {"libc"})


@pytest.mark.parametrize("operation", [SOCAT, RemoveOwned()])
def test_an_unreadable_database_is_not_taken_for_an_empty_one(host, manager, operation):
    host.apply(TOOL)
    host.on("dpkg-query", rc=2, stderr="dpkg-query: error: parsing file '/var/lib/dpkg/status' near line 4")
    host.on("rpm --query --all", stderr="error: cannot open Packages database in /var/lib/rpm")
    with pytest.raises(ProvisionError, match=r"cannot read the package database: .*/var/lib/"):
        host.apply(operation)
    assert "tool" in host.ledger.owned["packages"]
    assert "/var/lib/" in read_package_facts(host.system, host.ledger)[1]["unreadable"]


@pytest.mark.parametrize("ours_too", [False, True])
def test_the_failure_of_somebody_elses_package_is_not_ours(host, apt, ours_too):
    apt.installed["site-module"], apt.states["site-module"] = "1", "half-configured"

    def install(command):
        if "--simulate" in command.argv:
            return apt.simulate(command)
        apt.put_in(apt.wanted(command))
        apt.states.update({"tool": "unpacked"} if ours_too else {})
        return 100, "", "Errors were encountered while processing:\n site-module\n"

    host.on("apt-get install", effect=install)
    if ours_too:
        with pytest.raises(ProvisionError, match="site-module"):
            host.apply(TOOL)
        assert UNFINISHED_PACKAGES.of(host.ledger.notes) == {"tool": "test"}
    else:
        assert host.apply(TOOL).warnings == [
            "apt could not set up site-module, which this run did not install. Run `dpkg --configure -a` to see why."
        ]
        assert apt.held == {"tool", "tool-lib"}
    assert host.ledger.owned["packages"].keys() == WHOLE.keys()


def test_a_dependency_that_has_left_its_version_is_brought_back(host, manager):
    host.apply(TOOL)
    assert PACKAGES_IN_STEP.of(host.ledger.notes) == {"tool": "test", "tool-lib": "test"}
    manager.installed["tool-lib"] = NEW
    assert host.apply(TOOL).changes and manager.installed == WHOLE


def test_lost_holds_come_back(host, apt):
    host.apply(TOOL)
    apt.held.remove("tool")
    again = HoldPackages(["tool", "tool-lib", "gone"])
    assert host.apply(again).changes == ["held tool"] and apt.held == {"tool", "tool-lib"}
    assert not host.apply(again).changes


def test_marks_are_set_without_the_hosts_sources(host, apt):
    apt.needed = ["libc"]
    host.apply(TOOL, RemoveOwned())
    assert [line.split()[5] for line in host.ran("apt-mark")] == ["hold", "unhold", "auto"]
    assert host.ran("apt-mark") == host.ran(
        "apt-mark -oDir::Etc::SourceList=/dev/null -oDir::Etc::SourceParts=/dev/null"
    )


def test_entries_for_which_apt_would_refuse_all_sources_are_passed_over_and_named(host, apt):
    docker = "http://docker.test/debian"
    entries = [f"deb [signed-by=/a] {docker} trixie stable\n", f"deb [signed-by=/c] {docker} bookworm stable\n"]
    host.write("/etc/apt/sources.list", f"# deb {docker} trixie\n{''.join(entries)}<html>\n")
    host.write("/etc/apt/sources.list.d/old.sources", f"Types: deb\nURIs: {docker}\nSuites: trixie\nSigned-By: /b\n")
    seen = []

    def update(command):
        folder = Path(next(word for word in command.argv if "SourceParts" in word).partition("=")[2])
        texts = {path: path.read_text() for path in sorted(folder.glob("0*"))}
        seen[:] = texts.values()
        errors = [f"Malformed line 1 in source list {path} (type)" for path in texts if "<html>" in texts[path]]
        if "/a" in "".join(seen) and "By: /b" in "".join(seen):
            errors.append(f"Conflicting values set for option Signed-By regarding source {docker}/ trixie: /a != /b")
        return (100, "", f"E: {errors[0]}\nE: The list of sources could not be read.\n") if errors else ""

    host.on("apt-get update", effect=update)
    malformed, conflict = host.apply(TOOL).warnings
    assert "cannot read an entry of /etc/apt/sources.list." in malformed
    assert "/etc/apt/sources.list and /etc/apt/sources.list.d/old.sources disagree on Signed-By" in conflict
    assert seen == entries and "tool" in apt.held


def test_dpkgs_states_are_read(host):
    rows = [
        "installed libx 1-1 install ok amd64",
        "unpacked libx 2-1 install ok i386",
        "installed dpkg 1.22 hold ok amd64",
        "unpacked torn 1-1 install reinstreq all",
        "not-installed barred  hold ok ",
    ]
    host.on("dpkg-query --show", "\n".join(rows))
    assert read_packages(host.system) == {
        "libx": PackageStatus("1-1", "installed", False, "amd64"),
        "dpkg": PackageStatus("1.22", "installed", True, "amd64"),
        "torn": PackageStatus("1-1", "half-installed", False, "all"),
        "barred": PackageStatus("", "not-installed", True, ""),
    }


def test_the_probe_tells_of_our_packages_and_of_the_disk(host, apt, monkeypatch):
    host.apply(TOOL)
    apt.held.remove("tool")
    apt.states["libc"] = "unpacked"
    monkeypatch.setattr(
        os, "statvfs", lambda path: os.statvfs_result((4096, 4096, 9, 5, 0, 9, 1, 1, os.ST_RDONLY, 255))
    )
    installed, facts = read_package_facts(host.system, host.ledger)
    assert installed == facts["versions"] == {"tool": OLD, "tool-lib": OLD}
    assert (facts["unconfigured"], facts["held"], facts["busy"]) == ({"libc": "unpacked"}, ["tool-lib"], False)
    assert facts["volumes"]["/etc"]["free"] == 5 * 4096 and facts["volumes"]["/etc"]["readOnly"]


def test_the_probe_tells_what_dnf_excludes(host):
    make(FakeDnf, host)
    host.write("/etc/dnf/dnf.conf", "[main]\ngpgcheck=1\nexclude=kernel*, containerd.io\n[other]\nexclude=bash\n")
    assert read_package_facts(host.system, host.ledger)[1]["barred"] == ["kernel*", "containerd.io"]


def test_the_probe_tells_of_unmet_dependencies(host, apt):
    host.install("apt-get")
    assert read_complaint(host.system) is None
    printed = "Reading package lists...\nThe following packages have unmet dependencies:\n site : Depends: libx\n"
    host.on("apt-get check", printed, stderr="E: Unmet dependencies.\n", rc=100)
    assert read_complaint(host.system) == "site : Depends: libx E: Unmet dependencies."


def test_a_package_that_an_earlier_release_left_torn_is_finished_and_held(host, apt):
    apt.installed["tool"], apt.states["tool"] = OLD, "half-installed"
    host.apply(replace(TOOL, pin=None))
    assert (apt.installed["tool"], apt.states) == (OLD, {}) and "tool" in apt.held


def test_apt_is_not_told_to_reinstall_a_package_that_is_only_unpacked(host, apt):
    cut_short(host, apt, TOOL, {"tool": "unpacked", "libc": "half-installed"})
    host.on("dpkg --configure -a", rc=1, stderr="dpkg: dependency problems prevent configuration of tool")
    host.dry_run(TOOL)
    assert host.ran("apt-get --simulate install")[0].endswith(" install --reinstall libc")
