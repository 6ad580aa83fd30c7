"""One HTTP exchange with the API server: with a deadline, and tried again a few times if that may help."""

from __future__ import annotations

import contextlib
import json
import math
import random
import re
import ssl
import time
from collections.abc import Mapping
from email.utils import formatdate
from http import HTTPStatus
from http.client import HTTPException
from typing import Any
from urllib.parse import urlencode

import urllib3
from urllib3.exceptions import HTTPError, LocationValueError, NewConnectionError, ProxyError, ReadTimeoutError, SSLError
from urllib3.util.ssl_match_hostname import CertificateError

from .._input.limits import unfolded
from .connection import Connection
from .credentials import Credentials
from .errors import ApiError, ClusterError, without_values

ATTEMPTS = 5
INVITED_ATTEMPTS = 11
"""As many as kubectl makes, while the server says when to try again."""
_STALLED_ATTEMPTS = 2
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 10.0
_FAILURES_TO_ASK = 3
_PASSING = {429, 500, 502, 503, 504}
# The apply endpoint reads JSON as YAML. That refuses or alters some of these unless they are escaped, and refuses
# the escaped form of anything above them.
_NEEDS_ESCAPE = re.compile("[\x7f-\uffff]")
_WARNING = re.compile(r'299 \S+ ("(?:[^"\\]|\\.)*")')


def encode(body: Any) -> bytes:
    text = unfolded(json.dumps(body, ensure_ascii=False, separators=(",", ":")))
    return _NEEDS_ESCAPE.sub(lambda match: f"\\u{ord(match[0]):04x}", text).encode()


class LongAnswerError(Exception):
    """The answer is longer than the caller would take, and was not read to its end."""


