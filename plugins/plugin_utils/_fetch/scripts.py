"""Every template's script, verified and in the store, before any host is changed."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Callable, cast

from ...module_utils._contract.errors import ProvisionError
from ...module_utils._contract.phases import PHASES
from ...module_utils._contract.templates import Template
from .._ansible.store import Store
from .._spec.declared import SOURCES, DeclaredTemplate
from .._spec.load import Environment
from .._spec.manifests import Manifests
from .._spec.problems import Problems, SpecError
from .._spec.public import public_url
from .._spec.script_bytes import MAX_SCRIPT_BYTES, accept_script, checksum_of, source_field
from .._spec.syntax import Faults, check_syntax
from .._spec.template_files import script_name
from .archives import digest_of_files
from .fetch import Fetcher
from .releases import Releases

PARALLEL_DOWNLOADS = 8
SOURCE_FIELDS = (*SOURCES, "checksum", "authorizationSecret", "files")  # a `Template` has digests in place of these


def gather_scripts(
    environment: Environment,
    store: Store,
    fetcher: Fetcher,
    secrets: Mapping[str, Any],
    *,
    strict: bool = False,
    errors: list[str] | None = None,
) -> tuple[list[Template], list[str]]:
    """The templates in the order in which they run, each with a `digest` in place of its source, and further warnings.

    The bytes to run are at `store.path("script", digest)`. With `errors`, they go there and are not raised, and
    a script that could not be fetched has an empty digest.
    """
    templates = environment.templates
    problems = Problems(environment.places)
    fetched = _fetch_scripts(templates, fetcher, secrets, problems)
    releases = Releases(environment, store, fetcher, secrets, problems)
    check_syntax(fetched, templates, problems, functools.partial(_shared_faults, store))
    try:
        warnings = problems.settle(strict=strict)
    except SpecError as error:
        if errors is None:
            raise
        errors += error.problems
        warnings = []
    scripts = {**environment.scripts, **fetched}
    with store.lock("script"):
        digests = {script: _keep(script, store) for script in set(scripts.values())}
    gathered, manifests = [], Manifests()
    for index, declared in sorted(enumerate(templates), key=lambda pair: _place_in_run(pair[1])):
        template = cast(Template, {key: value for key, value in declared.items() if key not in SOURCE_FIELDS})
        template["digest"] = digests[scripts[index]] if index in scripts else ""
        if index in environment.files:
            template["filesDigest"] = digest_of_files(environment.files[index], store)
            template["scriptName"] = script_name(declared)
        if "helm" in declared:
            releases.complete(template, index)
        elif template["format"] == "manifest":
            manifests.complete(template, scripts.get(index, b""))
        gathered.append(template)
    return gathered, warnings


def _place_in_run(template: DeclaredTemplate) -> tuple[int, bool]:
    """Templates run by phase, and within a phase the initializers come first."""
    return PHASES.index(template["phase"]), "initializer" not in template


def _shared_faults(store: Store, scripts: list[bytes], check: Callable[[], Faults]) -> Faults:
    """Let one worker of a run check the scripts' syntax, and the others reuse what it found."""
    name = ("syntax", *map(checksum_of, scripts))
    with store.lock(*name):
        if store.get(*name) is None:
            store.put(check(), *name)
        return list(store.get(*name))


def _fetch_scripts(
    templates: list[DeclaredTemplate], fetcher: Fetcher, secrets: Mapping[str, Any], problems: Problems
) -> dict[int, bytes]:
    """The verified bytes of each template that has a `url`, by its index."""

    def fetch(url: str, secret: str | None) -> bytes:
        if secret is not None and secret not in headers:
            raise ProvisionError("gpudeck_secrets has no value for its authorizationSecret")
        authorization = headers[secret] if secret else None
        return fetcher.get(url, limit=MAX_SCRIPT_BYTES, authorization=authorization).read_bytes()

    wanted = {
        index: (template["url"], template.get("authorizationSecret"))
        for index, template in enumerate(templates)
        if "url" in template
    }
    # Ansible's lazy values can be read only in the task's own thread.
    headers = {key: str(secrets[key]) for _, key in wanted.values() if key and secrets.get(key) is not None}
    with ThreadPoolExecutor(PARALLEL_DOWNLOADS) as pool:
        downloads = {request: pool.submit(fetch, *request) for request in dict.fromkeys(wanted.values())}
    scripts = {}
    for index, request in wanted.items():
        template = templates[index]
        try:
            stored = downloads[request].result()
        except ProvisionError as error:
            problems.error(source_field(index, template), str(error))
            continue
        if "checksum" not in template:
            message = f"{public_url(template['url'])} is unverified; to pin it, add 'checksum: {checksum_of(stored)}'"
            problems.warn(source_field(index, template), message)
        if (script := accept_script(stored, index, template, problems)) is not None:
            scripts[index] = script
    return scripts


def _keep(script: bytes, store: Store) -> str:
    """Put a script in the store, and return its digest."""
    digest = hashlib.sha256(script).hexdigest()
    path = store.path("script", digest)
    if not path.exists() or path.stat().st_size != len(script):
        path.write_bytes(script)
    return digest
