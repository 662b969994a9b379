"""The stages of `exec`, which runs the commands that a view's alias stands for.

Every playbook loads this module. So the stages that need the views import them, and `site` spends no time on that.
"""

from __future__ import annotations

import shlex

from ...module_utils._contract.errors import ProvisionError
from ...module_utils._contract.views import RUN_COMMANDS, CommandsRequest
from .._ansible.console import Console
from .._ansible.task import TaskResult, show
from .inspect import read_descriptors
from .load import load_for_viewer
from .report import build_report
from .state import error_of
from .task import Task, skipped


def begin_exec(task: Task) -> TaskResult:
    """Load the Environment for `exec`, and refuse an unknown alias before any host is asked."""
    from .._report import aliases

    loaded = load_for_viewer(task, "exec")
    aliases.require_alias(read_descriptors(task), task.variable("gpudeck_exec"))
    return loaded


def choose_commands(task: Task) -> TaskResult:
    """Work out which commands the alias of `exec` stands for on each host."""
    from .._report import aliases
    from .picture import picture_of

    alias = str(task.variable("gpudeck_exec"))
    commands = aliases.commands(picture_of(task, build_report(task.run)).tables, alias)
    task.run.alias = {"alias": alias, "commands": commands}
    if commands.keys().isdisjoint(task.run.hosts_in_run):
        show(f"The alias {alias} applies to none of the hosts.")
    return {}


def run_commands(task: Task) -> TaskResult:
    """Run a host's commands and show their output. It fails if any of them does."""
    if failure := task.run.host(task.host).failure:
        raise error_of(failure)
    chosen = task.run.alias
    if not chosen or not (commands := chosen["commands"].get(task.host)):
        return skipped()
    alias, console = chosen["alias"], Console(task.host, task.settings.secrets.values(), task.ansible.no_log)
    shown = [shlex.join(map(console.clean, command["argv"])) for command in commands]
    if task.settings.dry_run:
        for line in shown:
            console.note(alias, f"would run {line}")
        return {}
    results = task.remote.call(RUN_COMMANDS, CommandsRequest(commands=commands))["results"]
    errors = []
    for line, result in zip(shown, results):
        console.note(alias, f"{line} (without its first {result['dropped']} lines)" if result["dropped"] else line)
        console.output(alias, result["lines"])
        if result["rc"]:
            errors.append(f"`{line}` ended with status {result['rc']}.")
    if errors:
        raise ProvisionError("\n".join(errors))
    return {}
