"""Names, numbers, booleans and quantities, as Kubernetes takes them.

Numbers and booleans may arrive as text, from `-e key=value`, a survey or a template. Quantities get the form that the
API server stores, so that `0.5` and `500m` are no difference.
"""

from __future__ import annotations

import functools
import math
import re
from fractions import Fraction
from typing import Any

DNS_LABEL = re.compile("[a-z0-9]([-a-z0-9]*[a-z0-9])?")
DNS_NAME = re.compile(rf"{DNS_LABEL.pattern}(\.{DNS_LABEL.pattern})*")
LABEL_VALUE = re.compile(r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?", re.ASCII)
MAX_LABEL = 63
MAX_CRON_JOB_NAME = 52

NOT_A_NAME = "cannot be the name of a Kubernetes object; write the name alone, with no / or %, and not . or .."


def is_dns_label(name: str, limit: int = MAX_LABEL) -> bool:
    return len(name) <= limit and DNS_LABEL.fullmatch(name) is not None


def fits_in_url(name: str) -> bool:
    """Say whether a name stays one step of a request's path. No object has any other, and the server decodes %2F."""
    return name not in (".", "..") and "/" not in name and "%" not in name


INT32 = range(-(2**31), 2**31)
INT64 = range(-(2**63), 2**63)

_WORDS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def to_bool(value: Any) -> bool:
    if isinstance(value, bool):
        return value
    if isinstance(value, str) and value.strip().lower() in _WORDS:
        return _WORDS[value.strip().lower()]
    raise ValueError(f"is {kind_of(value)}; write true or false")


def to_int(value: Any, bounds: range = INT64) -> int:
    if isinstance(value, str) and re.fullmatch("0o?[0-7]{1,22}", value.strip()):
        value = int(value.strip(), 8)  # A file mode, read as it would be without its quotes.
    elif (isinstance(value, str) and re.fullmatch("[-+]?(0|[1-9][0-9]{0,30})", value.strip())) or (
        isinstance(value, float) and value.is_integer()
    ):
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, int):
        raise ValueError(f"is {kind_of(value)}; write a whole number")
    if value not in bounds:
        raise ValueError(f"is out of range; write a number from {bounds.start} to {bounds.stop - 1}")
    return value


def to_text(value: Any) -> str:
    """Return a value that must be text, or raise `ValueError`.

    Numbers are refused, not converted: by now `0123` and `1.10` have lost their spelling.
    """
    if isinstance(value, str):
        return value
    remedy = "put it in quotes" if isinstance(value, bool | int | float) else "write it as text"
    raise ValueError(f"is {kind_of(value)}, and must be text; {remedy}")


def to_int_or_text(value: Any) -> int | str:
    if isinstance(value, str) and not value.strip().isdecimal():
        return value
    try:
        return to_int(value, INT32)
    except ValueError:
        raise ValueError(f"is {kind_of(value)}; write a whole number, or a percentage such as 25%") from None


_SECONDS = {"y": 31_536_000, "w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}


def duration(text: str) -> int | None:
    """Return the seconds of a text such as `1h30m`, or None if it is no duration."""
    return prometheus_duration(text) if re.fullmatch("([0-9]{1,5}[dhms]){1,4}", text) else None


def prometheus_duration(text: str) -> int | None:
    """Return the seconds, rounded up, of a text that may also have the units `y`, `w` and `ms`, or else None."""
    part = "([0-9]{1,9})(ms|[ywdhms])"
    if not re.fullmatch(f"({part})+", text):
        return None
    return math.ceil(sum(int(number) * _SECONDS[unit] for number, unit in re.findall(part, text)))


_KINDS = {bool: "a boolean", int: "a number", float: "a decimal number", str: "text", list: "a list", dict: "a mapping"}


def kind_of(value: Any) -> str:
    """Return the value's type in words. Messages never show the value itself: it may be a misplaced password."""
    return next((name for type_, name in _KINDS.items() if isinstance(value, type_)), "empty")


_BINARY = ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")
_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_QUANTITY = re.compile(
    r"(?P<sign>[-+]?)(?=\.?[0-9])(?P<whole>[0-9]{0,30})(\.(?P<decimals>[0-9]{0,30}))?"
    r"(?P<suffix>[KMGTPE]i|[eE](?P<exponent>[-+]?[0-9]{1,2})|[numkMGTPE]?)"
)
_NANO = -9
_INT64_DIGITS = 18


def canonical_quantity(value: Any) -> str:
    """Return a quantity as the server would store it, or raise ValueError with the remedy."""
    if isinstance(value, float):
        if not value.is_integer():
            raise ValueError('is a decimal number, which the CRD refuses; put it in quotes, as "0.5", or write 500m')
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, int | str):
        raise ValueError(f"is {kind_of(value)}; write a quantity such as 500m, 2 or 1Gi")
    return _canonical_text(str(value))


@functools.lru_cache(maxsize=256)  # Fractions are slow, and a fleet uses the same few quantities.
def _canonical_text(text: str) -> str:
    match = _QUANTITY.fullmatch(text)
    if not match:
        raise ValueError("is not a quantity; write one such as 500m, 2, 512Mi or 1Gi (no B, and no space)")
    decimals, suffix = match["decimals"] or "", match["suffix"]
    digits = (match["whole"].lstrip("0") or "0") + decimals
    amount = Fraction(int(digits), 10 ** len(decimals))
    sign = "-" if match["sign"] == "-" and amount else ""
    if suffix.endswith("i"):
        return sign + _binary(min(amount * 1024 ** _BINARY.index(suffix), Fraction(2**63 - 1)))
    exponent = int(match["exponent"]) if match["exponent"] else _DECIMAL[suffix]
    if _kept_as_written(digits, exponent - len(decimals)):
        return match[0]
    return sign + _decimal(amount * Fraction(10) ** exponent, scientific=bool(match["exponent"]))


def magnitude(quantity: str) -> float:
    """Return the number that a valid quantity stands for."""
    number, suffix = re.findall(r"(.*?)([KMGTPE]i|[numkMGTPE]?)$", quantity)[0]
    return float(number) * float(1024 ** _BINARY.index(suffix) if suffix.endswith("i") else 10 ** _DECIMAL[suffix])


def _kept_as_written(digits: str, scale: int) -> bool:
    """Say whether Kubernetes would store a quantity as it is spelt.

    Kubernetes' parser takes these for canonical, `1.234` among them, and returns them untouched.
    """
    tidy = not digits.startswith("0") and not digits.endswith("000")
    return tidy and scale % 3 == 0 and scale >= _NANO and len(digits) <= _INT64_DIGITS


def _binary(amount: Fraction) -> str:
    if amount < 1024 or amount.denominator != 1:
        return _decimal(amount, scientific=False)
    number, power = amount.numerator, 0
    while number % 1024 == 0:
        number, power = number // 1024, power + 1
    return f"{number}{_BINARY[power]}"


def _decimal(amount: Fraction, *, scientific: bool) -> str:
    if not amount:
        return "0"
    number, exponent = math.ceil(amount * 10**-_NANO), _NANO
    while number % 1000 == 0 and (scientific or exponent < _DECIMAL["E"]):
        number, exponent = number // 1000, exponent + 3
    if scientific:
        return f"{number}e{exponent}" if exponent else str(number)
    return f"{number}{next(suffix for suffix, power in _DECIMAL.items() if power == exponent)}"
