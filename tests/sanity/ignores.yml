---
# What `ansible-test sanity` is told to overlook. `make sanity` writes these out as its ignore file.
- test: import-3.11!skip
  reason: imports pydantic, PyYAML or urllib3; the plugins import it only once they have found those
  files:
    - plugins/module_utils/_ansible/runs.py
    - plugins/module_utils/_cluster/*.py
    - plugins/module_utils/_commands/*.py
    - plugins/module_utils/_fleet/*.py
    - plugins/module_utils/_folder/p*.py
    - plugins/module_utils/_input/*.py
    - plugins/module_utils/_install/*.py
    - plugins/module_utils/_live/*.py
    - plugins/module_utils/_observe/*.py
    - plugins/module_utils/_reconcile/**/*.py
    - plugins/module_utils/_release/*.py
    - plugins/module_utils/_render/*.py
    - plugins/module_utils/_spec/**/*.py
    - plugins/module_utils/_work/*.py

- test: pylint:unsupported-binary-operation
  reason: a union of types, which needs Python 3.10; the test assumes an older one
  files:
    - plugins/module_utils/_errors.py
    - plugins/module_utils/_live/owners.py
    - plugins/module_utils/_live/pods.py
    - plugins/module_utils/_reconcile/plan.py
    - plugins/module_utils/_reconcile/steps.py
    - plugins/module_utils/_release/decision.py
    - plugins/module_utils/_spec/models/base.py
    - plugins/module_utils/_spec/references.py

- test: pylint:unidiomatic-typecheck
  reason: the check is there to tell a class from its subclasses, which isinstance cannot
  files:
    - plugins/module_utils/_errors.py
    - plugins/module_utils/_input/parser.py

- test: replace-urlopen
  reason: the method of urllib3's pool, which keeps connections open, and not urllib's function
  files:
    - plugins/module_utils/_cluster/transport.py
    - plugins/module_utils/_cluster/watch.py

- test: shebang
  reason: the SDK's image has python3 and no python
  files: [operator/run]

- test: yamllint:multiple-yaml-documents
  reason: Kubernetes manifests, as kubectl takes them
  files:
    - deploy/operator/operator.yaml
    - deploy/operator/rbac.yaml
    - deploy/policy/policy.yaml
    - examples/moving/store.yaml
    - examples/quickstart.yaml
    - examples/releasing/store.yaml
    - examples/reviewing/role.yaml
    - examples/shared-registry.yaml
