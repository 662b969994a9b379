"""Reading EnvironmentTypes, and working out what each of them counts as."""

from __future__ import annotations

import graphlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, cast

from .annotation import check_stray_annotations
from .documents import is_type
from .fields import TypeReferenceSpec
from .files import read_file
from .hints import nearest
from .normalise import Normaliser
from .parse import parse
from .problems import Field, Problems, SpecError, quotable
from .schema import fill_defaults, type_schema
from .tree import MAX_BYTES, Node
from .type_fields import TypeSpec
from .validate import validate

MAX_TYPES = 1000
RESERVED = ("any", "system")
Limit = Literal["limitAllowedChildren", "limitAllowedParents"]
LIMITS: tuple[Limit, ...] = ("limitAllowedChildren", "limitAllowedParents")


class TypeDocument(NamedTuple):
    """An EnvironmentType that has been parsed, and not yet read."""

    root: Node
    origin: str
    folders: Sequence[Path]  # of the files that it names


@dataclass(eq=False)
class Type:
    """An EnvironmentType that has been read."""

    name: str
    spec: TypeSpec
    folders: Sequence[Path]  # of the files that it names
    problems: Problems  # which knows the places in its own document
    lineage: list[Type] = field(default_factory=list)  # what it counts as: bases first, and itself last

    def bases(self) -> dict[Field, str]:
        """The names of the types that it extends directly, by their fields."""
        return _names(self.spec["extend"]["with"], ("spec", "extend", "with"))

    def allowed_by(self, limit: Limit) -> dict[Field, str]:
        """The names of the types that one of its limits lists, by their fields."""
        return _names(self.spec[limit]["types"], ("spec", limit, "types"))


def _names(references: list[TypeReferenceSpec | None], place: Field) -> dict[Field, str]:
    return {(*place, index): each["name"] for index, each in enumerate(references) if each}


def types_in_folder(folder: Path) -> Iterator[TypeDocument]:
    """The types in a folder's files. Other documents are passed over, since initializers' manifests may lie there."""
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() in (".yaml", ".yml", ".json") and path.is_file() and not path.name.startswith("."):
            data = read_file(path, MAX_BYTES)
            if b"environmenttype" in data.lower().replace(b"\0", b""):  # UTF-16 has a zero beside each letter
                for document in filter(is_type, parse(data, str(path))):
                    yield TypeDocument(document, str(path), [folder.absolute()])


class Catalogue:
    """All known types. After an error, a type's `lineage` leaves out what could not be followed."""

    def __init__(self, documents: Iterator[TypeDocument], problems: Problems, searched: str) -> None:
        self.types: dict[str, Type] = {}
        self._searched = searched  # where the types were looked for, for messages
        for count, (document, origin, folders) in enumerate(documents):
            if count == MAX_TYPES:
                raise SpecError(f"{origin}:{document.line}: there are more types than the limit of {MAX_TYPES:,}")
            self._read(document, origin, folders, problems.for_document(origin, document.line))
        for each in self.types.values():
            self._check_references(each)
        self._trace_lineages()

    def lacks(self, name: str) -> str | None:
        """The message for a reference to `name` if there is no such type, or else None."""
        if name in self.types:
            return None
        if name in RESERVED:
            return f"'{name}' is a reserved name, which no type has"
        hint = f"; did you mean {guess}?" if (guess := nearest(name, self.types)) else ""
        return f"there is no type '{quotable(name)}' in {self._searched}{hint}"

    def _read(self, document: Node, origin: str, folders: Sequence[Path], problems: Problems) -> None:
        schema = type_schema()
        values = Normaliser(origin, problems, "EnvironmentType").read(document, schema, ())
        validate(values, problems, "EnvironmentType")
        check_stray_annotations(document, problems, is_type=True)
        fill_defaults(values, schema)
        name, place = values.get("metadata", {}).get("name"), ("metadata", "name")
        if name in RESERVED:
            problems.error(place, f"'{name}' is reserved; choose another name")
        elif name in self.types:
            file, line = self.types[name].problems.places.of(place)
            problems.error(place, f"is also the name of the type at {file}:{line}; names must be unique")
        elif name:
            self.types[name] = Type(name, cast(TypeSpec, values["spec"]), folders, problems)

    def _check_references(self, each: Type) -> None:
        references = each.bases()
        for limit in LIMITS:
            references.update(each.allowed_by(limit))
            if each.spec[limit]["none"] and each.spec[limit]["types"]:
                each.problems.error(("spec", limit), "has both none and types; keep one")
        if child := each.spec.get("defaultChildType", {}).get("name"):
            references["spec", "defaultChildType"] = child
        for place, name in references.items():
            if name and (fault := self.lacks(name)):
                each.problems.error(place, fault)

    def _trace_lineages(self) -> None:
        bases = {
            name: [base for base in each.bases().values() if base in self.types] for name, each in self.types.items()
        }
        try:
            order = list(graphlib.TopologicalSorter(bases).static_order())
        except graphlib.CycleError as error:
            cycle = error.args[1][::-1]
            message = f"makes a cycle: {' -> '.join(cycle)}; no type may extend itself, even through others"
            self.types[cycle[0]].problems.error(("spec", "extend", "with"), message)
            order, bases = list(self.types), {}
        for name in order:
            inherited = (each for base in bases.get(name, []) for each in self.types[base].lineage)
            self.types[name].lineage = [*dict.fromkeys(inherited), self.types[name]]
