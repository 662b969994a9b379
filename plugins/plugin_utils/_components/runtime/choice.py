"""Which container runtime an Environment's hosts use."""

from __future__ import annotations

from ....module_utils._components.runtime.facts import FACTS, RuntimeFacts
from ....module_utils._components.runtime.settings import RuntimeName
from ..._plan.goal import Goal, Host
from ..._spec.fields import Spec


def named_runtime(spec: Spec) -> RuntimeName | None:
    """The runtime that the spec asks for, or None where it leaves that to what the hosts have."""
    block = spec["containerRuntime"]
    return block["name"] if block["install"] or block["name"] != "containerd" else None


def found_runtime(host: Host) -> RuntimeFacts | None:
    """The facts of a host's runtime, or None where it has none or was not asked."""
    facts = runtime_traces(host)
    return None if not facts or facts.get("isAbsent") else facts


def runtime_traces(host: Host) -> RuntimeFacts | None:
    """The facts of a host's runtime, also of one that the spec names and that is absent but may have left files."""
    return FACTS.of(host.facts) if FACTS.is_in(host.facts) else None


def runtime_name(goal: Goal) -> RuntimeName:
    """The runtime to use: the spec's, else the first that a host has, else containerd."""
    found = (runtime["name"] for runtime in map(found_runtime, goal.hosts) if runtime)
    return named_runtime(goal.spec) or next(found, "containerd")
