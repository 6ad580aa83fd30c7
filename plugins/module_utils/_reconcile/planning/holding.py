"""Holds a store's pods as they are when only our rendering is newer, so that upgrading the collection restarts none.

Each Deployment carries a mark of what was last rendered for it. So only renderings of one version are ever compared,
and no code renders what an earlier version did. `judge` decides, and `hold` puts the live templates in place.
"""

from __future__ import annotations

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any, Literal

from ..._data import Object, compact_json, dig, digest
from ..._errors import Problem, SpecError, dotted
from ..._kinds import CLAIM, Ref
from ..._labels import DIGEST, RENDERED
from ..._live import takeover, templates
from ..._live.claims import mounted_by
from ..._live.managed_fields import applied_part
from ..._live.metadata import annotation, with_annotations
from ..._live.owners import Owner, Resource, is_adoptable, is_named_for_content, is_ours, servers_ref
from ..._observe import workloads
from ..._observe.snapshot import Snapshot
from ..._render.children import cron_jobs_of
from ..._render.deployment import rolls_unasked
from ..._render.rbac import binding_names
from ..._render.releases import pinned, revision_in, source_of
from ..._render.runtime import has_runtime
from ..._render.volumes import ARCHIVE
from ..._shipped import shipped
from ..._spec import launcher
from ..._spec.defaults import FEATURE_SERVER_IMAGE, GO_OPERATORS_IMAGE
from ..._spec.feast_versions import server_image
from ..._spec.manifest import Manifest, with_access
from ..._spec.store import SERVER_PATHS, UPGRADE, Store
from ..resolve import Rendered
from . import switches
from .context import Context, Draft

TO_UPGRADE = f"set upgrade (-e featurestore_upgrade=true), or give the annotation {UPGRADE} a new value"

_REMEDY = f"to restart the pods, {TO_UPGRADE}"
_REPACKED = (
    "repository: other files of the folder would be sent now than the held pods have, and their ConfigMap keeps any "
    f"that are now left out; {_REMEDY}"
)
_EDITED_TOO = (
    "is edited, and this version of the collection would change its pods too, so the two cannot be told apart; "
    f"to restart the pods with both, {TO_UPGRADE}; or run once with the old spec, and then make the edit"
)
_EDIT_IN_DOUBT = (
    "spec: it differs from the deployed one, and the running pods are held; if you removed a setting as the collection "
    f"was upgraded, or wrote out a new default such as the image, that edit is waiting too; {_REMEDY}"
)
_GRANTS = {"Role": "rules", "RoleBinding": "subjects", "ClusterRoleBinding": "subjects"}


@dataclass(frozen=True)
class Mark:
    """The annotation that tells what was last rendered for a workload."""

    collection: str = ""
    template: str = ""
    held: bool = False

    @classmethod
    def of(cls, workload: Object) -> Mark:
        """Read a live workload's mark. One that is missing or out of shape matches nothing."""
        collection, _space, rest = (annotation(workload, RENDERED) or "").partition(" ")
        template, _space, state = rest.partition(" ")
        return cls(collection, template, state == "held")

    @classmethod
    def today(cls, workload: Object, store: Store) -> Mark:
        """Return the mark of a workload as the renderer gave it. Which commit it was pinned to does not count."""
        if not store.release:
            return cls(shipped().digest, digest(templates.of(workload)))
        return cls(shipped().digest, digest([templates.of(pinned(workload, "", "any", "any")), source_of(store)]))

    def on(self, workload: Object) -> Object:
        return with_annotations(workload, {RENDERED: f"{self.collection} {self.template}{' held' * self.held}"})

    def holding(self, workload: Object, live: Object) -> Object:
        """Return a rendered workload with the live template, marked as held."""
        return replace(self, held=True).on(templates.kept(workload, live))


class Verdict(Enum):
    RENEW = auto()
    """Write the new template, as the user has caused or asked for it."""
    FOLLOW = auto()
    """Write the new template, which is the one that the workload has or should have."""
    HOLD = auto()
    REFUSE = auto()


def judge(
    found: Mark, today: Mark, *, is_due: bool = False, is_right: bool = False, is_edited: bool = False
) -> Verdict:
    """Decide which template a workload gets.

    `is_due` says that it is new to us or that an upgrade is asked for, and `is_right` that it has today's template.
    """
    if is_due:
        return Verdict.RENEW
    if is_right:
        return Verdict.FOLLOW
    if found.template == today.template:
        return Verdict.HOLD if found.held else Verdict.FOLLOW
    if found.collection == today.collection:
        return Verdict.RENEW
    return Verdict.REFUSE if is_edited else Verdict.HOLD


