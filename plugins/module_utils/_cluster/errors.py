"""What can go wrong between us and the API server, each with what to do about it."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Callable
from http import HTTPStatus
from typing import Any, TypeVar

from .._data import Object, dig
from .._errors import FeastOpsError

Value = TypeVar("Value")
Other = TypeVar("Other")


class ClusterError(FeastOpsError):
    """The server could not be reached, or did not do what was asked."""


class ApiError(ClusterError):
    """The server's refusal. `causes` are the fields that its validation named, if any."""

    def __init__(
        self, code: int, body: str, doing: str, server: str, *, has_audit_id: bool = False, sent: Any = None
    ) -> None:
        status = _status(body)
        # A gateway's 404 or 403 says nothing about the object. The API server's own is plain text for an unknown kind.
        self._from_server = bool(status) or has_audit_id
        self.code = code
        self.kind = ""
        """The kind of object that the request was about, if any."""
        self.repeated = False
        """Whether an earlier attempt may have arrived, so that this answer is to our own change."""
        self.reason: str = status.get("reason", "")
        self.causes: list[Object] = [cause for cause in dig(status, "details", "causes") or () if cause.get("field")]
        # Anything but a Status comes from a proxy, and may be a whole page.
        self.detail = without_values(str(status.get("message") or f"HTTP status {code}"), sent)
        if len(self.detail) > _MAX_DETAIL:
            self.detail = f"{self.detail[: _MAX_DETAIL // 2]} ... {self.detail[-_MAX_DETAIL // 2 :]}"
        if code == HTTPStatus.UNAUTHORIZED:
            super().__init__(
                f"{server} did not accept the credentials (401 Unauthorized); "
                "log in again, or correct api_key or the kubeconfig's user"
            )
        else:
            super().__init__(f"cannot {doing}: {self.detail}; {self._remedy()}")

    @property
    def absent(self) -> bool:
        return self._from_server and self.code == HTTPStatus.NOT_FOUND

    @property
    def forbidden(self) -> bool:
        return self._from_server and self.code == HTTPStatus.FORBIDDEN

    @property
    def lacks_right(self) -> bool:
        """Whether RBAC refused, and not admission. The server tells the two apart only in its wording."""
        return self.forbidden and bool(_NO_RIGHT.search(self.detail))

    @property
    def conflict(self) -> bool:
        """The object is not the one, or not the version, that the request was made for."""
        other_uid = any(cause["field"] == "metadata.uid" for cause in self.causes)
        return self._from_server and (self.code == HTTPStatus.CONFLICT or other_uid)

    @property
    def invalid(self) -> bool:
        """Refused by the kind's own validation, and not by an admission policy."""
        return self.code == HTTPStatus.UNPROCESSABLE_ENTITY and bool(self.causes)

    def _remedy(self) -> str:
        if self.lacks_right:
            return "ask a cluster admin for that right"
        if self.invalid:
            return "correct the matching field of the manifest"
        if self.code == HTTPStatus.TOO_MANY_REQUESTS or self.code >= HTTPStatus.INTERNAL_SERVER_ERROR:
            return "the server kept failing, so check its health and run again"
        if not self._from_server:
            return "that answer is not the API server's, so check the address and any proxy on the way"
        if "because it is being terminated" in self.detail:
            return "run again when the namespace has gone, and create it anew"
        if self.code in (HTTPStatus.CONFLICT, HTTPStatus.GONE, HTTPStatus.NOT_FOUND):
            return "check that it is the right server and that nothing else is changing the object, and run again"
        return "change the manifest to suit, or ask the cluster's admin"


def if_allowed(read: Callable[[], Value], otherwise: Other) -> Value | Other:
    """Return what `read` gives, or `otherwise` if the server forbids it. Any other failure is raised."""
    try:
        return read()
    except ApiError as error:
        if error.forbidden:
            return otherwise
        raise


_MAX_DETAIL = 1600
_NO_RIGHT = re.compile(r'User "[^"]*" cannot |not currently held|an ownerReference refers to|cannot set an ownerRef')


def without_values(message: str, sent: Any) -> str:
    """Return the server's message on one line, with the values of the Secret that we sent starred out.

    An admission policy is free to quote the Secret that it refuses or warns of.
    """
    message = " ".join(message.split())
    for encoded in (dig(sent, "data") or {}).values() if dig(sent, "kind") == "Secret" else ():
        words = base64.b64decode(encoded).decode(errors="ignore").split()
        for value in sorted({encoded, " ".join(words), *words}, key=len, reverse=True):
            if len(value) > 5:
                message = message.replace(value, "***")
    return message


def _status(body: str) -> Object:
    try:
        status = json.loads(body)
    except ValueError:
        return {}
    return status if isinstance(status, dict) and status.get("kind") == "Status" else {}
