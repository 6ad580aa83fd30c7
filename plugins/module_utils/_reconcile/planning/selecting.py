"""Reads the custom resources that a run with `from_cluster` is about."""

from __future__ import annotations

from ..._cluster.client import Client, concurrently
from ..._data import Object
from ..._errors import InputError
from ..._kinds import by_name
from ..._live.metadata import is_being_deleted
from ..._live.owners import resource_ref
from ..._spec.store import Identity
from ..settings import Settings


def custom_resources(client: Client, settings: Settings) -> list[Object]:
    """Return those that are named, else those of the namespace, else all. One that does not exist is left out."""
    if not client.serves("FeatureStore"):
        raise InputError(
            f"from_cluster: {client.connection.server} has no FeatureStore CRD; install it, or give the store as src"
        )
    if not settings.names:
        return client.list("FeatureStore", settings.namespace or "", settings.labels)
    default = settings.namespace or client.connection.namespace
    named = dict.fromkeys(Identity(it.name, it.namespace or default) for it in settings.names)
    return [item for found in concurrently(lambda it: _named(client, it, settings.labels), named) for item in found]


def _named(client: Client, identity: Identity, labels: str) -> list[Object]:
    if not (found := client.get(resource_ref(identity))):
        return []
    # The operator takes its finalizer off after any run that succeeds, so a deletion cannot be left to someone else.
    if labels and not is_being_deleted(found):
        return client.list("FeatureStore", identity.namespace, labels, by_name(identity.name))
    return [found]
