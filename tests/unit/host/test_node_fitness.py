"""What the probe reads for the preflight of a node, and the operations that see to its network, on a fake host."""

import base64
import datetime
import json
import os
import pwd
import socket

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from plugins.module_utils._components.kubernetes import fitness_facts, network_setup, ports
from plugins.module_utils._components.kubernetes.addresses import has_lost_its_address
from plugins.module_utils._components.kubernetes.certificates import read_certificate
from plugins.module_utils._components.kubernetes.network_setup import AwaitKubeProxy, ReachApi, ShieldCalico
from plugins.module_utils._components.kubernetes.virtual_address import WriteAddressCheck
from plugins.module_utils._contract.errors import ProvisionError
from plugins.module_utils._system import commands
from tests.support.fake_cluster import KUBECONFIG, make_control_plane, make_worker

BEGINS, ENDS = 1_790_000_000, 1_820_000_000
KUBELET_PEM = "/var/lib/kubelet/pki/kubelet-client-current.pem"
LINKS = [
    {
        "ifname": "eth0",
        "address": "52:54:00:00:00:01",
        "addr_info": [{"local": "10.0.0.5", "prefixlen": 24}, {"local": "fe80::1", "prefixlen": 64}],
    }
]


def pem(common_name, ends=ENDS):
    key, name = (
        ec.generate_private_key(ec.SECP256R1()),
        x509.Name.from_rfc4514_string(f"CN={common_name},O=system:nodes"),
    )
    times = [datetime.datetime.fromtimestamp(each, datetime.timezone.utc) for each in (BEGINS, ends)]
    made = x509.CertificateBuilder(name, name, key.public_key(), 1, *times).sign(key, hashes.SHA256())
    return made.public_bytes(serialization.Encoding.PEM).decode()


@pytest.fixture(autouse=True)
def _bare(host, monkeypatch):
    """No test here connects to anything but its own socket."""
    monkeypatch.setattr(fitness_facts, "try_port", lambda endpoint: endpoint)
    monkeypatch.setattr("plugins.module_utils._components.kubernetes.newcomer.login_user", lambda: user(os.geteuid()))
    host.on("ip -json address", json.dumps(LINKS))
    host.on("systemctl is-active", "inactive\n" * 8, rc=3)


def user(uid):
    return pwd.struct_passwd(("ann", "x", uid, uid, "", "/home/ann", "/bin/sh"))


def read(host, **question):
    return fitness_facts.FACTS.read(host.system, host.ledger, {"ports": [], "paths": [], "endpoints": [], **question})


def test_a_bare_host(host):
    host.write("/proc/meminfo", "MemTotal:        2048000 kB\n")
    host.write("/etc/machine-id", "abc\n")
    found = read(host)
    assert found["addresses"] == [
        {"address": "10.0.0.5", "prefix": 24, "interface": "eth0", "mac": "52:54:00:00:00:01"}
    ]
    assert found["identifiers"] == {"machine-id": "abc"} and 0 < found["disk"]["freeBytes"] <= found["disk"]["bytes"]
    assert {name for name, value in found.items() if value} == {"addresses", "identifiers", "disk", "newcomer"}
    assert {name for name, value in found["newcomer"].items() if value} == {"cpus", "memoryMiB", "imageDisks"}
    assert found["newcomer"]["memoryMiB"] == 2000


def test_without_iproute2_the_addresses_are_unknown(host):
    host.on("ip", rc=127)
    assert read(host)["addresses"] is None


def test_the_nameservers_that_pods_would_get_and_the_controllers_that_the_kernel_lacks(host):
    host.write("/sys/fs/cgroup/cgroup.controllers", "cpuset cpu io pids\n")
    host.write("/etc/resolv.conf", "# nameserver 10.0.0.1\nnameserver 127.0.0.53\n")
    host.write("/run/systemd/resolve/resolv.conf", "nameserver 10.0.0.2\n")
    found = read(host)["newcomer"]
    assert (found["nameservers"], found["missingControllers"]) == (["127.0.0.53"], ["memory"])
    host.on("systemctl is-active systemd-resolved", "active\n")
    assert read(host)["newcomer"]["nameservers"] == ["10.0.0.2"]


def test_listeners_are_named_by_their_program(host):
    row = "0: {} 00000000:0000 {} 0:0 0:0 0 0 0 {} 1\n".format
    host.write("/proc/net/tcp", "head\n" + row("0100007F:094B", "0A", 71) + row("0100007F:192B", "01", 72))
    host.write("/proc/net/tcp6", "head\n" + row("0" * 32 + ":280A", "0A", 73) + row("0" * 32 + ":0016", "0A", 74))
    host.write("/proc/812/comm", "etcd\n")
    host.path("/proc/812/fd").mkdir()
    host.path("/proc/812/fd/3").symlink_to("socket:[71]")
    assert read(host, ports=[2379, 6443, 10250])["newcomer"]["listeners"] == [
        {"address": "127.0.0.1", "port": 2379, "program": "etcd"},
        {"address": "", "port": 10250, "program": ""},
    ]


