"""What types give to a spec: defaults beneath its blocks, initializers, and labels."""

from __future__ import annotations

import copy
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

from ...module_utils._contract.templates import NodeSelector
from ...module_utils._contract.wire import Json
from .catalogue import Type
from .charts import is_local
from .declared import TemplateOrGap, template_field
from .documents import merge
from .fields import Spec
from .files import named_files
from .hierarchy import Hierarchy
from .host_profile import Profile
from .problems import Field, Places, Problems
from .rules import Rule, check_blocks
from .schema import default_sources, fill_defaults, per_host_blocks, spec_schema


def with_defaults(own: Json, lineage: list[Type], places: Places) -> Spec:
    """Lay the Environment's own fields over the types' defaults, and those over the schema's.

    `places` learns where each of the types' defaults was written.
    """
    spec: Json = {}
    for each in lineage:
        defaults = copy.deepcopy(each.spec.get("defaults", {}))
        for file in named_files(defaults):
            file.block[file.key] = _beside(each, file.block[file.key])
        _lay_over(spec, dict(defaults))
    _lay_over(spec, own)
    for each in reversed(lineage):
        places.borrow(each.problems.places, {("spec", "defaults"): ("spec",)})
    fill_defaults(spec, spec_schema())
    return cast(Spec, spec)  # every layer has been validated


def _lay_over(spec: Json, layer: Json) -> None:
    """Merge a layer into `spec`, which holds the weaker layers, so that a version or branch of the layer takes effect.

    If the layer sets a version or a branch, the weaker `source` is dropped. If it sets a branch, so is the weaker
    version. If it sets only a version, a weaker branch is dropped unless that version belongs to it.
    """
    for name, source in default_sources().items():
        weaker = spec.get(name, {})
        pin, weaker_pin = layer.get(name, {}).get(source, {}), weaker.get(source, {})
        if "version" in pin or "branch" in pin:
            weaker.pop("source", None)
        if "branch" in pin:
            weaker_pin.pop("version", None)
        elif "version" in pin and not pin["version"].startswith(weaker_pin.get("branch", "")[:3]):
            del weaker_pin["branch"]
    merge(spec, layer)


def initializers(types: list[Type], hierarchy: Hierarchy, first_index: int, places: Places) -> list[TemplateOrGap]:
    """The types' initializers, as templates that follow the Environment's own, so that those keep their indexes."""
    templates: list[TemplateOrGap] = []
    for each in types:
        moves: dict[Field, Field] = {}
        for index, written in enumerate(each.spec["initializers"]):
            moves["spec", "initializers", index] = template_field(first_index + len(templates))
            template = copy.deepcopy(written)
            templates.append(template)
            if not template or "name" not in template:
                continue
            template["name"] = f"{each.name}:{template['name']}"
            template["initializer"] = True
            if "file" in template:
                template["file"] = _beside(each, template["file"])
            if "files" in template:
                template["files"] = [name and _beside(each, name) for name in template["files"]]
            if helm := template.get("helm"):
                helm["valuesFiles"] = [name and _beside(each, name) for name in helm.get("valuesFiles", [])]
                if is_local(helm):
                    helm["chart"] = _beside(each, helm["chart"])
            # A manifest or a chart is applied on a control plane, whichever host's type asks for it.
            if each not in hierarchy.parent and template["format"] == "script" and not helm:
                only_this_type: NodeSelector = {**template["nodes"], "type": each.name}
                template["nodes"] = only_this_type
        places.borrow(each.problems.places, moves)
    return templates


def profile(own: Json, hierarchy: Hierarchy, child: str, rules: Mapping[str, Rule], problems: Problems) -> Profile:
    """What a host of the type `child` gets, with its blocks checked. `problems` knows only of `own`'s fields."""
    lineage = [*hierarchy.parent, *hierarchy.lineage(child)]
    made: Profile = {"types": [each.name for each in lineage], "blocks": {}, "labels": {}, "initializers": []}
    for each in lineage:
        made["labels"].update(each.spec["additionalLabels"])
        made["initializers"] += [f"{each.name}:{one.get('name')}" for one in each.spec["initializers"] if one]
    if child:
        problems = problems.with_places(problems.places.of_blocks())
        spec = with_defaults(_per_host(own), lineage, problems.places)
        made["blocks"] = cast(Spec, _per_host(spec))
        check_blocks(made["blocks"], rules, problems)
    return made


def _per_host(spec: Mapping[str, Any]) -> Json:
    return {name: spec[name] for name in per_host_blocks() if name in spec}


def _beside(owner: Type, name: str) -> str:
    """The absolute path of a file that a type names, so that no file beside the Environment is taken for it."""
    if "://" in name:
        return name
    tried = [Path(folder).absolute() / os.path.expanduser(name) for folder in owner.folders]
    return str(next(filter(os.path.exists, tried), tried[0]))
