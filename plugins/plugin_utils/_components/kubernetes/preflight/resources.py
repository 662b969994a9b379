"""Processors, memory and disks, as kubeadm and the kubelet judge them, and the clock."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .....module_utils._components.kubernetes.disks import Disk
from .....module_utils._components.kubernetes.fitness_facts import API_SERVER_CERTIFICATE
from .....module_utils._contract.nodes import CONTROL_PLANE
from .....module_utils._contract.times import duration, timestamp
from ...._plan.findings import Unfit
from ...._plan.goal import Goal, Host
from ...runtime.choice import runtime_name
from ..cluster import find_leader
from ..users_settings import KUBELET_CONFIG, argument, document_for, is_checked, likely_founder, setting
from .question import fitness_of, member_of, newcomer_of

CONTROL_PLANE_CPUS = 2
CONTROL_PLANE_MIB = 1700
# The kubelet evicts pods, and takes no more, while less than this is free.
EVICTION_DEFAULTS = {
    "nodefs.available": "10%",
    "nodefs.inodesFree": "5%",
    "imagefs.available": "15%",
    "imagefs.inodesFree": "5%",
}
# kubeadm dates new certificates five minutes back, and a join keeps trying for five more.
CLOCK_LIMIT = 600
CLOCK_ADVICE = 120
CERTIFICATE_LIFE = 365 * 86400
SET_CLOCK = "Set the clocks, for example with `timedatectl set-ntp true`."
BOOT_WITH_V2 = "Boot it with v2, by adding systemd.unified_cgroup_hierarchy=1 to the kernel's arguments."
_UNITS = {"": 1, **{f"{unit}i": 1024**n for n, unit in enumerate("KMGT", 1)}}
_UNITS |= {unit: 1000**n for n, unit in enumerate("kMGT", 1)}


def problems(goal: Goal, host: Host) -> Iterator[Unfit]:
    """What a host lacks to become a node."""
    if not (newcomer := newcomer_of(host)):
        return
    for check, has, needs, what in (
        ("NumCPU", newcomer["cpus"], CONTROL_PLANE_CPUS, "CPUs"),
        ("Mem", newcomer["memoryMiB"], CONTROL_PLANE_MIB, "MiB of memory"),
    ):
        if host.role == CONTROL_PLANE and has < needs and is_checked(goal, document_for(goal, host), check):
            cause = f"kubeadm wants {needs} {what} for a control plane, and it has {has}."
            remedy = f"Use a larger host, or add {check} to nodeRegistration.ignorePreflightErrors in kubeAdmPatches."
            yield Unfit(host.name, cause, remedy, final=True)
    if (missing := newcomer["missingControllers"]) and is_checked(goal, document_for(goal, host), "SystemVerification"):
        cause = f"its kernel offers no cgroup controller for {', '.join(missing)}, which the kubelet needs."
        yield Unfit(host.name, cause, "Turn that on among the kernel's arguments, as with cgroup_enable=memory.")
    for cause in _disk_pressure(goal, host):
        yield Unfit(host.name, cause, "Make room, or set lower limits in kubelet.evictionHard.")
    if fault := _clock_fault(goal, host):
        yield Unfit(host.name, fault, SET_CLOCK)


def advice(goal: Goal, host: Host) -> Iterator[str]:
    """A node's full disk, which the kubelet may yet clear, and a clock that is off by less than a join minds."""
    if host.joined:
        yield from _disk_pressure(goal, host)
    if (reference := _reference(goal)) and abs(skew := _skew(host, reference)) > CLOCK_ADVICE:
        yield f"{_skew_text(skew, reference)}, so new certificates and tokens may not be valid. {SET_CLOCK}"


def _disk_pressure(goal: Goal, host: Host) -> Iterator[str]:
    """Say it once for each file system that is too full, by the highest limit."""
    found, newcomer = fitness_of(host), newcomer_of(host)
    disks = {"nodefs": found["disk"]} if found else {}
    moves_images = re.search(r"""(?m)(^root|data-root")\s*[=:]""", goal.spec["containerRuntime"].get("extraConfig", ""))
    if newcomer and not moves_images and (images := newcomer["imageDisks"].get(runtime_name(goal))):
        disks = {"imagefs": images, **disks}
    limits, said = _eviction_limits(goal, host), set()
    for name, disk in disks.items():
        for signal, free, total, what in _measures(disk):
            limit = str(limits.get(f"{name}.{signal}", "0"))
            if free < _amount(limit, total) and (signal, total) not in said:
                said.add((signal, total))
                yield (
                    f"only {100 * free // total}% of the {what} for {disk['folder']} is free, "
                    f"and below {limit} the kubelet evicts pods."
                )


def _measures(disk: Disk) -> list[tuple[str, int, int, str]]:
    measures = [
        ("available", disk["freeBytes"], disk["bytes"], "disk"),
        ("inodesFree", disk["freeInodes"], disk["inodes"], "inode table"),
    ]
    return [each for each in measures if each[2]]


def _eviction_limits(goal: Goal, host: Host) -> dict[str, object]:
    """The user's limits replace all of the kubelet's own, unless they are to be merged."""
    theirs = setting(goal, KUBELET_CONFIG, "evictionHard")
    flag = argument(goal, document_for(goal, host), "nodeRegistration.kubeletExtraArgs", "eviction-hard")
    if flag is not None:
        return dict(re.findall(r"([\w.]+)<([^,]+)", flag))
    if not isinstance(theirs, dict):
        return dict(EVICTION_DEFAULTS)
    return {**(EVICTION_DEFAULTS if setting(goal, KUBELET_CONFIG, "mergeDefaultEvictionSettings") else {}), **theirs}


def _amount(limit: str, total: int) -> float:
    """Read a percentage or one of Kubernetes' quantities. 100% turns a limit off."""
    parts = re.fullmatch(r"(\d+(?:\.\d+)?)(%|[A-Za-z]*)", limit)
    if not parts or limit == "100%":
        return 0
    return float(parts[1]) * (total / 100 if parts[2] == "%" else _UNITS.get(parts[2], 0))


def _reference(goal: Goal) -> Host | None:
    """The control plane by whose clock certificates are made."""
    return find_leader(goal.control_planes) or likely_founder(goal)


def _skew(host: Host, reference: Host) -> float:
    if "clockAhead" not in host.facts or "clockAhead" not in reference.facts:
        return 0
    return host.facts["clockAhead"] - reference.facts["clockAhead"]


def _skew_text(skew: float, reference: Host) -> str:
    return f"its clock is {duration(abs(skew))} {'ahead of' if skew > 0 else 'behind'} that of {reference.name}"


def _clock_fault(goal: Goal, host: Host) -> str | None:
    """A newcomer has to accept the API server's certificate. A control plane also makes some, for etcd to accept."""
    if not (reference := _reference(goal)) or abs(skew := _skew(host, reference)) <= CLOCK_LIMIT:
        return None
    member = member_of(reference)
    if certificate := member["certificates"].get(API_SERVER_CERTIFICATE) if member else None:
        is_valid = certificate["notBefore"] <= host.facts["clock"] <= certificate["notAfter"]
    else:
        is_valid = 0 < skew < CERTIFICATE_LIFE
    if is_valid and not (host.role == CONTROL_PLANE and skew > 0):
        return None
    return f"{_skew_text(skew, reference)}: at {timestamp(host.facts['clock'])}, their certificates do not agree."
