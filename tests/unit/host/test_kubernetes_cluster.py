"""Work on the cluster as a whole, on a fake control plane: its objects, its nodes' marks and its address."""

import json

import pytest

from plugins.module_utils._components.kubernetes.cluster import (
    ApplyManifests,
    AwaitServiceAccount,
    RememberSettings,
    WithdrawObjects,
)
from plugins.module_utils._components.kubernetes.marks import CONTROL_PLANE_TAINT, AwaitRegistration, MarkNodes
from plugins.module_utils._components.kubernetes.virtual_address import SetUpVirtualAddress
from plugins.module_utils._contract.errors import ProvisionError
from plugins.module_utils._operations.node_patches import ReleaseNodes
from plugins.module_utils._system.dry_machine import Untried
from tests.support.fake_cluster import REFUSED, make_control_plane, node, serve_nodes

MANIFEST = 'net: "10.244.0.0/16"\ncontainers:\n  - image: ghcr.io/flannel-io/flannel:v0.28.9\n'
POD = {"kind": "Pod", "spec": {"containers": [{"image": "nvcr.io/nvidia/plugin:v1"}]}}
PATCH = {"kind": "DaemonSet"}
INITIALIZING = {"key": "provision.gpudeck/initializing", "effect": "NoSchedule"}
MARKS = {"host": "cp1", "fixed": {"a": "1"}, "labels": {}, "additional": {}, "dedicated": False}
MARKS.update(kubeadmLabels={}, kubeadmAnnotations={})


@pytest.fixture
def manifests(host):
    files = {"flannel": host.sent("kube-flannel.yml", MANIFEST)}
    return ApplyManifests(files, "Flannel", [POD], {"10.244.": "10.9."}, [PATCH], ["quay.io/calico/node:v3"])


def patches(host):
    return {each.argv[5]: json.loads(each.argv[-1]) for each in host.runner.commands if each.argv[1] == "patch"}


def test_files_then_objects_then_patches_are_applied_and_each_may_wait_for_the_one_before(host, manifests):
    host.on("kubectl")
    host.on("kubectl apply", stderr='no matches for kind "Installation"', rc=1, times=1)
    for _ in range(2):  # applying is itself safe to repeat
        assert host.apply(manifests).changes == ["applied Flannel"]
        sent = [(each.argv[1], each.stdin) for each in host.runner.commands][-3:]
        text = MANIFEST.replace("10.244.", "10.9.")
        assert sent == [("apply", text), ("apply", json.dumps(POD)), ("patch", json.dumps(PATCH))]


def test_the_dry_run_of_manifests_asks_the_api_server_where_there_is_one(host, manifests):
    with pytest.raises(Untried, match="no API server yet"):
        host.dry_run(manifests)
    make_control_plane(host)
    host.on("kubectl apply --dry-run=server")
    host.dry_run(manifests)
    assert len(host.ran()) == 2
    host.on("kubectl apply", stderr='Error from server (NotFound): namespaces "kube-flannel" not found', rc=1)
    with pytest.raises(Untried, match="has yet to make"):
        host.dry_run(manifests)
    host.on("kubectl apply", stderr="Error from server (Forbidden): denied by a policy", rc=1)
    with pytest.raises(ProvisionError, match="denied by a policy"):
        host.dry_run(manifests)


def test_manifests_name_their_images(manifests):
    assert manifests.images() == [
        "quay.io/calico/node:v3",
        "ghcr.io/flannel-io/flannel:v0.28.9",
        "nvcr.io/nvidia/plugin:v1",
    ]


def test_objects_are_withdrawn_if_they_are_there(host):
    host.on("kubectl delete --ignore-not-found")
    for _ in range(2):  # kubectl passes over what is gone, so the second time is like the first
        assert host.apply(WithdrawObjects("the plugin", [POD, PATCH])).changes == ["deleted the plugin"]
        assert list(map(json.loads, host.runner.commands[0].stdin.splitlines())) == [POD, PATCH]


def test_the_settings_are_kept_in_a_config_map(host):
    host.on("kubectl apply")
    for _ in range(2):  # applying is itself safe to repeat
        assert not host.apply(RememberSettings({"network": "calico"})).changes
        kept = json.loads(host.runner.commands[0].stdin)
        assert (kept["metadata"], kept["data"]) == (
            {"name": "gpudeck", "namespace": "kube-system"},
            {"network": "calico"},
        )


def test_the_default_account_is_waited_for(host):
    host.on("kubectl get --raw /api/v1/namespaces/default/serviceaccounts/default", "{}")
    host.on("kubectl get", stderr='serviceaccounts "default" not found', rc=1, times=2)
    assert not host.apply(AwaitServiceAccount()).changes and len(host.ran()) == 3


