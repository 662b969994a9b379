"""This control plane's member of etcd: where its data is, and taking a snapshot of it."""

from __future__ import annotations

import base64
import http.client
import json
import ssl
from pathlib import Path
from urllib.parse import urlsplit

from ..._contract.errors import ProvisionError
from ..._system.system import System
from .authority import PKI
from .static_pods import ETCD, flag_of

SILENCE_SECONDS = 60


def data_folder(system: System) -> Path:
    """Where etcd keeps its data, which the user's config for kubeadm may have moved."""
    return system.path(flag_of(system, ETCD, "data-dir") or "/var/lib/etcd")


def save_snapshot(system: System, target: Path) -> None:
    """Write a snapshot, as `etcdctl snapshot save` would. etcd's own JSON gateway gives it, so no program is needed."""
    url = urlsplit((flag_of(system, ETCD, "advertise-client-urls") or "").split(",")[0])
    if not url.hostname:
        raise ProvisionError("This control plane runs no etcd of its own, so there is none to take a snapshot of.")
    try:
        context = ssl.create_default_context(cafile=system.path(f"{PKI}/etcd/ca.crt"))
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # which Python 3.13 sets, and older kubeadm's CAs fail
        context.load_cert_chain(system.path(f"{PKI}/etcd/peer.crt"), system.path(f"{PKI}/etcd/peer.key"))
        connection = http.client.HTTPSConnection(url.hostname, url.port, context=context, timeout=SILENCE_SECONDS)
        connection.request("POST", "/v3/maintenance/snapshot", "{}")
        with connection.getresponse() as answer, target.open("wb") as file:
            for message in map(json.loads, answer):
                if "result" not in message:
                    raise ValueError(message.get("error", message))
                file.write(base64.b64decode(message["result"].get("blob", "")))
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise ProvisionError(f"No snapshot of etcd could be taken: {error}") from None
