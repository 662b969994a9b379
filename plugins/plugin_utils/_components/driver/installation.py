"""The operations that put a driver on a host, from each of the three sources."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from ....module_utils._components.driver.installation import BeginInstallation, InstallBuiltModules, RunInstaller
from ....module_utils._contract.ledger import ComponentEntry
from ....module_utils._contract.steps import Download
from ....module_utils._operations.builds import DiscardBuild
from ....module_utils._operations.operation import Operation
from ..._plan import packages
from ..._plan.distributions import distribution_of, name_of
from ..._plan.findings import Refusal
from ..._spec.rules import PACKAGE_VERSION
from . import gpus, upstream
from .comparison import Comparison
from .packages import bridge_tools, future_headers, services, whole_driver


@dataclass(frozen=True)
class Installation:
    """The work for one host, in two parts so that a node is out of service only for the second."""

    preparation: list[Operation]  # can be done while the node serves
    change: list[Operation]  # cannot
    becomes: ComponentEntry = field(default_factory=ComponentEntry)


def complete_installed_driver(driver: Comparison) -> Installation:
    """Plan only what is needed beside the driver that a host already has."""
    version, modules = driver.installed_version, driver.installed_modules
    change: list[Operation] = [*bridge_tools(driver), *services(driver, version, modules)]
    if driver.is_being_installed():
        change += future_headers(driver)
    return Installation([], change)


def install_new_driver(driver: Comparison) -> Installation:
    """Plan the wanted driver's installation, or raise where it could not work."""
    spec, host, distribution = driver.goal.spec, driver.host, distribution_of(driver.host)
    version = driver.version_to_install()
    if version and not PACKAGE_VERSION.fullmatch(version):  # not for the reader: hosts without a GPU never use it
        raise Refusal(host.name, f"{version} is not a driver version, such as 580 or 580.95.05.")
    if driver.is_from_distribution and not distribution.signed_driver:
        raise Refusal(host.name, f"{name_of(host)} has no signed driver of its own.", "Use `repository: nvidia`.")
    branch = int(upstream.branch_of(version)) if version else None
    modules = gpus.choose_modules(driver.facts["gpus"], branch, driver.asked_modules)
    preparation: list[Operation] = []
    if not driver.is_from_distribution:
        preparation += packages.install_missing(spec, host, distribution.extras)
        preparation.append(packages.install(spec, host, distribution.module_build))
    preparation += bridge_tools(driver)

    change: list[Operation] = [BeginInstallation()]
    if driver.block["source"] == "package":
        installs = [whole_driver(driver, version, modules)]
    elif not version and (driver.needs_fabric_manager or driver.build):
        raise _refusal_of_unknown_version(driver)
    else:
        installs = services(driver, version, modules)
    preparation += [replace(install, download_only=True) for install in installs]
    if driver.build:
        preparation += driver.build.build_operations(host)
        # The runfile of the same version brings the firmware and the programs.
        change += [_runfile(driver, ["--no-kernel-modules"]), InstallBuiltModules(driver.build.commit), DiscardBuild()]
    elif driver.block["source"] == "runfile":
        change.append(_runfile(driver, ["--dkms", *_module_arguments(branch, modules)]))
    becomes: ComponentEntry = {"version": version or "", "modules": modules}
    return Installation(preparation, [*change, *installs, *future_headers(driver)], becomes)


def _refusal_of_unknown_version(driver: Comparison) -> Refusal:
    if driver.build:
        cause = "the driver's version cannot be told, since the source tree has no version.mk that names it."
        return Refusal(driver.host.name, cause, "Let nvidiaDriver.git name a tree of open-gpu-kernel-modules.")
    cause = "Fabric Manager needs the driver's exact version, which cannot be told from the runfile's name."
    return Refusal(driver.host.name, cause, "Keep NVIDIA's name for it, such as NVIDIA-Linux-x86_64-580.95.05.run.")


def _runfile(driver: Comparison, arguments: list[str]) -> RunInstaller:
    """Run the spec's runfile, or else NVIDIA's for the wanted version."""
    given = driver.block.get("runfile", {})
    url = given.get("url") or upstream.runfile_url(str(driver.pin), driver.host.system["arch"])
    download: Download = {"url": url, "checksum": given.get("checksum")}
    # The running driver, and nouveau, go at the reboot.
    options = ["--silent", "--no-nouveau-check", "--skip-module-load"]
    if driver.facts["loaded"]:
        options.append("--allow-installation-with-running-driver")
    return RunInstaller({"runfile": download}, [*options, *arguments])


def _module_arguments(branch: int | None, modules: gpus.Modules) -> list[str]:
    """What tells the runfile of a branch which kind of modules to build."""
    if not branch or branch >= gpus.FIRST_OPEN_BY_DEFAULT:
        return [f"--kernel-module-type={modules}"]
    return ["-m=kernel-open"] if modules == "open" else []
