"""What is rendered for `extensions.python.requirements`, and what is refused."""

import pytest

from tests.support.manifests import REDIS, SQL, extensions, secret, services, store
from tests.support.modules import call, leaks, pod_of, refusal, render, warnings

GIT = {"feastProjectDir": {"git": {"url": "https://git.example/a"}}}
RELEASED = GIT | services(onlineStore=REDIS, registry=SQL)
INDEX = [{"secretRef": {"name": "pip"}}]
SERVERS = "Deployment/feast-demo"


def needing(requirements, **more):
    return extensions(python={"requirements": requirements, **more})


def containers(workload):
    pod = pod_of(workload)
    return {it["name"]: it for it in (*pod["initContainers"], *pod["containers"])}


def variables(container):
    return {it["name"]: it.get("value") for it in container.get("env", ())}


def test_only_the_installer_gets_the_settings_of_the_index_and_it_runs_before_the_apply():
    found = containers(render(store(GIT, needing("requirements.txt", envFrom=INDEX)))[SERVERS])

    assert list(found) == ["feast-init", "feast-packages", "feast-apply", "online"]
    assert [name for name, it in found.items() if "envFrom" in it] == ["feast-packages"]
    assert [name for name, it in found.items() if "FEAST_RUNTIME_PACKAGES" not in variables(it)] == ["feast-init"]
    assert "TMP_FEATURE_STORE_YAML_BASE64" not in variables(found["feast-packages"])
    assert found["feast-packages"]["securityContext"] == found["online"]["securityContext"]


def test_the_installer_has_the_servers_image_also_after_a_patch():
    patch = extensions(podPatch={"spec": {"containers": [{"name": "online", "image": "shop/feast"}]}})

    assert containers(render(store(needing(["a==1"]), patch))[SERVERS])["feast-packages"]["image"] == "shop/feast"


def test_a_server_without_the_launcher_finds_the_packages_and_the_paths_after_its_own():
    own = services(onlineStore={"server": {"env": [{"name": "PYTHONPATH", "value": "/own"}]}})
    objects = render(store(GIT, own, needing(["a==1"], paths=["../libs"]), extensions(launcher=False)))

    assert variables(containers(objects[SERVERS])["online"])["PYTHONPATH"].split(":") == [
        "/own",
        "/opt/feast-packages/site",
        "/feast-data/features/libs",
    ]


def test_the_probe_runs_no_installer_whose_code_it_does_not_mount():
    objects = render(secret(), store(RELEASED, extensions(probe={"schedule": "@hourly"}), needing(["a==1"])))

    assert list(containers(objects["CronJob/feast-demo-probe"])) == ["feast-init", "probe"]


def test_scheduled_jobs_install_too_and_backups_go_on_if_they_cannot():
    backup = extensions(backup={"schedule": "@daily", "url": "s3://backups/feast"})
    objects = render(secret(), store(RELEASED, backup, needing("requirements.txt")))

    installers = {it: containers(objects[it])["feast-packages"] for it in objects if it.startswith("CronJob")}
    assert {name: it.get("args") for name, it in installers.items()} == {
        "CronJob/feast-demo": None,
        "CronJob/feast-demo-backup": ["--no-repository"],
    }


@pytest.mark.parametrize(
    ("patches", "said"),
    [
        ([GIT, needing("pygeohash")], "requirements: is no file's path; to name packages, write a list"),
        ([GIT, needing("pygeohash==3.2\nh3==4.1\n")], "requirements: is no file's path"),
        ([GIT, needing("/srv/requirements.txt")], "is an absolute path"),
        ([needing("requirements.txt")], "is a file, but the store has no repository"),
        ([needing({"pygeohash": "3.2"})], "requirements: is a mapping"),
        ([needing(["a==1"]), services(disableInitContainers=True)], "are installed by an init container"),
        ([needing(["a", "b @ https://me:canary-pw@index.example/b.whl"])], "requirements[1]: has a credential"),
        ([needing(["--index-url https://canary-token@index.example"])], "requirements[0]: has a credential"),
    ],
)
def test_requirements_that_cannot_work_are_refused(patches, said):
    message = refusal(store(*patches))

    assert said in message
    assert not leaks(message)


def test_only_a_store_with_no_releases_is_warned_of_what_is_not_pinned():
    listed = needing(["a==1.2", "b>=2", "c[x]==3.*", "d", "e @ https://me:${TOKEN}@index.example/e.whl"])

    (warning,) = warnings(store(GIT, listed))
    assert warning.endswith("unless the image has them: b>=2, c[x]==3.*, d")
    assert "pinned" not in str(warnings(secret(), store(RELEASED, listed)))


def test_requirements_may_bring_a_driver_that_the_image_lacks():
    ray = extensions(featureStoreYaml={"batch_engine": {"type": "ray.engine"}})

    assert "feast[ray]" in str(warnings(store(ray)))
    assert "has no driver" not in str(warnings(store(ray, needing(["feast[ray]==0.69.0"]))))


def test_the_index_without_requirements_has_no_effect():
    result = call("featurestore_render", definition=[store(extensions(python={"envFrom": INDEX}))])

    assert "python.envFrom: has no effect" in str(result["warnings"])


def test_a_file_beside_a_packaged_repository_is_read_where_the_image_has_it():
    packaged = {"feastProjectDir": {"packaged": {"featureRepoPath": "/srv/shop/features"}}}
    installer = containers(render(store(packaged, needing("../requirements.txt")))[SERVERS])["feast-packages"]

    assert variables(installer)["FEAST_RUNTIME_REQUIREMENTS"] == '"/srv/shop/requirements.txt"'
