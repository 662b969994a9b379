"""Saying why a pod is not Ready, and whether waiting for it is of any use."""

from __future__ import annotations

import contextlib
import re

from ..._contract.errors import Incurable, ProvisionError
from ..._contract.wire import Json
from ..._system.kubectl import Kubectl

CRASHES = 5  # a pod may crash a few times while what it needs is still starting
CRASH_SECONDS = 45  # a pod's count of crashes includes earlier boots, so it gets this long to start in this one
_NO_SUCH_IMAGE = r"InvalidImageName|ErrImageNeverPull|(ErrImagePull|ImagePullBackOff).*(not found|manifest unknown)"


def require_progress(kubectl: Kubectl, pods: list[Json]) -> None:
    """End the wait for one of these pods if every one of them lacks its image, or keeps crashing."""
    if pods and all(map(_is_stuck, pods)):
        is_crashing = any(map(_is_crashing, container_statuses(pods[0])))
        raise Incurable(why_not_ready(kubectl, pods[0]), grace=CRASH_SECONDS if is_crashing else 0)


def why_not_ready(kubectl: Kubectl, pod: Json) -> str:
    """What a pod's status and its latest warning say."""
    name, namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]
    reasons = [_waits_for(container) for container in container_statuses(pod)]
    with contextlib.suppress(ProvisionError):  # a kubelet may not read events
        selector = f"type=Warning,involvedObject.name={name}"
        events = kubectl.get(f"/api/v1/namespaces/{namespace}/events?fieldSelector={selector}")["items"]
        reasons += [event["message"] for event in events[-1:]]
    said = "; ".join(filter(None, reasons)) or pod["status"].get("phase", "Pending")
    return f"{namespace}/{name}: {said}. See `kubectl -n {namespace} describe pod {name}`, and its log."


def _is_stuck(pod: Json) -> bool:
    return any(
        re.match(_NO_SUCH_IMAGE, _waits_for(container))
        or (_is_crashing(container) and container["restartCount"] >= CRASHES)
        for container in container_statuses(pod)
    )


def _is_crashing(container: Json) -> bool:
    return _waits_for(container).startswith("CrashLoopBackOff")


def container_statuses(pod: Json) -> list[Json]:
    """The status of each of a pod's containers, beginning with the init containers."""
    return [*pod["status"].get("initContainerStatuses", []), *pod["status"].get("containerStatuses", [])]


def _waits_for(container: Json) -> str:
    waiting = container.get("state", {}).get("waiting", {})
    return ": ".join(waiting[key] for key in ("reason", "message") if key in waiting)
