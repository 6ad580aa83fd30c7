"""The probe: real requests to the servers of each ready pod, and a verdict on their answers.

It also reads a store's feature views, and how old their data is, from the registry. For both, the code of
`runtime/feast_probe` runs in a serving container. That code travels with the command, so any pod will do.
"""

from __future__ import annotations

import base64
import contextlib
import datetime
import json
import math
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from typing import Any

from .._cluster.client import Client, concurrently
from .._cluster.errors import ClusterError
from .._cluster.execution import execute
from .._data import Object, dig, filled
from .._errors import FeastOpsError, StoreError, contained
from .._kinds import Ref
from .._labels import PROBE
from .._live.pods import waiting_for
from .._live.status import Status
from .._observe import workloads
from .._observe.logs import masker
from .._observe.masking import readable
from .._observe.snapshot import Snapshot
from .._render.endpoints import container_port
from .._render.runtime import files_of
from .._spec.store import Identity, Store
from .target import NOT_DEPLOYED

UNREADABLE = "the registry cannot be read"

SERVING, FAILING, UNVERIFIED = "Serving", "Failing", "Unverified"

_SERVERS = ("online", "registry", "registry-rest", "offline", "ui")
_MOST_CAUSES = 5

_ANSWER = "feast-probe: "
_TO_START = 30
_ALARM = 142
_MOST_TEXT = 600


@dataclass(frozen=True)
class View:
    name: str
    online: bool
    ttl: int
    """In seconds. Zero sets no limit."""
    end: int | None
    """Up to when it has been materialized, in seconds since 1970."""
    question: Object | None = None
    """A request for one of its features, if it is to get one."""

    def entry(self, now: datetime.datetime) -> Object:
        """Return the view as the module's result has it."""
        end = None if self.end is None else datetime.datetime.fromtimestamp(self.end, datetime.UTC)
        age = int((now - end).total_seconds()) if end else None
        return {
            "name": self.name,
            "online": self.online,
            "ttl": self.ttl or None,
            "materialized_to": end and end.strftime("%Y-%m-%dT%H:%M:%SZ"),
            "age": age,
            "stale": bool(self.online and self.ttl and age and age > self.ttl),
        }


@dataclass(frozen=True)
class Reading:
    """The views, or why they are not known."""

    views: list[View] | None = None
    trouble: str = ""
    failed: bool = False
    """Whether the registry was tried and could not be read."""
    unsupported: bool = False
    """Whether it is of a kind that only Feast can read."""


def read_views(client: Client, pod: Object) -> Reading:
    answer = run_in_pod(client, pod, "views", requests=2)
    if "views" in answer:
        return Reading([View(**view) for view in answer["views"]])
    if "skipped" in answer:
        return Reading(trouble=answer["skipped"], unsupported="unsupported" in answer)
    return Reading(trouble=f"{UNREADABLE}: {_shown(client, pod, answer['error'])}", failed=True)


@dataclass(frozen=True)
class Question:
    """One request for features."""

    title: str
    body: Object
    allows_null: bool = True


def verdict(result: str, message: str) -> Object:
    return {"result": result, "message": message}


def look_inside(snapshot: Snapshot, identity: Identity, store: Object, probing: bool) -> Object:
    """Return what only its pods can tell of a described store: its views, and if asked for, the probe's verdict."""
    found: Object = {}
    try:
        with contained():
            pods = _ready_pods(snapshot, identity)
            reading, now = read_views(snapshot.client, pods[0]), datetime.datetime.now(datetime.UTC)
            found = {"views_error": reading.trouble, "views_unsupported": reading.unsupported}
            if reading.views is not None:
                found = {"views": [view.entry(now) for view in reading.views]}
            if not probing:
                return found
            if not (deployed := Status.of(store).store(identity)):
                raise StoreError(NOT_DEPLOYED)
            return found | {"probe": probe(snapshot.client, deployed, pods, reading)}
    except FeastOpsError as error:
        return (found or {"views_error": str(error)}) | ({"probe": verdict(FAILING, str(error))} if probing else {})


