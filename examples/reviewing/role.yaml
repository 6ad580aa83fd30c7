---
# An account that can preview the stores of one namespace: kubectl apply --namespace ml -f role.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: feast-preview
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: feast-preview
rules:
  # To compare the store's objects with the manifest. This reads every Secret of the namespace.
  - apiGroups: [""]
    resources: [configmaps, secrets, serviceaccounts, services, persistentvolumeclaims]
    verbs: [get, list]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [list]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [get, list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list]
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [get, list]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  # To plan a release, in a Job with copies of its inputs. This runs any code, as any account of the namespace.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, patch, delete]
  - apiGroups: [""]
    resources: [configmaps, secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: feast-preview
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: feast-preview}
subjects:
  - {kind: ServiceAccount, name: feast-preview}
