"""The calls that bring a backup, or the logs for a support ticket, from a host to the controller."""

from __future__ import annotations

from typing import TypedDict

from .keys import Key
from .wire import Call


class Parcel(TypedDict):
    """A file that waits for the controller in the folder `OUTBOX` of the state directory."""

    name: str
    size: int


OUTBOX = "outbox"
PARCEL: Key[Parcel] = Key("parcel")  # under which a step names the parcel that it has made


class ParcelRequest(TypedDict):
    """Names a `Parcel`."""

    stateDir: str | None
    name: str


class ParcelPartRequest(ParcelRequest):
    """Asks for some of its bytes."""

    offset: int
    size: int


class EvidenceRequest(TypedDict):
    """What to gather on a host for a support ticket, besides what every host has."""

    stateDir: str | None
    services: list[str]  # whose journals are wanted
    templates: list[str]  # whose logs are wanted
    ofCluster: bool  # whether to ask the cluster's API here


class Evidence(TypedDict):
    """What a host has gathered. It is not masked yet."""

    files: dict[str, str]  # the text of each, by its name in the host's folder of the archive
    missing: dict[str, str]  # why each of the others could not be had


READ_PARCEL: Call[ParcelPartRequest, str] = Call("parcels", "read-parcel")  # answered in base64
DISCARD_PARCEL: Call[ParcelRequest, None] = Call("parcels", "discard-parcel")
GATHER_EVIDENCE: Call[EvidenceRequest, Evidence] = Call("evidence", "gather-evidence")
