"""Planning the renewal of certificates, maintenance and restores, for made-up fleets."""

import pytest

from plugins.module_utils._components.kubernetes.recovery import RestoreControlPlane
from plugins.module_utils._components.kubernetes.renewal import RenewCertificates
from plugins.module_utils._contract.errors import ProvisionError
from plugins.module_utils._contract.nodes import MAINTENANCE_ANNOTATION
from plugins.plugin_utils._components.planner import plan_components
from plugins.plugin_utils._components.registry import CLUSTER
from plugins.plugin_utils._plan.plan import Plan
from tests.support.backups import make_backup
from tests.support.fleet import facts_of, goal, operations, who
from tests.unit.plan.test_node_preflight import (
    API_CERTIFICATE,
    DAY,
    KUBELET_CONF,
    V,
    attempt,
    certificate,
    machine,
    refusals,
)

CA, ADMIN, SERVING = "/etc/kubernetes/pki/ca.crt", "/etc/kubernetes/admin.conf", "/var/lib/kubelet/pki/kubelet.crt"


def plane(name, days=300, ca_days=3000, **options):
    found = {CA: certificate(ends=ca_days * DAY), API_CERTIFICATE: certificate(ends=days * DAY), ADMIN: certificate()}
    return machine(name, V, certificates=found, canSign=[CA], **options)


def worker(name, days, **options):
    return machine(name, V, certificates={KUBELET_CONF: certificate((days - 365) * DAY, days * DAY, name)}, **options)


def renewals(made):
    return {
        name: found
        for name, steps in made.steps.items()
        if (found := [each.split(".")[-1] for each in steps if ".certificates." in each])
    }


def test_only_certificates_with_under_60_days_are_renewed_and_control_planes_take_turns():
    made = plan_components(goal([plane("cp1", 59), plane("cp2", 61), plane("cp3", 1)]))
    assert renewals(made) == {"cp1": ["renew"], "cp3": ["renew"]}
    assert operations(made, "cp1", RenewCertificates)[0].files == [API_CERTIFICATE]
    step = made.steps["cp1"]["kubernetes.certificates.renew"]
    assert step.needs_turn and not step.out_of_service


@pytest.mark.parametrize(("days", "steps"), [(50, None), (30, ["kubelet", "revived"]), (-1, ["kubelet", "revived"])])
def test_a_kubelet_is_left_to_rotate_its_own_certificate_until_that_is_overdue(days, steps):
    made = plan_components(goal([plane("cp1"), worker("w1", days)]))
    assert (renewals(made).get("w1"), "kubernetes.certificates.sign" in made.cluster_steps) == (steps, bool(steps))


@pytest.mark.parametrize("is_its_own", [True, False])
def test_a_kubelets_serving_certificate_is_replaced_only_if_it_has_made_that_itself(is_its_own):
    node = machine("w1", V, certificates={SERVING: certificate(ends=DAY) | {"isKubeletsOwn": is_its_own}})
    assert bool(renewals(plan_components(goal([plane("cp1"), node])))) == is_its_own


@pytest.mark.parametrize(("days", "is_due"), [(20, False), (10, True)])
def test_certificates_that_the_user_wants_short_lived_are_due_at_half_their_life(days, is_due):
    block = {"kubeAdmPatches": ["kind: ClusterConfiguration\ncertificateValidityPeriod: 720h"]}
    assert bool(renewals(plan_components(goal([plane("cp1", days)], kubernetes=block)))) == is_due


def expired(**options):
    wanted = goal([plane("cp1", -1), plane("cp2", -1), plane("cp3", -1), worker("w1", -1)], **options)
    for each in wanted.control_planes:
        facts_of(each, "kubernetes")["cluster"] = None
    return wanted


def test_an_expired_cluster_is_revived_before_all_else_and_also_in_a_strict_run():
    made = plan_components(expired())
    assert (refusals(made), made.warnings) == ("", [])
    assert renewals(made) == {
        **{name: ["revive", "revived"] for name in ("cp1", "cp2", "cp3")},
        "w1": ["kubelet", "revived"],
    }
    assert {next(iter(steps)) for steps in made.steps.values()} <= set(CLUSTER.first_steps)


def test_with_renewal_off_or_outside_the_limit_it_is_refused_with_the_cure():
    assert "Turn kubernetes.renewCertificates on" in refusals(
        plan_components(expired(kubernetes={"renewCertificates": False}))
    )
    assert "cp2: its certificates have expired" in refusals(plan_components(expired().without(["cp2"])))


