# Written by `make generate`; do not edit.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: feast-ansible-operator.feast-operator-system
  labels:
    app.kubernetes.io/name: feast-operator
    app.kubernetes.io/part-of: feastops.k8s
    app.kubernetes.io/instance: feast-ansible-operator
    feast.dev/operator-namespace: feast-operator-system
spec:
  matchConstraints:
    resourceRules:
    - apiGroups:
      - feast.dev
      apiVersions:
      - '*'
      operations:
      - CREATE
      - UPDATE
      resources:
      - featurestores
  validations:
  - expression: object.metadata.?annotations[?"ansible.sdk.operatorframework.io/verbosity"].orValue('0').matches('^([0-9]{1,2})$')
      || (oldObject != null && object.metadata.?annotations[?"ansible.sdk.operatorframework.io/verbosity"].orValue('0') ==
      oldObject.metadata.?annotations[?"ansible.sdk.operatorframework.io/verbosity"].orValue('0'))
    message: 'metadata.annotations[ansible.sdk.operatorframework.io/verbosity]: this value would break the operator; remove
      the annotation'
  - expression: "object.metadata.?annotations[?\"ansible.sdk.operatorframework.io/reconcile-period\"].orValue('0').matches('^(0|([0-9]{1,9}(ns|us|\xB5\
      s|ms|s)|([0-9]{1,5}|[0-9]{0,5}[.][0-9]{1,9})(ms|s|m|h)){1,4})$') || (oldObject != null && object.metadata.?annotations[?\"\
      ansible.sdk.operatorframework.io/reconcile-period\"].orValue('0') == oldObject.metadata.?annotations[?\"ansible.sdk.operatorframework.io/reconcile-period\"\
      ].orValue('0'))"
    message: 'metadata.annotations[ansible.sdk.operatorframework.io/reconcile-period]: this value would break the operator;
      remove the annotation'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: feast-ansible-operator.feast-operator-system
  labels:
    app.kubernetes.io/name: feast-operator
    app.kubernetes.io/part-of: feastops.k8s
    app.kubernetes.io/instance: feast-ansible-operator
    feast.dev/operator-namespace: feast-operator-system
spec:
  policyName: feast-ansible-operator.feast-operator-system
  validationActions:
  - Deny
