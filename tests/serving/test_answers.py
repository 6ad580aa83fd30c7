"""Under the launcher, the online server answers as plain Feast does, with each view's columns in the order asked.

Where plain Feast is wrong, the answers are compared with the values that were pushed.
"""

import json
import random
from collections import Counter
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
import urllib3

from lab.feast_servers import Repository
from tests.support import samples
from tests.support.paths import ROOT
from tests.support.serving import launched, program, serving

CASES = [("feast", "redis"), ("feast", "postgres"), ("feast-previous", "redis"), ("feast-oldest", "sqlite")]
FAULTS = [
    {"features": ["nothing:a"]},
    {"features": ["numbers:nothing"]},
    {"features": ["numbers"]},
    {"features": ["numbers:a", "numbers:a"]},
    {"features": [], "feature_service": "nothing"},
    {"features": []},
    {"features": ["in_pandas:scaled"], "entities": {"user_id": [1]}},
    {"features": ["in_pandas:scaled"], "entities": {"user_id": [1], "factor": [13]}},
    {"features": ["odd:nan", "odd:inf"]},
    {"entities": {}},
    {"entities": {"user_id": []}},
    {"entities": {"shop_id": ["x"]}},
    {"entities": {"user_id": ["text"]}},
    {"entities": {"user_id": [None]}},
    {"entities": {"user_id": [1, 2], "shop_id": ["x"]}},
    {"entities": {"user_id": 1}},
]


def every_row(kind):
    return {"features": [f"kinds:{kind}"], "entities": {"user_id": list(range(10))}}


def questions(views, chance, is_served):
    """Entities from 8 on, and the shop z, have no rows."""
    yield from map(every_row, views["kinds"])
    # Feast 0.58 fails on some kinds, and of several it names the one that its hash puts first.
    views = views | {"kinds": [it for it in views["kinds"] if is_served(every_row(it))]}
    for number in range(150):
        count = chance.choice([1, 1, 3, 40])
        entities = {
            **{name: [chance.randrange(10) for _ in range(count)] for name in ("user_id", "friend_id", "factor")},
            "shop_id": chance.choices("xyz", k=count),
        }
        question = {"entities": entities, "full_feature_names": chance.random() < 0.5}
        question["include_feature_view_version_metadata"] = chance.random() < 0.3
        # On-demand views read all that is asked by its declared type, which the view `kinds` belies.
        names = (
            ["kinds", "everyone", "pairs"] if number % 2 else ["numbers", "pairs", "everyone", "in_pandas", "in_python"]
        )
        refs = [f"{view}:{name}" for view in chance.sample(names, chance.randint(1, 3)) for name in views[view]]
        if number % 10 == 0:
            yield question | {"feature_service": chance.choice(["mixed", "aliased"]), "full_feature_names": True}
        else:
            yield question | {"features": chance.sample(refs, chance.randint(1, len(refs)))}
    yield from ({"features": ["numbers:a"], "entities": {"user_id": [1]}} | it for it in FAULTS)


def post(port, route, body):
    url, headers = f"http://127.0.0.1:{port}/{route}", {"connection": "close"}
    return urllib3.request("POST", url, json=body, headers=headers, timeout=60, retries=False)


def ask(port, question):
    answer = post(port, "get-online-features", question)
    # As text, so that 1 is not 1.0 or true.
    return answer.status, json.loads(
        answer.data, parse_float=lambda text: f"float {text}", parse_int=lambda text: f"int {text}"
    )


def by_name(answer):
    columns = dict(zip(answer["metadata"]["feature_names"], answer["results"], strict=True))
    return answer | {"results": columns, "metadata": answer["metadata"] | {"feature_names": sorted(columns)}}


def in_order_asked(question):
    """Feast's order of views, each with its columns as they are asked for."""
    parts = [ref.split(":") for ref in question["features"]]
    return {
        view: [f"{view}__{name}" if question.get("full_feature_names") else name for it, name in parts if it == view]
        for view, _name in parts
    }


@pytest.fixture(scope="module", params=CASES, ids="-".join)
def servers(request, tmp_path_factory):
    feast, kind = request.param
    settings = {} if kind == "sqlite" else {"online_store": request.getfixturevalue(kind)}
    folder = tmp_path_factory.mktemp("answers") / "repository"
    repository = Repository(folder, ROOT / ".cache" / feast, project=feast.replace("-", "_"), **settings)
    views = json.loads(repository.run(program("every_type"), str(samples.SEED)).splitlines()[-1])
    with serving(repository, plain=["feast", "serve", "-p", "{port}"], ours=launched("serve -p {port}")) as ports:
        yield SimpleNamespace(feast=feast, kind=kind, views=views, ports=ports)


def with_python_column(port, question, answer):
    """Add the column that plain Feast leaves out up to 0.66, as it gives that under its short name."""
    asked, names = question.get("features", []), answer["metadata"]["feature_names"]
    is_asked = question.get("feature_service") == "mixed" or "in_python:total" in asked
    if is_asked and question["full_feature_names"] and "in_python__total" not in names:
        _status, alone = ask(port, {"features": ["in_python:total"], "entities": question["entities"]})
        # On-demand views come last, in the order asked.
        goes_first = [it for it in asked if it.startswith("in_")] == ["in_python:total", "in_pandas:scaled"]
        place = names.index("in_pandas__scaled") if goes_first else len(names)
        names.insert(place, "in_python__total")
        answer["results"].insert(place, by_name(alone)["results"]["total"])
    return answer


