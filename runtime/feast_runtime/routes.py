"""What each route of each server asks of its caller. A test compares these tables with the routes that Feast has."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple


class Need(NamedTuple):
    writes: bool
    on_every_view: tuple[str, ...] = ()
    """For a route on which Feast checks no permission: the actions that a project's permissions must allow."""
    until: tuple[int, int] | None = None
    """The version from which Feast checks permissions on the route itself, so that `on_every_view` does not apply."""


OPEN = None
READ, WRITE = Need(writes=False), Need(writes=True)
UNKNOWN = Need(True, ("create", "update", "delete", "write_online", "write_offline"))
_DESCRIBE_ALL = Need(False, ("describe",))

_TOKEN = re.compile(r"\{[^}]*\}")


class Routes:
    """A server's routes, each as `METHOD /path`. They are given in rows: a need, a method, and paths."""

    def __init__(self, *rows: tuple[Need | None, str, str], prefix: str = "") -> None:
        """The server also answers with `prefix` before each path."""
        self.needs = {f"{method} {path}": need for need, method, paths in rows for path in paths.split()}
        self._patterns = [(_pattern(route), need) for route, need in self.needs.items() if "{" in route]
        self._prefix = prefix

    def need(self, method: str, path: str) -> Need | None:
        if ".." in path.split("/"):  # Among static files, it leads from an open path to any other.
            return UNKNOWN
        route = f"{'GET' if method == 'HEAD' else method} /{path.removeprefix(self._prefix).strip('/')}"
        if route in self.needs:
            return self.needs[route]
        return next((need for pattern, need in self._patterns if pattern.fullmatch(route)), UNKNOWN)


def _pattern(route: str) -> re.Pattern[str]:
    parts = ".+" if route.endswith(":path}") else "[^/]+"
    return re.compile(parts.join(map(re.escape, _TOKEN.split(route))))


def _under(prefix: str, *rows: tuple[Need | None, str, str]) -> list[tuple[Need | None, str, str]]:
    return [(need, method, " ".join(prefix + path for path in paths.split())) for need, method, paths in rows]


_DESCRIPTIONS = (READ, "GET", "/openapi.json /docs /docs/oauth2-redirect /redoc")
# A tool's call comes back to the server as a request with the caller's token, and passes the gate by itself.
_MCP = [(READ, method, "/mcp /mcp/messages /sse /sse/messages") for method in ("GET", "POST", "DELETE")]

ONLINE = Routes(
    (OPEN, "GET", "/health"),
    _DESCRIPTIONS,
    *_MCP,
    (READ, "GET", "/chat /static/{file:path} /v1/vector_stores /v1/vector_stores/{vector_store_id}"),
    (READ, "POST", "/get-online-features /retrieve-online-documents /search /chat"),
    (READ, "POST", "/v1/vector_stores/{vector_store_id}/search"),
    (READ, "WEBSOCKET", "/ws/chat"),
    (WRITE, "POST", "/push /write-to-online-store /materialize /materialize-incremental"),
    # The first reads any file of the repository, and so the passwords in feature_store.yaml.
    (UNKNOWN, "POST", "/read-document /save-document"),
)

_LINEAGE = (
    (WRITE, "POST", "/lineage /lineage/batch"),
    *_under(
        "/lineage/openlineage",
        (_DESCRIBE_ALL, "GET", "/events /namespaces /jobs /retention /runs /runs/{run_id} /runs/{run_id}/tree"),
        (_DESCRIBE_ALL, "GET", "/datasets /datasets/{namespace}/{name}/columns /datasets/{namespace}/{name}/versions"),
        (_DESCRIBE_ALL, "GET", "/graph /graph/{node_type}/{namespace}/{name}"),
        (UNKNOWN, "POST", "/retention/prune"),
        (UNKNOWN, "DELETE", "/reset"),
    ),
)
LINEAGE = Routes((READ, "GET", "/"), _DESCRIPTIONS, *_under("/api/v1", *_LINEAGE))

_STATISTICS = _DESCRIBE_ALL._replace(until=(0, 67))
_EDITED = ("entities", "data_sources", "feature_views", "feature_services", "saved_datasets", "permissions")
_REGISTRY_API = (
    _DESCRIPTIONS,
    *_LINEAGE,
    *((READ, "GET", f"/{kind} /{kind}/all /{kind}/{{name}}") for kind in (*_EDITED, "label_views", "projects")),
    *((WRITE, "POST", f"/{kind}") for kind in _EDITED),
    *((WRITE, "DELETE", f"/{kind}/{{name}}") for kind in _EDITED),
    (READ, "GET", "/features /features/all /features/{feature_view}/{name} /labels /labels/all /search /version"),
    (READ, "GET", "/compute_engines /compute_engines/all /materialization_jobs"),
    (READ, "GET", "/saved_datasets/data/{name} /saved_datasets/jobs /saved_datasets/jobs/{job_id}"),
    (READ, "GET", "/metrics/popular_tags /metrics/recently_visited /metrics/resource_counts"),
    *_under(
        "/lineage",
        (READ, "GET", "/complete /complete/all /registry /registry/all /objects/{object_type}/{object_name}"),
    ),
    (READ, "POST", "/registry/refresh"),
    (WRITE, "POST", "/data_sources/{name}/validate"),
    (Need(True, ("read_offline",), until=(0, 69)), "POST", "/saved_datasets/create"),
    *_under(
        "/monitoring",
        (_DESCRIBE_ALL, "GET", "/jobs/{job_id}"),
        *_under("/metrics", (_STATISTICS, "GET", "/baseline /features /feature_views /feature_services /timeseries")),
        (READ, "POST", "/compute/transient"),
        (WRITE, "POST", "/compute /compute/log /auto_compute /auto_compute/log"),
    ),
)
# The kubelet probes the first page, which is the same for every store.
REGISTRY = Routes((OPEN, "GET", "/"), *_MCP, *_REGISTRY_API, prefix="/api/v1")


