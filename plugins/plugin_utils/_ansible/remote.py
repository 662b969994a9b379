"""Calls from an action plugin to this collection's private module `_call`."""

from __future__ import annotations

import contextlib
import functools
import re
import secrets
import shlex
from collections.abc import Iterator
from pathlib import Path

from ...module_utils._contract.errors import ProvisionError
from ...module_utils._contract.wire import FILES_WITH_COMPONENTS, REQUEST_KEY, Answer, Call, Request, pack, unpack
from .silence import is_openssh, silence_noticed
from .store import Store
from .task import AnsibleFailure, AnsibleTask, TaskResult, Unreachable

# A connection of its own, which prefers a cipher that processors have in hardware.
BULK_OPTIONS = ("-o", "ControlPath=none", "-o", "Ciphers=^aes256-gcm@openssh.com")
BULK_BYTES = 4 << 20  # a larger file gets such a connection
# All that ssh says of a failed jump, since a shared connection discards its proxy's own words.
BASTION_FAILED = "Connection closed by UNKNOWN port"
MODULE_GONE = re.compile(r"can't open file .*AnsiballZ__")
RESENDS = 3
CANNOT_START = (126, 127)  # the exit statuses of a shell that cannot run a program
SAYS_NO_CAUSE = ("MODULE FAILURE", "Module result deserialization failed")  # Ansible's, before 2.19 and since
SSH_FAREWELL = re.compile(r"(Shared c|C)onnection to .* closed")
BECOME_FAILED = re.compile(r"(Missing|Incorrect) \w+ password|waiting for become success|privilege output closed")
HOST_CODE = Path(__file__).parents[2] / "module_utils"


class NoAnswer(ProvisionError):
    """The module did not run to its end: it could not start, crashed, or was killed."""


def why_no_answer(result: TaskResult) -> str:
    """The error for a module's result that has no answer. Summaries show only its first line."""
    message, *printed = (str(result.get(name) or "").strip() for name in ("msg", "module_stderr", "module_stdout"))
    # With a terminal, ssh brings the shell's complaint as standard output.
    said = [line for text in printed for line in text.splitlines() if line and not SSH_FAREWELL.match(line)]
    if result.get("rc") in CANNOT_START and said:
        message = f"Python could not start on the host ({said[-1]}). Install it, or set ansible_python_interpreter."
    elif message.startswith(SAYS_NO_CAUSE) and said:
        message = f"The module ended without an answer: {said[-1]}\n{message}"
    return "\n".join(filter(None, (message, *printed)))


def why_unexpected(error: Exception) -> str:
    """The report's words for an error that is not ours. Only sudo's are repeated, as others may quote a secret."""
    if isinstance(error, AnsibleFailure) and BECOME_FAILED.search(str(error)):
        return f"Ansible could not become root: {' '.join(str(error).split())}"
    return f"Unexpected {type(error).__name__}; see Ansible's output."


