"""Takes the passwords and tokens that an author has written into a spec out of it, so that only a Secret gets them.

In the git settings, a variable stands in for each. In `featureStoreYaml`, stars do.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from .._data import Object, dig, filled, leaves
from .._input.settings_text import is_credential

STARS = "***"

_VARIABLE = "FEAST_RUNTIME_CREDENTIAL_"
_CREDENTIAL_NAME = re.compile(
    r".*(token|password|secret|account_key|apikey|authorization|private_key_content|\.account\.key\..*)",
    re.IGNORECASE | re.DOTALL,
)
_LONG_USER = 20
"""In a URL, a user with so many characters is taken for a token."""
_SETTING = "(?:password|pwd|token|secret|accountkey|accesskey|[?&]sig)"
# A variable that is taken for a credential by mistake still reaches git, so this may match too much.
_CREDENTIAL_VARIABLE = re.compile(
    r"token|passw|secret|git_config_(value|parameters)|(^|_)(pat|pass|pwd|key|apikey|auth)(_|$)", re.IGNORECASE
)
# The first group of each is what comes before the credential. One that starts with `$` is a variable, and stays.
_IN_TEXT = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(://[^/@\s:]*+:)(?!\$)([^/\s]+)(?=@)",
        # Drivers take a slash in a password, although no URL may have one there. The bound keeps the time linear.
        r"(://[^/@\s:\[]*+:)(?!\$|\d*+/)([^@\s]{1,1000}+)(?=@)",
        rf"(https?://)(?!\$)([^/@\s:]{{{_LONG_USER},}}+)(?=@|:[^/\s@]*+@)",
        r"((?:authorization: *+\w++|(?:token|key|cookie):) ++)(?!\$)([^\s\"']++)",
        *(rf"({_SETTING} ?= ?{quote})(?!\$)([^{quote}\n]++)(?={quote})" for quote in "\"'"),
        rf"({_SETTING}=)(?!\$)(\{{[^{{}}\n]*+\}}|[^,;&\s\"']++)",
    )
]
# Git's settings are read as `name=value`. There too a mistake does no harm, so a lone user and any header count.
_IN_GIT = [
    re.compile(pattern, re.IGNORECASE | re.MULTILINE)
    for pattern in (
        r"(https?://)(?!\$)([^/@\s:]++)(?=(?::|:x-oauth-basic)?@)",
        r"(extraheader=[\"']?(?:[\w-]*authorization: *+(?:\w++ ++)?+|(?![\w-]*authorization:)[\w-]++: *+))"
        r"([^\"'$\n]++)(?=[\"']|$)",
        r"(proxy=[\"']?[^/@\s:=]*+:)(?!//|\$)(\S{1,1000})(?=@)",
    )
] + _IN_TEXT
_USE, _MARK = re.compile(r"\$\{([^{}$]++)\}|\$(\w++)"), re.compile(r"used\d++here")
# In a connection string, a password with no quotes may hold spaces and separators. It ends where a setting starts.
_REST_OF_PASSWORD = re.compile(
    rf"(?<=={re.escape(STARS)})(?:(?: ++(?![\w.-]++ ?=)|[;&]++(?![\w .-]++=) *+)[^,;&\s\"']++)++"
)


@dataclass(frozen=True, repr=False)
class Credentials:
    """What was taken out of a spec."""

    variables: dict[str, str] = field(default_factory=dict)
    """The values of the variables that the git settings now name."""
    feature_store_yaml: Object = field(default_factory=dict)
    """The patch as it was written, if it holds any."""

    def __bool__(self) -> bool:
        return bool(self.variables or self.feature_store_yaml)

    def put_back(self, text: str) -> str:
        """Return a git setting as it was written."""
        return re.sub(rf"\$\{{({_VARIABLE}\d+)\}}", lambda it: self.variables.get(it[1], it[0]), text)


def separated(spec: Object) -> tuple[Object, Credentials]:
    """Return a valid spec without its credentials, and those. A spec that has none comes back as it is."""
    variables: dict[str, str] = {}

    def variable(value: str) -> str:
        variables[name := f"{_VARIABLE}{len(variables) + 1}"] = value
        return name

    if isinstance(git := dig(spec, "feastProjectDir", "git"), dict):
        spec = spec | {"feastProjectDir": spec["feastProjectDir"] | {"git": _of_git(git, variable)}}
    patch = dig(spec, "extensions", "featureStoreYaml")
    if (shown := _of_settings(patch)) != patch:
        spec = spec | {"extensions": spec["extensions"] | {"featureStoreYaml": shown}}
    return spec, Credentials(variables, patch if shown != patch else {})


def without_credentials(spec: Object | None) -> Object | None:
    """Return a spec from a status, in which an earlier version or the Go operator has left its credentials."""
    return spec and separated(spec)[0]


def starred(text: str) -> str:
    """Return the text with stars for each credential in a URL, a header or a connection string."""
    return _replaced(text, lambda _value: STARS, _IN_TEXT)


def starred_for_git(text: str) -> str:
    """Do as `starred`, for a text that may have git's URL, or its settings as `name=value`."""
    return _replaced(text, lambda _value: STARS, _IN_GIT)


