---
# For `ansible-operator run`. Start it through operator/run, which adds the watcher and the label selector,
# and gathers the stores that the SDK calls for into few runs of the playbook.
- group: feast.dev
  version: v1
  kind: FeatureStore
  playbook: playbooks/reconcile.yml
  # The SDK's own conditions would replace ours.
  manageStatus: false
  snakeCaseParameters: false
  markUnsafe: true
  # The SDK's watches hold every object of a kind in memory. The watcher asks the server to filter.
  watchDependentResources: false
  watchClusterScopedResources: false
  watchAnnotationsChanges: true
  # For an SDK on its own. With fewer, ansible-runner's rotation trips over the SDK's `latest` link.
  maxRunnerArtifacts: 5
  finalizer:
    name: feast.dev/cleanup
    playbook: playbooks/reconcile.yml
