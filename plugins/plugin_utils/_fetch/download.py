"""One download over the network. The text of requests' exceptions holds the query, so none of it is repeated."""

from __future__ import annotations

import http.client
import queue
import re
import socket
import ssl
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urljoin, urlsplit

import requests
import urllib3

from ...module_utils._contract.errors import ProvisionError
from .._ansible.store import Store
from .._spec.fields import ProxySpec
from .._spec.public import public_url
from .fetch import RefusedDownload, too_large
from .route import proxies_for, trusted_authorities

RETRY_WAITS = (0.5, 1.0, 2.0)
MAX_RETRY_AFTER = 20
PASSING_STATUSES = (408, 425, 429, 500, 502, 503, 504)
MAX_REDIRECTS = 10
CONNECT_SECONDS, SILENCE_SECONDS = 10, 30
BASE_SECONDS = 60.0
SLOWEST_BYTES_PER_SECOND = 256 << 10
HEADERS = {"User-Agent": "gpudeck.provision", "Accept-Encoding": "identity"}
# A registry hands out a chart's manifest only to those who name its type.
ACCEPTED, ACCEPTED_OF_REGISTRY = "*/*", "application/vnd.oci.image.manifest.v1+json, */*"


class _PassingFault(ProvisionError):
    """A failure after which another attempt may succeed."""

    def __init__(self, message: str, wait: float = 0) -> None:
        super().__init__(message)
        self.wait = wait


class Downloader:
    """Downloads files over HTTPS.

    It uses requests' transport without a session, which would follow redirects itself and add `.netrc` logins.
    """

    def __init__(self, store: Store, ca_bundle: str | None, proxy: ProxySpec) -> None:
        self.transport = requests.adapters.HTTPAdapter()
        self.authorities = trusted_authorities(ca_bundle, store)
        self.proxy = proxy
        self.sizes: dict[Path, int] = {}  # that the servers have announced, by the file that is being written

    def download(self, url: str, target: Path, limit: int, authorization: str | None) -> None:
        """Write the body of a URL to `target`, or raise. `limit` is the most bytes that it may have.

        The work is done in a thread that can be left behind, since no socket timeout stops a server that trickles.
        """
        if authorization is not None:
            authorization = authorization.strip()
            if not re.fullmatch(r"[ -~]+", authorization):
                raise ProvisionError("its authorization must be one line of ASCII text, such as 'Bearer TOKEN'")
        seconds = BASE_SECONDS + limit / SLOWEST_BYTES_PER_SECOND
        outcome: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()
        deadline = time.monotonic() + seconds

        def work() -> None:
            try:
                self._attempt_with_retries(url, target, limit, authorization, deadline)
                outcome.put(None)
            except BaseException as error:
                outcome.put(error)

        threading.Thread(target=work, daemon=True).start()
        try:
            error = outcome.get(timeout=seconds)
        except queue.Empty:
            error = ProvisionError(f"the download did not finish within its deadline of {seconds:.0f} seconds")
        if error:
            raise error

    def _attempt_with_retries(
        self, url: str, target: Path, limit: int, authorization: str | None, deadline: float
    ) -> None:
        for attempt, wait in enumerate((*RETRY_WAITS, None), 1):
            try:
                return self._attempt(url, target, limit, authorization, deadline)
            except _PassingFault as fault:
                if wait is None or time.monotonic() + max(wait, fault.wait) > deadline:
                    raise ProvisionError(f"{fault} (attempts: {attempt})") from None
                time.sleep(max(wait, fault.wait))
        return None

    def _attempt(self, url: str, target: Path, limit: int, authorization: str | None, deadline: float) -> None:
        try:
            with target.open("wb") as file, self._follow(url, authorization) as response:
                _check_status(response)
                declared = response.headers.get("Content-Length", "")
                self.sizes[target] = int(declared) if declared.isdecimal() else 0
                if self.sizes[target] > limit:
                    raise ProvisionError(too_large(limit))
                response.raw.enforce_content_length = True  # urllib3 1.x would take a cut body for a whole one
                for block in response.iter_content(1 << 16):
                    if file.tell() + len(block) > limit:
                        raise ProvisionError(too_large(limit))
                    if time.monotonic() > deadline:
                        raise ProvisionError("the download did not finish within its deadline")
                    file.write(block)
        except (requests.RequestException, urllib3.exceptions.HTTPError, ValueError) as error:
            raise _explain(error) from None

    def _follow(self, url: str, authorization: str | None) -> requests.Response:
        """The first response that is not a redirect. Only a request that began in plain HTTP may go on in it."""
        first = _origin(url)
        for _ in range(MAX_REDIRECTS + 1):
            accepted = ACCEPTED_OF_REGISTRY if re.search("/v2/.+/manifests/", url) else ACCEPTED
            request = requests.Request("GET", url, headers={**HEADERS, "Accept": accepted}).prepare()
            url = str(request.url)
            if _origin(url) == first and (authorization := authorization or request.headers.get("Authorization")):
                request.headers["Authorization"] = authorization
            response = self.transport.send(
                request,
                stream=True,
                timeout=(CONNECT_SECONDS, SILENCE_SECONDS),
                verify=self.authorities,
                proxies=proxies_for(url, self.proxy),
            )
            if not response.is_redirect:
                return response
            response.close()
            url = urljoin(url, response.headers["Location"].encode("latin-1").decode())
            if urlsplit(url).scheme not in ("https", first[0]):
                raise ProvisionError(f"it redirects to {public_url(url)!a}, and only HTTPS is allowed")
        raise ProvisionError(f"it redirects more than {MAX_REDIRECTS} times")


