"""Waiting for CoreDNS and checking a node's pod network, on a fake host with a DNS server on loopback."""

import json
import socketserver
import threading

import pytest

from plugins.module_utils._components.kubernetes import check_pod, dns
from plugins.module_utils._components.kubernetes.pod_network import AwaitDns, CheckPodNetwork, DoubtPodNetwork
from plugins.module_utils._components.runtime.settings import PAUSE_NOTE
from plugins.module_utils._contract.errors import ProvisionError
from plugins.module_utils._system import commands
from tests.support.fake_cluster import node, serve_nodes

ADDRESS = "127.0.0.1"
SYSTEM = "/api/v1/namespaces/kube-system"
MANIFEST = "/etc/kubernetes/manifests/gpudeck-network-check.json"
SERVER_FAILURE = 2
NO_SANDBOX = 'Failed to create pod sandbox: failed to find plugin "calico"'


class Answerer(socketserver.BaseRequestHandler):
    def handle(self):
        question, udp = self.request
        self.server.questions.append(question)
        udp.sendto(question[:2] + bytes([0x81, 0x80 | self.server.code]) + question[4:], self.client_address)


@pytest.fixture(autouse=True)
def server(monkeypatch):
    with socketserver.UDPServer((ADDRESS, 0), Answerer) as made:
        made.questions, made.code = [], 0
        monkeypatch.setattr(dns, "DNS_PORT", made.server_address[1])
        threading.Thread(target=made.serve_forever, args=[0.01]).start()
        yield made
        made.shutdown()


def pod(name, *, ready=False, waits=None, owner=None, namespace="kube-system"):
    containers = [{"state": {"waiting": {"reason": waits}}, "restartCount": 5}] if waits else []
    return {
        "metadata": {"name": name, "namespace": namespace, "ownerReferences": [{"name": owner}]},
        "spec": {"nodeName": "node1"},
        "status": {"conditions": [{"type": "Ready", "status": str(ready)}], "containerStatuses": containers},
    }


def serve(host, path, *items, times=None):
    host.on(f"kubectl get --raw {path}", json.dumps({"items": items}), times=times)


def serve_coredns(host, *pods, times=None):
    serve(host, f"{SYSTEM}/pods?labelSelector=k8s-app=kube-dns", *pods, times=times)


@pytest.fixture
def plane(host):
    host.on("kubectl get --raw", '{"items": []}')
    host.on(f"kubectl get {SYSTEM}/services/kube-dns", json.dumps({"spec": {"clusterIP": ADDRESS}}))
    serve_nodes(host, node("node1"))
    return host


@pytest.fixture
def entered(monkeypatch):
    """The namespaces that the check has entered. Only root could really do that."""
    paths = []
    monkeypatch.setattr(check_pod, "_enter", paths.append)
    return paths


@pytest.fixture
def worker(host, entered):
    config = f"clusterDNS:\n- {ADDRESS}\nclusterDomain: corp.test\nstaticPodPath: /etc/kubernetes/manifests\n"
    host.write("/var/lib/kubelet/config.yaml", config)
    host.machine().set_note(PAUSE_NOTE, "registry.example/pause:3.10")
    host.on("kubectl get --raw", '{"items": []}')
    own = {"metadata": {"name": "node1"}, "status": {"allocatable": {"pods": "2"}}}
    host.on("kubectl get --raw /api/v1/nodes/node1", json.dumps(own))
    host.write("/proc/77/comm", "pause\n")
    host.write("/proc/77/environ", f"{check_pod.MARKER}=1\0")
    return host


def address_told(machine):
    return CheckPodNetwork("bridge").given(machine.for_later_steps).dns_address


def test_coredns_is_waited_for_and_its_address_handed_on(plane):
    serve_coredns(plane, pod("coredns", ready=True))
    serve_coredns(plane, pod("coredns"), times=3)
    assert address_told(plane.apply(AwaitDns("bridge"))) == ADDRESS


