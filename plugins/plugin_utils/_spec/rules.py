"""The rules between fields, which a schema cannot state. Each component adds those of its own block."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, Callable

from .fields import Spec
from .problems import OVERRIDES, Problems, quotable
from .schema import default_sources

# A component's own rules. The spec has its defaults, and lacks whatever was refused.
Rule = Callable[[Spec, Problems], None]

# With any epoch, and whatever a packager appends.
PACKAGE_VERSION = re.compile(r"v?(\d+:)?\d+(\.\d.*)?(?<!\.[xX])")


def check_spec(spec: Spec, rules: Mapping[str, Rule], problems: Problems) -> None:
    """Check a whole spec, but for its templates. `rules` has each component's, by the name of its block."""
    if spec.get("provider", "ssh").lower() not in ("ssh", "aws"):
        problems.warn(("spec", "provider"), cloud_is_unused(spec))
    check_blocks(spec, rules, problems)
    if "@" in spec["mirrors"].get("registry", ""):
        cure = "for containerd, put them in containerRuntime.extraConfig"
        problems.error(("spec", "mirrors", "registry"), f"cannot hold a user or password; {cure}")


def cloud_is_unused(spec: Spec) -> str:
    """The warning about a `provider` whose machines a run does not use."""
    unused = "no machines are created, so the cloud fields are unused; the inventory's hosts are provisioned"
    return f"is {quotable(spec['provider'])}, but {unused}"


def check_blocks(spec: Spec, rules: Mapping[str, Rule], problems: Problems) -> None:
    """Check those of the components' blocks that `spec` has: first the source of each, then its own rules."""
    blocks: Mapping[str, Any] = spec
    for name in default_sources():
        if name in blocks:
            _check_source(blocks[name], name, problems)
    for name, rule in rules.items():
        if name in blocks:
            rule(spec, problems)


def check_package_version(block: Mapping[str, Any], block_name: str, problems: Problems) -> None:
    """Refuse a word such as `latest` for a package's version that is going to be used. No repository would offer it."""
    version = block.get("package", {}).get("version")
    if version and block.get("install") and block.get("source") == "package" and not PACKAGE_VERSION.fullmatch(version):
        cure = "give its numbers, such as 1.2 or 1.2.3, or leave it out for the default"
        problems.error(("spec", block_name, "package", "version"), f"is not a version; {cure}")


def _check_source(block: Mapping[str, Any], block_name: str, problems: Problems) -> None:
    """Check that a block has what its `source` needs, and warn of what is given for another source.

    The reader does this for every block that has a `source`, so a component's own rules need not.
    """
    field, chosen, written = ("spec", block_name), block["source"], problems.places.lines

    def is_override(*path: str) -> bool:
        return written.get((*field, *path), ("", 0))[0] == OVERRIDES

    def warn_unused(source: str, *below: str) -> None:
        problems.warn((*field, source, *below), f"is unused, as the source is {chosen}; add 'source: {source}'")

    for source, needed in (("git", "ref"), ("runfile", "url")):
        given = needed in block.get(source, {}) or problems.refused((*field, source), (*field, source, needed))
        if chosen == source and not given:
            problems.error((*field, "source"), f"is {source}, which needs {source}.{needed}")
    for source in ("git", "runfile", "latest"):
        if source in block and (*field, source) in written and (*field, "source") not in written:
            warn_unused(source)
    default = default_sources()[block_name]
    if default in block and chosen != default and not is_override("source"):
        for pin in ("version", "branch"):
            if is_override(default, pin):
                warn_unused(default, pin)
            elif pin in block[default] and (*field, default, pin) in written:
                problems.advise((*field, default, pin), f"is unused, as the source is {chosen}; remove one of the two")
