"""The report for reviewers: it shows no secret, users' text stays text, and it fits a comment."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.feastops.k8s.plugins.module_utils._reconcile.planning.edits import differences
from tests.support.reports import entries, headings, report_of, tokens

LISTS = ("settings", "restarts", "fills", "losses", "consents", "notes", "limits")


def entry(name, *lines, outcome="Pending", **more):
    """A store with those lines in every place where a result has text."""
    changes = [{"action": "deleted", "kind": "Service", "name": it, "namespace": "ml"} for it in lines]
    texts = {key: list(lines) for key in ("definitions", "warnings", "notes", "unused_claims")}
    review = {key: list(lines) for key in LISTS} | {"outcome": outcome}
    found = {"name": name, "namespace": "ml", "status": {"phase": outcome}, "changes": changes, "review": review}
    return found | texts | more


def result(stores, *lines):
    review = {key: list(lines) for key in ("errors", "warnings", "limits")} | {"check_mode": True}
    fleet = {"kept": [{"store": it, "reason": it} for it in lines]}
    return {"stores": stores, "changes": [], "review": review, "fleet": fleet, "rollout": {"waves": [list(lines)]}}


def changing(name):
    found = entry(name, *(f"line {number} of {name}" for number in range(20)))
    return (
        found
        | {"changes": [{"action": "created", "kind": "Job", "name": name, "namespace": "ml"}]}
        | {"review": found["review"] | {"consents": [], "losses": []}}
    )


MARKUP = [
    "```",
    "`" * 300,
    "~~~",
    "\n",
    "\r",
    "\n\n",
    "\u2028",
    "\t",
    "   ",
    "</details>",
    "<img src=x>",
    "# ",
    "\u202e",
]
MARKED = ["@evil", "[evil](http://x)", "<!-- evil", "**evil**", "{{ evil }}", "\n/evil", "evil" * 30]


@given(st.lists(st.sampled_from(MARKUP + MARKED), min_size=1, max_size=12).map("".join))
def test_users_text_is_only_ever_code(text):
    for run in (result([entry(text, text, error=text)], text), {"msg": text}):
        report = report_of(run)

        parts = [part for token in tokens(report) for part in token.children or [token]]
        outside = [it.content for it in parts if it.type not in ("fence", "code_inline")]
        assert "evil" not in "".join(outside)
        html = {it.content.strip() for it in parts if it.type.startswith("html")}
        assert all(re.fullmatch(r"<details><summary>\w+</summary>|</details>", it) for it in html)
        assert report.replace("\n", "").isprintable()
        assert "evil" not in text or "evil" in report or "[cut]" in report


@pytest.mark.parametrize(
    ("kind", "name", "is_a_loss"),
    [
        ("ConfigMap", "feast-demo-dashboard", True),
        ("ConfigMap", "feast-demo-client-ca", True),
        ("ConfigMap", "feast-demo-runtime-0123456789ab", False),
        ("ConfigMap", "feast-demo-release-failed", False),
        ("Secret", "feast-demo-config-0123456789ab", False),
        ("ReplicaSet", "feast-demo-5d8f7", False),
        ("CronJob", "feast-demo-0123456789ab", True),
    ],
)
def test_each_deletion_is_shown_but_for_what_earlier_revisions_have_left(kind, name, is_a_loss):
    change = {"action": "deleted", "kind": kind, "name": name, "namespace": "ml"}

    report = report_of(result([entry("demo", changes=[change])]))

    assert entries(report).get("Deletions", []) == [f"{kind} {name}"] * is_a_loss
    assert headings(report)[1].endswith("with deletions") == is_a_loss


def test_an_object_that_is_not_beside_its_store_is_named_with_its_namespace():
    objects = [("Secret", "ml", "db"), ("Secret", "shop", "db"), ("Namespace", "", "shop")]
    changes = [{"action": "created", "kind": kind, "namespace": place, "name": name} for kind, place, name in objects]

    found = entries(report_of(result([entry("demo", changes=changes)]) | {"changes": changes}))

    assert found["Other objects"] == ["created Secret ml/db", "created Secret shop/db", "created Namespace shop"]
    assert found["Objects"] == ["created Secret db", "created Secret shop/db", "created Namespace shop"]


def test_a_fleet_is_cut_to_fit_and_what_needs_a_reviewer_stays():
    stores = [*(changing(f"store-{it}") for it in range(500)), entry("quiet", outcome="Ready")]
    stores.append(entry("last", outcome="Failed", error="it has no Secret"))

    report = report_of(result(stores))

    titles = headings(report)
    assert 50_000 < len(report.encode()) <= 64_000
    assert "Stores: 1 would fail; 500 would change; 1 unchanged." in report
    assert (titles[1], titles[-1]) == ("`ml/last`: would fail", "Left out for lack of room")
    assert f"Stores: {500 - len(titles[2:-1])} would change. See the run's log." in report
    assert entries(report)["Their names"][0].startswith(f"ml/store-{len(titles[2:-1])}, ")


@pytest.mark.parametrize("line", ["é😀" * 2000, "word " * 500], ids=["wide", "long"])
def test_one_huge_store_is_cut_and_says_so(line):
    lines = [line] * 60

    report = report_of(result([entry("demo", *lines, error=line)], *lines))

    assert len(report.encode()) <= 64_000
    assert headings(report)[1:] == ["`ml/demo`: needs consent"]
    assert re.search(r"_Left out for lack of room: \d+ more lines._", report)


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ({"cache_ttl_seconds": 60}, {"cache_ttl_seconds": 5}, "cache_ttl_seconds: 60 -> 5"),
        ({}, {"max_conn": 8}, "max_conn: not set -> 8"),
        ({"type": "redis"}, {"type": "postgres"}, "type: redis -> postgres"),
        ({"enabled": True}, {"enabled": False}, "enabled: true -> false"),
        ({"password": 1234}, {"password": 5678}, "password: changed"),
        ({"pin": 1234}, {}, "pin: removed"),
        ({}, {"max_password": 1234}, "max_password: added"),
        ({"path": "pg://u:canary@a"}, {"path": "pg://u:canary@b"}, "path: changed"),
        ({"headers": ["canary-1"]}, {"headers": ["canary-2"]}, "headers[0]: changed"),
        ({"port": 1}, {"port": "5432,password=canary"}, "port: changed"),
        ({}, {"password=canary": "x"}, "?: added"),
    ],
)
def test_a_setting_shows_its_values_only_if_they_tune_feast(old, new, line):
    same = {"host": "db"}
    assert list(differences({"store": same | old}, {"store": same | new})) == [f"store.{line}"]
