"""Changing a live node's settings and the cluster's, on a fake host."""

import json
from pathlib import Path

import pytest

from plugins.module_utils._components.kubernetes import settings as node_settings
from plugins.module_utils._components.kubernetes import shared_settings
from plugins.module_utils._components.kubernetes.certificates import alternative_names
from plugins.module_utils._components.kubernetes.kubeadm import UpgradeNode
from plugins.module_utils._components.kubernetes.kubelet import MANAGER_STATES, POOL_PATCH, ResetManagers
from plugins.module_utils._components.kubernetes.settings import (
    ApplySettings,
    CheckSettings,
    NoteSettings,
    PutBackSettings,
    WriteKubeletConfig,
)
from plugins.module_utils._components.kubernetes.shared_settings import (
    RecordSettings,
    UpdateDns,
    UpdateProxy,
    UploadSettings,
)
from plugins.module_utils._components.kubernetes.static_pods import STATIC_PODS, manifest_of
from plugins.module_utils._contract.errors import ProvisionError
from tests.support.fake_cluster import node
from tests.support.fake_host import HOSTNAME, PowerCut
from tests.support.fake_node import BAD, KUBELET_CONFIG, FakeNode, manifest
from tests.support.tls import Authority

PARTS = dict.fromkeys((*STATIC_PODS, "kubelet"), "digest")


def documents(kubelet=None, **sections):
    return [{}, {name: {"extraArgs": arguments} for name, arguments in sections.items()}, kubelet or {}]


def application(*args, resets_managers=False, **sections):
    return ApplySettings(documents(*args, **sections), {}, PARTS, "1.34.3", True, resets_managers)


@pytest.fixture
def plane(host):
    return FakeNode(host, control_plane=True)


def test_only_the_programs_whose_files_differ_restart(host, plane):
    operation = application({"maxPods": 7}, scheduler={"v": "3"})
    assert host.dry_run(operation).restarts == ["kube-scheduler", "kubelet"]
    changes = host.apply(operation).changes
    assert [each for each in changes if each.startswith("restarted")] == [
        "restarted kube-scheduler",
        "restarted kubelet",
    ]
    assert host.read(manifest_of("etcd")) == manifest(), "how etcd first started is no setting"
    assert host.ledger.notes == {"settings": PARTS}
    assert host.apply(operation).changes == []


@pytest.mark.parametrize(
    ("operation", "words"),
    [
        (application(apiServer={"v": "3"}, scheduler={BAD: "hunter22"}), f"it keeps crashing\nError: --{BAD}=********"),
        (application(apiServer={BAD: None}), "it keeps crashing"),
        (application({BAD: 1}, apiServer={"v": "3"}), "The kubelet sent no heartbeat: it keeps crashing"),
    ],
)
def test_all_of_a_nodes_settings_are_put_back_if_one_program_does_not_return(host, plane, operation, words):
    def settings():
        return {name: text for name, text in host.files().items() if name.startswith(("/etc", "/var/lib/kubelet"))}

    before = settings()
    with pytest.raises(ProvisionError, match="were put back, and the node works") as failure:
        host.apply(operation)
    assert words in str(failure.value)
    assert (settings(), host.ledger.notes) == (before, {})


@pytest.mark.parametrize(
    "arguments",
    [
        {"user": "hunter", BAD: "hunter-two"},
        [{"name": BAD, "value": "hunter-two"}, {"name": BAD, "value": "another"}],
    ],
)
def test_a_value_is_hidden_whole_if_it_holds_another_or_its_argument_is_repeated(host, plane, monkeypatch, arguments):
    def reject(*_):
        raise ProvisionError("rejected hunter-two.")

    monkeypatch.setattr(node_settings, "changed_files", lambda *_: {})
    monkeypatch.setattr(node_settings, "await_control_plane", reject)
    with pytest.raises(ProvisionError, match=r"rejected \*{8}\."):
        host.apply(application(apiServer=arguments))


