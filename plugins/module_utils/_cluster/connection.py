"""Kept connections to the API server, directly or through a proxy, and the headers that say who is calling.

All connections to a server share one TLS context.
"""

from __future__ import annotations

import contextlib
import ipaddress
import os
import re
import socket
import ssl
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import urllib3
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import LocationValueError
from urllib3.util import create_urllib3_context

from .._errors import InputError
from .credentials import Credentials, load_credentials
from .kubeconfig import Audience

POOL_SIZE = 24
_HOST_AND_PORT = re.compile(r"\[(.*)\]:(.*)|([^:]*):([^:]*)")


class Connection:
    """The pool of connections to one server. `options` have had their environment variables merged in."""

    def __init__(self, options: Mapping[str, Any], show: Callable[[str], None] | None = None) -> None:
        """`show` gives the user the prompts of a credential plugin."""
        self.timeout: float = options.get("request_timeout") or 30
        self._options, self._audience = options, Audience(show, self.timeout)
        self._renewing = threading.Lock()
        self.credentials = load_credentials(options, self._audience)
        self.server = _address(self.credentials.host)
        address = urlsplit(self.server)
        self._is_secure, self._host = address.scheme == "https", address.hostname or ""
        self._port = address.port or (443 if self._is_secure else 80)
        self.namespace = self.credentials.namespace
        self.pool = self._pool(self.credentials)

    def headers(self, credentials: Credentials) -> urllib3.HTTPHeaderDict:
        """Return the headers that say who is calling, and whom they act as."""
        options, user = self._options, credentials.user
        headers = urllib3.HTTPHeaderDict({"User-Agent": "feastops.k8s"})
        if credentials.authorization:
            headers["Authorization"] = credentials.authorization
        # An option replaces the kubeconfig's whole identity: its groups belong to its own user.
        if options.get("impersonate_user"):
            user = {"as": options["impersonate_user"]}
        for header, value in (("Impersonate-User", user.get("as")), ("Impersonate-Uid", user.get("as-uid"))):
            if value:
                headers[header] = value
        for group in options.get("impersonate_groups") or user.get("as-groups") or ():
            headers.add("Impersonate-Group", group)
        for key, values in user.get("as-user-extra", {}).items():
            for value in values:
                headers.add(f"Impersonate-Extra-{quote(key, safe='')}", value)
        return headers

    def renew(self, refused: Credentials) -> bool:
        """Load the credentials again, and return whether they differ from those that the server has refused.

        A token can expire in the middle of a long wait.
        """
        with self._renewing:
            if self.credentials is refused and refused.renewable:
                newer = load_credentials(self._options, self._audience)
                # The kubeconfig's current context may have moved to another cluster, whose token this one must not get.
                if newer.host == refused.host:
                    if newer.client_cert != refused.client_cert:
                        self.pool = self._pool(newer)
                    self.credentials = newer
            return self.credentials != refused

    @contextlib.contextmanager
    def open_socket(self, timeout: float) -> Iterator[socket.socket]:
        """Open a socket to the server for the caller's sole use, with the pool's trust, certificate and proxy."""
        server, proxy = urllib3.util.parse_url(self.server), self.pool.proxy
        hop = proxy or server
        address = str(hop.host).strip("[]"), hop.port
        if self._is_secure:
            tls = {key: self.pool.connection_pool_kw[key] for key in ("ssl_context", "cert_reqs", "server_hostname")}
            line: HTTPConnection = HTTPSConnection(
                *address, timeout=timeout, proxy=proxy, proxy_config=getattr(self.pool, "proxy_config", None), **tls
            )
        elif hop.scheme == "https":
            raise InputError("proxy: an https proxy cannot tunnel to an http server; use the server's https address")
        else:
            line = HTTPConnection(*address, timeout=timeout)
        if isinstance(self.pool, urllib3.ProxyManager):
            line.set_tunnel(str(server.host), self._port, self.pool.proxy_headers, str(hop.scheme))
        with contextlib.closing(line):
            line.connect()
            yield line.sock

    def close(self) -> None:
        self.pool.clear()

    def _pool(self, credentials: Credentials) -> urllib3.PoolManager:
        arguments: dict[str, Any] = {"maxsize": POOL_SIZE, "retries": False}
        if self._is_secure:
            context = _client_context(credentials)
            arguments.update(
                ssl_context=context, cert_reqs=context.verify_mode, server_hostname=credentials.server_name
            )
        if not credentials.validate_certs:
            urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
        if not (proxy := self._proxy(credentials)):
            return urllib3.PoolManager(**arguments)
        if self._is_secure and proxy.lower().startswith("https:"):
            arguments["proxy_ssl_context"] = _trusting_context(credentials)
        try:
            parts = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
            given = {"proxy_basic_auth": unquote(parts.auth or ""), **(self._options.get("proxy_headers") or {})}
            headers = urllib3.make_headers(**{key: value for key, value in given.items() if value})
            return urllib3.ProxyManager(parts._replace(auth=None).url, proxy_headers=headers, **arguments)
        except ValueError:
            raise InputError("proxy: is not an http or https URL; give it as http://host:port") from None

    def _proxy(self, credentials: Credentials) -> str | None:
        """Return the proxy to use. As with kubectl, the environment's is never used for this machine itself."""
        proxy, no_proxy = self._options.get("proxy") or credentials.proxy, self._options.get("no_proxy") or ""
        if not proxy and not _is_loopback(self._host):
            proxy = _variable("https_proxy" if self._is_secure else "http_proxy")
            no_proxy = no_proxy or _variable("no_proxy")
        is_exempt = any(_covers(entry.strip(), self._host, self._port) for entry in no_proxy.lower().split(","))
        return str(proxy) if proxy and not is_exempt else None  # A kubeconfig may hold a value of any type.


