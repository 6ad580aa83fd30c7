"""Puts a pin into a store's rendered objects, so that the ordinary plan writes it. A hold is one more such pin."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import dataclass, field, replace

from .._data import Object, dig, digest, filled, merge_patch, without
from .._errors import Problem, SpecError, StoreError
from .._kinds import Ref
from .._labels import DIGEST, RENDERED, REVISION, SUSPENDED
from .._live import takeover, templates
from .._live.claims import mounted_by
from .._live.metadata import annotation, owned_by, with_annotations
from .._live.owners import Owner, Record, Resource, child_ref, is_named_for_content, is_ours, servers_ref
from .._live.status import Reason
from .._observe import workloads
from .._observe.snapshot import Snapshot
from .._reconcile.planning import holding, switches
from .._reconcile.planning.compare import stamped
from .._reconcile.planning.context import Context, Draft, Pinned
from .._reconcile.resolve import Rendered
from .._reconcile.steps import Frozen, sealed
from .._render.children import cron_jobs_of
from .._render.commands import launching, only_materializes
from .._render.deployment import rolls_unasked
from .._render.objects import SOURCES_DIGEST, all_containers, pod_of
from .._render.releases import SETTINGS_DIGEST, base_of, given_commit, pinned, revision_in, settings_of, source_of
from .._render.runtime import has_runtime, launch
from .._render.server_config import config_secret_name
from .._render.volumes import share_node
from .._shipped import shipped
from .._spec.references import named_in, renamed
from .._spec.release import APPLY_ON_INIT, writes_definitions
from .._spec.sharing import has_shared_registry, registry_type
from .._spec.store import RETRY, UPGRADE, Identity, Store
from .._work import lock
from .handover import overlap_of, overlapping
from .ledger import Attempt, Ledger, Pin, Setup, Wanted, kept_flag, ledger_ref, pin_for, status_of


class Due(Frozen):
    """What a plan has found of a store's release, for the stage that carries it out."""

    wanted: Wanted
    pin: Pin
    """The one that the plan writes."""
    deployment: Object
    """The servers as the spec has them, from which the Jobs are made."""
    is_under_way: bool = False
    """Whether an attempt has begun."""
    only_looks: bool = False
    """Whether the spec's revision serves, so that only a new commit on its branch would be released."""
    is_newly_held: bool = False
    """Whether this run is the first to hold the store, so that a new commit could not be told from an upgrade."""

    def at(self, commit: str | None) -> Due:
        """Return this with the commit that the run has looked up, if it has, so that it need not look again."""
        return self.but(wanted=self.wanted.but(commit=commit)) if commit else self


