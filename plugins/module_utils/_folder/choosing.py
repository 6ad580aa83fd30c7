"""Walks the folders that are to be sent, and notes why each of their other files stays behind."""

from __future__ import annotations

import os
import re
import stat
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from .._errors import InputError
from .git_ignores import Ignores, Rule

MAX_FILES = 10_000
FEASTIGNORE = ".feastignore"

VARIABLES = "such a file may hold passwords; give its variables to the servers with env or envFrom"
PASSWORD = "a ConfigMap is no place for what looks like a password; write ${NAME} for it, and set that from a Secret"
PERHAPS_PASSWORD = f"it may hold a password, and {FEASTIGNORE} names it; to send it, take it off that list"

_CONFIGURATION = "feature_store.yaml"
_NOT_WORTH_NAMING = re.compile(
    r"__pycache__|\.git(ignore|keep|attributes|modules)?|\.DS_Store|\.\w+_(cache|checkpoints)"
)
_MOST_NAMED, _MOST_REASONS, _LONGEST = 5, 8, 200


class Choice:
    """The files of a feature repository, and of the other folders that it imports from."""

    def __init__(self, root: Path, others: Sequence[Path]) -> None:
        self.root, self._roots = root, list(dict.fromkeys([root, *others]))
        self.feastignore = _feastignore(root)
        self._listed = _listed(root, self.feastignore or "")
        self.files: dict[str, list[Path]] = defaultdict(list)
        """By the line of `.feastignore` that names them, which is empty for the rest."""
        self.left_out: dict[Path, str] = {}
        """The reason for each file or folder."""
        self.tracked: dict[Path, Rule] = {}
        """The files that are sent because git tracks them, with the rule that names them."""
        for folder in self._roots:
            self._take(folder)
        for line in [line for line, paths in self.files.items() if line and len(paths) > MAX_FILES]:
            del self.files[line]
            self.leave_for_size(line, [path for path, it in self._listed.items() if it == line])

    def name(self, path: Path) -> str:
        return os.path.relpath(path, self.root)

    def leave_for_size(self, line: str, paths: Sequence[Path]) -> None:
        self.left_out |= dict.fromkeys(paths, f"{FEASTIGNORE} has {shown(line)}, and the limits leave no room")

    def named(self, paths: Sequence[Path]) -> str:
        """Return the first few names for a message."""
        first = ", ".join(shown(self.name(it)) + "/" * it.is_dir() for it in paths[:_MOST_NAMED])
        return f"{first} and {len(paths) - _MOST_NAMED:,} more" if len(paths) > _MOST_NAMED else first

    def notes(self) -> Iterator[str]:
        """Yield a line for each of the first reasons, beginning with those that a user would least expect."""
        by_reason: dict[str, list[Path]] = defaultdict(list)
        for path, reason in sorted(self.left_out.items(), key=lambda it: (len(it[0].parts), it[0])):
            by_reason[reason].append(path)
        first = (VARIABLES, PASSWORD, PERHAPS_PASSWORD)
        reasons = sorted(by_reason, key=lambda it: (it not in first, not it.startswith(FEASTIGNORE)))
        yield from (f"left out of the folder: {self.named(by_reason[it])} ({it})" for it in reasons[:_MOST_REASONS])
        if rest := [path for reason in reasons[_MOST_REASONS:] for path in by_reason[reason]]:
            yield f"left out of the folder: {self.named(rest)} (other rules)"
        own = [path for path, rule in self.tracked.items() if any(map(rule.file.is_relative_to, self._roots))]
        if own := [path for path in own if path not in self.left_out]:
            yield (
                f"sent only because git tracks them: {self.named(own)}; a copy with no .git, such as AWX makes, would "
                "leave them out, so except them in .gitignore with !"
            )

    def _take(self, folder: Path) -> None:
        """Walk one of the folders. If git ignores all of it, the user has still asked for it by name."""
        count, left_out = sum(map(len, self.files.values())), dict(self.left_out)
        self._walk(folder, Ignores.of(folder), "")
        if count == sum(map(len, self.files.values())):
            self.left_out = left_out
            self._walk(folder, Ignores.of(folder, overruling=True), "")

    def _walk(self, folder: Path, ignores: Ignores, above: str) -> None:
        for path in sorted(folder.iterdir()):
            line = above or self._listed.get(path, "")
            is_own = path in (self.root / _CONFIGURATION, self.root / FEASTIGNORE) or path in self._roots
            if is_own or _NOT_WORTH_NAMING.fullmatch(path.name) or len(self.files[line]) > MAX_FILES:
                continue
            try:
                self._visit(path, ignores, line)
            except OSError as error:
                if not line:
                    raise
                self.left_out[path] = error.strerror or "cannot be read"

    def _visit(self, path: Path, ignores: Ignores, line: str) -> None:
        is_folder = path.is_dir() and not path.is_symlink()
        rule = ignores.rule_for(path, is_folder=is_folder)
        if path.name.startswith("."):
            self.left_out[path] = VARIABLES if path.name.startswith(".env") and not is_folder else "hidden"
        elif path.name == _CONFIGURATION:
            self.left_out[path] = "the spec gives the configuration"
        elif rule and path not in ignores.tracked:
            file = self.name(rule.file) if rule.file.name == ".gitignore" else str(rule.file)
            self.left_out[path] = f"{shown(file)} has {shown(rule.line)}"
        elif fault := self._fault(path):
            if not line:
                raise InputError(f"repository: {shown(self.name(path))} {fault}; or list it in {FEASTIGNORE}")
            self.left_out[path] = f"{FEASTIGNORE} has {shown(line)}, and it {fault.partition(';')[0]}"
        elif is_folder:
            self._walk(path, ignores.inside(path), line)
        elif stat.S_ISREG(path.stat().st_mode):
            self.files[line].append(path)
            self.tracked |= {path: rule} if rule else {}
        else:
            self.left_out[path] = "no plain file"

    def _fault(self, path: Path) -> str | None:
        """Say why an entry cannot be sent. A link could bring along any file of the controller, or lead in a circle."""
        if re.search("[\ud800-\udfff]", path.name):
            return "has a name that is not UTF-8; rename it"
        target = Path(os.path.realpath(path)) if path.is_symlink() else None
        if target and (path.is_dir() or not any(target.is_relative_to(it.resolve()) for it in self._roots)):
            return (
                "is a link to a folder, or to a file outside the repository; remove it, and name the folder to import "
                "from in spec.extensions.python.paths; or put a copy in its place"
            )
        return None


def shown(name: str) -> str:
    """Return a name that a message can hold, whatever its bytes."""
    return os.fsencode(name).decode(errors="backslashreplace")[:_LONGEST]


def _feastignore(root: Path) -> str | None:
    """Return the text of `.feastignore`, less what Feast cannot read: a byte order mark, and a line's first slash."""
    if not (file := root / FEASTIGNORE).is_file():
        return None
    if "\0" in (text := file.read_bytes().decode("utf-8-sig", "replace")):
        raise InputError(f"repository: {file} is not UTF-8, so Feast cannot read it; save it as UTF-8")
    return re.sub(r"(?m)^[ \t]*/+", "", text)


def _listed(root: Path, text: str) -> dict[Path, str]:
    """Return what `.feastignore` names, with its line. As in Feast, that is a glob, and `#` starts a comment."""
    lines = filter(None, (line.partition("#")[0].strip() for line in text.splitlines()))
    try:
        return {Path(os.path.normpath(path)): line for line in lines for path in root.glob(line.strip("/"))}
    except (ValueError, IndexError) as error:
        raise InputError(f"repository: {root / FEASTIGNORE}: {error}; correct that line") from error
