"""Fitting names and rows into the room that a message, a label or a terminal has."""

from __future__ import annotations

MOST_NAMED_HOSTS = 10  # in a line about some hosts
NOTHING_CHANGED = " (a dry run; nothing was changed)"


def first_few(names: list[str], most: int = 3) -> str:
    """List some names, and count the rest: `a, b, c and 2 more`."""
    listed = ", ".join(names[:most])
    return f"{listed} and {len(names) - most} more" if len(names) > most else listed


def shorten(text: str, most: int) -> str:
    """Cut a text to at most so many characters."""
    return text if len(text) <= most else f"{text[: most - 1]}…"


def aligned(rows: list[list[str]]) -> list[str]:
    """Make a line of each row, with the columns one below the other."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
