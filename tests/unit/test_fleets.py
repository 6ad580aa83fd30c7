"""What is decided about a fleet with no cluster: its options, its waves, what counts as unread, and who stays."""

import json

import pytest
import yaml

from ansible_collections.feastops.k8s.plugins.module_utils._fleet.pruning import User, spared
from ansible_collections.feastops.k8s.plugins.module_utils._fleet.waves import Waves, hubs_first, read_waves
from ansible_collections.feastops.k8s.plugins.module_utils._input.documents import load_documents
from ansible_collections.feastops.k8s.plugins.module_utils._live.status import Published
from ansible_collections.feastops.k8s.plugins.module_utils._spec.manifest import read_input
from ansible_collections.feastops.k8s.plugins.module_utils._spec.store import Identity
from tests.support.fleets import member, save
from tests.support.modules import call

STORE = yaml.safe_dump(member("b"))


def ids(names):
    return tuple(Identity(name, "ml") for name in names)


@pytest.mark.parametrize(
    "value", [[1, "25%"], ["1", "25%"], '[1, "25%"]', "[1,'25%']", "[1, 25%]", "1,25%", " 1 , 25 % \n"]
)
def test_waves_may_be_data_or_text(value):
    assert [size.among(10) for size in read_waves(value)] == [1, 2]


@pytest.mark.parametrize(
    ("value", "sizes"), [(None, []), ([], []), ("[]", []), (2, [2]), ("2", [2]), ("1%", [1]), ("100%", [10])]
)
def test_one_size_or_none_will_do_and_a_percentage_is_at_least_one_store(value, sizes):
    assert [size.among(10) for size in read_waves(value)] == sizes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"waves": "[1,"}, "waves: ends midway, as when -e key=value has cut it at a space; write it with no space"),
        ({"waves": "1,"}, "waves: ends midway"),
        ({"waves": "1,half"}, "waves[1]: is neither a whole number of stores nor a percentage; write a list such as"),
        *(({"waves": [it]}, "waves[0]: is neither") for it in (True, 1.5, -1, None, [1], "2.5%")),
        ({"waves": {"first": 1}}, "waves[0]: is neither"),
        ({"waves": 0}, "waves[0]: would be a wave with no store; give 1 or more"),
        ({"waves": "1,101%"}, "waves[1]: is more than all of the stores; give 100% or less"),
        ({"prune": True}, "prune needs fleet"),
        *(({"fleet": it}, "fleet: cannot be a label's value; use") for it in ("my fleet", "a,b=c", "-a", "a" * 64)),
        ({"fleet": "a", "from_cluster": True}, "fleet is for stores that are given as manifests; remove it"),
        ({"waves": 1, "from_cluster": True}, "waves is for stores that are given as manifests; remove it"),
        ({"fleet": "a", "prune": True, "state": "absent"}, "prune only goes with state: present; remove it"),
        ({"waves": 1, "state": "absent"}, "waves only goes with state: present; remove it"),
    ],
)
def test_a_bad_option_is_refused_before_anything_is_read(options, message):
    assert call("featurestore", **options, fails=True)["msg"].startswith(message)


@pytest.mark.parametrize(
    ("sizes", "stores", "expected"),
    [
        ((1, 2), {"queued": "abcdef"}, "a bc def"),
        ((1, 5, 5), {"queued": "abc"}, "a bc"),
        ((1, 2), {"retried": "x", "queued": "abcd"}, "x a bc d"),
        ((1,), {"retried": "xyz", "queued": "ab"}, "x yz a b"),
        ((5, 1), {"retried": "x", "queued": "ab"}, "x ab"),
        ((1,), {"awaited": "xy", "queued": "abc"}, "xy a bc"),
        ((1,), {"retried": "xy", "awaited": "z", "queued": "a"}, "x yz a"),
        ((1,), {"retried": "xy", "queued": "ah", "hubs": ["xh", "yh"]}, "hx y a"),
        ((1, 2), {"queued": "abcdef", "unchanged": "ac"}, "b de f"),
        ((1,), {"queued": "ab", "unchanged": "ab"}, ""),
    ],
)
def test_stuck_stores_go_first_and_the_sizes_count_only_stores_that_change(sizes, stores, expected):
    fields = {key: tuple(map(ids, names)) if key == "hubs" else ids(names) for key, names in stores.items()}
    unchanged = fields.pop("unchanged", ())

    waves = Waves(sizes=sizes, **fields).cut(unchanged)

    assert " ".join("".join(store.name for store in wave) for wave in waves) == expected


