"""Install what `extensions.python.requirements` asks for and the image lacks, with the image's uv.

It runs in an init container. It works out which packages to add, locks them with their hashes, and installs that lock
into a volume. A release hands the lock to all later pods, which only install it.
"""

from __future__ import annotations

import base64
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from importlib.metadata import distributions
from pathlib import Path

import feast_packed  # noqa: F401  # pylint: disable=unused-import
from feast_runtime import PACKAGES, TERMINATION_LOG

MARK = "feast-packages: "
MAX_LOCK = 120_000
"""In characters, once packed. A variable carries it, and Linux allows one 128 KiB."""

_LOCK = "FEAST_RUNTIME_LOCK"
"""Only a released store has this variable."""

_SETTING = "spec.extensions.python"
_OWN_IMAGE = "build an image that has it, and set spec.extensions.image"
# uv ignores pip's settings, and would look for a team's private packages in the public index.
_AS_IN_PIP = {
    "PIP_INDEX_URL": "UV_INDEX_URL",
    "PIP_EXTRA_INDEX_URL": "UV_EXTRA_INDEX_URL",
    "PIP_FIND_LINKS": "UV_FIND_LINKS",
    "PIP_TRUSTED_HOST": "UV_INSECURE_HOST",
    "PIP_CERT": "SSL_CERT_FILE",
}
_NO_SOLUTION = 1
_INCLUDE = re.compile(r"(?:-r|-c|--requirement|--constraint)[\s=]*(\S.*)")
_PIN = re.compile(r"(?:^|[\"'])([A-Za-z0-9][\w.-]*)\s*(?:\[[^]]*\])?\s*===?\s*([\w.!+-]+)(?![\w.*])", re.MULTILINE)
_ADDITION = re.compile(r"^ \+ ([\w.-]+)(?:==(\S+)| @ (\S+))", re.MULTILINE)
_UNHASHED = re.compile(r"^\S+==\S+$", re.MULTILINE)
_FIXES_FILES = re.compile(r"--hash|^(-f|--find-links)[\s=]*(?![\s=/]|\w+://)")
"""A line with a hash, or with a folder of the repository, whose files a release's commit fixes."""
_CREDENTIAL = re.compile(r"://(?![^/\s]*\$\{)[^/\s]+@")
_INDEX_OPTION = re.compile(r"-i|-f|--(extra-)?index-url|--no-index|--find-links")
_INDEX_SETTING = re.compile(r"^\s*(\[\[(tool\.uv\.)?index]]|[\w.-]*(index|index-url|find-links)\s*=)", re.MULTILINE)
"""In uv's own settings, which it reads from TOML files in the working folder or above."""
_NAMING_THE_INDEX = ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL")
_WHEEL = re.compile(r"""\w+://[^\s"';]*/([^/\s"';?#]+\.whl)[^\s"';]*""")
_NO_PACKAGE = re.compile(r"^(-|\s*#).*\n", re.MULTILINE)
"""An option or a comment. A repository's settings can have uv write the addresses of the indexes in these."""
_ADDRESS = re.compile(r"(?<=://)(?:[^/\s]*@)?([^/?\s`)]+)[^\s`)]*")


class InstallError(Exception):
    """Says what has gone wrong, and what to do about it."""


@dataclass(frozen=True)
class Lock:
    """A lock is no Secret, and any part of an address may be a token. So it repeats none of the repository's."""

    made_from: str = ""
    """A digest of the requirements and of the image's packages. While that stays, so does the lock."""
    text: str = ""
    """The packages to add, as a file of requirements with hashes."""
    has_known_index: bool = False
    """Whether the repository names no index, so that a Job with no checkout would ask the same one."""

    @classmethod
    def unpacked(cls, packed: str) -> Lock:
        return cls(*json.loads(zlib.decompress(base64.b64decode(packed)))) if packed else cls()

    def packed(self) -> str:
        return base64.b64encode(zlib.compress(json.dumps(astuple(self)).encode(), 9)).decode()


