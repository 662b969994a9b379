"""What is planned for a settled cluster from which something has gone, or whose pod network is in trouble."""

import pytest
import yaml

from plugins.module_utils._components.kubernetes.marks import AwaitRegistration
from plugins.module_utils._components.kubernetes.missing_objects import CreateMissing
from plugins.module_utils._components.kubernetes.objects import CALICO_INSTALLATION, PARTS
from plugins.module_utils._components.kubernetes.pod_range import AdoptPodRange
from plugins.module_utils._operations.files import InstallRelease
from plugins.module_utils._operations.progress import Finish
from plugins.plugin_utils._components.planner import plan_components
from plugins.plugin_utils._components.registry import CLUSTER
from plugins.plugin_utils._report.readiness import Progress, fault_among, fault_of_run
from plugins.plugin_utils._stages.sequence import sequence_of
from plugins.plugin_utils._templates.rounds import Round
from tests.support.fleet import facts_of, goal, host, who

ADDONS, RESTORE, DNS, NETWORK = (f"kubernetes.{name}" for name in ("addons", "restore", "dns", "network"))
PLUGIN = {"devicePlugin": {"install": True, "version": "0.20.0"}}


def settled(**kubernetes):
    """The goal of a cluster of two for which nothing is planned, and what its API says."""
    wanted = goal([host("cp1", "1.34.3"), host("w1", "1.34.3")], kubernetes=kubernetes)
    view = facts_of(wanted.hosts[0], "kubernetes")["cluster"]
    if "network" in kubernetes:  # only Calico's pods are in this range
        view["configuration"] = view["configuration"].replace("192.168.", "10.244.")
    first = plan_components(wanted)
    view["settings"] = first.cluster_steps[ADDONS].operations[-1].settings
    for each in wanted.hosts:
        each.facts["components"]["runtime"] = {"version": "2.3.1"}
        marks = first.cluster_steps["kubernetes.mark"].operations[-1].marks[each.name]
        view["nodes"][each.name]["labels"].update(marks["fixed"])
        for step in first.steps[each.name].values():
            for operation in step.operations:
                if isinstance(operation, Finish):
                    each.facts["notes"][f"inputs {step.component}"] = operation.inputs
                elif isinstance(operation, InstallRelease):
                    each.facts["downloads"][operation.name] = operation.version
    again = plan_components(wanted)
    assert (again.steps, again.cluster_steps, again.problems) == ({}, {}, [])
    return wanted, view


def findings(wanted, index):
    return [each.message for each in CLUSTER.verify(wanted, wanted.hosts[index]).findings]


def created(made):
    (create,) = (each for each in made.cluster_steps[ADDONS].operations if isinstance(each, CreateMissing))
    return {each["kind"]: each["spec"] for each in create.objects}


def test_a_new_cluster_gets_vxlan_without_bgp_and_ends_with_the_check_of_every_node():
    made = plan_components(goal([host("cp1"), host("w1")]))
    network = created(made)["Installation"]["calicoNetwork"]
    assert (network["bgp"], network["ipPools"][0]["encapsulation"]) == ("Disabled", "VXLAN")
    assert "APIServer" in created(made) and DNS in made.cluster_steps and who(made, NETWORK) == ["cp1", "w1"]


def test_a_cluster_of_the_first_release_keeps_its_pools():
    wanted, view = settled()
    del view["settings"]["calicoLayout"]
    assert not plan_components(wanted).cluster_steps
    view["addons"]["missing"]["network"] = [CALICO_INSTALLATION]
    made = plan_components(wanted)
    assert created(made)["Installation"]["calicoNetwork"]["ipPools"][0]["encapsulation"] == "VXLANCrossSubnet"
    assert list(created(made)) == ["Installation"] and who(made, NETWORK) == ["cp1", "w1"]


def test_the_device_plugin_and_its_runtime_class_return_without_touching_a_node():
    wanted, view = settled(**PLUGIN)
    view["addons"]["missing"] = {part: PARTS[part] for part in ("runtime class", "device plugin")}
    made = plan_components(wanted)
    assert made.cluster_steps[ADDONS].summary == "apply the RuntimeClass nvidia, apply the device plugin"
    assert not made.steps


