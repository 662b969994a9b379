"""Bringing hosts into a cluster: a control plane invites them, they join, and the invitation is revoked."""

from __future__ import annotations

import base64
import json
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypedDict

from ..._contract.errors import ProvisionError
from ..._contract.keys import Key
from ..._contract.ledger import FORMING
from ..._contract.times import timestamp
from ..._contract.wire import Json
from ..._operations.operation import NothingToTry, Operation
from ..._system.commands import retry
from ..._system.kubectl import as_admin
from ..._system.machine import Machine
from .authority import CA_CERTIFICATE
from .kubeadm import private_file, run_kubeadm
from .kubelet import with_pool_patch
from .static_pods import MANIFESTS, STATIC_PODS
from .torn_files import remove_torn_files

INVITATION_MINUTES = 30

# What kubeadm's preflight would hold against a host only because our own earlier join got partway.
_LEFTOVERS = (
    "FileAvailable--etc-kubernetes-kubelet.conf",
    "FileAvailable--etc-kubernetes-bootstrap-kubelet.conf",
    "FileAvailable--etc-kubernetes-pki-ca.crt",
    *(f"FileAvailable--etc-kubernetes-manifests-{name}.yaml" for name in STATIC_PODS),
    "DirAvailable--etc-kubernetes-manifests",
    "DirAvailable--var-lib-etcd",
    *(f"Port-{port}" for port in (2379, 2380, 6443, 10250, 10257, 10259)),
)


class Invitation(TypedDict, total=False):
    """The secrets that a host needs in order to join."""

    token: str
    authority: str
    server: str  # HOST:PORT
    certificateKey: str  # only where a control plane is to join


INVITATION: Key[Invitation] = Key("invitation")


@dataclass(frozen=True)
class Invite(NothingToTry):
    """Make a short-lived token and, for new control planes, upload the certificates under a new key."""

    upload_config: list[Json] | None  # kubeadm's documents, with the InitConfiguration first; None uploads nothing

    def apply(self, machine: Machine) -> None:
        kubectl, name, secret = as_admin(machine), secrets.token_hex(3), secrets.token_hex(8)
        manifest = json.dumps(_bootstrap_token(name, secret))
        retry(lambda: kubectl.apply(manifest), 60, "No join token could be made")
        authority = base64.b64encode(machine.path(CA_CERTIFICATE).read_bytes()).decode()
        invitation: Invitation = {"token": f"{name}.{secret}", "authority": authority, "server": kubectl.server()}
        if self.upload_config:
            invitation["certificateKey"] = key = secrets.token_hex(32)
            init, *others = self.upload_config
            with private_file(machine, {**init, "certificateKey": key}, *others) as file:
                options = ["--upload-certs", "--skip-certificate-key-print", "--config", file]
                run_kubeadm(machine, "init", "phase", "upload-certs", *options)
        machine.tell_later_steps(INVITATION, invitation)
        machine.changes.append("made a join token")


def _bootstrap_token(name: str, secret: str) -> Json:
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "type": "bootstrap.kubernetes.io/token",
        "metadata": {
            "name": f"bootstrap-token-{name}",
            "namespace": "kube-system",
            "labels": {"gpudeck": "invitation"},
        },
        "stringData": {
            "token-id": name,
            "token-secret": secret,
            "expiration": timestamp(time.time() + 60 * INVITATION_MINUTES),
            "usage-bootstrap-authentication": "true",
            "auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token",
        },
    }


@dataclass(frozen=True)
class JoinCluster(NothingToTry):
    """Make this host a node, with the invitation that an earlier step has made. A join that got partway goes on."""

    document: Json  # kubeadm's JoinConfiguration, still without the secrets
    invitation: Invitation | None = None  # the controller fills this in
    pool: Json = field(default_factory=dict)  # what this host's type sets for its kubelet

    def given(self, from_earlier_steps: Mapping[str, Any]) -> Operation:
        return replace(self, invitation=INVITATION.of(from_earlier_steps))

    def apply(self, machine: Machine) -> None:
        if not (invitation := self.invitation):
            raise ProvisionError("No join token has been made in this run.")
        cluster = {"server": f"https://{invitation['server']}", "certificate-authority-data": invitation["authority"]}
        kubeconfig = {"apiVersion": "v1", "kind": "Config", "clusters": [{"name": "", "cluster": cluster}]}
        with private_file(machine, kubeconfig) as kubeconfig_file:
            discovery = {"file": {"kubeConfigPath": kubeconfig_file}, "tlsBootstrapToken": invitation["token"]}
            document = {**self.document, "discovery": discovery}
            if "controlPlane" in document:
                document["controlPlane"] = {**document["controlPlane"], "certificateKey": invitation["certificateKey"]}
            resumed = [f"--ignore-preflight-errors={','.join(_LEFTOVERS)}"] if machine.note(FORMING) else []
            if resumed:
                remove_torn_files(machine)
            machine.set_note(FORMING, "join")
            # A kubelet that starts without this folder looks for it only every 20 s, and the check pod goes there.
            machine.path(MANIFESTS).mkdir(parents=True, exist_ok=True)
            with with_pool_patch(machine, document, self.pool) as patched, private_file(machine, patched) as file:
                run_kubeadm(machine, "join", "--config", file, *resumed)
        machine.flush()
        machine.set_note(FORMING, None)
        machine.changes.append("joined the cluster")


@dataclass(frozen=True)
class RevokeInvitations(NothingToTry):
    """Delete our tokens, those of killed runs too, and the uploaded certificates."""

    def apply(self, machine: Machine) -> None:
        kubectl = as_admin(machine)
        delete = ("delete", "secret", "--namespace=kube-system", "--ignore-not-found")
        retry(lambda: kubectl.run(*delete, "--selector=gpudeck=invitation"), 60, "The join token was not revoked")
        kubectl.run(*delete, "kubeadm-certs")
