"""Which containers start through the launcher, what reaches them, and the warning where it is missing."""

import pytest

from tests.support.manifests import NO_AUTH, SHARED_STORES, case, extensions, secret, services, store
from tests.support.modules import call, files_in, pod_of, refusal, render
from tests.support.paths import ROOT

START = ["python3", "-S", "/opt/feast-runtime/feast_launcher.py"]
OFF = {"extensions": {"launcher": False}}
OIDC = {"authz": {"oidc": {"issuerUrl": "https://id.example"}}}
NIGHTLY = {"extensions": {"jobs": [{"name": "nightly", "schedule": "@daily", "args": ["plan"]}]}}


def patch(**pod):
    return {"extensions": {"podPatch": {"spec": {"securityContext": {"runAsNonRoot": True}, **pod}}}}


def servers_pod(*patches, **metadata):
    return pod_of(render(store(*patches, **metadata))["Deployment/feast-demo"])


def before_feast(container):
    return container["command"][: container["command"].index("feast")]


def warnings(*patches, **metadata):
    return call("featurestore_render", definition=[store(*patches, **metadata)]).get("warnings", [])


def test_each_server_starts_through_the_launcher_and_finds_the_projects_own_files():
    objects = render(*case("own-all-servers"))
    pod = pod_of(objects["Deployment/feast-demo"])
    runtime = objects[f"ConfigMap/{pod['volumes'][-1]['configMap']['name']}"]

    assert [before_feast(it) for it in pod["containers"]] == [[*START, "--drain=10", "--check-tokens"]] * 4
    assert {it["volumeMounts"][-1]["mountPath"] for it in pod["containers"]} == {"/opt/feast-runtime"}
    assert (runtime["immutable"], runtime["metadata"]["labels"]["feast.dev/name"]) == (True, "demo")
    assert files_in(runtime) == {
        name: path.read_text()
        for path in (ROOT / "runtime").rglob("*.py")
        if not (name := str(path.relative_to(ROOT / "runtime"))).startswith(
            ("feast_step", "feast_backup", "feast_programs", "feast_probe")
        )
    }


@pytest.mark.parametrize(
    ("spec", "options"),
    [
        (NO_AUTH, ["--drain=10"]),
        (OIDC, ["--drain=10"]),
        ({"extensions": {"featureStoreYaml": {"auth": {"type": "no_auth"}}}}, ["--drain=10"]),
        (
            NO_AUTH | {"extensions": {"featureStoreYaml": {"auth": {"type": "kubernetes"}}}},
            ["--drain=10", "--check-tokens"],
        ),
        (NO_AUTH | patch(terminationGracePeriodSeconds=9), ["--drain=3"]),
        (
            NO_AUTH | services(onlineStore={"server": {"resources": {"requests": {"cpu": "1500m"}}}}),
            ["--drain=10", "--cpus=1.5"],
        ),
    ],
)
def test_the_launchers_options_follow_the_spec(spec, options):
    assert before_feast(servers_pod(spec)["containers"][0]) == [*START, *options]


@pytest.mark.parametrize(
    ("spec", "metadata", "field"),
    [
        (OFF, {}, "spec.extensions.launcher: is false"),
        ({}, {"annotations": {"feast.dev/launcher": "false"}}, "turns the launcher off"),
    ],
)
def test_turning_it_off_starts_the_servers_by_themselves_with_a_warning(spec, metadata, field):
    assert before_feast(servers_pod(spec, **metadata)["containers"][0]) == []
    assert "terminationGracePeriodSeconds" not in servers_pod(spec, **metadata)
    (warning,) = warnings(spec, **metadata)
    assert field in warning
    assert "serves every pod of the cluster until permissions exist; remove it" in warning
    (older,) = warnings(spec, extensions(image="quay.io/feastdev/feature-server:0.66.0"), **metadata)
    assert "serves anyone who makes up a token; remove it" in older
    assert warnings(spec, NO_AUTH, **metadata) == warnings(spec, OIDC, **metadata) == []


@pytest.mark.parametrize(
    "containers",
    [
        [{"name": "online", "command": ["serve-it"]}],
        [{"name": "online", "image": "mine", "$patch": "replace"}],
        [{"$patch": "replace"}, {"name": "online", "image": "mine"}],
    ],
)
def test_a_patched_command_is_kept_and_warned_of(containers):
    (online,) = servers_pod(patch(containers=containers))["containers"]
    (warning,) = warnings(patch(containers=containers))

    assert online.get("command") == containers[-1].get("command")
    assert 'podPatch: replaces the command of the container "online"' in warning
    assert f"begin the command with: {' '.join(START)} --check-tokens" in warning


def test_a_patched_command_may_start_the_launcher_itself():
    command = [*START, "--check-tokens", "trace", "feast", "serve"]
    spec = patch(containers=[{"name": "online", "command": command}])
    (online,) = servers_pod(spec)["containers"]

    assert (online["command"], online["volumeMounts"][-1]["name"], warnings(spec)) == (command, "feast-runtime", [])


def test_other_patches_neither_lose_the_launcher_nor_get_it():
    online = {"name": "online", "volumeMounts": [{"$patch": "replace"}], "startupProbe": {"failureThreshold": 7}}
    spec = patch(containers=[online, {"name": "proxy", "image": "proxy"}], volumes=[{"$patch": "replace"}])
    pod = servers_pod(spec)
    online, proxy = pod["containers"]

    assert [it["name"] for it in pod["volumes"]] == [it["name"] for it in online["volumeMounts"]] == ["feast-runtime"]
    assert (online["command"][:3], online["startupProbe"]["failureThreshold"]) == (START, 7)
    assert (proxy.keys() & {"command", "volumeMounts"}, warnings(spec)) == (set(), [])


def test_a_volume_of_the_launchers_name_is_refused():
    message = refusal(store(services(volumes=[{"name": "feast-runtime", "emptyDir": {}}])))
    assert "spec.services.volumes: the volume name feast-runtime" in message


def test_a_scheduled_job_can_be_stopped_at_once():
    pod = pod_of(render(secret(), store(SHARED_STORES, NIGHTLY))["CronJob/feast-demo-nightly"])

    assert (pod["containers"][0]["command"], pod["terminationGracePeriodSeconds"]) == ([*START, "feast", "plan"], 5)
    assert pod["volumes"][-1]["name"] == "feast-runtime"


@pytest.mark.parametrize(("openshift", "protocol"), [(False, "kubernetes.io/h2c"), (True, None)])
def test_only_grpc_ports_without_tls_are_marked_as_plain_http2(openshift, protocol):
    objects = render(*case("own-all-servers"), openshift=openshift)
    found = {
        name: objects[f"Service/feast-demo-{name}"]["spec"]["ports"][0].get("appProtocol")
        for name in ("registry", "offline", "registry-rest", "online", "ui")
    }
    assert found == {"registry": protocol, "offline": protocol, "registry-rest": None, "online": None, "ui": None}
