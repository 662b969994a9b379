"""Templates of `format: manifest`: which objects they hold, and how they are run. Their text is never altered."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator

from ...module_utils._contract.errors import ProvisionError
from ...module_utils._contract.templates import ManifestObject, Template
from .parse import parse
from .tree import Node

# The API server refuses an object until those of these kinds that it names exist.
PREREQUISITE_KINDS = ("Namespace", "ServiceAccount", "PriorityClass", "RuntimeClass", "Role", "ClusterRole")


@functools.lru_cache(maxsize=16)
def objects_of(manifest: bytes) -> list[ManifestObject]:
    """The objects in a manifest. Raise if it has none, or one that lacks its identity."""
    objects = objects_in(manifest, "the manifest")
    if not objects:
        raise ProvisionError("the manifest holds no object; add one, or remove the template")
    return objects


def objects_in(text: bytes, origin: str) -> list[ManifestObject]:
    """The objects in a manifest or a part of one, which messages call `origin`."""
    return [each for document in parse(text, origin) for each in _objects(document, origin)]


def _objects(node: Node, origin: str) -> Iterator[ManifestObject]:
    if isinstance(items := node.value_at("items"), list) and str(node.value_at("kind")).endswith("List"):
        for item in items:
            yield from _objects(item, origin)
        return
    version, kind, name = _text(node, "apiVersion"), _text(node, "kind"), _text(node, "metadata", "name")
    if not (version and kind and name):
        raise ProvisionError(f"{origin}:{node.line}: an object needs apiVersion, kind and metadata.name")
    namespace = _text(node, "metadata", "namespace") or None
    found: ManifestObject = {"apiVersion": version, "kind": kind, "name": name, "namespace": namespace}
    if (defines := _text(node, "spec", "names", "kind")) is not None:
        found["defines"] = defines
    yield found


def _text(node: Node, *path: str) -> str | None:
    value = node.value_at(*path)
    return value if isinstance(value, str) else None


def outdated(kind: str) -> str:
    """A pattern of what the API server says of an object that fits a new definition of its kind, and not the old."""
    return rf'Kind={re.escape(kind)}\)|{re.escape(kind)}[.a-z0-9-]* "[^"]*" is invalid'


class Manifests:
    """Prepares manifests in the order in which they run, remembering what the earlier ones define."""

    def __init__(self) -> None:
        # By the name of an object or a kind of ours: the API server's complaint while that is missing.
        self._complaints: dict[str, str] = {}

    def complete(self, template: Template, manifest: bytes) -> None:
        """Make a template run as a manifest, on one control plane. `manifest` is empty if it could not be fetched."""
        objects = objects_of(manifest) if manifest else []
        template["oncePerCluster"] = True
        template["supportsDryRun"] = True
        template["nodes"] = {"role": "control-plane", **template["nodes"]}
        template["objects"] = objects
        self._remember(objects)
        template["awaited"] = self._awaited(objects, manifest)

    def _remember(self, objects: list[ManifestObject]) -> None:
        for each in objects:
            if each["kind"] in PREREQUISITE_KINDS and re.fullmatch(r"[\w.:-]+", name := each["name"]):
                self._complaints[name] = f'[" /]{name}"? (not|was) found'
            elif re.fullmatch(r"\w+", kind := each.get("defines", "")):
                self._complaints[kind] = f'no matches for kind "{kind}"'

    def _awaited(self, objects: list[ManifestObject], manifest: bytes) -> list[str]:
        """Patterns of the complaints about this manifest that an object of ours will cure."""
        words = set(re.findall(r"[\w.-]+(?::[\w.-]+)*", manifest.decode(errors="replace")))
        awaited = [self._complaints[word] for word in sorted(words.intersection(self._complaints))]
        if any(each["kind"] == "Namespace" for each in objects):  # a controller makes its first account
            awaited.append('serviceaccount "default" not found')
        return awaited + [outdated(each["defines"]) for each in objects if each.get("defines") in self._complaints]
