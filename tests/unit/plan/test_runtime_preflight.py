"""What is refused, held back or let pass for the runtime and the toolkit, given the probe's facts."""

import pytest

from plugins.module_utils._components.kubernetes.facts import KUBELET_UNIT
from plugins.module_utils._components.kubernetes.kubeadm import AlignRuntime
from plugins.module_utils._components.runtime.operations import ConfigureRuntime
from plugins.module_utils._operations.files import WriteFile
from plugins.plugin_utils._components.kubernetes.cri_dockerd import WEBSOCKETS_OFF
from plugins.plugin_utils._components.kubernetes.kubeadm_config import KubeadmConfig
from plugins.plugin_utils._components.planner import plan_components
from plugins.plugin_utils._components.registry import wanted_on
from plugins.plugin_utils._components.runtime.inputs import runtime_inputs
from plugins.plugin_utils._plan.proxy import proxy_files
from tests.support import fleet
from tests.support.runtime_plans import goal_for, kinds, plan_for, settled_node, summaries

ARCHIVE = {"path": "/usr/local/bin/containerd", "version": "1.7.24", "unit": "/etc/systemd/system/containerd.service"}
OBSTACLES = {"runtime": [{"cause": "it is masked.", "remedy": "Unmask it."}]}
DOCKER = {"install": True, "name": "docker"}


def with_runtime(name="containerd", version="1.7.24", host=None, **facts):
    """A host that we have never touched."""
    host = host or fleet.host("w1")
    host.facts["byComponent"]["runtime"] = {"name": name, "version": version, "serving": True, "unmet": [], **facts}
    return host


def refusals(made):
    return "\n".join(map(str, made.problems))


def pinned(version, **block):
    return {"package": {"version": version}, **block}


def test_a_copy_from_an_archive_is_refused_only_where_it_would_run_in_place_of_another_version():
    host = with_runtime(otherCopies=[ARCHIVE])
    assert refusals(plan_for(host, pinned("2.1.9"))) == (
        "w1: containerd 1.7.24 in /usr/local/bin/containerd would run in place of containerd 2.1.9, as "
        f"{ARCHIVE['unit']} starts it. Remove /usr/local/bin/containerd and {ARCHIVE['unit']}, or ask for that version "
        "from `source: package`."
    )
    assert "in place of the build" in refusals(plan_for(host, {"source": "latest"}))
    assert not plan_for(host, pinned("1.7")).problems and not plan_for(host).problems


def test_an_unfit_host_is_refused_alone_with_all_its_problems():
    hosts = [with_runtime(otherCopies=[ARCHIVE], obstacles=OBSTACLES), fleet.host("w2")]
    made = fleet.plan(hosts, kubernetes={"install": False}, containerRuntime=pinned("2.3", install=True))
    assert (made.problems, len(made.unfit["w1"]), list(made.steps)) == ([], 2, ["w2"])


@pytest.mark.parametrize(
    ("facts", "runtime", "cause"),
    [
        ({"obstacles": OBSTACLES, "isAbsent": True, "serving": False}, {}, "w1: it is masked. Unmask it."),
        ({"rejection": "bad\n key", "serving": False}, {}, "containerd rejects its config: bad key."),
        ({"hasNoUnit": True, "serving": False}, {}, "there is no unit containerd.service"),
        ({"configVersion": 3, "isAbsent": True}, pinned("1.7"), "reads config versions up to 2"),
        ({"name": "docker", "retiredSettings": {"graph": 23}, "isAbsent": True}, DOCKER, "daemon.json has `graph`"),
    ],
)
def test_what_would_keep_the_runtime_from_starting_is_refused(facts, runtime, cause):
    assert cause in refusals(plan_for(with_runtime(**facts), runtime))


@pytest.mark.parametrize("package", [{"version": "20.10"}, {"repository": "distribution"}])
def test_a_retired_setting_is_not_refused_for_a_docker_that_may_have_it(package):
    host = with_runtime("docker", "", retiredSettings={"graph": 23}, isAbsent=True)
    assert not plan_for(host, {**DOCKER, "package": package}).problems


def test_another_folder_for_the_networks_config_is_refused_unless_the_network_is_the_users():
    host = with_runtime(version="2.3.1", host=fleet.host("cp1"), cniConfigFolder="/k3s")
    assert "looks for the pod network in /k3s" in refusals(fleet.plan([host]))
    assert not fleet.plan([host], kubernetes={"network": {"plugin": "none"}}).problems


def test_cdi_is_refused_on_a_containerd_that_has_none_unless_that_is_replaced():
    host, cdi = with_runtime(version="1.6.20"), {"enableCDI": True}
    assert "containerd 1.6.20 has no CDI" in refusals(plan_for(host, toolkit=cdi))
    assert not plan_for(host, toolkit={}).problems and not plan_for(host, pinned("1.7"), cdi).problems


