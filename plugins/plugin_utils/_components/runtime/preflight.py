"""What would make setting up a host's runtime fail: mostly what earlier installations have left there."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._components.runtime.containerd_config import CNI_CONFIG_FOLDER, extra_values, newest_version
from ....module_utils._components.runtime.facts import RuntimeFacts
from ....module_utils._components.runtime.settings import RuntimeName
from ....module_utils._contract.versions import numbers, satisfies, upstream_version
from ..._plan.distributions import distribution_of
from ..._plan.findings import Problem, Unfit
from ..._plan.goal import Goal, Host
from .choice import runtime_name, runtime_traces
from .programs import Programs

FIRST_WITHOUT_CONTAINERD_1 = (1, 36)  # the minor of Kubernetes from which containerd lists only 2.x
FIRST_TO_REFUSE_CONTAINERD_1 = (1, 38)
FIRST_CONTAINERD_WITH_CDI = (1, 7)
_GET_CONTAINERD_2 = "Set containerRuntime.package.version to 2 or later."
# The packages of others that those of Docker's repository would remove. Ours may replace only containerd and runc.
CONFLICTING_PACKAGES: dict[RuntimeName, tuple[str, ...]] = {
    "containerd": ("docker.io", "moby-containerd", "moby-runc"),
    "docker": ("docker.io", "docker-cli", "podman-docker", "moby-engine", "moby-cli", "moby-containerd", "moby-runc"),
}


def installation_problems(goal: Goal, host: Host, programs: Programs) -> Iterator[Problem]:
    """What keeps the programs that the spec asks for from being installed, or from being the ones that run."""
    traces, name = runtime_traces(host), programs.name
    if not traces:
        return
    wanted = "the build" if programs.build else f"{name} {programs.pin}" if programs.pin else "the package"
    for copy in traces.get("otherCopies", []):
        is_in_the_way = not programs.is_pinned_version(copy["version"]) if programs.pin else programs.are_replaced
        if is_in_the_way:
            how = f"{copy['unit']} starts it" if copy["unit"] else "it comes first on the path"
            cause = f"{name} {copy['version']} in {copy['path']} would run in place of {wanted}, as {how}."
            files = " and ".join(filter(None, (copy["path"], copy["unit"])))
            yield Unfit(host.name, cause, f"Remove {files}, or ask for that version from `source: package`.")
    if programs.installs_package:
        yield from _package_conflicts(goal, host, name)
        yield from _newer_config(host, traces, programs)
        yield from _retired_settings(goal, host, traces, programs.pin)


def obstacle_problems(goal: Goal, host: Host, component: str) -> Iterator[Problem]:
    """What keeps the runtime's service from starting with a component's settings. Ask only if it has to."""
    if not (traces := runtime_traces(host)):
        return
    name = traces["name"]
    for obstacle in traces.get("obstacles", {}).get(component, []):
        yield Unfit(host.name, obstacle["cause"], obstacle["remedy"])
    if traces.get("isAbsent") or _gets_other_programs(goal, host):
        return
    if rejection := traces.get("rejection"):
        yield Unfit(
            host.name, f"{name} rejects its config: {' '.join(rejection.split())}.", "Mend or remove that file."
        )
    if traces.get("hasNoUnit"):
        remedy = "Give it one, or remove its programs and let containerRuntime install the package."
        yield Unfit(host.name, f"{name} is installed, but there is no unit {name}.service.", remedy)


def kubelet_problems(goal: Goal, host: Host) -> Iterator[Problem]:
    """What would keep a kubelet from running pods on the runtime."""
    traces, kubernetes = runtime_traces(host), _kubernetes_version(goal, host)
    changes_programs = _gets_other_programs(goal, host)
    if kubernetes and satisfies(host.entry("kubernetes").get("version", ""), kubernetes) and not changes_programs:
        return
    if (runtime := _containerd_1(goal, host)) and kubernetes and numbers(kubernetes) >= FIRST_TO_REFUSE_CONTAINERD_1:
        cause = f"the kubelet of Kubernetes {kubernetes} does not run on containerd {runtime}."
        yield Unfit(host.name, cause, _GET_CONTAINERD_2)
    if traces and not host.joined:
        yield from _config_problems(goal, host, traces)


def cdi_problems(goal: Goal, host: Host) -> Iterator[Problem]:
    """Refuse CDI on a containerd that has none."""
    if (version := _containerd_1(goal, host)) and _highest_version_within(version) < FIRST_CONTAINERD_WITH_CDI:
        remedy = "Set containerRuntime.package.version to 1.7 or later, or turn enableCDI off."
        yield Unfit(host.name, f"containerd {version} has no CDI.", remedy)


def containerd_1_advice(goal: Goal, host: Host, kubernetes: str) -> Iterator[str]:
    """Advice on a containerd 1.x under a version of Kubernetes that still runs on it, but is not tested with it."""
    if (runtime := _containerd_1(goal, host)) and numbers(kubernetes) >= FIRST_WITHOUT_CONTAINERD_1:
        yield (
            f"{host.name}: containerd {runtime} is not listed for Kubernetes {kubernetes}, and from 1.38 a kubelet "
            f"does not run on it. {_GET_CONTAINERD_2}"
        )


def leftover_advice(host: Host, traces: RuntimeFacts) -> Iterator[str]:
    """What may go wrong once the package is installed."""
    if helpers := traces.get("hiddenHelpers"):
        yield (
            f"{host.name}: {traces['name']} will use {', '.join(helpers)}, and not the packages' programs of those "
            "names. Remove them unless that is meant."
        )


def _kubernetes_version(goal: Goal, host: Host) -> str | None:
    """The version or minor that a host's kubelet is to have. None is the default, or a build's."""
    block = goal.spec["kubernetes"]
    pin = block["release"].get("version") if block["source"] == "release" else None
    return pin or host.entry("kubernetes").get("version") or goal.version_on_nodes("kubernetes")


def _containerd_1(goal: Goal, host: Host) -> str | None:
    """The version of containerd that a host is to have, if that is 1.x."""
    if runtime_name(goal) != "containerd":
        return None
    version = traces["version"] if (traces := runtime_traces(host)) else ""
    if _gets_other_programs(goal, host):
        programs = Programs(goal, host)
        version = "" if programs.build else programs.pin or goal.version_on_nodes("runtime") or ""
    return version if satisfies(version, "1") else None


def _gets_other_programs(goal: Goal, host: Host) -> bool:
    return goal.spec["containerRuntime"]["install"] and Programs(goal, host).are_replaced


def _config_problems(goal: Goal, host: Host, traces: RuntimeFacts) -> Iterator[Problem]:
    """What in the runtime's config would keep a new node's pods from starting."""
    name, toolkit = traces["name"], goal.spec["nvidiaContainerToolkit"]
    if lost := traces.get("lostProgram"):
        is_put_right = toolkit["install"] and (toolkit["setAsDefault"] or "nvidia" in lost)
        if not is_put_right:
            cause = f"{name} starts containers with {lost}, which is not there."
            yield Unfit(host.name, cause, f"Install it, or take it out of {name}'s config.")
    is_set_anew = any(
        key[-1] == "conf_dir" for key in extra_values(goal.spec["containerRuntime"].get("extraConfig", ""))
    )
    if (folder := traces.get("cniConfigFolder")) and goal.nodes_become_ready and not is_set_anew:
        cause = f"containerd looks for the pod network in {folder}, but that is written to {CNI_CONFIG_FOLDER}."
        yield Unfit(host.name, cause, "Take `cni.conf_dir` out of containerd's config.")


def _retired_settings(goal: Goal, host: Host, traces: RuntimeFacts, pin: str | None) -> Iterator[Problem]:
    """Refuse a Docker that is too new for the host's daemon.json. A distribution's own may be of any age."""
    is_newest = goal.spec["containerRuntime"]["package"]["repository"] == "docker" and distribution_of(host).docker
    for setting, major in traces.get("retiredSettings", {}).items():
        is_too_new = _highest_version_within(pin) >= (major,) if pin else is_newest
        if is_too_new:
            cause = f"daemon.json has `{setting}`, with which Docker {major} and later do not start."
            yield Unfit(host.name, cause, "Take it out.")


def _package_conflicts(goal: Goal, host: Host, name: RuntimeName) -> Iterator[Problem]:
    if goal.spec["containerRuntime"]["package"]["repository"] == "docker" and distribution_of(host).docker:
        candidates = CONFLICTING_PACKAGES.get(name, ())
    else:
        candidates = ("docker-ce",) if name != "crio" else ()
    if installed := [package for package in candidates if package in host.facts["packages"]]:
        remedy = "Remove them yourself, or change containerRuntime.package so that it asks for what is installed."
        yield Unfit(host.name, f"installing {name} would remove {', '.join(installed)}.", remedy)


def _newer_config(host: Host, traces: RuntimeFacts, programs: Programs) -> Iterator[Problem]:
    """Refuse a containerd that is too old for the host's config file."""
    if programs.name != "containerd" or not (pin := programs.pin):
        return
    readable, written = newest_version(_highest_version_within(pin)), traces.get("configVersion", 1)
    if written > readable:
        cause = (
            f"containerd {pin} reads config versions up to {readable}, but "
            f"/etc/containerd/config.toml is in version {written}."
        )
        kind = Problem if programs.found else Unfit  # a downgrade is refused for all hosts
        yield kind(host.name, cause, "Rewrite or remove that file first.")


def _highest_version_within(pin: str) -> tuple[int, ...]:
    """A pin's numbers. A bare major stands for its newest minor."""
    return numbers(upstream_version(pin) or f"{pin}.99")
