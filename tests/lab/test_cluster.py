"""Three control planes behind a virtual address, and workers that come and go."""

import re

import pytest

from tests.lab.scenario import (
    NEW,
    STACK,
    Scenario,
    eventually,
    get,
    message,
    nodes,
    ready_versions,
    service_starts,
    start_pod,
    statuses,
)
from tests.lab.settings import VIRTUAL_ADDRESS

TEMPLATES = [
    {
        "name": "count",
        "phase": "post-kubernetes",
        "oncePerCluster": True,
        "publish": ["NODES"],
        "inline": 'echo ran >> /var/tmp/count; echo "NODES=$(kubectl get nodes | grep -cw Ready)" >> "$GPUDECK_OUTPUT"',
    },
    {"name": "hear", "nodes": {"role": "worker"}, "inline": 'echo "$GPUDECK_OUT_NODES" >> /var/tmp/heard'},
]
MEMBERS = (
    "kubectl -n kube-system exec etcd-$(hostname) -- etcdctl member list --cacert /etc/kubernetes/pki/etcd/ca.crt "
    "--cert /etc/kubernetes/pki/etcd/peer.crt --key /etc/kubernetes/pki/etcd/peer.key | cut -d, -f3 | sort | xargs"
)


@pytest.fixture(scope="module")
def hosts(lab):
    return dict(zip(names := ["cp1", "cp2", "cp3", "w1", "w2"], lab.boot(*names)))


@pytest.fixture(scope="module")
def cluster(lab, hosts, tmp_path_factory):
    layout = {
        "controlPlane": {"count": 3, "dedicated": True, "labels": {"tier": "control"}},
        "workers": {"labels": {"pool": "gpu", "nvidia.com/gpu.present": "true"}},
        "highAvailability": {"enabled": True, "virtualAddress": VIRTUAL_ADDRESS},
    }
    scenario = Scenario(lab, tmp_path_factory.mktemp("ha"), "ha", **STACK, cluster=layout, customTemplates=TEMPLATES)
    scenario.spec["kubernetes"] = {"install": True, "devicePlugin": {"install": True}}
    scenario.inventory = lab.inventory(["cp1", "cp2", "cp3"], ["w1", "w2"])
    return scenario


def test_healthy_hosts_form_the_cluster_though_a_worker_fails(lab, hosts, cluster):
    hosts["w2"].run("mkdir -p /etc/kubernetes/manifests; touch /etc/kubernetes/bootstrap-kubelet.conf", root=True)
    result = cluster.fails("site", "-vvv")
    assert ready_versions(hosts["cp2"]) == dict.fromkeys(["cp1", "cp2", "cp3", "w1"], NEW)
    assert "bootstrap-kubelet.conf already exists" in message(result, hosts["w2"])
    assert set(statuses(result, hosts["w2"]).values()) == {"notRun"}
    assert [host["conditions"][0]["status"] for host in result.report["hosts"].values()] == ["True"] * 4 + ["False"]
    assert not re.search(r"\b[0-9a-f]{6}\.[0-9a-f]{16}\b|certificate-?key", result.output, re.IGNORECASE)
    fetched = re.findall(r"GET (/downloads/\S+)", lab.access_log.read_text())
    assert len(fetched) == len(set(fetched)) > 0


def test_no_join_secret_outlives_the_run(hosts):
    secrets = get(hosts["cp1"], "secrets -n kube-system")["items"]
    assert not [each for each in secrets if each["metadata"].get("labels") or "certs" in each["metadata"]["name"]]


def test_a_once_per_cluster_template_ran_once_after_all_joins_and_reached_the_workers(hosts):
    ran = {name: host.run("cat /var/tmp/count", check=False).stdout for name, host in hosts.items()}
    assert ran == {**dict.fromkeys(hosts, ""), "cp1": "ran\n"}
    assert hosts["w1"].run("cat /var/tmp/heard").stdout == "4\n"


def test_labels_and_taints_follow_the_spec(hosts):
    found = nodes(hosts["cp1"])
    plane, worker = found["cp3"], found["w1"]
    assert {"tier": "control", "nvidia.com/holodeck.role": "control-plane"}.items() <= plane["metadata"][
        "labels"
    ].items()
    assert {"pool": "gpu", "node-role.kubernetes.io/worker": ""}.items() <= worker["metadata"]["labels"].items()
    assert [taint["key"] for taint in plane["spec"]["taints"]] == ["node-role.kubernetes.io/control-plane"]
    assert not worker["spec"].get("taints")
    hosts["cp1"].run("kubectl -n kube-system rollout status daemonset/nvidia-device-plugin --timeout=100s")
    assert get(hosts["cp1"], "-n kube-system daemonset/nvidia-device-plugin")["status"]["numberReady"] == 1


def test_a_worker_joins_under_limit_without_disturbing_the_rest(hosts, cluster):
    before = {name: service_starts(host) for name, host in hosts.items() if name != "w2"}
    hosts["w2"].run("rm /etc/kubernetes/bootstrap-kubelet.conf", root=True)
    result = cluster.succeeds("site", "--limit", "w2")
    assert list(result.report["hosts"]) == ["w2"]
    assert hosts["w2"].run("cat /var/tmp/heard").stdout == "4\n"
    assert {name: service_starts(hosts[name]) for name in before} == before
    cluster.is_unchanged()


