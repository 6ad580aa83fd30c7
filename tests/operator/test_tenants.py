"""Whatever one tenant writes in its namespace, it fails at most that tenant's stores."""

import json
import secrets
from contextlib import suppress

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from ansible_collections.feastops.k8s.plugins.module_utils._cluster.errors import ApiError
from ansible_collections.feastops.k8s.plugins.module_utils._cluster.watch import Selection
from ansible_collections.feastops.k8s.plugins.module_utils._errors import InputError
from ansible_collections.feastops.k8s.plugins.module_utils._install.manifests import OPERATOR
from ansible_collections.feastops.k8s.plugins.module_utils._kinds import Ref
from ansible_collections.feastops.k8s.plugins.module_utils._live import owners, takeover
from ansible_collections.feastops.k8s.plugins.module_utils._reconcile.applying import writer
from ansible_collections.feastops.k8s.plugins.module_utils._reconcile.planning import planner, switches
from ansible_collections.feastops.k8s.plugins.module_utils._reconcile.reporting import finish, status
from ansible_collections.feastops.k8s.plugins.module_utils._release import driver
from feast_operator.summaries import Resource, source_version
from lab import control_plane
from tests.support.cluster import DISCOVERY, Space
from tests.support.manifests import NO_AUTH, SHARED_STORES, extensions, secret, services, store
from tests.support.modules import call, leaks, news, playbook
from tests.support.resources import install, overall

TOO_DEEP = "is nested deeper than the limit of 64 levels"
HELD = ["feast.dev/cleanup"]
DEEP = "<deep>"
GO_DEPLOYMENT, GO_LEASE = "feast-operator-controller-manager", "66483dbd.feast.dev"
CONSUMER = {
    "openlineage": {"enabled": True, "consumer": {"enabled": True}},
    **services(registry={"local": {"server": {"restAPI": True}}}),
}


@pytest.fixture
def tenant(kube):
    """The namespace that makes trouble. Its name sorts first, as the default receiver of lineage is chosen."""
    return kube.new_namespace(f"a-{secrets.token_hex(4)}")


def nested(levels):
    return '{"a":' * levels + "1" + "}" * levels


def send(space, verb, path, item, levels):
    """Send an object with that many levels in place of DEEP, which Python could not write."""
    text = json.dumps(item).replace(json.dumps(DEEP), nested(levels))
    control_plane.kubectl(space.kube.cluster, verb, f"--raw={path}", "-f-", stdin=text)


def create_deep(space, levels, **metadata):
    item = store(NO_AUTH, extensions(featureStoreYaml=DEEP), finalizers=HELD, **metadata)
    send(space, "create", space.ref("FeatureStore", "demo").path.removesuffix("/demo"), item, levels)


def create(space, item):
    return space.kube.client.create({**item, "metadata": {**item["metadata"], "namespace": space.name}})


def config_map(name, labels=None, annotations=None, **data):
    metadata = {"name": name, "labels": labels, "annotations": annotations}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}


def admin(kube):
    return {"kubeconfig": str(kube.cluster.kubeconfig)}


def run(kube, **options):
    """Run as the role does, with the plan packed between two calls. Return the entries by namespace and name."""
    options = admin(kube) | {"wait": False} | options
    plan = call("featurestore", stages=["plan"], fails=None, **options)["plan"]
    result = call("featurestore", plan=plan, fails=None, **options)
    assert not leaks(json.dumps(result))
    return {(it["namespace"], it["name"]): it for it in result["stores"]}


def reconcile(*spaces, **options):
    """Return the entries of one run for the store `demo` of each namespace."""
    names = [f"{space.name}/demo" for space in spaces]
    entries = run(spaces[0].kube, from_cluster=True, custom_resources=names, **options)
    return [entries[space.name, "demo"] for space in spaces]


def assert_deployed(space, entry):
    assert entry.get("error") is None
    assert entry["status"]["applied"]
    assert space.get("Deployment", f"feast-{entry['name']}")