@dataclass
class Pinner:
    """Pins each store of a plan, and remembers the releases that are due."""

    ledger: Ledger | None = None
    """For the later passes of one store's release, its ledger. Check mode makes one up."""
    due: dict[Identity, Due] = field(default_factory=dict)

    def __call__(self, draft: Draft, rendered: Rendered, context: Context) -> Pinned:
        ledger = self.ledger or _read_ledger(draft, context.snapshot)
        if rendered.store.release:
            found = self._released(draft, rendered, context, ledger)
        else:
            _check_turning_off(draft, rendered, ledger)
            found = Pinned(holding.hold(draft, rendered, context))
        marked = [it for it in lock.writing_cron_jobs(context.snapshot, draft.owner) if annotation(it, SUSPENDED)]
        if marked and lock.holder(context.snapshot.client, draft.id) == "restore":
            wanted = {Ref.of(it): it for it in found.rendered.objects}
            draft.warnings += (
                f"CronJob {Ref.of(it).name} has not got this run's changes, as a restore has suspended it; "
                "deploy again when that has ended"
                for it in marked
                if not found.is_partial and _is_edited(it, wanted.get(Ref.of(it)))
            )
            return replace(found, interim=found.interim | dict.fromkeys(map(Ref.of, marked)))
        return found

    def _released(self, draft: Draft, rendered: Rendered, context: Context, ledger: Ledger) -> Pinned:
        ref, wanted = servers_ref(draft.id), _wanted(draft, rendered, context, ledger)
        live = holding.running_deployments(draft.owner, context.snapshot).get(ref)
        rolling = ledger.attempt and ledger.attempt.step in ("roll", "delete") and ledger.attempt.revision
        serving = rolling or ledger.released
        at = (wanted.base, serving.commit, serving.packages) if serving else (wanted.base, "", "")
        objects = [pinned(it, *at) if it["kind"] == "CronJob" or Ref.of(it) == ref else it for it in rendered.objects]
        rendered = self._held(draft, replace(rendered, objects=objects), context, ledger.attempt, wanted)
        rendered = replace(rendered, kept=rendered.kept | {ledger_ref(draft.id)} | kept_flag(rendered.store, ledger))
        if rendered.held and rendered.store.is_released_by_default and not (ledger.released or ledger.attempt):
            return Pinned(rendered)  # No new default starts a release.
        wanted = wanted.but(held=rendered.held, may_share=may_share(rendered.store, live, rendered.servers))

        pin = pin_for(ledger, wanted)
        is_partial, is_served = not pin.is_whole, wanted.is_served(ledger)
        interim = _cron_jobs_for_now(draft, rendered, context.snapshot, pin, live) if is_partial else {}
        # Servers that someone has deleted come back at once, if the spec can still give their revision.
        if not pin.revision and (live or not (serving and serving.base == wanted.base)):
            interim[ref] = live and _kept_servers(draft.owner, rendered, live, context.snapshot, pin)
        is_due = not is_served or wanted.known_commit(ledger) is None
        if is_due or self.ledger:
            self.due[draft.id] = Due(
                wanted=wanted,
                pin=pin,
                deployment=sealed(rendered.servers, live),
                is_under_way=ledger.attempt is not None,
                only_looks=is_served,
                is_newly_held=rendered.held and holding.is_of_other_version(live or {}),
            )
        obsolete = [it for it in _applying(draft.owner, live, context.snapshot, pin) if not interim.get(Ref.of(it))]
        return Pinned(rendered, interim, obsolete, is_partial, is_due, status_of(ledger, wanted))

    def _held(
        self, draft: Draft, rendered: Rendered, context: Context, attempt: Attempt | None, wanted: Wanted
    ) -> Rendered:
        """Hold a released store as any other, except that a release which is under way is never refused.

        If its pods are yet to be replaced, they get today's template. If they have been, they are held as they are.
        """
        live = holding.running_deployments(draft.owner, context.snapshot).get(servers_ref(draft.id))
        if not (attempt and live):
            return holding.hold(draft, rendered, context, renews="if edited" if self.ledger else "on request")
        if revision_in(templates.of(live)) != attempt.revision.id:
            return holding.hold(draft, rendered, context, renews="now")
        owner, status = draft.owner, draft.owner.status
        if (overall := status.condition()) and overall.reason == Reason.RELEASING:  # The last run has noted its spec.
            is_same = isinstance(owner, Resource) and owner.generation == status.generation
            is_edited = not (is_same or (status.wanted and status.wanted.spec_digest == draft.manifest.spec_digest))
        elif not (is_edited := not wanted.covers(attempt.revision)) and holding.is_of_other_version(live):
            draft.warnings.append(
                "a run of another version of the collection was stopped in this release; if you have edited the "
                f"pods' settings since, that edit is held too; to restart the pods, {holding.TO_UPGRADE}"
            )
        return holding.hold(draft, rendered, context, is_edited=is_edited, renews="if edited")


def applying_harms(owner: Owner) -> bool:
    """Say whether old pods must stop applying. With a registry of their own, they would serve nothing if they did."""
    deployed = owner.status.store(owner.id)
    return not deployed or has_shared_registry(deployed)


def may_share(store: Store, servers: Object | None, wanted: Object) -> bool:
    """Say whether pods like the live servers can materialize beside the Job that releases the wanted ones.

    Only a SQL registry takes two writers. With other settings, they would note as loaded what the new stores lack.
    """
    template = templates.of(servers) if servers and registry_type(store) == "sql" else None
    return bool(template and has_runtime(template["spec"]) and _has_settings(template, wanted))


def runs_beside(cron_job: Object, wanted: Object, identity: Identity) -> bool:
    """Say whether a CronJob may go on where the servers could. It keeps its own revision until the release ends."""
    pod = pod_of(cron_job)
    if templates.works_in_server(cron_job):
        return all(map(only_materializes, all_containers(pod)))
    is_current = _with_config(cron_job, wanted, identity) == cron_job
    return is_current and has_runtime(pod) and only_materializes(pod["containers"][0])


def applies(template: Object) -> bool:
    return writes_definitions(template["spec"].get("initContainers", ()))


def history(snapshot: Snapshot, identity: Identity, deployment: Object) -> list[Object]:
    """Return a Deployment's ReplicaSets: first those with a pod that is ready, and then the newest."""

    def rank(item: Object) -> tuple[bool, str]:
        return bool(dig(item, "status", "readyReplicas")), (annotation(item, REVISION) or "").zfill(20)

    found = [*workloads.replica_sets(snapshot, identity), *workloads.early_replica_sets(snapshot, identity)]
    return sorted(owned_by(deployment, found), key=rank, reverse=True)


def _read_ledger(draft: Draft, snapshot: Snapshot) -> Ledger:
    live = snapshot.labelled(draft.id, "ConfigMap").get(ledger_ref(draft.id))
    return Ledger.of(live if live and is_ours(live, draft.owner) else None)


