"""Keep `feast apply` from deleting data without consent, and from putting Feast's demo in place of a real project.

The fault, in every Feast: whatever the repository lacks is deleted, with its online rows, so a typo erases a view.
What has to stay is hidden from Feast here, which then applies the rest.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from unittest import mock

from feast import FeatureStore
from feast.infra.registry.registry import FeastObjectType

from . import ALLOW_DELETION, TERMINATION_LOG, Function, say
from .corrections import around
from .definitions import DUMMY, TITLES, holds_data, plain, taken_for_version_of
from .own_code import unused_requirements

MARK = "feast-apply: "
"""Starts the line that tells the next run what was left undone. There is none if all was applied."""

REFUSED = 3
"""The exit status of a strict apply that has changed nothing."""

Key = tuple[str, str]

_MOST_NAMED = 15
_DROPPING_BY_NAME = ("redis", "sqlite")
_NOT_THE_DEMO = (
    "the store has no repository, and Feast's demo is not applied to a project that holds other definitions; "
    "set spec.feastProjectDir, or set services.runFeastApplyOnInit: false if they are applied from elsewhere"
)


@dataclass(frozen=True)
class Settings:
    consent: Collection[str] = ()
    is_demo: bool = False
    is_strict: bool = False
    """Whether to fail and change nothing, where otherwise the rest is applied."""
    is_guest: bool = False
    """Whether it runs in a server's container, whose termination message is not ours to write."""


def install(operations: Any) -> None:
    settings, plan = Settings(**json.loads(os.getenv("FEAST_RUNTIME_APPLY", "{}"))), FeatureStore.plan

    def judge(store: Any, repository: Any) -> tuple[dict[Key, Any] | None, str]:
        """Return what has to stay, or None if nothing may be applied; and what to say of that."""
        live = _by_key(FeastObjectType.get_objects_from_registry(store.registry, store.project))
        wanted = _by_key(FeastObjectType.get_objects_from_repo_contents(repository))
        kept: dict[Key, Any] | None
        if settings.is_demo and not _is_demo(live, wanted, lambda: plan(store, repository)):
            kept, text = None, _NOT_THE_DEMO
        else:
            kept, text = _to_keep(live, wanted, settings, store.config.online_store.type)
        if text and settings.is_strict:
            print(f"{MARK}{text}", flush=True)
            sys.exit(REFUSED)
        going = {name for _kind, name in live.keys() - wanted.keys()}
        if not (text or settings.is_strict) and (idle := [it for it in settings.consent if it not in going]):
            text = f"{ALLOW_DELETION} names {', '.join(idle)} with no need; remove that, or a later mistake would pass"
        return kept, text

    @around(operations, "apply_total_with_repo_instance")
    def apply(original: Function, store: Any, project: str, registry: Any, repo: Any, *more: Any, **named: Any) -> None:
        kept, text = judge(store, repo)
        if kept is not None:
            with _sparing(kept, store, repo):
                original(store, project, registry, repo, *more, **named)
        _report(". ".join(filter(None, [text, *(() if settings.is_strict else unused_requirements())])), settings)

    if settings.is_strict and "plan" in sys.argv:

        @around(FeatureStore, "plan")
        def plan_strictly(original: Function, store: Any, repository: Any, *more: Any, **named: Any) -> Any:
            judge(store, repository)
            return original(store, repository, *more, **named)


def _by_key(objects: dict[Any, list[Any]]) -> dict[Key, Any]:
    found = {(_kind(type_), it.name): it for type_, items in objects.items() for it in items}
    return {key: it for key, it in found.items() if key != DUMMY and key[0] != "projects"}


def _kind(type_: Any) -> str:
    return "entities" if type_.value == "entity" else f"{type_.name.lower()}s"


def _is_demo(live: dict[Key, Any], demo: dict[Key, Any], infer: Callable[[], object]) -> bool:
    """Say whether a project holds nothing but the demo. Many a real one began as that, and has kept its names."""
    if not live or not live.keys() <= demo.keys():
        return not live
    infer()
    return all(plain(it.to_proto()) == plain(_as_stored(demo[key])) for key, it in live.items())


