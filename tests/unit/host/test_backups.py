"""Making, verifying and restoring a backup, and gathering logs for a ticket, on a fake host."""

import contextlib
import gzip
import json
import random
import shutil
import time
import zlib
from pathlib import Path

import pytest
import yaml

from plugins.module_utils._calls.evidence import gather_evidence
from plugins.module_utils._components.kubernetes import backups, recovery
from plugins.module_utils._components.kubernetes.backup_archive import verify_archive
from plugins.module_utils._components.kubernetes.backups import BackUpBeforeUpgrade, BackUpForController
from plugins.module_utils._components.kubernetes.notes import UPGRADE_NOTE
from plugins.module_utils._components.kubernetes.recovery import (
    RESTORE_POD,
    SHARED_KEYS,
    AwaitRestoredControlPlane,
    RejoinRestoredCluster,
    RestoreControlPlane,
    SetControlPlaneAside,
)
from plugins.module_utils._components.kubernetes.static_pods import manifest_of
from plugins.module_utils._contract.errors import ProvisionError
from plugins.module_utils._templates.layout import Layout
from tests.support.backups import CONFIGURATION, DATA, SOUND_SNAPSHOT, make_backup
from tests.support.checkout import ROOT
from tests.support.fake_cluster import node, serve_objects
from tests.support.fake_host import HOSTNAME
from tests.support.fake_node import FakeNode, manifest


@pytest.fixture
def plane(host, monkeypatch):
    monkeypatch.setattr(backups, "save_snapshot", lambda system, target: target.write_bytes(SOUND_SNAPSHOT))
    serve_objects(host, kubeadm_config={"data": {"ClusterConfiguration": yaml.safe_dump(CONFIGURATION)}})
    return FakeNode(host, control_plane=True)


def test_a_backup_has_the_files_that_arguments_name_but_no_log_and_no_copy_of_etcd(host, plane):
    host.write(
        manifest_of("kube-apiserver"), manifest("--encryption-provider-config=/srv/keys", "--audit-log-path=/srv/log")
    )
    for file in ("/srv/keys", "/srv/log", "/etc/kubernetes/tmp/etcd/wal"):
        host.write(file, "text")
    parcel = host.apply(BackUpForController("demo", {"etcd": "digest"})).for_later_steps["parcel"]
    archive = host.state_dir / "outbox" / parcel["name"]
    index = verify_archive(archive)
    assert (archive.stat().st_mode & 0o777, archive.stat().st_size) == (0o600, parcel["size"])
    assert (index["environment"], index["kubernetesVersion"], index["endpoint"]) == (
        "demo",
        "1.34.3",
        "10.0.0.250:6443",
    )
    assert [name for name in index["members"] if "/srv/" in name or "/tmp/" in name] == ["files/srv/keys"]
    assert "files/etc/kubernetes/pki/ca.crt" in index["members"]


def test_a_snapshot_that_does_not_fit_its_checksum_is_never_offered(host, plane, monkeypatch):
    monkeypatch.setattr(backups, "save_snapshot", lambda system, target: target.write_bytes(SOUND_SNAPSHOT[:-100]))
    with pytest.raises(ProvisionError, match="does not fit its own checksum"):
        host.apply(BackUpForController("demo", {}))
    assert list((host.state_dir / "outbox").iterdir()) == []


def test_upgrades_keep_the_last_three_backups_and_each_ones_first(host, plane, monkeypatch):
    seconds, gmtime = iter(range(0, 100_000, 100)), time.gmtime
    monkeypatch.setattr(time, "gmtime", lambda at=None: gmtime(at or next(seconds)))
    for version in ("1", "2", "3", "4", "4", "4"):
        host.apply(BackUpBeforeUpgrade("demo", {}, version))
    names = sorted(file.name for file in (host.state_dir / "snapshots").iterdir())
    assert [name.split("-")[-1] for name in names] == ["3.tar.gz", "4.tar.gz", "4.tar.gz"] and "T000500Z" in names[1]
    host.machine().set_note(UPGRADE_NOTE, {"version": "4", "first": True, "applied": True})
    assert host.apply(BackUpBeforeUpgrade("demo", {}, "4")).changes == []


def unpacked(content):
    with contextlib.suppress(OSError, EOFError, zlib.error):
        return gzip.decompress(content)
    return None


@pytest.mark.parametrize("seed", range(40))
def test_any_damage_to_an_archive_is_refused_with_a_message(tmp_path, seed):
    archive, dice = make_backup(tmp_path), random.Random(seed)
    content = damaged = archive.read_bytes()
    while unpacked(damaged) == unpacked(content):  # gzip has other spellings of the same bytes
        at = dice.randrange(len(content))
        damaged = content[:at] + (bytes([content[at] ^ 0xFF]) + content[at + 1 :] if seed % 2 else b"")
    archive.write_bytes(damaged)
    with pytest.raises(ProvisionError, match=r"is damaged, or no backup|has the format"):
        verify_archive(archive)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"formatVersion": 2}, "has the format 2"),
        ({"endpoint": None}, "is damaged"),
        ({"snapshot": DATA}, "its own checksum"),
        ({"files": ["/../escaped"]}, "no plain file"),
    ],
)
def test_an_archive_that_is_whole_but_wrong_is_refused(tmp_path, options, words):
    with pytest.raises(ProvisionError, match=words):
        verify_archive(make_backup(tmp_path, **options))


def test_a_backup_of_format_1_stays_readable():
    index = verify_archive(ROOT / "tests/integration/released/backup-1.tar.gz")
    assert (index["formatVersion"], index["environment"], len(index["members"])) == (1, "demo", 9)


