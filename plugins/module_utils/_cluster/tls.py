"""Builds the one TLS context that all connections to a server share."""

from __future__ import annotations

import contextlib
import ssl
import tempfile
from collections.abc import Iterator

from urllib3.util import create_urllib3_context

from .._errors import InputError
from .credentials import Credentials


def trusting_context(credentials: Credentials) -> ssl.SSLContext:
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


def client_context(credentials: Credentials) -> ssl.SSLContext:
    """Return a trusting context that also presents the client certificate, if there is one."""
    context = trusting_context(credentials)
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
