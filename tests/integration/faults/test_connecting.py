"""Each way in that kubectl has. The server says whom it took us for."""

import base64
import datetime
import json
import os
import signal
import ssl
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import pytest
import trustme
import urllib3
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from ansible_collections.feastops.k8s.plugins.module_utils._ansible.options import connection_options
from ansible_collections.feastops.k8s.plugins.module_utils._cluster import connection, credentials, kubeconfig
from ansible_collections.feastops.k8s.plugins.module_utils._cluster.client import Client
from ansible_collections.feastops.k8s.plugins.module_utils._cluster.connection import create_urllib3_context
from ansible_collections.feastops.k8s.plugins.module_utils._cluster.errors import ApiError, ClusterError
from ansible_collections.feastops.k8s.plugins.module_utils._cluster.execution import execute
from ansible_collections.feastops.k8s.plugins.module_utils._errors import InputError
from ansible_collections.feastops.k8s.plugins.module_utils._install.manifests import Shard
from feast_operator.launch import Launch
from tests.support.cluster import eventually
from tests.support.manifests import store
from tests.support.modules import ansible_environment, call, leaks, playbook
from tests.support.paths import ROOT
from tests.support.proxy import Proxy

EXEC_VERSION = "client.authentication.k8s.io/v1"


@pytest.fixture(autouse=True)
def _alone(monkeypatch, tmp_path):
    """No cluster or proxy of the developer's is in reach, and no key may be left in a temporary file."""
    for name in ("KUBECONFIG", "KUBERNETES_SERVICE_HOST", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.lower(), raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    yield
    assert not list((tmp_path / "temporary").iterdir())


@pytest.fixture
def config(kube):
    def make(user, context=None, **cluster):
        cluster = {"server": kube.cluster.server, "certificate-authority": str(kube.cluster.ca_cert), **cluster}
        return {
            "current-context": "it",
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it", **(context or {})}}],
            "clusters": [{"name": "it", "cluster": cluster}],
            "users": [{"name": "it", "user": user}],
        }

    return make


@pytest.fixture
def token(proxy):
    """Of the user "operator"."""
    return proxy.token


@pytest.fixture
def certificate(kube):
    """The certificate and key of the user "carol"."""
    return issue(kube, "carol")


def issue(kube, user):
    cluster = kube.cluster
    authority = trustme.CA.from_pem(cluster.client_ca_cert.read_bytes(), cluster.client_ca_key.read_bytes())
    return pair(authority.issue_cert(user, common_name=user))


def pair(issued):
    return issued.cert_chain_pems[0].bytes().decode(), issued.private_key_pem.bytes().decode()


def connect(**options):
    return Client(connection_options(options))


def review(client):
    path, body = "/apis/authentication.k8s.io/v1/selfsubjectreviews", {"kind": "SelfSubjectReview"}
    text = client.transport.send("POST", path, "ask who we are", None, body, {"Content-Type": "application/json"})
    return json.loads(text)["status"]["userInfo"]


def who(**options):
    with connect(**options) as client:
        return review(client)["username"]


def refusal(**options):
    result = call("featurestore", definition=store(), check=True, fails=True, **options)
    assert not leaks(str(result))
    return result["msg"]


def saved(path, content):
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return str(path)


def as_data(certificate, key):
    parts = {"client-certificate-data": certificate, "client-key-data": key}
    return {name: base64.b64encode(text.encode()).decode() for name, text in parts.items()}


def plugin(code):
    return {"exec": {"apiVersion": EXEC_VERSION, "command": sys.executable, "args": ["-Sc", code]}}


def printing(status):
    return f"print({json.dumps({'apiVersion': EXEC_VERSION, 'kind': 'ExecCredential', 'status': status})!r})"


def test_a_kubeconfig_list_is_merged_and_the_first_file_wins(config, token, tmp_path, monkeypatch):
    whole = config({"token": token}, {"namespace": "team"})
    other = {"name": "other", "context": {"cluster": "it", "user": "it", "namespace": "elsewhere"}}
    files = [
        str(tmp_path / "missing"),
        saved(tmp_path / "empty", ""),
        saved(tmp_path / "first", {key: whole[key] for key in ("current-context", "contexts", "users")}),
        saved(tmp_path / "last", config({"token": "canary-wrong"}) | {"current-context": "other", "contexts": [other]}),
    ]
    monkeypatch.setenv("KUBECONFIG", ":".join(files))

    for options, namespace in (({}, "team"), ({"context": "other"}, "elsewhere"), ({"kubeconfig": files}, "team")):
        with connect(**options) as client:
            assert (review(client)["username"], client.connection.namespace) == ("operator", namespace)
    assert 'has no context "none"; use one of: it, other' in refusal(context="none")


def test_a_kubeconfig_as_data_as_text_and_in_the_home_folder(config, token, tmp_path):
    given = config({"token": token})
    assert who(kubeconfig=given) == who(kubeconfig=json.dumps(given)) == "operator"
    (tmp_path / ".kube").mkdir()
    saved(tmp_path / ".kube" / "config", given)
    assert who() == "operator"


def test_options_win_over_the_kubeconfig(kube, config, token, proxy):
    assert who(kubeconfig=config({"token": token}), host=proxy.url) == "operator"
    assert proxy.seen
    untrusted = config({"token": token}, **{"certificate-authority": str(kube.cluster.client_ca_cert)})
    assert "cannot trust" in refusal(kubeconfig=untrusted)
    assert who(kubeconfig=untrusted, ca_cert=str(kube.cluster.ca_cert)) == "operator"
    assert who(kubeconfig=untrusted, validate_certs=False) == "operator"
    assert who(kubeconfig=config({"token": "canary-wrong"}), api_key=f"{token}\n") == "operator"


def test_the_variables_that_awx_sets(kube, token, monkeypatch):
    variables = {"HOST": kube.cluster.server, "API_KEY": token, "SSL_CA_CERT": kube.cluster.ca_cert, "VERIFY_SSL": True}
    for name, value in variables.items():
        monkeypatch.setenv(f"K8S_AUTH_{name}", str(value))
    assert who() == "operator"


def test_a_context_that_is_named_is_never_passed_over_for_another_server(kube, config, token, monkeypatch):
    given = config({"token": token})
    assert "context: has no effect" in refusal(context="staging", host=kube.cluster.server, api_key=token)
    monkeypatch.setenv("K8S_AUTH_HOST", kube.cluster.server)
    assert "kubeconfig: the variable K8S_AUTH_HOST" in refusal(kubeconfig=given)
    monkeypatch.setenv("K8S_AUTH_API_KEY", token)
    assert "context: the variable K8S_AUTH_HOST" in refusal(context="staging")


def test_the_server_is_checked_unless_that_is_clearly_waived(kube, config, token):
    wrong = str(kube.cluster.client_ca_cert)

    def skipping(value):
        return config({"token": token}, **{"certificate-authority": wrong, "insecure-skip-tls-verify": value})

    assert who(kubeconfig=skipping(value=True)) == "operator"
    assert "cannot trust" in refusal(kubeconfig=skipping("false"))
    assert "cannot trust" in refusal(kubeconfig=skipping(value=True), ca_cert=wrong)


def test_client_certificates(kube, config, certificate, tmp_path):
    inline = config(as_data(*certificate))
    with connect(kubeconfig=inline) as first:
        assert who(kubeconfig=inline) == review(first)["username"] == "carol"

    saved(tmp_path / "me.crt", certificate[0])
    saved(tmp_path / "me.key", certificate[1])
    relative = config({"client-certificate": "me.crt", "client-key": "me.key"})
    assert who(kubeconfig=saved(tmp_path / "config", relative)) == "carol"
    server = {"host": kube.cluster.server, "ca_cert": str(kube.cluster.ca_cert)}
    assert who(client_cert="~/me.crt", client_key="~/me.key", **server) == "carol"
    assert who(client_cert=saved(tmp_path / "both.pem", "".join(certificate)), **server) == "carol"


def test_a_client_certificate_is_read_again_when_it_has_been_replaced(kube, config, tmp_path):
    file = saved(tmp_path / "me.pem", "".join(pair(trustme.CA().issue_cert("nobody"))))
    with connect(kubeconfig=config({"client-certificate": file, "client-key": file})) as client:
        saved(tmp_path / "me.pem", "".join(issue(kube, "dave")))
        assert review(client)["username"] == "dave"


@pytest.mark.parametrize("source", ["kubeconfig", "plugin"])
def test_a_run_that_is_killed_leaves_no_key_behind(config, certificate, proxy, tmp_path, source):
    keys = {"clientCertificateData": certificate[0], "clientKeyData": certificate[1]}
    user = as_data(*certificate) if source == "kubeconfig" else plugin(printing(keys))
    # The proxy holds the run at its first connection, when it has loaded its credentials.
    held, killed = threading.Event(), threading.Event()
    proxy.inject(lambda _request: held.set() or killed.wait())
    (folder := tmp_path / "of-the-run").mkdir()
    env = {"TMPDIR": folder, "KUBECONFIG": saved(tmp_path / "config", config(user, **{"proxy-url": proxy.url}))}
    command = [Path(sys.executable).with_name("ansible-playbook"), "feastops.k8s.status"]
    with subprocess.Popen(command, env=ansible_environment(env), stdin=subprocess.DEVNULL) as run:
        try:
            eventually(held.is_set)
            # A worker may lead a session of its own.
            for pid in [run.pid, *map(int, Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text().split())]:
                os.kill(pid, signal.SIGKILL)
        finally:
            killed.set()
    assert [it for it in folder.rglob("*") if it.is_file() and b"PRIVATE KEY" in it.read_bytes()] == []


def test_an_exec_plugin_runs_once_however_soon_its_token_expires(config, token, certificate, tmp_path):
    expiry = (datetime.datetime.now(datetime.UTC) + datetime.timedelta(minutes=2)).strftime("%Y-%m-%dT%H:%M:%SZ")
    counting = f"open({str(tmp_path / 'runs')!r}, 'a').write('x');"
    given = config(plugin(counting + printing({"token": token, "expirationTimestamp": expiry})))
    call("featurestore", definition=store(), check=True, kubeconfig=given)
    assert (tmp_path / "runs").read_text() == "x"

    keys = {"clientCertificateData": certificate[0], "clientKeyData": certificate[1]}
    assert who(kubeconfig=config(plugin(printing(keys)))) == "carol"


def test_an_exec_plugin_is_given_its_variables_and_its_cluster(kube, config, token, tmp_path):
    noting = f"import os; open({str(tmp_path / 'seen')!r}, 'w').write(os.environ[os.environ['WHICH']]);"
    user = plugin(noting + printing({"token": token}))
    user["exec"] |= {"env": [{"name": "WHICH", "value": "KUBERNETES_EXEC_INFO"}], "provideClusterInfo": True}
    extensions = [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "lab"}}]
    assert who(kubeconfig=config(user, extensions=extensions)) == "operator"
    seen = json.loads((tmp_path / "seen").read_text())
    assert (seen["apiVersion"], seen["kind"]) == (EXEC_VERSION, "ExecCredential")
    assert (seen["spec"]["cluster"]["server"], seen["spec"]["cluster"]["config"]) == (
        kube.cluster.server,
        {"audience": "lab"},
    )


