"""Fleets through the role: the commands of the manual, the answers of a survey, and a remote host."""

import json

from tests.support.awx import credential, launch
from tests.support.fleets import bare, kept, member, members, running, save
from tests.support.kubelet import playing_kubelet
from tests.support.manual import follow, snippets
from tests.support.modules import ansible_environment, playbook
from tests.support.paths import ROOT

PLAY = """
- hosts: all
  gather_facts: false
  tasks:
    - feastops.k8s.featurestore:
        {src: [stores, more], namespace: "{{ featurestore_namespace }}", kubeconfig: "{{ featurestore_kubeconfig }}",
         fleet: blue, prune: true, waves: [1, 25%]}
      check_mode: true
      register: alone
    - import_role: {name: feastops.k8s.featurestore}
    - copy:
        content: "{{ [featurestore_rollout, featurestore_pruning, alone] | to_json }}"
        dest: "{{ playbook_dir }}/results.json"
      delegate_to: localhost
"""


def test_the_commands_of_the_manual_print_what_it_shows(kube, tmp_path):
    space = kube.new_namespace("ml")
    env = ansible_environment({"KUBECONFIG": kube.cluster.kubeconfig})
    _one_store, *steps = snippets("deploying.md", "sh")

    with playing_kubelet(space):
        for commands, printed in zip(steps, snippets("deploying.md", "text"), strict=True):
            follow(commands, printed, tmp_path, env, fails="failed" in printed)

    assert running(space) == ["fraud", "ranking"]


def test_the_role_and_the_module_run_a_fleet_from_another_host(space, kubelet, tmp_path):
    space.deploy(member("gone"), fleet="blue")
    save(tmp_path / "stores", *members("ab"))
    (save(tmp_path / "more") / "empty.yaml").touch()
    (tmp_path / "play.yml").write_text(PLAY)
    variables = {"src": "stores", "fleet": "blue", "prune": "true", "waves": '[1, "25%"]', **space.connection}
    env = {
        "ANSIBLE_CONNECTION_PLUGINS": ROOT / "tests" / "support" / "connection_plugins",
        "ANSIBLE_PIPELINING": "1",
        "ELSEWHERE_HOME": save(tmp_path / "home"),
    }
    variables = {f"featurestore_{name}": value for name, value in variables.items()}

    playbook("-i", "far,", "-c", "elsewhere", "play.yml", variables=variables, env=env, cwd=tmp_path)

    rollout, pruning, alone = json.loads((tmp_path / "results.json").read_text())
    assert "more/empty.yaml is empty" in kept(alone)["gone"]
    assert bare(alone["rollout"])["waves"] == [["a"], ["b"]]
    assert bare(rollout)["waves"] == [["a"], ["b"]]
    assert (bare(pruning["pruned"]), running(space)) == (["gone"], ["a", "b"])


def test_the_survey_asks_for_the_fleet_and_its_answers_work(space, tmp_path):
    space.deploy(member("gone"), fleet="blue")
    answers = {"namespace": space.name, "fleet": "blue", "prune": "true", "waves": "1,25%"}

    output = launch("plan", credential(space), tmp_path / "job", **answers).output

    assert f"Wave 1 of 1, would go: {space.name}/demo" in output
    assert f"would be pruned: {space.name}/gone" in output
