"""From a valid store to its objects: the facts of the cluster, the store that `feastRef` names, and the Secrets."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from .._data import Object, dig
from .._errors import Lacking, Problem, SpecError, dotted
from .._kinds import Ref
from .._live.status import condition_of
from .._render.children import render
from .._render.endpoints import service_hostnames
from .._render.rbac import borrowable
from .._spec.defaults import Facts, with_defaults
from .._spec.references import TRUSTED_BUNDLE, read_references
from .._spec.store import Identity, Store

_BUNDLE_LABEL = "config.openshift.io/inject-trusted-cabundle"


@dataclass(frozen=True)
class World:
    """What a store can refer to. For `featurestore_render` that is the input alone."""

    get: Callable[[Ref], Object | None]
    """An object as it will be once the input's other documents are applied."""
    status_of: Callable[[Identity], Object | None]
    """Of a store that is already deployed."""
    peers: Mapping[Identity, Store]
    """The stores that this run deploys."""


@dataclass(frozen=True, repr=False)
class Rendered:
    store: Store
    facts: Facts
    objects: list[Object]
    borrowable: set[tuple[str, str]]


def resolve(given: Store, facts: Facts, world: World) -> Rendered:
    bundle = world.get(Ref("ConfigMap", given.id.namespace, TRUSTED_BUNDLE))
    facts = replace(facts, trusted_bundle=dig(bundle, "metadata", "labels", _BUNDLE_LABEL) == "true")
    problems = []
    try:
        facts = _with_remote_registry(given, facts, world)
    except SpecError as error:
        problems = error.problems
    try:
        rendered = render_with(with_defaults(given, facts), facts, world.get)
    except SpecError as error:
        problems += error.problems
    if problems:
        raise SpecError(problems)
    return rendered


def render_with(store: Store, facts: Facts, get: Callable[[Ref], Object | None]) -> Rendered:
    """`store` has its defaults."""
    referenced = read_references(store, facts, lambda kind, name: get(Ref(kind, store.id.namespace, name)))
    return Rendered(store, facts, render(store, facts, referenced), borrowable(store, referenced))


def reference_problem(text: str, kind: type[Problem] = Problem) -> SpecError:
    return SpecError([kind(dotted("spec.services.registry.remote.feastRef"), text)])


def _with_remote_registry(store: Store, facts: Facts, world: World) -> Facts:
    if not (target := store.registry_owner):
        return facts
    if target in world.peers:
        peer = with_defaults(world.peers[target], facts)
        applied, hostnames, written = peer.spec.dump(), service_hostnames(peer, facts), True
    elif (status := world.status_of(target)) is not None:
        applied, hostnames = status.get("applied", {}), status.get("serviceHostnames", {})
        written = condition_of(status, "Registry").get("status") == "True"
    else:
        raise reference_problem(
            f"FeatureStore {target} was not found; deploy it first, or add it to the input", Lacking
        )
    server = dig(applied, "services", "registry", "local", "server")
    if applied and server is None:
        raise reference_problem(f"FeatureStore {target} has no registry server; set its services.registry.local.server")
    if server and not dig(server, "grpc"):
        raise reference_problem(f"the registry of FeatureStore {target} has gRPC off; set grpc: true on its server")
    if not written or not hostnames.get("registry"):
        raise reference_problem(f"the registry of FeatureStore {target} is not ready; see that store's status")
    service_ca = facts.openshift and dig(server, "tls", "secretRef", "name") == target.child("registry-tls")
    return replace(facts, remote_hostname=hostnames["registry"], remote_service_ca=service_ca)