def logging_in(token, code_entered):
    """A plugin that prompts with no line break, and then waits for the user. It gives up after a minute."""
    return plugin(
        "import os, signal, time; signal.alarm(60); os.write(2, b'Enter the code WDJB: ')\n"
        f"while not os.path.exists({str(code_entered)!r}): time.sleep(0.05)\n{printing({'token': token})}"
    )


def test_a_playbook_shows_a_plugins_prompt_while_the_plugin_waits(space, config, token, tmp_path):
    given = config(logging_in(token, tmp_path / "entered"), {"namespace": space.name})
    env = ansible_environment({"KUBECONFIG": saved(tmp_path / "config", given)})
    command = [Path(sys.executable).with_name("ansible-playbook"), "feastops.k8s.status"]
    with subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as run:
        assert "Enter the code WDJB:\n" in run.stdout
        (tmp_path / "entered").touch()
        rest = run.stdout.read()
    assert run.returncode == 0, rest
    assert token not in rest


def test_on_another_host_a_plugin_that_waits_is_ended_and_quoted(config, token, tmp_path):
    options = {"kubeconfig": config(logging_in(token, tmp_path / "never")), "request_timeout": 2}
    play = {"hosts": "localhost", "gather_facts": False, "tasks": [{"feastops.k8s.featurestore_info": options}]}
    env = {"ANSIBLE_CONNECTION_PLUGINS": ROOT / "tests" / "support" / "connection_plugins", "ELSEWHERE_HOME": tmp_path}
    variables = {"ansible_connection": "elsewhere"}
    output = playbook(saved(tmp_path / "play.yml", [play]), variables=variables, env=env, fails=True).output
    assert "request_timeout of 2 s, and this task cannot show its prompts. Enter the code WDJB:); log in" in output


