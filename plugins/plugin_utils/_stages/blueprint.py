"""What `create` finds out before it turns to the cloud: the machines to make, and whether `site` could use them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from ...module_utils._contract.errors import ProvisionError
from .._cloud.blueprint import NETWORK, Blueprint, blueprint_of
from .._components.environment import goal_of
from .._components.registry import CLUSTER, wanted_by
from .._fetch.fetch import NEEDS_REQUESTS
from .._fetch.scripts import gather_scripts
from .._plan.goal import Goal, Host
from .._spec.load import Environment
from .._spec.problems import Field, SpecError
from .ssh_host import Variables, login_variables, seconds_in
from .task import Task

LONGEST_LIFETIME = 10 * 366 * 86400


def checked_blueprint(task: Task, environment: Environment) -> Blueprint:
    """The blueprint, without the caller's address. What `site` would refuse before it connects is refused here."""
    blueprint, goal = blueprint_of(environment), goal_of(environment)
    goal.hosts = [Host(name, pool.role, [], in_run=True) for pool in blueprint.pools for name in pool.names]
    goal.grouped = True
    goal.balancer = "to be made" if blueprint.has_balancer else ""  # only whether there is one counts
    if problems := [*CLUSTER.inventory_problems(goal), *_overlaps(goal)]:
        raise SpecError(environment.problem(path, message) for path, message in problems)
    _verify_scripts(task, environment)
    blueprint.installs_components = bool(wanted_by(goal.spec))
    blueprint.api_port = CLUSTER.api_port(goal)
    if len(goal.hosts) > 1:
        pods = [each.addresses for each in CLUSTER.networks(goal) if each.is_for_pods]
        blueprint.pod_networks = [str(each) for each in pods if each.is_private]  # a public one would let strangers in
    return blueprint


def _overlaps(goal: Goal) -> Iterator[tuple[Field, str]]:
    for network in CLUSTER.networks(goal):
        if network.addresses.overlaps(NETWORK):
            yield network.field, f"is {network.addresses}, which overlaps the machines' own network, {NETWORK}"


def _verify_scripts(task: Task, environment: Environment) -> None:
    """Fetch and verify the scripts, unless that takes a secret which perhaps only `site` is given."""
    settings = task.settings
    needed = {each["authorizationSecret"] for each in environment.templates if "authorizationSecret" in each}
    if needed <= settings.secrets.keys():
        fetcher = task.fetcher(environment.spec)
        task.run.warn(
            *gather_scripts(environment, task.run.store, fetcher, settings.secrets, strict=settings.strict)[1]
        )
    else:
        task.run.warn(
            "Scripts from a `url` are not verified now, as gpudeck_secrets lacks a template's authorizationSecret. "
            "Give it to site, which verifies them."
        )


def login_for_inventory(task: Task, environment: Environment) -> Variables:
    """The connection variables. A controller that only makes the machines need not have their private key."""
    auth = environment.spec["auth"]
    try:
        if auth.get("privateKey") and not auth["sshConfig"].get("useAgent"):
            environment.find(auth["privateKey"])
    except ProvisionError:
        task.run.warn(environment.problem(("auth", "privateKey"), "is not a file on the controller; site needs it"))
        auth = auth.copy()
        del auth["privateKey"]
    return login_variables(replace(environment, spec=environment.spec | {"auth": auth}))


def look_up_caller(task: Task, blueprint: Blueprint) -> str:
    """The controller's address as a range. It may stay unknown only where the Environment names ranges."""
    try:  # here, as every playbook loads this module, and a run with nothing to download does without requests
        from .._cloud.caller import ADDRESS_URL, callers_range
        from .._fetch.route import trusted_authorities
    except ImportError:
        raise ProvisionError(NEEDS_REQUESTS) from None
    url = str(task.variable("gpudeck_address_url") or ADDRESS_URL)
    authorities = trusted_authorities(task.settings.ca_bundle, task.run.store)
    try:
        return callers_range(url, authorities)
    except ProvisionError as error:
        if not blueprint.ranges:
            raise ProvisionError(f"{error} Name it in instance.ingressIpRanges.") from None
        task.run.warn(f"{error} The controller gets in only if instance.ingressIpRanges covers it.")
        return ""


def lifetime_of(task: Task) -> int | None:
    """The seconds of `gpudeck_lifetime`, if it is set."""
    value = task.variable("gpudeck_lifetime")
    if value is None:
        return None
    if not re.fullmatch(r"([0-9]{1,9}[hms])+", str(value)) or not 0 < seconds_in(str(value)) <= LONGEST_LIFETIME:
        raise ProvisionError(f"gpudeck_lifetime is {value!r}; it must be a duration such as 90m or 48h.")
    return seconds_in(str(value))
