"""The simple part of Kubernetes' JSONPath, and the tests of a row that are made of it."""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from ...module_utils._contract.wire import Json
from .descriptor_shapes import RowTest

_STEP = re.compile(
    r"""
      \.(?P<key>(?:[\w/-]|\\\.)+)
    | \[(?P<position>-?\d+|\*)\]
    | \[\?\(@(?P<field>(?:\.[\w-]+)+)\s*(?P<test>==|!=)\s*(?P<quote>["'])(?P<wanted>.*?)(?P=quote)\)\]
    """,
    re.VERBOSE,
)


class Step(NamedTuple):
    """One step of a path: a `key`, a `position`, or a `test` of a `field` for what is `wanted`. The rest are empty."""

    key: str
    position: str  # a number, or *
    field: str
    test: str
    wanted: str


@functools.cache
def parse(path: str) -> list[Step]:
    """Split a path into its steps, or raise a ValueError that says where reading stopped."""
    steps: list[Step] = []
    place = 0
    while place < len(path) or not steps:
        if not (match := _STEP.match(path, place)):
            raise ValueError(f'cannot be read from {path[place:]!r} on. Use .key, [0], [*] and [?(@.key=="text")]')
        steps.append(Step(*(match[name] or "" for name in Step._fields)))
        place = match.end()
    return steps


def select(value: Any, path: str) -> list[Any]:
    """Every value at `path` that is not null."""
    found = [value]
    for step in parse(path):
        found = [child for each in found for child in _take(each, step) if child is not None]
    return found


def _take(value: Any, step: Step) -> list[Any]:
    if step.key:
        return [value.get(step.key.replace("\\.", "."))] if isinstance(value, dict) else []
    if not isinstance(value, list):
        return []
    if step.position == "*":
        return value
    if step.position:
        position = int(step.position)
        return [value[position]] if -len(value) <= position < len(value) else []
    equal = step.test == "=="
    return [each for each in value if (step.wanted in map(as_text, select(each, step.field))) == equal]


def as_text(value: object) -> str:
    """Text as it is, and any other value as JSON writes it."""
    return value if isinstance(value, str) else json.dumps(value)


def holds(row: Json, test: RowTest | list[RowTest]) -> bool:
    """Whether a row passes a descriptor's test, or all of a list.

    Case is ignored, since YAML reads a bare True as true.
    """
    if isinstance(test, list):
        return all(holds(row, each) for each in test)
    values = select(row, test["path"])
    if "in" not in test and "notIn" not in test:
        return any(values)
    found = _in_lower_case(values)
    if "in" in test and found.isdisjoint(_in_lower_case(test["in"])):
        return False
    return found.isdisjoint(_in_lower_case(test.get("notIn", [])))


def _in_lower_case(values: Iterable[object]) -> set[str]:
    return {as_text(value).lower() for value in values}