@pytest.mark.parametrize(("runtime", "named"), [("containerd", "nvidia"), ("docker", None)])
def test_the_device_plugin_names_the_runtime_class_except_on_docker(runtime, named):
    toolkit = {"install": True, "setAsDefault": False}
    blocks = {"containerRuntime": {"install": True, "name": runtime}, "nvidiaContainerToolkit": toolkit}
    made = plan_components(goal([host("cp1")], kubernetes=PLUGIN, **blocks))
    (daemon_set,) = made.cluster_steps[ADDONS].operations[-2].objects
    assert daemon_set["spec"]["template"]["spec"].get("runtimeClassName") == named
    assert any("setAsDefault" in each for each in made.advice) == (runtime == "docker")


def test_another_version_of_the_device_plugin_is_mended_only_when_asked():
    wanted, view = settled(**PLUGIN)
    view["addons"]["devicePluginImage"] = "nvcr.io/nvidia/k8s-device-plugin:v0.17.0"
    made = plan_components(wanted)
    assert not made.cluster_steps and "gpudeck_mend" in made.held_back["cp1"][0].message
    wanted.mends = True
    assert ADDONS in plan_components(wanted).cluster_steps


@pytest.mark.parametrize(
    ("kubernetes", "part", "returns"),
    [
        ({}, "addon/coredns", True),
        ({}, "addon/kube-proxy", True),
        ({}, "upload-config", True),
        ({}, "bootstrap-token", True),
        ({}, "device plugin", False),
        ({"network": {"plugin": "none"}}, "addon/kube-proxy", False),
        ({"network": {"plugin": "none"}}, "addon/coredns", True),
        ({"kubeAdmPatches": ["kind: ClusterConfiguration\ndns: {disabled: true}"]}, "addon/coredns", False),
        ({"kubeAdmPatches": ["kind: InitConfiguration\nskipPhases: [addon/kube-proxy]"]}, "addon/kube-proxy", False),
        ({"kubeAdmPatches": ["kind: InitConfiguration\nskipPhases: [addon]"]}, "addon/coredns", False),
    ],
)
def test_of_kubeadms_objects_only_those_return_that_its_config_asks_for(kubernetes, part, returns):
    wanted, view = settled(**kubernetes)
    view["addons"]["missing"][part] = PARTS[part]
    assert (RESTORE in plan_components(wanted).cluster_steps) == returns


def test_a_control_planes_role_label_returns():
    wanted, view = settled()
    del view["nodes"]["cp1"]["labels"]["node-role.kubernetes.io/control-plane"]
    assert list(plan_components(wanted).cluster_steps["kubernetes.mark"].operations[0].marks) == ["cp1"]


def test_a_node_that_dns_does_not_answer_is_not_ready_and_is_checked():
    wanted, view = settled()
    facts_of(wanted.hosts[1], "kubernetes")["reachesDns"] = False
    assert findings(wanted, 1) == ["cluster DNS does not answer this node"] and not findings(wanted, 0)
    assert who(plan_components(wanted), NETWORK) == ["w1"]
    for node in view["nodes"].values():
        node["taints"] = [{"key": "reserved", "effect": "NoSchedule"}]
    assert not findings(wanted, 1) and not plan_components(wanted).steps


def test_a_network_of_the_users_own_is_not_judged():
    wanted, _ = settled(network={"plugin": "none"})
    facts_of(wanted.hosts[1], "kubernetes")["reachesDns"] = False
    assert not findings(wanted, 1) and not plan_components(wanted).steps


def test_a_check_that_has_not_passed_is_made_by_the_next_run():
    wanted, _ = settled()
    wanted.hosts[0].facts["notes"]["pod network"] = "unproven"
    assert findings(wanted, 0) and who(plan_components(wanted), NETWORK) == ["cp1"]


def test_the_network_is_checked_again_between_a_release_and_the_next_templates():
    wanted = goal([host("cp1")], templates=[{"name": "app", "phase": "post-kubernetes", "inline": "true"}])
    rounds = [Round(phase="post-kubernetes", names=["app"], releases=True)]
    tasks = [part.get("step", part["tasks"]) for part in sequence_of(wanted, plan_components(wanted), rounds)]
    assert tasks[-4:] == ["release_nodes", "kubernetes.dns", NETWORK, "round"]


