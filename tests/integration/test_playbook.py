"""The playbook and the role, through the real ansible-playbook."""

import json
import re
import socket

import pytest
import yaml
from ansible.parsing.vault import VaultLib, VaultSecret

from ansible_collections.feastops.k8s.plugins.module_utils._fleet.run import unpack
from tests.support.manifests import NO_AUTH, SHARED_STORES, secret, services, store
from tests.support.modules import leaks, playbook, pod_of

DEPLOY = "feastops.k8s.deploy"


def vaulted(text):
    return VaultLib([("default", VaultSecret(b"open sesame"))]).encrypt(text).decode()


def inline(text, indent=2):
    return "!vault |\n" + "".join(" " * indent + line + "\n" for line in vaulted(text).splitlines())


@pytest.fixture
def play(space, tmp_path):
    """Runs in an empty folder, in the test's namespace, with the vault's password at hand."""
    (tmp_path / "password").write_text("open sesame\n")

    def run(*arguments, fails=False, env=None, **variables):
        variables = {
            f"featurestore_{name}": value
            for name, value in {"wait": False, "namespace": space.name, **variables}.items()
        }
        env = {
            "KUBECONFIG": space.kube.cluster.audited_kubeconfig,
            "ANSIBLE_VAULT_PASSWORD_FILE": "password",
            **(env or {}),
        }
        return playbook(*(arguments or [DEPLOY]), variables=variables, env=env, cwd=tmp_path, fails=fails)

    return run


def test_a_file_in_the_working_directory_is_previewed_deployed_and_removed(space, play, tmp_path):
    # The collection has a playbook of this name, which must not be taken for the manifest.
    (tmp_path / "deploy.yml").write_text(yaml.safe_dump(store(services(podAnnotations={"note": "{{ 7*7 }}"}))))
    with space.kube.audit() as requests:
        preview = play(DEPLOY, "--check", "--diff", src="deploy.yml")
    assert [request for request in requests if request.is_stored] == []
    assert f"+++ after: Deployment {space.name}/feast-demo" in preview.output

    played = play(
        DEPLOY,
        "-e",
        "featurestore_src=deploy.yml featurestore_cron_job_image=mirror/kubectl",
        env={"RELATED_IMAGE_FEATURE_SERVER": "mirror/feast"},
    )
    assert played.changed == preview.changed == 5
    assert f"Server {space.kube.cluster.server}" in played.output
    assert f"onlineStore: feast-demo-online.{space.name}.svc.cluster.local:80" in played.output
    assert space.get("Deployment")["spec"]["template"]["metadata"]["annotations"] == {"note": "{{ 7*7 }}"}
    assert [pod_of(space.get(kind))["containers"][0]["image"] for kind in ("Deployment", "CronJob")] == [
        "mirror/feast",
        "mirror/kubectl",
    ]

    assert (
        "Absent, "
        in play(DEPLOY, "-e", "featurestore_name=demo featurestore_state=absent featurestore_delete_data=false").output
    )
    assert space.get("Deployment") is None


def test_the_role_waits_by_default_and_leaves_its_result_also_after_a_failure(space, play, tmp_path):
    tasks = [
        {
            "block": [{"ansible.builtin.include_role": {"name": "feastops.k8s.featurestore"}}],
            "rescue": [
                {"ansible.builtin.copy": {"content": "{{ featurestore_result | to_json }}", "dest": "result.json"}}
            ],
        }
    ]
    (tmp_path / "site.yml").write_text(yaml.safe_dump([{"hosts": "localhost", "gather_facts": False, "tasks": tasks}]))
    (tmp_path / "files").mkdir()
    (tmp_path / "files" / "store.yaml").write_text(
        yaml.safe_dump(store(services(podAnnotations={"note": "{{ 7*7 }}"})))
    )
    # Empty text is what a survey sends for a question that was skipped.
    played = play("site.yml", src="store.yaml", wait="", wait_timeout="1", state="", context="", overrides="")
    assert "not ready after 1 s" in played.output
    (result,) = json.loads((tmp_path / "result.json").read_text())
    assert (result["name"], result["namespace"], result["status"]["phase"]) == ("demo", space.name, "Pending")
    assert result["status"]["applied"]["services"]["podAnnotations"] == {"note": "{{ 7*7 }}"}
    assert {"kind": "Deployment", "name": "feast-demo", "namespace": space.name, "action": "created"} in result[
        "changes"
    ]


