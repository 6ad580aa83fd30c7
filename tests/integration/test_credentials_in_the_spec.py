"""Passwords and tokens that an author has written into the git settings or into `featureStoreYaml`."""

import pytest

from tests.support.cluster import eventually
from tests.support.containers import Containers
from tests.support.manifests import extensions, store
from tests.support.modules import config, leaks, pod_of, render, unpacked
from tests.support.versions import Released

URL = "https://git.example.com/features.git"
PATCH = {"offline_store": {"type": "shop.OfflineStore", "password": "canary-1", "url": "mssql://me:canary-2@db"}}
IN_URL = {"feastProjectDir": {"git": {"url": "https://me:canary-$3@git.example.com/features.git"}}}


def everything_but_secrets(space):
    return space.kubectl(
        "get", "configmaps,deployments,replicasets,cronjobs", "-ojson", "-l", "feast.dev/service-type!=runtime"
    )


@pytest.mark.parametrize(
    "git",
    [
        IN_URL["feastProjectDir"]["git"],
        {"url": "https://canary-token-in-place-of-a-user@git.example.com/features.git"},
        {"url": "https://canary-token-in-place-of-a-user:x-oauth-basic@git.example.com/features.git"},
        {"url": URL, "configs": {"http.extraHeader": '"Authorization: Bearer canary-4"'}},
        {"url": URL, "configs": {"http.extraHeader": "Job-Token: canary-8"}},
        {
            "url": URL,
            "env": [{"name": name, "value": "canary-9"} for name in ("GH_PAT", "GIT_TOKEN_RO", "API_KEY")],
        },
        {"url": URL, "configs": {'url."https://api:canary-5@git.example.com/".insteadOf': "https://git.example.com/"}},
        {
            "url": URL,
            "env": [
                {"name": "GIT_TOKEN", "value": "canary-6"},
                {"name": "https_proxy", "value": "http://me:canary-7@proxy"},
            ],
        },
    ],
)
def test_they_reach_the_pod_through_the_secret_and_show_nowhere_else(space, git):
    manifest = store({"feastProjectDir": {"git": git}}, extensions(featureStoreYaml=PATCH))

    planned = space.deploy(manifest, stages=["plan"], diff=True)
    result = space.deploy(manifest, plan=planned["plan"], diff=True)

    assert not leaks(str(result) + everything_but_secrets(space))
    assert not leaks(unpacked(planned["plan"]))
    assert config(render(manifest))["offline_store"] == PATCH["offline_store"]
    pod = pod_of(space.get("Deployment"))
    variables = Containers(space, pod)._variables["feast-init"]
    settings = " ".join(pod["initContainers"][0]["args"][6:])
    for name, value in variables.items():
        settings = settings.replace(f"${{{name}}}", value)
    assert git["url"] in settings
    assert all(value.strip('"') in settings for value in git.get("configs", {}).values())
    assert all(variables[it["name"]] == it["value"] for it in git.get("env", ()))
    assert not space.deploy(manifest)["changed"]


def test_a_variable_that_stands_for_a_password_is_one_whatever_its_name(space):
    env = [{"name": "WHO", "value": "me"}, {"name": "GH", "value": "canary-1"}]
    space.deploy(store({"feastProjectDir": {"git": {"url": "https://$WHO:${GH}@git.example.com/f.git", "env": env}}}))

    pod = pod_of(space.get("Deployment"))
    assert not leaks(everything_but_secrets(space))
    assert env[0] in pod["initContainers"][0]["env"]
    assert Containers(space, pod)._variables["feast-init"]["GH"] == "canary-1"


def test_a_new_token_rolls_the_pods_and_one_that_changes_after_the_plan_is_refused(space):
    other = store({"feastProjectDir": {"git": {"url": "https://me:canary-new@git.example.com/features.git"}}})
    space.deploy(store(IN_URL))
    template = space.get("Deployment")["spec"]["template"]

    plan = space.deploy(other, stages=["plan"])["plan"]
    assert "has changed since the plan" in space.deploy(store(IN_URL), plan=plan, fails=True)["msg"]
    space.deploy(other)

    assert space.get("Deployment")["spec"]["template"] != template


def test_those_that_the_last_version_has_left_in_clear_go_with_an_upgrade(space, tmp_path):
    git = IN_URL["feastProjectDir"]["git"] | {"env": [{"name": "GIT_TOKEN", "value": "canary-6"}]}
    manifest = store({"feastProjectDir": {"git": git}}, extensions(featureStoreYaml=PATCH))
    Released.install("1.1.0", tmp_path).deploy(space, manifest)

    plan = space.deploy(manifest, stages=["plan"])["plan"]
    before, held = pod_of(space.get("Deployment")), space.deploy(manifest, plan=plan)
    assert (leaks(unpacked(plan)), pod_of(space.get("Deployment"))) == (False, before)
    assert "its git credentials in a Secret" in held["stores"][0]["notes"][-1]
    assert not leaks(str(space.status()))

    assert not leaks(str(space.deploy(manifest, upgrade=True, diff=True)))
    eventually(lambda: space.deploy(manifest) and not leaks(everything_but_secrets(space)))
