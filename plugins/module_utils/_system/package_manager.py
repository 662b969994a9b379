"""What apt and dnf have in common.

A package manager gets our repositories for one operation. So the host's own lists are never edited, a repository that
they already name cannot clash with ours, and unattended upgrades never see ours.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol, TypedDict

from .package_database import PackageStatus
from .system import System

# `distribution` takes the place of the host's own repositories, and the others stand beside them.
SourceLabel = Literal["distribution", "vendor", "vault-baseos", "vault-appstream"]


class PackageSource(TypedDict, total=False):
    """One repository."""

    url: str
    suites: str  # for apt
    components: str  # for apt
    signed: Literal["index"]  # for dnf, where the vendor signs the index and not each package
    keyFile: str  # for dnf: a signing key that the host has
    only: str  # for dnf: a pattern of the only packages to take from it


class PackageFamily(TypedDict):
    """Packages that must all have one version, although they reach the host as each other's dependencies."""

    patterns: list[str]
    shunned: list[str]  # patterns of those that must go, and which apt would otherwise try to move to that version too
    stream: str | None  # the dnf module stream that has them


@dataclass(frozen=True)
class ManagerSetup:
    """What a package manager is given for one operation."""

    folder: Path  # a temporary one, for its lists of repositories
    sources: Mapping[SourceLabel, PackageSource]
    keys: Mapping[str, bytes]  # by the label of a source
    env: Mapping[str, str]
    dormant_repository: str | None  # one of the host's own that is off, and is to be on for this operation
    scratch: Path | None  # in a dry run: where to keep all lists, caches and logs


class PackageManager(Protocol):
    """apt or dnf. Packages to install are a mapping of names to versions, where None leaves the version open."""

    origin: str  # the repository, for messages
    trouble: str  # what went wrong in reading the repositories, to add to an error
    warnings: list[str]  # of the host's own repositories

    def __init__(self, system: System, setup: ManagerSetup) -> None:
        """Define the repositories."""

    def resume(self, unfinished: list[str], abandoned: list[str]) -> None:
        """Make the manager able to go on after a run of it was cut short.

        The next `install` mends those of `unfinished` that are damaged. Those of `abandoned` may be removed instead.
        """

    def show_family(self, family: PackageFamily | None) -> None:
        """Make a family's packages visible."""

    def undo_show_family(self) -> None:
        """Undo `show_family`, so that the host's own upgrades stay with what is installed."""

    def offered(self, name: str) -> list[str]:
        """The versions of a package that the vendor has, or without one the distribution. The newest comes first."""

    def pin_family(self, family: PackageFamily | None, version: str) -> None:
        """Keep a family's packages at one version."""

    def removals(self, chosen: Mapping[str, str | None]) -> list[str]:
        """The packages that would go to make room for these. Raise if these cannot be had."""

    def arrivals(self, chosen: Mapping[str, str | None]) -> list[str]:
        """The packages that would be installed or replaced, with these."""

    def reinstall(self, installed: Mapping[str, str]) -> None:
        """Install packages once more, in the versions that they have."""

    def install(self, chosen: Mapping[str, str | None], *, download_only: bool = False) -> None:
        """Install packages, or only download them."""

    @staticmethod
    def remove_unneeded(system: System, held: list[str], ours: Mapping[str, PackageStatus]) -> list[str]:
        """Lift our holds, and remove those of our packages that nothing else needs, in whatever state. Name them."""
