"""Packs the folder of the option `repository`, with what each store's `extensions.python` names around it."""

from __future__ import annotations

import base64
import hashlib
import json
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from .._archives import zipped
from .._data import digest
from .._errors import InputError
from .._input.documents import STORE_KIND, Document
from .._input.files import find
from .._input.repository import Needs, Repository, steps_up
from .choosing import FEASTIGNORE, MAX_FILES, PASSWORD, PERHAPS_PASSWORD, Choice, shown
from .passwords import Found, is_code_or_data, is_named_as_secret, password_in

MAX_PACKED = 1_000_000
"""In bytes. One ConfigMap holds it, and Kubernetes allows that 1 MiB."""

MAX_UNPACKED = 20_000_000

_LARGEST_NAMED = 5
_INCLUDE = re.compile(r"^[ \t]*(?:-r|-c|--requirement|--constraint)[ \t=]*([^\s#].*?)(?:\s+#.*)?\s*$", re.MULTILINE)


def pack_for(documents: Iterable[Document], source: str, search: Sequence[Path]) -> dict[str, Repository]:
    """Pack the folder for each of the stores' `Needs`. No store's depends on another's."""
    root = find(source, search, "repository").resolve()
    if not root.is_dir():
        raise InputError(f"repository: {source} is no folder; give the folder that holds the features' Python files")
    specs = (it.body.get("spec") for it in documents if it.body.get("kind") == STORE_KIND)
    try:
        return {it.key: _Packer(root, source, it).pack() for it in dict.fromkeys(map(Needs.of, specs))}
    except OSError as error:
        name = shown(str(error.filename))
        raise InputError(f"repository: cannot read {name}: {error.strerror}; mend or ignore it") from error


