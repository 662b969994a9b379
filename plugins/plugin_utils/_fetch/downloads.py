"""Releases, manifests, repository keys and source trees: fetched once by the controller, and verified."""

from __future__ import annotations

import dataclasses
import json
import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

from ...module_utils._contract.errors import ProvisionError
from ...module_utils._contract.steps import Download, File, Origin, VerifiedFile
from ...module_utils._operations.operation import FileOperation, Operation
from ...module_utils._system.files import file_digest
from .._plan.findings import Problem
from .._plan.goal import Checkout, Lookups
from .._plan.plan import Plan
from .._spec.charts import chart_in_archive
from .._spec.fields import Spec
from .._spec.public import public_url
from .charts import fetch_chart
from .fetch import Fetcher, on_mirror
from .git import GitSource

SMALL, LARGE = 1 << 20, 1 << 30  # limits in bytes
PARALLEL_DOWNLOADS = 4


class Downloads(Lookups):
    """Answers the planner's questions to upstream, and then fetches what the plan needs.

    With `for_hosts`, a verified file also says where a host can fetch it, if that takes no credentials.
    """

    def __init__(self, fetcher: Fetcher, spec: Spec, ca_bundle: str | None, *, for_hosts: bool = False) -> None:
        self._for_hosts = for_hosts
        self._fetcher = fetcher
        self._ca_bundle = ca_bundle
        self._proxy = spec["proxy"]
        self._mirrors = spec["mirrors"]
        self._checksums = spec["checksums"]

    def read(self, url: str) -> str:
        return self._get(url, SMALL).read_text(errors="replace")

    def commit(self, repo: str, ref: str, known: list[str]) -> str:
        return self._repository(repo).commit(ref, known)

    def checkout(self, repo: str, ref: str, commit: str) -> Checkout:
        return self._repository(repo).checkout(ref, commit)

    def fetch(self, download: Download, warnings: list[str]) -> VerifiedFile:
        if "key" in download:
            return self._key(download["key"])
        if "file" in download:
            return {"name": "the source", "path": download["file"], "digest": file_digest(Path(download["file"]))}
        if "chart" in download:
            archive = fetch_chart(download["chart"], self._fetcher, self._mirrors)
            chart_in_archive(archive)
            return {"name": download["chart"]["name"], "path": str(archive), "digest": file_digest(archive)}
        shown = public_url(download["url"])
        path = self._get(download["url"], LARGE)
        digest, expected = file_digest(path), self._expected_digest(download)
        if expected is None:
            warnings.append(
                f"Upstream publishes no checksum for {shown}. To pin it, add to `checksums`: {shown}: sha256:{digest}"
            )
        elif digest != expected.lower():
            raise ProvisionError(
                f"{shown} has the checksum sha256:{digest}, where {expected!r} was expected. "
                "Check the mirror or the proxy, and any checksum that the spec pins for it."
            )
        file: VerifiedFile = {"name": shown.rpartition("/")[2], "path": str(path), "digest": digest}
        if self._for_hosts and (origin := self._origin(download["url"], path)):
            file["origin"] = origin
        return file

    def resolve(self, plan: Plan) -> None:
        """Replace each `Download` in a plan's operations by a `VerifiedFile`.

        One that fails is added to the plan's problems, and left out of `files`: a URL may hold a password.
        """
        files = [file for each in plan.operations() if isinstance(each, FileOperation) for file in each.files.values()]
        distinct = {json.dumps(file): file for file in files}
        with ThreadPoolExecutor(PARALLEL_DOWNLOADS) as pool:
            jobs = {identity: pool.submit(self._verified, file, plan.warnings) for identity, file in distinct.items()}
        verified = {}
        for identity, job in jobs.items():
            try:
                verified[identity] = job.result()
            except ProvisionError as error:
                plan.problems.append(Problem(None, str(error)))
        plan.replace_operations(lambda operation: _with_files(operation, verified))

    def _verified(self, file: File, warnings: list[str]) -> VerifiedFile:
        return file if "digest" in file else self.fetch(file, warnings)

    def _origin(self, url: str, path: Path) -> Origin | None:
        """Any user, password or query may be a credential. The controller's own proxy variables are not the hosts'."""
        from .route import proxies_for  # late, as in `Fetcher`

        if mirror := self._mirrors.get("downloads"):
            url = on_mirror(url, mirror)
        has_proxy = self._proxy.get("http") or self._proxy.get("https")
        proxy = proxies_for(url, self._proxy).get(urlsplit(url).scheme, "") if has_proxy else ""
        if public_url(url) != url or public_url(proxy) != proxy:
            return None
        return {"url": url, "proxy": proxy, "size": path.stat().st_size}

    def _expected_digest(self, download: Download) -> str | None:
        """The digest that the spec pins, or else the one that upstream publishes."""
        url = download["url"]
        if pinned := download.get("checksum") or self._checksums.get(url) or self._checksums.get(public_url(url)):
            return pinned.partition(":")[2]
        if "checksumUrl" in download:
            words = self.read(download["checksumUrl"]).split()
            return words[0][:64] if words else ""
        return None

    def _key(self, key: str) -> VerifiedFile:
        """Fetch a signing key, or the one that a .repo file names. It avoids the mirror, which may be plain HTTP."""
        path = self._fetcher.get(key, limit=SMALL) if "://" in key else Path(key)
        if key.endswith(".repo") and (named := re.search(r"gpgkey=(https://\S+)", path.read_text(errors="replace"))):
            return self._key(named[1])
        return {"name": public_url(key), "path": str(path), "digest": file_digest(path)}

    def _get(self, url: str, limit: int) -> Path:
        return self._fetcher.get(url, limit=limit, mirror=self._mirrors.get("downloads"))

    def _repository(self, url: str) -> GitSource:
        return GitSource(url, self._fetcher, self._proxy, self._ca_bundle)


def _with_files(operation: Operation, verified: Mapping[str, VerifiedFile]) -> Operation:
    """An operation with its downloads replaced. `verified` has the file of each, by the download's JSON."""
    if not isinstance(operation, FileOperation):
        return operation
    identities = {label: json.dumps(file) for label, file in operation.files.items()}
    files = {label: verified[identity] for label, identity in identities.items() if identity in verified}
    return dataclasses.replace(operation, files=files)
