import json

import pytest

from plugins.module_utils._contract.nodes import INITIALIZING_TAINT
from plugins.module_utils._system.ledger import Ledger
from plugins.module_utils._templates.decisions import report_row
from plugins.plugin_utils._report.drift import assess
from plugins.plugin_utils._report.readiness import fault_among
from tests.support.fleet import facts_of, goal, host


def cluster(*args, node=(), **options):
    """A control plane and a worker, whose node is changed by `node`."""
    made = goal([host("cp1", "1.34.3"), host("w1", "1.34.3")], *args, **options)
    for each in made.hosts:
        rows = [report_row(template, "wouldRun", "new") for template in made.templates]
        forecast = {"results": rows, "shared": [], "proven": [], "known": True, "busy": False, "lackingFiles": []}
        each.facts.update(history={"components": {}, "templates": {}}, templates=forecast)
    facts_of(made.hosts[0], "kubernetes")["cluster"]["nodes"]["w1"].update(node)
    return made


def found(made, name="w1"):
    return {each.message: each.reason for each in assess(made)[0][name].findings}


@pytest.mark.parametrize(
    ("node", "reason", "message"),
    [
        ({"ready": False}, "NotReady", "the node is not Ready"),
        ({"cordoned": True}, "Cordoned", "the node is cordoned"),
        ({"version": "1.34.1"}, "Drifted", "kubernetes is 1.34.1, but 1.34.3 was installed"),
        (
            {"taints": [{"key": INITIALIZING_TAINT, "effect": "NoSchedule"}]},
            "Initializing",
            "the node still has the taint",
        ),
    ],
)
def test_what_the_api_says_of_a_node(node, reason, message):
    made = cluster(node=node)
    assert fault_among(assess(made)[0]["w1"].findings).reason == reason
    assert [any(each.startswith(message) for each in found(made, name)) for name in ("cp1", "w1")] == [False, True]


def test_what_the_planner_would_do_is_drift():
    assert found(cluster("1.34.4"))["would drain, and upgrade Kubernetes 1.34.3 to 1.34.4"] == "Drifted"


def test_a_wait_comes_after_the_steps_that_name_the_cause():
    planned = [message for message in found(cluster("1.34.4")) if message.startswith("would ")]
    assert planned[-1] == "would wait until the node is Ready" and "would verify the pod network" in planned


def test_a_refusal_does_not_hide_the_facts():
    made = cluster("1.33.0")
    facts_of(made.hosts[1], "runtime")["serving"] = False
    messages = list(found(made))
    assert messages[0] == "containerd is not serving" and "would be a downgrade" in messages[1]


def test_a_node_waits_for_its_initializers():
    made = cluster(templates=[{"name": "init", "inline": "true"}])
    made.profiles[""] = {"types": ["gpu"], "blocks": {}, "labels": {}, "initializers": ["init"]}
    made.hosts[0].facts["history"]["templates"]["init"] = {"status": "succeeded"}
    made.hosts[1].facts["history"]["templates"]["init"] = {"status": "failed", "cause": "exit status 1"}
    assert fault_among(assess(made)[0]["w1"].findings).reason == "Initializing"
    assert "Initializing" not in found(made, "cp1").values()


def test_a_stopped_runtime_is_one_finding_although_several_components_need_it():
    made = cluster()
    facts_of(made.hosts[1], "runtime")["serving"] = False
    stopped = [each for each in assess(made)[0]["w1"].findings if each.reason == "Stopped"]
    assert [(each.component, each.message) for each in stopped] == [("runtime", "containerd is not serving")]


def test_a_hosts_own_refusal_is_told_without_its_name():
    made = cluster()
    made.hosts[1].system["systemd"] = False
    cause = "installing components needs systemd, which is not running."
    assert (found(made)[cause], found(made, "cp1")[f"w1: {cause}"]) == ("Refused", "Refused")


def test_a_component_that_a_host_does_without_is_skipped_or_after_a_refusal_left_out():
    made = cluster(nvidiaDriver={"install": True})
    assert assess(made)[0]["w1"].components["driver"] == {"skipped": "it has no NVIDIA GPU"}
    made.hosts[0].system["systemd"] = False
    assert "driver" not in assess(made)[0]["w1"].components


def test_only_its_runner_has_a_once_per_cluster_template_due():
    assessments = assess(cluster(templates=[{"name": "once", "inline": "true", "oncePerCluster": True}]))[0]
    assert (assessments["cp1"].states, assessments["w1"].states) == ({"once": "Due"}, {})
    assert assessments["w1"].rows["once"]["reason"] == "oncePerCluster"


def test_an_older_ledger_loads_and_times_stay_out_of_fingerprints(tmp_path):
    components = {"runtime": {"version": "2.3.1"}}
    (tmp_path / "components.json").write_text(json.dumps({"formatVersion": 1, "components": components}))
    ledger = Ledger(tmp_path)
    ledger.timings["runtime"] = {"startedAt": 1.0}
    ledger.save()
    again = Ledger(tmp_path)
    assert (again.timings, again.components) == ({"runtime": {"startedAt": 1.0}}, components)
