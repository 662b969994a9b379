"""Reading a host's GPUs for the checks, without disturbing a workload."""

from __future__ import annotations

import contextlib
import re
import time
from collections import Counter
from collections.abc import Iterator
from xml.etree import ElementTree

from .._contract.gpus import READ_GPUS, REPLAY_SECONDS, Gpu, GpuReading, GpuRequest, InfinibandPort, XidError
from .._system.commands import TIMED_OUT, last_lines
from .._system.nvidia_smi import find_nvidia_smi
from .._system.os_facts import node_name
from .._system.pci import (
    GPU_CLASSES,
    SWITCH_CLASSES,
    has_switch_bridge,
    is_switch_bridge,
    pci_addresses,
)
from .._system.system import System
from .serve import handler

# The values that the checks read. Serial numbers and the names of processes stay on the host.
WANTED = (
    "clocks_event_reasons/",
    "clocks_throttle_reasons/",
    "ecc_errors/",
    "ecc_mode/",
    "fabric/",
    "gpu_recovery_action",
    "gpu_reset_status/",
    "mig_mode/",
    "pci/pci_gpu_link_info/",
    "pci/replay_counter",
    "persistence_mode",
    "remapped_rows",
    "retired_pages/pending_",
    "vbios_version",
)
# What stands in place of values, and how many of them it takes. A sound GPU may fail at one, such as its fan's speed.
COMPLAINTS = {"GPU is lost": 1, "GPU requires reset": 1, "Unknown Error": 10}
# No check reads these, and nvidia-smi does not escape the names of processes.
UNUSED = re.compile(r"<(processes|accounted_processes|supported_clocks)>.*?</\1>", re.DOTALL)
ADDRESS = r"[0-9a-fA-F]{4,8}:[0-9a-fA-F]{2}:[0-9a-fA-F]{2}"
XID = re.compile(rf"NVRM: Xid \((?:PCI:)?({ADDRESS})[^)]*\): (\d+),()")  # MIG adds its instance to the address
SWITCH_XID = re.compile(rf"SXid \(PCI:({ADDRESS})[.\d]*\): (\d+), (Fatal|Non-fatal)")
LOG_SECONDS = 30


def read_gpus(request: GpuRequest, system: System | None = None) -> GpuReading:
    """Answer `READ_GPUS`."""
    system = system or System()
    program, on_bus = find_nvidia_smi(system), list(map(_address, pci_addresses(system, GPU_CLASSES)))
    switches = bool(pci_addresses(system, SWITCH_CLASSES)) or has_switch_bridge(system)
    smi = _NvidiaSmi(system, program or [], request["timeout"])
    driver, gpus = smi.describe() if program else ("", [])
    error, link_error = smi.error, ""
    if gpus:
        _count_links(smi, gpus)
        link_error = smi.error
        _count_new_replays(smi, gpus)
    return {
        "nodeName": node_name(),
        "onBus": on_bus,
        "hasProgram": bool(program),
        "hung": smi.hung,
        "error": error,
        "linkError": link_error,
        "driverVersion": driver,
        "gpus": gpus,
        "xids": _read_xids(system) if program or on_bus else None,
        "switches": switches,
        "fabricManager": switches and _runs_fabric_manager(system),
        "infiniband": list(_infiniband_ports(system)),
    }


class _NvidiaSmi:
    """Calls nvidia-smi until it hangs: each further call would leave one more process that cannot be killed."""

    def __init__(self, system: System, program: list[str], timeout: int) -> None:
        self._system, self._program, self._timeout = system, program, timeout
        self.hung = False
        self.error = ""  # of the last call

    def ask(self, *arguments: str) -> str:
        """Run nvidia-smi, and return its output even if it fails. It may describe some GPUs and fail for others."""
        if self.hung:
            return ""
        done = self._system.execute(*self._program, *arguments, timeout=self._timeout)
        self.hung = done.returncode == TIMED_OUT
        said = [line for line in last_lines(done).splitlines() if line.strip() and not line.lstrip().startswith("<")]
        self.error = (" ".join(said)[:300] or f"status {done.returncode}") if done.returncode else ""
        return done.stdout

    def describe(self) -> tuple[str, list[Gpu]]:
        """The driver's version, and each GPU."""
        printed = self.ask("-q", "-x")
        document = re.search("<nvidia_smi_log>.*</nvidia_smi_log>", printed, re.DOTALL)  # warnings may surround it
        try:
            root = ElementTree.fromstring(UNUSED.sub(_without_processes, document[0]) if document else "")
        except ElementTree.ParseError:
            self.error = self.error or f"no valid XML: {' '.join(printed.split())[:200] or 'nothing'}"
            return "", []
        return root.findtext("driver_version", ""), [_gpu(*each) for each in enumerate(root.findall("gpu"))]


def _without_processes(unused: re.Match[str]) -> str:
    """What is kept of an element that `UNUSED` finds: only that some process computes, which has the type C."""
    return "<computes/>" if unused[1] == "processes" and re.search(r"<type>[\w+]*C", unused[0]) else ""


