"""Where a Feast command can run, and the Job that runs it."""

import datetime
import os
import subprocess

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils._render.commands import NOW, feast_command, job_spec
from ansible_collections.feastops.k8s.plugins.module_utils._spec.defaults import Facts, with_defaults
from ansible_collections.feastops.k8s.plugins.module_utils._spec.launcher import START
from ansible_collections.feastops.k8s.plugins.module_utils._spec.models.spec import Spec
from ansible_collections.feastops.k8s.plugins.module_utils._spec.sharing import private_stores
from ansible_collections.feastops.k8s.plugins.module_utils._spec.store import Identity, Store
from tests.support.manifests import REDIS, SQL, secret, services, store
from tests.support.modules import pod_of, render

SHARED = services(onlineStore=REDIS, registry=SQL)
GIT = {"feastProjectDir": {"git": {"url": "https://git.example/repo", "ref": "main"}}}
ON_CLAIM = {"persistence": {"file": {"pvc": {"create": {}, "mountPath": "/data"}}}}
REGISTRY, OFFLINE, ONLINE = (f"spec.services.{name}" for name in ("registry.local", "offlineStore", "onlineStore"))


def model(*patches):
    return Store(Identity("demo", "default"), Spec.model_validate(store(*patches)["spec"]))


def job(*patches, commands=(["plan"],), **options):
    deployment = render(secret(), store(*patches))["Deployment/feast-demo"]
    return {"spec": job_spec(with_defaults(model(*patches), Facts()), deployment, commands, **options)}


@pytest.mark.parametrize(
    ("spec", "arguments", "expected"),
    [
        ({}, ["apply"], [REGISTRY, ONLINE]),
        ({}, ["version"], []),
        (SHARED, ["materialize-incremental", NOW], []),
        (services(registry=SQL), ["--log-level", "debug", "plan"], []),
        (services(registry=SQL), ["apply"], [ONLINE]),
        (services(registry=SQL), ["a-later-command"], [ONLINE]),
        (services(registry=SQL, onlineStore=REDIS, offlineStore=ON_CLAIM), ["plan"], [OFFLINE]),
        (services(registry=SQL, offlineStore=ON_CLAIM), ["feature-views", "list"], []),
        (services(registry={"local": {"persistence": {"file": {"path": "s3://b/r.db"}}}}), ["plan"], []),
    ],
)
def test_a_command_is_tied_to_the_pod_by_the_files_that_it_touches(spec, arguments, expected):
    assert private_stores(model(spec), arguments) == expected


def test_the_pod_has_the_servers_credentials_and_node_but_no_name_label_or_key():
    server = {"envFrom": [{"secretRef": {"name": "cloud"}}], "tls": {"secretRef": {"name": "key"}}}
    placed = services(onlineStore={"server": server}, tolerations=[{"operator": "Exists"}], nodeSelector={"a": "b"})
    built = job(SHARED, GIT, placed, {"replicas": 2}, resources={"limits": {"memory": "2Gi"}}, deadline=60)
    pod = pod_of(built)

    assert "feast.dev/name" not in built["spec"]["template"]["metadata"]["labels"]
    assert (built["spec"]["activeDeadlineSeconds"], built["spec"]["backoffLimit"]) == (60, 0)
    assert (pod["nodeSelector"], pod["tolerations"]) == ({"a": "b"}, [{"operator": "Exists"}])
    assert not {"affinity", "topologySpreadConstraints"} & set(pod)
    assert [it["name"] for it in pod["volumes"]] == ["feast-data", "feast-runtime"]
    assert pod["containers"][0]["envFrom"] == server["envFrom"]
    assert {it["resources"]["limits"]["memory"] for it in pod["initContainers"] + pod["containers"]} == {"2Gi"}


def test_only_the_commands_asked_for_run_and_their_arguments_stay_text():
    pod = pod_of(job(SHARED, commands=[["plan"], ["entities", "describe", "$(HOME)"]]))

    assert [it["name"] for it in pod["initContainers"]] == ["feast-init", "feast-0"]
    assert pod["containers"][0]["command"] == [*START, "feast", "entities", "describe", "$$(HOME)"]


def test_a_job_starts_through_the_launcher_even_if_the_servers_do_not():
    pod = pod_of(job(SHARED, {"extensions": {"launcher": False}}))

    assert pod["containers"][0]["command"] == ["python3", "-S", "/opt/feast-runtime/feast_launcher.py", "feast", "plan"]


def test_a_proxy_and_an_identity_from_the_pod_patch_come_along():
    proxy = {"name": "proxy", "image": "proxy:1", "restartPolicy": "Always"}
    patch = {"metadata": {"labels": {"identity": "on"}}, "spec": {"initContainers": [proxy]}}
    built = job(SHARED, {"extensions": {"podPatch": patch}})

    assert [it["name"] for it in pod_of(built)["initContainers"]] == ["proxy", "feast-init"]
    assert built["spec"]["template"]["metadata"]["labels"]["identity"] == "on"


def test_git_ref_replaces_the_ref():
    assert pod_of(job(SHARED, GIT, git_ref="refs/pull/7/head"))["initContainers"][0]["args"][-1] == "refs/pull/7/head"


def test_the_stores_claims_stay_with_the_servers():
    pod = pod_of(job(services(registry=SQL, onlineStore=ON_CLAIM)))

    assert {"name": "feast-demo-online", "emptyDir": {}} in pod["volumes"]


def test_now_is_the_time_of_the_run(tmp_path):
    (tmp_path / "feast").write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    (tmp_path / "feast").chmod(0o755)
    env = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    before = datetime.datetime.now(datetime.UTC).replace(microsecond=0)

    first, time, last = subprocess.check_output(feast_command(["a b", NOW, "; id"]), env=env, text=True).splitlines()

    assert (first, last) == ("a b", "; id")
    assert before <= datetime.datetime.fromisoformat(time) <= datetime.datetime.now(datetime.UTC)
