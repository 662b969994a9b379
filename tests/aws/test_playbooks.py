"""The playbooks themselves, with real `ansible-playbook`. No host is contacted here; the lab's tests do that."""

import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.aws.standin import troubles
from tests.aws.standin.account import CALLER, tags
from tests.aws.user import CENSUS_OF_HA, CENSUS_OF_ONE, HA, ONE_HOST, User, document
from tests.integration.conftest import Playbook

KUBERNETES = {"containerRuntime": {"install": True}, "kubernetes": {"install": True}}


class Controller:
    """One machine with Ansible, a folder that has only the Environment file, and someone's credentials."""

    def __init__(self, folder, account, credentials, spec):
        folder.mkdir()
        self.folder, self.playbook = folder, Playbook(folder)
        self.playbook.env.update(credentials)
        self.variables = {"gpudeck_spec": "env.yaml", "gpudeck_address_url": account.address_url(), "inventory": None}
        self.write(spec)

    def write(self, spec, name="demo"):
        spec = {**spec, "instance": {"region": "us-west-2", **spec.get("instance", {})}}
        (self.folder / "env.yaml").write_text(yaml.safe_dump(document(spec, name)))

    def __call__(self, name, *args, **variables):
        return self.playbook(f"gpudeck.provision.{name}", *args, **{**self.variables, **variables})

    def delete(self, *args, **variables):
        return self("delete", *args, gpudeck_delete_confirm="demo", **variables)

    def inventory(self):
        argv = [Path(sys.executable).with_name("ansible-inventory"), "-i", ".cache/inventory.yaml", "--list"]
        options = {"cwd": self.folder, "env": self.playbook.env, "stdin": subprocess.DEVNULL, "capture_output": True}
        return json.loads(subprocess.run(argv, check=True, **options).stdout)


@pytest.fixture
def credentials(account):
    return account.user("alice")


@pytest.fixture
def controller(tmp_path, account, credentials):
    return Controller(tmp_path / "first", account, credentials, ONE_HOST)


@pytest.mark.long
def test_a_cluster_is_planned_made_found_again_elsewhere_and_deleted(tmp_path, account, credentials, controller):
    spec = {**HA, **KUBERNETES, "customTemplates": [{"name": "a", "file": "a.sh", "env": {"TOKEN": "hush-hush"}}]}
    controller.write(spec)
    (controller.folder / "a.sh").write_text("true\n")
    plan = controller("create", "--check", gpudeck_strict=True)
    assert (plan.rc, account.changes, (controller.folder / ".cache").exists()) == (0, [], False)
    assert "would launch worker-0 in us-west-2a: g4dn.xlarge" in plan.output
    assert "make the load balancer" in [step["summary"] for step in plan.report["dryRun"]["clusterSteps"]]

    made = controller("create", "-vvv")
    assert (made.rc, made.changed, made.report["ready"], made.report["warnings"]) == (0, 1, True, [])
    assert account.census() == CENSUS_OF_HA
    assert "demo of user/alice, in us-west-2: running" in made.output
    assert "10.244.0.0/16 at every port" not in made.output and "192.168.0.0/16 at every port" in made.output
    first, *_, worker = account.instances()
    inventory = controller.inventory()
    assert (len(inventory["control_plane"]["hosts"]), inventory["workers"]["hosts"]) == (3, ["worker-0"])
    variables = inventory["_meta"]["hostvars"]["worker-0"]
    assert [variables[name] for name in ("ansible_host", "ansible_user", "gpudeck_node_address")] == [
        worker["PublicIpAddress"],
        "ubuntu",
        worker["PrivateIpAddress"],
    ]
    cache = controller.folder / ".cache/holodeck.yaml"
    status = yaml.safe_load(cache.read_text())["status"]
    assert {"name": "public-dns-name", "value": first["PublicDnsName"]} in status["properties"]
    assert [node["instanceId"] for node in status["cluster"]["nodes"]] == [
        each["InstanceId"] for each in account.instances()
    ]
    assert cache.stat().st_mode & 0o777 == 0o600
    written = made.output + "".join(path.read_text() for path in cache.parent.iterdir()) + json.dumps(made.report)
    for secret in (credentials["AWS_ACCESS_KEY_ID"], credentials["AWS_SECRET_ACCESS_KEY"], "hush-hush"):
        assert secret not in written

    elsewhere = Controller(tmp_path / "second", account, {**credentials, "AWS_REGION": "eu-north-1"}, spec)
    deleted = elsewhere.delete()  # which has no a.sh
    assert (deleted.rc, deleted.changed, account.contents()) == (0, 1, {})


