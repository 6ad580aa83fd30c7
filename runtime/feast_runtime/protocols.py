"""Put the gate in front of each server, and have it refuse in that server's protocol.

Each function imports its own server's libraries, which the other servers do not need.
"""

from __future__ import annotations

import ast
import copy
import hmac
import json
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from pathlib import Path
from typing import Any

import feast
from fastapi import FastAPI
from feast.errors import FeastPermissionError
from feast.permissions.action import AuthzedAction
from feast.permissions.security_manager import get_security_manager
from feast.permissions.user import User
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders, QueryParams
from starlette.middleware import Middleware
from starlette.responses import JSONResponse

from . import Function, feast_version, routes
from .corrections import around
from .definitions import spec_of
from .gate import ADMITTED, Admitted, Gate, bearer
from .routes import OPEN, UNKNOWN, Need, Routes

_UNKNOWN_TOKEN = "Invalid or expired access token"
"""All that a caller is told whom nobody vouches for, in the words of Feast's REST servers."""

_PASSED = "feast_runtime.passed"


def online(store: Any) -> None:
    _guard_http(routes.ONLINE, partial(_admit, Gate(store, is_online=True)))
    if feast_version() >= (0, 66):
        return

    @around(store, "_get_feature_views_to_materialize")
    def to_materialize(feasts_own: Function, *given: Any, **named: Any) -> Any:
        """Feast checks only the views that a request names, and loads them all if it names none."""
        views = feasts_own(*given, **named)
        return get_security_manager().assert_permissions(views, AuthzedAction.WRITE_ONLINE)


def registry(store: Any) -> None:
    gate = Gate(store)
    _guard_http(routes.REGISTRY, partial(_admit, gate))
    _guard_grpc(gate)
    _guard_monitoring(gate)
    _guard_datasets(gate)

    @around("feast.registry_server:RegistryServer", "Proto")
    def whole(feasts_own: Function, server: Any, request: Any, context: Any) -> Any:
        server = copy.copy(server)
        server.proxied_registry = _Describable(gate, server.proxied_registry)
        return feasts_own(server, request, context)


class _Describable:
    """Stands in for a registry where Feast lists every project, and asks only the permissions of its own."""

    def __init__(self, gate: Gate, registry: Any) -> None:
        self._gate, self._registry = gate, registry

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._registry, name)
        if name == "list_projects" or not name.startswith("list_"):
            return found
        return lambda project: self._gate.describable(project, found(project=project))


def ui(store: Any) -> None:
    folder = Path(feast.__file__).with_name("ui") / "build"
    files = [f"/{it.relative_to(folder)}" for it in folder.rglob("*") if it.is_file()]
    gate = Gate(store)
    _guard_http(routes.of_ui(files), partial(_admit, gate))
    _guard_monitoring(gate)
    _guard_datasets(gate)
    if feast_version() < (0, 66):
        around(store.registry, "proto")(partial(_without_closed_projects, store.config.project))


def _without_closed_projects(own: str, read: Function) -> Any:
    """Leave out the other projects that have permissions, as this UI gives one copy of the registry to every caller."""
    whole = copy.deepcopy(read())
    closed = {it.spec.project for it in whole.permissions} - {own, ""}
    for field, entries in whole.ListFields():
        for entry in list(entries) if hasattr(entries, "remove") else ():
            if getattr(spec_of(entry), "name" if field.name == "projects" else "project") in closed:
                entries.remove(entry)
    return whole


def _guard_monitoring(gate: Gate) -> None:
    """Feast 0.66 ignores the permissions of the project in a request's body, and all if it names no view or service."""
    if feast_version() != (0, 66):
        return

    @around("fastapi.routing", "run_endpoint_function")
    def run(original: Function, **call: Any) -> Any:
        body = call["values"].get("request")
        if type(body).__module__ == "feast.api.registry.rest.monitoring":
            get_security_manager().set_current_project(body.project)
            if not (getattr(body, "feature_view_name", None) or getattr(body, "feature_service_name", None)):
                gate.check_every_view(body.project or gate.project, "update")
        return original(**call)


