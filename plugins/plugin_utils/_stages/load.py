"""The first stage: read the Environment, fetch and verify its scripts, and check it against the inventory."""

from __future__ import annotations

from ...module_utils._contract.errors import ProvisionError
from ...module_utils._contract.phases import PHASES
from ...module_utils._contract.templates import Template
from ...module_utils._templates.decisions import type_group
from .._ansible.settings import read_flag, strongest
from .._ansible.task import TaskResult
from .._components.defaults import defaults_of
from .._components.environment import block_of, goal_of
from .._components.registry import CLUSTER, COMPONENTS
from .._fetch.bundle import INDEX, Bundle
from .._fetch.scripts import gather_scripts
from .._plan.goal import Goal
from .._spec.load import Environment
from .._spec.problems import SpecError
from .._templates.artifacts import DEFAULT_FOLDER, require_writable
from .._templates.once_per_cluster import candidates
from .cloud_hosts import balancer_of, check_hosts_against_cloud
from .environment import given_digest, read_environment
from .inventory import has_inventory, inventory_hosts, is_grouped, named_dry_runs
from .output import check_report_paths
from .purpose import prepare_for_purpose, purpose_of, require_confirmation
from .slicing import is_slice, refuse_slice
from .state import Viewer
from .task import Task
from .until import set_end
from .workflow import join_workflow


def validate(task: Task) -> TaskResult:
    """Read and check the Environment and all of its types, without hosts and without the network."""
    task.run.begin()
    check_report_paths(task)
    goal_of(read_environment(task, with_secrets=False, every_type=True))
    return {}


def load(task: Task, role: str | None, playbook: str, *, read_only: bool = False) -> TaskResult:
    """Begin a run, and give it its goal. `role` is the one that runs alone, if any.

    The result's `outside` has the hosts outside --limit that are to be probed; `probe.further_hosts` may add others.
    A run that is `read_only` goes on without a script that cannot be fetched.
    """
    run, role, reset = task.run, role or None, playbook == "reset"
    run.begin()
    run.role, run.resets = role, reset
    check_report_paths(task)
    no_inventory = not role and not has_inventory(task)
    if no_inventory and task.variable("gpudeck_spec"):
        raise ProvisionError("There are no hosts. Name an inventory with -i.")
    purpose = purpose_of(task, playbook)
    has_templates = playbook not in ("reset", "verify") and purpose not in ("begin maintenance", "back up")
    example = no_inventory and playbook in ("site", "verify")
    environment = read_environment(task, role, with_secrets=has_templates, example=example)
    goal = goal_of(environment)
    goal.purpose = purpose
    goal.has_gate = not role and purpose != "restore"
    goal.mends = read_flag(task.ansible, "gpudeck_mend")
    _add_hosts(task, goal, environment, role)
    prepare_for_purpose(task, goal)
    is_site = playbook == "site" and not read_only and not role
    goal.is_slice = is_site and is_slice(task)
    if reset:
        require_confirmation(task, goal.name, "gpudeck_reset_confirm", "reset these hosts")
    elif has_templates:
        if role:
            _drop_other_components(goal, role)
        inventory_problems = () if goal.is_slice else CLUSTER.inventory_problems(goal)
        if problems := [environment.problem(field, message) for field, message in inventory_problems]:
            raise SpecError(problems)
        goal.templates = _gather_templates(task, environment, role, read_only)
        if not read_only and (task.settings.artifacts or any(each.get("collect") for each in goal.templates)):
            require_writable(task.settings.artifacts or DEFAULT_FOLDER)
        if (bundle := task.settings.bundle) and (bundle / INDEX).exists():  # or else its first download says so
            goal.bundled_defaults = defaults_of(Bundle(bundle))
    if is_site:
        set_end(task, goal)
        join_workflow(task, goal)
    elif is_slice(task):
        refuse_slice(goal)
    run.save_goal(goal, given_digest(task, role))
    essential, others = _hosts_to_probe(goal, reset)
    outside = {host.name for host in goal.hosts if not host.in_run}
    others = [name for name in others if name in outside]
    run.essential_hosts, run.further_hosts = essential, others
    return {"outside": [*(name for name in essential if name in outside), *others[:1]]}


def load_for_viewer(task: Task, viewer: Viewer) -> TaskResult:
    """Begin a run that only reads hosts."""
    try:
        return load(task, None, "verify" if viewer == "verify" else "site", read_only=True)
    finally:
        task.run.viewer = viewer  # only now, since loading begins a new run


def _add_hosts(task: Task, goal: Goal, environment: Environment, role: str | None) -> None:
    """Give the goal the inventory's hosts, each with its type, and the run what those hosts ask for."""
    run = task.run
    goal.hosts, goal.grouped = inventory_hosts(task, role), is_grouped(task)
    goal.balancer = balancer_of(task)
    check_hosts_against_cloud(task, environment)
    run.hosts_in_run = [host.name for host in goal.hosts if host.in_run]
    run.dry_run_mode = strongest(environment.dry_run, *named_dry_runs(task))
    for host in goal.hosts:
        host.type = environment.host_types.get(host.name, "")
        if types := goal.profile(host)["types"]:
            host.groups += map(type_group, types)
            run.host(host.name).types = types


def _drop_other_components(goal: Goal, role: str) -> None:
    """A role installs only its own component, although `gpudeck_overrides` may serve several roles."""
    for component in COMPONENTS:
        if component.name != role:
            block_of(goal.spec, component).update(install=False, version=None)


def _gather_templates(task: Task, environment: Environment, role: str | None, read_only: bool) -> list[Template]:
    """The templates that this run is for, with their scripts fetched and verified."""
    settings, fetcher = task.settings, task.fetcher(environment.spec)
    errors: list[str] | None = [] if read_only else None
    templates, warnings = gather_scripts(
        environment, task.run.store, fetcher, settings.secrets, strict=settings.strict, errors=errors
    )
    task.run.add_errors(*errors or [])
    if role:
        templates = _templates_of_role(role, templates, warnings)
    elif settings.rerun and {"all", *(template["name"] for template in templates)}.isdisjoint(settings.rerun):
        warnings.append("gpudeck_rerun names none of the templates. It takes the `name` of each template, or `all`.")
    task.run.warn(*warnings)
    return templates


def _templates_of_role(role: str, templates: list[Template], warnings: list[str]) -> list[Template]:
    """A role runs the templates of the phase that is named after it. Some roles have no such phase."""
    phase = f"post-{role}"
    if left_out := [template["name"] for template in templates if template["phase"] != phase]:
        runs = f"only templates with `phase: {phase}`" if phase in PHASES else "no templates"
        warnings.append(f"The role {role} runs {runs}, so it leaves out {', '.join(left_out)}.")
    return [template for template in templates if template["phase"] == phase]


def _hosts_to_probe(goal: Goal, reset: bool) -> tuple[list[str], list[str]]:
    """The hosts to probe even outside --limit: those that are always needed, and those that may be."""
    once = [template for template in goal.templates if template["oncePerCluster"]]
    essential = {host.name for template in once for host in candidates(template, goal.hosts)}
    if reset or CLUSTER.is_wanted(goal.spec):
        essential.update(host.name for host in goal.control_planes)
    names = [host.name for host in goal.hosts]
    # Any host may be the last to know that such a template has run.
    others = [name for name in names if once and name not in essential]
    return [name for name in names if name in essential], others
