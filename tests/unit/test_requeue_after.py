"""The module `requeue_after`, whose result tells the SDK's runtime when to reconcile again."""

from tests.support.modules import playbook

PLAY = """
- hosts: localhost
  gather_facts: false
  collections: [feastops.k8s]
  tasks:
    - requeue_after: {period: 1h30m}
      register: result
    - ansible.builtin.debug: {msg: "again in {{ result.period }}"}
    - requeue_after: {period: soon}
"""


def test_it_returns_a_duration_and_refuses_anything_else(tmp_path):
    (tmp_path / "play.yml").write_text(PLAY)

    played = playbook("play.yml", cwd=tmp_path, fails=True)

    assert ("again in 1h30m" in played.output, played.changed) == (True, 0)
    assert "period: is not a duration; write one such as 5s or 1h30m" in played.output