def closed_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.mark.parametrize("fault", ["spec", "secret", "key", "server", "token", "namespace", "context"])
def test_a_failure_is_one_clear_message_and_writes_no_child(space, play, fault):
    cluster = space.kube.cluster
    variables, message = {
        "spec": ({"definition": store({"replica": 2})}, "spec.replica: unknown field; did you mean replicas?"),
        "secret": (
            {"definition": store(NO_AUTH, services(onlineStore=SHARED_STORES["services"]["onlineStore"]))},
            "create it, or add it to the input",
        ),
        "key": (
            {"definition": [store(SHARED_STORES), secret(redis="password: canary-pw")]},
            "add it or set secretKeyName",
        ),
        "server": (
            {"host": f"https://127.0.0.1:{closed_port()}", "api_key": "canary-token"},
            "cannot reach https://127.0.0.1:",
        ),
        "token": (
            {"host": cluster.server, "api_key": "canary-token", "ca_cert": cluster.ca_cert},
            "did not accept the credentials",
        ),
        "namespace": ({"namespace": "no-such"}, "there is no namespace"),
        "context": ({"context": "no-such"}, "; use one of: "),
    }[fault]
    with space.kube.audit() as requests:
        played = play(fails=True, **{"definition": store(), **variables})
    failures = [line for line in played.output.splitlines() if line.startswith("fatal:")]
    assert len(failures) == 1
    assert failures[0].count(message) == 1
    assert not leaks(played.output)
    assert [request for request in requests if request.is_stored] == []


@pytest.mark.parametrize("outcome", ["deployed", "bad spec", "bad Secret", "refused"])
def test_no_vaulted_password_shows_at_any_verbosity(space, play, tmp_path, outcome):
    text = "connection_string: redis,password={{ redis_password }}" + (": [" if outcome == "bad Secret" else "")
    spec = store(SHARED_STORES, {"replicas": "{{ redis_password }}"} if outcome == "bad spec" else {})
    definition = yaml.safe_dump({"featurestore_definition": [secret(redis=text, sql="{{ registry }}"), spec]})
    (variables := tmp_path / "group_vars" / "all").mkdir(parents=True)
    (variables / "main.yml").write_text(f"redis_password: {inline('canary-redis-pw')}{definition}")
    (variables / "vault.yml").write_text(vaulted("registry: 'path: postgresql://me:canary-sql-pw@pg/db'"))
    (tmp_path / "hosts").write_text("localhost ansible_connection=local\n")
    if outcome == "refused":
        space.create({**secret(redis="canary-old-pw"), "immutable": True})

    output = play(DEPLOY, "-i", "hosts", "-vvvv", "--diff", fails=outcome != "deployed").output
    assert not leaks(output)
    plans = re.findall(r'"plan": "([^"]+)"', output)
    assert plans
    assert not any(leaks(it.model_dump_json()) for run, state in map(unpack, set(plans)) for it in (run.plan, state))
    if outcome == "deployed":
        assert "redis: <masked>" in output
        assert leaks(json.dumps(space.get("Secret", "stores")))