def running_deployments(owner: Owner, snapshot: Snapshot) -> dict[Ref, Object]:
    """Return the Deployments that the store has now."""
    names = owner.status.deployments(owner.id) if owner.status.applied else ()
    named = workloads.deployments(snapshot, owner.id, names)
    found = snapshot.labelled(owner.id, "Deployment") | {Ref.of(it): it for it in named.values()}
    return {ref: item for ref, item in found.items() if is_ours(item, owner) or is_adoptable(item, owner, item)}


def _has_deployed_generation(owner: Owner) -> bool:
    """Say whether the owner is a custom resource whose generation shows that it has not been edited."""
    status = owner.status
    generation = status.deployed.generation if status.deployed else status.is_settled and status.generation
    return isinstance(owner, Resource) and owner.generation == generation


def _is_spec_edited(owner: Owner, manifest: Manifest, rendered: Rendered) -> bool:
    """Say whether the spec is known to be another than the one that is deployed, in more than its `access`."""
    status = owner.status
    if not (status.applied and manifest.store) or _has_deployed_generation(owner):
        return False
    if status.deployed and status.deployed.spec_digest:
        return status.deployed.spec_digest not in (manifest.spec_digest, *manifest.digests_with_access(status.applied))
    # This status keeps no digest, as under the Go operator's CRD.
    written = manifest.store.spec.model_dump(by_alias=True, exclude_unset=True)
    return _shows_edit(written, with_access(status.applied, None), with_access(rendered.applied, None))


def _may_be_edited(owner: Owner, rendered: Rendered) -> bool:
    """Say whether a spec with no digest has changed in a way that either an edit or a new default explains."""

    def plain(spec: Object) -> str:
        """Leave out what is never held, and the newer default image, which the note on the upgrade names."""
        return compact_json(with_access(spec, None)).replace(GO_OPERATORS_IMAGE, FEATURE_SERVER_IMAGE)

    status = owner.status
    if not status.applied or status.deployed or _has_deployed_generation(owner):
        return False
    return plain(status.applied) != plain(rendered.applied)


def _shows_edit(written: Any, before: Any, now: Any) -> bool:
    """Say whether two specs with their defaults differ in a way that no new default explains."""
    if before == now:
        return False
    if isinstance(before, dict) and isinstance(now, dict):
        return any(_shows_edit(dig(written, key), before.get(key), now.get(key)) for key in {*before, *now})
    return written is not None or now is None


def applied(rendered: Rendered, before: Object | None) -> Object:
    """Return the spec for status. Held servers still have the default image that they were deployed with."""
    if not rendered.held:
        return rendered.applied
    spec = deepcopy(rendered.applied)
    for role in rendered.store.servers:
        path = SERVER_PATHS[role].split(".")[1:]
        server, image = dig(spec, *path), dig(before, *path, "image")
        if image and server["image"] == rendered.facts.feature_server_image:
            server["image"] = image
    return spec


def is_of_other_version(deployment: Object) -> bool:
    return Mark.of(deployment).collection != shipped().digest


def has_new_template(rendered: Rendered, servers: Object | None) -> bool:
    """Say whether the servers get another template than the one that was last rendered for them."""
    new, old = Mark.of(rendered.servers), Mark.of(servers or {})
    return not new.held and (old.held or new.template != old.template)


def note(rendered: Rendered, servers: Object | None) -> str:
    """Return the note of what an upgrade would bring to a store that is held."""
    gains: dict[str, object] = {}
    if rendered.held and servers:
        is_released = revision_in(templates.of(servers))
        is_guarded = is_released or has_runtime(templates.of(servers)["spec"])
        gains = {
            "releases": rendered.store.release and not is_released,
            "a guard that keeps `feast apply` from deleting data": not is_guarded,
            "a claim for its data, if the cluster has a default storage class": rendered.lacks_claim,
            "its git credentials in a Secret": rendered.store.credentials.variables and templates.is_unsafe(servers),
        }
    brought = "; ".join(gain for gain, is_gained in gains.items() if is_gained)
    brings = f"An upgrade brings {brought}. " if brought else ""
    return (
        "its pods stay as another version of the collection made them, and lack changes to these fields: "
        f"{'; '.join(rendered.pending)}. {brings}To restart them with those, {TO_UPGRADE}"
    )


