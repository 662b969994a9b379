"""All that the rest of the code knows of a cloud."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Callable, Protocol

from ...module_utils._contract.nodes import Role
from .blueprint import Blueprint
from .identity import Identity


@dataclass(frozen=True)
class Resource:
    """Anything that carries an identity's tags."""

    kind: str  # in words, such as "subnet"
    id: str
    identity: Identity
    expires: float | None

    def __str__(self) -> str:
        return f"the {self.kind} {self.id}"


@dataclass(frozen=True)
class Machine:
    """A machine that exists."""

    name: str  # in the inventory, such as worker-0
    role: Role
    id: str
    type: str
    zone: str
    user: str  # the login user of its image
    started: float
    private_address: str
    address: str  # its public one; this and the next are empty unless it runs
    dns_name: str


@dataclass(frozen=True)
class Deployment:
    """What the other playbooks, and the files that `create` writes, need to know of an Environment in a cloud."""

    machines: list[Machine]  # control planes first, and each role by its numbers
    balancer: str = ""  # HOST:PORT of the load balancer, which only the machines can reach
    properties: dict[str, str] = field(default_factory=dict)  # the network's ids, by the names in Holodeck's cache


@dataclass
class Work:
    """The changes of one run. A dry run goes through the same code, and `begins` holds each change back."""

    dry_run: bool
    tell: Callable[[str], None]
    warn: Callable[[str], None]
    changes: list[str] = field(default_factory=list)

    def begins(self, change: str) -> bool:
        """Announce a change, such as "make the VPC". Return whether it is really to be made."""
        if change not in self.changes:
            self.changes.append(change)
            self.tell(f"would {change}" if self.dry_run else change)
        return not self.dry_run


class Provider(Protocol):
    """One region of a cloud, with the caller's credentials."""

    region: str

    def caller(self) -> str:
        """Who the credentials belong to, as a tag's value. It is the same in each of their sessions."""

    def resources(self, owner: str) -> list[Resource]:
        """All that is there of one owner's Environments."""

    def find(self, identity: Identity) -> Deployment:
        """An Environment's machines and balancer, once none is about to start. It changes nothing."""

    def create(self, identity: Identity, blueprint: Blueprint, work: Work) -> Deployment:
        """Check the blueprint, make what is missing, and wait until the machines run. A dry run returns no machine."""

    def delete(self, identity: Identity, work: Work) -> None:
        """Remove all that carries the identity's tags, or raise with a list of what is left."""
