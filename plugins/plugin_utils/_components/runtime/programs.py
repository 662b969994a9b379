"""The programs of a host's runtime, compared with those that the spec asks for."""

from __future__ import annotations

from ....module_utils._contract.versions import satisfies, upstream_version, without_v
from ..._plan.builds import build_for
from ..._plan.goal import Goal, Host
from ..._plan.package_drift import packages_to_mend
from .choice import found_runtime, runtime_name
from .packages import VENDOR_PACKAGES
from .recipes import RECIPES

COMPONENT = "runtime"


class Programs:
    """Answers, for one host, which programs are wanted and how the host differs."""

    def __init__(self, goal: Goal, host: Host) -> None:
        block = goal.spec["containerRuntime"]
        self._host = host
        self.name = runtime_name(goal)
        self.found = found_runtime(host)
        self.build = build_for(goal, COMPONENT, RECIPES[self.name], block["source"], block.get("git"), block["latest"])
        self.pin = None if self.build else without_v(block["package"].get("version"))
        self._to_mend = packages_to_mend(goal, host, COMPONENT, VENDOR_PACKAGES[self.name])

    @property
    def needs_build(self) -> bool:
        """Whether the spec asks for a build that is not in place. This may ask the git repository."""
        return self.build is not None and self._host.facts["downloads"].get(COMPONENT) != self.build.commit

    @property
    def has_unwanted_build(self) -> bool:
        """Whether an earlier build is in place, and the spec asks for the package."""
        return not self.build and "commit" in self._host.entry(COMPONENT)

    @property
    def replaces_package(self) -> bool:
        """Whether the runtime is there, but not in the pinned version."""
        if not self.found or not self.pin:
            return False
        packages = [self._host.facts["packages"].get(each, "") for each in VENDOR_PACKAGES[self.name]]
        versions = [self.found["version"], *packages]
        return self.has_unwanted_build or not any(satisfies(version, self.pin) for version in versions)

    @property
    def installs_package(self) -> bool:
        """Whether the runtime is missing, is to be replaced, or has packages to mend."""
        return self.replaces_package or not self.found or bool(self._to_mend)

    @property
    def are_replaced(self) -> bool:
        """Whether any program is to change, as far as that is known without asking the git repository."""
        is_first_build = self.build is not None and COMPONENT not in self._host.facts["downloads"]
        return self.installs_package or self.has_unwanted_build or is_first_build

    @property
    def will_change(self) -> bool:
        """Whether any program is to change."""
        return self.installs_package or self.needs_build or self.has_unwanted_build

    def is_pinned_version(self, version: str) -> bool:
        """Whether a program of this version meets the pin, which may have a packager's revision."""
        return bool(self.pin and satisfies(version, upstream_version(self.pin) or self.pin))
