"""Which stores can be backed up, and what is wrong or risky in `extensions.backup`."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .._data import dig
from .._errors import Problem, dotted
from .._labels import BACKUP
from .names import DNS_LABEL, MAX_CRON_JOB_NAME
from .sharing import has_shared_registry
from .store import Store

_ROOT = dotted("spec.extensions.backup")
_URL = re.compile(r"s3://[A-Za-z0-9][\w.-]*(/[^?#\s]*)?", re.ASCII)
_CLAIM = re.compile(rf"{DNS_LABEL.pattern}(\.{DNS_LABEL.pattern})*")


def has_registry_in_pod(store: Store) -> bool:
    """Say whether the registry is a file that only the serving pod has."""
    return not has_shared_registry(store)


def why_no_backup(store: Store) -> str | None:
    """Say why the store's registry cannot be backed up or restored, if it cannot."""
    caveat = f' (a backup holds one project, so that store must have the project "{store.spec.feast_project}" too)'
    if hub := store.registry_owner:
        return f"its registry is that of FeatureStore {hub}; back up and restore that store instead{caveat}"
    if remote := store.remote_registry:
        return f"its registry is remote; back up and restore the store that serves {remote.hostname} instead{caveat}"
    registry = store.persistence.get("registry")
    patched = dig(store.extensions.feature_store_yaml, "registry", "registry_type")
    kind = patched or (registry.store.type if registry and registry.store else "file")
    return (
        None if kind in ("file", "sql") else "its registry is neither a file nor in SQL; use that system's own backups"
    )


def backup_problems(store: Store) -> Iterator[Problem]:
    if not (backup := store.extensions.backup):
        return
    if reason := why_no_backup(store):
        yield Problem(_ROOT, f"cannot work, as {reason}")
    if not (backup.claim or backup.url):
        yield Problem(_ROOT, "names no place; set claim or url")
    if backup.url and not _URL.fullmatch(backup.url):
        yield Problem((*_ROOT, "url"), "is no place in S3; write one such as s3://bucket/path, with no password in it")
    if backup.claim and not _CLAIM.fullmatch(backup.claim):
        yield Problem((*_ROOT, "claim"), "is not the name of a claim; use lower-case letters, digits and -")
    if backup.claim in (claim.ref.name if claim.ref else store.id.child(role) for role, claim in store.claims.items()):
        yield Problem((*_ROOT, "claim"), "holds the store's own data, and would be lost with it; name another claim")
    if backup.schedule and len(store.id.child(BACKUP)) > MAX_CRON_JOB_NAME:
        room = MAX_CRON_JOB_NAME - len(store.id.child(BACKUP)) + len(store.id.name)
        yield Problem((*_ROOT, "schedule"), f"needs a store whose name has at most {room} characters; remove it")
    for index, job in enumerate(store.extensions.jobs):
        if backup.schedule and job.name == BACKUP:
            yield Problem((*dotted("spec.extensions.jobs"), index, "name"), "is that of the backups; choose another")


def backup_cautions(store: Store) -> Iterator[Problem]:
    backup = store.extensions.backup
    if backup and backup.schedule and backup.url and store.extensions.service_account and has_registry_in_pod(store):
        yield Problem(
            (*_ROOT, "url"),
            f"scheduled backups of a registry in the pod run as the account {store.id.child('cronjob')}, which lacks "
            "the servers' cloud identity; let that account write there, or give the servers keys in env",
        )
