# The store of docs/releases.md. Put the addresses and passwords of your own Redis and PostgreSQL in the Secret.
apiVersion: v1
kind: Secret
metadata:
  name: drivers-stores
stringData:
  redis: |
    connection_string: redis:6379,password=change-me
  postgres: |
    host: postgres
    database: postgres
    user: feast
    password: change-me
    sslmode: prefer
  sql: |
    path: postgresql+psycopg://feast:change-me@postgres/postgres
---
apiVersion: feast.dev/v1
kind: FeatureStore
metadata:
  name: drivers
spec:
  feastProject: drivers
  services:
    offlineStore:
      persistence:
        store: {type: postgres, secretRef: {name: drivers-stores}}
    onlineStore:
      persistence:
        store: {type: redis, secretRef: {name: drivers-stores}}
    registry:
      local:
        persistence:
          store: {type: sql, secretRef: {name: drivers-stores}}
  extensions:
    release:
      materializeFrom: "2025-01-01"
      checks:
        - features: [driver_hourly_stats:conv_rate]
          entities: {driver_id: [1001]}
      allowDeletion: []
