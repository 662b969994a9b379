"""Renewing a node's certificates. None of it needs the API, which is down once they have expired."""

from __future__ import annotations

import base64
import re
import shutil
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..._contract.errors import ProvisionError
from ..._contract.keys import Key
from ..._contract.ledger import restart_note
from ..._contract.wire import Json
from ..._operations.heartbeat import AwaitHeartbeat
from ..._operations.operation import NothingToTry, Operation
from ..._system.dry_machine import DryMachine
from ..._system.files import copy_atomically, flush, write_atomically
from ..._system.kubectl import KUBELET_KUBECONFIG
from ..._system.machine import Machine
from ..._system.os_facts import node_name
from ..._system.system import System
from .certificates import KUBELET_SERVING, RENEWABLE, read_certificate
from .kubeadm import private_file
from .kubelet import KUBELET, restart_kubelet
from .notes import RENEWING_NOTE, REWRITING_NOTE
from .static_pods import STATIC_PODS, Restart, await_control_plane, stop_pods

KUBELET_CLIENT = "/var/lib/kubelet/pki/kubelet-client-current.pem"  # a link, which the kubelet moves when it rotates
EARLIER_CERTIFICATES = "earlier-certificates"  # a folder in the state directory
KUBELET_KUBECONFIGS: Key[dict[str, str]] = Key("kubelet kubeconfigs")  # by node; each has a new key


@dataclass(frozen=True)
class RenewCertificates(Operation):
    """Have kubeadm renew some of this control plane's certificates. `RestartForCertificates` has to follow."""

    files: list[str]  # keys of `RENEWABLE`
    documents: list[Json]  # which say for how long; without them kubeadm would ask the API

    def apply(self, machine: Machine) -> None:
        machine.set_note(RENEWING_NOTE, (machine.note(RENEWING_NOTE) or {}) | dict.fromkeys(self._pods(), 0))
        self._keep_or_put_back(machine)
        with private_file(machine, *self.documents) as config:
            for file in self.files:
                before = read_certificate(machine, file)
                said = machine.run("kubeadm", "certs", "renew", RENEWABLE[file].name, "--config", config)
                if read_certificate(machine, file) == before:
                    raise ProvisionError(f"kubeadm has not renewed {file}: {said.strip()}")
        machine.flush()
        machine.set_note(REWRITING_NOTE, None)
        shutil.rmtree(machine.state_dir / EARLIER_CERTIFICATES)
        machine.changes.append(f"renewed {', '.join(RENEWABLE[file].name for file in self.files)}")

    def dry_run(self, machine: DryMachine) -> None:
        machine.restarts.extend(self._pods())

    def _keep_or_put_back(self, machine: Machine) -> None:
        """Copy the files aside, or put the copies back where an interrupted renewal may have damaged them."""
        folder, rewriting = machine.state_dir / EARLIER_CERTIFICATES, machine.note(REWRITING_NOTE) or []
        folder.mkdir(mode=0o700, exist_ok=True)
        for file in self.files:
            for path in map(machine.path, {file, file.replace(".crt", ".key")}):
                copy = folder / f"{RENEWABLE[file].name}{path.suffix}"
                if file in rewriting and copy.exists():
                    copy_atomically(copy, path.resolve())
                elif path.exists():
                    copy_atomically(path.resolve(), copy)  # kubeadm writes through a link
        machine.set_note(REWRITING_NOTE, self.files)

    def _pods(self) -> list[str]:
        return [pod for pod in STATIC_PODS if any(RENEWABLE[file].pod == pod for file in self.files)]


@dataclass(frozen=True)
class RestartForCertificates(NothingToTry):
    """Restart the programs that still run with old certificates, without waiting for them."""

    also_kubelet: bool = False  # which ends its long pauses between the starts of pods that kept crashing

    def apply(self, machine: Machine) -> None:
        renewing = machine.note(RENEWING_NOTE) or {}
        if due := [pod for pod, restarted_at in renewing.items() if not restarted_at]:
            now = time.time()
            stop_pods(machine, *due)
            machine.set_note(RENEWING_NOTE, renewing | dict.fromkeys(due, now))
            machine.changes.append(f"restarted {', '.join(due)}")
        if self.also_kubelet or machine.note(restart_note(KUBELET)):
            machine.run("systemctl", "daemon-reload")
            restart_kubelet(machine)
            machine.set_note(restart_note(KUBELET), None)


