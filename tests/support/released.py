"""Runs this checkout's planner and template rules on what an earlier release recorded.

The tests of those recordings use the collection's private names only through this file.
"""

import copy
import dataclasses
import json
import shutil
import types
from unittest import mock

import yaml

from plugins.module_utils._components.kubernetes.cluster import RememberSettings
from plugins.module_utils._operations.progress import Finish
from plugins.module_utils._system.ledger import Ledger
from plugins.module_utils._system.package_facts import WRITTEN_FOLDERS
from plugins.module_utils._templates import decisions
from plugins.module_utils._templates.forecast import forecast
from plugins.plugin_utils._ansible.settings import Settings
from plugins.plugin_utils._ansible.store import Store
from plugins.plugin_utils._components.bare_host import bare_facts
from plugins.plugin_utils._components.environment import goal_of, load_environment
from plugins.plugin_utils._components.kubernetes.bare_facts import bare_fitness
from plugins.plugin_utils._components.planner import plan_components
from plugins.plugin_utils._components.registry import wanted_on
from plugins.plugin_utils._fetch.fetch import Fetcher
from plugins.plugin_utils._fetch.scripts import gather_scripts
from plugins.plugin_utils._plan.goal import Checkout, Host
from plugins.plugin_utils._spec.load import Options
from plugins.plugin_utils._spec.schema import spec_schema
from plugins.plugin_utils._templates.once_per_cluster import role_of
from plugins.plugin_utils._templates.requests import Requests
from tests.support.fleet import whole_addons

CLUSTER = "the cluster"  # in place of a host's name, for work that is done once


@dataclasses.dataclass(frozen=True)
class Planned:
    """A plan, as plain data."""

    work: dict  # host or CLUSTER -> the components that have steps there
    drained: list  # hosts
    rebooted: list  # hosts
    problems: list
    warnings: list
    waiting: list  # what waits for `gpudeck_mend`


class Recording:
    """A copy of one recorded case. A test may edit `spec`, `overrides`, `secrets`, `commits` and `facts`."""

    def __init__(self, folder, scratch):
        self._folder = shutil.copytree(folder, scratch / "recording")
        self._store = Store(scratch / "store")
        case = yaml.safe_load((folder / "case.yaml").read_bytes())
        self.hosts, self.overrides = case["hosts"], case["overrides"]
        self.secrets, self.commits = case["secrets"], case["commits"]
        self._documents = list(yaml.safe_load_all((folder / "env.yaml").read_bytes()))
        self.spec = self._documents[0]["spec"]
        self.facts = {
            name: _in_todays_shape(json.loads((folder / name / "facts.json").read_bytes())) for name in self.hosts
        }
        for name in self.hosts:  # a state directory that others can write to is refused
            self.state_dir(name).chmod(0o700)
            (self.state_dir(name) / "hooks").chmod(0o700)
            found = self.facts[name]
            found.setdefault("packageState", healthy_packages(Ledger(self.state_dir(name)).owned, found["packages"]))

    def state_dir(self, host):
        return self._folder / host

    def plan(self):
        """What `site` would do, given the facts."""
        plan = plan_components(self._goal())
        named = {CLUSTER: plan.cluster_steps, **plan.steps}
        steps = {owner: list(each.values()) for owner, each in named.items() if each}
        return Planned(
            work={owner: list(dict.fromkeys(step.component for step in each)) for owner, each in steps.items()},
            drained=[owner for owner, each in steps.items() if any(step.out_of_service for step in each)],
            rebooted=[owner for owner, each in steps.items() if any(step.reboots for step in each)],
            problems=list(map(str, plan.problems)),
            warnings=plan.warnings,
            waiting=[finding.message for findings in plan.held_back.values() for finding in findings],
        )

    def wanted_components(self, host):
        """The names of the components that the Environment asks for on a host."""
        goal = self._goal()
        return [component.name for component in wanted_on(goal, goal.host(host))]

    def installed_components(self, host):
        """The entries that this checkout reads from a host's ledger."""
        return Ledger(self.state_dir(host)).components

    def template_rows(self, host):
        """Build the probe's request as the controller does, and answer it from the journal as the host does."""
        goal = self._goal()
        own = goal.host(host)
        settings = Settings(
            secrets=self.secrets,
            rerun=[],
            reboot="allowed",
            state_dir=str(self.state_dir(host)),
            ca_bundle=None,
            bundle=None,
            strict=False,
            dry_run="",
            folders=[],
        )
        requests = Requests(self._store, settings, host, goal.templates, own.role, own.groups)
        request = json.loads(json.dumps(requests.describe(list(requests.templates))))
        request.update(plannedComponents={}, tried=None)
        # On the recorded host this ran as root, and saw that host's hardware.
        root = types.SimpleNamespace(geteuid=lambda: 0)
        with mock.patch.multiple(decisions, os=root, has_gpu=lambda system: own.facts["gpu"]):
            return forecast(request)["results"]

    def _goal(self):
        """What the stages `load` and `probe` would hand to the planner."""
        path = self._folder / "env.yaml"
        path.write_text(yaml.safe_dump_all(self._documents, sort_keys=False))
        host_types = {name: each["type"] for name, each in self.hosts.items()}
        environment = load_environment(str(path), Options(self.overrides, secrets=self.secrets, hosts=host_types))
        goal = goal_of(environment)
        goal.templates, _ = gather_scripts(environment, self._store, Fetcher(self._store), self.secrets)
        goal.grouped = any(each["group"] != "ungrouped" for each in self.hosts.values())
        goal.lookups = _Upstream(self.commits)
        for name, each in self.hosts.items():
            groups, facts = ["all", each["group"]], copy.deepcopy(self.facts[name])
            host = Host(name, role_of(groups), groups, True, name, facts, environment.host_types.get(name, ""))
            host.groups += map(decisions.type_group, goal.profile(host)["types"])
            goal.hosts.append(host)
        return goal


