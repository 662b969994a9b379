"""What the pod of each active check runs."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal, get_args

from ...module_utils._programs.gpu_pods import PodCheck
from .._spec.fields import ChecksSpec

ActiveCheck = Literal["cuda", "dcgm", "nccl"]
ACTIVE_CHECKS: tuple[ActiveCheck, ...] = get_args(ActiveCheck)  # in the order in which they run
IMAGES: dict[ActiveCheck, str] = {
    "cuda": "nvcr.io/nvidia/k8s/cuda-sample:vectoradd-cuda12.5.0-ubuntu22.04",
    "dcgm": "nvcr.io/nvidia/cloud-native/dcgm:4.6.0-1-ubuntu24.04",
    "nccl": "nvcr.io/nvidia/pytorch:25.08-py3",
}
# With the pull of the image. DCGM's levels take seconds, about two minutes, fifteen minutes, and an hour.
CUDA_SECONDS, NCCL_SECONDS, DCGM_SECONDS = 600, 2400, {1: 900, 2: 1500, 3: 3600, 4: 10800}
# nccl-tests lowers the largest size by itself on a GPU with less memory. Some images have only its build for MPI.
NCCL_SCRIPT = (
    'exec "$(command -v all_reduce_perf || command -v all_reduce_perf_mpi || echo all_reduce_perf)" '
    '-b 8M -e 8G -f 2 -g "$GPUS"'
)


def active_among(names: Iterable[str]) -> list[ActiveCheck]:
    """The active checks among these names, in their order."""
    wanted = set(names)
    return [name for name in ACTIVE_CHECKS if name in wanted]


def pod_check(name: ActiveCheck, settings: ChecksSpec) -> PodCheck:
    """An active check, as these settings make it."""
    level = settings.get("dcgmLevel", 1)
    script, seconds = {
        "cuda": ("", CUDA_SECONDS),
        "dcgm": (f"nv-hostengine && exec dcgmi diag -r {level} -j", DCGM_SECONDS[level]),
        "nccl": (NCCL_SCRIPT, NCCL_SECONDS),
    }[name]
    return {
        "image": settings.get("images", {}).get(name, IMAGES[name]),
        "script": script.replace("$(", "$$("),  # or Kubernetes would look for a variable of that name
        "isPrivileged": name == "dcgm",
        "seconds": settings.get("activeTimeout", seconds),
    }
