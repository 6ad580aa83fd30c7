"""The commands of docs/backups.md, and what the page says that they print."""

import shutil

from tests.support import backends
from tests.support.manual import follow, snippets
from tests.support.modules import ansible_environment
from tests.support.paths import EXAMPLES


def test_the_page_moves_the_quickstart_to_postgresql_and_redis_and_backs_it_up(space, tmp_path):
    folder = shutil.copytree(EXAMPLES, tmp_path / "examples") / "moving"
    for path in (folder / "store.yaml", folder.parent / "quickstart.yaml"):
        text = path.read_text().replace("namespace: feast-quickstart", f"namespace: {space.name}")
        text = text.replace("password=change-me", f"password={backends.REDIS_PASSWORD}").replace(
            "0 3 * * *", "0 0 29 2 *"
        )
        path.write_text(text.replace("change-me", backends.SQL_PASSWORD))
    space.deploy((folder.parent / "quickstart.yaml").read_text().rpartition("---")[2])
    backends.start(space, *backends.redis(), *backends.postgres())
    space.kubectl("rollout", "status", "deployment/feast-quickstart")
    env = ansible_environment({"KUBECONFIG": space.kube.cluster.kubeconfig})

    for commands, printed in zip(snippets("backups.md", "sh"), snippets("backups.md", "text"), strict=True):
        for before in ("namespace=", "--namespace "):
            commands = commands.replace(f"{before}feast-quickstart", before + space.name)
        follow(commands, printed, folder, env)
