"""What a node's files say of its settings, compared with what the user asks for."""

from __future__ import annotations

import functools
import re
from typing import Any

import yaml

from ....module_utils._components.kubernetes.kubelet import KUBELET
from ....module_utils._components.kubernetes.settings_facts import FACTS
from ....module_utils._contract.wire import Json
from ..._plan.goal import Host
from .users_settings import ARGUMENTS, named_arguments, value_at

# The kubelet's fields that decide where running containers have been put, so that their change needs a drain.
PLACEMENT = (
    *("cpuManagerPolicy", "cpuManagerPolicyOptions", "reservedSystemCPUs", "memoryManagerPolicy", "reservedMemory"),
    *("topologyManagerPolicy", "topologyManagerScope", "topologyManagerPolicyOptions", "cgroupRoot"),
)
RESERVATIONS = ("kubeReserved", "systemReserved", "evictionHard")  # which count too, under a static policy
_DEFAULTS: tuple[object, ...] = (None, "", {}, [], "none", "None", "container")  # of all those fields
_NOT_THE_USERS = ("apiVersion", "kind", "rotateCertificates")  # kubeadm always turns the last on
_SECONDS = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}


def kubelet_config(host: Host) -> Json:
    """The config of a host's kubelet. It is empty where that is not known."""
    return yaml_mapping(FACTS.of(host.facts)["kubelet"]) if FACTS.is_in(host.facts) else {}


def flags(host: Host, pod: str) -> list[str]:
    """The arguments of one of a host's static pods. There are none where that is not known."""
    return FACTS.of(host.facts)["flags"][pod] if FACTS.is_in(host.facts) else []


def flag(host: Host, pod: str, name: str) -> str | None:
    """The value of one of those arguments."""
    return dict(each[2:].partition("=")[::2] for each in flags(host, pod)).get(name)


def changes_placement(host: Host, wanted: Json) -> bool:
    """Whether a kubelet that gets the KubeletConfiguration `wanted` has to place its containers anew."""
    if not (live := kubelet_config(host)):
        return False
    is_static = any(str(wanted.get(key)).lower() == "static" for key in ("cpuManagerPolicy", "memoryManagerPolicy"))
    for key in (*PLACEMENT, *(RESERVATIONS if is_static else ())):
        has, asked = (None if each.get(key) in _DEFAULTS else each[key] for each in (live, wanted))
        if not (_fits(asked, has) and _fits(has, asked)):
            return True
    return False


def patch_that_keeps_placement(host: Host, wanted: Json) -> Json:
    """A merge patch that gives the KubeletConfiguration `wanted` the placement that a host's kubelet has now."""
    live, patch = kubelet_config(host), {}
    for key in (*PLACEMENT, *RESERVATIONS):
        has, asked = live.get(key), wanted.get(key)
        patch[key] = dict.fromkeys(asked) | has if isinstance(has, dict) and isinstance(asked, dict) else has
    return patch


def undone_settings(host: Host, cluster: Json, kubelet: Json) -> dict[str, list[str]]:
    """The names of the user's settings that a host's files lack, by part. The documents are the user's own."""
    undone = {}
    if live := kubelet_config(host):
        asked_of_it = (key for key in kubelet if key not in _NOT_THE_USERS)
        undone[KUBELET] = [key for key in asked_of_it if not _fits(kubelet[key], live.get(key))]
    for pod, path in ARGUMENTS.items():
        if has := [_plain(each) for each in flags(host, pod)]:
            asked = named_arguments(value_at(cluster, path))
            undone[pod] = [f"--{name}" for name, value in asked if _is_lacking(name, value, has)]
    return {part: names for part, names in undone.items() if names}


def _is_lacking(name: str, value: str, has: list[str]) -> bool:
    """kubeadm folds a value with spaces over several lines, and corrects `authorization-mode`."""
    return " " not in value and name != "authorization-mode" and _plain(f"--{name}={value}") not in has


def _plain(argument: str) -> str:
    return re.sub(r"""['"\\]""", "", argument)


def _fits(asked: Any, has: Any) -> bool:
    """Whether a value is as it was asked for. kubeadm leaves out an empty one, and writes `1m` as `1m0s`."""
    if isinstance(asked, dict):
        return all(_fits(value, has.get(key) if isinstance(has, dict) else None) for key, value in asked.items())
    if isinstance(asked, list):
        return len(asked) == len(has or []) and all(map(_fits, asked, has or []))
    return bool(asked == has or (not asked and not has) or _measure(asked) == _measure(has))


def _measure(value: object) -> object:
    """A duration in seconds, a size in bytes, or else the value's text."""
    text = str(value)
    if re.fullmatch(r"(\d+(\.\d+)?(h|ms|m|s))+", text):
        return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(r"([\d.]+)(h|ms|m|s)", text))
    if size := re.fullmatch(r"(\d+(?:\.\d+)?)(?:([kKMGT])(i?))?", text):
        return float(size[1]) * (1024 if size[3] else 1000) ** " KMGT".index((size[2] or " ").upper())
    return text


@functools.cache
def yaml_mapping(text: str) -> Json:
    """The mapping in a text, or an empty one where it has none. The result is shared: do not change it."""
    try:
        config = yaml.safe_load(text)
    except yaml.YAMLError:
        return {}
    return config if isinstance(config, dict) else {}
