"""The manual's way off Feast's Helm chart, and the errors that lead to it."""

import base64
import json
import os
import re
import secrets
import subprocess
from urllib.request import Request, urlopen

import pytest
import yaml

from ansible_collections.feastops.k8s.plugins.module_utils._render.server_config import config_in, config_secret_name
from lab.feast_servers import QUESTION, Repository, free_port
from tests.support.manifests import SHARED_STORES, extensions, secret, store
from tests.support.manual import follow, snippets
from tests.support.modules import ansible_environment, pod_of, refusal
from tests.support.paths import ROOT
from tests.support.serving import launched, serving

NAME, OF_CHART = "shop-feast-feature-server", {"app.kubernetes.io/instance": "shop"}
SERVER = {"name": "server", "image": "feast", "env": [{"name": "FEATURE_STORE_YAML_BASE64", "value": "e30="}]}
RELEASE = [
    {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": NAME},
        "spec": {
            "selector": {"matchLabels": OF_CHART},
            "template": {"metadata": {"labels": OF_CHART}, "spec": {"containers": [SERVER]}},
        },
    },
    {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": NAME},
        "spec": {"selector": OF_CHART, "ports": [{"name": "http", "port": 80, "targetPort": "http"}]},
    },
]
HELMS_RECORD = {
    "apiVersion": "v1",
    "kind": "Secret",
    "metadata": {"name": "sh.helm.release.v1.shop.v1", "labels": {"owner": "helm", "name": "shop"}},
}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("values.yaml", "replicaCount: 2\nimage: {tag: 0.55.0}\n"),
        ("live.yaml", f"feature_store_yaml_base64: {base64.b64encode(b'password: canary-1').decode()}\n"),
        ("live.yaml", "feature-server: {enabled: true}\nredis: {enabled: false}\n"),
        ("feature_store.yaml", snippets("migrating.md")[0]),
        ("printed.yaml", yaml.safe_dump_all(RELEASE)),
    ],
)
def test_the_charts_files_are_refused_with_the_section_that_translates_them(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    page, section = re.search(r"(docs/\S+\.md) shows, under \"(.*?)\"", refusal(src=str(tmp_path / name))).groups()
    assert f"\n## {section}\n" in (ROOT / page).read_text()


@pytest.fixture
def space(kube):
    return kube.new_namespace(f"shop-{secrets.token_hex(4)}")


@pytest.mark.usefixtures("kubelet")
def test_the_translation_serves_the_charts_rows_to_its_clients(space, stores, tmp_path):
    def here(text):
        text = text.replace("postgresql+psycopg://feast:change-me@pg/feast", f"sqlite:///{tmp_path}/registry.db")
        text = re.sub("(namespace:?) shop", rf"\1 {space.name}", text)
        return text.replace("redis:6379", stores["redis"]["connection_string"])

    (charts, manifest), (moving, leaving) = snippets("migrating.md"), snippets("migrating.md", "sh")[:2]
    repository = Repository(tmp_path / "feast", ROOT / ".cache" / "feast", **yaml.safe_load(here(charts)))
    repository.fill()
    space.create(*RELEASE, HELMS_RECORD)
    before = space.get("Service", NAME)["spec"]
    (tmp_path / "shop.yaml").write_text(here(manifest))
    cluster = space.kube.cluster
    path = f"{cluster.kubectl.parent}{os.pathsep}{os.environ['PATH']}"
    env = ansible_environment({"KUBECONFIG": cluster.kubeconfig, "PATH": path, "KUBECACHEDIR": tmp_path / "cache"})

    follow(here(moving + leaving), 'secret "sh.helm.release.v1.shop.v1" deleted', tmp_path, env)

    service, deployment = space.get("Service", NAME)["spec"], space.get("Deployment", "feast-shop")
    assert (service["clusterIP"], service["ports"][0]["port"]) == (before["clusterIP"], 80)
    [pod] = space.kube.client.list("Pod", space.name, ",".join(map("=".join, service["selector"].items())))
    assert service["ports"][0]["targetPort"] == pod["spec"]["containers"][0]["ports"][0]["containerPort"]
    assert space.names("Deployment") == ["feast-shop"]
    assert [it["name"] for it in pod_of(deployment)["initContainers"]] == ["feast-init"]

    settings, file = config_in(space.get("Secret", config_secret_name(deployment))), "feature_store.yaml"
    (repository.folder / file).write_text(json.dumps(settings))
    with serving(repository, online=launched("serve --host 127.0.0.1 --port {port}")) as ports:
        address, headers = f"http://127.0.0.1:{ports['online']}", {"Content-Type": "application/json"}
        with urlopen(Request(f"{address}/get-online-features", json.dumps(QUESTION).encode(), headers)) as answer:
            assert json.load(answer)["results"][1]["values"] == [0.5]

    (repository.folder / file).write_text(json.dumps(settings | {"entity_key_serialization_version": 3}))
    command = launched(f"serve --host 127.0.0.1 --port {free_port()}")
    where = {"cwd": repository.folder, "env": repository.env}
    ended = subprocess.run(command, **where, capture_output=True, text=True, timeout=300, check=False)
    assert ended.returncode == 1
    assert "featureStoreYaml.entity_key_serialization_version: 2. Or" in ended.stderr.splitlines()[-1]


def test_an_edit_of_the_keys_version_is_announced_by_the_preview(space):
    def announced(*patches):
        result = space.deploy(secret(), store(SHARED_STORES, *patches), check=True)
        return [it.partition("this edit ")[2] for it in result.get("warnings", ()) if "serialization" in it]

    old_keys = extensions(featureStoreYaml={"entity_key_serialization_version": 2})
    space.deploy(secret(), store(SHARED_STORES, old_keys))

    assert announced(old_keys, extensions(featureStoreYaml={"coerce_tz_aware": False})) == []
    [warning] = announced()
    assert warning.startswith("changes entity_key_serialization_version to 3, so rows that were written with 2 read as")
