"""Which of a node's certificates are due, and which of those this run can renew."""

from __future__ import annotations

import re

from ....module_utils._components.kubernetes.authority import CA_CERTIFICATE
from ....module_utils._components.kubernetes.certificates import (
    AUTHORITIES,
    KUBELET_SERVING,
    NAMES,
    RENEWABLE,
    Certificate,
)
from ....module_utils._contract.nodes import CONTROL_PLANE, EXPIRING_SECONDS
from ....module_utils._system.kubectl import KUBELET_KUBECONFIG
from ..._plan.goal import Goal, Host
from .preflight.question import member_of
from .users_settings import CLUSTER, setting

# A kubelet asks for a new client certificate when 10 to 30 % of the old one's life is left.
OVERDUE_SHARE = 0.1


def certificates_of(host: Host) -> dict[str, Certificate]:
    """A node's certificates, by file. A worker's copy of the CA is left out."""
    member = member_of(host) if host.joined else None
    found = member["certificates"] if member else {}
    return {file: each for file, each in found.items() if host.role == CONTROL_PLANE or file not in AUTHORITIES}


def expiry_by_name(host: Host) -> dict[str, float]:
    """When each of a node's certificates expires."""
    return {NAMES[file]: each["notAfter"] for file, each in certificates_of(host).items()}


def seconds_left(goal: Goal, host: Host, file: str) -> float:
    """For how long a certificate is still valid, by its host's clock."""
    return certificates_of(host)[file]["notAfter"] - host.facts.get("clock", goal.now)


def due_certificates(goal: Goal, host: Host) -> list[str]:
    """The files of the certificates that have too little time left."""
    found = certificates_of(host)
    return [file for file in found if seconds_left(goal, host, file) < _renewal_margin(goal, file, found[file])]


def can_renew(goal: Goal, host: Host, file: str) -> bool:
    """Whether `site` renews a certificate when it is due. It needs the CA's key, and never replaces a CA."""
    if not goal.spec["kubernetes"]["renewCertificates"] or file in AUTHORITIES:
        return False
    if file == KUBELET_SERVING:
        return certificates_of(host)[file]["isKubeletsOwn"]
    if file == KUBELET_KUBECONFIG:
        return any(can_sign(plane, CA_CERTIFICATE) for plane in goal.control_planes)
    return can_sign(host, RENEWABLE[file].authority)


def can_sign(host: Host, authority: str) -> bool:
    """Whether a host has the key of a CA that is still valid."""
    member = member_of(host)
    if not member or authority not in member["canSign"] or authority not in member["certificates"]:
        return False
    return member["certificates"][authority]["notAfter"] > host.facts.get("clock", 0)


def _renewal_margin(goal: Goal, file: str, certificate: Certificate) -> float:
    """How early a certificate is due. Where new ones are short-lived too, it is half of their life."""
    if file == KUBELET_KUBECONFIG:
        return min(EXPIRING_SECONDS, OVERDUE_SHARE * (certificate["notAfter"] - certificate["notBefore"]))
    period = str(setting(goal, CLUSTER, "certificateValidityPeriod")) if file in RENEWABLE else ""
    units = {"h": 3600, "m": 60, "s": 1}
    life = sum(float(number) * units[unit] for number, unit in re.findall(r"(\d+(?:\.\d+)?)([hms])", period))
    return min(EXPIRING_SECONDS, life / 2) if life else EXPIRING_SECONDS
