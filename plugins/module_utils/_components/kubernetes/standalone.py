"""The installers that make a whole cluster on one host: kind and microk8s."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..._contract.errors import ProvisionError
from ..._contract.ledger import restart_note
from ..._contract.nodes import ADMIN_KUBECONFIG
from ..._operations.operation import NothingToTry, Operation
from ..._system.commands import retry
from ..._system.dry_machine import DryMachine, Untried
from ..._system.machine import Machine
from .facts import COREDNS, GPU_OPERATOR, StandaloneCluster, read_standalone
from .notes import INSTALLER_NOTE

KIND_CLUSTER = "holodeck"  # scripts written for Holodeck know it by this name
MICROK8S = "/snap/bin/microk8s"
MICROK8S_CONTAINERD = "snap.microk8s.daemon-containerd"
MICROK8S_DEPLOYMENTS = {"dns": COREDNS, "nvidia": GPU_OPERATOR}  # by the add-on that makes it
SNAPS = "/var/lib/snapd/snap"  # on Fedora and its kin; a classic snap must be found under /snap


@dataclass(frozen=True)
class SetUpKind(Operation):
    """Make the kind cluster, unless we have made it already, and keep its kubeconfig where kubeadm would."""

    image: str  # of its nodes
    release: str | None  # what to make that image of, since few versions have a published one; None for a build
    config: str
    proxy: dict[str, str]

    def apply(self, machine: Machine) -> None:
        if KIND_CLUSTER in machine.run("kind", "get", "clusters").split():
            if machine.note(INSTALLER_NOTE) != "kind":
                raise ProvisionError(
                    f"This host already has a kind cluster called {KIND_CLUSTER}, which is left alone because "
                    f"gpudeck.provision did not make it. Remove it with `kind delete cluster --name {KIND_CLUSTER}`."
                )
            _keep_kubeconfig(machine, machine.run("kind", "get", "kubeconfig", "--name", KIND_CLUSTER).encode())
            return
        self._provide_image(machine)
        machine.set_note(INSTALLER_NOTE, "kind")
        with tempfile.TemporaryDirectory() as folder:
            config, kubeconfig = Path(folder, "kind.yaml"), Path(folder, "config")
            config.write_text(self.config, encoding="utf-8")
            options = ["--name", KIND_CLUSTER, "--image", self.image, "--config", str(config), "--wait", "5m"]
            machine.run("kind", "create", "cluster", *options, "--kubeconfig", str(kubeconfig), env=self.proxy)
            _keep_kubeconfig(machine, kubeconfig.read_bytes())
        machine.changes.append("made the kind cluster")

    def dry_run(self, machine: DryMachine) -> None:
        raise Untried("kind", "it has no dry run")

    def images(self) -> list[str]:
        return [f"docker.io/{self.image}"] if self.release else []

    def _provide_image(self, machine: Machine) -> None:
        """Pull a release's node image unless Docker has it, or else make it."""
        at_hand = machine.output("docker", "image", "inspect", self.image)
        if self.release and not at_hand and machine.execute("docker", "pull", self.image, timeout=3600).returncode:
            build = ("kind", "build", "node-image", "--image", self.image, f"v{self.release}")
            machine.run(*build, env=self.proxy, timeout=3600)


