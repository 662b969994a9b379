"""The settings that this node's programs are given, as their files have them."""

from __future__ import annotations

from typing import TypedDict

from ..._system.fact_reader import FactReader
from ..._system.ledger import Ledger
from ..._system.system import System
from .dns import KUBELET_CONFIG
from .static_pods import STATIC_PODS, flags_of


class SettingsFacts(TypedDict):
    """The probe's answer. It may hold what the user has written in `kubeAdmPatches`, so it is never shown."""

    kubelet: str  # its config, as YAML; empty where there is none
    flags: dict[str, list[str]]  # by static pod; empty for one that this host does not run


def read_settings(system: System, ledger: Ledger, question: None) -> SettingsFacts:
    """Answer the probe."""
    return {
        "kubelet": system.text(KUBELET_CONFIG),
        "flags": {pod: flags_of(system, pod) for pod in STATIC_PODS},
    }


FACTS = FactReader("nodeSettings", read_settings)
