"""Configuring containerd, and reading its facts, on a fake host."""

import pytest

from plugins.module_utils._components.runtime.operations import ConfigureRuntime
from plugins.module_utils._contract.errors import ProvisionError
from plugins.module_utils._operations.removal import RemoveOwned
from plugins.module_utils._system.dry_machine import Untried
from tests.support.fake_runtimes import LOG, Containerd, restarts, runtime_facts, values_in

MAIN = Containerd.MAIN
DROP_IN = "/etc/containerd/conf.d/99-nvidia.toml"
HOSTS_FILE = "/etc/containerd/certs.d/nvcr.io/hosts.toml"
MIRROR = "https://mirror.example"
PLUGIN = ("plugins", "io.containerd.cri.v1.runtime")
SYSTEMD_CGROUP = (*PLUGIN, "containerd", "runtimes", "runc", "options", "SystemdCgroup")
DEFAULT_RUNTIME = (*PLUGIN, "containerd", "default_runtime_name")


@pytest.fixture
def containerd(host):
    return Containerd(host)


def configure(host, component="runtime", **settings):
    return host.apply(ConfigureRuntime("containerd", settings), component=component)


def dry_run(host, component="runtime", **settings):
    return host.dry_run(ConfigureRuntime("containerd", settings), component=component)


def add_drop_in(host, pattern="conf.d/*.toml"):
    host.write(MAIN, f'version = 3\nimports = ["{pattern}"]\n')
    host.write(DROP_IN, f'version = 3\n[plugins."{PLUGIN[1]}"]\nenable_selinux = false\n')


def test_cri_and_systemds_cgroups_are_turned_on_with_one_restart_and_then_left_alone(host, containerd):
    assert runtime_facts(host, runtime={}) == {
        "name": "containerd",
        "version": "2.1.4",
        "configVersion": 1,
        "serving": False,
        "unmet": ["runtime"],
    }
    configure(host)
    assert (containerd.running[SYSTEMD_CGROUP], containerd.running[("disabled_plugins",)]) == (True, [])
    assert restarts(host) == ["containerd"]
    facts = runtime_facts(host, runtime={}, toolkit={"nvidia": "extra"})
    assert (facts["configVersion"], facts["serving"], facts["unmet"]) == (3, True, ["toolkit"])

    assert (configure(host).changes, restarts(host), host.ledger.notes) == ([], [], {})


def test_reset_gives_the_file_its_earlier_values_back(host, containerd):
    earlier = values_in(host, MAIN)
    configure(host, registry=MIRROR, extra="oom_score = -9")
    configure(host, "toolkit", nvidia="default", cdi=True)
    host.on("systemctl daemon-reload")
    host.apply(RemoveOwned())
    assert values_in(host, MAIN) == earlier
    assert not host.path("/etc/containerd/certs.d").exists()


def test_nvidias_runtime_becomes_the_default_and_stops_being_it(host, containerd):
    configure(host, "toolkit", nvidia="default", cdi=True)
    binary = (*PLUGIN, "containerd", "runtimes", "nvidia", "options", "BinaryName")
    assert containerd.running[binary] == "/usr/bin/nvidia-container-runtime"
    assert (containerd.running[DEFAULT_RUNTIME], containerd.running[(*PLUGIN, "enable_cdi")]) == ("nvidia", True)
    configure(host, "toolkit", nvidia="extra")
    assert containerd.running[DEFAULT_RUNTIME] == "runc"


def test_a_service_that_runs_another_version_than_its_program_is_restarted(host, containerd):
    configure(host)
    containerd.version = "2.1.5"
    assert dry_run(host).restarts == ["containerd"]
    assert configure(host).changes == ["restarted containerd"]


def test_only_the_runtimes_own_step_takes_back_the_mirror_and_the_users_keys(host, containerd):
    configure(host, registry=MIRROR, extra="oom_score = -9")
    assert values_in(host, HOSTS_FILE) == {("host", MIRROR, "capabilities"): ["pull", "resolve"]}
    assert not configure(host, "kubernetes").changes
    configure(host)
    assert host.read(HOSTS_FILE) is None
    assert ("oom_score",) not in containerd.running


def test_a_lost_mirror_is_noticed_and_put_back_without_a_restart(host, containerd):
    configure(host, registry=MIRROR)
    host.path(HOSTS_FILE).unlink()
    assert runtime_facts(host, runtime={"registry": MIRROR})["unmet"] == ["runtime"]
    tried = dry_run(host, registry=MIRROR)
    assert (len(tried.diffs), tried.restarts) == (1, [])
    configure(host, registry=MIRROR)
    assert (restarts(host), runtime_facts(host, runtime={"registry": MIRROR})["unmet"]) == ([], [])


@pytest.mark.parametrize("pattern", ["conf.d/*.toml", "/etc/containerd/conf.d/*.toml"])
def test_an_import_that_hides_our_keys_and_the_users_gets_them_too(host, containerd, pattern):
    add_drop_in(host, pattern)
    configure(host, extra=f'[plugins."{PLUGIN[1]}"]\nenable_selinux = true')
    assert values_in(host, DROP_IN)[SYSTEMD_CGROUP] is True
    assert (containerd.running[SYSTEMD_CGROUP], containerd.running[(*PLUGIN, "enable_selinux")]) == (True, True)


