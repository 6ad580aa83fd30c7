"""The collection as a stranger gets it: installed outside the checkout, with only the documented requirements."""

import shutil
import sys
import tarfile
from pathlib import Path

import pytest
import yaml

from tests.support.installs import TOOLS, build_tarball, git_url, install, run
from tests.support.paths import EXAMPLES, ROOT


def environment(folder, *requirements):
    pins = ROOT / "tools" / "requirements" / "dev.txt"
    run(TOOLS / "uv", "venv", "--quiet", "--python", sys.executable, folder)
    run(
        TOOLS / "uv",
        "pip",
        "install",
        "--quiet",
        "--python",
        folder,
        "--constraint",
        pins,
        "ansible-core",
        *requirements,
    )
    return folder / "bin"


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    return environment(tmp_path_factory.mktemp("fresh") / "venv", "--requirement", ROOT / "requirements.txt")


@pytest.fixture(scope="module")
def tarball(tmp_path_factory):
    return build_tarball(tmp_path_factory.mktemp("build"))


def deploy(programs, source, space, folder, *, fails=False):
    env = install(source, folder, programs)
    variables = (
        f"featurestore_src={EXAMPLES / 'claims.yaml'} featurestore_wait=false featurestore_namespace={space.name}"
    )
    env["KUBECONFIG"] = space.kube.cluster.audited_kubeconfig
    return run(programs / "ansible-playbook", "feastops.k8s.deploy", "-e", variables, env=env, cwd=folder, fails=fails)


def test_the_tarball_deploys_a_store_and_holds_only_the_product(fresh, tarball, space, tmp_path):
    with tarfile.open(tarball) as archive:
        parts = {part for name in archive.getnames() for part in Path(name).parts}
    assert {"plugins", "roles", "playbooks", "requirements.txt"} <= parts
    assert parts.isdisjoint({"tests", "tools", "molecule", ".cache", ".venv", ".git", "__pycache__"})
    deploy(fresh, tarball, space, tmp_path)
    assert space.get("Deployment", "feast-durable")


def test_a_git_url_deploys_a_store(fresh, space, tmp_path):
    deploy(fresh, git_url(), space, tmp_path)
    assert space.get("Deployment", "feast-durable")


def test_a_missing_library_is_named_with_the_command_that_installs_it(tarball, space, tmp_path):
    output = deploy(environment(tmp_path / "venv"), tarball, space, tmp_path, fails=True)
    assert "Failed to import the required Python library (jmespath>=1.0, kubernetes>=33.1, pydantic>=2.7,<3, " in output
    assert "python -m pip install" in output


def test_ansible_builder_accepts_the_execution_environment_and_finds_our_requirements(tarball, tmp_path):
    shutil.copy(ROOT / "awx" / "execution-environment.yml", tmp_path)
    shutil.copy(tarball, tmp_path)
    run(TOOLS / "ansible-builder", "create", cwd=tmp_path)
    build = tmp_path / "context" / "_build"
    env = {"ANSIBLE_COLLECTIONS_PATH": tmp_path / "collections", "PYTHONPATH": ""}
    run(TOOLS / "ansible-galaxy", "collection", "install", "-r", "requirements.yml", env=env, cwd=build)
    found = yaml.safe_load(run(TOOLS / "ansible-builder", "introspect", tmp_path / "collections"))
    # ansible-builder leaves PyYAML out, as ansible-core brings it.
    wanted = [it for it in (ROOT / "requirements.txt").read_text().split() if not it.startswith("PyYAML")]
    assert [line.partition(" ")[0] for line in found["python"]] == wanted
