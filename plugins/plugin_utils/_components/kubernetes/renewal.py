"""Planning the renewal of certificates.

Those that are only due are renewed on one control plane at a time, each of which has to come back before the next.
Once some have expired, no control plane can come back alone, so all are renewed before any is waited for.
"""

from __future__ import annotations

from ....module_utils._components.kubernetes.authority import CA_CERTIFICATE
from ....module_utils._components.kubernetes.certificates import KUBELET_SERVING, NAMES, RENEWABLE
from ....module_utils._components.kubernetes.kubeconfig import WriteLoginKubeconfig
from ....module_utils._components.kubernetes.notes import RENEWING_NOTE, REWRITING_NOTE
from ....module_utils._components.kubernetes.renewal import (
    AwaitRenewal,
    RenewCertificates,
    RenewKubeletClient,
    RenewKubeletServing,
    RestartForCertificates,
    SignForKubelets,
)
from ....module_utils._contract.nodes import CONTROL_PLANE
from ....module_utils._contract.wire import Json
from ....module_utils._operations.operation import Operation
from ....module_utils._system.kubectl import KUBELET_KUBECONFIG
from ..._plan.goal import Goal, Host
from ..._plan.plan import Plan, Step
from .cluster import Cluster, api_server_of
from .expiry import can_renew, can_sign, due_certificates, seconds_left
from .kubeadm_config import KubeadmConfig
from .step_names import COMPONENT, KUBELET_CLIENT_STEP, RENEW_STEP, REVIVE_STEP, REVIVED_STEP, SIGN_STEP


def plan_renewal(goal: Goal, cluster: Cluster, plan: Plan) -> None:
    """Add the steps that renew the certificates which are due on the run's nodes."""
    can_sign_for_kubelets = can_sign(cluster.leader, CA_CERTIFICATE)
    kubelets = []
    for host in (each for each in goal.active if each.joined):
        due = [file for file in due_certificates(goal, host) if can_renew(goal, host, file)]
        of_kubeadm = [file for file in due if file in RENEWABLE]
        has_expired = any(seconds_left(goal, host, file) <= 0 for file in of_kubeadm)
        half_written = [file for file in host.note(REWRITING_NOTE) or [] if file not in due]
        due, of_kubeadm = [*due, *half_written], [*of_kubeadm, *half_written]
        is_unfinished = host.note(RENEWING_NOTE) is not None
        needs_client = KUBELET_KUBECONFIG in due and can_sign_for_kubelets
        work: list[Operation] = []
        if of_kubeadm:
            work.append(RenewCertificates(of_kubeadm, _documents(goal, cluster, host)))
        if KUBELET_SERVING in due:
            work.append(RenewKubeletServing())
        names = ", ".join(NAMES[file] for file in due if file != KUBELET_KUBECONFIG)
        summary = f"renew the certificates {names}" if names else "finish the renewal of the certificates"
        end: list[Operation] = [
            AwaitRenewal(),
            *([WriteLoginKubeconfig(goal.name)] if host.role == CONTROL_PLANE else []),
        ]
        is_revived = has_expired or (not cluster.view and bool(of_kubeadm or is_unfinished))
        if is_revived:
            step = Step(COMPONENT, summary, [*work, RestartForCertificates(also_kubelet=True)], one_at_a_time=True)
            plan.add(host, REVIVE_STEP, step)
        elif work or is_unfinished:
            operations = [*work, RestartForCertificates(), *end]
            plan.add(host, RENEW_STEP, Step(COMPONENT, summary, operations, restarts_node=host.role == CONTROL_PLANE))
        if needs_client:
            kubelets.append(node := host.system["nodeName"])
            operations = [RenewKubeletClient(node), RestartForCertificates()]
            plan.add(host, KUBELET_CLIENT_STEP, Step(COMPONENT, "renew the certificate kubelet-client", operations))
        if is_revived or needs_client:
            wait = Step(COMPONENT, "wait until the node works with its new certificates", end, only_waits=True)
            plan.add(host, REVIVED_STEP, wait)
    if kubelets:
        sign = SignForKubelets(kubelets, _documents(goal, cluster, cluster.leader))
        plan.cluster_steps[SIGN_STEP] = Step(COMPONENT, "sign new certificates for kubelets", [sign])


def revives(plan: Plan) -> bool:
    """Whether a plan renews certificates for want of which the API is down."""
    return any(REVIVE_STEP in steps for steps in plan.steps.values())


def _documents(goal: Goal, cluster: Cluster, host: Host) -> list[Json]:
    """The config for the kubeadm that a control plane has now. It has only what bears on a certificate."""
    config = KubeadmConfig(goal, api_server_of(host) or cluster.version, cluster.config.address)
    init, whole, _ = config.of_node(host, config.cluster())
    keys = ("apiVersion", "kind", "kubernetesVersion", "controlPlaneEndpoint", "certificateValidityPeriod")
    return [init, {key: whole[key] for key in (*keys, "encryptionAlgorithm") if key in whole}]
