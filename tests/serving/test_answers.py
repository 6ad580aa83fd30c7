"""Under the launcher, the online server answers as plain Feast does, with each view's columns in the order asked."""

import json
import random
from collections import Counter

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


def ask(port, question):
    url, headers = f"http://127.0.0.1:{port}/get-online-features", {"connection": "close"}
    answer = urllib3.request("POST", url, json=question, headers=headers, timeout=60, retries=False)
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


@pytest.mark.parametrize(("feast", "kind"), CASES)
def test_the_answers_are_those_of_plain_feast(request, tmp_path, feast, kind):
    settings = {} if kind == "sqlite" else {"online_store": request.getfixturevalue(kind)}
    repository = Repository(
        tmp_path / "repository", ROOT / ".cache" / feast, project=feast.replace("-", "_"), **settings
    )
    views = json.loads(repository.run(program("every_type"), str(samples.SEED)).splitlines()[-1])
    seen = Counter()

    with serving(repository, plain=["feast", "serve", "-p", "{port}"], ours=launched("serve -p {port}")) as ports:
        for question in questions(views, random.Random(samples.SEED), lambda it: ask(ports["plain"], it)[0] == 200):
            (status, theirs), ours = ask(ports["plain"], question), ask(ports["ours"], question)
            seen[status] += 1
            if status != 200:
                assert ours == (status, theirs), question
                seen["assert"] += "the repository's own assert" in str(theirs)
                continue
            assert (ours[0], by_name(ours[1])) == (200, by_name(theirs)), question
            seen.update(it for column in theirs["results"] for it in column["statuses"])
            names, theirs_names = ours[1]["metadata"]["feature_names"], theirs["metadata"]["feature_names"]
            for columns in in_order_asked(question).values() if "features" in question else ():
                places = [place for place, name in enumerate(theirs_names) if name in columns]
                assert [names[place] for place in places] == [it for it in columns if it in theirs_names], question

    assert (seen[200] > 140, seen[500] > 5, seen["assert"], seen["PRESENT"] > 1000) == (True, True, 1, True), seen
    assert (bool(seen["OUTSIDE_MAX_AGE"]), bool(seen["NOT_FOUND"])) == (feast == "feast", kind != "redis")
