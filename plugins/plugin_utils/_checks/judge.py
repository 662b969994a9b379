"""Running every check on every host, and summing up their verdicts for the report."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Callable

from ...module_utils._contract.gpus import Gpu
from .active import check_actively
from .links import check_fabric, check_infiniband, check_nvlink, check_pcie
from .memory import check_ecc, check_memory_repair
from .presence import check_gpus, unlisted
from .running import check_persistence, check_recovery, check_slowdown
from .uniformity import check_uniformity
from .verdicts import AMISS, GRAVEST_FIRST, CheckRow, GpuRow, Status, Subject, Verdict
from .xids import check_xids

Check = Callable[[Subject], Iterable[Verdict]]
NO_GPU_ANSWERS = Verdict("skipped", "no GPU answers")


def _on_each_gpu(check: Callable[[Gpu, Subject], Iterable[Verdict]]) -> Check:
    def on_host(subject: Subject) -> Iterator[Verdict]:
        if not subject.reading["gpus"]:
            yield NO_GPU_ANSWERS
        for gpu in subject.reading["gpus"]:
            verdicts = [Verdict("skipped", "it does not answer")] if gpu["complaint"] else check(gpu, subject)
            yield from (replace(verdict, address=gpu["address"]) for verdict in verdicts)

    return on_host


CHECKS: dict[str, Check] = {
    "gpus": check_gpus,
    "xid": check_xids,
    "ecc": _on_each_gpu(check_ecc),
    "memoryRepair": _on_each_gpu(check_memory_repair),
    "recovery": _on_each_gpu(check_recovery),
    "fabric": _on_each_gpu(check_fabric),
    "nvlink": _on_each_gpu(check_nvlink),
    "slowdown": _on_each_gpu(check_slowdown),
    "pcie": _on_each_gpu(check_pcie),
    "persistence": _on_each_gpu(check_persistence),
    "infiniband": check_infiniband,
}


def judge(subjects: Mapping[str, Subject]) -> dict[str, tuple[list[CheckRow], list[GpuRow]]]:
    """The rows of each host's checks and of its GPUs. A host without a GPU has only the check `gpus`."""
    among_peers, active = check_uniformity(subjects), check_actively(subjects)
    judged = {}
    for host, subject in subjects.items():
        if subject.is_gpu_host:
            verdicts = {name: list(check(subject)) for name, check in CHECKS.items()}
            verdicts["uniformity"] = among_peers.get(host, [NO_GPU_ANSWERS])
            verdicts |= active[host]
            verdicts = {name: _as_configured(name, each, subject) for name, each in verdicts.items()}
        else:
            verdicts = {"gpus": [Verdict("skipped", "the host has no NVIDIA GPU")]}
        judged[host] = [_row(name, each, subject) for name, each in verdicts.items()], _gpu_rows(verdicts, subject)
    return judged


def _as_configured(name: str, verdicts: list[Verdict], subject: Subject) -> list[Verdict]:
    """Apply `skip`, `warnOnly` and `require`. Where a check is in several, the first of these counts."""
    settings = subject.settings
    if name in settings.get("skip", []):
        return [Verdict("skipped", "it is in checks.skip")]
    if name in settings.get("warnOnly", []):
        return [replace(each, status="warned") if each.status == "failed" else each for each in verdicts]
    if name in settings.get("require", []):
        return [
            replace(each, status="failed", remedy=f"{each.remedy} It is in checks.require.".strip())
            if each.status in ("warned", "skipped")
            else each
            for each in verdicts
        ]
    return verdicts


def _gravest(statuses: Iterable[Status]) -> Status:
    return min(statuses, key=GRAVEST_FIRST.index)


def _row(name: str, verdicts: list[Verdict], subject: Subject) -> CheckRow:
    """One check's verdicts in one message. What several GPUs have in common is said once."""
    status = _gravest(each.status for each in verdicts)
    shown = [each for each in verdicts if each.status in (AMISS if status in AMISS else (status,))]
    shown.sort(key=lambda each: GRAVEST_FIRST.index(each.status))
    addresses: dict[str, list[str]] = {}  # by what was found
    for verdict in shown:
        addresses.setdefault(verdict.found, []).append(verdict.address)
    sentences = [_sentence(found, where, subject, is_amiss=status in AMISS) for found, where in addresses.items()]
    remedies = dict.fromkeys(each.remedy for each in shown if each.remedy)
    gpus = dict.fromkeys(each.address for each in shown if each.address and status in AMISS)
    return {"name": name, "status": status, "message": " ".join([*sentences, *remedies]), "gpus": list(gpus)}


def _sentence(found: str, addresses: list[str], subject: Subject, *, is_amiss: bool) -> str:
    indexes = {gpu["address"]: gpu["index"] for gpu in subject.reading["gpus"]}
    named, found = list(dict.fromkeys(filter(None, addresses))), found.rstrip(".")
    is_of_all = set(named) == set(indexes)
    if not named or (is_of_all and not is_amiss):
        return f"{found}." if found.startswith("nvidia-smi") else f"{found[0].upper()}{found[1:]}."
    if is_of_all and len(named) > 1:
        return f"All {len(named)} GPUs: {found}."
    labels = [f"GPU {indexes[each]} ({each})" if each in indexes else f"GPU at {each}" for each in named]
    return f"{', '.join(labels)}: {found}."


def _gpu_rows(verdicts: dict[str, list[Verdict]], subject: Subject) -> list[GpuRow]:
    """A GPU has the gravest verdict that names it. Where nvidia-smi lists none, each has that of the check `gpus`."""
    presence, listed = _gravest(each.status for each in verdicts["gpus"]), subject.reading["gpus"]
    amiss = [each for of_check in verdicts.values() for each in of_check if each.status in AMISS]

    def status(address: str, otherwise: Status) -> Status:
        return _gravest([otherwise, *(each.status for each in amiss if each.address == address)])

    answered: Status = "skipped" if presence == "skipped" else "passed"
    rows: list[GpuRow] = [
        {
            "index": gpu["index"],
            "address": gpu["address"],
            "model": gpu["model"],
            "status": status(gpu["address"], answered),
        }
        for gpu in listed
    ]
    for address in unlisted(subject):
        rows.append({"index": None, "address": address, "model": "", "status": status(address, presence)})
    return rows
