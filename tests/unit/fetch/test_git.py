import json
import shutil
import tarfile

import pytest

from plugins.module_utils._contract.errors import ProvisionError
from plugins.plugin_utils._ansible.store import Store
from plugins.plugin_utils._components.defaults import DEFAULTS
from plugins.plugin_utils._fetch.fetch import Fetcher
from plugins.plugin_utils._fetch.git import GitSource
from tests.support.git import GitRepository


@pytest.fixture
def origin(tmp_path):
    made = GitRepository(tmp_path / "origin")
    made.tagged = made.commit({"go.mod": "module x\n\ngo 1.22\n"}, tag="docker-v29.1.0")
    made.pulled = made.commit({"go.mod": "module x\n\ngo 1.22\n\ntoolchain go1.24.2\n"})
    made.git("update-ref", "refs/pull/7/head", made.pulled)
    made.git("reset", "--hard", made.tagged)
    made.head = made.commit({".go-version": "1.25.1\n"})
    return made


def repository(url, folder, **options):
    fetcher = Fetcher(Store(folder), **options)
    return GitSource(str(url), fetcher, {}, None), fetcher


def test_settings_in_the_users_environment_reach_git(origin, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_COUNT", "1")
    monkeypatch.setenv("GIT_CONFIG_KEY_0", f"url.file://{origin.folder}.insteadOf")
    monkeypatch.setenv("GIT_CONFIG_VALUE_0", f"file://{tmp_path}/moved")
    source = GitSource(f"file://{tmp_path}/moved", Fetcher(Store(tmp_path / "store")), {}, "ca.pem")
    assert source.commit("main", []) == origin.head


def test_every_kind_of_ref(origin, tmp_path):
    source, _ = repository(f"file://{origin.folder}", tmp_path / "store")
    refs = {
        "docker-v29.1.0": origin.tagged,
        "refs/tags/docker-v29.1.0": origin.tagged,
        origin.tagged[:10]: origin.tagged,
        "main": origin.head,
        "refs/heads/main": origin.head,
        origin.head: origin.head,
        "refs/pull/7/head": origin.pulled,
    }
    assert {ref: source.commit(ref, []) for ref in refs} == refs
    found = [source.checkout(ref, refs[ref]) for ref in ("docker-v29.1.0", "refs/pull/7/head", "main")]
    assert [each.go for each in found] == ["1.22", "1.24.2", "1.25.1"]
    assert found[0].describe == "v29.1.0" and found[2].describe == f"v29.1.0-1-g{origin.head[:7]}"
    with tarfile.open(found[2].archive) as tree:
        assert tree.getnames() == ["source", "source/.go-version", "source/go.mod"]


@pytest.mark.parametrize("ref", ["absent", "abcdef12"])
def test_an_unknown_ref_is_named(origin, tmp_path, ref):
    with pytest.raises(ProvisionError, match=f"has no tag, branch or commit {ref}"):
        repository(origin.folder, tmp_path / "store")[0].commit(ref, [])


def test_an_unreachable_repository_keeps_its_password(tmp_path):
    with pytest.raises(ProvisionError, match=r"could not read http://127.0.0.1:1/x.git") as raised:
        repository("http://me:hunter2@127.0.0.1:1/x.git", tmp_path)[0].commit("main", [])
    assert "hunter2" not in str(raised.value)


def test_a_bundle_stands_in_for_the_repository(origin, tmp_path):
    source, fetcher = repository(origin.folder, tmp_path / "first")
    source.checkout("main", source.commit("main", []))
    fetcher.save_bundle(tmp_path / "bundle", DEFAULTS)
    shutil.rmtree(origin.folder)
    source, _ = repository(origin.folder, tmp_path / "second", bundle=tmp_path / "bundle")
    assert source.checkout("main", source.commit("main", [])).go == "1.25.1"


def test_a_dockerfiles_go_release_beats_the_modules_minimum(tmp_path):
    made = GitRepository(tmp_path / "moby")
    commit = made.commit({"vendor.mod": "go 1.21\n", "Dockerfile": "ARG GO_VERSION=1.21.12\n"})
    assert repository(made.folder, tmp_path / "store")[0].checkout("main", commit).go == "1.21.12"


def test_the_version_of_kernel_modules_is_read_and_bundled_under_its_released_name(tmp_path):
    made = GitRepository(tmp_path / "modules")
    commit = made.commit({"version.mk": "NVIDIA_VERSION = 580.95.05\n"}, tag="580.95.05")
    source, fetcher = repository(made.folder, tmp_path / "store")
    assert source.checkout("main", commit).modules_version == "580.95.05"
    fetcher.save_bundle(tmp_path / "bundle", DEFAULTS)
    about = json.dumps({"describe": "580.95.05", "go": "", "driver": "580.95.05"}).encode()
    assert about in [file.read_bytes() for file in (tmp_path / "bundle/files").iterdir()]


@pytest.mark.parametrize(
    ("ref", "version"),
    [("docker-v29.7.1", "v29.7.1"), ("v2.0.0-beta.9", "v29.7.1"), ("main", "v29.7.1-1-g"), ("v28.5.0", "v28.5.0")],
)
def test_docker_is_named_after_its_own_tags_and_not_its_go_modules(tmp_path, ref, version):
    made = GitRepository(tmp_path / "moby")
    made.commit({}, tag="v28.5.0")
    made.commit({})
    made.git("tag", "docker-v29.7.1")  # git prefers an annotated tag to this one
    made.git("tag", "--annotate", "--message=module", "v2.0.0-beta.9")
    made.commit({}, tag="v2.0.0-beta.10")
    source, _ = repository(made.folder, tmp_path / "store")
    assert source.checkout(ref, source.commit(ref, [])).describe.startswith(version)


def test_of_a_commits_two_tags_the_one_that_was_asked_for_is_its_version(tmp_path):
    made = GitRepository(tmp_path / "origin")
    commit = made.commit({}, tag="v2.3.0-rc.1")
    made.git("tag", "v2.3.0")
    assert repository(made.folder, tmp_path / "store")[0].checkout("v2.3.0", commit).describe == "v2.3.0"
