"""A template as an Environment or a type declares it, before its script has been fetched."""

from __future__ import annotations

from typing import Optional

from .fields import CustomTemplateSpec
from .problems import Field

SOURCES = ("inline", "file", "url", "helm")  # the fields of which exactly one says what a template runs


class DeclaredTemplate(CustomTemplateSpec, total=False):
    """An entry of `customTemplates`, or of a type's `initializers`."""

    initializer: bool  # it comes from a type


# While an Environment is being read, None keeps the place of a refused template, and the others their indexes.
TemplateOrGap = Optional[DeclaredTemplate]


def template_field(index: int, *below: str) -> Field:
    """The path of the template with this index, or of a field in it."""
    return ("spec", "customTemplates", index, *below)
