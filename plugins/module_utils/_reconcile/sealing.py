"""Keeps the credentials that running pods have in clear out of a plan, which shows in Ansible's output at -v.

A plan that keeps the pods of the Go operator or of an earlier version has their template. In it, a fingerprint stands
in for each credential, and the live workloads give the credential back when the template is used.
"""

from __future__ import annotations

import json
import re

from .._cluster.client import Client
from .._data import Object
from .._errors import StoreError
from .._kinds import Ref
from .._labels import NAME, query
from .._live.takeover import literal_configs
from .._live.templates import WORKLOADS, credentials_in
from .._spec.store import Identity
from .steps import fingerprint, has_fingerprint

_SEAL = "feast.dev/sealed="
_SEALED = re.compile(rf'"{_SEAL}(\w+:\w+)"')


def sealed(manifest: Object, *live: Object | None) -> Object:
    """Return a manifest without the credentials that it has from those workloads, or from the Go operator."""
    if manifest["kind"] not in WORKLOADS:
        return manifest
    found = {it["value"] for it in literal_configs(manifest)}.union(*map(credentials_in, filter(None, live)))
    if not found:
        return manifest
    text = json.dumps(manifest)
    for value in found:
        text = text.replace(json.dumps(value), json.dumps(_SEAL + fingerprint({"": value})))
    return dict(json.loads(text))


def unsealed(manifest: Object, client: Client, identity: Identity) -> Object:
    """Return the manifest as it was before `sealed`."""
    if manifest["kind"] not in WORKLOADS or not _SEALED.search(text := json.dumps(manifest)):
        return manifest
    labels, kinds = query({NAME: identity.name}), ("Deployment", "ReplicaSet", "CronJob")
    live = (item for kind in kinds for item in client.list(kind, identity.namespace, labels=labels))
    known = set[str]().union(*map(credentials_in, live))

    def opened(seal: re.Match[str]) -> str:
        if (value := next((it for it in known if has_fingerprint({"": it}, seal[1])), None)) is None:
            raise StoreError(f"the pods that {Ref.of(manifest)} is made from have changed since the plan; run again")
        return json.dumps(value)

    return dict(json.loads(_SEALED.sub(opened, text)))
