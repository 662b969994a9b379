"""Gathering everything that a first run downloads, and listing what only a mirror can supply."""

from __future__ import annotations

from pathlib import Path

from ...module_utils._contract.errors import ProvisionError
from ...module_utils._contract.nodes import CONTROL_PLANE
from ...module_utils._operations.operation import Operation
from ...module_utils._operations.packages import InstallPackages
from ...module_utils._system.files import write_atomically
from ...module_utils._system.os_facts import ARCHITECTURES
from .._ansible.console import printable
from .._ansible.task import TaskResult, show
from .._checks.pods import active_among, pod_check
from .._components.bare_host import bare_facts
from .._components.defaults import DEFAULTS
from .._components.environment import goal_of
from .._components.helm import helm_download
from .._components.planner import plan_components
from .._components.registry import CLUSTER
from .._fetch.downloads import Downloads
from .._fetch.scripts import gather_scripts
from .._plan.distributions import DISTRIBUTIONS
from .._plan.goal import Goal, Host, Lookups
from .._plan.plan import Plan, Step
from .._report.wording import NOTHING_CHANGED
from .._spec.public import public_url
from .environment import read_environment
from .gpu_checks import asked_active_checks
from .task import Task

USUAL_SYSTEMS = ["debian 12", "debian 13", "ubuntu 22.04", "ubuntu 24.04", "ubuntu 26.04"]


def bundle(task: Task) -> TaskResult:
    """Fill the folder `gpudeck_bundle` for a first run on each system, with each of the Environment's types."""
    task.run.begin()
    settings = task.settings
    if not settings.bundle:
        raise ProvisionError("gpudeck_bundle is not set. Name the folder to fill: -e gpudeck_bundle=FOLDER")
    environment = read_environment(task, with_secrets=False, every_type=True)  # a download asks for its own
    goal, systems = goal_of(environment), _systems(task)
    if settings.dry_run:
        task.run.own_summary = [printable(f"{environment.name}: not bundled{NOTHING_CHANGED}")]
        return {"skipped": True, "msg": "A dry run downloads nothing."}
    fetcher = task.fetcher(goal.spec, from_bundle=False)
    templates, warnings = gather_scripts(environment, task.run.store, fetcher, settings.secrets, strict=settings.strict)
    goal.lookups = downloads = Downloads(fetcher, goal.spec, settings.ca_bundle)
    if any(template["format"] == "helm" for template in templates):
        downloads.fetch(helm_download(goal, _architecture(goal)), warnings)
    operations = _fetch_for_first_runs(goal, systems, downloads, warnings)
    packages = [line for system, each in operations.items() for line in package_lines(system, each)]
    images = sorted({*_images(operations[systems[0]], downloads, warnings), *_images_of_checks(task, goal)})
    task.run.warn(*warnings)
    changes = [
        fetcher.save_bundle(settings.bundle, DEFAULTS),
        _write_list(settings.bundle / "packages.txt", packages),
        _write_list(settings.bundle / "images.txt", images),
    ]
    task.run.own_summary = [printable(f"{environment.name}: bundled in {settings.bundle}")]
    return {"changed": any(changes)}


def first_run(goal: Goal, system: str, host_type: str, warnings: list[str]) -> list[Operation]:
    """The operations for a bare control plane of this system and type, with the hardware that needs the most."""
    host = Host(system, CONTROL_PLANE, [], in_run=True, type=host_type)
    goal.hosts = [host]
    host.facts = bare_facts(goal.for_host(host), system, _architecture(goal))
    plan = plan_components(goal)
    _raise_any_problem(plan)
    warnings += plan.warnings
    return plan.operations()


def package_lines(system: str, operations: list[Operation]) -> list[str]:
    """The lines of packages.txt. Each has, between tabs, the system, the repository, the package and its pin."""
    lines = []
    for operation in operations:
        if not isinstance(operation, InstallPackages):
            continue
        vendor = operation.sources.get("vendor")
        repository = public_url(vendor["url"]) if vendor else "distribution"
        for name in (*operation.names, *operation.also):
            pin = (operation.pin or operation.default) if name in operation.names else None
            lines.append("\t".join([system, repository, name, pin or ""]).strip())
    return list(dict.fromkeys(lines))


def _architecture(goal: Goal) -> str:
    written = CLUSTER.bundle_architecture(goal.spec).lower()
    return ARCHITECTURES.get(written, written)


def _systems(task: Task) -> list[str]:
    given = task.variable("gpudeck_bundle_systems") or USUAL_SYSTEMS
    names = given.split(",") if isinstance(given, str) else given
    systems = [" ".join(str(name).lower().split()) for name in names]
    if unknown := [system for system in systems if system not in DISTRIBUTIONS]:
        raise ProvisionError(f"gpudeck_bundle_systems: {unknown[0]} is none of {', '.join(DISTRIBUTIONS)}.")
    return systems


def _fetch_for_first_runs(
    goal: Goal, systems: list[str], downloads: Downloads, warnings: list[str]
) -> dict[str, list[Operation]]:
    """Plan a first run for each system and type, and fetch their downloads. Return each system's operations."""
    steps = {}
    for system in systems:
        operations = [each for host_type in goal.profiles for each in first_run(goal, system, host_type, warnings)]
        steps[system] = Step("bundle", f"provision {system}", operations)
    together = Plan(cluster_steps=steps, warnings=warnings)
    downloads.resolve(together)
    _raise_any_problem(together)
    return {system: step.operations for system, step in steps.items()}


def _raise_any_problem(plan: Plan) -> None:
    if plan.problems:
        raise ProvisionError("\n".join(map(str, plan.problems)))


def _images(operations: list[Operation], lookups: Lookups, warnings: list[str]) -> list[str]:
    named = [image for operation in operations for image in operation.images()]
    return sorted({*named, *CLUSTER.own_images(operations, lookups, warnings)})


def _images_of_checks(task: Task, goal: Goal) -> list[str]:
    """The images of the active checks that any type has, or that `gpudeck_active_checks` names."""
    asked, images = asked_active_checks(task), []
    for profile in goal.profiles.values():
        settings = (goal.spec | profile["blocks"]).get("checks", {})
        images += [pod_check(name, settings)["image"] for name in active_among([*asked, *settings.get("active", [])])]
    return images


def _write_list(path: Path, lines: list[str]) -> bool:
    """Write one of the lists of what to mirror, and return whether it has changed."""
    text = "".join(f"{line}\n" for line in lines).encode()
    changed = not path.exists() or path.read_bytes() != text
    if changed:
        write_atomically(path, text, 0o644)
    show(f"{path} lists {len(lines)} {path.stem} to mirror.")
    return changed
