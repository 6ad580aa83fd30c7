---
# Each stage registers its result here. The tasks test it with `in`, as `is defined` makes each load Ansible's tests.
__featurestore_run: {}