def shared(kube, name):
    return kube.client.get(Ref("ConfigMap", DISCOVERY, name))["data"]


@pytest.mark.parametrize("levels", [70, 600, 2000])
def test_a_deep_store_fails_alone_and_can_be_deleted(kube, space, tenant, levels):
    labels = {"test": space.name}
    create_deep(tenant, levels, labels=labels)
    create(space, store(NO_AUTH, labels=labels))
    entries = run(kube, from_cluster=True, label_selectors=[f"test={space.name}"])
    assert_deployed(space, entries[space.name, "demo"])
    assert entries[tenant.name, "demo"]["retry"] is False
    assert TOO_DEEP in overall(tenant)["message"]

    ref = tenant.ref("FeatureStore", "demo")
    before = kube.client.get(ref)
    assert kube.client.update(before)["metadata"]["generation"] == before["metadata"]["generation"]
    kube.client.delete(ref, before["metadata"]["uid"])
    assert "error" not in reconcile(tenant)[0]
    live = kube.client.get(ref)
    kube.client.update({**live, "metadata": {**live["metadata"], "finalizers": []}})
    assert kube.client.get(ref) is None


def test_a_store_at_the_limit_keeps_its_status(space):
    create_deep(space, 61)
    assert_deployed(space, reconcile(space)[0])
    space.kube.client.patch(space.ref("FeatureStore", "demo"), {"status": {"phase": "Ready"}}, "status")
    space.kube.client.patch(space.ref("FeatureStore", "demo"), {"spec": {"feastProject": "other"}})
    assert reconcile(space)[0]["status"]["lastReady"]["spec"]
    assert_deployed(space, reconcile(space)[0])


def test_a_deep_store_breaks_no_reader(kube, space, tenant):
    selection, connection = Selection("FeatureStore", tenant.name), kube.client.connection
    _none, version = selection.read(connection, Ref.of)
    create_deep(tenant, 2000)
    create(tenant, store(name="next"))
    stream = (item["metadata"]["name"] for type_, item in selection.changes(connection, version) if type_ == "ADDED")
    assert [next(stream), next(stream)] == ["demo", "next"]
    assert [it.name for it in selection.read(connection, Ref.of)[0]] == ["demo", "next"]

    space.deploy(store(NO_AUTH, services(registry={"local": {"server": {}}})))
    described = {(it["namespace"], it["name"]) for it in call("featurestore_info", **admin(kube))["stores"]}
    assert {(space.name, "demo"), (tenant.name, "demo")} <= described
    assert space.remove()["stores"][0]["warnings"] == []
    call("featurestore_operator", state="absent", **admin(kube))
    assert "finalizers" not in tenant.get("FeatureStore", "demo")["metadata"]


@pytest.mark.parametrize("levels", [197, 2000])
@pytest.mark.parametrize("direct", [True, False])
def test_a_deep_status_fails_its_store_once(kube, space, tenant, direct, levels):
    stores = [store(NO_AUTH, namespace=it.name) for it in (tenant, space)]
    if direct:
        options = {"definition": stores}
        tenant.deploy(stores[0])
        record = tenant.ref("ConfigMap", "feast-demo-state")
        kube.client.patch(record, {"data": {"status": f'{{"applied":{nested(levels)}}}'}})
    else:
        options = {"from_cluster": True, "custom_resources": [f"{it.name}/demo" for it in (tenant, space)]}
        live, _healthy = map(kube.client.create, stores)
        odd = {**live, "status": {"applied": DEEP}}
        send(tenant, "replace", f"{Ref.of(live).path}/status", odd, levels)
    entries = run(kube, **options)
    assert_deployed(space, entries[space.name, "demo"])
    assert entries[tenant.name, "demo"]["retry"] is True
    stored = tenant.status() if direct else tenant.get("FeatureStore", "demo")["status"]
    assert f"status: {TOO_DEEP}" in stored["conditions"][-1]["message"]
    assert_deployed(tenant, run(kube, **options)[tenant.name, "demo"])


