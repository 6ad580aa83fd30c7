"""The four servers on file stores, deployed by the playbook into a namespace that enforces the restricted profile."""

import json
import os
import re
import subprocess
from contextlib import contextmanager

import pytest
import yaml

from ansible_collections.feastops.k8s.plugins.module_utils._commands.probe import command
from ansible_collections.feastops.k8s.plugins.module_utils._data import to_base64
from lab.feast_servers import free_port, listens
from lab.node.images import FEAST
from tests.support.features import check
from tests.support.manifests import case
from tests.support.manual import snippets
from tests.support.modules import ansible_environment, playbook
from tests.support.pods import PATIENCE, QUESTION, PodSpace, container, pod, until


@pytest.fixture(scope="module")
def played(shared_space):
    variables = {
        "featurestore_definition": case("own-all-servers"),
        "featurestore_namespace": shared_space.name,
        "featurestore_wait_timeout": PATIENCE,
        "featurestore_probe": True,
        "featurestore_request_timeout": PATIENCE,
    }
    return playbook(
        "feastops.k8s.deploy", variables=variables, env={"KUBECONFIG": shared_space.connection["kubeconfig"]}
    )


@pytest.fixture(scope="module")
def space(shared_space, played):
    shared_space.start_client()
    return shared_space


@pytest.fixture(scope="module")
def materialized(space):
    """The result of materializing in check mode, the value after that, and the result of really materializing."""
    return space.job("materialize-incremental", check=True), space.conv_rate(), space.job("materialize-incremental")


def test_the_run_ends_ready_with_a_summary(space, played):
    assert f"{space.name}/demo: Ready, " in played.output
    assert f"ui: feast-demo-ui.{space.name}.svc.cluster.local:80" in played.output
    assert space.status()["phase"] == "Ready"
    assert space.request("http://feast-demo-ui/")[0] == 200
    assert space.request("http://feast-demo-registry-rest/api/v1/entities?project=features")[0] == 200


def test_the_run_probes_each_server(played):
    assert "online, registry, registry-rest, offline, ui answered in 1 pod; 2 views could be read" in played.output


def test_a_materialized_feature_is_served_to_who_has_a_token(space, materialized):
    skipped, unfilled, result = materialized

    assert (skipped["changed"], unfilled) == (True, None)
    assert (result["rc"], result["changed"], result["ran_in"]) == (0, True, "pod")
    assert f"ran in the serving pod {next(iter(space.pods()))}" in result["msg"]
    assert space.request("http://feast-demo-online/get-online-features", QUESTION, token=False)[0] == 401
    assert 0 < space.conv_rate() < 1
    assert space.conv_rate_by_sdk() == pytest.approx(space.conv_rate())


def test_a_namespace_admin_sees_the_store_on_one_screen(space, materialized):
    connection = {f"featurestore_{name}": value for name, value in space.admin_token().items() if value}
    variables = {"featurestore_namespace": space.name, "featurestore_request_timeout": PATIENCE}

    shown = playbook("feastops.k8s.status", variables=connection | variables | {"featurestore_probe": "true"}).output

    assert re.search(rf'"{space.name}/demo +Ready +1/1 +0.69.0 +- +\d.* ago +- +Serving",', shown)
    assert re.search(r'"  driver_hourly_stats +\d[\w ]* 1d +fresh",', shown)
    assert re.search(rf'"  ui +feast-demo-ui.{space.name}.svc.cluster.local:80",', shown)
    assert "Normal ScalingReplicaSet, Deployment feast-demo: Scaled up" in shown


