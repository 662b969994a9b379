"""The operations that give a node the programs that it lacks, from releases or from a build."""

from __future__ import annotations

from collections.abc import Iterable

from ....module_utils._operations.builds import InstallBuild
from ....module_utils._operations.files import InstallRelease
from ....module_utils._operations.operation import Operation
from ..._plan.builds import Build
from ..._plan.goal import Goal, Host
from . import upstream


def kubernetes_programs(
    goal: Goal, host: Host, version: str, build: Build | None, names: Iterable[str]
) -> list[Operation]:
    """An operation for each of these programs of Kubernetes that is not in place, from a release or a build."""
    if not build:
        return release_operations(goal, host, version, names)
    return [
        InstallBuild(name, build.commit, [f"_output/bin/{name}"], "/usr/local/bin", _service_of(name))
        for name in names
        if host.facts["downloads"].get(name) != build.commit
    ]


def release_operations(goal: Goal, host: Host, kubernetes: str, names: Iterable[str]) -> list[Operation]:
    """An operation for each of these releases that is not in place in its version."""
    operations: list[Operation] = []
    for name in names:
        version = upstream.program_version(goal, name, kubernetes, host.facts["downloads"])
        if version == host.facts["downloads"].get(name):
            continue
        files = {name: upstream.release(name, version, host.system["arch"])}
        if name == "cni-plugins":  # a network plugin may put its own build of a CNI program in place of ours
            operations.append(InstallRelease(files, name, version, "/opt/cni/bin", shared=True))
        else:
            operations.append(InstallRelease(files, name, version, restart=_service_of(name)))
    return operations


def _service_of(program: str) -> str | None:
    """The service that has to restart when a program is replaced."""
    return "kubelet" if program == "kubelet" else None
