"""What has changed since a node joined, so that its cluster no longer knows it."""

from __future__ import annotations

from collections.abc import Iterator

from .....module_utils._components.kubernetes.authority import CA_CERTIFICATE
from .....module_utils._components.kubernetes.certificates import AUTHORITIES, NAMES
from .....module_utils._components.kubernetes.fitness_facts import Member
from .....module_utils._contract.nodes import ADMIN_KUBECONFIG
from .....module_utils._contract.times import timestamp
from .....module_utils._contract.versions import numbers
from .....module_utils._system.kubectl import KUBELET_KUBECONFIG
from ...._plan.findings import Problem, Unfit
from ...._plan.goal import Goal, Host
from ..cluster import find_leader, is_foreign, view_from
from ..expiry import can_renew, due_certificates, seconds_left
from ..step_names import COMPONENT
from .question import addresses_of, member_of
from .resources import BOOT_WITH_V2, SET_CLOCK

# The certificates without which a node does not work.
_ESSENTIAL = (
    "ca",
    "kubelet-client",
    "admin.conf",
    "apiserver",
    "controller-manager.conf",
    "scheduler.conf",
    "apiserver-etcd-client",
    "etcd-server",
)
_REJOIN = "reset this host and run `site` again"


def problems(goal: Goal, host: Host) -> Iterator[Problem]:
    """A node's own faults. Those of the control planes stop the whole run if they leave no API server that answers."""
    yield from faults(goal, host)
    if view_from(find_leader(goal.control_planes)):
        return
    for plane in goal.control_planes:
        if plane.joined and not (plane.in_run and plane.has_templates_due_before("post-kubernetes")):
            yield from (
                Problem(plane.name, fault.cause, fault.remedy) for fault in faults(goal, plane) if plane is not host
            )


def faults(goal: Goal, host: Host, *, with_curable: bool = False) -> list[Unfit]:
    """Why a node cannot work as the one that it joined as. Curable are the certificates that this run renews."""
    if not (member := member_of(host)) or is_foreign(host):
        return []
    found = [*_address(host, member), *_name(host, member)]
    if host.joined:  # one that is on its way in has yet to get its credentials
        found += [*_credentials(goal, host, member, with_curable), *_cgroups(host, member)]
    return [Unfit(host.name, cause, remedy) for cause, remedy in found]


def advice(goal: Goal, host: Host) -> Iterator[str]:
    """An address that cannot take effect, and certificates that are about to expire, and that `site` does not renew."""
    if not host.joined or not (member := member_of(host)):
        return
    joined, now = member["addresses"], host.system["address"]
    if joined and now and now not in joined:
        yield f"its node keeps the address {joined[0]}, although it would get {now} today. To move it, {_REJOIN}."
    left = [file for file in due_certificates(goal, host) if not can_renew(goal, host, file)]
    if ends := {
        NAMES[file]: member["certificates"][file]["notAfter"] for file in left if seconds_left(goal, host, file) > 0
    }:
        remedy = "`site` never replaces a CA." if set(left) & set(AUTHORITIES) else _why_not_renewed(goal)
        yield f"its certificates expire at {timestamp(min(ends.values()))}: {', '.join(ends)}. {remedy}"


def _why_not_renewed(goal: Goal) -> str:
    if not goal.spec["kubernetes"]["renewCertificates"]:
        return "Turn kubernetes.renewCertificates on, or renew them yourself with `kubeadm certs renew all`."
    return "The key of their CA is not there, so renew them with that CA."


def _address(host: Host, member: Member) -> Iterator[tuple[str, str]]:
    own = addresses_of(host)
    if own is not None and (lost := [address for address in member["addresses"] if address not in own]):
        now = f"now has {host.system['address']}" if host.system["address"] else "no longer has that"
        yield f"it joined with the address {lost[0]}, and {now}.", f"Give it {lost[0]} back, or {_REJOIN}."


def _name(host: Host, member: Member) -> Iterator[tuple[str, str]]:
    certificate, now = member["certificates"].get(KUBELET_KUBECONFIG), host.system["nodeName"]
    if certificate and (name := certificate["node"]) and name != now:
        remedy = f"Run `hostnamectl set-hostname {name}` on it, or {_REJOIN}."
        yield f"it joined as the node {name}, and its hostname is now {now}.", remedy


def _credentials(goal: Goal, host: Host, member: Member, with_curable: bool) -> Iterator[tuple[str, str]]:
    for file in member["missing"]:
        renewal = "Restore it, or make it again with `kubeadm init phase kubeconfig admin` and the cluster's config."
        yield f"{file} is missing.", renewal if file == ADMIN_KUBECONFIG else f"Restore it, or {_REJOIN}."
    if "clock" not in host.facts:
        return
    now = host.facts["clock"]
    certificates = {file: each for file, each in member["certificates"].items() if NAMES[file] in _ESSENTIAL}
    by_controller = now - host.facts["clockAhead"]
    # A kubelet's certificate is dated by a control plane's clock, and only that one has to find it begun.
    early = [file for file, each in certificates.items() if now < each["notBefore"] and file != KUBELET_KUBECONFIG]
    expired = {file: each["notAfter"] for file, each in certificates.items() if now > each["notAfter"]}
    if early or (expired and by_controller < min(expired.values()) - 3600):
        yield f"its clock says {timestamp(now)}, when the cluster's certificates are not valid.", SET_CLOCK
        return
    if CA_CERTIFICATE in expired:
        yield (
            f"the cluster's CA expired at {timestamp(expired[CA_CERTIFICATE])}.",
            "Reset the cluster, and form it anew.",
        )
        return
    if not expired:
        return
    names = ", ".join(NAMES[file] for file in expired)
    cause = f"its certificates have expired, at {timestamp(min(expired.values()))}: {names}."
    if not all(can_renew(goal, host, file) for file in expired):
        yield cause, _why_not_renewed(goal)
    elif not host.in_run:
        yield cause, "Let --limit include it, and `site` renews them."
    elif with_curable:
        yield cause, "`site` renews them."


def _cgroups(host: Host, member: Member) -> Iterator[tuple[str, str]]:
    version, refuses = host.entry(COMPONENT).get("version"), member["refusesCgroupV1"]
    if refuses is None:
        refuses = bool(version and numbers(version) >= (1, 35))
    if refuses and not host.system["cgroupV2"]:
        yield "it has been booted with cgroup v1, which its kubelet refuses.", BOOT_WITH_V2
