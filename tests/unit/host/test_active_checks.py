"""The active checks: which nodes get a pod, and what is made of its output, which is made up here."""

import json

import pytest

from plugins.module_utils._programs import gpu_pods
from plugins.plugin_utils._checks.active import check_actively
from plugins.plugin_utils._checks.pods import pod_check
from plugins.plugin_utils._checks.verdicts import Subject
from tests.support.smi_output import address

NCCL = """\
# nThread 1 nGpus 2 minBytes 8388608 maxBytes 8589934592 step: 2(factor) warmup iters: 1 iters: 20
#       size         count      type   redop    root     time   algbw   busbw #wrong     time   algbw   busbw #wrong
     8388608       2097152     float     sum      -1    82.41  101.79  999.00      0    81.90  102.42  999.00      0
  8589934592    2147483648     float     sum      -1  1.2e+06  200.00  {0:.2f}      {1}    23861  200.00  {0:.2f}      0
# Out of bounds values : {1} {2}
# Avg bus bandwidth    : 5
"""


def subject(name, *logs, status=0, kind="", **settings):
    gpus = [{"index": index, "address": address(index), "model": "H100"} for index in range(2)]
    result = {"state": "ended", "reason": "", "statuses": [status] * len(logs), "logs": list(logs)}
    return Subject({"gpus": gpus}, settings, kind, {name: result})


def verdicts(name, *logs, **options):
    return check_actively({"a": subject(name, *logs, **options)})["a"][name]


def all_reduce(bandwidth, wrong=0):
    return NCCL.format(bandwidth, wrong, "FAILED" if wrong else "OK")


def dcgm(*results, top="DCGM Diagnostic", **summary):
    test = {"name": "memory", "results": results, **({"test_summary": summary} if summary else {})}
    return f"Started host engine version 4\n{json.dumps({top: {'test_categories': [{'tests': [test]}]}}, indent=1)}\n"


def test_the_cuda_sample_has_to_pass_on_every_gpu():
    assert verdicts("cuda", "Test PASSED", "Test PASSED\nDone")[0].status == "passed"
    (failed,) = verdicts("cuda", "Test PASSED", "Failed to allocate device vector A")
    assert failed.status == "failed" and "1 of 2 GPUs" in failed.found and "vector A" in failed.found
    assert verdicts("cuda", "Test PASSED", status=139)[0].status == "failed"


@pytest.mark.parametrize(
    ("log", "status", "expected", "words"),
    [
        (dcgm({"status": "Pass"}, {"status": "Skip"}, status="Pass"), 0, [("passed", "")], "no fault at level 1"),
        (dcgm({"status": "Skip"}, {"status": "Not Run"}), 0, [("warned", "")], "skipped all"),
        (dcgm(), 0, [("warned", "")], "skipped all"),
        (dcgm({"status": "Pass"}), 205, [("failed", "")], "status 205"),
        (dcgm({"status": "Odd", "entity_id": 0}), 0, [("warned", address(0))], "says Odd"),
        (
            dcgm(
                {"status": "Fail", "entity_group": "GPU", "entity_id": 1, "warnings": [{"warning": "DBE"}]},
                status="Fail",
            ),
            226,
            [("failed", address(1))],
            "memory says Fail: DBE",
        ),
        (
            dcgm({"status": "FAIL", "gpu_ids": "0,1", "warnings": "old"}, top="DCGM GPU Diagnostic"),
            0,
            [("failed", address(0)), ("failed", address(1))],
            "FAIL: old",
        ),
        (dcgm({"status": "Fail", "entity_group": "CPU", "entity_id": 0}), 226, [("failed", "")], "says Fail"),
        (dcgm({"status": "Pass"}, status="Fail", warnings=[{"warning": "of all"}]), 226, [("failed", "")], "of all"),
        ('{"DCGM Diagnostic": {"runtime_error": "no engine"}}', 0, [("failed", "")], "no engine"),
        ("sh: nv-hostengine: not found", 127, [("failed", "")], "not found"),
        (dcgm({"status": "Pass"})[:90], 0, [("failed", "")], "gave no report"),
    ],
)
def test_dcgms_report(log, status, expected, words):
    found = verdicts("dcgm", log, status=status)
    assert [(each.status, each.address) for each in found] == expected and words in found[0].found


@pytest.mark.parametrize(
    ("log", "options", "status"),
    [
        (all_reduce(300), {}, "passed"),
        (all_reduce(300), {"ncclBandwidth": 300}, "passed"),
        (all_reduce(299.5), {"ncclBandwidth": 300}, "failed"),
        (all_reduce(300, wrong=2), {}, "failed"),
        (all_reduce(300), {"status": 1}, "failed"),
        (all_reduce(300).partition("# Out")[0], {}, "failed"),
        ("# Out of bounds values : 0 OK", {}, "failed"),
    ],
)
def test_the_all_reduce_is_judged_at_its_largest_size(log, options, status):
    assert verdicts("nccl", log, **options)[0].status == status


@pytest.mark.parametrize(
    ("bandwidths", "slow"), [([400, 330, 410], []), ([400, 300, 410, 900], [1]), ([200, 400], [0])]
)
def test_without_a_floor_a_host_is_held_against_like_hosts(bandwidths, slow):
    subjects = {at: subject("nccl", all_reduce(each)) for at, each in enumerate(bandwidths)}
    subjects["of another type"] = subject("nccl", all_reduce(10), kind="pcie")
    assert [name for name, each in check_actively(subjects).items() if each["nccl"][0].status == "failed"] == slow


