"""The shapes in a host's ledger. They are a released format, which docs/state.md describes."""

from __future__ import annotations

from typing import Any, Literal, TypedDict

from .keys import Key
from .shapes import Fields, ListOf, MapOf, Shape

# The shape of each note that `shaped_note` has declared, by its name.
NOTE_SHAPES: dict[str, Shape] = {}


def shaped_note(name: str, shape: Shape) -> Key[Any]:
    """Declare a note whose value the code looks into. A ledger in which it has another shape is damaged."""
    NOTE_SHAPES[name] = shape
    return Key(name)


# A note says what is unfinished, or what finished work was made from. Each component declares its own beside these.
CORDONED: Key[bool] = Key("cordoned")  # we have cordoned the node, and have to uncordon it
DRAINED_FOR: Key[str] = shaped_note("drained for", str)  # the template until whose success that cordon stays
UNVERIFIED: Key[bool] = Key("unverified")  # the node has begun its batch of a rollout, and not passed the verification
FORMING: Key[Literal["init", "join"]] = Key("forming")  # the host is on its way into a cluster
REMOVING: Key[bool] = Key(
    "removing"
)  # `reset` has begun to remove things, and has yet to reload and restart the services
# In both of these, each package names its component.
UNFINISHED_PACKAGES: Key[dict[str, str]] = shaped_note("unfinished packages", MapOf(str))  # being put in or taken out
PACKAGES_IN_STEP: Key[dict[str, str]] = shaped_note("packages in step", MapOf(str))  # which must share one version


def inputs_note(component: str) -> Key[str]:
    """The note with the digest of what a component was made from. It is absent while the component is unfinished."""
    return Key(f"inputs {component}")


def restart_note(service: str) -> Key[bool]:
    """The note that says that a service's files have changed since it was started."""
    return Key(f"restart {service}")


class ComponentEntry(TypedDict, total=False):
    """What a component was when it was last verified. Templates in later phases run again when this changes."""

    name: str
    source: str
    version: str
    commit: str  # of a component that was built from git
    modules: str  # the kind of its kernel modules
    cluster: str  # the identity of the cluster that it made or joined


class Timing(TypedDict, total=False):
    """When work on a component last began and ended, in seconds since 1970."""

    startedAt: float
    finishedAt: float
    # The times before, for as long as the work that has begun has changed nothing.
    earlierStartedAt: float
    earlierFinishedAt: float


class OwnedFile(TypedDict, total=False):
    """A file that we wrote."""

    component: str
    digest: str
    stamp: list[int] | None  # its size and modification time
    backup: str  # where the file that it replaced is kept
    shared: bool  # others may replace it


class OwnedSetting(TypedDict):
    """One key that we set in a config file that others write too."""

    owner: str
    was: str  # its earlier value as a line of TOML, or empty if it had none


class OwnedSettings(TypedDict):
    """All the keys that we set in one such file."""

    created: bool
    keys: dict[str, OwnedSetting]


class OwnedDownload(TypedDict):
    """Programs that came from one release or build."""

    version: str
    paths: list[str]


class OwnedKubeconfig(TypedDict):
    """A kubeconfig in a user's home."""

    path: str
    environment: str


class Owned(TypedDict):
    """What `reset` undoes. Where a value is plain text and has no comment, it names the component."""

    files: dict[str, OwnedFile]
    folders: dict[str, str]
    packages: dict[str, str]
    holds: dict[str, str]
    services: dict[str, str]
    settings: dict[str, OwnedSettings]
    downloads: dict[str, OwnedDownload]
    groups: dict[str, str]  # the user that we added to each
    runfiles: dict[str, str]  # the digest of each installer that we ran
    modules: dict[str, str]
    kubeconfigs: dict[str, OwnedKubeconfig]  # by user


_FILE = Fields({"component": str}, {"digest": str, "stamp": ListOf(float), "backup": str, "shared": bool})
_OWNED: dict[str, Shape] = {
    **dict.fromkeys(Owned.__annotations__, MapOf(str)),
    "files": MapOf(_FILE),
    "settings": MapOf(Fields({"created": bool, "keys": MapOf(Fields({"owner": str, "was": str}))})),
    "downloads": MapOf(Fields({"version": str, "paths": ListOf(str)})),
    "kubeconfigs": MapOf(Fields({"path": str, "environment": str})),
}
# The types above, for checking a file.
LEDGER_SHAPE = Fields(
    optional={
        "components": MapOf(Fields(optional=dict.fromkeys(ComponentEntry.__annotations__, str))),
        "owned": Fields(optional=_OWNED),
        "notes": Fields(optional=NOTE_SHAPES),
        "timings": MapOf(Fields(optional=dict.fromkeys(Timing.__annotations__, float))),
    }
)