def test_a_hub_that_changes_is_put_ahead_of_its_first_user():
    a, b, c, hub, unchanged = ids("abchu")
    assert hubs_first({a: unchanged, b: hub, c: hub, hub: None}) == (a, hub, b, c)


def read(**options):
    return read_input(load_documents(options), None, "ml")


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("b.yaml", "", "b.yaml is empty"),
        ("b.yaml", "# kind: FeatureStore\n", "b.yaml is empty"),
        ("b.yaml", "apiVersion: v1\nkind: List\nitems: []\n", "b.yaml:1 is empty"),
        ("b.yaml", "<<<<<<< HEAD\n: [", "b.yaml cannot be read as YAML"),
        ("b.yaml", "apiVersion: fe", "b.yaml is no Kubernetes object"),
        ("b.yam", STORE, "b.yam is not named .yaml, .yml or .json"),
        ("b.yaml.j2", STORE, "b.yaml.j2 is not named"),
        ("team/b.yaml", STORE, "has sub-folders (team/)"),
        ("Chart.yaml", "name: stores\n", "Chart.yaml is no Kubernetes object"),
        ("b.yaml", STORE.replace("FeatureStore", "Feast"), 'Feast "b" was skipped'),
        ("b.yaml", json.dumps({"apiVersion": "a/v1", "kind": "Template", "objects": [member("b")]}), "was skipped"),
        ("README.md", STORE, None),
        ("features.py", "import feast\n", None),
        ("values.yaml", "replicas: 2\n", None),
        ("feature_store.yaml", "project: demo\nprovider: local\n", None),
        ("redis.yaml", "apiVersion: v1\nkind: Service\nmetadata: {name: redis}\n", None),
    ],
)
def test_a_skipped_file_counts_as_unread_if_it_may_have_been_a_store(tmp_path, name, text, reason):
    folder = save(tmp_path, member("a"))
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_text(text)

    given = read(src=str(folder), prune=True)

    assert [reason in it for it in given.unread] == ([True] if reason else [])
    assert given.warnings == read(src=str(folder)).warnings


def test_a_pattern_and_a_kustomization_are_held_to_the_same(tmp_path):
    folder = save(tmp_path / "stores", member("a"))
    (folder / "b.yaml.bak").write_text(STORE)
    (folder / "submodule").mkdir()
    built = save(tmp_path / "built", member("a"))
    (built / "b.yaml").write_text("")
    (built / "kustomization.yaml").write_text("resources: [a.yaml, b.yaml]")

    assert read(src=f"{folder}/*", prune=True).unread == [
        f"{folder}/submodule is empty",
        f"{folder}/b.yaml.bak is not named .yaml, .yml or .json",
    ]
    assert read(src=f"{folder}/*.yaml", prune=True).unread == []
    assert read(src=str(built), prune=True).unread == [f"{built}/b.yaml is empty"]


@pytest.mark.parametrize("entry", ["", None, "# nothing\n"])
def test_an_empty_entry_of_a_list_counts_as_unread(entry):
    assert len(read(definition=[member("a"), entry], prune=True).unread) == 1


def record(*, registry=False, **annotations):
    applied = {"services": {"registry": {"local": {}}}}
    status = {"applied": applied, "serviceHostnames": {"registry": "somewhere:80"} if registry else {}}
    return {"metadata": {"annotations": annotations}, "data": {"status": json.dumps(status)}}


@pytest.mark.parametrize(
    ("hostname", "namespace", "stays"),
    [
        ("feast-h-registry.ml.svc.cluster.local:80", "other", True),
        ("feast-h-registry.ml", "other", True),
        ("feast-h-registry:80", "ml", True),
        ("feast-h-registry:80", "other", False),
        ("feast-h-registry.other.svc:80", "ml", False),
    ],
)
def test_a_registry_that_is_used_by_its_hostname_stays(hostname, namespace, stays):
    user = User(Identity("user", namespace), Published(service_hostnames={"registry": hostname}))
    assert bool(spared({Identity("h", "ml"): record(registry=True)}, [user], in_input=1)) == stays


def test_a_mistyped_pause_keeps_a_store_and_those_that_are_kept_count_as_staying():
    a, b, c, d = ids("abcd")
    records = {a: record(**{"feast.dev/paused": "yes"}), b: record(), c: record()}

    assert list(spared(records, [], in_input=1)) == [a]
    assert "more stores would go (3) than stay (2)" in spared({**records, d: record()}, [], in_input=1)[d]
