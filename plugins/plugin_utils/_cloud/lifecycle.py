"""The rules of `create` and `sweep` that hold in any cloud."""

from __future__ import annotations

import time
from dataclasses import replace

from ...module_utils._contract.errors import ProvisionError
from ...module_utils._contract.times import timestamp
from .blueprint import Blueprint
from .identity import Identity
from .provider import Deployment, Provider, Resource, Work


def create(
    provider: Provider, identity: Identity, blueprint: Blueprint, lifetime: int | None, work: Work
) -> Deployment:
    """Make what is missing. If nothing was there before, a failure leaves nothing."""
    earlier = [each for each in provider.resources(identity.owner) if each.identity == identity]
    blueprint = replace(blueprint, expires=_expiry(earlier, lifetime))
    if blueprint.expires is not None:
        work.tell(f"the lifetime ends at {timestamp(blueprint.expires)}")
    try:
        return provider.create(identity, blueprint, work)
    except Exception as error:
        if work.dry_run or not work.changes:
            raise
        outcome = "What is there is kept: run create again, or delete." if earlier else _undo(provider, identity, work)
        if isinstance(error, ProvisionError):
            raise ProvisionError(f"{error}\n{outcome}") from None
        work.tell(outcome)
        raise


def _undo(provider: Provider, identity: Identity, work: Work) -> str:
    work.tell("this first create has failed, so what it has made is removed")
    try:
        provider.delete(identity, work)
    except ProvisionError as error:
        return f"What this run has made could not all be removed, so run delete. {error}"
    return "All that this run had made is removed."


def _expiry(earlier: list[Resource], lifetime: int | None) -> float | None:
    """When the Environment ends. Its first `create` settles that, as a later one cannot set a machine's timer."""
    if not earlier:
        return None if lifetime is None else int(time.time()) + lifetime
    expires = _last_expiry(earlier)
    if expires is None and lifetime is not None:
        raise ProvisionError("This Environment was made without a lifetime. To give it one, run delete first.")
    if expires is not None and expires <= time.time():
        raise ProvisionError(f"This Environment's lifetime ended at {timestamp(expires)}. Run delete first.")
    return expires


def _last_expiry(resources: list[Resource]) -> float | None:
    """When the last of these expires. None if any of them never does."""
    times = [each.expires for each in resources if each.expires is not None]
    return max(times) if len(times) == len(resources) else None


def sweep(provider: Provider, owner: str, work: Work) -> list[Identity]:
    """Delete an owner's expired Environments, and return them. After a failure, the others are still tried."""
    by_identity: dict[Identity, list[Resource]] = {}
    for resource in provider.resources(owner):
        by_identity.setdefault(resource.identity, []).append(resource)
    expired, failures = [], []
    for identity, resources in sorted(by_identity.items()):
        expires = _last_expiry(resources)
        if expires is None or expires > time.time():
            continue
        work.tell(f"{identity} expired at {timestamp(expires)}")
        expired.append(identity)
        try:
            provider.delete(identity, work)
        except ProvisionError as error:
            failures.append(f"{identity}: {error}")
    if failures:
        raise ProvisionError("\n".join(failures))
    return expired
