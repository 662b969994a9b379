"""What the user says about kubeadm's documents: `kubeAdmConfig`, over it `kubeAdmPatches`, and over those `kubelet`."""

from __future__ import annotations

import functools
import json
import re
from typing import Any

import yaml

from ....module_utils._components.runtime.settings import CRI_SOCKETS
from ....module_utils._contract.errors import ProvisionError
from ....module_utils._contract.keys import Key
from ....module_utils._contract.wire import Json
from ..._plan.goal import Goal, Host
from ..runtime.choice import runtime_name

KUBEADM_KINDS = (
    "InitConfiguration",
    "JoinConfiguration",
    "ClusterConfiguration",
    "KubeletConfiguration",
    "KubeProxyConfiguration",
)
UNKNOWN_ADDRESS = "unknown:6443"  # for a placeholder, before the hosts have been asked
# In `Goal.files`, each under the name of the field that names the file.
KUBEADM_CONFIG: Key[str] = Key("kubeAdmConfig")
KIND_CONFIG: Key[str] = Key("kindConfig")


def cluster_name(goal: Goal) -> str:
    """The Environment's name, in a form that kubeadm accepts."""
    return re.sub(r"[^a-z0-9]+", "-", goal.name.lower())[:63].strip("-") or "kubernetes"


def pool_settings(goal: Goal, host: Host) -> Json:
    """A host's `kubelet` block, where its type makes that differ from the Environment's. `goal` is the whole one."""
    own = goal.for_host(host).spec.get("kubelet", {})
    return {} if own == goal.spec.get("kubelet", {}) else own


def users_documents(goal: Goal, version: str = "0.0.0", address: str = UNKNOWN_ADDRESS) -> dict[str, Json]:
    """All that the user says about each kind of document, with the placeholders filled in.

    The result is shared between callers: do not change it.
    """
    values = {
        "CriSocket": CRI_SOCKETS[runtime_name(goal)],
        "ClusterName": cluster_name(goal),
        "KubernetesVersion": f"v{version}",
        "ControlPlaneEndpoint": address.rpartition(":")[0],
    }

    def fill(placeholder: re.Match[str]) -> str:
        if (name := placeholder[1].strip("- ").removeprefix(".")) not in values:
            raise ProvisionError(f"kubeAdmConfig may hold only the placeholders .{', .'.join(values)}; not {name!r}.")
        return values[name]

    without_comments = re.sub(r"(?m)^\s*#.*$", "", KUBEADM_CONFIG.of(goal.files) or "")
    text = re.sub(r"\{\{(.*?)\}\}", fill, without_comments)
    patches = list(goal.spec["kubernetes"]["kubeAdmPatches"])
    if kubelet := goal.spec.get("kubelet"):
        patches.append(json.dumps({**kubelet, "kind": "KubeletConfiguration"}))
    return _by_kind(text, *patches)


@functools.cache
def _by_kind(config: str, *patches: str) -> dict[str, Json]:
    try:
        documents = [each for each in yaml.safe_load_all(config) if each is not None]
    except yaml.MarkedYAMLError as error:
        raise ProvisionError(f"kubeAdmConfig is not valid YAML: {error.problem}") from None
    if not all(isinstance(each, dict) and each.get("kind") in KUBEADM_KINDS for each in documents):
        raise ProvisionError(f"Each document of kubeAdmConfig needs a `kind` out of {', '.join(KUBEADM_KINDS)}.")
    merged: dict[str, Json] = {kind: {} for kind in KUBEADM_KINDS}
    for each in [*documents, *map(yaml.safe_load, patches)]:
        merged[each["kind"]] = merge(merged[each["kind"]], each)
    return merged


def merge(base: Any, over: Any, name: str = "") -> Any:
    """Lay one document, or the value of its field `name`, over another.

    Mappings merge and lists replace, but for arguments, which merge by name, and certificate names, which add up.
    """
    if name.lower().endswith("extraargs") and isinstance(over, list) and isinstance(base, list):
        replaced = [_name_of(each) for each in over]
        return [each for each in base if _name_of(each) not in replaced] + over
    if name == "certSANs" and isinstance(over, list):
        return list(dict.fromkeys([*(base or []), *over]))
    if isinstance(base, dict) and isinstance(over, dict):
        return {**base, **{key: merge(base.get(key), value, str(key)) for key, value in over.items()}}
    return over


def _name_of(argument: object) -> object:
    """An argument's name. One of another shape stands for itself, and is left for kubeadm to refuse."""
    return argument.get("name") if isinstance(argument, dict) else argument
