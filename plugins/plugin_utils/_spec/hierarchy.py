"""An Environment, the parent, and its hosts, the children: which types they have, and whether those allow it."""

from __future__ import annotations

import graphlib
from collections.abc import Iterator, Mapping

from .catalogue import Catalogue, Limit, Type
from .problems import Problems
from .schema import per_host_blocks


class Hierarchy:
    """The types of an Environment and of its hosts. Making one reports every pairing that a type forbids.

    `own` is the Environment's type, and `hosts` maps each host to the type that it names, or to "".
    """

    def __init__(self, catalogue: Catalogue, own: str | None, hosts: Mapping[str, str], problems: Problems) -> None:
        self._catalogue, self._problems = catalogue, problems
        if own and (fault := catalogue.lacks(own)):
            problems.error(("spec", "type", "name"), fault)
        self.parent: list[Type] = []  # what the Environment counts as
        self.default = ""  # the type of a host that names none
        if own in catalogue.types:
            self.parent = catalogue.types[own].lineage
            self.default = catalogue.types[own].spec.get("defaultChildType", {}).get("name", "")
        self.hosts = {host: name or self.default for host, name in hosts.items()}
        members: dict[str, list[str]] = {}
        for host, name in self.hosts.items():
            members.setdefault(name, []).append(host)
        for name, group in members.items():
            who = ", ".join(group[:5])
            if len(group) > 5:
                who += f" and {len(group) - 5} more"
            for fault in self.objections(name):
                problems.elsewhere(f"gpudeck_type of {who}: {fault}")
        self.children = [name for name in members if name in catalogue.types]  # the types that hosts have

    def lineage(self, child: str) -> list[Type]:
        """What a host counts as through its own type, and not through the Environment's already."""
        own = self._catalogue.types[child].lineage if child else []
        return [each for each in own if each not in self.parent]

    def objections(self, child: str) -> Iterator[str]:
        """The reasons, if any, why a host of this Environment cannot have the type `child`."""
        if child and (fault := self._catalogue.lacks(child)):
            yield fault
            return
        lineage = self._catalogue.types[child].lineage if child else []
        for each in self.parent:
            # A host without a type is no child under `none`, or no Environment of that type could ever run.
            if not child and each.spec["limitAllowedChildren"]["none"]:
                continue
            if allowed := _unmet(each, "limitAllowedChildren", lineage):
                limit = f"{each.name} allows {allowed} for hosts"
                yield f"{limit}, and this is {child or 'unset'}; change the host's type, or limitAllowedChildren"
        for each in lineage:
            if allowed := _unmet(each, "limitAllowedParents", self.parent):
                own = self.parent[-1].name if self.parent else "unset"
                limit = f"{each.name} allows {allowed} for its Environment"
                yield f"{limit}, and spec.type is {own}; change spec.type, or limitAllowedParents"
        per_host = per_host_blocks()
        for each in self.lineage(child):
            if others := [block for block in each.spec.get("defaults", {}) if block not in per_host]:
                yield f"{each.name} sets {', '.join(others)}, but a host's type may set only {', '.join(per_host)}"

    def possible_children(self) -> list[str]:
        """The types that a host could have here.

        Bases are left out, as they may leave it to the types that extend them to make their defaults whole.
        """
        types = self._catalogue.types
        bases = {base for each in types.values() for base in each.bases().values()}
        return [
            name for name in types if (name == self.default or name not in bases) and not any(self.objections(name))
        ]

    def initializing(self) -> list[Type]:
        """The types that have initializers, in one order that is right for every host."""
        sorter: graphlib.TopologicalSorter[Type] = graphlib.TopologicalSorter()
        for child in self.children:
            chain = [each for each in self.lineage(child) if each.spec["initializers"]]
            for place, each in enumerate(chain):
                sorter.add(each, *chain[max(place - 1, 0) : place])
        try:
            return [*self.parent, *sorter.static_order()]
        except graphlib.CycleError as error:
            names = ", ".join(each.name for each in error.args[1][1:])
            cure = f"the hosts' types must extend {names} in the same order"
            self._problems.elsewhere(f"gpudeck_type: all hosts run initializers in one order, so {cure}")
            return self.parent


def _unmet(owner: Type, limit: Limit, lineage: list[Type]) -> str | None:
    """What a limit allows, in words, if `lineage` is not that."""
    if owner.spec[limit]["none"]:
        return "no type"
    allowed = list(owner.allowed_by(limit).values())
    if not allowed or any(each.name in allowed for each in lineage):
        return None
    return f"only {' or '.join(allowed)}"
