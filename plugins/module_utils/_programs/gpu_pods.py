"""Running the pods of the active checks, from a control plane. The controller judges what they print.

This file is also the text of a script: the controller appends a call of `main` to it. So it imports nothing of ours.
"""

from __future__ import annotations

import json
import subprocess
import sys
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal, TypedDict

RESULTS = "/run/gpudeck-checks.json"  # has a `PodResult` for each node and check
NAMESPACE, LABEL = "kube-system", "provision.gpudeck/check"
GPU = "nvidia.com/gpu"
GPU_RESOURCES = (GPU, "nvidia.com/mig-")  # how their names begin. NVIDIA's network cards have that domain too
OFFER_SECONDS = 180  # for a device plugin that has only just been installed or restarted
STUCK_SECONDS = 120  # for a pod that cannot be scheduled, or whose image cannot be pulled
LOG_BYTES = 256 << 10
PAUSE_SECONDS = 2
_SLOW_STARTS = ("ContainerCreating", "PodInitializing")

Object = dict[str, Any]
# Why a check has no output. "busy": others use the GPUs. "unsuited": it is not for such a node. "unrun": its pod lacks
# an image or a control plane, which is no fault of the node. "failed": that may be.
Obstacle = Literal["busy", "unsuited", "unrun", "failed"]


class PodCheck(TypedDict):
    """One active check, as it is to run on one node."""

    image: str
    script: str  # for `sh`, which finds their number in $GPUS. Without one, each GPU gets a container of the image
    isPrivileged: bool  # it gets the capability SYS_ADMIN
    seconds: int


class NodeChecks(TypedDict):
    """All that is to run on one node."""

    gpus: int  # that nvidia-smi lists
    checks: dict[str, PodCheck]  # by name


class PodResult(TypedDict):
    """What has become of one check on one node."""

    state: Literal["ended"] | Obstacle
    reason: str  # unless it has ended
    statuses: list[int]  # the exit status of each container
    logs: list[str]  # the output of each


class KubectlFailure(Exception):
    """kubectl has failed several times in a row."""


def without_output(state: Obstacle, reason: str) -> PodResult:
    """The result of a check whose pod has not run to its end."""
    return {"state": state, "reason": reason, "statuses": [], "logs": []}


def main(wanted: Mapping[str, NodeChecks], order: list[str]) -> None:
    """Run one check after another, each on all of its nodes at once, and write `RESULTS`."""
    Path(RESULTS).unlink(missing_ok=True)
    results: dict[str, dict[str, PodResult]] = {node: {} for node in wanted}
    try:
        _delete_pods()  # of a run that was killed
        nodes = _nodes_once_they_offer_gpus(wanted)
        for name in order:
            checks = {node: each["checks"][name] for node, each in wanted.items() if name in each["checks"]}
            users = _users_of_gpus() if checks else {}
            obstacles = {node: _obstacle(nodes.get(node), wanted[node]["gpus"], users.get(node)) for node in checks}
            ended = _run_pods(name, {node: checks[node] for node in checks if not obstacles[node]}, nodes)
            if overtaken := [node for node, result in ended.items() if result["state"] == "busy"]:
                nodes = _nodes_once_they_offer_gpus({})  # the device plugin may have withdrawn a GPU instead
                obstacles |= {node: _obstacle(nodes.get(node), wanted[node]["gpus"], None) for node in overtaken}
            for node, obstacle in obstacles.items():
                results[node][name] = obstacle or ended[node]
    except KubectlFailure as failure:
        sys.exit(str(failure))
    Path(RESULTS).write_text(json.dumps(results), encoding="utf-8")


def _nodes_once_they_offer_gpus(wanted: Mapping[str, NodeChecks]) -> dict[str, Object]:
    deadline = time.monotonic() + OFFER_SECONDS
    while True:
        nodes = {node["metadata"]["name"]: node for node in _list("/api/v1/nodes")}
        obstacles = (_obstacle(nodes[name], each["gpus"], None) for name, each in wanted.items() if name in nodes)
        if not any(each and each["state"] == "failed" for each in obstacles) or time.monotonic() > deadline:
            return nodes
        time.sleep(PAUSE_SECONDS)


def _allocatable(node: Object) -> dict[str, int]:
    """The kinds of GPU that a node offers, with their numbers. The API writes 1000 as `1k`."""
    named = node["status"].get("allocatable", {}).items()
    return {name: int(count.replace("k", "000")) for name, count in named if _are_gpus(name, count)}


