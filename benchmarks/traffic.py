"""Counting the bytes that the controller sends to the hosts. It runs in the lab's hub, and sends all over SSH."""

from __future__ import annotations

import json

from tests.lab.machine import hub
from tests.lab.util import run

_RULES = """
add table ip bench
add counter ip bench ssh
add chain ip bench output { type filter hook output priority 0; }
flush chain ip bench output
add rule ip bench output tcp dport 22 counter name ssh
"""


def start_counting() -> None:
    """Begin at zero. The rule is in the hub's namespace, and goes with it."""
    run(*hub.command(["nft", _RULES]))
    megabytes_sent()


def megabytes_sent() -> float:
    """What has gone to the hosts' SSH ports since the last call, headers included."""
    answer = json.loads(run(*hub.command(["nft", "--json", "reset", "counter", "ip", "bench", "ssh"])))
    return float(answer["nftables"][-1]["counter"]["bytes"]) / 1e6