def test_the_role_reports_odd_stores_beside_a_healthy_one(kube, space, tenant):
    create_deep(tenant, 2000)
    odd = {"__ansible_type": "x", "__ansible_unsafe": 1, "__ansible_vault": [], "x": "{{ 1/0 }}"}
    create(tenant, store(NO_AUTH, extensions(featureStoreYaml={"odd": odd}), name="odd"))
    create(space, store(NO_AUTH))
    options = {
        "from_cluster": True,
        "custom_resources": [f"{tenant.name}/demo", f"{tenant.name}/odd", f"{space.name}/demo"],
        "wait": False,
        **admin(kube),
    }
    variables = {f"featurestore_{name}": value for name, value in options.items()}
    output = playbook("feastops.k8s.deploy", variables=variables, fails=True).output
    assert TOO_DEEP in output
    assert f"{space.name}/demo: Pending" in output


def test_odd_discovery_annotations_are_ignored(kube, space, tenant):
    labels = {"feast.dev/service-type": "client"}
    lineages = [0, "", [], {}, False, "http://elsewhere.invalid:80"]
    texts = ["[" * 5000, "null", "[]", *(json.dumps({"namespace": DISCOVERY, "lineage": it}) for it in lineages)]
    for number, text in enumerate(texts):
        create(tenant, config_map(f"feast-odd{number}-client", labels, {"feast.dev/discovery": text}))
    own = {"namespace": DISCOVERY, "lineage": f"http://feast-stray-ui.{tenant.name}.svc.cluster.local:80"}
    create(tenant, config_map("stray", labels, {"feast.dev/discovery": json.dumps(own)}))

    assert news(space.deploy(store(NO_AUTH, CONSUMER))) == []
    assert f".{space.name}.svc" in shared(kube, "feast-openlineage-config")["url"]
    assert tenant.name not in str([shared(kube, it) for it in ("feast-openlineage-config", "feast-configs-registry")])
    space.remove()
    assert space.name not in str(shared(kube, "feast-configs-registry"))


def test_a_tenants_config_maps_cannot_fill_the_shared_one(kube, space, tenant):
    annotations = {"feast.dev/discovery": json.dumps({"namespace": DISCOVERY})}
    for number in range(120):
        create(tenant, config_map(f"feast-s{number}-client", {"feast.dev/service-type": "client"}, annotations))
    for name in ("first", "second"):
        space.deploy(store(NO_AUTH, name=name))
        listed = json.loads(shared(kube, "feast-configs-registry")["namespaces"])["namespaces"]
        assert len(listed[tenant.name]) == 100
        assert f"feast-{name}-client" in listed[space.name]
    tenant.kubectl("delete", f"--raw=/api/v1/namespaces/{tenant.name}/configmaps")


def test_a_namespace_that_holds_too_much_fails_alone(space, tenant):
    labels = {"feast.dev/name": "demo", "app.kubernetes.io/managed-by": "feast-operator"}
    for number in range(36):
        create(tenant, config_map(f"large{number}", labels, text="x" * 1_000_000))
    for it in (tenant, space):
        create(it, store(NO_AUTH))
    failed, healthy = reconcile(tenant, space)
    assert_deployed(space, healthy)
    assert f"the objects in namespace {tenant.name}" in failed["error"]
    assert "larger than the limit of 33 MiB" in failed["error"]
    tenant.kubectl("delete", "configmap", "--wait=false", *(f"large{number}" for number in range(10)))
    assert_deployed(tenant, reconcile(tenant)[0])
    tenant.kubectl("delete", f"--raw=/api/v1/namespaces/{tenant.name}/configmaps")


def test_info_describes_the_others_beside_odd_stores(kube, space, tenant):
    labels = {"test": space.name}
    create(tenant, store(name="x" * 100, labels=labels))
    for it in (space, tenant):
        it.deploy(store(NO_AUTH, labels=labels))
    kube.client.patch(tenant.ref("ConfigMap", "feast-demo-client"), {"data": {"feature_store.yaml": "a: ["}})
    result = call("featurestore_info", label_selectors=[f"test={space.name}"], client_ca_path="/ca", **admin(kube))
    assert [("error" in it, bool(it["children"])) for it in result["stores"]] == [
        (True, False),
        (False, False),
        (False, True),
    ]
    (warning,) = result["warnings"]
    assert f"{tenant.name}/demo: only its stored status is shown" in warning


