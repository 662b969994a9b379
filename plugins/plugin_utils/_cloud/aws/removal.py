"""Removing an Environment's resources, each after those that use it."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, field

from ....module_utils._contract.errors import ProvisionError
from ..provider import Work
from ..waiting import once_caught_up, polls
from .api import Api, AwsError, filters
from .resources import (
    BALANCER,
    GATEWAY,
    GROUP,
    INSTANCE,
    INTERFACE,
    KINDS,
    ROUTE_TABLE,
    SUBNET,
    TARGET_GROUP,
    VOLUME,
    VPC,
    Found,
    Holdings,
    Kind,
)
from .tags import identity_in, tags_of

# Each tier is gone before the next begins, and what costs most goes first.
# Interfaces and volumes usually go with their instances.
TIERS = ((INSTANCE, BALANCER), (TARGET_GROUP, INTERFACE), (GROUP, SUBNET), (ROUTE_TABLE, GATEWAY), (VPC, VOLUME))
PATIENCE_SECONDS = 20 * 60  # machines with many GPUs are slow to end, and a balancer's own interfaces outlast it
IN_USE = ("DependencyViolation", "IncorrectState", "InvalidParameterValue")  # and every code that ends in InUse


def remove_all(holdings: Holdings, work: Work) -> None:
    """Remove all that carries the tags, or raise with a list of what is left."""
    if work.dry_run:
        for resource in holdings.of(*(kind for tier in TIERS for kind in tier)):
            work.begins(f"remove {resource}")
        for other in holdings.of_other_kinds():
            work.warn(f"delete would leave {other}, which has the Environment's tags but which create has not made.")
        return
    removal = _Removal(holdings, work)
    lines = [
        f"{each}: {removal.obstacles.get(each.id, 'it can be removed only after the others')}" for each in removal.run()
    ]
    lines += [
        f"{other}: it has the Environment's tags, but create has not made it. Remove it or its tags yourself"
        for other in holdings.of_other_kinds()
    ]
    if lines:
        raise ProvisionError("\n  ".join([f"This is left in {holdings.api.region}:", *lines]))


@dataclass
class _Removal:
    """One `delete`, with what has become of each resource that it has tried, by the resource's id."""

    holdings: Holdings
    work: Work
    going: set[str] = field(default_factory=set)
    hopeless: set[str] = field(default_factory=set)  # waiting would not help
    obstacles: dict[str, str] = field(default_factory=dict)

    def run(self) -> list[Found]:
        """Remove what can be removed, and return the rest."""
        for _ in polls(PATIENCE_SECONDS):
            try:
                if all(each.id in self.hopeless for each in self._advance()):
                    left = once_caught_up(lambda: self.holdings.of(*KINDS))  # a killed `create`'s last work shows late
                    if not left or any(each.id in self.hopeless for each in left):
                        return left
            except AwsError as error:
                if not error.is_passing:
                    raise
        return self.holdings.of(*KINDS)

    def _advance(self) -> list[Found]:
        """Go through the tiers from the first, and return what remains of the one that is not gone at once."""
        for tier in TIERS:
            has_any = False
            for kind in tier:
                for resource in self.holdings.of(kind):
                    has_any = True
                    if resource.id not in self.going and resource.id not in self.hopeless:
                        self._try(kind, resource)
            if has_any and (left := self.holdings.of(*tier)):
                return left
        return []

    def _try(self, kind: Kind, resource: Found) -> None:
        self.work.begins(f"remove {resource}")
        try:
            _remove(self.holdings.api, kind, resource)
        except AwsError as error:
            self.obstacles[resource.id] = str(error)
            if not (error.is_not_found or error.is_passing or error.code in IN_USE or error.code.endswith("InUse")):
                self.hopeless.add(resource.id)
            elif kind in (GROUP, SUBNET) and (strangers := self._strangers_in(kind, resource)):
                self.obstacles[resource.id] = f"it is used by {', '.join(strangers)}, which create has not made"
                self.hopeless.add(resource.id)
        else:
            self.obstacles[resource.id] = "AWS has not finished removing it"
            self.going.add(resource.id)

    def _strangers_in(self, kind: Kind, resource: Found) -> list[str]:
        """The instances and interfaces of others in a group or a subnet. A balancer's may be those of our own."""
        within = filters({"group-id" if kind == GROUP else "subnet-id": resource.id})
        return [
            each.get("Attachment", {}).get("InstanceId") or each["NetworkInterfaceId"]
            for each in self.holdings.api.listing(INTERFACE.list_action, INTERFACE.list_key, Filters=within)
            if identity_in(tags_of(each)) != resource.identity and not each.get("RequesterManaged")
        ]


def _remove(api: Api, kind: Kind, resource: Found) -> None:
    """Ask AWS to remove one resource, after undoing its own ties to others."""
    if kind == INSTANCE:
        api.call(kind.remove_action, InstanceIds=[resource.id])
        return
    if kind == GATEWAY:
        _detach(api, resource)
    elif kind == GROUP:
        _revoke_ties(api, resource)
    api.call(kind.remove_action, **{kind.id_key: resource.id})


def _detach(api: Api, gateway: Found) -> None:
    for attachment in gateway.described.get("Attachments", []):
        try:
            api.call("ec2:DetachInternetGateway", InternetGatewayId=gateway.id, VpcId=attachment["VpcId"])
        except AwsError as error:
            if error.code != "Gateway.NotAttached":
                raise


def _revoke_ties(api: Api, group: Found) -> None:
    """Two groups whose rules name each other block each other's removal. Ours do so only if a user has added that."""
    for rule in group.described["IpPermissions"]:
        if others := [pair["GroupId"] for pair in rule.get("UserIdGroupPairs", []) if pair["GroupId"] != group.id]:
            ports = {key: rule[key] for key in ("IpProtocol", "FromPort", "ToPort") if key in rule}
            ties = {**ports, "UserIdGroupPairs": [{"GroupId": other} for other in others]}
            with contextlib.suppress(AwsError):  # the removal itself says what is in the way
                api.call("ec2:RevokeSecurityGroupIngress", GroupId=group.id, IpPermissions=[ties])
