# Autoscaled servers on Redis and PostgreSQL, with definitions from a private git repository.
# Keep the real Secrets in a vaulted file, or let something else create them.
apiVersion: v1
kind: Secret
metadata:
  name: feast-stores
stringData:
  redis: |
    connection_string: redis.data.svc:6379,password=change-me
  postgres: |
    host: postgres.data.svc
    database: warehouse
    user: feast
    password: change-me
  sql: |
    path: postgresql+psycopg://feast:change-me@postgres.data.svc/registry
    cache_ttl_seconds: 60
---
apiVersion: v1
kind: Secret
metadata:
  name: git-token
stringData:
  TOKEN: change-me
---
apiVersion: feast.dev/v1
kind: FeatureStore
metadata:
  name: fraud
  labels:
    team: fraud
spec:
  feastProject: fraud
  feastProjectDir:
    git:
      url: https://deploy:${TOKEN}@git.example.com/ml/features.git
      ref: v1.0
      envFrom:
        - secretRef:
            name: git-token
  services:
    offlineStore:
      persistence:
        store:
          type: postgres
          secretRef:
            name: feast-stores
    onlineStore:
      persistence:
        store:
          type: redis
          secretRef:
            name: feast-stores
      server:
        metrics: true
        resources:
          requests: {cpu: 500m, memory: 1Gi}
          limits: {memory: 2Gi}
    registry:
      local:
        persistence:
          store:
            type: sql
            secretRef:
              name: feast-stores
        server:
          resources:
            requests: {cpu: 100m, memory: 512Mi}
            limits: {memory: 1Gi}
    scaling:
      autoscaling:
        minReplicas: 2
        maxReplicas: 6
    podDisruptionBudgets:
      maxUnavailable: 1
  extensions:
    release:
      materializeFrom: "2025-01-01"
      checks:
        - features: [driver_hourly_stats:conv_rate]
          entities: {driver_id: [1001]}
    restartOnChange: true
    jobs:
      - name: materialize
        schedule: 17 * * * *
        args: [materialize-incremental]
        deadline: 3000
