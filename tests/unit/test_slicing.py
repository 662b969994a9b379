"""What a slice of an AWX job does and leaves, where `gpudeck_until` ends a run, and what a workflow's jobs share."""

import random
from collections import defaultdict
from types import SimpleNamespace

import pytest

from plugins.module_utils._components.kubernetes.joining import JoinCluster
from plugins.module_utils._contract.errors import ProvisionError
from plugins.module_utils._contract.ledger import DRAINED_FOR
from plugins.module_utils._operations.node import ReturnToService
from plugins.plugin_utils._components.planner import plan_components
from plugins.plugin_utils._components.registry import order_of_work
from plugins.plugin_utils._stages.slicing import is_slice, refuse_slice, stop_each_host
from plugins.plugin_utils._stages.until import end_plan_early, set_end
from plugins.plugin_utils._stages.workflow import join_workflow
from tests.support.fleet import goal, host, operations
from tests.unit.plan.test_gate import gpu_host
from tests.unit.plan.test_rollout import V

SLICE = {"awx_job_template_name": "site", "awx_workflow_job_name": "site"}
PHASES = ("pre-install", "post-runtime", "post-toolkit", "post-kubernetes", "post-install")


def one_in_each_phase(once=None):
    return [{"name": phase, "phase": phase, "inline": ":", "oncePerCluster": phase == once} for phase in PHASES]


def sliced(wanted, *, in_workflow=False, is_joined=False):
    """A slice's plan, and the state of each of its hosts."""
    wanted.is_slice = True
    made, states = (
        plan_components(wanted),
        defaultdict(lambda: SimpleNamespace(why_pending="", left_templates=[], joined_in_workflow=is_joined)),
    )
    assert not made.problems
    stop_each_host(SimpleNamespace(in_workflow=in_workflow, done_in_workflow=[], host=states.__getitem__), wanted, made)
    return made, states


def until(wanted, end, **variables):
    task = SimpleNamespace(variable={"gpudeck_until": end}.get, ansible=SimpleNamespace(variable=variables.get))
    set_end(task, wanted)
    made = plan_components(wanted)
    if wanted.until:
        end_plan_early(wanted, made)
    return made


def test_a_slice_is_known_by_the_name_of_its_workflow():
    given = [SLICE, {}, {"awx_job_template_name": "site"}, {**SLICE, "awx_workflow_job_name": "all"}]
    assert [is_slice(SimpleNamespace(variable=each.get)) for each in given] == [True, False, False, False]


def test_other_playbooks_refuse_a_slice_only_where_hosts_depend_on_each_other():
    with pytest.raises(ProvisionError, match="Kubernetes needs the whole"):
        refuse_slice(goal([]))
    with pytest.raises(ProvisionError, match="'pre-install' needs the whole"):
        refuse_slice(goal([], kubernetes={"install": False}, templates=one_in_each_phase("pre-install")))
    refuse_slice(goal([], kubernetes={"install": False}, templates=one_in_each_phase()))


def test_a_new_host_gets_its_programs_and_stops_before_the_cluster():
    made, states = sliced(goal([host("w1")], "1.34.3", templates=one_in_each_phase()))
    assert {step.component for step in made.steps["w1"].values()} == {"runtime", "kubernetes"}
    assert states["w1"].left_templates == ["post-kubernetes", "post-install"] and "join" in states["w1"].why_pending


@pytest.mark.parametrize(("is_joined", "left"), [(False, ["post-kubernetes", "post-install"]), (True, [])])
def test_in_a_workflow_the_later_templates_wait_for_the_job_that_knows_the_cluster(is_joined, left):
    wanted = goal([host("w1", V)], templates=one_in_each_phase(), containerRuntime={"install": False})
    assert sliced(wanted, in_workflow=True, is_joined=is_joined)[1]["w1"].left_templates == left


def test_a_workflow_does_not_cut_a_rollout_in_two():
    wanted = goal([host("cp1", V)], templates=one_in_each_phase(), rollout={})
    until(wanted, "kubernetes", gpudeck_workflow=True)
    assert (wanted.until, wanted.later_templates) == ("", [])


