"""Folders on the controller, and what is packed of them."""

import base64
import io
import os
import subprocess
import zipfile

from tests.support.manifests import store
from tests.support.modules import call, render


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def git(folder, *words):
    who = ["-c", "user.name=Tester", "-c", "user.email=tester@example.com", "-c", "protocol.file.allow=always"]
    return os.fsdecode(subprocess.run(["git", *who, *words], cwd=folder, check=True, capture_output=True).stdout)


def config_map(folder, manifest=None):
    return next(it for name, it in render(manifest or store(), repository=folder).items() if "-repository-" in name)


def unzipped(item):
    with zipfile.ZipFile(io.BytesIO(base64.b64decode(item["binaryData"]["repository.zip"]))) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def packed(folder, manifest=None):
    return unzipped(config_map(folder, manifest))


def notes(folder, manifest=None, **options):
    """What rendering says of the folder, with the name of the store left out."""
    result = call("featurestore_render", definition=[manifest or store()], repository=folder, **options)
    return [note.partition("): ")[2].removeprefix("left out of the folder: ") for note in result.get("notes", ())]
