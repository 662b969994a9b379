"""Helm charts and their values on the controller: where a template's chart is, and whether Helm could use it."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ...module_utils._contract.errors import ProvisionError
from ...module_utils._contract.versions import without_v
from ...module_utils._system.files import file_digest
from .declared import DeclaredTemplate, TemplateOrGap, template_field
from .fields import CustomTemplateHelmSpec
from .files import find_file, find_file_or_folder, read_file
from .parse import parse
from .problems import Field, Problems, quotable
from .schema import is_url
from .script_bytes import CHECKSUM_CURE, FOLDER_HAS_NO_CHECKSUM, without_windows_marks
from .template_files import FileEntry, entries_at
from .tree import MAX_BYTES, Entries, Node

MAX_CHART_BYTES = 100 << 20  # unpacked, which is Helm's own limit
CHART_FOLDER, CHART_ARCHIVE = "chart", "chart.tgz"  # its names among a release's files
_NAME = r"[A-Za-z0-9][\w.-]*"


class Chart(NamedTuple):
    """A chart that Helm could install, as far as its Chart.yaml and its files tell."""

    name: str
    version: str
    entries: list[FileEntry]  # the first is `CHART_FOLDER` or `CHART_ARCHIVE`


@dataclass
class LocalParts:
    """What the controller's own files give to a template with `helm`."""

    chart: Chart | None  # None for one that has to be fetched
    values_files: list[bytes]


def is_local(helm: CustomTemplateHelmSpec) -> bool:
    """Whether a chart is a folder or an archive on the controller."""
    return "repo" not in helm and "://" not in helm.get("chart", "://")


def read_local_parts(
    templates: Sequence[TemplateOrGap], folders: Sequence[Path], problems: Problems
) -> dict[int, LocalParts]:
    """The local parts of each template with `helm`, by its index."""
    found = {}
    for index, template in enumerate(templates):
        if not template or "chart" not in template.get("helm", {}):
            continue
        field, parts = template_field(index, "helm"), LocalParts(None, [])
        try:
            if not problems.refused((*field, "repo")):
                parts.chart = _local_chart(template, folders)
        except ProvisionError as error:
            problems.error((*field, "chart"), str(error))
        parts.values_files = _values_files(template["helm"], folders, field, problems)
        found[index] = parts
    return found


def chart_in_archive(path: Path) -> Chart:
    """The chart in an archive as `helm package` makes it. Raise if it is none."""
    files = files_in_archive(path, "Chart.yaml")
    name, version, _ = _describe(files.get("Chart.yaml"))
    status = path.stat()
    entry = FileEntry(CHART_ARCHIVE, str(path), stat.S_IFREG | 0o644, status.st_size, status.st_mtime_ns)
    return Chart(name, version, [entry])


def files_in_archive(path: Path, *names: str) -> dict[str, bytes]:
    """Read the named files from a chart's archive. The whole archive is read, so that any damage shows."""
    import tarfile  # here, as most runs would spend time on it for nothing
    import zlib

    files, size = {}, 0
    try:
        with tarfile.open(path, "r:gz") as tar:
            for member in tar:
                if (size := size + member.size + tarfile.BLOCKSIZE) > MAX_CHART_BYTES:
                    raise ProvisionError(f"the chart is larger than Helm's limit of {MAX_CHART_BYTES >> 20} MiB")
                name = "/".join(PurePosixPath(member.name).parts[1:])
                if name in names and member.isfile() and (content := tar.extractfile(member)):
                    files[name] = content.read()
    except (tarfile.TarError, OSError, EOFError, zlib.error):
        raise ProvisionError("it is damaged, or is no archive such as `helm package` makes") from None
    return files


