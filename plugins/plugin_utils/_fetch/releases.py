"""Turning the templates that have `helm` into ones that the engine can run: a program of ours, with files."""

from __future__ import annotations

import hashlib
import json
import re
import stat
from collections.abc import Mapping
from typing import Any

from ...module_utils._contract.errors import ProvisionError
from ...module_utils._contract.steps import ChartAddress
from ...module_utils._contract.templates import Template
from ...module_utils._programs import helm_release
from .._ansible.store import Store
from .._spec.charts import Chart, chart_in_archive, require_as_written
from .._spec.load import Environment
from .._spec.problems import Field, Problems, quotable
from .._spec.schema import spec_schema
from .._spec.template_files import FileEntry
from .archives import digest_of_files
from .charts import fetch_chart
from .fetch import Fetcher
from .programs import script_calling

WAITS = 3  # Helm may wait as long as `timeout` says for the hooks, for the objects, and for a rollback


class Releases:
    """The Helm releases of an Environment. Making this fetches and verifies their charts."""

    def __init__(
        self, environment: Environment, store: Store, fetcher: Fetcher, secrets: Mapping[str, Any], problems: Problems
    ) -> None:
        self._environment, self._store = environment, store
        self._charts: dict[int, Chart] = {}
        for index, local in environment.releases.items():
            try:
                self._charts[index] = local.chart or self._fetched(index, fetcher, secrets, problems)
            except ProvisionError as error:
                problems.error((*_field(index), "chart"), str(error))
        self._check_names(problems)

    def complete(self, template: Template, index: int) -> None:
        """Make a template install its release, from one control plane. Without its chart, the digest stays empty."""
        template.update({"format": "helm", "oncePerCluster": True, "supportsDryRun": True})
        template["nodes"] = {"role": "control-plane", **template["nodes"]}
        if index not in self._charts:
            return
        helm, chart = self._environment.templates[index]["helm"], self._charts[index]
        texts = [*self._environment.releases[index].values_files, values_text(helm.get("values", {}))]
        values = [self._stored(f"values-{place}.yaml", text) for place, text in enumerate(texts)]
        paths, (namespace, name) = sorted(helm.get("secretValues", {})), self._identity(index)
        settings: helm_release.ReleaseSettings = {
            "name": name,
            "namespace": namespace,
            "chart": chart.entries[0].name,
            "valuesFiles": [entry.name for entry in values],
            "secretPaths": paths,
            "seconds": template["timeout"],
            "wait": "watcher",
        }
        variables = {
            helm_release.SECRET_VARIABLE.format(at): helm["secretValues"][path] for at, path in enumerate(paths)
        }
        template["secretEnv"] = {**template["secretEnv"], **variables}
        template["timeout"] = WAITS * template["timeout"] + 60
        template["filesDigest"] = digest_of_files([*chart.entries, *values], self._store)
        template["check"] = script_calling(helm_release, "check", settings)
        # Fingerprints cover this digest. So it is not that of the program, which changes with the collection.
        template["digest"] = hashlib.sha256(json.dumps(["helm", namespace, name, paths]).encode()).hexdigest()
        self._keep(script_calling(helm_release, "install", settings).encode(), "script", template["digest"])

    def _fetched(self, index: int, fetcher: Fetcher, secrets: Mapping[str, Any], problems: Problems) -> Chart:
        template = self._environment.templates[index]
        helm, key = template["helm"], template.get("authorizationSecret")
        if key and secrets.get(key) is None:
            raise ProvisionError("gpudeck_secrets has no value for its authorizationSecret")
        address = ChartAddress(repo=helm.get("repo", ""), name=helm["chart"], version=helm.get("version", ""))
        mirrors = self._environment.spec["mirrors"]
        chart = chart_in_archive(fetch_chart(address, fetcher, mirrors, str(secrets[key]) if key else None))
        require_as_written(chart, template)
        if "version" not in helm and "checksum" not in template:
            cure = f"to pin it, add 'version: {quotable(chart.version)}'"
            problems.warn((*_field(index), "chart"), f"is upgraded whenever its server has a newer one; {cure}")
        return chart

    def _identity(self, index: int) -> tuple[str, str]:
        """A release's namespace and name."""
        helm = self._environment.templates[index]["helm"]
        return helm.get("namespace", "default"), helm.get("release", self._charts[index].name)

    def _check_names(self, problems: Problems) -> None:
        """Refuse a name that Helm would, and two templates that would undo each other's work."""
        schema = spec_schema()["properties"]["customTemplates"]["items"]["properties"]["helm"]["properties"]["release"]
        first_with: dict[tuple[str, str], int] = {}
        for index in self._charts:
            identity = self._identity(index)
            if not re.fullmatch(schema["pattern"], identity[1]):
                problems.error(_field(index), "needs a `release`, since its chart's name cannot be that of a release")
            elif (first := first_with.setdefault(identity, index)) != index:
                other = problems.places.name(_field(first))
                problems.error(_field(index), f"is the same release as {other}; give one another `release`")

    def _stored(self, name: str, text: bytes) -> FileEntry:
        """A file of a release that exists only in the store."""
        key = ("values", hashlib.sha256(text).hexdigest())
        self._keep(text, *key)
        path = self._store.path(*key)
        return FileEntry(name, str(path), stat.S_IFREG | 0o600, len(text), path.stat().st_mtime_ns)

    def _keep(self, content: bytes, *key: str) -> None:
        with self._store.lock(*key):
            if not (path := self._store.path(*key)).exists() or path.read_bytes() != content:
                path.write_bytes(content)


def values_text(values: Mapping[str, Any]) -> bytes:
    """Values as a file for Helm, whose YAML cannot read JSON's escapes for emoji, nor some characters unescaped."""
    text = json.dumps(values, sort_keys=True, ensure_ascii=False)
    return re.sub("[\x7f-\x9f\u2028\u2029\ufeff-\uffff]", lambda found: f"\\u{ord(found[0]):04x}", text).encode(
        errors="replace"
    )


def _field(index: int) -> Field:
    return ("spec", "customTemplates", index, "helm")
