"""What ansible-doc shows is what the modules and the role take."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from ansible_collections.feastops.k8s.plugins.module_utils._ansible import modules
from ansible_collections.feastops.k8s.plugins.module_utils._ansible.task import ACTION_SPEC
from tests.support.modules import ansible_environment
from tests.support.paths import ROOT

MODULES = sorted(path.stem for path in (ROOT / "plugins" / "modules").glob("featurestore*.py"))


@pytest.fixture(scope="module")
def documentation():
    command = [Path(sys.executable).with_name("ansible-doc"), "--json", *(f"feastops.k8s.{name}" for name in MODULES)]
    done = subprocess.run(command, env=ansible_environment(), stdin=subprocess.DEVNULL, capture_output=True, check=True)
    return json.loads(done.stdout)


def essence(options):
    keys = ("type", "default", "choices", "aliases", "elements")
    return {name: {key: option.get(key) for key in keys} for name, option in options.items()}


@pytest.mark.parametrize("name", MODULES)
def test_a_modules_documented_options_are_its_real_ones(documentation, name):
    found = documentation[f"feastops.k8s.{name}"]
    spec = getattr(modules, name.upper()).argument_spec
    assert essence(found["doc"]["options"]) == essence(spec | ACTION_SPEC)
    assert found["return"]
    examples = [
        task[f"feastops.k8s.{name}"] for task in yaml.safe_load(found["examples"]) if f"feastops.k8s.{name}" in task
    ]
    assert examples
    assert all(options.keys() <= spec.keys() for options in examples)


def test_each_option_is_a_documented_variable_of_the_role():
    role = ROOT / "roles" / "featurestore"
    options = modules.FEATURESTORE.argument_spec.keys() - {"stages", "plan"}
    documented = yaml.safe_load((role / "meta" / "argument_specs.yml").read_text())["argument_specs"]["main"]["options"]
    assert {f"featurestore_{option}" for option in options} <= documented.keys()
