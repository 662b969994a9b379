"""`awx/workflow.yml` over a mesh of real receptor nodes, of which one dies, against runs of `site` without slices."""

import json
import re

import pytest
import yaml

from tests.lab.mesh import Mesh
from tests.lab.scenario import STACK, Scenario, ready_versions, reason
from tests.support.awx import credential, repository_as_project
from tests.support.awx_workflow import Workflow

pytestmark = pytest.mark.slow

NAMES, SECRET = ("cp1", "w1", "w2"), "a-secret-of-the-fleet"


def template(name, phase, script="", **fields):
    return {"name": name, "phase": phase, "inline": f"{script}\necho {name} $GPUDECK_OUT_SHARED >> /marks", **fields}


TEMPLATES = [
    template(
        "first", "pre-install", "echo waiting; until [ -e /go ]; do sleep 0.2; done", secretEnv={"TOKEN": "token"}
    ),
    template("each-time", "post-runtime", run="always"),
    template("workers", "post-toolkit", nodes={"role": "worker"}),
    template("joined", "post-kubernetes", "systemctl is-active kubelet"),
    template(
        "once", "post-install", "kubectl get nodes; echo SHARED=from-once >> $GPUDECK_OUTPUT", oncePerCluster=True
    ),
    template("last", "post-install", run="always"),
]


def marks(hosts):
    return {host.name: host.run("cat /marks").stdout.splitlines() for host in hosts}


def succeeded(job):
    hosts = job.artifacts["gpudeck_result"]["hosts"]
    return {
        name: [row["name"] for row in host["templates"] if row["status"] == "succeeded"] for name, host in hosts.items()
    }


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return repository_as_project(tmp_path_factory.mktemp("repository"))


@pytest.fixture(scope="module")
def unsliced(lab, project):
    """The marks after each of two plain runs. The Environment stays in the project."""
    hosts, scenario = lab.boot(*NAMES), Scenario(lab, project / "project", "fleet", **STACK, customTemplates=TEMPLATES)
    scenario.inventory, after = lab.inventory(hosts[:1], hosts[1:]), []
    for host in hosts:
        host.run("touch /go", root=True)
    for _ in range(2):
        scenario.succeeds(gpudeck_secrets={"token": SECRET})
        after.append(marks(hosts))
    for host in hosts:
        host.remove()
    return after


@pytest.fixture(scope="module")
def hosts(lab, unsliced):
    return lab.boot(*NAMES)


@pytest.fixture(scope="module")
def mesh(lab):
    mesh = Mesh()
    mesh.start("exec1")
    mesh.start("exec2")
    yield mesh
    mesh.close()


@pytest.fixture
def workflow(lab, project, hosts, mesh, tmp_path):
    path = lab.inventory(hosts[:1], hosts[1:])
    inventory = yaml.safe_load(path.read_text())
    del inventory["all"]["vars"]["ansible_control_path_dir"]  # each node has its own
    path.write_text(json.dumps(inventory))
    variables = {"gpudeck_spec": "fleet.yaml", "gpudeck_overrides": lab.overrides(), "gpudeck_fetch_on_hosts": True}
    return Workflow(
        tmp_path, project, path, mesh.workers, variables, slices=2, injected=credential(secrets=f"token: {SECRET}")
    )


def test_the_cluster_gets_ready_although_an_execution_node_dies(lab, workflow, mesh, hosts, unsliced):
    def meanwhile(name, jobs):
        if name == "prepare":
            jobs[1].wait_for("[w1] first | waiting")
            mesh.kill("exec2")
            for host in hosts:
                host.run("touch /go", root=True)
        elif name == "join":
            assert not any(host.run("ls /etc/kubernetes/kubelet.conf", check=False).stdout for host in hosts)

    lab.access_log.write_text("")
    workflow.run(meanwhile)
    assert workflow.statuses["prepare"][1] != "successful"
    assert [status for each in workflow.statuses.values() for status in each].count("successful") == 5
    assert succeeded(workflow.jobs["prepare"][0]) == {
        "cp1": ["first", "each-time"],
        "w2": ["first", "each-time", "workers"],
    }
    assert [succeeded(job) for job in workflow.jobs["later"]] == [
        {"cp1": ["joined"], "w2": ["joined"]},
        {"w1": ["joined"]},
    ]
    assert len([key for key in workflow.artifacts if key.startswith("gpudeck_result_")]) == 5

    result = workflow.artifacts["gpudeck_result"]
    assert result["ready"] and set(ready_versions(hosts[0])) == set(NAMES) and marks(hosts) == unsliced[0]
    assert any("has reported w1." in warning for warning in result["warnings"])
    assert not re.search(rf"{SECRET}|\b[a-z0-9]{{6}}\.[a-z0-9]{{16}}\b|PRIVATE KEY", json.dumps(workflow.artifacts))
    fetched = re.findall(r"^(\S+) GET \S+/kubelet 200", lab.access_log.read_text(), re.MULTILINE)
    assert [fetched.count(host.address) for host in hosts] == [1, 1, 1]


def test_the_workflow_again_does_what_a_second_run_does(workflow, mesh, hosts, unsliced):
    mesh.start("exec2")
    workflow.run()
    assert {status for each in workflow.statuses.values() for status in each} == {"successful"}
    result = workflow.artifacts["gpudeck_result"]
    assert result["ready"] and marks(hosts) == unsliced[1]
    assert not any("No slice" in warning for warning in result["warnings"])


def test_a_slice_of_workers_leaves_one_in_maintenance_alone(lab, hosts, tmp_path):
    hosts[0].run("kubectl annotate node w1 provision.gpudeck/maintenance=2026-01-01T00:00:00Z")
    scenario = Scenario(lab, tmp_path, "fleet", **STACK, customTemplates=[template("new", "pre-install")])
    scenario.inventory = lab.inventory(workers=hosts[1:])
    result = scenario.run(awx_job_template_name="site", awx_workflow_job_name="site")
    assert (result.rc, reason(result, "w1"), reason(result, "w2")) == (0, "Maintenance", "Pending")
    assert ["new" in lines for lines in marks(hosts).values()] == [False, False, True]
