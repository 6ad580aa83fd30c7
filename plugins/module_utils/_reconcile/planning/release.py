"""The plan for a store's release. If there is none to make, its workloads are compared as any other object is."""

from __future__ import annotations

from ..._data import digest
from ..._errors import Problem, SpecError, StoreError, dotted
from ..._kinds import Ref
from ..._live.ledger import Ledger, ledger_ref
from ..._live.ownership import is_ours
from ..._live.status import ReleaseStatus
from ..._render.addresses import EXPOSING_KINDS
from ..._render.revision import base_of, given_commit, pinned, source_of
from ..._spec.release import APPLY_ON_INIT
from ..._spec.store import RETRY, Store
from ..plan import Release
from ..resolve import Rendered
from ..steps import Delete, Step
from . import switches
from .context import Context, Draft


def read_ledger(draft: Draft, given: Store, context: Context) -> Ledger:
    """Return the store's ledger, and fail if the spec would quietly go back to applying as pods start."""
    ref, deployed = ledger_ref(draft.id), draft.owner.status.store(draft.id)
    live = context.snapshot.labelled(draft.id, "ConfigMap").get(ref)
    live = live if live and is_ours(live, draft.owner) else None
    if deployed and deployed.has_folder and not given.spec.feast_project_dir:
        text = "is not set, but the store runs a folder; give that as repository again, or set another source"
        raise SpecError([Problem(dotted("spec.feastProjectDir"), text)])
    ledger = Ledger.of(live)
    if given.extensions.release or (ledger.is_blank and not (deployed and deployed.extensions.release)):
        return ledger
    if given.spec.services.run_feast_apply_on_init is None:
        text = (
            "must be set now that extensions.release is gone; with true, each pod that starts applies, and can delete"
        )
        raise SpecError([Problem(APPLY_ON_INIT, f"{text} views and their data")])
    if ledger.attempt:
        raise StoreError(
            f"spec.extensions.release: is gone, but a release is unfinished; put it back for one more run, or delete "
            f"{ref} to leave the registry as it is"
        )
    return ledger


def plan_release(draft: Draft, rendered: Rendered, ledger: Ledger) -> Release | ReleaseStatus | None:
    """Return the release to carry out; or its status, if the revision is known to be the one that serves."""
    store = rendered.store
    if not (settings := store.extensions.release):
        return None
    if rendered.held:
        return draft.owner.status.release
    deployment = next(it for it in rendered.objects if Ref.of(it) == _deployment_ref(store))
    base, source, commit = base_of(store, deployment), source_of(store), given_commit(store)
    if commit is None and ledger.resolved and ledger.resolved.source == source:
        commit = ledger.resolved.commit
    template = pinned(deployment, base, "any")["spec"]["template"]
    retries = tuple(sorted(set(map(digest, switches.requests(RETRY, draft.manifest, draft.live_owner)))))
    backup = store.extensions.backup
    inputs = digest([template, source, settings.dump(), retries, *([backup.claim, backup.url] if backup else ())])
    is_quiet = not (ledger.attempt or ledger.failed or ledger.unresolved or ledger.is_asked_again(retries))
    is_served = is_quiet and ledger.serves(base, source)
    if is_served and ledger.released and ledger.released.commit == commit:
        return ledger.status(base, source, inputs)
    cron_jobs = tuple(it for it in rendered.objects if it["kind"] == "CronJob")
    return Release(
        deployment=deployment,
        cron_jobs=cron_jobs,
        base=base,
        source=source,
        inputs=inputs,
        retries=retries,
        openshift=rendered.facts.openshift,
        only_looks=is_served and commit is None,
    )


def without_workloads(steps: list[Step], release: Release) -> list[Step]:
    """Leave the servers and the CronJobs to the release, which alone knows what to pin them to, and when."""
    taken = set(map(Ref.of, (release.deployment, *release.cron_jobs)))
    return [step.model_copy(update={"stage": _stage_of(step)}) for step in steps if step.ref not in taken]


def _stage_of(step: Step) -> str:
    if isinstance(step, Delete):  # An autoscaler must be gone before the number of replicas is set.
        return "configuration" if step.ref.kind == "HorizontalPodAutoscaler" else step.stage
    # What leads clients to the old pods stays as it is until the new ones serve.
    leads_clients = step.ref.kind in ("Service", *EXPOSING_KINDS) or step.component == "client"
    return "deployments" if leads_clients and step.action != "created" else step.stage


def _deployment_ref(store: Store) -> Ref:
    return Ref("Deployment", store.id.namespace, store.id.child())
