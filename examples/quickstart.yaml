# The smallest store that serves features: Feast's demo project, with its data in files.
#
#   ansible-playbook feastops.k8s.deploy -e featurestore_src=examples/quickstart.yaml
apiVersion: v1
kind: Namespace
metadata:
  name: feast-quickstart
---
apiVersion: feast.dev/v1
kind: FeatureStore
metadata:
  name: quickstart
  namespace: feast-quickstart
spec:
  feastProject: drivers
