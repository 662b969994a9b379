"""What Docker says about itself, against what is wanted of it."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

from ..._contract.errors import ProvisionError
from ..._contract.versions import upstream_version
from ..._system.config_files import read_config
from ..._system.files import file_digest
from ..._system.system import System
from ..._system.toml import KeyPath, Values, render_key
from ..._system.unit_files import read_unit
from .docker_config import CGROUP_KEY, NVIDIA_PATH_KEY, USUAL_CONFIG, DaemonConfig, DockerInfo, has_mirror
from .programs import is_lost
from .reader import ConfigLeftovers, Obstacle, RuntimeReader, RuntimeState, masked_unit
from .settings import WEBSOCKETS_GATE, RuntimeSettings

PROXY_VARIABLES = "/etc/gpudeck/docker-proxy.env"
SNAP_UNIT = "/etc/systemd/system/multi-user.target.wants/snap.docker.dockerd.service"  # while it is enabled
_RETIRED_SETTINGS = {
    "graph": 23,
    "storage-driver aufs": 24,
    "storage-driver overlay": 24,
    "storage-driver devicemapper": 25,
}


class DockerReader(RuntimeReader):
    """Asks Docker through `docker info`, and reads daemon.json."""

    program = "dockerd"
    helpers = ("docker", "containerd", "containerd-shim-runc-v2", "runc")

    def running_version(self, system: System) -> str:
        return upstream_version(docker_info(system).get("ServerVersion", ""))

    def state(self, system: System, needs: Mapping[str, RuntimeSettings], version: str) -> RuntimeState:
        running, config = docker_info(system), DaemonConfig(system)
        in_file = read_config(config.file).values
        unmet, drift = [], self.version_drift(upstream_version(running.get("ServerVersion", "")), version)
        for component, settings in needs.items():
            ours = config.our_values(settings, in_file, running)
            keys = [key for key, value in ours.items() if in_file.get(key) != value]
            if _basics_not_in_effect(settings, running) or _is_restored_without_mend(system, config, keys, in_file):
                unmet.append(component)
            else:
                drift += [f"{config.file} lacks our {render_key(key)}" for key in keys]
                drift += [f"Docker runs without {what}" for what in not_in_effect(settings, config, running)]
        state: RuntimeState = {"serving": bool(running), "unmet": unmet}
        proxy = system.path(PROXY_VARIABLES)
        state["proxyDigest"] = file_digest(proxy) if proxy.exists() else ""
        if running:
            state["drift"] = list(dict.fromkeys(drift))
        kubelet = system.path("/etc/systemd/system/kubelet.service")
        if kubelet.is_file() and WEBSOCKETS_GATE.encode() in kubelet.read_bytes():
            state["hasWebSocketsOff"] = True
        return state

    def obstacles(self, system: System, settings: RuntimeSettings) -> Iterator[Obstacle]:
        config = DaemonConfig(system)
        if system.path(SNAP_UNIT).is_symlink():
            cause = "Docker's snap is installed, and it takes Docker's socket."
            yield {"cause": cause, "remedy": "Remove it with `snap remove docker`."}
        needed = {"docker.socket": "fd://" in config.by_flag.get("hosts", [])}
        needed["containerd.service"] = "containerd" in config.by_flag or not config.unit.command
        for unit in (read_unit(system, name) for name in needed if needed[name]):
            if unit.is_masked:
                yield masked_unit(unit.file)
        if config.file.suffix != ".json":
            yield {
                "cause": f"Docker's unit names the config {config.file}.",
                "remedy": "Rename that file so that its name ends in .json.",
            }
            return
        in_file = read_config(config.file).values
        config.our_values(settings, in_file, {})  # raises if a key that we add to has the wrong type
        yield from config.obstacles(settings, in_file)

    def leftovers(self, system: System) -> ConfigLeftovers:
        config = DaemonConfig(system)
        in_file = read_config(config.file).values
        paths = dict(runtime.partition("=")[::2] for runtime in config.by_flag.get("add-runtime", []))
        default = config.by_flag.get("default-runtime", [str(in_file.get(("default-runtime",)))])[-1]
        found: ConfigLeftovers = {}
        if is_lost(system, program := str(paths.get(default) or in_file.get(("runtimes", default, "path"), ""))):
            found["lostProgram"] = program
        settings = {key[0] for key in in_file} | {f"storage-driver {in_file.get(('storage-driver',))}"}
        if retired := {setting: major for setting, major in _RETIRED_SETTINGS.items() if setting in settings}:
            found["retiredSettings"] = retired
        return found

    def rejection(self, system: System) -> str:
        try:
            validate(system, DaemonConfig(system).file)
        except ProvisionError as error:
            return str(error)
        return ""


def docker_info(system: System) -> DockerInfo:
    """What the service says of itself, or nothing where it does not answer."""
    answer: DockerInfo = json.loads(system.output("docker", "info", "--format={{json .}}") or "{}")
    return answer if answer.get("ServerVersion") else {}


def validate(system: System, file: Path) -> None:
    """Raise if dockerd rejects a config file. It can tell from Docker 23."""
    if file.exists() and "--validate" in system.run("dockerd", "--help"):
        system.run("dockerd", "--validate", f"--config-file={file}")


def not_in_effect(settings: RuntimeSettings, config: DaemonConfig, running: DockerInfo) -> list[str]:
    """What the service lacks of the settings, in words for a message."""
    missing = _basics_not_in_effect(settings, running)
    mirror = settings.get("registry")
    if mirror and not has_mirror(running.get("RegistryConfig", {}).get("Mirrors") or [], mirror):
        missing.append("the registry's mirror")
    if settings.get("cdi") and running.get("CDISpecDirs") == [] and "features" not in config.by_flag:
        missing.append("CDI")
    is_default = running.get("DefaultRuntime") == "nvidia" and "default-runtime" not in config.by_flag
    if settings.get("nvidia") == "extra" and is_default:
        missing.append("runc as the default")
    return missing


def _basics_not_in_effect(settings: RuntimeSettings, running: DockerInfo) -> list[str]:
    missing = []
    if running.get("CgroupDriver") != "systemd":
        missing.append("systemd's cgroup driver")
    if settings.get("nvidia") and "nvidia" not in running.get("Runtimes", {}):
        missing.append("the nvidia runtime")
    if settings.get("nvidia") == "default" and running.get("DefaultRuntime") != "nvidia":
        missing.append("nvidia as the default")
    return missing


def _is_restored_without_mend(system: System, config: DaemonConfig, keys: list[KeyPath], in_file: Values) -> bool:
    """Whether one of these keys is put back without `gpudeck_mend`, as in the first release; see `RuntimeState`."""
    overlooked = {CGROUP_KEY, NVIDIA_PATH_KEY} if NVIDIA_PATH_KEY in in_file else {CGROUP_KEY}
    return config.file == system.path(USUAL_CONFIG) and bool(set(keys) - overlooked)
