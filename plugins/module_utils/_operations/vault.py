"""Installing a kernel's packages on a distribution that moves those of earlier minor releases to a vault."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Callable

from .._contract.errors import ProvisionError
from .._system.dry_machine import DryMachine
from .._system.machine import Machine
from .._system.package_manager import PackageSource, SourceLabel
from .packages import InstallPackages

NOT_OFFERED = "Unable to find a match"  # in dnf's words


@dataclass(frozen=True)
class InstallKernelPackages(InstallPackages):
    """Install packages, and add the distribution's archive, its vault, only if the host's repositories lack one."""

    vault: dict[SourceLabel, PackageSource] = field(default_factory=dict)

    def apply(self, machine: Machine) -> None:
        self._with_vault_if_needed(lambda operation: InstallPackages.apply(operation, machine))

    def dry_run(self, machine: DryMachine) -> None:
        self._with_vault_if_needed(lambda operation: InstallPackages.dry_run(operation, machine))

    def _with_vault_if_needed(self, attempt: Callable[[InstallPackages], None]) -> None:
        try:
            attempt(self)
        except ProvisionError as error:
            if NOT_OFFERED not in str(error):
                raise
            try:
                attempt(replace(self, sources={**self.sources, **self.vault}))
            except ProvisionError as second:
                raise ProvisionError(
                    f"{error}\nThe distribution's vault of earlier releases did not help: {second}\n"
                    "Upgrade the host and boot its newest kernel, or add a repository that has this kernel."
                ) from None
