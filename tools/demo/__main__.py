"""The command line: `python -m demo [--cluster NAME] [--stop]`. It never touches the user's own kubeconfig."""

from __future__ import annotations

import argparse
import os
import shlex
import subprocess
import sys
from pathlib import Path

from lab import cache, clusters
from lab.errors import LabError
from lab.state import State

EXAMPLES = cache.CHECKOUT / "examples"
DIRECTORY = cache.CHECKOUT / ".cache" / "demo"
NAMESPACE, DEPLOYMENT = "feast-quickstart", "feast-quickstart"

_KINDS = "deployments,pods,services,cronjobs,configmaps,secrets,serviceaccounts,roles,rolebindings"
_DISCOVERY = b'{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "feast-operator-system"}}'


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m demo", description="Deploy a store on a throwaway cluster.")
    parser.add_argument("--cluster", choices=clusters.CLUSTERS, help=f"default: {clusters.DEFAULT}")
    parser.add_argument("--directory", type=Path, default=DIRECTORY, help="where the cluster keeps its files")
    parser.add_argument("--stop", action="store_true", help="stop the cluster, and remove its files")
    options = parser.parse_args(argv)
    directory = options.directory.resolve()
    try:
        if options.stop:
            clusters.down(directory)
            print("The demo's cluster is gone.")
        else:
            _demonstrate(directory, options.cluster)
    except LabError as error:
        print(f"demo: {error}\nTo remove what is left: {_stop_command(directory)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(f"\nTo remove what is left: {_stop_command(directory)}", file=sys.stderr)
        return 130
    return 0


def _demonstrate(directory: Path, cluster: str | None) -> None:
    _say("Starting a private cluster")
    clusters.up(directory, cluster)
    state = State.read(directory)
    has_pods = state is not None and state.cluster != "local"
    _run(directory, "kubectl", "apply", "--filename=-", stdin=_DISCOVERY)

    _say("Deploying examples/quickstart.yaml")
    variables = ["-e", "featurestore_src=examples/quickstart.yaml", "-e", f"featurestore_wait={has_pods}"]
    _run(directory, "ansible-playbook", "feastops.k8s.deploy", *variables)

    _say(f"What is now in the namespace {NAMESPACE}")
    kubectl = ["kubectl", f"--namespace={NAMESPACE}"]
    _run(directory, *kubectl, "get", _KINDS, "--selector=feast.dev/name")

    if has_pods:
        _say("Materializing its features")
        _run(directory, "ansible-playbook", str(Path(__file__).with_name("materialize.yml")))
        in_pod = ["exec", "--stdin", f"deploy/{DEPLOYMENT}", "--container=online", "--"]
        _say("Asking the store's Service for a feature with a made-up token")
        script = Path(__file__).with_name("made_up_token.py").read_bytes()
        _run(directory, *kubectl, *in_pod, "python", "-", f"{DEPLOYMENT}-online", stdin=script)
        _say("Asking with a real one")
        script = (EXAMPLES / "fetch_feature.py").read_bytes()
        _run(directory, *kubectl, *in_pod, "python", "-", f"http://{DEPLOYMENT}-online", stdin=script)
    else:
        _say("No pods run here")
        print("This cluster is a real API server with no nodes, so the store stays Pending. For real pods, stop it")
        print("and run `make demo CLUSTER=kind`, or as root on Linux `make demo CLUSTER=node`.")

    _say("The cluster is still running")
    place = shlex.quote(os.path.relpath(directory, cache.CHECKOUT))
    print(f"Look around:  PYTHONPATH=tools .venv/bin/python -m lab exec {place} -- {shlex.join(kubectl)} get all")
    print(f"Stop it:      {_stop_command(directory)}")


def _stop_command(directory: Path) -> str:
    return "make demo-stop" + ("" if directory == DIRECTORY else f" DEMO_DIR={shlex.quote(str(directory))}")


def _say(heading: str) -> None:
    print(f"\n== {heading}", flush=True)


def _run(directory: Path, *command: str, stdin: bytes = b"") -> None:
    arguments, environment = clusters.command(directory, command)
    try:
        code = subprocess.run(arguments, env=environment, cwd=cache.CHECKOUT, input=stdin, check=False).returncode
    except FileNotFoundError:
        raise LabError(f"{arguments[0]} is not on PATH; install it") from None
    if code:
        raise LabError(f"`{shlex.join(command)}` failed with status {code}; its output is above")


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
