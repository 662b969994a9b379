"""What was applied to the cluster, what to ask about it, and the rows that the answers make."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

from ...module_utils._contract.templates import ManifestObject
from ...module_utils._contract.views import ObjectList, ObjectQuery
from ...module_utils._contract.wire import Json
from .._components.registry import CLUSTER
from .._plan.goal import Goal
from .connections import namespaces_agree, selector_matches
from .shapes import RowReference

WorkloadState = Literal["Ready", "Present", "Completed", "NotReady", "Failed", "Missing", "Unknown"]
HEALTHY: tuple[WorkloadState, ...] = ("Ready", "Present", "Completed")
WITH_PODS = ("DaemonSet", "Deployment", "Job", "ReplicaSet", "StatefulSet")


class _Collection(NamedTuple):
    """The objects of one kind in one namespace."""

    api_version: str
    kind: str
    namespace: str


@dataclass(frozen=True)
class Applied:
    """An object that was put in the cluster."""

    object: ManifestObject
    owner: RowReference  # the row that it belongs to
    origin: str  # the name of its template or add-on


def applied(goal: Goal) -> list[Applied]:
    """The objects of the cluster's add-ons, and then those of the templates."""
    environment: RowReference = {"kind": "Environment", "name": goal.name}
    found = [Applied(each, environment, add_on) for add_on, each in CLUSTER.own_objects(goal)]
    for template in goal.templates:
        owner: RowReference = {"kind": "Template", "name": template["name"]}
        found += [Applied(each, owner, template["name"]) for each in template.get("objects") or []]
    return found


def queries(items: list[Applied]) -> list[ObjectQuery]:
    """One query for each kind and namespace, and one for the pods of each namespace that may have some of ours."""
    return [
        {"apiVersion": each.api_version, "kind": each.kind, "namespace": each.namespace, "names": names}
        for each, names in _names_by_collection(items).items()
    ]


def workload_rows(items: list[Applied], answers: list[ObjectList] | None, host: str | None) -> list[Json]:
    """A row for each object, followed by those of its pods.

    `answers` are those that `host` gave to `queries(items)`, or None where no control plane gave any.
    """
    lists = dict(zip(_names_by_collection(items), answers or []))
    rows: dict[tuple[_Collection, str], Json] = {}
    for item in items:
        name, collection, pods = item.object["name"], _collection_of(item), _pods_beside(item)
        answer = lists.get(collection, {"error": "no API server answered"})
        live = next((each for each in answer.get("items", []) if each["metadata"]["name"] == name), None)
        row = _row(live, *_state(live), item.origin, host) if live else _absent_row(item, answer.get("error"), host)
        row["metadata"]["ownerReferences"] = [item.owner]
        rows[collection, name] = row
        if not live or collection.kind not in WITH_PODS:
            continue
        for pod in lists.get(pods, {}).get("items", []):
            if selector_matches(row["spec"].get("selector"), pod) and namespaces_agree(row, pod):
                rows.setdefault((pods, pod["metadata"]["name"]), _row(pod, *_state(pod), item.origin, host))
    return list(rows.values())


def unhealthy(rows: list[Json]) -> list[str]:
    """The names of the workloads that are not as they should be."""
    return [row["metadata"]["name"] for row in rows if row["status"]["state"] not in HEALTHY]


def _collection_of(item: Applied) -> _Collection:
    return _Collection(item.object["apiVersion"], item.object["kind"], item.object.get("namespace") or "default")


def _pods_beside(item: Applied) -> _Collection:
    return _Collection("v1", "Pod", _collection_of(item).namespace)


def _names_by_collection(items: list[Applied]) -> dict[_Collection, list[str]]:
    """The names to ask for in each collection. An empty list asks for all of its objects."""
    names: dict[_Collection, list[str]] = {}
    for item in items:
        names.setdefault(_collection_of(item), []).append(item.object["name"])
    names.update({_pods_beside(item): [] for item in items if item.object["kind"] in WITH_PODS})
    return names


def _absent_row(item: Applied, error: str | None, host: str | None) -> Json:
    """The row of an object that is not in the cluster or, with an `error`, that could not be asked for."""
    metadata = {"name": item.object["name"]}
    if namespace := item.object.get("namespace"):
        metadata["namespace"] = namespace
    absent = {"apiVersion": item.object["apiVersion"], "kind": item.object["kind"], "metadata": metadata}
    return _row(absent, "Missing" if error is None else "Unknown", error, item.origin, host)


def _row(live: Json, state: WorkloadState, detail: str | None, origin: str, host: str | None) -> Json:
    """The row of an object. Only a pod keeps its labels, because pods are what a workload's selector means."""
    kept = ("name", "namespace", "uid", "creationTimestamp", *(["labels"] if live["kind"] == "Pod" else []))
    spec = live["spec"] if live["kind"] in (*WITH_PODS, "Pod", "Service") and "spec" in live else {}
    return {
        "kind": "Workload",
        "host": host,
        "metadata": {key: live["metadata"][key] for key in kept if key in live["metadata"]},
        "spec": {
            **{key: live[key] for key in ("apiVersion", "kind")},
            **{key: spec[key] for key in ("selector", "nodeName") if key in spec},
            "from": origin,
        },
        "status": {"state": state, "detail": detail},
    }


def _state(live: Json) -> tuple[WorkloadState, str | None]:
    """The state of an object of any kind, and a word on it."""
    kind = live["kind"]
    status = live["status"] if isinstance(live.get("status"), dict) else {}
    conditions = {each.get("type"): each for each in status.get("conditions") or [] if isinstance(each, dict)}
    true = {name for name, each in conditions.items() if each.get("status") == "True"}
    if kind == "Job":
        if "Complete" in true:
            return "Completed", None
        return "Failed" if "Failed" in true else "NotReady", None
    if kind == "DaemonSet":
        return _state_by_count(status.get("numberReady", 0), status.get("desiredNumberScheduled", 0))
    if kind in WITH_PODS:
        return _state_by_count(status.get("readyReplicas", 0), live.get("spec", {}).get("replicas", 1))
    if kind == "Pod":
        return _pod_state(status, ready="Ready" in true)
    for name in ("Ready", "Available", "Established"):
        if name in conditions:
            return "Ready" if name in true else "NotReady", conditions[name].get("reason")
    return "Present", None


def _state_by_count(ready: int, wanted: int) -> tuple[WorkloadState, str]:
    return "Ready" if ready >= wanted else "NotReady", f"{ready}/{wanted} ready"


def _pod_state(status: Json, *, ready: bool) -> tuple[WorkloadState, str | None]:
    phase = status.get("phase")
    waits = (each.get("state", {}).get("waiting", {}).get("reason") for each in status.get("containerStatuses", []))
    detail = next(filter(None, waits), phase)
    if phase == "Succeeded":
        return "Completed", detail
    if phase == "Failed":
        return "Failed", detail
    return "Ready" if ready else "NotReady", detail
