"""The component `toolkit`: the NVIDIA Container Toolkit, through which containers get the GPUs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ....module_utils._components.runtime.operations import ConfigureRuntime
from ....module_utils._components.runtime.settings import NVIDIA_RUNTIME_CONFIG, RuntimeSettings
from ....module_utils._components.toolkit.facts import CDI_NOTE, FACTS, OPERATORS_DRIVER
from ....module_utils._components.toolkit.gpu_container import VerifyGpuContainer
from ....module_utils._components.toolkit.operations import FinishToolkit, UpdateCdiSpec, UseOperatorsDriver
from ....module_utils._contract.facts import Facts
from ....module_utils._contract.versions import satisfies, upstream_version, without_v
from ....module_utils._operations.builds import UninstallBuild
from ....module_utils._operations.operation import Operation
from ....module_utils._operations.progress import Begin
from ..._plan.builds import Build, Recipe, build_for, ledger_entry, source_inputs
from ..._plan.distributions import ARCHITECTURES, distribution_of
from ..._plan.findings import Problem, Unfit, Verification
from ..._plan.goal import Goal, Host
from ..._plan.inputs import digest, is_settled, present, was_made_from
from ..._plan.out_of_service import finishing_step
from ..._plan.package_drift import damaged_packages
from ..._plan.packages import Repository, install
from ..._plan.plan import Plan, Step
from ..._spec.fields import Spec
from ..._spec.problems import Problems
from ..._spec.rules import check_package_version
from ..kubernetes.operator_values import brings_driver
from ..protocol import Component, HostByHost
from ..runtime.choice import found_runtime, runtime_name
from ..runtime.preflight import cdi_problems
from ..runtime.user import (
    RuntimeUser,
    leaving_drift,
    mends_runtime_drift,
    runtime_drift,
    runtime_is_as_wanted,
    settings_with_toolkit,
    stopped_runtime_findings,
)

INSTALL_STEP = "toolkit.install"
CONFIGURE_STEP = "toolkit.configure"

MAIN_PACKAGE = "nvidia-container-toolkit"  # whose version is the toolkit's
TOOLKIT_PACKAGES = (MAIN_PACKAGE, "nvidia-container-toolkit-base", "libnvidia-container-tools", "libnvidia-container1")
REPOSITORY = "https://nvidia.github.io/libnvidia-container"
RECIPE = Recipe(
    repo="https://github.com/NVIDIA/nvidia-container-toolkit.git",
    commands=[["make", "cmds"]],
    outputs=["nvidia-ctk", "nvidia-cdi-hook", "nvidia-container-runtime*"],
    env={"GIT_COMMIT": "{commit}"},
)


def toolkit_inputs(spec: Spec) -> list[str]:
    """The digests of what the toolkit is made from. The first is the one to store; see `digest_variants`."""
    block, digests = spec["nvidiaContainerToolkit"], []
    sources = source_inputs(block["source"], block["package"].get("version"), block.get("git"), block["latest"])
    for version, git, latest in sources:
        fields = present(
            install=block["install"],
            source=block["source"],
            enableCDI=block["enableCDI"],
            setAsDefault=block["setAsDefault"],
            package=present(channel=block["package"]["channel"], version=version),
            git=git,
            latest=latest,
        )
        digests.append(digest(fields))
    return digests


class Toolkit(HostByHost, RuntimeUser):
    """Installs the toolkit, gives the container runtime NVIDIA's runtime, and tries a container on the GPUs."""

    name = "toolkit"
    block = "nvidiaContainerToolkit"
    phase = "post-toolkit"
    steps = (INSTALL_STEP, CONFIGURE_STEP)
    packages = TOOLKIT_PACKAGES
    held_packages = TOOLKIT_PACKAGES

    def is_wanted(self, spec: Spec) -> bool:
        return spec["nvidiaContainerToolkit"]["install"]

    def check_spec(self, spec: Spec, problems: Problems) -> None:
        check_package_version(spec["nvidiaContainerToolkit"], self.block, problems)

    def runtime_settings(self, spec: Spec) -> RuntimeSettings:
        return settings_with_toolkit(spec)

    def facts(self, goal: Goal, wanted: Sequence[Component]) -> dict[str, object]:
        return FACTS.ask(None) if self in wanted else {}

    def preflight(self, goal: Goal, host: Host) -> Iterable[Problem]:
        yield from self.runtime_problems(goal, host)
        if goal.spec["nvidiaContainerToolkit"]["enableCDI"]:
            yield from cdi_problems(goal, host)
        facts, pin = FACTS.of(host.facts), goal.spec["nvidiaContainerToolkit"]["package"].get("version")
        if error := facts.get("configError"):
            yield Unfit(host.name, f"{error}.", "NVIDIA's runtime would start no container: mend or remove that file.")
        if (missing := facts.get("missingPrograms")) and _has_packages(host, without_v(pin)):
            cause = f"the toolkit's packages are installed, but {', '.join(missing)} is gone."
            yield Unfit(host.name, cause, f"Reinstall {', '.join(TOOLKIT_PACKAGES)}.")

    def plan_host(self, goal: Goal, host: Host, plan: Plan, recheck: bool) -> None:
        spec, block, runtime = goal.spec, goal.spec["nvidiaContainerToolkit"], runtime_name(goal)
        build = build_for(goal, self.name, RECIPE, block["source"], block.get("git"), block.get("latest"))
        pin = None if build else without_v(block["package"].get("version"))
        installation = self._installation(goal, host, build, pin)
        inputs, settings = toolkit_inputs(spec), self.runtime_settings(spec)
        is_unchanged = was_made_from(host, self.name, *inputs)
        # Where the runtime is a component too, that one has asked first.
        asks = is_unchanged and not spec["containerRuntime"]["install"]
        mends = asks and mends_runtime_drift(goal, host, plan, self.name)
        driver_root = _change_of_driver_root(goal, host)
        settled = not (installation or mends or driver_root) and self._is_settled(spec, host, build)
        if settled and not recheck:
            return
        plan.advice += (f"{host.name}: {advice}" for advice in _leftover_advice(spec, host))

        if is_unchanged:
            settings = leaving_drift(goal, host, settings)
        configuration = [ConfigureRuntime(runtime, settings), *driver_root, UpdateCdiSpec(block["enableCDI"])]
        change = Step(self.name, f"give {runtime} the nvidia runtime", configuration)
        if installation:
            summary = f"install the NVIDIA Container Toolkit {build.commit[:12] if build else pin or ''}".strip()
            if host.joined:  # in a step of its own, while the node still serves
                plan.add(host, INSTALL_STEP, Step(self.name, summary, [Begin(), *installation]))
            else:
                change = Step(self.name, f"{summary}, and {change.summary}", [*installation, *configuration])
            if build:
                change.becomes = {"version": build.version}

        found = found_runtime(host)
        mends_drift = bool(runtime_drift(host)) and not settings.get("leaveDrift")
        restarts_docker = runtime == "docker" and found is not None and (self.name in found["unmet"] or mends_drift)
        checks = [VerifyGpuContainer()] if host.facts["gpu"] else []
        finish = FinishToolkit(ledger_entry(MAIN_PACKAGE, build, "package"), inputs[0])
        plan.add(host, CONFIGURE_STEP, finishing_step(goal, host, change, checks, finish, disruptive=restarts_docker))
        if settled:
            plan.relabel_as_verifying(host, self.name, "the toolkit")

    def verify(self, goal: Goal, host: Host) -> Verification:
        """Give the package's version, unless a build lies over the package."""
        version = None if "commit" in host.entry(self.name) else _package_version(host)
        return Verification(version, stopped_runtime_findings(host))

    def add_bare_facts(self, goal: Goal, facts: Facts) -> None:
        FACTS.put(facts, {"loadedDriver": None})

    def _installation(self, goal: Goal, host: Host, build: Build | None, pin: str | None) -> list[Operation]:
        """The operations that put the toolkit's programs in place, or none where they already are."""
        operations: list[Operation] = []
        if not build and "commit" in host.entry(self.name):
            operations.append(UninstallBuild(self.name))
        if not _has_packages(host, pin) or damaged_packages(host, self.name):  # mending these restarts nothing
            default = None if build else goal.version_on_nodes(self.name, like=host)
            packages = install(goal.spec, host, TOOLKIT_PACKAGES, _repository(goal.spec, host))
            operations.append(replace(packages, hold=True, pin=pin, default=default))
        if build and host.facts["downloads"].get(self.name) != build.commit:
            return [*build.build_operations(host), *operations, *build.install_operations()]
        return operations

    def _is_settled(self, spec: Spec, host: Host, build: Build | None) -> bool:
        """Whether the toolkit, its CDI spec and the runtime are as we left them, and as the spec asks."""
        if not build and _package_version(host) != host.entry(self.name).get("version"):
            return False
        facts = FACTS.of(host.facts)
        has_cdi_spec = host.note(CDI_NOTE) == facts["loadedDriver"] and not facts.get("cdiSpecIsOutdated")
        if spec["nvidiaContainerToolkit"]["enableCDI"] and not has_cdi_spec:
            return False
        return is_settled(host, self.name, *toolkit_inputs(spec)) and runtime_is_as_wanted(host, self.name)


