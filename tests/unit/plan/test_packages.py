"""The package preflight, and the mends of packages, on the hosts of a recorded cluster and on new ones."""

import pytest

from plugins.module_utils._components.driver.installation import RunInstaller
from plugins.module_utils._operations.package_holds import HoldPackages
from plugins.module_utils._operations.packages import InstallPackages
from plugins.plugin_utils._components.planner import plan_components
from tests.support import fleet
from tests.support.checkout import ROOT
from tests.support.released import Recording, healthy_packages

MIB, DAY = 1 << 20, 24 * 3600
DRIVER = ["nvidia-open", "nvidia-driver", "nvidia-kernel-open-dkms"]
TOOLKIT = ["nvidia-container-toolkit", "libnvidia-container1"]


def volumes(folder, **changed):
    return healthy_packages()["volumes"] | {folder: {"device": 2, "free": 1 << 40, "readOnly": False} | changed}


def new_hosts(state, facts=None, **system):
    """A plan for two new hosts, of which `w1` has this state of its packages."""
    hosts = [fleet.host("cp1"), fleet.host("w1", **system)]
    hosts[1].facts.update(facts or {}, packageState=healthy_packages() | state)
    return fleet.plan(hosts)


FAULTS = {
    "database": ({"unreadable": "`dpkg-query` cannot read the package database: line 4"}, "line 4 Restore /var/lib"),
    "unconfigured": ({"unconfigured": {"site-module": "half-configured"}}, "site-module is half-configured"),
    "held rival": ({"held": ["runc"]}, "Run `apt-mark unhold runc`"),
    "barred": ({"barred": ["socat"]}, "a hold keeps socat off the host"),
    "full": ({"volumes": volumes("/usr", free=40 * MIB)}, "/usr has 40 MiB free"),
    "full cache": ({"volumes": volumes("/var/cache", free=MIB)}, "/var/cache has 1 MiB free"),
    "read-only": ({"volumes": volumes("/etc", readOnly=True)}, "/etc is read-only"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_host_on_which_an_installation_would_fail_is_refused_and_the_others_are_served(fault):
    state, words = FAULTS[fault]
    plan = new_hosts(state)
    assert words in " ".join(map(str, plan.unfit["w1"]))
    assert (plan.problems, list(plan.steps)) == ([], ["cp1"])


def test_all_of_a_hosts_problems_are_named_at_once_and_each_once():
    plan = new_hosts({**FAULTS["unconfigured"][0], **FAULTS["read-only"][0], **FAULTS["barred"][0]})
    assert len(plan.unfit["w1"]) == 3 and all(problem.remedy for problem in plan.unfit["w1"])


@pytest.mark.parametrize(
    ("days", "refusal", "advice"),
    [(-800, "not be valid yet", ""), (800, "would have expired", ""), (-2, "", "48 h behind"), (2, "", "")],
)
def test_a_clock_is_refused_only_where_no_signature_or_certificate_would_pass(days, refusal, advice):
    host = fleet.host("cp1")
    host.facts.update(packageState=healthy_packages(), clockAhead=days * DAY)
    plan = fleet.plan([host], kubernetes={"install": False})
    for found, words in ((plan.problems, refusal), (plan.advice, advice)):
        assert [words in str(each) for each in found] == ([True] if words else [])


def test_unmet_dependencies_are_refused():
    (problem,) = new_hosts({}, {"packageComplaint": "site : Depends: libx"}).unfit["w1"]
    assert "site : Depends: libx" in problem.cause


def test_a_package_that_dnf_excludes_is_refused():
    (problem,) = new_hosts({"barred": ["kernel*", "containerd*"]}, id="rocky", version="9.6").unfit["w1"]
    assert problem.cause == "dnf's config excludes containerd.io."


@pytest.mark.parametrize(
    ("state", "words"),
    [
        ({"interrupted": True, "unconfigured": {"vim": "unpacked"}}, "first sets up vim"),
        ({"barred": ["containerd.io"]}, "over your hold on containerd.io"),
        ({"volumes": volumes("/usr", free=900 * MIB)}, "only 900 MiB"),
    ],
)
def test_what_only_might_fail_is_advice(state, words):
    plan = new_hosts(state)
    assert not (plan.unfit or plan.problems or plan.warnings) and words in "\n".join(plan.advice)


@pytest.mark.parametrize(
    "state",
    [
        {"busy": True, "unconfigured": {"vim": "unpacked"}},
        {"unconfigured": {"libnftnl11": "unpacked"}, "owned": {"libnftnl11": "kubernetes"}},
        {"held": ["vim"]},
    ],
)
def test_a_passing_state_our_own_unfinished_work_and_an_unrelated_hold_are_no_problems(state):
    assert not new_hosts(state).unfit


def test_a_template_that_runs_first_may_be_the_cure():
    host = fleet.host("cp1")
    host.facts["packageState"] = healthy_packages() | FAULTS["unconfigured"][0]
    host.facts["templates"] = {"results": [{"name": "tidy", "phase": "pre-install", "status": "pending"}]}
    plan = fleet.plan([host])
    assert not plan.unfit and "runtime" in plan.in_doubt["cp1"]


class Settled:
    """The recorded cluster, whose worker has a driver, a runtime and the toolkit."""

    def __init__(self, folder):
        self._recording = Recording(ROOT / "tests/integration/released/hosts/cluster", folder)
        self.facts = self._recording.facts["w1"]
        self.state = self.facts["packageState"]
        self.state["versions"] |= dict.fromkeys(DRIVER, f"{self.facts['components']['driver']['version']}-1")
        in_step = {"containerd.io": "runtime"} | dict.fromkeys(DRIVER, "driver") | dict.fromkeys(TOOLKIT, "toolkit")
        self.facts["notes"]["packages in step"] = in_step

    def plan(self, mends=False):
        goal = self._recording._goal()
        goal.mends = mends
        return plan_components(goal)

    def unconfigure(self, name):
        self.state["unconfigured"][name] = "half-configured"
        self.state["versions"].pop(name)
        self.facts["packages"].pop(name, None)


@pytest.fixture
def settled(tmp_path):
    return Settled(tmp_path)


def installed(plan):
    return [name for each in fleet.operations(plan, "w1", InstallPackages) for name in each.every_name()]


@pytest.mark.parametrize("fault", [name for name in FAULTS if name != "database"])
def test_a_host_with_nothing_to_install_is_not_refused(settled, fault):
    state = FAULTS[fault][0]
    settled.state.update(state, held=[*settled.state["held"], *state.get("held", [])])
    plan = settled.plan()
    assert not (plan.unfit or plan.problems or plan.steps)
    settled.facts["altered"] = ["runtime"]  # which is work, but installs nothing
    assert not settled.plan().unfit and settled.plan().steps


@pytest.mark.parametrize(
    ("name", "step"),
    [("containerd.io", "runtime.install"), ("nvidia-driver", "driver.install"), (TOOLKIT[1], "toolkit.configure")],
)
def test_a_lost_hold_comes_back_unasked_and_with_no_other_work(settled, name, step):
    settled.state["held"].remove(name)
    ((planned_name, planned),) = settled.plan().steps["w1"].items()
    assert (planned_name, planned.summary, planned.operations) == (step, f"hold {name}", [HoldPackages([name])])
    assert not planned.out_of_service


def test_packages_that_an_earlier_release_failed_to_hold_are_held(settled):
    settled.state.update(held=[], ourHolds={})
    held = [name for each in fleet.operations(settled.plan(), "w1", HoldPackages) for name in each.names]
    assert {"containerd.io", *DRIVER, *TOOLKIT} <= set(held) and not {"dkms", "socat"} & set(held)


@pytest.mark.parametrize(("name", "asked_for"), [("containerd.io",) * 2, ("nvidia-kernel-open-dkms", "nvidia-open")])
def test_an_unconfigured_package_that_a_node_runs_on_waits_for_the_users_word(settled, name, asked_for):
    settled.unconfigure(name)
    plan = settled.plan()
    (finding,) = plan.held_back["w1"]
    assert not plan.steps and f"{name} is half-configured" in finding.message and "gpudeck_mend" in finding.message
    plan = settled.plan(mends=True)
    assert asked_for in installed(plan) and any(step.out_of_service for step in plan.steps["w1"].values())
    assert not plan.unfit and not plan.held_back


@pytest.mark.parametrize(
    ("component", "name"), [("runtime", "containerd.io"), ("driver", "nvidia-open"), ("toolkit", TOOLKIT[0])]
)
def test_an_installation_that_was_cut_short_is_finished_unasked(settled, component, name):
    del settled.facts["notes"][f"inputs {component}"]
    settled.facts["notes"]["unfinished packages"] = {name: component}
    assert name in installed(settled.plan())


def test_a_part_of_the_driver_in_another_version_is_drift(settled):
    settled.state["versions"]["nvidia-driver"] = "620.70.06-1"
    (finding,) = settled.plan().held_back["w1"]
    assert finding.message.startswith("the package nvidia-driver is at 620.70.06. ")


def test_the_toolkits_and_a_nodes_packages_are_mended_unasked_and_without_a_drain(settled):
    settled.state["versions"][TOOLKIT[1]] = "1.17.3-1"
    settled.unconfigure("conntrack")
    plan = settled.plan()
    assert {TOOLKIT[1], "conntrack"} <= set(installed(plan))
    assert not plan.held_back and not any(step.out_of_service for step in plan.steps["w1"].values())


def test_a_runfile_that_was_cut_short_is_run_again_although_its_module_is_there(tmp_path):
    recording = Recording(ROOT / "tests/integration/released/hosts/runfile-crio", tmp_path)
    notes = recording.facts["runfile"]["notes"]
    del notes["inputs driver"]
    assert not fleet.operations(plan_components(recording._goal()), "runfile", RunInstaller)
    notes["running installer"] = True
    assert fleet.operations(plan_components(recording._goal()), "runfile", RunInstaller)
