"""Facts about live pod templates: what they use, how they differ from new ones, and which old ones must not stay."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from typing import Any

from .._data import Object, dig, leaves, without
from .._errors import Path
from .._kinds import CLAIM, Ref
from .._labels import REVISION, store_named_by
from .._render.commands import is_exec
from .._render.containers import CONFIG_VARIABLE
from .._render.objects import SOURCES_DIGEST, pod_of, pod_templates
from .._render.releases import revision_in
from .._render.runtime import RUNTIME_VOLUME
from .._render.volumes import REPOSITORY_VOLUME
from .._spec.credentials import starred_for_git, with_credentials
from .._spec.launcher import SCRIPT
from .._spec.references import named_in
from .._spec.release import writes_definitions
from .._spec.scalars import magnitude
from .._spec.store import DATA_VOLUME, FILES, Identity, Store
from .claims import mounted_by
from .managed_fields import applied_by, applied_part, owns
from .metadata import annotation, controller
from .reclaim import has_other_writer
from .takeover import literal_configs

WORKLOADS = {"Deployment": "template", "CronJob": "jobTemplate"}
"""The key of each kind's template."""

CONFIGURATION = "configuration"

_CONFIG_VARIABLES = (CONFIG_VARIABLE, CONFIG_VARIABLE.removeprefix("TMP_"))
# The API server adds these inside values that are owned whole, where no field set tells them from ours.
_DEFAULTED = ("apiVersion", "divisor")


def of(workload: Object) -> Object:
    template: Object = workload["spec"][WORKLOADS[workload["kind"]]]
    return template


def whole(deployment: Object) -> Object:
    """Return a live Deployment without the old name of its pods' `serviceAccountName`, which the API server adds."""
    template = of(deployment)
    return _with_template(deployment, template | {"spec": without(template["spec"], "serviceAccount")})


def kept(rendered: Object, live: Object) -> Object:
    """Return a rendered workload with the live template. What others have set in that stays theirs, and is not sent."""
    ours = None if has_other_writer(live) else dig(applied_part(live), "spec", WORKLOADS[live["kind"]])
    return _with_template(rendered, ours or of(live))


def is_right(rendered: Object, live: Object) -> bool:
    """Say whether applying a rendered workload is sure to leave the live template as it is."""
    sent = {"metadata": {}, "spec": {WORKLOADS[live["kind"]]: of(rendered)}}
    return owns(applied_by(live), sent) and not differences(rendered, kept(rendered, live))


def differences(new: Object, old: Object) -> list[str]:
    """Name the fields in which two workloads' templates differ. A name stands for that field of any container."""
    wanted, found = _fields(new), _fields(old)
    return sorted(name for name in {*wanted, *found} if _differ(_values(wanted[name]), _values(found[name])))


def used_by(workload: Object) -> set[Ref]:
    """Return the Secrets, ConfigMaps, claims and the account that a workload's pods refer to."""
    pod = pod_of(workload)
    named = {*named_in(pod), *((CLAIM, name) for name in mounted_by(workload))}
    named.add(("ServiceAccount", pod.get("serviceAccountName", "default")))
    return {Ref(kind, workload["metadata"]["namespace"], name) for kind, name in named}


def folder_of(workload: Object) -> list[str]:
    """Return the name of the ConfigMap with the folder from the controller, if the workload's pods have one."""
    volumes = pod_of(workload).get("volumes", ())
    return [dig(it, "configMap", "name") for it in volumes if it["name"] == REPOSITORY_VOLUME]


def works_in_server(cron_job: Object) -> bool:
    return is_exec(pod_of(cron_job)["containers"][0])


def has_default_claim(servers: Object) -> bool:
    volume = next((it for it in pod_of(servers).get("volumes", ()) if it["name"] == DATA_VOLUME), None)
    return bool(dig(volume, "persistentVolumeClaim", "claimName") == f"{servers['metadata']['name']}-{FILES}")


def as_deployed(store: Store, servers: Object) -> Store:
    """Return the store of a status with the defaults that no spec shows, as its servers' Deployment has them."""
    is_released = bool(revision_in(of(servers))) and not store.extensions.release
    # The spec of a store that is held has today's defaults, which its pods do not follow.
    if any(it["name"] == "feast-apply" for it in pod_of(servers).get("initContainers", ())):
        services = store.spec.services.model_copy(update={"run_feast_apply_on_init": True})
        store = replace(store, spec=store.spec.model_copy(update={"services": services}))
    return replace(store, is_released_by_default=is_released, has_default_claim=has_default_claim(servers))


