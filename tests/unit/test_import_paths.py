"""The folders of `extensions.python.paths`, and the file of requirements, as a pod's init script lays them out."""

import base64
import os
import subprocess
from pathlib import Path

import pytest

from ansible_collections.feastops.k8s.plugins.module_utils._render.runtime import skip_repository
from ansible_collections.feastops.k8s.plugins.module_utils._spec.models.spec import Spec
from ansible_collections.feastops.k8s.plugins.module_utils._spec.store import IN_ARCHIVE, Identity, Store
from tests.support.folders import config_map, git, notes, packed, unzipped, write
from tests.support.manifests import extensions, services, store
from tests.support.modules import pod_of, refusal, render

FILES = {
    "ml/shop/features/views.py": "views",
    "ml/shop/features/lib/inner.py": "inner",
    "ml/shop/feature_repo/near.py": "near",
    "ml/libs/far.py": "far",
}


@pytest.fixture
def folder(tmp_path):
    return write(tmp_path / "top", FILES) / "ml/shop/features"


def importing(*paths, name="demo", **python):
    return store(extensions(python={"paths": paths, **python}), name=name)


def started(tmp_path, manifest, **options):
    """Run the init script, with a folder for the pod's volume. Return its errors, its working folder and its paths."""
    (volume := tmp_path / "volume").mkdir(exist_ok=True)
    offline = {"persistence": {"file": {"pvc": {"create": {}, "mountPath": str(volume)}}}}
    objects = render(store(manifest["spec"], services(offlineStore=offline)), **options)
    pod = pod_of(objects["Deployment/feast-demo"])
    for item in (it for name, it in objects.items() if "-repository-" in name):
        write(tmp_path, {"repository.zip": base64.b64decode(item["binaryData"]["repository.zip"])})
    init, server = pod["initContainers"][0], pod["containers"][0]
    words = [it.replace("/opt/feast-repository", str(tmp_path)) for it in (*init["command"], *init["args"])]
    env = os.environ | {"TMP_FEATURE_STORE_YAML_BASE64": "YQ=="}
    done = subprocess.run(words, env=env, capture_output=True, text=True, check=False)
    assert bool(done.returncode) == bool(done.stderr)
    paths = next(it["value"] for it in server["env"] if it["name"] == "FEAST_RUNTIME_PATHS")
    return done.stderr, Path(server["workingDir"]), list(map(Path, paths.split(":")))


@pytest.mark.parametrize(
    ("path", "module"),
    [
        ("lib", "inner.py"),
        ("../feature_repo/", "near.py"),
        ("..", "features/views.py"),
        ("../../libs", "far.py"),
        ("../../../ml/shop/features/lib", "inner.py"),
        ("../../..", "ml/shop/feature_repo/near.py"),
    ],
)
def test_a_folder_lies_in_the_pod_as_it_does_on_the_controller(tmp_path, folder, path, module):
    errors, working, (found,) = started(tmp_path, importing(path), repository=folder)

    assert not errors
    assert (found / module).read_text() == (working / path / module).read_text() == Path(module).stem
    assert {"views.py", "feature_store.yaml"} <= {it.name for it in working.iterdir()}
    assert found.is_relative_to(tmp_path / "volume" / "features")


def test_a_module_that_is_gone_does_not_stay_on_a_claim(tmp_path, folder):
    started(tmp_path, importing("../../libs"), repository=folder)
    (folder / "../../libs/far.py").rename(folder / "../../libs/other.py")

    (found,) = started(tmp_path, importing("../../libs"), repository=folder)[2]

    assert [it.name for it in found.iterdir()] == ["other.py"]


def test_each_store_gets_its_own_folders_and_new_pods_only_when_those_change(folder):
    stores = importing("../../libs"), store(name="plain")
    before = render(*stores, repository=folder)
    assert render(stores[1], repository=folder).items() <= before.items()

    after = render(*stores, repository=write(folder, {"../../libs/far.py": "edited"}))

    assert [before[it] == after[it] for it in ("Deployment/feast-demo", "Deployment/feast-plain")] == [False, True]
    assert set(unzipped(config_map(folder, stores[0]))) == {
        "libs/far.py",
        "shop/features/views.py",
        "shop/features/lib/inner.py",
    }


