"""The driver that the spec asks for, compared with the one that a host has."""

from __future__ import annotations

import re
from itertools import product

from ....module_utils._components.driver.facts import FACTS
from ....module_utils._components.driver.installation import (
    BUILT_MODULES,
    INSTALLING,
    RUNNING_INSTALLER,
    is_wanted_module,
)
from ....module_utils._contract.versions import without_v
from ..._plan.builds import build_for, git_inputs
from ..._plan.goal import Goal, Host
from ..._plan.inputs import digest, digest_variants, is_settled, present, was_made_from
from ..._plan.package_drift import packages_to_mend
from ..._spec.fields import Spec
from ..defaults import default_branch
from . import gpus, upstream

NAME = FACTS.component
DRIVERS_OWN_PACKAGE = re.compile(r"(?!.*(fabric|fmdrv|imex)).*(nvidia|cuda)")  # and not one of a service beside it


def driver_inputs(spec: Spec) -> list[str]:
    """The digests of what the driver is made from. The first is the one to store; see `digest_variants`."""
    block, digests = spec["nvidiaDriver"], []
    source, given = block["source"], block.get("runfile")
    named = present(branch=block["package"].get("branch"), version=block["package"].get("version"))
    address = None if given is None else present(url=given.get("url"), checksum=given.get("checksum"))
    for package, runfile, git in product(
        digest_variants(named, {}, is_used=source == "package"),
        digest_variants(address, None, is_used=source != "package"),  # a build gets its programs from a runfile
        digest_variants(git_inputs(block.get("git")), None, is_used=source == "git"),
    ):
        fields = present(
            install=block["install"],
            source=source,
            modules=block["modules"],
            force=block["force"],
            package=package,
            runfile=runfile,
            git=git,
        )
        if source == "package" and block["package"]["repository"] == "distribution":
            fields["repository"] = "distribution"
        digests.append(digest(fields))
    return digests


class Comparison:
    """Answers, for one host, what is wanted and how the host differs. Making one may ask the git repository."""

    def __init__(self, goal: Goal, host: Host) -> None:
        self.goal = goal
        self.host = host
        self.block = goal.spec["nvidiaDriver"]
        self.inputs = driver_inputs(goal.spec)
        self.build = build_for(goal, NAME, upstream.RECIPE, self.block["source"], self.block.get("git"))
        self.facts = FACTS.of(host.facts)
        self.entry = host.entry(NAME)
        # Both are empty where no driver is installed.
        self.installed_version, self.installed_modules = self.facts["installed"] or ["", ""]
        self.pin = self._pin()  # the version or branch that the spec names, if any
        self._packages_to_mend = packages_to_mend(goal, host, NAME)

    @property
    def asked_modules(self) -> gpus.Modules | None:
        """The kind of modules that the spec asks for, or None where it leaves that to us."""
        if self.build or "open" in self.block["package"].get("branch", "").split("-"):
            return "open"
        return None if self.block["modules"] == "auto" else self.block["modules"]

    @property
    def needs_fabric_manager(self) -> bool:
        """Whether the host has NVSwitches."""
        return self.facts["switches"] or self.facts["bridges"]

    @property
    def is_from_distribution(self) -> bool:
        """Whether the spec asks for the distribution's packages, whose modules come built and signed."""
        return self.block["source"] == "package" and self.block["package"]["repository"] == "distribution"

    def version_to_install(self) -> str | None:
        """A version or a branch. None is the repository's newest, or whatever the runfile or the build holds."""
        if self.pin or self.block["source"] != "package":
            return self.pin
        if kept := self.installed_version or self.entry.get("version"):
            # A distribution keeps only the newest of each branch.
            return upstream.branch_of(kept) if self.is_from_distribution else kept
        if gpus.needs_old_branch(self.facts["gpus"]):
            return str(gpus.LAST_BRANCH_FOR_VOLTA)
        on_nodes = self.goal.version_on_nodes(NAME, self.host)
        if on_nodes and self.is_from_distribution:
            return upstream.branch_of(on_nodes)
        return on_nodes or default_branch(self.goal, self.host)

    def needs_installing(self) -> bool:
        """Whether the wanted driver is not on disk."""
        if not self.installed_version or self.asked_modules not in (None, self.installed_modules):
            return True
        if self._is_damaged():
            return True
        kernel = self.goal.spec["kernel"].get("version") or self.host.system["kernel"]
        if self.is_from_distribution and (kernel != self.host.system["kernel"] or self._lacks_signed_modules()):
            return True
        if self.build:  # DKMS does not build such modules again for a new kernel
            built = self.host.note(BUILT_MODULES)
            return not built or (built["commit"], built["kernel"]) != (self.build.commit, kernel)
        if self.pin:
            return not is_wanted_module([self.installed_version, self.installed_modules], self.pin, None)
        # Of a runfile whose name has no version, only the ledger can tell whether it has been run.
        return self.block["source"] == "runfile" and not was_made_from(self.host, NAME, *self.inputs)

    def is_being_installed(self) -> bool:
        """Whether this run installs the driver, or finishes that. One that is only kept gets nothing new beside it."""
        return self.needs_installing() or bool(self.host.note(INSTALLING))

    def is_wrong_but_finished(self) -> bool:
        """Whether an earlier release has entered the wrong module as finished, and replacing it takes a reboot."""
        return (
            self.block["source"] == "package"
            and was_made_from(self.host, NAME, *self.inputs)
            and self.facts["installed"] == [self.entry.get("version"), self.entry.get("modules")]
            and not is_wanted_module([self.installed_version, self.installed_modules], self.pin, self.asked_modules)
            and self.needs_reboot()
        )

    def needs_loading(self) -> bool:
        """Whether the GPUs are not run by the installed driver."""
        return self.host.facts["gpu"] and self.facts["loaded"] != self.facts["installed"]

    def needs_reboot(self) -> bool:
        """Whether the GPUs are held by nouveau, or by a driver that has to go."""
        if not self.host.facts["gpu"]:
            return False
        if self.facts["nouveau"]:
            return True
        other_commit = self.build is not None and self.entry.get("commit") != self.build.commit
        return bool(self.facts["loaded"]) and (self.needs_installing() or self.needs_loading() or other_commit)

    def is_done(self) -> bool:
        """Whether the wanted driver is installed, at work, and in the ledger."""
        return (
            is_settled(self.host, NAME, *self.inputs)
            and self.entry.get("version") == self.installed_version
            and (self.facts["fabric"] or not self.needs_fabric_manager)
            and (self.facts["persistenced"] is not False or not self.host.facts["gpu"])
            and not self._packages_to_mend
            and not self.needs_installing()
            and not self.needs_loading()
        )

    def _is_damaged(self) -> bool:
        """Whether only a part of the driver may be on disk, whatever its module says."""
        if self.block["source"] != "package":
            return bool(self.host.note(RUNNING_INSTALLER))
        return any(DRIVERS_OWN_PACKAGE.match(name) for name in self._packages_to_mend)

    def _lacks_signed_modules(self) -> bool:
        found = self.facts["obstacles"]
        return found is not None and not any(name.startswith("linux-modules-") for name in found["packages"])

    def _pin(self) -> str | None:
        if self.build:
            if self.entry.get("commit") == self.build.commit:  # which spares fetching the tree
                return self.entry["version"] or None
            return self.build.checkout.modules_version or None
        if self.block["source"] == "runfile":
            return upstream.runfile_version(self.block)
        package = self.block["package"]
        return without_v(package.get("version")) or package.get("branch", "").partition("-")[0] or None
