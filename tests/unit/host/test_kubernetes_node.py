"""A node's facts, its login user's kubeconfig, and its way out of the cluster, on a fake host."""

import json
import os
import pwd
from pathlib import Path

import pytest

from plugins.module_utils._components.kubernetes.facts import FACTS
from plugins.module_utils._components.kubernetes.kubeconfig import HandOverKubeconfig, WriteLoginKubeconfig
from plugins.module_utils._components.kubernetes.leaving import ForgetNode, LeaveCluster, Vacate
from plugins.module_utils._contract.errors import ProvisionError
from plugins.module_utils._contract.ledger import FORMING
from plugins.module_utils._system.users import acting_as
from tests.support.fake_cluster import (
    AUTHORITY,
    KUBECONFIG,
    REFUSED,
    make_control_plane,
    node,
    serve_deployments,
    serve_nodes,
    serve_objects,
)

USUAL, BESIDE = "/home/ann/.kube/config", "/home/ann/.kube/gpudeck.config"
LOGIN = WriteLoginKubeconfig("demo")
RULES = "*filter\n:INPUT ACCEPT [0:0]\n:KUBE-FORWARD - [0:0]\n-A INPUT -j cali-INPUT\n-A INPUT -j theirs\nCOMMIT\n"
MEMBERS = {"members": [{"ID": 10, "name": "cp1"}, {"ID": 255, "name": "cp2"}, {"ID": 3}]}


@pytest.fixture(autouse=True)
def _login_user(monkeypatch):
    """The login user is ann, who has the ids that the tests run with."""
    ann = pwd.struct_passwd(("ann", "x", os.geteuid(), os.getegid(), "", "/home/ann", "/bin/sh"))
    monkeypatch.setenv("SUDO_USER", "ann")
    monkeypatch.setattr(pwd, "getpwnam", {"ann": ann}.__getitem__)


@pytest.fixture
def plane(host):
    """A control plane that we have set up."""
    make_control_plane(host)
    ledger = host.ledger
    ledger.owned["services"]["kubelet"] = "kubernetes"
    ledger.owned["downloads"]["kubeadm"] = {"version": "1.34.3", "paths": []}
    ledger.notes["runtime"] = "crio"
    ledger.save()
    for program in ("systemctl", "ip", "iptables-restore"):
        host.on(program)
    host.on("kubeadm reset", effect=lambda _: host.path("/etc/kubernetes/pki/ca.crt").unlink())
    host.on("iptables-save", RULES)
    host.on("ip6tables-save", rc=127)
    return host


def facts(host):
    return FACTS.read(host.system, host.ledger, True)


def test_a_bare_host_has_empty_facts_and_is_asked_nothing(host):
    assert not any(facts(host).values()) and not host.ran()


def test_a_control_plane_reports_its_cluster(plane):
    serve_nodes(plane, node("cp1", labels={"a": "1"}))
    settings = {"data": {"network": "bridge"}}
    serve_objects(plane, kubeadm_config={"data": {"ClusterConfiguration": "kind: X"}}, gpudeck=settings)
    plane.apply(LOGIN)
    seen = {
        "ready": True,
        "version": "1.34.3",
        "labels": {"a": "1"},
        "annotations": {},
        "taints": [],
        "cordoned": False,
        "podRanges": [],
        "offersGpus": False,
    }
    assert facts(plane) == {
        "authority": AUTHORITY,
        "apiServerVersion": "1.34.3",
        "standalone": None,
        "cluster": {
            "configuration": "kind: X",
            "settings": {"network": "bridge"},
            "running": {},
            "settingsRecord": None,
            "nodes": {"cp1": seen},
            "addons": {
                "missing": {},
                "devicePluginImage": "plugin:v1",
                "corednsServes": False,
                "tolerateGate": False,
                "withoutNetworkAgent": [],
            },
        },
        "services": ["kubelet"],
        "stopped": [],
        "loginKubeconfig": True,
        "reachesDns": None,
        "isForbidden": False,
    }


