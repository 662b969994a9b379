"""The CRDs and the record, against a real API server and etcd on loopback. No host is booted."""

import json
import re

import pytest
import yaml

from plugins.module_utils._calls.environment_record import record
from plugins.module_utils._contract.errors import ProvisionError
from plugins.plugin_utils._components.environment import load_environment
from plugins.plugin_utils._report.recorded_form import NAME, OMITTED, object_name, record_request
from plugins.plugin_utils._spec.public import public_spec
from tests.lab.api_server import VERSION
from tests.lab.settings import REPOSITORY

CRDS = REPOSITORY / "schemas/crds"
DIGEST = "sha256:" + "aB" * 32
RICH = {
    "provider": "ssh",
    "instance": {"hostUrl": "node.example:2222"},
    "auth": {"username": "ops", "sshConfig": {"knownHostsPolicy": "off", "connectTimeout": "1m30µs"}},
    "cluster": {
        "controlPlane": {"count": 3, "labels": {"example.com/tier": ""}},
        "highAvailability": {"enabled": True, "virtualAddress": "192.0.2.10"},
    },
    "kernel": {"version": "6.8.0-45"},
    "nvidiaDriver": {"install": True, "source": "runfile", "runfile": {"url": "https://example.com/d.run?k=hush"}},
    "containerRuntime": {"install": True, "version": "1.7", "extraConfig": 'root = "/hush"'},
    "nvidiaContainerToolkit": {"source": "git", "git": {"repo": "https://me:hush@example.com/t.git", "ref": "v1"}},
    "kubernetes": {
        "install": True,
        "recordEnvironment": True,
        "network": {"podSubnet": "10.200.0.0/16"},
        "k8sFeatureGates": ["ImageVolume=true"],
        "kubeAdmPatches": ["{kind: ClusterConfiguration, clusterName: hush}"],
    },
    "mirrors": {"docker": {"url": "http://me:hush@mirror.example/docker"}},
    "proxy": {"https": "http://me:hush@proxy.example:3128", "noProxy": [".example.com", "[::1]"]},
    "checksums": {"https://example.com/kubeadm?k=hush": DIGEST},
    "customTemplates": [
        {"name": "a {{ b }} ü", "inline": "echo hush", "env": {"TOKEN": "hush"}, "secretEnv": {"KEY": "key"}},
        {"name": "fetched", "url": "HTTPS://me:hush@example.com/100%/a b.sh?k=hush", "checksum": DIGEST},
        {"name": "objects", "format": "manifest", "inline": "{apiVersion: v1, kind: Secret, metadata: {name: hush}}"},
        {
            "name": "chart",
            "helm": {"chart": "oci://example.com/a", "values": {"b": "hush"}},
            "authorizationSecret": "k",
        },
    ],
}


