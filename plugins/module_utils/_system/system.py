"""The host as our code reaches it: its files and its programs."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from .._contract.errors import Incurable, ProvisionError
from .commands import NOT_INSTALLED, Runner, last_lines


class System:
    """Finds the host's files and runs its programs. Tests give it a scratch root and a runner of their own.

    A place on the host is written as text, such as "/etc/hosts", and `path` turns it into the `Path` to use.
    """

    def __init__(self, root: Path = Path("/"), runner: Runner | None = None) -> None:
        self.root = root
        self.runner = runner or Runner()

    def path(self, name: str) -> Path:
        """The file or folder that has this absolute name on the host."""
        return self.root / name.lstrip("/")

    def text(self, name: str) -> str:
        """The text of the file that has this absolute name. It is empty where the file is missing or cannot be read."""
        try:
            return self.path(name).read_text(errors="replace")
        except OSError:
            return ""

    def has_program(self, program: str) -> bool:
        """Whether a program is installed in one of the usual places."""
        return self.runner.which(program) is not None

    def execute(
        self, *argv: str, stdin: str = "", env: Mapping[str, str] | None = None, timeout: float = 900
    ) -> subprocess.CompletedProcess[str]:
        """Run a program, and return how it ended, whether it failed or not."""
        return self.runner.execute(argv, stdin, env or {}, timeout)

    def run(self, *argv: str, stdin: str = "", env: Mapping[str, str] | None = None, timeout: float = 900) -> str:
        """Run a program, and return its output. If it fails, raise an error that ends with its last lines."""
        done = self.execute(*argv, stdin=stdin, env=env, timeout=timeout)
        if done.returncode:
            command = " ".join([word for word in argv if not word.startswith("-")][:3])
            kind = Incurable if done.returncode == NOT_INSTALLED else ProvisionError
            raise kind(f"`{command}` failed with status {done.returncode}:\n{last_lines(done)}")
        return done.stdout

    def output(self, *argv: str) -> str | None:
        """Run a quick program, and return its output, or None where it is missing or fails."""
        done = self.execute(*argv, timeout=30)
        return None if done.returncode else done.stdout

    def boot_id(self) -> str:
        """A text that differs after every boot, and between any two machines."""
        return self.path("/proc/sys/kernel/random/boot_id").read_text().strip()

    def is_active(self, service: str) -> bool:
        """Whether a systemd service is running."""
        return self.output("systemctl", "is-active", service) is not None

    def service_log(self, service: str) -> str:
        """The end of a service's log, without the lines that Kubernetes' programs mark as information."""
        lines = (self.output("journalctl", "-u", service, "-n", "100", "-o", "cat", "--no-pager") or "").splitlines()
        return "\n".join([line[:400] for line in lines if not re.match(r"I\d{4} ", line)][-6:])
