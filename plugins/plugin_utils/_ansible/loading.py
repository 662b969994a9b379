"""Loading the collection's Python quickly. Every run pays for that before its first task."""

from __future__ import annotations

import contextlib
import gc
import importlib.util
import os
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec

_OURS = __name__.partition("plugin_utils")[0]


class _UsualFinder:
    """Has Python's own loader take our files. It keeps their bytecode, where Ansible's compiles them in every run."""

    def find_spec(self, name: str, path: Sequence[str] | None, *_: object) -> ModuleSpec | None:
        if not (path and name.startswith((f"{_OURS}plugin_utils.", f"{_OURS}module_utils."))):
            return None
        file = os.path.join(path[0], f"{name.rpartition('.')[2]}.py")
        return importlib.util.spec_from_file_location(name, file) if os.path.isfile(file) else None


_FINDER = _UsualFinder()


@contextlib.contextmanager
def loading_quickly() -> Iterator[None]:
    """Surround an action plugin's imports. Ansible then forks a worker from this process for each task and host.

    So all that exists by then is kept from the garbage collector, which would make each worker copy its memory.
    """
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)
    was_enabled = gc.isenabled()
    gc.disable()  # imports leave little garbage, and looking for it means walking through all of Ansible's objects
    try:
        yield
    finally:
        gc.freeze()
        if was_enabled:
            gc.enable()
