"""`site`, `validate` and the roles on local hosts. Nothing here installs a component."""

import json

import pytest

from tests.integration.conftest import ROOT

SITE = ROOT / "site.yml"
PHASES = ["pre-install", "post-runtime", "post-toolkit", "post-kubernetes", "post-install"]
BAD = """\
apiVersion: holodeck.nvidia.com/v1alpha1
kind: Environment
metadata: {name: bad}
spec:
  containerRuntime:
    extraConfig: "a = "
  customTemplates:
    - name: first
      inline: touch ran
    - name: second
      phase: post-driver
      file: missing.sh
      chekcsum: none
"""


def spec(playbook, *templates, **blocks):
    path = playbook.folder / "env.yaml"
    document = {"apiVersion": "holodeck.nvidia.com/v1alpha1", "kind": "Environment", "metadata": {"name": "demo"}}
    path.write_text(json.dumps({**document, "spec": {"customTemplates": templates, **blocks}}, indent=1))
    return path


def logging(name, **fields):
    """A template that adds its name and its host's role to `ran`, which all local hosts share."""
    return {"name": name, "inline": f'echo "{name} $GPUDECK_NODE_ROLE $GPUDECK_OUT_WORD" >> ran', **fields}


def ran(playbook):
    path = playbook.home / "ran"
    return [line.strip() for line in path.read_text().splitlines()] if path.exists() else []


def statuses(run, host="node1"):
    return [row["status"] for row in run.report["hosts"][host]["templates"]]


def test_without_spec_or_inventory_the_example_runs_on_localhost(playbook):
    run = playbook(SITE, inventory=None, gpudeck_state_dir=playbook.state)
    assert run.rc == 0 and "WARNING]: A duplicate" not in run.output
    rows = run.report["hosts"]["localhost"]["templates"]
    assert [(row["phase"], row["status"]) for row in rows] == [(phase, "succeeded") for phase in PHASES]
    assert "localhost yes 5 succeeded" in run.text


def test_phases_run_in_order_in_one_call_and_are_skipped_the_next_time(playbook):
    path = spec(playbook, *(logging(phase, phase=phase) for phase in reversed(PHASES)))
    first = playbook(SITE, "-vvv", gpudeck_spec=path)
    assert ran(playbook) == [f"{phase} control-plane" for phase in PHASES]
    assert first.output.count("Using module file") == 1
    second = playbook(SITE, gpudeck_spec=path)
    assert (second.rc, second.changed, statuses(second)) == (0, 0, ["skipped"] * 5)
    third = playbook(SITE, gpudeck_spec=path, gpudeck_rerun="post-runtime, post-install")
    assert statuses(third) == ["skipped", "succeeded", "skipped", "skipped", "succeeded"]


def test_the_report_of_a_failure_holds_no_script_env_or_secret(playbook):
    failing = {
        "name": "{{ 6*7 }}",
        "inline": 'echo "A=1" >> $GPUDECK_OUTPUT; echo "$V $S"; false # the-script',
        "env": {"V": "the-value"},
        "secretEnv": {"S": "token"},
    }
    path = spec(playbook, failing, logging("later"))
    run = playbook(SITE, "-vvvv", gpudeck_spec=path, gpudeck_secrets={"token": "the-secret"})
    assert run.rc == 2 and run.report["ready"] is False
    assert statuses(run) == ["failed", "notRun"]
    assert "'{{ 6*7 }}' failed" in run.report["hosts"]["node1"]["conditions"][0]["message"]
    assert not [text for text in ("the-script", "the-value", "the-secret") if text in json.dumps(run.report)]
    assert "the-secret" not in run.output and "the-script" not in run.output


@pytest.mark.parametrize("name", [SITE, "gpudeck.provision.validate"])
def test_bad_input_gets_every_error_and_touches_no_host(playbook, name):
    (playbook.folder / "bad.yaml").write_text(BAD)
    run = playbook(name, gpudeck_spec="bad.yaml")
    assert run.rc == 2 and "Traceback" not in run.output
    assert [line.split(": ")[:2] for line in run.report["errors"]] == [
        ["bad.yaml:6", "spec.containerRuntime.extraConfig"],
        ["bad.yaml:11", "spec.customTemplates[1].phase"],
        ["bad.yaml:12", "spec.customTemplates[1].file"],
        ["bad.yaml:13", "spec.customTemplates[1].chekcsum"],
    ]
    assert not playbook.state.exists() and not ran(playbook)


@pytest.mark.parametrize(("value", "cause"), [("{{ absent }}", "'absent' is undefined"), ("hunter{#2", "!unsafe")])
def test_a_secret_that_cannot_be_templated_is_named_and_not_shown(playbook, value, cause):
    run = playbook(SITE, gpudeck_spec=spec(playbook, logging("first")), gpudeck_secrets={"token": value})
    assert run.rc == 2 and run.report["ready"] is False and "hunter" not in run.output
    assert run.report["errors"][0].startswith("gpudeck_secrets.token: ") and cause in run.report["errors"][0]


