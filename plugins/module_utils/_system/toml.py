"""Reading TOML, and changing single keys while every other byte stays. Python 3.9 has no TOML library."""

from __future__ import annotations

import datetime
import json
import re
from dataclasses import dataclass
from typing import Any, Callable, Literal

from .._contract.errors import ProvisionError

KeyPath = tuple[str, ...]
Values = dict[KeyPath, Any]

# What made a table or a key. Each may be added to only in its own way.
_Origin = Literal["header", "longer header", "array", "dotted key", "value"]

_BLANK = re.compile(r"(?:[ \t\r\n]|#[^\n]*)*")
_SPACE = re.compile(r"[ \t]*")
_ANY_BLANK = re.compile(r"(?:\s|#[^\n]*)*")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]|\r(?!\n)")
_LINE_END = re.compile(r"[ \t]*(?:#[^\n]*)?(?:\r?\n|\Z)")
_BARE_KEY = re.compile(r"[A-Za-z0-9_-]+")
_STRING = re.compile(r'"""(?:\\[\s\S]|[^\\])*?"{3,5}|' r"'''[\s\S]*?'{3,5}|" r'"(?:\\.|[^"\\\n])*"|' r"'[^'\n]*'")
_ESCAPE = re.compile(r'\\(?:([btnfre"\\])|(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8})|([ \t]*\r?\n\s*)|)')
_ESCAPED = dict(zip('btnfre"\\', '\b\t\n\f\r\x1b"\\'))
_WORD = re.compile(r"true|false|[+-]?(?:inf|nan)|[+-]?\d[\w:.+-]*(?: \d\d:[\w:.+-]*)?", re.ASCII)
_DIGITS = r"\d(?:_?\d)*"
_NUMBER = re.compile(
    rf"[+-]?(?:inf|nan|(?:0|(?!0){_DIGITS})(?:\.{_DIGITS})?(?:[eE][+-]?{_DIGITS})?)"
    r"|0x[\da-fA-F](?:_?[\da-fA-F])*|0o[0-7](?:_?[0-7])*|0b[01](?:_?[01])*"
)
_TIME = r"(?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d+)?)?"
_MOMENT = re.compile(rf"{_TIME}|(\d{{4}}-\d\d-\d\d)(?:[Tt ]{_TIME}(?:[Zz]|[+-](?:[01]\d|2[0-3]):[0-5]\d)?)?")


class Verbatim(str):
    """A float or a date, kept as it was typed."""


@dataclass
class _Entry:
    """One `key = value` in the text."""

    table: KeyPath
    key: KeyPath  # in full, from the top of the document
    value: Any
    line: slice
    value_span: slice


