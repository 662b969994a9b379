"""Source trees, fetched by the controller with git itself. Hosts need neither git nor the repository."""

from __future__ import annotations

import base64
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Callable
from urllib.parse import quote, unquote, urlsplit

from ...module_utils._contract.errors import ProvisionError
from ...module_utils._system.commands import last_lines
from .._ansible.heartbeat import NOTICEABLE_SECONDS, heartbeat
from .._plan.goal import Checkout
from .._spec.fields import ProxySpec
from .._spec.public import public_url
from .fetch import Fetcher

TIMEOUT_SECONDS = 3600
DOCKER_TAGS = ("docker-v[0-9]*",)  # from Docker 29, moby's plain `v` tags are those of its Go module
RELEASE_TAGS = ("v[0-9]*", "[0-9]*")  # not a module's, as api/v1.9.0
# Where a tree declares a version: a file and a pattern. The first that matches counts.
_GO_RELEASE = r"(\d+\.\d+(?:\.\d+|rc\d+)?)"
GO_VERSION_PLACES = [
    (".go-version", _GO_RELEASE),
    ("Dockerfile", f"^ARG GO_VERSION={_GO_RELEASE}"),
    ("go.mod", f"^toolchain go{_GO_RELEASE}"),
    ("go.mod", f"^go {_GO_RELEASE}"),
    ("vendor.mod", f"^toolchain go{_GO_RELEASE}"),
    ("vendor.mod", f"^go {_GO_RELEASE}"),
]
MODULES_VERSION_PLACES = [("version.mk", r"^NVIDIA_VERSION *= *([\d.]+)")]
MODULES_VERSION = "driver"  # the key of that version in a bundle, which is a released format


