"""Waiting for a cloud, whose work takes time and whose answers may be some seconds out of date."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import Callable, TypeVar

Entry = TypeVar("Entry")

FIRST_PAUSE = 0.5
LONGEST_PAUSE = 10.0
LATER_LOOKS = (5, 5)  # the seconds that `once_caught_up` waits before each look


def polls(seconds: float) -> Iterator[None]:
    """Yield at once, and then after ever longer pauses, until the time is over."""
    deadline, pause = time.monotonic() + seconds, FIRST_PAUSE
    yield
    while time.monotonic() < deadline:
        time.sleep(pause)
        pause = min(2 * pause, LONGEST_PAUSE)
        yield


def once_caught_up(look: Callable[[], list[Entry]]) -> list[Entry]:
    """What a listing shows after a pause. That it shows nothing is believed only after a further look."""
    for seconds in LATER_LOOKS:
        time.sleep(seconds)
        if found := look():
            return found
    return []
