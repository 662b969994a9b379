"""File primitives that stay whole when a process is killed or the disk is full."""

from __future__ import annotations

import contextlib
import errno
import fcntl
import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .._contract.ledger import OwnedFile

_TEMPORARY = ".gpudeck-"  # begins the name of a file that is still being written


def write_atomically(path: Path, data: bytes, mode: int = 0o600) -> None:
    """Replace `path`, so that a reader finds all of the old content or all of the new, after a power cut too."""
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=_TEMPORARY)
    try:
        with open(descriptor, "wb") as file:
            os.fchmod(descriptor, mode)
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        os.replace(temporary, path)
    except BaseException:
        Path(temporary).unlink(missing_ok=True)
        raise
    flush(path.parent)


def file_to_write(path: Path) -> Path:
    """The file that a link leads to, or the path itself if that file is missing or on a read-only file system."""
    is_followed = path.is_symlink() and path.is_file() and os.access(path.resolve().parent, os.W_OK)
    return path.resolve() if is_followed else path


def copy_atomically(source: Path, target: Path) -> None:
    """Do as `write_atomically` does, with another file's content, mode and times. A link is copied as a link."""
    temporary = target.with_name(f"{_TEMPORARY}copy")
    temporary.unlink(missing_ok=True)
    shutil.copy2(source, temporary, follow_symlinks=False)
    if not temporary.is_symlink():
        flush(temporary)
    os.replace(temporary, target)
    flush(target.parent)


def remove_half_written(folder: Path) -> None:
    """Delete what the two functions above left in a folder when they were cut short. Neither may be at work there."""
    for path in folder.glob(f"{_TEMPORARY}*"):
        if not path.is_dir():
            path.unlink(missing_ok=True)


def flush(path: Path) -> None:
    """Return once a file's content, or a folder's list of names, is on the disk."""
    with contextlib.suppress(PermissionError), contextlib.ExitStack() as stack:  # a folder need not be readable
        descriptor = os.open(path, os.O_RDONLY)
        stack.callback(os.close, descriptor)
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # which say that the file system has no such thing
                raise


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait for an exclusive lock, which the kernel drops when its holder dies."""
    with open(os.open(path, os.O_CREAT | os.O_RDWR, 0o600)) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def file_digest(path: Path) -> str:
    """The SHA-256 of a file, in hex."""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def stamp_of(path: Path) -> list[int]:
    """A file's size and modification time, which spare hashing a large program on every run."""
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


def is_intact(path: Path, entry: OwnedFile) -> bool:
    """Whether a file still holds what the ledger says that we wrote."""
    if not path.is_file():
        return False
    return "shared" in entry or stamp_of(path) == entry.get("stamp") or file_digest(path) == entry.get("digest")