def test_a_secret_that_looks_like_json_stays_text(playbook):
    path = spec(playbook, {"name": "key", "inline": 'printf %s "$KEY" > ran', "secretEnv": {"KEY": "key"}})
    assert playbook(SITE, gpudeck_spec=path, gpudeck_secrets={"key": "{{ vault }}"}, vault='{"a":  1}').rc == 0
    assert ran(playbook) == ['{"a":  1}']


@pytest.mark.long
def test_once_per_cluster_runs_again_when_an_output_that_it_inherits_changes(playbook):
    first = {"name": "first", "inline": "echo WORD=$W >> $GPUDECK_OUTPUT"}
    posix = {"name": "posix", "inline": "#!/bin/bash --posix\nholodeck_log INFO a b"}
    for word in ("one", "two"):
        path = spec(playbook, {**first, "env": {"W": word}}, logging("once", oncePerCluster=True), posix)
        assert playbook(SITE, gpudeck_spec=path).rc == 0
    assert ran(playbook) == ["once control-plane one", "once control-plane two"]


def test_validate_needs_no_host_and_downloads_nothing(playbook):
    remote = {"name": "remote", "url": "https://user:pw@127.0.0.1:1/x.sh?token=t", "secretEnv": {"S": "absent"}}
    path = spec(playbook, remote, provider="vsphere", nvidiaDriver={"install": True}, kubernetes={"Version": "1.30"})
    run = playbook("gpudeck.provision.validate", inventory=None, gpudeck_spec=path)
    assert (run.rc, run.report["ready"], run.report["hosts"], len(run.report["warnings"])) == (0, True, {}, 1)
    assert run.report["spec"]["kubernetes"]["release"]["version"] == "1.30"
    assert run.report["spec"]["customTemplates"][0]["url"] == "https://127.0.0.1:1/x.sh"
    assert playbook("gpudeck.provision.validate", inventory=None, gpudeck_spec=path, gpudeck_strict=True).rc == 2


def test_a_missing_type_and_a_script_called_a_manifest_are_refused_before_any_change(playbook):
    path = spec(
        playbook, logging("first", phase="pre-install"), logging("objects", format="manifest"), type={"name": "gpu"}
    )
    run = playbook(SITE, gpudeck_spec=path)
    fields = [line.split(": ")[1] for line in run.report["errors"]]
    assert fields == ["spec.customTemplates[1].inline", "spec.type.name"]
    assert run.rc == 2 and not playbook.state.exists()


@pytest.mark.parametrize(
    ("groups", "cluster", "words"),
    [
        ({"ungrouped": ["a", "b"]}, {}, "Put them in the groups control_plane and workers"),
        ({"workers": ["a"]}, {}, "control_plane is empty"),
        ({"control_plane": ["a"]}, {"workers": {"count": 2}}, "is 2, but the inventory's workers has 0"),
        ({"control_plane": ["a", "b", "c"]}, {}, "several control planes need one address"),
    ],
)
def test_an_inventory_that_does_not_fit_is_refused(playbook, groups, cluster, words):
    # Were the refusal missing, the invalid interpreter would still keep this machine from being provisioned.
    path = spec(playbook, kubernetes={"install": True}, cluster=cluster)
    hosts = playbook.inventory(**groups)
    run = playbook(SITE, "--limit=a", inventory=hosts, gpudeck_spec=path, ansible_python_interpreter="/bin/false")
    assert run.rc == 2 and words in run.report["errors"][0]


@pytest.mark.long
def test_a_run_without_hosts_or_spec_is_never_green(playbook):
    path = spec(playbook, logging("first"))
    bystander = playbook.inventory(control_plane=["cp1"], others=["bystander"])
    for words, args, variables in [
        ("There are no hosts", [], {"inventory": None, "gpudeck_spec": path}),
        ("is not an inventory", [], {"inventory": str(path)}),
        ("--limit leaves none", ["--limit=bystander"], {"inventory": bystander, "gpudeck_spec": path}),
        ("gpudeck_spec is not set", [], {"inventory": bystander}),
        ("gpudeck_spec is not set", [], {"inventory": None, "gpudeck_overrides": {"customTemplates": [logging("x")]}}),
    ]:
        run = playbook(SITE, *args, **variables)
        assert run.rc == 2 and words in run.report["errors"][0]
    assert not ran(playbook)


def test_an_unreachable_lone_host_still_gets_a_report(playbook):
    path = spec(playbook, logging("first"), provider="ssh", instance={"hostUrl": "127.0.0.1:1"})
    run = playbook(SITE, inventory=None, gpudeck_spec=path)
    host = run.report["hosts"]["127.0.0.1"]
    assert (run.rc, host["conditions"][0]["reason"], statuses(run, "127.0.0.1")) == (4, "Unreachable", ["notRun"])


@pytest.mark.long
def test_the_summary_says_why_sudo_has_failed(playbook):
    sudo = playbook.folder / "sudo"
    sudo.write_text("#!/bin/sh\necho 'sudo: a password is required' >&2\nexit 1\n")
    sudo.chmod(0o755)
    become = {"ansible_become": True, "ansible_become_exe": sudo}
    same_user = {"ANSIBLE_BECOME_ALLOW_SAME_USER": "1"}
    run = playbook(SITE, env=same_user, gpudeck_spec=spec(playbook, logging("first")), **become)
    assert run.rc and "sudo: a password is required" in run.report["hosts"]["node1"]["conditions"][0]["message"]


