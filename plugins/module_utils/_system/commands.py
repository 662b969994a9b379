"""Starting the host's own programs, and showing what they said."""

from __future__ import annotations

import contextlib
import re
import shutil
import subprocess
import time
from collections.abc import Mapping, Sequence
from typing import Callable, TypeVar
from urllib.parse import urlsplit

from .._contract.errors import Incurable, ProvisionError

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
TIMED_OUT = 124  # the exit status of a program that did not end in time, as timeout(1) has it
NOT_INSTALLED = 127
DYING_SECONDS = 5  # how long a program that was killed is waited for
Result = TypeVar("Result")


class Runner:
    """Starts programs. Tests put one in its place that answers from recorded commands."""

    def which(self, program: str) -> str | None:
        """The path of a program, or None where it is not installed."""
        return shutil.which(program, path=PATH)

    def flush(self, folders: Sequence[str]) -> None:
        """Return once all that has been written to the file systems of these folders is on the disk."""
        self.execute(["sync", "--file-system", *folders], "", {}, 900)

    def execute(
        self, argv: Sequence[str], stdin: str, env: Mapping[str, str], timeout: float
    ) -> subprocess.CompletedProcess[str]:
        """Run a program to its end. One that is missing or too slow gets the exit status that a shell would give.

        Its environment is clean, because kubeadm would copy proxy variables into the control plane's pods.
        """
        try:
            process = subprocess.Popen(
                argv,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env={"PATH": PATH, "LC_ALL": "C", "HOME": "/root", **env},
                encoding="utf-8",
                errors="replace",
                start_new_session=True,  # a lost connection must not stop dpkg or kubeadm halfway
            )
        except FileNotFoundError:
            return subprocess.CompletedProcess(argv, NOT_INSTALLED, "", f"{argv[0]} is not installed")
        except OSError as error:
            return subprocess.CompletedProcess(argv, 126, "", f"{argv[0]} cannot be run: {error.strerror}")
        try:
            stdout, stderr = process.communicate(stdin, timeout)
        except subprocess.TimeoutExpired as late:
            stdout, stderr = ((text or b"").decode(errors="replace") for text in (late.stdout, late.stderr))
            return subprocess.CompletedProcess(argv, TIMED_OUT, stdout, f"{stderr}no result within {timeout:.0f} s")
        finally:
            process.kill()  # unless it has ended
            # `subprocess.run` would wait for ever for a program that is stuck in a driver, as nvidia-smi can be.
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(DYING_SECONDS)
            for pipe in filter(None, (process.stdout, process.stderr)):
                pipe.close()
        return subprocess.CompletedProcess(argv, process.returncode, stdout, stderr)


def last_lines(done: subprocess.CompletedProcess[str]) -> str:
    """The end of what a program printed, for an error message."""
    lines = done.stdout.splitlines()[-8:] + done.stderr.splitlines()[-16:]
    return without_credentials("\n".join(lines))


def without_credentials(text: str) -> str:
    """The text without the user, password and query of any URL in it."""
    return re.sub(r"(?<=://)[^/\s]*@|(?<=[\w/])\?\S*=\S*", "", text)


def host_and_path(url: str) -> str:
    """A URL without its scheme and credentials, as package managers print it and as registries are named."""
    parts = urlsplit(url)
    return parts.netloc.rpartition("@")[2] + parts.path.rstrip("/")


def retry(attempt: Callable[[], Result], seconds: float, failure: str, longest_pause: float = 1) -> Result:
    """Repeat `attempt` until it stops raising. When time is up, raise `failure` with the last attempt's error.

    An `Incurable` error ends the wait as soon as it has outlasted its grace. Without a `failure`, the error is raised
    as it is.
    """
    deadline = time.monotonic() + seconds
    incurable_since = None
    pause = 0.1
    while True:
        try:
            return attempt()
        except ProvisionError as error:
            now = time.monotonic()
            if isinstance(error, Incurable):
                incurable_since = now if incurable_since is None else incurable_since
                if now - incurable_since >= error.grace:
                    raise Incurable(f"{failure}: {error}" if failure else str(error)) from None
            else:
                incurable_since = None
            if now > deadline:
                raise ProvisionError(f"{failure} within {seconds:.0f} s: {error}" if failure else str(error)) from None
        time.sleep(pause)
        pause = min(pause * 1.5, longest_pause)
