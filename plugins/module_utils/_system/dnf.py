"""dnf, with repositories that are defined for one operation."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

from .._contract.errors import ProvisionError
from .commands import host_and_path, last_lines
from .files import write_atomically
from .package_database import PackageStatus
from .package_manager import ManagerSetup, PackageFamily, PackageManager
from .system import System

STREAMS = "/etc/dnf/modules.d"


class Dnf(PackageManager):
    """The package manager of Fedora, Enterprise Linux and Amazon Linux."""

    trouble = ""  # dnf's own errors name the repository

    def __init__(self, system: System, setup: ManagerSetup) -> None:
        folder, sources, keys, env, scratch = setup.folder, setup.sources, setup.keys, setup.env, setup.scratch
        self._system = system
        self._env = env
        self._dry = bool(scratch)
        self.warnings = []
        self._simulated: tuple[dict[str, str | None], str] | None = None
        self._earlier_streams: dict[Path, bytes | None] = {}
        self._vendor = ["--repo=gpudeck-vendor"] if "vendor" in sources else []
        self.origin = host_and_path(sources["vendor"]["url"]) if "vendor" in sources else "The distribution"
        for label, source in sources.items():
            # Some vendors sign each package, others only the index.
            index = source.get("signed") == "index"
            fields = {"name": label, "baseurl": source["url"], "gpgcheck": int(not index), "repo_gpgcheck": int(index)}
            fields.update(metadata_expire=60, skip_if_unavailable=0, priority=1)
            if scratch:  # which shows every stream's packages, as a dry run may enable none
                fields["module_hotfixes"] = 1
            if label in keys:
                (folder / f"{label}.key").write_bytes(keys[label])
                fields["gpgkey"] = f"file://{folder}/{label}.key"
            elif "keyFile" in source:
                fields["gpgkey"] = f"file://{source['keyFile']}"
            if "only" in source:  # and no rank above the host's own
                fields.update(includepkgs=source["only"], priority=99)
            lines = [f"[gpudeck-{label}]", *(f"{name}={value}" for name, value in fields.items())]
            (folder / f"{label}.repo").write_text("\n".join(lines) + "\n")
        folders = [str(folder), *([] if "distribution" in sources else [str(system.path("/etc/yum.repos.d"))])]
        self._options = [f"--setopt=reposdir={','.join(folders)}", "--setopt=install_weak_deps=False"]
        self._options.append("--setopt=clean_requirements_on_remove=False")
        self._options.append("--setopt=installonly_limit=0")  # or a new kernel would push out the oldest
        if setup.dormant_repository:
            self._options.append(f"--setopt={setup.dormant_repository}.enabled=1")
        if scratch:
            self._options += [f"--setopt={name}={scratch / name}" for name in ("cachedir", "logdir", "persistdir")]

    def _dnf(self, *arguments: str) -> str:
        return self._system.run("dnf", "-y", "-q", *self._options, *arguments, env=self._env, timeout=3600)

    def resume(self, unfinished: list[str], abandoned: list[str]) -> None:
        """Remove the earlier version of each package of which an interrupted upgrade has left two in rpm's database."""
        if self._dry or not unfinished:
            return
        twice = self._dnf("--disablerepo=*", "repoquery", "--duplicates", "--queryformat=%{name}\\n").split()
        if not (names := sorted(set(twice) & set(unfinished))):
            return
        columns = "--queryformat=%{INSTALLTID} %{NAME}.%{ARCH} %{NAME}-%{VERSION}-%{RELEASE}.%{ARCH}\\n"
        rows = [line.split() for line in self._system.run("rpm", "--query", columns, *names).splitlines()]
        last = {name: package for _, name, package in sorted(rows, key=lambda row: int(row[0]))}
        if earlier := [package for _, name, package in rows if package != last[name]]:
            self._system.run("rpm", "--erase", "--nodeps", "--noscripts", *earlier)

    def show_family(self, family: PackageFamily | None) -> None:
        """Enable the family's module stream, which shows dnf the packages of one branch and hides the others."""
        if family and family["stream"] and not self._dry:
            module = family["stream"].partition(":")[0]
            choice = self._system.path(STREAMS) / f"{module}.module"
            self._earlier_streams[choice] = choice.read_bytes() if choice.exists() else None
            self._dnf("module", "reset", module)
            self._dnf("module", "enable", family["stream"])

    def undo_show_family(self) -> None:
        for path, earlier in self._earlier_streams.items():
            if earlier:
                write_atomically(path, earlier, 0o644)
            else:
                path.unlink(missing_ok=True)

    def offered(self, name: str) -> list[str]:
        versions = self._dnf(*self._vendor, "repoquery", "--queryformat=%{version}-%{release}\\n", name).split()
        return sorted(set(versions), key=lambda version: list(map(int, re.findall(r"\d+", version))), reverse=True)

    def pin_family(self, family: PackageFamily | None, version: str) -> None:
        """Do nothing: the vendors' RPMs name their dependencies' versions."""

    def removals(self, chosen: Mapping[str, str | None]) -> list[str]:
        return removed_in(self._table(chosen))

    def arrivals(self, chosen: Mapping[str, str | None]) -> list[str]:
        return _listed_in(self._table(chosen), "Installing|Upgrading|Downgrading")

    def _table(self, chosen: Mapping[str, str | None]) -> str:
        if not self._simulated or self._simulated[0] != chosen:
            self._dnf("makecache")  # which may have to accept a key
            done = self._system.execute("dnf", "--assumeno", *self._options, *_installing(chosen), env=self._env)
            if done.returncode and "Operation aborted" not in done.stdout + done.stderr:
                raise ProvisionError(f"dnf cannot install {', '.join(chosen)}:\n{last_lines(done)}")
            self._simulated = dict(chosen), done.stdout
        return self._simulated[1]

    def reinstall(self, installed: Mapping[str, str]) -> None:
        self._dnf("reinstall", *(f"{name}-{version}" for name, version in installed.items()))

    def install(self, chosen: Mapping[str, str | None], *, download_only: bool = False) -> None:
        self._dnf(*_installing(chosen), *(["--downloadonly"] if download_only else []))

    @staticmethod
    def remove_unneeded(system: System, held: list[str], ours: Mapping[str, PackageStatus]) -> list[str]:
        unneeded = list(ours)
        while unneeded and (test := system.execute("rpm", "--erase", "--allmatches", "--test", *unneeded)).returncode:
            # rpm names what would go missing; whoever provides that has to stay.
            missing = re.findall(r"^\s*(\S+).* is needed by", test.stderr, re.MULTILINE)
            providers = system.execute(
                "rpm", "--query", "--queryformat=%{NAME}\\n", "--whatprovides", *missing
            ).stdout.split()
            unneeded = [name for name in unneeded if name not in providers] if set(providers) & set(unneeded) else []
        if unneeded:
            system.run(
                "dnf", "-y", "-q", "--disablerepo=*", "--setopt=clean_requirements_on_remove=False", "remove", *unneeded
            )
        return unneeded


def _installing(chosen: Mapping[str, str | None]) -> list[str]:
    return [
        "install",
        "--allowerasing",
        *(f"{name}-{version}" if version else name for name, version in chosen.items()),
    ]


def removed_in(table: str) -> list[str]:
    """The packages that dnf's table of a transaction would remove."""
    return _listed_in(table, "Removing")


def _listed_in(table: str, headings: str) -> list[str]:
    """The packages under some headings of that table. A long row goes on in a line that is further in."""
    sections = re.findall(rf"^(?:{headings}).*:\n((?: .*\n)+)", table, re.MULTILINE)
    return re.findall(r"^ (\S+)", "".join(sections), re.MULTILINE)
