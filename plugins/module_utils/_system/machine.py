"""Changing files and services on the host, with a record in the ledger of what is ours."""

from __future__ import annotations

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from .._contract.keys import Key, Value
from .._contract.ledger import Owned, OwnedSetting, restart_note
from .._contract.steps import Diff, RebootRequest
from .commands import Runner
from .config_files import ConfigFile, parse_config
from .diffs import SHOWN_BYTES, file_diff, keys_diff
from .files import (
    copy_atomically,
    file_digest,
    file_to_write,
    flush,
    is_intact,
    remove_half_written,
    stamp_of,
    write_atomically,
)
from .ledger import Ledger
from .system import System
from .toml import Toml, Values, render, render_key

# The owner of the settings that the user wrote, whose values no diff may show. Ledgers hold this name.
USERS_SETTINGS = "extra"
CHANGED_FOLDERS = ("/boot", "/etc", "/opt", "/usr", "/usr/local", "/var", "/var/lib")  # each may be a file system


class Machine(System):
    """The host while a step changes it.

    Each change is entered in the ledger before it is made, so that a killed run leaves nothing unaccounted for.
    """

    def __init__(self, state_dir: Path, component: str, root: Path = Path("/"), runner: Runner | None = None) -> None:
        super().__init__(root, runner)
        self.ledger = Ledger(state_dir)
        self.state_dir = state_dir
        self.component = component  # which owns the changes
        # These become the step's answer; see `StepAnswer`.
        self.changes: list[str] = []
        self.warnings: list[str] = []
        self.diffs: list[Diff] = []
        self.reboot: RebootRequest | None = None
        self.for_controller: dict[str, Any] = {}
        self.for_later_steps: dict[str, Any] = {}

    @property
    def owned(self) -> Owned:
        """What the ledger says is ours."""
        return self.ledger.owned

    def save_ledger(self) -> None:
        """Write the ledger to disk."""
        self.ledger.save()

    def flush(self) -> None:
        """Wait until what programs have written is on the disk. Call this before the ledger calls their work done."""
        folders = [self.state_dir, *map(self.path, CHANGED_FOLDERS)]
        on_each_device = {folder.stat().st_dev: str(folder) for folder in folders if folder.exists()}
        self.runner.flush(list(on_each_device.values()))

    def note(self, key: Key[Value]) -> Value | None:
        """The value of a note in the ledger, if it has one."""
        return key.of(self.ledger.notes)

    def set_note(self, key: Key[Value], value: Value | None) -> None:
        """Write a note to the ledger at once. None removes it."""
        if self.note(key) == value:
            return
        if value is None:
            del self.ledger.notes[key.name]
        else:
            self.ledger.notes[key.name] = value
        self.save_ledger()

    def tell_controller(self, key: Key[Value], value: Value) -> None:
        """Send a value back with the step's answer. That of a planned step goes to the `ClusterComponent`."""
        self.for_controller[key.name] = value

    def tell_later_steps(self, key: Key[Value], value: Value) -> None:
        """Have the controller keep a value for this run's later steps, on any host; see `Operation.given`."""
        self.for_later_steps[key.name] = value

    def ask_for_reboot(self, purpose: str) -> None:
        """Have the controller reboot the host when the step comes to `RebootIfAsked`."""
        self.reboot = {"purpose": purpose, "boot": self.boot_id()}

    def read(self, path: Path) -> bytes | None:
        """A file's content, or None where there is no such file."""
        return path.read_bytes() if path.exists() else None

    def config(self, path: Path) -> ConfigFile:
        """A TOML or JSON config file. One that is missing is empty."""
        return parse_config(path, self.read(path))

    def make_folder(self, folder: Path) -> None:
        """Make a folder and its missing parents, which become ours."""
        if not folder.exists():
            self.make_folder(folder.parent)
            self.owned["folders"][str(folder)] = self.component
            self.save_ledger()
            folder.mkdir(0o755)
            folder.chmod(0o755)
            flush(folder.parent)

    def tidy(self, folder: Path) -> None:
        """Delete the half-written files that a step which was cut short has left in a folder."""
        remove_half_written(folder)

    def write(self, path: Path, data: bytes, mode: int = 0o644, *, restart: str | None = None) -> None:
        """Write a file, which becomes ours. Somebody else's file or link is set aside, and comes back with `remove`.

        If the file changes, the service `restart` is restarted when it is next started.
        """
        self.tidy(path.parent)
        digest = hashlib.sha256(data).hexdigest()
        entry = self.owned["files"].get(str(path), {"component": self.component})
        if path.is_file() and file_digest(path) == digest:
            # A run that was cut short has not saved these.
            entry["digest"], entry["stamp"] = digest, stamp_of(path)
            return
        self._add_diff(path, data, mode)
        was_put_back = "backup" in entry and not os.path.lexists(entry["backup"])  # by a run that was cut short
        if os.path.lexists(path) and ("digest" not in entry or was_put_back):
            backup = self.state_dir / f"backup-{hashlib.sha256(bytes(path)).hexdigest()[:16]}"
            copy_atomically(path, backup)
            entry["backup"] = str(backup)
        entry["digest"], entry["stamp"] = digest, None
        self.owned["files"][str(path)] = entry
        self.plan_restart(restart)
        self.make_folder(path.parent)
        self.save_ledger()
        write_atomically(path, data, mode)
        entry["stamp"] = stamp_of(path)
        self.changes.append(f"wrote {path}")

    def remove(self, path: Path, *, restart: str | None = None) -> None:
        """Undo `write`. A file that is not ours is left alone."""
        if not (entry := self.owned["files"].get(str(path))):
            return
        self._add_diff(path, None, 0o644)
        self.plan_restart(restart)
        self.tidy(path.parent)
        if "backup" not in entry:
            self._replace(path, None, 0o644)
        elif os.path.lexists(backup := Path(entry["backup"])) and path.parent.is_dir():  # it may be back already
            copy_atomically(backup, path)
            backup.unlink()
        del self.owned["files"][str(path)]
        self.changes.append(f"removed {path}")

    def edit(self, path: Path, owner: str, values: Values, *, prune: bool = False, mode: int = 0o644) -> None:
        """Set keys in a config file that others write too.

        With `prune`, any other key that `owner` once set gets its earlier value back.
        """
        self.tidy(path.parent)
        before = after = self.config(path)
        entry = self.owned["settings"].setdefault(str(path), {"created": not path.exists(), "keys": {}})
        dropped = []  # the ledger keeps these until the file has their earlier values
        for name, earlier in entry["keys"].items():
            key = tuple(json.loads(name))
            if prune and earlier["owner"] == owner and key not in values:
                after = after.with_value(key, Toml(earlier["was"], str(path)).values.get(("was",)))
                dropped.append(name)
        for key, value in values.items():
            if (was := after.values.get(key)) != value:
                undo: OwnedSetting = {"owner": owner, "was": "" if was is None else f"was = {render(was)}"}
                entry["keys"].setdefault(json.dumps(key), undo)
                after = after.with_value(key, value)
        if after.text != before.text:
            self._replace(path, after.text.encode(), mode)
            keys = [key for key in {**before.values, **after.values} if before.values.get(key) != after.values.get(key)]
            self.changes.append(f"set {', '.join(render_key(key[-2:]) for key in keys)} in {path}")
            self.diffs.append(keys_diff(path, keys, before.values, after.values, private=owner == USERS_SETTINGS))
        if entry["created"] and not after.text.strip():
            self._replace(path, None, mode)
        for name in dropped:
            del entry["keys"][name]
        if not entry["keys"]:
            del self.owned["settings"][str(path)]

    def reformat(self, path: Path, config: ConfigFile) -> None:
        """Give a config file a text that has the same keys. There is then nothing to undo."""
        if config.text != self.config(path).text:
            self._replace(path, config.text.encode(), 0o644)

    def plan_restart(self, service: str | None) -> None:
        """Have `start` restart a service, in this run or in the next."""
        if service:
            self.set_note(restart_note(service), True)

    def start(self, service: str, *, now: bool = True) -> None:
        """Enable a service and have it run on its current files. Nothing is reloaded or restarted without need."""
        shown = self.run("systemctl", "show", "-p", "ActiveState,UnitFileState,NeedDaemonReload", service).split()
        restart = self.note(restart_note(service))
        if restart and "NeedDaemonReload=yes" in shown:
            self.run("systemctl", "daemon-reload")
        if "UnitFileState=disabled" in shown:
            self.run("systemctl", "enable", service)
            self.changes.append(f"enabled {service}")
        if now and (restart or "ActiveState=active" not in shown):
            self.output("systemctl", "reset-failed", service)
            self.run("systemctl", "restart", service)
            self.changes.append(f"restarted {service}")
        self.set_note(restart_note(service), None)

    def _replace(self, path: Path, data: bytes | None, mode: int) -> None:
        """Write a file without making it ours, or with None delete it. A file that exists keeps its mode.

        A link stays, and the file that it leads to is written, where that can be done.
        """
        if data is None:
            if os.path.lexists(path):
                path.unlink()
                flush(path.parent)
            return
        if (target := file_to_write(path)) != path:
            path = target
            self.tidy(path.parent)
        self.make_folder(path.parent)
        self.save_ledger()
        write_atomically(path, data, path.stat().st_mode & 0o777 if path.exists() else mode)

    def _add_diff(self, path: Path, data: bytes | None, mode: int) -> None:
        if len(data or b"") < SHOWN_BYTES and (not path.exists() or path.stat().st_size < SHOWN_BYTES):
            entry = self.owned["files"].get(str(path))
            ours = bool(entry and "digest" in entry and is_intact(path, entry))
            private = not mode & 0o004 or (path.exists() and not path.stat().st_mode & 0o004)
            self.diffs.append(file_diff(path, self.read(path), data, ours=ours, private=private))
