"""The repository and the installed collection as AWX projects, with the files in `awx/`."""

import json
import socket
from pathlib import Path

import pytest

from tests.support.awx import JOB_TEMPLATE, Job, credential, local_worker, repository_as_project, survey
from tests.support.awx_workflow import Workflow
from tests.support.checkout import build_tarball, run, tool
from tests.support.templates import shown

HOLD = "until [ -e go ]; do sleep 0.05; done"
BRACES = "{{ 6 * 7 }} {% raw %} ${#a[@]}"


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    return repository_as_project(tmp_path_factory.mktemp("repository"))


@pytest.fixture(scope="module")
def own_project(tmp_path_factory, repository):
    """A user's project, with the collection where AWX installs a project's requirements."""
    folder = tmp_path_factory.mktemp("own")
    tarball = build_tarball(repository / "project", tmp_path_factory.mktemp("build"))
    run(tool("ansible-galaxy"), "collection", "install", "-fp", "requirements_collections", tarball, cwd=folder)
    (folder / "project").mkdir()
    (folder / "project/site.yml").write_text("- ansible.builtin.import_playbook: gpudeck.provision.site\n")
    return folder


@pytest.fixture
def launch(playbook):
    jobs = []

    def launch(folder, variables, name=JOB_TEMPLATE["playbook"], inventory=None, **options):
        scratch = playbook.folder / f"job{len(jobs)}"
        scratch.mkdir()
        inventory = inventory or playbook.inventory(ungrouped=["node1"])
        jobs.append(
            Job(
                scratch,
                folder,
                name,
                inventory=inventory,
                worker=local_worker(playbook.env),
                variables=variables,
                **options,
            )
        )
        return jobs[-1]

    yield launch
    (playbook.home / "go").touch()
    for job in jobs:
        job.wait()


def environment(folder, *templates):
    """Write an Environment into a project, and return its path from the project's root."""
    document = {"apiVersion": "provision.gpudeck/v1alpha1", "kind": "Environment", "metadata": {"name": "demo"}}
    (folder / "project/sites").mkdir(exist_ok=True)
    (folder / "project/sites/demo.json").write_text(json.dumps({**document, "spec": {"customTemplates": templates}}))
    return "sites/demo.json"


def verdicts(job, host="node1"):
    return [f"{row['status']} {row['reason']}" for row in job.artifacts["gpudeck_result"]["hosts"][host]["templates"]]


@pytest.mark.long
def test_output_is_live_and_the_next_job_gets_published_outputs_as_text(launch, playbook, repository):
    script = f"echo early; {HOLD}; echo 'TEXT={BRACES}' >> $GPUDECK_OUTPUT; echo KEPT=unpublished >> $GPUDECK_OUTPUT"
    spec = environment(repository, {"name": "t", "inline": script, "publish": ["TEXT"]})
    job = launch(repository, survey(gpudeck_spec=spec), inventory=playbook.inventory(ungrouped=["node1", "node2"]))
    job.wait_for("[node1] t | early")
    assert not [event for event in job.events if event["event"] == "playbook_on_stats"]
    (playbook.home / "go").touch()

    assert job.wait() == "successful"
    assert list(job.artifacts) == ["gpudeck_result"]
    result = job.artifacts["gpudeck_result"]
    assert (result["environment"], result["ready"], verdicts(job, "node2")) == ("demo", True, ["succeeded new"])
    assert result["outputs"] == {"node1": {"TEXT": BRACES}, "node2": {"TEXT": BRACES}}
    assert "spec" not in result and "unpublished" not in job.everything

    use = {"debug": {"msg": "<{{ gpudeck_result.outputs[inventory_hostname].TEXT }}>"}}
    (playbook.folder / "next/project").mkdir(parents=True)
    (playbook.folder / "next/project/site.yml").write_text(
        json.dumps([{"hosts": "all", "gather_facts": False, "tasks": [use]}])
    )
    following = launch(playbook.folder / "next", job.artifacts)
    assert following.wait() == "successful" and f"<{BRACES}>" in following.output


@pytest.mark.long
def test_a_cancelled_job_is_followed_by_one_that_attaches(launch, playbook, own_project):
    script = f"echo start >> events; echo one; {HOLD}; echo two; echo end >> events"
    answers = survey(gpudeck_spec=environment(own_project, {"name": "t", "inline": script}))
    first = launch(own_project, answers)
    first.wait_for("t | one")
    assert first.cancel() == "canceled"
    second = launch(own_project, answers)
    second.wait_for("attached")
    (playbook.home / "go").touch()

    assert second.wait() == "successful"
    assert (shown(second.output, "t")[-1], verdicts(second)) == ("two", ["succeeded new"])
    assert (playbook.home / "events").read_text() == "start\nend\n"


@pytest.mark.long
def test_the_survey_gives_overrides_a_rerun_and_a_dry_run_and_status_publishes_too(launch, playbook, repository):
    overrides = "customTemplates:\n  - name: t\n    inline: echo '{{ x }}' >> events\n"
    assert launch(repository, survey(gpudeck_overrides=overrides)).wait() == "successful"
    job = launch(repository, survey(gpudeck_overrides=overrides, gpudeck_rerun="t\n", gpudeck_dry_run="enabled"))
    assert (job.wait(), verdicts(job)) == ("successful", ["wouldRun rerun"])
    assert (playbook.home / "events").read_text() == "{{ x }}\n"
    job = launch(repository, survey(gpudeck_overrides=overrides), "awx/status.yml")
    assert (job.wait(), job.artifacts["gpudeck_result"]["ready"]) == ("successful", True)