def test_a_restore_gives_up_on_a_process_that_cannot_be_killed(host, plane, monkeypatch):
    host.write("/var/lib/etcd/member/snap/db", "in use")
    monkeypatch.setattr(recovery, "is_running", lambda system, pod: pod == "etcd")
    with pytest.raises(ProvisionError, match="etcd could not be stopped"):
        host.apply(SetControlPlaneAside("/var/lib/etcd"))
    assert host.read("/var/lib/etcd/member/snap/db") == "in use"


@pytest.mark.parametrize("keys_are_linked", [False, True])
def test_a_restore_sets_aside_what_is_left_and_brings_back_keys_data_and_missing_files(
    host, plane, tmp_path, keys_are_linked
):
    host.write("/var/lib/etcd/member/snap/db", "survivor")
    host.write("/srv/present", "the host's own")
    keys = host.write("/srv/keys", "rotated")
    if keys_are_linked:
        keys.symlink_to(keys.rename(keys.with_name("keys-2")))
    host.apply(SetControlPlaneAside("/var/lib/etcd"))
    (aside,) = host.path("/var/lib").glob("etcd-set-aside-*")
    assert (aside / "member/snap/db").read_text() == "survivor" and (aside / "kubernetes/admin.conf").exists()
    assert list(host.path("/etc/kubernetes/manifests").iterdir()) == [] and host.ledger.notes == {"restoring": True}

    commands = []

    def run_pod(command):
        pod = json.loads(host.read(manifest_of(RESTORE_POD)))
        commands.append(pod["spec"]["initContainers"][0]["command"])
        host.path("/var/lib/etcd/gpudeck-restore/data/member").mkdir(parents=True)
        shutil.copy(host.path(commands[0][3]), host.path("/var/lib/etcd/gpudeck-restore/data/member/db"))
        host.write(f"/var/log/pods/kube-system_{RESTORE_POD}-{HOSTNAME}_uid/done/0.log")

    host.on("journalctl", effect=run_pod, times=1)  # which is asked for while the pod has not ended
    credentials = "client-certificate-data: YQ==\nclient-key-data: Yg==\n"
    host.on("kubeadm init phase kubeconfig", effect=lambda _: host.write("/etc/kubernetes/kubelet.conf", credentials))
    own = ["/etc/kubernetes/pki/apiserver.crt", "/etc/kubernetes/manifests/kube-vip.yaml"]
    archive = make_backup(tmp_path, files=[*SHARED_KEYS, *own, "/srv/present", "/srv/absent", "/srv/keys"])
    members = {HOSTNAME: "https://a:2380", "cp2": "https://b:2380"}
    files = {"backup": host.sent("backup", archive.read_bytes())}
    host.apply(
        RestoreControlPlane(
            files, [{}, {}, {}], {}, "/var/lib/etcd", members, "token", {"etcd": "digest"}, 10**9, "/srv/keys"
        )
    )

    assert (
        commands[0][0] == "etcdctl" and f"--initial-cluster={HOSTNAME}=https://a:2380,cp2=https://b:2380" in commands[0]
    )
    assert commands[0][-2:] == ["--bump-revision=1000000000", "--mark-compacted"]
    assert [path.name for path in host.path("/var/lib/etcd").iterdir()] == ["member"]
    assert host.path("/var/lib/etcd/member/db").read_bytes() == SOUND_SNAPSHOT
    assert (host.read("/srv/keys"), host.read("/srv/keys.before-token")) == ("/srv/keys", "rotated")
    assert [host.read(file) for file in SHARED_KEYS] == list(SHARED_KEYS)
    assert list(map(host.read, [*own, "/srv/present", "/srv/absent"])) == [None, None, "the host's own", "/srv/absent"]


def test_a_restored_cluster_forgets_control_planes_that_are_gone_and_restarts_the_workers_kubelets(host, plane):
    listed = json.dumps({"items": [node(HOSTNAME), node("gone")]})
    host.on("kubectl get /api/v1/nodes?labelSelector=node-role.kubernetes.io/control-plane", listed)
    host.on("kubectl delete node gone")
    assert host.apply(AwaitRestoredControlPlane([HOSTNAME])).changes == ["took gone out of the cluster"]
    assert host.apply(RejoinRestoredCluster()).changes == ["restarted kubelet"]


def test_evidence_has_the_bug_report_of_a_gpu_host_and_names_what_is_missing(host):
    for name, value in {"vendor": "0x10de", "class": "0x030200", "device": "0x2330"}.items():
        host.write(f"/sys/bus/pci/devices/0000:01:00.0/{name}", value)
    host.install("journalctl")
    host.on("journalctl --unit=kubelet", "started\n")
    host.on("journalctl _TRANSPORT=kernel")
    host.on("journalctl --unit=docker")
    host.on("dmesg", stderr="Operation not permitted", rc=1)
    host.on("nvidia-bug-report.sh", effect=lambda c: Path(f"{c.argv[-1]}.gz").write_bytes(gzip.compress(b"Xid 79")))
    layout = Layout(str(host.state_dir))
    layout.logs.mkdir(parents=True)
    layout.log("a").write_text("output")
    request = {
        "stateDir": str(host.state_dir),
        "services": ["kubelet", "docker"],
        "templates": ["a", "never ran"],
        "ofCluster": False,
    }
    evidence = gather_evidence(request, host.system)
    log = f"templates/{layout.log('a').name}"
    assert evidence["files"] == {"journals/kubelet.log": "started\n", log: "output", "nvidia-bug-report.log": "Xid 79"}
    assert list(evidence["missing"]) == ["kernel.log"]
