"""The settings that the cluster itself keeps: for joins and upgrades, for kube-proxy and for CoreDNS."""

from __future__ import annotations

import contextlib
import functools
import json
import time
from dataclasses import dataclass

from ..._contract.errors import Incurable, ProvisionError
from ..._contract.wire import Json
from ..._operations.operation import NothingToTry
from ..._system.commands import retry
from ..._system.kubectl import Kubectl, as_admin, is_ready
from ..._system.machine import Machine
from ..._system.os_facts import node_name
from .facts import SettingsRecord
from .kubeadm import private_file, run_kubeadm
from .kubelet import KUBELET
from .notes import EARLIER_PROXY_NOTE
from .objects import SETTINGS_RECORD, config_map_text
from .rendering import validate

PROXY, DNS = "kube-proxy", "coredns"  # two further parts of the settings, which no single node has
RETURN_SECONDS = 300
STEADY_SECONDS = 5  # kube-proxy has no probe, so it is Ready until it exits
_KUBE_SYSTEM = "/api/v1/namespaces/kube-system"


@dataclass(frozen=True)
class RecordSettings(NothingToTry):
    """Keep in the cluster which of the user's settings it has. That changes nothing that runs."""

    record: SettingsRecord

    def apply(self, machine: Machine) -> None:
        text = config_map_text(SETTINGS_RECORD, {"record": json.dumps(self.record, sort_keys=True)})
        retry(lambda: as_admin(machine).apply(text), 60, "The cluster's record was not accepted")


@dataclass(frozen=True)
class UploadSettings(NothingToTry):
    """Put some parts of the settings in kubeadm's ConfigMaps, from which nodes join and are upgraded."""

    documents: list[Json]  # as for `kubeadm init`
    parts: list[str]

    def apply(self, machine: Machine) -> None:
        validate(machine, self.documents)
        phases = ["kubeadm"] if set(self.parts) - {KUBELET} else []
        if KUBELET in self.parts:
            phases.append(KUBELET)
        with private_file(machine, *self.documents) as file:
            for phase in phases:
                upload = functools.partial(
                    run_kubeadm, machine, "init", "phase", "upload-config", phase, "--config", file
                )
                retry(upload, 60, "The settings were not stored")
        machine.changes.append("stored the settings in the cluster")


@dataclass(frozen=True)
class UpdateProxy(NothingToTry):
    """Give kube-proxy its new config: on this node, and then on twice as many others each time."""

    documents: list[Json]  # as for `kubeadm init`

    def apply(self, machine: Machine) -> None:
        kubectl, path = as_admin(machine), f"{_KUBE_SYSTEM}/configmaps/{PROXY}"
        with private_file(machine, *self.documents) as file:
            text = machine.run("kubeadm", "init", "phase", "addon", PROXY, "--config", file, "--print-manifest")
        wanted = next(each for each in text.split("\n---") if "\nkind: ConfigMap\n" in f"\n{each}")
        was_cut_short = machine.note(EARLIER_PROXY_NOTE) is not None
        earlier = machine.note(EARLIER_PROXY_NOTE) or kubectl.get(path)["data"]
        machine.set_note(EARLIER_PROXY_NOTE, earlier)
        kubectl.apply(wanted)
        if was_cut_short or kubectl.get(path)["data"] != earlier:
            self._restart(machine, earlier)
        machine.set_note(EARLIER_PROXY_NOTE, None)

    @staticmethod
    def _restart(machine: Machine, earlier: Json) -> None:
        kubectl = as_admin(machine)
        ready = [node["metadata"]["name"] for node in kubectl.get("/api/v1/nodes")["items"] if is_ready(node)]
        nodes, done = sorted(ready, key=lambda name: name != node_name()), 0
        try:
            while done < len(nodes):
                first, done = done, max(2 * done, 1)
                _replace_proxies(kubectl, set(nodes[first:done]))
        except ProvisionError as error:
            kubectl.run("patch", "configmap", PROXY, "-n", "kube-system", "--patch", json.dumps({"data": earlier}))
            _replace_proxies(kubectl, set(nodes[:done]))
            machine.set_note(EARLIER_PROXY_NOTE, None)
            raise ProvisionError(f"{error}\nIts earlier settings were put back, and it works with them.") from None
        machine.changes.append(f"restarted {PROXY}")


@dataclass(frozen=True)
class UpdateDns(NothingToTry):
    """Have kubeadm bring CoreDNS up to date. Its Deployment keeps an earlier pod until a new one is Ready."""

    documents: list[Json]  # as for `kubeadm init`

    def apply(self, machine: Machine) -> None:
        kubectl, path = as_admin(machine), f"/apis/apps/v1/namespaces/kube-system/deployments/{DNS}"
        earlier = kubectl.get(path)["spec"]["template"]
        with private_file(machine, *self.documents) as file:
            run_kubeadm(machine, "init", "phase", "addon", DNS, "--config", file)
        if kubectl.get(path)["spec"]["template"] == earlier:
            return
        deployment = (f"deployment/{DNS}", "--namespace=kube-system")
        try:
            kubectl.run("rollout", "status", *deployment, f"--timeout={RETURN_SECONDS}s", seconds=RETURN_SECONDS)
        except ProvisionError:
            kubectl.run("rollout", "undo", *deployment)
            raise ProvisionError(
                "CoreDNS did not start with its new settings. The earlier ones were put back."
            ) from None
        machine.changes.append(f"restarted {DNS}")


def _replace_proxies(kubectl: Kubectl, nodes: set[str]) -> None:
    """Delete kube-proxy's pods on these nodes, and wait until the new ones have stayed up for a moment."""

    def pods() -> list[Json]:
        listed = kubectl.get(f"{_KUBE_SYSTEM}/pods?labelSelector=k8s-app={PROXY}")["items"]
        return [pod for pod in listed if pod["spec"].get("nodeName") in nodes]

    old = {pod["metadata"]["name"] for pod in pods()}
    if not old:
        return
    kubectl.run("delete", "pod", "--namespace=kube-system", "--wait=false", "--ignore-not-found", *sorted(old))

    def require_running() -> None:
        new = [pod for pod in pods() if pod["metadata"]["name"] not in old]
        for pod in new:
            if any(each["restartCount"] > 1 for each in pod["status"].get("containerStatuses", [])):
                raise Incurable(f"it keeps crashing: {_last_line(kubectl, pod['metadata']['name'])}")
        if len(new) < len(old) or not all(map(is_ready, new)):
            raise ProvisionError("it is not Ready")

    def require_steady() -> None:
        require_running()
        time.sleep(STEADY_SECONDS)
        require_running()

    retry(require_steady, RETURN_SECONDS, f"{PROXY} did not come back")


def _last_line(kubectl: Kubectl, pod: str) -> str:
    with contextlib.suppress(ProvisionError):
        return kubectl.run("logs", "--namespace=kube-system", "--tail=1", pod).strip()[:400]
    return "its log cannot be read"
