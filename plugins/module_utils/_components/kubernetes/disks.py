"""The size of the file system that holds a folder, and the room that is left on it."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TypedDict

from ..._system.system import System


class Disk(TypedDict):
    """The file system that holds a folder, or will."""

    folder: str
    bytes: int
    freeBytes: int
    inodes: int  # 0 where it does not count them
    freeInodes: int


def read_disk(system: System, folder: str) -> Disk:
    """Measure the file system of a folder, which need not exist yet."""
    status = os.statvfs(nearest_existing(system.path(folder)))
    return {
        "folder": folder,
        "bytes": status.f_blocks * status.f_frsize,
        "freeBytes": status.f_bavail * status.f_frsize,
        "inodes": status.f_files,
        "freeInodes": status.f_ffree,
    }


def nearest_existing(path: Path) -> Path:
    """A path if it exists, or else the nearest folder above it."""
    return next(each for each in (path, *path.parents) if each.exists())