def hold(
    draft: Draft,
    rendered: Rendered,
    context: Context,
    *,
    renews: Literal["on request", "if edited", "now"] = "on request",
    is_edited: bool | None = None,
) -> Rendered:
    """Return the store with its Deployments marked, and with the live templates in the workloads that are held.

    The Deployments note the values of the upgrade annotation, so that each counts once. A store that `renews`
    "if edited" gets the new template where another would be refused. By default, status tells if it `is_edited`.
    """
    owner, snapshot = draft.owner, context.snapshot
    running, forced = running_deployments(owner, snapshot), context.settings.upgrade or renews == "now"
    requests = switches.requests(UPGRADE, draft.manifest, draft.live_owner)
    is_edited = _is_spec_edited(owner, draft.manifest, rendered) if is_edited is None else is_edited
    store, asked = rendered.store, sorted(set(map(digest, requests)))
    main, objects = servers_ref(store.id), dict(rendered.by_ref)
    held: dict[Ref, Object] = {}
    # The servers come first. When they get new pods, so does the lineage server.
    for ref in sorted(ref for ref in objects if ref.kind == "Deployment"):
        new, old, mark = objects[ref], running.get(ref), Mark.today(objects[ref], store)
        is_asked = forced or not set(asked) <= set((annotation(old, UPGRADE) or "").split(","))
        is_repacked = bool(old and _is_repacked(new, old, rendered, snapshot))
        verdict = _verdict(new, old, mark, is_asked=is_asked, is_edited=is_edited, is_repacked=is_repacked)
        if verdict is Verdict.REFUSE and renews == "on request":
            raise SpecError([Problem(dotted("spec"), _EDITED_TOO)])
        forced = forced or (ref == main and verdict in (Verdict.RENEW, Verdict.REFUSE))
        objects[ref] = mark.on(with_annotations(new, {UPGRADE: ",".join(asked)} if asked else {}))
        if verdict is Verdict.HOLD:
            draft.warnings += [_REPACKED] if is_repacked else []
            held[ref] = mark.holding(objects[ref], running[ref])
            # Such pods lack the affinity that would send a second one to the node of their claim.
            if rolls_unasked(store) and mounted_by(held[ref]) and dig(old, "spec", "strategy", "type") == "Recreate":
                held[ref]["spec"]["strategy"] = {"type": "Recreate"}
    if not held:
        return replace(rendered, objects=list(objects.values()))
    live = {ref: it for ref, it in snapshot.children(owner).items() if is_ours(it, owner, wanted=True)} | running
    if main in held:
        held |= _cron_jobs(rendered, live, live[main], is_edited=is_edited)
    rendered = _with_held(replace(rendered, held=main in held), objects, held, live)
    if rendered.pending and (is_edited or _may_be_edited(owner, rendered)):
        draft.warnings.append(_EDIT_IN_DOUBT)
    return rendered


def _is_repacked(new: Object, old: Object, rendered: Rendered, snapshot: Snapshot) -> bool:
    """Say whether the live pods have another archive that the same folder could have given, under other rules."""
    names, folder = templates.folder_of(old), rendered.facts.repository
    if not (names and folder) or names == templates.folder_of(new):
        return False
    stored = snapshot.get(Ref("ConfigMap", rendered.store.id.namespace, names[0]))
    return folder.could_have_given(dig(stored, "binaryData", ARCHIVE) or "")


def _verdict(
    new: Object, old: Object | None, mark: Mark, *, is_asked: bool, is_edited: bool, is_repacked: bool = False
) -> Verdict:
    if is_asked or not old or takeover.wrote(old) or not annotation(old, DIGEST):
        return judge(Mark(), mark, is_due=True)
    found = Mark.of(old)
    # Most runs find their own mark, which settles it with no look at the template.
    is_right = found != mark and templates.is_right(new, old)
    is_edited = is_edited or (templates.folder_of(new) != templates.folder_of(old) and not is_repacked)
    return judge(found, mark, is_right=is_right, is_edited=is_edited)


def _cron_jobs(rendered: Rendered, live: dict[Ref, Object], servers: Object, *, is_edited: bool) -> dict[Ref, Object]:
    """Return the CronJobs of held servers. One that is new or edited restarts nothing, and is made from their pods."""
    remade = {Ref.of(it): it for it in cron_jobs_of(templates.whole(servers), rendered.store, rendered.facts)}
    found = {}
    for ref, new in rendered.by_ref.items():
        if ref.kind == "CronJob":
            mark, made = Mark.today(new, rendered.store), remade.get(ref, new)
            is_behind = bool(revision_in(templates.of(servers)) and ref in live and _is_behind(live[ref], made))
            verdict = _verdict(made, live.get(ref), mark, is_asked=False, is_edited=is_edited or is_behind)
            found[ref] = mark.holding(new, live[ref]) if verdict is Verdict.HOLD else mark.on(made)
    return found


