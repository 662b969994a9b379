"""The operations that frame a component's work: its beginning, a reboot on the way, and its end."""

from __future__ import annotations

import time
from abc import abstractmethod
from dataclasses import dataclass

from .._contract.ledger import ComponentEntry, Timing, inputs_note
from .._system.dry_machine import DryMachine
from .._system.first_boot import wait_for_cloud_init_and_package_locks
from .._system.machine import Machine
from .operation import NothingToTry, Operation
from .package_records import set_unfinished_packages, unfinished_packages

SAME_WORK_SECONDS = 3600  # a component may take several steps, each with its `Begin`


def count_changes(machine: Machine) -> None:
    """Forget the times of a component's last work, once its present work has changed something."""
    if machine.changes or machine.reboot:
        timing = machine.ledger.timings.get(machine.component, {})
        timing.pop("earlierStartedAt", None)
        timing.pop("earlierFinishedAt", None)


@dataclass(frozen=True)
class Begin(NothingToTry):
    """Mark the step's component as unfinished until its `Finish`, and wait until the host is free."""

    def apply(self, machine: Machine) -> None:
        timing = machine.ledger.timings.get(machine.component, {})
        if "finishedAt" in timing or time.time() - timing.get("startedAt", 0) > SAME_WORK_SECONDS:
            begun: Timing = {"startedAt": time.time()}
            if "finishedAt" in timing:
                begun |= {"earlierStartedAt": timing["startedAt"], "earlierFinishedAt": timing["finishedAt"]}
            machine.ledger.timings[machine.component] = begun
        machine.set_note(inputs_note(machine.component), None)
        wait_for_cloud_init_and_package_locks(machine)


@dataclass(frozen=True)
class RebootIfAsked(NothingToTry):
    """The place in a step where the host reboots, if an earlier operation has called `Machine.ask_for_reboot`."""

    def apply(self, machine: Machine) -> None:
        """Do nothing: the step's call ends here, and the controller reboots the host and sends the rest."""


@dataclass(frozen=True)
class Finish(Operation):
    """Enter a component in the ledger as finished. Each component has a subclass that reads what really runs."""

    entry: ComponentEntry  # the part that the planner knows
    inputs: str  # the digest of what the component was made from

    @abstractmethod
    def found_afterwards(self, machine: Machine) -> ComponentEntry:
        """Read the rest of the entry from the host, now that the work is done."""

    def found_beforehand(self, machine: Machine) -> ComponentEntry:
        """Read the same in a dry run, where the component may not be there at all."""
        return self.found_afterwards(machine)

    def apply(self, machine: Machine) -> None:
        machine.flush()
        if unfinished_packages(machine):  # which the component has turned out to work without
            set_unfinished_packages(machine, [])
        machine.ledger.components[machine.component] = self.entry | self.found_afterwards(machine)
        count_changes(machine)
        timing = machine.ledger.timings.get(machine.component, {"startedAt": time.time()})
        machine.ledger.timings[machine.component] = {
            "startedAt": timing.get("earlierStartedAt", timing["startedAt"]),
            "finishedAt": timing.get("earlierFinishedAt", time.time()),
        }
        machine.set_note(inputs_note(machine.component), self.inputs)

    def dry_run(self, machine: DryMachine) -> None:
        """Work out the entry as it would be, since templates in later phases depend on it."""
        component, found = machine.component, self.found_beforehand(machine)
        entry, earlier = self.entry.copy(), machine.ledger.components.get(component, {})
        for kept in ("version", "modules"):
            if kept in earlier:
                entry[kept] = earlier[kept]
        entry |= found | machine.becomes
        if component in machine.chosen_versions and "commit" not in self.entry:
            entry["version"] = machine.chosen_versions[component]
        machine.ledger.components[component] = entry
        machine.found_versions[component] = found.get("version")