def test_a_plugin_that_waits_in_silence_is_named_and_has_no_time_limit(config, token, tmp_path, monkeypatch):
    monkeypatch.setattr(kubeconfig, "_MENTION_AFTER", 0.3)
    user, lines = logging_in(token, tmp_path / "entered"), []
    user["exec"]["args"][1] = user["exec"]["args"][1].replace("Enter the code WDJB: ", "")
    options = {"kubeconfig": config(user), "request_timeout": 0.01}
    opened = connection.Connection(options, lambda line: (lines.append(line), (tmp_path / "entered").touch()))
    assert opened.credentials.authorization == f"Bearer {token}"
    assert lines == [f"waiting for the credential plugin {sys.executable}"]


def test_a_browser_that_a_plugin_has_left_open_holds_nothing_up(config, token, tmp_path):
    opening = "import subprocess; pid = subprocess.Popen(['sleep', '60'], stdout=subprocess.DEVNULL).pid;"
    noting = f"open({str(tmp_path / 'pid')!r}, 'w').write(str(pid));"
    assert who(kubeconfig=config(plugin(opening + noting + printing({"token": token})))) == "operator"
    os.kill(int((tmp_path / "pid").read_text()), signal.SIGKILL)


def test_a_certificate_wins_over_a_plugin_as_it_does_for_kubectl(space, config, token, certificate, tmp_path):
    user = plugin(printing({"token": token}))
    user["exec"]["interactiveMode"] = "Never"
    file = saved(tmp_path / "config", config(user | as_data(*certificate)))
    answer = json.loads(space.kubectl("--kubeconfig", file, "auth", "whoami", "--output", "json"))
    assert who(kubeconfig=file) == answer["status"]["userInfo"]["username"] == "carol"