def test_leftovers(host):
    host.write("/var/lib/etcd/member/db")
    host.path("/empty").mkdir()
    host.write("/etc/cni/net.d/10-calico.conflist", '{"plugins": [{"type": "calico"}, {"type": "portmap"}]}')
    host.write("/etc/cni/net.d/05-broken.conf", "[")
    host.write("/etc/cni/net.d/calico-kubeconfig")
    host.write("/opt/cni/bin/portmap")
    host.on("systemctl is-active", "active\n" + "inactive\n" * 7)
    host.write("/etc/systemd/system/multi-user.target.wants/rke2-agent.service")
    host.write("/etc/systemd/system/kubelet.service.d/10-kubeadm.conf", "ExecStart=\nExecStart=/usr/bin/kubelet $A\n")
    host.write("/etc/systemd/system/kubelet.service.d/20-proxy.conf", "Environment=A=b\n")
    found = read(host, paths=["/var/lib/etcd", "/empty", "/absent"])
    assert found["cniConfigs"] == [
        {"name": "05-broken.conf", "missingPlugins": []},
        {"name": "10-calico.conflist", "missingPlugins": ["calico"]},
    ]
    assert found["newcomer"]["present"] == ["/var/lib/etcd"]
    assert found["newcomer"]["otherKubelets"] == {"k3s": True, "rke2-agent": False}
    assert found["newcomer"]["kubeletOverrides"] == ["/etc/systemd/system/kubelet.service.d/10-kubeadm.conf"]


def test_images_are_judged_where_the_runtime_keeps_them(host):
    host.write("/etc/containerd/config.toml", 'root = "/data/containerd"\n[a]\n  root = "/other"\n')
    host.write("/etc/docker/daemon.json", '{"debug": true, "data-root": "/data/docker"}')
    folders = [disk["folder"] for disk in read(host)["newcomer"]["imageDisks"].values()]
    assert folders == ["/data/containerd", "/data/docker", "/var/lib/containers/storage"]


def test_firewalls_and_selinux(host):
    host.install("ufw", "firewalld")
    host.write("/etc/ufw/ufw.conf", "ENABLED=no\n")
    assert read(host)["firewall"] is None
    host.on("systemctl is-active firewalld", "active\n")
    assert read(host)["firewall"] == "firewalld"
    host.write("/etc/ufw/ufw.conf", "ENABLED=yes\n")
    host.write("/sys/fs/selinux/enforce", "1")
    assert (read(host)["firewall"], read(host)["selinux"]) == ("ufw", "enforcing")


def test_what_keeps_the_login_user_from_a_kubeconfig(host, monkeypatch):
    host.write("/home/ann/.kube/config", "theirs")
    assert read(host)["newcomer"]["kubeconfigObstacle"] is None
    host.write("/home/ann/.kube/gpudeck.config", "theirs too")
    assert "both config and gpudeck.config" in read(host)["newcomer"]["kubeconfigObstacle"]
    host.path("/home/ann/.kube").chmod(0o750)
    monkeypatch.setattr(
        "plugins.module_utils._components.kubernetes.newcomer.login_user", lambda: user(os.geteuid() + 1)
    )
    assert read(host)["newcomer"]["kubeconfigObstacle"] == "ann cannot write to /home/ann/.kube"


def test_a_worker_tells_what_it_joined_as(host):
    make_worker(host)
    host.write("/etc/kubernetes/kubelet.conf", f"{KUBECONFIG}    client-certificate: {KUBELET_PEM}\n")
    host.write("/var/lib/kubelet/kubeadm-flags.env", 'KUBELET_KUBEADM_ARGS="--node-ip=10.0.0.4 --v=2"\n')
    host.write("/etc/default/kubelet", "# KUBELET_EXTRA_ARGS=--node-ip=10.9.9.9\n")
    assert read(host)["member"]["missing"] == [KUBELET_PEM]
    host.write(KUBELET_PEM, pem("system:node:w1"))
    found = read(host)
    assert found["newcomer"] is None and found["member"] == {
        "addresses": ["10.0.0.4"],
        "certificates": {
            "/etc/kubernetes/kubelet.conf": {
                "notBefore": BEGINS,
                "notAfter": ENDS,
                "node": "w1",
                "isKubeletsOwn": False,
            }
        },
        "canSign": [],
        "missing": [],
        "server": "10.0.0.250:6443",
        "refusesCgroupV1": None,
    }
    host.write("/etc/default/kubelet", "KUBELET_EXTRA_ARGS=--node-ip=10.0.0.5,fd00::5\n")
    assert read(host)["member"]["addresses"] == ["10.0.0.5", "fd00::5"]


