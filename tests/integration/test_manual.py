"""The examples and the manual's own snippets are deployed, and its links lead somewhere."""

import ast
import re

import pytest
import yaml
from ansible.module_utils.basic import missing_required_lib

from tests.support.cluster import running
from tests.support.database_secrets import secrets_of_databases
from tests.support.manifests import SHARED_STORES, secret, services, store
from tests.support.manual import snippets
from tests.support.modules import call, playbook
from tests.support.paths import CASES, EXAMPLES, ROOT, api

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("example", sorted(EXAMPLES.glob("*.yaml")), ids=lambda path: path.name)
def test_an_example_deploys_without_a_warning(space, example):
    options = {**space.connection, "src": example, "wait": False}
    if "  namespace:" in example.read_text():
        del options["namespace"]
    for theirs in secrets_of_databases():
        space.kube.client.create(theirs, namespace=space.name)
    result = call("featurestore", **options)
    assert {found["status"]["phase"] for found in result["stores"]} == {"Pending"}
    assert "warnings" not in result
    assert not call("featurestore", **options)["changed"]


def test_the_snippets_of_the_extensions_page_deploy_together(tmp_path):
    both = {"local": {"server": {"restAPI": True}}}
    servers = services(ui={}, onlineStore={"server": {"metrics": True}}, registry=both)
    parts = snippets("extensions.md") + snippets("materializing.md")[:2]
    spec = store(SHARED_STORES, servers, *map(yaml.safe_load, parts))
    assert len(spec["spec"]["extensions"]) == 14
    with running(tmp_path, api("route"), api("servicemonitor"), CASES / "apis" / "httproute.yaml") as kube:
        space = kube.new_namespace()
        # With the Route API this counts as OpenShift, where REST beside gRPC needs a certificate of its own.
        [warning] = space.deploy(secret(), spec)["warnings"]
        assert "spec.services.registry.local.server.restAPI: OpenShift's certificate" in warning
        assert not space.deploy(secret(), spec)["changed"]


def test_the_inventory_and_the_task_of_the_deploying_page_work(kube, tmp_path):
    inventory, tasks = snippets("deploying.md")
    spaces = {"staging": kube.new_namespace(), "production": kube.new_namespace("ml")}
    config = yaml.safe_load(kube.cluster.audited_kubeconfig.read_text())
    base = config["contexts"][0]["context"]
    config["contexts"] += [{"name": name, "context": {**base, "namespace": it.name}} for name, it in spaces.items()]
    manifest = store(SHARED_STORES)
    manifest["metadata"]["name"] = "fraud"
    check = {"ansible.builtin.assert": {"that": "found.stores[0].status.phase == 'Pending'"}}
    look = [{"hosts": "localhost", "gather_facts": False, "tasks": [*yaml.safe_load(tasks), check]}]
    (tmp_path / "clusters.yml").write_text(inventory)
    (tmp_path / "store.yaml").write_text(yaml.safe_dump_all([secret(), manifest]))
    (tmp_path / "look.yml").write_text(yaml.safe_dump(look))
    (tmp_path / "kubeconfig").write_text(yaml.safe_dump(config))
    where = {"cwd": tmp_path, "env": {"KUBECONFIG": tmp_path / "kubeconfig"}}

    playbook("feastops.k8s.deploy", "-i", "clusters.yml", "-e", "featurestore_hosts=all featurestore_wait=no", **where)
    playbook("look.yml", **where)

    assert [it.get("Deployment", "feast-fraud")["spec"]["replicas"] for it in spaces.values()] == [1, 3]


def test_the_troubleshooting_page_quotes_messages_that_exist():
    sources = [path for folder in ("plugins", "operator", "runtime") for path in (ROOT / folder).rglob("*.py")]
    nodes = (node for path in sources for node in ast.walk(ast.parse(path.read_text())))
    texts = [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    messages = "\n".join([*texts, missing_required_lib("pydantic")])
    first_cells = re.findall(r"^\| (`.*?) \|", (ROOT / "docs" / "troubleshooting.md").read_text(), re.MULTILINE)
    quotes = re.findall("`(.*?)`", "".join(first_cells))
    assert len(quotes) > 20
    assert [quote for quote in quotes if quote not in messages] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_a_pages_links_lead_somewhere(page):
    def anchors(path):
        titles = re.findall("^#+ (.*)", path.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text())
    targets = [(page.parent / file if file else page, anchor) for file, anchor in links]
    assert [it for it in targets if not it[0].exists() or (it[1] and it[1] not in anchors(it[0]))] == []
