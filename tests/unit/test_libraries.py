"""What a module checks for, and tells the user to install, is what requirements.txt lists."""

import ast
import importlib.metadata
import shlex
import sys

import pytest
import yaml

from ansible_collections.feastops.k8s.plugins.doc_fragments._common import ModuleDocFragment
from ansible_collections.feastops.k8s.plugins.module_utils._ansible.task import missing_libraries
from tests.support.manifests import store
from tests.support.modules import refusal
from tests.support.paths import ROOT

FOR_THE_OPERATOR = "prometheus-client"
"""No module asks for this one, as a playbook runs without it."""
EVERYTHING = (ROOT / "requirements.txt").read_text().split()
LISTED = [line for line in EVERYTHING if not line.startswith(FOR_THE_OPERATOR)]


@pytest.mark.parametrize(
    ("name", "version", "wanted"),
    [
        ("urllib3", "1.26.20", "urllib3>=2.2"),
        ("urllib3", "2.1.0", "urllib3>=2.2"),
        ("pydantic", "3.0.0", "pydantic>=2"),
    ],
)
def test_an_unsupported_version_is_named_with_a_command_that_installs_every_requirement(
    monkeypatch, request, name, version, wanted
):
    real = importlib.metadata.version
    monkeypatch.setattr(importlib.metadata, "version", lambda asked: version if asked == name else real(asked))
    missing_libraries.cache_clear()
    request.addfinalizer(missing_libraries.cache_clear)

    problem, _, command = refusal(store()).partition("To install them: ")
    assert f"library ({wanted}" in problem
    assert shlex.split(command) == ["python", "-m", "pip", "install", *LISTED]


def test_the_documentation_lists_every_requirement():
    documented = yaml.safe_load(ModuleDocFragment.DOCUMENTATION)["requirements"]
    assert [line.replace(" ", "") for line in documented] == ["python>=3.11", *LISTED]


@pytest.mark.parametrize(("folders", "listed"), [(["plugins"], LISTED), (["plugins", "operator"], EVERYTHING)])
def test_the_code_imports_the_listed_libraries_and_no_others(folders, listed):
    imported = set()
    for path in (path for folder in folders for path in (ROOT / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])
    # Pydantic pins its own core.
    modules = imported - sys.stdlib_module_names - {"ansible", "ansible_collections", "feast_operator", "pydantic_core"}
    packages = importlib.metadata.packages_distributions()
    assert {packages[it][0].replace("_", "-") for it in modules} == {line.partition(">")[0] for line in listed}
