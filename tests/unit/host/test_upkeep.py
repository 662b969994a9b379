"""Heartbeats, maintenance and the renewal of certificates, on a fake host."""

import base64
import contextlib
import json

import pytest

from plugins.module_utils._components.kubernetes.health import ProveHealth
from plugins.module_utils._components.kubernetes.maintenance import (
    BeginMaintenance,
    BeginMaintenanceOfOthers,
    EndMaintenance,
)
from plugins.module_utils._components.kubernetes.renewal import (
    KUBELET_CLIENT,
    AwaitRenewal,
    RenewCertificates,
    RenewKubeletClient,
    RenewKubeletServing,
    RestartForCertificates,
    SignForKubelets,
)
from plugins.module_utils._contract.errors import ProvisionError
from plugins.module_utils._contract.nodes import MAINTENANCE_ANNOTATION, WAS_CORDONED
from plugins.module_utils._operations.heartbeat import AwaitHeartbeat, RequireServing
from plugins.module_utils._operations.node import Drain, NoteUnverified, ReturnToService
from tests.support.fake_cluster import KUBECONFIG
from tests.support.fake_host import HOSTNAME
from tests.support.fake_node import FakeNode
from tests.unit.host.test_node_fitness import pem
from tests.unit.host.test_out_of_service import BUDGET, pod

API_SERVER, ETCD = "/etc/kubernetes/pki/apiserver.crt", "/etc/kubernetes/pki/etcd/server.crt"


@pytest.fixture
def worker(host):
    host.on(f"kubectl get /api/v1/pods?fieldSelector=spec.nodeName={HOSTNAME}", '{"items": []}')
    return FakeNode(host)


def test_a_node_that_is_still_called_ready_is_not_proven_without_a_fresh_heartbeat(host, worker):
    worker.beats = False
    with pytest.raises(ProvisionError, match="sent no heartbeat within 180 s"):
        host.apply(NoteUnverified(True), ProveHealth(True, None, False))
    assert host.ledger.notes == {"unverified": True}
    worker.beats = True
    assert host.apply(ProveHealth(True, None, False)).changes == [] and host.ledger.notes == {}


def test_a_stopped_kubelet_is_named_at_once(host, worker):
    host.on("systemctl show kubelet", "ActiveState=inactive\nNRestarts=0\nExecMainStartTimestampMonotonic=1\n")
    with pytest.raises(ProvisionError, match="no heartbeat: it is not running\nE0101 the kubelet's own error"):
        host.apply(AwaitHeartbeat())


def test_a_node_that_was_drained_for_a_template_returns_only_after_that(host, worker):
    host.apply(Drain(for_template="flash"), ReturnToService(True))
    assert worker.object["spec"]["unschedulable"]
    host.apply(ReturnToService(True, after_template=True))
    assert not worker.object["spec"]["unschedulable"] and host.ledger.notes == {}


@pytest.mark.parametrize(("mark", "stays_cordoned"), [("now", False), (f"now{WAS_CORDONED}", True)])
def test_only_the_end_of_maintenance_lifts_its_cordon(host, worker, mark, stays_cordoned):
    host.apply(Drain(), BeginMaintenance(mark), Drain(), ReturnToService(True))
    assert worker.object["spec"]["unschedulable"] and worker.object["metadata"]["annotations"] == {
        MAINTENANCE_ANNOTATION: mark
    }
    host.apply(EndMaintenance())
    assert bool(worker.object["spec"]["unschedulable"]) == stays_cordoned
    assert worker.object["metadata"]["annotations"] == {MAINTENANCE_ANNOTATION: None}


@pytest.mark.parametrize("is_ready", [True, False])
def test_a_control_plane_marks_a_silent_hosts_node_unless_that_serves_and_cannot_be_drained(host, worker, is_ready):
    worker.object["status"]["conditions"][0]["status"] = str(is_ready)
    host.on(
        f"kubectl get /api/v1/pods?fieldSelector=spec.nodeName={HOSTNAME}", json.dumps({"items": [pod("web", "Job")]})
    )
    host.on("kubectl create", stderr=BUDGET, rc=1)
    with pytest.raises(ProvisionError, match="disruption budget") if is_ready else contextlib.nullcontext():
        host.apply(BeginMaintenanceOfOthers({HOSTNAME: "now"}))
    mark = worker.object["metadata"]["annotations"][MAINTENANCE_ANNOTATION]
    assert (mark, worker.object["spec"]["unschedulable"]) == ((None, None) if is_ready else ("now", True))


