"""Reading the Environment that a task's variables name."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

from ...module_utils._contract.errors import ProvisionError
from .._components.environment import load_environment, load_fragment
from .._components.registry import component_named
from .._plan.inputs import digest
from .._spec import load
from .._spec.load import Environment, Options
from .._spec.public import public_spec, public_type
from .inventory import named_types
from .task import Task

EXAMPLE = Path(__file__).parents[3] / "examples/hello.yaml"
NO_SPEC = "gpudeck_spec is not set. Name the Environment file: -e gpudeck_spec=env.yaml"


def read_environment(
    task: Task, role: str | None = None, *, with_secrets: bool = True, example: bool = False, every_type: bool = False
) -> Environment:
    """Read `gpudeck_spec`, or the variables of a role that runs alone, and tell the report what was read.

    With `example`, the collection's example stands in where the user has given nothing.
    """
    given, settings = _given_variables(task, role), task.settings
    options = Options(
        overrides=given["gpudeck_overrides"],
        strict=settings.strict,
        folders=settings.folders,
        secrets=settings.secrets if with_secrets else None,
    )
    if role:
        block, spec, templates = component_named(role).block, f"{role}_spec", f"{role}_templates"
        fragment = {block: given[spec] or {}, "customTemplates": given[templates] or []}
        environment = load_fragment(fragment, {block: spec, "customTemplates": templates}, options)
    elif given["gpudeck_spec"] or (example and not options.overrides):
        options = replace(options, types=task.variable("gpudeck_types"), hosts=named_types(task), every_type=every_type)
        environment = load_environment(given["gpudeck_spec"] or str(EXAMPLE), options)
    else:
        raise ProvisionError(NO_SPEC)
    task.run.environment_name = environment.name
    task.run.public_spec = public_spec(environment.spec)
    task.run.public_types = {name: public_type(spec) for name, spec in environment.types.items()}
    task.run.warn(*environment.warnings)
    return environment


def read_place(task: Task) -> Environment:
    """Read only an Environment's name and cloud. Its scripts, types and keys need not be on this controller."""
    options = Options(
        overrides=task.variable("gpudeck_overrides"),
        folders=task.settings.folders,
        only=("provider", "instance", "cluster"),
    )
    if not (given := task.variable("gpudeck_spec")):
        raise ProvisionError(NO_SPEC)
    environment = load.load_environment(given, options)
    task.run.environment_name, task.run.public_spec = environment.name, public_spec(environment.spec)
    return environment


def given_digest(task: Task, role: str | None) -> str:
    """The digest of the variables that the Environment is made of, as this task's host has them."""
    return digest(list(_given_variables(task, role).values()))


def _given_variables(task: Task, role: str | None) -> dict[str, Any]:
    names = [f"{role}_spec", f"{role}_templates"] if role else ["gpudeck_spec"]
    return {name: task.variable(name) for name in (*names, "gpudeck_overrides")}