def _guard_datasets(gate: Gate) -> None:
    """Have the permissions of a dataset's project count where it is made, and where its job is shown."""
    if feast_version() < (0, 66):
        return
    from feast.infra.offline_stores.file_source import SavedDatasetFileStorage
    from feast.registry_server import RegistryServer
    from feast.saved_dataset import SavedDataset

    @around(RegistryServer, "CreateDatasetFromRetrieval")
    def create(feasts_own: Function, server: Any, request: Any, context: Any) -> Any:
        # Feast strips both names only after it has checked them.
        request.name, request.project = request.name.strip(), request.project.strip()
        get_security_manager().set_current_project(request.project)
        if feast_version() < (0, 69):  # It does not check the views that it reads.
            gate.check_every_view(request.project or gate.project, "read_offline")
        return feasts_own(server, request, context)

    def is_shown(job: Any) -> bool:
        dataset = SavedDataset(job.dataset_name, [], [], SavedDatasetFileStorage(""))
        return bool(gate.describable(job.project or gate.project, [dataset]))

    @around(RegistryServer, "ListDatasetJobs")
    def list_jobs(feasts_own: Function, server: Any, request: Any, context: Any) -> Any:
        found = feasts_own(server, request, context)
        return type(found)(jobs=[it for it in found.jobs if is_shown(it)])

    @around(RegistryServer, "GetDatasetJobStatus")
    def get_job(feasts_own: Function, server: Any, request: Any, context: Any) -> Any:
        if not is_shown(job := feasts_own(server, request, context)):
            raise FeastPermissionError("No permission lets this caller describe that job's dataset")
        return job


async def _admit(gate: Gate, scope: Any, need: Need) -> Admitted | None:
    if not (caller := await gate.identify_async(Headers(scope=scope).get("authorization", ""))):
        return None
    if gate.is_online and not need.on_every_view:  # It need not read the registry.
        return gate.admit(caller, need)
    project = QueryParams(scope["query_string"]).get("project") if need.on_every_view else None
    admitted: Admitted = await run_in_threadpool(gate.admit, caller, need, project)
    return admitted


def lineage(store: Any) -> None:
    """Also let in whoever has the API key, and the store's own account, which sends the store's events."""
    gate, key = Gate(store), store.config.openlineage.consumer.api_key

    async def admit(scope: Any, need: Need) -> Admitted | None:
        headers = MutableHeaders(scope=scope)
        header = headers.get("authorization", "")
        shown = (it.encode("latin-1") for it in (headers.get("x-api-key", ""), bearer(header)))
        if key and any(hmac.compare_digest(it, key.encode()) for it in shown):
            admitted = Admitted(User("api-key", []), [])
        elif not (caller := await gate.identify_async(header)):
            return None
        elif caller.name == gate.own_account:
            admitted = Admitted(caller.user, [])
        else:
            admitted = await run_in_threadpool(gate.admit, caller, need)
        if key:  # Feast wants both headers, where one is enough for the gate.
            headers["x-api-key"], headers["authorization"] = key, "Bearer admitted"
        return admitted

    _guard_http(routes.LINEAGE, admit)


def _guard_http(table: Routes, admit: Function) -> None:
    """Guard every application of this process. `admit` gives an `Admitted`, or None if nobody vouches for the caller.

    The gate is the innermost middleware, so audit logs show refusals.
    """

    async def guarded(app: Any, scope: Any, receive: Any, send: Any) -> None:
        # An application that is mounted in another has the request a second time.
        is_due = scope["type"] != "lifespan" and _PASSED not in scope
        need = table.need(scope.get("method", "WEBSOCKET"), scope["path"]) if is_due else OPEN
        refusal = None if need is OPEN else await _refusal(admit, scope, need)
        scope[_PASSED] = True
        await (refusal or app)(scope, receive, send)

    @around(FastAPI, "build_middleware_stack")
    def build(original: Function, app: Any) -> Any:
        app.user_middleware.append(Middleware(lambda app: partial(guarded, app)))
        return original(app)


async def _refusal(admit: Function, scope: Any, need: Need) -> Any:
    """Return the answer that refuses a request, or else note whose it is. Each request has a context of its own."""
    try:
        if admitted := await admit(scope, need):
            ADMITTED.set(admitted)
            return None
    except FeastPermissionError as error:
        # Feast's client raises the error that it finds in this form.
        return JSONResponse(error.to_error_detail(), 403)
    return JSONResponse({"detail": _UNKNOWN_TOKEN}, 401, {"WWW-Authenticate": "Bearer"})


