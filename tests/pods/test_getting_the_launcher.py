"""A running store of version 1.0.0 is left alone and warned of, until it is upgraded."""

import json

from tests.support import tokens
from tests.support.manifests import store
from tests.support.pods import PATIENCE
from tests.support.versions import Released

ONLINE = {"online": "http://feast-demo-online/get-online-features"}


def answers(space, **callers):
    space.request("http://feast-demo-online/health")
    found = json.loads(space.python((tokens.CALLERS / "ask.py").read_text(), json.dumps([ONLINE, callers])))
    return {who: codes["online"] for who, codes in found.items()}


def test_a_made_up_token_is_served_with_a_warning_until_the_upgrade(space, tmp_path):
    Released.install("1.0.0", tmp_path).deploy(space, store(), wait=True, wait_timeout=PATIENCE)
    space.start_client()
    pods, real = set(space.pods()), tokens.issued(space, "caller")
    callers = {"real": real, "made_up": tokens.unsigned(real)}

    held = space.roll_out(store())

    assert set(space.pods()) == pods
    assert "serves anyone who makes up a token; to restart the pods, set upgrade" in held["warnings"][0]
    assert answers(space, **callers) == {"real": 200, "made_up": 200}

    closing, *of_feast = space.roll_out(store(), upgrade=True)["warnings"]
    assert "its new pods refuse callers from other namespaces" in closing
    assert ["its Feast goes from 0.66.0 to 0.69.0" in it for it in of_feast] == [True, True]
    assert answers(space, **callers) == {"real": 200, "made_up": 401}
