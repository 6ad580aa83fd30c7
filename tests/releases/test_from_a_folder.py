"""A folder inside a larger repository is released with the code that it imports, and held over an upgrade."""

import functools
import shutil
from unittest import mock

from ansible_collections.feastops.k8s.plugins.module_utils._folder import packing
from tests.support.features import features, view
from tests.support.folders import write
from tests.support.manifests import extensions
from tests.support.projects import Project
from tests.support.releasing import only
from tests.support.versions import change_collection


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


def test_a_preview_names_a_changed_module_of_another_folder(new, run, tmp_path):
    project, libs = new(), write(tmp_path / "libs", {"same.py": "", "rates.py": ""})
    project.run = functools.partial(run, FEAST_RUNTIME_PATHS=f"{libs}:{tmp_path / project.name}")
    project.release(view())
    write(libs, {"rates.py": "FACTOR = 2", "site-packages/other.py": ""})

    assert project.step("plan")["notes"] == ["changed modules: ../libs/rates.py"]


@only("playbook")
def test_a_store_whose_folder_is_the_same_is_held_although_other_files_would_be_sent(
    runner, site, tmp_path, monkeypatch
):
    def run(**options):
        return runner.finish(site.released("unused"), **{"repository": folder, **options})

    sent = {"views.py": "", "live.yaml": "password: a", "old/rows.tmp": ""}
    files = {**sent, "naming.py": "", ".feastignore": "naming.py", ".gitignore": "old/"}
    folder = write(tmp_path / "features", files)
    with mock.patch.object(packing, "password_in", return_value=packing.Found.NOTHING):
        assert not run(repository=write(tmp_path / "as it was sent", sent))["failed"]
    before = runner.template
    change_collection(monkeypatch)

    for edit in ("views.py", "new.py"):
        write(folder, {**files, edit: "edited = 1"})
        assert "spec: is edited" in run()["msg"]
    (folder / "new.py").unlink()
    for result in (run(), run()):
        assert not result["failed"]
        assert "other files of the folder would be sent now" in str(result["warnings"])
    assert (runner.template, runner.steps) == (before, ["apply"])

    assert not run(repository=write(folder, {"naming.py": "edited = 1"}))["failed"]
    assert (runner.template != before, runner.steps) == (True, ["apply", "apply"])
