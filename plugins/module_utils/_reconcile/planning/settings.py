"""Tells which of Feast's settings an edit changes, in lines that anyone may read.

Any setting may have come from a Secret, and no list of credentials' names is complete. So a value is shown only if its
key is known to tune Feast. Of any other, such as an address or a login, a line says only that it changes.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..._data import Object, leaves
from ..._errors import Path, spell
from ..._input.settings_text import is_credential
from ..._kinds import Ref
from ..._render.server_config import config_in, config_secret_name

_CHOICE = re.compile(r"project|provider|sslmode|(.*_)?(type|mode|region)")
_AMOUNT = re.compile(r"(max|min)_.*|(.*_)?(ms|seconds|hours|days|ttl|timeout|size|workers|retries|port|version)")
_WORD, _NUMBER = re.compile(r"[\w.-]{1,64}", re.ASCII), re.compile(r"-?[0-9.]{1,12}")


def changed(servers: Ref, live: dict[Ref, Object], objects: list[Object]) -> Iterator[str]:
    """Yield a line for each setting that differs between the running servers and those among the wanted objects."""
    sides = live, {Ref.of(item): item for item in objects}
    names = [config_secret_name(side[servers]) if servers in side else None for side in sides]
    if not all(names) or names[0] == names[1]:
        return
    old, new = (
        config_in(it.get(Ref("Secret", servers.namespace, name or ""))) for it, name in zip(sides, names, strict=True)
    )
    if old and new:
        yield from list(differences(old, new)) or ["only credentials, or the values behind variables, change"]


def differences(old: Object, new: Object) -> Iterator[str]:
    before, after = ({path: value for path, value in leaves(it) if value is not None} for it in (old, new))
    for path in (it for it in before | after if before.get(it) != after.get(it)):
        was, becomes = _shown(path, before.get(path)), _shown(path, after.get(path))
        # A key that is no word may be a password on a line that was mistyped.
        name = spell(tuple(step if _WORD.fullmatch(str(step)) else "?" for step in path))
        if was and becomes:
            yield f"{name}: {was} -> {becomes}"
        else:
            yield f"{name}: {'removed' if path not in after else 'changed' if path in before else 'added'}"


def _shown(path: Path, value: object) -> str:
    """Return the value as text, or nothing if it could be secret."""
    key, text = str(path[-1]), str(value)
    if value is None:
        return "not set"
    if any(is_credential(str(step)) for step in path):
        return ""
    if isinstance(value, bool):
        return text.lower()
    is_choice = _CHOICE.fullmatch(key) and _WORD.fullmatch(text)
    return text if is_choice or (_AMOUNT.fullmatch(key) and _NUMBER.fullmatch(text)) else ""
