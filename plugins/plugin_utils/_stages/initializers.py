"""A node stays tainted, and its host is not Ready, until all of its types' initializers have succeeded."""

from __future__ import annotations

from functools import cached_property

from ...module_utils._contract.templates import SharedRecord
from ...module_utils._operations.node_patches import ReleaseNodes
from .._ansible.operations import apply_operations
from .._ansible.task import TaskResult
from .._components.registry import CLUSTER
from .._plan.goal import Goal, Host
from .state import RunState
from .task import Task, skipped, with_changes


class Initializers:
    """How far the hosts' initializers have got by now."""

    def __init__(self, run: RunState, goal: Goal) -> None:
        self._run = run
        self._goal = goal
        self._once_per_cluster = {template["name"] for template in goal.templates if template["oncePerCluster"]}

    def unfinished(self, host: Host) -> list[str]:
        """The names of a host's initializers that have not succeeded."""
        names = self._goal.profile(host)["initializers"]
        if not names:
            return []
        rows = self._run.host(host.name).templates
        finished = {name for name, row in rows.items() if row["status"] in ("succeeded", "skipped")}
        return [
            name
            for name in names
            if not (self._has_succeeded_for_cluster(name) if name in self._once_per_cluster else name in finished)
        ]

    def _has_succeeded_for_cluster(self, name: str) -> bool:
        records = self._run.once_per_cluster(name).records
        if records is None:
            if name in self._with_candidates:  # its round is still to come, or has failed
                return False
            records = [self._probed_records[name]] if name in self._probed_records else []
        return all(record["status"] == "succeeded" for record in records)

    @cached_property
    def _with_candidates(self) -> set[str]:
        """The `oncePerCluster` templates that some host in this run may run."""
        return {each.names[0] for each in self._run.rounds if each.candidates}

    @cached_property
    def _probed_records(self) -> dict[str, SharedRecord]:
        return self._run.shared_records


def release_nodes(task: Task) -> TaskResult:
    """Lift the taint of the nodes whose initializers have succeeded. The leader does, as no node may itself."""
    run, goal = task.run, task.run.goal()
    tainted, initializers = run.tainted, Initializers(run, goal)
    ready = [host.name for host in goal.hosts if host.name in tainted and not initializers.unfinished(host)]
    if not ready:
        return skipped()
    nodes = [tainted.pop(name) for name in ready]
    answer = apply_operations(task.remote, task.settings, CLUSTER.name, [ReleaseNodes(nodes)])
    run.tainted = tainted
    return with_changes(answer["changes"])
