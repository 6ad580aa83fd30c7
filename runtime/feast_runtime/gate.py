"""Decide who is served. Under Kubernetes authorization, every call to every server comes here first.

The faults, in Feast 0.58 to 0.69: until a project has permissions, any valid token may do everything, or in 0.58
nothing. Many routes check no permission, and some no token. Before 0.67, the registry runs a function that a caller
sends before it checks anything.
"""

from __future__ import annotations

import asyncio
import concurrent.futures
import json
import os
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from feast.errors import FeastPermissionError
from feast.permissions.auth.auth_manager import get_auth_manager
from feast.permissions.auth.kubernetes_token_parser import KubernetesTokenParser
from feast.permissions.server.utils import AuthManagerType, ServerType, init_auth_manager

from . import STORE, refuse_to_start, say
from .callers import PATIENCE, Callers
from .permissions import ADMITTED, Admitted, Permissions
from .review import ACCOUNT, Identity, Reviewer, claims, is_denied_reviews
from .routes import Need

UNKNOWN_TOKEN = "Invalid or expired access token"
"""All that a caller is told whom nobody vouches for, in the words of Feast's REST servers."""


class Gate:
    def __init__(self, store: Any, *, is_online: bool = False) -> None:
        """Have Feast go by what the gate has found. This fails if it cannot."""
        parser = KubernetesTokenParser()
        self._callers = Callers(Reviewer(parser, os.getenv(STORE, "")).identify)
        self._permissions = Permissions(store, is_online=is_online)
        own = parser.auth_v1.api_client.configuration.auth_settings()["BearerToken"]["value"]
        self.own_account = claims(own.split()[-1]).get("sub")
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

    def look_up(self, header: str) -> Future[Identity | None]:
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
        permissions = self._permissions.own()
        has_access = caller.may_write if need.writes else caller.may_read
        if not has_access and (caller.is_restricted or not permissions):
            raise _no_access(caller, writes=need.writes)
        admitted = Admitted(caller.user, permissions, need)
        try:
            self._permissions.check(admitted, project)
        except FeastPermissionError:
            _log_once(caller, need.writes, f"give it a permission in the repository; it is {caller.user}")
            raise
        return admitted


def bearer(header: str) -> str:
    """Return the token of an Authorization header, which is empty if there is none."""
    scheme, _space, token = header.partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


async def _admitted_user(_parser: Any, access_token: str) -> Any:
    return ADMITTED.get().user


def _no_access(caller: Identity, *, writes: bool) -> Any:
    entry = f"{{kind: User, name: {json.dumps(caller.name)}}}"
    if caller.name.startswith(ACCOUNT):
        namespace, _colon, name = caller.name.removeprefix(ACCOUNT).partition(":")
        entry = f"{{kind: ServiceAccount, name: {name}, namespace: {namespace}}}"
    remedy = f"add to the store's spec.extensions.access.{'writers' if writes else 'readers'}: {entry}"
    _log_once(caller, writes, remedy)
    return FeastPermissionError(f"This caller may not {'write' if writes else 'read'} here. To allow it, {remedy}")


def _log_once(caller: Identity, writes: bool, remedy: str) -> None:
    if writes not in caller.logged:
        caller.logged.add(writes)
        say(f"refused a {'write' if writes else 'read'} by {caller.name!r}; to allow it, {remedy}")
