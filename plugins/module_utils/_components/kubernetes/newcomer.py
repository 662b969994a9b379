"""What the probe reads of a host that has yet to join a cluster, to tell whether it is able to."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path
from typing import TypedDict

from ..._system.system import System
from ..._system.users import login_user
from .disks import Disk, nearest_existing, read_disk
from .ports import Attempt, Listener, listeners, try_ports
from .stamp import KUBECONFIG_STAMP

_CONTROLLERS = ("cpu", "cpuset", "memory", "pids")
_OTHER_KUBELETS = (
    "k3s",
    "k3s-agent",
    "rke2-server",
    "rke2-agent",
    "k0scontroller",
    "k0sworker",
    "snap.microk8s.daemon-kubelite",
    "snap.k8s.kubelet",
)
# For each runtime: the config that may move its images, the key there, and where they are otherwise.
_IMAGE_FOLDERS = {
    "containerd": ("/etc/containerd/config.toml", "root", "/var/lib/containerd"),
    "docker": ("/etc/docker/daemon.json", '.*"data-root"', "/var/lib/docker"),
    "crio": ("/etc/containers/storage.conf", "graphroot", "/var/lib/containers/storage"),
}


class FitnessQuestion(TypedDict):
    """What to look at on a host that has yet to join."""

    ports: list[int]  # that it will listen on
    paths: list[str]  # that matter if they are there
    endpoints: list[str]  # each `HOST:PORT` that it may have to reach


class Newcomer(TypedDict):
    """What matters of a host that has yet to join."""

    cpus: int
    memoryMiB: int
    missingControllers: list[str]  # of cgroup v2, among those that the kubelet needs
    nameservers: list[str] | None  # that its pods would get; None where there is no file of them
    listeners: list[Listener]
    present: list[str]  # those of the question's paths that are there, but for empty folders
    attempts: list[Attempt]
    imageDisks: dict[str, Disk]  # by runtime
    otherKubelets: dict[str, bool]  # the enabled or running services of other distributions, and whether each runs
    kubeletOverrides: list[str]  # the drop-ins that make the kubelet's service start another program
    kubeconfigObstacle: str | None  # why the login user could not be given a kubeconfig


def read_newcomer(system: System, question: FitnessQuestion) -> Newcomer:
    """Read the host's resources, and look for what would be in the way of a kubelet."""
    memory = re.search(r"MemTotal: +(\d+) kB", system.text("/proc/meminfo"))
    controllers = system.text("/sys/fs/cgroup/cgroup.controllers").split()
    image_disks = {}
    for runtime, (config, key, usual) in _IMAGE_FOLDERS.items():
        moved = re.search(rf"""(?m)^{key} *[=:] *["'](/[^"']+)""", system.text(config))
        image_disks[runtime] = read_disk(system, moved[1] if moved else usual)
    return {
        "cpus": len(os.sched_getaffinity(0)),
        "memoryMiB": int(memory[1]) // 1024 if memory else 0,
        "missingControllers": [each for each in _CONTROLLERS if controllers and each not in controllers],
        "nameservers": _nameservers(system),
        "listeners": listeners(system, question["ports"]),
        "present": [name for name in question["paths"] if _has_content(system.path(name))],
        "attempts": try_ports(question["endpoints"]),
        "imageDisks": image_disks,
        "otherKubelets": _other_kubelets(system),
        "kubeletOverrides": _kubelet_overrides(system),
        "kubeconfigObstacle": _kubeconfig_obstacle(system),
    }


def _nameservers(system: System) -> list[str] | None:
    """The name servers that pods would get. With systemd-resolved, kubeadm takes those behind its stub."""
    behind_stub = "/run/systemd/resolve/resolv.conf"
    uses_stub = system.path(behind_stub).exists() and system.is_active("systemd-resolved")
    file = behind_stub if uses_stub else "/etc/resolv.conf"
    return re.findall(r"(?m)^nameserver\s+(\S+)", system.text(file)) if system.path(file).exists() else None


def _has_content(path: Path) -> bool:
    return any(path.iterdir()) if path.is_dir() else path.exists()


def _other_kubelets(system: System) -> dict[str, bool]:
    states = system.execute("systemctl", "is-active", *_OTHER_KUBELETS, timeout=30).stdout.split()
    enabled = system.path("/etc/systemd/system/multi-user.target.wants")
    return {
        name: state in ("active", "activating")
        for name, state in zip(_OTHER_KUBELETS, states)
        if state in ("active", "activating") or (enabled / f"{name}.service").exists()
    }


def _kubelet_overrides(system: System) -> list[str]:
    folders = [f"{units}/systemd/system/kubelet.service.d" for units in ("/usr/lib", "/etc")]
    files = [f"{folder}/{file.name}" for folder in folders for file in sorted(system.path(folder).glob("*.conf"))]
    starts_another = re.compile(r"(?m)^ExecStart=(?!/usr/local/bin/kubelet)\S*/kubelet\b")
    return [file for file in files if starts_another.search(system.text(file))]


def _kubeconfig_obstacle(system: System) -> str | None:
    """Why the login user can get no kubeconfig. This goes by modes, as a thread cannot take on a user's rights."""
    user = login_user()
    folder = system.path(user.pw_dir) / ".kube"
    with contextlib.suppress(OSError):  # root may not be let into a home on another machine
        nearest = nearest_existing(folder)
        if user.pw_uid not in (0, nearest.stat().st_uid) and not nearest.stat().st_mode & 0o022:
            return f"{user.pw_name} cannot write to /{nearest.relative_to(system.root)}"
        files = [folder / "config", folder / "gpudeck.config"]
        texts = [file.read_text(errors="replace") if file.is_file() else "" for file in files]
        if all(text.strip() and not text.startswith(KUBECONFIG_STAMP) for text in texts):
            return f"both config and gpudeck.config in {user.pw_dir}/.kube lead to other clusters"
    return None
