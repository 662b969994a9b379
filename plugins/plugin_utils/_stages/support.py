"""The stages of `support`: what `status` finds, and the hosts' logs, in one archive without our secrets."""

from __future__ import annotations

import io
import json
import re
import tarfile
import time

from ...module_utils._contract.archives import GATHER_EVIDENCE, EvidenceRequest
from ...module_utils._contract.errors import ProvisionError
from .._ansible.heartbeat import heartbeat
from .._ansible.task import AnsibleFailure, TaskResult, show, versions_of_controller
from .._components.registry import CLUSTER, COMPONENTS
from .._plan.goal import Goal
from .._report.redaction import Redactor, shareable_facts
from .._templates.artifacts import DEFAULT_FOLDER, folder_name, require_writable
from .load import load_for_viewer
from .output import new_private_file
from .report import build_report
from .task import Task, skipped, with_changes
from .templates import templates_on_host


def begin_support(task: Task) -> TaskResult:
    """Load the Environment, and refuse a folder that cannot be written before any host is asked."""
    loaded = load_for_viewer(task, "support")
    require_writable(task.settings.artifacts or DEFAULT_FOLDER)
    return loaded


def gather_evidence(task: Task) -> TaskResult:
    """Keep a host's facts and logs, masked, for the archive. A failure here is only noted in the archive."""
    run = task.run
    state = run.host(task.host)
    if state.is_unreachable or task.settings.dry_run or (state.maintenance and not state.inspected):
        return skipped()
    goal = run.goal()
    objects = run.cluster_objects
    request: EvidenceRequest = {
        "stateDir": task.settings.state_dir,
        "services": [service for component in COMPONENTS for service in component.journals],
        "templates": [template["name"] for template in goal.templates],
        "ofCluster": objects["host"] == task.host if objects else False,
    }
    try:
        with heartbeat(task.console, "gather the logs"):
            evidence = task.remote.call(GATHER_EVIDENCE, request)
        files, missing = evidence["files"], evidence["missing"]
    except (AnsibleFailure, ProvisionError) as error:
        files, missing = {}, {"all logs": str(error)}
        run.warn(f"{task.host}: Its logs could not be gathered.")
    if missing:
        files["missing.txt"] = "".join(f"{name}: {why}\n" for name, why in missing.items())
    redactor = _redactor(task, goal, for_host=True)
    files = {name: redactor.clean(text) for name, text in files.items()}
    if inspected := state.inspected:  # which a broken host may have failed at
        files["facts.json"] = _as_json(redactor.clean_values(shareable_facts(inspected["facts"])))
    state.evidence = files
    return {}


def write_support_archive(task: Task) -> TaskResult:
    """Write the archive into `gpudeck_artifacts`, one host's files at a time."""
    run, goal = task.run, task.run.goal()
    stem = f"support-{re.sub(r'[^A-Za-z0-9.]+', '-', goal.name)[:60]}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}"
    target = (task.settings.artifacts or DEFAULT_FOLDER).absolute() / f"{stem}.tar.gz"
    if task.settings.dry_run:
        show(f"[controller] would write {target}")
        return {"changed": True}
    report = build_report(run)
    versions = {
        "controller": versions_of_controller(),
        "hosts": {name: host["components"] for name, host in report["hosts"].items()},
    }
    redactor = _redactor(task, goal, for_host=False)
    with new_private_file(target) as draft, tarfile.open(draft, "w:gz", compresslevel=6) as tar:
        _add(tar, f"{stem}/versions.json", _as_json(versions))
        _add(tar, f"{stem}/report.json", _as_json(redactor.clean_values(report)))
        for name in run.hosts_in_run:
            for file, text in run.host(name).evidence.items():
                parts = [folder_name(part) for part in file.split("/") if part]  # a host has named it
                _add(tar, "/".join([stem, "hosts", folder_name(name), *parts]), text)
    run.archive = {"path": str(target), "bytes": target.stat().st_size}
    return with_changes([f"wrote {target}"])


def _redactor(task: Task, goal: Goal, *, for_host: bool) -> Redactor:
    of_host = templates_on_host(task, goal).host_env.secrets.values() if for_host else ()
    return Redactor([*task.settings.secrets.values(), *of_host, *CLUSTER.private_values(goal)], goal.spec)


def _as_json(value: object) -> str:
    return json.dumps(value, indent=1) + "\n"


def _add(tar: tarfile.TarFile, name: str, text: str) -> None:
    content, member = text.encode(errors="replace"), tarfile.TarInfo(name)
    member.size, member.mode, member.mtime = len(content), 0o600, int(time.time())
    tar.addfile(member, io.BytesIO(content))
