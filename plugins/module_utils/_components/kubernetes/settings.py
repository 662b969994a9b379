"""Giving a live node other settings, and putting the earlier ones back if a program does not return."""

from __future__ import annotations

import shutil
from dataclasses import dataclass
from pathlib import Path

from ..._contract.errors import ProvisionError
from ..._contract.versions import upstream_version
from ..._contract.wire import Json
from ..._operations.heartbeat import AwaitHeartbeat
from ..._operations.node import ReturnToService, require_etcd_can_spare_us
from ..._operations.operation import NothingToTry, Operation
from ..._system.dry_machine import DryMachine, Untried
from ..._system.files import copy_atomically, write_atomically
from ..._system.machine import Machine
from ..._system.system import System
from .kubelet import KUBELET, restart_kubelet
from .notes import SETTINGS_NOTE, STALE_MANAGERS_NOTE, UNPROVEN_NOTE
from .rendering import changed_files, validate
from .static_pods import API_SERVER, ETCD, Restart, await_control_plane, manifest_of, stop_pods

EARLIER_SETTINGS = "earlier-settings"  # a folder in the state directory
SHORTEST_HIDDEN = 6  # of the user's values in an error; a shorter one would be found in other words


@dataclass(frozen=True)
class CheckSettings(Operation):
    """Have this host's kubeadm validate each of these configs."""

    configs: list[list[Json]]
    version: str  # of the kubeadm that they are for

    def apply(self, machine: Machine) -> None:
        for documents in self.configs:
            validate(machine, documents)

    def dry_run(self, machine: DryMachine) -> None:
        if _has_kubeadm(machine, self.version):  # or else the controller has asked it
            self.apply(machine)


@dataclass(frozen=True)
class NoteSettings(NothingToTry):
    """Note which settings some parts of this node run with, or are about to be given by kubeadm."""

    digests: dict[str, str]  # by part

    def apply(self, machine: Machine) -> None:
        machine.set_note(SETTINGS_NOTE, (machine.note(SETTINGS_NOTE) or {}) | self.digests)


@dataclass(frozen=True)
class ApplySettings(Operation):
    """Write the files of some parts anew, and restart one program after another, but only those whose files differ."""

    documents: list[Json]  # this node's InitConfiguration, the ClusterConfiguration and the KubeletConfiguration
    pool: Json  # what this host's type sets for its kubelet
    digests: dict[str, str]  # of the parts to write
    version: str  # of the node's kubeadm
    ready: bool  # whether the node has to be Ready afterwards
    resets_managers: bool = False  # the node has been drained for that

    def apply(self, machine: Machine) -> None:
        validate(machine, self.documents)
        changed = changed_files(machine, self.documents, self.pool, self.digests)
        if ETCD in changed:
            require_etcd_can_spare_us(machine)
        try:
            for program, files in changed.items():
                self._change(machine, program, files)
            await_control_plane(machine)
        except ProvisionError as error:
            afterwards = self._put_back(machine)
            raise ProvisionError(_hide_arguments(f"{error}\n{afterwards}", self.documents[1])) from None
        _forget_earlier_settings(machine)
        NoteSettings(self.digests).apply(machine)

    def dry_run(self, machine: DryMachine) -> None:
        if not _has_kubeadm(machine, self.version):
            raise Untried("the settings", f"kubeadm {self.version} is not installed yet")
        validate(machine, self.documents)
        machine.restarts.extend(changed_files(machine, self.documents, self.pool, self.digests))

    def _change(self, machine: Machine, program: str, files: dict[str, bytes]) -> None:
        (machine.state_dir / EARLIER_SETTINGS).mkdir(mode=0o700, exist_ok=True)
        kept = [file for file in files if machine.path(file).exists()]
        for file in kept:
            copy_atomically(machine.path(file), _earlier(machine, file))
        machine.set_note(UNPROVEN_NOTE, (machine.note(UNPROVEN_NOTE) or {}) | {program: kept})
        if program == KUBELET and self.resets_managers:
            machine.set_note(STALE_MANAGERS_NOTE, True)
        _restart_with(machine, program, files, ready=self.ready)

    def _put_back(self, machine: Machine) -> str:
        """Put the earlier settings back, and say how that went."""
        try:
            PutBackSettings(self.ready).apply(machine)
        except ProvisionError as error:
            return f"The earlier settings were put back, and the node does not work with them either: {error}"
        return "The earlier settings were put back, and the node works with them."


