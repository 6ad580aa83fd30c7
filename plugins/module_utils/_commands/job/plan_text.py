"""Whether the text of `feast plan` holds a change to the registry. Feast offers no other form, and no exit status."""

from __future__ import annotations

import re

_KINDS = "project|entity|(?:on demand |stream )?feature view|label view|feature service|permission|data source"
_ENTRY = re.compile(rf"^(Created|Deleted|Updated) (?:{_KINDS}) .*\n", re.MULTILINE)
_PROPERTY = re.compile(r"^\t[\w.]+: ", re.MULTILINE)
_NO_CHANGES = re.compile(r"^No changes to registry$", re.MULTILINE)
# Once a view has been materialized, every plan lists it as updated: its source's timestamps are those of the plan.
_TIMESTAMPS = re.compile(r"^( *)meta \{\n.*?^\1\}\n", re.MULTILINE | re.DOTALL)


def registry_differs(output: str) -> bool:
    """Say whether the output of `feast plan` or `feast apply` shows a change to the registry.

    `output` must have no colours. Text that is not understood counts as a change.
    """
    _before, *parts = _ENTRY.split(_TIMESTAMPS.sub("", output))
    if not parts:
        return not _NO_CHANGES.search(output)
    for action, body in zip(parts[::2], parts[1::2], strict=True):
        properties = _PROPERTY.split(body)[1:]
        if action != "Updated" or not properties or not all(map(_is_same, properties)):
            return True
    return False


def _is_same(text: str) -> bool:
    """Say whether the two sides of a plan's `old -> new` are equal.

    Either side may itself hold an arrow. A blank line ends the registry's part of the plan.
    """
    for arrow in re.finditer(" -> ", text):
        old, rest = text[: arrow.start()], text[arrow.end() :]
        if rest == f"{old}\n" or rest.startswith(f"{old}\n\n"):
            return True
    return False