def test_vaulted_files_and_values_are_read_but_stay_in_secrets(space, play, tmp_path):
    (folder := tmp_path / "stores").mkdir()
    (folder / "store.yaml").write_text(vaulted(yaml.safe_dump(store(SHARED_STORES))))
    header = "apiVersion: v1\nkind: Secret\nmetadata: {name: stores}\nstringData:\n  redis: ''\n"
    (folder / "secret.yaml").write_text(f"{header}  sql: {inline('path: canary-sql-pw', 4)}")
    exposed = "apiVersion: feast.dev/v1\nkind: FeatureStore\nmetadata: {name: exposed}\nspec:\n  feastProject: "
    (folder / "exposed.yaml").write_text(exposed + inline("canary-pw", 4))

    output = play(DEPLOY, "-v", "--diff", src="stores", fails=True).output
    assert "spec.feastProject: is vaulted, but would be readable" in output
    assert not leaks(output)
    assert space.names("Deployment") == ["feast-demo"]
    assert leaks(json.dumps(space.get("Secret", "stores")))

    (tmp_path / "password").write_text("wrong\n")
    assert "cannot be decrypted; give its vault password" in play(src="stores", fails=True).output


def test_one_inventory_deploys_one_file_to_two_contexts_with_each_hosts_overrides(kube, tmp_path):
    spaces = {"staging": kube.new_namespace(), "production": kube.new_namespace()}
    config = yaml.safe_load(kube.cluster.audited_kubeconfig.read_text())
    base = config["contexts"][0]["context"]
    config["contexts"] = [{"name": name, "context": {**base, "namespace": it.name}} for name, it in spaces.items()]
    (tmp_path / "kubeconfig").write_text(yaml.safe_dump(config))
    (tmp_path / "store.yaml").write_text(yaml.safe_dump(store()))
    hosts = {
        name: {"featurestore_context": name, "featurestore_overrides": services(nodeSelector={"pool": name})}
        for name in spaces
    }
    common = {"ansible_connection": "local", "featurestore_kubeconfig": "kubeconfig", "featurestore_wait": False}
    (tmp_path / "hosts.yml").write_text(yaml.safe_dump({"clusters": {"hosts": hosts, "vars": common}}))

    playbook(DEPLOY, "-i", "hosts.yml", "-e", "featurestore_hosts=clusters featurestore_src=store.yaml", cwd=tmp_path)
    assert {name: pod_of(it.get("Deployment"))["nodeSelector"]["pool"] for name, it in spaces.items()} == {
        name: name for name in spaces
    }


def test_module_defaults_and_a_tasks_environment_set_the_connection(space, tmp_path):
    kubeconfig = str(space.kube.cluster.audited_kubeconfig)
    info = {"feastops.k8s.featurestore_info": {"namespace": space.name, "query": "[].name"}, "register": "found"}
    check = {"ansible.builtin.assert": {"that": "found.result == ['demo']"}}
    common = {"hosts": "localhost", "gather_facts": False}
    plays = [
        {
            **common,
            "module_defaults": {"group/feastops.k8s.k8s": {"kubeconfig": kubeconfig, "namespace": space.name}},
            "vars": {"featurestore_definition": store(), "featurestore_wait": False},
            "roles": ["feastops.k8s.featurestore"],
            "tasks": [info, check],
        },
        {**common, "tasks": [{**info, "environment": {"KUBECONFIG": kubeconfig}}, check]},
    ]
    (tmp_path / "site.yml").write_text(yaml.safe_dump(plays))
    assert playbook("site.yml", cwd=tmp_path).output.count("All assertions passed") == 2


ROLE = {"ansible.builtin.include_role": {"name": "feastops.k8s.featurestore"}}


def site(folder, *tasks, **keywords):
    play = {"hosts": "localhost", "gather_facts": False, "tasks": list(tasks), **keywords}
    (folder / "site.yml").write_text(yaml.safe_dump([play]))
    return folder / "site.yml"


