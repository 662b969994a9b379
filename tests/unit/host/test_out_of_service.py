"""Draining a node and giving it back, on a fake host with a small made-up API server."""

import json

import pytest

from plugins.module_utils._components.kubernetes.leaving import Vacate
from plugins.module_utils._contract.errors import ProvisionError
from plugins.module_utils._contract.ledger import FORMING
from plugins.module_utils._operations.node import JOINED, LACKS_NETWORK, Drain, ReturnToService, TellIfJoined
from plugins.module_utils._system.dry_machine import Untried
from tests.support.fake_host import BOOT_ID, HOSTNAME

BUDGET = "Error from server (TooManyRequests): Cannot evict pod as it would violate the pod's disruption budget.\n"
NO_NETWORK = "container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady message:..."
EVICTION = "/api/v1/namespaces/default/pods/web/eviction"


def pod(name, owner=None, phase="Running"):
    metadata = {
        "name": name,
        "namespace": "default",
        "uid": name,
        "ownerReferences": [{"kind": owner}] if owner else [],
    }
    return {"metadata": metadata, "status": {"phase": phase}}


def node(name, ready=True):
    status = {
        "conditions": [{"type": "Ready", "status": str(ready), "message": "cni plugin not initialized"}],
        "nodeInfo": {"bootID": BOOT_ID, "kubeletVersion": "v1.34.3"},
        "addresses": [{"type": "InternalIP", "address": "192.0.2.5"}],
    }
    return {"metadata": {"name": name}, "spec": {}, "status": status}


class Cluster:
    def __init__(self, host):
        self.host, self.node = host, node(HOSTNAME)
        self.pods = [pod("web", "ReplicaSet"), pod("proxy", "DaemonSet"), pod("bare"), pod("done", "Job", "Succeeded")]
        host.on(f"kubectl get /api/v1/nodes/{HOSTNAME}", effect=lambda _: json.dumps(self.node))
        pods = f"kubectl get /api/v1/pods?fieldSelector=spec.nodeName={HOSTNAME}"
        host.on(pods, effect=lambda _: json.dumps({"items": self.pods}))
        host.on("kubectl patch node", effect=lambda c: self.node["spec"].update(json.loads(c.argv[-1])["spec"]))
        host.on(f"kubectl create {EVICTION}", effect=lambda _: self.pods.pop(0))
        host.on("kubelet --version", "Kubernetes v1.34.3\n")
        host.on("systemctl show NRestarts kubelet", "0\n")
        host.on("journalctl -u kubelet", "I0101 starting\nE0101 the kubelet's own error\n")

    @property
    def cordoned(self):
        return bool(self.node["spec"].get("unschedulable"))

    def make_control_plane(self, *others_ready):
        self.host.write("/etc/kubernetes/manifests/kube-apiserver.yaml")
        planes = [self.node, *(node(f"cp{number}", ready) for number, ready in enumerate(others_ready))]
        path = "/api/v1/nodes?labelSelector=node-role.kubernetes.io/control-plane"
        self.host.on(f"kubectl get {path}", json.dumps({"items": planes}))


@pytest.fixture
def cluster(host):
    return Cluster(host)


def test_a_drain_evicts_only_pods_that_come_back_elsewhere_and_the_node_returns(host, cluster):
    assert host.apply(Drain()).changes == ["drained the node"]
    assert cluster.cordoned and [each["metadata"]["name"] for each in cluster.pods] == ["proxy", "bare", "done"]
    assert all("--kubeconfig=/etc/kubernetes/kubelet.conf" in line for line in host.ran())
    host.apply(Drain())
    assert not host.ran("kubectl patch") and not host.ran("kubectl create")

    assert host.apply(ReturnToService(ready=True)).changes == ["uncordoned the node"]
    assert not cluster.cordoned and not host.ledger.notes
    assert not host.apply(ReturnToService(ready=True)).changes


def test_a_node_that_its_owner_cordoned_stays_so(host, cluster):
    cluster.node["spec"]["unschedulable"] = True
    host.apply(Drain(), ReturnToService(ready=True))
    assert cluster.cordoned


def test_a_disruption_budget_fails_the_drain_and_the_node_serves_again(host, cluster):
    host.on("kubectl create", stderr=BUDGET, rc=1)
    with pytest.raises(ProvisionError, match=r"not drained within 300 s: still there: default/web .*disruption budget"):
        host.apply(Drain())
    assert not cluster.cordoned and not host.ledger.notes
    with pytest.raises(Untried, match="default/web cannot be evicted now"):
        host.dry_run(Drain())


def test_a_working_node_whose_drain_is_refused_does_not_leave_and_serves_again(host, cluster):
    host.on("systemctl is-active kubelet", "active\n")
    host.on("kubectl create", stderr=BUDGET, rc=1)
    with pytest.raises(ProvisionError, match=r"not drained within 300 s: still there: default/web .*disruption budget"):
        host.apply(Vacate())
    assert len(host.ran("kubectl patch")) == 2 and not cluster.cordoned and not host.ledger.notes


def test_a_dry_run_asks_the_api_server_and_evicts_nothing(host, cluster):
    host.on(f"kubectl create {EVICTION}?dryRun=All")
    host.dry_run(Drain())
    assert len(host.ran("kubectl create")) == 1 and len(cluster.pods) == 4 and not cluster.cordoned


