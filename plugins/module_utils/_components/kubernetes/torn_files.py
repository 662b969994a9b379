"""The files that kubeadm leaves when the power fails. It flushes none, and refuses to go on from a damaged one."""

from __future__ import annotations

from ..._system.system import System

KUBERNETES_FOLDER = "/etc/kubernetes"
KUBELET_CERTIFICATES = "/var/lib/kubelet/pki"
# The pairs that kubeadm makes. Users keep their own in that folder too, such as an identity provider's certificate.
_PAIRS = (
    *("ca", "sa", "apiserver", "apiserver-kubelet-client", "apiserver-etcd-client"),
    *("front-proxy-ca", "front-proxy-client", "etcd/ca", "etcd/server", "etcd/peer", "etcd/healthcheck-client"),
)


def remove_torn_files(system: System) -> None:
    """Before kubeadm forms or joins a cluster once more: delete empty files, and the halves of its key pairs.

    An authority's certificate may stand alone, as on a worker. Its key may not.
    """
    for folder in map(system.path, (KUBERNETES_FOLDER, KUBELET_CERTIFICATES)):
        for path in sorted(folder.rglob("*")):
            is_kubeadms = path.suffix in (".conf", ".crt", ".key", ".pem", ".pub", ".yaml")
            if is_kubeadms and path.is_file() and not path.stat().st_size:
                path.unlink()
    pki = system.path(KUBERNETES_FOLDER) / "pki"
    for path in [file for name in _PAIRS for file in sorted(pki.glob(f"{name}.*"))]:
        mate = {".crt": ".key", ".pub": ".key", ".key": ".pub" if path.stem == "sa" else ".crt"}.get(path.suffix)
        if mate and not path.with_suffix(mate).exists() and not path.name.endswith("ca.crt"):
            path.unlink()