def test_settings_that_a_power_cut_has_left_unproven_are_put_back_by_the_next_run(host, plane):
    def cut(command):
        raise PowerCut

    host.on(f"kubectl get /api/v1/namespaces/kube-system/pods/kube-apiserver-{HOSTNAME}", effect=cut, times=1)
    with pytest.raises(PowerCut):
        host.apply(application(apiServer={BAD: "on"}))
    assert BAD in host.read(manifest_of("kube-apiserver"))
    host.on("systemctl is-active kubelet", rc=3)
    assert host.apply(PutBackSettings(True)).changes == ["restarted kubelet", "put back the settings of kube-apiserver"]
    assert host.ran("systemctl")[0] == "systemctl stop kubelet", "without the API, it would keep the crashing pod"
    assert (host.read(manifest_of("kube-apiserver")), host.ledger.notes) == (manifest(), {})
    assert host.apply(PutBackSettings(True)).changes == []


def test_a_config_that_kubeadm_rejects_changes_nothing(host, plane):
    complaint = (
        'error: error unmarshaling configuration schema.Kind{Kind:"KubeletConfiguration"}: unknown field "maxPod"\n'
    )
    host.on("kubeadm config validate", stderr=complaint + "To see the stack trace of this error, use --v=5", rc=1)
    for operation in (CheckSettings([documents()], "1.34.3"), application({"maxPod": 1})):
        for run in (host.apply, host.dry_run):
            with pytest.raises(ProvisionError, match=r'settings: KubeletConfiguration: unknown field "maxPod"$'):
                run(operation)
    assert host.read(KUBELET_CONFIG) == "{}"
    host.dry_run(CheckSettings([documents()], "1.35.0"))  # which another kubeadm cannot judge


@pytest.mark.parametrize("resets", [True, False])
def test_the_managers_states_go_only_with_a_drain(host, plane, resets):
    host.write(MANAGER_STATES[0], "state")
    host.apply(application({"maxPods": 7}, resets_managers=resets))
    assert (host.read(MANAGER_STATES[0]) is None) == resets


def test_an_upgrade_gives_the_new_kubelet_its_config_and_fresh_managers(host, plane):
    host.write(MANAGER_STATES[1], "state")
    host.apply(ResetManagers(), WriteKubeletConfig(documents({"maxPods": 7}), {}))
    assert (host.read(MANAGER_STATES[1]), json.loads(host.read(KUBELET_CONFIG))) == (None, {"maxPods": 7})
    assert host.ledger.notes == {"restart kubelet": True}


def test_an_upgrade_keeps_the_pools_patch_and_the_users_own(host):
    FakeNode(host)
    host.write("/srv/patches/etcd.yaml", "theirs")
    seen = {}
    host.on(
        "kubeadm upgrade node",
        effect=lambda c: seen.update({p.name: p.read_text() for p in Path(c.argv[-1][10:]).iterdir()}),
    )
    host.apply(UpgradeNode("1.34.3", False, {"maxPods": 7}, "/srv/patches"))
    assert seen == {"etcd.yaml": "theirs", POOL_PATCH: '{"maxPods": 7}'}


def test_a_note_adds_to_the_parts_that_are_noted(host):
    host.apply(NoteSettings({"a": "1", "b": "1"}), NoteSettings({"b": "2"}))
    assert host.ledger.notes["settings"] == {"a": "1", "b": "2"}


def test_the_names_of_a_real_certificate_are_read(tmp_path):
    Authority(tmp_path)
    names = [
        alternative_names(file.read_bytes())
        for file in tmp_path.rglob("*")
        if b"BEGIN CERTIFICATE" in file.read_bytes()[:40]
    ]
    assert set() in names and any({b"localhost", bytes([127, 0, 0, 1])} <= each for each in names)


