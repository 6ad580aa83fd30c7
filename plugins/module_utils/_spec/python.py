"""What is wrong with the requirements and paths of `extensions.python`, or risky."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator

from .._errors import Problem, dotted
from .._input.repository import steps_up
from .defaults import Facts
from .store import Store

_ROOT = dotted("spec.extensions.python")
_REQUIREMENTS = (*_ROOT, "requirements")
_CREDENTIAL = re.compile(r"://(?![^/\s]*\$\{)[^/\s]+@")
_PIN = re.compile(r"==\s*[\w.!+-]+(?![\w.*])|\.whl\b|^\s*-")
_MOST_NAMED = 10


def package_problems(store: Store) -> Iterator[Problem]:
    if not (requirements := store.python.requirements):
        return
    if store.spec.services.disable_init_containers:
        yield Problem(_REQUIREMENTS, "are installed by an init container; remove them, or disableInitContainers")
    if isinstance(requirements, list):
        for index, line in enumerate(requirements):
            if _CREDENTIAL.search(line):
                text = "has a credential in an address; write ${NAME} in its place, and set that variable in envFrom"
                yield Problem((*_REQUIREMENTS, index), text)
    elif re.search(r"[\n=<>:\[]", requirements) or not re.search("[./]", requirements):
        yield Problem(_REQUIREMENTS, "is no file's path; to name packages, write a list, with a dash before each")
    elif requirements.startswith("/"):
        yield Problem(_REQUIREMENTS, "is an absolute path; write it from the folder of the features")
    elif store.source.init:
        yield Problem(_REQUIREMENTS, "is a file, but the store has no repository; write a list, or set feastProjectDir")


def package_cautions(store: Store) -> Iterator[Problem]:
    if store.python.env_from and not store.python.requirements:
        yield Problem((*_ROOT, "envFrom"), "has no effect, as there are no requirements; add some, or remove it")


def unpinned(store: Store) -> Iterator[Problem]:
    """Warn of listed requirements that each pod would choose for itself. Only a pod can read those of a file."""
    requirements = store.python.requirements
    loose = [it for it in requirements if not _PIN.search(it)] if isinstance(requirements, list) else []
    if loose and not store.release:
        yield Problem(_REQUIREMENTS, not_pinned(", ".join(loose[:_MOST_NAMED])))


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