def _are_gpus(resource: str, count: str) -> bool:
    return resource.startswith(GPU_RESOURCES) and count != "0"


def _obstacle(node: Object | None, gpus: int, user: str | None) -> PodResult | None:
    """Why no pod is started on a node, if there is a reason."""
    if not node:
        return without_output("failed", "the cluster has no node of this host")
    offered = _allocatable(node)
    if offered.keys() - {GPU}:
        return without_output("unsuited", f"its GPUs are offered as {', '.join(sorted(offered))}")
    if not offered and any(each["key"].endswith("/control-plane") for each in node["spec"].get("taints", [])):
        return without_output("unsuited", "it is a dedicated control plane, on which no device plugin runs")
    if offered.get(GPU, 0) < gpus:
        return without_output("failed", f"the device plugin offers {offered.get(GPU, 0)} of its {gpus} GPUs")
    if offered[GPU] > gpus:
        return without_output("unsuited", f"its {gpus} GPUs are offered as {offered[GPU]} parts")
    return without_output("busy", f"the node is not idle: the pod {user} has a GPU") if user else None


def _users_of_gpus() -> dict[str, str]:
    """For each node that has any, one pod that holds a GPU."""
    users = {}
    for pod in _list("/api/v1/pods?fieldSelector=status.phase!=Succeeded,status.phase!=Failed"):
        spec, metadata = pod["spec"], pod["metadata"]
        containers = [*spec["containers"], *spec.get("initContainers", [])]
        limits = [each for one in containers for each in one.get("resources", {}).get("limits", {}).items()]
        if spec.get("resourceClaims") or any(_are_gpus(*limit) for limit in limits):
            users[spec.get("nodeName", "")] = f"{metadata['namespace']}/{metadata['name']}"
    return users


def _run_pods(name: str, checks: Mapping[str, PodCheck], nodes: Mapping[str, Object]) -> dict[str, PodResult]:
    """Run one check's pod on each of these nodes, and return their results."""
    if not checks:
        return {}
    print(f"{name}: running on {len(checks)} node{'s' if len(checks) > 1 else ''}")
    has_class = any(each["metadata"]["name"] == "nvidia" for each in _list("/apis/node.k8s.io/v1/runtimeclasses"))
    pods = [_pod(name, place, check, nodes[node], has_class) for place, (node, check) in enumerate(checks.items())]
    node_of = {pod["metadata"]["name"]: node for pod, node in zip(pods, checks)}
    results: dict[str, PodResult] = {}
    try:
        _kubectl("apply", "--server-side", "--filename=-", stdin="\n".join(map(json.dumps, pods)))
        began, stuck_since = time.monotonic(), dict[str, float]()
        while waiting := {pod: node for pod, node in node_of.items() if node not in results}:
            time.sleep(PAUSE_SECONDS)
            listed = _list(f"/api/v1/namespaces/{NAMESPACE}/pods?labelSelector={LABEL}")
            live, now = {pod["metadata"]["name"]: pod for pod in listed}, time.monotonic()
            for pod, node in waiting.items():
                trouble = _trouble(live[pod]) if pod in live else None
                stuck_since[pod] = stuck_since.get(pod, now) if trouble else now
                if pod not in live:
                    results[node] = without_output("failed", "somebody has deleted its pod")
                elif trouble and (now - stuck_since[pod] > STUCK_SECONDS or now - began > checks[node]["seconds"]):
                    results[node] = trouble
                elif now - began > checks[node]["seconds"] and not _has_ended(live[pod]):
                    results[node] = without_output("failed", f"it did not end within {checks[node]['seconds']} s")
            ended = {node: live[pod] for pod, node in waiting.items() if pod in live and _has_ended(live[pod])}
            with ThreadPoolExecutor(8) as pool:
                results.update(zip(ended, pool.map(_result_of, ended.values())))
    finally:
        _delete_pods()
    return results