def test_a_control_plane_stays_while_etcd_cannot_spare_it_unless_it_leaves_for_good(host, cluster):
    cluster.make_control_plane(True, False)
    for run in (host.apply, host.dry_run):
        with pytest.raises(ProvisionError, match="only 1 of the other 2 control planes are Ready"):
            run(Drain())
    assert not cluster.cordoned
    host.apply(Drain(for_good=True))
    assert cluster.cordoned


def test_a_control_plane_is_back_only_when_its_own_api_server_answers(host, cluster):
    cluster.make_control_plane(True, True)
    host.on("kubectl get /readyz --server=https://192.0.2.5:6443", "ok")
    host.on("kubectl get /readyz", stderr="The connection to the server was refused", rc=1, times=3)
    host.apply(Drain(), ReturnToService(ready=True))
    assert len(host.ran("kubectl get /readyz")) == 4 and not cluster.cordoned


def test_a_control_plane_is_asked_on_the_port_that_it_was_given(host, cluster):
    cluster.make_control_plane(True, True)
    host.write("/etc/kubernetes/manifests/kube-apiserver.yaml", "    - --secure-port=8443\n")
    host.on("kubectl get /readyz", "ok")
    host.apply(ReturnToService(ready=True))
    assert host.ran("kubectl get /readyz --server=https://192.0.2.5:8443")


@pytest.mark.parametrize("stale", [{"bootID": "the boot before"}, {"kubeletVersion": "v1.33.4"}])
def test_a_ready_condition_from_before_the_change_does_not_count(host, cluster, stale):
    cluster.node["status"]["nodeInfo"].update(stale)
    with pytest.raises(ProvisionError, match="has not reported since it was restarted\nE0101 the kubelet's own error"):
        host.apply(Drain(), ReturnToService(ready=True))
    assert cluster.cordoned and host.ledger.notes == {"cordoned": True}


def test_a_kubelet_that_keeps_crashing_is_not_waited_for(host, cluster):
    cluster.node["status"]["nodeInfo"]["bootID"] = "the boot before"
    restarts = iter(range(40, 400))
    host.on("systemctl show NRestarts kubelet", effect=lambda _: f"{next(restarts)}\n")
    with pytest.raises(ProvisionError, match="Ready: its kubelet keeps crashing\nE0101 the kubelet's own error"):
        host.apply(ReturnToService(ready=True))
    assert next(restarts) == 51


def test_a_pod_that_can_never_be_evicted_ends_the_drain_at_once(host, cluster):
    said = "This pod has more than one PodDisruptionBudget, which the eviction subresource does not support."
    host.on("kubectl create", stderr=f"Error from server: {said}", rc=1)
    with pytest.raises(ProvisionError, match="not drained: default/web cannot be evicted"):
        host.apply(Drain())
    assert len(host.ran("kubectl create")) == 1 and not cluster.cordoned


def test_without_a_pod_network_the_node_need_not_be_ready(host, cluster):
    cluster.node = node(HOSTNAME, ready=False)
    with pytest.raises(ProvisionError, match="cni plugin not initialized"):
        host.apply(Drain(), ReturnToService(ready=True))
    host.apply(ReturnToService(ready=False))
    assert not cluster.cordoned


def test_a_network_that_comes_later_excuses_no_other_complaint(host, cluster):
    cluster.node = node(HOSTNAME, ready=False)
    (ready,) = (each for each in cluster.node["status"]["conditions"] if each["type"] == "Ready")
    come_back = ReturnToService(ready=True, network_comes_later=True)
    ready["message"] = "container runtime is down"
    with pytest.raises(ProvisionError, match="runtime is down"):
        host.apply(Drain(), come_back)
    ready["message"] = "NetworkReady=false reason:NetworkPluginNotReady"
    host.apply(come_back)
    assert not cluster.cordoned


def test_a_host_has_joined_once_it_has_a_kubeconfig_and_its_join_has_ended(host):
    def joined():
        return JOINED.of(host.apply(TellIfJoined()).for_controller)

    assert joined() is False
    host.write("/etc/kubernetes/kubelet.conf")
    Cluster(host)
    assert joined() is True
    host.machine().set_note(FORMING, "join")
    assert joined() is False


@pytest.mark.parametrize(("message", "lacks"), [(NO_NETWORK, True), ("PLEG is not healthy", False)])
def test_a_node_tells_whether_it_is_the_pod_network_that_it_lacks(host, message, lacks):
    host.write("/etc/kubernetes/kubelet.conf")
    Cluster(host).node["status"]["conditions"] = [{"type": "Ready", "status": "False", "message": message}]
    assert LACKS_NETWORK.of(host.apply(TellIfJoined()).for_controller) is lacks


def test_a_drain_waits_for_a_webhook_that_first_moves_the_pods_work_away(host, cluster):
    said = 'Error from server: admission webhook "mover.example" denied the request: Evacuation in progress'
    host.on(f"kubectl create {EVICTION}", stderr=said, rc=1, times=60)
    assert host.apply(Drain()).changes == ["drained the node"] and len(host.ran("kubectl create")) == 61


def test_a_drain_names_the_pods_that_it_leaves_for_want_of_a_controller(host, cluster):
    (warning,) = host.apply(Drain()).warnings
    assert "make them again: default/bare." in warning
