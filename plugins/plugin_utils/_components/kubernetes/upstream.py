"""Where Kubernetes' programs and manifests come from: upstream's releases, or a build of its repository."""

from __future__ import annotations

import re
from dataclasses import replace

from ....module_utils._contract.errors import ProvisionError
from ....module_utils._contract.steps import Download, File
from ....module_utils._contract.versions import numbers, without_v
from ..._plan.builds import Build, Recipe, build_for
from ..._plan.goal import Goal
from ..defaults import default_version
from .step_names import COMPONENT

PROGRAMS_RECIPE = Recipe(
    "https://github.com/kubernetes/kubernetes.git",
    [["make", "WHAT=cmd/kubeadm cmd/kubelet cmd/kubectl"]],
    env={
        "KUBE_GIT_VERSION": "v{version}+{commit}",
        "KUBE_GIT_COMMIT": "{commit}",
        "KUBE_GIT_TREE_STATE": "archive",
        "FORCE_HOST_GO": "y",
    },
    needs={"deb": ["rsync"], "rpm": ["rsync"]},
)
KIND_IMAGE_RECIPE = replace(
    PROGRAMS_RECIPE, commands=[["kind", "build", "node-image", "--image", "gpudeck/node:{commit}", "."]]
)


def wanted_build(goal: Goal, recipe: Recipe) -> Build | None:
    """The build that the spec asks for, or None where it asks for a release."""
    block = goal.spec["kubernetes"]
    return build_for(goal, COMPONENT, recipe, block["source"], block.get("git"), block.get("latest"))


def pinned_version(goal: Goal, build: Build | None) -> str | None:
    """The version or minor that the spec asks for, if any. A build stands for the version of its nearest tag."""
    return build.version if build else without_v(goal.spec["kubernetes"]["release"].get("version"))


def minor_of(version: str) -> str:
    """A version's minor: `1.34.3` gives `1.34`."""
    return "{}.{}".format(*numbers(version))


def full_version(goal: Goal, version: str) -> str:
    """The version itself or, for a minor, its newest patch."""
    if len(numbers(version)) != 2:
        return version
    url = f"https://dl.k8s.io/release/stable-{version}.txt"
    answer = goal.lookups.read(url).strip()
    if not re.fullmatch(rf"v{re.escape(version)}\.\d+", answer):
        raise ProvisionError(f"{url} names no release. Give the version in full.")
    return answer[1:]


def program_version(goal: Goal, name: str, kubernetes: str, installed: dict[str, str]) -> str:
    """The version of a program for a node that runs the version `kubernetes`, and has `installed` so far."""
    block = goal.spec["kubernetes"]
    if name == "crictl":
        minor = numbers(kubernetes)[:2]
        if "-" in kubernetes:  # crictl comes out only after the minor that this pre-release leads to
            minor = min(minor, numbers(default_version(goal, "kubernetes"))[:2])
        return without_v(block.get("crictlVersion")) or installed.get(name) or "{}.{}.0".format(*minor)
    if name == "cni-plugins":
        pin = without_v(block.get("cniPluginsVersion"))
        return pin or installed.get(name) or _on_nodes(goal, name) or default_version(goal, "cni-plugins")
    if name == "cri-dockerd":
        return installed.get(name) or _on_nodes(goal, name) or default_version(goal, "cri-dockerd")
    return kubernetes


def _on_nodes(goal: Goal, name: str) -> str | None:
    """The version of a downloaded program that the cluster's nodes have."""
    return next(filter(None, (host.facts.get("downloads", {}).get(name) for host in goal.hosts if host.joined)), None)


def release(name: str, version: str, arch: str) -> Download:
    """A program or an archive of programs, with the checksum file that upstream publishes beside it."""
    if name == "cri-dockerd":  # which has none
        return {"url": _github("Mirantis/cri-dockerd", version, f"cri-dockerd-{version}.{arch}.tgz")}
    if name == "kind":
        url = _github("kubernetes-sigs/kind", version, f"kind-linux-{arch}")
        return {"url": url, "checksumUrl": f"{url}.sha256sum"}
    if name == "crictl":
        url = _github("kubernetes-sigs/cri-tools", version, f"crictl-v{version}-linux-{arch}.tar.gz")
    elif name == "cni-plugins":
        url = _github("containernetworking/plugins", version, f"cni-plugins-linux-{arch}-v{version}.tgz")
    else:
        url = f"https://dl.k8s.io/release/v{version}/bin/linux/{arch}/{name}"
    return {"url": url, "checksumUrl": f"{url}.sha256"}


def flannel_manifests(version: str) -> dict[str, File]:
    """The manifest of a release of Flannel."""
    return {"flannel": {"url": _github("flannel-io/flannel", version, "kube-flannel.yml")}}


def calico_manifests(version: str) -> dict[str, File]:
    """The manifests of Calico's operator, in the order in which to apply them."""
    names = ["operator-crds.yaml", "tigera-operator.yaml"] if numbers(version) >= (3, 30) else ["tigera-operator.yaml"]
    base = f"https://raw.githubusercontent.com/projectcalico/calico/v{version}/manifests"
    return {name: {"url": f"{base}/{name}"} for name in names}


def calico_images(version: str) -> list[str]:
    """The images that Calico's operator pulls."""
    registry = "quay.io" if numbers(version) >= (3, 31) else "docker.io"
    names = ("cni", "csi", "kube-controllers", "node", "node-driver-registrar", "pod2daemon-flexvol", "typha")
    if numbers(version) >= (3, 33):  # where one image has taken the place of most
        return [f"{registry}/calico/{name}:v{version}" for name in ("calico", "node", "third-party-cni-plugins")]
    return [f"{registry}/calico/{name}:v{version}" for name in ("apiserver", *names)]


def _github(project: str, version: str, asset: str) -> str:
    return f"https://github.com/{project}/releases/download/v{version}/{asset}"
