"""A JSON config file, with the interface of `Toml`."""

from __future__ import annotations

import json
from typing import Any, NoReturn

from .._contract.errors import ProvisionError
from .toml import KeyPath, nested


class JsonFile:
    """A JSON object's text, and in `values` every leaf by its full key."""

    def __init__(self, text: str, name: str) -> None:
        self.text = text
        self.name = name
        try:
            self._root = json.loads(text.rstrip() or "{}", parse_constant=self._refuse_constant)
        except json.JSONDecodeError as error:
            raise ProvisionError(f"{name}, line {error.lineno}: not valid JSON: {error.msg}") from None
        if not isinstance(self._root, dict):
            raise ProvisionError(f"{name} must hold a JSON object")
        self.values = _leaves(self._root, ())

    def with_value(self, key: KeyPath, value: Any) -> JsonFile:
        """A copy in which `key` has `value`. None removes the key, and any object that this leaves empty."""
        if self.values.get(key) == value:
            return self
        root = nested(self._root, key, value)
        while value is None and (key := key[:-1]) and not any(each[: len(key)] == key for each in _leaves(root, ())):
            root = nested(root, key, None)  # an object that this has emptied
        return JsonFile(json.dumps(root, indent=2) + "\n" if root else "", self.name)

    def _refuse_constant(self, word: str) -> NoReturn:
        raise ProvisionError(f"{self.name}: not valid JSON: {word} is not allowed")


def _leaves(value: Any, key: KeyPath) -> dict[KeyPath, Any]:
    if not isinstance(value, dict):
        return {key: value}
    return {path: leaf for name, inner in value.items() for path, leaf in _leaves(inner, (*key, name)).items()}
