"""apt, with a list of sources that is made for one operation."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

from .._contract.errors import ProvisionError
from .._contract.versions import upstream_version
from .apt_sources import CopiedSources
from .commands import host_and_path, last_lines
from .first_boot import PACKAGE_LOCK_SECONDS
from .package_database import WITHOUT_SOURCES, PackageStatus, read_packages, was_interrupted
from .package_manager import ManagerSetup, PackageFamily, PackageManager, PackageSource
from .system import System

_ENV = {"DEBIAN_FRONTEND": "noninteractive", "NEEDRESTART_SUSPEND": "1"}
_APT_GET = ("apt-get", "-y", "-q", f"-oDPkg::Lock::Timeout={PACKAGE_LOCK_SECONDS}", "-oDpkg::Options::=--force-confold")


class Apt(PackageManager):
    """The package manager of Debian and Ubuntu."""

    def __init__(self, system: System, setup: ManagerSetup) -> None:
        folder, sources, keys, env, scratch = setup.folder, setup.sources, setup.keys, setup.env, setup.scratch
        self._system = system
        self._folder = folder
        self._dry = bool(scratch)
        self._env = {**_ENV, **env}
        self._vendor = host_and_path(sources["vendor"]["url"]) if "vendor" in sources else ""
        self.origin = self._vendor or "The distribution"
        self.warnings = []
        self._install_options = ["--no-install-recommends"]
        self._half_installed: list[str] = []
        self._unpacked: set[str] = set()  # each by its name, and as NAME=VERSION
        self._simulated: tuple[dict[str, str | None], str] | None = None
        folder.chmod(0o755)  # apt checks signatures as an unprivileged user
        (folder / "sources").mkdir(mode=0o700)
        for label, source in sources.items():
            self._add_source(label, source, keys.get(label))
        copied = None if "distribution" in sources else CopiedSources(system, folder / "sources", self._vendor)
        settings = {
            "Dir::Etc::SourceList": "/dev/null",
            "Dir::Etc::SourceParts": folder / "sources",
            "Dir::Cache::pkgcache": folder / "pkgcache.bin",
            "Dir::Cache::srcpkgcache": "",
            "APT::Get::List-Cleanup": "false",
            "APT::Cmd::Pattern-Only": "true",  # else an unknown name with a dot is taken for a regular expression
            "DPkg::Path": env["PATH"],
            "Acquire::Retries": 2,
        }
        self._options = [f"-o{key}={value}" for key, value in settings.items()] + _dry_run_options(scratch)
        # A broken source of the host's own must not stop us; what matters is whether our packages can be had.
        update = self._system.execute(*_APT_GET, *self._options, "update", env=self._env)
        while copied and update.returncode and (warning := copied.leave_out(update.stderr)):
            self.warnings.append(warning)
            update = self._system.execute(*_APT_GET, *self._options, "update", env=self._env)
        update.stdout = ""
        self.trouble = f"`apt-get update` said:\n{last_lines(update)}" if update.stderr else ""

    def _add_source(self, label: str, source: PackageSource, key: bytes | None) -> None:
        fields = {"Types": "deb", "URIs": source["url"], "Suites": source["suites"]}
        if source.get("components"):
            fields["Components"] = source["components"]
        if key:
            file = self._folder / f"{label}.{'asc' if b'-----BEGIN PGP' in key else 'gpg'}"
            file.write_bytes(key)
            fields["Signed-By"] = str(file)
        text = "".join(f"{name}: {value}\n" for name, value in fields.items())
        (self._folder / f"sources/gpudeck-{label}.sources").write_text(text)

    def resume(self, unfinished: list[str], abandoned: list[str]) -> None:
        """Let dpkg configure what it can. apt unpacks a half-installed package again only if told to."""
        if not self._dry and was_interrupted(self._system):
            self.configure_pending(self._system, self._env)
        if not (unfinished or abandoned):
            return
        self._install_options.append("--fix-broken")
        damaged = {name: each for name, each in read_packages(self._system).items() if each.is_damaged}
        torn = [name for name, each in damaged.items() if each.state == "half-installed"]
        for name in damaged.keys() - torn:
            self._unpacked |= {name, f"{name}={damaged[name].version}"}
        self._half_installed = [name for name in torn if name in unfinished]
        # apt would insist on an archive for each, which only another component's repository has.
        if not self._dry and (removed := [name for name in torn if name in abandoned]):
            self._system.run("dpkg", "--remove", "--force-remove-reinstreq", "--force-depends", *removed, env=self._env)

    def show_family(self, family: PackageFamily | None) -> None:
        """Do nothing: apt sees every version anyway."""

    def undo_show_family(self) -> None:
        """Do nothing, as `show_family` did nothing."""

    def offered(self, name: str) -> list[str]:
        lines = self._system.run("apt-cache", *self._options, "madison", name).splitlines()
        rows = [[cell.strip() for cell in line.split("|")] for line in lines]
        return [row[1] for row in rows if row[2].endswith("Packages") and self._vendor in row[2]]

    def pin_family(self, family: PackageFamily | None, version: str) -> None:
        """Write pins. Without them apt would take each dependency's newest version, or the distribution's namesake."""
        if family:
            pins = {version: 1002, f"{upstream_version(version)}-*": 1001}
            packages = " ".join(family["patterns"])
            text = "".join(f"Package: {packages}\nPin: version {pin}\nPin-Priority: {pins[pin]}\n\n" for pin in pins)
            if family["shunned"]:  # the first pin that fits counts
                text = f"Package: {' '.join(family['shunned'])}\nPin: version *\nPin-Priority: -1\n\n{text}"
            (self._folder / "preferences").write_text(text)
            # The family's earlier version is held.
            self._options += [f"-oDir::Etc::Preferences={self._folder / 'preferences'}", "-oAPT::Ignore-Hold=true"]

    def removals(self, chosen: Mapping[str, str | None]) -> list[str]:
        return self._planned("Remv", chosen)

    def arrivals(self, chosen: Mapping[str, str | None]) -> list[str]:
        return self._planned("Inst", chosen)

    def _planned(self, action: str, chosen: Mapping[str, str | None]) -> list[str]:
        if not self._simulated or self._simulated[0] != chosen:
            self._simulated = dict(chosen), self._install(chosen, "--simulate")
        return [line.split()[1] for line in self._simulated[1].splitlines() if line.startswith(f"{action} ")]

    def reinstall(self, installed: Mapping[str, str]) -> None:
        self._install(installed, "--reinstall")

    def install(self, chosen: Mapping[str, str | None], *, download_only: bool = False) -> None:
        self._install(chosen, *(["--download-only"] if download_only else []))
        self._half_installed = []

    def _install(self, chosen: Mapping[str, str | None], *options: str) -> str:
        wanted = [f"{name}={version}" if version else name for name, version in chosen.items()]
        if self._half_installed:
            # Told to reinstall a package that is only unpacked, apt fails. It configures that one unasked.
            wanted = [word for word in wanted if word not in self._unpacked]
            wanted += ["--reinstall", *(name for name in self._half_installed if name not in chosen)]
        pinned = ["--allow-downgrades", "--allow-change-held-packages"] if any(chosen.values()) else []
        arguments = [*self._options, *self._install_options, *options, *pinned, "install", *wanted]
        return self._system.run(*_APT_GET, *arguments, env=self._env, timeout=3600)

    @staticmethod
    def hold(system: System, names: list[str]) -> None:
        """Keep the host's own upgrades away from packages."""
        system.run("apt-mark", *WITHOUT_SOURCES, "hold", *names)

    @staticmethod
    def configure_pending(system: System, env: Mapping[str, str] = _ENV) -> None:
        """Let dpkg configure what it can. What it cannot is the caller's to find."""
        system.execute("dpkg", "--configure", "-a", "--force-confold", env=env, timeout=3600)

    @staticmethod
    def remove_unneeded(system: System, held: list[str], ours: Mapping[str, PackageStatus]) -> list[str]:
        """Remove packages with dpkg alone, since apt refuses while one is damaged, and sets up other people's first."""
        if held:
            system.run("apt-mark", *WITHOUT_SOURCES, "unhold", *held)
        # A hold that is not ours says that somebody wants the package.
        free = {name: each for name, each in ours.items() if name in held or not each.held}
        names = {name: f"{name}:{each.arch}".rstrip(":") for name, each in free.items()}
        if not names:
            return []
        purge = ("--purge", "--force-remove-reinstreq", f"--abort-after={len(names) + 1}")
        plan = system.execute("dpkg", "--simulate", *purge, *names.values(), env=_ENV)
        if plan.returncode > 1:  # 1 says only that some have to stay
            raise ProvisionError(f"dpkg cannot remove packages:\n{last_lines(plan)}")
        unneeded = re.findall(r"^Would remove or purge ([^\s:]+)", plan.stdout, re.MULTILINE)
        if unneeded:
            system.run("dpkg", *purge, *(names[name] for name in unneeded), env=_ENV, timeout=3600)
        if kept := [name for name in names if name not in unneeded]:
            system.run("apt-mark", *WITHOUT_SOURCES, "auto", *kept)
        return unneeded


def _dry_run_options(scratch: Path | None) -> list[str]:
    """Options under which apt writes only in `scratch`, and runs none of the commands in the host's config."""
    if not scratch:
        return []
    scratch.chmod(0o755)
    for folder in ("lists/partial", "archives/partial"):
        (scratch / folder).mkdir(parents=True, exist_ok=True)
    commands = (
        "APT::Update::Pre-Invoke",
        "APT::Update::Post-Invoke",
        "APT::Update::Post-Invoke-Success",
        "AptCli::Hooks",
    )
    (scratch / "apt.conf").write_text("".join(f"#clear {name};\n" for name in commands))
    folders = {"State::Lists": scratch / "lists", "Cache::Archives": scratch / "archives", "Log": scratch}
    return [f"-c{scratch / 'apt.conf'}", *(f"-oDir::{name}={path}" for name, path in folders.items())]