@pytest.mark.parametrize("key", ["provision.gpudeck/initializing", "nvidia.com/gpu"])
def test_nothing_is_waited_for_while_no_node_admits_coredns(plane, key):
    serve_nodes(plane, node("node1", taints=[{"key": key, "effect": "NoSchedule"}]))
    assert address_told(plane.apply(AwaitDns("bridge"))) == "" and commands.time.now == 0


@pytest.mark.parametrize(("waits", "seconds"), [("CrashLoopBackOff", 45), ("InvalidImageName", 0)])
def test_the_wait_ends_early_when_coredns_cannot_start(plane, waits, seconds):
    serve_coredns(plane, pod("coredns-1", waits=waits))
    with pytest.raises(ProvisionError, match=f"CoreDNS did not start: kube-system/coredns-1: {waits}"):
        plane.apply(AwaitDns("bridge"))
    assert seconds <= commands.time.now < seconds + 1


def test_a_pod_that_has_seen_many_boots_may_crash_once_more(plane):
    serve_coredns(plane, pod("coredns", ready=True))
    serve_coredns(plane, pod("coredns", waits="CrashLoopBackOff"), times=25)
    assert address_told(plane.apply(AwaitDns("bridge"))) == ADDRESS


@pytest.mark.parametrize(("plugin", "seconds"), [("bridge", 90), ("calico", 600)])
def test_a_pod_without_a_network_is_waited_for_only_while_the_networks_own_pod_starts(plane, plugin, seconds):
    serve_coredns(plane, pod("coredns"))
    serve(plane, f"{SYSTEM}/events?fieldSelector=type=Warning,involvedObject.name=coredns", {"message": NO_SANDBOX})
    with pytest.raises(
        ProvisionError, match="failed to find plugin" if plugin == "bridge" else "calico-node has no pod"
    ):
        plane.apply(AwaitDns(plugin))
    assert seconds <= commands.time.now < seconds + 5


def test_coredns_on_a_dead_node_is_replaced(plane):
    serve_nodes(plane, node("node1", taints=[{"key": "node.kubernetes.io/unreachable", "effect": "NoExecute"}]))
    serve_coredns(plane, pod("old"))
    plane.on(f"kubectl delete {SYSTEM}/pods/old", effect=lambda _: serve_coredns(plane, pod("new", ready=True)))
    assert plane.apply(AwaitDns("bridge")).changes == ["replaced old, whose node does not answer"]


def test_a_node_is_proven_from_the_network_of_a_pod_that_then_goes(worker, server, entered):
    worker.apply(DoubtPodNetwork())
    assert worker.ledger.notes["pod network"] == "unproven"
    assert not worker.apply(CheckPodNetwork("bridge", ADDRESS)).changes
    assert entered == [worker.path("/proc/77/ns/net")] and b"\x03svc\x04corp\x04test\0" in server.questions[0]
    assert "pod network" not in worker.ledger.notes and worker.read(MANIFEST) is None


def test_a_node_that_gets_no_answers_stays_unproven(worker, server):
    server.code = SERVER_FAILURE
    with pytest.raises(ProvisionError, match=f"did not reach cluster DNS at {ADDRESS}"):
        worker.apply(CheckPodNetwork("bridge", ADDRESS))
    assert worker.ledger.notes["pod network"] == "unproven" and worker.read(MANIFEST) is None
    assert dns.host_reaches_dns(worker.system, worker.ledger) is False


def test_a_dns_server_that_only_the_kubelet_knows_fails_the_node_unless_a_template_may_bring_it(worker):
    config = "/var/lib/kubelet/config.yaml"
    worker.write(config, worker.read(config).replace(ADDRESS, "127.0.0.2"))
    with pytest.raises(ProvisionError, match=f"DNS server 127.0.0.2, which does not answer. CoreDNS has {ADDRESS}"):
        worker.apply(CheckPodNetwork("bridge", ADDRESS))
    assert "127.0.0.2" in worker.apply(CheckPodNetwork("bridge", ADDRESS, templates_follow=True)).warnings[0]
    assert dns.host_reaches_dns(worker.system, worker.ledger) is False


