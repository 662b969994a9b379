"""The operations that put the pod network into the cluster, or the parts of it that somebody has deleted."""

from __future__ import annotations

from ....module_utils._components.kubernetes.cluster import ApplyManifests, RememberNetworkObjects
from ....module_utils._components.kubernetes.facts import ClusterSettings
from ....module_utils._components.kubernetes.missing_objects import CreateMissing
from ....module_utils._components.kubernetes.objects import NETWORK_AGENTS, calico_resources, describe
from ....module_utils._contract.templates import ManifestObject
from ....module_utils._contract.wire import Json
from ....module_utils._operations.operation import Operation
from . import upstream
from .role_files import role_objects


def apply_network(settings: ClusterSettings, pods: str) -> tuple[str, list[Operation]]:
    """What to call the work, and the operations that install the network or move it to another version."""
    manifests = _manifests(settings, pods)
    operations: list[Operation] = [manifests]
    if manifests.files:
        operations.append(RememberNetworkObjects(manifests.files))
    if resources := _calico_objects(settings, pods):  # only made, since a change to them would change the pools
        operations.append(CreateMissing({}, manifests.what, resources, missing=calico_resources(settings)))
    return f"apply {manifests.what}", operations


def restore_network(settings: ClusterSettings, pods: str, missing: list[ManifestObject]) -> tuple[str, list[Operation]]:
    """What to call the work, and the operation that makes the missing objects and touches no other."""
    manifests = _manifests(settings, pods)
    objects = [*manifests.objects, *_calico_objects(settings, pods)]
    patches = manifests.patches if NETWORK_AGENTS["flannel"] in missing else ()
    operation = CreateMissing(manifests.files, manifests.what, objects, manifests.replacements, patches, (), missing)
    return f"make again {describe(missing)}", [operation]


def _manifests(settings: ClusterSettings, pods: str) -> ApplyManifests:
    version = settings["networkVersion"]
    if settings["network"] == "bridge":
        return ApplyManifests({}, "the bridge network", role_objects("bridge-access.yaml"))
    if settings["network"] == "flannel":
        return ApplyManifests(
            upstream.flannel_manifests(version),
            f"Flannel {version}",
            replacements={'"10.244.0.0/16"': f'"{pods}"'},
            patches=role_objects("flannel-patch.yaml"),
        )
    images = upstream.calico_images(version)
    return ApplyManifests(upstream.calico_manifests(version), f"Calico {version}", operator_images=images)


def _calico_objects(settings: ClusterSettings, pods: str) -> list[Json]:
    if settings["network"] != "calico":
        return []
    return role_objects("calico.yaml" if settings["calicoLayout"] else "calico-cross-subnet.yaml", POD_SUBNET=pods)
