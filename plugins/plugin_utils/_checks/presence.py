"""The check `gpus`: every GPU answers, and their number is right."""

from __future__ import annotations

from collections.abc import Iterator

from .verdicts import DEFAULT_TIMEOUT, RESET, Status, Subject, Verdict

FIND_IT = "See `dmesg` and `lspci -d 10de:`. Turn the host off and on; if that does not help, have the GPU looked at."


def check_gpus(subject: Subject) -> Iterator[Verdict]:
    """Compare what nvidia-smi lists with the PCI bus, and with `gpuCount`."""
    reading, wanted = subject.reading, subject.settings.get("gpuCount")
    gpus = reading["gpus"]
    if reading["hung"]:
        seconds = subject.settings.get("timeout", DEFAULT_TIMEOUT)
        yield Verdict("failed", f"nvidia-smi gave no answer within {seconds} s", "See `dmesg`, and reboot.")
    elif not gpus:
        yield _without_gpus(subject)
    elif reading["error"]:
        yield Verdict("failed", f"nvidia-smi has failed: {reading['error']}", FIND_IT)
    if not gpus:
        return
    for gpu in gpus:
        if gpu["complaint"]:
            remedy = FIND_IT if "lost" in gpu["complaint"] else RESET
            yield Verdict("failed", f"nvidia-smi says {gpu['complaint']!r}", remedy, gpu["address"])
        elif not gpu["model"] or not gpu["values"]:
            yield Verdict("warned", "nvidia-smi does not describe it", "See `nvidia-smi -q`.", gpu["address"])
    for address in unlisted(subject):
        status: Status = "warned" if len(gpus) == wanted else "failed"  # such as a card that only drives a screen
        yield Verdict(status, "it is on the PCI bus, but nvidia-smi does not list it", FIND_IT, address)
    if wanted is not None and len(gpus) != wanted:
        remedy = FIND_IT if len(gpus) < wanted else "Correct the field, or the host's type."
        yield Verdict("failed", f"nvidia-smi lists {len(gpus)}, and checks.gpuCount is {wanted}", remedy)
    models = ", ".join(dict.fromkeys(gpu["model"] for gpu in gpus))
    yield Verdict("passed", f"{len(gpus)} of {len(gpus)} answer: {models}, driver {reading['driverVersion']}")


def unlisted(subject: Subject) -> list[str]:
    """The addresses of the GPUs that are on the bus, where nvidia-smi lists fewer."""
    listed, on_bus = [gpu["address"] for gpu in subject.reading["gpus"]], subject.reading["onBus"]
    return [address for address in on_bus if address not in listed] if len(listed) < len(on_bus) else []


def _without_gpus(subject: Subject) -> Verdict:
    """The verdict where nvidia-smi lists no GPU. It depends on what else says that the host has some."""
    reading, wanted = subject.reading, subject.settings.get("gpuCount")
    said = reading["error"] or "it lists no GPU"
    if reading["onBus"] and reading["hasProgram"]:
        return Verdict("failed", f"nvidia-smi has failed: {said}", "See `dmesg` for why the driver does not work.")
    if reading["onBus"]:
        found = f"the PCI bus has {len(reading['onBus'])}, but nvidia-smi is not installed"
        return Verdict("failed", found, "Install the driver, as `site` does with nvidiaDriver.install.")
    if wanted:
        return Verdict("failed", f"the host has no NVIDIA GPU, and checks.gpuCount is {wanted}", FIND_IT)
    found = f"the PCI bus has no NVIDIA GPU, and nvidia-smi has failed: {said}"
    return Verdict("warned", found, "Say with checks.gpuCount how many the host should have.")
