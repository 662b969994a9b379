"""The facts of a made-up host that has never been a node. A bundle is planned for that host."""

from __future__ import annotations

from ....module_utils._components.kubernetes.disks import Disk
from ....module_utils._components.kubernetes.facts import FACTS
from ....module_utils._components.kubernetes.fitness_facts import FACTS as FITNESS
from ....module_utils._components.kubernetes.fitness_facts import KUBELET_FOLDER, FitnessFacts
from ....module_utils._components.kubernetes.settings_facts import FACTS as SETTINGS
from ....module_utils._components.kubernetes.static_pods import STATIC_PODS
from ....module_utils._contract.facts import Facts


def add_bare_facts(facts: Facts) -> None:
    """Add the answer to each question that a first run asks."""
    FITNESS.put(facts, bare_fitness())
    SETTINGS.put(facts, {"kubelet": "", "flags": {pod: [] for pod in STATIC_PODS}})
    FACTS.put(
        facts,
        {
            "authority": None,
            "apiServerVersion": None,
            "standalone": None,
            "cluster": None,
            "services": [],
            "stopped": [],
            "loginKubeconfig": False,
            "reachesDns": None,
            "isForbidden": False,
        },
    )


def bare_fitness() -> FitnessFacts:
    """The preflight's facts of a new host with nothing in the way."""
    disk: Disk = {"folder": KUBELET_FOLDER, "bytes": 2**40, "freeBytes": 2**40, "inodes": 0, "freeInodes": 0}
    return {
        "addresses": None,
        "identifiers": {},
        "disk": disk,
        "cniConfigs": [],
        "firewall": None,
        "selinux": None,
        "hasAddressCheck": False,
        "newcomer": {
            "cpus": 8,
            "memoryMiB": 32768,
            "missingControllers": [],
            "nameservers": ["192.0.2.53"],
            "listeners": [],
            "present": [],
            "attempts": [],
            "imageDisks": {},
            "otherKubelets": {},
            "kubeletOverrides": [],
            "kubeconfigObstacle": None,
        },
        "member": None,
    }