@pytest.mark.long
def test_delete_needs_its_confirmation_honours_check_and_can_be_repeated(account, controller):
    controller("create")
    again = controller("create")
    assert (again.rc, again.changed) == (0, 0)
    account.calls.clear()
    unconfirmed = controller("delete", gpudeck_delete_confirm="another")
    assert (unconfirmed.rc, account.calls) == (2, [])
    assert "set gpudeck_delete_confirm to 'demo'" in unconfirmed.report["errors"][0]
    assert "would remove the VPC vpc-" in controller.delete("--check").output
    assert controller.delete(gpudeck_dry_run="enabled").rc == 0
    assert "nothing to delete" in controller.delete(gpudeck_owner="bob").output
    assert (account.changes, len(list((controller.folder / ".cache").iterdir()))) == ([], 2)
    assert controller.delete().changed == 1
    assert (account.contents(), list((controller.folder / ".cache").iterdir())) == ({}, [])
    again = controller.delete()
    assert (again.rc, again.changed) == (0, 0)


@pytest.mark.long
def test_a_killed_playbook_is_resumed_from_another_controller(tmp_path, account, credentials, controller):
    def kill_after_the_launch(call, proceed):
        answer = proceed(call)
        if call.name == "RunInstances":
            os.killpg(process.pid, signal.SIGKILL)
        return answer

    account.troubles = [kill_after_the_launch]
    argv = controller.playbook.command("gpudeck.provision.create", **controller.variables)
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    process = subprocess.Popen(
        argv, cwd=controller.folder, env=controller.playbook.env, start_new_session=True, **quiet
    )
    assert process.wait() == -signal.SIGKILL
    account.troubles = []
    assert Controller(tmp_path / "second", account, credentials, ONE_HOST)("create").rc == 0
    assert account.census() == CENSUS_OF_ONE


@pytest.mark.long
def test_a_sweep_takes_an_expired_run_and_a_failed_delete_fails_with_its_list(account, controller):
    assert controller("create", gpudeck_run_id=0, gpudeck_owner="team a", gpudeck_lifetime="1h30m").rc == 0
    (instance,) = account.instances()
    assert (tags(instance)["gpudeck:run-id"], tags(instance)["gpudeck:owner"]) == ("0", "team a")
    assert "0 expired" in controller("sweep", gpudeck_owner="team a").output
    tagged = [name for name, each in account.contents().items() if tags(each)]
    account.ec2.create_tags(Resources=tagged, Tags=[{"Key": "gpudeck:expires", "Value": "2020-01-01T00:00:00Z"}])
    account.troubles = [troubles.refusal("DeleteVpc", "UnauthorizedOperation")]
    failed = controller.delete(gpudeck_run_id="0", gpudeck_owner="team a")
    assert (failed.rc, failed.report["ready"], "not deleted" in failed.output) == (2, False, True)
    assert f"the VPC {instance['VpcId']}" in failed.report["errors"][0]
    account.troubles = []
    swept = controller("sweep", gpudeck_owner="team a")
    assert (swept.rc, account.contents()) == (0, {})
    assert "demo of team a, run 0: deleted" in swept.output


@pytest.mark.long
@pytest.mark.parametrize(
    ("spec", "variables", "words"),
    [
        ({"provider": "ssh"}, {}, "spec.provider: must be aws for this playbook"),
        ({"customTemplates": [{"name": "a", "inline": "if"}]}, {}, "spec.customTemplates[0].inline"),
        ({"customTemplates": [{"name": "a", "url": "https://127.0.0.1:1/a.sh"}]}, {}, "spec.customTemplates[0].url"),
        ({**HA, "kubernetes": {"install": True, "installer": "kind"}}, {}, "kind makes a cluster of one host"),
        ({"kubernetes": {"install": True, "network": {"podSubnet": "10.0.0.0/12"}}}, {}, "overlaps the machines'"),
        ({"instance": {"type": "g4dn.xlarge", "region": "us west"}}, {}, "AWS cannot be used"),
        ({}, {"gpudeck_lifetime": 2}, "gpudeck_lifetime is 2; it must be a duration"),
        ({}, {"gpudeck_run_id": "a*"}, "gpudeck_run_id becomes a tag"),
        (
            {},
            {"gpudeck_address_url": "http://me:pw@127.0.0.1:1/"},
            "looked up at http://127.0.0.1:1/ (ConnectionError)",
        ),
    ],
)
def test_what_would_fail_later_is_refused_before_any_change(account, controller, spec, variables, words):
    controller.write({**ONE_HOST, **spec})
    run = controller("create", **variables)
    assert (run.rc, account.changes) == (2, [])
    assert words in run.report["errors"][0]


