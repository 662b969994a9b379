"""What a playbook is run for, and the variables that `maintenance`, `backup`, `restore` and `reset` need."""

from __future__ import annotations

import os
from pathlib import Path

from ...module_utils._contract.errors import ProvisionError
from .._ansible.settings import read_path
from .._components.registry import CLUSTER
from .._plan.goal import Goal, Purpose
from .._templates.artifacts import require_writable
from .task import Task


def purpose_of(task: Task, playbook: str) -> Purpose:
    """The purpose of a run of this playbook."""
    if playbook != "maintenance":
        return "back up" if playbook == "backup" else "restore" if playbook == "restore" else "provision"
    asked = str(task.variable("gpudeck_maintenance") or "").strip().lower()
    if asked not in ("begin", "end"):
        raise ProvisionError("Set gpudeck_maintenance to begin or to end.")
    return "begin maintenance" if asked == "begin" else "end maintenance"


def prepare_for_purpose(task: Task, goal: Goal) -> None:
    """Check what the goal's purpose needs, before any host is asked."""
    if goal.purpose != "provision" and not CLUSTER.has_upkeep(goal.spec):
        raise ProvisionError(
            f"This playbook works only on a kubeadm cluster, and the Environment {goal.name!r} does not install one."
        )
    if goal.purpose not in ("back up", "restore"):
        return
    if not (path := read_path(task.ansible, "gpudeck_backup")):
        raise ProvisionError("gpudeck_backup is not set. Name the archive: -e gpudeck_backup=cluster.tar.gz")
    goal.backup = os.path.abspath(path)
    if goal.purpose == "restore":
        require_confirmation(task, goal.name, "gpudeck_restore_confirm", "replace the cluster's data with the backup's")
        CLUSTER.load_backup(goal)
    elif os.path.lexists(goal.backup):
        raise ProvisionError(f"{goal.backup} is there already, and a backup replaces nothing. Name a new file.")
    else:
        require_writable(Path(goal.backup).parent, "gpudeck_backup")


def require_confirmation(task: Task, environment: str, variable: str, action: str) -> None:
    """Raise unless a variable has the Environment's name."""
    if str(task.variable(variable)) != environment:
        raise ProvisionError(f"To {action}, set {variable} to {environment!r}.")
