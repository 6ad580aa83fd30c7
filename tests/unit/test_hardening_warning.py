"""A run says so when a pod goes without hardening because of its image."""

import itertools

from ansible_collections.feastops.k8s.plugins.module_utils._spec.defaults import FEATURE_SERVER_IMAGE
from tests.support.manifests import SQL, secret, services, store
from tests.support.modules import call, pod_of

MIRROR = "mirror.example.com/feast:1"
CLAIM = services(onlineStore={"persistence": {"file": {"pvc": {"create": {}, "mountPath": "/data"}}}})


def patch(**spec):
    return {"extensions": {"podPatch": {"spec": spec}}}


def lineage(**server):
    consumer = {"enabled": True, "lineageServer": {"server": server}}
    return {**services(registry=SQL), "openlineage": {"enabled": True, "consumer": consumer}}


def pods_and_warning(*patches, **options):
    result = call("featurestore_render", definition=[store(*patches), secret()], **options)
    pods = {item["metadata"]["name"]: pod_of(item) for item in result["resources"] if item["kind"] == "Deployment"}
    warnings = [warning for warning in result.get("warnings", ()) if "spec.services.securityContext" in warning]
    assert len(warnings) <= 1
    return pods, "".join(warnings)


def test_a_mirrored_image_gets_a_warning_whose_remedy_works():
    _pods, warning = pods_and_warning(CLAIM, feature_server_image=MIRROR)
    assert f"the image {MIRROR} is not the default one" in warning
    assert "set runAsNonRoot: true, or else set runAsNonRoot: false" in warning
    remedy = services(securityContext={"runAsNonRoot": True})
    pods, warning = pods_and_warning(CLAIM, remedy, feature_server_image=MIRROR)
    assert pods["feast-demo"]["securityContext"] == pods_and_warning(CLAIM)[0]["feast-demo"]["securityContext"]
    assert not warning


def test_a_pod_that_asks_for_root_gets_none():
    for spec in (
        services(securityContext={"runAsNonRoot": False}),
        services(securityContext={"runAsUser": 0}),
        patch(containers=[{"name": "online", "securityContext": {"runAsUser": "0"}}]),
    ):
        assert not pods_and_warning(spec, feature_server_image=MIRROR)[1]


def test_the_warning_says_what_was_rendered():
    images = [
        {},
        {"extensions": {"image": MIRROR}},
        services(ui={"image": MIRROR}),
        services(initImage=MIRROR),
        services(initImage=MIRROR, disableInitContainers=True),
        lineage(),
        lineage(image=MIRROR),
        lineage() | services(registry=SQL, initImage=MIRROR, disableInitContainers=True),
    ]
    patches = [
        {},
        patch(containers=[{"name": "sidecar", "image": MIRROR}]),
        patch(containers=[{"name": "ui", "image": FEATURE_SERVER_IMAGE}]),
        patch(initContainers=[{"name": name, "$patch": "delete"} for name in ("feast-init", "feast-apply")]),
        patch(securityContext={"runAsNonRoot": True}),
        patch(securityContext={"fsGroup": 7}),
    ]
    contexts = [{}, services(securityContext={"runAsUser": 5}), services(securityContext={"fsGroup": 5})]
    outcomes = set()
    for *parts, (claim, openshift) in itertools.product(
        images, patches, contexts, [({}, False), (CLAIM, False), (CLAIM, True)]
    ):
        pods, warning = pods_and_warning(*parts, claim, openshift=openshift)
        context = {name: pod.get("securityContext", {}) for name, pod in pods.items()}
        rendered = tuple(
            name in pods and "runAsNonRoot" not in context[name] for name in ("feast-demo", "feast-demo-lineage")
        )
        said = tuple(words in warning for words in ("the servers' pod", "the lineage server's pod"))
        assert said == rendered, parts
        assert "fsGroup" in context["feast-demo"] or openshift or not claim, parts
        outcomes.add(said)
    assert len(outcomes) == 4