class Remote:
    """The host that a task acts on. A lost connection raises `Unreachable`, and so does a host that falls silent."""

    def __init__(self, task: AnsibleTask) -> None:
        self.task = task
        self.name = task.target
        self.answered = False  # whether any call of this task has been answered
        self._action = task.action
        self._abandoned_folder: str | None = None  # the temporary one of a connection that was lost

    @property
    def is_local(self) -> bool:
        """Whether Ansible runs its modules on the controller itself."""
        return bool(self._action._connection.transport == "local")

    def call(self, call: Call[Request, Answer], request: Request) -> Answer:
        """Have the private module answer `call`.

        A connection that is set to retry may repeat the command, and then finds that the module has removed its file.
        """
        for _ in range(RESENDS):
            try:
                return self._call(call, request)
            except NoAnswer as error:
                if not MODULE_GONE.search(str(error)):
                    raise
        return self._call(call, request)

    def _call(self, call: Call[Request, Answer], request: Request) -> Answer:
        request_key, key = secrets.token_hex(32), secrets.token_hex(32)
        message = {"file": call.file, "call": call.name, "request": request, "key": key}
        options = {
            "code": _host_code(with_components=call.file in FILES_WITH_COMPONENTS),
            "request": pack(message, request_key),
        }
        try:
            with self._watched(), self._with_variable(REQUEST_KEY, request_key):
                result = self._action._execute_module("gpudeck.provision._call", options, task_vars=self.task.variables)
        except Unreachable as error:
            if BASTION_FAILED not in str(error):
                raise
            hint = "The bastion was not reached, its host key or login failed, or it cannot reach the host"
            raise Unreachable(f"{BASTION_FAILED}. {hint}. Try it with ssh.") from None
        if "answer" not in result:
            raise NoAnswer(why_no_answer(result))
        self.answered = True
        envelope = unpack(result["answer"], key)
        if "error" in envelope:
            raise ProvisionError(envelope["error"])
        answer: Answer = envelope["result"]
        return answer

    def send(self, file: Path) -> str:
        """Copy a file to the task's temporary folder on the host, and return its path there."""
        shell = self._action._connection._shell
        target = self.temporary_path()
        with self._watched():
            with self._uncompressed() if file.stat().st_size > BULK_BYTES else contextlib.nullcontext():
                self._action._transfer_file(str(file), target)
            if self._action._is_become_unprivileged():
                self._action._fixup_perms2((shell.tmpdir, target), execute=False)
        return target

    def temporary_path(self) -> str:
        """A new path in the task's temporary folder on the host, which Ansible removes after the task."""
        shell = self._action._connection._shell
        with self._watched():
            return str(shell.join_path(shell.tmpdir or self._action._make_tmp_path(), secrets.token_hex(8)))

    def has_file(self, path: str) -> bool:
        """Whether anything is at a path on the host, as the `creates` of Ansible's `script` finds out."""
        with self._watched():
            return bool(self._action._remote_file_exists(path))

    @contextlib.contextmanager
    def _watched(self) -> Iterator[None]:
        """Give up on a host that falls silent. Ansible is not to turn to a lost host to clear up after the task."""
        shell = self._action._connection._shell
        try:
            with silence_noticed(self._action._connection):
                yield
        except Unreachable:
            self._abandoned_folder, shell.tmpdir = shell.tmpdir or self._abandoned_folder, None
            raise

    @contextlib.contextmanager
    def _with_variable(self, name: str, value: str) -> Iterator[None]:
        """Add to the task's `environment`."""
        task = self._action._task
        usual = task.environment
        task.environment = [*(usual if isinstance(usual, list) else [usual]), {name: value}]
        try:
            yield
        finally:
            task.environment = usual

    @contextlib.contextmanager
    def _uncompressed(self) -> Iterator[None]:
        """Do without the shared SSH connection, whose compression costs the controller seconds for a large binary."""
        connection = self._action._connection
        usual = connection.get_option("ssh_args") if is_openssh(connection) else ""
        words = shlex.split(usual or "")
        if "-C" not in words:
            yield
            return
        connection.set_option("ssh_args", shlex.join([*BULK_OPTIONS, *(word for word in words if word != "-C")]))
        try:
            yield
        finally:
            connection.set_option("ssh_args", usual)

    def discovered(self) -> TaskResult:
        """The interpreter that Ansible found, as part of a task's result, so that later tasks need not search again."""
        name = self._action._discovered_interpreter_key
        if not name or self._action._task.delegate_to:
            return {}
        return {"ansible_facts": {name: self._action._discovered_interpreter}}

    def reconnect(self) -> None:
        """Drop the connection and its temporary folder, which a reboot may have removed. The next call makes both."""
        with contextlib.suppress(AnsibleFailure):
            self._action._connection.reset()
        shell = self._action._connection._shell
        if folder := shell.tmpdir or self._abandoned_folder:
            self._abandoned_folder = folder
            with contextlib.suppress(AnsibleFailure), self._watched():
                self._action._remove_tmp_path(folder)
                self._abandoned_folder = None
            shell.tmpdir = None


@functools.cache
def _host_code(*, with_components: bool) -> str:
    """The text of the files that run on hosts, by their dotted names. One worker of a run packs it for all."""
    store, name = Store(), ("host code", str(with_components))
    with store.lock(*name):
        if not (packed := store.path(*name)).exists():
            folders = [each for each in HOST_CODE.iterdir() if with_components or each.name != "_components"]
            paths, skipped = [path for folder in folders for path in folder.rglob("*.py")], len(HOST_CODE.parts)
            texts = {".".join(path.parts[skipped:]).removesuffix(".py"): path.read_text("utf-8") for path in paths}
            packed.write_text(pack(texts, level=4))
    return packed.read_text()