def test_our_cordon_of_a_node_that_was_marked_while_it_was_down_lasts_until_the_end_and_no_longer(host, worker):
    host.apply(Drain())
    host.apply(BeginMaintenanceOfOthers({HOSTNAME: f"now{WAS_CORDONED}"}), ReturnToService(True))
    with pytest.raises(ProvisionError, match="out of service"):
        host.apply(RequireServing())
    host.apply(EndMaintenance(), RequireServing())


def test_a_renewal_restarts_only_what_needs_it_and_is_noted_until_that_is_back(host):
    FakeNode(host, control_plane=True)
    old, files = pem("old"), {"apiserver": API_SERVER, "etcd-server": ETCD}
    for file in files.values():
        host.write(file, old)
    renewal = RenewCertificates(list(files.values()), [])
    assert host.dry_run(renewal).restarts == ["kube-apiserver"]

    host.on("kubeadm certs renew", "Detected external ca\n")
    with pytest.raises(ProvisionError, match=r"has not renewed .*apiserver.crt: Detected external ca"):
        host.apply(renewal)
    host.write(API_SERVER, "")  # as a power cut would leave it
    host.on("kubeadm certs renew", "")
    with pytest.raises(ProvisionError, match="has not renewed"):
        host.apply(renewal)
    assert host.read(API_SERVER) == old
    host.on("kubeadm certs renew", effect=lambda c: host.write(files[c.argv[3]], pem("new", ends=4_000_000_000)))
    host.apply(renewal)
    assert host.ledger.notes == {"renewing": {"kube-apiserver": 0}}
    assert host.apply(RestartForCertificates(), RestartForCertificates()).changes == ["restarted kube-apiserver"]
    host.apply(AwaitRenewal())
    assert host.ledger.notes == {}


def test_a_kubelet_gets_only_its_own_new_credentials_where_it_rotates_them(host, worker):
    def sign(command):
        name = command.argv[4].encode()
        certificate, key = (base64.b64encode(part + name).decode() for part in (b"certificate", b"key"))
        return f"{KUBECONFIG}    client-certificate-data: {certificate}\n    client-key-data: {key}\n"

    host.on("kubeadm kubeconfig user --org=system:nodes", effect=sign)
    signed = host.apply(SignForKubelets([HOSTNAME, "w2"], [])).for_later_steps
    host.write(
        "/etc/kubernetes/kubelet.conf", f"{KUBECONFIG}    client-certificate-data: old\n    client-key-data: old\n"
    )
    with pytest.raises(ProvisionError, match="No certificate has been made"):
        host.apply(RenewKubeletClient(HOSTNAME))
    changes = host.apply(RenewKubeletClient(HOSTNAME).given(signed), RestartForCertificates()).changes
    assert changes == ["renewed kubelet-client", "restarted kubelet"]
    assert host.read(KUBELET_CLIENT).count(f"system:node:{HOSTNAME}") == 2 and host.path(KUBELET_CLIENT).is_symlink()
    assert host.path(KUBELET_CLIENT).stat().st_mode & 0o777 == 0o600
    assert host.read("/etc/kubernetes/kubelet.conf").endswith(
        f"certificate: {KUBELET_CLIENT}\n    client-key: {KUBELET_CLIENT}\n"
    )


def test_the_kubelet_makes_its_serving_certificate_anew(host, worker):
    files = [host.write(f"/var/lib/kubelet/pki/kubelet.{suffix}") for suffix in ("crt", "key")]
    assert host.dry_run(RenewKubeletServing()).restarts == ["kubelet"]
    host.apply(RenewKubeletServing(), RestartForCertificates())
    assert not any(file.exists() for file in files) and host.ran("systemctl restart kubelet")


def test_a_linked_certificate_that_a_renewal_has_damaged_is_put_back(host):
    FakeNode(host, control_plane=True)
    old = pem("old")
    link = host.write(API_SERVER, old)
    link.symlink_to(target := link.rename(link.with_name("elsewhere.crt")))
    host.on("kubeadm certs renew", "")
    for _ in range(2):
        with pytest.raises(ProvisionError, match="has not renewed"):
            host.apply(RenewCertificates([API_SERVER], []))
        assert link.is_symlink() and target.read_text() == old
        target.write_text("")  # as a power cut would leave it
