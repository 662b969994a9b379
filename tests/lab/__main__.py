"""Real hosts on one machine: boot them, run site.yml against them, and remove them. See docs/lab.md."""

from __future__ import annotations

import argparse
import functools
import json
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn

import yaml

from tests.lab import playbook
from tests.lab.host import Host
from tests.lab.lab import Lab, down
from tests.lab.machine import hub, lock, ssh
from tests.lab.overrides import merge
from tests.lab.pieces import catalog
from tests.lab.requirements import why_unavailable
from tests.lab.settings import DEFAULT_SUITE, REPOSITORY, SUITES
from tests.lab.spec_overrides import fitted_to
from tests.lab.util import LabError, say

ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
SHOW_NODES = "if [ -e ~/.kube/config ]; then kubectl get nodes -o wide --request-timeout=20s; fi"


def run(options: argparse.Namespace) -> int:
    if not options.spec.is_file():
        raise LabError(f"there is no spec at {options.spec}")
    with Lab(options.suite, keep=options.keep, reuse=True) as lab:
        hosts, inventory = _boot(lab, options)
        args, extras = list(options.args), list(_overrides_in(options.args))
        overrides = fitted_to(options.spec, lab.overrides(), functools.reduce(merge, extras, {}))
        for extra in extras:
            overrides = merge(overrides, extra)
            args += ["-e", json.dumps({"gpudeck_overrides": overrides})]  # Ansible takes the last
        variables = {"gpudeck_spec": options.spec.resolve(), "gpudeck_overrides": overrides}
        rc = lab.start_playbook("site.yml", inventory, variables, args, capture=False).wait(timeout=None).rc
        if options.control_planes:
            nodes = hosts[0].run(SHOW_NODES, check=False)
            print(nodes.stdout + nodes.stderr, end="", flush=True)
    _say_if_kept(inventory)
    return rc if rc >= 0 else 128 - rc


def up(options: argparse.Namespace) -> int:
    with Lab(options.suite, keep=True, reuse=True) as lab:
        _, inventory = _boot(lab, options)
        variables = {"gpudeck_overrides": lab.overrides()}
        (inventory.parent / "overrides.json").write_text(json.dumps(variables))
    if options.inventory:
        content = yaml.safe_load(inventory.read_text())
        content["all"] = {"children": content["all"]["children"], "vars": content["all"]["vars"] | variables}
        inventory = options.inventory
        inventory.write_text(yaml.safe_dump(content, sort_keys=False))
    else:
        say(f"overrides: -e @{inventory.parent}/overrides.json")
    _say_if_kept(inventory)
    return 0


def login(options: argparse.Namespace) -> NoReturn:
    hub.namespace()
    hosts = Lab().hosts
    if options.host not in hosts:
        raise LabError(f"there is no host {options.host}; there are: {', '.join(hosts)}")
    _become(ssh.command(hosts[options.host].address, *options.words))


def control(options: argparse.Namespace) -> NoReturn:
    _become(hub.command([options.program, *options.words]))


def build(options: argparse.Namespace) -> int:
    reason = why_unavailable()
    if reason:
        raise LabError(reason)
    catalog.build(options.suite, mirrors=True, extras=options.extras)
    return 0


def _boot(lab: Lab, options: argparse.Namespace) -> tuple[list[Host], Path]:
    control_planes = [f"cp{number + 1}" for number in range(options.control_planes)]
    workers = [f"w{number + 1}" for number in range(options.workers)]
    hosts = lab.boot(*control_planes, *workers)
    say("hosts: " + ", ".join(f"{host.name} ({host.address})" for host in hosts))
    return hosts, lab.inventory(control_planes, workers)


def _say_if_kept(inventory: Path) -> None:
    if lock.is_kept():
        say(f"inventory: -i {inventory}")
        say("kept; `python -m tests.lab down` removes it")


def _overrides_in(args: Sequence[str]) -> Iterator[dict[str, Any]]:
    """The `gpudeck_overrides` in Ansible's arguments that are given as JSON, YAML or @FILE."""
    extras = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    extras.add_argument("-e", "--extra-vars", action="append", default=[])
    for text in extras.parse_known_args(args)[0].extra_vars:
        try:
            variables = yaml.safe_load((REPOSITORY / text[1:]).read_text() if text.startswith("@") else text)
        except (OSError, yaml.YAMLError):
            continue  # Ansible reads it or says what is wrong
        if isinstance(variables, dict) and isinstance(variables.get("gpudeck_overrides"), dict):
            yield variables["gpudeck_overrides"]


def _become(argv: list[str]) -> NoReturn:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execvpe(argv[0], argv, playbook.environment())


def _leave(number: int, frame: object) -> NoReturn:
    """Unwind, so that the lab is removed, and let no second signal cut that short."""
    for ending in ENDING_SIGNALS:
        signal.signal(ending, signal.SIG_IGN)
    sys.exit(128 + number)


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of hosts")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    suite = argparse.ArgumentParser(add_help=False)
    suite.add_argument("--suite", choices=list(SUITES), default=DEFAULT_SUITE, help="Debian's, for new hosts")
    size = argparse.ArgumentParser(add_help=False, parents=[suite])
    size.add_argument("--control-planes", type=_count, default=1, metavar="N", help="named cp1, cp2, ...")
    size.add_argument("--workers", type=_count, default=0, metavar="N", help="named w1, w2, ...")

    parser = argparse.ArgumentParser(prog="python -m tests.lab", description=__doc__)
    commands = parser.add_subparsers(required=True, dest="command")
    command = commands.add_parser("run", parents=[size], help="boot hosts, run site.yml, show the nodes, clean up")
    command.add_argument("--spec", type=Path, default=REPOSITORY / "examples/node.yaml")
    command.add_argument("--keep", action="store_true", help="leave the lab running")
    command.add_argument("args", nargs="*", metavar="-- ARG", help="for ansible-playbook")
    command.set_defaults(action=run)
    command = commands.add_parser("up", parents=[size], help="boot hosts and keep them")
    command.add_argument("--inventory", type=Path, metavar="FILE", help="write the inventory here, with the overrides")
    command.set_defaults(action=up)
    command = commands.add_parser("ssh", help="log in to a host, or run a command there")
    command.add_argument("host")
    command.add_argument("words", nargs=argparse.REMAINDER, metavar="CMD")
    command.set_defaults(action=login)
    command = commands.add_parser("ctl", help="run a command in the hub, where Ansible runs")
    command.add_argument("program")
    command.add_argument("words", nargs=argparse.REMAINDER, metavar="ARG")
    command.set_defaults(action=control)
    commands.add_parser("down", help="remove a kept or killed lab").set_defaults(action=lambda options: down())
    command = commands.add_parser("build", parents=[suite], help="fill the cache")
    command.add_argument("--no-extras", dest="extras", action="store_false", help="only what `make test` needs")
    command.set_defaults(action=build)
    return parser


def main() -> None:
    options = _parser().parse_args()
    for ending in ENDING_SIGNALS:
        if signal.getsignal(ending) != signal.SIG_IGN:
            signal.signal(ending, _leave)
    try:
        sys.exit(options.action(options))
    except LabError as error:
        say(str(error))
        sys.exit(1)


if __name__ == "__main__":
    main()
