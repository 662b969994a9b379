"""Bringing a backup from the control plane that has made it to the controller."""

from __future__ import annotations

import base64
from pathlib import Path

from ...module_utils._contract.archives import DISCARD_PARCEL, PARCEL, READ_PARCEL, ParcelPartRequest, ParcelRequest
from ...module_utils._contract.errors import ProvisionError
from .._ansible.heartbeat import heartbeat, megabytes
from .._ansible.link import Link, upload_seconds
from .._ansible.task import TaskResult
from .._components.registry import CLUSTER
from .output import new_private_file
from .task import Task, with_changes

PART_BYTES = 16 << 20  # of one call


def fetch_backup(task: Task) -> TaskResult:
    """Fetch and verify the archive. It gets its name only when it is whole."""
    target, link = Path(task.run.goal().backup), Link(task.remote, task.console)
    if not (parcel := PARCEL.of(task.run.from_earlier_steps)):
        raise ProvisionError("No backup has been made in this run.")
    request: ParcelRequest = {"stateDir": task.settings.state_dir, "name": parcel["name"]}
    with heartbeat(task.console, f"fetch {megabytes(parcel['size'])}"), new_private_file(target) as draft:
        with draft.open("wb") as file:
            for offset in range(0, parcel["size"], PART_BYTES):
                wanted: ParcelPartRequest = {**request, "offset": offset, "size": PART_BYTES}
                part = link.call(READ_PARCEL, wanted, upload_seconds(PART_BYTES))
                file.write(base64.b64decode(part))
        link.call(DISCARD_PARCEL, request)
        CLUSTER.verify_backup(draft)
    task.run.archive = {"path": str(target), "bytes": parcel["size"]}
    return with_changes([f"wrote {target}"])