def _ready_pods(snapshot: Snapshot, identity: Identity) -> list[Object]:
    """Return the pods that get the clients' requests, newest first, and fail if there is none."""
    deployment = workloads.deployments(snapshot, identity, [identity.child()]).get(identity.child())
    pods = workloads.all_pods(snapshot, identity, deployment) if deployment else []
    if ready := [pod for pod in pods if not waiting_for(pod)]:
        return ready
    raise StoreError(f"no pod is ready: {waiting_for(pods[0])}" if pods else "it has no pod")


def probe(client: Client, store: Store, pods: list[Object], reading: Reading) -> Object:
    """Ask the servers of each pod, and return the verdict."""
    checks, questions = store.probe_checks, list(_questions(store, reading))
    causes: dict[str, list[str]] = defaultdict(list)
    skipped: dict[str, str] = {}
    for pod, answers in zip(pods, concurrently(partial(_ask, client, store, questions), pods), strict=True):
        skipped |= {it["server"]: it["skipped"] for it in answers if "skipped" in it}
        account = pod["spec"].get("serviceAccountName", "default")
        for cause in _causes(answers, questions, account, partial(_shown, client, pod)):
            causes[cause].append(pod["metadata"]["name"])
    failures = []
    for cause, names in list(causes.items())[:_MOST_CAUSES]:
        where = f"all {len(pods)} pods" if len(names) == len(pods) > 1 else f"pod {' and '.join(names)}"
        failures.append(f"in {where}, {cause}")
    if failures := failures + ([reading.trouble] if reading.failed else []):
        return verdict(FAILING, "; ".join(failures))
    if skipped:
        return verdict(UNVERIFIED, "; ".join(f"the {it} server was not asked: {why}" for it, why in skipped.items()))
    servers = _servers(pods[0])
    answered = f"{', '.join(servers)} answered in {_counted(len(pods), 'pod')}"
    if "online" not in servers:
        return verdict(SERVING, answered)
    if not questions:
        why = reading.trouble or "the registry has no online view whose join keys are text or whole numbers"
        return verdict(UNVERIFIED, f"{answered}, but no feature was asked for: {why}")
    if checks:
        return verdict(SERVING, f"{answered}; {_counted(len(checks), 'check')} passed")
    read = f"{answered}; {_counted(len(questions), 'view')} could be read, with a made-up key"
    if not any(view.end for view in reading.views or ()):
        return verdict(UNVERIFIED, f"{read}, but none was ever materialized; do that, or give the release checks")
    return verdict(SERVING, read)


def _questions(store: Store, reading: Reading) -> Iterator[Question]:
    """Yield the store's checks, or if it has none, a read of each view that a key could be made up for."""
    checks, block = store.probe_checks, "probe" if (own := store.extensions.probe) and own.checks else "release"
    for index, check in enumerate(checks):
        body = filled(features=check.features, feature_service=check.feature_service, entities=check.entities)
        yield Question(f"{block}.checks[{index}]", body, check.allow_null)
    if not checks:
        yield from (Question(f"a read of {it.name}", it.question) for it in reading.views or () if it.question)


def _servers(pod: Object) -> dict[str, tuple[int, bool]]:
    """Return each server's port, and whether that has TLS. The pod tells, as it may be older than the spec."""
    ports = {it.get("name"): it["containerPort"] for one in pod["spec"]["containers"] for it in one.get("ports", ())}
    return {name: (ports[name], ports[name] == container_port(name, tls=True)) for name in _SERVERS if name in ports}


def _ask(client: Client, store: Store, questions: list[Question], pod: Object) -> list[Object]:
    """Return what became of each request to the servers of one pod."""
    servers = {name: ("localhost", *port) for name, port in _servers(pod).items()}
    given = {"servers": servers, "project": store.spec.feast_project, "questions": [it.body for it in questions]}
    return list(run_in_pod(client, pod, "asking", len(servers) + len(questions), **given))


