"""A feature repository from a folder on the controller, as `_folder` has packed it."""

from __future__ import annotations

import posixpath
import zipfile
from dataclasses import dataclass
from pathlib import PurePosixPath

from .._archives import checksums
from .._data import dig, digest


@dataclass(frozen=True)
class Needs:
    """What a store's `extensions.python` names in or around the folder."""

    paths: tuple[str, ...]
    requirements: str

    @classmethod
    def of(cls, spec: object) -> Needs:
        """Read a spec, which may be yet to be validated."""
        paths, file = (dig(spec, "extensions", "python", key) for key in ("paths", "requirements"))
        return cls(tuple(map(str, paths)) if isinstance(paths, list) else (), file if isinstance(file, str) else "")

    @property
    def key(self) -> str:
        return digest([self.paths, self.requirements])


@dataclass(frozen=True, repr=False)
class Repository:
    digest: str
    """Of the files' names and contents, and of nothing else."""
    archive: str
    """A zip file, in base64."""
    files: tuple[str, ...] = ()
    """The names of its files. These and the names below are relative to the feature repository."""
    place: str = ""
    """The feature repository's folder in the archive, if that also has what lies around it."""
    left_out: tuple[str, ...] = ()
    sent_anyway: tuple[str, ...] = ()
    """The files that are sent although `.feastignore` or a rule of git names them."""
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    lacks: tuple[tuple[str, str], ...] = ()
    """What could not be sent of the store's `Needs`. Each is the name of a field, and what is wrong."""

    def could_have_given(self, archive: str) -> bool:
        """Say whether the same folder could have given that archive, under other rules of what is sent."""
        try:
            old, new = checksums(archive), checksums(self.archive)
        except (ValueError, zipfile.BadZipFile):
            return False
        left_out = {PurePosixPath(self._in_archive(it)) for it in self.left_out}
        paths = {name: PurePosixPath(name) for name in old}
        kept = {name: it for name, it in old.items() if left_out.isdisjoint([paths[name], *paths[name].parents])}
        optional = set(map(self._in_archive, self.sent_anyway)) - old.keys()
        return kept == {name: it for name, it in new.items() if name not in optional}

    def _in_archive(self, name: str) -> str:
        return posixpath.normpath(posixpath.join(self.place, name))


def steps_up(path: str) -> int:
    """Return how many folders a relative path climbs."""
    return posixpath.normpath(path).split("/").count("..")
