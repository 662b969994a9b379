"""From bare hosts to a cluster."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Sequence
from functools import partial

from benchmarks import plain_shell, tools, traffic
from benchmarks.bench import Bench, in_turns
from benchmarks.process import Command, Failure
from benchmarks.table import Row, markdown
from tests.lab.host import Host

LABEL = "First run, one control plane and one worker"
FETCHING = "First run with `gpudeck_fetch_on_hosts`"

# These fail where something is missing, and print what must be the same after every run of either tool.
NODE_STATE = r"""set -eo pipefail
dpkg-query --show
apt-mark showhold
sha256sum /usr/local/bin/{kubeadm,kubelet,kubectl,crictl} /opt/cni/bin/*
containerd config dump | grep -E "default_runtime_name = .nvidia.$"
containerd config dump | grep -E "BinaryName = .*nvidia-container-runtime|SystemdCgroup = true"
for unit in containerd kubelet gpudeck-bridge; do systemctl is-active $unit; systemctl is-enabled $unit; done
"""
CLUSTER_STATE = r"""set -eo pipefail
kubectl wait --for=condition=Ready --timeout=0 node/cp1 node/w1
kubectl get nodes -o jsonpath='{range .items[*]}{.metadata.labels} {.status.nodeInfo.kubeletVersion}{"\n"}{end}'
kubectl get runtimeclass/nvidia serviceaccount/default -o name
"""


def first_run(bench: Bench) -> list[Row]:
    """a control plane and a worker on fresh hosts, against the same steps in plain shell"""
    states: list[list[str]] = []
    sent: dict[tuple[str, str], list[float]] = {}  # by label and tool

    def build(label: str, command_for: Callable[[Sequence[Host]], Command]) -> float:
        hosts = bench.fresh_hosts("cp1", "w1")
        command = command_for(hosts)
        traffic.start_counting()
        run = bench.run(label, command)
        sent.setdefault((label, command.tool), []).append(traffic.megabytes_sent())
        states.append(_state(hosts))
        if differences := "\n".join(difflib.unified_diff(states[0], states[-1], "first", "now", lineterm="", n=0)):
            raise Failure(f"{command.tool} left the hosts in another state than the first run did:\n{differences}")
        if bench.profile and (laps := re.findall(r"^lap: (.*) (\d+)$", run.output, re.MULTILINE)):
            bench.profiles[f"{command.tool}, {LABEL}"] = markdown(["Step", "Seconds"], laps)
        return run.seconds

    def site(*options: str) -> Callable[[Sequence[Host]], Command]:
        options += (*tools.spec_options(tools.STACK, bench.lab),)
        return lambda hosts: tools.ansible(tools.US, tools.inventory_of(bench.lab, hosts), tools.SITE, *options)

    ours, theirs, fetching = in_turns(
        (partial(build, LABEL, site()), bench.repeats()),
        (partial(build, LABEL, lambda hosts: plain_shell.cluster(bench.lab, *hosts)), bench.repeats()),
        (partial(build, FETCHING, site("-e", "gpudeck_fetch_on_hosts=true")), bench.repeats(1)),
    )
    return [
        Row(LABEL, "s", ours, plain_shell.NAME, theirs, max_ratio=1.25),
        Row(FETCHING, "s", fetching, plain_shell.NAME, theirs),
        Row(f"{FETCHING}: sent by the controller", "MB", sent[FETCHING, tools.US], "without it", sent[LABEL, tools.US]),
    ]


def _state(hosts: Sequence[Host]) -> list[str]:
    cluster = hosts[0].run(CLUSTER_STATE).stdout.splitlines()
    return cluster + [
        f"{host.name}: {line}" for host in hosts for line in host.run(NODE_STATE, root=True).stdout.splitlines()
    ]
