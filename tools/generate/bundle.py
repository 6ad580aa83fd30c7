"""`python -m generate.bundle` writes the OLM bundle, and the Dockerfile of its image, into a folder."""

from __future__ import annotations

import argparse
import json
import re
from collections.abc import Iterator
from pathlib import Path

import yaml

from ansible_collections.feastops.k8s.plugins.module_utils._data import Object
from generate import olm

_HEADER = "# Written by `make bundle`; do not edit.\n"
_ANNOTATIONS = {
    f"operators.operatorframework.io.bundle.{key}.v1": value
    for key, value in {
        "mediatype": "registry+v1",
        "manifests": "manifests/",
        "metadata": "metadata/",
        "package": olm.PACKAGE,
        "channels": "stable",
        "channel.default": "stable",
    }.items()
}
_IMAGE = re.compile(r"[A-Za-z0-9][-\w.:/@]*", re.ASCII)


def files(image: str) -> Iterator[tuple[str, str]]:
    """Yield each file's path and text. The Dockerfile is outside bundle/, where OLM's tools expect only YAML."""
    for item in olm.objects(image):
        yield f"bundle/manifests/{item['metadata']['name']}.{item['kind'].lower()}.yaml", _text(item)
    yield "bundle/metadata/annotations.yaml", _text({"annotations": _ANNOTATIONS})
    labels = [f"LABEL {key}={value}" for key, value in _ANNOTATIONS.items()]
    copies = [f"COPY bundle/{folder} /{folder}/" for folder in ("manifests", "metadata")]
    yield "Dockerfile", _HEADER + "\n".join(["FROM scratch", *labels, *copies, ""])


def write(image: str, folder: Path) -> None:
    """Write the bundle, and delete the manifests of an earlier one, which may have had other names."""
    for path in folder.glob("bundle/manifests/*.yaml"):
        if path.read_text().startswith(_HEADER):
            path.unlink()
    for name, text in files(image):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def _text(document: Object) -> str:
    # JSON has no shared nodes, which YAML would write as anchors.
    return _HEADER + yaml.safe_dump(json.loads(json.dumps(document)), sort_keys=False, width=120)


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bundle", usage="%(prog)s IMAGE=... [BUNDLE_DIR=...]")
    parser.add_argument("--image", required=True)
    parser.add_argument("--directory", type=Path, required=True)
    arguments = parser.parse_args()
    if not _IMAGE.fullmatch(arguments.image):
        parser.error(
            f'IMAGE is "{arguments.image}"; name the operator\'s image, such as registry.example.com/{olm.PACKAGE}:TAG'
        )
    write(arguments.image, arguments.directory)
    print(f"The bundle is in {arguments.directory}; docs/operator.md says how to install it.")


if __name__ == "__main__":
    main()
