"""The OLM bundle. OLM's validators judge it; OLM itself is not run, so `installed` does what its source does."""

import copy
import itertools
import json
import re
import shutil

import pytest
import yaml

from ansible_collections.feastops.k8s.plugins.module_utils._labels import OPERATOR_HOME
from generate.bundle import write
from lab import credentials, olm
from tests.support.cluster import DISCOVERY
from tests.support.make import make
from tests.support.manifests import store
from tests.support.modules import call
from tests.support.paths import ROOT
from tests.support.resources import OUR_CRD, reconcile

NAME = "feast-ansible-operator"
IMAGE = f"registry.example.com:5000/{NAME}@sha256:{'0' * 64}"
CSV = "ClusterServiceVersion"
RBAC = "rbac.authorization.k8s.io"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("the build")
    make("bundle", f"IMAGE={IMAGE}", f"BUNDLE_DIR={folder}")
    return folder


@pytest.fixture(scope="module")
def bundle(built):
    """The bundle's objects by kind."""
    items = [item for path in (built / "bundle" / "manifests").iterdir() for item in read(path)]
    assert len({item["kind"] for item in items}) == len(items)
    return {item["kind"]: item for item in items}


def read(path):
    return list(yaml.load_all(path.read_text(), yaml.CSafeLoader))


def installed(bundle, home, targets=("",)):
    """Return what OLM makes in the namespace `home`, but for the CRD, with the variables that the pod would see.

    The target "" stands for all namespaces.
    """
    strategy = copy.deepcopy(bundle[CSV]["spec"]["install"]["spec"])
    (deployment,) = strategy["deployments"]
    pod = deployment["spec"]["template"]["spec"]
    fields = {"metadata.namespace": home, "metadata.annotations['olm.targetNamespaces']": ",".join(targets)}
    for variable in pod["containers"][0]["env"]:
        if "valueFrom" in variable and (value := fields[variable.pop("valueFrom")["fieldRef"]["fieldPath"]]):
            variable["value"] = value

    def made(api, kind, name, namespace, labels=None, **body):
        metadata = {"name": name, "namespace": namespace, "labels": labels or {}}
        return {"apiVersion": api, "kind": kind, "metadata": metadata, **body}

    items = [
        {**item, "metadata": {**item["metadata"], "namespace": home}}
        for kind, item in bundle.items()
        if kind not in (CSV, "CustomResourceDefinition")
    ]
    items.append(made("apps/v1", "Deployment", deployment["name"], home, deployment["label"], spec=deployment["spec"]))
    items.append(made("v1", "ServiceAccount", pod["serviceAccountName"], home))
    for key, scopes in (("clusterPermissions", [""]), ("permissions", [home, *targets])):
        for permission, scope in itertools.product(strategy[key], scopes):
            kind, name = "Role" if scope else "ClusterRole", f"{home}-{key.lower()}"
            subject = {"kind": "ServiceAccount", "name": permission["serviceAccountName"], "namespace": home}
            binding = {"roleRef": {"apiGroup": RBAC, "kind": kind, "name": name}, "subjects": [subject]}
            items.append(made(f"{RBAC}/v1", kind, name, scope, rules=permission["rules"]))
            items.append(made(f"{RBAC}/v1", f"{kind}Binding", name, scope, **binding))
    return items


def grants(items):
    """Return each single right that the objects give, with who has it and where. The place "" is everywhere."""
    rules = {(it["kind"], it["metadata"]["name"]): it["rules"] for it in items if "rules" in it}
    found = {
        (place, subject.get("namespace", place), subject["name"], *right)
        for binding in items
        for place in [binding["metadata"].get("namespace", "")]
        for subject in binding.get("subjects", ())
        for rule in rules[binding["roleRef"]["kind"], binding["roleRef"]["name"]]
        for right in itertools.product(
            rule["apiGroups"], rule["resources"], rule["verbs"], rule.get("resourceNames", [""])
        )
    }
    return {it for it in found if not it[0] or ("", *it[1:]) not in found}


def test_olms_validators_have_no_error_and_no_warning(built):
    assert olm.findings(built / "bundle") == []


def test_the_validators_find_each_fault_of_a_broken_bundle(built, bundle, tmp_path):
    shutil.copytree(built / "bundle", tmp_path, dirs_exist_ok=True)
    broken = copy.deepcopy(bundle)
    spec = broken[CSV]["spec"]
    spec["installModes"] = []
    spec["provider"] = {}
    spec["customresourcedefinitions"]["owned"][0]["resources"] = [{"kind": "CronJob", "version": "batch/v1beta1"}]
    spec["install"]["spec"]["deployments"][0]["spec"]["template"]["spec"]["containers"][0]["resources"] = {}
    broken[CSV]["metadata"]["annotations"].update(capabilities="Magic", categories="Cooking")
    broken["CustomResourceDefinition"]["spec"]["versions"][1]["storage"] = True
    broken["ServiceAccount"]["metadata"]["name"] = NAME
    broken["Role"]["rules"] = [{"apiGroups": ["policy"], "resources": ["poddisruptionbudgets"], "verbs": ["patch"]}]
    for kind, item in broken.items():
        next(tmp_path.glob(f"manifests/*.{kind.lower()}.yaml")).write_text(json.dumps(item))

    found = "\n".join(olm.findings(tmp_path))

    faults = (
        "install modes not found",
        "exactly one version marked as storage",
        "invalid service account found in bundle",
        "Provider.Name not specified",
        "Migrate the API(s) for CronJob",
        "not a valid capabilities level",
        "not in the set of standard categories",
        "unable to find the resource requests",
        "permission to create/update poddisruptionbudgets",
    )
    assert [fault for fault in faults if fault not in found] == [], found


