"""What is wrong with an Environment, and where the user can find it."""

from __future__ import annotations

import copy
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Union

from ...module_utils._contract.errors import ProvisionError
from .public import public_url

Field = tuple[Union[str, int], ...]  # a path from the document's root, such as ("spec", "customTemplates", 0, "url")
OVERRIDES = "gpudeck_overrides"  # as the origin of a field


class SpecError(ProvisionError):
    """Every problem that was found, one a line."""

    def __init__(self, problems: str | Iterable[str]) -> None:
        self.problems = problems.splitlines() if isinstance(problems, str) else list(problems)
        super().__init__("\n".join(self.problems))


class LineError(SpecError):
    """A problem that stops the reading of a text at one of its lines."""

    def __init__(self, origin: str, line: int, message: str) -> None:
        super().__init__(f"{origin}:{line}: {message}")
        self.line = line


class Places:
    """Where each field was written, and what the user calls it."""

    def __init__(self, origin: str, labels: Mapping[str, str] | None = None, line: int = 0) -> None:
        self.lines: dict[Field, tuple[str, int]] = {(): (origin, line)}  # line 0: not from a file
        self.labels = labels or {}
        self.written_as: dict[Field, Field] = {}  # for a value that came here from an older field, or from a type

    def of_blocks(self) -> Places:
        """A copy without the templates' fields, which may be thousands."""
        part = Places("", self.labels)
        part.lines = {field: place for field, place in self.lines.items() if "customTemplates" not in field[:2]}
        part.written_as = dict(self.written_as)
        return part

    def of(self, field: Field) -> tuple[str, int]:
        """The origin and line of a field or, if it was not written, of the nearest block around it."""
        while field not in self.lines:
            field = field[:-1]
        return self.lines[field]

    def name(self, field: Field) -> str:
        """A field's path as the user wrote it, such as `spec.customTemplates[0].url`."""
        for size in range(len(field), 0, -1):
            if field[:size] in self.written_as:
                field = (*self.written_as[field[:size]], *field[size:])
                break
        text = ""
        if len(field) > 1 and field[0] == "spec" and field[1] in self.labels:
            text, field = self.labels[str(field[1])], field[2:]
        for part in field:
            text += f"[{part}]" if isinstance(part, int) else f".{quotable(part)}"
        return text.lstrip(".")

    def borrow(self, other: Places, moves: Mapping[Field, Field]) -> None:
        """Take over the places of another document's fields, which have moved here. Those known already stay."""
        size = len(next(iter(moves), ()))
        for field, place in other.lines.items():
            if field[:size] in moves and (here := (*moves[field[:size]], *field[size:])) not in self.lines:
                self.lines[here], self.written_as[here] = place, other.written_as.get(field, field)

    def describe(self, field: Field, message: str) -> str:
        """The line "FILE:LINE: FIELD: message", without the parts that are unknown."""
        origin, line = self.of(field)
        where = f"{origin}:{line}" if line else origin
        return ": ".join(filter(None, (where, self.name(field), message)))


class Problems:
    """Collects errors and warnings, so that they all come at once."""

    def __init__(self, places: Places) -> None:
        self.places = places
        self._errors: list[tuple[tuple[str, int], str]] = []
        self._warnings: list[tuple[tuple[str, int], str]] = []
        self._advice: list[tuple[tuple[str, int], str]] = []
        self._refused: set[Field] = set()

    def with_places(self, places: Places) -> Problems:
        """A view whose errors and warnings are settled together with these."""
        view = copy.copy(self)
        view.places, view._refused = places, set(self._refused)
        return view

    def for_document(self, origin: str, line: int) -> Problems:
        """A view for another document, which starts at this line."""
        view = self.with_places(Places(origin, line=line))
        view._refused.clear()
        return view

    def elsewhere(self, message: str) -> None:
        """Add an error that is in no document."""
        self._errors.append((("", 0), message))

    def error(self, field: Field, message: str) -> None:
        """Add an error about a field, which then counts as refused."""
        self._refused.add(field)
        self._errors.append((self.places.of(field), self.places.describe(field, message)))

    def warn(self, field: Field, message: str) -> None:
        """Add a warning about a field."""
        self._warnings.append((self.places.of(field), self.places.describe(field, message)))

    def advise(self, field: Field, message: str) -> None:
        """Add advice about a field. It is shown as a warning, but is never an error."""
        self._advice.append((self.places.of(field), self.places.describe(field, message)))

    def refused(self, *fields: Field) -> bool:
        """Whether any of these already has an error. What follows from it is then not worth another."""
        return not self._refused.isdisjoint(fields)

    def settle(self, *, strict: bool) -> list[str]:
        """Raise the errors, or else return the warnings and advice; both in file order."""
        if self._errors or (strict and self._warnings):
            mark = " (an error because of gpudeck_strict)" if strict else " (a warning)"
            raise SpecError(_in_order(self._errors + [(place, text + mark) for place, text in self._warnings]))
        return _in_order(self._warnings + self._advice)


def _in_order(found: Sequence[tuple[tuple[str, int], str]]) -> list[str]:
    return list(dict.fromkeys(text for _, text in sorted(found, key=lambda item: item[0])))


def quotable(text: str) -> str:
    """The first word of a key or value. The rest may be a misplaced line of a script, or `NAME=secret`."""
    if re.match(r"https?://", text, re.IGNORECASE):
        text = public_url(text)
        word = re.split(r"[^!-~]", text[:200])[0]
    else:
        word = re.split(r"[^\w./-]", text[:80])[0]
    return word if word == text else word + "..."
