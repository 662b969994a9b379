"""Planning the runtime's steps for one host."""

from __future__ import annotations

import hashlib
from dataclasses import replace

from ....module_utils._components.runtime.operations import ConfigureRuntime, FinishRuntime, VerifyRuntimeVersion
from ....module_utils._components.runtime.settings import RUNTIME_NOTE, RuntimeName, RuntimeSettings
from ....module_utils._contract.ledger import inputs_note
from ....module_utils._operations.builds import UninstallBuild
from ....module_utils._operations.files import WriteFile
from ....module_utils._operations.operation import Operation
from ....module_utils._operations.services import JoinGroup, PlanRestart
from ..._plan.builds import ledger_entry
from ..._plan.findings import Refusal
from ..._plan.goal import Goal, Host
from ..._plan.inputs import was_made_from
from ..._plan.out_of_service import finishing_step
from ..._plan.plan import Plan, Step
from ..._plan.proxy import proxy_files
from ..kubernetes.network import endpoint, subnets
from .choice import runtime_traces
from .inputs import runtime_inputs
from .packages import install_runtime_packages
from .preflight import leftover_advice
from .programs import COMPONENT, Programs
from .user import (
    base_settings,
    enabling_operations,
    leaving_drift,
    mends_runtime_drift,
    runtime_drift,
    runtime_is_as_wanted,
)

DOWNLOAD_STEP = "runtime.download"
INSTALL_STEP = "runtime.install"


def plan_runtime(goal: Goal, host: Host, plan: Plan, recheck: bool) -> None:
    """Add the steps that give a host its runtime, unless it is already as the spec asks."""
    programs = Programs(goal, host)
    name, build = programs.name, programs.build
    proxy = _proxy_files(goal, name)
    inputs = runtime_inputs(goal.spec, proxy)
    intact = is_intact(host, programs) and not programs.will_change
    settled = intact and was_made_from(host, COMPONENT, *inputs)
    enabling = enabling_operations(host)
    needs_no_change = settled and not mends_runtime_drift(goal, host, plan, COMPONENT)
    if needs_no_change and not recheck:
        if enabling:
            plan.add(host, INSTALL_STEP, Step(COMPONENT, f"enable {name}, which would not start at a boot", enabling))
        return
    _refuse_another_runtime(host, name)
    if programs.installs_package and (traces := runtime_traces(host)):
        plan.advice += leftover_advice(host, traces)

    summary, preparation, installation = _change_programs(goal, host, programs)
    if preparation:
        verb = "build" if programs.needs_build else "download"
        plan.add(host, DOWNLOAD_STEP, Step(COMPONENT, f"{verb} {name}", preparation))
    settings = leaving_drift(goal, host, base_settings(goal.spec)) if settled else base_settings(goal.spec)
    change = Step(COMPONENT, summary, [*installation, *_configure(programs, proxy, settings), *enabling])
    if build and programs.needs_build:
        change.becomes = {"version": build.version}
    mends_drift = bool(runtime_drift(host)) and not settings.get("leaveDrift")
    restarts = not intact or mends_drift or not (settled or _has_proxy(programs, proxy))
    # Docker's restart ends its containers, so that is for a drained node.
    disruptive = programs.will_change or (name == "docker" and restarts)
    finish = FinishRuntime(ledger_entry(name, build, "package"), inputs[0])
    plan.add(host, INSTALL_STEP, finishing_step(goal, host, change, [], finish, disruptive=disruptive))
    if needs_no_change and not enabling:
        plan.relabel_as_verifying(host, COMPONENT, name)


def is_intact(host: Host, programs: Programs) -> bool:
    """Whether the runtime was finished, is still as we left it, and serves with the spec's settings."""
    return (
        programs.found is not None
        and programs.found["version"] == host.entry(COMPONENT).get("version")
        and bool(host.note(inputs_note(COMPONENT)))
        and COMPONENT not in host.facts["altered"]
        and runtime_is_as_wanted(host, COMPONENT)
    )


def _has_proxy(programs: Programs, proxy: list[WriteFile]) -> bool:
    """Whether the service is known to have the very variables that these files would give it."""
    text = proxy[0].text
    wanted = hashlib.sha256(text.encode()).hexdigest() if text else ""
    return programs.found is not None and programs.found.get("proxyDigest") == wanted


def _change_programs(goal: Goal, host: Host, programs: Programs) -> tuple[str, list[Operation], list[Operation]]:
    """The summary of the change, the operations that can run while the node serves, and those that cannot."""
    name, build = programs.name, programs.build
    summary = f"configure {name}"
    preparation: list[Operation] = []
    installation: list[Operation] = []
    if programs.has_unwanted_build:
        installation.append(UninstallBuild(COMPONENT, restart=name))
    if programs.installs_package:
        packages = install_runtime_packages(goal, host, name, programs.pin)
        if host.joined or programs.needs_build:  # a missing package then shows before the drain or the long build
            preparation.append(replace(packages, download_only=True))
        installation.append(packages)
        summary = f"install {name} {programs.pin or packages.default or ''}".strip()
    if build and programs.needs_build:
        preparation += build.build_operations(host)
        installation += build.install_operations(restart=name)
        summary = f"install {name} from the commit {build.commit[:12]}"
    if programs.found and installation:
        summary += f" over {programs.found['version']}"
    return summary, preparation, installation


def _configure(programs: Programs, proxy: list[WriteFile], settings: RuntimeSettings) -> list[Operation]:
    """The operations that follow the installation."""
    name = programs.name
    operations: list[Operation] = []
    if name == "crio" and programs.replaces_package:  # its service cannot be asked which version it runs
        operations.append(PlanRestart(name))
    operations += [*proxy, ConfigureRuntime(name, settings)]
    if programs.pin and not settings.get("leaveDrift"):
        operations.append(VerifyRuntimeVersion(name, programs.pin))
    if name == "docker":
        operations.append(JoinGroup("docker"))
    return operations


def _proxy_files(goal: Goal, name: RuntimeName) -> list[WriteFile]:
    """The files that give the runtime the proxy, for everything but the cluster's own addresses."""
    direct = [*subnets(goal), ".svc", ".cluster.local"]
    if address := endpoint(goal):
        direct.append(address.rpartition(":")[0])
    return proxy_files(goal.spec, name, direct)


def _refuse_another_runtime(host: Host, name: RuntimeName) -> None:
    in_use = host.note(RUNTIME_NOTE) or name
    if host.joined and in_use != name:
        raise Refusal(None, f"{host.name} is a node with {in_use}.", f"To change to {name}, reset it first.")
