"""The names of this component's steps. Those for leaving are also in the tasks of the playbook `reset`."""

from __future__ import annotations

from ....module_utils._contract.nodes import CONTROL_PLANE, WORKER, Role

COMPONENT = "kubernetes"

RECORD_STEP = "kubernetes.record"
PUT_BACK_STEP = "kubernetes.settings.put-back"
REVIVE_STEP = "kubernetes.certificates.revive"
SIGN_STEP = "kubernetes.certificates.sign"
KUBELET_CLIENT_STEP = "kubernetes.certificates.kubelet"
REVIVED_STEP = "kubernetes.certificates.revived"
CHECK_SETTINGS_STEP = "kubernetes.settings.check"
BACKUP_STEP = "kubernetes.backup"
BEGIN_MAINTENANCE_STEP = "kubernetes.maintenance.begin"
MARK_ABSENT_STEP = "kubernetes.maintenance.absent"
FIRST_STEPS = (
    RECORD_STEP,
    PUT_BACK_STEP,
    REVIVE_STEP,
    SIGN_STEP,
    KUBELET_CLIENT_STEP,
    REVIVED_STEP,
    CHECK_SETTINGS_STEP,
    BACKUP_STEP,
    BEGIN_MAINTENANCE_STEP,
    MARK_ABSENT_STEP,
)

STANDALONE_STEP = "kubernetes.standalone"
PREPARE_STEP = "kubernetes.prepare"
RESTORE_STEP = "kubernetes.restore"
INIT_STEP = "kubernetes.init"
SET_ASIDE_STEP = "kubernetes.backup.set-aside"
FROM_BACKUP_STEP = "kubernetes.backup.restore"
REJOIN_STEP = "kubernetes.backup.rejoin"
RENEW_STEP = "kubernetes.certificates.renew"
FIRST_UPGRADE_STEP = "kubernetes.upgrade.first"
UPGRADE_STEPS: dict[Role, str] = {
    CONTROL_PLANE: "kubernetes.upgrade.control-plane",
    WORKER: "kubernetes.upgrade.worker",
}
SETTINGS_STEPS: dict[Role, str] = {
    CONTROL_PLANE: "kubernetes.settings.control-plane",
    WORKER: "kubernetes.settings.worker",
}
STORE_SETTINGS_STEP = "kubernetes.settings.store"
ADDONS_STEP = "kubernetes.addons"
TOLERATE_STEP = "kubernetes.tolerate-gate"
START_NETWORK_STEP = "kubernetes.network.start"
INVITE_STEP = "kubernetes.invite"
JOIN_STEPS: dict[Role, str] = {CONTROL_PLANE: "kubernetes.join.control-plane", WORKER: "kubernetes.join.worker"}
MARK_STEP = "kubernetes.mark"
READY_STEP = "kubernetes.ready"
KUBECONFIG_STEP = "kubernetes.kubeconfig"
DNS_STEP = "kubernetes.dns"
NETWORK_STEP = "kubernetes.network"
STEPS = (
    STANDALONE_STEP,
    PREPARE_STEP,
    RESTORE_STEP,
    INIT_STEP,
    SET_ASIDE_STEP,
    FROM_BACKUP_STEP,
    REJOIN_STEP,
    RENEW_STEP,
    FIRST_UPGRADE_STEP,
    *UPGRADE_STEPS.values(),
    SETTINGS_STEPS[CONTROL_PLANE],
    STORE_SETTINGS_STEP,
    SETTINGS_STEPS[WORKER],
    ADDONS_STEP,
    TOLERATE_STEP,
    START_NETWORK_STEP,
    INVITE_STEP,
    *JOIN_STEPS.values(),
    MARK_STEP,
    READY_STEP,
    KUBECONFIG_STEP,
    DNS_STEP,
    NETWORK_STEP,
)

OPERATOR_STEP = "kubernetes.operator"
ALLOCATABLE_STEP = "kubernetes.operator.gpus"
POLICY_STEP = "kubernetes.operator.policy"
GPU_STEPS, AFTER_GATE = (OPERATOR_STEP, ALLOCATABLE_STEP), (POLICY_STEP,)

END_MAINTENANCE_STEP = "kubernetes.maintenance.end"
LAST_STEPS = (END_MAINTENANCE_STEP,)

FORGET_DEAD_STEP = "reset.dead"
DRAIN_STEP = "reset.drain"
LEAVE_STEP = "reset.leave"
FORGET_STEP = "reset.forget"
LEAVING_STEPS = (FORGET_DEAD_STEP, DRAIN_STEP, LEAVE_STEP, FORGET_STEP)
