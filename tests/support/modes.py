"""One way to deploy, remove and read a store, in direct mode and in operator mode."""

import re
from functools import reduce

from ansible_collections.feastops.k8s.plugins.module_utils._cluster.errors import ApiError
from ansible_collections.feastops.k8s.plugins.module_utils._kinds import Ref
from tests.support.cluster import eventually
from tests.support.modules import call
from tests.support.resources import reconcile, status


class Direct:
    def __init__(self, space):
        self.space = space

    def elsewhere(self):
        """The same mode in a new namespace."""
        return type(self)(self.space.kube.new_namespace())

    def deploy(self, *documents, **options):
        return self.space.deploy(*documents, **options)

    def remove(self, name="demo", *, delete_data=False, **options):
        return self.space.remove(name, delete_data=delete_data, **options)

    def status(self, name="demo"):
        return self.space.status(name)

    def job(self, name="demo", **options):
        return call("featurestore_job", **{**self.space.connection, "name": name, **options})


class Operator(Direct):
    """The test applies the documents, as a GitOps tool would, and does the runtime's part with the finalizer."""

    def deploy(self, *documents, **options):
        for item in documents:
            held = {"finalizers": ["feast.dev/cleanup"]} if item["kind"] == "FeatureStore" else {}
            metadata = {**item["metadata"], "namespace": self.space.name, **held}
            self._apply({**item, "metadata": metadata})
        return reconcile(self.space, **options)

    def _apply(self, item):
        """Server-side apply makes null of a mapping that it empties, such as `ui: {}`. That must be removed first."""
        client = self.space.kube.client
        try:
            client.apply(item, "gitops")
        except ApiError as error:
            if not (emptied := re.findall(r'(spec[.\w]+): Invalid value: "null"', str(error))):
                raise
            for path in emptied:
                client.patch(Ref.of(item), reduce(lambda inner, key: {key: inner}, reversed(path.split(".")), None))
            client.apply(item, "gitops")

    def remove(self, name="demo", *, delete_data=False, **options):
        client, ref = self.space.kube.client, self.space.ref("FeatureStore", name)
        if not (resource := client.get(ref)):
            return None
        if delete_data:
            client.patch(ref, {"metadata": {"annotations": {"feast.dev/delete-data": "true"}}})
        client.delete(ref, uid := resource["metadata"]["uid"])
        result = reconcile(self.space, name=name, **options)
        if not result.get("failed"):
            client.patch(ref, {"metadata": {"finalizers": None}})
            kinds = "all,secrets,configmaps,serviceaccounts,roles,rolebindings,ingresses,networkpolicies,pdb"
            eventually(lambda: uid not in self.space.kubectl("get", kinds, "-o=jsonpath={..ownerReferences}"), 180)
        return result

    def status(self, name="demo"):
        return status(self.space, name)


MODES = {"direct": Direct, "operator": Operator}
