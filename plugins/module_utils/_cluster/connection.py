"""Kept connections to the API server, directly or through a proxy, and the headers that say who is calling."""

from __future__ import annotations

import ipaddress
import os
import shutil
import tempfile
import threading
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import urllib3
from requests.utils import should_bypass_proxies
from urllib3.exceptions import LocationValueError

from .._errors import InputError
from .credentials import Credentials, load_credentials

POOL_SIZE = 24


class Connection:
    """`options` have had their environment variables merged in. Close it: keys may lie in temporary files."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._options = options
        self._folder = tempfile.mkdtemp(prefix="feastops-")
        self._renewing = threading.Lock()
        try:
            self.credentials = load_credentials(options, self._folder)
            self.server = _address(self.credentials.host)
            self.pool = self._pool(self.credentials)
        except BaseException:
            shutil.rmtree(self._folder, ignore_errors=True)
            raise
        self.namespace = self.credentials.namespace

    def headers(self, credentials: Credentials) -> urllib3.HTTPHeaderDict:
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
        """Whether there are newer credentials than those. A token can expire in the middle of a long wait."""
        with self._renewing:
            if self.credentials is refused and refused.renewable:
                newer = load_credentials(self._options, self._folder)
                if newer.client_cert != refused.client_cert:
                    self.pool = self._pool(newer)
                self.credentials = newer
            return self.credentials != refused

    def close(self) -> None:
        self.pool.clear()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _pool(self, credentials: Credentials) -> urllib3.PoolManager:
        arguments: dict[str, Any] = {"maxsize": POOL_SIZE, "retries": False}
        if self.server.startswith("https:"):
            arguments |= {
                "cert_reqs": "CERT_REQUIRED" if credentials.validate_certs else "CERT_NONE",
                "ca_certs": credentials.ca_cert,
                "cert_file": credentials.client_cert,
                "key_file": credentials.client_key,
                "server_hostname": credentials.server_name,
            }
        if not credentials.validate_certs:
            urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
        if not (proxy := self._proxy(credentials)):
            return urllib3.PoolManager(**arguments)
        try:
            parts = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
            given = {"proxy_basic_auth": unquote(parts.auth or ""), **(self._options.get("proxy_headers") or {})}
            headers = urllib3.make_headers(**{key: value for key, value in given.items() if value})
            return urllib3.ProxyManager(parts._replace(auth=None).url, proxy_headers=headers, **arguments)
        except ValueError:
            raise InputError("proxy: is not an http or https URL; give it as http://host:port") from None

    def _proxy(self, credentials: Credentials) -> str | None:
        """As with kubectl, the environment's proxy is never used for this machine itself."""
        no_proxy = self._options.get("no_proxy")
        if named := self._options.get("proxy") or credentials.proxy:
            return None if no_proxy and self._bypasses(no_proxy) else str(named)
        parts = urlsplit(self.server)
        proxy = _variable(f"{parts.scheme}_proxy")
        if not proxy or _is_loopback(parts.hostname or "") or self._bypasses(no_proxy or _variable("no_proxy")):
            return None
        return proxy

    def _bypasses(self, no_proxy: str) -> bool:
        return no_proxy.strip() == "*" or bool(no_proxy and should_bypass_proxies(self.server, no_proxy))


def _address(host: str) -> str:
    """Without a user and password, so that it is fit to show."""
    try:
        parts = urllib3.util.parse_url(host if "://" in host else f"https://{host}")
    except LocationValueError:
        parts = None
    if not parts or not parts.host or parts.scheme not in ("http", "https"):
        raise InputError("host, or the kubeconfig's server: is not a URL; give it as https://host:port")
    return parts._replace(auth=None, query=None, fragment=None).url.rstrip("/")


def _variable(name: str) -> str:
    return os.environ.get(name.upper()) or os.environ.get(name, "")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
