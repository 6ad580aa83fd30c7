---
requires_ansible: ">=2.18.0"
action_groups:
  k8s:
    - featurestore
    - featurestore_backup
    - featurestore_info
    - featurestore_job
    - featurestore_operator
