"""Operations that tune the running system: its modules, its sysctl settings and its swap."""

from __future__ import annotations

from dataclasses import dataclass

from .._contract.errors import ProvisionError
from .._system.commands import last_lines
from .._system.dry_machine import DryMachine
from .._system.machine import Machine
from .operation import NothingToTry, Operation


@dataclass(frozen=True)
class RaiseSysctls(Operation):
    """Load modules and raise sysctl settings, now and at every boot. A setting that is higher now is not lowered."""

    modules: list[str]
    sysctls: dict[str, str]

    def apply(self, machine: Machine) -> None:
        self._write_boot_files(machine)
        # modprobe fails for a module that is built in, so its error is shown only if a setting turns out to be missing.
        loading = machine.execute("modprobe", "-a", *self.modules)
        for key, value in self.sysctls.items():
            path = machine.path("/proc/sys").joinpath(*key.split("."))
            if not path.exists():
                raise ProvisionError(f"The kernel has no {key}.\n{last_lines(loading)}")
            if int(path.read_text()) < int(value):
                path.write_text(value)
                machine.changes.append(f"set {key}")

    def dry_run(self, machine: DryMachine) -> None:
        self._write_boot_files(machine)

    def _write_boot_files(self, machine: Machine) -> None:
        modules = "".join(f"{name}\n" for name in self.modules)
        sysctls = "".join(f"{key} = {value}\n" for key, value in self.sysctls.items())
        machine.write(machine.path("/etc/modules-load.d/gpudeck.conf"), modules.encode())
        machine.write(machine.path("/etc/sysctl.d/99-zz-gpudeck.conf"), sysctls.encode())


@dataclass(frozen=True)
class TurnSwapOff(NothingToTry):
    """Turn all swap off until the next boot."""

    def apply(self, machine: Machine) -> None:
        if machine.output("swapon", "--show"):
            machine.run("swapoff", "-a")
            machine.changes.append("turned swap off")
