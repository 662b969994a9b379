"""Putting the hosts that take a change into batches."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Sequence

from ...module_utils._contract.ledger import UNVERIFIED
from ...module_utils._contract.nodes import CONTROL_PLANE
from .budget import amount
from .goal import Goal, Host
from .plan import Plan


def was_provisioned(host: Host, *, is_cluster: bool) -> bool:
    """Whether a change could disturb what runs on a host. In a cluster, that holds only for a node."""
    forecast = host.facts.get("templates")
    return host.joined or (not is_cluster and bool(host.facts.get("components") or (forecast and forecast["known"])))


def is_live_control_plane(host: Host) -> bool:
    """Whether a host runs an API server. Without a cluster, a role says nothing of that."""
    return host.role == CONTROL_PLANE and host.joined


def batches_of(goal: Goal, plan: Plan, hosts: list[Host], down: Collection[str]) -> list[list[Host]]:
    """Cut the hosts that take a change into batches, in their order.

    The workers that are `down` go first, as their return makes room for the others, and the control planes go last.
    In an upgrade the control planes come before all, and the sizes begin anew with the workers. The first size
    repeats until each kind of work has had a canary.
    """
    sizes = [amount(size, len(hosts)) for size in goal.spec.get("rollout", {}).get("batches", [])]
    once = {template["name"] for template in goal.templates if template["oncePerCluster"]}
    planes = [host for host in hosts if is_live_control_plane(host)] if plan.upgrades_control_planes else []
    ahead = {*down, *(host.name for host in planes)}
    rest = sorted((host for host in hosts if host.name not in ahead), key=lambda host: _rank(host, plan, once))
    planes.sort(key=lambda host: host.name != plan.first_to_upgrade)
    canaries = _canaries(rest, plan, once)
    rest.sort(key=lambda host: host.name not in canaries)
    with_canaries = [*sizes[:1] * ((len(canaries) - 1) // sizes[0]), *sizes] if sizes else []
    batches = [*_cut(planes, sizes), [host for host in hosts if host.name in down], *_cut(rest, with_canaries)]
    return [batch for batch in batches if batch]


def with_few_held(batches: list[list[Host]], held: Collection[str], room: int) -> list[list[Host]]:
    """Cut the batches further, so that each has only `room` of the workers in `held`, or one such control plane.

    All the nodes of a batch wait at the gate together, and take no pods meanwhile.
    """
    smaller: list[list[Host]] = []
    for batch in batches:
        smaller.append([])
        taken = 0
        for host in batch:
            needs = 0
            if host.name in held:
                needs = max(room, 1) if is_live_control_plane(host) else 1
            if taken and needs and taken + needs > room:
                smaller.append([])
                taken = 0
            smaller[-1].append(host)
            taken += needs
    return smaller


def _rank(host: Host, plan: Plan, once_per_cluster: set[str]) -> tuple[bool, bool, int]:
    """A host's sort key: workers first, of those the ones that a rollout has left unproven, then the busiest."""
    due = [row for name, row in host.due_templates.items() if name not in once_per_cluster]
    is_unproven = host.note(UNVERIFIED) or any(row["reason"] in ("failedBefore", "interrupted") for row in due)
    return host.role == CONTROL_PLANE, not is_unproven, -len(due) - len(plan.steps.get(host.name, {}))


def _canaries(hosts: list[Host], plan: Plan, once_per_cluster: set[str]) -> set[str]:
    """The hosts that go first: the first of all, and each of its role that has work which none before it has.

    Without the latter, a change to one type of hosts would have no canary.
    """
    canaries: set[str] = set()
    covered: set[object] = set()
    for host in (each for each in hosts if each.role == hosts[0].role):
        steps = {(host.type, name) for name in plan.steps.get(host.name, {})}
        work = {*steps, *host.due_templates} - once_per_cluster
        if not canaries or not work <= covered:
            canaries.add(host.name)
            covered |= work
    return canaries


def _cut(hosts: list[Host], sizes: Sequence[int]) -> list[list[Host]]:
    """Cut hosts into batches of these sizes, of which the last repeats. Without sizes there is one batch.

    With sizes, no batch has two live control planes.
    """
    if not sizes:
        return [hosts]
    batches: list[list[Host]] = []
    next_sizes, room = itertools.chain(sizes, itertools.repeat(sizes[-1])), 0
    for host in hosts:
        if not room or (is_live_control_plane(host) and any(map(is_live_control_plane, batches[-1]))):
            batches.append([])
            room = next(next_sizes)
        batches[-1].append(host)
        room -= 1
    return batches
