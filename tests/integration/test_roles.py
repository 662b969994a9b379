"""The roles in a user's play, with the keywords that Ansible allows on them. Nothing here installs a component."""

import json
import sys

import pytest

ROLE = "gpudeck.provision.runtime"
WAYS = ["roles", "import_role", "include_role"]


def variables(name, role="runtime", **fields):
    """A role's variables for one template, which adds its name and its host's role to `ran`."""
    template = {"name": name, "phase": f"post-{role}", "inline": f'echo "{name} $GPUDECK_NODE_ROLE" >> ran', **fields}
    return {f"{role}_spec": {"install": False}, f"{role}_templates": [template]}


def use(way, given, role=ROLE, **keywords):
    """An entry of `roles`, with role parameters, or a task."""
    if way == "roles":
        return {"role": role, **given, **keywords}
    if way == "import_role":
        return {way: {"name": role}, "vars": given, **keywords}
    # An include's keywords hold for itself alone, and those under `apply` for the role's tasks.
    applied = {word: value for word, value in keywords.items() if word != "when"}
    own = {word: value for word, value in keywords.items() if word in ("when", "tags")}
    return {way: {"name": role, "apply": applied}, "vars": given, **own}


def play(way, *uses):
    return [{"hosts": "all", "gather_facts": False, "roles" if way == "roles" else "tasks": list(uses)}]


def ran(playbook):
    """The lines that the templates have written since the last call."""
    path = playbook.home / "ran"
    lines = path.read_text().splitlines() if path.exists() else []
    path.unlink(missing_ok=True)
    return lines


@pytest.mark.parametrize("way", WAYS)
def test_each_use_of_a_role_has_its_own_variables_condition_and_check_mode(playbook, way):
    uses = [
        use(way, variables("first")),
        use(way, variables("never"), when=False),
        use(way, variables("checked"), check_mode=True),
        use(way, variables("second", "toolkit"), "gpudeck.provision.toolkit"),
        use(way, {}, "gpudeck.provision.kernel"),
        use(way, variables("third"), when="'workers' in group_names"),  # which is not the play's first host
    ]
    run = playbook(play(way, *uses), inventory=playbook.inventory(control_plane=["cp1"], workers=["w1"]))
    assert run.rc == 0 and "[cp1, w1] would run checked (post-runtime)" in run.output
    lines = ran(playbook)
    assert [line.split()[0] for line in lines] == ["first", "first", "second", "second", "third"]
    assert lines[-1] == "third worker"


@pytest.mark.parametrize("way", WAYS)
def test_tags_choose_among_the_roles(playbook, way):
    plays = play(way, *(use(way, variables(name, run="always"), tags=[name]) for name in ("a", "b")))
    assert playbook(plays, "--tags=a").rc == 0 and ran(playbook) == ["a control-plane"]
    assert playbook(plays, "--skip-tags=a").rc == 0 and ran(playbook) == ["b control-plane"]


@pytest.mark.parametrize("way", WAYS)
def test_become_holds_for_every_call_of_that_use_and_for_no_other(playbook, way):
    sudo, log = playbook.folder / "sudo", playbook.folder / "became"
    sudo.write_text(f'#!/bin/sh\necho >> {log}\nwhile [ "$1" != /bin/sh ]; do shift; done\nexec "$@"\n')
    sudo.chmod(0o755)
    host = {
        "ansible_connection": "local",
        "ansible_python_interpreter": sys.executable,
        "ansible_become_exe": str(sudo),
    }
    (playbook.folder / "hosts.json").write_text(json.dumps({"all": {"hosts": {"node1": host}}}))
    # A oncePerCluster template makes the role probe the host too.
    uses = [
        use(way, variables("root", oncePerCluster=True), become=True),
        {"role": "mark"},
        use(way, variables("user")),
    ]
    (playbook.folder / "roles/mark/tasks").mkdir(parents=True)
    (playbook.folder / "roles/mark/tasks/main.yml").write_text("- debug: {msg: between the two}")
    if way != "roles":
        uses[1] = {"import_role": {"name": "mark"}}
    options = {"inventory": str(playbook.folder / "hosts.json"), "gpudeck_state_dir": playbook.state}
    run = playbook(play(way, *uses), "-vvv", env={"ANSIBLE_BECOME_ALLOW_SAME_USER": "1"}, **options)
    assert run.rc == 0 and ran(playbook) == ["root control-plane", "user control-plane"]
    calls = run.output.partition("between the two")[0].count("Using module file")
    assert len(log.read_text().splitlines()) == calls > 1


def test_a_role_finds_scripts_in_the_users_role_that_includes_it(playbook):
    mine = playbook.folder / "roles/mine"
    (mine / "tasks").mkdir(parents=True)
    (mine / "script.sh").write_text("echo found >> ran\n")
    template = {"name": "script", "phase": "post-runtime", "file": "script.sh"}
    given = {"runtime_spec": {"install": False}, "runtime_templates": [template]}
    (mine / "tasks/main.yml").write_text(json.dumps([use("include_role", given)]))
    assert playbook(play("roles", "mine")).rc == 0 and ran(playbook) == ["found"]


def test_a_role_names_the_templates_that_it_leaves_out_and_strict_still_passes(playbook):
    given = variables("own")
    given["runtime_templates"] += [
        {"name": phase, "phase": phase, "inline": "echo left >> ran"} for phase in ("pre-install", "post-toolkit")
    ]
    run = playbook(play("roles", use("roles", given)), gpudeck_strict=True)
    assert run.rc == 0 and ran(playbook) == ["own control-plane"]
    assert "runs only templates with `phase: post-runtime`, so it leaves out pre-install, post-toolkit." in run.text


def test_ansible_leaves_the_fields_of_a_role_to_our_reader(playbook):
    (playbook.folder / "beside.sh").write_text('echo "$N" >> ran')
    template = {"Name": 1, "PHASE": "post-runtime", "file": "beside.sh", "env": {"N": "007"}, "timeout": "30"}
    given = {"runtime_spec": {"Install": "no", "version": "1.70", "colour": "red"}, "runtime_templates": [template]}
    run = playbook(play("roles", use("roles", given)))
    assert run.rc == 0 and ran(playbook) == ["007"]
    assert "runtime_spec.colour: unknown field, ignored" in " ".join(run.output.split())

    run = playbook(play("roles", use("roles", {"runtime_spec": {"install": False, "name": "dokcer"}})))
    assert run.rc != 0 and "runtime_spec.name: must be one of" in run.output and "did you mean docker?" in run.output
