"""Reading a file or a mapping into a normalised, valid Environment. Nothing here uses the network."""

from __future__ import annotations

import dataclasses
import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

from ...module_utils._contract.errors import ProvisionError
from ...module_utils._contract.wire import Json
from . import profiles
from .annotation import DryRunMode, annotated_mode, check_stray_annotations
from .catalogue import Catalogue, Type, TypeDocument, types_in_folder
from .charts import LocalParts, read_local_parts
from .declared import DeclaredTemplate, TemplateOrGap
from .documents import is_type, merge, the_environment
from .fields import Spec
from .files import check_files, find_file, read_file
from .hierarchy import Hierarchy
from .host_profile import Profile
from .local_scripts import accept_checks, read_local_scripts
from .normalise import Normaliser
from .parse import parse
from .problems import OVERRIDES, Places, Problems, SpecError
from .public import public_url
from .rules import Rule, check_spec
from .schema import environment_schema, fill_defaults, spec_schema
from .template_files import FileEntry, list_template_files
from .template_rules import check_templates
from .tree import MAX_BYTES, Entries, Node, from_data
from .type_fields import TypeSpec
from .validate import validate


@dataclasses.dataclass(frozen=True)
class Environment:
    """An Environment that has been read and found valid. Its spec has all of its defaults."""

    name: str
    spec: Spec = dataclasses.field(repr=False)
    metadata: Json
    warnings: list[str]
    folders: Sequence[Path]  # in which the files that it names are looked for
    places: Places = dataclasses.field(repr=False, compare=False)
    templates: list[DeclaredTemplate] = dataclasses.field(repr=False)  # the spec's own, then the types' initializers
    scripts: Mapping[int, bytes] = dataclasses.field(repr=False)  # of each `inline` and `file`, by its template's index
    files: Mapping[int, list[FileEntry]] = dataclasses.field(repr=False)  # of each template that has `files`, likewise
    releases: Mapping[int, LocalParts] = dataclasses.field(repr=False)  # of each template that has `helm`, likewise
    dry_run: DryRunMode  # what its annotation asks for
    host_types: Mapping[str, str]  # by host, with "" for no type
    profiles: dict[str, Profile]  # by the type of a host, with "" for no type
    types: dict[str, TypeSpec] = dataclasses.field(repr=False)  # the spec of each type in use

    def find(self, name: str) -> Path:
        """A file that the spec names: beside the Environment, then in the working directory."""
        return find_file(name, [*self.folders, Path.cwd()])

    def problem(self, path: Sequence[str | int], message: str) -> str:
        """The line "FILE:LINE: spec.a.b: message", for a path below `spec`."""
        return self.places.describe(("spec", *path), message)


@dataclasses.dataclass(frozen=True)
class Options:
    """What the reader is given beside the Environment itself."""

    overrides: Mapping[str, Any] | str | None = None  # fields of `spec` that win over the Environment's
    strict: bool = False  # warnings count as errors
    folders: Sequence[Path] = ()  # in which files are looked for
    secrets: Mapping[str, Any] | None = None  # None leaves the keys that templates ask for unchecked
    types: str | None = None  # the folder of the EnvironmentTypes
    hosts: Mapping[str, str] = dataclasses.field(default_factory=dict)  # the type that each names, or ""
    every_type: bool = False  # also take the types that no host has now
    only: Sequence[str] = ()  # if any, the spec's other fields are dropped, and the files that they name not needed
    rules: Mapping[str, Rule] = dataclasses.field(default_factory=dict)  # each component's, by the name of its block


def load_environment(source: str | Mapping[str, Any], options: Options) -> Environment:
    """Read a path (tried in the working directory, then `folders`) or a mapping, or raise all of its problems."""
    origin, given = "gpudeck_spec", from_data(source, "gpudeck_spec")
    documents, types_folder = [given], _types_folder(options)
    if isinstance(given.value, str):
        path = _locate(given.value, options.folders)
        origin = given.value if path == Path.cwd() / given.value else str(path)
        documents = parse(read_file(path, MAX_BYTES), origin)
        options = dataclasses.replace(options, folders=[path.parent])
        types_folder = types_folder or Path(origin).with_name("types")
    problems = Problems(Places(origin))
    document = _read(the_environment(documents, origin), origin, problems, options)
    if options.only:
        document["spec"] = {name: value for name, value in document["spec"].items() if name in options.only}
        documents = []

    own_type = document["spec"].get("type", {}).get("name")
    beside_it = [TypeDocument(each, origin, options.folders) for each in documents if is_type(each)]
    types: Iterator[TypeDocument] = iter(beside_it)
    # The folder is read only if types are used, since a folder called `types` may hold something else.
    uses_types = own_type or beside_it or options.types or any(options.hosts.values())
    if uses_types and types_folder and types_folder.is_dir():
        types = itertools.chain(types, types_in_folder(types_folder))
    catalogue = Catalogue(types, problems, f"{origin} or {types_folder or 'gpudeck_types'}")
    return _complete(document, Hierarchy(catalogue, own_type, options.hosts, problems), problems, options)


