"""Fingerprints of the input's Secrets, by which a later stage tells that it reads what the plan read.

A plan shows in Ansible's output at -v. So a fingerprint has a salt of its own, and is slow to test a guess against.
"""

from __future__ import annotations

import hashlib
import secrets

from .._data import Object, compact_json


def fingerprint(secret: Object, salt: str = "") -> str:
    salt = salt or secrets.token_hex(16)
    content = compact_json(secret.get("data")).encode()
    return f"{salt}:{hashlib.scrypt(content, salt=salt.encode(), n=2**11, r=8, p=1, dklen=4).hex()}"


def matches(secret: Object, expected: str) -> bool:
    return fingerprint(secret, expected.partition(":")[0]) == expected
