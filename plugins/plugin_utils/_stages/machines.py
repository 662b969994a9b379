"""The stages `create`, `delete` and `sweep`, each of which is a whole playbook's work."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from .._ansible.console import Console
from .._ansible.heartbeat import HEARTBEAT_SECONDS, heartbeat
from .._ansible.settings import strongest
from .._ansible.task import TaskResult
from .._cloud import lifecycle
from .._cloud.blueprint import region_of
from .._cloud.identity import Identity
from .._cloud.provider import Deployment, Provider, Work
from .._cloud.registry import PROVIDERS
from .._report.shapes import PlannedStep
from .._report.wording import NOTHING_CHANGED, aligned
from .._spec.load import Environment
from .blueprint import checked_blueprint, lifetime_of, login_for_inventory, look_up_caller
from .cloud_hosts import connect, owner_in, require_cloud
from .environment import read_environment, read_place
from .machine_files import HOLODECK_CACHE, INVENTORY, check_files, remove_files, whose_inventory, write_files
from .output import check_report_paths
from .purpose import require_confirmation
from .task import Task


def create(task: Task) -> TaskResult:
    """Make the machines that the Environment describes, and tell other programs where they are."""
    _begin(task)
    environment = read_environment(task, with_secrets=False, every_type=True)
    require_cloud(environment)
    lifetime, login = lifetime_of(task), login_for_inventory(task, environment)
    blueprint = checked_blueprint(task, environment)
    check_files()
    provider, identity = connect(task, environment)
    blueprint.caller = look_up_caller(task, blueprint)
    title = f"{identity}, in {provider.region}"
    with _working(task, environment, provider, title, "not created") as work:
        deployment = lifecycle.create(provider, identity, blueprint, lifetime, work)
    if work.dry_run:
        task.run.own_summary = [
            f"{title}: {'would be created' if work.changes else 'nothing is missing'}{NOTHING_CHANGED}"
        ]
    else:
        task.run.own_summary = [f"{title}: running", *_table(deployment)]
        if whose := whose_inventory(identity, provider.region):
            task.run.warn(f"{INVENTORY} is replaced. It listed the machines of {whose}, which are left as they are.")
        write_files(environment, login, identity, provider.region, deployment)
        task.run.own_summary += [f"Wrote {INVENTORY} and {HOLODECK_CACHE}."]
    return {"changed": bool(work.changes)}


def delete(task: Task) -> TaskResult:
    """Remove all that `create` has made for the Environment."""
    _begin(task)
    environment = read_place(task)
    require_cloud(environment)
    require_confirmation(task, environment.name, "gpudeck_delete_confirm", "delete these machines with all their data")
    provider, identity = connect(task, environment)
    title = f"{identity}, in {provider.region}"
    with _working(task, environment, provider, title, "not deleted") as work:
        provider.delete(identity, work)
        if not work.changes:
            _warn_of_namesakes(provider, identity, work)
    if not work.dry_run:
        remove_files(identity, provider.region)
    task.run.own_summary = [f"{title}: {_deleted(work) if work.changes else 'nothing to delete'}"]
    return {"changed": bool(work.changes)}


def sweep(task: Task) -> TaskResult:
    """Delete the owner's expired Environments, whatever their names, in the region of this one."""
    _begin(task)
    environment = read_place(task)
    provider = PROVIDERS[require_cloud(environment)](region_of(environment.spec))
    owner = owner_in(task, provider)
    title = f"The Environments of {owner}, in {provider.region}"
    with _working(task, environment, provider, title, "not all that have expired are deleted") as work:
        expired = lifecycle.sweep(provider, owner, work)
    for identity in () if work.dry_run else expired:
        remove_files(identity, provider.region)
    task.run.own_summary = [f"{title}: {len(expired)} expired", *(f"{each}: {_deleted(work)}" for each in expired)]
    return {"changed": bool(work.changes)}


def _warn_of_namesakes(provider: Provider, identity: Identity, work: Work) -> None:
    """Where `delete` has found nothing, the user may have meant another run id, owner or region."""
    for other in sorted({each.identity for each in provider.resources(identity.owner)}):
        if other.name == identity.name:
            work.warn(f"{other} is still there. To delete it, give the gpudeck_run_id that create was given.")
    if whose := whose_inventory(identity, provider.region):
        work.warn(f"{INVENTORY} lists the machines of {whose}, which are left as they are.")


def _begin(task: Task) -> None:
    task.run.begin()
    check_report_paths(task)


@contextlib.contextmanager
def _working(task: Task, environment: Environment, provider: Provider, title: str, failure: str) -> Iterator[Work]:
    """Show the body's changes as they begin. Until it has succeeded, the run's summary tells of a failure."""
    run, console = task.run, Console(provider.region, (), task.ansible.no_log)
    mode = strongest(environment.dry_run, task.settings.dry_run)
    work = Work(dry_run=bool(mode), tell=lambda text: console.note(None, text), warn=run.warn)
    run.own_summary = [f"{title}: {failure}"]
    with heartbeat(console, "waiting for the cloud", silent_for=HEARTBEAT_SECONDS):
        yield work
    if mode:
        steps: list[PlannedStep] = [
            {
                "component": "machines",
                "summary": each,
                "reboots": False,
                "drains": False,
                "restarts": [],
            }
            for each in work.changes
        ]
        run.dry_run = {"mode": mode, "clusterSteps": steps, "untried": []}


def _deleted(work: Work) -> str:
    return f"would be deleted{NOTHING_CHANGED}" if work.dry_run else "deleted"


def _table(deployment: Deployment) -> list[str]:
    rows = [[each.name, each.id, each.type, each.zone, each.address] for each in deployment.machines]
    balancer = [f"The load balancer: {deployment.balancer}"] if deployment.balancer else []
    return [*aligned([["HOST", "ID", "TYPE", "ZONE", "ADDRESS"], *rows]), *balancer]
