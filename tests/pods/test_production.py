"""examples/production.yaml, from a monorepo and the databases' own Secrets to a served feature, in one command."""

import json

import pytest

from lab.node.images import FEAST
from tests.support import backends, production
from tests.support.modules import leaks, playbook
from tests.support.paths import EXAMPLES
from tests.support.pods import PATIENCE, container, pod
from tests.support.production import sql
from tests.support.samples import in_turn

EXAMPLE = EXAMPLES / "production.yaml"
NEW_PASSWORD = 'canary-"new" 007'
# The node is small. Its pods run as a user that the image does not know, and cannot write to their root.
OVERRIDES = {
    "feastProjectDir": {"git": {"url": "git://git/monorepo.git"}},
    "services": {
        "onlineStore": {"server": {"resources": {"requests": {"cpu": "10m"}}}},
        "securityContext": {"runAsUser": 54321},
    },
    "extensions": {
        "podPatch": {"spec": {"containers": [{"name": "online", "securityContext": {"readOnlyRootFilesystem": True}}]}}
    },
}


def band(space, card):
    question = {"features": ["risk:band"], "entities": {"card_id": [card]}}
    status, body = space.request("http://feast-fraud-online/get-online-features", question)
    assert status == 200, body
    return json.loads(body)["results"][-1]["values"][0]


@pytest.mark.parametrize("source", in_turn("source", ["git", "folder"]))
def test_the_example_serves_a_feature_that_needs_a_package_and_follows_a_new_password(space, tmp_path, source):
    backends.start(space, *production.postgres(), *production.redis(), *production.git(), *production.package_index())
    sql(space, "CREATE TABLE payments AS SELECT 1001::int8 card_id, 12.5::float8 amount, now() - interval '1h' AS time")
    for name, text in production.MONOREPO.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    given = {"src": EXAMPLE, "namespace": space.name, "overrides": OVERRIDES, "wait_timeout": PATIENCE}
    given |= {"repository": tmp_path / "fraud"} if source == "folder" else {}

    def deploy():
        variables = {f"featurestore_{key}": value for key, value in given.items()}
        played = playbook("feastops.k8s.deploy", variables=variables, env={"KUBECONFIG": space.kube.cluster.kubeconfig})
        assert not leaks(played.output)
        return played.output

    assert "these packages change: bands 1.0" in deploy()
    space.start(pod("client", container("client", FEAST, "sleep", "infinity")))
    assert band(space, 1001) == 4
    first = space.pods("feast.dev/name=fraud").keys()

    sql(space, f"ALTER ROLE app PASSWORD '{NEW_PASSWORD}'; INSERT INTO payments VALUES (1002, 700, now())")
    space.kubectl("replace", "-f-", given=production.postgres_secret(NEW_PASSWORD))
    deploy()

    assert first.isdisjoint(space.pods("feast.dev/name=fraud"))
    assert "view spend: done" in space.run_cron_job("feast-fraud-materialize")
    assert (band(space, 1001), band(space, 1002)) == (4, 5)
    (found,) = space.info(name="fraud", probe=True, request_timeout=PATIENCE)["stores"]
    assert [it["outcome"] for it in found["status"]["release"]["history"]] == ["Released"]
    assert not leaks(space.kubectl("get", "deployments,cronjobs,pods", "-l", "feast.dev/name", "-ojson"))
