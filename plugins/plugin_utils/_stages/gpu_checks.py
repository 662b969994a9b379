"""What `verify` and the gate have in common: reading a host's GPUs, running the active checks, and judging all."""

from __future__ import annotations

import contextlib
import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ...module_utils._contract.errors import ProvisionError
from ...module_utils._contract.gpus import READ_GPUS, GpuRequest
from ...module_utils._contract.nodes import CONTROL_PLANE
from ...module_utils._contract.templates import Template
from ...module_utils._operations.gate import UNDER_CHECK, TellNodesUnderCheck
from ...module_utils._programs import gpu_pods
from ...module_utils._programs.gpu_pods import NodeChecks, PodCheck, PodResult, without_output
from .._ansible.heartbeat import HEARTBEAT_SECONDS, heartbeat
from .._ansible.link import answer_within
from .._ansible.operations import apply_operations
from .._ansible.silence import SILENCE_SECONDS
from .._ansible.task import AnsibleFailure
from .._checks.pods import ACTIVE_CHECKS, ActiveCheck, active_among, pod_check
from .._checks.verdicts import DEFAULT_TIMEOUT, Subject, failures_among
from .._fetch.programs import script_calling
from .._templates.host_templates import HostTemplates
from .state import RunState
from .task import Task

LONGEST_READING = 3  # in timeouts of nvidia-smi, which is called that often
TEMPLATE_NAME = "gpudeck:active-checks"
SPARE_SECONDS = 900  # for all that the template does besides waiting for a pod


def asked_active_checks(task: Task) -> list[ActiveCheck]:
    """Read `gpudeck_active_checks`, which is a list, or text with commas."""
    given = task.variable("gpudeck_active_checks") or []
    words = given if isinstance(given, list) else str(given).replace(",", " ").split()
    names = [str(word).strip().lower() for word in words]
    if unknown := [name for name in names if name not in ACTIVE_CHECKS]:
        raise ProvisionError(f"gpudeck_active_checks: {unknown[0]!r} is none of {', '.join(ACTIVE_CHECKS)}.")
    return active_among(names)


def read_host(task: Task, active: Sequence[str] | None = None) -> None:
    """Read the GPUs of the task's host. `active` names its active checks, in place of those in the spec."""
    goal, state = task.run.goal(), task.run.host(task.host)
    settings = goal.for_host(goal.host(task.host)).spec.get("checks", {})
    timeout = settings.get("timeout", DEFAULT_TIMEOUT)
    with (
        answer_within(2 * SILENCE_SECONDS + LONGEST_READING * timeout),
        heartbeat(task.console, "read the GPUs", silent_for=HEARTBEAT_SECONDS),
    ):
        state.gpu_reading = task.remote.call(READ_GPUS, GpuRequest(timeout=timeout))
    if names := active_among(settings.get("active", []) if active is None else active):
        state.pod_results = dict.fromkeys(names, without_output("unrun", "no control plane could run its pod"))


def run_pods(task: Task, names: Sequence[str]) -> bool:
    """Run these hosts' active checks from the control plane that the task acts on. Say whether it was able to."""
    from .._checks.judge import judge  # here, as every playbook loads this module

    run = task.run
    subjects = {name: each for name, each in _subjects(run, names).items() if each.pods and each.is_gpu_host}
    passive = judge({name: replace(subject, pods={}) for name, subject in subjects.items()})
    results, wanted = dict[str, dict[str, PodResult]](), dict[str, NodeChecks]()
    busy = _busy_with_other_work(task, subjects)
    for name, subject in subjects.items():
        is_sound, results[name], checks = not failures_among(passive[name][0]), {}, dict[str, PodCheck]()
        for check in active_among(subject.pods):
            if reason := _reason_to_skip(check, subject, task, is_sound=is_sound):
                results[name][check] = without_output("unsuited", reason)
            elif name in busy:
                results[name][check] = without_output("busy", "the node is not idle: a process computes on a GPU")
            else:
                checks[check] = pod_check(check, subject.settings)
        if checks:
            wanted[subject.reading["nodeName"]] = NodeChecks(gpus=len(subject.answering), checks=checks)
    try:
        ended, was_able = _run_template(task, wanted) if wanted else {}, True
    except (AnsibleFailure, ProvisionError) as error:
        failure = without_output("unrun", f"{task.remote.name} could not run its pod: {' '.join(str(error).split())}")
        ended, was_able = {node: dict.fromkeys(each["checks"], failure) for node, each in wanted.items()}, False
    for name, subject in subjects.items():
        run.host(name).pod_results = {**subject.pods, **ended.get(subject.reading["nodeName"], {}), **results[name]}
    return was_able