def test_packages_that_ours_would_remove_are_refused_unless_they_are_kept():
    host = with_runtime("docker", "26.1.5")
    host.facts["packages"] = {"docker.io": "26.1.5-1"}
    assert "would remove docker.io" in refusals(plan_for(host, pinned("29", name="docker")))
    assert not plan_for(host, {"name": "docker"}).problems


def test_a_settled_host_is_not_refused_for_what_only_a_restart_would_trip_on():
    fleet.facts_of(node := settled_node(), "runtime").update(obstacles=OBSTACLES, otherCopies=[ARCHIVE])
    made = plan_for(node)
    assert (made.problems, made.steps) == ([], {})


def test_what_only_might_fail_is_advice():
    host = with_runtime(isAbsent=True, serving=False, hiddenHelpers=["/usr/local/sbin/runc"])
    fleet.facts_of(host, "toolkit").update(hasNoCgroups=True, hiddenPrograms=["/a"], otherCdiSpecs=["old.yaml"])
    made = plan_for(host, toolkit={"enableCDI": True})
    assert (made.problems, made.warnings) == ([], [])
    assert all(word in " ".join(made.advice) for word in ("/usr/local/sbin/runc", "no-cgroups", "/a ", "old.yaml"))


@pytest.mark.parametrize(
    ("facts", "cause"),
    [({"configError": "a, line 1"}, "a, line 1."), ({"missingPrograms": ["/usr/bin/a"]}, "/usr/bin/a is gone")],
)
def test_a_toolkit_that_can_start_no_container_is_refused(facts, cause):
    fleet.facts_of(node := settled_node(toolkit={}), "toolkit").update(facts)
    assert cause in refusals(plan_for(node, toolkit={}))


@pytest.mark.parametrize("runtime", [{"install": False}, {"install": True}, pinned("1.7", install=True)])
def test_containerd_1_is_advised_against_from_kubernetes_1_36_and_refused_from_1_38(runtime):
    def plan(version):
        return fleet.plan([with_runtime(host=fleet.host("cp1"))], version, containerRuntime=runtime)

    assert "Kubernetes 1.38.0 does not run on containerd 1.7" in refusals(plan("1.38.0"))
    assert not plan("1.37.3").problems
    assert [
        any("containerd 1.7" in line and "1.38" in line for line in plan(v).advice) for v in ("1.35.3", "1.36.1")
    ] == [
        False,
        True,
    ]


def test_a_default_runtime_whose_program_is_gone_is_refused_for_a_new_node_unless_the_toolkit_brings_it():
    host = with_runtime(version="2.3.1", host=fleet.host("cp1"), lostProgram="/usr/bin/nvidia-container-runtime")
    assert "which is not there" in refusals(fleet.plan([host]))
    assert not fleet.plan([host], nvidiaContainerToolkit={"install": True}).problems


@pytest.mark.parametrize(("name", "disturbance"), [("containerd", "restart containerd"), ("docker", "drain the node")])
@pytest.mark.parametrize("install", [True, False])
def test_drift_waits_for_gpudeck_mend(name, disturbance, install):
    node = settled_node(name, toolkit={})
    fleet.facts_of(node, "runtime").update(drift=["it runs an older program"])
    goal = goal_for(node, {"name": name, "install": install}, {})
    made = plan_components(goal)
    (finding,) = made.held_back["w1"]
    assert finding.message.startswith(f"it runs an older program. Mending that would {disturbance}")
    assert (made.steps, made.warnings) == ({}, [])

    goal.mends = True
    made = plan_components(goal)
    assert next(iter(made.steps["w1"].values())).out_of_service is (name == "docker")
    assert not any("leaveDrift" in each.settings for each in fleet.operations(made, "w1", ConfigureRuntime))


def test_a_second_look_after_a_template_leaves_drift_alone():
    node = settled_node("docker", toolkit={})
    fleet.facts_of(node, "runtime").update(drift=["it runs an older program"])
    node.facts["templates"] = {"results": [{"status": "wouldRun", "phase": "pre-install"}]}
    made = plan_for(node, DOCKER, {})
    assert [each.settings["leaveDrift"] for each in fleet.operations(made, "w1", ConfigureRuntime)] == [True, True]
    assert not any(step.out_of_service for step in made.steps["w1"].values())


@pytest.mark.parametrize("mends", [False, True])
def test_kubernetes_alone_mends_a_nodes_docker_only_when_asked_and_then_drains(mends):
    node = with_runtime("docker", "28.3.3", fleet.host("cp1", "1.35.3"), drift=["it runs an older program"])
    goal = fleet.goal([node], containerRuntime={"install": False})
    goal.mends = mends
    made = plan_components(goal)
    (alignment,) = fleet.operations(made, "cp1", AlignRuntime)
    assert alignment.settings.get("leaveDrift", False) is bool(made.held_back) is not mends
    assert made.steps["cp1"]["kubernetes.prepare"].out_of_service is mends