def test_for_all_namespaces_it_installs_what_deploy_holds(bundle):
    plain = [item for name in ("rbac", "operator") for item in read(ROOT / "deploy" / "operator" / f"{name}.yaml")]
    ours = installed(bundle, DISCOVERY)

    def workload(items):
        text = json.dumps({it["kind"]: it for it in items if it["kind"] in ("Deployment", "Service")})
        text = text.replace(f'"{OPERATOR_HOME}": ""', f'"{OPERATOR_HOME}": "{DISCOVERY}"')
        return json.loads(re.sub(rf'"{NAME}:[\d.]+"', f'"{IMAGE}"', text))

    assert workload(ours) == workload(plain)
    assert grants(ours) == grants(plain)
    assert {it["kind"] for it in ours} == {it["kind"] for it in plain}
    assert [bundle["CustomResourceDefinition"]] == read(OUR_CRD)


def test_nothing_that_it_installs_names_a_namespace_in_advance(bundle):
    assert DISCOVERY not in json.dumps(installed(bundle, "elsewhere"))


def test_in_any_namespace_the_account_deploys_its_targets_stores_and_no_others(bundle, kube, space, tmp_path):
    home, other = kube.new_namespace(), kube.new_namespace()
    items = installed(bundle, home.name, [space.name])
    kube.kubectl("create", "-f-", given={"apiVersion": "v1", "kind": "List", "items": items})
    (container,) = home.get("Deployment", NAME)["spec"]["template"]["spec"]["containers"]
    env = {it["name"]: it.get("value") for it in container["env"]}
    assert env["WATCH_NAMESPACE"] == space.name
    token = kube.token(home.name, NAME, acts_in=space.name)
    account = {"kubeconfig": tmp_path / "kubeconfig", "discovery_namespace": env["FEAST_DISCOVERY_NAMESPACE"]}
    cluster = kube.cluster
    credentials.write_kubeconfig(account["kubeconfig"], server=cluster.server, ca_cert=cluster.ca_cert, token=token)
    for example in json.loads(bundle[CSV]["metadata"]["annotations"]["alm-examples"]):
        space.kubectl("create", "--dry-run=server", "--validate=strict", "-f-", given=example)
    for it in (space, other, home):
        it.create(store())

    reconcile(space, **account)

    assert space.get("Deployment")
    assert home.names("ConfigMap", "app.kubernetes.io/managed-by=feast-operator")
    assert "forbidden" in reconcile(other, **account, fails=True)["msg"]
    assert "could borrow its rights" in reconcile(home, **account, fails=True)["msg"]
    lease = {"group": "coordination.k8s.io", "resource": "leases", "verb": "update"}
    assert [it for it in (home, space) if kube.allows(home.name, NAME, {**lease, "namespace": it.name})] == [home]
    removal = call("featurestore_operator", kubeconfig=cluster.kubeconfig, namespace=home.name, state="absent")
    assert [it for it in removal["changes"] if it["action"] == "deleted"] == []


def test_it_declares_its_images_its_versions_and_the_modes_that_can_work(bundle):
    spec = bundle[CSV]["spec"]
    (container,) = spec["install"]["spec"]["deployments"][0]["spec"]["template"]["spec"]["containers"]
    operands = [it["value"] for it in container["env"] if it["name"].startswith("RELATED_IMAGE_")]
    assert [it["image"] for it in spec["relatedImages"]] == [IMAGE, *operands]
    assert [it["version"] for it in spec["customresourcedefinitions"]["owned"]] == ["v1", "v1alpha1"]
    assert f"Kubernetes {spec['minKubeVersion'].removesuffix('.0')}, or later" in (ROOT / "README.md").read_text()
    assert [it["type"] for it in spec["installModes"] if not it["supported"]] == ["OwnNamespace"]


def test_the_image_holds_both_folders_and_repeats_the_annotations(built):
    (metadata,) = read(built / "bundle" / "metadata" / "annotations.yaml")
    dockerfile = (built / "Dockerfile").read_text()
    assert dict(re.findall("^LABEL (.*?)=(.*)", dockerfile, re.MULTILINE)) == metadata["annotations"]
    values = {key.split(".bundle.")[1]: value for key, value in metadata["annotations"].items()}
    assert (values["mediatype.v1"], values["package.v1"]) == ("registry+v1", NAME)
    copies = {target: built / source for source, target in re.findall("^COPY (.*) /(.*)", dockerfile, re.MULTILINE)}
    assert copies == {values[f"{name}.v1"]: built / "bundle" / name for name in ("manifests", "metadata")}


def test_a_new_bundle_replaces_the_manifests_of_an_earlier_one(built, tmp_path):
    shutil.copytree(built, tmp_path, dirs_exist_ok=True)
    folder = tmp_path / "bundle" / "manifests"
    (current,) = folder.glob("*.clusterserviceversion.yaml")
    current.rename(folder / f"{NAME}.v0.1.0.clusterserviceversion.yaml")
    (folder / "added.yaml").write_text("kind: ServiceMonitor\n")

    write(IMAGE, tmp_path)

    assert list(folder.glob("*.clusterserviceversion.yaml")) == [current]
    assert (folder / "added.yaml").exists()


def test_without_an_image_it_says_so_and_writes_nothing(tmp_path):
    assert "name the operator's image" in make("bundle", "IMAGE=", f"BUNDLE_DIR={tmp_path}", fails=True)
    assert list(tmp_path.iterdir()) == []
