"""Fingerprints of the input's Secrets, by which a later stage tells that it reads what the plan read.

A plan shows in Ansible's output at -v. So a fingerprint has a salt of its own, and is slow to test a guess against.
"""

from __future__ import annotations

import hashlib
import secrets

from .._data import Object, compact_json

_ROUNDS = 20_000


def fingerprint(secret: Object, salt: str = "") -> str:
    salt = salt or secrets.token_hex(16)
    key = hashlib.pbkdf2_hmac("sha256", compact_json(secret).encode(), salt.encode(), _ROUNDS)
    return f"{salt}:{key[:4].hex()}"


def matches(secret: Object, expected: str) -> bool:
    return fingerprint(secret, expected.partition(":")[0]) == expected
