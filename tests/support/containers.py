"""Runs a pod's containers as processes of this machine, with a Feast under `.cache` in place of the image.

Each volume is a folder. Mounting takes root, so its path replaces the mount's path in the command and the variables.
"""

import base64
import os
import re
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

from lab.node import type_checks
from tests.support.paths import ROOT

_GRACE = 10


class MissingError(Exception):
    """The pod refers to a Secret, a ConfigMap or a key that does not exist."""


class Containers:
    """Reads all that a pod refers to, as a kubelet does before it starts the first container."""

    def __init__(self, space, spec):
        self._space, self._volumes = space, {it["name"]: it for it in spec.get("volumes", ())}
        self._files = {name: self._files_of(volume) for name, volume in self._volumes.items()}
        self._variables = {
            it["name"]: self._variables_of(it) for it in (*spec.get("initContainers", ()), *spec["containers"])
        }

    @contextmanager
    def started(self, container, folder, log):
        """Yield the container's process, which writes to the file `log`. It is killed if it outlasts the block."""
        places = {it["mountPath"]: self._lay_out(it, folder) for it in container.get("volumeMounts", ())}
        variables = self._variables[container["name"]]
        command = [_expanded(word, variables) for word in (*container["command"], *container.get("args", ()))]
        feast = ROOT / ".cache" / ("feast-previous" if container["image"].endswith(":0.66.0") else "feast") / "bin"
        of_image = {"PATH": f"{feast}{os.pathsep}{os.defpath}", "HOME": str(folder), **type_checks.variables()}
        directory = Path(_moved(container.get("workingDir", str(folder)), places))
        directory.mkdir(parents=True, exist_ok=True)
        with log.open("wb") as output:
            process = subprocess.Popen(
                [_moved(word, places) for word in command],
                env=of_image | {name: _moved(value, places) for name, value in variables.items()},
                cwd=directory,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            yield process
        finally:
            if process.poll() is None:
                _stop(process)

    def _lay_out(self, mount, folder):
        """Return the folder of a mount. That of an NFS volume is its path on this machine, so pods can share it."""
        volume = self._volumes[mount["name"]]
        place = Path(volume["nfs"]["path"]) if "nfs" in volume else folder / mount["name"]
        place.mkdir(parents=True, exist_ok=True)
        for name, content in self._files[mount["name"]].items():
            (place / name).parent.mkdir(parents=True, exist_ok=True)
            (place / name).write_bytes(content)
        return place / mount.get("subPath", "")

    def _files_of(self, volume):
        if source := volume.get("configMap"):
            data = self._data("ConfigMap", source)
        elif source := volume.get("secret"):
            data = self._data("Secret", {**source, "name": source["secretName"]})
        else:
            return {}
        return {it["path"]: _value(data, it["key"], source) for it in source["items"]} if "items" in source else data

    def _variables_of(self, container):
        found = {}
        for source in container.get("envFrom", ()):
            for kind, key in (("Secret", "secretRef"), ("ConfigMap", "configMapRef")):
                data = self._data(kind, source[key]) if key in source else {}
                found |= {source.get("prefix", "") + name: value.decode() for name, value in data.items()}
        for variable in container.get("env", ()):
            found[variable["name"]] = _expanded(variable.get("value", ""), found)
            for kind, key in (("Secret", "secretKeyRef"), ("ConfigMap", "configMapKeyRef")):
                if source := variable.get("valueFrom", {}).get(key):
                    found[variable["name"]] = _value(self._data(kind, source), source["key"], source).decode()
        return found

    def _data(self, kind, source):
        item = self._space.get(kind, source["name"])
        if not item and not source.get("optional"):
            raise MissingError(f'{kind.lower()} "{source["name"]}" not found')
        text, encoded = ("", "data") if kind == "Secret" else ("data", "binaryData")
        data = {key: value.encode() for key, value in (item or {}).get(text, {}).items()}
        return data | {key: base64.b64decode(value) for key, value in (item or {}).get(encoded, {}).items()}


def _stop(process):
    """The launcher gives Feast a process group of its own, and passes only SIGTERM on to it."""
    for request in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, request)
            process.wait(_GRACE)
            return


def _value(data, key, source):
    if key not in data and not source.get("optional"):
        raise MissingError(f"couldn't find key {key}")
    return data.get(key, b"")


def _expanded(text, variables):
    """Replace $(NAME) with a variable's value, and $$ with one dollar sign, as a kubelet does."""
    return re.sub(r"\$\$|\$\((\w+)\)", lambda it: variables.get(it[1], it[0]) if it[1] else "$", text)


def _moved(text, places):
    """Replace each mount's path in the text with that of its folder."""
    paths = "|".join(map(re.escape, sorted(places, key=len, reverse=True)))
    return re.sub(rf"(?<![\w/.-])({paths})(?![\w.-])", lambda it: str(places[it[1]]), text) if places else text
