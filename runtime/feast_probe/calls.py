"""Make one gRPC call, and mind the memory that the probe takes from the server beside it."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

_TOKEN = Path("/var/run/secrets/kubernetes.io/serviceaccount/token")
_AS_HTTP = {"PERMISSION_DENIED": 403, "UNAUTHENTICATED": 401}
# The files of the limit and of the use, in cgroups v2 and v1.
_MEMORY = (("memory.max", "memory.current"), ("memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes"))


class SkippedError(Exception):
    """Why something is not tried. That says nothing against the store."""


def as_pod() -> dict[str, str]:
    """Return the header with which the pod's service account asks, if the pod has its token."""
    return {"authorization": f"Bearer {_TOKEN.read_text().strip()}"} if _TOKEN.exists() else {}


def grpc_call(
    address: str, tls: dict[str, Any] | None, path: str, message: bytes, headers: dict[str, str], timeout: float
) -> tuple[int, bytes]:
    """Return 200 and the answer's first message; or the HTTP status that is nearest to the error, and its text.

    `tls` has the arguments of `grpc.ssl_channel_credentials`, and may have the `name` that the certificate is for.
    """
    try:
        import grpc
    except ImportError:
        raise SkippedError("the image's python3 cannot import grpcio") from None
    options: dict[str, Any] = {"grpc.max_receive_message_length": -1, "grpc.enable_http_proxy": 0}
    if tls is None:
        channel = grpc.insecure_channel(address, list(options.items()))
    else:
        files = dict(tls)
        if name := files.pop("name", None):
            options["grpc.ssl_target_name_override"] = name
        channel = grpc.secure_channel(address, grpc.ssl_channel_credentials(**files), list(options.items()))
    with channel:
        try:
            return 200, next(channel.unary_stream(path)(message, timeout, list(headers.items())), b"")
        except grpc.RpcError as error:
            if error.code().name in ("UNAVAILABLE", "DEADLINE_EXCEEDED"):
                raise ConnectionError(error.details()) from None
            return _AS_HTTP.get(error.code().name, 500), (error.details() or "").encode()


def need_memory(mebibytes: int, what: str) -> None:
    """Skip what could get the server killed. Callers ask for about twice what they take."""
    if (spare := spare_mebibytes()) < mebibytes:
        lack = f"{what} may take {mebibytes} MiB, and the server has {max(spare, 0):.0f} MiB to spare"
        raise SkippedError(f"{lack}; raise its resources.limits.memory")


def spare_mebibytes(cgroup: Path = Path("/sys/fs/cgroup")) -> float:
    """Return what is free, together with the cache of files, which the kernel gives up when it must."""
    for limit, used in ((cgroup / first, cgroup / second) for first, second in _MEMORY):
        if limit.exists() and (most := limit.read_text().strip()) != "max":
            counts = dict(line.split() for line in limit.with_name("memory.stat").read_text().splitlines())
            cache = int(counts["active_file"]) + int(counts["inactive_file"])
            return (int(most) - int(used.read_text()) + cache) / 2**20
    return math.inf
