"""Runs on a lab host, as root: prints its state, in lines that hosts which were provisioned alike have in common."""

from __future__ import annotations

import hashlib
import json
import re
import socket
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

LEDGER = Path("/var/lib/gpudeck/components.json")
FOLDERS = ("/etc", "/opt", "/usr/bin", "/usr/lib/modules", "/usr/local", "/home/lab/.kube", "/var/lib/gpudeck")
LEFT_OUT = r"/etc/kubernetes/tmp|/home/lab/\.kube/cache"  # backups and caches, which are named by time
NAMES_ONLY = r"/etc/kubernetes|/home/lab/\.kube|/var/lib/gpudeck"  # keys, and what has them or a time in it
# An upgrade that was cut keeps its first backup beside its last. Without their times, the two make one line.
TIME_OF_A_BACKUP = r"(?<=/snapshots/)\d{8}T\d{6}Z"
OWN_TO_A_HOST = r"timings|.* (stamp|digest|cluster)$"  # in the ledger
KUBECTL = "kubectl --kubeconfig=/etc/kubernetes/admin.conf"
COMMANDS = {
    "deb": "dpkg-query --show --showformat='${db:Status-Abbrev} ${Package} ${Version}\\n' | grep -v '^.n '",
    "dpkg": "dpkg --audit; ls /var/lib/dpkg/updates",
    "rpm": "rpm --query --all",
    "enabled": "systemctl list-unit-files --state=enabled --no-legend | cut -d' ' -f1",
    "active": "for name in containerd kubelet gpudeck-bridge; do systemctl -q is-active $name && echo $name; done",
    "containerd": "ctr --connect-timeout 1s version | grep Version",
    "driver": "nvidia-smi -L",
    "etcd": "ls /var/lib/etcd",
    "node": f"{KUBECTL} get nodes --no-headers --show-labels | awk '{{$4 = \"\"; print}}'",
    "object": f"{KUBECTL} get daemonsets,deployments,runtimeclasses,configmaps,clusterrolebindings -A -o name",
    "image": "grep -h image: /etc/kubernetes/manifests/*",
}


def without_identity(data: bytes) -> bytes:
    data = re.sub(rb'"subnet": *"[0-9.]+/24"', b"POD RANGE", data)  # which each node of a cluster has for itself
    return data.replace(socket.gethostname().encode(), b"HOST").replace(sys.argv[1].encode(), b"ADDRESS")


def files() -> Iterator[str]:
    for path in (path for folder in FOLDERS for path in Path(folder).rglob("*") if not re.match(LEFT_OUT, str(path))):
        status, content = path.lstat(), ""
        if path.is_file() and not path.is_symlink() and not re.match(NAMES_ONLY, str(path)):
            content = str(status.st_size)
            if status.st_size < 100_000:
                content = hashlib.sha256(without_identity(path.read_bytes())).hexdigest()
        yield f"file {re.sub(TIME_OF_A_BACKUP, 'TIME', str(path))} {status.st_mode:o} {content}"


def ledger(value: object, place: str = "") -> Iterator[str]:
    if re.match(OWN_TO_A_HOST, place):
        return
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from ledger(inner, f"{place} {key}".strip())
    else:
        yield f"ledger {place}: {value}"


def answers() -> Iterator[str]:
    for name, script in COMMANDS.items():
        printed = subprocess.run(script, shell=True, capture_output=True, check=False).stdout
        yield from (f"{name} {line}" for line in without_identity(printed).decode().splitlines())


if __name__ == "__main__":
    stored = json.loads(LEDGER.read_text()) if LEDGER.exists() else {}
    sys.stdout.write("\n".join([*files(), *ledger(stored), *answers()]))