def test_a_host_that_dns_does_not_answer_is_not_asked_again_once_its_pods_have_passed(worker, server, entered):
    server.code = SERVER_FAILURE
    server.verify_request = lambda *_: setattr(server, "code", 0 if worker.read(MANIFEST) else SERVER_FAILURE) or True
    worker.apply(CheckPodNetwork("bridge", ADDRESS))
    assert worker.ledger.notes["pod network"] == "pods only"
    assert dns.host_reaches_dns(worker.system, worker.ledger) is None


def test_a_pod_that_gets_no_network_gives_the_kubelets_reason(worker):
    worker.write("/proc/77/environ", "")
    worker.on("journalctl", f'E1229 "Failed to create sandbox" pod="gpudeck-network-check-node1" err="{NO_SANDBOX}"')
    with pytest.raises(ProvisionError, match=r"got no network.*failed to find plugin"):
        worker.apply(CheckPodNetwork("bridge"))


def test_that_reason_is_freed_of_the_kubelets_quotes(worker):
    worker.write("/proc/77/environ", "")
    cause = f'failed to setup network for sandbox "{"f0" * 32}": "cni0" already has an IP address'
    error = f"failed with CreatePodSandboxError: {json.dumps(f'rpc error: code = Unknown desc = {cause}')}"
    worker.on("journalctl", f'E1229 "Error syncing pod" err={json.dumps(error)} pod="gpudeck-network-check-node1"')
    with pytest.raises(
        ProvisionError, match=r"s: failed to setup network for the pod: cni0 already has an IP address$"
    ):
        worker.apply(CheckPodNetwork("bridge"))


def test_a_full_node_is_checked_from_the_host_so_that_no_pod_is_evicted(worker, server, entered):
    agent = pod("calico-node-1", ready=True, owner="calico-node", namespace="calico-system")
    serve(worker, "/api/v1/pods?fieldSelector=spec.nodeName=node1", agent, pod("theirs"))
    worker.apply(CheckPodNetwork("calico", ADDRESS))
    assert server.questions and not entered


@pytest.mark.parametrize("text", ["clusterDNS:\n  - 10.96.0.10\n", 'clusterDNS: ["10.96.0.10", "10.0.0.1"]\n'])
def test_the_kubelets_dns_server_is_read_in_either_style(host, text):
    host.write("/var/lib/kubelet/config.yaml", text)
    assert dns.kubelet_setting(host.system, "clusterDNS") == "10.96.0.10"


def test_a_node_with_room_for_a_thousand_pods_is_checked(worker, entered):
    own = {"metadata": {"name": "node1"}, "status": {"allocatable": {"pods": "1k"}}}
    worker.on("kubectl get --raw /api/v1/nodes/node1", json.dumps(own))
    worker.apply(CheckPodNetwork("bridge", ADDRESS))
    assert entered


def test_the_ended_pod_is_deleted_from_the_api_without_waiting_for_the_kubelet(worker, monkeypatch):
    seen = iter([worker.path("/proc/77/ns/net")] * 2)  # once to enter it, and once more before it has ended
    monkeypatch.setattr(check_pod, "_namespace_of_check_pod", lambda system: next(seen, None))
    name = "gpudeck-network-check-node1"
    serve(worker, f"{SYSTEM}/pods?fieldSelector=spec.nodeName=node1,metadata.name={name}", pod(name), times=2)
    worker.on("kubectl delete")
    worker.apply(CheckPodNetwork("bridge", ADDRESS))
    assert len(worker.ran(f"kubectl delete {SYSTEM}/pods/{name}?gracePeriodSeconds=0")) == 1
