#!/usr/bin/python
"""Private: answer one of the controller's calls, with the code that the call brings along.

It imports nothing of Ansible's, whose library would take a host longer to compile than most calls take to answer.
"""

from __future__ import annotations

DOCUMENTATION = """
module: _call
short_description: Answer one of the controller's calls
description:
  - This module is private to the collection's playbooks and roles, and may change in any release.
author:
  - The gpudeck maintainers
options:
  code:
    description: This is the packed text of every file in module_utils.
    type: str
    required: true
  request:
    description: This is the packed request.
    type: str
    required: true
"""

import sys

if not sys.flags.isolated and not getattr(sys.flags, "safe_path", False):
    del sys.path[0]  # the working directory or this file's, where a namesake of a standard module may lie

import base64
import importlib
import json
import zlib
from importlib.machinery import ModuleSpec
from types import ModuleType

ARGUMENTS = r"""<<INCLUDE_ANSIBLE_MODULE_JSON_ARGS>>"""  # which Ansible fills in
PACKAGE = "gpudeck_host"


class CodeInMemory:
    """Lets Python import `PACKAGE` from texts. Only the files that a call needs are compiled, and none is written."""

    def __init__(self, texts: dict[str, str]) -> None:
        self._texts = {f"{PACKAGE}.{name}": text for name, text in texts.items()}

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        """Claim the package and all in it. A name without a text is a folder."""
        if name.partition(".")[0] != PACKAGE:
            return None
        return ModuleSpec(name, self, is_package=name not in self._texts)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Leave that to Python."""

    def exec_module(self, module: ModuleType) -> None:
        """Run a file's text in its module."""
        name = module.__name__
        exec(compile(self._texts.get(name, ""), name, "exec", dont_inherit=True), vars(module))


if __name__ == "__main__":
    arguments = json.loads(ARGUMENTS)
    sys.meta_path.insert(0, CodeInMemory(json.loads(zlib.decompress(base64.b64decode(arguments["code"])))))
    print(json.dumps({"answer": importlib.import_module(f"{PACKAGE}._calls.serve").serve(arguments["request"])}))