@dataclass(frozen=True)
class AwaitRenewal(NothingToTry):
    """Wait until the restarted programs work with their new certificates."""

    def apply(self, machine: Machine) -> None:
        for pod, restarted_at in sorted((machine.note(RENEWING_NOTE) or {}).items()):
            Restart(machine, pod, since=restarted_at).wait(may_crash=True)
        AwaitHeartbeat().apply(machine)
        await_control_plane(machine)
        machine.set_note(RENEWING_NOTE, None)


@dataclass(frozen=True)
class RenewKubeletServing(Operation):
    """Delete the certificate that the kubelet has made for its own port. It makes another when it starts."""

    def apply(self, machine: Machine) -> None:
        machine.plan_restart(KUBELET)
        for suffix in (".crt", ".key"):
            machine.path(KUBELET_SERVING).with_suffix(suffix).unlink(missing_ok=True)
        machine.changes.append("renewed kubelet-serving")

    def dry_run(self, machine: DryMachine) -> None:
        machine.restarts.append(KUBELET)


@dataclass(frozen=True)
class SignForKubelets(NothingToTry):
    """On a control plane: make new credentials for kubelets that can no longer ask for them."""

    nodes: list[str]
    documents: list[Json]

    def apply(self, machine: Machine) -> None:
        kubeconfigs = {}
        with private_file(machine, *self.documents) as config:
            for node in self.nodes:
                identity = ("--org=system:nodes", f"--client-name=system:node:{node}")
                kubeconfigs[node] = machine.run("kubeadm", "kubeconfig", "user", *identity, "--config", config)
        machine.tell_later_steps(KUBELET_KUBECONFIGS, kubeconfigs)


@dataclass(frozen=True)
class RenewKubeletClient(Operation):
    """Give the kubelet what `SignForKubelets` has made for it. `RestartForCertificates` has to follow."""

    node: str
    kubeconfig: str | None = None  # the controller fills this in

    def given(self, from_earlier_steps: Mapping[str, Any]) -> Operation:
        return replace(self, kubeconfig=(KUBELET_KUBECONFIGS.of(from_earlier_steps) or {}).get(self.node))

    def apply(self, machine: Machine) -> None:
        if not self.kubeconfig:
            raise ProvisionError(
                f"No certificate has been made for {node_name()} in this run. "
                "A control plane has to sign it, so run again with one that works."
            )
        machine.plan_restart(KUBELET)
        install_kubelet_client(machine, self.kubeconfig)
        machine.changes.append("renewed kubelet-client")

    def dry_run(self, machine: DryMachine) -> None:
        machine.restarts.append(KUBELET)


def install_kubelet_client(system: System, kubeconfig: str) -> None:
    """Put a kubeconfig's certificate and key where the kubelet rotates them, and point its own kubeconfig there."""
    embedded = dict(re.findall(r"client-(certificate|key)-data: (\S+)", kubeconfig))
    link = system.path(KUBELET_CLIENT)
    file = link.with_name(time.strftime("kubelet-client-%Y-%m-%d-%H-%M-%S.pem"))
    link.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(file, base64.b64decode(embedded["certificate"]) + base64.b64decode(embedded["key"]))
    draft = link.with_name(".gpudeck-link")
    draft.unlink(missing_ok=True)
    draft.symlink_to(file)
    draft.replace(link)
    flush(link.parent)
    own = system.path(KUBELET_KUBECONFIG)
    text = re.sub(r"client-(certificate|key)(-data)?: \S+", rf"client-\1: {KUBELET_CLIENT}", own.read_text())
    write_atomically(own, text.encode())
