"""What is left out of a folder is what git itself ignores."""

import random
import shutil

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils._folder.choosing import Choice
from tests.support.folders import config_map, git, notes, packed, write
from tests.support.samples import ALL, SEED

FOLDERS = ("a", "b", "ab", "d e", "data\\", "é")
FILES = ("x.py", "X.py", "y.csv", "1", "c", "c ", " c", "#c", "!c", "[c]", "c*", "c\\", "-", "]", "ü.py", "c\t")
# Two stars that follow other characters are missing, as git's versions differ on them.
GLOBS = (
    *("*", "*", "**", "**", "***", "?", "??", "*.py", "*.csv", "a*", "*b", "x.*", "**.py", "?.py", "??.py"),
    *("[ab]", "[!a]", "[^c]", "[a-c]*", "[c-a]", "[]-]", "[!]]", "[\\]]", "[a-]", "[--1]", "[", "[c", "a[/]b", "[[]c]"),
    *("[[:digit:]]", "[[:upper:]]*", "[[:alpha:]-]", "[[:none:]c]", "[[:c]", "c[[:space:]]", "[![:punct:]]", "[é]"),
    *("c\\ ", "\\#c", "\\!c", "\\[c]", "c\\*", "c\\\\", "data\\\\", "\\c", "", "."),
)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Keeps this machine's settings of git out."""
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    for name in ("XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "home"


@pytest.fixture
def top(tmp_path):
    git(tmp_path, "init", "top")
    return tmp_path / "top"


def some_rules(chance):
    def line():
        parts = (
            chance.choice(chance.choice([GLOBS, GLOBS, FOLDERS, FILES])) for _ in range(chance.choice([1, 1, 2, 3]))
        )
        start, end = chance.choice(["", "", "", "!", "!", "/", "!/"]), chance.choice(["", "", "", "/", "  ", "/ "])
        return start + "/".join(parts) + end

    return chance.choice(["\n", "\r\n"]).join(line() for _ in range(chance.randrange(7)))


def test_random_rules_leave_out_what_git_ignores(top):
    chance, root, ignored = random.Random(SEED), top / "a", 0
    places = ["a", *(f"a/{it}" for it in FOLDERS), *(f"a/{it}/{inner}" for it in ("a", "b") for inner in ("a", "b"))]
    names = [f"{place}/{name}" for place in places for name in FILES]
    write(top, dict.fromkeys([*names, "a/views.py"], ""))
    git(top, "--literal-pathspecs", "add", "a/views.py", *chance.sample(names, 4))
    for _ in range(1000 if ALL else 50):
        files = (".git/info/exclude", *(f"{it}/.gitignore" for it in (".", "a", "a/a", "a/b", "a/a/b")))
        write(top, rules := {name: some_rules(chance) for name in files})

        listed = git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")[:-1]

        choice = Choice(root, [])
        assert set(map(choice.name, choice.files[""])) == {it for it in listed if ".gitignore" not in it}, rules
        ignored += bool(choice.left_out)
    assert ignored > 10


@pytest.mark.parametrize(
    ("place", "rules", "sent"),
    [
        ("repo", {".gitignore": "*.env", "repo/.gitignore": "!conf/"}, ["rows.csv"]),
        ("repo", {".gitignore": "*\n!*/\n!*.py"}, []),
        ("repo", {".gitignore": "repo/*\n!repo/views.py"}, []),
        ("repo", {"repo/.gitignore": "conf\\"}, ["conf/live.env", "rows.csv"]),
        ("build/repo", {".gitignore": "build/\n*.env"}, ["rows.csv"]),
        ("build/repo", {".gitignore": "build/**\n*.env"}, ["rows.csv"]),
        ("build/repo", {"build/.gitignore": "*", "build/repo/.gitignore": "*.csv"}, ["conf/live.env"]),
    ],
)
def test_the_rules_above_count_but_for_one_that_ignores_the_whole_folder(top, place, rules, sent):
    write(top, rules)
    write(top / place, dict.fromkeys(["views.py", "rows.csv", "conf/live.env"], ""))

    assert list(packed(top / place)) == [*sent, "views.py"]


def test_outside_a_checkout_only_the_folders_own_rules_count_and_git_is_not_needed(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    write(tmp_path, {".gitignore": "a", "repo/.gitignore": "b", **{f"repo/{it}": "" for it in ("a", "b", "c", "v.py")}})
    assert list(packed(tmp_path / "repo")) == ["a", "c", "v.py"]

    write(tmp_path, {".git/info/exclude": "c"})
    assert list(packed(tmp_path / "repo")) == ["v.py"]


def test_a_worktree_and_a_submodule_have_the_rules_that_git_gives_them(top, tmp_path):
    git(tmp_path, "init", "library")
    library = write(tmp_path / "library", {"shared.py": "", ".gitignore": "*.tmp"})
    write(top, {"views.py": "", ".gitignore": "*.csv", ".git/info/exclude": "mine"})
    for checkout in (library, top):
        git(checkout, "add", ".")
        git(checkout, "commit", "-m", "first")
    git(top, "worktree", "add", "../second")
    git(second := tmp_path / "second", "submodule", "add", library, "library")
    write(second, dict.fromkeys(["mine", "a.csv", "a.tmp", "library/mine", "library/a.csv", "library/a.tmp"], ""))

    assert list(packed(second)) == ["a.tmp", "library/a.csv", "library/mine", "library/shared.py", "views.py"]


def test_a_laptop_gives_the_digest_of_a_clean_copy_with_no_git_or_says_why_not(top, home, tmp_path):
    def copied(name):
        git(top, "add", "--force", "repo/views.py", "repo/rows.csv", ".gitignore", "repo/.gitignore")
        git(top, "checkout-index", "--all", f"--prefix={tmp_path / name}/")
        return config_map(tmp_path / name / "repo")

    write(home, {".config/git/ignore": "*.orig"})
    write(top, {".gitignore": "*.csv", ".git/info/exclude": "mine.py", "repo/.gitignore": "*.log"})
    git(top, "config", "core.ignoreCase", "true")
    repo = write(top / "repo", dict.fromkeys(["views.py", "rows.csv", "more.csv", "mine.py", "a.orig", "A.LOG"], ""))
    assert copied("first") == config_map(repo)
    assert list(packed(repo)) == ["rows.csv", "views.py"]
    assert "tracks" not in str(notes(repo))

    shutil.copy(top / ".gitignore", repo)
    assert copied("second") != config_map(repo)
    assert notes(repo)[-1].startswith("sent only because git tracks them: rows.csv; a copy with no .git")
