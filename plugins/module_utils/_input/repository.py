"""A feature repository in a folder on the controller, packed for the cluster."""

from __future__ import annotations

import base64
import hashlib
import io
import os
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from .._data import digest
from .._errors import InputError
from .files import find

MAX_PACKED = 1_000_000
"""In bytes. One ConfigMap holds it, and Kubernetes allows that 1 MiB."""

MAX_UNPACKED, MAX_FILES = 20_000_000, 10_000

_LEFT_BEHIND = ("feature_store.yaml", "__pycache__")
_LARGEST_NAMED = 5

_Rule = Callable[[Path], bool | None]
"""Says whether a path is ignored, or gives None if it has nothing to say."""


@dataclass(frozen=True, repr=False)
class Repository:
    digest: str
    """Of the files' names and contents, and of nothing else."""
    archive: str
    """A zip file, in base64."""
    files: tuple[str, ...] = ()
    """The names of its files, relative to the feature repository."""


def pack(source: str, search: Sequence[Path] = (Path(),)) -> Repository:
    root = find(source, search, "repository").resolve()
    if not root.is_dir():
        raise InputError(f"repository: {source} is no folder; give the folder that holds the features' Python files")
    try:
        sizes = _sizes(root, source)
        if sum(sizes.values()) > MAX_UNPACKED:
            raise _too_large(source, f"holds more than {MAX_UNPACKED:,} bytes", sizes)
        if not any(name.endswith(".py") for name in sizes):
            raise InputError(f"repository: {source} has no Python file that is not ignored; check the path")
        contents = {name: (root / name).read_bytes() for name in sorted(sizes)}
    except OSError as error:
        raise InputError(f"repository: cannot read {error.filename}: {error.strerror}; mend or ignore it") from error
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in contents.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    if (size := len(buffer.getvalue())) > MAX_PACKED:
        raise _too_large(source, f"packs to {size:,} bytes, and the limit is {MAX_PACKED:,}", sizes)
    sums = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
    return Repository(digest(sums), base64.b64encode(buffer.getvalue()).decode(), tuple(contents))


def _sizes(root: Path, source: str) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for path in _files(root, root, _outer_rules(root), _feast_ignored(root)):
        sizes[path.relative_to(root).as_posix()] = path.stat().st_size
        if len(sizes) > MAX_FILES:
            raise _too_large(source, f"has more than {MAX_FILES:,} files", sizes)
    return sizes


def _files(root: Path, folder: Path, rules: list[_Rule], ignored: set[Path]) -> Iterator[Path]:
    """Yield the files to pack. Of the `.gitignore` files, the nearest one that names a path decides."""
    rules = [*_git_rules(folder), *rules]
    for path in sorted(folder.iterdir()):
        verdict = next((it for rule in rules if (it := rule(path)) is not None), False)
        if verdict or path in ignored or path.name.startswith(".") or path.name in _LEFT_BEHIND:
            continue
        # A link could bring along any file of the controller, or lead round in a circle.
        if path.is_symlink() and (path.is_dir() or not Path(os.path.realpath(path)).is_relative_to(root)):
            raise InputError(
                f"repository: {path.relative_to(root)} is a link to a folder, or to a file outside the repository; "
                "put a copy in its place, or list it in .feastignore"
            )
        yield from _files(root, path, rules, ignored) if path.is_dir() else [path]


def _outer_rules(root: Path) -> list[_Rule]:
    """Return the rules from the folders above, within a git checkout. One that ignores the whole folder is left out."""
    top = next((it for it in (root, *root.parents) if (it / ".git").exists()), root)
    rules = (rule for folder in root.parents if folder.is_relative_to(top) for rule in _git_rules(folder))
    return [rule for rule in rules if not rule(root)]


def _git_rules(folder: Path) -> list[_Rule]:
    if not (lines := _lines(folder / ".gitignore")):
        return []
    from pathspec import GitIgnoreSpec  # The action plugin imports this file before it has looked for libraries.

    try:
        patterns = GitIgnoreSpec.from_lines(lines)
    except ValueError as error:
        raise InputError(f"repository: {folder / '.gitignore'}: {error}; correct that line") from error
    return [lambda path: patterns.check_file(f"{path.relative_to(folder)}{'/' if path.is_dir() else ''}").include]


def _feast_ignored(root: Path) -> set[Path]:
    """Return what `.feastignore` names. As in Feast, each line is a glob from the root, and `#` starts a comment."""
    patterns = (line.partition("#")[0].strip().strip("/") for line in _lines(root / ".feastignore"))
    try:
        return {path for pattern in patterns if pattern for path in root.glob(pattern)}
    except (ValueError, IndexError) as error:
        raise InputError(f"repository: {root / '.feastignore'}: {error}; correct that line") from error


def _lines(path: Path) -> list[str]:
    return path.read_text("utf-8-sig", "replace").splitlines() if path.is_file() else []


def _too_large(source: str, how: str, sizes: dict[str, int]) -> InputError:
    largest = sorted(sizes, key=lambda name: -sizes[name])[:_LARGEST_NAMED]
    return InputError(
        f"repository: {source} {how}. Its largest files are {', '.join(f'{it} ({sizes[it]:,})' for it in largest)}; "
        "list data in .feastignore and keep it in a bucket or a database, or use feastProjectDir.git"
    )