def test_an_early_end_leaves_a_node_drained_for_a_later_template():
    hosts = [host("cp1", V), host("w1", V, notes={DRAINED_FOR.name: "flash"})]
    made = until(goal(hosts, templates=[{"name": "flash", "inline": ":", "drain": True}]), "kubernetes")
    assert [each.after_template for each in operations(made, "w1", ReturnToService)] == [False]


def test_nothing_after_a_template_that_runs_once_is_done_before_it():
    made, states = sliced(goal([host("cp1")], "1.34.3", templates=one_in_each_phase("pre-install")))
    assert (made.steps, states["cp1"].left_templates) == ({}, list(PHASES))


@pytest.mark.parametrize("seed", range(60))
def test_a_slice_never_touches_the_cluster_or_takes_a_node_out_of_service(seed):
    chance = random.Random(seed)
    names = chance.sample(["cp1", "cp2", "w1", "w2", "w3"], chance.randrange(1, 4))
    hosts = [chance.choice([host, gpu_host])(name, chance.choice([None, V])) for name in names]
    options = {
        "kernel": {"version": "6.99.0"},
        "rollout": {},
        "checks": {},
        "nvidiaContainerToolkit": {"install": True},
    }
    blocks = {name: block for name, block in options.items() if chance.random() < 0.4}
    once = chance.choice([None, *PHASES])
    made, states = sliced(goal(hosts, chance.choice([None, V]), templates=one_in_each_phase(once), **blocks))
    assert not made.cluster_steps and not any(isinstance(each, JoinCluster) for each in made.operations())
    for each in hosts:
        steps, state = made.steps.get(each.name, {}).values(), states[each.name]
        assert state.why_pending and (once is None or once in state.left_templates)
        assert state.left_templates == list(PHASES[len(PHASES) - len(state.left_templates) :])
        if each.joined:
            assert not any(step.needs_turn or step.reboots for step in steps)
            assert "rollout" not in blocks or (not steps and state.left_templates == list(PHASES))


def test_each_later_end_adds_to_the_plan_and_the_last_is_the_whole():
    def fleet():
        return goal([host("cp1"), host("w1")], "1.34.3", templates=one_in_each_phase())

    def work(wanted, made):
        return {
            *made.cluster_steps,
            *(name for steps in made.steps.values() for name in steps),
            *(each["name"] for each in wanted.templates),
        }

    done = {end: work(wanted := fleet(), until(wanted, end)) for end in order_of_work()}
    sets = list(done.values())
    assert all(earlier <= later for earlier, later in zip(sets, sets[1:]))
    assert done["pre-install"] == {"pre-install"} and sets[-1] == work(fleet(), plan_components(fleet()))
    assert not any(name.startswith("kubernetes") for name in done["post-toolkit"])
    assert done["post-install"] - done["kubernetes"] == {"post-kubernetes", "post-install"}


def test_an_unknown_end_and_one_that_would_leave_a_node_held_are_refused():
    with pytest.raises(ProvisionError, match="must be one of pre-install"):
        until(goal([]), "joined")
    wanted = goal([host("cp1", V), gpu_host("w1")], checks={}, kernel={"version": "6.99.0"})
    assert "too early to check the GPUs of w1" in until(wanted, "post-runtime").problems[0].cause


def test_the_last_job_names_the_hosts_of_a_slice_that_was_lost():
    row = {"name": "t", "status": "succeeded", "reason": "new"}
    part = {"environment": "demo", "sliceOf": 7, "hosts": {"w1": {"templates": [row]}}}
    variables, states, warnings = {"gpudeck_workflow": True, "gpudeck_result_8": part}, defaultdict(SimpleNamespace), []
    run = SimpleNamespace(host=states.__getitem__, hosts_in_run=["w1", "w2"], warn=warnings.append)
    ansible = SimpleNamespace(variables=variables, variable=variables.get)
    join_workflow(SimpleNamespace(run=run, ansible=ansible, variable=variables.get), goal([host("w1"), host("w2")]))
    assert warnings == ["No slice of job 7 has reported w2. This job finishes their work."]
    assert (states["w1"].done_in_workflow, states["w2"].done_in_workflow) == (["t"], [])