def test_a_ca_that_expires_is_only_told_of():
    made = plan_components(goal([plane("cp1", ca_days=30)]))
    assert not renewals(made) and "ca. `site` never replaces a CA." in "\n".join(made.advice)


def beginning(*names, down=(), away=()):
    wanted = goal([*(plane(f"cp{at}") for at in (1, 2, 3)), worker("w1", 300), worker("w2", 300)])
    for name, node in CLUSTER.nodes(wanted).items():
        node.update(ready=name not in down, cordoned=name in away)
        node["annotations"] |= {MAINTENANCE_ANNOTATION: "then"} if name in away else {}
    wanted.purpose, made = "begin maintenance", Plan()
    CLUSTER.plan_maintenance(wanted.without([each.name for each in wanted.hosts if each.name not in names]), made)
    return made


def test_maintenance_drains_what_works_marks_what_is_down_and_leaves_what_is_away():
    made = beginning("cp1", "w1", "w2", down=["w1"], away=["w2"])
    assert (list(made.steps), made.problems) == (["cp1"], [])
    assert [step.summary for step in made.cluster_steps.values()] == ["begin maintenance of w1"]


@pytest.mark.parametrize("others", [{"down": ["cp2"]}, {"away": ["cp2"]}])
def test_maintenance_leaves_etcd_its_majority(others):
    assert "1 of 3 control planes would serve" in refusals(beginning("cp1", **others))


def restoring(tmp_path, hosts, version=None, backup=None, **options):
    wanted = goal(hosts, version, **options)
    wanted.purpose, wanted.backup = "restore", str(make_backup(tmp_path, **backup or {}))
    CLUSTER.load_backup(wanted)
    return plan_components(CLUSTER.goal_for_restore(wanted))


def test_a_restore_makes_bare_and_surviving_control_planes_alike_and_only_restarts_the_workers(tmp_path):
    made = restoring(
        tmp_path, [machine("cp1", present=["/var/lib/etcd"]), plane("cp2", -1), worker("w1", 300), machine("w2")]
    )
    assert not refusals(made) and who(made, "kubernetes.backup.restore") == ["cp1", "cp2"]
    assert list(made.steps["w1"]) == ["kubernetes.backup.rejoin", "kubernetes.network"] and "w2" not in made.steps
    assert not who(made, "kubernetes.init") and not who(made, "kubernetes.join.control-plane")
    first, second = (operations(made, name, RestoreControlPlane)[0] for name in ("cp1", "cp2"))
    assert (first.members, first.token) == (second.members, second.token) and list(first.members) == ["cp1", "cp2"]


@pytest.mark.parametrize(
    ("hosts", "options", "words"),
    [
        ([machine("cp1")], {"backup": {"environment": "other"}}, "of the Environment 'other'"),
        ([machine("cp1")], {"backup": {"files": []}}, "lacks /etc/kubernetes/pki/ca.crt"),
        ([machine("cp1"), machine("cp2", in_run=False)], {}, "lacks cp2"),
        ([machine("cp1"), worker("w1", 9)], {"backup": {"authority": "other"}}, "w1: in another cluster"),
        ([machine("cp1"), machine("w1", "1.35.0")], {}, "the kubelet of w1 is newer"),
        ([machine("cp1"), worker("w1", 9, server=attempt("10.0.0.9", "silent"))], {}, "looks for the API at 10.0.0.9"),
        ([machine("cp1")], {"kubernetes": {"k8sEndpointHost": "10.0.0.9"}}, "its workers know it at 10.0.0.250:6443"),
        ([machine("cp1")], {"kubernetes": {"k8sEndpointHost": None}}, "no control plane has that address"),
    ],
)
def test_a_backup_that_does_not_fit_is_refused(tmp_path, hosts, options, words):
    with pytest.raises(ProvisionError, match=words):
        restoring(tmp_path, hosts, **options)


def test_a_restore_keeps_the_backups_version_and_site_waits_for_its_end(tmp_path):
    assert "Restore it with release.version 1.34.3" in refusals(restoring(tmp_path, [machine("cp1")], "1.35"))
    assert "Run `restore` again" in refusals(plan_components(goal([machine("cp1", notes={"restoring": True})])))


@pytest.mark.parametrize("text", ["apiServer:\n\textraArgs: []", "just words", ""])
def test_a_backup_with_a_damaged_kubeadm_config_is_refused_in_words(tmp_path, text):
    assert "kubeadm-config" in refusals(restoring(tmp_path, [machine("cp1")], backup={"configuration": text}))