def _with_template(workload: Object, template: Object) -> Object:
    return workload | {"spec": workload["spec"] | {WORKLOADS[workload["kind"]]: template}}


def _fields(workload: Object) -> dict[str, Object]:
    """Return the parts of a template under the names that people are shown, each by where it was found."""
    fields: dict[str, Object] = defaultdict(dict)
    pod, metadata = pod_of(workload), next(pod_templates([workload]), {}).get("metadata") or {}
    annotations = metadata.get("annotations") or {}
    volumes = pod.get("volumes", ())
    own = {
        **without(dig(workload, "spec", "jobTemplate", "spec") or {}, "template"),
        **without(pod, "initContainers", "containers"),
        "labels": metadata.get("labels"),
        "annotations": without(annotations, SOURCES_DIGEST),
        CONFIGURATION: annotations.get(SOURCES_DIGEST),
        "volumes": [it for it in volumes if it["name"] != RUNTIME_VOLUME],
        "launcher": [it for it in volumes if it["name"] == RUNTIME_VOLUME],
    }
    for name, value in own.items():
        fields[name][""] = value
    for key in ("initContainers", "containers"):
        fields[key][""] = [container["name"] for container in pod.get(key, ())]
        for container in pod.get(key, ()):
            env = container.get("env", ())
            split = {
                "env": [it for it in env if it["name"] not in _CONFIG_VARIABLES],
                CONFIGURATION: [it for it in env if it["name"] in _CONFIG_VARIABLES],
            }
            for name, value in (without(container, "name") | split).items():
                fields[name][container["name"]] = value
            fields["env"][f"order in {container['name']}"] = [it["name"] for it in env]
    return fields


def _values(field: Object) -> dict[Path, Any]:
    """Return a field's values by path, with each quantity as a number, since the API server respells those."""
    return {
        path: magnitude(value) if isinstance(value, str) and _is_quantity(path) else value
        for path, value in leaves(field)
        if value is not None and path[-1] not in _DEFAULTED
    }


def _is_quantity(path: Path) -> bool:
    return path[-1] == "sizeLimit" or (len(path) > 2 and path[-2] in ("limits", "requests"))


def _differ(new: dict[Path, Any], old: dict[Path, Any]) -> bool:
    """Say whether two sets of values differ. The API server drops most that are empty or false."""
    return any(new.get(path) != value for path, value in old.items()) or any(new[it] for it in new.keys() - old.keys())


def is_unsafe(workload: Object) -> bool:
    """Say whether a workload's pods have credentials in clear, or apply with no guard.

    Those of the Go operator do, and those of our versions before 2.0.0.
    """
    preparing = dig(workload, "spec", "template", "spec", "initContainers") or ()
    is_unguarded = any(writes_definitions([it]) and SCRIPT not in it.get("command", [SCRIPT]) for it in preparing)
    return is_unguarded or bool(exposed_texts(workload))


def exposed_texts(workload: Object) -> set[str]:
    """Return the texts of a workload's pod template that have the configuration or git's credentials in clear."""
    found = {it["value"] for it in literal_configs(workload)}
    for fetching in (it for it in pod_of(workload).get("initContainers") or () if it["name"] == "feast-init"):
        words, env = fetching.get("args", ()), fetching.get("env", ())
        found |= {word for word in words if starred_for_git(word) != word}
        found |= {env[number]["value"] for number in with_credentials(env, words)}
    return found


def unsafe_replica_sets(identity: Identity, workloads: list[Object]) -> list[Object]:
    """Return the old revisions of a store's Deployments that are unsafe, once they have no pods."""
    replica_sets = [item for item in workloads if item["kind"] == "ReplicaSet"]
    return [
        item
        for item in replica_sets
        if store_named_by(item["metadata"]["labels"]) == identity.name
        and dig(controller(item), "name") in (identity.child(), identity.child("lineage"))
        and item["spec"].get("replicas") == 0
        and _has_successor(item, replica_sets)
        and is_unsafe(item)
    ]


def _has_successor(item: Object, replica_sets: list[Object]) -> bool:
    """Say whether a later revision exists. Under Recreate, it comes only once this one's pods have stopped.

    The controller finds those pods through their ReplicaSet. Without it, new ones would start on the same claims.
    """
    siblings = (it for it in replica_sets if dig(controller(it), "uid") == dig(controller(item), "uid"))
    return any(int(annotation(it, REVISION) or 0) > int(annotation(item, REVISION) or 0) for it in siblings)
