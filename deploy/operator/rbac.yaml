# Written by `make generate`; do not edit.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: feast-ansible-operator
  namespace: feast-operator-system
  labels:
    app.kubernetes.io/name: feast-operator
    app.kubernetes.io/part-of: feastops.k8s
    app.kubernetes.io/instance: feast-ansible-operator
    feast.dev/operator-namespace: feast-operator-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: feast-ansible-operator
  namespace: feast-operator-system
  labels:
    app.kubernetes.io/name: feast-operator
    app.kubernetes.io/part-of: feastops.k8s
    app.kubernetes.io/instance: feast-ansible-operator
    feast.dev/operator-namespace: feast-operator-system
rules:
- apiGroups:
  - ''
  resources:
  - configmaps
  verbs:
  - create
  - get
  - list
  - patch
- apiGroups:
  - ''
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
  - get
  - update
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - rolebindings
  - roles
  verbs:
  - create
  - get
  - list
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: feast-ansible-operator
  namespace: feast-operator-system
  labels:
    app.kubernetes.io/name: feast-operator
    app.kubernetes.io/part-of: feastops.k8s
    app.kubernetes.io/instance: feast-ansible-operator
    feast.dev/operator-namespace: feast-operator-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: feast-ansible-operator
subjects:
- kind: ServiceAccount
  name: feast-ansible-operator
  namespace: feast-operator-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: feast-ansible-operator:feast-operator-system
  labels:
    app.kubernetes.io/name: feast-operator
    app.kubernetes.io/part-of: feastops.k8s
    app.kubernetes.io/instance: feast-ansible-operator
    feast.dev/operator-namespace: feast-operator-system
rules:
- apiGroups:
  - ''
  resources:
  - namespaces
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - list
- apiGroups:
  - authentication.k8s.io
  resources:
  - tokenreviews
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - list
- apiGroups:
  - feast.dev
  resources:
  - featurestores
  verbs:
  - get
  - list
  - update
  - watch
- apiGroups:
  - mlflow.opendatahub.io
  resources:
  - mlflows
  verbs:
  - list
  - watch
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - clusterrolebindings
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - update
  - watch
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - clusterroles
  verbs:
  - create
  - get
  - list
  - watch
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - rolebindings
  verbs:
  - list
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - clusterroles
  verbs:
  - patch
  - update
  resourceNames:
  - feast-token-review-cluster-role
  - feast-oidc-token-review
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: feast-ansible-operator:feast-operator-system
  labels:
    app.kubernetes.io/name: feast-operator
    app.kubernetes.io/part-of: feastops.k8s
    app.kubernetes.io/instance: feast-ansible-operator
    feast.dev/operator-namespace: feast-operator-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: feast-ansible-operator:feast-operator-system
subjects:
- kind: ServiceAccount
  name: feast-ansible-operator
  namespace: feast-operator-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: feast-ansible-operator:feast-operator-system:stores
  labels:
    app.kubernetes.io/name: feast-operator
    app.kubernetes.io/part-of: feastops.k8s
    app.kubernetes.io/instance: feast-ansible-operator
    feast.dev/operator-namespace: feast-operator-system
rules:
- apiGroups:
  - ''
  resources:
  - configmaps
  - persistentvolumeclaims
  - services
  verbs:
  - create
  - delete
  - deletecollection
  - get
  - list
  - patch
  - update
  - watch
- apiGroups:
  - ''
  resources:
  - events
  verbs:
  - create
  - list
- apiGroups:
  - ''
  resources:
  - namespaces
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ''
  resources:
  - pods
  verbs:
  - create
  - delete
  - deletecollection
  - get
  - list
  - watch
- apiGroups:
  - ''
  resources:
  - pods/exec
  verbs:
  - create
- apiGroups:
  - ''
  resources:
  - pods/log
  verbs:
  - get
- apiGroups:
  - ''
  resources:
  - secrets
  - serviceaccounts
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - update
  - watch
- apiGroups:
  - apps
  resources:
  - daemonsets
  - statefulsets
  verbs:
  - list
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - update
  - watch
- apiGroups:
  - apps
  resources:
  - replicasets
  verbs:
  - delete
  - list
- apiGroups:
  - authentication.k8s.io
  resources:
  - tokenreviews
  verbs:
  - create
- apiGroups:
  - autoscaling
  resources:
  - horizontalpodautoscalers
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - update
  - watch
- apiGroups:
  - batch
  resources:
  - cronjobs
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - update
  - watch
- apiGroups:
  - batch
  resources:
  - jobs
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
  - delete
  - get
  - patch
- apiGroups:
  - feast.dev
  resources:
  - featurestores
  verbs:
  - patch
- apiGroups:
  - feast.dev
  resources:
  - featurestores/features
  verbs:
  - read
  - write
- apiGroups:
  - feast.dev
  resources:
  - featurestores/finalizers
  verbs:
  - update
- apiGroups:
  - feast.dev
  resources:
  - featurestores/status
  verbs:
  - patch
  - update
- apiGroups:
  - gateway.networking.k8s.io
  resources:
  - httproutes
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - update
  - watch
- apiGroups:
  - monitoring.coreos.com
  resources:
  - prometheusrules
  - servicemonitors
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - update
  - watch
- apiGroups:
  - networking.k8s.io
  resources:
  - ingresses
  - networkpolicies
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - update
  - watch
- apiGroups:
  - policy
  resources:
  - poddisruptionbudgets
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - update
  - watch
- apiGroups:
  - ray.io
  resources:
  - rayclusters
  verbs:
  - get
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - clusterrolebindings
  - clusterroles
  verbs:
  - get
  - list
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - rolebindings
  - roles
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - update
  - watch
- apiGroups:
  - route.openshift.io
  resources:
  - routes
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - update
  - watch
- apiGroups:
  - route.openshift.io
  resources:
  - routes/custom-host
  verbs:
  - create
  - update
- apiGroups:
  - sparkoperator.k8s.io
  resources:
  - sparkapplications
  verbs:
  - create
  - delete
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: feast-ansible-operator:feast-operator-system:stores
  labels:
    app.kubernetes.io/name: feast-operator
    app.kubernetes.io/part-of: feastops.k8s
    app.kubernetes.io/instance: feast-ansible-operator
    feast.dev/operator-namespace: feast-operator-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: feast-ansible-operator:feast-operator-system:stores
subjects:
- kind: ServiceAccount
  name: feast-ansible-operator
  namespace: feast-operator-system