def _pod(name: str, place: int, check: PodCheck, node: Object, has_runtime_class: bool) -> Object:
    """A pod that takes all of a node's GPUs, so that no workload can start beside it. It goes through the scheduler."""
    gpus = _allocatable(node)[GPU]
    container: Object = {"name": name, "image": check["image"], "resources": {"limits": {GPU: gpus}}}
    if check["script"]:
        container["command"] = ["sh", "-c", check["script"]]
        container["env"] = [{"name": "GPUS", "value": str(gpus)}]
        container["volumeMounts"] = [{"name": "shared-memory", "mountPath": "/dev/shm"}]
        container["securityContext"] = {"capabilities": {"add": ["SYS_ADMIN"] if check["isPrivileged"] else []}}
    one_each = [{**container, "name": f"{name}-{index}", "resources": {"limits": {GPU: 1}}} for index in range(gpus)]
    only_here = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node["metadata"]["name"]]}]}
    spec = {
        "containers": [container] if check["script"] else one_each,
        "affinity": {
            "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [only_here]}}
        },
        "tolerations": [{"operator": "Exists", "effect": "NoSchedule"}],
        "volumes": [{"name": "shared-memory", "emptyDir": {"medium": "Memory"}}],
        "restartPolicy": "Never",
        "activeDeadlineSeconds": check["seconds"] + STUCK_SECONDS,  # in case this script is killed
        "terminationGracePeriodSeconds": 5,
        "automountServiceAccountToken": False,
    }
    runtime = node["status"].get("nodeInfo", {}).get("containerRuntimeVersion", "")
    if has_runtime_class and not runtime.startswith("docker:"):  # cri-dockerd refuses a pod that names the class
        spec["runtimeClassName"] = "nvidia"
    pod_name = f"gpudeck-{name}-{int(time.time()):x}-{place}"  # one on a dead node may not be gone yet
    metadata = {"name": pod_name, "namespace": NAMESPACE, "labels": {LABEL: name}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def _has_ended(pod: Object) -> bool:
    return pod["status"].get("phase") in ("Succeeded", "Failed")


def _trouble(pod: Object) -> PodResult | None:
    """The result that a pod gets if what keeps it from starting lasts."""
    for condition in pod["status"].get("conditions", []):
        if condition["type"] == "PodScheduled" and condition["status"] == "False":
            if f"Insufficient {GPU}" in condition.get("message", ""):
                return without_output("busy", "the node is not idle: a pod has taken a GPU meanwhile")
            return without_output("failed", f"its pod was not scheduled: {condition.get('message')}")
    for container in pod["status"].get("containerStatuses", []):
        if (waiting := container["state"].get("waiting")) and waiting.get("reason") not in _SLOW_STARTS:
            state: Obstacle = "unrun" if "Image" in waiting.get("reason", "") else "failed"
            return without_output(state, f"its pod did not start: {waiting.get('message') or waiting.get('reason')}")
    return None


def _result_of(pod: Object) -> PodResult:
    """The exit statuses and the output of a pod that has ended."""
    status, result = pod["status"], PodResult(state="ended", reason="", statuses=[], logs=[])
    endings = {each["name"]: each["state"].get("terminated", {}) for each in status.get("containerStatuses", [])}
    if status.get("reason") or not endings:
        return without_output("failed", f"its pod did not run: {status.get('message') or status.get('reason')}")
    for container, ending in endings.items():
        if ending.get("reason") in ("StartError", "ContainerCannotRun"):
            return without_output("failed", f"its container did not start: {ending.get('message')}")
        path = f"/api/v1/namespaces/{NAMESPACE}/pods/{pod['metadata']['name']}/log"
        try:
            result["logs"].append(_kubectl("get", "--raw", f"{path}?container={container}&limitBytes={LOG_BYTES}"))
        except KubectlFailure as failure:
            return without_output("failed", f"its output could not be read: {failure}")
        result["statuses"].append(ending.get("exitCode", 1))
    return result


def _delete_pods() -> None:
    """Delete the checks' pods, and give them a while to let go of the GPUs."""
    path, deadline = f"/api/v1/namespaces/{NAMESPACE}/pods?labelSelector={LABEL}", time.monotonic() + 30
    _kubectl("delete", "--raw", path)
    while _list(path) and time.monotonic() < deadline:
        time.sleep(0.5)


def _list(path: str) -> list[Object]:
    return list(json.loads(_kubectl("get", "--raw", path))["items"])


def _kubectl(*arguments: str, stdin: str = "") -> str:
    """Return kubectl's output. Each call can be repeated, so that a hiccup of the API does not spoil an hour's work."""
    for pause in (1, 4, 10, 0):
        argv = ["kubectl", *arguments, "--request-timeout=60s"]
        done = subprocess.run(argv, input=stdin, capture_output=True, encoding="utf-8", errors="replace", check=False)
        if not done.returncode:
            return done.stdout
        time.sleep(pause)
    raise KubectlFailure(done.stderr.strip())
