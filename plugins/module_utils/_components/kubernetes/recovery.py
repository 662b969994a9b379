"""Making a control plane anew from a backup. All of them restore the same snapshot, and then find each other."""

from __future__ import annotations

import json
import re
import shutil
import tarfile
import time
from dataclasses import dataclass
from pathlib import Path

from ..._contract.errors import Incurable, ProvisionError
from ..._contract.ledger import FORMING
from ..._contract.nodes import CONTROL_PLANE_LABEL
from ..._contract.wire import Json
from ..._operations.heartbeat import AwaitHeartbeat
from ..._operations.operation import FileOperation, NothingToTry
from ..._system.commands import retry
from ..._system.dry_machine import DryMachine
from ..._system.files import copy_atomically, write_atomically
from ..._system.kubectl import KUBELET_KUBECONFIG, as_admin, as_node
from ..._system.machine import Machine
from ..._system.os_facts import node_name
from ..._system.system import System
from .authority import PKI
from .backup_archive import FILES, SNAPSHOT, content_of
from .certificates import AUTHORITIES, RENEWABLE
from .kubeadm import private_file, run_kubeadm
from .kubelet import KUBELET, MANAGER_STATES, restart_kubelet, with_pool_patch
from .notes import RENEWING_NOTE, RESTORING_NOTE, REWRITING_NOTE, SETTINGS_NOTE, UNPROVEN_NOTE, UPGRADE_NOTE
from .rendering import render
from .renewal import install_kubelet_client
from .static_pods import ETCD, MANIFESTS, STATIC_PODS, Restart, is_running, last_errors, logs_of, manifest_of, stop_pods
from .torn_files import KUBERNETES_FOLDER

BACKUP = "backup"  # the label of the archive among an operation's files
RESTORE_POD = "gpudeck-etcd-restore"
RESTORE_SECONDS = 900  # with the pull of etcd's image
STOP_ATTEMPTS = 3  # the runtime may still be starting a pod that the kubelet has asked for
OLDEST_TOOL = "3.5.10-0"  # the first image of etcd that can raise the revision
# All control planes share these. Those of the next list name one host, so kubeadm makes them anew.
SHARED_KEYS = (*AUTHORITIES, *(file.replace(".crt", ".key") for file in AUTHORITIES), f"{PKI}/sa.key", f"{PKI}/sa.pub")
OF_ONE_HOST = (*RENEWABLE, *(file.replace(".crt", ".key") for file in RENEWABLE), KUBELET_KUBECONFIG)


@dataclass(frozen=True)
class SetControlPlaneAside(NothingToTry):
    """Stop whatever is left of a control plane, and move its data and a copy of its files beside etcd's folder."""

    etcd_folder: str

    def apply(self, machine: Machine) -> None:
        machine.set_note(RESTORING_NOTE, True)
        aside = machine.path(
            f"{self.etcd_folder.rstrip('/')}-set-aside-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}"
        )
        data = machine.path(self.etcd_folder) / "member"
        if data.exists() or machine.path(PKI).exists():
            aside.mkdir(mode=0o700, parents=True)
            if machine.path(KUBERNETES_FOLDER).exists():
                shutil.copytree(
                    machine.path(KUBERNETES_FOLDER), aside / "kubernetes", True, shutil.ignore_patterns("tmp")
                )
            machine.warnings.append(
                f"What was left of etcd and {KUBERNETES_FOLDER} is in {aside}. Delete it when all is well."
            )
        for pod in (*STATIC_PODS, RESTORE_POD):
            machine.path(manifest_of(pod)).unlink(missing_ok=True)
        machine.output("systemctl", "stop", KUBELET)  # or it might start a pod once more
        _end_static_pods(machine)
        if data.exists():
            shutil.move(data, aside / "member")
            machine.flush()
            machine.changes.append(f"set etcd's data aside, in {aside}")


