"""What is wrong with the requirements and paths of `extensions.python`, or risky."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator

from .._errors import Findings, about
from .._input.repository import steps_up
from .defaults import Facts
from .store import Store

_ROOT = "spec.extensions.python"
_CREDENTIAL = re.compile(r"://(?![^/\s]*\$\{)[^/\s]+@")
_PIN = re.compile(r"==\s*[\w.!+-]+(?![\w.*])|\.whl\b|^\s*-")
_MOST_NAMED = 10
# Python's path has colons between its folders, and the kubelet would take a dollar sign for a variable.
_UNFIT = re.compile(r"[:$*\\\x00-\x1f]")


@about(_ROOT)
def package_problems(store: Store) -> Findings:
    if not (requirements := store.python.requirements):
        return
    if store.spec.services.disable_init_containers:
        yield "requirements", "are installed by an init container; remove them, or disableInitContainers"
    if isinstance(requirements, list):
        text = "has a credential in an address; write ${NAME} in its place, and set that variable in envFrom"
        yield from ((f"requirements[{index}]", text) for index, it in enumerate(requirements) if _CREDENTIAL.search(it))
    elif re.search(r"[\n=<>:\[]", requirements) or not re.search("[./]", requirements):
        yield "requirements", "is no file's path; to name packages, write a list, with a dash before each"
    elif requirements.startswith("/"):
        yield "requirements", "is an absolute path; write it from the folder of the features"
    elif store.source.init:
        yield "requirements", "is a file, but the store has no repository; write a list, or set feastProjectDir"


@about(_ROOT)
def path_problems(store: Store) -> Findings:
    git, packaged = store.source.git, store.source.packaged
    remedy = "write it from the folder of the features"
    for index, path in enumerate(store.python.paths):
        entry = f"paths[{index}]"
        if not path.strip() or path.startswith(("/", "~")):
            yield entry, f"is no relative path; {remedy}, as in ../libs"
        elif _UNFIT.search(path):
            text = "has a :, $, *, \\ or control character; name one folder in each entry, with / between its parts"
            yield entry, text
        elif packaged:
            if not store.has_folder and posixpath.normpath(f"{packaged.feature_repo_path}/{path}") == "/":
                yield entry, "is the root of the image; name a folder in it"
        elif steps_up(f"{(git and git.feature_repo_path) or 'feature_repo'}/{path}"):
            yield entry, f"leads out of the {'git repository' if git else 'project'}; {remedy}"


@about(_ROOT)
def unpinned(store: Store) -> Findings:
    """Warn of listed requirements that each pod would choose for itself. Only a pod can read those of a file."""
    requirements = store.python.requirements
    loose = [it for it in requirements if not _PIN.search(it)] if isinstance(requirements, list) else []
    if loose and not store.release:
        yield "requirements", not_pinned(", ".join(loose[:_MOST_NAMED]))


def only_pods_know(store: Store) -> bool:
    """Say whether only the store's pods can tell what they install without a pin, as `unpinned` has found nothing."""
    return bool(store.python.requirements) and not store.release and not any(unpinned(store))


def not_pinned(names: str) -> str:
    return (
        "the store has no releases, so each new pod installs the newest version of what is not pinned, and pods may "
        f"come to differ; pin these with ==, unless the image has them: {names}"
    )


def unused_file(store: Store, facts: Facts) -> Iterator[str]:
    """Yield a note if a folder from the controller has a `requirements.txt` that nothing installs."""
    has_file = store.has_folder and facts.repository and "requirements.txt" in facts.repository.files
    if has_file and not store.python.requirements:
        yield (
            "the repository's requirements.txt is not used; to install it, set "
            "spec.extensions.python.requirements: requirements.txt"
        )


def import_remedy(output: str) -> str:
    """Return a line to end a message with, if Python has said in that output that a module is missing."""
    remedy = (
        "\n    To add a package, name it in spec.extensions.python.requirements; to import your own code from beside "
        "the features, list the folder that holds that module or package in spec.extensions.python.paths"
    )
    return remedy if "No module named" in output else ""
