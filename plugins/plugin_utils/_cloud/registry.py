"""The clouds, by the name that `provider` has for each."""

from __future__ import annotations

from typing import Callable

from .._spec.fields import Spec
from .provider import Provider


def _aws(region: str) -> Provider:
    from .aws.provider import Aws  # here, as every playbook loads this module, and few need a cloud

    return Aws(region)


# Each is called with a region, which is empty where the user's settings for that cloud are to name it.
PROVIDERS: dict[str, Callable[[str], Provider]] = {"aws": _aws}


def cloud_of(spec: Spec) -> str | None:
    """The cloud that a spec names, if we can make machines there."""
    name = spec.get("provider", "").lower()
    return name if name in PROVIDERS else None