class Cluster:
    """Answers the program's calls of kubectl. Each pod that is made gets the status that its node is given."""

    def __init__(self, monkeypatch, tmp_path):
        self.nodes, self.others, self.pods, self.made, self.now = {}, [], [], [], 0.0
        self.results = tmp_path / "results"
        monkeypatch.setattr(gpu_pods, "RESULTS", str(self.results))
        monkeypatch.setattr(gpu_pods, "_kubectl", self.kubectl)
        monkeypatch.setattr(gpu_pods, "time", self)

    def monotonic(self):
        return self.now

    time = monotonic

    def sleep(self, seconds):
        self.now += seconds

    def kubectl(self, verb, *arguments, stdin=""):
        if verb != "get":
            self.pods = list(map(json.loads, stdin.splitlines()))
            self.made += self.pods
            return ""
        if "/log?" in arguments[1]:
            return "output"
        nodes = [
            {"metadata": {"name": name}, "spec": {}, "status": {"allocatable": each[0]}}
            for name, each in self.nodes.items()
        ]
        ours = [
            {**pod, "status": next(each[1] for name, each in self.nodes.items() if f'"{name}"' in json.dumps(pod))}
            for pod in self.pods
        ]
        lists = {"/nodes": nodes, "runtimeclasses": [], "/api/v1/pods": self.others, "kube-system/pods": ours}
        return json.dumps({"items": next(items for part, items in lists.items() if part in arguments[1])})


def test_each_node_gets_its_own_result_and_no_pod_is_left(monkeypatch, tmp_path):
    def containers(phase, **state):
        return {"phase": phase, "containerStatuses": [{"name": "nccl", "state": state}]}

    cluster, two = Cluster(monkeypatch, tmp_path), {"nvidia.com/gpu": "2", "nvidia.com/hostdev": "1k"}
    unscheduled = {"type": "PodScheduled", "status": "False", "message": "1 Insufficient nvidia.com/gpu"}
    cluster.nodes = {
        "sound": (two, containers("Failed", terminated={"exitCode": 3})),
        "busy": (two, None),
        "short": ({"nvidia.com/gpu": "1"}, None),
        "divided": ({"nvidia.com/mig-1g.10gb": "7"}, None),
        "sliced": ({"nvidia.com/gpu": "1k"}, None),
        "overtaken": (two, {"conditions": [unscheduled]}),
        "unpulled": (two, containers("Pending", waiting={"reason": "ImagePullBackOff"})),
        "hung": (two, containers("Running", running={})),
        "rejected": (two, {"phase": "Failed", "reason": "UnexpectedAdmissionError"}),
    }
    job = {"nodeName": "busy", "containers": [{"resources": {"limits": {"nvidia.com/gpu": "1"}}}]}
    cluster.others = [{"metadata": {"namespace": "ml", "name": "job"}, "spec": job}]
    wanted = {name: {"gpus": 2, "checks": {"nccl": pod_check("nccl", {})}} for name in (*cluster.nodes, "absent")}
    gpu_pods.main(wanted, ["cuda", "nccl"])
    results = {name: each["nccl"] for name, each in json.loads(cluster.results.read_text()).items()}
    assert results.pop("sound") == {"state": "ended", "reason": "", "statuses": [3], "logs": ["output"]}
    assert {name: (each["state"], each["reason"].rpartition(": ")[2]) for name, each in results.items()} == {
        "busy": ("busy", "the pod ml/job has a GPU"),
        "short": ("failed", "the device plugin offers 1 of its 2 GPUs"),
        "divided": ("unsuited", "its GPUs are offered as nvidia.com/mig-1g.10gb"),
        "sliced": ("unsuited", "its 2 GPUs are offered as 1000 parts"),
        "overtaken": ("busy", "a pod has taken a GPU meanwhile"),
        "unpulled": ("unrun", "ImagePullBackOff"),
        "hung": ("failed", "it did not end within 2400 s"),
        "rejected": ("failed", "UnexpectedAdmissionError"),
        "absent": ("failed", "the cluster has no node of this host"),
    }
    assert cluster.pods == [] and len(cluster.made) == 5
    assert cluster.made[0]["spec"]["containers"][0]["resources"] == {"limits": {"nvidia.com/gpu": 2}}


def test_a_gpu_that_is_withdrawn_before_the_pod_starts_is_a_failure(monkeypatch, tmp_path):
    cluster, offered = Cluster(monkeypatch, tmp_path), {"nvidia.com/gpu": "2"}
    unscheduled = {"type": "PodScheduled", "status": "False", "message": "1 Insufficient nvidia.com/gpu"}
    cluster.nodes, sleep = {"w1": (offered, {"conditions": [unscheduled]})}, cluster.sleep
    cluster.sleep = lambda seconds: (offered.update({"nvidia.com/gpu": "1"}), sleep(seconds))
    gpu_pods.main({"w1": {"gpus": 2, "checks": {"cuda": pod_check("cuda", {})}}}, ["cuda"])
    result = json.loads(cluster.results.read_text())["w1"]["cuda"]
    assert (result["state"], result["reason"]) == ("failed", "the device plugin offers 1 of its 2 GPUs")


@pytest.mark.parametrize(("runtime", "named"), [("containerd://2.1.9", "nvidia"), ("docker://26.1.5", None)])
def test_a_pod_names_the_runtime_class_except_on_docker(runtime, named):
    status = {"allocatable": {"nvidia.com/gpu": "1"}, "nodeInfo": {"containerRuntimeVersion": runtime}}
    pod = gpu_pods._pod("cuda", 0, pod_check("cuda", {}), {"metadata": {"name": "g1"}, "status": status}, True)
    assert pod["spec"].get("runtimeClassName") == named