def test_without_our_settings_the_workloads_tell_what_the_cluster_was_given(plane):
    serve_nodes(plane, node("cp1"))
    calico = {"spec": {"template": {"spec": {"containers": [{"image": "10.0.0.1:5000/calico/node:v3.31.5"}]}}}}
    gone = ["ConfigMap/gpudeck", "DaemonSet/kube-flannel-ds", "ClusterRole/gpudeck-bridge", "APIServer/default"]
    serve_objects(plane, gone, calico_node=calico)
    assert facts(plane)["cluster"]["running"] == {"network": "calico", "networkVersion": "3.31.5", "devicePlugin": ""}


def test_an_api_that_denies_the_administrator_is_told_from_one_that_is_down(plane):
    plane.on("kubectl", stderr='Error from server (Forbidden): nodes is forbidden: User "kubernetes-admin"', rc=1)
    assert facts(plane)["isForbidden"]
    plane.on("kubectl", stderr=REFUSED, rc=1)
    assert not facts(plane)["isForbidden"]


def test_a_stopped_control_plane_has_no_view_of_the_cluster(plane):
    plane.on("systemctl is-active", "inactive\n", rc=3)
    plane.on("kubectl", stderr=REFUSED, rc=1)
    found = facts(plane)
    assert (found["stopped"], found["cluster"], found["loginKubeconfig"]) == (["kubelet"], None, False)


def test_a_control_plane_that_has_lost_its_address_does_not_wait_for_its_api(plane):
    plane.write("/var/lib/kubelet/kubeadm-flags.env", "--node-ip=10.0.0.201")
    link = {"ifname": "eth0", "addr_info": [{"local": "10.0.0.202", "prefixlen": 24}]}
    plane.on("ip -json address", json.dumps([link]))
    plane.on("kubectl", stderr=REFUSED, rc=1)
    assert facts(plane)["cluster"] is None and len(plane.ran("kubectl get /api/v1/nodes")) == 1


def test_the_login_users_kubeconfig_follows_a_renewal_unless_they_have_edited_it(plane):
    plane.on("kubectl", stderr=REFUSED, rc=1)
    plane.apply(LOGIN)
    plane.write("/etc/kubernetes/admin.conf", KUBECONFIG + "users: [renewed]\n")
    assert not facts(plane)["loginKubeconfig"]
    assert plane.apply(LOGIN).changes and facts(plane)["loginKubeconfig"]
    plane.write(USUAL, KUBECONFIG + "current-context: mine\n")
    assert facts(plane)["loginKubeconfig"]


def test_a_cluster_of_kind_is_known_by_its_kubeconfig(host):
    ledger = host.ledger
    ledger.notes["installer"] = "kind"
    ledger.save()
    host.write("/etc/kubernetes/admin.conf", KUBECONFIG)
    serve_nodes(host, node("one"))
    serve_deployments(host, coredns=2)
    found = facts(host)
    assert found["authority"] == AUTHORITY
    assert found["standalone"] == {"version": "1.34.3", "ready": True, "serving": {"coredns": True}}


@pytest.mark.parametrize(("unit", "services"), [("# Managed by gpudeck.provision\n", ["kubelet"]), ("[Unit]\n", [])])
def test_without_a_ledger_the_kubelets_unit_says_whose_it_is(host, unit, services):
    host.write("/etc/systemd/system/kubelet.service", unit)
    assert facts(host)["services"] == services


def test_the_login_user_gets_the_kubeconfig_once_and_keeps_their_edits(plane):
    assert plane.apply(LOGIN).changes == [f"wrote {plane.path(USUAL)}"]
    assert plane.read(USUAL).endswith(KUBECONFIG) and plane.path(USUAL).stat().st_mode & 0o777 == 0o600
    assert not plane.apply(LOGIN).changes
    edited = plane.read(USUAL) + "current-context: mine\n"
    plane.write(USUAL, edited)
    plane.apply(LOGIN, LeaveCluster(etcd_stays=False))
    assert (plane.read(USUAL), plane.read(BESIDE)) == (edited, None)


