"""`python -m generator`: write the files that follow from the schema, views/ and the code's tables."""

from __future__ import annotations

import sys

from .errors import GeneratorError
from .outputs import ROOT, generate, stale


def main() -> None:
    """Write the files that are stale, or else say why none can be written."""
    try:
        files = generate()
    except GeneratorError as error:
        sys.exit(str(error))
    for name in stale(files, ROOT):
        (ROOT / name).parent.mkdir(exist_ok=True)
        (ROOT / name).write_bytes(files[name].encode())
        print(f"wrote {name}")


if __name__ == "__main__":
    main()
