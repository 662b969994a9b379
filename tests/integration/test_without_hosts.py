"""`validate` and `bundle` read an inventory's variables, and need none of its hosts."""

import json

import pytest

from tests.integration.test_site import logging, spec


@pytest.mark.parametrize("name", ["validate", "bundle"])
def test_a_host_that_could_not_be_connected_to_still_gives_the_variables(playbook, name):
    variables = {
        "ansible_host": "{{ not_known_yet }}",
        "ansible_become_password": "{{ in_a_closed_vault }}",
        "ansible_connection": "not.installed.here",
        "gpudeck_spec": str(spec(playbook, logging("a"))),
    }
    (inventory := playbook.folder / "far.json").write_text(json.dumps({"workers": {"hosts": {"w1": variables}}}))
    run = playbook(f"gpudeck.provision.{name}", inventory=str(inventory), gpudeck_bundle=playbook.folder / "bundle")
    assert (run.rc, run.report["spec"]["customTemplates"][0]["name"]) == (0, "a")


def test_a_bundle_needs_no_secret_of_a_script_and_says_where_it_is(playbook):
    path, folder = spec(playbook, {**logging("a"), "secretEnv": {"TOKEN": "token"}}), playbook.folder / "bundle"
    run = playbook("gpudeck.provision.bundle", gpudeck_spec=path, gpudeck_bundle=folder)
    assert run.rc == 0 and f"demo: bundled in {folder}" in run.output