def _causes(
    answers: list[Object], questions: list[Question], account: str, shown: Callable[[str], str]
) -> Iterator[str]:
    """Yield each thing that went wrong. Requests that failed in the same way are told of once."""
    told = set()
    for answer in (it for it in answers if "skipped" not in it):
        who, status, text = f"the {answer['server']} server", answer.get("status"), answer.get("text", "")
        question = None if answer["question"] is None else questions[answer["question"]]
        if status == HTTPStatus.OK:
            if question and answer["nulls"] and not question.allows_null:
                yield _of_nulls(question, answer["nulls"])
            continue
        # A server that refuses a listing has still read its permissions from the registry.
        if (status == HTTPStatus.FORBIDDEN and not question) or (who, status, text) in told:
            continue
        told.add((who, status, text))
        what, said = question.title if question else "a request", shown(_unwrapped(text)).rstrip(".")
        if status is None:
            yield f"{who} gave no answer to {what}: {said}"
        elif status == HTTPStatus.UNAUTHORIZED:
            yield f"{who} did not accept the token of the service account {account}: {said}"
        elif status == HTTPStatus.FORBIDDEN:
            yield f"{who} refused {what}: {said}; give the service account {account} a permission to read online"
        else:
            yield f"{who} answered {what} with {status}: {said}"


def _of_nulls(question: Question, nulls: dict[str, int]) -> str:
    def row(index: int) -> str:
        return ", ".join(f"{key}={values[index]}" for key, values in question.body["entities"].items())

    found = ", ".join(f"{column.replace('__', ':', 1)} is null for {row(index)}" for column, index in nulls.items())
    return f"{question.title} failed: {found}; materialize the view, or correct the check"


def _unwrapped(text: str) -> str:
    """Return the words of an error, which Feast wraps in JSON once or twice."""
    with contextlib.suppress(ValueError, RecursionError):
        found = json.loads(text)
        if isinstance(inner := dig(found, "message") or dig(found, "detail") or found, str):
            return _unwrapped(inner)
    return text


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def command(module: str, given: Object, seconds: int) -> list[str]:
    """Return the command that calls a module's `main`. It is packed, as it goes into a URL, which proxies limit."""
    files = files_of(PROBE)
    sources = {f"feast_probe.{name}": files[f"feast_probe/{name}.py"] for name in ("calls", module)}
    packed = base64.urlsafe_b64encode(zlib.compress(json.dumps([sources, given, seconds]).encode(), 9)).decode()
    return ["python3", "-c", files["feast_probe/start.py"], packed]


def run_in_pod(client: Client, pod: Object, module: str, requests: int, **given: Any) -> Any:
    """Return what a module's `main` returns in the pod. It gets the time for that many requests."""
    ref, timeout = Ref.of(pod), client.transport.timeout
    seconds = math.ceil(requests * timeout) + _TO_START
    words = command(module, {**given, "timeout": timeout}, seconds)
    ended = execute(client, ref, _container(pod), words, seconds + _TO_START, lambda _output: None)
    for line in ended.output.splitlines():
        if line.startswith(_ANSWER):
            return json.loads(line.removeprefix(_ANSWER))
    if ended.code == _ALARM:
        raise StoreError(f"pod {ref.name} had no answer within {seconds} s; check its databases, and its CPU")
    last_line = _shown(client, pod, ended.output, last_line=True)
    raise StoreError(f"Python ended with exit code {ended.code} in pod {ref.name}: {last_line}")


def _shown(client: Client, pod: Object, text: str, *, last_line: bool = False) -> str:
    """Return text that came out of the pod as one line of modest length, with no secret value in it."""
    try:
        masked = masker(client, pod)(readable(text)).strip()
    except ClusterError as error:
        return f"its words are not shown, as they could hold a password ({error})"
    return " ".join((masked.rpartition("\n")[2] if last_line else masked).split())[:_MOST_TEXT]


def _container(pod: Object) -> str:
    """Return the server whose image is the likeliest to have the registry's driver. A sidecar may come before it."""
    names = [container["name"] for container in pod["spec"]["containers"]]
    found: str = next((role for role in ("online", "registry", "offline", "ui") if role in names), names[0])
    return found
