"""docs/fields.md: the reference of every field."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from plugins.plugin_utils._spec.schema import Schema

from .field_words import default_of, in_brackets, inner_block, is_unused, value_of

INTRODUCTION = """\
# Fields

This page lists every field of an [Environment](#environment) and of an [EnvironmentType](#environmenttype), with the
values that it takes and its default. [The Environment file](environment.md) says how a file is read,
[Versions](versions.md) has the default versions, and the [glossary](glossary.md) explains the terms.

A dot in a name stands for nesting, and `[]` for each entry of a list. So the field `package.branch` under the heading
`spec.nvidiaDriver` is written like this:

```yaml
spec:
  nvidiaDriver:
    install: true
    package: {branch: 580}
```"""
UNUSED = "These fields have no effect. They are accepted because Holodeck's files may have them."


def reference(kinds: list[Schema]) -> str:
    """The page's text."""
    first_places: dict[str, str] = {}
    chapters = (_Chapter(kind, first_places).text() for kind in kinds)
    return "\n\n".join([INTRODUCTION, *chapters]) + "\n"


class _Chapter:
    """The part of the page about one kind. Each block directly under `spec` gets a section of its own.

    Blocks that have the same fields are described once. `first_places` remembers where, across the chapters.
    """

    def __init__(self, kind: Schema, first_places: dict[str, str]) -> None:
        self._kind, self._first_places = kind, first_places
        self._sections: list[str] = []
        self._unused: list[str] = []

    def text(self) -> str:
        """The chapter, with its heading."""
        items = "\n".join(self._items(self._kind, "", partial=False))
        parts = [f"## {self._kind['title']}", self._kind["description"], items, *self._sections]
        if self._unused:
            parts += ["### Unused", UNUSED, "\n".join(f"- `{place}`" for place in self._unused)]
        return "\n\n".join(parts)

    def _items(self, block: Schema, prefix: str, *, partial: bool) -> Iterator[str]:
        """A list item for each field below `block` that has no section. Below a `partial` block, no default applies."""
        for name, field in block["properties"].items():
            place = prefix + name
            if is_unused(field):
                self._unused.append(place)
                continue
            inner, below = inner_block(field, place)
            value, children = value_of(field), []
            if "properties" in inner:
                if first := self._described_at(inner, place, partial):
                    value = f"as `{first}`, without its defaults" if partial else f"as `{first}`"
                else:
                    children = list(self._items(inner, below, partial=partial or "x-partial" in inner))
            if prefix == "spec." and children:
                items = "\n".join(item.replace(f"`{below}", "`", 1) for item in children)
                self._sections += [f"### `{below[:-1]}`", field["description"], items]
            else:
                yield f"- **`{place}`** {in_brackets(value, default_of(block, name))}. {field['description']}"
                yield from children

    def _described_at(self, block: Schema, place: str, partial: bool) -> str | None:
        """The place at which a block's fields have been described. If there is none, `place` becomes it."""
        if len(block["properties"]) == 1 and not partial:  # one field is as short as a reference to it
            return None
        whole, bare = json.dumps(block["properties"]), json.dumps(_without_defaults(block["properties"]))
        if first := self._first_places.get(bare if partial else whole):
            return first
        self._first_places[whole] = place
        self._first_places.setdefault(bare, place)
        return None


def _without_defaults(part: Any) -> Any:
    if not isinstance(part, dict):
        return part
    return {key: _without_defaults(value) for key, value in part.items() if key != "default"}