class Toml:
    """A text in TOML 1.1, and in `values` every leaf by its full key.

    The tables of an array are told apart by parts of the key such as `[0]`.

    `lenient` is for a text of which only the values go on to a program. It lets pass what leaves them in no doubt:
    any blank between two words, a backslash that escapes nothing, and a table that is added to in another spelling.
    """

    def __init__(self, text: str, name: str, *, lenient: bool = False) -> None:
        self.text = text
        self.name = name
        self.values: dict[KeyPath, Any] = {}
        self._entries: list[_Entry] = []
        self._headers: dict[KeyPath, slice] = {}
        self._origins: dict[KeyPath, _Origin] = {}
        self._lenient = lenient
        self._blank, self._space = (_ANY_BLANK, _ANY_BLANK) if lenient else (_BLANK, _SPACE)
        self._at = 0
        if control := _CONTROL.search(text):
            self._at = control.start()
            raise self._fault("a control character")
        table: KeyPath = ()
        try:
            while self._skip() < len(text):
                if text[self._at] == "[":
                    table = self._header()
                else:
                    self._entry(table)
                if lenient:
                    self._reopen_tables()
        except RecursionError:
            raise self._fault("this value is nested too deeply") from None

    def with_value(self, key: KeyPath, value: Any) -> Toml:
        """A copy in which `key` has `value`. None removes the key, and its table's header if nothing else is there."""
        if self.values.get(key) == value:
            return self
        holder = next((entry for entry in self._entries if key[: len(entry.key)] == entry.key), None)
        if holder is None:
            return self._added(key, value)
        if holder.key != key:
            value = nested(holder.value, key[len(holder.key) :], value)
        if value is not None:
            return self._spliced(holder.value_span, render(value))
        rest = self._spliced(holder.line, "")
        emptied = holder.table and not any(entry.table == holder.table for entry in rest._entries)
        return rest._spliced(rest._headers[holder.table], "") if emptied else rest

    def without_empty_tables(self, unwanted: Callable[[KeyPath], bool]) -> Toml:
        """A copy without the headers of those `unwanted` tables that have no key of their own."""
        text, in_use = self.text, {entry.table for entry in self._entries}
        for table, line in reversed(self._headers.items()):
            if table not in in_use and unwanted(table):
                text = text[: line.start] + text[line.stop :]
        return Toml(text, self.name)

    def _added(self, key: KeyPath, value: Any) -> Toml:
        parent = key[:-1]
        # A table that dotted keys have opened may not get a header.
        siblings = [e for e in self._entries if e.key[: len(parent)] == parent and len(e.table) <= len(parent)]
        if siblings:
            table, at, header = siblings[-1].table, siblings[-1].line.stop, ""
        elif parent in self._headers or not parent:
            table, at, header = parent, self._headers[parent].stop if parent else 0, ""
        else:
            table, at, header = parent, len(self.text), f"[{render_key(parent)}]\n"
        newline = "\n" if at and self.text[at - 1] != "\n" else ""
        return self._spliced(slice(at, at), f"{newline}{header}{render_key(key[len(table) :])} = {render(value)}\n")

    def _spliced(self, span: slice, text: str) -> Toml:
        return Toml(self.text[: span.start] + text + self.text[span.stop :], self.name)

    def _header(self) -> KeyPath:
        start = self.text.rfind("\n", 0, self._at) + 1
        is_array = self._take("[[")
        if not is_array:
            self._expect("[")
        *parents, name = self._key()
        self._expect("]]" if is_array else "]")
        table: KeyPath = ()
        for part in parents:
            table += (part,)
            origin = self._origins.setdefault(table, "longer header")
            if origin == "value":
                raise self._fault("this table's name already has a value")
            if origin == "array":
                table += (f"[{self._length_of(table) - 1}]",)
        table += (name,)
        if table in self._headers or self._origins.get(table) not in (None, "array" if is_array else "longer header"):
            raise self._fault("this table is defined twice")
        self._origins[table] = "array" if is_array else "header"
        if is_array:
            table += (f"[{self._length_of(table)}]",)
        self._match(_LINE_END, "the end of the line")
        self._headers[table] = slice(start, self._at)
        return table

    def _reopen_tables(self) -> None:
        for key, origin in self._origins.items():
            if origin != "array" and key not in self.values:
                self._origins[key] = "longer header"

    def _length_of(self, array: KeyPath) -> int:
        return sum(other[:-1] == array for other in self._headers)

    def _entry(self, table: KeyPath) -> None:
        start = self.text.rfind("\n", 0, self._at) + 1
        key = self._assigned_key(table, self._origins)
        value_start = self._at
        value = self._value()
        value_span = slice(value_start, self._at)
        self._flatten(key, value)
        self._match(_LINE_END, "the end of the line")
        self._entries.append(_Entry(table, key, value, slice(start, self._at), value_span))

    def _flatten(self, key: KeyPath, value: Any) -> None:
        if isinstance(value, dict):
            for name, inner in value.items():
                self._flatten((*key, name), inner)
        elif key in self.values:
            raise self._fault("this key is defined twice")
        else:
            self.values[key] = value

    def _assigned_key(self, table: KeyPath, origins: dict[KeyPath, _Origin]) -> KeyPath:
        """Read `key =`, and return the key in full. It must be new among `origins`, to which it is added."""
        key = table + self._key()
        self._expect("=")
        self._match(self._space, "")
        for length in range(len(table) + 1, len(key)):
            if origins.get(key[:length]) not in (None, "dotted key", "longer header"):
                raise self._fault("this key's table is defined twice")
            origins[key[:length]] = "dotted key"
        if key in origins:
            raise self._fault("this key is defined twice")
        origins[key] = "value"
        return key

    def _key(self) -> KeyPath:
        parts: list[str] = []
        while not parts or self._take("."):
            self._match(self._space, "")
            is_quoted = self.text.startswith(('"', "'"), self._at) and not self._at_long_string()
            parts.append(self._string() if is_quoted else self._match(_BARE_KEY, "a key"))
        return tuple(parts)

    def _value(self) -> Any:
        if self._take("["):
            items = []
            while not self._closes("]"):
                items.append(self._value())
                self._separator("]")
            return items
        if self._take("{"):
            table: dict[str, Any] = {}
            origins: dict[KeyPath, _Origin] = {}
            while not self._closes("}"):
                key = self._assigned_key((), origins)
                table = nested(table, key, self._value())
                self._separator("}")
            return table
        if self.text.startswith(('"', "'"), self._at):
            return self._string()
        word = self._match(_WORD, "a value")
        if re.fullmatch(r"true|false|0|-?[1-9]\d{0,18}", word):
            return json.loads(word)
        if not _NUMBER.fullmatch(word) and not _is_moment(word):
            raise self._fault("expected a value; text and durations need quotes")
        return Verbatim(word)

    def _at_long_string(self) -> bool:
        return self.text.startswith(('"""', "'''"), self._at)

    def _string(self) -> str:
        is_long = self._at_long_string()
        token = self._match(_STRING, "a closed string")
        body = re.sub(r"\A\r?\n", "", token[3:-3]) if is_long else token[1:-1]
        return body if token[0] == "'" else _ESCAPE.sub(self._unescaped, body)

    def _unescaped(self, escape: re.Match[str]) -> str:
        letter, code, line_end = escape.groups()
        if line_end:
            return ""
        if letter:
            return _ESCAPED[letter]
        if code and (point := int(code[1:], 16)) <= 0x10FFFF and not 0xD800 <= point <= 0xDFFF:
            return chr(point)
        if self._lenient and not code:
            return escape[0]
        raise self._fault("an unknown escape; write a backslash twice")

    def _closes(self, closer: str) -> bool:
        self._skip()
        return self._take(closer)

    def _separator(self, closer: str) -> None:
        self._skip()
        if not self._take(",") and not self.text.startswith(closer, self._at):
            raise self._fault(f"expected , or {closer}")

    def _skip(self) -> int:
        self._match(self._blank, "")
        return self._at

    def _take(self, token: str) -> bool:
        """Pass over `token` if it comes next on this line."""
        self._match(self._space, "")
        found = self.text.startswith(token, self._at)
        if found:
            self._at += len(token)
        return found

    def _expect(self, token: str) -> None:
        if not self._take(token):
            raise self._fault(f"expected {token}")

    def _match(self, pattern: re.Pattern[str], wanted: str) -> str:
        found = pattern.match(self.text, self._at)
        if not found:
            raise self._fault(f"expected {wanted}")
        self._at = found.end()
        return found[0]

    def _fault(self, what: str) -> ProvisionError:
        line = self.text.count("\n", 0, self._at) + 1
        return ProvisionError(f"{self.name}, line {line}: not valid TOML: {what}")


def _is_moment(word: str) -> bool:
    """Whether a word is a time, or a day of the calendar with or without one."""
    found = _MOMENT.fullmatch(word)
    try:
        return found is not None and bool(not found[1] or datetime.date.fromisoformat(found[1]))
    except ValueError:
        return False


def nested(table: Any, key: KeyPath, value: Any) -> dict[str, Any]:
    """A copy of `table` in which `key` has `value`, or with None is gone."""
    changed = dict(table) if isinstance(table, dict) else {}
    changed[key[0]] = nested(changed.get(key[0]), key[1:], value) if key[1:] else value
    return {name: inner for name, inner in changed.items() if inner is not None}


def render_key(key: KeyPath) -> str:
    """Write a key as TOML."""
    return ".".join(part if _BARE_KEY.fullmatch(part) else render(part) for part in key)


def render(value: Any) -> str:
    """Write a value as TOML, on one line."""
    if isinstance(value, list):
        return f"[{', '.join(map(render, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{render_key((name,))} = {render(inner)}" for name, inner in value.items()) + "}"
    return (
        str(value) if isinstance(value, Verbatim) else json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
    )