def test_pods_services_and_dns_work_across_nodes(hosts):
    cp1 = hosts["cp1"]
    start_pod(cp1, "here", nodeName="cp3")
    start_pod(cp1, "there", nodeName="w2")
    address = get(cp1, "pod there")["status"]["podIP"]
    assert eventually(cp1, f"kubectl exec here -- wget -T5 -qO- {address}") == "there"
    answer = eventually(cp1, "kubectl exec there -- nslookup -type=a here.default.svc.cluster.local")
    service = get(cp1, "service here")["spec"]["clusterIP"]
    assert service in answer.split()
    assert eventually(cp1, f"kubectl exec there -- wget -T5 -qO- {service}") == "here"


def test_a_worker_is_reset_out_of_the_cluster(lab, hosts, cluster):
    result = cluster.reset("--limit", "w2")
    assert result.rc == 0 and "ha: reset within --limit\n" in result.output, result.output
    assert sorted(nodes(hosts["cp1"])) == ["cp1", "cp2", "cp3", "w1"]
    assert hosts["w2"].run("command -v kubelet containerd", check=False).stdout == ""
    cluster.inventory = lab.inventory(["cp1", "cp2", "cp3"], ["w1"])


def test_the_last_control_planes_do_not_leave_workers_behind(cluster):
    cluster.refuses("leave w1 without a control plane", "reset", "--limit", "control_plane", gpudeck_reset_confirm="ha")


def test_the_cluster_takes_a_write_and_a_run_while_the_first_control_plane_is_dead(hosts, cluster):
    hosts["cp1"].kill()
    eventually(hosts["cp2"], "kubectl create configmap survivor --dry-run=client -o json | kubectl apply -f -")
    identity = get(hosts["cp2"], "namespace kube-system")["metadata"]["uid"]
    cluster.spec["cluster"]["workers"]["labels"] = {"pool": "cpu"}
    late = {"name": "late", "oncePerCluster": True, "inline": "hostname >> /var/tmp/late"}
    cluster.spec["customTemplates"] = [*TEMPLATES, late]

    result = cluster.fails()
    reasons = {name: host["conditions"][0]["reason"] for name, host in result.report["hosts"].items()}
    assert reasons == {"cp1": "Unreachable", "cp2": "Provisioned", "cp3": "Provisioned", "w1": "Provisioned"}
    labels = nodes(hosts["cp2"])["w1"]["metadata"]["labels"]
    assert labels["pool"] == "cpu" and "nvidia.com/gpu.present" not in labels
    assert hosts["cp2"].run("cat /var/tmp/late; cat /var/tmp/count", check=False).stdout == "cp2\n"
    assert get(hosts["cp3"], "namespace kube-system")["metadata"]["uid"] == identity


@pytest.mark.slow
def test_no_second_control_plane_reboots_meanwhile(hosts, cluster):
    cp3, templates = hosts["cp3"], cluster.spec["customTemplates"]
    cp3.run("kubectl wait --for=condition=Ready=Unknown node/cp1 --timeout=100s")
    boot = cp3.boot_id()
    cluster.spec["customTemplates"] = [*templates, {"name": "reboot", "inline": "exit 194"}]
    result = cluster.fails("site", "--limit", "cp3")
    cluster.spec["customTemplates"] = templates
    assert "etcd could not spare it" in message(result, cp3) and cp3.boot_id() == boot


@pytest.mark.slow
def test_a_dead_control_plane_is_taken_out_of_etcd_and_replaced(lab, hosts, cluster):
    result = cluster.reset("--limit", "cp1")
    assert result.rc != 0 and "nothing was removed from it" in message(result, hosts["cp1"])
    assert eventually(hosts["cp2"], MEMBERS) == "cp2 cp3"

    cluster.inventory = lab.inventory(["w2", "cp2", "cp3"], ["w1"])  # a bare host comes first, and must not found
    cluster.succeeds()
    assert ready_versions(hosts["w2"]) == dict.fromkeys(["cp2", "cp3", "w1", "w2"], NEW)
    assert hosts["w2"].run("cat /var/tmp/late /var/tmp/count", check=False).stdout == ""
    cluster.is_unchanged()


@pytest.mark.slow
def test_a_live_control_plane_leaves_etcd(hosts, cluster):
    assert cluster.reset("--limit", "cp3").rc == 0
    assert eventually(hosts["cp2"], MEMBERS) == "cp2 w2"
    assert sorted(nodes(hosts["cp2"])) == ["cp2", "w1", "w2"]


@pytest.mark.slow
def test_the_whole_cluster_goes(hosts, cluster):
    assert cluster.reset().rc == 0
    for name in ("cp2", "w1", "w2"):
        left = hosts[name].run(
            f"pgrep -a 'kube|etcd|keepalived'; ip -o address | grep -F {VIRTUAL_ADDRESS}", check=False
        )
        assert left.stdout == ""
