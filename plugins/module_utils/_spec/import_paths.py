"""What is wrong with `extensions.python.paths`."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator

from .._errors import Problem, dotted
from .._input.repository import steps_up
from .store import Store

# Python's path has colons between its folders, and the kubelet would take a dollar sign for a variable.
_UNFIT = re.compile(r"[:$*\\\x00-\x1f]")


def path_problems(store: Store) -> Iterator[Problem]:
    for index, path in enumerate(store.python.paths):
        if text := _fault(store, path):
            yield Problem((*dotted("spec.extensions.python.paths"), index), text)


def _fault(store: Store, path: str) -> str | None:
    git, packaged = store.source.git, store.source.packaged
    if not path.strip() or path.startswith(("/", "~")):
        return "is no relative path; write it from the folder of the features, as in ../libs"
    if _UNFIT.search(path):
        return "has a :, $, *, \\ or control character; name one folder in each entry, with / between its parts"
    if store.has_folder:
        return None
    if packaged:
        is_outside = posixpath.normpath(f"{packaged.feature_repo_path}/{path}") == "/"
        return "is the root of the image; name a folder in it" if is_outside else None
    if steps_up(f"{(git and git.feature_repo_path) or 'feature_repo'}/{path}"):
        return f"leads out of the {'git repository' if git else 'project'}; write it from the folder of the features"
    return None