@dataclass(frozen=True)
class WriteKubeletConfig(NothingToTry):
    """Write the config for the kubelet that an upgrade is about to start. The cluster's may be older than the spec."""

    documents: list[Json]  # as in `ApplySettings`
    pool: Json

    def apply(self, machine: Machine) -> None:
        validate(machine, self.documents)
        for file, content in changed_files(machine, self.documents, self.pool, [KUBELET]).get(KUBELET, {}).items():
            machine.plan_restart(KUBELET)
            write_atomically(machine.path(file), content, 0o644)
            machine.changes.append(f"wrote {file}")


@dataclass(frozen=True)
class PutBackSettings(NothingToTry):
    """Give the programs whose new settings are unproven their earlier files, and return the node to service."""

    ready: bool  # whether the node has to be Ready afterwards

    def apply(self, machine: Machine) -> None:
        if not (unproven := machine.note(UNPROVEN_NOTE)):
            return
        # All at once: the API server may be down, and no program can be seen to be Ready without it.
        restarts = [Restart(machine, program) for program in unproven if program != KUBELET]
        if API_SERVER in unproven or ETCD in unproven:
            # A kubelet that has not reached the API since it started, as after a boot, never replaces a static pod.
            machine.run("systemctl", "stop", KUBELET)
        stop_pods(machine, *(program for program in unproven if program != KUBELET))
        for file in (file for files in unproven.values() for file in files):
            copy_atomically(_earlier(machine, file), machine.path(file))
        if KUBELET in unproven or not machine.is_active(KUBELET):
            restart_kubelet(machine)
        for restart in restarts:
            restart.wait(may_crash=True)
        AwaitHeartbeat().apply(machine)
        await_control_plane(machine)
        ReturnToService(self.ready).apply(machine)
        _forget_earlier_settings(machine)
        machine.changes.append(f"put back the settings of {', '.join(unproven)}")


def _restart_with(machine: Machine, program: str, files: dict[str, bytes], *, ready: bool) -> None:
    """Write a program's files, and wait until it works with them."""
    restart = Restart(machine, program)
    for file, content in files.items():
        path = machine.path(file)
        write_atomically(path, content, path.stat().st_mode & 0o777 if path.exists() else 0o600)
        machine.changes.append(f"wrote {file}")
    if program == KUBELET:
        restart_kubelet(machine)
        AwaitHeartbeat().apply(machine)
        ReturnToService(ready).wait(machine)
        return
    if manifest_of(program) not in files:  # for which the kubelet would restart it
        stop_pods(machine, program)
    restart.wait()
    machine.changes.append(f"restarted {program}")


def _hide_arguments(message: str, cluster: Json) -> str:
    """Mask the values of a ClusterConfiguration's `extraArgs`. A program may quote an argument that it rejects."""
    sections = [cluster.get(name) or {} for name in ("apiServer", "controllerManager", "scheduler")]
    values = []
    for section in (*sections, (cluster.get("etcd") or {}).get("local") or {}):
        arguments = section.get("extraArgs") or {}
        # kubeadm's v1beta3 has a mapping. Later formats have a list, in which a name may come more than once.
        named = (
            arguments.items()
            if isinstance(arguments, dict)
            else [(each["name"], each.get("value")) for each in arguments]
        )
        values += [value for name, value in named if name != "feature-gates" and isinstance(value, str)]
    for value in sorted(values, key=len, reverse=True):  # a short value may be a part of a longer one
        if len(value) >= SHORTEST_HIDDEN:
            message = message.replace(value, "********")
    return message


def _earlier(machine: Machine, file: str) -> Path:
    return machine.state_dir / EARLIER_SETTINGS / Path(file).name


def _forget_earlier_settings(machine: Machine) -> None:
    machine.set_note(UNPROVEN_NOTE, None)
    machine.set_note(STALE_MANAGERS_NOTE, None)
    shutil.rmtree(machine.state_dir / EARLIER_SETTINGS, ignore_errors=True)


def _has_kubeadm(system: System, version: str) -> bool:
    return upstream_version(system.output("kubeadm", "version", "--output=short") or "") == version