def of_ui(files: list[str]) -> Routes:
    """Return the routes of a UI that has those static files, by their paths."""
    return Routes(
        (OPEN, "GET", " ".join(["/ /health /p /p/{path_name:path}", *(it for it in files if " " not in it)])),
        _DESCRIPTIONS,
        (READ, "GET", "/projects-list.json"),
        (_DESCRIBE_ALL, "GET", "/registry /api/mlflow-runs /api/mlflow-feature-usage /api/mlflow-feature-models"),
        (UNKNOWN, "POST", "/save-document"),
        *_under(
            "/api/v1",
            *_REGISTRY_API,
            (_DESCRIBE_ALL, "GET", "/annotation-config/{label_view_name} /webhook/config/{label_view_name}"),
            (Need(False, ("read_online",)), "POST", "/get-online-labels"),
            (Need(False, ("read_offline",)), "POST", "/list-labels /label-quality /active-learning/candidates"),
            (Need(False, ("read_offline",)), "POST", "/training-dataset/export"),
            (Need(True, ("write_online", "write_offline")), "POST", "/push /batch-push /webhook/label-ingest"),
        ),
    )


def of_grpc() -> dict[str, Need | None]:
    """Return the registry's methods, by their full names."""
    whole = _DESCRIBE_ALL._replace(until=(0, 66))
    kinds = "Entity DataSource FeatureView FeatureService SavedDataset ValidationReference Permission Project".split()  # noqa: SIM905
    rows = {
        "Proto GetInfra GetRegistryLineage GetObjectRelationships ListProjectMetadata": whole,
        """Refresh GetAnyFeatureView GetStreamFeatureView GetOnDemandFeatureView GetLabelView GetFeature GetDatasetData
        GetDatasetJobStatus ListEntities ListDataSources ListAllFeatureViews ListFeatureViews ListStreamFeatureViews
        ListOnDemandFeatureViews ListLabelViews ListFeatures ListFeatureServices ListSavedDatasets ListDatasetJobs
        ListValidationReferences ListPermissions ListProjects""": READ,
        " ".join(f"Get{kind}" for kind in kinds): READ,
        " ".join(f"Apply{kind} Delete{kind}" for kind in kinds): WRITE,
        "ApplyMaterialization Commit ValidateDataSource CreateDatasetFromRetrieval": WRITE,
        "UpdateInfra": Need(True, ("update",), until=(0, 66)),
    }
    return {
        **{f"/feast.registry.RegistryServer/{name}": need for names, need in rows.items() for name in names.split()},
        **{f"/grpc.health.v1.Health/{name}": OPEN for name in ("Check", "Watch")},
        "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo": READ,
    }


FLIGHT = dict.fromkeys(("LIST_FLIGHTS", "LIST_ACTIONS", "GET_FLIGHT_INFO", "DO_GET", "DO_PUT", "DO_EXCHANGE"), READ)
"""The offline server's methods. The last two carry a command, which has a need of its own."""

COMMANDS = {
    **dict.fromkeys(("get_historical_features", "pull_all_from_table_or_query"), READ),
    "pull_latest_from_table_or_query": READ,
    **dict.fromkeys(("offline_write_batch", "write_logged_features", "persist"), WRITE),
    # These run the query of a source that the caller describes.
    **dict.fromkeys(("validate_data_source", "get_table_column_names_and_types_from_data_source"), WRITE),
}


QUERY = Need(True, ("read_offline",))
"""SQL of the caller's own can do what the store can. Feast puts the names of columns into its queries as they are."""

_COLUMNS = ("join_key_columns", "feature_name_columns", "timestamp_field", "created_timestamp_column")


def of_command(command: Mapping[str, Any]) -> Need:
    given = (command.get(key) or "" for key in _COLUMNS)
    names = [name for it in given for name in (it if isinstance(it, list) else [it])]
    need = COMMANDS.get(str(command.get("api")), UNKNOWN)
    has_query = "entity_df_sql" in command or not all(re.fullmatch(r"[\w.]*", str(it)) for it in names)
    return QUERY if has_query and need is not UNKNOWN else need


def are_plain(columns: list[str]) -> bool:
    """Say whether the names of an entity table's columns can end no quote, and start no subquery or comment."""
    return all(re.fullmatch(r"[-\w .:%]*", it) and "--" not in it for it in columns)