@pytest.mark.parametrize("key", ["feastops.k8s.featurestore", "group/feastops.k8s.k8s"])
def test_the_role_follows_module_defaults_unless_a_variable_is_set(kube, tmp_path, key):
    spaces = {name: kube.new_namespace() for name in ("current", "staging", "testing")}
    config = yaml.safe_load(kube.cluster.audited_kubeconfig.read_text())
    base = config["contexts"][0]["context"]
    config["contexts"] = [{"name": name, "context": {**base, "namespace": it.name}} for name, it in spaces.items()]
    (tmp_path / "kubeconfig").write_text(yaml.safe_dump(config | {"current-context": "current"}))
    spaces["current"].deploy(store())
    spaces["staging"].deploy(store())

    # The role's own default for the state wins, so the second call deploys.
    defaults = {"context": "staging", "state": "absent"}
    removal = {"featurestore_state": "absent", "featurestore_context": "{{ omit }}", "featurestore_namespace": ""}
    creation = {"featurestore_spec": {"feastProject": "{{ 'ot' ~ 'her' }}", "replicas": "{{ omit }}"}}
    tasks = {**ROLE, "vars": removal}, {**ROLE, "vars": creation | {"featurestore_context": "testing"}}
    path = site(
        tmp_path,
        *tasks,
        module_defaults={key: defaults},
        vars={"featurestore_name": "demo", "featurestore_wait": False},
    )
    output = playbook(path, env={"KUBECONFIG": tmp_path / "kubeconfig"}).output

    assert [name for name, it in spaces.items() if it.get("Deployment")] == ["current", "testing"]
    assert spaces["testing"].status()["applied"]["feastProject"] == "other"
    assert "argsplat" not in output


def test_a_variable_that_cannot_be_templated_stops_the_run(space, play):
    output = play(definition=store(), context="{{ mistyped }}", fails=True).output
    assert "'mistyped' is undefined" in output
    assert space.get("Deployment") is None


def test_a_misspelt_variable_does_not_send_the_run_to_the_current_context(space, play):
    output = play(definition=store(), contex="staging", fails=True).output
    assert "featurestore_contex: is unknown; did you mean featurestore_context?" in output
    assert space.get("Deployment") is None


def test_a_call_that_fails_early_does_not_leave_the_result_of_the_one_before(play, tmp_path):
    def saving(name):
        return {"ansible.builtin.copy": {"content": "{{ featurestore_result | to_json }}", "dest": name}}

    second = {"block": [{**ROLE, "vars": {"featurestore_context": "no-such"}}], "rescue": [saving("second")]}
    play(site(tmp_path, ROLE, saving("first"), second), definition=store())
    assert [len(json.loads((tmp_path / name).read_text())) for name in ("first", "second")] == [1, 0]


def test_stages_with_no_plan_say_so_once(play, tmp_path):
    late = play(DEPLOY, "--start-at-task", "Write status, and wait", definition=store(), fails=True).output
    ignoring = site(tmp_path, roles=["feastops.k8s.featurestore"], ignore_errors=True)
    ignored = play(ignoring, definition=store(), context="no-such").output
    for output, count in ((late, 1), (ignored, 2)):
        failures = [line for line in output.splitlines() if line.startswith("fatal:")]
        assert len(failures) == count
        assert "run the role from its first task" in failures[-1]


def test_the_other_playbooks_take_every_connection_variable_of_the_role(space):
    space.deploy(store())
    connection = {f"featurestore_{name}": value for name, value in space.admin_token().items() if value}
    variables = connection | {"featurestore_namespace": space.name, "featurestore_name": "demo"}

    assert "feast-demo-online" in playbook("feastops.k8s.status", variables=variables).output
    failed = playbook("feastops.k8s.materialize", variables=variables, env={"ANSIBLE_SHOW_CUSTOM_STATS": 1}, fails=True)
    assert f"FeatureStore {space.name}/demo" in failed.output.partition("featurestore_materialized")[2]
    removal = variables | {"featurestore_operator_state": "absent"}
    assert "forbidden" in playbook("feastops.k8s.install_operator", variables=removal, fails=True).output
