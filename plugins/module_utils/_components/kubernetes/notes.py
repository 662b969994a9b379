"""The notes that this component keeps in a host's ledger. They are a released format."""

from __future__ import annotations

from typing import Literal, TypedDict

from ..._contract.keys import Key
from ..._contract.ledger import shaped_note
from ..._contract.shapes import Fields, ListOf, MapOf


class Upgrade(TypedDict):
    """An upgrade that a node has begun."""

    version: str
    first: bool  # whether this is the control plane that runs `kubeadm upgrade apply`
    applied: bool  # whether kubeadm has done its half


# It stays until the new kubelet is Ready.
UPGRADE_NOTE: Key[Upgrade] = shaped_note("upgrading", Fields({"version": str, "first": bool, "applied": bool}))
# The installer that has made a cluster of this one host.
INSTALLER_NOTE: Key[Literal["kind", "microk8s"]] = shaped_note("installer", str)
# The digest of the user's settings that each part of the node runs with. A node of an earlier release has none.
SETTINGS_NOTE: Key[dict[str, str]] = shaped_note("settings", MapOf(str))
# The files of each program that runs with new settings, and has not proven them yet. Their earlier content is kept.
UNPROVEN_NOTE: Key[dict[str, list[str]]] = shaped_note("unproven settings", MapOf(ListOf(str)))
STALE_MANAGERS_NOTE: Key[bool] = Key("stale managers")  # the kubelet's CPU and memory managers have to start afresh
# The data of kube-proxy's ConfigMap, while a new config is unproven.
EARLIER_PROXY_NOTE: Key[dict[str, str]] = shaped_note("earlier kube-proxy", MapOf(str))
# The files of the certificates that kubeadm is rewriting, which it does in place. Their earlier content is kept.
REWRITING_NOTE: Key[list[str]] = shaped_note("rewriting", ListOf(str))
# The static pods that are to take up renewed certificates, each with the time of its restart, or 0 before that.
RENEWING_NOTE: Key[dict[str, float]] = shaped_note("renewing", MapOf(float))
RESTORING_NOTE: Key[bool] = Key("restoring")  # `restore` has stopped this control plane, and it is not back yet
LEAVING_NOTE: Key[bool] = Key("leaving")  # `kubeadm reset` has begun, and may have deleted only a part
