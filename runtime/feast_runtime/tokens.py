"""Serve only callers whose token the API server vouches for.

The fault, in Feast 0.58 to 0.68: a failed TokenReview is only logged, and the caller is then whoever the token claims
to be, signed or not. Each request also makes some 50 blocking calls to the API server.
"""

from __future__ import annotations

import asyncio
from typing import Any

from feast.permissions.auth.auth_manager import get_auth_manager
from feast.permissions.auth.kubernetes_token_parser import KubernetesTokenParser
from feast.permissions.server.utils import AuthManagerType, ServerType, init_auth_manager
from starlette.authentication import AuthenticationError

from . import environment
from .callers import PATIENCE, Callers
from .review import Reviewer, is_denied_reviews

REFUSAL = "Invalid or expired access token"
"""All that a refused caller is told, in the words of Feast's REST servers."""


def install(store: Any) -> None:
    reviewer = Reviewer(KubernetesTokenParser(), KubernetesTokenParser.user_details_from_access_token)
    KubernetesTokenParser.callers = Callers(reviewer.identify)
    KubernetesTokenParser.user_details_from_access_token = _verified_user
    # Have Feast choose its parser as a server does, to see that it is the one that we have corrected.
    init_auth_manager(ServerType.REST, AuthManagerType.KUBERNETES, store.config.auth_config)
    chosen = type(get_auth_manager().token_parser)
    if chosen.user_details_from_access_token is not _verified_user:
        raise TypeError(f"Feast reads tokens with {chosen.__name__}")
    # Through a client of its own, so that the workers that Feast forks inherit no open connection.
    if is_denied_reviews(KubernetesTokenParser().auth_v1):
        environment.refuse_to_start(
            "the API server does not let its account review them",
            "Deploy the store again, which restores its ClusterRoleBinding",
        )


async def _verified_user(parser: Any, access_token: str) -> Any:
    answer = parser.callers.look_up(access_token)
    if not answer.done():
        # Unlike wait_for, this does not cancel the look-up, for which other requests may wait too.
        await asyncio.wait([asyncio.wrap_future(answer)], timeout=PATIENCE)
    if not answer.done() or not answer.result():
        raise AuthenticationError(REFUSAL)
    return answer.result()
