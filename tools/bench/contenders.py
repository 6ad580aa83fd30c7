"""The fleet, and the command with which each tool deploys it."""

from __future__ import annotations

import functools
import json
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ansible_collections.feastops.k8s.plugins.module_utils._ansible.modules import FEATURESTORE_RENDER
from ansible_collections.feastops.k8s.plugins.module_utils._ansible.task import Module, Task
from ansible_collections.feastops.k8s.plugins.module_utils._data import dig, to_base64
from lab.cache import CHECKOUT
from lab.control_plane import Cluster
from lab.errors import LabError

Object = dict[str, Any]

ROLE, KUBECTL, CORE = "the role", "kubectl, our objects", "kubernetes.core"
BASELINE = "kubectl, the Go operator's objects"
# Others would make pods, and take the processor from what is being measured.
CONTROLLERS = "serviceaccount-controller,garbage-collector-controller"
_CASE = CHECKOUT / "tests" / "cases" / "stores" / "own-all-servers.yaml"
_RECORDING = CHECKOUT / "tests" / "cases" / "recorded" / "plain" / "own-all-servers.yaml"
_PER_NAMESPACE = 10


@dataclass(frozen=True)
class Contender:
    name: str
    prefix: str
    """Of its namespaces."""
    most_stores: int | None
    """Above this it takes minutes, and runs only on request."""
    command: Callable[[Cluster, list[Object]], list[str]]


def fleet(prefix: str, size: int, *, edited: bool = False) -> list[Object]:
    """Return the manifests of a fleet of that size.

    An edit changes the first store's project, and so its configuration, its pods and its client's ConfigMap.
    """
    model = _model()
    stores = [
        {**model, "metadata": {"name": f"store-{number}", "namespace": f"{prefix}-{size}-{number // _PER_NAMESPACE}"}}
        for number in range(size)
    ]
    if edited:
        stores[0]["spec"] = {**model["spec"], "feastProject": "edited"}
    return stores


def _role(cluster: Cluster, stores: list[Object]) -> list[str]:
    variables = {"featurestore_src": _saved(cluster, "stores.yaml", stores), "featurestore_wait": False}
    return ["ansible-playbook", "feastops.k8s.deploy", "--extra-vars", json.dumps(variables)]


def _kubectl(cluster: Cluster, stores: list[Object]) -> list[str]:
    return _applying(cluster, _rendered(cluster, stores))


def _baseline(cluster: Cluster, stores: list[Object]) -> list[str]:
    """Apply the 14 objects that the Go operator makes in each store's namespace."""
    objects = [item for store in stores for item in _as_recorded(store)]
    return _applying(cluster, _saved(cluster, "manifests.yaml", objects))


def _applying(cluster: Cluster, manifests: str) -> list[str]:
    # The role has made the ClusterRole that all stores share.
    return [str(cluster.kubectl), "apply", "--server-side", "--force-conflicts", "-f", manifests]


def _as_recorded(store: Object) -> Iterator[Object]:
    """Yield the recorded objects under the store's own name, with the configuration where the Go operator has it."""
    name, namespace = store["metadata"]["name"], store["metadata"]["namespace"]
    text = json.dumps(_recorded()).replace(f"feast-{_model()['metadata']['name']}", f"feast-{name}")
    text = text.replace(f'"feast.dev/name": "{_model()["metadata"]["name"]}"', f'"feast.dev/name": "{name}"')
    text = text.replace(
        f'"project": "{_model()["spec"]["feastProject"]}"', f'"project": "{store["spec"]["feastProject"]}"'
    )
    for key, item in json.loads(text).items():
        kind, _slash, child = key.partition("/")
        if kind not in ("status", "discovery", "cluster-rights"):
            _encode_configurations(item)
            yield item | {"kind": kind, "metadata": item["metadata"] | {"name": child, "namespace": namespace}}


def _encode_configurations(item: Object) -> None:
    """Turn the configurations, which a recording shows as data, back into text."""
    for key, config in item.get("data", {}).items():
        item["data"][key] = json.dumps(config)
    pod = dig(item, "spec", "template", "spec") or {}
    for container in (*pod.get("initContainers", ()), *pod.get("containers", ())):
        for variable in (it for it in container.get("env", ()) if "config" in it):
            variable["value"] = to_base64(json.dumps(variable.pop("config")))


@functools.cache
def _recorded() -> Object:
    objects: Object = yaml.safe_load(_RECORDING.read_text())["objects"]
    return objects


@functools.cache
def _model() -> Object:
    store: Object = next(item for item in yaml.safe_load_all(_CASE.read_text()) if item["kind"] == "FeatureStore")
    return store


def _core(cluster: Cluster, stores: list[Object]) -> list[str]:
    """Return the command with which kubernetes.core applies the stores. One task is its fastest form."""
    applying = {"apply": True, "server_side_apply": {"field_manager": "bench", "force_conflicts": True}}
    play = {
        "hosts": "localhost",
        "gather_facts": False,
        "vars": {"ansible_python_interpreter": sys.executable},
        "tasks": [{"kubernetes.core.k8s": {"src": _rendered(cluster, stores), **applying}}],
    }
    return ["ansible-playbook", _saved(cluster, "play.yaml", [[play]])]


def _rendered(cluster: Cluster, stores: list[Object]) -> str:
    return _saved(
        cluster, "manifests.yaml", call(FEATURESTORE_RENDER, definition=stores, mask_secrets=False)["resources"]
    )


def call(module: Module, **options: object) -> Object:
    """Run one of our modules in this process."""
    params = ArgumentSpecValidator(module.argument_spec).validate(options).validated_parameters
    result = module.result(Task(params, check_mode=False, diff=False))
    if result.get("failed"):
        raise LabError(result["msg"])
    return result


def _saved(cluster: Cluster, name: str, documents: list[Any]) -> str:
    path: Path = cluster.directory / name
    path.write_text(yaml.dump_all(documents, Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper)))
    return str(path)


CONTENDERS = (
    Contender(ROLE, "role", None, _role),
    Contender(BASELINE, "go", 100, _baseline),
    Contender(KUBECTL, "kubectl", 100, _kubectl),
    Contender(CORE, "core", 10, _core),
)
