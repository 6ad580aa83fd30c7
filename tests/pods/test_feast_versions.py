"""The launcher on other releases of Feast, and beside Feast as it is. These servers are processes on the node."""

import json
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from lab.feast_servers import LAUNCHER, Account, Repository, free_port
from tests.support import samples, tokens
from tests.support.manifests import store
from tests.support.paths import ROOT
from tests.support.pods import until

# The registry's servers listen on every address.
pytestmark = tokens.needs_node

LAUNCH = [*LAUNCHER, "--drain=0", "--check-tokens"]
KUBERNETES = {"type": "kubernetes"}


@pytest.fixture(scope="module")
def space(shared_space):
    """With the account and the rights of a store that has no pods."""
    shared_space.deploy(store())
    shared_space.kubectl(
        "create", "rolebinding", "reader", "--role=reader", f"--serviceaccount={shared_space.name}:caller"
    )
    shared_space.kubectl("delete", "deployment", "feast-demo", "--wait=false")
    return shared_space


@pytest.fixture(scope="module")
def bad(space):
    return tokens.bad_tokens(space, "caller")


@pytest.fixture
def relay(kube):
    with tokens.Relay(kube.cluster) as relay:
        yield relay


@pytest.fixture
def repository(space, relay, tmp_path):
    ca_cert, token = space.kube.cluster.directory / "ca.crt", tokens.issued(space, "feast-demo")
    account = Account(f"https://{relay.host}:{relay.port}", ca_cert, space.name, token)
    return lambda feast, auth: Repository(tmp_path / "repository", ROOT / ".cache" / feast, account, auth=auth)


def ask(repository, urls, **callers):
    command = [repository.python, tokens.CALLERS / "ask.py", json.dumps([urls, callers])]
    return json.loads(subprocess.check_output(command))


@pytest.mark.parametrize(
    ("feast", "ui_data"),
    samples.one_of(("feast-oldest", "registry"), ("feast-previous", "api/v1/entities?project=features")),
)
def test_every_server_checks_tokens_and_finishes_its_requests(space, bad, relay, repository, feast, ui_data):
    repo, (online, offline, grpc, rest, ui) = repository(feast, KUBERNETES), (free_port() for _ in range(5))
    repo.fill("reader")
    commands = {
        f"serve -p {online}": [online],
        f"serve_offline -p {offline}": [offline],
        f"serve_registry --grpc --rest-api --rest-port {rest} -p {grpc}": [grpc, rest],
        f"ui -h 127.0.0.1 -p {ui}": [ui],
    }
    urls = {
        "online": f"http://127.0.0.1:{online}/get-online-features",
        "offline": f"flight://127.0.0.1:{offline}",
        "registry": f"grpc://127.0.0.1:{grpc}",
        "registry-rest": f"http://127.0.0.1:{rest}/api/v1/entities?project=features",
        "ui": f"http://127.0.0.1:{ui}/{ui_data}",
    }
    served, refused = dict.fromkeys(urls, 200), dict.fromkeys(urls, 401)

    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        servers = [
            stack.enter_context(repo.serving([*LAUNCH, "feast", *command.split()], *ports))
            for command, ports in commands.items()
        ]
        assert ask(repo, urls, real=tokens.issued(space, "caller")) == {"real": served}
        assert ask(repo, urls, **bad) == dict.fromkeys(bad, refused)
        assert ask(repo, {"page": f"http://127.0.0.1:{ui}/"}, none=None) == {"none": {"page": 200}}

        # Each server has begun a request, which waits for its token's review, when it is told to stop.
        with relay.held():
            begun = pool.submit(ask, repo, urls, late=tokens.issued(space, "caller"))
            until(lambda: len(relay.waiting) == len(urls))
            for server in servers:
                server.send_signal(signal.SIGTERM)
            with pytest.raises(subprocess.TimeoutExpired):
                servers[2].wait(1.5)
        assert begun.result() == {"late": served}
        assert [server.wait(300) for server in servers] == [0] * len(servers)

    assert "skipped the correction" not in "".join(log.read_text() for log in repo.folder.glob("*.log"))


OIDC = {"type": "oidc", "client_id": "feast", "auth_discovery_url": "https://127.0.0.1:1/openid-configuration"}


@pytest.mark.parametrize(
    ("auth", "unsigned"), [({"type": "no_auth"}, (200, 200)), (OIDC, (401, 401)), (KUBERNETES, (200, 401))]
)
def test_only_kubernetes_authorization_answers_otherwise_than_feast(space, bad, repository, auth, unsigned):
    repo, plain, launched = repository("feast-previous", auth), free_port(), free_port()
    repo.fill()
    urls = {port: f"http://127.0.0.1:{port}/get-online-features" for port in (plain, launched)}

    with (
        repo.serving(["feast", "serve", "-p", str(plain)], plain),
        repo.serving([*LAUNCHER, "--drain=0", "feast", "serve", "-p", str(launched)], launched),
    ):
        answers = ask(repo, urls, real=tokens.issued(space, "caller"), unsigned=bad["unsigned"])

    assert {who: tuple(codes.values()) for who, codes in answers.items()} == {"real": (200, 200), "unsigned": unsigned}


def changed(repo, statement):
    """Make the repository's Feast one that the launcher does not know."""
    repo.script.write_text(repo.script.read_text().replace("if __name__", f"{statement}\nif __name__"))


def test_a_server_whose_tokens_cannot_be_checked_does_not_start(repository):
    repo = repository("feast", KUBERNETES)
    changed(repo, "import feast.permissions.server.grpc as it; del it.AuthInterceptor")
    command = [*LAUNCH, "feast", "serve_registry", "-p", str(free_port())]

    done = subprocess.run(command, cwd=repo.folder, env=repo.env, capture_output=True, text=True, timeout=600)

    assert done.returncode == 1
    assert "not start, because it could not check tokens: the correction protocols.registry does not fit" in done.stderr


def test_a_server_whose_account_may_not_review_tokens_does_not_start(space, repository):
    repo = repository("feast", KUBERNETES)
    (repo.folder / "token").write_text(tokens.issued(space, "caller"))
    command = [*LAUNCH, "feast", "serve", "-p", str(free_port())]

    done = subprocess.run(command, cwd=repo.folder, env=repo.env, capture_output=True, text=True, timeout=600)

    assert done.returncode == 1
    assert "the API server does not let its account review them. Deploy the store again" in done.stderr


def test_another_correction_that_does_not_fit_is_skipped(space, bad, repository):
    repo, port = repository("feast", KUBERNETES), free_port()
    repo.fill()
    changed(repo, "import uvicorn; del uvicorn.Server")

    with repo.serving([*LAUNCH, "feast", "serve", "-p", str(port)], port):
        urls = {"online": f"http://127.0.0.1:{port}/get-online-features"}
        answers = ask(repo, urls, real=tokens.issued(space, "caller"), unsigned=bad["unsigned"])

    assert answers == {"real": {"online": 200}, "unsigned": {"online": 401}}
    assert "skipped the correction stopping.http" in (repo.folder / f"{port}.log").read_text()