@dataclass(frozen=True)
class RestoreControlPlane(FileOperation):
    """Give this host the backup's keys and data, and start it as a control plane. It does not wait for the others."""

    documents: list[Json]  # this node's InitConfiguration, the backup's ClusterConfiguration, a KubeletConfiguration
    pool: Json  # what this host's type sets for its kubelet
    etcd_folder: str
    members: dict[str, str]  # the URL of each control plane's etcd, by its node
    token: str  # the same on all of them, and new for each restore, so that no old member can join in
    digests: dict[str, str]  # of the parts of the settings that it gets
    revision_bump: int  # so that no client has seen the revision at which etcd goes on
    encryption_keys: str | None  # the file with the keys to the snapshot's Secrets, if they are encrypted

    def apply(self, machine: Machine) -> None:
        work = machine.path(self.etcd_folder) / "gpudeck-restore"
        shutil.rmtree(work, ignore_errors=True)
        work.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        work.mkdir(mode=0o700)
        self._unpack(machine, work / "snapshot.db")
        init, *others = self.documents
        with with_pool_patch(machine, init, self.pool) as patched, private_file(machine, patched, *others) as config:

            def phase(*name: str) -> None:
                run_kubeadm(machine, "init", "phase", *name, "--config", config)

            phase("certs", "all")
            phase("kubeconfig", "all")
            install_kubelet_client(machine, machine.path(KUBELET_KUBECONFIG).read_text())
            machine.run("systemctl", "daemon-reload")
            phase("kubelet-start")
            self._restore_data(machine, work)
            phase("etcd", "local")
            phase("control-plane", "all")
        machine.flush()
        for note in (FORMING, UPGRADE_NOTE, UNPROVEN_NOTE, RENEWING_NOTE, REWRITING_NOTE):
            machine.ledger.notes.pop(note.name, None)
        machine.set_note(SETTINGS_NOTE, self.digests)
        machine.changes.append("restored the control plane")

    def dry_run(self, machine: DryMachine) -> None:
        """Do nothing: the controller has verified the backup."""

    def _unpack(self, machine: Machine, snapshot: Path) -> None:
        """Write the shared keys and the snapshot, and any other file of the backup that this host lacks."""
        for file in (*OF_ONE_HOST, *MANAGER_STATES):
            machine.path(file).unlink(missing_ok=True)
        with tarfile.open(self.received(BACKUP), "r|gz") as tar:
            for member in tar:
                file = member.name.removeprefix(FILES)
                if member.name == SNAPSHOT:
                    with snapshot.open("wb") as target:
                        shutil.copyfileobj(content_of(tar, member), target)
                elif file == self.encryption_keys and machine.path(file).exists():
                    self._replace_keys(machine, machine.path(file), content_of(tar, member).read())
                elif file in SHARED_KEYS or (member.name.startswith(f"{FILES}/") and _is_to_fill_in(machine, file)):
                    machine.path(file).parent.mkdir(parents=True, exist_ok=True)
                    write_atomically(machine.path(file), content_of(tar, member).read(), member.mode & 0o777)

    def _replace_keys(self, machine: Machine, path: Path, keys: bytes) -> None:
        """Only the backup's keys are sure to open its Secrets. The host's may open the data that was set aside."""
        if path.read_bytes() != keys:
            copy_atomically(path.resolve(), kept := path.with_name(f"{path.name}.before-{self.token}"))
            write_atomically(path.resolve(), keys)
            machine.warnings.append(f"{path} now has the backup's keys. The host's own are in {kept}.")

    def _restore_data(self, machine: Machine, work: Path) -> None:
        """Have the kubelet run etcd's own tool, out of the image that etcd is going to run."""
        (etcd,) = render(machine, self.documents, {}, ETCD).values()
        image = re.sub(r":3\.5\.\d-\d+$", f":{OLDEST_TOOL}", re.findall(r"image: (\S+)", etcd.decode())[0])
        manifest, earlier_logs = machine.path(manifest_of(RESTORE_POD)), set(logs_of(machine, RESTORE_POD, "done"))
        manifest.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(manifest, json.dumps(self._pod(image, f"/{work.relative_to(machine.root)}")).encode())
        begun = time.time()

        def require_done() -> None:
            if set(logs_of(machine, RESTORE_POD, "done")) <= earlier_logs:
                logs = [log for log in logs_of(machine, RESTORE_POD, "restore") if log.stat().st_mtime > begun]
                if errors := last_errors(logs):
                    raise Incurable(errors)
                raise ProvisionError(f"its pod has not ended. The kubelet's log ends:\n{machine.service_log(KUBELET)}")

        try:
            retry(require_done, RESTORE_SECONDS, "The snapshot was not restored")
        finally:
            manifest.unlink()
        (work / "data/member").replace(work.parent / "member")
        shutil.rmtree(work)

    def _pod(self, image: str, work: str) -> Json:
        """A pod whose second container starts only if the first has succeeded. etcd's image has no shell."""
        tool = "etcdctl" if re.search(r":v?3\.[45]\.", image) else "etcdutl"  # kubeadm's images of 3.5 may lack that
        restore = [
            *(tool, "snapshot", "restore", f"{work}/snapshot.db", f"--data-dir={work}/data"),
            f"--name={node_name()}",
            f"--initial-advertise-peer-urls={self.members[node_name()]}",
            f"--initial-cluster={','.join(f'{name}={url}' for name, url in self.members.items())}",
            f"--initial-cluster-token={self.token}",
            *(f"--bump-revision={self.revision_bump}", "--mark-compacted"),
        ]
        mounts = [{"name": "work", "mountPath": work}]
        return {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": RESTORE_POD, "namespace": "kube-system", "annotations": {"restore": self.token}},
            "spec": {
                "hostNetwork": True,
                "restartPolicy": "Never",
                "priorityClassName": "system-node-critical",
                "initContainers": [{"name": "restore", "image": image, "command": restore, "volumeMounts": mounts}],
                "containers": [{"name": "done", "image": image, "command": [tool, "version"]}],
                "volumes": [{"name": "work", "hostPath": {"path": work, "type": "Directory"}}],
            },
        }


