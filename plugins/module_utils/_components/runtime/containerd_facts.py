"""What containerd itself says about its version and config."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from ..._contract.errors import ProvisionError
from ..._contract.versions import upstream_version
from ..._system.config_files import read_config
from ..._system.system import System
from ..._system.toml import KeyPath, Toml, Values, render_key
from ..._system.unit_files import read_unit
from . import containerd_config as config
from .containerd_files import UNIT, USUAL_CONFIG, imported_files, main_config, read_values
from .containerd_repairs import basic_values, repairs
from .containerd_service import SOCKET, plain_key, running_config
from .programs import is_lost
from .reader import ConfigLeftovers, Obstacle, RuntimeReader, RuntimeState
from .settings import MIRRORED_REGISTRIES, RuntimeSettings

CTR = ("ctr", "--connect-timeout", "2s")
OLD_MIRRORS: Obstacle = {
    "cause": "containerd's config has `registry.mirrors`, which cannot be combined with the spec's mirrors.registry.",
    "remedy": "Move those entries to hosts.toml files, or leave mirrors.registry out.",
}
_ADDRESS_KEYS = (("grpc", "address"), ("plugins", "io.containerd.server.v1.grpc", "address"))


class ContainerdReader(RuntimeReader):
    """Asks containerd, its service, and its client ctr."""

    program = "containerd"
    helpers = ("containerd-shim-runc-v2", "runc")

    def running_version(self, system: System) -> str:
        printed = system.output(*CTR, "version") or ""
        return upstream_version(printed.partition("Server:")[2])

    def state(self, system: System, needs: Mapping[str, RuntimeSettings], version: str) -> RuntimeState:
        main_file = main_config(system)
        main, effective = read_values(main_file), effective_config(system, main_file)
        unmet = [
            component
            for component, settings in needs.items()
            if config.unmet(settings, effective, main) or not _has_mirrors(system, settings, effective)
        ]
        state: RuntimeState = {"configVersion": config.version_of(main), "serving": serves_cri(system), "unmet": unmet}
        if state["serving"]:
            met = [settings for component, settings in needs.items() if component not in unmet]
            state["drift"] = self.version_drift(self.running_version(system), version) + _drift(system, met, effective)
            if unmet and main_file != system.path(USUAL_CONFIG):  # which the first release edited all the same
                state["drift"].append(f"{main_file}, which containerd's unit names, lacks our keys")
                state["unmet"] = []
        return state

    def obstacles(self, system: System, settings: RuntimeSettings) -> Iterator[Obstacle]:
        main_file, flags = main_config(system), read_unit(system, UNIT).flags
        files = {path: read_values(path) for path in (main_file, *imported_files(system, main_file))}
        basic_values(files[main_file], 2)  # raises if the file cannot be migrated
        addresses = [*flags.get("a", []), *flags.get("address", [])]
        for path, values in files.items():
            if path != main_file and not path.exists():
                yield {
                    "cause": f"containerd's config imports {path}, which is not there.",
                    "remedy": "Take it out of `imports`.",
                }
            if settings.get("registry") and config.has_old_mirrors(values):
                yield OLD_MIRRORS
            addresses += [str(values[key]) for key in _ADDRESS_KEYS if values.get(key)]
        if addresses and addresses[0].removeprefix("/var") != SOCKET:
            remedy = f"Take that address out of its unit or of {main_file}."
            yield {"cause": f"containerd is to listen on {addresses[0]}, and not on {SOCKET}.", "remedy": remedy}

    def rejection(self, system: System) -> str:
        try:
            effective_config(system, main_config(system))
        except ProvisionError as error:
            return "" if re.search("invalid (disabled|required) plugin URI", str(error)) else str(error)
        return ""

    def leftovers(self, system: System) -> ConfigLeftovers:
        main_file = main_config(system)
        cri: Values = {}
        for values in map(read_values, (main_file, *imported_files(system, main_file))):
            tables = (config.runtime_plugin(config.spelling_of(values, 3)), ("plugins", "cri"))
            cri |= {key[2:]: value for key, value in values.items() if key[:2] in tables}
        default = str(cri.get(("containerd", "default_runtime_name"), "runc"))
        found: ConfigLeftovers = {}
        if is_lost(system, program := str(cri.get(("containerd", "runtimes", default, "options", "BinaryName"), ""))):
            found["lostProgram"] = program
        if (folder := str(cri.get(("cni", "conf_dir"), "")).rstrip("/")) not in ("", config.CNI_CONFIG_FOLDER):
            found["cniConfigFolder"] = folder
        return found

    def config_version(self, system: System) -> int:
        return config.version_of(read_values(main_config(system)))


def effective_config(system: System, main: Path) -> Values:
    """What containerd makes of a main file and its imports. Raise if it rejects them."""
    options = [] if main == system.path(USUAL_CONFIG) or not main.exists() else [f"--config={main}"]
    return Toml(system.run("containerd", *options, "config", "dump"), "`containerd config dump`").values


def serves_cri(system: System) -> bool:
    """Whether the service runs and has loaded the plugin that a kubelet talks to."""
    plugins = system.output(*CTR, "plugins", "ls") or ""
    return re.search(r"^io\.containerd\.grpc\.v1 +cri .* ok *$", plugins, re.MULTILINE) is not None


def not_yet_loaded(settings: RuntimeSettings, effective: Values, running: Values) -> list[KeyPath]:
    """Those of our keys for which the service runs on another value than the files have."""
    keys = []
    for key in config.our_values(settings, effective, config.version_of(effective)):
        # The service tells all of each runtime, but of the rest only what its version happens to.
        is_told = plain_key(key[2:]) in running or (running and key[2:4] == ("containerd", "runtimes"))
        if is_told and key[2] != "cni" and running.get(plain_key(key[2:])) != effective.get(key):
            keys.append(key)
    return keys


def mirror_files(system: System, settings: RuntimeSettings, effective: Values) -> dict[Path, Values]:
    """Each registry's hosts.toml, with the keys that we want in it. Without a mirror, there are no such keys."""
    mirror, folder = settings.get("registry"), system.path(config.registry_folder(effective))
    values: Values = {("host", mirror, "capabilities"): ["pull", "resolve"]} if mirror else {}
    return {folder / registry / "hosts.toml": values for registry in MIRRORED_REGISTRIES}


def _has_mirrors(system: System, settings: RuntimeSettings, effective: Values) -> bool:
    return all(
        read_config(path).values.get(key) == value
        for path, values in mirror_files(system, settings, effective).items()
        for key, value in values.items()
    )


def _drift(system: System, met: list[RuntimeSettings], effective: Values) -> list[str]:
    running, version = running_config(system), config.version_of(effective)
    older = [key for settings in met for key in not_yet_loaded(settings, effective, running)]
    harmful = [key for settings in met for key in repairs(system, settings, effective, version)]
    drift = []
    for keys, words in ((older, "runs on an older value of"), (harmful, "has a harmful value of")):
        if keys:
            drift.append(f"containerd {words} {', '.join(dict.fromkeys(render_key(key[2:]) for key in keys))}")
    return drift
