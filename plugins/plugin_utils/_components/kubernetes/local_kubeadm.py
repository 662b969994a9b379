"""Questions to the real kubeadm, which runs on the controller for them and touches nothing."""

from __future__ import annotations

import os
import platform
import tempfile
from collections.abc import Sequence
from dataclasses import replace

from ....module_utils._components.kubernetes.joining import JoinCluster
from ....module_utils._components.kubernetes.kubeadm import AlignRuntime, FormCluster, config_text, pause_image
from ....module_utils._components.kubernetes.settings import CheckSettings
from ....module_utils._contract.errors import ProvisionError
from ....module_utils._contract.steps import UntriedWork
from ....module_utils._contract.wire import Json
from ....module_utils._operations.operation import Operation
from ....module_utils._system.os_facts import ARCHITECTURES
from ....module_utils._system.system import System
from ..._plan.findings import Problem
from ..._plan.goal import Lookups
from ..._plan.plan import Plan
from . import upstream

RUNS_HERE = platform.system() == "Linux" and platform.machine() in ARCHITECTURES
# kubeadm wants a join to name a cluster, and does not contact it to validate.
STAND_IN_DISCOVERY = {"file": {"kubeConfigPath": "/dev/null"}, "tlsBootstrapToken": "000000.0000000000000000"}


def try_config(plan: Plan, lookups: Lookups) -> list[UntriedWork]:
    """Have kubeadm check the plan's documents for a dry run. Add to `plan` what fails, and return what is untried."""
    if not any(isinstance(each, AlignRuntime) for each in plan.operations()):
        return []
    if not RUNS_HERE:
        return [{"what": "kubeadm's config", "why": "kubeadm runs only on a Linux controller"}]
    try:
        _add_pause_images(plan, lookups)
        for documents in _one_config_of_each_kind(plan):
            _ask(lookups, plan.cluster_version, documents, "validate")
    except ProvisionError as error:
        plan.problems.append(Problem(None, f"kubeadm does not accept its config: {error}"))
    return []


def control_plane_images(operations: Sequence[Operation], lookups: Lookups, warnings: list[str]) -> list[str]:
    """The images that kubeadm would pull for these operations."""
    images = []
    for each in operations:
        if isinstance(each, AlignRuntime) and RUNS_HERE:
            images += _images(lookups, each.configuration)
        elif isinstance(each, AlignRuntime):
            warnings.append("kubeadm runs only on Linux. Add to images.txt what `kubeadm config images list` prints.")
    return images


def _add_pause_images(plan: Plan, lookups: Lookups) -> None:
    """Tell the runtimes' dry runs which pause image they would get, since the hosts may have no kubeadm to ask yet."""
    by_version: dict[str, str] = {}

    def with_pause(operation: Operation) -> Operation:
        if not isinstance(operation, AlignRuntime):
            return operation
        if (version := operation.configuration["kubernetesVersion"]) not in by_version:
            by_version[version] = pause_image(_images(lookups, operation.configuration))
        return replace(operation, settings=operation.settings | {"pause": by_version[version]})

    plan.replace_operations(with_pause)


def _one_config_of_each_kind(plan: Plan) -> list[list[Json]]:
    kinds: dict[str, list[Json]] = {}
    for each in plan.operations():
        if isinstance(each, AlignRuntime):
            kinds["cluster"] = [each.configuration]
        elif isinstance(each, FormCluster):
            kinds["init"] = each.documents
        elif isinstance(each, CheckSettings):
            kinds |= {config_text(documents[2:]): documents for documents in each.configs}
        elif isinstance(each, JoinCluster):
            role = "control plane" if "controlPlane" in each.document else "worker"
            kinds[role] = [{**each.document, "discovery": STAND_IN_DISCOVERY}]
    return list(kinds.values())


def _images(lookups: Lookups, configuration: Json) -> list[str]:
    return _ask(lookups, configuration["kubernetesVersion"][1:], [configuration], "images", "list").split()


def _ask(lookups: Lookups, version: str, documents: list[Json], *command: str) -> str:
    """The answer of `kubeadm config COMMAND` about these documents."""
    kubeadm = lookups.fetch(upstream.release("kubeadm", version, ARCHITECTURES[platform.machine()]), [])["path"]
    os.chmod(kubeadm, 0o700)
    with tempfile.NamedTemporaryFile("w") as config:
        config.write(config_text(documents))
        config.flush()
        return System().run(kubeadm, "config", *command, "--config", config.name)
