"""The checks `cuda`, `dcgm` and `nccl`: judging what their pods have printed."""

from __future__ import annotations

import contextlib
import json
import re
import statistics
from collections.abc import Iterator, Mapping
from typing import Any

from ...module_utils._programs.gpu_pods import PodResult
from .verdicts import AMISS, Status, Subject, Verdict

SHARE_OF_PEERS = 0.8  # of the like hosts' bandwidth, below which a host fails
_DCGM_STATUSES: dict[str, Status] = {"pass": "passed", "fail": "failed", "skip": "skipped", "not run": "skipped"}
# Size, count, type and more, then time, algbw, busbw and #wrong twice: out of place, and in place.
_NCCL_ROW = re.compile(r"^\s*(\d+)\s+\d+\s+\w+\s.*\s([\d.]+)\s+\S+\s+\S+\s+\S+\s+([\d.]+)\s+\S+\s*$", re.MULTILINE)


def check_actively(subjects: Mapping[str, Subject]) -> dict[str, dict[str, list[Verdict]]]:
    """The verdicts of each host's active checks, by the host's name and the check's."""
    peers = _bandwidths_of_peers(subjects)
    judged: dict[str, dict[str, list[Verdict]]] = {host: {} for host in subjects}
    for host, subject in subjects.items():
        for name, result in subject.pods.items():
            if result["state"] in ("busy", "unsuited"):
                verdicts = [Verdict("skipped", result["reason"])]
            elif result["state"] in ("unrun", "failed"):
                verdicts = [Verdict("failed", result["reason"][:500], "See `kubectl describe node`, and its pods.")]
            elif name == "cuda":
                verdicts = [_judge_cuda(result)]
            elif name == "dcgm":
                verdicts = _judge_dcgm(result, subject)
            else:
                verdicts = [_judge_nccl(result, subject, peers.get(_kind_of(subject), []))]
            judged[host][name] = verdicts
    return judged


def _how_it_ended(log: str, status: int) -> str:
    lines = [line.strip() for line in log.splitlines() if line.strip(" #")]
    return f"ended with status {status}, after {' / '.join(lines[-2:])[-300:]!r}"


def _judge_cuda(result: PodResult) -> Verdict:
    """Judge the containers, of which each had one GPU. The verdict names none: only the device plugin knows which."""
    total = len(result["logs"])
    bad = [
        (log, status) for log, status in zip(result["logs"], result["statuses"]) if status or "Test PASSED" not in log
    ]
    if not bad:
        return Verdict("passed", f"a pod has computed on {total} of {total} GPUs")
    found = f"the CUDA sample failed on {len(bad)} of {total} GPUs: it {_how_it_ended(*bad[0])}"
    return Verdict("failed", found, "See `dmesg`, and whether the driver is new enough for the image.")


def _judge_dcgm(result: PodResult, subject: Subject) -> list[Verdict]:
    (log,), (status,) = result["logs"], result["statuses"]
    remedy = "See `dcgmi diag` on the host."
    try:
        document = json.JSONDecoder().raw_decode(log[log.index("{") :])[0]  # after the host engine's greeting
        report = document.get("DCGM Diagnostic") or document.get("DCGM GPU Diagnostic") or {}
        if error := report.get("runtime_error") or document.get("runtime_error"):
            return [Verdict("failed", f"DCGM could not run: {str(error)[:300]}", remedy)]
        tests = [test for category in report["test_categories"] for test in category["tests"]]
        verdicts = [verdict for test in tests for verdict in _verdicts_of_test(test, subject, remedy)]
    except (ValueError, LookupError, TypeError, AttributeError):
        return [Verdict("failed", f"DCGM gave no report: it {_how_it_ended(log, status)}", remedy)]
    amiss = [each for each in verdicts if each.status in AMISS]
    if status and not any(each.status == "failed" for each in amiss):
        amiss.append(Verdict("failed", f"DCGM ended with status {status}", remedy))
    if not amiss and not any(each.status == "passed" for each in verdicts):
        return [Verdict("warned", "DCGM has skipped all of its tests", remedy)]
    return amiss or [Verdict("passed", f"DCGM finds no fault at level {subject.settings.get('dcgmLevel', 1)}")]


