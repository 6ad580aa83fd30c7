"""Fill a project, and save its registry with each set of permissions. Then print the routes that Feast itself has.

The argument is the text of some more permissions.
"""

import inspect
import json
import os
import re
import shutil
import sys
from datetime import UTC, datetime
from importlib.util import find_spec

import fastapi.routing
import pandas
from feast import Entity, FeatureStore, FeatureView, Field, FileSource, Project, PushSource, ValueType, ui_server
from feast.api.registry.rest.rest_registry_server import RestRegistryServer
from feast.feature_server import get_app
from feast.feature_service import FeatureService
from feast.infra.offline_stores.file_source import SavedDatasetFileStorage
from feast.offline_server import OfflineServer
from feast.permissions.action import READ, AuthzedAction
from feast.permissions.permission import Permission
from feast.permissions.policy import GroupBasedPolicy, RoleBasedPolicy
from feast.protos.feast.registry import RegistryServer_pb2
from feast.saved_dataset import SavedDataset
from feast.types import Float32

rows = pandas.DataFrame({"driver_id": [1001], "conv_rate": [0.5], "event_timestamp": [datetime.now(UTC)]})
rows.to_parquet("drivers.parquet")
driver = Entity(name="driver", join_keys=["driver_id"], value_type=ValueType.INT64)
source = FileSource(name="drivers", path="drivers.parquet", timestamp_field="event_timestamp")
common = {"entities": [driver], "schema": [Field(name="conv_rate", dtype=Float32)]}
store = FeatureStore(".")
store.apply(
    [
        driver,
        FeatureView(name="driver_hourly_stats", source=source, tags={"level": "open"}, **common),
        FeatureView(name="salaries", source=PushSource(name="pushed", batch_source=source), **common),
    ]
)
store.write_to_online_store("driver_hourly_stats", rows)
for name in ("empty", "other", "partly"):
    store.registry.apply_project(Project(name=name))
store.registry.apply_entity(driver, "other")
store.registry.apply_feature_view(FeatureView(name="theirs", source=source, **common), "other")
saved = SavedDataset("theirs", ["theirs:conv_rate"], ["driver_id"], SavedDatasetFileStorage("drivers.parquet"))
store.registry.apply_saved_dataset(saved, "other")
store.registry.apply_permission(Permission(name="theirs", policy=RoleBasedPolicy(roles=["others"])), "other")
store.registry.apply_entity(Entity(name="closed_entity", value_type=ValueType.INT64), "partly")
store.registry.apply_feature_view(FeatureView(name="shown_view", source=source, **common), "partly")
everyone = GroupBasedPolicy(groups=["system:authenticated"])
store.registry.apply_permission(Permission(name="views", types=[Project, FeatureView], policy=everyone), "partly")
# No permission covers that entity, and the one for this service is for others.
service = FeatureService(name="closed_service", features=[FeatureView(name="shown_view", source=source, **common)])
store.registry.apply_feature_service(service, "partly")
services = Permission(name="services", types=[FeatureService], policy=RoleBasedPolicy(roles=["others"]))
store.registry.apply_permission(services, "partly")
shutil.copy("registry.db", "no-permissions.db")

reading = [AuthzedAction.DESCRIBE, *READ]
store.apply(
    [
        Permission(name="read", actions=reading, policy=RoleBasedPolicy(roles=["reader"])),
        Permission(name="all", policy=GroupBasedPolicy(groups=["admins", "system:masters"])),
    ]
)
# It covers permissions too, none of which has such a name.
narrow = Permission(name="narrow", name_patterns=["driver"], actions=reading, policy=RoleBasedPolicy(["analyst"]))
loader = RoleBasedPolicy(["loader"])
store.apply([narrow, Permission(name="load", name_patterns=["driver_hourly_stats", "mine"], policy=loader)])
exec(sys.argv[1], manual := {})
store.apply([it for it in manual.values() if isinstance(it, Permission)])
shutil.copy("registry.db", "permissions.db")


def routes(app, prefix=""):
    for route in fastapi.routing.iter_route_contexts(app.routes):
        inner = getattr(route, "app", None)
        if isinstance(inner, fastapi.FastAPI):
            yield from routes(inner, route.path)
        elif type(inner).__name__ != "StaticFiles":
            yield from (
                f"{method} {prefix}{route.path}" for method in route.methods or ["WEBSOCKET"] if method != "HEAD"
            )


more = [60] if "registry_ttl_secs" in inspect.signature(ui_server.get_app).parameters else []
apps = {"online": get_app(store), "rest": RestRegistryServer(store).app, "ui": ui_server.get_app(store, "x", *more)}
if find_spec("feast.lineage_server"):
    from feast.lineage_server import create_lineage_app

    apps["lineage"] = create_lineage_app(store)
service = RegistryServer_pb2.DESCRIPTOR.services_by_name["RegistryServer"]
methods = (
    "list_flights",
    "list_actions",
    "get_flight_info",
    "get_schema",
    "do_get",
    "do_put",
    "do_exchange",
    "do_action",
)
found = {
    **{name: sorted(set(routes(app))) for name, app in apps.items()},
    "grpc": [f"/{service.full_name}/{method.name}" for method in service.methods],
    "offline": [it for it in methods if it in vars(OfflineServer)],
    "commands": sorted(set(re.findall(r"api\s+==\s+OfflineServer\.(\w+)", inspect.getsource(OfflineServer)))),
}
print(json.dumps(found), flush=True)
os._exit(0)  # The UI of 0.58 has started a timer.
