"""Making a backup on a control plane: for the controller, or to stay there before an upgrade."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
import time
import uuid
from dataclasses import dataclass
from pathlib import Path

from ..._contract.archives import OUTBOX, PARCEL, Parcel
from ..._contract.errors import ProvisionError
from ..._contract.times import timestamp
from ..._contract.versions import upstream_version
from ..._operations.operation import NothingToTry
from ..._system.commands import retry
from ..._system.kubectl import as_admin
from ..._system.machine import Machine
from ..._system.system import System
from .authority import authority
from .backup_archive import FILES, FORMAT_VERSION, SNAPSHOT, BackupIndex, verify_archive, write_archive
from .dns import KUBELET_CONFIG
from .etcd import save_snapshot
from .notes import UPGRADE_NOTE
from .objects import KUBEADM_SETTINGS, LiveObjects
from .static_pods import API_SERVER, STATIC_PODS, flag_of, flags_of
from .torn_files import KUBERNETES_FOLDER

SNAPSHOTS = "snapshots"  # a folder in the state directory
KEPT_SNAPSHOTS = 3
ENCRYPTION = "encryption-provider-config"
FILE_BYTES = 4 << 20  # a larger file is no setting, but a log or the like
ABANDONED_SECONDS = 86400  # after which a backup that no controller has fetched is deleted


@dataclass(frozen=True)
class _BackUp(NothingToTry):
    """What both kinds of backup have in common."""

    environment: str  # its name
    settings: dict[str, str]  # as in `BackupIndex`

    def _write(self, machine: Machine, target: Path) -> None:
        """Write and verify an archive. It appears at `target` only when it is whole."""
        target.parent.mkdir(mode=0o700, exist_ok=True)
        for unfinished in target.parent.glob("draft-*"):
            shutil.rmtree(unfinished)
        index = self._index(machine)
        if flag_of(machine, API_SERVER, ENCRYPTION) and ENCRYPTION not in index["configuration"]:
            machine.warnings.append(
                f"--{ENCRYPTION} is only in the API server's manifest, so a restored one could not read the Secrets. "
                "Put it in kubeAdmPatches, run `site`, and back up again."
            )
        with tempfile.TemporaryDirectory(dir=target.parent, prefix="draft-") as scratch:
            snapshot, draft = Path(scratch) / "snapshot", Path(scratch) / "archive"
            retry(lambda: save_snapshot(machine, snapshot), 30, "")
            files = {f"{FILES}{file}": machine.path(file) for file in _files(machine)}
            write_archive(draft, index, {SNAPSHOT: snapshot, **files})
            verify_archive(draft, "The new backup")
            draft.replace(target)

    def _index(self, system: System) -> BackupIndex:
        live = retry(lambda: LiveObjects(as_admin(system)).read([KUBEADM_SETTINGS]), 60, "The API did not answer")
        configuration = live.data(KUBEADM_SETTINGS).get("ClusterConfiguration", "")
        values = dict(re.findall(r"""(?m)^(\w+): ['"]?([^\s'"]+)""", configuration))
        if "kubernetesVersion" not in values:
            raise ProvisionError("The cluster lacks the ConfigMap kubeadm-config. Run `site`, which makes it again.")
        return {
            "formatVersion": FORMAT_VERSION,
            "environment": self.environment,
            "createdAt": timestamp(time.time()),
            "kubernetesVersion": upstream_version(values["kubernetesVersion"]),
            "endpoint": values.get("controlPlaneEndpoint") or as_admin(system).server(),
            "authority": authority(system) or "",
            "configuration": configuration,
            "settings": self.settings,
            "members": {},
        }


@dataclass(frozen=True)
class BackUpForController(_BackUp):
    """Make a backup, and tell the later steps where it waits."""

    def apply(self, machine: Machine) -> None:
        target = machine.state_dir / OUTBOX / f"{uuid.uuid4().hex}.tar.gz"
        for abandoned in target.parent.glob("*.tar.gz"):
            if time.time() - abandoned.stat().st_mtime > ABANDONED_SECONDS:
                abandoned.unlink()
        self._write(machine, target)
        machine.tell_later_steps(PARCEL, Parcel(name=target.name, size=target.stat().st_size))


@dataclass(frozen=True)
class BackUpBeforeUpgrade(_BackUp):
    """Leave a backup on this host, and delete all but the newest. Once kubeadm has done its half, make no other."""

    version: str  # that the upgrade goes to

    def apply(self, machine: Machine) -> None:
        folder, begun = machine.state_dir / SNAPSHOTS, machine.note(UPGRADE_NOTE)
        ending = f"-before-{self.version}.tar.gz"
        earlier_attempts = sorted(folder.glob(f"*{ending}"))
        if earlier_attempts and begun and begun["applied"]:
            return
        target = folder / f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}{ending}"
        self._write(machine, target)
        # The first attempt's is from before any change, so further attempts must not push it out.
        for old in set(earlier_attempts[1:]) - {target}:
            old.unlink()
        for old in sorted(folder.glob("*.tar.gz"))[:-KEPT_SNAPSHOTS]:
            old.unlink()
        machine.changes.append(f"left a backup in {target}")


def _files(system: System) -> list[str]:
    """The PKI and the configuration, with any file that an argument names, such as the keys that encrypt Secrets."""
    inside = [f"/{path.relative_to(system.root)}" for path in system.path(KUBERNETES_FOLDER).rglob("*")]
    flags = [flag.partition("=") for pod in STATIC_PODS for flag in flags_of(system, pod)]
    named = [value for name, _, value in flags if value.startswith("/") and not name.endswith("log-path")]
    return [
        file
        for file in sorted({*inside, *map(os.path.normpath, named), KUBELET_CONFIG})
        if system.path(file).is_file()
        and system.path(file).stat().st_size <= FILE_BYTES
        and not file.startswith(f"{KUBERNETES_FOLDER}/tmp/")  # where kubeadm's upgrades leave copies of etcd
    ]