@pytest.mark.parametrize(
    ("operation", "words"),
    [
        (ApplyManifests({}, "Calico", [POD]), "Calico was not accepted within 120 s"),
        (WithdrawObjects("it", [POD]), "was refused"),
        (RememberSettings({}), "record was not accepted"),
        (AwaitServiceAccount(), "The ServiceAccount `default` did not appear"),
        (MarkNodes({}), "The nodes were not labelled"),
        (ReleaseNodes([]), "The nodes were not released"),
    ],
)
def test_each_says_what_it_could_not_do_without_the_api(host, operation, words):
    host.on("kubectl", stderr=REFUSED, rc=1)
    with pytest.raises(ProvisionError, match=words):
        host.apply(operation)
    if not isinstance(operation, ApplyManifests):
        host.dry_run(operation)
        assert not host.ran()


def test_only_named_nodes_that_lack_their_marks_are_patched(host):
    host.on("kubectl patch node")
    serve_nodes(host, node("cp1", taints=[CONTROL_PLANE_TAINT]), node("other"))
    assert host.apply(MarkNodes({"cp1": MARKS, "absent": MARKS})).changes == ["labelled cp1"]
    metadata = {"labels": {"a": "1"}, "annotations": {"provision.gpudeck/host": "cp1"}}
    assert patches(host) == {"cp1": {"metadata": {**metadata, "resourceVersion": "7"}, "spec": {"taints": []}}}
    serve_nodes(host, node("cp1", **metadata))
    assert not host.apply(MarkNodes({"cp1": MARKS})).changes


def test_a_node_that_has_registered_again_gets_back_what_kubeadm_gave_it_but_only_then(host):
    marks = MarkNodes({"cp1": {**MARKS, "kubeadmLabels": {"b": ""}, "kubeadmAnnotations": {"socket": "s"}}})
    host.on("kubectl get --raw /api/v1/nodes/node1", json.dumps(node("node1")))
    host.on("kubectl get", stderr='nodes "node1" not found', rc=1, times=3)
    host.on("kubectl patch node")
    serve_nodes(host, node("cp1"))
    host.apply(AwaitRegistration(), marks)
    ours = {"provision.gpudeck/host": "cp1"}
    assert patches(host)["cp1"]["metadata"] == {"labels": {"a": "1", "b": ""}, "annotations": {"socket": "s", **ours}}
    serve_nodes(host, node("cp1", labels={"a": "1"}, annotations=ours))
    assert not host.apply(marks).changes


def test_a_release_lifts_only_our_taint_and_reads_the_node_again_after_a_conflict(host):
    host.on("kubectl patch node")
    host.on("kubectl patch node", stderr="Error from server (Conflict): the object has been modified", rc=1, times=1)
    serve_nodes(host, node("w1", taints=[INITIALIZING, CONTROL_PLANE_TAINT]), node("w2", taints=[INITIALIZING]))
    serve_nodes(host, node("w1", taints=[INITIALIZING]), times=1)
    assert host.apply(ReleaseNodes(["w1"])).changes == ["released w1"]
    assert patches(host) == {"w1": {"metadata": {"resourceVersion": "7"}, "spec": {"taints": [CONTROL_PLANE_TAINT]}}}
    serve_nodes(host, node("w1"))
    assert not host.apply(ReleaseNodes(["w1"])).changes


@pytest.fixture
def address(host):
    links = [
        {"ifname": "lo", "addr_info": [{"local": "127.0.0.1", "prefixlen": 8}]},
        {"ifname": "stale", "addr_info": [{"local": "10.0.0.250", "prefixlen": 32}]},
        {"ifname": "eth1", "addr_info": [{"local": "10.0.0.5", "prefixlen": 24}]},
    ]
    host.on("ip -json -4 address", json.dumps(links))
    host.on("systemctl")
    host.on("systemctl show", "ActiveState=active\nUnitFileState=enabled\nNeedDaemonReload=no\n")
    return SetUpVirtualAddress("10.0.0.250", "interface @INTERFACE@\n", "[Service]\n")


def test_the_virtual_address_goes_on_the_interface_of_its_network(host, address):
    assert "restarted gpudeck-address" in host.apply(address).changes
    assert host.read("/etc/gpudeck/keepalived.conf") == "interface eth1\n"
    assert "gpudeck-address" in host.ledger.owned["services"] and not host.apply(address).changes


def test_a_virtual_address_outside_the_hosts_networks_is_refused(host, address):
    with pytest.raises(ProvisionError, match="in none of this host's networks"):
        host.apply(SetUpVirtualAddress("10.1.0.250", "", ""))
    assert not host.ledger.owned["files"]


def test_the_dry_run_of_the_virtual_address_needs_iproute2(host, address):
    with pytest.raises(Untried, match="iproute2"):
        host.dry_run(address)
    host.install("ip")
    assert host.dry_run(address).restarts == ["gpudeck-address"]
