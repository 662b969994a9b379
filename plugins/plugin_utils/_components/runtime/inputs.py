"""What the runtime is made from, in the released shape of its digest."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

from ....module_utils._operations.files import WriteFile
from ..._plan.builds import source_inputs
from ..._plan.inputs import digest, digest_variants, present
from ..._spec.fields import Spec


def runtime_inputs(spec: Spec, proxy_files: Sequence[WriteFile]) -> list[str]:
    """The digests of the runtime's block, its registry mirror, and the two files that give it the proxy.

    The first is the one to store; see `digest_variants`.
    """
    block = spec["containerRuntime"]
    variables, drop_in = proxy_files
    # These keys and words are part of the digest. They do not follow the operation's name or fields.
    proxy = [
        {"do": "write", "path": variables.path, "text": variables.text, "mode": 0o600, "restart": variables.restart},
        {"do": "write", "path": drop_in.path, "text": drop_in.text, "restart": drop_in.restart},
    ]
    sources = source_inputs(block["source"], block["package"].get("version"), block.get("git"), block["latest"])
    extras = digest_variants(block.get("extraConfig"), None, is_used=block["name"] == "containerd")
    digests = []
    for (version, git, latest), extra in product(sources, extras):
        fields = present(
            install=block["install"],
            name=block["name"],
            source=block["source"],
            extraConfig=extra,
            package=present(version=version, repository=block["package"]["repository"]),
            git=git,
            latest=latest,
        )
        digests.append(digest(fields, {"registry": spec["mirrors"].get("registry"), "extra": extra or ""}, proxy))
    return digests
