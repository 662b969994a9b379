"""A template's `files` on the host. They come as one archive, which is unpacked anew for each attempt."""

from __future__ import annotations

import os
import pwd
import shutil
import time
from collections.abc import Mapping
from pathlib import Path

from .._contract.errors import ProvisionError
from .._contract.steps import VerifiedFile
from .._contract.templates import Template
from .._system.files import file_digest, flush
from .layout import Layout, file_stem

WAYS_TO_THE_FILES = ("GPUDECK_FILES", "$0", "${0", "BASH_SOURCE", "__file__")


def receive_archives(layout: Layout, sent: Mapping[str, VerifiedFile]) -> None:
    """Take the archives of a new job out of Ansible's temporary folder, which does not outlast the connection.

    One that is no longer there is passed over, and the job asks for it again.
    """
    discard_archives(layout)
    for files_digest, file in sent.items():
        if not os.path.exists(file["path"]):
            continue
        layout.archives.mkdir(mode=0o700, exist_ok=True)
        archive = layout.archives / files_digest
        try:
            os.replace(file["path"], archive)
        except OSError:  # it is on another file system, or in another user's folder
            shutil.copyfile(file["path"], archive)
        if file_digest(archive) != file["digest"]:
            archive.unlink()
            raise ProvisionError(f"The files of {file['name']!r} were damaged on their way to the host.")


def discard_archives(layout: Layout) -> None:
    """Remove a job's archives."""
    shutil.rmtree(layout.archives, ignore_errors=True)


def find_archive(layout: Layout, template: Template) -> Path | None:
    """The archive of a template's files, if it has files and the host has them."""
    if "filesDigest" not in template:
        return None
    return next(filter(Path.exists, (_kept_path(layout, template), layout.archives / template["filesDigest"])), None)


def lacks_archive(layout: Layout, template: Template) -> bool:
    """Whether a template has files, and the host does not have them."""
    return "filesDigest" in template and not find_archive(layout, template)


def check_needs_files(template: Template) -> bool:
    """Whether a template's check looks for its files. Only then are they kept on the host, and unpacked for it."""
    return "filesDigest" in template and any(word in template.get("check", "") for word in WAYS_TO_THE_FILES)


def keep_for_check(layout: Layout, template: Template) -> None:
    """Keep a template's archive beyond this job if its check needs it, and remove any that it no longer needs."""
    wanted = _kept_path(layout, template) if check_needs_files(template) else None
    for kept in layout.kept.glob(f"{file_stem(template['name'])}.*") if layout.kept.exists() else ():
        if kept != wanted:
            kept.unlink()
    if wanted and not wanted.exists() and (archive := find_archive(layout, template)):
        layout.kept.mkdir(mode=0o700, exist_ok=True)
        flush(archive)
        os.link(archive, wanted)


def unpack(archive: Path, folder: Path, owner: pwd.struct_passwd | None) -> None:
    """Fill a folder from an archive. The files become those of `owner`, or else ours."""
    import tarfile  # here, as most calls would spend time on it for nothing

    now = int(time.time())
    try:
        with tarfile.open(archive) as tar:
            tar.extraction_filter = lambda member, path: member  # the controller has checked each member
            for member in tar.getmembers():
                member.uid, member.gid = (owner.pw_uid, owner.pw_gid) if owner else (os.geteuid(), os.getegid())
                member.mtime = now
            tar.extractall(folder, numeric_owner=True)
    except tarfile.TarError as error:
        raise ProvisionError(f"{archive} is damaged ({error}); remove it") from None


def _kept_path(layout: Layout, template: Template) -> Path:
    return layout.kept / f"{file_stem(template['name'])}.{template['filesDigest']}"
