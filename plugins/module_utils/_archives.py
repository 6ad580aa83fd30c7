"""The zip file of a folder of features. A ConfigMap holds it, in base64."""

from __future__ import annotations

import base64
import io
import zipfile
import zlib
from functools import lru_cache


def zipped(files: dict[str, bytes]) -> bytes:
    """Return an archive of the files, with no times or modes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def checksums(archive: str) -> dict[str, tuple[int, int]]:
    """Return the size and the checksum of each file."""
    with _opened(archive) as opened:
        return {it.filename: (it.file_size, it.CRC) for it in opened.infolist()}


@lru_cache(maxsize=4)
def has_same_files(ours: str, found: str) -> bool:
    """Say whether two archives unpack alike. Their bytes depend on the zlib of the machine that made them."""
    try:
        with _opened(ours) as first, _opened(found) as second:
            # A tenant can write what is found, so no more of it is unpacked than ours has.
            return _outline(first) == _outline(second) and all(
                first.read(it) == second.open(it.filename).read(it.file_size + 1) for it in first.infolist()
            )
    except (ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error):
        return False


def _outline(archive: zipfile.ZipFile) -> list[tuple[str, int]]:
    return [(it.filename, it.compress_type) for it in archive.infolist()]


def _opened(archive: str) -> zipfile.ZipFile:
    return zipfile.ZipFile(io.BytesIO(base64.b64decode(archive)))
