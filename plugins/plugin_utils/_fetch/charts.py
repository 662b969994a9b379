"""Fetching a chart from a repository, a registry or a URL, and verifying it against the digest that is listed there."""

from __future__ import annotations

import functools
import hashlib
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Callable
from urllib.parse import quote, urlencode, urljoin, urlsplit

import yaml

from ...module_utils._contract.errors import ProvisionError
from ...module_utils._contract.steps import ChartAddress
from ...module_utils._contract.versions import numbers, without_v
from .._spec.charts import MAX_CHART_BYTES
from .._spec.fields import MirrorsSpec
from .._spec.parse import LOADER
from .._spec.public import public_url
from .fetch import Fetcher, RefusedDownload, on_mirror

MAX_INDEX_BYTES, MAX_ANSWER_BYTES = 64 << 20, 4 << 20
MOST_PAGES = 100  # of a registry's tags
CHART_LAYERS = ("application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip")


def fetch_chart(
    address: ChartAddress, fetcher: Fetcher, mirrors: MirrorsSpec, authorization: str | None = None
) -> Path:
    """The chart's archive. A mirror is asked first, without credentials, and then the chart's own server."""
    repo, name, version = address["repo"], address["name"], without_v(address["version"]) or ""
    url = _below(repo, name) if repo else name
    source: Callable[[str | None], _Repository | _Registry]
    if url.startswith("oci://"):
        source, mirror = functools.partial(_Registry, fetcher, url, authorization), mirrors.get("registry")
    else:
        source, mirror = functools.partial(_Repository, fetcher, repo, name, authorization), mirrors.get("downloads")

    def download(target: Path) -> None:
        failures = []
        for via in dict.fromkeys([None if authorization else mirror, None]):
            try:
                found = source(via).archive(version)
                target.write_bytes(
                    fetch_chart(found, fetcher, mirrors).read_bytes() if isinstance(found, dict) else found
                )
                return
            except ProvisionError as error:
                failures.append(f"from the mirror {public_url(via)}: {error}" if via else str(error))
            except (ValueError, LookupError, TypeError, AttributeError, yaml.YAMLError):
                failures.append(f"{public_url(via or url)} does not answer as a server of charts does")
        raise ProvisionError("; from its own server: ".join(failures))

    try:
        return fetcher.made(_below(url, version or "newest"), download)
    except ProvisionError as error:
        raise ProvisionError(f"cannot fetch the chart {public_url(url)}: {error}") from None


class _Repository:
    """A server with an index.yaml or, where `repo` is empty, with one archive at the URL `name`."""

    def __init__(self, fetcher: Fetcher, repo: str, name: str, authorization: str | None, mirror: str | None) -> None:
        self._fetcher, self._repo, self._name = fetcher, repo, name
        self._authorization, self._mirror = authorization, mirror

    def archive(self, version: str) -> bytes | ChartAddress:
        """The archive or, where the index leads to a registry as Bitnami's does, its address there."""
        if not self._repo:
            return self._read(self._name, MAX_CHART_BYTES)
        index_url = _below(self._repo, "index.yaml")
        index = yaml.load(self._read(index_url, MAX_INDEX_BYTES), LOADER)
        if self._name not in index["entries"]:
            raise ProvisionError("the repository has no chart of that name")
        entries = {entry["version"]: entry for entry in index["entries"][self._name]}
        entry = entries[_choose(version, entries)]
        url = urljoin(index_url, entry["urls"][0])
        if url.startswith("oci://"):
            return ChartAddress(repo="", name=re.sub(r":[^:/]*$", "", url), version=entry["version"])
        if not url.startswith("https://"):
            raise ProvisionError(f"the index leads to {public_url(url)!a}, and only HTTPS is allowed")
        return _verified(self._read(url, MAX_CHART_BYTES), entry.get("digest"))

    def _read(self, url: str, limit: int) -> bytes:
        is_own = urlsplit(url).netloc == urlsplit(self._repo or self._name).netloc
        address = on_mirror(url, self._mirror) if self._mirror else url
        return self._fetcher.read(address, limit=limit, authorization=self._authorization if is_own else None)