def _is_edited(live: Object, wanted: Object | None) -> bool:
    return not wanted or annotation(stamped(wanted), DIGEST) != annotation(live, DIGEST)


def _check_turning_off(draft: Draft, rendered: Rendered, ledger: Ledger) -> None:
    """Fail if a store that was released would quietly go back to applying as pods start, or leave a release undone."""
    deployed = draft.owner.status.store(draft.id)
    if ledger == Ledger() and not (deployed and deployed.extensions.release):
        return
    if rendered.given.spec.services.run_feast_apply_on_init is None:
        text = f"must be set to end the store's releases; or else mend what stops them: {rendered.obstacle}"
        raise SpecError([Problem(APPLY_ON_INIT, text)])
    if ledger.attempt:
        raise StoreError(
            f"this edit ends its releases, but one is unfinished; run once more without it, or delete "
            f"{ledger_ref(draft.id)} to leave the registry as it is"
        )


def _wanted(draft: Draft, rendered: Rendered, context: Context, ledger: Ledger) -> Wanted:
    store, deployment = rendered.store, rendered.servers
    base, source, backup = base_of(store, deployment), source_of(store), store.extensions.backup
    template = templates.of(pinned(deployment, base, "any", "any"))
    retries = tuple(sorted(set(map(digest, switches.requests(RETRY, draft.manifest, draft.live_owner)))))
    settings = dig(rendered.applied, "extensions", "release")
    image, setup = images_and_setup(store, deployment)
    others = [*([backup.claim, backup.url] if backup else ()), *store.allow_deletion]
    # New credentials make no new revision, so one that differs in nothing else keeps its base.
    plain, known = settings_of(store, deployment), (ledger.attempt and ledger.attempt.revision, ledger.released)
    return Wanted(
        base=next((it.base for it in known if it and it.settings == plain), base),
        settings=plain,
        source=source,
        inputs=digest([template, source, settings, retries, *others]),
        retries=retries,
        image=image,
        setup=setup,
        commit=given_commit(store),
        tries_again=context.settings.drives or context.settings.check_mode or isinstance(draft.owner, Record),
    )


def images_and_setup(store: Store, deployment: Object) -> tuple[str, Setup]:
    """Return the main server's image, and what the Jobs that are made from the Deployment run with."""
    images = {it["name"]: it["image"] for it in all_containers(pod_of(deployment))}
    return images[store.main_server], Setup(images=images, config=config_secret_name(deployment) or "")


def _kept_servers(owner: Owner, rendered: Rendered, live: Object, snapshot: Snapshot, pin: Pin) -> Object | None:
    """Return the servers with the pods that the pin keeps, or None if they are so already.

    They lose any `feast apply`, but only once the release has its turn, as that takes a rollout.
    Their credentials follow the spec, and so does all that is not the pod template, such as the number of replicas.
    """
    wanted, own, kept = rendered.servers, templates.of(live), pin.kept
    harms = pin.suspends and applying_harms(owner)
    # Before the first release, the newest template may be a broken one, and the reason for that release.
    known = [*([] if harms and applies(own) else [own]), *map(_template, history(snapshot, owner.id, live))]
    template = next((it for it in known if kept in (None, revision_in(it))), own)
    if harms and applies(template):
        others = [it for it in template["spec"]["initContainers"] if not writes_definitions([it])]
        template = deepcopy(merge_patch(template, {"spec": {"initContainers": others or None}}))
        if mounted_by(live) and (rolls_unasked(rendered.store) or live["spec"]["strategy"]["type"] == "Recreate"):
            share_node(template["spec"], rendered.store)
        if not rendered.held and not launching(template["spec"]):  # These pods are to end soon, and should drain.
            launch(template["spec"], list(rendered.store.servers), rendered.store)
            wanted = overlapping(wanted, live, rendered.store)
    elif pin.disarms and overlap_of(live):
        wanted = overlapping(wanted, live, rendered.store)
    if _has_settings(template, wanted):
        sources = {SOURCES_DIGEST: annotation(templates.of(wanted), SOURCES_DIGEST)}
        template = merge_patch(_with_config(template, wanted, owner.id), {"metadata": {"annotations": sources}})
    looks_held = holding.is_of_other_version(live) or holding.Mark.of(live).held
    is_noted = kept or rendered.held or takeover.wrote(live) or not looks_held
    if is_noted and template == own and wanted["spec"].get("replicas") in (None, live["spec"]["replicas"]):
        return None
    # It is still what the deployed spec gives, which `featurestore_job` tells by this digest.
    deployed = owner.status.deployed and owner.status.deployed.deployment_digest
    marks = {key: annotation(live, key) for key in (RENDERED, UPGRADE)}
    if not (kept or rendered.held):  # So that the next run does not take these pods for ones to hold.
        marks[RENDERED] = annotation(holding.Mark(shipped().digest, digest(["kept", template])).on(live), RENDERED)
    marks[DIGEST] = deployed or annotation(live, DIGEST) or "none"
    manifest: Object = merge_patch(wanted, {"metadata": {"annotations": marks}})
    return manifest | {"spec": wanted["spec"] | {"template": template}}


