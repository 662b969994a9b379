"""Downloads on the controller: each once per run, from the network or from a bundle."""

from __future__ import annotations

import json
import tempfile
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Callable
from urllib.parse import urlsplit

from ...module_utils._contract.errors import ProvisionError
from .._ansible.console import Console
from .._ansible.heartbeat import NOTICEABLE_SECONDS, TRANSFER_HEARTBEAT_SECONDS, heartbeat, megabytes
from .._ansible.store import Store
from .._plan.goal import Defaults
from .._spec.fields import ProxySpec
from .._spec.public import public_url
from .._spec.schema import is_url
from .bundle import Bundle, write_bundle

if TYPE_CHECKING:
    from .download import Downloader

NEEDS_REQUESTS = "the controller needs the Python package requests; install it beside Ansible: pip install requests"


class RefusedDownload(ProvisionError):
    """A server's answer that trying again would not change. `challenge` says which credentials it wants, if any."""

    def __init__(self, message: str, status: int, challenge: str) -> None:
        super().__init__(message)
        self.status = status
        self.challenge = challenge


class Fetcher:
    """Fetches each URL once, and remembers a failure too.

    It is safe to use from several threads, and from several forked workers that share `store`.
    """

    def __init__(
        self,
        store: Store,
        *,
        ca_bundle: str | None = None,
        proxy: ProxySpec | None = None,
        bundle: Path | None = None,
        quiet: bool = False,
    ) -> None:
        self.console = Console("controller", (), quiet)
        self._store = store
        self._ca_bundle = ca_bundle
        self._proxy = proxy or {}
        self._bundle = Bundle(bundle) if bundle else None
        self._downloader: Downloader | None = None
        self._setting_up = threading.Lock()

    def get(self, url: str, *, limit: int, authorization: str | None = None, mirror: str | None = None) -> Path:
        """The body of an HTTPS URL, as a file in the store. A mirror gets none of the URL's credentials."""
        if not url.lower().startswith("https://") or not is_url(url):
            raise ProvisionError(f"cannot fetch {public_url(url)}: it must be a valid https:// URL")
        name = ("download", url.partition("#")[0], authorization or "", mirror or "")
        path = self._store.path(*name)
        with self._store.lock(*name):
            if not path.exists():
                failure = self._store.get("failed", str(limit), *name)
                if failure is None and (failure := self._fetch(url, path, limit, authorization, mirror)):
                    with self._store.lock("fetched"):  # threads share the draft of `put`
                        self._store.put(failure, "failed", str(limit), *name)
                if failure:
                    raise ProvisionError(failure)
        if path.stat().st_size > limit:
            raise ProvisionError(f"cannot fetch {public_url(url)}: {too_large(limit)}")
        return path

    def made(self, name: str, make: Callable[[Path], object]) -> Path:
        """Like `get`, for a file that `make` writes. `name` is a URL that only tells such files apart."""
        path = self._store.path("made", name)
        with self._store.lock("made", name):
            if not path.exists():
                draft = path.with_suffix(".part")
                if self._bundle:
                    self._bundle.copy(name, draft)
                else:
                    make(draft)
                self._keep(name, draft, path)
        return path

    def read(self, url: str, *, limit: int, authorization: str | None = None) -> bytes:
        """The body of a URL that only leads to a file for `made`. It is not kept, and so enters no bundle."""
        with tempfile.NamedTemporaryFile(dir=self._store.folder) as draft:
            self._download(url, Path(draft.name), limit, authorization)
            return draft.read()

    def _keep(self, url: str, draft: Path, path: Path) -> None:
        """Put a finished file in its place, and on the list for `save_bundle`."""
        with self._store.lock("fetched"), self._store.path("fetched").open("a") as listing:
            listing.write(json.dumps([url, path.name]) + "\n")
        draft.replace(path)

    def save_bundle(self, folder: Path, defaults: Defaults) -> bool:
        """Write all that this run has fetched. Returns whether the folder changed."""
        listing = self._store.path("fetched")
        with self._store.lock("fetched"):
            lines = listing.read_bytes().splitlines() if listing.exists() else []
            downloads = {url: self._store.folder / name for url, name in map(json.loads, lines)}
            return write_bundle(folder, downloads, defaults)

    def _fetch(self, url: str, path: Path, limit: int, authorization: str | None, mirror: str | None) -> str | None:
        """Fill `path`, or return why not."""
        draft = path.with_suffix(f".{limit}.part")
        try:
            if self._bundle:
                self._bundle.copy(url, draft)
            elif mirror:
                self._download(on_mirror(url, mirror), draft, limit, None)
            else:
                self._download(url, draft, limit, authorization)
            self._keep(url, draft, path)
        except (ProvisionError, OSError) as error:
            draft.unlink(missing_ok=True)
            via = f" from the mirror {public_url(mirror)}" if mirror and not self._bundle else ""
            return f"cannot fetch {public_url(url)}{via}: {error}"
        return None

    def _download(self, url: str, draft: Path, limit: int, authorization: str | None) -> None:
        """Download a file, and show how far that has come if it takes a while."""
        network, work = self._network(), f"download {public_url(url)}"

        def progress() -> str:
            received, whole = megabytes(draft.stat().st_size if draft.exists() else 0), network.sizes.get(draft)
            return f"{received} of {megabytes(whole)}" if whole else received

        every = TRANSFER_HEARTBEAT_SECONDS
        with heartbeat(self.console, work, silent_for=NOTICEABLE_SECONDS, every=every, state=progress):
            network.download(url, draft, limit, authorization)

    def _network(self) -> Downloader:
        """The downloader. It is imported late, so that a run with nothing to download does not need requests."""
        try:
            from .download import Downloader
        except ImportError:
            raise ProvisionError(NEEDS_REQUESTS) from None
        with self._setting_up:
            if self._downloader is None:
                self._downloader = Downloader(self._store, self._ca_bundle, self._proxy)
            return self._downloader


def on_mirror(url: str, base: str) -> str:
    """A URL's address on a mirror, which has a folder for each server."""
    parts = urlsplit(url)
    address = f"{base.rstrip('/')}/{parts.netloc.rpartition('@')[2]}{parts.path}"
    return f"{address}?{parts.query}" if parts.query else address


def too_large(limit: int) -> str:
    """What to say of a download that exceeds a limit in bytes."""
    size = f"{limit >> 20} MiB" if limit % (1 << 20) == 0 else f"{limit:,} bytes"
    return f"it is larger than the limit of {size}"