def _change_of_driver_root(goal: Goal, host: Host) -> list[Operation]:
    """The operation for a host whose driver is to come from the GPU Operator, or no longer is."""
    wanted = host.facts["gpu"] and not goal.spec["nvidiaDriver"]["install"] and brings_driver(goal)
    return [UseOperatorsDriver(wanted)] if wanted != bool(host.note(OPERATORS_DRIVER)) else []


def _leftover_advice(spec: Spec, host: Host) -> Iterator[str]:
    """What an earlier installation has left that may keep containers from their GPUs."""
    facts = FACTS.of(host.facts)
    if hidden := facts.get("hiddenPrograms"):
        yield f"the path has {', '.join(hidden)} ahead of the toolkit's programs. Remove them unless that is meant."
    if facts.get("hasNoCgroups"):
        yield f"{NVIDIA_RUNTIME_CONFIG} sets no-cgroups, which may keep root's containers from the GPUs. Turn it off."
    if spec["nvidiaContainerToolkit"]["enableCDI"] and (others := facts.get("otherCdiSpecs")):
        yield f"{', '.join(others)} in /etc/cdi also describes the GPUs, and runtimes drop such devices. Remove it."


def _package_version(host: Host) -> str:
    return upstream_version(host.facts["packages"].get(MAIN_PACKAGE, ""))


def _has_packages(host: Host, pin: str | None) -> bool:
    versions = [host.facts["packages"].get(name) for name in TOOLKIT_PACKAGES]
    return all(version and (not pin or satisfies(version, pin)) for version in versions)


def _repository(spec: Spec, host: Host) -> Repository:
    channel, arch = spec["nvidiaContainerToolkit"]["package"]["channel"], host.system["arch"]
    mirror = spec["mirrors"].get("nvidiaContainerToolkit")
    if distribution_of(host).format == "deb":
        return Repository(REPOSITORY, mirror, f"{channel}/deb/{arch}", "gpgkey", {"suites": "/"})
    return Repository(REPOSITORY, mirror, f"{channel}/rpm/{ARCHITECTURES[arch]}", "gpgkey", {"signed": "index"})