def _has_settings(template: Object, wanted: Object) -> bool:
    """Say whether pods have the configuration of the wanted servers, apart from its credentials."""
    found = annotation(template, SETTINGS_DIGEST)
    return found is not None and found == annotation(templates.of(wanted), SETTINGS_DIGEST)


def _with_config(node: Object, wanted: Object, identity: Identity) -> Object:
    """Return a pod template or a CronJob with the configuration Secret of the wanted servers."""
    own = (it for it in named_in(node) if it[0] == "Secret" and is_named_for_content(Ref(it[0], "", it[1]), identity))
    changed: Object = renamed(node, dict.fromkeys(own, config_secret_name(wanted) or ""))
    return changed


def _template(replica_set: Object) -> Object:
    """Return a ReplicaSet's pod template as its Deployment had it."""
    template = replica_set["spec"]["template"]
    labels = without(template["metadata"]["labels"], "pod-template-hash")
    return {**template, "metadata": filled(labels=labels, annotations=template["metadata"].get("annotations"))}


def _cron_jobs_for_now(
    draft: Draft, rendered: Rendered, snapshot: Snapshot, pin: Pin, servers: Object | None
) -> dict[Ref, Object | None]:
    """Return the CronJobs of a store whose spec is not yet released: the ones that it has, suspended if need be.

    Only one that works inside the servers' pod has no revision, and follows the spec at once. The others
    get new credentials when the live servers do.
    """
    wanted = {Ref.of(it): it for it in rendered.objects if it["kind"] == "CronJob"}
    main = child_ref(draft.id, "CronJob")
    found = {ref: it for ref, it in wanted.items() if ref == main and templates.works_in_server(it)}
    if servers and found and not launching(templates.of(servers)["spec"]):
        found = {Ref.of(it): it for it in cron_jobs_of(servers, rendered.store, rendered.facts) if Ref.of(it) == main}
    writing = set(map(Ref.of, lock.writing_cron_jobs(snapshot, draft.owner)))
    deployment = rendered.servers
    rotates = bool(servers and not pin.revision and _has_settings(templates.of(servers), deployment))
    for ref, stored in snapshot.labelled(draft.id, "CronJob").items():
        live = _disarmed(_with_config(stored, deployment, draft.id) if rotates else stored)
        # Version 1.1.0 suspended the backups too.
        is_due = ref in writing or ((annotation(live, SUSPENDED) or live != stored) and is_ours(live, draft.owner))
        if is_due and ref not in found and not _writes(live):
            own = dig(draft.owner.status.applied, "cronJob", "suspend") if ref == main else None
            annotations = without(live["metadata"].get("annotations", {}), DIGEST, SUSPENDED)
            metadata = filled(name=ref.name, namespace=ref.namespace, labels=live["metadata"]["labels"])
            spec = filled(**live["spec"] | {"suspend": own})
            copy = {"apiVersion": live["apiVersion"], "kind": ref.kind, "metadata": metadata, "spec": spec}
            found[ref] = with_annotations(copy, annotations)
    for ref in found.keys() & {main, *writing} if pin.suspends else ():
        if not (pin.shares and runs_beside(found[ref], deployment, draft.id)):
            found[ref] = merge_patch(found[ref], {"spec": {"suspend": True}})
    return dict.fromkeys(wanted) | {ref: stamped(it) for ref, it in found.items()}


def _applying(owner: Owner, live: Object | None, snapshot: Snapshot, pin: Pin) -> list[Object]:
    """Return the CronJobs that apply, and the ReplicaSets that `kubectl rollout undo` could bring back to do so."""
    found = list(filter(_writes, lock.writing_cron_jobs(snapshot, owner))) if pin.suspends else []
    has_past = live and annotation(live, REVISION) not in (None, "1")
    if live and ((pin.suspends and applying_harms(owner)) or (pin.is_whole and has_past)):
        idle = (it for it in history(snapshot, owner.id, live) if not dig(it, "status", "readyReplicas"))
        found += (it for it in idle if applies(it["spec"]["template"]))
    return found


def _disarmed(cron_job: Object) -> Object:
    """Return a CronJob without the commands that apply before its last one, so that it goes on materializing."""
    pod = pod_of(cron_job := deepcopy(cron_job))
    if others := [it for it in pod.pop("initContainers", ()) if not writes_definitions([it])]:
        pod["initContainers"] = others
    return cron_job


def _writes(cron_job: Object) -> bool:
    return writes_definitions(all_containers(pod_of(cron_job)))