def _verdicts_of_test(test: Mapping[str, Any], subject: Subject, remedy: str) -> Iterator[Verdict]:
    """A verdict for each of a test's results. Its summary has the faults that are of no single GPU."""
    addresses = {str(gpu["index"]): gpu["address"] for gpu in subject.reading["gpus"]}
    results, summary = test.get("results") or [], test.get("test_summary")
    if summary and (summary.get("warnings") or all(each["status"] != summary["status"] for each in results)):
        results = [*results, summary]
    for result in results:
        status = _DCGM_STATUSES.get(result["status"].lower(), "warned")
        warnings = result.get("warnings") or []
        said = [warnings] if isinstance(warnings, str) else [each["warning"] for each in warnings]
        found = f"DCGM's test {test['name']} says {result['status']}" + (f": {' '.join(said)[:400]}" if said else "")
        is_of_gpu = result.get("entity_group", "GPU") == "GPU"
        indexes = next((result[key] for key in ("entity_id", "gpu_id", "gpu_ids") if key in result and is_of_gpu), "")
        for index in str(indexes).split(","):
            yield Verdict(status, found, remedy, addresses.get(index.strip(), ""))


def _bandwidth(result: PodResult | None) -> float | None:
    """The bus bandwidth in GB/s at the largest size, if the all-reduce has come to a correct end."""
    if not result or result["state"] != "ended" or any(result["statuses"]):
        return None
    rows = _NCCL_ROW.findall(result["logs"][0])
    if rows and re.search(r"Out of bounds values\s*:\s*0 OK", result["logs"][0]):
        with contextlib.suppress(ValueError):
            return max(map(float, max(rows, key=lambda row: int(row[0]))[1:]))
    return None


def _kind_of(subject: Subject) -> tuple[str, ...]:
    return (subject.type, *(gpu["model"] for gpu in subject.reading["gpus"]))


def _bandwidths_of_peers(subjects: Mapping[str, Subject]) -> dict[tuple[str, ...], list[float]]:
    peers: dict[tuple[str, ...], list[float]] = {}
    for subject in subjects.values():
        if (bandwidth := _bandwidth(subject.pods.get("nccl"))) is not None:
            peers.setdefault(_kind_of(subject), []).append(bandwidth)
    return {kind: sorted(each) for kind, each in peers.items()}


def _judge_nccl(result: PodResult, subject: Subject, peers: list[float]) -> Verdict:
    """Judge the all-reduce. `peers` has the host's own bandwidth too; of two hosts, the faster sets the measure."""
    remedy = "See `nvidia-smi topo -m` and `nvidia-smi nvlink -e`."
    if (bandwidth := _bandwidth(result)) is None:
        ending = _how_it_ended(result["logs"][0], result["statuses"][0])
        return Verdict("failed", f"the all-reduce gave no correct result: it {ending}", remedy)
    found = f"the all-reduce is correct, at {bandwidth:g} GB/s"
    if (floor := subject.settings.get("ncclBandwidth")) is not None:
        is_slow, measure = bandwidth < floor, f"checks.ncclBandwidth is {floor}"
    elif len(peers) > 1:
        usual = statistics.median_high(peers)
        is_slow, measure = bandwidth < SHARE_OF_PEERS * usual, f"the median of {len(peers)} like hosts is {usual:g}"
    else:
        is_slow, measure = False, "the speed is not judged, as there is neither checks.ncclBandwidth nor a like host"
    return Verdict("failed", f"{found}, but {measure}", remedy) if is_slow else Verdict("passed", f"{found}; {measure}")