def test_an_auth_providers_token_is_used(config, token):
    assert who(kubeconfig=config({"auth-provider": {"name": "gcp", "config": {"access-token": token}}})) == "operator"


@pytest.mark.parametrize(
    ("user", "words"),
    [
        (plugin("raise SystemExit('the login has expired')"), "the login has expired"),
        (plugin("raise SystemExit(3)") | {"username": "me", "password": "canary-password"}, "returned 3"),
        (plugin("print('canary-token')"), "failed to decode"),
        (plugin(printing({})), "missing token"),
        (plugin(printing({"token": ""})), "gave no credential"),
        (plugin(printing({"token": "canary-token"}).replace("/v1", "/v0")), "is not an ExecCredential of"),
        ({"exec": {"apiVersion": EXEC_VERSION, "command": "no-such-plugin"}}, "credential plugin no-such-plugin"),
        ({"auth-provider": {"name": "unknown"}}, "its auth-provider failed"),
        ({"tokenFile": "/dev/null"}, "its tokenFile failed"),
        ({"tokenFile": "/no/such/token"}, "/no/such/token"),
        ({"token": "canary-one\ntwo"}, "line break"),
        ({"token": "canary-\u201cquoted"}, "stray character"),
        ({"exec": "canary-command"}, "is malformed"),
        ("canary-token", "is malformed"),
    ],
)
def test_a_credential_that_fails_never_becomes_an_anonymous_request(config, proxy, user, words):
    assert words in refusal(kubeconfig=config(user, server=proxy.url))
    assert proxy.seen == []


