"""What the runs of a real cluster say, with Ansible's default configuration."""

import json
import re

import pytest

from tests.lab.scenario import NEW, OLD, STACK, Scenario, get, start_pod
from tests.lab.settings import REPOSITORY

pytestmark = pytest.mark.slow

OBJECT = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "one", "namespace": "default"}}
REBOOTS_ONCE = "[ -e /var/tmp/rebooted ] || { touch /var/tmp/rebooted; exit 194; }"


@pytest.fixture(scope="module")
def cluster(lab, tmp_path_factory):
    folder = tmp_path_factory.mktemp("output")
    (folder / "objects").mkdir()
    (folder / "objects/1.json").write_text(json.dumps(OBJECT, indent="\t"))
    (folder / "objects/2.yaml").write_text("---\n" + json.dumps(OBJECT).replace("one", "two"))
    (folder / "empty.cfg").write_text("")
    templates = [
        {"name": "early", "phase": "pre-install", "inline": "echo 1"},
        {"name": "objects", "format": "manifest", "file": "objects", "check": "kubectl get configmap one two"},
    ]
    scenario = Scenario(lab, folder, "output", **STACK, customTemplates=templates)
    first, *workers = lab.boot("cp1", "w1", "w2")
    scenario.inventory = lab.inventory([first], workers)
    scenario.overrides = {"kubernetes": {"release": {"version": OLD}}}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ANSIBLE_CONFIG", str(folder / "empty.cfg"))
        patch.setenv("ANSIBLE_COLLECTIONS_PATH", str(REPOSITORY / "collections"))
        yield scenario


def test_a_first_run_names_each_step_and_nothing_that_does_not_happen(cluster):
    output = cluster.succeeds().output
    assert "upgrade" not in output.lower()
    # Five tasks are for other kinds of run, and each host sits out the forming or the joining.
    # The workers also sit out the start of the network, and the manifest.
    assert output.count("skipping:") == 5 + 3 + 2 + 2
    assert re.search(r"^\[cp1\] form the cluster$.*^\[cp1\] form the cluster: done after \d+ s$", output, re.M | re.S)


def test_a_folder_of_manifests_comes_back_when_its_check_misses_an_object(lab, cluster):
    lab.hosts["cp1"].run("kubectl delete configmap two")
    assert cluster.succeeds().report["hosts"]["cp1"]["templates"][1]["reason"] == "checkFailed"
    assert get(lab.hosts["cp1"], "configmap two")


def test_after_an_edit_of_an_early_template_the_plan_only_verifies_and_like_hosts_share_it(cluster):
    cluster.spec["customTemplates"][0]["inline"] = "echo 2"
    output = cluster.run("site", "--check").output
    cluster.spec["customTemplates"][0]["inline"] = "echo 1"
    assert set(re.findall(r"\] would (\w+)", output)) == {"run", "skip", "verify"}
    assert "[w1, w2] would verify containerd" in output


def test_the_plan_and_the_run_name_a_pod_that_a_drain_leaves(lab, cluster):
    start_pod(lab.hosts["cp1"], "bare", nodeName="w1")
    plan = cluster.run("site", "--check", overrides={"kubernetes": {"release": {"version": NEW}}})
    cluster.spec["customTemplates"].append({"name": "reboot", "inline": REBOOTS_ONCE})
    for result in (plan, cluster.succeeds("site", "--limit=w1")):
        assert [each for each in result.report["warnings"] if each.startswith("w1: ") and "default/bare" in each]
