"""Apply a project's permissions to the callers whom the gate lets in.

The faults:
- In Feast 0.58 to 0.69, the online server reads them past its cache, for each view of each request, and holds up the
  worker's other requests meanwhile. While a SQL registry is down, every request fails or hangs.
- From 0.66, a caller can choose whose permissions count, with `?project=`. Here the server's own always count, and
  those of a project that a request to the registry names can only take away.
- Up to 0.68, a permission's `required_tags` restrict nothing.
"""

from __future__ import annotations

import pickle
from collections.abc import Callable
from contextlib import nullcontext, suppress
from contextvars import ContextVar
from functools import lru_cache
from typing import Any, NamedTuple

from feast import Project
from feast.errors import FeastPermissionError
from feast.permissions.action import AuthzedAction
from feast.permissions.enforcer import enforce_policy
from feast.permissions.permission import Permission
from feast.permissions.security_manager import SecurityManager
from sqlalchemy.exc import SQLAlchemyError

from . import feast_version
from .corrections import around
from .registry_outage import LastKnown
from .routes import UNKNOWN, Need

_WRITING = set(map(AuthzedAction, UNKNOWN.on_every_view))


class Admitted(NamedTuple):
    """A call that has passed the gate, with Feast's `User` and the permissions of the server's project."""

    user: Any
    permissions: list[Any]
    need: Need


ADMITTED: ContextVar[Admitted] = ContextVar("admitted")
"""The call that is being served. Without one, each of Feast's checks fails."""


class Permissions:
    def __init__(self, store: Any, *, is_online: bool) -> None:
        self._store = store
        self.own = self._remembered() if is_online else lambda: self._of(store.project)

        @around(SecurityManager, "assert_permissions")
        def check(_feasts_own: Any, manager: Any, resources: list[Any], actions: Any, filter_only: bool = False) -> Any:
            named = None if is_online or not hasattr(manager, "_current_project") else manager._current_project.get()
            return self._allowed(resources, actions if isinstance(actions, list) else [actions], named, filter_only)

        @around(Permission, "match_resource")
        def matches(feasts_own: Callable[..., bool], permission: Any, resource: Any) -> bool:
            tags = getattr(resource, "tags", None) or {}
            has_tags = all(tags.get(key) == value for key, value in (permission.required_tags or {}).items())
            return has_tags and feasts_own(permission, resource)

    def check(self, call: Admitted, named: str | None) -> None:
        """Refuse a caller whom no permission could allow such a route, before Feast does any work for it.

        `named` is a project that the request is for, and whose permissions Feast would not ask.
        """
        need = call.need
        fitting = (it for it in call.permissions if not need.writes or _WRITING.intersection(it.actions))
        if call.permissions and not any(it.policy.validate_user(user=call.user)[0] for it in fitting):
            raise FeastPermissionError(f"No permission lets this caller {'write' if need.writes else 'read'} here")
        if need.until and feast_version() >= need.until:
            return
        self._check_views(self._store.project, call.permissions, call.user, need.on_every_view)
        if named and named != self._store.project:
            self._check_views(named, self._of(named), call.user, need.on_every_view or ("read_offline",))

    def _check_views(self, project: str, permissions: list[Any], user: Any, actions: tuple[str, ...]) -> None:
        for action in actions if permissions else ():
            views = self._store.registry.list_all_feature_views(project, allow_cache=True)
            enforce_policy(permissions, user, views, [AuthzedAction(action)])

    def _allowed(self, asked: list[Any], actions: list[Any], named: str | None, filter_only: bool) -> list[Any]:
        call, allowed = ADMITTED.get(), asked
        for permissions in (call.permissions, named and named != self._store.project and self._of(named)):
            if permissions:
                allowed = enforce_policy(permissions, call.user, allowed, actions, filter_only)
        if asked and not allowed and isinstance(asked[0], Permission):
            # A server that asks would take its project to have none.
            raise FeastPermissionError("No permission lets this caller describe permissions")
        kept = []
        for item in allowed:
            with suppress(FeastPermissionError) if filter_only else nullcontext():
                if isinstance(item, Project) and item.name != self._store.project:
                    self._check_project(item, call, actions)
                kept.append(item)
        return kept

    def _check_project(self, project: Any, call: Admitted, actions: list[Any]) -> None:
        """Ask another project's own permissions, which Feast does not where the project itself is asked for."""
        if permissions := self._of(project.name):
            enforce_policy(permissions, call.user, [project], actions)
            self._check_views(project.name, permissions, call.user, ("describe",) * call.need.takes_whole_projects)

    def _of(self, project: str) -> list[Any]:
        return list(self._store.registry.list_permissions(project=project))

    def _remembered(self) -> Callable[[], list[Any]]:
        """Return a function that gives the project's permissions, as they were read within the last second."""
        is_sql = self._store.config.registry.registry_type == "sql"
        known = LastKnown(
            lambda: pickle.dumps(self._of(self._store.project)),
            SQLAlchemyError,
            fresh_for=1,
            patience=1 if is_sql else 20,  # A bucket may well take over a second.
        )
        if is_sql:
            known.read_now()  # The first request may come during an outage.
        load = lru_cache(1)(pickle.loads)
        return lambda: load(known.get())