def _gpu(index: int, element: ElementTree.Element) -> Gpu:
    values = dict(_leaves(element, ""))
    complaints = [
        words for words, count in COMPLAINTS.items() if sum(words in each for each in values.values()) >= count
    ]
    return {
        "index": index,
        "address": _address(element.get("id") or values.get("pci/pci_bus_id", "")),
        "model": values.get("product_name", ""),
        "values": {path: text for path, text in values.items() if path.startswith(WANTED)},
        "complaint": complaints[0] if complaints else "",
        "computes": "computes" in values,
        "activeLinks": None,
        "inactiveLinks": 0,
        "newReplays": None,
    }


def _leaves(element: ElementTree.Element, prefix: str) -> Iterator[tuple[str, str]]:
    for child in element:
        if len(child):
            yield from _leaves(child, f"{prefix}{child.tag}/")
        else:
            yield prefix + child.tag, (child.text or "").strip()


def _address(text: str) -> str:
    """One spelling of a PCI address. The kernel, its log and nvidia-smi each have another."""
    if not (found := re.match(ADDRESS, text)):
        return text
    domain, _, rest = found[0].lower().partition(":")
    return f"{int(domain, 16):04x}:{rest}"


def _count_links(smi: _NvidiaSmi, gpus: list[Gpu]) -> None:
    """Enter how many of each GPU's NVLinks are up."""
    parts = re.split(r"^GPU (\d+):", smi.ask("nvlink", "-s"), flags=re.MULTILINE)
    sections = dict(zip(map(int, parts[1::2]), parts[2::2]))
    for gpu in gpus:
        section = sections.get(gpu["index"], "")
        links = re.findall(r"Link \d+: (.*)", section)
        if links or "all links are inactive" in section.lower():
            active = sum(bool(re.match(r"[\d.]*[1-9][\d.]* GB/s", link)) for link in links)
            gpu["activeLinks"], gpu["inactiveLinks"] = active, len(links) - active


def _count_new_replays(smi: _NvidiaSmi, gpus: list[Gpu]) -> None:
    """Enter how fast PCIe's replays grow. Working GPUs have some from the boot, so their number says nothing."""
    before = after = _replays(gpus)
    if any(before.values()) and not smi.hung:
        time.sleep(REPLAY_SECONDS)
        later = smi.describe()[1]
        after = _replays(later)
        for gpu, same in zip(gpus, later):  # it may have been lost meanwhile
            gpu["complaint"] = gpu["complaint"] or same["complaint"]
    for gpu in gpus:
        if gpu["address"] in before and gpu["address"] in after:
            gpu["newReplays"] = after[gpu["address"]] - before[gpu["address"]]


def _replays(gpus: list[Gpu]) -> dict[str, int]:
    counters = {gpu["address"]: gpu["values"].get("pci/replay_counter", "") for gpu in gpus}
    return {address: int(text) for address, text in counters.items() if text.isdecimal()}


def _read_xids(system: System) -> list[XidError] | None:
    """Count the errors in the journal, which has the whole boot, or else in the kernel's own short buffer."""
    for command in (["journalctl", "--dmesg", "--boot", "--quiet", "--output=cat", "--no-pager"], ["dmesg"]):
        done = system.execute(*command, timeout=LOG_SECONDS)
        if not done.returncode and done.stdout.strip():  # the journal shows nothing to those who may not read it
            found = [*XID.findall(done.stdout), *SWITCH_XID.findall(done.stdout)]
            counts = Counter((_address(address), int(code), switch) for address, code, switch in found)
            return [
                {"address": address, "code": code, "switch": switch, "count": count}
                for (address, code, switch), count in counts.items()
            ]
    return None


def _runs_fabric_manager(system: System) -> bool:
    """Whether Fabric Manager runs. This looks for its process, since under the GPU Operator it is no service."""
    for name in system.path("/proc").glob("[0-9]*/comm"):
        with contextlib.suppress(OSError):  # the process has ended
            if name.read_bytes().startswith(b"nv-fabricmanage"):  # the kernel keeps 15 characters
                return True
    return False


def _infiniband_ports(system: System) -> Iterator[InfinibandPort]:
    for port in sorted(system.path("/sys/class/infiniband").glob("*/ports/*")):
        adapter = port.parent.parent
        found: InfinibandPort = {"name": f"{adapter.name}/{port.name}", "active": False, "rate": 0}
        with contextlib.suppress(OSError, ValueError):  # a port that cannot be read does not count as active
            if (port / "link_layer").read_text().strip() != "InfiniBand" or is_switch_bridge(adapter / "device"):
                continue
            found["rate"] = float((port / "rate").read_text().partition(" ")[0])
            found["active"] = (port / "state").read_text().strip().endswith(" ACTIVE")
        yield found


HANDLERS = [handler(READ_GPUS, read_gpus)]