def input_digests(spec, files, scratch, with_new_fields=False):
    """The digests that a first run of `spec` would store, on one bare host with a GPU.

    There is one for each component in the ledger, and `formedWith` of a kubeadm cluster's ConfigMap. `files` has the
    text of each file that the spec names. `with_new_fields` plans as if every block had got one more default.
    """
    environment = {"apiVersion": "provision.gpudeck/v1alpha1", "kind": "Environment", "spec": spec}
    for name, text in {**files, "env.yaml": json.dumps(environment)}.items():
        (scratch / name).write_text(text)
    goal = goal_of(load_environment(str(scratch / "env.yaml")))
    if with_new_fields:
        _add_new_fields(goal.spec, spec_schema())
    facts = bare_facts(goal, "debian 13", "amd64")
    goal.hosts = [Host("node", role_of([]), ["all"], True, "node", facts)]
    goal.lookups = _Upstream({})
    plan = plan_components(goal)
    assert plan.problems == [], plan.problems
    digests = {}
    for step in [*plan.steps["node"].values(), *plan.cluster_steps.values()]:
        for operation in step.operations:
            if isinstance(operation, Finish):
                digests[step.component] = operation.inputs
            elif isinstance(operation, RememberSettings):
                digests["formedWith"] = operation.settings["formedWith"]
    return digests


def healthy_packages(owned=None, versions=None):
    """The state of the packages on a host that has, and holds, all that a ledger's `owned` says."""
    packages, holds = (owned["packages"], owned["holds"]) if owned else ({}, {})
    return {
        "unreadable": None,
        "busy": False,
        "interrupted": False,
        "unconfigured": {},
        "versions": {name: versions.get(name, "1.0-1") for name in (*packages, *holds)},
        "owned": packages,
        "ourHolds": holds,
        "held": list(holds),
        "barred": [],
        "volumes": {name: {"device": 1, "free": 1 << 40, "readOnly": False} for name in WRITTEN_FOLDERS},
    }


def _add_new_fields(block, schema):
    block["aNewField"] = False
    for name, field in schema["properties"].items():
        if name in block and "properties" in field:
            _add_new_fields(block[name], field)


def _in_todays_shape(facts):
    """Facts are no stored format. Give the recorded ones the places that this checkout's probe gives them."""
    if "byComponent" in facts:
        return facts
    own = {name: facts.pop(name) for name in ("driver", "runtime", "kubernetes")}
    own["kubernetes"].update(services=facts.pop("services"), loginKubeconfig=facts.pop("loginKubeconfig"))
    if view := own["kubernetes"]["cluster"]:
        view.update(settings=view.pop("record"), running={}, settingsRecord=None)
        view["nodes"] = {name: {**node, "podRanges": []} for name, node in view["nodes"].items()}
        view["addons"] = whole_addons()
    if standalone := own["kubernetes"]["standalone"]:
        standalone["serving"] = {"coredns": True}
    own["kubernetes"].update(reachesDns=True, isForbidden=False)
    own["fitness"] = bare_fitness()
    if own["kubernetes"]["joined"]:
        member = {
            "addresses": [facts["system"]["address"]],
            "certificates": {},
            "missing": [],
            "server": None,
            "canSign": [],
        }
        own["fitness"].update(newcomer=None, member={**member, "refusesCgroupV1": None})
    own["kernel"] = {"installed": True, "grub": True, "boot": {"free": 1 << 30, "images": [], "initramfs": []}}
    if own["driver"]:
        own["driver"].update(persistenced=None, obstacles=None)
    own["toolkit"] = {"loadedDriver": (own["driver"] or {}).get("loaded")}
    facts.update(byComponent=own, joined=own["kubernetes"].pop("joined"), templates=facts.pop("hooks"))
    return facts


class _Upstream:
    """Answers the planner's questions without a network. `commits` maps a repository to what its refs point at."""

    def __init__(self, commits):
        self._commits = commits

    def read(self, url):
        minor = url.rpartition("stable-")[2].removesuffix(".txt")
        return f"v{minor}.3"

    def commit(self, repo, ref, known):
        return self._commits.get(repo, "c0ffee" * 6 + "abcd")

    def checkout(self, repo, ref, commit):
        return Checkout("source.tar.gz", "v1.34.3", go="1.24", modules_version="580.95.05")
