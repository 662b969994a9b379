"""Planning a backup, and deciding whether one can be restored on these hosts."""

from __future__ import annotations

import copy
import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ....module_utils._components.kubernetes.backup_archive import FILES, BackupIndex, verify_archive
from ....module_utils._components.kubernetes.backups import BackUpForController
from ....module_utils._components.kubernetes.facts import FACTS, ClusterView
from ....module_utils._components.kubernetes.ports import split_endpoint
from ....module_utils._components.kubernetes.recovery import SHARED_KEYS
from ....module_utils._contract.errors import ProvisionError
from ....module_utils._contract.keys import Key
from ....module_utils._contract.nodes import CONTROL_PLANE, WORKER
from ....module_utils._contract.versions import numbers
from ..._plan.findings import Problem, Refusal
from ..._plan.goal import Goal, Host, names_of
from ..._plan.plan import Plan, Step
from .cluster import CHECK_API, find_leader, is_foreign, view_from
from .network import named_endpoint
from .preflight.question import addresses_of, member_of
from .settings import record_of
from .step_names import BACKUP_STEP, COMPONENT
from .users_settings import etcd_folder

BACKUP_INDEX: Key[str] = Key("backup")  # in `Goal.files`


def stored_settings(goal: Goal, view: ClusterView | None) -> dict[str, str]:
    """The digests of the settings in the cluster's ConfigMaps, as far as they are known."""
    record = record_of(goal, view)
    return ({} if record["isBaselineUnapplied"] else record["baseline"]) | record["stored"]


def plan_backup(goal: Goal, plan: Plan) -> None:
    """Add the step in which a control plane makes the archive."""
    leader = find_leader(goal.control_planes)
    if not leader or not (view := view_from(leader)):
        raise Refusal(None, "No API server answers, so there is nothing to back up.", CHECK_API)
    if not etcd_folder(goal):
        raise Refusal(None, "The cluster's etcd runs elsewhere, and has to be backed up there.")
    plan.leader = leader.name
    operation = BackUpForController(goal.name, stored_settings(goal, view))
    plan.cluster_steps[BACKUP_STEP] = Step(COMPONENT, f"back up the cluster to {goal.backup}", [operation])


def load_backup(goal: Goal) -> None:
    """Verify the archive, refuse one that is not for this Environment, and keep its index in the goal."""
    index = verify_archive(Path(goal.backup))
    if index["environment"] != goal.name:
        raise ProvisionError(
            f"{goal.backup} is a backup of the Environment {index['environment']!r}, not of {goal.name!r}."
        )
    if lacking := [file for file in SHARED_KEYS if f"{FILES}{file}" not in index["members"]]:
        raise ProvisionError(f"The backup lacks {', '.join(lacking)}, so no control plane can be made from it.")
    goal.files[BACKUP_INDEX.name] = json.dumps(index)


def index_of(goal: Goal) -> BackupIndex:
    """The index of the backup that is being restored."""
    index: BackupIndex = json.loads(goal.files[BACKUP_INDEX.name])
    return index


def goal_for_restore(goal: Goal) -> Goal:
    """The goal in which no control plane is in a cluster, whatever is left of it, and the workers are left out."""
    if problems := list(_problems(goal, index_of(goal))):
        raise ProvisionError("\n".join(map(str, problems)))
    restoring = copy.copy(goal)
    restoring.hosts = [
        replace(host, facts=host.facts | {"joined": False})
        if host.role == CONTROL_PLANE
        else replace(host, in_run=False)
        for host in goal.hosts
    ]
    return restoring


def _problems(goal: Goal, index: BackupIndex) -> Iterator[Problem]:
    if absent := [host for host in goal.control_planes if not (host.in_run and FACTS.is_in(host.facts))]:
        cause = f"A restore needs every control plane as root, and lacks {names_of(absent)}."
        yield Problem(None, cause, "Let --limit include them, or take those that are gone out of the inventory.")
        return
    members = [host for host in goal.hosts if host.joined]
    of_others = [host for host in members if FACTS.of(host.facts)["authority"] not in (None, index["authority"])]
    if others := [host for host in members if host in of_others or is_foreign(host)]:
        yield Problem(None, f"{names_of(others)}: in another cluster than the backup's.", "Reset them first.")
        return
    workers = [host for host in members if host.role == WORKER]
    version = index["kubernetesVersion"]
    if ahead := [
        host for host in workers if numbers(host.facts["downloads"].get("kubelet", version))[:2] > numbers(version)[:2]
    ]:
        cause = (
            f"The backup is of Kubernetes {version}, and the kubelet of {names_of(ahead)} is newer, which cannot work."
        )
        yield Problem(None, cause, "Take a later backup, or reset those workers.")
    yield from _problems_of_endpoint(goal, index["endpoint"], workers)


def _has_address(host: Host, address: str) -> bool:
    return address == host.system["address"] or address in (addresses_of(host) or [])


def _problems_of_endpoint(goal: Goal, endpoint: str, workers: list[Host]) -> Iterator[Problem]:
    """The restored API has to be where the backup, the spec and the workers expect it."""
    named, (address, port) = named_endpoint(goal), split_endpoint(endpoint)
    if named and split_endpoint(named) != (address, port):
        cause = f"The spec puts the API at {named}, but the backup and its workers know it at {endpoint}."
        yield Problem(None, cause, f"Give the spec the endpoint {endpoint}.")
    elif not named and not any(_has_address(host, address) for host in goal.control_planes):
        cause = f"The workers know the API at {endpoint}, and no control plane has that address."
        yield Problem(None, cause, f"Give one the address {address}.")
    for host in workers:
        member = member_of(host)
        if member and (known := member["server"]) and (known["host"], known["port"]) != (address, port):
            cause = f"it looks for the API at {known['host']}:{known['port']}, and the backup's is at {endpoint}."
            yield Problem(host.name, cause, "Reset it, and let it join again after the restore.")