def judge_hosts(run: RunState, names: Sequence[str]) -> list[Subject]:
    """Enter the verdicts of those of these hosts that were read, where the report takes them from."""
    from .._checks.judge import judge

    subjects = _subjects(run, names)
    for name, (checks, gpus) in judge(subjects).items():
        run.host(name).checks, run.host(name).gpus = checks, gpus
    return list(subjects.values())


def _subjects(run: RunState, names: Sequence[str]) -> dict[str, Subject]:
    goal, chosen, subjects = run.goal(), set(names), {}
    for host in (each for each in goal.hosts if each.name in chosen):
        state = run.host(host.name)
        if reading := state.gpu_reading:
            settings = goal.for_host(host).spec.get("checks", {})
            subjects[host.name] = Subject(reading, settings, host.type, state.pod_results)
    return subjects


def _busy_with_other_work(task: Task, subjects: Mapping[str, Subject]) -> set[str]:
    """The hosts on whose GPUs something computes, unless that is the check of a run that was killed."""
    busy = {name for name, subject in subjects.items() if any(gpu["computes"] for gpu in subject.answering)}
    if busy and not task.settings.dry_run:
        with contextlib.suppress(AnsibleFailure, ProvisionError):  # then they count as busy
            told = apply_operations(task.remote, task.settings, "", [TellNodesUnderCheck()])["forController"]
            return {name for name in busy if subjects[name].reading["nodeName"] not in (UNDER_CHECK.of(told) or [])}
    return busy


def _reason_to_skip(check: ActiveCheck, subject: Subject, task: Task, *, is_sound: bool) -> str | None:
    """Why a host does not get an active check, as far as its reading tells."""
    if check in subject.settings.get("skip", []):
        return "it is in checks.skip"
    if task.settings.dry_run:
        return "a dry run starts no pod"
    if not is_sound or not subject.answering:
        return "the GPUs have to pass the other checks first"
    return "the host has only one GPU" if check == "nccl" and len(subject.answering) < 2 else None


def _run_template(task: Task, wanted: Mapping[str, NodeChecks]) -> dict[str, dict[str, PodResult]]:
    """Run the pods as a template, which outlives the connection. Its results stay in `gpudeck_artifacts`, if set."""
    store, script = task.run.store, script_calling(gpu_pods, wanted, ACTIVE_CHECKS).encode()
    longest = (
        [each["checks"][name]["seconds"] for each in wanted.values() if name in each["checks"]]
        for name in ACTIVE_CHECKS
    )
    template: Template = {
        "name": TEMPLATE_NAME,
        "phase": "post-install",
        "format": "checks",
        "digest": hashlib.sha256(script).hexdigest(),
        "run": "always",
        "timeout": sum(max(seconds, default=0) for seconds in longest) + SPARE_SECONDS,
        "collect": [gpu_pods.RESULTS],
        "nodes": {},
        "env": {},
        "secretEnv": {},
        "publish": [],
        "retries": 0,
        "retryDelay": 0,
        "oncePerCluster": False,
        "continueOnError": False,
        "checkSyntax": False,
        "supportsDryRun": False,
    }
    store.path("script", template["digest"]).write_bytes(script)
    settings = replace(task.settings, artifacts=task.settings.artifacts or store.path("artifacts"))
    on_host = HostTemplates(task.remote, store, settings, templates=[template], role=CONTROL_PLANE, groups=[])
    outcome = on_host.run([TEMPLATE_NAME])
    outcome.raise_any_error()
    if not (folder := outcome.results[0].get("artifacts")):
        raise ProvisionError(" ".join(["The results were not fetched.", *outcome.warnings]))
    return dict(json.loads(next(Path(folder).rglob(Path(gpu_pods.RESULTS).name)).read_bytes()))
