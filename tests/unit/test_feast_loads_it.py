"""Feast itself reads what we render. It lives in an environment of its own, so it is asked through a script."""

import json
import os
import subprocess

from ansible_collections.feastops.k8s.plugins.module_utils._commands.job_request import FAILED_LOGIN
from tests.support.manifests import NO_AUTH, extensions, secret, services, store
from tests.support.modules import config_text, render
from tests.support.paths import ALL_CASES, ROOT

LOAD = """
import json, pathlib, sys
from feast.repo_config import load_repo_config

found = {}
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    try:
        config = load_repo_config(path.parent, path)
        blocks = ("registry", "online_store", "offline_store", "auth_config", "batch_engine")
        found[path.name] = {name: getattr(config, name).model_dump(mode="json") for name in blocks}
    except Exception as error:
        found[path.name] = f"{type(error).__name__}: {error}"
print(json.dumps(found))
"""
VARIABLES = {
    "PORT": "5432",
    "POSTGRES_DB": "db",
    "POSTGRES_USER": "me",
    "POSTGRES_PASSWORD": "pw",
    "POSTGRES_HOST": "pg",
}


def loaded(folder):
    command = [ROOT / ".cache" / "feast" / "bin" / "python", "-c", LOAD, folder]
    return json.loads(subprocess.check_output(command, env=os.environ | VARIABLES, text=True).splitlines()[-1])


def test_feast_loads_the_server_and_client_configuration_of_the_cases(tmp_path):
    for case in sorted((ALL_CASES / "stores").glob("*.yaml")):
        for openshift in (False, True):
            objects = render(src=case, openshift=openshift)
            for key, item in objects.items():
                path = tmp_path / f"{case.stem} {key.replace('/', ' ')} {openshift}"
                if item["kind"] == "Deployment":
                    path.write_text(config_text(objects, key))
                elif key.endswith("-client"):
                    # Where a store serves no registry, its clients must bring one: Feast insists.
                    text = item["data"]["feature_store.yaml"]
                    path.write_text(text if "\nregistry:" in text else f"{text}registry: registry.db\n")
    results = loaded(tmp_path)
    refused = {name: result for name, result in results.items() if isinstance(result, str)}
    # The Secrets of these two are incomplete on purpose, and Feast says what they lack.
    incomplete = {"own-oidc-one-key": "Incomplete configuration", "own-secret-scalars": "database\n  Field required"}
    assert {name: why for name, why in refused.items() if incomplete.get(name.split()[0], "\0") not in why} == {}
    assert len(refused) == 2 * len(incomplete)
    assert len(results) - len(refused) > 150


def test_feast_reads_a_stores_secret_as_its_author_meant_it(tmp_path):
    postgres = {"persistence": {"store": {"type": "postgres", "secretRef": {"name": "stores"}}}}
    settings = {"@abc": '"5432"', "0123": "${PORT}", "yes": "5432", "123456": "5432"}
    for index, (password, port) in enumerate(settings.items()):
        text = f"host: pg\nport: {port}\ndatabase: db\nuser: me\npassword: {password}\n"
        objects = render(store(services(offlineStore=postgres, onlineStore=postgres)), secret(postgres=text))
        (tmp_path / str(index)).write_text(config_text(objects))
    found = [
        (it[block]["password"], it[block]["port"])
        for it in loaded(tmp_path).values()
        for block in ("offline_store", "online_store")
    ]
    assert found == [(password, 5432) for password in settings for _block in range(2)]


def test_a_failed_login_shows_only_in_the_output_of_feast_apply(tmp_path):
    blocks = {"online_store": {"type": "datastore"}, "registry": {"path": "registry.db"}}
    (tmp_path / "feature_store.yaml").write_text(
        config_text(render(store(NO_AUTH, extensions(featureStoreYaml=blocks))))
    )
    # With a file named, Google's library looks nowhere else for credentials.
    env = os.environ | {"GOOGLE_APPLICATION_CREDENTIALS": str(tmp_path / "missing.json")}

    output = subprocess.check_output([ROOT / ".cache/feast/bin/feast", "apply"], cwd=tmp_path, env=env, text=True)

    assert FAILED_LOGIN.search(output)
