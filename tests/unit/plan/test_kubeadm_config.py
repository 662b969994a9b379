"""kubeadm's documents, and the marks of a node."""

import pytest

from plugins.module_utils._components.kubernetes.marks import node_patch
from plugins.module_utils._contract.errors import ProvisionError
from plugins.plugin_utils._components.kubernetes.kubeadm_config import KubeadmConfig
from plugins.plugin_utils._components.kubernetes.users_config import KUBEADM_CONFIG
from tests.support.fleet import ADDRESS, goal, host

GATES = {"k8sFeatureGates": ["A=true", "B=false"]}


def config(version="1.34.3", text=None, **kubernetes):
    wanted = goal([host("cp1")], kubernetes=kubernetes)
    if text:
        wanted.files[KUBEADM_CONFIG.name] = text
    return KubeadmConfig(wanted, version, ADDRESS)


@pytest.mark.parametrize(
    ("version", "api", "arguments"),
    [
        ("1.28.5", "v1beta3", {"feature-gates": "A=true,B=false"}),
        ("1.30.9", "v1beta3", {"feature-gates": "A=true,B=false"}),
        ("1.31.0", "v1beta4", [{"name": "feature-gates", "value": "A=true,B=false"}]),
        ("1.37.0", "v1beta4", [{"name": "feature-gates", "value": "A=true,B=false"}]),
    ],
)
def test_the_api_follows_the_version(version, api, arguments):
    init, cluster, kubelet, _ = config(version, **GATES).init(host("cp1"))
    assert init["apiVersion"] == cluster["apiVersion"] == f"kubeadm.k8s.io/{api}"
    assert cluster["scheduler"]["extraArgs"] == cluster["controllerManager"]["extraArgs"] == arguments
    assert kubelet["featureGates"] == {"A": True, "B": False}


def test_the_users_file_and_patches_go_over_ours():
    text = """
        kind: ClusterConfiguration
        controlPlaneEndpoint: "{{.ControlPlaneEndpoint}}:443"
        apiServer:
          certSANs: [api.example]
          extraArgs: [{name: feature-gates, value: C=true}, {name: v, value: "2"}]
    """
    patch = "kind: ClusterConfiguration\napiServer: {extraArgs: [{name: v, value: '4'}]}"
    cluster = config(text=text, kubeAdmPatches=[patch], **GATES).cluster()
    assert cluster["controlPlaneEndpoint"] == "10.0.0.250:443"
    assert cluster["apiServer"]["certSANs"] == ["cp1", "api.example"]
    assert {each["name"]: each["value"] for each in cluster["apiServer"]["extraArgs"]} == {
        "runtime-config": "resource.k8s.io/v1beta1=true",
        "feature-gates": "C=true",
        "v": "4",
    }


@pytest.mark.parametrize("section", ["networking", "apiServer"])
def test_a_section_that_is_left_empty_keeps_ours(section):
    assert config(text=f"kind: ClusterConfiguration\n{section}:\n  # for later").cluster() == config().cluster()


def test_an_empty_registration_keeps_the_socket_and_the_address():
    assert config(text="kind: JoinConfiguration\nnodeRegistration:").join(host("w1")) == config().join(host("w1"))


def test_arguments_of_the_wrong_shape_are_left_for_kubeadm_to_refuse():
    patch = "kind: ClusterConfiguration\nscheduler: {extraArgs: [--v=2]}"
    arguments = config(kubeAdmPatches=[patch, patch], **GATES).cluster()["scheduler"]["extraArgs"]
    assert (arguments[0]["name"], arguments[-1]) == ("feature-gates", "--v=2")


def test_a_patch_does_not_make_a_worker_a_control_plane():
    made = config(kubeAdmPatches=["kind: JoinConfiguration\ncontrolPlane: {localAPIEndpoint: {bindPort: 6443}}"])
    assert "controlPlane" not in made.join(host("w1")) and "controlPlane" in made.join(host("cp2"))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("kind: {{ .Other }}", "only the placeholders"),
        ("kind: Cluster", "needs a `kind`"),
        ("a: [", "not valid YAML"),
        ("{kind: ClusterConfiguration, networking: {podSubnet: 10.0.0/16}}", "must be networks"),
    ],
)
def test_a_bad_file_is_refused(text, words):
    with pytest.raises(ProvisionError, match=words):
        config(text=text).cluster()


def test_marks_leave_other_peoples_labels_and_taints():
    theirs = {"key": "maintenance", "effect": "NoSchedule"}
    node = {
        "labels": {"old": "1", "theirs": "1"},
        "annotations": {"provision.gpudeck/labels": "old", "provision.gpudeck/host": "cp1"},
        "taints": [theirs, {"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}],
    }
    additional = {"new": "loses", "theirs": "loses", "typed": "3"}
    marks = {"host": "cp1", "fixed": {}, "labels": {"new": "2"}, "additional": additional, "dedicated": False}
    assert node_patch(node, marks) == {
        "metadata": {
            "labels": {"old": None, "new": "2", "typed": "3"},
            "annotations": {"provision.gpudeck/labels": "new,typed"},
        },
        "spec": {"taints": [theirs]},
    }
    assert node_patch(node, {**marks, "labels": {"old": "1"}, "additional": {}, "dedicated": True}) is None
