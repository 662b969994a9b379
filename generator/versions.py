"""docs/versions.md: the default versions, what upstream supports, and the distributions."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from plugins.plugin_utils._components import defaults
from plugins.plugin_utils._plan.distributions import DISTRIBUTIONS

TITLES = {
    "kubernetes": "Kubernetes",
    "containerd": "containerd",
    "cni-plugins": "CNI plugins",
    "cri-dockerd": "cri-dockerd",
    "kind": "kind",
    "kind-node": "Kubernetes under kind",
    "calico": "Calico",
    "flannel": "Flannel",
    "device-plugin": "NVIDIA's device plugin",
    "gpu-operator": "NVIDIA's GPU Operator",
    "helm": "Helm",
}
PAGE = """\
# Versions

This page lists the versions that a host gets by default, the Linux distributions that the collection knows, and which
versions their makers still support. To choose another version, set its [field](fields.md) in the Environment:

```yaml
spec:
  kubernetes:
    install: true
    release: {{version: 1.34}}
```

## Defaults

A new host gets these versions where the Environment names none. A host keeps what it has installed, a new node gets
what its cluster runs, and a [bundle](mirrors.md#bundles) keeps the defaults that it was made with. The last column has
the default for a cluster whose Kubernetes is older than the minor version that it names.
[Components](components.md#versions) has the defaults that are not fixed numbers.

{defaults}

## Distributions

A system's name consists of `ID` and `VERSION_ID` from `/etc/os-release`. Use that name in `gpudeck_bundle_systems`.
The two folders are those of NVIDIA's and Docker's package repositories that the system installs from, which a
[mirror](mirrors.md) has to carry. [Support](support.md) says what has been run on each system.

{distributions}

## What upstream supports

If a version has reached its end of life, or a cluster combines versions that the table below does not list together, a
run prints advice and goes on. Such advice is not a warning, so it does not fail a run with `gpudeck_strict`.

{kubernetes}

A minor version of containerd that is later than those listed counts as supported. CRI-O must have the same minor
version as Kubernetes.

An upgrade of Kubernetes leaves Calico and the container runtime as they are, and tells you which of their versions to
set. Only the last two minor versions of Calico get fixes, and each can be upgraded to only from the two before it.

The makers of containerd and of the NVIDIA driver end their support at these dates:

{ends}
"""


def versions_page() -> str:
    """The page's text."""
    return PAGE.format(defaults=_defaults(), distributions=_distributions(), kubernetes=_kubernetes(), ends=_ends())


def _defaults() -> str:
    rows = []
    for program, version in defaults.DEFAULTS["newest"].items():
        older = reversed(defaults.DEFAULTS["older"].get(program, {}).items())
        rows.append((TITLES[program], version, "; ".join(f"{each} before {minor}" for minor, each in older)))
    return _table(("Program", "Default", "With an older Kubernetes"), rows)


def _distributions() -> str:
    rows = [
        (f"`{name}`", each.driver_branch or "The newest", f"`{each.cuda}`", each.docker or "None", each.caveat)
        for name, each in DISTRIBUTIONS.items()
    ]
    return _table(("System", "Default driver branch", "NVIDIA's folder", "Docker's folder", "Caveat"), rows)


def _kubernetes() -> str:
    rows = []
    for minor, end in reversed(defaults.KUBERNETES_ENDS.items()):
        containerd = ", ".join(f"{each}+" for each in defaults.CONTAINERD_LISTS[minor])
        calico = ", ".join(each for each, (first, last) in defaults.CALICO_LISTS.items() if first <= minor <= last)
        rows.append((minor, end, containerd, calico))
    return _table(("Kubernetes", "End of life", "containerd", "Calico"), rows)


def _ends() -> str:
    tables = {"containerd": defaults.CONTAINERD_ENDS, "Driver": defaults.DRIVER_ENDS}
    rows = [(name, "; ".join(f"{line} in {end}" for line, end in ends.items())) for name, ends in tables.items()]
    return _table(("Program", "End of life"), rows)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])