def test_site_and_status_say_the_same_of_a_users_cordon():
    wanted, view = settled()
    view["nodes"]["w1"]["cordoned"] = True
    made = plan_components(wanted)
    assert not (made.steps or made.problems or made.warnings) and "cordoned" in made.advice[-1]
    of_site = fault_of_run(Progress(None, [], True, [], [], made.held_back["w1"]))
    assert of_site == fault_among(CLUSTER.verify(wanted, wanted.hosts[1]).findings) and of_site.reason == "Cordoned"


def adopts_range(made):
    steps = made.steps.get("w1", {}).values()
    return any(isinstance(operation, AdoptPodRange) for step in steps for operation in step.operations)


@pytest.mark.parametrize(("plugin", "adopts"), [("bridge", True), ("flannel", True), ("calico", False)])
def test_a_deleted_node_on_a_bridge_takes_up_its_new_range(plugin, adopts):
    wanted, view = settled(**({} if plugin == "calico" else {"network": {"plugin": plugin}}))
    del view["nodes"]["w1"]
    assert adopts_range(plan_components(wanted)) == adopts


def test_a_node_that_came_back_by_itself_keeps_its_pods_until_a_mend_is_asked_for():
    wanted, view = settled(network={"plugin": "bridge"})
    view["nodes"]["w1"]["podRanges"] = ["10.244.2.0/24"]
    bridge = {"address": "10.244.1.1", "prefix": 24, "interface": "cni0", "mac": ""}
    facts_of(wanted.hosts[1], "fitness")["addresses"] = [bridge, {**bridge, "address": "10.0.0.2", "interface": "eth0"}]
    made = plan_components(wanted)
    assert not made.steps and "gpudeck_mend=true" in made.held_back["w1"][0].message
    wanted.mends = True
    assert adopts_range(plan_components(wanted))


def test_a_node_whose_host_cannot_ask_dns_goes_by_the_deployment_of_coredns():
    wanted, view = settled()
    wanted.hosts[1].facts["notes"]["pod network"] = "pods only"
    assert not findings(wanted, 1)
    view["addons"]["corednsServes"] = False
    assert findings(wanted, 1) == ["CoreDNS does not serve"] and DNS in plan_components(wanted).cluster_steps


def test_a_cluster_that_has_lost_our_settings_keeps_what_it_runs():
    wanted, view = settled(devicePlugin={"install": True})
    running = {"network": "calico", "networkVersion": "3.31.5", "devicePlugin": "0.17.0"}
    view.update(settings={}, running=running)
    remembered = plan_components(wanted).cluster_steps[ADDONS].operations[-1].settings
    assert remembered.items() >= {**running, "calicoLayout": ""}.items()
    running["network"] = "flannel"
    assert "network is flannel, and cannot become calico" in plan_components(wanted).problems[0].cause
    wanted.spec["kubernetes"]["network"]["plugin"] = "none"
    view["configuration"] = view["configuration"].replace("192.168.", "10.244.")
    assert not plan_components(wanted).problems


def test_an_administrator_without_rights_is_refused_with_the_cure():
    wanted, _ = settled()
    facts_of(wanted.hosts[0], "kubernetes").update(cluster=None, isForbidden=True)
    (problem,) = plan_components(wanted).problems
    assert "denies admin.conf on cp1" in problem.cause and "super-admin.conf" in problem.remedy


def test_a_join_ends_only_when_there_is_a_node_to_label():
    made = plan_components(goal([host("cp1", "1.34.3"), host("w1")]))
    assert made.steps["w1"]["kubernetes.join.worker"].operations[-1] == AwaitRegistration()


@pytest.mark.parametrize("text", ["apiServer:\n\textraArgs: []", "just words"])
def test_a_config_map_that_was_broken_by_hand_is_refused_in_words(text):
    wanted, view = settled()
    view["configuration"] = text
    (problem,) = plan_components(wanted).problems
    assert "kubeadm-config" in problem.cause and "kubectl" in problem.remedy
    assert findings(wanted, 0) == []


def test_a_config_map_that_has_lost_its_subnets_is_refused_in_words():
    wanted, view = settled()
    stored = yaml.safe_load(view["configuration"])
    del stored["networking"]
    view["configuration"] = yaml.safe_dump(stored)
    (problem,) = plan_components(wanted).problems
    assert "podSubnet is not set" in problem.cause
