"""The sources `git` and `latest`: one way to build every component, each from a recipe of its own."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product

from ...module_utils._contract.errors import ProvisionError
from ...module_utils._contract.ledger import ComponentEntry
from ...module_utils._contract.steps import Download, File
from ...module_utils._contract.versions import numbers, upstream_version
from ...module_utils._operations.builds import BuildSource, DiscardBuild, InstallBuild
from ...module_utils._operations.operation import Operation
from .._spec.fields import ContainerRuntimeLatestSpec as LatestSpec  # every component's `latest` has this shape
from .._spec.fields import GitSpec
from . import packages
from .distributions import ARCHITECTURES, distribution_of
from .goal import Checkout, Goal, Host
from .inputs import digest_variants, present
from .proxy import proxy_variables


@dataclass(frozen=True)
class Recipe:
    """How to build a repository.

    The tree has no .git, so `commands` and `env` tell it what git would: `{describe}`, `{version}` and `{commit}`.
    """

    repo: str  # upstream's
    commands: list[list[str]]
    outputs: list[str] = field(default_factory=list)  # patterns of the programs that it makes
    env: dict[str, str] = field(default_factory=dict)
    needs: dict[str, list[str]] = field(default_factory=dict)  # further packages, by package format
    main: str = "main"  # what upstream calls that branch
    kernel_modules: bool = False  # it is built with the kernel's compiler, and not with Go


@dataclass
class Build:
    """What a component's block asks to have built. The repository is asked only for what is needed."""

    goal: Goal
    component: str
    recipe: Recipe
    source: str
    repo: str
    ref: str

    @cached_property
    def commit(self) -> str:
        """The commit to build."""
        built = [entry["commit"] for entry in self._entries() if "commit" in entry]
        return self.goal.lookups.commit(self.repo, self.ref, built)

    @cached_property
    def checkout(self) -> Checkout:
        """The source tree, which is fetched when this is first read."""
        return self.goal.lookups.checkout(self.repo, self.ref, self.commit)

    @property
    def version(self) -> str:
        """The version of the tag that is nearest to the commit."""
        built = (entry["version"] for entry in self._entries() if entry.get("commit") == self.commit)
        return next(built, None) or upstream_version(self.checkout.describe)

    def build_operations(self, host: Host) -> list[Operation]:
        """Operations that install the tools, and build."""
        checkout, distribution, spec = self.checkout, distribution_of(host), self.goal.spec
        files: dict[str, File] = {"source": {"file": checkout.archive}}
        if not self.recipe.kernel_modules:
            if not checkout.go:
                raise ProvisionError(f"{self.ref} of the {self.component}'s repository names no Go version in go.mod.")
            files["go"] = _go_release(checkout.go, host.system["arch"])
        values = {"describe": checkout.describe, "version": upstream_version(checkout.describe), "commit": self.commit}
        variables = {name: value.format(**values) for name, value in self.recipe.env.items()}
        commands = [[word.format(**values) for word in command] for command in self.recipe.commands]
        for command in commands:
            if command[0] == "make":  # variables on its command line win over those in the Makefile
                command += [f"{name}={value}" for name, value in variables.items()]
        tools = packages.install(spec, host, [*distribution.build, *self.recipe.needs.get(distribution.format, [])])
        libraries = distribution.developer_repository.replace("@ARCH@", ARCHITECTURES[host.system["arch"]])
        return [
            replace(tools, dormant_repository=libraries or None),
            BuildSource(files, self.commit, commands, variables | proxy_variables(spec), self.recipe.kernel_modules),
        ]

    def install_operations(self, restart: str | None = None) -> list[Operation]:
        """Operations that put the programs in place of the package's, and clear the build away."""
        return [InstallBuild(self.component, self.commit, self.recipe.outputs, "/usr/bin", restart), DiscardBuild()]

    def _entries(self) -> list[ComponentEntry]:
        return [host.entry(self.component) for host in self.goal.hosts]


def build_for(
    goal: Goal, component: str, recipe: Recipe, source: str, git: GitSpec | None, latest: LatestSpec | None = None
) -> Build | None:
    """The build that a block's `source`, `git` and `latest` ask for, or None where the source is a release."""
    if source == "git" and git:
        repo, ref = git.get("repo") or recipe.repo, git["ref"]
    elif source == "latest" and latest:
        repo, ref = latest.get("repo") or recipe.repo, latest["track"]
    else:
        return None
    return Build(goal, component, recipe, source, repo, recipe.main if (repo, ref) == (recipe.repo, "main") else ref)


def git_inputs(git: GitSpec | None) -> dict[str, object] | None:
    """A block's `git`, for the digest of its component's inputs."""
    return None if git is None else present(repo=git.get("repo"), ref=git.get("ref"))


def source_inputs(
    source: str, version: str | None, git: GitSpec | None, latest: LatestSpec
) -> list[tuple[str | None, dict[str, object] | None, dict[str, object]]]:
    """The `digest_variants` of a block's package version, `git` and `latest`, of which its `source` uses one."""
    followed = present(repo=latest.get("repo"), track=latest["track"])
    versions = digest_variants(version, None, is_used=source == "package")
    gits = digest_variants(git_inputs(git), None, is_used=source == "git")
    return list(product(versions, gits, digest_variants(followed, present(track="main"), is_used=source == "latest")))


def ledger_entry(name: str, build: Build | None, source: str) -> ComponentEntry:
    """The planner's part of a component's entry in the ledger. `source` counts where there is no build."""
    return {"name": name, "source": build.source, "commit": build.commit} if build else {"name": name, "source": source}


def _go_release(version: str, arch: str) -> Download:
    """Go's archive. From 1.21 on, the name of a minor's first release ends in `.0`."""
    first = ".0" if re.fullmatch(r"1\.\d+", version) and numbers(version) >= (1, 21) else ""
    url = f"https://dl.google.com/go/go{version}{first}.linux-{arch}.tar.gz"
    return {"url": url, "checksumUrl": f"{url}.sha256"}
