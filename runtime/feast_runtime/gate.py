"""Decide who is served. Under Kubernetes authorization, every call to every server comes here first.

The faults, in Feast 0.58 to 0.69:
- Until a project has permissions, any valid token may do everything, or in 0.58 nothing. Many routes check no
  permission, and some no token. Before 0.67, the registry runs a function that a caller sends before any check.
- The online server reads permissions past its cache, for each view of each request, and holds up the worker's other
  requests meanwhile. While a SQL registry is down, every request fails or hangs.
- From 0.66, a caller can choose whose permissions count, with `?project=`. Here the server's own always count, and
  those of a project that a request to the registry names can only take away.
- Up to 0.68, a permission's `required_tags` restrict nothing.
- From 0.66, a list of all projects' objects is refused whole if one project refuses its part.
"""

from __future__ import annotations

import asyncio
import concurrent.futures
import json
import os
import pickle
from collections.abc import Callable
from contextlib import nullcontext, suppress
from contextvars import ContextVar
from functools import lru_cache
from typing import Any, NamedTuple

from feast import Project
from feast.errors import FeastPermissionError
from feast.permissions.action import AuthzedAction
from feast.permissions.auth.auth_manager import get_auth_manager
from feast.permissions.auth.kubernetes_token_parser import KubernetesTokenParser
from feast.permissions.enforcer import enforce_policy
from feast.permissions.permission import Permission
from feast.permissions.security_manager import SecurityManager
from feast.permissions.server.utils import AuthManagerType, ServerType, init_auth_manager
from sqlalchemy.exc import SQLAlchemyError

from . import Function, feast_version, refuse_to_start, say
from .callers import PATIENCE, Callers
from .corrections import around
from .registry_outage import LastKnown
from .review import ACCOUNT, Identity, Reviewer, claims, is_denied_reviews
from .routes import UNKNOWN, Need

_WRITING = set(map(AuthzedAction, UNKNOWN.on_every_view))


class Admitted(NamedTuple):
    """A call that has passed the gate, with Feast's `User` and the permissions of the server's project."""

    user: Any
    permissions: list[Any]
    spans_projects: bool = False
    """Whether its route has listed the projects, as one does before it lists the objects of each."""


ADMITTED: ContextVar[Admitted] = ContextVar("admitted")
"""The call that is being served. Without one, each of Feast's checks fails."""


