"""Starts several of Feast's servers at once, each on loopback."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from lab.feast_servers import LAUNCHER, Account, free_port
from tests.support import tokens
from tests.support.paths import ROOT

VERSIONS = ["feast", "feast-previous", "feast-oldest"]
LAUNCH = [*LAUNCHER, "--drain=0"]

# The registry has no flag for its address.
_ON_LOOPBACK = """
import sys
if "serve_registry" in sys.argv:
    import grpc._server, uvicorn, feast.utils, socket
    listen, configure = grpc._server._Server.add_insecure_port, uvicorn.Config.__init__
    grpc._server._Server.add_insecure_port = lambda it, address: listen(it, address.replace("[::]", "127.0.0.1"))
    uvicorn.Config.__init__ = lambda it, *given, **named: configure(it, *given, **named | {"host": "127.0.0.1"})
    feast.utils._make_dual_stack_socket = lambda port: socket.create_server(("127.0.0.1", port))
"""


def program(name):
    return (ROOT / "tests" / "serving" / "programs" / f"{name}.py").read_text()


def account(space):
    """That of the store `demo`."""
    cluster = space.kube.cluster
    return Account(cluster.server, cluster.directory / "ca.crt", space.name, tokens.issued(space, "feast-demo"))


def patch_feast(repository, statement):
    """Have the repository's `feast` run that before it imports its command line."""
    script = repository.script.read_text()
    repository.script.write_text(script.replace("from feast.cli.cli", f"{statement}\nfrom feast.cli.cli"))


@contextmanager
def serving(repository, **commands):
    """Yield each command's port, which takes the place of `{port}` in it."""
    patch_feast(repository, _ON_LOOPBACK)
    ports = {name: free_port() for name in commands}
    with ExitStack() as stack:

        def start(name):
            stack.enter_context(repository.serving([it.format(port=ports[name]) for it in commands[name]], ports[name]))

        with ThreadPoolExecutor() as pool:
            list(pool.map(start, commands))
        yield ports
    assert "skipped the correction" not in "".join(log(repository, port) for port in ports.values())


def launched(words):
    return [*LAUNCH, "feast", *words.split()]


def log(repository, port):
    return (repository.folder / f"{port}.log").read_text()