def test_validate_publishes_the_errors_of_a_file(launch, repository):
    spec = environment(repository, {"name": "t", "inline": "true", "phase": "later"})
    job = launch(repository, {"gpudeck_spec": spec}, "awx/validate.yml")
    assert job.wait() == "failed"
    result = job.artifacts["gpudeck_result"]
    assert result["ready"] is False and "phase" in result["errors"][0]


def test_a_run_without_hosts_publishes_why(launch, playbook, repository):
    job = launch(repository, survey(), inventory=playbook.inventory(workers=[], others=["node1"]))
    assert job.wait() == "failed"
    result = job.artifacts["gpudeck_result"]
    assert result["ready"] is False and "have no hosts" in result["errors"][0]


def test_a_credential_reaches_the_script_intact_and_no_event_of_a_failed_job(launch, playbook, repository):
    secret = "hunter2-{{ 6 * 7 }} \"double\" 'single' \\n {% oops\nsecond-hunter2-line"
    script = 'printf %s "$TOKEN" > token; echo "$TOKEN"; echo "LEAK=$PLAIN" >> $GPUDECK_OUTPUT'
    spec = environment(
        repository,
        {"name": "t", "inline": script, "secretEnv": {"TOKEN": "token", "PLAIN": "plain"}, "publish": ["LEAK"]},
        {"name": "bad", "inline": 'echo "$TOKEN" >&2; exit 3', "secretEnv": {"TOKEN": "token"}},
    )
    injected = credential(secrets=json.dumps({"token": secret, "plain": "hunter2-plain", "spare": "hunter2-spare"}))
    job = launch(repository, survey(gpudeck_spec=spec), injected=injected, verbosity=4)

    assert (job.wait(), verdicts(job)) == ("failed", ["succeeded new", "failed new"])
    assert (playbook.home / "token").read_text() == secret
    assert job.artifacts["gpudeck_result"]["outputs"] == {"node1": {"LEAK": "***"}}
    assert "t | ***" in job.output and "hunter2" not in job.everything


def test_a_run_that_loses_its_last_host_publishes_that(launch, playbook, repository):
    inventory = Path(playbook.inventory())
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        host = {"ansible_host": "127.0.0.1", "ansible_port": closed.getsockname()[1]}
        inventory.write_text(json.dumps({"all": {"hosts": {"node1": host, "node2": host}}}))
        job = launch(repository, survey(), inventory=inventory)
        assert job.wait() == "failed"
    result = job.artifacts["gpudeck_result"]
    assert (result["ready"], job.recap["dark"], job.recap["failures"]) == (False, {"node1": 1, "node2": 1}, {})
    assert [host["conditions"][0]["reason"] for host in result["hosts"].values()] == ["Unreachable"] * 2


def test_a_slice_stops_before_a_once_per_cluster_template_runs(launch, playbook, repository):
    spec = environment(repository, {"name": "t", "inline": "touch ran", "oncePerCluster": True})
    names = dict.fromkeys(("awx_job_template_name", "awx_workflow_job_name"), JOB_TEMPLATE["name"])
    job = launch(repository, {**survey(gpudeck_spec=spec), **names})
    assert job.wait() == "successful" and not (playbook.home / "ran").exists()
    assert verdicts(job) == ["notRun later"] and not job.artifacts["gpudeck_result"]["ready"]


@pytest.mark.long
def test_the_workflow_runs_each_template_once_and_in_order(playbook, repository):
    def template(name, phase, script=":", **fields):
        return {
            "name": name,
            "phase": phase,
            "inline": f"{script}; echo {name}$GPUDECK_OUT_X >> marks-$GPUDECK_HOST",
            **fields,
        }

    spec = environment(
        repository,
        template("always", "pre-install", run="always"),
        template("once", "post-runtime", "echo X=1 >> $GPUDECK_OUTPUT", oncePerCluster=True, run="always"),
        template("last", "post-install"),
    )
    inventory, workers = playbook.inventory(ungrouped=["node1", "node2"]), [local_worker(playbook.env)]
    workflow = Workflow(playbook.folder, repository, inventory, lambda: workers, {"gpudeck_spec": spec}, slices=2).run()
    assert {status for each in workflow.statuses.values() for status in each} == {"successful"}
    marks = [(playbook.home / f"marks-node{number}").read_text().split() for number in (1, 2)]
    assert marks == [["always", "once", "last1"], ["always", "last1"]]
    assert verdicts(workflow.jobs["later"][1], "node2")[-1] == "succeeded new"
    assert workflow.artifacts["gpudeck_result"]["ready"] and not workflow.artifacts["gpudeck_result"]["warnings"]


def test_status_publishes_why_it_could_not_start(launch, repository):
    job = launch(repository, {"gpudeck_spec": "absent.yaml"}, "awx/status.yml")
    assert job.wait() == "failed"
    assert "file not found" in job.artifacts["gpudeck_result"]["errors"][0]
