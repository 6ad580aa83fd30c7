---
# meta/argument_specs.yml describes every variable. Those that are not here are unset by default, so that the caller's
# module_defaults and the environment can supply them. These always win: no module_defaults turn a deploy into a removal.
featurestore_state: present
featurestore_wait: true
featurestore_wait_timeout: 600
featurestore_delete_data: false
featurestore_prune: false
featurestore_from_cluster: false
featurestore_probe: false
featurestore_report: ""