class Gate:
    def __init__(self, store: Any, *, is_online: bool = False) -> None:
        """Have Feast go by what the gate has found. This fails if it cannot."""
        self._store, self.is_online = store, is_online
        self.project = store.config.project  # `store.project` is, on some routes, the one that the request names.
        parser = KubernetesTokenParser()
        name = os.getenv("FEAST_RUNTIME_STORE", "")  # That of the FeatureStore, by which we ask who has access.
        self._callers = Callers(Reviewer(parser, name).identify)
        self._own_permissions = self._remembered() if is_online else lambda: self._permissions(self.project)
        own = parser.auth_v1.api_client.configuration.auth_settings()["BearerToken"]["value"]
        self.own_account = claims(own.split()[-1]).get("sub")
        around(SecurityManager, "assert_permissions")(self._allowed)
        around(Permission, "match_resource")(_matches)
        KubernetesTokenParser.user_details_from_access_token = _admitted_user
        # Have Feast choose its parser as a server does, to see that it is the one that we have corrected.
        init_auth_manager(ServerType.REST, AuthManagerType.KUBERNETES, store.config.auth_config)
        chosen = type(get_auth_manager().token_parser)
        if chosen.user_details_from_access_token is not _admitted_user:
            raise TypeError(f"Feast reads tokens with {chosen.__name__}")
        # Through a client of its own, so that the workers that Feast forks inherit no open connection.
        if is_denied_reviews(KubernetesTokenParser().auth_v1):
            refuse_to_start(
                "the API server does not let its account review them",
                "Deploy the store again, which restores its ClusterRoleBinding",
            )

    def look_up(self, header: str) -> concurrent.futures.Future[Identity | None]:
        """Start to find out whose token an Authorization header has. For a known caller, that is done at once."""
        return self._callers.look_up(bearer(header))

    def identify(self, header: str) -> Identity | None:
        """Return the caller, or None if nobody vouches for it in time."""
        with suppress(concurrent.futures.TimeoutError):
            return self.look_up(header).result(PATIENCE)
        return None

    async def identify_async(self, header: str) -> Identity | None:
        answer = self.look_up(header)
        if not answer.done():
            # Unlike wait_for, this does not cancel the look-up, for which other requests may wait too.
            await asyncio.wait([asyncio.wrap_future(answer)], timeout=PATIENCE)
        return answer.result() if answer.done() else None

    def admit(self, caller: Identity, need: Need, project: str | None = None) -> Admitted:
        """Raise FeastPermissionError unless the caller may use such a route. The result belongs in `ADMITTED`.

        `project` is one that the request names, on a route where Feast would not ask that one's permissions.
        """
        permissions, verb = self._own_permissions(), "write" if need.writes else "read"
        has_access = caller.may_write if need.writes else caller.may_read
        if not has_access and (caller.is_restricted or not permissions):
            remedy = f"add to the store's spec.extensions.access.{'writers' if need.writes else 'readers'}: "
            remedy += _as_entry(caller.name)
            _log_once(caller, verb, remedy)
            raise FeastPermissionError(f"This caller may not {verb} here. To allow it, {remedy}")
        try:
            # Refuse a caller whom no permission could allow such a route, before Feast does any work for it.
            fitting = (it for it in permissions if not need.writes or _WRITING.intersection(it.actions))
            if permissions and not any(it.policy.validate_user(user=caller.user)[0] for it in fitting):
                raise FeastPermissionError(f"No permission lets this caller {verb} here")
            if not need.until or feast_version() < need.until:
                self._check_views(self.project, permissions, caller.user, need.on_every_view)
                if project and project != self.project:
                    actions = need.on_every_view or ("read_offline",)
                    self._check_views(project, self._permissions(project), caller.user, actions)
        except FeastPermissionError:
            _log_once(caller, verb, f"give it a permission in the repository; it is {caller.user}")
            raise
        return Admitted(caller.user, permissions)

    def check_every_view(self, project: str, action: str) -> None:
        """Within a route, raise FeastPermissionError unless the caller may do that to every view of a project."""
        call = ADMITTED.get()
        self._check_views(project, call.permissions, call.user, (action,))
        if project != self.project:
            self._check_views(project, self._permissions(project), call.user, (action,))

    def _check_views(self, project: str, permissions: list[Any], user: Any, actions: tuple[str, ...]) -> None:
        for action in actions if permissions else ():
            views = self._store.registry.list_all_feature_views(project)  # The cache may lack a new one.
            enforce_policy(permissions, user, views, [AuthzedAction(action)])

    def _allowed(self, _own: Any, manager: Any, resources: list[Any], actions: Any, filter_only: bool = False) -> Any:
        """Take the place of the check that Feast makes within a route."""
        call, allowed = ADMITTED.get(), resources
        actions = actions if isinstance(actions, list) else [actions]
        named = None if self.is_online or not hasattr(manager, "_current_project") else manager._current_project.get()
        is_other = isinstance(named, str) and named != self.project  # In 0.66, ApplyProject names a whole message.
        theirs = self._permissions(named) if is_other and named else []
        for permissions in filter(None, (call.permissions, theirs)):
            if filter_only and is_other and call.spans_projects:
                allowed = _those_allowed(permissions, allowed, actions)
            else:
                allowed = enforce_policy(permissions, call.user, allowed, actions, filter_only)
        if filter_only and resources and isinstance(resources[0], Project):
            ADMITTED.set(call._replace(spans_projects=True))
        if resources and not allowed and isinstance(resources[0], Permission):
            # A server that asks would take its project to have none.
            raise FeastPermissionError("No permission lets this caller describe permissions")
        kept = []
        for item in allowed:
            with suppress(FeastPermissionError) if filter_only else nullcontext():
                # Feast does not ask another project's own permissions where the project itself is asked for.
                if isinstance(item, Project) and item.name != self.project and (own := self._permissions(item.name)):
                    enforce_policy(own, call.user, [item], actions)
                kept.append(item)
        return kept

    def describable(self, project: str, items: list[Any]) -> list[Any]:
        """Return those of another project's objects that its permissions let the caller describe."""
        if not items or project == self.project or not (permissions := self._permissions(project)):
            return items
        return _those_allowed(permissions, items, [AuthzedAction.DESCRIBE])

    def _permissions(self, project: str) -> list[Any]:
        return list(self._store.registry.list_permissions(project=project))

    def _remembered(self) -> Callable[[], list[Any]]:
        """Return a function that gives the project's permissions, as they were read within the last second."""
        is_sql = self._store.config.registry.registry_type == "sql"
        known = LastKnown(
            lambda: pickle.dumps(self._permissions(self.project)),
            SQLAlchemyError,
            fresh_for=1,
            patience=1 if is_sql else 20,  # A bucket may well take over a second.
        )
        if is_sql:
            known.read_now()  # The first request may come during an outage.
        load = lru_cache(1)(pickle.loads)
        return lambda: load(known.get())


def _those_allowed(permissions: list[Any], items: list[Any], actions: list[Any]) -> list[Any]:
    """Return the items on which the caller may act. Asked of all at once, Feast may refuse the whole list for one."""
    kept = []
    for item in items:
        with suppress(FeastPermissionError):
            kept += enforce_policy(permissions, ADMITTED.get().user, [item], actions, True)
    return kept


def _matches(feasts_own: Function, permission: Any, resource: Any) -> bool:
    tags = getattr(resource, "tags", None) or {}
    has_tags = all(tags.get(key) == value for key, value in (permission.required_tags or {}).items())
    return has_tags and feasts_own(permission, resource)


def bearer(header: str) -> str:
    """Return the token of an Authorization header, which is empty if there is none."""
    scheme, _space, token = header.partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


async def _admitted_user(_parser: Any, access_token: str) -> Any:
    return ADMITTED.get().user


def _as_entry(name: str) -> str:
    """Return a caller as `extensions.access` lists it."""
    if not name.startswith(ACCOUNT):
        return f"{{kind: User, name: {json.dumps(name)}}}"
    namespace, _colon, account = name.removeprefix(ACCOUNT).partition(":")
    return f"{{kind: ServiceAccount, name: {account}, namespace: {namespace}}}"


def _log_once(caller: Identity, verb: str, remedy: str) -> None:
    if verb not in caller.logged:
        caller.logged.add(verb)
        say(f"refused a {verb} by {caller.name!r}; to allow it, {remedy}")