def test_keys_that_do_not_take_effect_fail_before_any_restart(host, containerd):
    earlier = host.read(MAIN)
    host.on("containerd config dump", "version = 3\n")
    with pytest.raises(ProvisionError, match=r"(?s)does not show .*SystemdCgroup as set.*config is as it was before"):
        configure(host)
    assert (host.read(MAIN), restarts(host), host.ledger.owned["settings"], host.ledger.notes) == (earlier, [], {}, {})


def test_a_linked_config_is_taken_back_where_it_is(host, containerd):
    earlier = host.read(MAIN)
    target = host.write("/managed/config.toml", earlier)
    host.path(MAIN).unlink()
    host.path(MAIN).symlink_to(target)
    host.on("containerd config dump", "version = 3\n")
    with pytest.raises(ProvisionError, match="config is as it was before"):
        configure(host)
    assert host.path(MAIN).is_symlink() and target.read_text() == earlier


def test_a_config_that_cri_cannot_load_is_taken_back_and_the_service_restarted_on_the_old_one(host, containerd):
    earlier = host.read(MAIN)
    host.on("systemctl restart containerd")  # after which CRI is still off
    host.on("ctr plugins ls --detailed", "ID:     cri\nError:\n        Message:     invalid plugin config\n")
    with pytest.raises(ProvisionError, match=f"its CRI plugin did not load: invalid plugin config\n{LOG}"):
        configure(host)
    assert (host.read(MAIN), restarts(host)) == (earlier, ["containerd", "containerd"])


def test_a_service_that_never_answers_fails(host, containerd):
    host.on("systemctl restart containerd")
    host.on("ctr version", stderr="ctr: failed to dial", rc=1)
    with pytest.raises(ProvisionError, match="containerd did not answer within 30 s"):
        configure(host)


@pytest.mark.parametrize("attempt", [configure, dry_run])
def test_the_older_form_of_mirrors_is_refused_beside_ours(host, containerd, attempt):
    text = 'version = 3\n[plugins."io.containerd.cri.v1.images".registry.mirrors."docker.io"]\nendpoint = ["x"]\n'
    host.write(MAIN, text)
    with pytest.raises(ProvisionError, match=r"cannot be combined with the spec's mirrors\.registry"):
        attempt(host, registry=MIRROR)
    assert host.read(MAIN) == text


def test_a_config_that_containerd_rejects_counts_as_not_serving(host, containerd):
    host.on("containerd config dump", stderr="containerd: failed to load TOML", rc=1)
    facts = runtime_facts(host, runtime={}, toolkit={})
    assert (facts["version"], facts["serving"], facts["unmet"]) == ("2.1.4", False, ["runtime", "toolkit"])
    assert "failed to load TOML" in facts["rejection"]


def test_a_dry_run_shows_the_edits_and_the_restart_only_until_they_are_made(host, containerd):
    tried = dry_run(host)
    assert tried.restarts == ["containerd"]
    assert "SystemdCgroup" in str(tried.diffs)
    configure(host)
    tried = dry_run(host)
    assert (tried.diffs, tried.restarts) == ([], [])


def test_a_dry_run_has_containerd_read_a_private_copy_with_the_hosts_imports(host, containerd):
    add_drop_in(host)
    copy = dry_run(host, extra="oom_score = -9").scratch / "config.toml"
    assert host.ran("containerd config dump")[-1] == f"containerd --config={copy} config dump"
    assert copy.stat().st_mode & 0o777 == 0o600
    effective = containerd.effective(copy)
    assert (effective[("oom_score",)], effective[(*PLUGIN, "enable_selinux")]) == (-9, False)


def test_a_dry_run_fails_on_edits_that_containerd_rejects(host, containerd):
    host.on("containerd config dump", stderr="containerd: cannot decode oom_score", rc=1)
    host.on("containerd config dump", "version = 3\n", times=1)
    with pytest.raises(ProvisionError, match="cannot decode oom_score"):
        dry_run(host, extra='oom_score = "high"')


def test_a_dry_run_without_containerd_shows_our_keys_but_cannot_try_the_users(host):
    host.on("systemctl is-active containerd", "inactive\n", rc=4)
    tried = dry_run(host)
    assert (tried.config(host.path(MAIN)).values[SYSTEMD_CGROUP], tried.restarts) == (True, [])
    with pytest.raises(Untried, match="containerd is not installed yet"):
        dry_run(host, extra="oom_score = -9")


@pytest.mark.parametrize("attempt", [configure, dry_run])
def test_a_diff_names_the_users_keys_and_hides_their_values(host, containerd, attempt):
    host.write(MAIN, 'version = 3\npassword = "old-secret"\n')
    shown = str(attempt(host, extra='password = "new-secret"').diffs)
    assert "password = (old value hidden)" in shown and "password = (new value hidden)" in shown
    assert "-secret" not in shown and "SystemdCgroup = true" in shown


def test_a_new_config_is_private_and_one_that_exists_keeps_its_mode(host, containerd):
    configure(host)
    assert host.path(MAIN).stat().st_mode & 0o777 == 0o644
    host.path(MAIN).unlink()
    configure(host)
    assert host.path(MAIN).stat().st_mode & 0o777 == 0o600