def test_a_token_file_wins_and_is_read_again_when_its_token_expires(config, token, tmp_path):
    file = saved(tmp_path / "token", "canary-expired\n")
    given = config({"tokenFile": file, "token": token})
    assert "401 Unauthorized" in refusal(kubeconfig=given)
    with connect(kubeconfig=given) as client:
        saved(tmp_path / "token", f"{token}\n")
        assert review(client)["username"] == "operator"


def test_a_renewal_never_sends_the_token_of_another_cluster(config, proxy, tmp_path):
    expired = {"tokenFile": saved(tmp_path / "token", "expired")}
    with connect(kubeconfig=saved(tmp_path / "config", config(expired, server=proxy.url))) as client:
        saved(tmp_path / "config", config({"token": "of-another-cluster"}))
        with pytest.raises(ApiError, match="401 Unauthorized"):
            review(client)
    assert [request.headers["Authorization"] for request in proxy.seen] == ["Bearer expired"]


@pytest.fixture
def pod(kube, token, tmp_path, monkeypatch):
    """A pod's surroundings, with the account "operator" of the namespace "team"."""
    saved(tmp_path / "namespace", "team")
    saved(tmp_path / "token", token)
    saved(tmp_path / "ca.crt", kube.cluster.ca_cert.read_text())
    (tmp_path / ".kube").mkdir()
    monkeypatch.setattr(credentials, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", kube.cluster.server.rpartition(":")[2])
    return tmp_path


def test_in_a_pod(pod, token):
    saved(pod / "token", "canary-expired")
    with connect() as client:
        saved(pod / "token", token)
        assert (review(client)["username"], client.connection.namespace) == ("operator", "team")
    saved(pod / "token", "")
    assert "the pod's service account cannot be used" in refusal()


def test_in_a_pod_the_home_folders_kubeconfig_wins_if_it_names_a_cluster(pod, config, certificate, monkeypatch):
    file, given = pod / ".kube" / "config", config(as_data(*certificate))
    saved(file, given | {"current-context": ""})
    assert who() == "operator"
    saved(file, {"current-context": "it", "contexts": [{"name": "it", "context": {"namespace": "chosen"}}]})
    with connect() as client:
        assert (review(client)["username"], client.connection.namespace) == ("operator", "chosen")
    saved(file, given | {"current-context": "gone"})
    assert 'has no context "gone"' in refusal()

    saved(file, given)
    assert who() == "carol"
    assert "there is no kubeconfig at" in refusal(kubeconfig=str(pod / "misspelt"))
    assert "has no current context" in refusal(kubeconfig=saved(pod / "empty", ""))
    monkeypatch.setenv("KUBECONFIG", "/dev/null")
    assert who() == "operator"


def test_the_operator_and_its_runs_use_the_pods_account_whatever_is_in_its_home(pod, config, certificate):
    saved(pod / ".kube" / "config", config(as_data(*certificate)))
    launch = Launch([], pod, pod, pod, Shard())
    with launch.connect() as client:
        assert review(client)["username"] == "operator"
    assert who(kubeconfig=launch.play_environment()["FEAST_OPERATOR_KUBECONFIG"]) == "operator"


def test_tls_server_name(config, token):
    assert who(kubeconfig=config({"token": token}, **{"tls-server-name": "kubernetes"})) == "operator"
    message = refusal(kubeconfig=config({"token": token}, **{"tls-server-name": "other"}))
    assert "cannot trust" in message
    assert "not valid for 'other'" in message


def test_an_authority_with_no_key_identifiers_is_trusted_as_kubectl_trusts_it(
    kube, config, token, tmp_path, monkeypatch
):
    def as_strict_as_python_3_13(real=create_urllib3_context, **settings):
        context = real(**settings)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(connection, "create_urllib3_context", as_strict_as_python_3_13)
    ours = x509.load_pem_x509_certificate(kube.cluster.ca_cert.read_bytes())
    key = serialization.load_pem_private_key(kube.cluster.ca_cert.with_suffix(".key").read_bytes(), None)
    validity = ours.not_valid_before_utc, ours.not_valid_after_utc
    bare = x509.CertificateBuilder(ours.subject, ours.subject, key.public_key(), 1, *validity)
    bare = bare.add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
    file = saved(tmp_path / "ca.crt", bare.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM).decode())
    assert who(kubeconfig=config({"token": token}), ca_cert=file) == "operator"