@dataclass(frozen=True)
class AwaitRestoredControlPlane(NothingToTry):
    """Wait until this control plane serves, and delete the nodes of control planes that etcd no longer has."""

    nodes: list[str]  # of all restored control planes

    def apply(self, machine: Machine) -> None:
        for pod in STATIC_PODS:  # the snapshot has them as Ready, with an earlier start
            Restart(machine, pod, since=machine.path(manifest_of(pod)).stat().st_mtime - 1).wait(may_crash=True)
        AwaitHeartbeat().apply(machine)
        kubectl = as_admin(machine)
        for node in kubectl.get(f"/api/v1/nodes?labelSelector={CONTROL_PLANE_LABEL}")["items"]:
            if (name := node["metadata"]["name"]) not in self.nodes:
                kubectl.run("delete", "node", name, "--ignore-not-found")
                machine.changes.append(f"took {name} out of the cluster")
        machine.set_note(RESTORING_NOTE, None)


@dataclass(frozen=True)
class RejoinRestoredCluster(NothingToTry):
    """Restart this worker's kubelet once the API is back. So it forgets what it knew, and registers if it has to."""

    def apply(self, machine: Machine) -> None:
        retry(lambda: as_node(machine).run("get", "--raw", "/readyz"), 600, "The restored API did not answer")
        restart_kubelet(machine)
        AwaitHeartbeat().apply(machine)


def _end_static_pods(system: System) -> None:
    """End the control plane's processes. Raise if one cannot be killed, as when it waits for a failed disk."""
    for _ in range(STOP_ATTEMPTS):
        stop_pods(system, *STATIC_PODS)
        if not (running := [pod for pod in STATIC_PODS if is_running(system, pod)]):
            return
    raise ProvisionError(
        f"{', '.join(running)} could not be stopped, so etcd's data was not touched. "
        "Look for disk errors in `dmesg`, reboot the host, and run `restore` again."
    )


def _is_to_fill_in(system: System, file: str) -> bool:
    """Whether a file of the backup is one of the user's that this host lacks. Other static pods may name their host."""
    return file not in OF_ONE_HOST and not file.startswith(f"{MANIFESTS}/") and not system.path(file).exists()