def holds_credentials(config: Object) -> bool:
    """Say whether a configuration has a credential, once Feast has filled in its variables."""
    found = ((str(path[-1]), it.replace("$", "") if isinstance(it, str) else it) for path, it in leaves(config))
    return any(_of_settings(value, is_secret=_names_credential(key)) != value for key, value in found)


def with_credentials(env: Iterable[Object], settings: Iterable[str]) -> dict[int, bool]:
    """Find the entries of git's `env` that have a credential in clear. `settings` are the URL and the `configs`.

    Return, by its position, whether each is nothing but a credential.
    """
    plain = {number: it for number, it in enumerate(env) if it.get("value") and "$(" not in it["value"]}
    placed = _in_place_of_credentials({it.get("name", ""): it["value"] for it in plain.values()}, settings)
    found = {}
    for number, variable in plain.items():
        name, value = variable.get("name", ""), variable["value"]
        is_whole = name in placed or bool(_CREDENTIAL_VARIABLE.search(name))
        if is_whole or _in_git(value, lambda _value: STARS, name) != value:
            found[number] = is_whole
    return found


def _in_place_of_credentials(values: dict[str, str], settings: Iterable[str]) -> set[str]:
    """Return the variables that stand where a setting would have a credential. A mark stands in for each value."""
    marks = {name: f"used{number}here" for number, name in enumerate(values)}

    def marked(use: re.Match[str]) -> str:
        name = use[1] or use[2]
        return marks[name].ljust(min(len(values[name]), _LONG_USER), "x") if name in marks else use[0]

    hidden: set[str] = set()
    for text in (_USE.sub(marked, it) for it in settings):
        hidden.update(Counter(_MARK.findall(text)) - Counter(_MARK.findall(starred_for_git(text))))
    return {name for name, mark in marks.items() if mark in hidden}


def _replaced(text: str, by: Callable[[str], str], patterns: Iterable[re.Pattern[str]]) -> str:
    for pattern in patterns:
        text = pattern.sub(lambda it: it[0] if "${" in it[2] or "$(" in it[2] else it[1] + by(it[2]), text)
    return text


def _in_git(value: str, by: Callable[[str], str], name: str) -> str:
    """Replace the credentials in the value of a setting or variable. The last word of its name tells their form."""
    start = re.split(r"\W", name)[-1] + "="
    return _replaced(start + value, by, _IN_GIT).removeprefix(start)


def _of_git(git: Object, variable: Callable[[str], str]) -> Object:
    configs, env = git.get("configs") or {}, git.get("env") or ()
    exposed = with_credentials(env, [str(git.get("url")), *(f"{key}={value}" for key, value in configs.items())])

    def for_script(text: object, name: str = "") -> str:
        return _in_git(str(text), lambda value: f"${{{variable(value)}}}", name)

    def for_kubelet(value: str) -> str:
        return f"$({variable(value.replace('$$', '$'))})"

    def entry(number: int, given: Object) -> Object:
        if number not in exposed:
            return given
        value, is_whole = given["value"], exposed[number]
        return given | {"value": for_kubelet(value) if is_whole else _in_git(value, for_kubelet, given["name"])}

    return git | filled(
        url=git.get("url") and for_script(git["url"]),
        configs={for_script(key): for_script(value, key) for key, value in sorted(configs.items())},
        env=[entry(*it) for it in enumerate(env)],
    )


def _names_credential(key: str) -> bool:
    return is_credential(key.replace(".", "_")) or bool(_CREDENTIAL_NAME.fullmatch(key))


def _of_settings(node: Any, *, is_secret: bool = False) -> Any:
    if isinstance(node, dict):
        return {key: _of_settings(value, is_secret=_names_credential(key)) for key, value in node.items()}
    if isinstance(node, list):
        return [_of_settings(item, is_secret=is_secret) for item in node]
    is_value = node not in (None, "") and not isinstance(node, bool) and not str(node).startswith("$")
    if is_value and is_secret:
        return STARS
    return _REST_OF_PASSWORD.sub("", starred(node)) if isinstance(node, str) else node
