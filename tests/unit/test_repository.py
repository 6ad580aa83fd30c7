"""A folder on the controller, packed for the cluster."""

import os
import random

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils._folder import choosing, packing
from tests.support.folders import config_map, notes, packed, write
from tests.support.manifests import REDIS, services, store
from tests.support.modules import pod_of, refusal, render

NOISE = random.Random(1).randbytes(1_100_000)
LATIN_1 = os.fsdecode(b"caf\xe9.txt")


@pytest.fixture
def folder(tmp_path):
    return write(tmp_path / "features", {"views.py": "one = 1\n"})


def test_what_is_ignored_or_hidden_stays_behind_and_is_named_with_its_rule(folder):
    kept = {"données/é ü.py": b"\xe9", "data/keep.csv": b"a,b\r\n", "team/kept.log": b""}
    behind = (".env", ".idea/a.xml", "old/feature_store.yaml", "data/big.csv", "a.log")
    usual = ("feature_store.yaml", "__pycache__/a.pyc", ".ruff_cache/a", ".git/config")
    rules = {".gitignore": "\ufeff*.log\r\ndata/*\r\n!data/keep.csv\r\n.env\r\n", "team/.gitignore": "!kept.log\n"}
    write(folder, dict.fromkeys(usual, ""))
    assert notes(folder) == []
    write(folder, {**kept, **rules, **dict.fromkeys(behind, "canary-left-behind")})

    assert packed(folder) == {"views.py": b"one = 1\n", **kept}
    assert notes(folder) == [
        ".env (such a file may hold passwords; give its variables to the servers with env or envFrom)",
        ".idea/ (hidden)",
        "a.log (.gitignore has *.log)",
        "data/big.csv (.gitignore has data/*)",
        "old/feature_store.yaml (the spec gives the configuration)",
    ]
    assert notes(folder, store(services(onlineStore=REDIS)), fails=True) == notes(folder)


def test_the_notes_are_few_however_much_is_left_out(folder):
    files = {f"{number}.{kind}": "" for number in range(9) for kind in "abcdefghijkl"}
    write(folder, {**files, "z/.env": "", ".gitignore": "".join(f"*.{kind}\n" for kind in "abcdefghijkl")})

    first, second, *others, last = notes(folder)

    assert (first.split()[0], len(others)) == ("z/.env", 6)
    assert second == "0.a, 1.a, 2.a, 3.a, 4.a and 4 more (.gitignore has *.a)"
    assert last.endswith("and 40 more (other rules)")


def test_what_feastignore_names_is_sent_with_a_list_that_feast_can_read(folder):
    listed = {"naming.py": b"a = 1", "drafts/a.py": b"", "queries/a.sql": b"SELECT 1"}
    write(folder, {**listed, ".feastignore": b"\xef\xbb\xbfnaming.py\r\n/drafts/  # d\xe9j\xe0\r\n**/*.sql\r\n"})

    mended = "naming.py\r\ndrafts/  # d\ufffdj\ufffd\r\n**/*.sql\r\n".encode()
    assert packed(folder) == {"views.py": b"one = 1\n", **listed, ".feastignore": mended}
    assert notes(folder) == []


@pytest.mark.parametrize("limit", ["packed", "unpacked", "count", "count of both"])
def test_what_feastignore_names_stays_behind_line_by_line_where_it_does_not_fit(folder, monkeypatch, limit):
    for module in (choosing, packing):
        monkeypatch.setattr(module, "MAX_FILES", 20)
    data = {
        "packed": {"data/b.parquet": NOISE},
        "unpacked": {"data/b.parquet": bytes(20_000_001)},
        "count": {f"data/b/{number}": "" for number in range(30)},
        "count of both": {f"data/b/{number}": "" for number in range(17)},
    }[limit]
    helpers = {"helpers/naming.py": "", "helpers/a.sql": ""}
    write(folder, {**data, **helpers, "data/a.parquet": "", ".feastignore": "data\nhelpers/\n"})

    assert set(packed(folder)) == {"views.py", ".feastignore", *helpers}
    (note,) = notes(folder)
    assert note.startswith("data/")
    assert note.endswith("(.feastignore has data, and the limits leave no room)")


def test_a_module_is_sent_without_the_large_file_beside_it(folder):
    write(folder, {"model/load.py": "", "model/weights.bin": NOISE, ".feastignore": "model"})

    assert set(packed(folder)) == {"views.py", ".feastignore", "model/load.py"}


def test_what_cannot_be_sent_is_refused_by_name_unless_feastignore_names_it(folder):
    write(folder, {f"odd/{LATIN_1}": "", "odd/plain.txt": ""})
    assert r"odd/caf\xe9.txt has a name that is not UTF-8; rename it" in refusal(store(), repository=folder)

    (folder / "odd/out").symlink_to(folder.parent)
    (folder / "odd/broken").symlink_to("gone")
    os.mkfifo(folder / "pipe")
    write(folder, {".feastignore": "odd"})

    assert set(packed(folder)) == {"views.py", ".feastignore", "odd/plain.txt"}
    assert {it.split()[0] for it in notes(folder)} == {r"odd/caf\xe9.txt", "odd/out/", "odd/broken", "pipe"}


def test_a_feastignore_in_utf_16_is_refused(folder):
    write(folder, {".feastignore": "drafts\r\n".encode("utf-16")})

    assert ".feastignore is not UTF-8, so Feast cannot read it; save it as UTF-8" in refusal(store(), repository=folder)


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
        ({"data/big.parquet": NOISE}, "the limit is 1,000,000"),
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

    message = refusal(store(), repository=folder)

    assert "link is a link to a folder, or to a file outside the repository" in message
    assert "spec.extensions.python.paths" in message


def test_a_wrong_path_is_refused(folder, tmp_path):
    assert "on the controller; correct the path" in refusal(store(), repository=tmp_path / "none")
    assert "is no folder" in refusal(store(), repository=folder / "views.py")
    assert "has no Python file" in refusal(store(), repository=write(tmp_path / "other", {"README.md": ""}))
    assert "a.py (.gitignore has *)" in refusal(
        store(), repository=write(tmp_path / "all", {".gitignore": "*", "a.py": ""})
    )
    assert "remove one of the two" in refusal(store(services(disableInitContainers=True)), repository=folder)