def test_callers_of_another_namespace_follow_the_page_for_clients(space, materialized, tmp_path):
    with PodSpace.new(space.kube) as checkout:

        def page(language):
            found = snippets("clients.md", language)
            return [it.replace("ml-team", space.name).replace("checkout", checkout.name) for it in found]

        def shell(commands):
            env = ansible_environment({"KUBECONFIG": space.connection["kubeconfig"]})
            return subprocess.check_output(["bash", "-ec", commands], cwd=tmp_path, env=env, text=True)

        (service, notebook, _permission), (write_file, get_token, curl, _bind) = page("python"), page("sh")
        shell(write_file)
        checkout.kubectl("create", "configmap", "notebook", f"--from-file={tmp_path}/feature_store.yaml")
        mounts = {"volumeMounts": [{"name": "notebook", "mountPath": "/notebook"}], "workingDir": "/notebook"}
        volumes = [{"name": "notebook", "configMap": {"name": "notebook"}}]
        checkout.start(pod("client", container("client", FEAST, "sleep", "infinity", **mounts), volumes=volumes))
        url, servers = f"http://feast-demo-online.{space.name}/get-online-features", set(space.pods())
        assert checkout.request(url, QUESTION)[0] == 403

        documents = case("own-all-servers")
        documents[-1]["spec"] |= yaml.safe_load(page("yaml")[0])
        space.roll_out(*documents)
        until(lambda: checkout.request(url, QUESTION)[0] == 200)

        value = space.conv_rate()
        assert [float(checkout.python(it)) for it in (service, notebook)] == pytest.approx([value, value])
        port = free_port()
        forwarding = [
            space.kube.cluster.kubectl,
            "-n",
            space.name,
            "port-forward",
            "svc/feast-demo-online",
            f"{port}:80",
        ]
        with subprocess.Popen(forwarding, env=os.environ | {"KUBECONFIG": space.connection["kubeconfig"]}) as forwarder:
            try:
                until(lambda: listens(port) or forwarder.poll())
                assert json.loads(shell(get_token + curl.replace("6566", str(port))))["results"][1]["values"] == [value]
            finally:
                forwarder.terminate()
        assert set(space.pods()) == servers


@contextmanager
def having_checks(space, *checks):
    """The probe takes them from the status. A real release would need a repository and databases."""

    def write(status):
        space.kube.client.patch(space.ref("ConfigMap", "feast-demo-state"), {"data": {"status": json.dumps(status)}})

    before = space.status()
    write(before | {"applied": before["applied"] | {"extensions": {"release": {"checks": checks}}}})
    try:
        yield
    finally:
        write(before)


def test_the_probe_asks_a_releases_checks_and_looks_at_the_values(space, materialized):
    rate, nobody = "driver_hourly_stats:conv_rate", {"driver_id": [1001, 7]}
    good = [check(rate), check(rate, entities=nobody, allowNull=True)]
    service = {"featureService": "no_such", "entities": nobody}

    with having_checks(space, *good):
        passed = space.probe()["stores"][0]["probe"]
    with having_checks(space, *good, check(rate, entities=nobody), service):
        failed = space.probe(fails=True)["msg"]

    assert (passed["result"], passed["message"].endswith("; 2 checks passed")) == ("Serving", True)
    assert f"release.checks[2] failed: {rate} is null for driver_id=7;" in failed
    assert "answered release.checks[3] with 404: Feature service no_such does not exist" in failed
    assert not re.search(r"checks\[[01]]", failed)


def test_the_probes_code_reads_a_remote_registry_and_needs_a_token_for_it(space):
    def read(*editing):
        config = space.get("ConfigMap", "feast-demo-client")["data"]["feature_store.yaml"].replace(*editing)
        words = ["env", f"FEATURE_STORE_YAML_BASE64={to_base64(config)}", *command("views", {"timeout": 60}, PATIENCE)]
        return json.loads(space.kubectl("exec", "client", "--", *words).partition("feast-probe:")[2])

    views = {view["name"]: view for view in read("", "")["views"]}

    assert views["driver_hourly_stats"]["question"]["entities"] == {"driver_id": [0]}
    assert re.search("answered: .*token", read("type: kubernetes", "type: no_auth")["error"], re.IGNORECASE)


def test_applying_what_is_there_is_no_change(space):
    result = space.job("apply")

    assert (result["rc"], result["changed"]) == (0, False), result["output"]
    assert "Applying changes for project features" in result["output"]


def test_a_failing_command_fails_the_task_and_no_shell_reads_its_arguments(space):
    result = space.job(arguments=["entities", "describe", "nobody; id $(id)"], fails=True)

    assert (result["rc"], result["changed"]) == (1, False)
    assert "Entity nobody; id $(id) does not exist" in result["msg"]


def test_the_deadline_stops_a_command_in_the_pod(space):
    result = space.job(arguments=["serve", "--port", "7777"], deadline=1, fails=True)

    assert "was stopped at its deadline of 1 s" in result["msg"]
    commands = space.kubectl("exec", result["pod"], "-c", "online", "--", "bash", "-c", "cat /proc/*/cmdline || true")
    assert "--port\x007777" not in commands
