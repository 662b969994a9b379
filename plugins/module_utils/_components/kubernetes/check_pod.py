"""A short-lived pod from whose network a node is checked.

It is a static pod of the pause image. So it needs no credentials and no further image, and heeds no taint or cordon.
"""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Callable

from ..._contract.errors import ProvisionError
from ..._contract.wire import Json
from ..._operations.node import own_node
from ..._system.commands import retry
from ..._system.kubectl import as_node
from ..._system.machine import Machine
from ..._system.system import System
from ..runtime.settings import PAUSE_NOTE
from .dns import kubelet_setting

CHECK_SECONDS = 90  # for the pod to start, and again for its answers
LONGEST_PAUSE = 0.2  # between two looks at the pod, which comes and goes within seconds
CHECK_POD = "gpudeck-network-check"
MARKER = "IS_NETWORK_CHECK"  # a variable by which the pod's process is found


@contextlib.contextmanager
def check_pod_network(machine: Machine, other_pods: int) -> Iterator[Callable[[Callable[[], None]], None]]:
    """Run the pod, and give a function that makes a call from within its network, or else from the host's."""
    with _namespace_of_new_pod(machine, other_pods) as namespace, ThreadPoolExecutor(1) as thread:
        if namespace:
            thread.submit(_enter, namespace).result()
        yield lambda call: thread.submit(call).result()


@contextlib.contextmanager
def _namespace_of_new_pod(machine: Machine, other_pods: int) -> Iterator[Path | None]:
    """There is none where the kubelet runs no static pods, or is so full that it would evict a pod for this one."""
    folder, image = kubelet_setting(machine, "staticPodPath"), machine.note(PAUSE_NOTE)
    node = retry(lambda: own_node(machine), 60, "The API server did not answer")
    room = int(node["status"]["allocatable"]["pods"].replace("k", "000"))  # Kubernetes writes 1000 as 1k
    if not folder or not image or other_pods >= room:
        yield None
        return
    manifest = machine.path(folder) / f"{CHECK_POD}.json"
    manifest.parent.mkdir(parents=True, exist_ok=True)
    manifest.write_text(json.dumps(_check_pod(image)))
    try:
        yield _await_check_pod(machine)
    finally:
        manifest.unlink()
    # A template that waits for all pods would fail if this one vanished meanwhile.
    name = node["metadata"]["name"]
    retry(lambda: _remove_from_api(machine, name), CHECK_SECONDS, f"The pod {CHECK_POD} did not end", LONGEST_PAUSE)


def _check_pod(image: str) -> Json:
    """A pod that even the restricted Pod Security Standard admits."""
    security = {
        "runAsNonRoot": True,
        "runAsUser": 65535,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    container = {"name": "pause", "image": image, "env": [{"name": MARKER, "value": "1"}], "securityContext": security}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": CHECK_POD, "namespace": "kube-system"},
        "spec": {"containers": [container], "terminationGracePeriodSeconds": 1},
    }


def _await_check_pod(system: System) -> Path:
    """Wait until the pod runs, and return its network namespace."""

    def require_running() -> Path:
        if not (namespace := _namespace_of_check_pod(system)):
            raise ProvisionError("the kubelet has not started it")
        return namespace

    try:
        return retry(require_running, CHECK_SECONDS, "", LONGEST_PAUSE)
    except ProvisionError as error:
        log = system.output("journalctl", "-u", "kubelet", "-n", "200", "-o", "cat", "--no-pager") or ""
        errors = [line for line in log.splitlines() if line.startswith("E") and CHECK_POD in line and "sandbox" in line]
        cause = _innermost_cause(errors[-1]) if errors else error
        raise ProvisionError(f"A pod on this node got no network within {CHECK_SECONDS} s: {cause}") from None


def _namespace_of_check_pod(system: System) -> Path | None:
    for process in system.path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):  # it has ended
            if (process / "comm").read_bytes() == b"pause\n" and MARKER.encode() in (process / "environ").read_bytes():
                return process / "ns/net"
    return None


def _innermost_cause(kubelets_line: str) -> str:
    """What the runtime or the network's plugin said, without the kubelet's layers of quotes."""
    error = kubelets_line.partition("err=")[2].rpartition("desc = ")[2].partition('" pod="')[0]
    return re.sub(r"for sandbox [0-9a-f]{64}", "for the pod", re.sub(r'\\*"', "", error))[:600]


def _remove_from_api(system: System, node: str) -> None:
    """Raise while the API server lists the pod. Delete it there once it has ended, as the kubelet is slow to."""
    kubectl, pods = as_node(system), "/api/v1/namespaces/kube-system/pods"
    if kubectl.get(f"{pods}?fieldSelector=spec.nodeName={node},metadata.name={CHECK_POD}-{node}")["items"]:
        if not _namespace_of_check_pod(system):
            kubectl.run("delete", "--raw", f"{pods}/{CHECK_POD}-{node}?gracePeriodSeconds=0")
        raise ProvisionError("the API server still lists it")


def _enter(namespace: Path) -> None:
    """Move the calling thread into a network namespace, for the rest of its life."""
    with namespace.open() as file:
        if ctypes.CDLL(None, use_errno=True).setns(file.fileno(), 0):
            raise ProvisionError(f"The pod's network cannot be entered: {os.strerror(ctypes.get_errno())}")