def test_a_disabled_runtime_is_enabled_without_asking_or_draining():
    fleet.facts_of(node := settled_node("docker"), "runtime").update(isDisabled=True)
    made = plan_for(node, DOCKER)
    assert summaries(made) == {"runtime.install": "enable docker, which would not start at a boot"}
    assert kinds(made, "runtime.install") == "EnableRuntime"


def test_an_outdated_cdi_spec_is_made_again():
    fleet.facts_of(node := settled_node(toolkit={"enableCDI": True}), "toolkit").update(cdiSpecIsOutdated=True)
    assert "UpdateCdiSpec" in kinds(plan_for(node, toolkit={"enableCDI": True}), "toolkit.configure")


@pytest.mark.parametrize(
    ("runtime", "toolkit"),
    [
        ({"latest": {"track": "other"}}, {}),
        ({"git": {"ref": "other"}, "extraConfig": "oom_score = 1"}, {}),
        ({}, {"latest": {"track": "other"}, "git": {"ref": "other"}}),
    ],
)
def test_editing_an_unused_field_plans_nothing(runtime, toolkit):
    assert plan_for(settled_node("docker", toolkit={}), {**DOCKER, **runtime}, toolkit).steps == {}


def test_the_first_releases_digest_of_an_unused_field_is_accepted_and_editing_that_drains_nothing():
    node, block = settled_node("docker"), {**DOCKER, "latest": {"track": "first"}}
    spec = goal_for(node, block).spec
    node.facts["notes"]["inputs runtime"] = runtime_inputs(spec, proxy_files(spec, "docker", []))[-1]
    fleet.facts_of(node, "runtime").update(proxyDigest="")
    assert plan_for(node, block).steps == {}
    assert summaries(plan_for(node, {**DOCKER, "latest": {"track": "second"}})) == {
        "runtime.install": "configure docker"
    }


@pytest.mark.parametrize(
    ("installer", "last", "needs"),
    [("kubeadm", "kubernetes", ["runtime", "toolkit", "kubernetes"]), ("microk8s", "toolkit", ["runtime", "toolkit"])],
)
def test_the_last_user_of_the_runtime_restores_the_settings_of_all_after_a_template(installer, last, needs):
    host = fleet.host("cp1")
    goal = fleet.goal([host], kubernetes={"installer": installer}, nvidiaContainerToolkit={"install": True})
    wanted = wanted_on(goal, host)
    found = {each.name: operation for each in wanted for operation in each.after_templates(goal, host, wanted)}
    assert {name: list(operation.question["needs"]) for name, operation in found.items()} == {last: needs}


def gate_in_units(made, name="cp1"):
    """For each time that the kubelet's unit is written, whether it turns WebSockets off."""
    return [
        WEBSOCKETS_OFF in each.text for each in fleet.operations(made, name, WriteFile) if each.path == KUBELET_UNIT
    ]


@pytest.mark.parametrize(
    ("runtime", "version", "gates", "is_off"),
    [
        ("docker", "1.36.1", [], True),
        ("docker", "1.37.3", ["A=true"], True),
        ("docker", "1.35.3", [], False),
        ("docker", "1.36.1", ["ExtendWebSocketsToKubelet=true"], False),
        ("containerd", "1.36.1", [], False),
    ],
)
def test_a_new_cluster_on_docker_gets_websockets_off_from_1_36(runtime, version, gates, is_off):
    blocks = {"kubernetes": {"k8sFeatureGates": gates}, "containerRuntime": {"install": True, "name": runtime}}
    goal = fleet.goal([fleet.host("cp1")], version, **blocks)
    assert gate_in_units(plan_components(goal)) == [is_off]
    arguments = KubeadmConfig(goal, version, fleet.ADDRESS).cluster()["apiServer"]["extraArgs"]
    assert ({"name": "feature-gates", "value": ",".join([*gates, WEBSOCKETS_OFF])} in arguments) is is_off


def test_an_upgrade_gives_the_gate_only_to_the_new_kubelet():
    node = with_runtime("docker", "28.3.3", fleet.host("cp1", "1.35.3"))
    goal = fleet.goal([node], "1.36.1", containerRuntime=DOCKER)
    goal.mends = True
    assert gate_in_units(plan_components(goal)) == [False, True]


@pytest.mark.parametrize(("has_it", "mends"), [(False, False), (False, True), (True, False)])
def test_a_live_node_gets_the_gate_only_when_asked_and_keeps_it(has_it, mends):
    node = with_runtime("docker", "28.3.3", fleet.host("cp1", "1.36.1"), hasWebSocketsOff=has_it)
    goal = fleet.goal([node], containerRuntime=DOCKER)
    goal.mends = mends
    made = plan_components(goal)
    assert gate_in_units(made) == [has_it or mends]
    assert ("kubectl exec" in " ".join(made.advice)) is not (has_it or mends)
