"""Having kubeadm write a node's files into a scratch folder, so that they can be compared before anything restarts."""

from __future__ import annotations

import re
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ..._contract.errors import ProvisionError
from ..._contract.wire import Json
from ..._system.system import System
from .authority import CA_CERTIFICATE, PKI
from .certificates import alternative_names
from .dns import KUBELET_CONFIG
from .kubeadm import private_file
from .kubelet import KUBELET, with_pool_patch
from .static_pods import API_SERVER, CONTROLLER_MANAGER, ETCD, SCHEDULER, manifest_of

KUBELET_ARGUMENTS, CERTIFICATE_NAMES = "kubelet arguments", "certificate names"


class PartFiles(NamedTuple):
    """Where one part of a node's settings is kept."""

    program: str  # that reads it
    phase: str  # of `kubeadm init`, which writes it
    files: list[str]


# The parts of a node's settings, in the order in which they change.
PARTS: dict[str, PartFiles] = {
    ETCD: PartFiles(ETCD, "etcd local", [manifest_of(ETCD)]),
    CERTIFICATE_NAMES: PartFiles(API_SERVER, "certs apiserver", [f"{PKI}/apiserver.crt", f"{PKI}/apiserver.key"]),
    API_SERVER: PartFiles(API_SERVER, "control-plane apiserver", [manifest_of(API_SERVER)]),
    CONTROLLER_MANAGER: PartFiles(
        CONTROLLER_MANAGER, "control-plane controller-manager", [manifest_of(CONTROLLER_MANAGER)]
    ),
    SCHEDULER: PartFiles(SCHEDULER, "control-plane scheduler", [manifest_of(SCHEDULER)]),
    KUBELET: PartFiles(KUBELET, "kubelet-start", [KUBELET_CONFIG]),
    KUBELET_ARGUMENTS: PartFiles(KUBELET, "kubelet-start", ["/var/lib/kubelet/kubeadm-flags.env"]),
}
# A node's part in etcd's first start, which means nothing once it has its data.
_FIRST_START = re.compile(rb"(?m)^ +- --initial-cluster(-state)?=.*\n")


def validate(system: System, documents: Iterable[Json]) -> None:
    """Raise unless the installed kubeadm knows every field of these documents."""
    with private_file(system, *documents) as file:
        done = system.execute("kubeadm", "config", "validate", "--config", file)
    if done.returncode:
        lines = [line for line in done.stderr.splitlines() if not line.startswith("To see the stack trace")]
        cause = re.sub(r"error unmarshaling configuration .*?Kind:\"(\w+)\"\}", r"\1", " ".join(lines[-4:]))
        raise ProvisionError(f"kubeadm does not accept the settings: {cause.removeprefix('error: ')}")


def changed_files(
    system: System, documents: list[Json], pool: Json, parts: Iterable[str]
) -> dict[str, dict[str, bytes]]:
    """The new content of each file of these parts that differs, by the program that reads it.

    `documents` are this node's InitConfiguration, the ClusterConfiguration and the KubeletConfiguration.
    """
    changed: dict[str, dict[str, bytes]] = {}
    for part in sorted(parts, key=list(PARTS).index):
        files = render(system, documents, pool, part)
        file, content = next(iter(files.items()))  # a second one is only its key
        path = system.path(file)
        if not path.exists() or _meaning(part, path.read_bytes()) != _meaning(part, content):
            changed.setdefault(PARTS[part].program, {}).update(files)
    return changed


def _meaning(part: str, content: bytes) -> object:
    """What counts of a file, when it is compared."""
    return alternative_names(content) if part == CERTIFICATE_NAMES else _FIRST_START.sub(b"", content)


def render(system: System, documents: list[Json], pool: Json, part: str) -> dict[str, bytes]:
    """The files of one part as kubeadm would write them, by their places on the host."""
    (program, phase, files), (init, cluster, kubelet) = PARTS[part], documents
    with tempfile.TemporaryDirectory(dir=system.path("/run"), prefix="gpudeck-") as scratch:
        options = ["--dry-run"]
        if part == CERTIFICATE_NAMES:  # kubeadm makes only a certificate that is not there
            cluster, options = {**cluster, "certificatesDir": scratch}, []
            for name in ("ca.crt", "ca.key"):
                shutil.copy(system.path(f"{PKI}/{name}"), scratch)
        elif program == KUBELET:  # a worker's folder has no key, which kubeadm would take for an external CA
            cluster, kubelet = {**cluster, "certificatesDir": scratch}, _with_real_authority(kubelet)
        with with_pool_patch(system, init, pool) as patched, private_file(system, patched, cluster, kubelet) as config:
            argv = ["kubeadm", "init", "phase", *phase.split(), "--config", config, *options]
            system.run(*argv, env={"KUBEADM_INIT_DRYRUN_DIR": scratch})
        # Before 1.33, kubeadm makes a folder within the one that it is given.
        return {file: next(Path(scratch).rglob(Path(file).name)).read_bytes() for file in files}


def _with_real_authority(kubelet: Json) -> Json:
    authentication = kubelet.get("authentication") or {}
    x509 = {"clientCAFile": CA_CERTIFICATE, **(authentication.get("x509") or {})}
    return {**kubelet, "authentication": {**authentication, "x509": x509}}