@pytest.fixture(scope="module")
def create(kubectl):
    """The object that the server makes of a spec, once it has both CRDs."""
    kubectl.run("apply", "--server-side", "--field-manager=gpudeck", "-f", str(CRDS))
    kubectl.run("wait", "--for=condition=Established", "-f", str(CRDS))

    def create(spec, kind="Environment", name="trial"):
        document = {"apiVersion": "provision.gpudeck/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}
        path = f"/apis/provision.gpudeck/v1alpha1/{kind.lower()}s?fieldValidation=Strict"
        return json.loads(kubectl.run("create", "--raw", path, "-f", "-", stdin=json.dumps(document)))

    return create


def normalised(spec):
    document = {"apiVersion": "provision.gpudeck/v1alpha1", "kind": "Environment", "spec": spec}
    return public_spec(load_environment(document).spec)


def request_for(name, spec, inventory=("cp1",), **reasons):
    hosts = {
        host: {
            "components": {"runtime": {"version": "2.1.0"}},
            "conditions": [{"type": "Ready", "status": str(reason == "Provisioned"), "reason": reason}],
        }
        for host, reason in reasons.items()
    }
    return record_request({"environment": name, "spec": spec, "hosts": hosts}, list(inventory))


def stored(kubectl, name):
    return kubectl.get(f"/apis/provision.gpudeck/v1alpha1/environments/{object_name(name)}")


def table(kubectl, *what):
    head, row = (re.split(r"\s{3,}", line) for line in kubectl.run("get", *what).splitlines())
    return head, row


def test_a_rich_environment_is_recorded_with_its_crd_and_only_once(kubectl):
    request = request_for("<Rich> one", normalised(RICH), cp1="Provisioned")
    assert len(record(request, kubectl)["changes"]) == 2
    found = stored(kubectl, "<Rich> one")
    assert found["spec"] == request["object"]["spec"]
    assert found["metadata"]["annotations"][NAME] == "<Rich> one"
    assert found["status"]["hosts"][0]["components"] == {"runtime": "2.1.0"}
    assert "hush" not in json.dumps(found)
    assert record(request, kubectl) == {"changes": []}
    assert stored(kubectl, "<Rich> one") == found


def test_the_server_fills_in_the_readers_defaults(create):
    spec = {"customTemplates": [{"name": "a", "inline": "true"}]}
    filled = create(spec, name="defaults")["spec"]
    assert (filled["customTemplates"][0]["phase"], filled["customTemplates"][0]["timeout"]) == ("post-install", 600)
    filled["customTemplates"][0]["inline"] = "(hidden)"
    assert filled == normalised(spec)


def test_a_types_defaults_stay_partial(create, kubectl):
    defaults = {"nvidiaDriver": {"source": "git"}, "kubernetes": {}}
    spec = {"extend": {"with": [{"name": "base"}]}, "defaults": defaults, "initializers": [{"name": "a", "file": "a"}]}
    filled = create(spec, "EnvironmentType", "gpu")["spec"]
    assert filled["defaults"] == defaults
    assert filled["initializers"][0]["timeout"] == 600
    head, row = table(kubectl, "environmenttypes", "gpu")
    assert dict(zip(head, row))["EXTENDS"] == "base"
    assert create({"type": {"name": "gpu"}, "nvidiaDriver": {"source": "git"}}, name="typed")["spec"]["type"]
    with pytest.raises(ProvisionError, match="are reserved"):
        create({}, "EnvironmentType", "system")


@pytest.mark.parametrize(
    ("template", "words"),
    [
        ({"url": "http://example.com/a.sh"}, r"\[0\].url in body should match"),
        ({"file": "a", "phase": "post-driver"}, 'phase: Unsupported value: "post-driver"'),
        ({"file": "a", "timeout": -1}, "timeout in body should be greater"),
        ({}, "exactly one of"),
        ({"file": "a", "inline": "b"}, "exactly one of"),
        ({"file": "a", "authorizationSecret": "key"}, "only for a url"),
        ({"file": "a", "format": "manifest", "phase": "pre-install"}, "a manifest's phase"),
    ],
)
def test_a_bad_template_is_refused_in_both_kinds(create, template, words):
    for kind, field in (("Environment", "customTemplates"), ("EnvironmentType", "initializers")):
        with pytest.raises(ProvisionError, match=words):
            create({field: [{"name": "a", **template}]}, kind)


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"kubernetes": {"source": "git"}}, "needs git.ref"),
        ({"cluster": {"highAvailability": {"etcdTopology": "external"}}}, "use stacked"),
        ({"cluster": {"highAvailability": {"enabled": True}, "controlPlane": {"count": 1}}}, "at least 3"),
    ],
)
def test_rules_between_fields_hold(create, spec, words):
    with pytest.raises(ProvisionError, match=words):
        create(spec)


def test_the_columns_show_a_limited_run_with_the_other_hosts_entries(kubectl):
    spec, inventory = normalised({}), ["cp1", "w1"]
    record(request_for("pair", spec, inventory, cp1="Provisioned", w1="Provisioned"), kubectl)
    kubectl.run("annotate", "environment", "pair", "owner=me")
    typed = {**spec, "type": {"name": "gpu"}}
    assert record(request_for("pair", typed, inventory, w1="Failed"), kubectl)["changes"]
    head, row = table(kubectl, "environments", "pair", "-o", "wide")
    columns = yaml.safe_load((REPOSITORY / "views/environment.yaml").read_text())["columns"]
    assert head == [column["name"].upper() for column in columns]
    assert {"READY": "False", "NODES": "2", "READY NODES": "1", "KUBERNETES": VERSION}.items() < dict(
        zip(head, row)
    ).items()
    assert "Not ready: w1 (Failed)." in row
    assert "MESSAGE" not in table(kubectl, "environments", "pair")[0]
    assert stored(kubectl, "pair")["metadata"]["annotations"]["owner"] == "me"


def test_the_largest_environment_fits_into_etcd(kubectl):
    spec = normalised({"customTemplates": [{"name": "a", "inline": "true", "env": {"MODE": "x"}}]})
    spec["customTemplates"] = [{**spec["customTemplates"][0], "name": f"step {n} <&>"} for n in range(5000)]
    record(request_for("large", spec, cp1="Provisioned"), kubectl)
    found = stored(kubectl, "large")
    assert len(found["spec"]["customTemplates"]) + int(found["metadata"]["annotations"][OMITTED]) == 5000
    assert found["status"]["ready"] is True


def test_another_releases_crd_is_replaced(kubectl, create):
    kubectl.run("annotate", "--overwrite", "crd", "environments.provision.gpudeck", "provision.gpudeck/spec-hash=old")
    request = request_for("later", normalised({}), cp1="Provisioned")
    assert "applied the CRD environments.provision.gpudeck" in record(request, kubectl)["changes"]
    assert record(request, kubectl) == {"changes": []}