@pytest.mark.long
def test_with_ranges_a_failed_look_up_is_a_warning_and_braces_stay_text(account, controller):
    key = controller.folder / "a {{ 1 + 1 }} key"
    key.touch()
    instance = {"type": "g4dn.xlarge", "ingressIpRanges": ["192.0.2.0/24"]}
    controller.write({"instance": instance, "auth": {"keyName": "ci", "privateKey": key.name}})
    run = controller("create", gpudeck_address_url=account.address_url("<html>"))
    assert run.rc == 0 and "its answer is no IPv4 address" in run.report["warnings"][0]
    assert "192.0.2.0/24 at port 22" in run.output and CALLER not in run.output
    show = {"hosts": "all", "gather_facts": False, "tasks": [{"debug": {"var": "ansible_ssh_private_key_file"}}]}
    assert str(key) in controller.playbook([show], inventory=".cache/inventory.yaml").output


@pytest.mark.long
def test_holodecks_own_cache_is_not_replaced(account, controller):
    cache = controller.folder / ".cache/holodeck.yaml"
    cache.parent.mkdir()
    cache.write_text("status: theirs\n")
    run = controller("create")
    assert (run.rc, account.calls) == (2, []) and "was not written by create" in run.report["errors"][0]
    assert controller.delete().rc == 0
    assert cache.read_text() == "status: theirs\n"


@pytest.mark.long
def test_an_error_that_quotes_the_request_shows_no_credential(tmp_path, account):
    credentials = account.session_of_role("ci", "job")
    secrets = [credentials[f"AWS_{name}"] for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN")]
    account.troubles = [troubles.refusal("GetCallerIdentity", "SignatureDoesNotMatch", shlex.join(secrets))]
    run = Controller(tmp_path / "ci", account, credentials, ONE_HOST)("create", "-vvv")
    assert "SignatureDoesNotMatch: (hidden) (hidden) (hidden)" in run.report["errors"][0]
    assert not [secret for secret in secrets if secret in run.output]


@pytest.mark.long
def test_without_boto3_or_credentials_the_message_says_what_to_do(tmp_path, account, controller):
    (tmp_path / "boto3.py").write_text("raise ImportError\n")
    without_boto3 = {"PYTHONPATH": str(tmp_path)}
    assert "pip install boto3" in controller("create", env=without_boto3).report["errors"][0]
    assert controller("validate", env=without_boto3, gpudeck_strict=True).rc == 0
    nobody = {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}
    assert "There are no credentials for AWS" in controller("site", env=nobody).report["errors"][0]


@pytest.mark.long
def test_the_other_playbooks_make_no_machine_and_with_an_inventory_ask_nothing(
    account, credentials, controller, no_pauses
):
    controller.write({**ONE_HOST, "customTemplates": [{"name": "a", "inline": "true"}]})
    User(account, "bob").create()
    account.calls.clear()
    run = controller("site")
    assert (run.rc, account.changes) == (2, [])
    assert "demo of user/alice has no machines in us-west-2" in run.report["errors"][0]

    account.calls.clear()
    run = controller("site", inventory=True)
    assert (run.rc, list(run.report["hosts"]), account.calls) == (0, ["node1"], [])
    assert "the cloud fields are unused" in run.report["warnings"][0]
    assert controller("site", inventory=True, gpudeck_strict=True).rc == 2


@pytest.mark.long
def test_a_forgotten_run_id_is_warned_of_and_another_environments_inventory_is_refused(controller):
    assert controller("create", gpudeck_run_id="7").rc == 0
    by_tags, by_file = controller.delete().report["warnings"]
    assert "demo of user/alice, run 7 is still there" in by_tags and "alice, run 7, in " in by_file
    controller.write(ONE_HOST, "other")
    refused = controller("site", "-i", ".cache/inventory.yaml")
    assert refused.rc and "written this inventory for demo" in refused.report["errors"][0]