def _guard_grpc(gate: Gate) -> None:
    """Feast reads the token on the registry's only accepting thread, where one look-up would stall every call."""
    import grpc
    from feast.permissions.server.grpc import AuthInterceptor

    waiting_room, needs = ThreadPoolExecutor(32), routes.of_grpc()

    @around(AuthInterceptor, "intercept_service")
    def intercept(feasts_own: Function, interceptor: Any, continuation: Any, details: Any) -> Any:
        handler, need = continuation(details), needs.get(details.method, UNKNOWN)
        if handler is None or need is OPEN:
            return handler
        kind = "_".join("stream" if it else "unary" for it in (handler.request_streaming, handler.response_streaming))
        header = dict(details.invocation_metadata).get("authorization", "")

        def serve(request: Any, context: Any) -> Any:
            if not (caller := gate.identify(header)):
                return context.abort(grpc.StatusCode.UNAUTHENTICATED, _UNKNOWN_TOKEN)
            try:
                ADMITTED.set(gate.admit(caller, need))
            except FeastPermissionError as error:
                return context.abort(grpc.StatusCode.PERMISSION_DENIED, error.to_error_detail())
            # Before 0.69, a change to a file waits in the cache for its commit, and reading permissions empties that.
            if hasattr(request, "commit"):
                request.commit = True
            return getattr(feasts_own(interceptor, lambda _details: handler, details), kind)(request, context)

        def checked(request: Any, context: Any) -> Any:
            return copy_context().run(serve, request, context)

        if not (answer := gate.look_up(header)).done() or not answer.result():
            # gRPC runs it on these threads, which leaves Feast's ten to the callers who are known.
            vars(checked)["experimental_thread_pool"] = waiting_room
        build = getattr(grpc, f"{kind}_rpc_method_handler")
        return build(checked, handler.request_deserializer, handler.response_serializer)


def offline(store: Any) -> None:
    """Check each call as it starts, and again once its command is known."""
    from feast.permissions.server import arrow
    from pyarrow.flight import FlightUnauthenticatedError, FlightUnauthorizedError

    gate = Gate(store)

    def admit(caller: Any, need: Need, project: str | None = None) -> Admitted:
        try:
            return gate.admit(caller, need, project)
        except FeastPermissionError as error:
            raise FlightUnauthorizedError(str(error)) from None

    @around(arrow.AuthorizationMiddlewareFactory, "start_call")
    def start_call(feasts_own: Function, factory: Any, info: Any, headers: Any) -> Any:
        if not (caller := gate.identify(headers.get("authorization", [""])[0])):
            raise FlightUnauthenticatedError(_UNKNOWN_TOKEN)
        admitted = admit(caller, routes.FLIGHT.get(info.method.name, UNKNOWN))
        middleware = feasts_own(factory, info, headers)
        middleware.caller, middleware.admitted = caller, admitted
        return middleware

    @around(arrow, "inject_user_details")
    def note_caller(feasts_own: Function, context: Any) -> None:
        ADMITTED.set(context.get_middleware("auth").admitted)
        feasts_own(context)

    _guard_commands(admit)


def _guard_commands(admit: Function) -> None:
    from feast.offline_server import OfflineServer

    def check(context: Any, text: bytes, table: Any) -> None:
        caller, command = context.get_middleware("auth").caller, json.loads(text)
        admit(caller, routes.of_command(command), command.get("project"))
        if not routes.are_plain(table.schema.names):
            admit(caller, routes.QUERY)

    def with_command(feasts_own: Function, server: Any, context: Any, descriptor: Any, *streams: Any) -> Any:
        check(context, descriptor.command, streams[0])
        return feasts_own(server, context, descriptor, *streams)

    @around(OfflineServer, "do_get")
    def fetch(feasts_own: Function, server: Any, context: Any, ticket: Any) -> Any:
        """A command runs as it is fetched, by whoever has its ticket."""
        key = ast.literal_eval(ticket.ticket.decode())
        if (table := server.flights.get(key)) is not None:
            check(context, key[1], table)
        return feasts_own(server, context, ticket)

    # Feast would show every caller the waiting commands of the others, with their tickets. Its client never asks.
    around(OfflineServer, "list_flights")(lambda *_given: iter(()))
    for method in ("do_put", "do_exchange"):
        around(OfflineServer, method)(with_command)
