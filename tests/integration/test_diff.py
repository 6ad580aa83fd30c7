"""A diff shows no secret value, also when another tool has copied one into an annotation."""

import base64
import gzip
import json

import pytest

from tests.support.manifests import SHARED_STORES, secret, services, store
from tests.support.modules import leaks

COPIES = {
    "kapp.k14s.io/original": json.dumps,
    "objectset.rio.cattle.io/applied": lambda item: base64.b64encode(gzip.compress(json.dumps(item).encode())).decode(),
}


def shown(result, kind):
    (found,) = (it for it in result["diff"] if it["after_header"].startswith(f"{kind} ") and it["before"])
    return found["before"] + found["after"]


@pytest.mark.parametrize("key", COPIES)
def test_a_copy_of_a_secret_is_masked(space, key):
    old = secret(redis="password: canary-old", sql="path: x")
    space.create({**old, "metadata": {**old["metadata"], "annotations": {key: COPIES[key](old)}}})

    result = space.deploy(secret(redis="password: canary-new", sql="path: x"), store(SHARED_STORES), diff=True)
    assert shown(result, "Secret").count(f"{key}: <masked>") == 2
    assert not leaks(json.dumps(result))


@pytest.mark.parametrize("key", COPIES)
def test_a_copy_of_an_earlier_configuration_is_masked_and_other_annotations_are_not(space, key):
    space.deploy(store())
    earlier = space.get("Deployment")
    variable = {"name": "TMP_FEATURE_STORE_YAML_BASE64", "value": base64.b64encode(b"password: canary-old").decode()}
    earlier["spec"]["template"]["spec"]["containers"][0]["env"] = [variable]
    annotations = {key: COPIES[key](earlier), "team": "ranking"}
    space.kube.client.patch(space.ref("Deployment", "feast-demo"), {"metadata": {"annotations": annotations}})

    result = space.deploy(store(services(podAnnotations={"note": "new"})), diff=True)
    assert shown(result, "Deployment").count(f"{key}: <masked>") == 2
    assert "team: ranking" in shown(result, "Deployment")
    assert not leaks(json.dumps(result))


def test_a_diff_names_the_files_of_the_runtime_and_leaves_out_their_code(space):
    diffs = space.deploy(store(), check=True, diff=True)["diff"]
    shown = "".join(it["after"] for it in diffs if "-runtime-" in it["after_header"])

    assert "feast_launcher.py: <code, with digest " in shown
    assert "import " not in shown
