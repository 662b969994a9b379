"""Missing the objects that kubeadm and we put in a cluster, and making them again, on a fake control plane."""

import json

import pytest

from plugins.module_utils._components.kubernetes.cluster import RememberNetworkObjects
from plugins.module_utils._components.kubernetes.facts import settings_record
from plugins.module_utils._components.kubernetes.missing_objects import CreateMissing, RestoreAddon, RestoreJoinSettings
from plugins.module_utils._components.kubernetes.objects import (
    CALICO_INSTALLATION,
    CLUSTER_INFO,
    KUBELET_SETTINGS,
    PARTS,
    SETTINGS_RECORD,
    describe,
    read_addons,
    read_usual_objects,
)
from plugins.module_utils._contract.errors import ProvisionError
from plugins.module_utils._system.kubectl import as_admin
from tests.support.fake_cluster import AUTHORITY, make_control_plane, serve_objects

CALICO = {"data": {"network": "calico", "calicoLayout": "vxlan"}}
EXISTS = 'Error from server (AlreadyExists): configmaps "coredns" already exists'


def addons(host):
    return read_addons(read_usual_objects(as_admin(host.system)))


def missing(host):
    return {part: describe(objects) for part, objects in addons(host)["missing"].items()}


def created(host):
    return [each.stdin for each in host.runner.commands if each.argv[1] == "create"]


def test_a_whole_cluster_takes_one_call_and_misses_nothing(host):
    serve_objects(host, gpudeck={"data": {"network": "bridge"}})
    assert missing(host) == {} and len(host.ran()) == 1


def test_each_deleted_object_is_missed_in_its_part(host):
    serve_objects(host, ["Service/kube-dns", "RuntimeClass/nvidia", "APIServer/default"], gpudeck=CALICO)
    assert missing(host) == {
        "addon/coredns": "Service kube-dns",
        "runtime class": "RuntimeClass nvidia",
        "network": "APIServer default",
    }


def test_a_cluster_of_the_first_release_needs_no_api_server_of_calico(host):
    serve_objects(host, ["APIServer/default", "ConfigMap/gpudeck-network"], gpudeck={"data": {"network": "calico"}})
    assert missing(host) == {}


def test_the_objects_of_upstreams_manifests_are_remembered_and_then_missed(host):
    table = "v1 Namespace <none> kube-flannel\n\napiextensions.k8s.io/v1 CustomResourceDefinition <none> big\n"
    host.on("kubectl get --no-headers", f"{table}v1   ConfigMap   kube-flannel   kube-flannel-cfg\n")
    host.on("kubectl apply")
    host.apply(RememberNetworkObjects({"flannel": host.sent("kube-flannel.yml", "")}))
    record = {"data": json.loads(host.runner.commands[-1].stdin)["data"]}
    gone = ["ConfigMap/kube-flannel-cfg", "CustomResourceDefinition/big"]
    serve_objects(host, gone, gpudeck={"data": {"network": "flannel"}}, gpudeck_network=record)
    assert missing(host) == {"network": "ConfigMap kube-flannel-cfg"}


def test_the_nodes_whose_network_pod_is_not_ready_are_named(host):
    serve_objects(host, gpudeck=CALICO, calico_node={"status": {"numberUnavailable": 1}})
    owned = {"namespace": "calico-system", "ownerReferences": [{"name": "calico-node"}]}
    pods = [
        {"metadata": owned, "spec": {"nodeName": name}, "status": {"conditions": [{"type": "Ready", "status": ready}]}}
        for name, ready in (("w1", "True"), ("w2", "False"))
    ]
    host.on("kubectl get /api/v1/namespaces/calico-system/pods", json.dumps({"items": pods}))
    assert addons(host)["withoutNetworkAgent"] == ["w2"]


def test_an_addon_of_kubeadm_is_only_created_so_that_its_edited_objects_stay(host):
    absent = serve_objects(host, ["Deployment/coredns"])
    host.on("kubeadm init phase addon coredns --print-manifest", "kind: Deployment\n")
    host.on("kubectl create", stderr=EXISTS, rc=1, effect=lambda _: absent.clear())
    restore = RestoreAddon("addon/coredns", [{"kind": "ClusterConfiguration"}], PARTS["addon/coredns"][:1])
    assert host.apply(restore).changes == ["made Deployment coredns"]
    assert created(host) == ["kind: Deployment\n"] and not host.ran("kubectl apply")
    assert not host.apply(restore).changes and not created(host)


def test_an_object_that_cannot_be_made_is_named_with_the_servers_reason(host):
    serve_objects(host, ["Installation/default"])
    host.on("kubectl create", stderr=f"{EXISTS}\nError from server: denied by a policy", rc=1)
    create = CreateMissing({}, "Calico", [{"kind": "Installation"}], missing=[CALICO_INSTALLATION])
    host.dry_run(create)
    with pytest.raises(
        ProvisionError, match=r"still missing: Installation default\nError from server: denied by a policy$"
    ):
        host.apply(create)


def test_what_a_new_node_reads_is_made_from_this_nodes_own_files(host):
    make_control_plane(host)
    host.write("/var/lib/kubelet/config.yaml", "maxPods: 50\n")
    absent = serve_objects(host, ["ConfigMap/kubelet-config", "ConfigMap/cluster-info"])
    host.on("kubectl create", effect=lambda _: absent.clear())
    host.apply(RestoreJoinSettings([KUBELET_SETTINGS, CLUSTER_INFO]))
    kubelet, info = (json.loads(text)["data"] for text in created(host))
    assert kubelet == {"kubelet": "maxPods: 50\n"}
    cluster = json.loads(info["kubeconfig"])["clusters"][0]["cluster"]
    assert cluster == {"server": "https://10.0.0.250:6443", "certificate-authority-data": AUTHORITY}


@pytest.mark.parametrize("text", ["{broken", "", "7", '[{"kind": "Service"}]', '{"stored": []}'])
def test_a_record_that_was_damaged_by_hand_counts_as_deleted(host, text):
    records = {"gpudeck_network": {"data": {"objects": text}}, "gpudeck_kubeadm": {"data": {"record": text}}}
    serve_objects(host, gpudeck=CALICO, **records)
    live = read_usual_objects(as_admin(host.system))
    assert text in live.data(SETTINGS_RECORD).values()
    assert settings_record(live) is None and read_addons(live)["missing"] == {}
