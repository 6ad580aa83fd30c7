"""A store that runs as the Go operator would have made it: it applies as it starts, and has no launcher."""

import base64

from ansible_collections.feastops.k8s.plugins.module_utils._data import merge_patch, without
from tests.support.manifests import extensions, services
from tests.support.modules import pod_of, render

_KINDS = ("ServiceAccount", "Role", "RoleBinding", "Service", "Deployment", "CronJob")


def create(space, manifest, *secrets):
    """Create its objects under the Go operator's field manager, with no owner, as `--cascade=orphan` leaves them."""
    spec = merge_patch(manifest["spec"], services(runFeastApplyOnInit=True) | extensions(launcher=False))
    objects = render(*secrets, manifest | {"spec": spec}, namespace=space.name)
    (data,) = (it["data"] for key, it in objects.items() if key.startswith("Secret/feast-demo-config"))
    pod, cron_pod = pod_of(objects["Deployment/feast-demo"]), pod_of(objects["CronJob/feast-demo"])
    pod["volumes"] = [it for it in pod["volumes"] if it["name"] != "feast-runtime"]
    for container in (*pod["initContainers"], *pod["containers"]):
        container["volumeMounts"] = [it for it in container["volumeMounts"] if it["name"] != "feast-runtime"]
        container["env"] = [_literal(it, data) for it in container.get("env", ())]
    pod["initContainers"][-1]["command"] = ["feast", "apply"]
    for container in (*cron_pod["initContainers"], *cron_pod["containers"]):
        del container["command"][5:-3]
    for item in objects.values():
        if item["kind"] in _KINDS or item["metadata"]["name"] == "feast-demo-client":
            space.kubectl("create", "--field-manager=manager", "-f-", given=item)


def _literal(variable, data):
    if (key := variable.get("valueFrom", {}).get("secretKeyRef", {}).get("key")) not in data:
        return variable
    return without(variable, "valueFrom") | {"value": base64.b64decode(data[key]).decode()}
