# The quickstart store, on PostgreSQL and Redis and with backups; docs/backups.md moves it there.
# Put the addresses and passwords of your own Redis and PostgreSQL in the Secret.
apiVersion: v1
kind: Secret
metadata:
  name: quickstart-stores
  namespace: feast-quickstart
stringData:
  redis: |
    connection_string: redis:6379,password=change-me
  sql: |
    path: postgresql+psycopg://feast:change-me@postgres/postgres
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: feast-backups
  namespace: feast-quickstart
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 1Gi
---
apiVersion: feast.dev/v1
kind: FeatureStore
metadata:
  name: quickstart
  namespace: feast-quickstart
spec:
  feastProject: drivers
  services:
    runFeastApplyOnInit: false
    onlineStore:
      persistence:
        store: {type: redis, secretRef: {name: quickstart-stores}}
    registry:
      local:
        persistence:
          store: {type: sql, secretRef: {name: quickstart-stores}}
  extensions:
    backup:
      schedule: 0 3 * * *
      claim: feast-backups
