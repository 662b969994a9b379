"""Reading everything that the planner needs to know about a host, in one call that changes nothing."""

from __future__ import annotations

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from .._contract.facts import PROBE, Facts, ProbeRequest
from .._system.files import is_intact, locked
from .._system.kubectl import has_joined
from .._system.ledger import STEP_LOCK, Ledger, state_directory
from .._system.nvidia_smi import loaded_version, summarize_gpus
from .._system.os_facts import read_system
from .._system.package_facts import read_complaint, read_package_facts
from .._system.pci import has_gpu
from .._system.system import System
from .._templates.forecast import forecast
from .history import read_history
from .serve import handler


def probe(request: ProbeRequest) -> Facts:
    """Answer `PROBE`."""
    system, state_dir = System(), state_directory(request["stateDir"])
    lock = state_dir / STEP_LOCK
    # A step of a run that was killed may still be at work. `status`, which asks for the history, need not wait for it.
    with locked(lock) if lock.exists() and not request["history"] else contextlib.nullcontext():
        facts: Facts = {"system": read_system(system, request["address"], request["reachedAt"]), "gpu": has_gpu(system)}
        if request["questions"] is not None and facts["system"]["root"]:
            facts |= read_components(system, Ledger(state_dir), request["questions"], request["packages"])
        facts["templates"] = forecast(request["templates"]) if request["templates"] else None
        if request["history"]:
            facts["history"], facts["gpus"] = read_history(request), summarize_gpus(system)
    facts["clock"] = time.time()
    return facts


def read_components(system: System, ledger: Ledger, questions: dict[str, Any], package_names: list[str]) -> Facts:
    """Compare the ledger with the host, and let each component that has a question read its own facts."""
    from .all_facts import FACT_READERS  # here, as a host would otherwise compile all their code for templates alone

    with ThreadPoolExecutor() as pool:
        readings = {
            reader.component: pool.submit(reader.read, system, ledger, questions[reader.component])
            for reader in FACT_READERS
            if reader.component in questions
        }
        complaint = pool.submit(read_complaint, system)
        packages, package_state = read_package_facts(system, ledger)
        files = ledger.owned["files"]
        altered = {path: file["component"] for path, file in files.items() if not is_intact(Path(path), file)}
        return {
            "joined": has_joined(system, ledger),
            "components": ledger.components,
            "notes": ledger.notes,
            "driverVersion": loaded_version(system),
            "altered": sorted(set(altered.values())),
            "downloads": {
                name: download["version"]
                for name, download in ledger.owned["downloads"].items()
                if all(path not in altered and Path(path).exists() for path in download["paths"])
            },
            "packages": {name: packages[name] for name in package_names if name in packages},
            "packageState": package_state,
            "packageComplaint": complaint.result(),
            "byComponent": {component: reading.result() for component, reading in readings.items()},
        }


HANDLERS = [handler(PROBE, probe)]
