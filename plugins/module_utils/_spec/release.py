"""What keeps a store from being released, and the meaning of the texts in `extensions.release`."""

from __future__ import annotations

import datetime
import re
from collections.abc import Iterable, Mapping

from .._data import Object, dig, leaves
from .._errors import Findings, InputError, about, dotted
from .models.extensions import Check, Release
from .scalars import duration
from .sharing import private_stores, registry_type, subcommand
from .store import STORE_PATHS, Store

APPLY_ON_INIT = dotted("spec.services.runFeastApplyOnInit")
WRITING = ("apply", "teardown")
"""The Feast commands that change definitions. With `release`, nothing else may run them."""

MAX_RELEASES, MAX_RELEASES_VARIABLE = 8, "FEAST_MAX_RELEASES"
"""How many releases may be under way at once by default, and the environment's variable that changes that."""

ONLY_RELEASES = "in a store with releases, only a release changes the registry"

_RELEASE = "extensions.release"
# Feast has only a few options before its command, and the bound keeps the time linear.
_WRITING_COMMAND = re.compile(rf"\bfeast(\s++-\S++(\s++[^-\s]\S*+)?){{0,16}}\s++({'|'.join(WRITING)})\b")
_APPLY = re.compile(r"\bapply\b")
_SHORTEST_POLL = 10


def writes_definitions(containers: Iterable[Object]) -> bool:
    """Say whether any of the containers runs `feast apply` or `feast teardown`."""
    return any(_WRITING_COMMAND.search(" ".join([*it.get("command", ()), *it.get("args", ())])) for it in containers)


def max_releases(environment: Mapping[str, str]) -> int:
    given = environment.get(MAX_RELEASES_VARIABLE) or str(MAX_RELEASES)
    if not re.fullmatch("[0-9]{1,6}", given):
        raise InputError(f"{MAX_RELEASES_VARIABLE}: is no whole number; write one such as {MAX_RELEASES}")
    return int(given)


def poll_seconds(release: Release | None) -> int:
    return max(duration((release and release.poll_interval) or "5m") or 0, _SHORTEST_POLL)


def fill_start(release: Release) -> datetime.datetime | None:
    """Return `materializeFrom` as a time, in UTC unless it says otherwise."""
    if not release.materialize_from:
        return None
    moment = datetime.datetime.fromisoformat(release.materialize_from)
    return moment if moment.tzinfo else moment.replace(tzinfo=datetime.UTC)


def applies_by_itself(store: Store) -> bool:
    """Say whether a store, with its defaults, applies as its pods start or on a schedule."""
    cron, jobs = store.spec.cron_job, store.extensions.jobs
    commands = store.cron_commands if cron and not cron.suspend else ()
    scheduled = (subcommand(job.args) in WRITING for job in jobs) if jobs else map(_WRITING_COMMAND.search, commands)
    return store.applies_on_start or any(scheduled)


def why_not_released(store: Store) -> str | None:
    """Name the first obstacle to the releases that a store, without its defaults, gets by default."""
    # An author who has not asked for releases has not said that these may change their meaning.
    if store.spec.services.run_feast_apply_on_init is not None:
        return "spec.services.runFeastApplyOnInit is set"
    if store.spec.services.disable_init_containers:
        return "spec.services.disableInitContainers leaves the configuration to the image"
    if any(map(_APPLY.search, store.cron_commands)) or any(_other_writers(store)):
        return "one of its commands asks to apply"
    needs = (f"a release {text}" if path == _RELEASE else f"spec.{path}: {text}" for path, text in _needs(store))
    return next(needs, None)


@about("spec")
def release_problems(store: Store) -> Findings:
    """Yield the faults of `extensions.release`. With that block, each obstacle is one."""
    if not (release := store.extensions.release):
        return
    yield from (*_needs(store), *_other_writers(store))
    try:
        fill_start(release)
    except ValueError:
        yield f"{_RELEASE}.materializeFrom", "is no ISO 8601 date or time; write one such as 2025-01-31"
    if release.poll_interval and duration(release.poll_interval) is None:
        yield f"{_RELEASE}.pollInterval", "is not a duration; write one such as 30s, 5m or 1h"
    yield from check_findings(store, release.checks, f"{_RELEASE}.checks")


def check_findings(store: Store, checks: list[Check], root: str) -> Findings:
    """Yield the faults of the requests of a release or a probe, which are at `root`."""
    if checks and not store.online:
        yield root, "need an online store, and it is disabled; remove them"
    for number, check in enumerate(checks):
        path = f"{root}[{number}]"
        if not check.features and not check.feature_service:
            yield path, "asks for nothing; list features, or name a featureService"
        for index, feature in enumerate(check.features):
            if not all(feature.partition(":")):
                yield f"{path}.features[{index}]", "is not of the form view:feature; write it so"
        sizes = {len(values) if isinstance(values, list) else 0 for values in check.entities.values()}
        if len(sizes) != 1 or 0 in sizes:
            text = "needs lists of one length, each with a value or more, such as {driver_id: [1001]}"
            yield f"{path}.entities", text


def _needs(store: Store) -> Findings:
    source, services = store.source, store.spec.services
    if source.init:
        remedy = "set feastProjectDir.git or packaged, or give a folder as repository (-e featurestore_repository=PATH)"
        yield _RELEASE, f"needs a real repository, and not Feast's demo; {remedy}"
    elif source.git and services.disable_init_containers:
        yield "services.disableInitContainers", "leaves a release no way to fetch git; remove it"
    if registry_type(store) not in ("file", "sql"):
        yield _RELEASE, "can roll back only a registry in SQL or in a bucket; set services.registry.local to one"
    for path in private_stores(store, ["apply"]):
        remedy = "a bucket, or files in the repository" if path == STORE_PATHS["offline"] else "a database"
        yield _RELEASE, f"runs in Jobs, which cannot reach the files of {path}; use {remedy} there"
    if dig(services.deployment_strategy, "type") == "Recreate":
        text = "is Recreate, which stops the pods before new ones serve; remove it, as a release rolls them"
        yield "services.deploymentStrategy.type", text


def _other_writers(store: Store) -> Findings:
    if store.spec.services.run_feast_apply_on_init:
        yield "services.runFeastApplyOnInit", f"is true, but {ONLY_RELEASES}; remove it"
    text = f"applies or tears down, but {ONLY_RELEASES}; remove it"
    for index, command in enumerate(store.cron_commands):
        if _WRITING_COMMAND.search(command):
            yield f"cronJob.containerConfigs.commands[{index}]", text
    for index, job in enumerate(store.extensions.jobs):
        if subcommand(job.args) in WRITING:
            yield f"extensions.jobs[{index}]", text
    patched = leaves(store.extensions.pod_patch)
    if _WRITING_COMMAND.search(" ".join(str(word) for path, word in patched if {"command", "args"} & {*path})):
        yield "extensions.podPatch", f"has a command that {text}"
