"""The commands of docs/releases.md, and what the page says that they print."""

import shutil
import subprocess

import yaml

from tests.support import backends
from tests.support.manual import snippets
from tests.support.modules import ansible_environment, leaks
from tests.support.paths import EXAMPLES


def test_the_page_leads_from_a_folder_through_a_release_and_a_refusal_to_a_rollback(space, tmp_path):
    backends.start(space, *backends.redis(), *backends.postgres())
    folder = shutil.copytree(EXAMPLES, tmp_path / "examples") / "releasing"
    text = (folder / "store.yaml").read_text().replace("password=change-me", f"password={backends.REDIS_PASSWORD}")
    (folder / "store.yaml").write_text(text.replace("change-me", backends.SQL_PASSWORD))
    config = yaml.safe_load(space.kube.cluster.kubeconfig.read_text())
    config["contexts"][0]["context"]["namespace"] = space.name
    (tmp_path / "kubeconfig").write_text(yaml.safe_dump(config))
    env = ansible_environment({"KUBECONFIG": tmp_path / "kubeconfig"})
    steps = zip(snippets("releases.md", "sh"), snippets("releases.md", "text"), strict=True)

    for commands, printed in steps:
        done = subprocess.run(
            ["bash", "-ec", f"exec 2>&1\n{commands}"], cwd=folder, env=env, input="", capture_output=True, text=True
        )
        assert (done.returncode != 0) == ("would delete" in printed), done.stdout[-4000:]
        assert [line for line in printed.splitlines() if line not in done.stdout] == [], done.stdout[-4000:]
        assert not leaks(done.stdout)
