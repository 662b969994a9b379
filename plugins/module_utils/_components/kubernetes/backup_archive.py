"""The archive of a backup, which is a released format: writing one, and verifying one. docs/backups.md describes it."""

from __future__ import annotations

import gzip
import hashlib
import io
import json
import os
import tarfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import IO, TypedDict

from ..._contract.errors import ProvisionError
from ..._contract.shapes import Fields, MapOf, misfit
from ..._system.files import file_digest

FORMAT_VERSION = 1
INDEX = "backup.json"  # the first member
SNAPSHOT = "etcd/snapshot.db"
FILES = "files"  # followed by a file's path on the host
INDEX_BYTES = 4 << 20
_HASH_BYTES = 32  # etcd ends a snapshot with the SHA-256 of what comes before


class BackupIndex(TypedDict):
    """What a backup is of, and what it holds."""

    formatVersion: int
    environment: str
    createdAt: str
    kubernetesVersion: str
    endpoint: str  # HOST:PORT, at which the nodes look for the API
    authority: str  # the cluster's CA, as kubeconfigs spell it
    configuration: str  # kubeadm's ClusterConfiguration, as YAML
    settings: dict[str, str]  # the digest of each part of the user's settings that went into it
    members: dict[str, str]  # the SHA-256 of each other member, by its name


_TEXTS = ("environment", "createdAt", "kubernetesVersion", "endpoint", "authority", "configuration")
_SHAPE = Fields({**dict.fromkeys(_TEXTS, str), "settings": MapOf(str), "members": MapOf(str)})


def write_archive(target: Path, index: BackupIndex, members: Mapping[str, Path]) -> None:
    """Write a new file that only its owner can read. `index` gets the digests of `members`."""
    text = json.dumps({**index, "members": {name: file_digest(path) for name, path in members.items()}}, indent=1)
    with open(os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        with tarfile.open(fileobj=file, mode="w:gz", compresslevel=1, dereference=True) as tar:
            first = tarfile.TarInfo(INDEX)
            first.size, first.mode = len(text.encode()), 0o600
            tar.addfile(first, io.BytesIO(text.encode()))
            for name, path in members.items():
                tar.add(path, name)
        file.flush()
        os.fsync(file.fileno())


def verify_archive(path: Path, name: str | None = None) -> BackupIndex:
    """Read a whole archive, and return its index. Raise unless all is as it was written. `name` is for messages."""
    try:
        with gzip.open(path) as stream, tarfile.open(fileobj=stream, mode="r|") as tar:
            index = _read_index(tar)
            found = {each.name: _digest(tar, each) for each in iter(tar.next, None)}
            while stream.read(1 << 20):  # to gzip's checksum, which alone covers the index
                pass
        if wrong := sorted({name for name, _ in found.items() ^ index["members"].items()}):
            raise ValueError(f"{wrong[0]} is not as it was written")
        if SNAPSHOT not in found:
            raise ValueError(f"it lacks {SNAPSHOT}")
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise ProvisionError(f"The backup {name or path} cannot be read: {error.strerror}.") from None
    except (OSError, EOFError, ValueError, RecursionError, tarfile.TarError, zlib.error) as error:
        raise ProvisionError(f"{name or path} is damaged, or no backup: {error}.") from None
    return index


def content_of(tar: tarfile.TarFile, member: tarfile.TarInfo) -> IO[bytes]:
    """The bytes of a member. Anything but a file with a plain name is an error."""
    content = tar.extractfile(member) if member.isfile() else None
    if content is None or {"", ".", ".."}.intersection(member.name.split("/")):
        raise ValueError(f"it holds {member.name!r}, which is no plain file")
    return content


def _read_index(tar: tarfile.TarFile) -> BackupIndex:
    first = tar.next()
    if not first or first.name != INDEX or first.size > INDEX_BYTES:
        raise ValueError(f"it does not begin with {INDEX}")
    index: BackupIndex = json.load(content_of(tar, first))
    if fault := misfit(index, Fields({"formatVersion": float})):
        raise ValueError(fault)
    if index["formatVersion"] != FORMAT_VERSION:
        version = index["formatVersion"]
        raise ProvisionError(
            f"The backup has the format {version}, which this release of gpudeck.provision does not know. "
            "Upgrade the collection."
        )
    if fault := misfit(index, _SHAPE):
        raise ValueError(fault)
    return index


def _digest(tar: tarfile.TarFile, member: tarfile.TarInfo) -> str:
    """The SHA-256 of a member. For the snapshot, etcd's own checksum has to hold too."""
    content, digest = content_of(tar, member), hashlib.sha256()
    left = member.size - (_HASH_BYTES if member.name == SNAPSHOT else 0)
    while left > 0 and (block := content.read(min(left, 1 << 20))):
        digest.update(block)
        left -= len(block)
    end = content.read()
    if member.name == SNAPSHOT and end != digest.digest():
        raise ValueError("etcd's snapshot does not fit its own checksum")
    digest.update(end)
    return digest.hexdigest()