def _origin(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(requests.Request("GET", url).prepare().url or "")
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)


def _check_status(response: requests.Response) -> None:
    status = response.status_code
    if status in (200, 203):
        return
    message = f"the server answered {status} {http.client.responses.get(status, '')}".strip()
    if status in PASSING_STATUSES:
        asked = response.headers.get("Retry-After", "")
        raise _PassingFault(message, min(int(asked), MAX_RETRY_AFTER) if asked.isdecimal() else 0)
    if status in (401, 403, 407):
        message += "; check the credentials"
    raise RefusedDownload(message, status, response.headers.get("WWW-Authenticate", ""))


def _explain(error: BaseException) -> ProvisionError:
    """An error in our own words for one of requests'."""
    through = " through the proxy" if isinstance(error, requests.exceptions.ProxyError) else ""
    for cause in _causes(error):
        # With some builds of Python, urllib3 compares the host's name itself, and has an error of its own for that.
        if isinstance(cause, ssl.SSLCertVerificationError) or type(cause).__name__ == "CertificateError":
            reason = getattr(cause, "verify_message", "mismatch of the host's name")
            hint = "for a private CA, set gpudeck_ca_bundle"
            return ProvisionError(f"the server's certificate is not trusted ({reason.rstrip('.')}); {hint}")
        if isinstance(cause, ssl.SSLError) and not isinstance(cause, (ssl.SSLEOFError, ssl.SSLZeroReturnError)):
            return ProvisionError(f"TLS failed{through} ({getattr(cause, 'reason', None) or 'no reason given'})")
        if refusal := re.match(r"Tunnel connection failed: (\d+)", str(cause)):
            kind = _PassingFault if int(refusal[1]) in PASSING_STATUSES else ProvisionError
            return kind(f"the proxy answered {refusal[1]} {http.client.responses.get(int(refusal[1]), '')}".strip())
        if isinstance(cause, socket.timeout):
            return _PassingFault(f"the connection{through} timed out")
        if isinstance(cause, OSError) and isinstance(cause.errno, int):
            return _PassingFault(f"the connection{through} failed: {cause.strerror}")
    if isinstance(error, ValueError):
        return ProvisionError("the URL, a redirect or the proxy's URL is not valid")
    return _PassingFault(f"the connection{through} broke before the whole answer came")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
