"""Which files git ignores, and by which rule.

The rules are read here, as they also count outside a checkout and on a controller without git. Git is only asked
for its settings and for the files that it tracks.
"""

from __future__ import annotations

import codecs
import os
import re
import string
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

_CLASSES = {
    "alnum": string.ascii_letters + string.digits,
    "alpha": string.ascii_letters,
    "blank": " \t",
    "cntrl": "".join(map(chr, (*range(32), 127))),
    "digit": string.digits,
    "graph": "".join(map(chr, range(33, 127))),
    "lower": string.ascii_lowercase,
    "print": "".join(map(chr, range(32, 127))),
    "punct": string.punctuation,
    "space": " \t\n\r",
    "upper": string.ascii_uppercase,
    "xdigit": string.hexdigits,
}
_WILDCARDS = {"folders": "(?:.*/)?", "everything": ".*", "star": "[^/]*", "one": "[^/]", "broken": "(?!)"}
_MEMBER = re.compile(r"\[:([^\]]*):\]|(\\.|[^\\])(?:-(\\.|[^\\\]]))?")
_TOKEN = re.compile(
    r"(?<![^/])(?:(?P<folders>\*\*+/)|(?P<everything>\*\*+(?=\\/|\Z)))|(?P<star>\*+)|(?P<one>\?)"
    rf"|(?P<set>\[[!^]?+(?>{_MEMBER.pattern})(?>(?!\])(?:{_MEMBER.pattern}))*+\])|(?P<broken>\[|\\\Z)|\\?."
)
_BEFORE_SPACES = re.compile(r"(?:\\.|.)*?(?= *\Z)")


@dataclass(frozen=True)
class Rule:
    """A line of a file of rules. Its pattern is for bytes, which are written as Latin-1."""

    file: Path
    line: str
    folder: Path
    pattern: re.Pattern[str]

    def matches(self, path: Path, *, is_folder: bool) -> bool:
        name = os.fsencode(str(path).removeprefix(str(self.folder)).lstrip("/")).decode("latin-1")
        return (is_folder or not self.line.endswith("/")) and self.pattern.fullmatch(name) is not None


@dataclass(frozen=True)
class Ignores:
    """What holds for the entries of one folder."""

    rules: tuple[Rule, ...] = ()
    """The last one that matches decides."""
    tracked: frozenset[Path] = frozenset()
    """The files that git tracks, and their folders."""
    inherited: Rule | None = None
    """The rule that ignores the folder itself. No other can bring its files back."""
    flags: int = 0

    @classmethod
    def of(cls, root: Path, *, overruling: bool = False) -> Ignores:
        """Return what holds in `root`. With `overruling`, the rules above it that name it as a whole do not count."""
        top = next((it for it in (root, *root.parents) if (it / ".git").exists()), root)
        found, folders = cls(), [it for it in (*reversed(root.parents), root) if it.is_relative_to(top)]
        for folder in folders:
            if overruling and folder == root:
                rules = (it for it in found.rules if it.line[0] == "!" or not _names_all(it, root))
                found = replace(found, rules=tuple(rules), inherited=None)
            found = found.inside(folder, root)
        return replace(found, inherited=None) if overruling else found

    def inside(self, folder: Path, wanted: Path | None = None) -> Ignores:
        """Return what holds in one of the entries, of which only `wanted` will be read. A checkout starts anew."""
        if (folder / ".git").exists():
            found = _of_checkout(folder, wanted or folder)
        else:
            found = replace(self, inherited=self.rule_for(folder, is_folder=True))
        file = folder / ".gitignore"
        return found if file.is_symlink() else replace(found, rules=(*found.rules, *_rules(file, folder, found.flags)))

    def rule_for(self, path: Path, *, is_folder: bool) -> Rule | None:
        """Return the rule that ignores an entry, or that would if git did not track it."""
        rule = self.inherited or next(
            (it for it in reversed(self.rules) if it.matches(path, is_folder=is_folder)), None
        )
        return rule if rule and rule.line[0] != "!" else None


def _names_all(rule: Rule, root: Path) -> bool:
    return rule.matches(root / "any name", is_folder=True)


def _of_checkout(top: Path, wanted: Path) -> Ignores:
    def ask(*words: str) -> str:
        """Return what git prints, which is nothing if there is no git or it cannot read the checkout."""
        command = ["git", f"--git-dir={top / '.git'}", "--literal-pathspecs", "-c", "core.fsmonitor=false", *words]
        try:
            return os.fsdecode(subprocess.run(command, cwd=top, capture_output=True, check=False).stdout).rstrip("\n")
        except OSError:
            return ""

    flags = re.IGNORECASE | re.ASCII if ask("config", "--bool", "core.ignoreCase") == "true" else 0
    usual = Path(os.getenv("XDG_CONFIG_HOME") or Path(os.getenv("HOME", "/"), ".config"), "git/ignore")
    files = (
        ask("config", "--path", "core.excludesFile") or str(usual),
        ask("rev-parse", "--git-path", "info/exclude") or ".git/info/exclude",
    )
    names = filter(None, ask("ls-files", "-z", "--", str(wanted.relative_to(top))).split("\0"))
    tracked = frozenset(it for name in names for it in (top / name, *(top / name).parents))
    return Ignores(tuple(rule for file in files for rule in _rules(top / file, top, flags)), tracked, flags=flags)


def _rules(file: Path, folder: Path, flags: int) -> Iterator[Rule]:
    content = file.read_bytes().removeprefix(codecs.BOM_UTF8) if file.is_file() else b""
    for whole in content.decode("latin-1").split("\n"):
        found = _BEFORE_SPACES.match(whole.removesuffix("\r").partition("\0")[0])
        if found and (line := found[0]) and line[0] != "#":
            glob = line.removeprefix("!").removesuffix("/")
            start = "" if "/" in glob else _WILDCARDS["folders"]
            pattern = re.compile(start + _TOKEN.sub(_translated, glob.removeprefix("/")), flags | re.DOTALL)
            yield Rule(file, os.fsdecode(line.encode("latin-1")), folder, pattern)


def _translated(token: re.Match[str]) -> str:
    """Return the regular expression for one part of a glob."""
    if not token["set"]:
        return _WILDCARDS.get(token.lastgroup or "") or re.escape(token[0][-1])
    is_negated, members = token[0][1] in "!^", ""
    for found in _MEMBER.finditer(token[0][1 + is_negated : -1]):
        name, first, last = found.groups()
        if name is None:
            members += first[-1] + "".join(map(chr, range(ord(first[-1]), ord((last or first)[-1]) + 1)))
        elif name in _CLASSES:
            members += _CLASSES[name]
        else:
            return _WILDCARDS["broken"]
    return f"(?!/)[{'^' * is_negated}{re.escape(members)}]"