def test_a_server_that_wants_a_client_certificate_is_not_called_untrusted(kube, config, token, pauses):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=kube.cluster.client_ca_cert)
    context.load_cert_chain(kube.cluster.directory / "server.crt", kube.cluster.directory / "server.key")
    context.verify_mode = ssl.CERT_REQUIRED
    gateway = Proxy(kube.cluster)
    gateway.socket = context.wrap_socket(gateway.socket, server_side=True)
    with gateway:
        message = refusal(kubeconfig=config({"token": token}, server=gateway.url.replace("http:", "https:")))
    assert "cannot reach" in message


def test_exec_connects_as_any_request_does(kube, space, config, token, certificate, proxy, tmp_path):
    """No pod runs here, so the server's refusal shows how far we came and whom it took us for."""

    def refused(client):
        with client, pytest.raises(ClusterError) as raised:
            execute(client, space.ref("Pod", "none"), "main", ["true"], 60, lambda _output: None)
        return str(raised.value)

    assert 'User "carol" cannot' in refused(connect(kubeconfig=config(as_data(*certificate))))
    admin, arrived = config({"token": token}), 'pods "none" not found'
    assert 'User "erin" cannot' in refused(connect(kubeconfig=admin, impersonate_user="erin"))
    groups = ["system:masters", "other"]
    assert arrived in refused(connect(kubeconfig=admin, impersonate_user="erin", impersonate_groups=groups))

    assert "verify failed" in refused(connect(kubeconfig=admin, ca_cert=str(kube.cluster.client_ca_cert)))
    assert arrived in refused(connect(kubeconfig=admin, ca_cert=str(kube.cluster.client_ca_cert), validate_certs=False))
    assert "'other'" in refused(connect(kubeconfig=config({"token": token}, **{"tls-server-name": "other"})))

    far = config({"token": token}, server="https://api.cluster.invalid", **{"tls-server-name": "kubernetes"})
    assert arrived in refused(connect(kubeconfig=far, proxy=proxy.url, proxy_headers={"user_agent": "ours"}))
    assert [(it.path, it.headers["User-Agent"]) for it in proxy.seen] == [("api.cluster.invalid:443", "ours")]

    expiring = config({"tokenFile": saved(tmp_path / "token", "expired")})
    assert "401 Unauthorized" in refused(connect(kubeconfig=expiring))
    client = connect(kubeconfig=expiring)
    saved(tmp_path / "token", token)
    assert arrived in refused(client)


def test_a_proxy_that_speaks_tls_carries_requests_and_exec(kube, space, config, token):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(kube.cluster.directory / "server.crt", kube.cluster.directory / "server.key")
    proxy = Proxy(kube.cluster)
    proxy.socket = context.wrap_socket(proxy.socket, server_side=True)
    with proxy, connect(kubeconfig=config({"token": token}), proxy=proxy.url.replace("http:", "https:")) as client:
        assert review(client)["username"] == "operator"
        with pytest.raises(ApiError, match='pods "none" not found'):
            execute(client, space.ref("Pod", "none"), "main", ["true"], 60, lambda _output: None)
    assert [request.method for request in proxy.seen] == ["CONNECT", "CONNECT"]


def test_proxy_url_and_no_proxy(config, token, proxy):
    given = config({"token": token}, **{"proxy-url": proxy.url.replace("//", "//me:p%40ss@")})
    for no_proxy in ("example.com,127.0.0.0/8", "127.0.0.1", "*"):
        assert who(kubeconfig=given, no_proxy=no_proxy) == "operator"
    assert proxy.seen == []

    assert who(kubeconfig=given, no_proxy="example.com") == "operator"
    [tunnel] = proxy.seen
    assert tunnel.headers["Proxy-Authorization"] == f"Basic {base64.b64encode(b'me:p@ss').decode()}"


def test_a_proxy_url_that_is_no_text_is_refused(config, token):
    with pytest.raises(InputError, match="proxy: is not an http or https URL"):
        connect(kubeconfig=config({"token": token}, **{"proxy-url": ["a", "b"]}))


