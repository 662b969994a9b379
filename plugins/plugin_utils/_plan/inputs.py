"""What a component was made from, as a digest in the host's ledger.

A component whose digest differs is worked on again, which may drain or reboot a node. So a digest is a released format:
each component names its inputs one by one, and never hashes a whole block or an operation. To make a new field count,
add it as a further part, and only where it differs from its default. tests/unit/test_released_hosts.py holds the
digests of the released versions.
"""

from __future__ import annotations

import hashlib
import json
from typing import TypeVar

from ...module_utils._contract.ledger import inputs_note
from .goal import Host

Value = TypeVar("Value")


def digest(*parts: object) -> str:
    """A short hash of values that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]


def present(**fields: object) -> dict[str, object]:
    """The fields that are not None, as a block has only those that are set. The names are part of the digest."""
    return {name: value for name, value in fields.items() if value is not None}


def digest_variants(written: Value, default: Value, *, is_used: bool) -> list[Value]:
    """The values that a field may have had in a stored digest. A new digest is made with the first.

    An unused field counts as its default, so that editing it is no change. Release 0.1.0 took it as written.
    """
    return [written] if is_used or written == default else [default, written]


def was_made_from(host: Host, component: str, *inputs: str) -> bool:
    """Whether a component was finished from inputs with one of these digests."""
    return host.note(inputs_note(component)) in inputs


def is_settled(host: Host, component: str, *inputs: str) -> bool:
    """Whether a component was finished from these inputs, and its files are still as we wrote them."""
    return was_made_from(host, component, *inputs) and component not in host.facts["altered"]