def _address(host: str) -> str:
    """Return the server's URL without a user and password, so that it is fit to show."""
    try:
        parts = urllib3.util.parse_url(host if "://" in host else f"https://{host}")
    except LocationValueError:
        parts = None
    if not parts or not parts.host or parts.scheme not in ("http", "https"):
        raise InputError("host, or the kubeconfig's server: is not a URL; give it as https://host:port")
    return parts._replace(auth=None, query=None, fragment=None).url.rstrip("/")


def _variable(name: str) -> str:
    return os.environ.get(name.upper()) or os.environ.get(name, "")


def _covers(entry: str, host: str, port: int) -> bool:
    """Say whether an entry of NO_PROXY stands for that server, by the rules of Go and so of kubectl.

    Python's libraries have others: they miss `*.example.com`, an address with a port, and ranges of IPv6.
    """
    parts = _HOST_AND_PORT.fullmatch(entry)
    name, only_port = (parts[1] or parts[3] or "", parts[2] or parts[4]) if parts else (entry, "")
    if not name or (only_port and only_port != str(port)):
        return False
    if entry == "*":
        return True
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        # With a dot or `*.` before it, a domain stands only for those below it.
        return host.endswith(name.lstrip("*")) if name.startswith((".", "*.")) else f".{host}".endswith(f".{name}")
    try:
        return address in ipaddress.ip_network(name, strict=False)
    except ValueError:
        return False


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _trusting_context(credentials: Credentials) -> ssl.SSLContext:
    """Return a context that trusts the given authorities, or the system's if none is given."""
    context = create_urllib3_context(cert_reqs=ssl.CERT_REQUIRED if credentials.validate_certs else ssl.CERT_NONE)
    # Python 3.13 is stricter than kubectl, and would refuse the authorities of older EKS and GKE clusters.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if not credentials.validate_certs:
        return context
    if credentials.ca_cert is None:
        context.load_default_certs()
        return context
    try:
        # A bundle's comments may be in any encoding, and this argument takes ASCII alone.
        context.load_verify_locations(cadata=credentials.ca_cert.decode("ascii", errors="ignore"))
    except (ssl.SSLError, ValueError):
        raise InputError(
            "ca_cert, or the kubeconfig's certificate-authority: holds no certificate; give one in PEM format"
        ) from None
    return context


def _client_context(credentials: Credentials) -> ssl.SSLContext:
    """Return a trusting context that also presents the client certificate, if there is one."""
    context = _trusting_context(credentials)
    if credentials.client_cert is None:
        return context
    try:
        with (
            _nameless_file(credentials.client_cert) as certificate,
            _nameless_file(credentials.client_key or credentials.client_cert) as key,
        ):
            # With no password at all, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(certificate, key, password="")
    except ssl.SSLError:
        raise InputError(
            "client_cert and client_key, or those of the kubeconfig's user: are not a certificate and its key; "
            "give both in PEM format, with no passphrase"
        ) from None
    return context


@contextlib.contextmanager
def _nameless_file(content: bytes) -> Iterator[str]:
    """Yield a path to the content, as Python loads keys from files alone.

    The file is in no folder, so nothing is left behind however the process ends.
    """
    with tempfile.TemporaryFile() as file:
        file.write(content)
        file.seek(0)
        yield f"/dev/fd/{file.fileno()}"
