"""A folder on the controller, packed for the cluster."""

import base64
import io
import os
import random
import zipfile

import pytest

from tests.support.manifests import services, store
from tests.support.modules import pod_of, refusal, render


@pytest.fixture
def folder(tmp_path):
    return write(tmp_path / "features", {"views.py": "one = 1\n"})


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def config_map(folder):
    return next(it for name, it in render(store(), repository=folder).items() if "-repository-" in name)


def packed(folder):
    with zipfile.ZipFile(io.BytesIO(base64.b64decode(config_map(folder)["binaryData"]["repository.zip"]))) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_what_is_ignored_hidden_or_the_folders_own_configuration_stays_behind(folder):
    kept = {"données/é ü.py": b"\xe9", "data/keep.csv": b"a,b\r\n", "team/kept.log": b"", "sub/drafts/a.py": b""}
    behind = (".env", ".git/config", "feature_store.yaml", "__pycache__/a.pyc", "data/big.csv", "a.log", "drafts/a.py")
    rules = {
        ".gitignore": "\ufeff*.log\r\ndata/*\r\n!data/keep.csv\r\n",
        "team/.gitignore": "!kept.log\n",
        ".feastignore": "drafts/  # not ready\n**/scratch_*.py\n",
    }
    write(folder, {**kept, **rules, **dict.fromkeys([*behind, "team/scratch_1.py"], "canary-left-behind")})

    assert packed(folder) == {"views.py": b"one = 1\n", **kept}


def test_the_same_files_give_the_same_objects_and_any_edit_gives_other_pods(folder, tmp_path):
    copy = write(tmp_path / "elsewhere", {"views.py": "one = 1\n", ".env": "A=b"})
    os.utime(copy / "views.py", (0, 0))
    (copy / "views.py").chmod(0o700)
    before = render(store(), repository=folder)
    assert render(store(), repository=copy) == before

    after = render(store(), repository=write(folder, {"views.py": "one = 2\n"}))

    assert pod_of(after["Deployment/feast-demo"]) != pod_of(before["Deployment/feast-demo"])
    assert config_map(folder)["immutable"]


def test_it_takes_the_place_of_the_specs_source(folder):
    in_git = store({"feastProjectDir": {"git": {"url": "https://git.example.com/features.git"}}})

    assert render(in_git, repository=folder) == render(store(), repository=folder)


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"data/big.parquet": random.Random(1).randbytes(1_100_000)}, "the limit is 1,000,000"),
        ({"data/big.parquet": bytes(20_000_001)}, "holds more than 20,000,000 bytes"),
    ],
    ids=["packed", "unpacked"],
)
def test_a_folder_that_is_too_large_is_refused_with_its_largest_files(folder, files, reason):
    message = refusal(store(), repository=write(folder, files))

    assert reason in message
    assert f"Its largest files are data/big.parquet ({len(*files.values()):,}), views.py (8)" in message


@pytest.mark.parametrize("target", ["../outside.py", "."])
def test_a_link_that_leaves_the_folder_or_leads_to_one_is_refused(folder, target):
    write(folder.parent, {"outside.py": "canary-outside"})
    (folder / "link").symlink_to(target)

    assert "link is a link to a folder, or to a file outside the repository" in refusal(store(), repository=folder)


def test_a_wrong_path_is_refused(folder, tmp_path):
    assert "on the controller; correct the path" in refusal(store(), repository=tmp_path / "none")
    assert "is no folder" in refusal(store(), repository=folder / "views.py")
    assert "has no Python file" in refusal(store(), repository=write(tmp_path / "other", {"README.md": ""}))
    assert "remove one of the two" in refusal(store(services(disableInitContainers=True)), repository=folder)


def test_in_a_checkout_the_rules_above_count_unless_they_ignore_the_whole_folder(folder):
    write(folder.parent, {".gitignore": "credentials.json\n", "features/credentials.json": "{}"})
    assert "credentials.json" in packed(folder)

    write(folder.parent, {".git/HEAD": ""})
    assert list(packed(folder)) == ["views.py"]

    write(folder.parent, {".gitignore": "features/\n"})
    assert "views.py" in packed(folder)
