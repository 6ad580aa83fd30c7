"""Have the store's events reach its own lineage server.

The fault, in Feast 0.66 to 0.69: without an API key, events are sent with no token, and the server refuses them.
"""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from feast.permissions.client.kubernetes_auth_client_manager import KubernetesAuthClientManager
from openlineage.client.transport.http import TokenProvider

from . import Function
from .corrections import correction


class PodToken(TokenProvider):  # type: ignore[misc]
    """Reads the token for each event, as the kubelet renews it."""

    def get_bearer(self) -> str:
        return f"Bearer {_token_file().read_text().strip()}"


def _token_file() -> Path:
    return Path(KubernetesAuthClientManager(None).token_file_path)


@correction("feast.openlineage.config:OpenLineageConfig", "get_transport_config")
def sign(original: Function, config: Any) -> Any:
    settings = original(config)
    with suppress(FileNotFoundError):
        namespace = _token_file().with_name("namespace").read_text().strip()
        # The token goes to no other address.
        ours = rf"https?://feast-[-a-z0-9]+-lineage\.{namespace}\.svc\.cluster\.local(:\d+)?/?"
        if settings and re.fullmatch(ours, settings.get("url", "")):
            settings.setdefault("auth", {"type": f"{__name__}.{PodToken.__name__}"})
    return settings