def _as_stored(item: Any) -> Any:
    """Return the entry of a repository's object, less what Feast loses on the way through a registry."""
    return type(item).from_proto(item.to_proto()).to_proto()


def _to_keep(
    live: dict[Key, Any], wanted: Collection[Key], settings: Settings, online_store: str
) -> tuple[dict[Key, Any], str]:
    """Return those objects that the repository lacks and that may not go, with what they depend on; and why."""
    going = {key: it.to_proto() for key, it in live.items() if key not in wanted}
    has_permissions = any(kind == "permissions" for kind, _name in wanted)
    lacking = [
        (kind, name)
        for (kind, name), entry in sorted(going.items(), key=lambda it: it[0])
        if name not in settings.consent and (holds_data(kind, entry) or (kind == "permissions" and not has_permissions))
    ]
    staying = {name for kind, name in (*wanted, *lacking) if kind.endswith("views")}
    alike = {taken_for_version_of(it): it for it in staying if online_store not in _DROPPING_BY_NAME}
    entangled = [key for key in going if key[0].endswith("views") and key[1] in alike and key not in lacking]
    kept = [*lacking, *entangled]
    for key in kept:  # The list grows as it is read.
        needed = set(_names_in(going[key]))
        kept += [it for it in going if it[1] in needed and it not in kept and it[0] != "permissions"]

    reasons = [
        f"view {name} cannot go, as Feast would drop the table of view {alike[name]} with it; delete it in a release"
        for _kind, name in entangled
    ]
    if lacking:
        named, more = lacking[:_MOST_NAMED], len(lacking) - _MOST_NAMED
        titles = ", ".join(f"{TITLES[kind]} {name}" for kind, name in named) + f" and {more} more" * (more > 0)
        option = " or in the option allow_deletion" * settings.is_strict
        reasons.append(
            f"the repository no longer has {titles}, which may not be deleted without consent; put that back, or name "
            f'it in the annotation {ALLOW_DELETION}{option}: "{",".join(name for _kind, name in named)}"'
        )
    return {key: live[key] for key in kept}, ". ".join(reasons)


def _names_in(entry: Any) -> Iterator[str]:
    """Yield the names of the entities, sources and views that an entry is made from."""

    def names(node: Any) -> Iterator[str]:
        for key, value in node.items():
            if key == "entities":
                yield from value
            elif key in ("name", "feature_view_name") and isinstance(value, str):
                yield value
            elif isinstance(value, dict) and key not in ("tags", "entity_columns", "feature_columns"):
                yield from names(value)

    defined = plain(entry)
    columns = "features" if hasattr(getattr(entry, "spec", None), "entities") else ""
    return names({key: it for key, it in defined.items() if key not in ("name", columns)})


@contextmanager
def _sparing(kept: dict[Key, Any], store: Any, repository: Any) -> Iterator[None]:
    """In this block, Feast sees none of the kept objects but for their tables."""
    views = {name: kind for kind, name in kept if kind.endswith("views")}
    for type_, items in FeastObjectType.get_objects_from_repo_contents(repository).items():
        if _kind(type_).endswith("views"):  # All kinds of view share their names.
            items[:] = [it for it in items if it.name not in views]
    provider, read = store._get_provider(), FeastObjectType.get_objects_from_registry
    plan_tables = provider.plan_infra

    def read_the_rest(*arguments: Any) -> dict[Any, list[Any]]:
        found = read(*arguments).items()
        return {type_: [it for it in items if (_kind(type_), it.name) not in kept] for type_, items in found}

    def plan_all_tables(config: Any, desired: Any) -> Any:
        for name, kind in views.items():
            getattr(desired, kind).append(kept[kind, name].to_proto())
        return plan_tables(config, desired)

    with (
        mock.patch.object(FeastObjectType, "get_objects_from_registry", read_the_rest),
        mock.patch.object(provider, "plan_infra", plan_all_tables),
    ):
        yield


def _report(text: str, settings: Settings) -> None:
    line = f"{MARK}{text}"
    print(f"\n{line}" if text else "", flush=True)
    if not settings.is_guest and TERMINATION_LOG.exists():
        try:
            TERMINATION_LOG.write_text(line if text else "")
        except OSError as error:
            say(f"the next run will not learn of this: {error}")
