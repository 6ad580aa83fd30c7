# Features from a monorepo, on the CloudNativePG cluster "pg" and the Redis chart "cache", with their own Secrets.
apiVersion: feast.dev/v1
kind: FeatureStore
metadata: {name: fraud}
spec:
  feastProject: fraud
  feastProjectDir:
    git: {url: "https://git.example.com/ml/monorepo.git", ref: main, featureRepoPath: fraud}
  replicas: 2
  services:
    onlineStore:
      server: {metrics: true, resources: {requests: {cpu: 500m, memory: 1Gi}, limits: {memory: 2Gi}}}
    podDisruptionBudgets: {maxUnavailable: 1}
  extensions:
    python: {requirements: ../requirements.txt, paths: [../libs]}
    connections:
      registry: {type: postgres, secret: pg-app, caSecret: pg-ca}
      offline: {type: postgres, secret: pg-app, caSecret: pg-ca}
      online: {type: redis, secret: cache, host: cache-master, keys: {password: redis-password}}
    release:
      materializeFrom: "2025-01-01"
      checks:
        - {features: ["risk:band"], entities: {card_id: [1001]}}
    jobs:
      - {name: materialize, schedule: "17 * * * *", args: [materialize-incremental]}