def test_a_control_plane_tells_its_certificates_and_its_api_servers_address(host):
    make_control_plane(host)
    host.write("/etc/kubernetes/manifests/kube-apiserver.yaml", "    - --advertise-address=10.0.0.9\n")
    host.write("/var/lib/kubelet/config.yaml", "failCgroupV1: false\n")
    data = base64.b64encode(pem("kubernetes-admin").encode()).decode()
    host.write("/etc/kubernetes/admin.conf", f"{KUBECONFIG}    client-certificate-data: {data}\n")
    member = read(host)["member"]
    assert member["certificates"] == {
        "/etc/kubernetes/admin.conf": {"notBefore": BEGINS, "notAfter": ENDS, "node": None, "isKubeletsOwn": False}
    }
    assert (member["addresses"], member["server"], member["refusesCgroupV1"]) == (["10.0.0.9"], None, False)
    host.path("/etc/kubernetes/admin.conf").unlink()
    assert read(host)["member"]["missing"] == ["/etc/kubernetes/admin.conf"]


def test_a_certificate_may_last_beyond_2049_and_a_damaged_one_is_none(host):
    host.write("/ca.crt", pem("kubernetes", ends=4_000_000_000))
    assert read_certificate(host.system, "/ca.crt")["notAfter"] == 4_000_000_000
    host.write("/ca.crt", "-----BEGIN CERTIFICATE-----\nMII\n")
    assert read_certificate(host.system, "/ca.crt") is None


def test_a_port_is_open_or_refused():
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        port = own.getsockname()[1]
        assert ports.try_port(f"127.0.0.1:{port}")["answer"] == "refused"
        own.listen()
        assert ports.try_ports([f"127.0.0.1:{port}"]) == [
            {"host": "127.0.0.1", "address": "127.0.0.1", "port": port, "answer": "open"}
        ]


@pytest.mark.parametrize(("error", "answer"), [(socket.timeout(), "silent"), (OSError(113, "No route"), "unreachable")])
def test_a_firewall_drops_or_rejects(monkeypatch, error, answer):
    def connect(self, target):
        raise error

    monkeypatch.setattr(socket.socket, "connect", connect)
    assert ports.try_port("127.0.0.1:6443")["answer"] == answer


def test_a_join_begins_only_once_the_api_can_be_reached(host, monkeypatch):
    answers = ["open", "refused"]
    monkeypatch.setattr(network_setup, "try_port", lambda server: {"answer": answers.pop() if answers else "silent"})
    reach = ReachApi("Open it.").given({"invitation": {"server": "cp1:6443", "token": "secret"}})
    assert reach == ReachApi("Open it.", "cp1:6443") and not host.apply(reach).changes and not answers
    with pytest.raises(ProvisionError, match=r"^This host cannot reach the API at cp1:6443: no answer\. Open it\.$"):
        host.apply(reach)
    assert commands.time.now < 15


def test_kube_proxy_is_awaited_until_the_service_answers_or_the_time_is_up(host, monkeypatch):
    monkeypatch.setattr(network_setup, "time", commands.time)
    with socket.socket() as service:
        service.bind(("127.0.0.1", 0))
        monkeypatch.setattr(network_setup, "SERVICE_PORT", service.getsockname()[1])
        host.apply(AwaitKubeProxy("127.0.0.1"))
        assert (waited := commands.time.now) >= network_setup.KUBE_PROXY_SECONDS
        service.listen()
        assert not host.apply(AwaitKubeProxy("127.0.0.1")).changes and commands.time.now == waited


def test_network_manager_is_told_only_where_it_is_installed(host):
    assert not host.apply(ShieldCalico()).changes
    host.install("NetworkManager")
    host.on("systemctl")
    assert host.dry_run(ShieldCalico()).diffs and not host.ran()
    host.apply(ShieldCalico())
    assert "unmanaged-devices+=interface-name:cali*;" in host.read("/etc/NetworkManager/conf.d/gpudeck-calico.conf")
    assert host.ran("systemctl reload NetworkManager")
    assert not host.apply(ShieldCalico()).changes and not host.ran("systemctl reload")


def test_keepaliveds_script_gets_its_folders_label(host):
    host.on("restorecon")
    assert host.dry_run(WriteAddressCheck("true")).diffs and not host.ran()
    host.apply(WriteAddressCheck("true"))
    assert host.ran() == ["restorecon -R /usr/libexec/keepalived"] and read(host)["hasAddressCheck"]
    assert host.path(fitness_facts.ADDRESS_CHECK).stat().st_mode & 0o777 == 0o755


def test_a_name_for_all_control_planes_is_reached_while_only_one_of_them_serves(monkeypatch):
    with socket.socket() as idle, socket.create_server(("127.0.0.2", 0)) as serving:
        idle.bind(("127.0.0.1", 0))
        records = [(socket.AF_INET, socket.SOCK_STREAM, 0, "", each.getsockname()) for each in (idle, serving)]
        monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: records)
        attempt = ports.try_port("api.test:6443")
    assert (attempt["address"], attempt["answer"]) == ("127.0.0.2", "open")


def test_an_api_server_may_advertise_an_address_that_a_cloud_translates(host):
    make_control_plane(host)
    own = "    kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint: 10.0.0.5:6443\n"
    host.write("/etc/kubernetes/manifests/kube-apiserver.yaml", f"{own}    - --advertise-address=203.0.113.7\n")
    assert read(host)["member"]["addresses"] == ["10.0.0.5"] and not has_lost_its_address(host.system)
