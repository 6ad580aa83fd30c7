"""Finds each `${VAR}` in the configuration that a container cannot fill in. Feast then keeps it as text."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..._data import Object, leaves
from ..._errors import FeastOpsError, Problem, dotted
from ..._input.settings_text import is_credential
from ..._spec.references import Lookup
from ..._spec.store import SERVER_PATHS
from .finished import Finished

_BRACED = re.compile(r"\$\{([A-Za-z_]\w{0,100})(?P<default>[-=:][^}]{0,500})?\}", re.ASCII)
_BARE = re.compile(r"(?:^|//|@)\$([A-Z_][A-Z0-9_]{1,100})(?=$|[:@/])")
_SET_BY_OTHERS = re.compile(r"HOME|HOSTNAME|PATH|KUBERNETES_.*|.*_SERVICE_(HOST|PORT)|AWS_(REGION|ROLE_ARN|WEB_.*)")
_SOURCES = {"secretRef": "Secret", "configMapRef": "ConfigMap"}


def variable_cautions(finished: Finished, lookup: Lookup) -> Iterator[Problem]:
    needed: set[str] = set()
    for path, text in ((path, it) for path, it in leaves(finished.config) if isinstance(it, str) and "$" in it):
        is_password = is_credential(str(path[-1]))
        needed.update(() if is_password else _BARE.findall(text))
        # In the middle of a password, such text is more likely a part of it, and must not be shown.
        for found in (it for it in _BRACED.finditer(text) if not is_password or it[0] == text):
            if found["default"]:
                fault = (
                    f"the settings of {path[0]} give {_named([found[1]])} a default, a form that Feast keeps as text"
                )
                yield Problem((), fault + "; write the variable alone between ${ and }, and set it in env")
            else:
                needed.add(found[1])
    needed = {name for name in needed if not _SET_BY_OTHERS.fullmatch(name)}
    for role in finished.store.servers if needed else ():
        container = finished.containers.get(role)
        if container and (missing := _unset({*needed}, container, lookup)):
            yield Problem(
                dotted(f"{SERVER_PATHS[role]}.env"),
                f"the container {role} lacks {_named(sorted(missing))}, which feature_store.yaml uses, so it may not "
                "start; set that in env or envFrom, unless the image does",
            )


def _unset(names: set[str], container: Object, lookup: Lookup) -> set[str]:
    """Return those of the variables that the container's environment lacks.

    A source that cannot be read yet may hold any of them.
    """
    names -= {variable["name"] for variable in container.get("env", ())}
    for source in container.get("envFrom", ()):
        for field in _SOURCES.keys() & source.keys() if names else ():
            try:
                found = lookup(_SOURCES[field], source[field].get("name", ""))
            except FeastOpsError:
                return set()
            if found is None:
                return set()
            names -= {source.get("prefix", "") + key for key in found.get("data") or ()}
    return names


def _named(variables: list[str]) -> str:
    """Return the variables' names for a message.

    Text that is not written as variables are may be a part of a password, and is not shown.
    """
    return " and ".join(dict.fromkeys(name if name.isupper() else "a variable in lower case" for name in variables))