class Transport:
    """Sends requests to one API server, and repeats those that fail for a cause that may pass.

    Safe to share between threads. Every request that we send is safe to repeat.
    """

    def __init__(self, connection: Connection, timeout: float) -> None:
        self.connection, self.timeout = connection, timeout
        self.warnings: dict[str, None] = {}
        """What the server warned of, such as pods that a security profile would refuse."""
        self.date = formatdate(usegmt=True)
        """When the server last answered, by its own clock."""
        self._failures = 0
        self._given_up = ""

    def send(
        self,
        method: str,
        path: str,
        doing: str,
        query: Mapping[str, str] | None = None,
        body: Any = None,
        headers: Mapping[str, str] | None = None,
        most_bytes: float = math.inf,
    ) -> str:
        """Return the answer's body. `doing` completes the sentence "cannot ..." in an error."""
        if self._given_up:
            raise ClusterError(f"cannot {doing}, as the server has stopped working: {self._given_up}")
        target = f"{path}?{urlencode(query)}" if query else path
        try:
            text = self._persist(method, target, doing, body, headers or {}, most_bytes)
        except ClusterError as error:
            if not isinstance(error, ApiError) or error.code in _PASSING:
                self._count_failure(error)
            raise
        self._failures = 0
        return text

    def _persist(
        self, method: str, target: str, doing: str, body: Any, headers: Mapping[str, str], most_bytes: float
    ) -> str:
        content, attempt, renewed = None if body is None else encode(body), 0, False
        while True:
            attempt += 1
            pause = _FIRST_PAUSE * 2 ** (min(attempt, ATTEMPTS) - 1) * random.uniform(1, 1.5)
            credentials = self.connection.credentials
            try:
                response, text = self._exchange(method, target, content, headers, credentials, most_bytes)
            except (HTTPError, HTTPException, OSError) as error:
                if attempt >= _attempts_for(error):
                    raise self._unreachable(error, doing) from error
            else:
                self.date = response.headers.get("Date", self.date)
                if response.status < HTTPStatus.MULTIPLE_CHOICES:
                    self._note_warnings(response, doing, body)
                    return text
                if response.status == HTTPStatus.UNAUTHORIZED and not renewed and self.connection.renew(credentials):
                    renewed = True
                    continue
                asked = response.headers.get("Retry-After", "")
                if response.status not in _PASSING or attempt >= (INVITED_ATTEMPTS if asked.isdecimal() else ATTEMPTS):
                    audited = "Audit-Id" in response.headers
                    refusal = ApiError(
                        response.status, text, doing, self.connection.server, has_audit_id=audited, sent=body
                    )
                    refusal.repeated = attempt > 1
                    raise refusal
                pause = max(pause, min(float(asked), _LONGEST_PAUSE)) if asked.isdecimal() else pause
            time.sleep(pause)

    def _count_failure(self, error: ClusterError) -> None:
        """Count a request that has used up its attempts, and give up on the server if it has stopped answering.

        If the server is gone, a fleet's worth of further time-outs would tell nothing new.

        One slow webhook also fails several requests in a row. That must not stop the other stores, so we ask first.
        """
        self._failures += 1
        if self._failures < _FAILURES_TO_ASK or self._given_up:
            return
        with contextlib.suppress(HTTPError, HTTPException, OSError):
            if self._exchange("GET", "/api", None, {}, self.connection.credentials)[0].status not in _PASSING:
                self._failures = 0
                return
        self._given_up = str(error)

    def _exchange(
        self,
        method: str,
        target: str,
        content: bytes | None,
        headers: Mapping[str, str],
        credentials: Credentials,
        most_bytes: float = math.inf,
    ) -> tuple[urllib3.BaseHTTPResponse, str]:
        all_headers, deadline = self.connection.headers(credentials), time.monotonic() + self.timeout
        all_headers.update({"Accept": "application/json", **headers})
        response = self.connection.pool.urlopen(
            method,
            self.connection.server + target,
            body=content,
            headers=all_headers,
            timeout=self.timeout,
            redirect=False,
            preload_content=False,
        )
        try:
            # A socket's time-out starts anew with each byte, so it alone would never end a trickle.
            answer = bytearray()
            while chunk := response.read1(1 << 18):
                answer += chunk
                if len(answer) > most_bytes:
                    raise LongAnswerError
                if time.monotonic() > deadline:
                    raise TimeoutError
        except BaseException:
            response.close()
            raise
        finally:
            response.release_conn()
        return response, answer.decode(errors="replace")

    def _note_warnings(self, response: urllib3.BaseHTTPResponse, doing: str, sent: Any) -> None:
        for quoted in _WARNING.findall(response.headers.get("Warning", "")):
            text = without_values(re.sub(r"\\(.)", r"\1", quoted[1:-1]), sent)
            self.warnings[f"the server warns, when we {doing}: {text}"] = None

    def _unreachable(self, error: Exception, doing: str) -> ClusterError:
        server = self.connection.server
        if _is_stall(error):
            return ClusterError(
                f"cannot {doing}: {server} did not answer within {self.timeout:g} s; "
                "check its health, or raise request_timeout"
            )
        cause = _cause(error)
        if _is_untrusted(error):
            return ClusterError(
                f"cannot trust {server}: {cause}; set ca_cert, or the kubeconfig's certificate-authority"
            )
        return ClusterError(
            f"cannot reach {server} to {doing}: {cause}; check the address, the context and your network"
        )


def _cause(error: BaseException) -> str:
    """Return the cause of a failed request in the system's own words.

    urllib3 wraps those in layers of tuples and object addresses.
    """
    inner = error.__cause__ or next((it for it in error.args if isinstance(it, BaseException)), None)
    if isinstance(error, HTTPError) and inner:
        return ("the proxy failed: " if isinstance(error, ProxyError) else "") + _cause(inner)
    if isinstance(error, HTTPException) and not isinstance(error, OSError):
        return "the answer was cut short, or is not HTTP"
    return str(getattr(error, "verify_message", None) or getattr(error, "strerror", None) or error)


def _is_stall(error: Exception) -> bool:
    timed_out = isinstance(error, TimeoutError | ReadTimeoutError | urllib3.exceptions.ConnectTimeoutError)
    return timed_out and not isinstance(error, NewConnectionError)


def _is_untrusted(error: Exception) -> bool:
    """Return whether we refused the server's certificate. The server's refusal of ours is another matter."""
    distrust = (ssl.SSLCertVerificationError, CertificateError)
    return isinstance(error, SSLError) and any(isinstance(cause, distrust) for cause in error.args)


def _attempts_for(error: Exception) -> int:
    if _is_untrusted(error) or isinstance(error, LocationValueError):
        return 1
    return _STALLED_ATTEMPTS if _is_stall(error) else ATTEMPTS
