"""Our modules, called in this process with their real argument specs, or through a real ansible-playbook."""

import base64
import bz2
import gzip
import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ansible_collections.feastops.k8s.plugins.module_utils import _clock
from ansible_collections.feastops.k8s.plugins.module_utils._ansible import modules
from ansible_collections.feastops.k8s.plugins.module_utils._ansible.task import Task
from tests.support.paths import ROOT


def call(name, /, *, check=False, diff=False, fails=False, progress=lambda _line: None, **options):
    """The module's result. `fails` is what the caller expects; None for either."""
    module = getattr(modules, name.upper())
    options = json.loads(json.dumps(options, default=str))
    checked = ArgumentSpecValidator(module.argument_spec).validate(options)
    assert not checked.error_messages
    result = module.result(Task(checked.validated_parameters, check, diff, progress=progress))
    assert fails is None or result.get("failed", False) == fails, result.get("msg", "it did not fail")
    return result


@contextmanager
def every_report():
    """Have waits show a line at each look. Yields a list for a call's `progress` to add to."""
    with mock.patch.object(_clock, "_REPORT_EVERY", 0):
        yield []


def render(*documents, **options):
    """The rendered objects, by "Kind/name"."""
    result = call("featurestore_render", definition=documents, mask_secrets=False, **options)
    return {f"{item['kind']}/{item['metadata']['name']}": item for item in result["resources"]}


def refusal(*documents, **options):
    return call("featurestore_render", definition=documents, fails=True, **options)["msg"]


def warnings(*documents, **options):
    """What rendering warns of, with the name of the store left out."""
    found = call("featurestore_render", definition=documents, **options).get("warnings", [])
    return [re.sub(r"^FeatureStore \S+ \(.*?\): ", "", warning) for warning in found]


def pod_of(workload):
    return workload["spec"].get("jobTemplate", workload)["spec"]["template"]["spec"]


def files_in(config_map):
    """The text of each file of the runtime's ConfigMap, with the packed ones."""
    packages = bz2.decompress(base64.b64decode(config_map["binaryData"]["packages.json.bz2"]))
    return config_map["data"] | json.loads(packages)


def config_text(objects, deployment="Deployment/feast-demo"):
    """The feature_store.yaml that a rendered Deployment's pods get."""
    env = pod_of(objects[deployment])["containers"][0]["env"]
    reference = next(it for it in env if it["name"].endswith("FEATURE_STORE_YAML_BASE64"))["valueFrom"]["secretKeyRef"]
    return base64.b64decode(base64.b64decode(objects[f"Secret/{reference['name']}"]["data"][reference["key"]])).decode()


def config(objects, deployment="Deployment/feast-demo"):
    return yaml.safe_load(config_text(objects, deployment))


def changes(result):
    """Of all stores, as "action Kind/name", with a configuration's digest left out."""
    return [
        re.sub("-config-[0-9a-f]+$", "-config", f"{change['action']} {change['kind']}/{change['name']}")
        for store in result["stores"]
        for change in store["changes"]
    ]


def news(result):
    """The first store's notes, without the two that the smallest store always gets on a cluster with no storage."""
    standing = ("it has no releases", "the data of")
    return [note for note in result["stores"][0]["notes"] if not note.startswith(standing)]


def unpacked(plan):
    """The text of a result's `plan`."""
    return "".join(gzip.decompress(base64.b64decode(part)).decode() for part in plan.split(";")[1:])


def leaks(text):
    """Whether a canary password is in the text: in clear, or under one or two layers of base64."""

    def decoded(content):
        runs = (run[skip:] for run in re.findall(rb"[A-Za-z0-9+/]{12,}", content) for skip in range(4))
        return b"\n".join(base64.b64decode(run[: len(run) // 4 * 4]) for run in runs)

    once = decoded(text.encode())
    return "canary-" in text or b"canary-" in once or b"canary-" in decoded(once)


@dataclass
class Played:
    code: int
    output: str

    @property
    def changed(self):
        return sum(map(int, re.findall(r": ok=\d+ +changed=(\d+)", self.output)))


def ansible_environment(env=None):
    """With none of the caller's own clusters or settings in reach."""
    clean = {key: value for key, value in os.environ.items() if not key.startswith(("K8S_AUTH_", "KUBE", "ANSIBLE_"))}
    settings = {
        "KUBECONFIG": os.devnull,
        "ANSIBLE_COLLECTIONS_PATH": ROOT / ".cache" / "collections",
        "ANSIBLE_HOME": ROOT / ".cache" / "ansible",
        "ANSIBLE_PYTHON_INTERPRETER": sys.executable,
        "ANSIBLE_NOCOLOR": "1",
        **(env or {}),
    }
    return clean | {key: str(value) for key, value in settings.items()}


def playbook(*arguments, variables=None, env=None, cwd=None, fails=False):
    command = [Path(sys.executable).with_name("ansible-playbook"), *arguments]
    if variables:
        command += ["-e", json.dumps(variables, default=str)]
    done = subprocess.run(
        list(map(str, command)),
        env=ansible_environment(env),
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    assert (done.returncode != 0) == fails, done.stdout[-6000:]
    assert "Traceback" not in done.stdout, done.stdout[-6000:]
    return Played(done.returncode, done.stdout)