def load_fragment(spec: Mapping[str, Any], labels: Mapping[str, str], options: Options) -> Environment:
    """Read some blocks of a spec, given to a role or the module. `labels` has the user's name for each block."""
    problems = Problems(Places("", labels))
    root = from_data({"apiVersion": "provision.gpudeck/v1alpha1", "kind": "Environment", "spec": spec}, "")
    document = _read(root, "", problems, options)
    if document["spec"].pop("type", None):
        problems.error(("spec", "type"), "works only in the playbooks; remove it, and set the role's fields directly")
    no_types = Hierarchy(Catalogue(iter(()), problems, ""), None, {}, problems)
    return _complete(document, no_types, problems, options)


def _read(root: Node, origin: str, problems: Problems, options: Options) -> Json:
    """The validated document with the overrides, and with no default yet."""
    problems.places.lines[()] = (origin, root.line)
    document: Json = Normaliser(origin, problems).read(root, environment_schema(), ())
    if changes := _read_overrides(options.overrides, problems):
        merge(document.setdefault("spec", {}), changes)
    validate(document, problems)
    check_stray_annotations(root, problems)
    document.setdefault("spec", {})
    return document


def _complete(document: Json, hierarchy: Hierarchy, problems: Problems, options: Options) -> Environment:
    """Add what the types and the schema give, check the rules and the files, and raise all errors so far."""
    own, places = document.pop("spec"), problems.places
    fill_defaults(document, environment_schema())
    children, initializing = _types_to_take(hierarchy, problems, options)
    blocks_only = problems.with_places(places.of_blocks())
    by_type = {child: profiles.profile(own, hierarchy, child, options.rules, blocks_only) for child in ("", *children)}
    spec = profiles.with_defaults(own, hierarchy.parent, places)
    templates = list(cast("list[TemplateOrGap]", spec["customTemplates"]))
    templates += profiles.initializers(initializing, hierarchy, len(templates), places)

    check_spec(spec, options.rules, problems)
    check_templates(templates, options.secrets, problems)
    folders = [Path(folder).absolute() for folder in options.folders]
    searched = [*folders, Path.cwd()]
    check_files(spec, searched, problems)
    scripts = read_local_scripts(templates, searched, problems)
    accept_checks(templates, problems)
    files = list_template_files(templates, searched, problems)
    releases = read_local_parts(templates, searched, problems)
    metadata = document["metadata"]
    dry_run = annotated_mode(metadata["annotations"], problems)
    warnings = problems.settle(strict=options.strict)

    used = [*hierarchy.parent, *(each for child in children for each in hierarchy.lineage(child))]
    return Environment(
        name=metadata["name"],
        spec=spec,
        metadata=metadata,
        warnings=warnings,
        folders=folders,
        places=places,
        templates=[each for each in templates if each],  # all of them, since a gap comes with an error
        scripts=scripts,
        files=files,
        releases=releases,
        dry_run=dry_run,
        host_types=hierarchy.hosts,
        profiles=by_type,
        types={each.name: each.spec for each in used},
    )


def _types_to_take(hierarchy: Hierarchy, problems: Problems, options: Options) -> tuple[list[str], list[Type]]:
    """The names of the hosts' types that get a profile, and the types whose initializers become templates."""
    children, initializing = hierarchy.children, hierarchy.initializing()
    if not options.every_type:
        return children, initializing
    if hierarchy.default and hierarchy.default not in children:
        for fault in hierarchy.objections(hierarchy.default):
            problems.elsewhere(f"defaultChildType of {hierarchy.parent[-1].name}: {fault}")
    children = list(dict.fromkeys([*children, *hierarchy.possible_children()]))
    further = [each for child in children for each in hierarchy.lineage(child)]
    return children, list(dict.fromkeys([*initializing, *further]))


def _locate(name: str, folders: Sequence[Path]) -> Path:
    if not name or not name.isprintable() or name.startswith("{"):
        raise SpecError("gpudeck_spec: must be the path of an Environment file, or a mapping (as JSON, not key=value)")
    try:
        return find_file(name, [Path.cwd(), *(Path(folder).absolute() for folder in folders)], pipes=True)
    except ProvisionError as error:
        raise SpecError(f"{public_url(name)}: {error}") from None


def _types_folder(options: Options) -> Path | None:
    if not options.types:
        return None
    tried = [folder / os.path.expanduser(str(options.types)) for folder in (Path(), *map(Path, options.folders))]
    found = next(filter(Path.is_dir, tried), None)
    if not found:
        raise SpecError(f"gpudeck_types: {public_url(str(options.types))} is not a folder")
    return found


def _read_overrides(overrides: Mapping[str, Any] | str | None, problems: Problems) -> Json | None:
    origin = OVERRIDES
    documents = [from_data(overrides, origin)]
    if isinstance(documents[0].value, str):  # from an AWX survey or `-e key=value`; None reads as no text
        documents = parse(documents[0].value.encode(errors="surrogateescape"), origin)
    if not documents:
        return None
    if len(documents) > 1 or not isinstance(documents[0].value, Entries):
        raise SpecError(
            f'{origin}: must be one mapping of fields of spec, such as {{"kernel": {{"version": "6.8.0"}}}}'
        )
    return Normaliser(origin, problems).block(documents[0].value, spec_schema(), ("spec",))