class Installer:
    def __init__(self, folder: Path, scratch: Path) -> None:
        self._folder, self._scratch = folder, scratch
        # Of two copies of a package, Python imports the first.
        found = reversed([it for it in distributions() if it.metadata["Name"]])
        self._image = {_plain(it.metadata["Name"]): it.version for it in found}

    def run(self, requirements: str | list[str], *, has_repository: bool) -> None:
        is_listed, earlier = isinstance(requirements, list), Lock.unpacked(os.getenv(_LOCK, ""))
        file = self._write("listed", *requirements) if is_listed else Path(str(requirements)).resolve()
        if not (has_repository or earlier.has_known_index or _is_index_given(requirements)):
            raise InstallError(
                f"{_SETTING}.requirements: were not installed, as this Job has no checkout of the repository, and "
                f"that may name an index; name the index in {_SETTING}.envFrom, with UV_INDEX_URL"
            )
        if not (is_listed or has_repository):
            # Without the repository, only a hash tells a package from a stranger's of the same name.
            self._install(earlier.text, hashes="--require-hashes")
            return
        if not file.is_file():
            raise InstallError(
                f"{_SETTING}.requirements: the repository has no file {os.path.relpath(file)}; "
                "give its path from the folder of the features"
            )
        lines = list(_lines(file, set()))
        made_from = hashlib.sha256(json.dumps([lines, sorted(self._image.items())]).encode()).hexdigest()
        text = earlier.text if earlier.made_from == made_from else self._locked(file, earlier)
        stand_ins = {it[0]: f"./address-{index}/{it[1]}" for index, it in enumerate(_WHEEL.finditer("\n".join(lines)))}
        text = _WHEEL.sub(lambda it: stand_ins.get(it[0], it[0]), _NO_PACKAGE.sub("", text))
        lock = Lock(made_from, text, not _names_index(file, [] if is_listed else lines))
        _check(lock, lines)
        for address, stand_in in stand_ins.items():
            text = text.replace(stand_in, address)
        self._install(text, file)
        added, before = _pins(lock.text), _pins(earlier.text)
        changes = [f"{name} {version}" for name, version in added.items() if before.get(name) != version]
        changes += (f"no {name}" for name in before if name not in added)
        (self._folder / "lock.json").write_text(json.dumps({"lock": lock.packed(), "changes": changes}))
        print(f"{MARK}added {', '.join(map(' '.join, added.items())) or 'nothing that an index has'}")
        loose = added.keys() - _pins("\n".join(lines)).keys()
        if loose and not earlier.made_from and TERMINATION_LOG.exists():
            TERMINATION_LOG.write_text(MARK + ", ".join(f"{name}=={added[name]}" for name in sorted(loose)))

    def _locked(self, file: Path, earlier: Lock) -> str:
        """Return the lock's text for a file of requirements. It is empty if the image meets them all."""
        if not (additions := self._additions(file, _pins(earlier.text))):
            return ""
        lock = self._write("lock", earlier.text)
        options = [*self._only_additions(), "--generate-hashes", "--no-header", "--no-annotate"]
        _checked(self._uv("compile", *options, f"--output-file={lock}", file, self._write("additions", *additions)))
        if strays := ", ".join(sorted(_pins(text := lock.read_text()).keys() & set(additions))):
            raise InstallError(
                f"{_SETTING}.requirements: a wheel requires {strays} by an address, and the index may have a "
                "stranger's package of that name; write that address in the requirements too"
            )
        return text

    def _additions(self, file: Path, kept: dict[str, str]) -> list[str]:
        """Return what has to be added to the image. Packages keep the versions that they had, unless those conflict."""
        limits = self._write("limits", *map("==".join, (kept | self._image).items()))
        found = self._uv("install", "--dry-run", "--break-system-packages", "-r", file, "-c", limits)
        if found.returncode == _NO_SOLUTION:
            if blamed := _named_in(found.stderr, kept):
                return self._additions(file, {name: it for name, it in kept.items() if name not in blamed})
            raise InstallError(self._conflict(found.stderr, _pins("\n".join(_lines(file, set())))))
        additions = []
        for name, version, url in _ADDITION.findall(_checked(found)):
            if name in self._image and url:
                raise InstallError(f"{_SETTING}.requirements: would replace the image's {name}; {_OWN_IMAGE}")
            if url and not url.partition("#")[0].endswith(".whl"):
                raise InstallError(
                    f"{_SETTING}.requirements: {name} is no wheel, and only wheels are installed; if it is a folder of "
                    f"the repository, list that in {_SETTING}.paths; or else {_OWN_IMAGE}"
                )
            additions += [] if name in self._image else [f"{name}=={version}" if version else name]
        return additions

    def _conflict(self, explanation: str, pins: dict[str, str]) -> str:
        """Say why the requirements cannot be met. uv names only the first conflict, and not that the image is in it."""
        pinned = [name for name, version in pins.items() if self._image.get(name, version) != version]
        fixed = sorted({*_named_in(explanation, self._image), *pinned})
        if "feast" in pinned or re.search(r"you require feast\S*[=<>~]\S+ and feast\S*==", explanation):
            remedy = (
                f"they ask for another Feast than the image's {self._image['feast']}; take feast out of them, or "
                "allow that version; or else set spec.extensions.image to an image of the one that you need"
            )
        elif fixed:
            versions = ", ".join(f"{name} {self._image[name]}" for name in fixed)
            remedy = f"the image has {versions}, and its packages are never replaced; allow those, or {_OWN_IMAGE}"
        else:
            remedy = f"check the names, and the index in {_SETTING}.envFrom; for a package with no wheel, {_OWN_IMAGE}"
        return f"{_shown(explanation)}\n{_SETTING}.requirements cannot be met: {remedy}"

    def _install(self, text: str, *files: Path, hashes: str = "--verify-hashes") -> None:
        """Install a lock's text. Its requirements may name an index, or hashes, which win as they are read last."""
        site = self._folder / "site"
        shutil.rmtree(site, ignore_errors=True)  # A pod that starts again keeps its volumes.
        if text:
            wanted = [f"--requirement={it}" for it in (self._write("lock", text), *files)]
            _checked(self._uv("install", *self._only_additions(), hashes, f"--target={site}", *wanted))

    def _only_additions(self) -> list[str]:
        """Return the options that leave out the image's packages, so that the index need not have them."""
        absent = self._write("absent", *(f"{name}; sys_platform == 'none'" for name in self._image))
        return ["--no-deps", f"--override={absent}"]

    def _uv(self, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        """Run `uv pip` so that it writes only to our volume, which works with a read-only root and as any user."""
        if not (uv := shutil.which("uv")):
            raise InstallError(f"{_SETTING}.requirements: needs uv, which the image lacks; add it to the image")
        of_pip = {ours: os.environ[theirs] for theirs, ours in _AS_IN_PIP.items() if theirs in os.environ}
        places = dict.fromkeys(("HOME", "TMPDIR"), str(self._scratch)) | {"UV_CACHE_DIR": str(self._scratch / "cache")}
        return subprocess.run(
            [uv, "pip", *arguments, f"--python={sys.executable}", "--only-binary=:all:", "--color=never"],
            env={**of_pip, **os.environ, **places, "UV_NO_WRAP": "1"},
            capture_output=True,
            text=True,
            check=False,
        )

    def _write(self, name: str, *lines: str) -> Path:
        file = self._scratch / f"{name}.txt"
        file.write_text("\n".join(lines))
        return file


def _lines(file: Path, seen: set[Path]) -> Iterator[str]:
    """Yield the lines of a file of requirements without comments, and with those of the files that it includes."""
    seen.add(file)
    for written in file.read_text(json.detect_encoding(file.read_bytes()), "replace").splitlines():
        line = re.sub(r"(^|\s)#.*", "", written).strip()
        if not (included := _INCLUDE.fullmatch(line)) or not (other := (file.parent / included[1]).resolve()).is_file():
            yield from filter(None, [line])
        elif other not in seen:
            yield from _lines(other, seen)


def _check(lock: Lock, lines: list[str]) -> None:
    if _CREDENTIAL.search(lock.text):  # Such as one in a file that is included by its address.
        raise InstallError(
            f"{_SETTING}.requirements: a wheel's address holds a credential, which would be in every pod's spec; "
            f"write ${{NAME}} in its place, and set that variable in {_SETTING}.envFrom"
        )
    if len(lock.packed()) > MAX_LOCK:
        raise InstallError(f"{_SETTING}.requirements: has too many files to lock; {_OWN_IMAGE}")
    unhashed = _UNHASHED.findall(lock.text)
    if unhashed and _LOCK in os.environ and not any(map(_FIXES_FILES.search, lines)):
        raise InstallError(
            f"{_SETTING}.requirements: the index gives no hashes for {', '.join(unhashed)}, so a release cannot "
            "lock those files; name each by its wheel's address, or write the requirements with --hash"
        )


def _is_index_given(requirements: str | list[str]) -> bool:
    """Say whether the store itself names the index, in its variables or in its list of requirements."""
    listed = requirements if isinstance(requirements, list) else []
    return any(map(os.getenv, _NAMING_THE_INDEX)) or any(
        it.startswith(("-i", "--index-url", "--no-index")) for it in listed
    )


def _names_index(file: Path, lines: list[str]) -> bool:
    """Say whether the repository may name an index: in uv's settings, in those lines, or in a file at an address."""
    settings = [it / name for it in (Path.cwd(), *Path.cwd().parents) for name in ("pyproject.toml", "uv.toml")]
    texts = (it.read_text(errors="replace") for it in (file, *settings) if it.suffix == ".toml" and it.is_file())
    has_option = file.suffix != ".toml" and any(_INDEX_OPTION.match(it) or _INCLUDE.match(it) for it in lines)
    return has_option or any(map(_INDEX_SETTING.search, texts))


def _pins(text: str) -> dict[str, str]:
    return {_plain(name): version for name, version in _PIN.findall(text)}


def _plain(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _named_in(explanation: str, versions: dict[str, str]) -> list[str]:
    """Return the packages whose versions uv's explanation of a conflict has."""
    found = re.findall(r"([\w.-]+)(?:\[[^]]*\]|\{[^}]*\})?==([\w.!+-]*\w)", explanation)
    return sorted({name for name, version in found if versions.get(name) == version})


def _checked(result: subprocess.CompletedProcess[str]) -> str:
    if result.returncode:
        raise InstallError(
            f"{_shown(result.stderr)}\n{_SETTING}.requirements could not be installed: check them, that "
            f"pods can reach the package index, and its settings in {_SETTING}.envFrom"
        )
    return result.stderr


def _shown(output: str) -> str:
    """Return uv's output without its greeting, and with only the host of each address, as a status may quote it."""
    lines = (line for line in output.splitlines() if line and not line.startswith("Using "))
    return _ADDRESS.sub(r"\1/...", "\n".join(lines))


def main() -> int:
    """Install. Work that needs no repository gets the packages if it can, as one may be the registry's driver."""
    has_repository, folder = "--no-repository" not in sys.argv, Path(os.environ[PACKAGES])
    try:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            requirements = json.loads(os.environ["FEAST_RUNTIME_REQUIREMENTS"])
            Installer(folder, Path(scratch)).run(requirements, has_repository=has_repository)
    except InstallError as error:
        print(f"{MARK}{error}", file=sys.stderr)
        return int(has_repository)
    return 0


if __name__ == "__main__":
    sys.exit(main())