class _Registry:
    """One chart's repository in an OCI registry."""

    def __init__(self, fetcher: Fetcher, url: str, authorization: str | None, mirror: str | None) -> None:
        parts = urlsplit(url)
        server = "registry-1.docker.io" if parts.netloc == "docker.io" else parts.netloc
        self._fetcher = fetcher
        self._base = f"{(mirror or f'https://{server}').rstrip('/')}/v2{parts.path}"
        self._credentials = self._authorization = authorization

    def archive(self, version: str) -> bytes:
        manifest = json.loads(self._manifest(version))
        if not (layers := [layer for layer in manifest["layers"] if layer["mediaType"] in CHART_LAYERS]):
            raise ProvisionError("the registry has an image or another artifact there, and no Helm chart")
        digest = layers[0]["digest"]
        return _verified(self._read(f"blobs/{quote(digest, ':')}", MAX_CHART_BYTES), digest)

    def _manifest(self, version: str) -> bytes:
        """A tag has `_` for a version's `+`, and may begin with a `v`."""
        if not version:
            return self._read(f"manifests/{_choose('', self._tags())}")
        tag = version.replace("+", "_")
        try:
            return self._read(f"manifests/{tag}")
        except RefusedDownload as refusal:
            if refusal.status != 404:
                raise
        return self._read(f"manifests/v{tag}")

    def _tags(self) -> set[str]:
        """All tags. Registries give 50 or more at a time, and go on after the one that `last` names."""
        tags, query = set[str](), ""
        for _ in range(MOST_PAGES):
            page = json.loads(self._read(f"tags/list{query}"))["tags"] or []
            if len(page) % 50 or tags.issuperset(page):
                return tags.union(page)
            tags.update(page)
            query = f"?{urlencode({'last': page[-1]})}"
        raise ProvisionError("it has too many tags to look for the newest; name a version")

    def _read(self, path: str, limit: int = MAX_ANSWER_BYTES) -> bytes:
        url = f"{self._base}/{path}"
        try:
            return self._fetcher.read(url, limit=limit, authorization=self._authorization)
        except RefusedDownload as refusal:
            if not refusal.challenge.lower().startswith("bearer"):
                raise
            self._authorization = f"Bearer {self._token(refusal.challenge)}"
        return self._fetcher.read(url, limit=limit, authorization=self._authorization)

    def _token(self, challenge: str) -> str:
        """Ask for a token where the registry says. Most want one even for a public chart."""
        fields = dict(re.findall(r'(\w+)="([^"]*)"', challenge))
        realm = fields.pop("realm")
        if urlsplit(realm).scheme not in ("https", urlsplit(self._base).scheme):
            raise ProvisionError(f"it has its tokens at {public_url(realm)!a}, and only HTTPS is allowed")
        query = urlencode({name: fields[name] for name in ("service", "scope") if name in fields})
        url = f"{realm}{'&' if '?' in realm else '?'}{query}"
        answer = json.loads(self._fetcher.read(url, limit=MAX_ANSWER_BYTES, authorization=self._credentials))
        return str(answer.get("token") or answer["access_token"])


def _below(url: str, name: str) -> str:
    """The URL of something in a folder. The folder's query stays at the end."""
    parts = urlsplit(url)
    return parts._replace(path=f"{parts.path.rstrip('/')}/{name}").geturl()


def _choose(wanted: str, offered: Iterable[str]) -> str:
    """The wanted version as the server spells it or, where none is wanted, the newest that is no pre-release."""
    by_number = {without_v(each) or "": each for each in offered}
    if wanted in by_number:
        return by_number[wanted]
    releases = sorted((each for each in by_number if re.fullmatch(r"\d+(\.\d+)+([+_][\w.-]+)?", each)), key=numbers)
    if wanted or not releases:
        newest = f"; its newest are {', '.join(reversed(releases[-3:]))}" if releases else ""
        raise ProvisionError(f"it has no {f'version {wanted}' if wanted else 'release'}{newest}")
    return by_number[releases[-1]]


def _verified(archive: bytes, listed: str | None) -> bytes:
    found = hashlib.sha256(archive).hexdigest()
    if listed and listed.lower().removeprefix("sha256:") != found:
        raise ProvisionError(f"its archive has the checksum sha256:{found}, but the server lists {listed[:80]!a}")
    return archive
