"""A folder inside a larger repository is released by the real Feast, with the code that it imports."""

import shutil

from tests.support.features import features, view
from tests.support.folders import write
from tests.support.manifests import extensions
from tests.support.projects import Project
from tests.support.releasing import only


@only("playbook")
def test_helpers_and_shared_code_are_imported_and_listed_scripts_are_not(runner, site, kubelet, run, tmp_path):
    kubelet.runs_feast = True
    sdk = Project(run, tmp_path / "client", "features", site.registry, site.online)
    files = {
        "features.py": features("from naming import NAME\n", view("stats").replace('"stats"', "NAME")),
        "naming.py": "from company import PREFIX\nNAME = PREFIX + 'stats'\n",
        "scripts/seed.py": "raise RuntimeError('Feast has imported a script')\n",
        ".feastignore": "\ufeff/scripts\nnaming.py\n*.parquet\n",
        ".env": "A=b",
        "../../libs/company/__init__.py": "PREFIX = 'our_'\n",
    }
    folder = write(tmp_path / "monorepo/ml/features", files)
    shutil.copy(sdk.folder / "drivers.parquet", folder)
    manifest = site.released("unused", extensions(python={"paths": ["../../libs"]}))

    released = runner.finish(manifest, repository=folder)

    assert (released["msg"], sdk.values("our_stats:conv_rate")) == ("", [0.75])
    assert "left out of the folder: .env" in str(released["notes"])
