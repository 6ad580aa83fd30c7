"""From a valid store to its objects: the facts of the cluster, the store that `feastRef` names, and the Secrets."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

from .._data import Object, dig
from .._errors import Lacking, Problem, SpecError, capped, dotted
from .._kinds import Ref
from .._live.owners import servers_ref
from .._live.status import Published, Status
from .._render.checks import Finished, check_finished, sure_refusals
from .._render.children import render
from .._render.endpoints import service_hostnames
from .._render.objects import account_name
from .._render.rbac import borrowable, has_access
from .._render.releases import revision_in
from .._render.server_config import servers_config
from .._spec.defaults import Facts, with_defaults
from .._spec.references import TRUSTED_BUNDLE, Referenced, read_references
from .._spec.release import applies_by_itself, why_not_released
from .._spec.sharing import gains_by_claim, located
from .._spec.store import Identity, Store

_BUNDLE_LABEL = "config.openshift.io/inject-trusted-cabundle"


@dataclass(frozen=True)
class Surroundings:
    """What a store can refer to. For `featurestore_render` that is the input alone."""

    get: Callable[[Ref], Object | None]
    """An object as it will be once the input's other documents are applied."""
    status_of: Callable[[Identity], Status | None]
    """The status of a store that is already in the cluster."""
    peer: Callable[[Identity], Store | None]
    """A store that this run is going to deploy."""


@dataclass(frozen=True, repr=False)
class Rendered:
    """A store's objects, with the defaults and the facts that they were made from."""

    store: Store
    given: Store
    """The same with its spec as it was written."""
    facts: Facts
    objects: list[Object]
    borrowable: set[tuple[str, str]]
    applied: Object
    """The spec with its defaults, as status shows it."""
    warnings: list[Problem]
    """What is doubtful in the Secrets and ConfigMaps that it was made from, and in the finished configuration."""
    fatal: list[Problem]
    """What no pod could start with. A deploy refuses it. Rendering only warns, as its output may yet be patched."""
    obstacle: str | None
    """Why it is not released, if it is not."""
    lacks_claim: bool
    """Whether it would have a default claim if the facts had a storage class."""
    held: bool = False
    """Whether the servers' Deployment among the objects has the live pod template, and not the rendered one."""
    pending: list[str] = field(default_factory=list)
    """For each workload that is held, the fields that an upgrade would change."""
    kept: frozenset[Ref] = frozenset()
    """What held pods use, which stays even if it is not among the objects."""

    @cached_property
    def by_ref(self) -> dict[Ref, Object]:
        return {Ref.of(item): item for item in self.objects}

    @property
    def servers(self) -> Object:
        """The servers' Deployment."""
        return self.by_ref[servers_ref(self.store.id)]


def resolve(given: Store, facts: Facts, surroundings: Surroundings) -> Rendered:
    """Read what a store refers to, and render it. All that is missing is reported at once."""
    bundle = surroundings.get(Ref("ConfigMap", given.id.namespace, TRUSTED_BUNDLE))
    facts = replace(
        facts,
        trusted_bundle=dig(bundle, "metadata", "labels", _BUNDLE_LABEL) == "true",
        no_custom_ca=(dig(bundle, "data", "odh-ca-bundle.crt") or "").isspace(),
    )
    problems = []
    try:
        facts = _with_remote_registry(given, facts, surroundings)
    except SpecError as error:
        problems = error.problems
    try:
        rendered = _rendered(given, facts, surroundings.get)
    except SpecError as error:
        problems += error.problems
    if problems:
        raise SpecError(problems)
    return rendered


def referenced_by(store: Store, facts: Facts, get: Callable[[Ref], Object | None]) -> Referenced:
    """Read the Secrets and ConfigMaps that a store's configuration is made from."""
    return read_references(store, facts, lambda kind, name: get(Ref(kind, store.id.namespace, name)))


