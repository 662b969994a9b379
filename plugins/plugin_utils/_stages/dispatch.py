"""The stages by the names that the playbooks and roles have for them, and what happens when one fails."""

from __future__ import annotations

from typing import Callable

from ...module_utils._contract.errors import ProvisionError, ScriptFailure
from .._ansible.command_line import starts_at_a_task
from .._ansible.remote import why_unexpected
from .._ansible.store import Store
from .._ansible.stored import SharedState, Stored
from .._ansible.task import AnsibleTask, TaskResult, Unreachable, failed, warn
from . import (
    apply,
    artifact,
    backup,
    bundle,
    commands,
    decide,
    dry_run,
    find_hosts,
    gate,
    initializers,
    inspect,
    load,
    machines,
    probe,
    record,
    refuse,
    report,
    rollout,
    status,
    support,
    templates,
    tickets,
    verify,
)
from .state import RunState, failure_of
from .task import Task

# A stage is called with the `Task`, and with the task's other arguments by name.
Stage = Callable[..., TaskResult]

STAGES: dict[str, Stage] = {
    # Every playbook that contacts hosts begins with the first of these, and all but `exec` end with the second.
    "find-hosts": find_hosts.find_hosts,
    "report": artifact.publish,
    # Between them, for a machine that `create` has only just started.
    "await-ssh": find_hosts.await_ssh,
    # Planning, for `site`, `reset` and a role that runs alone.
    "load": load.load,
    "probe": probe.probe,
    "probe-outside": probe.probe_outside,
    "decide": decide.decide,
    "refuse-if-unfit": refuse.refuse_if_unfit,
    "refuse-run": refuse.refuse_run,
    # A dry run of the plan.
    "dry-run-host": dry_run.dry_run_host,
    "show-plans": dry_run.show_plans,
    "dry-run-cluster": dry_run.dry_run_cluster,
    "list-untried": dry_run.list_untried,
    # Carrying it out.
    "apply": apply.apply,
    "require-answer": refuse.require_answer,
    "release-nodes": initializers.release_nodes,
    "hold-nodes": gate.hold_nodes,
    "come-to-gate": gate.come_to_gate,
    "check-at-gate": gate.check_at_gate,
    "leave-gate": gate.leave_gate,
    "draw-ticket": tickets.draw_ticket,
    "await-ticket": tickets.await_ticket,
    "run-round": templates.run_round,
    "share-round": templates.share_round,
    "begin-rollout": rollout.begin_rollout,
    "begin-pass": rollout.begin_pass,
    "enter-batch": rollout.enter_batch,
    "verify-batch": rollout.verify_batch,
    "fetch-backup": backup.fetch_backup,
    "find-recorders": record.find_recorders,
    "record": record.record,
    # `status`, `exec` and `support`.
    "begin-status": status.begin_status,
    "begin-exec": commands.begin_exec,
    "begin-support": support.begin_support,
    "inspect": inspect.inspect_host,
    "catch-up": inspect.catch_up,
    "assess-hosts": status.assess_hosts,
    "require-ready": status.require_ready,
    "choose-commands": commands.choose_commands,
    "run-commands": commands.run_commands,
    "gather-evidence": support.gather_evidence,
    "write-support-archive": support.write_support_archive,
    # `verify`, which also ends with "require-ready".
    "begin-verify": verify.begin_verify,
    "read-gpus": verify.read_gpus,
    "run-active-checks": verify.run_active_checks,
    "judge-gpus": verify.judge_gpus,
    # The playbooks that contact no host.
    "validate": load.validate,
    "bundle": bundle.bundle,
    "create": machines.create,
    "delete": machines.delete,
    "sweep": machines.sweep,
}
DEFAULT_STAGE = "apply"
# These gather all the problems that they find, one on each line of their error.
_LISTING_PROBLEMS: tuple[Stage, ...] = (load.load, load.validate, decide.decide, refuse.refuse_run, machines.create)
# These need nothing from an earlier task.
_BEGINNING: tuple[Stage, ...] = (
    find_hosts.find_hosts,
    load.load,
    load.validate,
    bundle.bundle,
    machines.create,
    machines.delete,
    machines.sweep,
    status.begin_status,
    commands.begin_exec,
    support.begin_support,
    verify.begin_verify,
)
STARTED_LATE = (
    "--start-at-task cannot be used here, as every task needs the plan that the first ones make. "
    "Run without it: what is finished is not done again."
)


class _Terminal(SharedState):
    """What this `ansible-playbook` process has shown, in any of its runs."""

    warnings = Stored[list[str]]([])


def perform(ansible: AnsibleTask) -> TaskResult:
    """Run the stage that a task names. Whatever goes wrong is entered where the report finds it."""
    arguments = dict(ansible.arguments)
    stage = STAGES[arguments.pop("stage", DEFAULT_STAGE)]
    task = Task(ansible, RunState(Store()))
    if starts_at_a_task() and not task.run.has_begun and stage not in _BEGINNING:
        return failed(STARTED_LATE)
    if loss := artifact.postponed_loss(task.run):
        return loss
    try:
        result = stage(task, **arguments)
    except (ProvisionError, OSError, Unreachable) as error:
        result = _fail(task, stage, error)
    except Exception as error:  # sudo's, or a fault of ours, which must not leave a green report either
        _fail(task, stage, ProvisionError(why_unexpected(error)))
        raise
    _show_new_warnings(task.run)
    return {"changed": False, **result, **task.remote.discovered()}


def _fail(task: Task, stage: Stage, error: Exception) -> TaskResult:
    return _fail_run(task, stage, str(error)) if task.ansible.run_once else _fail_host(task, error)


def _fail_run(task: Task, stage: Stage, message: str) -> TaskResult:
    """A task that runs once fails for all hosts."""
    errors = message.splitlines() if stage in _LISTING_PROBLEMS else [message]
    task.run.add_errors(*errors)
    # No later play runs, and the play that finds the hosts has no report of its own.
    if stage is not artifact.publish and not task.run.role:
        try:
            report.finish(task)
        except ProvisionError as error:  # a report that cannot be written must not hide why the run has failed
            warn(str(error))
    return failed(message)


def _fail_host(task: Task, error: Exception) -> TaskResult:
    """One host drops out, and the others go on."""
    run, message, lost = task.run, str(error), isinstance(error, Unreachable)
    failure = failure_of(error)
    if isinstance(error, ScriptFailure):
        failure["message"], failure["template"] = message.splitlines()[0], error.template
    if failure["reason"] == "Failed":  # a node that has failed its checks is tainted, and so does not serve
        rollout.note_whether_still_serving(task)
    with run.lock("failure"):
        run.host(task.host).failure, run.host(task.host).is_gone = failure, lost
        # Ansible runs no `always` for unreachable hosts, so the last of them has to write the report.
        if lost and not run.role and all(run.host(name).is_gone for name in run.hosts_in_run):
            return artifact.lose_last_host(task, message)
    if lost:
        return {"unreachable": True, "msg": message}
    return failed(error.unseen if isinstance(error, ScriptFailure) else message)


def _show_new_warnings(run: RunState) -> None:
    terminal = _Terminal(run.store, "terminal")
    with run.lock("messages"):
        shown = set(terminal.warnings)
        new = [warning for warning in run.warnings if warning not in shown]
        if new:
            terminal.warnings = [*shown, *new]
    for warning in new:
        warn(warning)
