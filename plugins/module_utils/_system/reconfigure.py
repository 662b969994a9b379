"""Changing a service's config so that it either works afterwards, or is as it was."""

from __future__ import annotations

import copy
from pathlib import Path
from typing import Callable

from .._contract.errors import ProvisionError
from .._contract.ledger import restart_note
from .commands import retry
from .files import file_to_write, write_atomically
from .machine import Machine
from .system import System

GIVE_UP_AFTER_RESTARTS = 2  # systemd would restart some services for ever


def reconfigure(
    machine: Machine,
    service: str,
    files: list[Path],
    edit: Callable[[], None],
    verify: Callable[[], None],
    *,
    stale: bool,
    edits_are_in_effect: bool = False,
) -> None:
    """Call `edit`, which changes `files` and validates them, then start the service and `verify` it.

    The service restarts only if a file changed, or if it is `stale`: it runs on another program or config than the
    installed one. With `edits_are_in_effect`, it already runs on what the edits put back, and they restart nothing.
    After a failure, the files are put back and the service runs on them again.
    """
    earlier = {path: (path.read_bytes(), path.stat().st_mode & 0o777) for path in files if path.exists()}
    earlier_settings, count = copy.deepcopy(machine.owned["settings"]), len(machine.changes)
    was_due = machine.note(restart_note(service))
    edited, restarted = True, False
    try:
        machine.plan_restart(service)
        edit()
        edited, restarted = len(machine.changes) > count, True
        machine.set_note(restart_note(service), True if stale or (edited and not edits_are_in_effect) else was_due)
        machine.start(service)
        verify()
    except ProvisionError as error:
        message = f"{error}\n{machine.service_log(service)}" if restarted else str(error)
        if not edited:
            raise ProvisionError(message) from None
        for path in files:
            if path in earlier:
                write_atomically(file_to_write(path), *earlier[path])
            else:
                path.unlink(missing_ok=True)
        machine.owned["settings"] = earlier_settings
        machine.set_note(restart_note(service), was_due)
        if restarted:
            machine.output("systemctl", "reset-failed", service)
            machine.output("systemctl", "restart", service)
        raise ProvisionError(f"{message}\n{service}'s config is as it was before.") from None


def await_service(system: System, service: str, ask: Callable[[], object], seconds: float, title: str) -> None:
    """Repeat `ask` until it stops raising. The wait ends at once when the service has failed for good."""

    def attempt() -> ProvisionError | None:
        try:
            ask()
        except ProvisionError as error:
            if not _has_failed(system, service):
                raise
            return error
        return None

    if error := retry(attempt, seconds, f"{title} did not answer"):
        raise ProvisionError(f"{title} has stopped: {error}")


def _has_failed(system: System, service: str) -> bool:
    shown = system.output("systemctl", "show", "-p", "ActiveState,SubState,NRestarts", service) or ""
    state = dict(line.split("=", 1) for line in shown.split())
    keeps_failing = state.get("SubState") == "auto-restart" and int(state["NRestarts"]) >= GIVE_UP_AFTER_RESTARTS
    return keeps_failing or state.get("ActiveState") in ("failed", "inactive")
