"""The rules between the fields of templates, and between one template and another."""

from __future__ import annotations

from collections.abc import Mapping

from ...module_utils._contract.phases import has_cluster
from .declared import SOURCES, DeclaredTemplate, TemplateOrGap, template_field
from .hints import nearest
from .problems import Field, Problems, quotable
from .schema import spec_schema

# What Linux starts a program with. Each variable counts as NAME=VALUE and a closing NUL.
VARIABLE_BYTES = 128 << 10
ENVIRONMENT_BYTES = 2 << 20


def check_templates(templates: list[TemplateOrGap], secrets: Mapping[str, object] | None, problems: Problems) -> None:
    """Check all templates, and give a timeout of 0 its default. A list that is too long is emptied.

    With None for `secrets`, the keys that templates ask for are not checked.
    """
    schema = spec_schema()["properties"]["customTemplates"]
    if len(templates) > schema["maxItems"]:
        message = f"has {len(templates):,} entries with the types' initializers; the limit is {schema['maxItems']:,}"
        problems.error(("spec", "customTemplates"), message)
        templates.clear()
    first_named: dict[str, Field] = {}
    for index, template in enumerate(templates):
        field = template_field(index)
        if template is None:
            continue
        template["timeout"] = template["timeout"] or schema["items"]["properties"]["timeout"]["default"]
        if "name" in template and (first := first_named.setdefault(template["name"], field)) != field:
            problems.error((*field, "name"), f"is also the name of {problems.places.name(first)}; names must be unique")
        _check_source(template, field, problems)
        if "helm" in template:
            _check_helm(template, field, problems)
        elif template["format"] == "manifest":
            _check_manifest(template, field, problems)
        _check_variables(template, field, problems)
        _check_values(template, secrets or {}, field, problems)
        if secrets is not None:
            _check_secrets(template, secrets, field, problems)


def _check_source(template: DeclaredTemplate, field: Field, problems: Problems) -> None:
    sources = [name for name in SOURCES if name in template or problems.refused((*field, name))]
    if len(sources) != 1:
        problems.error(
            field, f"needs exactly one of inline, file, url and helm, but has {' and '.join(sources) or 'none'}"
        )
    if "authorizationSecret" in template and "url" not in sources and "helm" not in sources:
        problems.error((*field, "authorizationSecret"), "is only for a url or a chart; remove it")


def _check_place(what: str, template: DeclaredTemplate, field: Field, problems: Problems) -> None:
    """Check when and where a template runs that puts objects into the cluster."""
    if not has_cluster(template["phase"]):
        problems.error((*field, "phase"), f"must be post-kubernetes or post-install for {what}")
    if template["nodes"].get("role") == "worker":
        problems.error(
            (*field, "nodes", "role"), f"cannot be worker, as {what} is applied on a control plane; remove it"
        )


def _check_helm(template: DeclaredTemplate, field: Field, problems: Problems) -> None:
    _check_place("a chart", template, field, problems)
    for name in ("files", "args", "check", "drain"):
        if template.get(name):
            problems.error((*field, name), "is for a script, and this template installs a chart; remove it")
    if template["format"] == "manifest":
        problems.error((*field, "format"), "is not for a chart; remove it")


def _check_manifest(template: DeclaredTemplate, field: Field, problems: Problems) -> None:
    _check_place("a manifest", template, field, problems)
    for name in ("files", "args"):
        if template.get(name):
            problems.error((*field, name), "is for a script; remove it. For several manifests, name a folder in `file`")
    if template.get("drain"):
        problems.error((*field, "drain"), "is for a script, and this template is a manifest; remove it")


def _check_variables(template: DeclaredTemplate, field: Field, problems: Problems) -> None:
    blocks = {"env": template["env"], "hostEnv": template.get("hostEnv", {}), "secretEnv": template["secretEnv"]}
    first_block: dict[str, str] = {}
    for block, names in blocks.items():
        for name in names:
            if name.startswith("GPUDECK_"):
                problems.error((*field, block, name), "names that start with GPUDECK_ are reserved; choose another")
            elif first_block.setdefault(name, block) != block:
                problems.error((*field, block, name), f"is also in {first_block[name]}; keep one")


def _check_values(template: DeclaredTemplate, secrets: Mapping[str, object], field: Field, problems: Problems) -> None:
    """Refuse variables and arguments with which no script could start."""
    values: dict[Field, str] = {("env", name): value for name, value in template["env"].items()}
    values |= {("args", place): word for place, word in enumerate(template.get("args", [])) if word}
    values |= {place: str(secrets[key]) for place, key in _secret_keys(template).items() if key in secrets}
    total = 0
    for place, value in values.items():
        block, name = place[0], place[-1]
        size = len(f"{name}={value}\0".encode(errors="replace"))
        if size > VARIABLE_BYTES:
            what = "an argument" if block == "args" else "a variable, with its name,"
            message = f"is too long: Linux allows {what} {VARIABLE_BYTES >> 10} KiB; use a file"
            problems.error((*field, *place), message)
        elif block in ("secretEnv", "helm") and "\0" in value:
            problems.error((*field, *place), "its secret has a NUL character, which no variable can hold; encode it")
        else:
            total += size
    if total > ENVIRONMENT_BYTES:
        message = f"args, env and secretEnv take {total >> 10:,} KiB, and Linux allows {ENVIRONMENT_BYTES >> 10:,}"
        problems.error(field, f"{message}; use files")


def _secret_keys(template: DeclaredTemplate) -> dict[Field, str]:
    """The keys of the secrets that a template's host gets, by the fields that name them."""
    keys: dict[Field, str] = {("secretEnv", name): key for name, key in template["secretEnv"].items()}
    paths = template.get("helm", {}).get("secretValues", {})
    return keys | {("helm", "secretValues", path): key for path, key in paths.items()}


def _check_secrets(template: DeclaredTemplate, secrets: Mapping[str, object], field: Field, problems: Problems) -> None:
    keys = {(*field, *place): key for place, key in _secret_keys(template).items()}
    if "authorizationSecret" in template:
        keys[(*field, "authorizationSecret")] = template["authorizationSecret"]
    for place, key in keys.items():
        if key not in secrets:
            guess = nearest(key, map(str, secrets))
            hint = f"did you mean {quotable(guess)}?" if guess else "add it there, or pass the file that has it"
            problems.error(place, f"names a key that gpudeck_secrets lacks; {hint}")  # it may be the secret itself