def test_the_answers_are_those_of_plain_feast(servers):
    feast, kind, views, ports, seen = servers.feast, servers.kind, servers.views, servers.ports, Counter()

    for question in questions(views, random.Random(samples.SEED), lambda it: ask(ports["plain"], it)[0] == 200):
        (status, theirs), ours = ask(ports["plain"], question), ask(ports["ours"], question)
        seen[status] += 1
        if status != 200:
            assert ours == (status, theirs), question
            seen["assert"] += "the repository's own assert" in str(theirs)
            continue
        theirs = theirs if feast == "feast" else with_python_column(ports["plain"], question, theirs)
        assert (ours[0], by_name(ours[1])) == (200, by_name(theirs)), question
        seen.update(it for column in theirs["results"] for it in column["statuses"])
        names, theirs_names = ours[1]["metadata"]["feature_names"], theirs["metadata"]["feature_names"]
        for columns in in_order_asked(question).values() if "features" in question else ():
            places = [place for place, name in enumerate(theirs_names) if name in columns]
            assert [names[place] for place in places] == [it for it in columns if it in theirs_names], question

    assert (seen[200] > 140, seen[500] > 5, seen["assert"], seen["PRESENT"] > 1000) == (True, True, 1, True), seen
    assert (bool(seen["OUTSIDE_MAX_AGE"]), bool(seen["NOT_FOUND"])) == (feast == "feast", kind != "redis")


def push(port, view, **columns):
    rows = columns | {"at": [datetime.now(UTC).isoformat()] * len(next(iter(columns.values())))}
    answer = post(port, "push", {"push_source_name": view, "df": rows})
    assert answer.status == 200, answer.data


def served(port, entities, **question):
    """Return each column but for the keys, as its name and its values."""
    answer = post(port, "get-online-features", {"entities": entities, **question})
    assert answer.status == 200, answer.data
    columns = zip(answer.json()["metadata"]["feature_names"], answer.json()["results"], strict=True)
    return sorted((name, it["values"]) for name, it in columns if name not in entities)


@pytest.fixture
def ours(servers):
    push(port := servers.ports["ours"], "clicks", user_id=[1, 2], count=[8, 20])
    push(port, "orders", user_id=[1, 2], count=[2, 15])
    return port


def test_an_aliased_view_is_read_by_its_alias_alone(ours):
    question = {"feature_service": "with_friends", "full_feature_names": True}

    for entities in ({"user_id": [1], "friend_id": [2]}, {"friend_id": [2], "user_id": [1]}):
        assert served(ours, entities, **question) == [("clicks__count", [8]), ("friends__count", [20])]
    status, answer = ask(ours, question | {"entities": {"user_id": [1]}})
    assert (status, "Missing join key values for keys: ['friend_id'" in answer) == (500, True)


@pytest.mark.parametrize("has_full_names", [False, True])
def test_on_demand_views_get_their_own_sources_and_give_every_row(ours, has_full_names):
    right = {"from_both:rate": [0.25, 0.75], "halved:count": [1, 7.5], "by_row:twice": [4, 30], "clicks:count": [8, 20]}

    for refs in (*([it] for it in right), ["by_row:twice", "clicks:count"], [*right][:3]):
        names = [it.replace(":", "__") if has_full_names else it.partition(":")[2] for it in refs]
        answer = served(ours, {"user_id": [1, 2]}, features=refs, full_feature_names=has_full_names)
        assert answer == sorted(zip(names, map(right.get, refs), strict=True))


def test_pushed_integers_stay_whole_beside_a_null(ours):
    columns = {"order_id": [2**53 + 1, None], "paid": [None, 1_700_000_000]}

    push(ours, "latest", user_id=[1, 2], **columns)

    assert served(ours, {"user_id": [1, 2]}, features=["latest:order_id", "latest:paid"]) == [*columns.items()]


def test_pushed_integers_stay_whole_in_columns_that_name_their_rows(ours):
    rows = {"user_id": {"a": 1, "b": 2}, "order_id": {"b": 2**53 + 1}, "paid": {"b": None, "a": 1_700_000_000}}
    rows["at"] = dict.fromkeys("ab", datetime.now(UTC).isoformat())

    assert post(ours, "push", {"push_source_name": "latest", "df": rows}).status == 200

    answer = served(ours, {"user_id": [1, 2]}, features=["latest:order_id", "latest:paid"])
    assert answer == [("order_id", [None, 2**53 + 1]), ("paid", [1_700_000_000, None])]


def test_what_is_pushed_to_a_view_with_no_entity_is_served(ours):
    push(ours, "totals", sold=[7])

    assert served(ours, {"user_id": [1, 2]}, features=["totals:sold"]) == [("sold", [7, 7])]
