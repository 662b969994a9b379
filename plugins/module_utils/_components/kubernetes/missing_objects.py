"""Making objects that the cluster lacks. One that is there is never touched, since somebody may have edited it."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass

from ..._contract.errors import ProvisionError
from ..._contract.templates import ManifestObject
from ..._contract.wire import Json
from ..._operations.operation import NothingToTry
from ..._system.commands import retry
from ..._system.dry_machine import DryMachine
from ..._system.kubectl import as_admin
from ..._system.machine import Machine
from .authority import authority
from .cluster import ApplyManifests
from .dns import KUBELET_CONFIG
from .kubeadm import private_file
from .objects import CLUSTER_INFO, KUBELET_SETTINGS, LiveObjects, config_map_text, describe


@dataclass(frozen=True)
class CreateMissing(ApplyManifests):
    """Make those objects of the manifests that are not there, and then apply `patches`."""

    missing: Sequence[ManifestObject] = ()  # which have to be there afterwards

    dry_run_needs_files = False

    def apply(self, machine: Machine) -> None:
        _create(machine, self._manifests(), self.missing)
        self._patch(machine)

    def dry_run(self, machine: DryMachine) -> None:
        """Do nothing: the step's summary names the objects."""


@dataclass(frozen=True)
class RestoreAddon(NothingToTry):
    """Make the missing objects of CoreDNS or kube-proxy, as kubeadm would."""

    phase: str  # of `kubeadm init`
    documents: list[Json]
    missing: list[ManifestObject]

    def apply(self, machine: Machine) -> None:
        with private_file(machine, *self.documents) as file:
            text = machine.run("kubeadm", "init", "phase", *self.phase.split("/"), "--config", file, "--print-manifest")
        _create(machine, [text], self.missing)


@dataclass(frozen=True)
class RestoreJoinSettings(NothingToTry):
    """Make the ConfigMaps from which a new node learns of the cluster and its kubelet's settings, from this node's."""

    missing: list[ManifestObject]

    def apply(self, machine: Machine) -> None:
        texts = [config_map_text(each, self._data(machine, each)) for each in self.missing]
        _create(machine, texts, self.missing)

    @staticmethod
    def _data(machine: Machine, config_map: ManifestObject) -> Json:
        if config_map == KUBELET_SETTINGS:
            return {"kubelet": machine.path(KUBELET_CONFIG).read_text()}
        cluster = {"server": f"https://{as_admin(machine).server()}", "certificate-authority-data": authority(machine)}
        kubeconfig = {"apiVersion": "v1", "kind": "Config", "clusters": [{"name": "", "cluster": cluster}]}
        return {"kubeconfig": json.dumps(kubeconfig)}


JOIN_SETTINGS = (KUBELET_SETTINGS, CLUSTER_INFO)  # what `RestoreJoinSettings` can make


def _create(machine: Machine, manifests: list[str], wanted: Sequence[ManifestObject]) -> None:
    """Create the missing objects. kubectl fails for those that exist, so its errors count only if one stays missing."""
    kubectl = as_admin(machine)

    def absent() -> list[ManifestObject]:
        return [each for each in wanted if LiveObjects(kubectl).read([each]).missing([each])]

    def attempt() -> None:
        complaints = []
        for text in manifests:
            try:
                kubectl.run("create", "--field-manager=gpudeck", "--validate=false", "-f", "-", stdin=text)
            except ProvisionError as error:
                complaints += [line for line in str(error).splitlines()[1:] if "already exists" not in line]
        if left := absent():
            raise ProvisionError("\n".join([f"still missing: {describe(left)}", *complaints]))

    if before := retry(absent, 60, "The API server did not answer"):
        # An object may need a definition that has only just been made, or a namespace that is still being deleted.
        retry(attempt, 120, "The cluster's objects were not made")
        machine.changes.append(f"made {describe(before)}")