def test_another_clusters_kubeconfig_is_never_overwritten(plane):
    plane.write(USUAL, "theirs")
    assert "leads to another cluster" in plane.apply(LOGIN).warnings[0]
    assert plane.read(BESIDE).endswith(KUBECONFIG)
    plane.write(BESIDE, "theirs too")
    with pytest.raises(ProvisionError, match="Move one of them away"):
        plane.apply(LOGIN)
    assert (plane.read(USUAL), plane.read(BESIDE)) == ("theirs", "theirs too")


def test_root_has_only_the_users_rights_while_it_writes_or_removes_their_kubeconfig(plane, monkeypatch):
    own = os.geteuid()
    ann = pwd.struct_passwd(("ann", "x", own + 1, os.getegid(), "", "/home/ann", "/bin/sh"))
    monkeypatch.setattr(pwd, "getpwnam", lambda name: ann)
    monkeypatch.setattr(os, "setgroups", lambda groups: None)
    switches = []  # each user that was taken on, and whether the file was there at that moment
    monkeypatch.setattr(os, "seteuid", lambda uid: switches.append((uid, plane.path(USUAL).exists())))
    plane.apply(LOGIN)
    assert switches == [(ann.pw_uid, False), (own, True)]
    switches.clear()
    plane.apply(LeaveCluster(etcd_stays=False))
    assert switches == [(ann.pw_uid, True), (own, False)]


def test_root_gives_up_its_groups_too_while_it_acts_as_a_user(monkeypatch):
    ann, groups = pwd.struct_passwd(("ann", "x", 1000, 1000, "", "/home/ann", "/bin/sh")), [[0]]
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    monkeypatch.setattr(os, "seteuid", lambda uid: None)
    monkeypatch.setattr(os, "setegid", lambda gid: None)
    monkeypatch.setattr(os, "getgroups", lambda: groups[-1])
    monkeypatch.setattr(os, "setgroups", groups.append)
    monkeypatch.setattr(os, "getgrouplist", lambda name, gid: [gid, 27])
    with acting_as(ann):
        assert os.getgroups() == [1000, 27]
    assert os.getgroups() == [0]


def test_a_host_without_the_kubeconfig_cannot_hand_it_over(host):
    for operation in (HandOverKubeconfig(), LOGIN):
        with pytest.raises(ProvisionError, match=r"/etc/kubernetes/admin\.conf is missing"):
            host.apply(operation)


def test_a_kubeconfig_that_the_user_cannot_read_is_somebody_elses(plane, monkeypatch):
    theirs, read_text = plane.write(USUAL, "root's"), Path.read_text

    def read_as_user(path, **options):
        if path == theirs:
            raise PermissionError(13, "Permission denied")
        return read_text(path, **options)

    monkeypatch.setattr(Path, "read_text", read_as_user)
    assert "so the kubeconfig is in" in plane.apply(LOGIN).warnings[0]
    assert plane.read(BESIDE).endswith(KUBECONFIG) and theirs.read_bytes() == b"root's"


def test_leaving_removes_etcds_data_from_where_the_user_had_it(plane):
    plane.write("/etc/kubernetes/manifests/etcd.yaml", "    - --data-dir=/fast/etcd\n")
    plane.write("/fast/etcd/member/snap/db")
    plane.apply(LeaveCluster(etcd_stays=False))
    assert not list(plane.path("/fast/etcd").iterdir())


def test_the_controller_is_handed_the_kubeconfig(plane):
    machine = plane.apply(HandOverKubeconfig())
    assert (machine.for_controller, machine.changes) == ({"kubeconfig": KUBECONFIG}, [])


def test_a_working_node_is_drained_even_if_etcd_could_not_spare_it_for_a_while(plane):
    plane.on("kubectl get /api/v1/nodes/node1", json.dumps(node("node1")))
    plane.on("kubectl get /api/v1/pods?fieldSelector=spec.nodeName=node1", '{"items": []}')
    plane.on("kubectl patch node node1")
    assert plane.apply(Vacate()).changes == ["drained the node"]


