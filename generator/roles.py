"""Each role's meta/argument_specs.yml, which `ansible-doc` shows.

Ansible also checks a role's variables against that file. So the fields are only described, and are not declared as
suboptions: Ansible would refuse another letter case and an unknown field, and its messages would come before ours.
"""

from __future__ import annotations

import json
import re
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path

import yaml

from plugins.plugin_utils._components.registry import component_named
from plugins.plugin_utils._spec.schema import Schema, spec_schema

from .field_words import default_of, in_brackets, inner_block, value_of
from .role_texts import ABOUT_EVERY_ROLE, RoleText, about_spec, about_templates

FILE = """\
argument_specs:
  main:
    short_description: {summary}
    description:
{description}
    version_added: 0.1.0
    author: The gpudeck maintainers
    options:
      {name}_spec:
        description:
{spec}
        type: dict
        default: {spec_default}
      {name}_templates:
        description:
{templates}
        type: list
        elements: dict
        default: {templates_default}
    examples: |
{example}"""
LINE_WIDTH = 120


def argument_specs(role: RoleText, folder: Path) -> str:
    """The file's text for the role that lies in `folder`."""
    blocks, block = spec_schema()["properties"], component_named(role.name).block
    defaults = yaml.safe_load((folder / "defaults/main.yml").read_bytes())
    template_fields = _fields(blocks["customTemplates"]["items"]) if role.phase else ()
    return FILE.format(
        name=role.name,
        summary=role.summary,
        description=_paragraphs([*role.description, *ABOUT_EVERY_ROLE], indent=6),
        spec=_paragraphs([*about_spec(role, block), *_fields(blocks[block])], indent=10),
        spec_default=json.dumps(defaults[f"{role.name}_spec"]),
        templates=_paragraphs([*about_templates(role), *template_fields], indent=10),
        templates_default=json.dumps(defaults[f"{role.name}_templates"]),
        example=textwrap.indent(textwrap.dedent(role.example), " " * 6),
    )


def _fields(block: Schema, prefix: str = "") -> Iterator[str]:
    """A paragraph for each field below a block."""
    for name, field in block["properties"].items():
        yield f"B({prefix}{name}) {in_brackets(value_of(field), default_of(block, name))}: {field['description']}"
        inner, below = inner_block(field, prefix + name)
        if "properties" in inner:
            yield from _fields(inner, below)


def _paragraphs(paragraphs: Iterable[str], indent: int) -> str:
    """A YAML list of folded texts, with Ansible's markup in place of backquotes.

    An empty entry stands between two paragraphs, since `ansible-doc` would leave no space there.
    PyYAML does not write the list, as its releases fold differently and ansible-lint refuses its indentation.
    """
    entries = []
    for paragraph in paragraphs:
        text = re.sub("`([^`]+)`", r"C(\1)", paragraph)
        folded = textwrap.wrap(text, LINE_WIDTH - indent - 2, break_long_words=False, break_on_hyphens=False)
        entries.append("\n  ".join(["- >-", *folded]))
    return textwrap.indent('\n- ""\n'.join(entries), " " * indent)