def _rendered(given: Store, facts: Facts, get: Callable[[Ref], Object | None]) -> Rendered:
    store = with_defaults(given, facts)
    referenced = referenced_by(store, facts, get)
    config = servers_config(store, facts, referenced)
    # Two defaults depend on where the data is, which only the finished configuration tells.
    could_have_claim = gains_by_claim(store, config)
    obstacle = None if given.extensions.release else why_not_released(located(given, config))
    given = replace(
        given,
        has_default_claim=could_have_claim and facts.storage_class,
        is_released_by_default=not (obstacle or given.extensions.release),
    )
    store = with_defaults(given, facts) if given.has_default_claim or given.is_released_by_default else store
    objects = render(store, facts, referenced)
    finished = Finished(store, config, objects, facts)
    warnings = check_finished(finished, lambda kind, name: get(Ref(kind, store.id.namespace, name)))
    return Rendered(
        store=located(store, config),
        given=given,
        facts=facts,
        objects=objects,
        borrowable=borrowable(store, referenced),
        applied=store.spec.dump(),
        warnings=[*referenced.warnings, *warnings],
        fatal=capped(sure_refusals(finished)),
        obstacle=obstacle,
        lacks_claim=could_have_claim and not facts.storage_class,
    )


def reference_problem(text: str, kind: type[Problem] = Problem) -> SpecError:
    return SpecError([kind(dotted("spec.services.registry.remote.feastRef"), text)])


def hub_has_failed(target: Identity) -> SpecError:
    return reference_problem(f"FeatureStore {target} failed; mend that store first")


def _has_releases(hub: Identity, surroundings: Surroundings) -> bool:
    """Say whether a store has releases, or is new and will have them. One that is held may not have them yet."""
    if (wanted := surroundings.peer(hub)) and why_not_released(wanted):
        return False
    try:
        status = surroundings.status_of(hub)
    except SpecError:  # It is yet to be deployed.
        return True
    if not status or status.release:
        return True
    # The Go operator's CRD drops that block, and `wanted` with it.
    servers = None if status.wanted else surroundings.get(servers_ref(hub))
    return bool(servers and revision_in(servers["spec"]["template"]))


def _with_remote_registry(store: Store, facts: Facts, surroundings: Surroundings) -> Facts:
    if not (target := store.registry_owner):
        return facts
    if wanted := surroundings.peer(target):
        peer = with_defaults(wanted, facts)
        hub, written = Published(applied=peer.spec.dump(), service_hostnames=service_hostnames(peer, facts)), True
    elif (status := surroundings.status_of(target)) is not None:
        hub, written = status, status.holds("Registry")
    else:
        text = f"FeatureStore {target} was not found; deploy it first, or add it to the input"
        raise reference_problem(text, Lacking)
    is_its_project = dig(hub.applied, "feastProject") == store.spec.feast_project
    is_asked = dig(hub.applied, "extensions", "release") is not None
    spoke = with_defaults(store, facts)
    applies_there = is_its_project and applies_by_itself(spoke)
    # The guard keeps the demo out of a real project.
    if applies_there and (is_asked or (not store.has_demo and _has_releases(target, surroundings))):
        raise reference_problem(
            f"FeatureStore {target} releases this project, and applying here would undo that; set "
            "services.runFeastApplyOnInit: false, and take `feast apply` out of cronJob and extensions.jobs"
        )
    server = dig(hub.local_registry, "server")
    if hub.applied and server is None:
        raise reference_problem(f"FeatureStore {target} has no registry server; set its services.registry.local.server")
    if server and not dig(server, "grpc"):
        raise reference_problem(f"the registry of FeatureStore {target} has gRPC off; set grpc: true on its server")
    if not written or not hub.registry_hostname:
        raise reference_problem(f"the registry of FeatureStore {target} is not ready; see that store's status")
    service_ca = facts.openshift and dig(server, "tls", "secretRef", "name") == target.child("registry-tls")
    grant = _lacking_grant(spoke, target, hub)
    return replace(facts, remote_hostname=hub.registry_hostname, remote_service_ca=service_ca, lacking_grant=grant)


def _lacking_grant(store: Store, target: Identity, hub: Published) -> str:
    """Return a note if the store that has the registry is not known to let this one's pods in."""
    its, writes = hub.store(target), applies_by_itself(store) or bool(store.extensions.jobs or store.release)
    account = Identity(account_name(store), store.id.namespace)
    if not its or its.auth_type != "kubernetes" or has_access(its.extensions.access, target, account, writes=writes):
        return ""
    otherwise = "" if writes else "; or in writers, if it is to materialize"
    return (
        f"its registry is in another namespace, so unless permissions let it in, FeatureStore {target} needs this in "
        f"spec.extensions.access.{'writers' if writes else 'readers'}: "
        f"{{kind: ServiceAccount, name: {account.name}, namespace: {account.namespace}}}{otherwise}"
    )