@pytest.mark.parametrize("fault", ["no API", "not Ready", "no kubelet"])
def test_a_broken_node_leaves_without_a_drain(plane, fault):
    plane.on("kubectl get", json.dumps(node("node1", ready=fault != "not Ready")), rc=int(fault == "no API"))
    plane.on("systemctl is-active", rc=3 if fault == "no kubelet" else 0)
    assert not plane.apply(Vacate()).changes and not plane.ran("kubectl patch")


@pytest.mark.parametrize(("name", "removed"), [("cp2", ["ff"]), ("w1", [])])
def test_a_node_is_forgotten_with_its_etcd_member_if_it_still_has_one(host, name, removed):
    host.on("kubectl")
    host.on("kubectl exec etcd-cp1 member list", json.dumps(MEMBERS))
    assert host.apply(ForgetNode(name, "cp1")).changes == [f"took {name} out of the cluster"]
    assert [line.split()[-1] for line in host.ran("kubectl exec member remove")] == removed
    assert host.ran()[-1].endswith(f"node {name} --ignore-not-found")


def test_a_node_stays_listed_while_etcd_does_not_answer(host):
    host.on("kubectl exec", stderr="Error: context deadline exceeded", rc=1)
    with pytest.raises(ProvisionError, match="cp2 was not taken out of the cluster within 120 s"):
        host.apply(ForgetNode("cp2", "cp1"))
    assert not host.ran("kubectl delete")


@pytest.mark.parametrize(("etcd_stays", "option"), [(True, ""), (False, " --skip-phases=remove-etcd-member")])
def test_leaving_resets_kubeadm_once_and_clears_only_our_network(plane, etcd_stays, option):
    ours = ["/etc/cni/net.d/10-calico.conflist", "/var/lib/etcd/member/wal"]
    for name in (*ours, "/etc/cni/net.d/99-theirs.conf"):
        plane.write(name, "text")
    plane.apply(LOGIN)
    assert plane.apply(LeaveCluster(etcd_stays)).changes == ["left the cluster"]
    assert plane.ran()[:3] == [
        "systemctl start crio",
        f"kubeadm reset --force --cri-socket=unix:///run/crio/crio.sock{option}",
        "systemctl disable --now kubelet",
    ]
    restored = next(each.stdin for each in plane.runner.commands if each.line == "iptables-restore")
    assert restored == "*filter\n:INPUT ACCEPT [0:0]\n-A INPUT -j theirs\nCOMMIT\n"
    assert not any(map(plane.read, [*ours, USUAL])) and plane.read("/etc/cni/net.d/99-theirs.conf")
    assert not plane.apply(LeaveCluster(etcd_stays)).changes


def test_a_host_that_failed_on_its_way_in_is_reset_although_it_has_no_ca_yet(plane):
    plane.path("/etc/kubernetes/pki/ca.crt").unlink()
    plane.machine().set_note(FORMING, "join")
    plane.on("kubeadm reset")
    assert plane.apply(LeaveCluster(etcd_stays=False)).changes == ["left the cluster"]
    assert plane.ran("kubeadm reset")


def test_rules_that_cannot_be_removed_fail_the_leaving(plane):
    plane.on("iptables-restore", stderr="iptables-restore: line 4 failed", rc=1)
    with pytest.raises(ProvisionError, match="iptables rules could not be removed:\niptables-restore: line 4"):
        plane.apply(LeaveCluster(etcd_stays=False))
    assert "kubelet" in plane.ledger.owned["services"]


def test_a_node_that_somebody_else_set_up_is_not_reset(host):
    make_control_plane(host)
    assert not host.apply(LeaveCluster(etcd_stays=False)).changes and not host.ran()


def test_a_dry_run_neither_hands_out_nor_leaves(plane):
    machine = plane.dry_run(LOGIN, HandOverKubeconfig(), Vacate(), ForgetNode("w1", "cp1"), LeaveCluster(True))
    assert not plane.ran() and not machine.for_controller
