"""What is planned for the container runtime and the toolkit, and what the probe is asked for them."""

import pytest

from plugins.module_utils._operations.node import ReturnToService
from plugins.module_utils._operations.packages import InstallPackages
from plugins.plugin_utils._components.planner import plan_components
from plugins.plugin_utils._components.questions import questions_for
from plugins.plugin_utils._components.registry import component_named
from plugins.plugin_utils._plan.findings import Finding, Verification
from tests.support import fleet
from tests.support.runtime_plans import goal_for, kinds, plan_for, settled_node, summaries

FROM_GIT = {"source": "git", "git": {"ref": "main"}}


def test_the_probe_is_asked_for_each_wanted_components_settings():
    host = fleet.host("w1")
    goal = goal_for(host, toolkit={"setAsDefault": False}, mirrors={"registry": "https://mirror.example"})
    base = {"registry": "https://mirror.example", "extra": ""}
    needs = {"runtime": base, "toolkit": {**base, "nvidia": "extra", "cdi": False}}
    assert questions_for(goal, host)["runtime"] == {"name": "containerd", "needs": needs}

    questions = questions_for(goal_for(host, {"install": False}), host)
    assert questions["runtime"] == {"name": None, "needs": {}}
    assert "toolkit" not in questions


@pytest.mark.parametrize(
    "damage",
    [
        lambda node: fleet.facts_of(node, "runtime").update(serving=False),
        lambda node: fleet.facts_of(node, "runtime").update(unmet=["runtime"]),
        lambda node: fleet.facts_of(node, "runtime").update(version="2.3.2"),
        lambda node: node.facts["altered"].append("runtime"),
        lambda node: node.facts["notes"].update({"restart containerd": True}),
    ],
)
def test_a_containerd_that_is_not_as_we_left_it_is_configured_again_without_a_drain(damage):
    damage(node := settled_node())
    assert summaries(plan_for(node)) == {"runtime.install": "configure containerd"}


@pytest.mark.parametrize(("name", "drained"), [("containerd", False), ("crio", False), ("docker", True)])
def test_a_change_of_settings_drains_a_node_only_with_docker(name, drained):
    made = plan_for(settled_node(name), {"name": name}, proxy={"https": "http://proxy.example:3128"})
    assert made.steps["w1"]["runtime.install"].out_of_service is drained

    node = settled_node(name, toolkit={})
    fleet.facts_of(node, "runtime").update(unmet=["toolkit"])
    assert plan_for(node, {"name": name}, {}).steps["w1"]["toolkit.configure"].out_of_service is drained


@pytest.mark.parametrize("was_finished", [True, False])
def test_only_a_node_whose_join_was_never_finished_may_return_without_a_network(was_finished):
    node = settled_node()
    if not was_finished:
        del node.facts["components"]["kubernetes"]
    runtime = {"install": True, "package": {"version": "2.3.9"}}
    made = plan_components(fleet.goal([fleet.host("cp1", "1.35.3"), node], containerRuntime=runtime))
    (come_back,) = (each for each in made.steps["w1"]["runtime.install"].operations if type(each) is ReturnToService)
    assert come_back.ready and come_back.network_comes_later != was_finished


def test_a_new_pin_is_downloaded_while_the_node_serves_and_verified_after_the_restart():
    made = plan_for(settled_node("crio"), {"name": "crio", "package": {"version": "v1.35"}})
    assert summaries(made) == {
        "runtime.download": "download crio",
        "runtime.install": "drain, and install crio 1.35 over 1.34.1",
    }
    assert [each.download_only for each in fleet.operations(made, "w1", InstallPackages)] == [True, False]
    assert kinds(made, "runtime.install") == (
        "Begin Drain InstallPackages PlanRestart WriteFile WriteFile ConfigureRuntime VerifyRuntimeVersion "
        "RebootIfAsked ReturnToService FinishRuntime"
    )


def test_a_build_is_made_first_and_then_laid_over_the_package():
    made = plan_for(fleet.host("w1"), FROM_GIT, FROM_GIT)
    assert kinds(made, "runtime.download") == "InstallPackages InstallPackages BuildSource"
    assert kinds(made, "runtime.install").startswith("Begin InstallPackages InstallBuild DiscardBuild WriteFile")
    assert kinds(made, "toolkit.configure").startswith("Begin InstallPackages BuildSource InstallPackages InstallBuild")
    for step in ("runtime.install", "toolkit.configure"):
        assert made.steps["w1"][step].becomes == {"version": "1.34.3"}


def test_going_back_to_packages_removes_the_builds():
    node = settled_node(toolkit={})
    for component in ("runtime", "toolkit"):
        node.facts["components"][component]["commit"] = fleet.COMMIT
    made = plan_for(node, toolkit={})
    assert kinds(made, "runtime.install").startswith("Begin Drain UninstallBuild WriteFile")
    assert kinds(made, "toolkit.install") == "Begin UninstallBuild"


def test_a_distribution_without_a_runtime_of_its_own_is_refused():
    made = plan_for(fleet.host("w1", id="rocky", version="9.6"), {"package": {"repository": "distribution"}})
    assert list(map(str, made.problems)) == ["w1: rocky 9 has no containerd of its own. Use `repository: docker`."]


def test_the_toolkit_needs_a_runtime_unless_an_earlier_template_may_bring_one():
    host = fleet.host("w1")
    problems = plan_for(host, {"install": False}, {}).problems
    assert list(map(str, problems)) == ["w1: it has no containerd. Set containerRuntime.install to true."]
    host.facts["templates"] = {"results": [{"status": "wouldRun", "phase": "post-runtime"}]}
    assert list(summaries(plan_for(host, {"install": False}, {}))) == ["toolkit.configure"]


def test_the_toolkit_serves_the_runtime_that_the_host_has():
    made = plan_for(settled_node("docker"), {"install": False}, {})
    assert summaries(made) == {"toolkit.configure": "give docker the nvidia runtime"}


def test_another_driver_gets_a_new_cdi_spec_and_a_container_is_tried_on_its_gpus():
    node = settled_node(toolkit={"enableCDI": True})
    node.facts["gpu"] = True
    fleet.facts_of(node, "toolkit").update(loadedDriver=["595.45.04", "open"])
    assert kinds(plan_for(node, toolkit={"enableCDI": True}), "toolkit.configure") == (
        "Begin ConfigureRuntime UpdateCdiSpec RebootIfAsked VerifyGpuContainer FinishToolkit"
    )


def test_both_give_their_versions_and_the_same_finding_for_a_stopped_runtime():
    node = settled_node(toolkit={})
    goal, runtime, toolkit = goal_for(node, toolkit={}), component_named("runtime"), component_named("toolkit")
    assert (runtime.verify(goal, node), toolkit.verify(goal, node)) == (Verification("2.3.1"), Verification("1.17.8"))
    assert runtime.service(node) == "containerd"

    fleet.facts_of(node, "runtime").update(serving=False)
    node.facts["components"]["toolkit"]["commit"] = fleet.COMMIT
    stopped = [Finding("Stopped", "containerd is not serving", "runtime")]
    assert runtime.verify(goal, node) == Verification("2.3.1", stopped)
    assert toolkit.verify(goal, node) == Verification(None, stopped)
