"""A name in a spec never changes the path of a request."""

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils._input.documents import Document
from ansible_collections.feastops.k8s.plugins.module_utils._spec.manifest import read_input
from ansible_collections.feastops.k8s.plugins.module_utils._spec.references import TRUSTED_BUNDLE, sources
from tests.support.manifests import secret, services, store
from tests.support.modules import pod_of, refusal, render

NAMES = ["a/b", "..", ".", "../secrets/b", "a%2Fb"]
REFUSED = "cannot be the name of a Kubernetes object"
LINEAGE = {"openlineage": {"enabled": True}}
CONSUMER = {"openlineage": {"enabled": True, "consumer": {"enabled": True}}}
REFERENCES = {
    "services.onlineStore.persistence.store.secretRef.name": services(
        onlineStore={"persistence": {"store": {"type": "redis"}}}
    ),
    "services.offlineStore.persistence.store.secretRef.name": services(
        offlineStore={"persistence": {"store": {"type": "postgres"}}}
    ),
    "services.registry.local.persistence.store.secretRef.name": services(
        registry={"local": {"persistence": {"store": {"type": "sql"}}}}
    ),
    "services.onlineStore.persistence.file.pvc.ref.name": services(
        onlineStore={"persistence": {"file": {"pvc": {"mountPath": "/data"}}}}
    ),
    "services.registry.remote.feastRef.name": {},
    "services.registry.remote.feastRef.namespace": services(registry={"remote": {"feastRef": {"name": "hub"}}}),
    "authz.oidc.secretRef.name": {},
    "batchEngine.configMapRef.name": {},
    "openlineage.apiKeySecretRef.name": LINEAGE,
    "openlineage.consumer.apiKeySecretRef.name": CONSUMER,
    "openlineage.consumer.connectionStringSecretRef.name": CONSUMER,
    "extensions.serviceAccount.name": {},
}


@pytest.mark.parametrize("path", REFERENCES)
def test_a_reference_that_is_no_name_is_refused_before_anything_is_read(path):
    for name in NAMES:
        patch = name
        for key in reversed(path.split(".")):
            patch = {key: patch}
        (manifest,) = read_input([Document("input", store(REFERENCES[path], patch))], None, "default").manifests
        (problem,) = manifest.problems
        assert str(problem).startswith(f"spec.{path}: {REFUSED}")
        assert manifest.store is None


@pytest.mark.parametrize("name", NAMES)
def test_other_names_that_would_be_asked_for_are_refused(name):
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]
    for spec in (services(volumes=volumes), {"extensions": {"podPatch": {"spec": {"volumes": volumes}}}}):
        assert f"volumes[0].persistentVolumeClaim.claimName: {REFUSED}" in refusal(store(spec))
    assert f"metadata.name: {REFUSED}" in refusal(store(), secret(name))
    elsewhere = secret() | {"metadata": {"name": "a", "namespace": name}}
    assert f"metadata.namespace: {REFUSED}" in refusal(store(), elsewhere)
    settings = {"config": f"type: spark_application\nservice_account: {name}"}
    engine = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "engine"}, "data": settings}
    spec = store({"batchEngine": {"configMapRef": {"name": "engine"}}})
    assert f"its service_account {REFUSED}" in refusal(spec, engine)


@pytest.mark.parametrize("name", NAMES)
def test_an_optional_volume_with_such_a_name_is_deployed_and_not_followed(name):
    volume = {"name": "extra", "secret": {"secretName": name, "optional": True}}
    other = {"name": "other", "secret": {"secretName": "a..b"}}
    spec = store(services(volumes=[other, volume]), {"extensions": {"restartOnChange": True}})
    assert pod_of(render(spec)["Deployment/feast-demo"])["volumes"][-2] == volume
    (manifest,) = read_input([Document("input", spec)], None, "default").manifests
    assert sources(manifest.store) == {("ConfigMap", TRUSTED_BUNDLE), ("Secret", "a..b")}
