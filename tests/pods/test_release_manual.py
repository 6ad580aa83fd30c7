"""The commands of docs/releases.md, and what the page says that they print.

The first steps run with the collection installed from its tarball, and the others from git. Each takes a backup too,
and one of them materializes and restores.
"""

import json
import shutil

import yaml

from tests.support import backends, releases
from tests.support.installs import build_tarball, git_url, install
from tests.support.manual import follow, snippets
from tests.support.modules import ansible_environment
from tests.support.paths import EXAMPLES
from tests.support.samples import one_of


def test_the_page_leads_from_a_folder_through_a_release_and_a_refusal_to_a_rollback(space, tmp_path):
    backends.start(space, *backends.redis(), *backends.postgres())
    folder = shutil.copytree(EXAMPLES, tmp_path / "examples") / "releasing"
    text = (folder / "store.yaml").read_text().replace("password=change-me", f"password={backends.REDIS_PASSWORD}")
    (folder / "store.yaml").write_text(text.replace("change-me", backends.SQL_PASSWORD))
    config = yaml.safe_load(space.kube.cluster.kubeconfig.read_text())
    config["contexts"][0]["context"]["namespace"] = space.name
    (tmp_path / "kubeconfig").write_text(yaml.safe_dump(config))
    steps = list(zip(snippets("releases.md", "sh"), snippets("releases.md", "text"), strict=True))

    for name, source, its_steps in (("tarball", build_tarball(tmp_path), steps[:3]), ("git", git_url(), steps[3:])):
        env = ansible_environment({"KUBECONFIG": tmp_path / "kubeconfig", **install(source, tmp_path / name)})
        backup = f"ansible-playbook feastops.k8s.backup -e featurestore_name=drivers -e featurestore_dest={name}.json"
        for commands, printed in (*its_steps, (backup, "its registry is saved in")):
            follow(commands, printed, folder, env, fails="would delete" in printed)
        assert json.loads((folder / f"{name}.json").read_text())["project"] == "drivers"
        if name in one_of("tarball", "git"):
            start = "-e featurestore_name=drivers -e featurestore_start=2025-01-01"
            follow(f"ansible-playbook feastops.k8s.materialize {start}", "driver_hourly_stats", folder, env)
            releases.sql(space, "DELETE FROM feature_views")
            restore = f"ansible-playbook feastops.k8s.restore {start} -e featurestore_src={name}.json"
            follow(restore, "create feature view driver_hourly_stats", folder, env)
            assert releases.STATS in releases.views(space)