def test_the_proxy_of_the_environment(config, token, proxy, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", proxy.url)
    assert who(kubeconfig=config({"token": token})) == "operator"
    assert proxy.seen == []

    far = config({"token": token}, server="https://api.cluster.invalid", **{"tls-server-name": "kubernetes"})
    assert who(kubeconfig=far) == "operator"
    assert [request.path for request in proxy.seen] == ["api.cluster.invalid:443"]
    monkeypatch.setenv("NO_PROXY", ".cluster.invalid")
    with connect(kubeconfig=far) as client:
        assert not isinstance(client.connection.pool, urllib3.ProxyManager)


@pytest.mark.parametrize(
    ("server", "covering", "others"),
    [
        (
            "api.example.com:6443",
            "*.example.com .example.com example.com API.example.com:6443 *.com:6443 other,*",
            "ample.com *example.com .api.example.com example.com:443 :6443 *:6443 , 192.0.2.0/24",
        ),
        ("example.com", "example.com example.com:443 com", ".example.com *.example.com example.com:80"),
        ("192.0.2.1:6443", "192.0.2.1 192.0.2.1:6443 192.0.2.9/24 *", "192.0.2.1:443 2.1 .1 192.0.2.128/25 ::/0"),
        ("[2001:db8::1]", "2001:db8::/32 2001:DB8:0::1 [2001:db8::1]:443", "[2001:db8::1]:1 2001:db9::/32 0.0.0.0/0"),
    ],
)
def test_no_proxy_is_read_as_kubectl_reads_it(monkeypatch, proxy, server, covering, others):
    """No request is made. The pool shows which way one would go."""
    monkeypatch.setenv("HTTPS_PROXY", proxy.url)

    def is_direct(entry):
        monkeypatch.setenv("NO_PROXY", f"first.invalid, {entry}")
        with connect(host=server, api_key="unused") as client:
            return not isinstance(client.connection.pool, urllib3.ProxyManager)

    assert list(filter(is_direct, f"{covering} {others}".split())) == covering.split()


def test_impersonation(config, token):
    other = {"as": "dave", "as-uid": "42", "as-groups": ["a", "b"], "as-user-extra": {"example.com/why": ["test"]}}
    given = config({"token": token, **other})
    with connect(kubeconfig=given) as client:
        groups, extra = ["a", "b", "system:authenticated"], other["as-user-extra"]
        assert review(client) == {"username": "dave", "uid": "42", "groups": groups, "extra": extra}
    with connect(kubeconfig=given, impersonate_user="erin", impersonate_groups=["c", "d"]) as client:
        assert review(client) == {"username": "erin", "groups": ["c", "d", "system:authenticated"]}
    assert 'User "erin" cannot' in refusal(kubeconfig=given, impersonate_user="erin")
    assert who(kubeconfig=given, api_key=token) == "dave"


def test_a_mistake_shows_no_credential(kube, config, proxy):
    given, server = config({"token": "canary-token"}), kube.cluster.server
    mistakes = [
        ({"kubeconfig": given}, "401 Unauthorized"),
        ({"kubeconfig": base64.b64encode(json.dumps(given).encode()).decode()}, "if it is in base64"),
        ({"kubeconfig": "users:\n- token: canary-token\n  : ["}, "is not a YAML mapping"),
        ({"kubeconfig": config({"client-key-data": "canary-key"})}, "malformed"),
        ({"kubeconfig": given, "host": server.replace("//", "//me:canary-password@")}, f"{server} did not accept"),
        ({"kubeconfig": given, "host": "https://me:canary-password@127.0.0.1:port"}, "is not a URL"),
        ({"kubeconfig": given, "proxy": proxy.url.replace("http://", "socks5://me:canary-password@")}, "proxy: is not"),
        ({"kubeconfig": given, "client_key": "canary-key" * 500}, "client_key: is not the path of a file"),
        ({"kubeconfig": config(as_data("canary-certificate", "canary-key"))}, "are not a certificate and its key"),
        ({"kubeconfig": given, "ca_cert": __file__}, "holds no certificate"),
        ({"kubeconfig": given, "password": "canary-password"}, "needs a username"),
    ]
    for options, words in mistakes:
        assert words in refusal(**options)
