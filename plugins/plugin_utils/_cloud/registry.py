"""The clouds, by the name that `provider` has for each."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Callable

from .._spec.fields import Spec
from .aws.tags import ENVIRONMENT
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


def is_tagged_for(environment_name: str, variable: Callable[[str], object]) -> bool:
    """Whether a host of an EC2 inventory source is a machine of this Environment. `variable` reads its variables."""
    found = map(variable, ("ec2_tags", "tags"))  # the second is the name in older releases of amazon.aws
    return any(isinstance(tags, Mapping) and tags.get(ENVIRONMENT) == environment_name for tags in found)
