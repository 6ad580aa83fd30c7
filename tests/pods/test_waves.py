"""A wave on real pods: the next starts only once Feast answers, and a bad change gets no further than one store."""

from tests.support.fleets import bare, members
from tests.support.manifests import services
from tests.support.pods import MISSING_IMAGE

NO_APPLY = services(runFeastApplyOnInit=False, securityContext={"runAsUser": 1001})


def test_a_wave_waits_for_real_pods_and_a_bad_image_stops_at_the_first_store(space):
    stores, options = members("ab", NO_APPLY), {"fleet": "blue", "waves": [1]}

    good = space.roll_out(*stores, **options)
    (first,), serving = space.pods("feast.dev/name=a").values(), space.pods("feast.dev/name=b")
    bad = space.roll_out(*stores, **options, overrides=services(initImage=MISSING_IMAGE), fails=True)

    assert bare(good["rollout"]["moved"]) == ["a", "b"]
    ready_since = next(it["lastTransitionTime"] for it in first["status"]["conditions"] if it["type"] == "Ready")
    assert ready_since <= space.get("ConfigMap", "feast-b-state")["metadata"]["creationTimestamp"]
    assert bare(bad["rollout"]) == {"waves": [["a"], ["b"]], "moved": [], "failed": ["a"], "not_started": ["b"]}
    assert "cannot pull its image" in bad["msg"]
    assert space.pods("feast.dev/name=b").keys() == serving.keys()
    assert space.info(name="b")["stores"][0]["status"]["phase"] == "Ready"
