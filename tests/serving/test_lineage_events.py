"""The token that a store's commands send with their lineage events."""

import json

from lab.feast_servers import LAUNCHER, Repository
from tests.support.paths import ROOT

OWN = "http://feast-demo-lineage.ml.svc.cluster.local:80"
# For each address, it prints the header that OpenLineage's own client would send.
HEADERS = """
import json, os, sys
from feast.openlineage.config import OpenLineageConfig
from feast.permissions.client.kubernetes_auth_client_manager import KubernetesAuthClientManager as Manager
from openlineage.client import OpenLineageClient

Manager.__init__ = lambda it, _config: setattr(it, "token_file_path", os.path.abspath("token"))
configs = (OpenLineageConfig(transport_type="http", **it).get_transport_config() for it in json.loads(sys.argv[1]))
print(json.dumps([OpenLineageClient(config={"transport": it}).transport.config.auth.get_bearer() for it in configs]))
"""


def test_the_pods_token_goes_only_to_a_lineage_server_of_its_own_namespace(tmp_path):
    repository = Repository(tmp_path / "repository", ROOT / ".cache/feast")
    (repository.folder / "token").write_text("the-token")
    (repository.folder / "namespace").write_text("ml")
    repository.env["PYTHONPATH"] = LAUNCHER[-1].rpartition("/")[0]
    others = [OWN.replace(".ml.", ".other."), OWN.replace(":80", ".example.com"), "http://marquez:5000"]
    settings = [{"transport_url": OWN, "api_key": "key"}, *({"transport_url": it} for it in (OWN, *others))]

    headers = json.loads(repository.run(HEADERS, json.dumps(settings)))

    assert headers == ["Bearer key", "Bearer the-token", None, None, None]
