"""What a run says of a folder from the controller, and what an upgrade does to a store that runs one."""

from tests.support.folders import unzipped, write
from tests.support.manifests import REDIS, extensions, services, store
from tests.support.modules import playbook, pod_of
from tests.support.paths import ROOT
from tests.support.versions import Released


def archive(space):
    volumes = {it["name"]: it for it in pod_of(space.get("Deployment"))["volumes"]}
    return unzipped(space.get("ConfigMap", volumes["feast-repository"]["configMap"]["name"]))


def test_a_store_whose_folder_is_the_same_is_held_although_other_files_would_be_sent(space, tmp_path):
    files = {".feastignore": "naming.py", ".gitignore": "!conf/", "../.gitignore": "*.tmp", "../.git/HEAD": ""}
    files |= {"views.py": "", "naming.py": "", "live.yaml": "password: canary-1", "conf/a.tmp": ""}
    folder = write(tmp_path / "top" / "features", files)
    Released.install("1.1.0", tmp_path).deploy(space, store(), repository=folder)
    before = space.get("Deployment")["spec"]["template"]
    assert set(archive(space)) == {"views.py", "live.yaml", "conf/a.tmp"}

    for edit in ("views.py", "new.py"):
        write(folder, {edit: "edited = 1"})
        assert "spec: is edited" in space.deploy(store(), repository=folder, fails=True)["msg"]
        write(folder, files)
    (folder / "new.py").unlink()
    for _run in range(2):
        assert "other files of the folder would be sent now" in str(
            space.deploy(store(), repository=folder)["warnings"]
        )
    assert (space.get("Deployment")["spec"]["template"], "live.yaml" in archive(space)) == (before, True)

    space.deploy(store(), repository=write(folder, {"naming.py": "edited = 1"}))
    assert set(archive(space)) == {"views.py", "naming.py", ".feastignore"}


def test_the_role_names_what_was_left_out_also_on_another_host_and_for_a_store_that_fails(space, tmp_path):
    folder = write(tmp_path / "features", {"views.py": "", ".env": "A=canary-1", "../libs/shared.py": ""})
    stores = [store(extensions(python={"paths": ["../libs"]})), store(services(onlineStore=REDIS), name="broken")]
    options = {**space.connection, "definition": stores, "repository": folder, "wait": False}
    play = write(tmp_path, {"play.yml": "- {hosts: all, gather_facts: false, roles: [feastops.k8s.featurestore]}"})

    output = playbook(
        *(play / "play.yml", "--inventory=other,", "--connection=elsewhere"),
        variables={f"featurestore_{name}": value for name, value in options.items()},
        env={
            "ANSIBLE_CONNECTION_PLUGINS": ROOT / "tests/support/connection_plugins",
            "ANSIBLE_PIPELINING": "1",
            "ELSEWHERE_HOME": tmp_path,
        },
        fails=True,
    ).output

    assert output.count("Note: left out of the folder: .env (") == 2
    assert set(archive(space)) == {"features/views.py", "libs/shared.py"}
    assert not space.deploy(stores[0], repository=folder)["changed"]