@pytest.fixture
def sign(kube):
    """Makes a sign of the Go operator: its Deployment, or with a time its Lease."""
    made = []

    def make(space, renewed=None):
        if renewed:
            spec = {"holderIdentity": "go", "renewTime": f"{renewed}-01-01T00:00:00.000000Z"}
            lease = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": GO_LEASE}}
            made.append(create(space, {**lease, "spec": spec}))
        else:
            space.kubectl("create", "deployment", GO_DEPLOYMENT, "--image=go")
            made.append(space.get("Deployment", GO_DEPLOYMENT))

    yield make
    for item in made:
        kube.client.delete(Ref.of(item), item["metadata"]["uid"])


def grant(space, verbs, subject):
    space.kubectl("create", "clusterrole", space.name, f"--verb={verbs}", "--resource=featurestores.feast.dev")
    space.kubectl("create", "clusterrolebinding", space.name, f"--clusterrole={space.name}", subject)


def refuses_to_start(kube, *watched, homes=()):
    try:
        takeover.refuse_to_start(kube.client.list, watched, homes)
    except InputError as error:
        return "To migrate, stop it first" in str(error)
    return False


@pytest.mark.parametrize("renewed", [None, "2099", "9999"])
def test_a_tenants_sign_stops_only_an_operator_for_that_tenant(kube, space, tenant, sign, renewed):
    sign(tenant, renewed)
    grant(tenant, "get,list,watch", f"--serviceaccount={tenant.name}:default")
    assert not refuses_to_start(kube)
    assert not refuses_to_start(kube, space.name)
    assert not refuses_to_start(kube, space.name, tenant.name)
    assert refuses_to_start(kube, tenant.name)
    assert refuses_to_start(kube, homes=[tenant.name])
    call("featurestore_operator", image="operator:test", check=True, **admin(kube))


def test_a_lease_from_the_year_zero_has_run_out(kube, tenant, sign):
    sign(tenant, "0000")
    assert not refuses_to_start(kube, tenant.name)


@pytest.mark.parametrize(
    ("subject", "renewed"),
    [
        ("--serviceaccount={}:go", None),
        ("--user=system:serviceaccount:{}:go", "2099"),
        ("--group=system:serviceaccounts:{}", "2099"),
    ],
)
def test_a_go_operator_with_its_rights_is_found_in_any_namespace(kube, space, tenant, sign, subject, renewed):
    sign(tenant, renewed)
    grant(tenant, "update", subject.format(tenant.name))
    assert refuses_to_start(kube, space.name)


def as_the_go_operator_leaves_it(space):
    create(space, store(NO_AUTH))
    labels = {"feast.dev/name": "demo", "feast.dev/service-type": "client"}
    space.kubectl("create", "--field-manager=manager", "-f-", given=config_map("feast-demo-client", labels))


def test_a_sign_fails_only_the_takeovers_that_it_bears_on(kube, space, tenant, sign):
    other, new = kube.new_namespace(), kube.new_namespace()
    for it in (tenant, space, other):
        as_the_go_operator_leaves_it(it)
    create(new, store(NO_AUTH))
    account = str(install(kube))
    sign(tenant, "2099")
    refused, taken = reconcile(tenant, space, kubeconfig=account)
    assert_deployed(space, taken)
    assert (refused["changes"], refused["retry"]) == ([], True)
    assert "To migrate, stop it first" in overall(tenant)["message"]

    sign(Space(kube, DISCOVERY))
    refused, deployed = reconcile(other, new, kubeconfig=account)
    assert_deployed(new, deployed)
    assert f"Deployment {DISCOVERY}/{GO_DEPLOYMENT}" in refused["error"]
    assert refuses_to_start(kube, new.name)