@dataclass(frozen=True)
class SetUpMicrok8s(Operation):
    """Install microk8s or move it to another minor, and keep its kubeconfig where kubeadm would."""

    minor: str
    addons: list[list[str]]  # each with its options
    proxy: dict[str, str] = field(default_factory=dict)  # for the charts that an add-on fetches

    def apply(self, machine: Machine) -> None:
        if machine.path(SNAPS).is_dir() and not machine.path("/snap").exists():
            machine.path("/snap").symlink_to(machine.path(SNAPS))
        machine.run("systemctl", "enable", "--now", "snapd.socket")
        _follow_proxy(machine, "snapd")
        machine.run("snap", "wait", "system", "seed.loaded")
        self._install(machine)
        machine.run("snap", "refresh", "--hold", "microk8s")  # or patches would restart the cluster unasked
        _follow_proxy(machine, MICROK8S_CONTAINERD)
        machine.run(MICROK8S, "status", "--wait-ready", timeout=600)
        _keep_kubeconfig(machine, machine.run(MICROK8S, "config").encode())
        for addon in self.addons:
            self._enable(machine, addon)

    def dry_run(self, machine: DryMachine) -> None:
        raise Untried("microk8s", "it has no dry run")

    def _enable(self, machine: Machine, addon: list[str]) -> None:
        """Enable an add-on, and look for its Deployment, since microk8s reports success even if the chart failed."""
        done = machine.execute(MICROK8S, "enable", *addon, env=self.proxy, timeout=1800)
        found = read_standalone(machine)
        if done.returncode or (found and MICROK8S_DEPLOYMENTS[addon[0]] not in found["serving"]):
            said = "\n".join(f"{done.stdout}\n{done.stderr}".strip().splitlines()[-15:])
            raise ProvisionError(f"microk8s did not install its add-on {addon[0]}:\n{said}")

    def _install(self, machine: Machine) -> None:
        channel, listed = f"{self.minor}/stable", machine.output("snap", "list", "microk8s")
        if listed and machine.note(INSTALLER_NOTE) != "microk8s":
            raise ProvisionError(
                "This host already has microk8s, which is left alone because gpudeck.provision did not install it. "
                "To replace it, run `snap remove microk8s`."
            )
        if not listed or channel not in listed:
            machine.set_note(INSTALLER_NOTE, "microk8s")
            verb = "refresh" if listed else "install"
            machine.run("snap", verb, "microk8s", "--classic", f"--channel={channel}", timeout=3600)
            machine.changes.append(f"installed microk8s {channel}")


@dataclass(frozen=True)
class AwaitStandalone(NothingToTry):
    """Wait until the cluster is Ready, its add-ons serve, and it runs a version or any patch of a minor."""

    version: str
    deployments: Sequence[str] = ()  # that were asked for

    def apply(self, machine: Machine) -> None:
        retry(lambda: self._require_ready(machine), 600, "The cluster did not become Ready")

    def _require_ready(self, machine: Machine) -> None:
        found = read_standalone(machine)
        if not found:
            raise ProvisionError("the API does not answer")
        if not found["ready"]:
            raise ProvisionError("a node is not Ready")
        if idle := not_serving(found, self.deployments):
            raise ProvisionError(f"{idle[0]} does not serve")
        if not f"{found['version']}.".startswith(f"{self.version}."):
            raise ProvisionError(f"it runs {found['version']}, and not {self.version}")


def not_serving(cluster: StandaloneCluster, asked_for: Sequence[str]) -> list[str]:
    """The Deployments that should serve and do not. CoreDNS counts wherever it is there."""
    unasked = [COREDNS] if COREDNS in cluster["serving"] and COREDNS not in asked_for else []
    return [name for name in (*unasked, *asked_for) if not cluster["serving"].get(name)]


def take_down(machine: Machine) -> None:
    """Delete the cluster of kind or microk8s, if we have made one."""
    installer = machine.note(INSTALLER_NOTE)
    if installer == "kind":
        kubeconfig = str(machine.path(ADMIN_KUBECONFIG))
        machine.run("kind", "delete", "cluster", "--name", KIND_CLUSTER, "--kubeconfig", kubeconfig)
    elif installer == "microk8s" and machine.output("snap", "list", "microk8s"):
        machine.run("snap", "remove", "--purge", "microk8s")
    if installer:
        machine.set_note(INSTALLER_NOTE, None)
        machine.changes.append(f"took the {installer} cluster down")


def _keep_kubeconfig(machine: Machine, content: bytes) -> None:
    machine.write(machine.path(ADMIN_KUBECONFIG), content, 0o600)


def _follow_proxy(machine: Machine, service: str) -> None:
    """Restart a service whose proxy has changed."""
    if machine.note(restart_note(service)):
        machine.start(service)
