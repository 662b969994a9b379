"""The annotation that asks for a dry run. One that is misspelt or misplaced must not lead to a real run."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Literal, get_args

from .problems import Field, Problems
from .tree import Node

DRY_RUN_ANNOTATION = "provision.gpudeck/dry-run"
DryRunMode = Literal["disabled", "enabled", "strict"]
DRY_RUN_MODES: tuple[DryRunMode, ...] = get_args(DryRunMode)  # each stronger than the one before
_PLACE = ("metadata", "annotations", DRY_RUN_ANNOTATION)


def annotated_mode(annotations: Mapping[str, str], problems: Problems) -> DryRunMode:
    """The kind of dry run that an Environment's annotations ask for."""
    given = annotations.get(DRY_RUN_ANNOTATION, "").strip().lower() or "disabled"
    for mode in DRY_RUN_MODES:
        if mode == given:
            return mode
    problems.error(_PLACE, f"must be one of {', '.join(DRY_RUN_MODES)}")
    return "strict"


def check_stray_annotations(document: Node, problems: Problems, *, is_type: bool = False) -> None:
    """Report each key that looks like the annotation, but is not spelt or placed as that must be."""
    advice = f"for a dry run, write {DRY_RUN_ANNOTATION} in the Environment's metadata.annotations"
    for field in _keys(document, ()):
        key = str(field[-1])
        if re.search(r"gpudeck.*dry", key, re.IGNORECASE) and (is_type or field != _PLACE):
            problems.error(field, f"looks like a misspelt or misplaced annotation; {advice}")
        elif field[:-1] == _PLACE[:-1] and re.fullmatch(r"dry.?run", key, re.IGNORECASE):
            problems.warn(field, f"means nothing here; {advice}")


def _keys(node: Node, above: Field) -> Iterator[Field]:
    """The path of every key, down to the annotation's depth."""
    for entry in node.entries:
        if isinstance(key := entry.key.value, str):
            yield (*above, key)
            if len(above) < len(_PLACE) - 1 and not key.startswith("x-"):
                yield from _keys(entry.value, (*above, key.lower()))