@pytest.mark.long
def test_once_per_cluster_with_one_fork_and_under_limit(playbook):
    once = {
        "name": "once",
        "oncePerCluster": True,
        "publish": ["WORD"],
        "inline": "echo once >> ran; echo WORD=hello >> $GPUDECK_OUTPUT",
    }
    path = spec(playbook, logging("before"), once, logging("after"))
    hosts = playbook.inventory(workers=["w1", "w2"], control_plane=["cp1", "cp2"], others=["bystander"])
    run = playbook(SITE, "--forks=1", "--limit=w1,cp2", inventory=hosts, gpudeck_spec=path)
    assert ran(playbook) == [
        "before control-plane",
        "before worker",
        "once",
        "after control-plane hello",
        "after worker hello",
    ]
    assert run.report["hosts"]["w1"]["templates"][1]["outputs"] == {"WORD": "hello"}

    # Only the copy that the first run left on w2, outside its limit, can tell cp1.
    for name in ("cp1", "cp2", "w1"):
        (playbook.state / name).rename(playbook.folder / name)
    (playbook.home / "ran").unlink()
    assert playbook(SITE, "--limit=cp1", inventory=hosts, gpudeck_spec=path).rc == 0
    assert ran(playbook) == ["before control-plane", "after control-plane hello"]
    again = playbook(SITE, "--limit=cp1", "-vvv", inventory=hosts, gpudeck_spec=path)
    assert (again.changed, again.output.count("Using module file")) == (0, 2)  # cp1, and cp2, which may run it
    assert not (playbook.state / "bystander").exists()


@pytest.mark.parametrize(("tolerated", "later"), [(False, "notRun"), (True, "succeeded")])
@pytest.mark.long
def test_a_failed_once_per_cluster_template_stops_every_host_unless_tolerated(playbook, tolerated, later):
    once = {"name": "once", "oncePerCluster": True, "inline": "false", "continueOnError": tolerated}
    hosts = playbook.inventory(control_plane=["cp1", "cp2"], workers=["w1"])
    run = playbook(SITE, "--forks=1", inventory=hosts, gpudeck_spec=spec(playbook, once, logging("after")))
    others = ["skipped" if tolerated else "notRun", later]
    assert [statuses(run, name) for name in run.report["hosts"]] == [["failed", later], others, others]
    assert (run.rc == 0) is tolerated


def test_one_hosts_failure_does_not_stop_the_others(playbook):
    picky = {"name": "picky", "inline": "test $GPUDECK_NODE_ROLE = worker"}
    hosts = playbook.inventory(control_plane=["cp1"], workers=["w1"])
    run = playbook(SITE, inventory=hosts, gpudeck_spec=spec(playbook, picky, logging("after")))
    assert (run.rc, ran(playbook), statuses(run, "cp1")) == (2, ["after worker"], ["failed", "notRun"])


@pytest.mark.long
def test_reset_clears_the_templates_records(playbook):
    path = spec(playbook, logging("first", run="once"))
    playbook(SITE, gpudeck_spec=path)
    assert playbook("gpudeck.provision.reset", "--check", gpudeck_spec=path, gpudeck_reset_confirm="demo").rc == 0
    assert statuses(playbook(SITE, gpudeck_spec=path)) == ["skipped"]
    assert playbook("gpudeck.provision.reset", gpudeck_spec=path, gpudeck_reset_confirm="demo").rc == 0
    assert statuses(playbook(SITE, gpudeck_spec=path)) == ["succeeded"]


@pytest.mark.long
def test_roles_end_with_their_phases_templates_also_without_install(playbook):
    templates = [logging(phase, phase=phase) for phase in PHASES]
    templates[1]["inline"] += "; echo WORD=on >> $GPUDECK_OUTPUT"
    templates[1]["oncePerCluster"] = True  # so that the second run learns from the probe alone that it is done
    roles = [
        {
            "role": f"gpudeck.provision.{role}",
            "vars": {f"{role}_spec": {"install": False}, f"{role}_templates": templates},
        }
        for role in ("runtime", "toolkit", "kubernetes")
    ]
    play = [{"hosts": "all", "gather_facts": False, "roles": roles}]
    assert playbook(play).rc == 0
    assert ran(playbook) == [
        "post-runtime control-plane",
        "post-toolkit control-plane on",
        "post-kubernetes control-plane on",
    ]
    assert playbook(play).changed == 0


def test_hosts_with_different_specs_in_one_play_are_refused(playbook):
    templates = [{"name": "{{ inventory_hostname }}", "phase": "post-runtime", "inline": "true"}]
    variables = {"runtime_spec": {"install": False}, "runtime_templates": templates}
    play = [{"hosts": "all", "gather_facts": False, "vars": variables, "roles": ["gpudeck.provision.runtime"]}]
    run = playbook(play, inventory=playbook.inventory(ungrouped=["a", "b"]))
    assert run.rc == 2 and "Give each spec a play of its own" in run.text