class GitSource:
    """A git repository. Every answer goes through the fetcher, so it is asked once a run, and a bundle can hold it."""

    def __init__(self, url: str, fetcher: Fetcher, proxy: ProxySpec, ca_bundle: str | None) -> None:
        self._fetcher = fetcher
        self._name = self._url = public_url(url)
        settings = {"http.proxy": proxy.get("https"), "http.sslCAInfo": ca_bundle}
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https"):
            self._url = os.path.abspath(url) if os.path.isdir(url) else url
        elif parts.username:  # in git's environment, and not on its command line
            login = base64.b64encode(unquote(f"{parts.username}:{parts.password or ''}").encode()).decode()
            settings[f"http.{self._url}.extraHeader"] = f"Authorization: Basic {login}"
        self._env = _environment({key: value for key, value in settings.items() if value}, proxy.get("noProxy", []))

    def commit(self, ref: str, known: list[str]) -> str:
        """The commit of a tag, a branch, a full ref or a commit's first digits. One among `known` needs no clone."""
        return self._made("commit", ref, lambda file: file.write_text(self._resolve(ref, known))).read_text()

    def checkout(self, ref: str, commit: str) -> Checkout:
        """The source tree of a commit, which `ref` has led to."""
        about: dict[str, str] = {}

        def archive(file: Path) -> None:
            with tempfile.TemporaryDirectory() as folder:
                self._clone(folder, ref)
                self._git("-C", folder, "checkout", "--quiet", "--detach", commit)
                found = re.search(r"v?\d+\.\d[\w.+-]*", self._describe(folder, ref))
                about["describe"] = found[0] if found else f"v0.0.0-g{commit[:12]}"
                about["go"] = _first_found(Path(folder), GO_VERSION_PLACES)
                about[MODULES_VERSION] = _first_found(Path(folder), MODULES_VERSION_PLACES)
                options = ["--format=tar.gz", "-1", "--prefix=source/", f"--output={file}"]
                self._git("-C", folder, "archive", *options, commit)

        tree = self._made("tree", commit, archive)
        stored = json.loads(self._made("about", commit, lambda file: file.write_text(json.dumps(about))).read_bytes())
        return Checkout(str(tree), stored["describe"], stored["go"], stored[MODULES_VERSION])

    def _describe(self, folder: str, ref: str) -> str:
        """Name the checkout after its nearest release. Of a commit's several tags, the one that was asked for wins."""
        tag = ref.removeprefix("refs/tags/")
        asked_for = [(tag,)] if re.fullmatch(r"(docker-)?v?\d[\w.+-]*", tag) else []
        choices = [*asked_for, DOCKER_TAGS] if tag.startswith("docker-") else [DOCKER_TAGS, *asked_for]
        for patterns in (*choices, RELEASE_TAGS):
            options = [f"--match={pattern}" for pattern in patterns]
            if described := self._git("-C", folder, "describe", "--tags", *options, check=False):
                return described
        return ""

    def _made(self, kind: str, name: str, make: Callable[[Path], object]) -> Path:
        with heartbeat(self._fetcher.console, f"fetch {name} of {self._name}", silent_for=NOTICEABLE_SECONDS):
            return self._fetcher.made(f"git://{kind}/{quote(self._name, safe='')}/{quote(name, safe='')}", make)

    def _resolve(self, ref: str, known: list[str]) -> str:
        names = []
        for name in (f"refs/tags/{ref}", f"refs/heads/{ref}", ref, f"refs/{ref}"):
            names += [f"{name}^{{}}", name]  # the first is the commit of an annotated tag
        lines = self._git("ls-remote", self._url, *names).splitlines()
        listed = {name: commit for commit, name in map(str.split, lines)}
        if named := next((listed[name] for name in names if name in listed), None):
            return named
        if re.fullmatch(r"[0-9a-f]{4,64}", ref):
            if same := [commit for commit in known if commit.startswith(ref)]:
                return same[0]
            with tempfile.TemporaryDirectory() as folder:
                self._clone(folder, ref)
                commit = self._git("-C", folder, "rev-parse", "--verify", "--quiet", f"{ref}^{{commit}}", check=False)
                if commit:
                    return commit
        raise ProvisionError(f"{self._name} has no tag, branch or commit {ref}.")

    def _clone(self, folder: str, ref: str) -> None:
        """Clone all commits and tags, but no file until one is asked for. A pull ref, on no branch, is fetched too."""
        self._git("clone", "--quiet", "--filter=blob:none", "--no-checkout", "--", self._url, folder)
        self._git("-C", folder, "fetch", "--quiet", "origin", ref, check=False)

    def _git(self, *arguments: str, check: bool = True) -> str:
        try:
            done = subprocess.run(
                ["git", *arguments],
                env=self._env,
                input="",
                capture_output=True,
                text=True,
                timeout=TIMEOUT_SECONDS,
                check=False,
            )
        except FileNotFoundError:
            raise ProvisionError(
                "`source: git` and `source: latest` need the program git on the controller. Install it."
            ) from None
        except subprocess.TimeoutExpired:
            raise ProvisionError(f"{self._name} did not answer within {TIMEOUT_SECONDS} s.") from None
        if done.returncode and check:
            raise ProvisionError(f"git could not read {self._name}:\n{last_lines(done)}")
        return "" if done.returncode else done.stdout.strip()


def _environment(settings: dict[str, str], no_proxy: list[str]) -> dict[str, str]:
    """Our own environment, with what gives git these settings and keeps it from asking questions."""
    env = dict(os.environ)
    count = env.get("GIT_CONFIG_COUNT", "")
    inherited = int(count) if count.isdecimal() else 0  # the user's own settings, which stay
    for number, (key, value) in enumerate(settings.items(), inherited):
        env[f"GIT_CONFIG_KEY_{number}"] = key
        env[f"GIT_CONFIG_VALUE_{number}"] = value
    env["GIT_CONFIG_COUNT"] = str(inherited + len(settings))
    env["GIT_ALLOW_PROTOCOL"] = "https:http:ssh:git:file"
    env["GIT_TERMINAL_PROMPT"] = "0"
    if no_proxy:
        env["no_proxy"] = ",".join(no_proxy)
    return env


def _first_found(tree: Path, places: list[tuple[str, str]]) -> str:
    for name, pattern in places:
        file = tree / name
        if file.is_file() and (found := re.search(pattern, file.read_text(errors="replace"), re.MULTILINE)):
            return found[1]
    return ""
