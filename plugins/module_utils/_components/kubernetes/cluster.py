"""Putting objects into the cluster, from one control plane."""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..._contract.errors import ProvisionError
from ..._contract.templates import ManifestObject
from ..._contract.wire import Json
from ..._operations.operation import FileOperation, NothingToTry
from ..._system.commands import retry
from ..._system.dry_machine import DryMachine, Untried
from ..._system.kubectl import as_admin, has_joined
from ..._system.machine import Machine
from .facts import ClusterSettings
from .objects import NETWORK_RECORD, OUR_SETTINGS, config_map_text

_IMAGE = r"""(?m)(?:^[ -]+image|"image"): ["']?([\w./-]+:[\w.-]+)"""  # in YAML or JSON


@dataclass(frozen=True)
class ApplyManifests(FileOperation):
    """Apply the manifests in `files`, then `objects`, and then `patches`, each in its order."""

    what: str  # for messages
    objects: Sequence[Json] = ()
    replacements: dict[str, str] = field(default_factory=dict)  # text in the files, and what to put in its place
    patches: Sequence[Json] = ()  # each names the object that it changes
    operator_images: Sequence[str] = ()  # which an operator pulls, and no manifest names

    dry_run_needs_files = True

    def apply(self, machine: Machine) -> None:
        kubectl = as_admin(machine)
        for text in self._manifests():
            # It may need a definition that the manifest before it has only just made.
            retry(functools.partial(kubectl.apply, text), 120, f"{self.what} was not accepted")
        self._patch(machine)
        machine.changes.append(f"applied {self.what}")

    def dry_run(self, machine: DryMachine) -> None:
        """Let the API server check each manifest."""
        if not has_joined(machine, machine.ledger):
            raise Untried(self.what, "there is no API server yet")
        try:
            for text in self._manifests():
                as_admin(machine).apply(text, "--dry-run=server", "--cache-dir=/dev/null")
        except ProvisionError as error:
            if re.search("not found|no matches for kind", str(error)):
                raise Untried(self.what, "it needs a namespace or kind that it has yet to make") from None
            raise

    def images(self) -> list[str]:
        texts = [Path(self.file(label)["path"]).read_text(encoding="utf-8") for label in self.files]
        return [*self.operator_images, *re.findall(_IMAGE, "\n".join([*texts, json.dumps(self.objects)]))]

    def _patch(self, machine: Machine) -> None:
        for patch in map(json.dumps, self.patches):
            as_admin(machine).run("patch", "-f", "-", "--patch", patch, stdin=patch)

    def _manifests(self) -> list[str]:
        texts = [self.received(label).read_text(encoding="utf-8") for label in self.files]
        for old, new in self.replacements.items():
            texts = [text.replace(old, new) for text in texts]
        return texts + [json.dumps(each) for each in self.objects]


@dataclass(frozen=True)
class RememberNetworkObjects(FileOperation):
    """Keep in the cluster which objects the manifests in `files` hold, so that the probe can miss one."""

    def apply(self, machine: Machine) -> None:
        kubectl, objects = as_admin(machine), []
        columns = "--output=custom-columns=A:.apiVersion,K:.kind,S:.metadata.namespace,N:.metadata.name"
        for label in self.files:
            table = kubectl.run("get", "--no-headers", columns, "-f", str(self.received(label)))
            for api, kind, namespace, name in map(str.split, filter(None, table.splitlines())):
                if kind != "CustomResourceDefinition":  # megabytes for each probe; their operator sees to them
                    where = None if namespace == "<none>" else namespace
                    objects.append(ManifestObject(apiVersion=api, kind=kind, namespace=where, name=name))
        kubectl.apply(config_map_text(NETWORK_RECORD, {"objects": json.dumps(objects)}))

    def dry_run(self, machine: DryMachine) -> None:
        """Do nothing: it only keeps a record."""


@dataclass(frozen=True)
class WithdrawObjects(NothingToTry):
    """Delete objects from the cluster, if they are there."""

    what: str  # for messages
    objects: list[Json]

    def apply(self, machine: Machine) -> None:
        as_admin(machine).run("delete", "--ignore-not-found", "-f", "-", stdin="\n".join(map(json.dumps, self.objects)))
        machine.changes.append(f"deleted {self.what}")


@dataclass(frozen=True)
class RememberSettings(NothingToTry):
    """Keep what the cluster was given in the cluster itself, where every control plane finds it."""

    settings: ClusterSettings

    def apply(self, machine: Machine) -> None:
        text = config_map_text(OUR_SETTINGS, self.settings)
        retry(lambda: as_admin(machine).apply(text), 60, "The cluster's record was not accepted")


@dataclass(frozen=True)
class AwaitServiceAccount(NothingToTry):
    """Wait for the account without which no pod can be made in `default`. A template may try to make one at once."""

    def apply(self, machine: Machine) -> None:
        account = "/api/v1/namespaces/default/serviceaccounts/default"
        retry(lambda: as_admin(machine).get(account), 120, "The ServiceAccount `default` did not appear")
