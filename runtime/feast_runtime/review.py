"""Ask the API server whose a token is, which roles its owner has here, and what access it has been given.

The faults:
- In Feast 0.58 to 0.68, a failed TokenReview is only logged, and the caller is then whoever the token claims to be.
- In Feast 0.58 to 0.69, each request makes some 50 blocking calls to the API server. A person has the roles that are
  bound in any namespace, and an account has none through its groups. An account also joins each group that a binding
  of its own namespace names. So whoever runs a namespace can take on any role and any group.
"""

from __future__ import annotations

import json
import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import jwt
from feast.permissions.user import User
from urllib3.exceptions import HTTPError, ProtocolError

from .callers import Caller, UnansweredError

TIMEOUT = 5
"""Seconds for one call to the API server."""

ACCOUNT = "system:serviceaccount:"

_SHARED_FOR = 5.0
# Each store has bindings for its own account. Without those, the lists of the whole cluster do not grow with the fleet.
_NOT_OF_STORES = "feast.dev/service-type!=authorization"
_DENIED_OR_ABSENT = (403, 404)

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Identity:
    """What the API server has said of a caller."""

    name: str
    user: Any
    """Feast's `User`, by which permissions go."""
    may_read: bool
    may_write: bool
    is_restricted: bool
    """Whether the store has `extensions.access`."""
    logged: set[str] = field(default_factory=set)
    """Which of "read" and "write" it has been refused, as each is logged once."""


class Reviewer:
    def __init__(self, parser: Any, store: str) -> None:
        """`parser` is Feast's, with its API clients. `store` is the FeatureStore's name."""
        self._reviews, self._lists = parser.auth_v1, SharedLists(parser.rbac_v1)
        self._store, self._namespace = store, parser._read_namespace_from_file()
        client = parser.auth_v1.api_client
        url = f"{client.configuration.host}/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
        self._ask_as_caller = partial(client.rest_client.pool_manager.request, "POST", url, timeout=TIMEOUT)

    def identify(self, token: str) -> Caller | None:
        """Return the token's owner, or None if it is no valid token."""
        try:
            return self._identify(token)
        except Exception as error:  # noqa: BLE001 - Whatever it was, nobody has vouched for the caller.
            cause = f"{type(error).__name__}: {getattr(error, 'reason', error)}"
        _log.warning("A token could not be checked with the API server (%s)", cause)
        raise UnansweredError

    def _identify(self, token: str) -> Caller | None:
        expiry, started = claims(token).get("exp"), time.monotonic()
        left = expiry - time.time() if isinstance(expiry, int | float) else math.inf
        if left <= 0:
            _log.info("Refused a token that has expired")
            return None
        review = _twice(lambda: self._reviews.create_token_review(_review_of(token), _request_timeout=TIMEOUT)).status
        if not review.authenticated or not (name := review.user.username):
            _log.info("Refused a token, of which the API server says: %.200r", review.error)
            return None
        groups, ages = list(review.user.groups or ()), [started]

        def listed(method: str, **keywords: str) -> list[Any]:
            asked, items = self._lists.get(method, **keywords)
            ages.append(asked)
            return items

        local = listed("list_namespaced_role_binding", namespace=self._namespace)
        bindings = (*local, *listed("list_cluster_role_binding", label_selector=_NOT_OF_STORES))
        names = {("User", name), *(("Group", group) for group in groups)}
        roles = sorted({it["roleRef"]["name"] for it in bindings if not names.isdisjoint(_subjects(it))})
        if name.startswith(ACCOUNT):
            namespaces = [name.split(":")[2]]
        else:
            namespaces = _run_by(name, listed("list_role_binding_for_all_namespaces", label_selector=_NOT_OF_STORES))
        may_write = name.startswith(f"{ACCOUNT}{self._namespace}:") or self._may(token, "write")
        identity = Identity(
            name,
            User(name.removeprefix(ACCOUNT), roles, groups, namespaces),
            may_read=may_write or self._may(token, "read"),
            may_write=may_write,
            is_restricted=any(it["metadata"]["name"] == f"feast-{self._store}-access-readers" for it in local),
        )
        return Caller(identity, min(ages), started + left)

    def _may(self, token: str, verb: str) -> bool:
        """Say whether RBAC gives the token's owner that right. Each caller may ask that of itself."""
        right = {"group": "feast.dev", "resource": "featurestores", "subresource": "features", "verb": verb}
        right |= {"namespace": self._namespace, "name": self._store}
        body = json.dumps({"spec": {"resourceAttributes": right}})
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        answer = _twice(lambda: self._ask_as_caller(body=body, headers=headers))
        if answer.status not in (201, 401, 403):
            raise HTTPError(f"status {answer.status}")
        return answer.status == 201 and json.loads(answer.data)["status"]["allowed"] is True