@pytest.mark.parametrize("watched", ["", "no name"])
def test_a_tenants_copy_of_our_operator_keeps_no_finalizer_on(kube, space, tenant, watched):
    create(space, store(finalizers=HELD))
    container = {"name": "operator", "image": "none", "env": [{"name": "WATCH_NAMESPACE", "value": watched}]}
    template = {"metadata": {"labels": OPERATOR}, "spec": {"containers": [container]}}
    spec = {"replicas": 0, "selector": {"matchLabels": OPERATOR}, "template": template}
    metadata = {"name": "copy", "labels": OPERATOR}
    create(tenant, {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec})
    call("featurestore_operator", state="absent", **admin(kube))
    assert "finalizers" not in space.get("FeatureStore", "demo")["metadata"]


@pytest.mark.parametrize(
    ("module", "function", "raised", "is_stored"),
    [
        (owners, "read_manifest", KeyError, True),
        (planner, "_objects_read", KeyError, None),
        (switches, "doubts", KeyError, True),
        (planner, "plan_deployment", RecursionError, True),
        (writer, "apply", MemoryError, True),
        (driver, "LedgerClient", KeyError, True),
        (status, "compute", KeyError, True),
        (finish, "store_status", KeyError, False),
        (finish, "_emit_events", KeyError, False),
    ],
)
def test_any_exception_fails_one_store(space, tenant, monkeypatch, module, function, raised, is_stored):
    """`is_stored` says whether status can still tell, and is None where the store does not even fail."""
    real = getattr(module, function)

    def failing(*arguments, **options):
        names = [getattr(getattr(it, "id", None) or getattr(it, "ref", it), "namespace", "") for it in arguments]
        if tenant.name in names:
            raise raised("canary-password")
        return real(*arguments, **options)

    monkeypatch.setattr(module, function, failing)
    source = {"feastProjectDir": {"git": {"url": "https://git.invalid/features"}}}
    released = [SHARED_STORES, source, extensions(release={})] if module is driver else []
    create(tenant, secret())
    create(tenant, store(NO_AUTH, *released))
    create(space, store(NO_AUTH))
    failed, healthy = reconcile(tenant, space)
    assert_deployed(space, healthy)
    if is_stored is None:
        assert_deployed(tenant, failed)
        return
    assert f"an unexpected {raised.__name__} was raised at _" in failed["error"]
    assert failed["retry"] is (raised is MemoryError)
    assert (failed["error"] in overall(tenant).get("message", "")) is is_stored


def test_a_namespace_without_rights_or_on_its_way_out_fails_alone(kube, space, tenant):
    going = kube.new_namespace()
    account = str(install(kube, name="bound", watch_namespaces=[space.name, going.name]))
    for it in (tenant, going, space):
        create(it, store(finalizers=HELD))
    going.kubectl("delete", "namespace", going.name, "--wait=false")
    forbidden, _going, healthy = reconcile(tenant, going, space, kubeconfig=account)
    assert_deployed(space, healthy)
    assert "ask a cluster admin for that right" in forbidden["error"]


