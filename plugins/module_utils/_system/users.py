"""The user who logged in before Ansible became root."""

from __future__ import annotations

import contextlib
import os
import pwd
from collections.abc import Iterator


def login_user() -> pwd.struct_passwd:
    """The user that Ansible connected as."""
    name = os.environ.get("SUDO_USER") or os.environ.get("DOAS_USER")
    return pwd.getpwnam(name) if name else pwd.getpwuid(os.getuid())


@contextlib.contextmanager
def acting_as(user: pwd.struct_passwd) -> Iterator[None]:
    """Have only a user's rights for a while, since root must not follow links that a user has put in their home."""
    uid, gid, groups = os.geteuid(), os.getegid(), os.getgroups()
    changes_groups = uid == 0 and user.pw_uid != 0
    if changes_groups:  # root's own groups would otherwise still grant their rights
        os.setgroups(os.getgrouplist(user.pw_name, user.pw_gid))
    os.setegid(user.pw_gid)
    os.seteuid(user.pw_uid)
    try:
        yield
    finally:
        os.seteuid(uid)
        os.setegid(gid)
        if changes_groups:
            os.setgroups(groups)