def _twice(call: Callable[[], Any]) -> Any:
    """Make a call again if a kept connection has broken unnoticed. The client repeats only reads by itself."""
    with suppress(ProtocolError):
        return call()
    return call()


def _subjects(binding: Any) -> Iterator[tuple[str, str]]:
    """Yield a binding's users and groups. A service account is a user too."""
    for it in binding.get("subjects") or ():
        if it["kind"] == "ServiceAccount":
            yield "User", f"{ACCOUNT}{it.get('namespace') or binding['metadata'].get('namespace')}:{it['name']}"
        else:
            yield it["kind"], it["name"]


def _run_by(person: str, bindings: list[Any]) -> list[str]:
    """Return what Feast calls a person's namespaces: where they are an admin, or in a project of OpenShift AI."""

    def counts(role: Any, metadata: Any) -> bool:
        is_of_dashboard = metadata.get("labels", {}).get("opendatahub.io/dashboard") == "true"
        is_admin = (role["kind"], role["name"]) == ("ClusterRole", "admin")
        return is_admin or (is_of_dashboard and metadata["name"].startswith("dashboard-permissions-"))

    theirs = (it for it in bindings if ("User", person) in _subjects(it))
    return sorted({it["metadata"]["namespace"] for it in theirs if counts(it["roleRef"], it["metadata"])})


def is_denied_reviews(api: Any) -> bool:
    """Say whether the API server refuses to review tokens for this account. One that is out of reach may come back."""
    try:
        api.create_token_review(_review_of("trial"), _request_timeout=TIMEOUT)
    except Exception as error:  # noqa: BLE001 - Only the API server's own refusal counts.
        return getattr(error, "status", None) in (401, 403)
    return False


def _review_of(token: str) -> dict[str, Any]:
    return {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": {"token": token}}


def claims(token: str) -> dict[str, Any]:
    """Read what a token says of itself, which nobody has vouched for."""
    try:
        return dict(jwt.decode(token, options={"verify_signature": False}))
    except jwt.PyJWTError:
        return {}


class SharedLists:
    """Makes each call to the RBAC API once for all who need it within a few seconds."""

    def __init__(self, api: Any) -> None:
        self._api = api
        self._lock = threading.Lock()
        self._recent: dict[str, tuple[float, Future[list[Any]]]] = {}

    def get(self, method: str, **keywords: str) -> tuple[float, list[Any]]:
        """Return when the call was made, and the items that it has listed."""
        now = time.monotonic()
        mine: Future[list[Any]] = Future()
        with self._lock:
            self._recent = {call: entry for call, entry in self._recent.items() if now < entry[0] + _SHARED_FOR}
            asked, answer = self._recent.setdefault(method, (now, mine))
        if answer is mine:
            try:
                mine.set_result(self._list(method, keywords))
            except Exception as error:  # noqa: BLE001 - It is raised below, to each who waits.
                with self._lock:
                    self._recent.pop(method, None)
                mine.set_exception(error)
        return asked, answer.result()

    def _list(self, method: str, keywords: dict[str, str]) -> list[Any]:
        """Return plain data, as the client's models take long to make.

        A list of the whole cluster only adds to a caller's rights, and may be denied. That of the namespace must not.
        """
        try:
            answer = getattr(self._api, method)(**keywords, _preload_content=False, _request_timeout=TIMEOUT)
        except Exception as error:
            if "namespace" not in keywords and getattr(error, "status", None) in _DENIED_OR_ABSENT:
                return []
            raise
        return list(json.loads(answer.data)["items"] or ())
