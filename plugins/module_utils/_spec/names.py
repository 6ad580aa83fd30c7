"""Kubernetes' limits on names."""

from __future__ import annotations

import re

DNS_LABEL = re.compile("[a-z0-9]([-a-z0-9]*[a-z0-9])?")
MAX_LABEL = 63
MAX_CRON_JOB_NAME = 52

NOT_A_NAME = "cannot be the name of a Kubernetes object; write the name alone, with no / or %, and not . or .."


def fits_in_url(name: str) -> bool:
    """Say whether a name stays one step of a request's path. No object has any other, and the server decodes %2F."""
    return name not in (".", "..") and "/" not in name and "%" not in name