WORDS = ["", "true", "True", "{{ 1/0 }}", "../..", "a,b)", "\0\n\u2028", "x" * 300, "9" * 5000, "demo"]
KEYS = [
    *("authz", "kubernetes", "roles", "services", "registry", "local", "remote", "feastRef", "name", "namespace"),
    *("extensions", "jobs", "servers", "release", "replicas", "scaling", "autoscaling", "lineage", "containers"),
    *("online_store", "type", "env", "openlineage"),
]
TEXT = st.sampled_from(WORDS)
VALUE = st.recursive(
    TEXT | st.sampled_from([None, True, 0, -1, 2**62, 1e300, json.loads(nested(150))]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3),
    max_leaves=6,
)
MAPPING = st.dictionaries(st.sampled_from(KEYS), VALUE, max_size=3)
JSON_TEXT = VALUE.map(json.dumps) | TEXT | st.sampled_from(["[" * 3000, nested(3000), '["\\ud800",""]', "NaN"])
ANNOTATIONS = st.dictionaries(
    st.sampled_from(
        ["paused", "upgrade", "retry", "launcher", "rendered", "discovery", "mlflow", "applied-digest"]
    ).map("feast.dev/{}".format),
    JSON_TEXT,
    max_size=2,
)
SPEC = st.one_of(
    st.just({}),
    MAPPING.map(lambda it: extensions(featureStoreYaml=it)),
    MAPPING.map(lambda it: extensions(podPatch=it)),
    TEXT.map(lambda it: {"authz": {"noAuth": None, "kubernetes": {"roles": [it]}}}),
    TEXT.map(lambda it: services(registry={"remote": {"feastRef": {"name": it, "namespace": it}}})),
    TEXT.map(lambda it: services(onlineStore={"persistence": {"store": {"type": "redis", "secretRef": {"name": it}}}})),
)
READY = {"type": "FeatureStore", "status": "True", "reason": "Ready", "observedGeneration": 1}
STATUS = st.fixed_dictionaries(
    {"applied": MAPPING},
    optional={"conditions": st.just([READY]), "phase": TEXT, "lastReady": st.fixed_dictionaries({"spec": MAPPING})},
)
ODD_STORE = st.fixed_dictionaries(
    {
        "spec": SPEC,
        "annotations": ANNOTATIONS,
        "status": STATUS,
        "record": st.fixed_dictionaries({}, optional={"status": JSON_TEXT, "kinds": TEXT}),
        "child": st.sampled_from(["client", "release"]),
        "child_annotations": ANNOTATIONS,
        "ledger": JSON_TEXT,
    }
)


def plant(tenant, name, odd, *, direct):
    """Write an odd store's owner and one of its ConfigMaps, and return its manifest."""
    client = tenant.kube.client
    manifest = store(NO_AUTH, odd["spec"], name=name, namespace=tenant.name, annotations=odd["annotations"])

    def child(suffix, annotations, **data):
        labels = {"feast.dev/name": name, "app.kubernetes.io/managed-by": "feast-operator"}
        item = config_map(f"feast-{name}-{suffix}", labels | {"feast.dev/service-type": suffix}, annotations, **data)
        client.apply({**item, "metadata": {**item["metadata"], "namespace": tenant.name}})

    child(odd["child"], odd["child_annotations"], ledger=odd["ledger"])
    if direct:
        child("state", odd["annotations"], **{"status": json.dumps(odd["status"]), **odd["record"]})
        return store(NO_AUTH, name=name, namespace=tenant.name)
    with suppress(ApiError):  # What the CRD refuses can trouble nobody.
        client.patch(Ref.of(client.create(manifest)), {"status": odd["status"]}, "status")
    return manifest


@pytest.mark.parametrize("direct", [True, False])
@settings(max_examples=8, phases=[Phase.generate])
@given(odd_stores=st.lists(ODD_STORE, min_size=4, max_size=4))
def test_a_healthy_store_deploys_beside_any_odd_ones(kube, direct, odd_stores):
    space, tenant = kube.new_namespace(), kube.new_namespace()
    stores = [plant(tenant, f"odd{number}", odd, direct=direct) for number, odd in enumerate(odd_stores)]
    stores.append(store(NO_AUTH, namespace=space.name))
    if direct:
        entries = run(kube, definition=stores)
    else:
        # The watcher sums up each of them too.
        for item in kube.client.list("FeatureStore", tenant.name):
            assert not Resource.of(item).has_finalizer
            assert source_version(item)
        kube.client.create(stores[-1])
        names = ["{namespace}/{name}".format(**it["metadata"]) for it in stores]
        entries = run(kube, from_cluster=True, custom_resources=names)
    assert len(entries) > 1
    assert_deployed(space, entries[space.name, "demo"])
    assert news({"stores": [entries[space.name, "demo"]]}) == []
    assert space.name in shared(kube, "feast-configs-registry")["namespaces"]
    assert not [it["error"] for it in entries.values() if "an unexpected" in it.get("error", "")]