class _Packer:
    def __init__(self, root: Path, source: str, needs: Needs) -> None:
        self._root, self._source, self._lacks = root, source, list[tuple[str, str]]()
        folders = [it for path in needs.paths if (it := self._find(root, path, "paths", is_folder=True))]
        self._requirements: dict[Path, bytes] = {}
        if needs.requirements:
            self._read_requirements(root, needs.requirements)
        self._choice = Choice(root, folders)
        names = [*needs.paths, *filter(None, [needs.requirements]), *map(self._choice.name, self._requirements)]
        self._top = (root, *root.parents)[min(max(map(steps_up, names), default=0), len(root.parents))]
        self._place = "" if self._top == root else str(root.relative_to(self._top))
        if re.search("[:\ud800-\udfff]", self._place):
            raise InputError(f"repository: the path {shown(self._place)} has a colon, or is not UTF-8; rename it")
        self._contents: dict[Path, bytes] = {}
        self._exposed: list[Path] = []
        chosen = [path for paths in self._choice.files.values() for path in paths]
        for folder in (it for it in folders if not any(path.is_relative_to(it) for path in chosen)):
            self._lacks.append(("paths", f"{self._choice.named([folder])} has no file that is not ignored"))

    def pack(self) -> Repository:
        choice = self._choice
        self._add_needed()
        needed = set(self._contents)
        self._add_listed()
        sums = {name: hashlib.sha256(it).hexdigest() for name, it in self._named(self._contents).items()}
        unasked = {*choice.tracked, *(self._contents.keys() - needed), self._root / FEASTIGNORE}
        exposure = (
            f"repository: what looks like a password is in {choice.named(self._exposed)}, and whoever may read "
            "ConfigMaps can read it; if it is one, take it from a variable, and set that from a Secret"
        )
        return Repository(
            digest=digest(sums),
            archive=base64.b64encode(self._zipped(self._contents)).decode(),
            files=tuple(sorted(map(choice.name, self._contents))),
            place=self._place,
            left_out=tuple(shown(choice.name(it)) for it in choice.left_out),
            sent_anyway=tuple(sorted(map(choice.name, unasked & self._contents.keys()))),
            notes=tuple(choice.notes()),
            warnings=(exposure,) if self._exposed else (),
            lacks=tuple(self._lacks),
        )

    def _find(self, start: Path, name: str, field: str, *, is_folder: bool) -> Path | None:
        path = Path(os.path.normpath(start / name))
        is_below_root = not name.startswith("/") and steps_up(name) < len(start.parents)
        if is_below_root and (path.is_dir() if is_folder else path.is_file()):
            return path
        text = f"there is no {'folder' if is_folder else 'file'} {shown(str(path))} on the controller"
        self._lacks.append((field, f"{text}; write its path from the folder of the features"))
        return None

    def _read_requirements(self, start: Path, name: str) -> None:
        """Read a file of requirements and those that it includes. They are asked for, so no rule leaves them out."""
        path = self._find(start, name, "requirements", is_folder=False)
        if not path or path in self._requirements:
            return
        content = self._requirements[path] = path.read_bytes()
        if password_in(path.name, content) is not Found.NOTHING:
            remedy = "write ${NAME} in its place, and set that variable in spec.extensions.python.envFrom"
            self._lacks.append(
                ("requirements", f"{shown(name)} has a password, which a ConfigMap would show; {remedy}")
            )
        for included in _INCLUDE.findall(content.decode(json.detect_encoding(content), "replace")):
            if not re.match(r"/|\w+://|.*\$\{", included):
                self._read_requirements(path.parent, included)

    def _add_needed(self) -> None:
        """Add all that `.feastignore` does not name, which must be within the limits."""
        choice = self._choice
        sizes = {it: it.stat().st_size for it in (*choice.files[""], *self._requirements)}
        if len(sizes) > MAX_FILES:
            raise self._too_large(f"has more than {MAX_FILES:,} files", sizes)
        if sum(sizes.values()) > MAX_UNPACKED:
            raise self._too_large(f"holds more than {MAX_UNPACKED:,} bytes", sizes)
        if not any(it.suffix == ".py" and it.is_relative_to(self._root) for it in sizes):
            notes = "".join(f"\n{note}" for note in choice.notes())
            raise InputError(
                f"repository: {self._source} has no Python file that is not ignored; check the path{notes}"
            )
        contents = {path: path.read_bytes() for path in choice.files[""]}
        if (size := len(self._zipped(contents | self._requirements))) > MAX_PACKED:
            raise self._too_large(f"packs to {size:,} bytes, and the limit is {MAX_PACKED:,}", sizes)
        self._contents = self._screened(contents, is_listed=False) | self._requirements
        for path in self._requirements:
            choice.left_out.pop(path, None)

    def _add_listed(self) -> None:
        """Add what `.feastignore` names, as far as it fits: modules first, and the smallest first.

        A line's modules go together, and so do its other files, as half a set of data would give wrong values.
        """
        choice, groups = self._choice, []
        for line, paths in choice.files.items():
            for is_module in (True, False) if line else ():
                if group := [it for it in paths if (it.suffix == ".py") == is_module and it not in self._contents]:
                    groups.append((not is_module, sum(it.stat().st_size for it in group), line, group))
        if choice.feastignore is not None:
            self._contents[self._root / FEASTIGNORE] = choice.feastignore.encode()
        packed = len(self._zipped(self._contents))
        for _is_data, size, line, group in sorted(groups):
            held = sum(map(len, self._contents.values()))
            if len(self._contents) + len(group) <= MAX_FILES and held + size <= MAX_UNPACKED:
                more = {path: path.read_bytes() for path in group if os.access(path, os.R_OK)}
                choice.left_out |= {path: "cannot be read" for path in group if path not in more}
                if (together := packed + len(self._zipped(more))) <= MAX_PACKED:
                    self._contents, packed = self._contents | self._screened(more, is_listed=True), together
                    continue
            choice.leave_for_size(line, group)

    def _screened(self, contents: dict[Path, bytes], *, is_listed: bool) -> dict[Path, bytes]:
        """Return the files that may be sent. Code and doubtful files get a warning, unless `.feastignore` names them.

        The search is slower than packing, so it is only made in what fits.
        """
        left_out = {}
        for path, content in contents.items():
            found = password_in(path.name, content)
            if found is Found.PASSWORD and (is_listed or not is_code_or_data(path.name)):
                left_out[path] = PASSWORD
            elif is_listed and (found is Found.DOUBT or is_named_as_secret(path.name)):
                left_out[path] = PERHAPS_PASSWORD
            elif found is not Found.NOTHING:
                self._exposed.append(path)
        self._choice.left_out |= left_out
        return {path: content for path, content in contents.items() if path not in left_out}

    def _named(self, contents: dict[Path, bytes]) -> dict[str, bytes]:
        return dict(sorted((str(path.relative_to(self._top)), it) for path, it in contents.items()))

    def _zipped(self, contents: dict[Path, bytes]) -> bytes:
        return zipped(self._named(contents))

    def _too_large(self, how: str, sizes: dict[Path, int]) -> InputError:
        largest = sorted(sizes, key=lambda it: -sizes[it])[:_LARGEST_NAMED]
        named = ", ".join(f"{self._choice.name(it)} ({sizes[it]:,})" for it in largest)
        narrower = "name narrower folders in spec.extensions.python.paths, " * bool(self._place)
        return InputError(
            f"repository: {self._source} {how}. Its largest files are {named}; list data in {FEASTIGNORE} or "
            f".gitignore and keep it in a bucket or a database, {narrower}or use feastProjectDir.git"
        )