def test_the_rules_and_the_limits_hold_for_them_too(tmp_path, folder):
    git(tmp_path / "top", "init")
    libs = write(folder / "../../libs", {"a.log": "", ".env": "", "db.ini": "password=a", "../../.gitignore": "*.log"})
    (folder / "link.py").symlink_to(libs / "far.py")
    manifest = importing("../../libs")
    assert [it.split()[0] for it in notes(folder, manifest)] == [
        f"../../libs/{it}" for it in (".env", "db.ini", "a.log")
    ]
    assert packed(folder, manifest)["shop/features/link.py"] == b"far"

    write(libs, {"rows.csv": bytes(20_000_001)})
    assert "largest files are ../../libs/rows.csv" in refusal(manifest, repository=folder)

    write(folder, {".feastignore": "../../libs/*.csv"})
    assert "libs/far.py" in packed(folder, manifest)


def test_a_file_of_requirements_is_sent_with_those_that_it_includes(folder):
    files = {
        "../requirements.txt": "\ufeff-r ../../pins/base.txt  # shared\r\n-r https://example.com/a.txt\r\nsix\r\n",
        "../../../pins/base.txt": "--constraint=.limits.txt\n-r ../ml/shop/requirements.txt\n",
        "../../../pins/.limits.txt": "--index-url https://me:${TOKEN}@example.com\n",
    }
    manifest = importing(requirements="../requirements.txt")
    write(folder, files)
    sent = {name for name in packed(folder, manifest) if "features/" not in name}
    assert sent == {"ml/shop/requirements.txt", "pins/base.txt", "pins/.limits.txt"}

    top = folder.parent / "requirements.txt"
    top.write_text(top.read_text("utf-8-sig"), "utf-16")
    assert sent < set(packed(folder, manifest))

    write(folder, {"../../../pins/.limits.txt": "--index-url https://me:canary-1@example.com\n-c gone.txt"})
    message = refusal(manifest, repository=folder)
    assert "spec.extensions.python.requirements: .limits.txt has a password" in message
    assert "pins/gone.txt on the controller" in message


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("", "paths[0]: is no relative path"),
        ("/srv/libs", "paths[0]: is no relative path"),
        ("~/libs", "paths[0]: is no relative path"),
        ("../a:../b", "paths[0]: has a :"),
        ("$(HOME)", "paths[0]: has a :"),
        ("a\0", "paths[0]: "),
        ("../gone", "paths: there is no folder "),
        ("views.py", "paths: there is no folder "),
        ("../" * 99, "paths: there is no folder "),
        ("empty", "paths: empty/ has no file that is not ignored"),
    ],
)
def test_a_wrong_path_is_refused(folder, path, message):
    (folder / "empty").mkdir()

    assert f"spec.extensions.python.{message}" in refusal(importing(path), repository=folder)


@pytest.mark.parametrize("source", ["git", "packaged"])
def test_with_another_source_they_are_in_the_checkout_or_the_image(tmp_path, folder, source):
    def manifest(path):
        in_git = {"url": str(tmp_path / "top"), "featureRepoPath": "ml/shop/features"}
        place = in_git if source == "git" else {"featureRepoPath": str(folder)}
        return store({"feastProjectDir": {source: place}}, importing("lib", path)["spec"])

    for command in (["init"], ["add", "."], ["commit", "-m", "first"]):
        git(tmp_path / "top", *command)

    errors, working, (inner, far) = started(tmp_path, manifest("../../libs"))
    assert (errors, inner, (far / "far.py").read_text()) == ("", working / "lib", "far")

    errors = started(tmp_path, manifest("../it's gone"))[0]
    assert "has no folder ../it's gone, as seen from the features; correct spec.extensions.python.paths" in errors
    outside = "leads out of the git repository" if source == "git" else "is the root of the image"
    assert f"paths[1]: {outside}" in refusal(manifest("../" * (4 if source == "git" else 99)))


def test_a_folder_whose_own_name_would_break_pythons_path_is_refused(folder):
    renamed = folder.rename(folder.with_name("a:b"))

    assert "the path a:b has a colon" in refusal(importing("lib", ".."), repository=renamed)


def test_a_job_with_no_code_gets_its_configuration_where_the_live_servers_work(folder):
    live = render(store(), repository=folder)["Deployment/feast-demo"]
    moved = {"feastProjectDir": {"packaged": {"featureRepoPath": f"{IN_ARCHIVE}shop/features"}}}
    pod = pod_of(live)

    skip_repository(pod, Store(Identity("demo", "default"), Spec.model_validate(store(moved)["spec"])))

    assert pod["initContainers"][0]["args"][3] == pod["containers"][0]["workingDir"]
