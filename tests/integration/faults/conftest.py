import pytest

from ansible_collections.feastops.k8s.plugins.module_utils._cluster.errors import ApiError
from lab.programs import kubernetes_minor
from tests.support.cluster import eventually


@pytest.fixture
def refuse(kube):
    """Sets up a real admission policy that refuses a resource in one namespace. `message` is in CEL."""
    made = []

    def add(space, resource, message):
        name = f"{space.name}-{resource}"
        head = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": name}}
        # Pod templates are for a probe: a policy takes a moment to come into force.
        rule = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"]}
        matching = {
            "resourceRules": [{**rule, "resources": [resource, "podtemplates"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": space.name}},
        }
        policy = {"matchConstraints": matching, "validations": [{"expression": "false", "messageExpression": message}]}
        binding = {"policyName": name, "validationActions": ["Deny"]}
        for kind, spec in (("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)):
            made.append({**head, "kind": kind, "spec": spec})
            kube.kubectl("create", "-f-", given=made[-1])
        eventually(lambda: _is_refused(space))

    if kubernetes_minor() < 30:
        pytest.skip("admission policies need Kubernetes 1.30")
    yield add
    if made:
        kube.kubectl("delete", "--wait=false", "-f-", given={"apiVersion": "v1", "kind": "List", "items": made})


def _is_refused(space):
    pod = {"spec": {"containers": [{"name": "probe", "image": "probe"}]}}
    probe = {"apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": "probe"}, "template": pod}
    path, headers = f"/api/v1/namespaces/{space.name}/podtemplates", {"Content-Type": "application/json"}
    try:
        space.kube.client.transport.send("POST", path, "probe", {"dryRun": "All"}, probe, headers)
    except ApiError as error:
        return "ValidatingAdmissionPolicy" in str(error)
    return False