def require_as_written(chart: Chart, template: DeclaredTemplate) -> None:
    """Raise unless a chart has the version and the checksum that its template names."""
    wanted = template["helm"].get("version")
    if wanted and without_v(wanted) != without_v(chart.version):
        difference = f"the chart has the version {quotable(chart.version)}, and not {wanted}"
        raise ProvisionError(f"{difference}; correct helm.version, or name another chart")
    if "checksum" not in template:
        return
    if chart.entries[0].name == CHART_FOLDER:
        raise ProvisionError(FOLDER_HAS_NO_CHECKSUM)
    if (found := f"sha256:{file_digest(Path(chart.entries[0].source))}") != template["checksum"].lower():
        difference = f"expected {template['checksum']}, but it has {found}"
        raise ProvisionError(f"does not match the checksum: {difference}; {CHECKSUM_CURE}")


def _local_chart(template: DeclaredTemplate, folders: Sequence[Path]) -> Chart | None:
    """The chart, if it is on the controller. Of another, only the form of its name is checked."""
    helm = template["helm"]
    written = helm["chart"]
    if "repo" in helm:
        if not re.fullmatch(_NAME, written):
            raise ProvisionError("must be only the chart's name when repo is given: nginx, and not bitnami/nginx")
        return None
    if not is_local(helm):
        if not (re.match(r"https://|oci://[^/]+/[\w./-]+$", written) and is_url(written)):
            raise ProvisionError("must be an https:// URL, or oci://HOST/PATH with any tag in `version`")
        return None
    try:
        path = find_file_or_folder(written, folders)
    except ProvisionError as error:
        raise ProvisionError(f"{error}. For a chart in a repository, give that URL as `repo`") from None
    chart = _chart_in_folder(path) if path.is_dir() else chart_in_archive(path)
    require_as_written(chart, template)
    return chart


def _chart_in_folder(folder: Path) -> Chart:
    """A folder's chart. Modes and git's own files are left out, as they differ between two clones."""
    description = folder / "Chart.yaml"
    name, version, dependencies = _describe(read_file(description, MAX_BYTES) if description.is_file() else None)
    present = os.listdir(folder / "charts") if (folder / "charts").is_dir() else []
    if dependencies and len(present) < len(set(dependencies)):
        raise ProvisionError(f"a dependency is missing from its charts/; run `helm dependency build` in {folder}")
    entries = [
        entry._replace(
            name="/".join([CHART_FOLDER, *entry.name.split("/")[1:]]),
            mode=stat.S_IFMT(entry.mode) | (0o644 if stat.S_ISREG(entry.mode) else 0o755),
        )
        for entry in entries_at(folder, left_out=".git")
    ]
    return Chart(name, version, entries)


def _describe(description: bytes | None) -> tuple[str, str, list[str]]:
    """The name, the version, and the names of the dependencies in a Chart.yaml."""
    if description is None:
        raise ProvisionError("it has no Chart.yaml; name a chart's own folder, or an archive from `helm package`")
    root = next(iter(parse(description, "Chart.yaml")), Node(None))
    name, version, listed = (root.value_at(key) for key in ("name", "version", "dependencies"))
    if not (isinstance(name, str) and isinstance(version, str) and name and version):
        raise ProvisionError("its Chart.yaml needs a name and a version")
    if root.value_at("type") == "library":
        raise ProvisionError("it is a library chart, which cannot be installed")
    return name, version, [str(each.value_at("name")) for each in listed] if isinstance(listed, list) else []


def _values_files(
    helm: CustomTemplateHelmSpec, folders: Sequence[Path], field: Field, problems: Problems
) -> list[bytes]:
    texts = []
    for place, name in enumerate(helm.get("valuesFiles", [])):
        if name is None:  # a refused one
            continue
        try:
            text = read_file(find_file(name, folders), MAX_BYTES)
            if not all(isinstance(document.value, Entries) for document in parse(text, name)):
                raise ProvisionError(f"{name} must be a mapping of values")
            texts.append(without_windows_marks(text))
        except ProvisionError as error:
            problems.error((*field, "valuesFiles", place), str(error))
    return texts