def _is_behind(cron_job: Object, made: Object) -> bool:
    """Say whether a CronJob runs another revision than the servers, as it does until their release has ended."""
    parts = [] if templates.works_in_server(cron_job) else templates.differences(made, cron_job)
    return not {templates.CONFIGURATION, "image", "env", "envFrom"}.isdisjoint(parts)


def _with_held(
    rendered: Rendered, objects: dict[Ref, Object], held: dict[Ref, Object], live: dict[Ref, Object]
) -> Rendered:
    """Put the held workloads among the objects, keep what they use, and leave out what only new pods would use."""
    now = objects | held
    used = {ref for it, item in held.items() for ref in templates.used_by(live[it] if Mark.of(item).held else item)}
    # What callers may do is no right of the pods, and is never held.
    rights = dict(_rights(used, {it: live[it] for it in live if it.name not in binding_names(rendered.store.id)}))
    now |= {ref: _with_grants(now[ref], item) for ref, item in rights.items() if ref in now}

    deployments = [ref for ref in now if ref.kind == "Deployment"]
    needed = {ref for item in now.values() if item["kind"] in templates.WORKLOADS for ref in templates.used_by(item)}
    for ref in {ref for it in deployments for ref in templates.used_by(objects[it])} - needed - used:
        if ref in now and (ref.kind == CLAIM or is_named_for_content(ref, rendered.store.id)):
            del now[ref]

    lacking = {ref: templates.differences(objects[ref], item) for ref, item in held.items() if Mark.of(item).held}
    pending = [
        f"{ref.kind} {ref.name}: {', '.join(parts or ['other fields'])}"
        for ref, parts in lacking.items()
        if parts or ref.kind == "Deployment"
    ]
    warnings = [*_cautions(rendered, live, lacking, gone=used - {*live, *now}), *rendered.warnings]
    kept = frozenset({*used, *rights})
    return replace(rendered, objects=list(now.values()), kept=kept, pending=pending, warnings=warnings)


def _rights(used: set[Ref], live: dict[Ref, Object]) -> Iterator[tuple[Ref, Object]]:
    """Yield the live bindings that give rights to an account that is used, and their Roles."""
    for ref, item in live.items():
        if any(Ref(it["kind"], it.get("namespace", ""), it["name"]) in used for it in item.get("subjects") or ()):
            yield ref, item
            if (role := Ref(item["roleRef"]["kind"], ref.namespace, item["roleRef"]["name"])) in live:
                yield role, live[role]


def _with_grants(new: Object, old: Object) -> Object:
    """Return a Role or a binding that still grants what we made it grant before."""
    key = _GRANTS[new["kind"]]
    earlier = [it for it in applied_part(old).get(key) or () if it not in new.get(key, ())]
    return new | {key: [*new.get(key, ()), *earlier]} if earlier else new


def _cautions(
    rendered: Rendered, live: dict[Ref, Object], lacking: dict[Ref, list[str]], gone: set[Ref]
) -> Iterator[Problem]:
    """Warn where holding is a danger, or may keep back a change of the user's that no digest can tell from ours."""
    store, servers = rendered.store, live.get(servers_ref(rendered.store.id))
    if rendered.held and servers and launcher.lacks_token_check(store, servers):
        fault = launcher.danger(rendered.facts.version_in(server_image(servers)))
        yield Problem(dotted("spec.authz"), f"the running pods are from before the launcher, and {fault}; {_REMEDY}")
    parts = {part for ref, found in lacking.items() if ref.kind == "Deployment" for part in found}
    has_own_image = rendered.facts.feature_server_image != FEATURE_SERVER_IMAGE
    doubtful = {templates.CONFIGURATION, "image"} if has_own_image else {templates.CONFIGURATION}
    for part in sorted(parts & doubtful):
        text = (
            f"the {part} differs from that of the running pods, which are held; if you changed it as the collection "
            f"was upgraded, as with a new password, that change is waiting too; {_REMEDY}"
        )
        yield Problem((), text)
    for ref in sorted(gone):
        if ref.kind in ("Secret", "ConfigMap") and is_named_for_content(ref, store.id):
            yield Problem((), f"{ref} is gone, so no held pod can start again; {_REMEDY}")