@pytest.mark.parametrize(
    ("parts", "phases"), [(["kubelet"], ["kubelet"]), (["etcd", "kubelet"], ["kubeadm", "kubelet"])]
)
def test_only_the_config_maps_of_the_changed_parts_are_stored(host, plane, parts, phases):
    host.on("kubectl apply")
    record = {"stored": {}, "baseline": {}, "isBaselineUnapplied": False}
    assert host.apply(RecordSettings(record)).changes == []
    assert json.loads(json.loads(host.runner.commands[-1].stdin)["data"]["record"]) == record
    host.apply(UploadSettings(documents(), parts))
    assert [line.split()[4] for line in host.ran("kubeadm init phase upload-config")] == phases


class Proxies:
    """kube-proxy on this node and on w1. Its pods crash while its ConfigMap has the word `BAD`."""

    def __init__(self, host, wanted):
        self.data, self.generation = {"config": "old"}, {HOSTNAME: 0, "w1": 0}
        host.on("kubeadm init phase addon kube-proxy", f"kind: DaemonSet\n---\nkind: ConfigMap\ndata: {wanted}")
        host.on(
            "kubectl get /api/v1/namespaces/kube-system/configmaps/kube-proxy",
            effect=lambda _: json.dumps({"data": self.data}),
        )
        host.on("kubectl apply", effect=lambda c: setattr(self, "data", {"config": c.stdin.split()[-1]}))
        host.on("kubectl patch configmap", effect=lambda c: setattr(self, "data", json.loads(c.argv[-1])["data"]))
        host.on("kubectl get /api/v1/nodes", json.dumps({"items": [node(HOSTNAME), node("w1")]}))
        host.on("kubectl get /api/v1/namespaces/kube-system/pods?labelSelector=k8s-app=kube-proxy", effect=self.pods)
        host.on("kubectl delete pod", effect=self.delete)
        host.on("kubectl logs", "unknown mode\n")

    def pods(self, command):
        status = {**node("any")["status"], "containerStatuses": [{"restartCount": 2 * (self.data["config"] == BAD)}]}
        pods = [
            {"metadata": {"name": f"{name}.{at}"}, "spec": {"nodeName": name}, "status": status}
            for name, at in self.generation.items()
        ]
        return json.dumps({"items": pods})

    def delete(self, command):
        self.generation[command.argv[-1].split(".")[0]] += 1


def test_kube_proxy_proves_its_config_on_one_node_first(host, plane, monkeypatch):
    monkeypatch.setattr(shared_settings, "STEADY_SECONDS", 0)
    proxies = Proxies(host, BAD)
    with pytest.raises(ProvisionError, match="it keeps crashing: unknown mode\nIts earlier settings were put back"):
        host.apply(UpdateProxy(documents()))
    assert (proxies.data, proxies.generation["w1"]) == ({"config": "old"}, 0)
    proxies = Proxies(host, "new")
    host.apply(UpdateProxy(documents()), UpdateProxy(documents()))
    assert (proxies.data, proxies.generation) == ({"config": "new"}, {HOSTNAME: 1, "w1": 1})


def test_kube_proxys_config_is_still_proven_after_a_power_cut(host, plane, monkeypatch):
    def cut(command):
        raise PowerCut

    monkeypatch.setattr(shared_settings, "STEADY_SECONDS", 0)
    proxies = Proxies(host, BAD)
    host.on("kubectl delete pod", effect=cut, times=1)
    with pytest.raises(PowerCut):
        host.apply(UpdateProxy(documents()))
    with pytest.raises(ProvisionError, match="were put back"):
        host.apply(UpdateProxy(documents()))
    assert (proxies.data, host.ledger.notes) == ({"config": "old"}, {})


def test_coredns_goes_back_if_its_new_pods_do_not_start(host, plane):
    path = "kubectl get /apis/apps/v1/namespaces/kube-system/deployments/coredns"
    host.on(path, '{"spec": {"template": "new"}}')
    assert host.apply(UpdateDns(documents())).changes == []
    host.on(path, '{"spec": {"template": "old"}}', times=1)
    host.on("kubectl rollout status", rc=1)
    host.on("kubectl rollout undo")
    with pytest.raises(ProvisionError, match="were put back"):
        host.apply(UpdateDns(documents()))
    assert host.ran("kubectl rollout undo")
