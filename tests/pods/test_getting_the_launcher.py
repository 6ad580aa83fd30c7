"""A running store of the first edition is left alone and warned of, until it is upgraded."""

import json

from ansible_collections.feastops.k8s.plugins.module_utils._spec import editions
from tests.support import tokens
from tests.support.manifests import store

ONLINE = {"online": "http://feast-demo-online/get-online-features"}


def answers(space, **callers):
    space.request("http://feast-demo-online/health")
    found = json.loads(space.python((tokens.CALLERS / "ask.py").read_text(), json.dumps([ONLINE, callers])))
    return {who: codes["online"] for who, codes in found.items()}


def test_a_made_up_token_is_served_with_a_warning_until_the_upgrade(space, monkeypatch):
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(editions, "newest", lambda: editions.FIRST)
        space.roll_out(store())
    space.start_client()
    pods, real = set(space.pods()), tokens.issued(space, "caller")
    callers = {"real": real, "made_up": tokens.unsigned(real)}

    held = space.roll_out(store())

    assert (held["changed"], set(space.pods())) == (False, pods)
    assert "serves anyone who makes up a token; restart them with upgrade: true" in held["warnings"][0]
    assert answers(space, **callers) == {"real": 200, "made_up": 200}

    assert "warnings" not in space.roll_out(store(), upgrade=True)
    assert answers(space, **callers) == {"real": 200, "made_up": 401}
