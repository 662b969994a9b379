"""The kubeconfig on the controller, for `kubeConfig` and `remoteAccess`."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ....module_utils._components.kubernetes.certificates import parse_certificate
from ....module_utils._components.kubernetes.facts import FACTS
from ....module_utils._components.kubernetes.kubeconfig import KUBECONFIG_TEXT, HandOverKubeconfig, save, whose
from ....module_utils._contract.nodes import ADMIN_KUBECONFIG, EXPIRING_SECONDS
from ..._plan.findings import Problem
from ..._plan.goal import Goal
from ..._plan.plan import Plan, Step
from .expiry import certificates_of
from .kubeadm import formed_cluster
from .network import endpoint
from .step_names import COMPONENT, KUBECONFIG_STEP
from .users_settings import api_port


def plan_kubeconfig(goal: Goal, plan: Plan) -> None:
    """Add the step that fetches the kubeconfig, unless the controller has a current one or the user has edited it."""
    if not plan.leader or not (path := _path(goal)):
        return
    authority, server = FACTS.of(goal.host(plan.leader).facts)["authority"], _remote_server(goal, plan.leader)
    owner = "unrelated" if path.is_dir() else whose(path, goal.name, authority)
    if owner == "unrelated":
        cause = f"{path} is not this cluster's kubeconfig, and is left alone."
        plan.problems.append(Problem(None, cause, "Set kubeConfig to another path."))
    elif owner == "ours":
        text = path.read_text() if path.exists() else ""
        has_right_server = f"server: {server}\n" in text if server else "tls-server-name" not in text
        is_current = (
            authority and authority in text and has_right_server and not _has_older_certificate(goal, plan.leader, text)
        )
        if not is_current or plan.works_on(COMPONENT):
            step = Step(COMPONENT, f"write {path}", [HandOverKubeconfig()], prerequisites=formed_cluster(plan))
            step.for_hosts = [plan.leader] if plan.leader in plan.steps else []
            plan.cluster_steps[KUBECONFIG_STEP] = step


def save_kubeconfig(goal: Goal, leader: str, from_host: Mapping[str, Any]) -> list[str]:
    """Write the kubeconfig that the leader has handed over, if it has. Return the changes."""
    path, body = _path(goal), KUBECONFIG_TEXT.of(from_host)
    if path is None or body is None:
        return []
    if server := _remote_server(goal, leader):
        # Every API server's certificate covers `kubernetes`, also after the host has got another address.
        body = re.sub(
            r"(?m)^( +)server: .*$", lambda m: f"{m[1]}server: {server}\n{m[1]}tls-server-name: kubernetes", body
        )
    return [f"wrote {path}"] if save(path, body, goal.name) else []


def _has_older_certificate(goal: Goal, leader: str, kubeconfig: str) -> bool:
    """Whether a kubeconfig's certificate is due, and the leader has a later one."""
    own, leaders = parse_certificate(kubeconfig), certificates_of(goal.host(leader)).get(ADMIN_KUBECONFIG)
    return bool(own and leaders and own["notAfter"] < min(leaders["notAfter"], goal.now + EXPIRING_SECONDS))


def _path(goal: Goal) -> Path | None:
    block = goal.spec["kubernetes"]
    name = block.get("kubeConfig") or ("kubeconfig" if block["remoteAccess"] else None)
    return Path(os.path.expanduser(name)).absolute() if name else None


def _remote_server(goal: Goal, leader: str) -> str | None:
    """The URL at which the controller reaches the API, where the spec asks for `remoteAccess`."""
    if not goal.spec["kubernetes"]["remoteAccess"]:
        return None
    name, port = goal.host(leader).reached_at, api_port(goal)
    own = f"[{name}]:{port}" if ":" in name else f"{name}:{port}"
    shared = endpoint(goal)
    return f"https://{shared if shared and shared != goal.balancer else own}"
