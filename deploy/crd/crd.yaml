# Written by `make generate`; do not edit.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: featurestores.feast.dev
  labels:
    app.kubernetes.io/part-of: feastops.k8s
spec:
  group: feast.dev
  names:
    kind: FeatureStore
    listKind: FeatureStoreList
    plural: featurestores
    singular: featurestore
    shortNames:
    - feast
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
      scale:
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
        labelSelectorPath: .status.selector
    additionalPrinterColumns:
    - name: Status
      type: string
      jsonPath: .status.phase
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Project
      type: string
      jsonPath: .spec.feastProject
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="FeatureStore")].message
      priority: 1
    schema:
      openAPIV3Schema:
        description: 'A Feast feature store: its registry, its stores and the servers in front of them.'
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: What should run.
            type: object
            properties:
              feastProject:
                description: 'Feast''s project name: letters, digits, `_` and `-`.'
                type: string
              feastProjectDir:
                description: Where the feature repository comes from.
                type: object
                properties:
                  git:
                    description: A git repository, fetched as each pod starts.
                    type: object
                    properties:
                      url:
                        description: What to clone. `${VAR}` is taken from the environment, here and in `ref` and `configs`.
                        type: string
                      ref:
                        description: A branch, tag or commit; the default branch if unset.
                        type: string
                      configs:
                        description: Settings for git, as with `git -c`.
                        type: object
                        additionalProperties:
                          type: string
                      featureRepoPath:
                        description: The feature repository's folder in the clone; `feature_repo` by default.
                        type: string
                      env:
                        description: Environment variables for git.
                        type: array
                        items:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              type: object
                              properties:
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    key:
                                      type: string
                                    name:
                                      type: string
                                    optional:
                                      type: boolean
                                  required:
                                  - key
                                fieldRef:
                                  type: object
                                  properties:
                                    apiVersion:
                                      type: string
                                    fieldPath:
                                      type: string
                                  required:
                                  - fieldPath
                                fileKeyRef:
                                  type: object
                                  properties:
                                    key:
                                      type: string
                                    optional:
                                      type: boolean
                                    path:
                                      type: string
                                    volumeName:
                                      type: string
                                  required:
                                  - key
                                  - path
                                  - volumeName
                                resourceFieldRef:
                                  type: object
                                  properties:
                                    containerName:
                                      type: string
                                    divisor:
                                      anyOf:
                                      - type: integer
                                      - type: string
                                      x-kubernetes-int-or-string: true
                                      pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                    resource:
                                      type: string
                                  required:
                                  - resource
                                secretKeyRef:
                                  type: object
                                  properties:
                                    key:
                                      type: string
                                    name:
                                      type: string
                                    optional:
                                      type: boolean
                                  required:
                                  - key
                          required:
                          - name
                      envFrom:
                        description: Secrets and ConfigMaps for git's environment, such as a token.
                        type: array
                        items:
                          type: object
                          properties:
                            configMapRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                optional:
                                  type: boolean
                            prefix:
                              type: string
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                optional:
                                  type: boolean
                    required:
                    - url
                    x-kubernetes-validations:
                    - rule: '!((has(self.featureRepoPath)) && (self.featureRepoPath.startsWith(''/'')))'
                      message: must be relative to the clone; remove the leading /
                      fieldPath: .featureRepoPath
                  init:
                    description: Feast's demo scaffold. This is the default.
                    type: object
                    properties:
                      minimal:
                        description: Create a project with no example definitions.
                        type: boolean
                      template:
                        description: The template of `feast init`.
                        type: string
                        enum:
                        - local
                        - gcp
                        - aws
                        - snowflake
                        - spark
                        - postgres
                        - hbase
                        - cassandra
                        - hazelcast
                        - couchbase
                        - clickhouse
                        - milvus
                        - ray
                        - ray_rag
                        - pytorch_nlp
                  packaged:
                    description: A folder in the image.
                    type: object
                    properties:
                      featureRepoPath:
                        description: The feature repository's absolute path in the image.
                        type: string
                      image:
                        description: The image that holds it. It becomes the default of every Feast container.
                        type: string
                    required:
                    - featureRepoPath
                    x-kubernetes-validations:
                    - rule: self.featureRepoPath.startsWith('/') && !self.featureRepoPath.matches('/[.]{0,2}(/|$)')
                      message: must be an absolute path below /, with no trailing slash, //, . or ..
                      fieldPath: .featureRepoPath
                x-kubernetes-validations:
                - rule: '[has(self.git), has(self.init), has(self.packaged)].exists_one(it, it)'
                  message: needs exactly one of git, init or packaged
              replicas:
                description: Pods. More than one needs stores that they can share.
                type: integer
                format: int32
                minimum: 1
                default: 1
              services:
                description: The stores, their servers and the pod.
                type: object
                properties:
                  offlineStore:
                    description: Historical features.
                    type: object
                    properties:
                      persistence:
                        description: Where historical features are; files by default.
                        type: object
                        properties:
                          file:
                            description: Files in the pod or on a claim.
                            type: object
                            properties:
                              pvc:
                                description: A volume for the data. Without one, a registry and an online store share a claim
                                  of the default class.
                                type: object
                                properties:
                                  ref:
                                    description: A claim that exists already.
                                    type: object
                                    properties:
                                      name:
                                        description: The name of an object in the store's namespace.
                                        type: string
                                  create:
                                    description: A claim to create. It is never changed, and outlives the store.
                                    type: object
                                    properties:
                                      accessModes:
                                        description: '`ReadWriteOnce` by default.'
                                        type: array
                                        items:
                                          type: string
                                      storageClassName:
                                        description: The cluster's default class if unset.
                                        type: string
                                      resources:
                                        description: 'The size: 20Gi for the offline store and 5Gi for the others by default.'
                                        type: object
                                        properties:
                                          limits:
                                            type: object
                                            additionalProperties:
                                              anyOf:
                                              - type: integer
                                              - type: string
                                              x-kubernetes-int-or-string: true
                                              pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                          requests:
                                            type: object
                                            additionalProperties:
                                              anyOf:
                                              - type: integer
                                              - type: string
                                              x-kubernetes-int-or-string: true
                                              pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                  mountPath:
                                    description: Where every container mounts it.
                                    type: string
                                required:
                                - mountPath
                                x-kubernetes-validations:
                                - rule: '[has(self.ref), has(self.create)].exists_one(it, it)'
                                  message: needs exactly one of ref or create
                                - rule: self.mountPath.startsWith('/') && !self.mountPath.contains(':')
                                  message: must start with / and hold no colon; write a path such as /data/online
                                  fieldPath: .mountPath
                              type:
                                description: The engine that reads the files; `dask` by default.
                                type: string
                                enum:
                                - file
                                - dask
                                - duckdb
                          store:
                            description: A warehouse or database.
                            type: object
                            properties:
                              type:
                                description: Feast's name for the offline store.
                                type: string
                                enum:
                                - snowflake.offline
                                - bigquery
                                - redshift
                                - spark
                                - postgres
                                - trino
                                - athena
                                - mssql
                                - couchbase.offline
                                - clickhouse
                                - ray
                                - oracle
                                - hybrid
                              secretRef:
                                description: The Secret with the store's settings.
                                type: object
                                properties:
                                  name:
                                    description: The name of an object in the store's namespace.
                                    type: string
                              secretKeyName:
                                description: The key that holds them, as a YAML mapping; the `type` by default.
                                type: string
                            required:
                            - type
                            - secretRef
                        x-kubernetes-validations:
                        - rule: '[has(self.file), has(self.store)].exists_one(it, it)'
                          message: needs exactly one of file or store
                      server:
                        description: The offline server, which runs only if this is set.
                        type: object
                        properties:
                          image:
                            description: The container's image.
                            type: string
                          imagePullPolicy:
                            description: '`Always`, `IfNotPresent` or `Never`.'
                            type: string
                          env:
                            description: Environment variables.
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueFrom:
                                  type: object
                                  properties:
                                    configMapKeyRef:
                                      type: object
                                      properties:
                                        key:
                                          type: string
                                        name:
                                          type: string
                                        optional:
                                          type: boolean
                                      required:
                                      - key
                                    fieldRef:
                                      type: object
                                      properties:
                                        apiVersion:
                                          type: string
                                        fieldPath:
                                          type: string
                                      required:
                                      - fieldPath
                                    fileKeyRef:
                                      type: object
                                      properties:
                                        key:
                                          type: string
                                        optional:
                                          type: boolean
                                        path:
                                          type: string
                                        volumeName:
                                          type: string
                                      required:
                                      - key
                                      - path
                                      - volumeName
                                    resourceFieldRef:
                                      type: object
                                      properties:
                                        containerName:
                                          type: string
                                        divisor:
                                          anyOf:
                                          - type: integer
                                          - type: string
                                          x-kubernetes-int-or-string: true
                                          pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                        resource:
                                          type: string
                                      required:
                                      - resource
                                    secretKeyRef:
                                      type: object
                                      properties:
                                        key:
                                          type: string
                                        name:
                                          type: string
                                        optional:
                                          type: boolean
                                      required:
                                      - key
                              required:
                              - name
                          envFrom:
                            description: Secrets and ConfigMaps whose keys become environment variables.
                            type: array
                            items:
                              type: object
                              properties:
                                configMapRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    optional:
                                      type: boolean
                                prefix:
                                  type: string
                                secretRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    optional:
                                      type: boolean
                          resources:
                            description: Requests and limits.
                            type: object
                            properties:
                              claims:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    request:
                                      type: string
                                  required:
                                  - name
                                x-kubernetes-list-type: map
                                x-kubernetes-list-map-keys:
                                - name
                              limits:
                                type: object
                                additionalProperties:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  x-kubernetes-int-or-string: true
                                  pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                              requests:
                                type: object
                                additionalProperties:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  x-kubernetes-int-or-string: true
                                  pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                          nodeSelector:
                            description: Node labels for the whole pod, laid over `services.nodeSelector`.
                            type: object
                            additionalProperties:
                              type: string
                          tls:
                            description: TLS for this server. On OpenShift the default is a certificate from the service CA.
                            type: object
                            properties:
                              secretRef:
                                description: The Secret with the certificate and its key.
                                type: object
                                properties:
                                  name:
                                    description: The name of an object in the store's namespace.
                                    type: string
                              secretKeyNames:
                                description: Other key names in that Secret.
                                type: object
                                properties:
                                  tlsCrt:
                                    description: The key that holds the certificate; `tls.crt` by default.
                                    type: string
                                  tlsKey:
                                    description: The key that holds the private key; `tls.key` by default.
                                    type: string
                              disable:
                                description: Serve plain text, also on OpenShift.
                                type: boolean
                            x-kubernetes-validations:
                            - rule: has(self.secretRef) || ((has(self.disable)) && self.disable)
                              message: 'is required; name the Secret with the certificate, or set disable: true'
                              fieldPath: .secretRef
                          logLevel:
                            description: How much Feast logs.
                            type: string
                            enum:
                            - debug
                            - info
                            - warning
                            - error
                            - critical
                          metrics:
                            description: Serve Prometheus metrics on port 8000. For the online server only.
                            type: boolean
                          volumeMounts:
                            description: Mounts of `services.volumes`.
                            type: array
                            items:
                              type: object
                              properties:
                                mountPath:
                                  type: string
                                mountPropagation:
                                  type: string
                                name:
                                  type: string
                                readOnly:
                                  type: boolean
                                recursiveReadOnly:
                                  type: string
                                subPath:
                                  type: string
                                subPathExpr:
                                  type: string
                              required:
                              - mountPath
                              - name
                          workerConfigs:
                            description: Tuning of the web workers. For the online server only.
                            type: object
                            properties:
                              workers:
                                description: Worker processes; -1 lets Feast choose from the number of CPUs.
                                type: integer
                                format: int32
                                minimum: -1
                              workerConnections:
                                description: Clients that one worker serves at once.
                                type: integer
                                format: int32
                                minimum: 1
                              maxRequests:
                                description: Requests after which a worker is replaced; never by default.
                                type: integer
                                format: int32
                                minimum: 0
                              maxRequestsJitter:
                                description: Random spread on `maxRequests`.
                                type: integer
                                format: int32
                                minimum: 0
                              keepAliveTimeout:
                                description: Seconds that an idle connection stays open.
                                type: integer
                                format: int32
                                minimum: 1
                              registryTTLSeconds:
                                description: Seconds between refreshes of the registry.
                                type: integer
                                format: int32
                                minimum: 0
                  onlineStore:
                    description: The latest features, for serving.
                    type: object
                    properties:
                      persistence:
                        description: Where the latest features are; SQLite by default.
                        type: object
                        properties:
                          file:
                            description: SQLite, in the pod or on a claim.
                            type: object
                            properties:
                              pvc:
                                description: A volume for the data. Without one, a registry and an online store share a claim
                                  of the default class.
                                type: object
                                properties:
                                  ref:
                                    description: A claim that exists already.
                                    type: object
                                    properties:
                                      name:
                                        description: The name of an object in the store's namespace.
                                        type: string
                                  create:
                                    description: A claim to create. It is never changed, and outlives the store.
                                    type: object
                                    properties:
                                      accessModes:
                                        description: '`ReadWriteOnce` by default.'
                                        type: array
                                        items:
                                          type: string
                                      storageClassName:
                                        description: The cluster's default class if unset.
                                        type: string
                                      resources:
                                        description: 'The size: 20Gi for the offline store and 5Gi for the others by default.'
                                        type: object
                                        properties:
                                          limits:
                                            type: object
                                            additionalProperties:
                                              anyOf:
                                              - type: integer
                                              - type: string
                                              x-kubernetes-int-or-string: true
                                              pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                          requests:
                                            type: object
                                            additionalProperties:
                                              anyOf:
                                              - type: integer
                                              - type: string
                                              x-kubernetes-int-or-string: true
                                              pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                  mountPath:
                                    description: Where every container mounts it.
                                    type: string
                                required:
                                - mountPath
                                x-kubernetes-validations:
                                - rule: '[has(self.ref), has(self.create)].exists_one(it, it)'
                                  message: needs exactly one of ref or create
                                - rule: self.mountPath.startsWith('/') && !self.mountPath.contains(':')
                                  message: must start with / and hold no colon; write a path such as /data/online
                                  fieldPath: .mountPath
                              path:
                                description: 'The SQLite file: absolute, or relative to the claim''s mount.'
                                type: string
                            x-kubernetes-validations:
                            - rule: '!has(self.pvc) || !((has(self.path)) && (self.path.startsWith(''/'') || self.path.startsWith(''s3://'')
                                || self.path.startsWith(''gs://'')))'
                              message: must be relative to pvc.mountPath; write a file name such as feast.db, or remove pvc
                              fieldPath: .path
                            - rule: has(self.pvc) || !has(self.path) || ((has(self.path)) && (self.path.startsWith('/')))
                              message: must be a local, absolute path when there is no pvc; write one such as /feast-data/online.db
                              fieldPath: .path
                          store:
                            description: A database.
                            type: object
                            properties:
                              type:
                                description: Feast's name for the online store.
                                type: string
                                enum:
                                - snowflake.online
                                - redis
                                - datastore
                                - dynamodb
                                - bigtable
                                - postgres
                                - cassandra
                                - mysql
                                - hazelcast
                                - singlestore
                                - hbase
                                - elasticsearch
                                - qdrant
                                - couchbase.online
                                - milvus
                                - hybrid
                                - mongodb
                                - aerospike
                                - scylladb
                              secretRef:
                                description: The Secret with the store's settings.
                                type: object
                                properties:
                                  name:
                                    description: The name of an object in the store's namespace.
                                    type: string
                              secretKeyName:
                                description: The key that holds them, as a YAML mapping; the `type` by default.
                                type: string
                            required:
                            - type
                            - secretRef
                        x-kubernetes-validations:
                        - rule: '[has(self.file), has(self.store)].exists_one(it, it)'
                          message: needs exactly one of file or store
                      server:
                        description: The online server, which runs unless the store is disabled.
                        type: object
                        properties:
                          image:
                            description: The container's image.
                            type: string
                          imagePullPolicy:
                            description: '`Always`, `IfNotPresent` or `Never`.'
                            type: string
                          env:
                            description: Environment variables.
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueFrom:
                                  type: object
                                  properties:
                                    configMapKeyRef:
                                      type: object
                                      properties:
                                        key:
                                          type: string
                                        name:
                                          type: string
                                        optional:
                                          type: boolean
                                      required:
                                      - key
                                    fieldRef:
                                      type: object
                                      properties:
                                        apiVersion:
                                          type: string
                                        fieldPath:
                                          type: string
                                      required:
                                      - fieldPath
                                    fileKeyRef:
                                      type: object
                                      properties:
                                        key:
                                          type: string
                                        optional:
                                          type: boolean
                                        path:
                                          type: string
                                        volumeName:
                                          type: string
                                      required:
                                      - key
                                      - path
                                      - volumeName
                                    resourceFieldRef:
                                      type: object
                                      properties:
                                        containerName:
                                          type: string
                                        divisor:
                                          anyOf:
                                          - type: integer
                                          - type: string
                                          x-kubernetes-int-or-string: true
                                          pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                        resource:
                                          type: string
                                      required:
                                      - resource
                                    secretKeyRef:
                                      type: object
                                      properties:
                                        key:
                                          type: string
                                        name:
                                          type: string
                                        optional:
                                          type: boolean
                                      required:
                                      - key
                              required:
                              - name
                          envFrom:
                            description: Secrets and ConfigMaps whose keys become environment variables.
                            type: array
                            items:
                              type: object
                              properties:
                                configMapRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    optional:
                                      type: boolean
                                prefix:
                                  type: string
                                secretRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    optional:
                                      type: boolean
                          resources:
                            description: Requests and limits.
                            type: object
                            properties:
                              claims:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    request:
                                      type: string
                                  required:
                                  - name
                                x-kubernetes-list-type: map
                                x-kubernetes-list-map-keys:
                                - name
                              limits:
                                type: object
                                additionalProperties:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  x-kubernetes-int-or-string: true
                                  pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                              requests:
                                type: object
                                additionalProperties:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  x-kubernetes-int-or-string: true
                                  pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                          nodeSelector:
                            description: Node labels for the whole pod, laid over `services.nodeSelector`.
                            type: object
                            additionalProperties:
                              type: string
                          tls:
                            description: TLS for this server. On OpenShift the default is a certificate from the service CA.
                            type: object
                            properties:
                              secretRef:
                                description: The Secret with the certificate and its key.
                                type: object
                                properties:
                                  name:
                                    description: The name of an object in the store's namespace.
                                    type: string
                              secretKeyNames:
                                description: Other key names in that Secret.
                                type: object
                                properties:
                                  tlsCrt:
                                    description: The key that holds the certificate; `tls.crt` by default.
                                    type: string
                                  tlsKey:
                                    description: The key that holds the private key; `tls.key` by default.
                                    type: string
                              disable:
                                description: Serve plain text, also on OpenShift.
                                type: boolean
                            x-kubernetes-validations:
                            - rule: has(self.secretRef) || ((has(self.disable)) && self.disable)
                              message: 'is required; name the Secret with the certificate, or set disable: true'
                              fieldPath: .secretRef
                          logLevel:
                            description: How much Feast logs.
                            type: string
                            enum:
                            - debug
                            - info
                            - warning
                            - error
                            - critical
                          metrics:
                            description: Serve Prometheus metrics on port 8000. For the online server only.
                            type: boolean
                          volumeMounts:
                            description: Mounts of `services.volumes`.
                            type: array
                            items:
                              type: object
                              properties:
                                mountPath:
                                  type: string
                                mountPropagation:
                                  type: string
                                name:
                                  type: string
                                readOnly:
                                  type: boolean
                                recursiveReadOnly:
                                  type: string
                                subPath:
                                  type: string
                                subPathExpr:
                                  type: string
                              required:
                              - mountPath
                              - name
                          workerConfigs:
                            description: Tuning of the web workers. For the online server only.
                            type: object
                            properties:
                              workers:
                                description: Worker processes; -1 lets Feast choose from the number of CPUs.
                                type: integer
                                format: int32
                                minimum: -1
                              workerConnections:
                                description: Clients that one worker serves at once.
                                type: integer
                                format: int32
                                minimum: 1
                              maxRequests:
                                description: Requests after which a worker is replaced; never by default.
                                type: integer
                                format: int32
                                minimum: 0
                              maxRequestsJitter:
                                description: Random spread on `maxRequests`.
                                type: integer
                                format: int32
                                minimum: 0
                              keepAliveTimeout:
                                description: Seconds that an idle connection stays open.
                                type: integer
                                format: int32
                                minimum: 1
                              registryTTLSeconds:
                                description: Seconds between refreshes of the registry.
                                type: integer
                                format: int32
                                minimum: 0
                      serving:
                        description: Feast's `feature_server` settings.
                        type: object
                        properties:
                          metrics:
                            description: Prometheus metrics, by category.
                            type: object
                            properties:
                              enabled:
                                description: Serve Prometheus metrics on port 8000.
                                type: boolean
                              categories:
                                description: Groups of metrics to turn on or off.
                                type: object
                                additionalProperties:
                                  type: boolean
                            required:
                            - enabled
                          offlinePushBatching:
                            description: Batching of pushes to the offline store.
                            type: object
                            properties:
                              enabled:
                                description: Collect pushed rows before they are written to the offline store.
                                type: boolean
                              batchSize:
                                description: Rows in a batch.
                                type: integer
                                format: int32
                                minimum: 1
                              batchIntervalSeconds:
                                description: Seconds after which a batch is written anyway.
                                type: integer
                                format: int32
                                minimum: 1
                            required:
                            - enabled
                          mcp:
                            description: MCP on the online server.
                            type: object
                            properties:
                              enabled:
                                description: Serve the Model Context Protocol.
                                type: boolean
                              serverName:
                                description: The name that MCP clients see. For the online server only.
                                type: string
                              serverVersion:
                                description: The version that MCP clients see. For the online server only.
                                type: string
                              transport:
                                description: How MCP is carried. For the online server only.
                                type: string
                                enum:
                                - sse
                                - http
                            required:
                            - enabled
                      disabled:
                        description: Run no online server.
                        type: boolean
                  registry:
                    description: Feature definitions.
                    type: object
                    properties:
                      local:
                        description: A registry of this store's own.
                        type: object
                        properties:
                          persistence:
                            description: Where definitions are; a file in the pod by default.
                            type: object
                            properties:
                              file:
                                description: A file in the pod, on a claim or in object storage.
                                type: object
                                properties:
                                  pvc:
                                    description: A volume for the data. Without one, a registry and an online store share
                                      a claim of the default class.
                                    type: object
                                    properties:
                                      ref:
                                        description: A claim that exists already.
                                        type: object
                                        properties:
                                          name:
                                            description: The name of an object in the store's namespace.
                                            type: string
                                      create:
                                        description: A claim to create. It is never changed, and outlives the store.
                                        type: object
                                        properties:
                                          accessModes:
                                            description: '`ReadWriteOnce` by default.'
                                            type: array
                                            items:
                                              type: string
                                          storageClassName:
                                            description: The cluster's default class if unset.
                                            type: string
                                          resources:
                                            description: 'The size: 20Gi for the offline store and 5Gi for the others by default.'
                                            type: object
                                            properties:
                                              limits:
                                                type: object
                                                additionalProperties:
                                                  anyOf:
                                                  - type: integer
                                                  - type: string
                                                  x-kubernetes-int-or-string: true
                                                  pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                              requests:
                                                type: object
                                                additionalProperties:
                                                  anyOf:
                                                  - type: integer
                                                  - type: string
                                                  x-kubernetes-int-or-string: true
                                                  pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                      mountPath:
                                        description: Where every container mounts it.
                                        type: string
                                    required:
                                    - mountPath
                                    x-kubernetes-validations:
                                    - rule: '[has(self.ref), has(self.create)].exists_one(it, it)'
                                      message: needs exactly one of ref or create
                                    - rule: self.mountPath.startsWith('/') && !self.mountPath.contains(':')
                                      message: must start with / and hold no colon; write a path such as /data/online
                                      fieldPath: .mountPath
                                  path:
                                    description: 'The registry''s file: absolute, `s3://` or `gs://`, or relative to the claim''s
                                      mount.'
                                    type: string
                                  s3_additional_kwargs:
                                    description: Further arguments for uploads to S3.
                                    type: object
                                    additionalProperties:
                                      type: string
                                  cache_ttl_seconds:
                                    description: How long the registry is cached.
                                    type: integer
                                    format: int32
                                    minimum: 0
                                  cache_mode:
                                    description: How the cache is refreshed.
                                    type: string
                                    enum:
                                    - none
                                    - sync
                                    - thread
                                x-kubernetes-validations:
                                - rule: '!has(self.pvc) || !((has(self.path)) && (self.path.startsWith(''/'') || self.path.startsWith(''s3://'')
                                    || self.path.startsWith(''gs://'')))'
                                  message: must be relative to pvc.mountPath; write a file name such as feast.db, or remove
                                    pvc
                                  fieldPath: .path
                                - rule: has(self.pvc) || !has(self.path) || ((has(self.path)) && (self.path.startsWith('/')
                                    || self.path.startsWith('s3://') || self.path.startsWith('gs://')))
                                  message: must start with /, s3:// or gs:// when there is no pvc; write one such as /feast-data/registry.db
                                  fieldPath: .path
                                - rule: '!has(self.s3_additional_kwargs) || ((has(self.path)) && (self.path.startsWith(''s3://'')))'
                                  message: needs a path that starts with s3://; set one, or remove this
                                  fieldPath: .s3_additional_kwargs
                              store:
                                description: A database.
                                type: object
                                properties:
                                  type:
                                    description: Feast's name for the registry.
                                    type: string
                                    enum:
                                    - sql
                                    - snowflake.registry
                                  secretRef:
                                    description: The Secret with the store's settings.
                                    type: object
                                    properties:
                                      name:
                                        description: The name of an object in the store's namespace.
                                        type: string
                                  secretKeyName:
                                    description: The key that holds them, as a YAML mapping; the `type` by default.
                                    type: string
                                required:
                                - type
                                - secretRef
                            x-kubernetes-validations:
                            - rule: '[has(self.file), has(self.store)].exists_one(it, it)'
                              message: needs exactly one of file or store
                          server:
                            description: The registry server, which runs only if this is set.
                            type: object
                            properties:
                              image:
                                description: The container's image.
                                type: string
                              imagePullPolicy:
                                description: '`Always`, `IfNotPresent` or `Never`.'
                                type: string
                              env:
                                description: Environment variables.
                                type: array
                                items:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    value:
                                      type: string
                                    valueFrom:
                                      type: object
                                      properties:
                                        configMapKeyRef:
                                          type: object
                                          properties:
                                            key:
                                              type: string
                                            name:
                                              type: string
                                            optional:
                                              type: boolean
                                          required:
                                          - key
                                        fieldRef:
                                          type: object
                                          properties:
                                            apiVersion:
                                              type: string
                                            fieldPath:
                                              type: string
                                          required:
                                          - fieldPath
                                        fileKeyRef:
                                          type: object
                                          properties:
                                            key:
                                              type: string
                                            optional:
                                              type: boolean
                                            path:
                                              type: string
                                            volumeName:
                                              type: string
                                          required:
                                          - key
                                          - path
                                          - volumeName
                                        resourceFieldRef:
                                          type: object
                                          properties:
                                            containerName:
                                              type: string
                                            divisor:
                                              anyOf:
                                              - type: integer
                                              - type: string
                                              x-kubernetes-int-or-string: true
                                              pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                            resource:
                                              type: string
                                          required:
                                          - resource
                                        secretKeyRef:
                                          type: object
                                          properties:
                                            key:
                                              type: string
                                            name:
                                              type: string
                                            optional:
                                              type: boolean
                                          required:
                                          - key
                                  required:
                                  - name
                              envFrom:
                                description: Secrets and ConfigMaps whose keys become environment variables.
                                type: array
                                items:
                                  type: object
                                  properties:
                                    configMapRef:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                        optional:
                                          type: boolean
                                    prefix:
                                      type: string
                                    secretRef:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                        optional:
                                          type: boolean
                              resources:
                                description: Requests and limits.
                                type: object
                                properties:
                                  claims:
                                    type: array
                                    items:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                        request:
                                          type: string
                                      required:
                                      - name
                                    x-kubernetes-list-type: map
                                    x-kubernetes-list-map-keys:
                                    - name
                                  limits:
                                    type: object
                                    additionalProperties:
                                      anyOf:
                                      - type: integer
                                      - type: string
                                      x-kubernetes-int-or-string: true
                                      pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                  requests:
                                    type: object
                                    additionalProperties:
                                      anyOf:
                                      - type: integer
                                      - type: string
                                      x-kubernetes-int-or-string: true
                                      pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                              nodeSelector:
                                description: Node labels for the whole pod, laid over `services.nodeSelector`.
                                type: object
                                additionalProperties:
                                  type: string
                              tls:
                                description: TLS for this server. On OpenShift the default is a certificate from the service
                                  CA.
                                type: object
                                properties:
                                  secretRef:
                                    description: The Secret with the certificate and its key.
                                    type: object
                                    properties:
                                      name:
                                        description: The name of an object in the store's namespace.
                                        type: string
                                  secretKeyNames:
                                    description: Other key names in that Secret.
                                    type: object
                                    properties:
                                      tlsCrt:
                                        description: The key that holds the certificate; `tls.crt` by default.
                                        type: string
                                      tlsKey:
                                        description: The key that holds the private key; `tls.key` by default.
                                        type: string
                                  disable:
                                    description: Serve plain text, also on OpenShift.
                                    type: boolean
                                x-kubernetes-validations:
                                - rule: has(self.secretRef) || ((has(self.disable)) && self.disable)
                                  message: 'is required; name the Secret with the certificate, or set disable: true'
                                  fieldPath: .secretRef
                              logLevel:
                                description: How much Feast logs.
                                type: string
                                enum:
                                - debug
                                - info
                                - warning
                                - error
                                - critical
                              metrics:
                                description: Serve Prometheus metrics on port 8000. For the online server only.
                                type: boolean
                              volumeMounts:
                                description: Mounts of `services.volumes`.
                                type: array
                                items:
                                  type: object
                                  properties:
                                    mountPath:
                                      type: string
                                    mountPropagation:
                                      type: string
                                    name:
                                      type: string
                                    readOnly:
                                      type: boolean
                                    recursiveReadOnly:
                                      type: string
                                    subPath:
                                      type: string
                                    subPathExpr:
                                      type: string
                                  required:
                                  - mountPath
                                  - name
                              workerConfigs:
                                description: Tuning of the web workers. For the online server only.
                                type: object
                                properties:
                                  workers:
                                    description: Worker processes; -1 lets Feast choose from the number of CPUs.
                                    type: integer
                                    format: int32
                                    minimum: -1
                                  workerConnections:
                                    description: Clients that one worker serves at once.
                                    type: integer
                                    format: int32
                                    minimum: 1
                                  maxRequests:
                                    description: Requests after which a worker is replaced; never by default.
                                    type: integer
                                    format: int32
                                    minimum: 0
                                  maxRequestsJitter:
                                    description: Random spread on `maxRequests`.
                                    type: integer
                                    format: int32
                                    minimum: 0
                                  keepAliveTimeout:
                                    description: Seconds that an idle connection stays open.
                                    type: integer
                                    format: int32
                                    minimum: 1
                                  registryTTLSeconds:
                                    description: Seconds between refreshes of the registry.
                                    type: integer
                                    format: int32
                                    minimum: 0
                              grpc:
                                description: Serve gRPC, which Feast's clients use; true by default.
                                type: boolean
                              restAPI:
                                description: Serve the REST API.
                                type: boolean
                              mcp:
                                description: MCP on the REST API.
                                type: object
                                properties:
                                  enabled:
                                    description: Serve the Model Context Protocol.
                                    type: boolean
                                  serverName:
                                    description: The name that MCP clients see. For the online server only.
                                    type: string
                                  serverVersion:
                                    description: The version that MCP clients see. For the online server only.
                                    type: string
                                  transport:
                                    description: How MCP is carried. For the online server only.
                                    type: string
                                    enum:
                                    - sse
                                    - http
                                required:
                                - enabled
                            x-kubernetes-validations:
                            - rule: '!has(self.grpc) || self.grpc || ((has(self.restAPI)) && self.restAPI)'
                              message: 'is false, which leaves the registry no protocol; set restAPI: true, or remove it'
                              fieldPath: .grpc
                            - rule: '!((has(self.mcp) && has(self.mcp.enabled)) && self.mcp.enabled) || ((has(self.restAPI))
                                && self.restAPI)'
                              message: 'is served by the REST API; set restAPI: true'
                              fieldPath: .mcp
                      remote:
                        description: A registry that something else serves.
                        type: object
                        properties:
                          hostname:
                            description: The registry's `host:port`.
                            type: string
                          feastRef:
                            description: Another FeatureStore whose registry to use.
                            type: object
                            properties:
                              name:
                                description: The other FeatureStore. It needs a registry server with gRPC.
                                type: string
                              namespace:
                                description: Its namespace; this store's by default.
                                type: string
                            required:
                            - name
                          tls:
                            description: The certificate to trust.
                            type: object
                            properties:
                              configMapRef:
                                description: The ConfigMap with the registry's CA certificate.
                                type: object
                                properties:
                                  name:
                                    description: The name of an object in the store's namespace.
                                    type: string
                              certName:
                                description: The key that holds it.
                                type: string
                            required:
                            - configMapRef
                            - certName
                        x-kubernetes-validations:
                        - rule: '[has(self.hostname), has(self.feastRef)].exists_one(it, it)'
                          message: needs exactly one of hostname or feastRef
                    x-kubernetes-validations:
                    - rule: '[has(self.local), has(self.remote)].exists_one(it, it)'
                      message: needs exactly one of local or remote
                  ui:
                    description: The web UI, which runs only if this is set.
                    type: object
                    properties:
                      image:
                        description: The container's image.
                        type: string
                      imagePullPolicy:
                        description: '`Always`, `IfNotPresent` or `Never`.'
                        type: string
                      env:
                        description: Environment variables.
                        type: array
                        items:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              type: object
                              properties:
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    key:
                                      type: string
                                    name:
                                      type: string
                                    optional:
                                      type: boolean
                                  required:
                                  - key
                                fieldRef:
                                  type: object
                                  properties:
                                    apiVersion:
                                      type: string
                                    fieldPath:
                                      type: string
                                  required:
                                  - fieldPath
                                fileKeyRef:
                                  type: object
                                  properties:
                                    key:
                                      type: string
                                    optional:
                                      type: boolean
                                    path:
                                      type: string
                                    volumeName:
                                      type: string
                                  required:
                                  - key
                                  - path
                                  - volumeName
                                resourceFieldRef:
                                  type: object
                                  properties:
                                    containerName:
                                      type: string
                                    divisor:
                                      anyOf:
                                      - type: integer
                                      - type: string
                                      x-kubernetes-int-or-string: true
                                      pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                    resource:
                                      type: string
                                  required:
                                  - resource
                                secretKeyRef:
                                  type: object
                                  properties:
                                    key:
                                      type: string
                                    name:
                                      type: string
                                    optional:
                                      type: boolean
                                  required:
                                  - key
                          required:
                          - name
                      envFrom:
                        description: Secrets and ConfigMaps whose keys become environment variables.
                        type: array
                        items:
                          type: object
                          properties:
                            configMapRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                optional:
                                  type: boolean
                            prefix:
                              type: string
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                optional:
                                  type: boolean
                      resources:
                        description: Requests and limits.
                        type: object
                        properties:
                          claims:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                request:
                                  type: string
                              required:
                              - name
                            x-kubernetes-list-type: map
                            x-kubernetes-list-map-keys:
                            - name
                          limits:
                            type: object
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              x-kubernetes-int-or-string: true
                              pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                          requests:
                            type: object
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              x-kubernetes-int-or-string: true
                              pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                      nodeSelector:
                        description: Node labels for the whole pod, laid over `services.nodeSelector`.
                        type: object
                        additionalProperties:
                          type: string
                      tls:
                        description: TLS for this server. On OpenShift the default is a certificate from the service CA.
                        type: object
                        properties:
                          secretRef:
                            description: The Secret with the certificate and its key.
                            type: object
                            properties:
                              name:
                                description: The name of an object in the store's namespace.
                                type: string
                          secretKeyNames:
                            description: Other key names in that Secret.
                            type: object
                            properties:
                              tlsCrt:
                                description: The key that holds the certificate; `tls.crt` by default.
                                type: string
                              tlsKey:
                                description: The key that holds the private key; `tls.key` by default.
                                type: string
                          disable:
                            description: Serve plain text, also on OpenShift.
                            type: boolean
                        x-kubernetes-validations:
                        - rule: has(self.secretRef) || ((has(self.disable)) && self.disable)
                          message: 'is required; name the Secret with the certificate, or set disable: true'
                          fieldPath: .secretRef
                      logLevel:
                        description: How much Feast logs.
                        type: string
                        enum:
                        - debug
                        - info
                        - warning
                        - error
                        - critical
                      metrics:
                        description: Serve Prometheus metrics on port 8000. For the online server only.
                        type: boolean
                      volumeMounts:
                        description: Mounts of `services.volumes`.
                        type: array
                        items:
                          type: object
                          properties:
                            mountPath:
                              type: string
                            mountPropagation:
                              type: string
                            name:
                              type: string
                            readOnly:
                              type: boolean
                            recursiveReadOnly:
                              type: string
                            subPath:
                              type: string
                            subPathExpr:
                              type: string
                          required:
                          - mountPath
                          - name
                      workerConfigs:
                        description: Tuning of the web workers. For the online server only.
                        type: object
                        properties:
                          workers:
                            description: Worker processes; -1 lets Feast choose from the number of CPUs.
                            type: integer
                            format: int32
                            minimum: -1
                          workerConnections:
                            description: Clients that one worker serves at once.
                            type: integer
                            format: int32
                            minimum: 1
                          maxRequests:
                            description: Requests after which a worker is replaced; never by default.
                            type: integer
                            format: int32
                            minimum: 0
                          maxRequestsJitter:
                            description: Random spread on `maxRequests`.
                            type: integer
                            format: int32
                            minimum: 0
                          keepAliveTimeout:
                            description: Seconds that an idle connection stays open.
                            type: integer
                            format: int32
                            minimum: 1
                          registryTTLSeconds:
                            description: Seconds between refreshes of the registry.
                            type: integer
                            format: int32
                            minimum: 0
                  disableInitContainers:
                    description: 'Run no init container: the image brings all that Feast needs.'
                    type: boolean
                  runFeastApplyOnInit:
                    description: Run `feast apply` as each pod starts, as it does with no releases. Either value turns default
                      releases off.
                    type: boolean
                  initImage:
                    description: The image of the init containers, which never take a server's.
                    type: string
                  scaling:
                    description: Autoscaling.
                    type: object
                    properties:
                      autoscaling:
                        description: A HorizontalPodAutoscaler, in place of `replicas`.
                        type: object
                        properties:
                          minReplicas:
                            description: The fewest pods; 1 by default.
                            type: integer
                            format: int32
                            minimum: 1
                          maxReplicas:
                            description: The most pods.
                            type: integer
                            format: int32
                            minimum: 1
                          metrics:
                            description: What to scale on; 80% CPU by default.
                            type: array
                            items:
                              type: object
                              properties:
                                containerResource:
                                  type: object
                                  properties:
                                    container:
                                      type: string
                                    name:
                                      type: string
                                    target:
                                      type: object
                                      properties:
                                        averageUtilization:
                                          type: integer
                                          format: int32
                                        averageValue:
                                          anyOf:
                                          - type: integer
                                          - type: string
                                          x-kubernetes-int-or-string: true
                                          pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                        type:
                                          type: string
                                        value:
                                          anyOf:
                                          - type: integer
                                          - type: string
                                          x-kubernetes-int-or-string: true
                                          pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                      required:
                                      - type
                                  required:
                                  - container
                                  - name
                                  - target
                                external:
                                  type: object
                                  properties:
                                    metric:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                        selector:
                                          type: object
                                          properties:
                                            matchExpressions:
                                              type: array
                                              items:
                                                type: object
                                                properties:
                                                  key:
                                                    type: string
                                                  operator:
                                                    type: string
                                                  values:
                                                    type: array
                                                    items:
                                                      type: string
                                                required:
                                                - key
                                                - operator
                                            matchLabels:
                                              type: object
                                              additionalProperties:
                                                type: string
                                      required:
                                      - name
                                    target:
                                      type: object
                                      properties:
                                        averageUtilization:
                                          type: integer
                                          format: int32
                                        averageValue:
                                          anyOf:
                                          - type: integer
                                          - type: string
                                          x-kubernetes-int-or-string: true
                                          pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                        type:
                                          type: string
                                        value:
                                          anyOf:
                                          - type: integer
                                          - type: string
                                          x-kubernetes-int-or-string: true
                                          pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                      required:
                                      - type
                                  required:
                                  - metric
                                  - target
                                object:
                                  type: object
                                  properties:
                                    describedObject:
                                      type: object
                                      properties:
                                        apiVersion:
                                          type: string
                                        kind:
                                          type: string
                                        name:
                                          type: string
                                      required:
                                      - kind
                                      - name
                                    metric:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                        selector:
                                          type: object
                                          properties:
                                            matchExpressions:
                                              type: array
                                              items:
                                                type: object
                                                properties:
                                                  key:
                                                    type: string
                                                  operator:
                                                    type: string
                                                  values:
                                                    type: array
                                                    items:
                                                      type: string
                                                required:
                                                - key
                                                - operator
                                            matchLabels:
                                              type: object
                                              additionalProperties:
                                                type: string
                                      required:
                                      - name
                                    target:
                                      type: object
                                      properties:
                                        averageUtilization:
                                          type: integer
                                          format: int32
                                        averageValue:
                                          anyOf:
                                          - type: integer
                                          - type: string
                                          x-kubernetes-int-or-string: true
                                          pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                        type:
                                          type: string
                                        value:
                                          anyOf:
                                          - type: integer
                                          - type: string
                                          x-kubernetes-int-or-string: true
                                          pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                      required:
                                      - type
                                  required:
                                  - describedObject
                                  - metric
                                  - target
                                pods:
                                  type: object
                                  properties:
                                    metric:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                        selector:
                                          type: object
                                          properties:
                                            matchExpressions:
                                              type: array
                                              items:
                                                type: object
                                                properties:
                                                  key:
                                                    type: string
                                                  operator:
                                                    type: string
                                                  values:
                                                    type: array
                                                    items:
                                                      type: string
                                                required:
                                                - key
                                                - operator
                                            matchLabels:
                                              type: object
                                              additionalProperties:
                                                type: string
                                      required:
                                      - name
                                    target:
                                      type: object
                                      properties:
                                        averageUtilization:
                                          type: integer
                                          format: int32
                                        averageValue:
                                          anyOf:
                                          - type: integer
                                          - type: string
                                          x-kubernetes-int-or-string: true
                                          pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                        type:
                                          type: string
                                        value:
                                          anyOf:
                                          - type: integer
                                          - type: string
                                          x-kubernetes-int-or-string: true
                                          pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                      required:
                                      - type
                                  required:
                                  - metric
                                  - target
                                resource:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    target:
                                      type: object
                                      properties:
                                        averageUtilization:
                                          type: integer
                                          format: int32
                                        averageValue:
                                          anyOf:
                                          - type: integer
                                          - type: string
                                          x-kubernetes-int-or-string: true
                                          pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                        type:
                                          type: string
                                        value:
                                          anyOf:
                                          - type: integer
                                          - type: string
                                          x-kubernetes-int-or-string: true
                                          pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                      required:
                                      - type
                                  required:
                                  - name
                                  - target
                                type:
                                  type: string
                              required:
                              - type
                          behavior:
                            description: How fast to scale.
                            type: object
                            properties:
                              scaleDown:
                                type: object
                                properties:
                                  policies:
                                    type: array
                                    items:
                                      type: object
                                      properties:
                                        periodSeconds:
                                          type: integer
                                          format: int32
                                        type:
                                          type: string
                                        value:
                                          type: integer
                                          format: int32
                                      required:
                                      - periodSeconds
                                      - type
                                      - value
                                  selectPolicy:
                                    type: string
                                  stabilizationWindowSeconds:
                                    type: integer
                                    format: int32
                                  tolerance:
                                    anyOf:
                                    - type: integer
                                    - type: string
                                    x-kubernetes-int-or-string: true
                                    pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                              scaleUp:
                                type: object
                                properties:
                                  policies:
                                    type: array
                                    items:
                                      type: object
                                      properties:
                                        periodSeconds:
                                          type: integer
                                          format: int32
                                        type:
                                          type: string
                                        value:
                                          type: integer
                                          format: int32
                                      required:
                                      - periodSeconds
                                      - type
                                      - value
                                  selectPolicy:
                                    type: string
                                  stabilizationWindowSeconds:
                                    type: integer
                                    format: int32
                                  tolerance:
                                    anyOf:
                                    - type: integer
                                    - type: string
                                    x-kubernetes-int-or-string: true
                                    pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                        required:
                        - maxReplicas
                  podDisruptionBudgets:
                    description: A PodDisruptionBudget, for a store that is scaled.
                    type: object
                    properties:
                      minAvailable:
                        description: Pods that must stay, as a number or a percentage.
                        anyOf:
                        - type: integer
                        - type: string
                        x-kubernetes-int-or-string: true
                      maxUnavailable:
                        description: Pods that may be evicted at once, as a number or a percentage.
                        anyOf:
                        - type: integer
                        - type: string
                        x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - rule: '[has(self.minAvailable), has(self.maxUnavailable)].exists_one(it, it)'
                      message: needs exactly one of minAvailable or maxUnavailable
                  deploymentStrategy:
                    description: 'How pods are replaced: `RollingUpdate` by default if the store is scaled or released, else
                      `Recreate`.'
                    type: object
                    properties:
                      rollingUpdate:
                        type: object
                        properties:
                          maxSurge:
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                          maxUnavailable:
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                      type:
                        type: string
                  securityContext:
                    description: The pod's security context.
                    type: object
                    properties:
                      appArmorProfile:
                        type: object
                        properties:
                          localhostProfile:
                            type: string
                          type:
                            type: string
                        required:
                        - type
                      fsGroup:
                        type: integer
                        format: int64
                      fsGroupChangePolicy:
                        type: string
                      runAsGroup:
                        type: integer
                        format: int64
                      runAsNonRoot:
                        type: boolean
                      runAsUser:
                        type: integer
                        format: int64
                      seLinuxChangePolicy:
                        type: string
                      seLinuxOptions:
                        type: object
                        properties:
                          level:
                            type: string
                          role:
                            type: string
                          type:
                            type: string
                          user:
                            type: string
                      seccompProfile:
                        type: object
                        properties:
                          localhostProfile:
                            type: string
                          type:
                            type: string
                        required:
                        - type
                      supplementalGroups:
                        type: array
                        items:
                          type: integer
                          format: int64
                      supplementalGroupsPolicy:
                        type: string
                      sysctls:
                        type: array
                        items:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                          required:
                          - name
                          - value
                      windowsOptions:
                        type: object
                        properties:
                          gmsaCredentialSpec:
                            type: string
                          gmsaCredentialSpecName:
                            type: string
                          hostProcess:
                            type: boolean
                          runAsUserName:
                            type: string
                  podAnnotations:
                    description: Annotations on the servers' pods.
                    type: object
                    additionalProperties:
                      type: string
                  volumes:
                    description: Volumes that servers may mount.
                    type: array
                    items:
                      type: object
                      properties:
                        awsElasticBlockStore:
                          type: object
                          properties:
                            fsType:
                              type: string
                            partition:
                              type: integer
                              format: int32
                            readOnly:
                              type: boolean
                            volumeID:
                              type: string
                          required:
                          - volumeID
                        azureDisk:
                          type: object
                          properties:
                            cachingMode:
                              type: string
                            diskName:
                              type: string
                            diskURI:
                              type: string
                            fsType:
                              type: string
                            kind:
                              type: string
                            readOnly:
                              type: boolean
                          required:
                          - diskName
                          - diskURI
                        azureFile:
                          type: object
                          properties:
                            readOnly:
                              type: boolean
                            secretName:
                              type: string
                            shareName:
                              type: string
                          required:
                          - secretName
                          - shareName
                        cephfs:
                          type: object
                          properties:
                            monitors:
                              type: array
                              items:
                                type: string
                            path:
                              type: string
                            readOnly:
                              type: boolean
                            secretFile:
                              type: string
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                            user:
                              type: string
                          required:
                          - monitors
                        cinder:
                          type: object
                          properties:
                            fsType:
                              type: string
                            readOnly:
                              type: boolean
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                            volumeID:
                              type: string
                          required:
                          - volumeID
                        configMap:
                          type: object
                          properties:
                            defaultMode:
                              type: integer
                              format: int32
                            items:
                              type: array
                              items:
                                type: object
                                properties:
                                  key:
                                    type: string
                                  mode:
                                    type: integer
                                    format: int32
                                  path:
                                    type: string
                                required:
                                - key
                                - path
                            name:
                              type: string
                            optional:
                              type: boolean
                        csi:
                          type: object
                          properties:
                            driver:
                              type: string
                            fsType:
                              type: string
                            nodePublishSecretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                            readOnly:
                              type: boolean
                            volumeAttributes:
                              type: object
                              additionalProperties:
                                type: string
                          required:
                          - driver
                        downwardAPI:
                          type: object
                          properties:
                            defaultMode:
                              type: integer
                              format: int32
                            items:
                              type: array
                              items:
                                type: object
                                properties:
                                  fieldRef:
                                    type: object
                                    properties:
                                      apiVersion:
                                        type: string
                                      fieldPath:
                                        type: string
                                    required:
                                    - fieldPath
                                  mode:
                                    type: integer
                                    format: int32
                                  path:
                                    type: string
                                  resourceFieldRef:
                                    type: object
                                    properties:
                                      containerName:
                                        type: string
                                      divisor:
                                        anyOf:
                                        - type: integer
                                        - type: string
                                        x-kubernetes-int-or-string: true
                                        pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                      resource:
                                        type: string
                                    required:
                                    - resource
                                required:
                                - path
                        emptyDir:
                          type: object
                          properties:
                            medium:
                              type: string
                            sizeLimit:
                              anyOf:
                              - type: integer
                              - type: string
                              x-kubernetes-int-or-string: true
                              pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                        ephemeral:
                          type: object
                          properties:
                            volumeClaimTemplate:
                              type: object
                              properties:
                                metadata:
                                  type: object
                                  properties:
                                    annotations:
                                      type: object
                                      additionalProperties:
                                        type: string
                                    creationTimestamp:
                                      type: string
                                    deletionGracePeriodSeconds:
                                      type: integer
                                      format: int64
                                    deletionTimestamp:
                                      type: string
                                    finalizers:
                                      type: array
                                      items:
                                        type: string
                                    generateName:
                                      type: string
                                    generation:
                                      type: integer
                                      format: int64
                                    labels:
                                      type: object
                                      additionalProperties:
                                        type: string
                                    managedFields:
                                      type: array
                                      items:
                                        type: object
                                        properties:
                                          apiVersion:
                                            type: string
                                          fieldsType:
                                            type: string
                                          fieldsV1:
                                            x-kubernetes-preserve-unknown-fields: true
                                          manager:
                                            type: string
                                          operation:
                                            type: string
                                          subresource:
                                            type: string
                                          time:
                                            type: string
                                    name:
                                      type: string
                                    namespace:
                                      type: string
                                    ownerReferences:
                                      type: array
                                      items:
                                        type: object
                                        properties:
                                          apiVersion:
                                            type: string
                                          blockOwnerDeletion:
                                            type: boolean
                                          controller:
                                            type: boolean
                                          kind:
                                            type: string
                                          name:
                                            type: string
                                          uid:
                                            type: string
                                        required:
                                        - apiVersion
                                        - kind
                                        - name
                                        - uid
                                      x-kubernetes-list-type: map
                                      x-kubernetes-list-map-keys:
                                      - uid
                                    resourceVersion:
                                      type: string
                                    selfLink:
                                      type: string
                                    uid:
                                      type: string
                                spec:
                                  type: object
                                  properties:
                                    accessModes:
                                      type: array
                                      items:
                                        type: string
                                    dataSource:
                                      type: object
                                      properties:
                                        apiGroup:
                                          type: string
                                        kind:
                                          type: string
                                        name:
                                          type: string
                                      required:
                                      - kind
                                      - name
                                    dataSourceRef:
                                      type: object
                                      properties:
                                        apiGroup:
                                          type: string
                                        kind:
                                          type: string
                                        name:
                                          type: string
                                        namespace:
                                          type: string
                                      required:
                                      - kind
                                      - name
                                    resources:
                                      type: object
                                      properties:
                                        limits:
                                          type: object
                                          additionalProperties:
                                            anyOf:
                                            - type: integer
                                            - type: string
                                            x-kubernetes-int-or-string: true
                                            pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                        requests:
                                          type: object
                                          additionalProperties:
                                            anyOf:
                                            - type: integer
                                            - type: string
                                            x-kubernetes-int-or-string: true
                                            pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                    selector:
                                      type: object
                                      properties:
                                        matchExpressions:
                                          type: array
                                          items:
                                            type: object
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                type: array
                                                items:
                                                  type: string
                                            required:
                                            - key
                                            - operator
                                        matchLabels:
                                          type: object
                                          additionalProperties:
                                            type: string
                                    storageClassName:
                                      type: string
                                    volumeAttributesClassName:
                                      type: string
                                    volumeMode:
                                      type: string
                                    volumeName:
                                      type: string
                              required:
                              - spec
                        fc:
                          type: object
                          properties:
                            fsType:
                              type: string
                            lun:
                              type: integer
                              format: int32
                            readOnly:
                              type: boolean
                            targetWWNs:
                              type: array
                              items:
                                type: string
                            wwids:
                              type: array
                              items:
                                type: string
                        flexVolume:
                          type: object
                          properties:
                            driver:
                              type: string
                            fsType:
                              type: string
                            options:
                              type: object
                              additionalProperties:
                                type: string
                            readOnly:
                              type: boolean
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                          required:
                          - driver
                        flocker:
                          type: object
                          properties:
                            datasetName:
                              type: string
                            datasetUUID:
                              type: string
                        gcePersistentDisk:
                          type: object
                          properties:
                            fsType:
                              type: string
                            partition:
                              type: integer
                              format: int32
                            pdName:
                              type: string
                            readOnly:
                              type: boolean
                          required:
                          - pdName
                        gitRepo:
                          type: object
                          properties:
                            directory:
                              type: string
                            repository:
                              type: string
                            revision:
                              type: string
                          required:
                          - repository
                        glusterfs:
                          type: object
                          properties:
                            endpoints:
                              type: string
                            path:
                              type: string
                            readOnly:
                              type: boolean
                          required:
                          - endpoints
                          - path
                        hostPath:
                          type: object
                          properties:
                            path:
                              type: string
                            type:
                              type: string
                          required:
                          - path
                        image:
                          type: object
                          properties:
                            pullPolicy:
                              type: string
                            reference:
                              type: string
                        iscsi:
                          type: object
                          properties:
                            chapAuthDiscovery:
                              type: boolean
                            chapAuthSession:
                              type: boolean
                            fsType:
                              type: string
                            initiatorName:
                              type: string
                            iqn:
                              type: string
                            iscsiInterface:
                              type: string
                            lun:
                              type: integer
                              format: int32
                            portals:
                              type: array
                              items:
                                type: string
                            readOnly:
                              type: boolean
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                            targetPortal:
                              type: string
                          required:
                          - iqn
                          - lun
                          - targetPortal
                        name:
                          type: string
                        nfs:
                          type: object
                          properties:
                            path:
                              type: string
                            readOnly:
                              type: boolean
                            server:
                              type: string
                          required:
                          - path
                          - server
                        persistentVolumeClaim:
                          type: object
                          properties:
                            claimName:
                              type: string
                            readOnly:
                              type: boolean
                          required:
                          - claimName
                        photonPersistentDisk:
                          type: object
                          properties:
                            fsType:
                              type: string
                            pdID:
                              type: string
                          required:
                          - pdID
                        portworxVolume:
                          type: object
                          properties:
                            fsType:
                              type: string
                            readOnly:
                              type: boolean
                            volumeID:
                              type: string
                          required:
                          - volumeID
                        projected:
                          type: object
                          properties:
                            defaultMode:
                              type: integer
                              format: int32
                            sources:
                              type: array
                              items:
                                type: object
                                properties:
                                  clusterTrustBundle:
                                    type: object
                                    properties:
                                      labelSelector:
                                        type: object
                                        properties:
                                          matchExpressions:
                                            type: array
                                            items:
                                              type: object
                                              properties:
                                                key:
                                                  type: string
                                                operator:
                                                  type: string
                                                values:
                                                  type: array
                                                  items:
                                                    type: string
                                              required:
                                              - key
                                              - operator
                                          matchLabels:
                                            type: object
                                            additionalProperties:
                                              type: string
                                      name:
                                        type: string
                                      optional:
                                        type: boolean
                                      path:
                                        type: string
                                      signerName:
                                        type: string
                                    required:
                                    - path
                                  configMap:
                                    type: object
                                    properties:
                                      items:
                                        type: array
                                        items:
                                          type: object
                                          properties:
                                            key:
                                              type: string
                                            mode:
                                              type: integer
                                              format: int32
                                            path:
                                              type: string
                                          required:
                                          - key
                                          - path
                                      name:
                                        type: string
                                      optional:
                                        type: boolean
                                  downwardAPI:
                                    type: object
                                    properties:
                                      items:
                                        type: array
                                        items:
                                          type: object
                                          properties:
                                            fieldRef:
                                              type: object
                                              properties:
                                                apiVersion:
                                                  type: string
                                                fieldPath:
                                                  type: string
                                              required:
                                              - fieldPath
                                            mode:
                                              type: integer
                                              format: int32
                                            path:
                                              type: string
                                            resourceFieldRef:
                                              type: object
                                              properties:
                                                containerName:
                                                  type: string
                                                divisor:
                                                  anyOf:
                                                  - type: integer
                                                  - type: string
                                                  x-kubernetes-int-or-string: true
                                                  pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                                resource:
                                                  type: string
                                              required:
                                              - resource
                                          required:
                                          - path
                                  podCertificate:
                                    type: object
                                    properties:
                                      userAnnotations:
                                        type: object
                                        additionalProperties:
                                          type: string
                                      certificateChainPath:
                                        type: string
                                      credentialBundlePath:
                                        type: string
                                      keyPath:
                                        type: string
                                      keyType:
                                        type: string
                                      maxExpirationSeconds:
                                        type: integer
                                        format: int32
                                      signerName:
                                        type: string
                                    required:
                                    - keyType
                                    - signerName
                                  secret:
                                    type: object
                                    properties:
                                      items:
                                        type: array
                                        items:
                                          type: object
                                          properties:
                                            key:
                                              type: string
                                            mode:
                                              type: integer
                                              format: int32
                                            path:
                                              type: string
                                          required:
                                          - key
                                          - path
                                      name:
                                        type: string
                                      optional:
                                        type: boolean
                                  serviceAccountToken:
                                    type: object
                                    properties:
                                      audience:
                                        type: string
                                      expirationSeconds:
                                        type: integer
                                        format: int64
                                      path:
                                        type: string
                                    required:
                                    - path
                        quobyte:
                          type: object
                          properties:
                            group:
                              type: string
                            readOnly:
                              type: boolean
                            registry:
                              type: string
                            tenant:
                              type: string
                            user:
                              type: string
                            volume:
                              type: string
                          required:
                          - registry
                          - volume
                        rbd:
                          type: object
                          properties:
                            fsType:
                              type: string
                            image:
                              type: string
                            keyring:
                              type: string
                            monitors:
                              type: array
                              items:
                                type: string
                            pool:
                              type: string
                            readOnly:
                              type: boolean
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                            user:
                              type: string
                          required:
                          - image
                          - monitors
                        scaleIO:
                          type: object
                          properties:
                            fsType:
                              type: string
                            gateway:
                              type: string
                            protectionDomain:
                              type: string
                            readOnly:
                              type: boolean
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                            sslEnabled:
                              type: boolean
                            storageMode:
                              type: string
                            storagePool:
                              type: string
                            system:
                              type: string
                            volumeName:
                              type: string
                          required:
                          - gateway
                          - secretRef
                          - system
                        secret:
                          type: object
                          properties:
                            defaultMode:
                              type: integer
                              format: int32
                            items:
                              type: array
                              items:
                                type: object
                                properties:
                                  key:
                                    type: string
                                  mode:
                                    type: integer
                                    format: int32
                                  path:
                                    type: string
                                required:
                                - key
                                - path
                            optional:
                              type: boolean
                            secretName:
                              type: string
                        storageos:
                          type: object
                          properties:
                            fsType:
                              type: string
                            readOnly:
                              type: boolean
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                            volumeName:
                              type: string
                            volumeNamespace:
                              type: string
                        vsphereVolume:
                          type: object
                          properties:
                            fsType:
                              type: string
                            storagePolicyID:
                              type: string
                            storagePolicyName:
                              type: string
                            volumePath:
                              type: string
                          required:
                          - volumePath
                      required:
                      - name
                  nodeSelector:
                    description: Node labels for every pod. A server's own selector wins.
                    type: object
                    additionalProperties:
                      type: string
                  tolerations:
                    description: Tolerations for every pod.
                    type: array
                    items:
                      type: object
                      properties:
                        effect:
                          type: string
                        key:
                          type: string
                        operator:
                          type: string
                        tolerationSeconds:
                          type: integer
                          format: int64
                        value:
                          type: string
                  affinity:
                    description: The pod's affinity. A scaled store prefers separate nodes by default; `{}` turns that off.
                    type: object
                    properties:
                      nodeAffinity:
                        type: object
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            type: array
                            items:
                              type: object
                              properties:
                                preference:
                                  type: object
                                  properties:
                                    matchExpressions:
                                      type: array
                                      items:
                                        type: object
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            type: array
                                            items:
                                              type: string
                                        required:
                                        - key
                                        - operator
                                    matchFields:
                                      type: array
                                      items:
                                        type: object
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            type: array
                                            items:
                                              type: string
                                        required:
                                        - key
                                        - operator
                                weight:
                                  type: integer
                                  format: int32
                              required:
                              - preference
                              - weight
                          requiredDuringSchedulingIgnoredDuringExecution:
                            type: object
                            properties:
                              nodeSelectorTerms:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    matchExpressions:
                                      type: array
                                      items:
                                        type: object
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            type: array
                                            items:
                                              type: string
                                        required:
                                        - key
                                        - operator
                                    matchFields:
                                      type: array
                                      items:
                                        type: object
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            type: array
                                            items:
                                              type: string
                                        required:
                                        - key
                                        - operator
                            required:
                            - nodeSelectorTerms
                      podAffinity:
                        type: object
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            type: array
                            items:
                              type: object
                              properties:
                                podAffinityTerm:
                                  type: object
                                  properties:
                                    labelSelector:
                                      type: object
                                      properties:
                                        matchExpressions:
                                          type: array
                                          items:
                                            type: object
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                type: array
                                                items:
                                                  type: string
                                            required:
                                            - key
                                            - operator
                                        matchLabels:
                                          type: object
                                          additionalProperties:
                                            type: string
                                    matchLabelKeys:
                                      type: array
                                      items:
                                        type: string
                                    mismatchLabelKeys:
                                      type: array
                                      items:
                                        type: string
                                    namespaceSelector:
                                      type: object
                                      properties:
                                        matchExpressions:
                                          type: array
                                          items:
                                            type: object
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                type: array
                                                items:
                                                  type: string
                                            required:
                                            - key
                                            - operator
                                        matchLabels:
                                          type: object
                                          additionalProperties:
                                            type: string
                                    namespaces:
                                      type: array
                                      items:
                                        type: string
                                    topologyKey:
                                      type: string
                                  required:
                                  - topologyKey
                                weight:
                                  type: integer
                                  format: int32
                              required:
                              - podAffinityTerm
                              - weight
                          requiredDuringSchedulingIgnoredDuringExecution:
                            type: array
                            items:
                              type: object
                              properties:
                                labelSelector:
                                  type: object
                                  properties:
                                    matchExpressions:
                                      type: array
                                      items:
                                        type: object
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            type: array
                                            items:
                                              type: string
                                        required:
                                        - key
                                        - operator
                                    matchLabels:
                                      type: object
                                      additionalProperties:
                                        type: string
                                matchLabelKeys:
                                  type: array
                                  items:
                                    type: string
                                mismatchLabelKeys:
                                  type: array
                                  items:
                                    type: string
                                namespaceSelector:
                                  type: object
                                  properties:
                                    matchExpressions:
                                      type: array
                                      items:
                                        type: object
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            type: array
                                            items:
                                              type: string
                                        required:
                                        - key
                                        - operator
                                    matchLabels:
                                      type: object
                                      additionalProperties:
                                        type: string
                                namespaces:
                                  type: array
                                  items:
                                    type: string
                                topologyKey:
                                  type: string
                              required:
                              - topologyKey
                      podAntiAffinity:
                        type: object
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            type: array
                            items:
                              type: object
                              properties:
                                podAffinityTerm:
                                  type: object
                                  properties:
                                    labelSelector:
                                      type: object
                                      properties:
                                        matchExpressions:
                                          type: array
                                          items:
                                            type: object
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                type: array
                                                items:
                                                  type: string
                                            required:
                                            - key
                                            - operator
                                        matchLabels:
                                          type: object
                                          additionalProperties:
                                            type: string
                                    matchLabelKeys:
                                      type: array
                                      items:
                                        type: string
                                    mismatchLabelKeys:
                                      type: array
                                      items:
                                        type: string
                                    namespaceSelector:
                                      type: object
                                      properties:
                                        matchExpressions:
                                          type: array
                                          items:
                                            type: object
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                type: array
                                                items:
                                                  type: string
                                            required:
                                            - key
                                            - operator
                                        matchLabels:
                                          type: object
                                          additionalProperties:
                                            type: string
                                    namespaces:
                                      type: array
                                      items:
                                        type: string
                                    topologyKey:
                                      type: string
                                  required:
                                  - topologyKey
                                weight:
                                  type: integer
                                  format: int32
                              required:
                              - podAffinityTerm
                              - weight
                          requiredDuringSchedulingIgnoredDuringExecution:
                            type: array
                            items:
                              type: object
                              properties:
                                labelSelector:
                                  type: object
                                  properties:
                                    matchExpressions:
                                      type: array
                                      items:
                                        type: object
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            type: array
                                            items:
                                              type: string
                                        required:
                                        - key
                                        - operator
                                    matchLabels:
                                      type: object
                                      additionalProperties:
                                        type: string
                                matchLabelKeys:
                                  type: array
                                  items:
                                    type: string
                                mismatchLabelKeys:
                                  type: array
                                  items:
                                    type: string
                                namespaceSelector:
                                  type: object
                                  properties:
                                    matchExpressions:
                                      type: array
                                      items:
                                        type: object
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            type: array
                                            items:
                                              type: string
                                        required:
                                        - key
                                        - operator
                                    matchLabels:
                                      type: object
                                      additionalProperties:
                                        type: string
                                namespaces:
                                  type: array
                                  items:
                                    type: string
                                topologyKey:
                                  type: string
                              required:
                              - topologyKey
                  topologySpreadConstraints:
                    description: How pods are spread. A scaled store prefers separate zones by default; `[]` turns that off.
                    type: array
                    items:
                      type: object
                      properties:
                        labelSelector:
                          type: object
                          properties:
                            matchExpressions:
                              type: array
                              items:
                                type: object
                                properties:
                                  key:
                                    type: string
                                  operator:
                                    type: string
                                  values:
                                    type: array
                                    items:
                                      type: string
                                required:
                                - key
                                - operator
                            matchLabels:
                              type: object
                              additionalProperties:
                                type: string
                        matchLabelKeys:
                          type: array
                          items:
                            type: string
                        maxSkew:
                          type: integer
                          format: int32
                        minDomains:
                          type: integer
                          format: int32
                        nodeAffinityPolicy:
                          type: string
                        nodeTaintsPolicy:
                          type: string
                        topologyKey:
                          type: string
                        whenUnsatisfiable:
                          type: string
                      required:
                      - maxSkew
                      - topologyKey
                      - whenUnsatisfiable
                  resourceClaims:
                    description: Devices that the pod claims.
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          type: string
                        resourceClaimName:
                          type: string
                        resourceClaimTemplateName:
                          type: string
                      required:
                      - name
                    x-kubernetes-list-type: map
                    x-kubernetes-list-map-keys:
                    - name
              authz:
                description: How the servers know who is calling.
                type: object
                properties:
                  kubernetes:
                    description: Callers show a Kubernetes token. This is the default.
                    type: object
                    properties:
                      roles:
                        description: Roles that Feast's permissions name. Missing ones are created, with no rules.
                        type: array
                        items:
                          type: string
                  oidc:
                    description: Callers show a token from an OpenID Connect provider.
                    type: object
                    properties:
                      issuerUrl:
                        description: The provider's address. It wins over `auth_discovery_url` in the Secret.
                        type: string
                      secretRef:
                        description: A Secret with any of `auth_discovery_url`, `client_id`, `client_secret`, `username`,
                          `password`, `audience` and `issuer`.
                        type: object
                        properties:
                          name:
                            description: The name of an object in the store's namespace.
                            type: string
                      secretKeyName:
                        description: One key that holds those settings as a YAML mapping, in place of a key each.
                        type: string
                      tokenEnvVar:
                        description: The environment variable in which clients find their token.
                        type: string
                      verifySSL:
                        description: Check the provider's certificate.
                        type: boolean
                      caCertConfigMap:
                        description: The provider's CA certificate.
                        type: object
                        properties:
                          name:
                            description: The ConfigMap.
                            type: string
                          key:
                            description: The key that holds the certificate; `ca-bundle.crt` by default.
                            type: string
                        required:
                        - name
                      jwksCacheLifespanSeconds:
                        description: How long the provider's keys are cached.
                        type: integer
                        format: int32
                        minimum: 1
                      jwksRequestTimeoutSeconds:
                        description: How long to wait for the provider's keys.
                        type: integer
                        format: int32
                        minimum: 1
                    x-kubernetes-validations:
                    - rule: '!has(self.issuerUrl) || self.issuerUrl.matches(r''^https://[^\t-\r\x1c-\x1f\x85\pZ]+$'')'
                      message: must start with https:// and hold no space; write one such as https://id.example.com/realms/ml
                      fieldPath: .issuerUrl
                  noAuth:
                    description: Anyone who reaches a server may use it. Deploying then needs no cluster-wide right.
                    type: boolean
                x-kubernetes-validations:
                - rule: '[has(self.kubernetes), has(self.oidc), has(self.noAuth)].exists_one(it, it)'
                  message: needs exactly one of kubernetes, oidc or noAuth
              cronJob:
                description: Commands that run on a schedule.
                type: object
                properties:
                  schedule:
                    description: A cron expression. Without one, the CronJob is a suspended template for manual Jobs.
                    type: string
                  timeZone:
                    description: The schedule's time zone, such as `Europe/Paris`.
                    type: string
                  suspend:
                    description: Start no Jobs.
                    type: boolean
                  concurrencyPolicy:
                    description: '`Allow`, `Forbid` or `Replace`.'
                    type: string
                  startingDeadlineSeconds:
                    description: Seconds within which a missed run still starts.
                    type: integer
                    format: int64
                  successfulJobsHistoryLimit:
                    description: Successful Jobs to keep.
                    type: integer
                    format: int32
                  failedJobsHistoryLimit:
                    description: Failed Jobs to keep.
                    type: integer
                    format: int32
                  annotations:
                    description: Annotations on the CronJob.
                    type: object
                    additionalProperties:
                      type: string
                  jobSpec:
                    description: Settings of each Job.
                    type: object
                    properties:
                      podTemplateAnnotations:
                        description: Annotations on the Job's pods.
                        type: object
                        additionalProperties:
                          type: string
                      parallelism:
                        description: Pods that run at once.
                        type: integer
                        format: int32
                      completions:
                        description: Pods that must succeed.
                        type: integer
                        format: int32
                      completionMode:
                        description: '`NonIndexed` or `Indexed`.'
                        type: string
                      activeDeadlineSeconds:
                        description: Seconds after which the Job is stopped.
                        type: integer
                        format: int64
                      backoffLimit:
                        description: Retries before the Job fails.
                        type: integer
                        format: int32
                      backoffLimitPerIndex:
                        description: Retries for each index of an indexed Job.
                        type: integer
                        format: int32
                      maxFailedIndexes:
                        description: Failed indexes after which an indexed Job fails.
                        type: integer
                        format: int32
                      podFailurePolicy:
                        description: Which failures count.
                        type: object
                        properties:
                          rules:
                            type: array
                            items:
                              type: object
                              properties:
                                action:
                                  type: string
                                onExitCodes:
                                  type: object
                                  properties:
                                    containerName:
                                      type: string
                                    operator:
                                      type: string
                                    values:
                                      type: array
                                      items:
                                        type: integer
                                        format: int32
                                  required:
                                  - operator
                                  - values
                                onPodConditions:
                                  type: array
                                  items:
                                    type: object
                                    properties:
                                      status:
                                        type: string
                                      type:
                                        type: string
                                    required:
                                    - status
                                    - type
                              required:
                              - action
                        required:
                        - rules
                      podReplacementPolicy:
                        description: '`TerminatingOrFailed` or `Failed`.'
                        type: string
                      ttlSecondsAfterFinished:
                        description: Seconds that a finished Job is kept.
                        type: integer
                        format: int32
                      suspend:
                        description: Create each Job suspended.
                        type: boolean
                  containerConfigs:
                    description: The kubectl containers that start the commands.
                    type: object
                    properties:
                      image:
                        description: The container's image.
                        type: string
                      imagePullPolicy:
                        description: '`Always`, `IfNotPresent` or `Never`.'
                        type: string
                      env:
                        description: Environment variables.
                        type: array
                        items:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              type: object
                              properties:
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    key:
                                      type: string
                                    name:
                                      type: string
                                    optional:
                                      type: boolean
                                  required:
                                  - key
                                fieldRef:
                                  type: object
                                  properties:
                                    apiVersion:
                                      type: string
                                    fieldPath:
                                      type: string
                                  required:
                                  - fieldPath
                                fileKeyRef:
                                  type: object
                                  properties:
                                    key:
                                      type: string
                                    optional:
                                      type: boolean
                                    path:
                                      type: string
                                    volumeName:
                                      type: string
                                  required:
                                  - key
                                  - path
                                  - volumeName
                                resourceFieldRef:
                                  type: object
                                  properties:
                                    containerName:
                                      type: string
                                    divisor:
                                      anyOf:
                                      - type: integer
                                      - type: string
                                      x-kubernetes-int-or-string: true
                                      pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                    resource:
                                      type: string
                                  required:
                                  - resource
                                secretKeyRef:
                                  type: object
                                  properties:
                                    key:
                                      type: string
                                    name:
                                      type: string
                                    optional:
                                      type: boolean
                                  required:
                                  - key
                          required:
                          - name
                      envFrom:
                        description: Secrets and ConfigMaps whose keys become environment variables.
                        type: array
                        items:
                          type: object
                          properties:
                            configMapRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                optional:
                                  type: boolean
                            prefix:
                              type: string
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                optional:
                                  type: boolean
                      resources:
                        description: Requests and limits.
                        type: object
                        properties:
                          claims:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                request:
                                  type: string
                              required:
                              - name
                            x-kubernetes-list-type: map
                            x-kubernetes-list-map-keys:
                            - name
                          limits:
                            type: object
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              x-kubernetes-int-or-string: true
                              pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                          requests:
                            type: object
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              x-kubernetes-int-or-string: true
                              pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                      nodeSelector:
                        description: Node labels for the whole pod, laid over `services.nodeSelector`.
                        type: object
                        additionalProperties:
                          type: string
                      commands:
                        description: Shell commands, run in turn; by default `feast materialize-incremental`, after `feast
                          apply` if there are no releases.
                        type: array
                        items:
                          type: string
              batchEngine:
                description: The engine that materializes.
                type: object
                properties:
                  configMapRef:
                    description: The ConfigMap with Feast's `batch_engine` settings.
                    type: object
                    properties:
                      name:
                        description: The name of an object in the store's namespace.
                        type: string
                  configMapKey:
                    description: The key that holds them, as a YAML mapping; `config` by default.
                    type: string
              materialization:
                description: Feast's `materialization` settings.
                type: object
                properties:
                  onlineWriteBatchSize:
                    description: Rows in one write to the online store.
                    type: integer
                    format: int32
                    minimum: 1
                  extraConfig:
                    description: Further settings under Feast's own names. `true` and `false` become booleans; the rest stays
                      text.
                    type: object
                    additionalProperties:
                      type: string
                x-kubernetes-validations:
                - rule: '!has(self.extraConfig) || !(''online_write_batch_size'' in self.extraConfig)'
                  message: cannot hold "online_write_batch_size", which has a field of its own in this block; set that field
                  fieldPath: .extraConfig
              openlineage:
                description: Sending and receiving lineage events.
                type: object
                properties:
                  enabled:
                    description: Send lineage events.
                    type: boolean
                  transportType:
                    description: How they are sent.
                    type: string
                    enum:
                    - http
                    - console
                    - file
                    - kafka
                  transportUrl:
                    description: The receiver's address, for `http`.
                    type: string
                  transportEndpoint:
                    description: The path at that address.
                    type: string
                  apiKeySecretRef:
                    description: A Secret whose key `api_key` is shown to the receiver.
                    type: object
                    properties:
                      name:
                        description: The name of an object in the store's namespace.
                        type: string
                  extraConfig:
                    description: Further settings under Feast's own names. `true` and `false` become booleans; the rest stays
                      text.
                    type: object
                    additionalProperties:
                      type: string
                  consumer:
                    description: Receive lineage events in this store.
                    type: object
                    properties:
                      enabled:
                        description: Receive and store lineage events.
                        type: boolean
                      storeType:
                        description: What stores them.
                        type: string
                        enum:
                        - sql
                        default: sql
                      connectionStringSecretRef:
                        description: A Secret whose key `connection_string` names the database; the SQL registry's by default.
                        type: object
                        properties:
                          name:
                            description: The name of an object in the store's namespace.
                            type: string
                      apiKeySecretRef:
                        description: A Secret whose key `api_key` producers must show.
                        type: object
                        properties:
                          name:
                            description: The name of an object in the store's namespace.
                            type: string
                      namespaceMapping:
                        description: Feast projects by OpenLineage namespace.
                        type: object
                        additionalProperties:
                          type: string
                      retentionDays:
                        description: Days that events are kept; 0 for ever.
                        type: integer
                        format: int32
                        minimum: 0
                        default: 30
                      retentionCheckIntervalHours:
                        description: Hours between clean-ups.
                        type: integer
                        format: int32
                        minimum: 1
                        default: 6
                      lineageServer:
                        description: Run the consumer as a Deployment of its own.
                        type: object
                        properties:
                          replicas:
                            description: Its pods.
                            type: integer
                            format: int32
                            minimum: 1
                            default: 1
                          server:
                            description: Its container.
                            type: object
                            properties:
                              image:
                                description: The container's image.
                                type: string
                              imagePullPolicy:
                                description: '`Always`, `IfNotPresent` or `Never`.'
                                type: string
                              env:
                                description: Environment variables.
                                type: array
                                items:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    value:
                                      type: string
                                    valueFrom:
                                      type: object
                                      properties:
                                        configMapKeyRef:
                                          type: object
                                          properties:
                                            key:
                                              type: string
                                            name:
                                              type: string
                                            optional:
                                              type: boolean
                                          required:
                                          - key
                                        fieldRef:
                                          type: object
                                          properties:
                                            apiVersion:
                                              type: string
                                            fieldPath:
                                              type: string
                                          required:
                                          - fieldPath
                                        fileKeyRef:
                                          type: object
                                          properties:
                                            key:
                                              type: string
                                            optional:
                                              type: boolean
                                            path:
                                              type: string
                                            volumeName:
                                              type: string
                                          required:
                                          - key
                                          - path
                                          - volumeName
                                        resourceFieldRef:
                                          type: object
                                          properties:
                                            containerName:
                                              type: string
                                            divisor:
                                              anyOf:
                                              - type: integer
                                              - type: string
                                              x-kubernetes-int-or-string: true
                                              pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                            resource:
                                              type: string
                                          required:
                                          - resource
                                        secretKeyRef:
                                          type: object
                                          properties:
                                            key:
                                              type: string
                                            name:
                                              type: string
                                            optional:
                                              type: boolean
                                          required:
                                          - key
                                  required:
                                  - name
                              envFrom:
                                description: Secrets and ConfigMaps whose keys become environment variables.
                                type: array
                                items:
                                  type: object
                                  properties:
                                    configMapRef:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                        optional:
                                          type: boolean
                                    prefix:
                                      type: string
                                    secretRef:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                        optional:
                                          type: boolean
                              resources:
                                description: Requests and limits.
                                type: object
                                properties:
                                  claims:
                                    type: array
                                    items:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                        request:
                                          type: string
                                      required:
                                      - name
                                    x-kubernetes-list-type: map
                                    x-kubernetes-list-map-keys:
                                    - name
                                  limits:
                                    type: object
                                    additionalProperties:
                                      anyOf:
                                      - type: integer
                                      - type: string
                                      x-kubernetes-int-or-string: true
                                      pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                  requests:
                                    type: object
                                    additionalProperties:
                                      anyOf:
                                      - type: integer
                                      - type: string
                                      x-kubernetes-int-or-string: true
                                      pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                              nodeSelector:
                                description: Node labels for the whole pod, laid over `services.nodeSelector`.
                                type: object
                                additionalProperties:
                                  type: string
                              tls:
                                description: TLS for this server. On OpenShift the default is a certificate from the service
                                  CA.
                                type: object
                                properties:
                                  secretRef:
                                    description: The Secret with the certificate and its key.
                                    type: object
                                    properties:
                                      name:
                                        description: The name of an object in the store's namespace.
                                        type: string
                                  secretKeyNames:
                                    description: Other key names in that Secret.
                                    type: object
                                    properties:
                                      tlsCrt:
                                        description: The key that holds the certificate; `tls.crt` by default.
                                        type: string
                                      tlsKey:
                                        description: The key that holds the private key; `tls.key` by default.
                                        type: string
                                  disable:
                                    description: Serve plain text, also on OpenShift.
                                    type: boolean
                                x-kubernetes-validations:
                                - rule: has(self.secretRef) || ((has(self.disable)) && self.disable)
                                  message: 'is required; name the Secret with the certificate, or set disable: true'
                                  fieldPath: .secretRef
                              logLevel:
                                description: How much Feast logs.
                                type: string
                                enum:
                                - debug
                                - info
                                - warning
                                - error
                                - critical
                              metrics:
                                description: Serve Prometheus metrics on port 8000. For the online server only.
                                type: boolean
                              volumeMounts:
                                description: Mounts of `services.volumes`.
                                type: array
                                items:
                                  type: object
                                  properties:
                                    mountPath:
                                      type: string
                                    mountPropagation:
                                      type: string
                                    name:
                                      type: string
                                    readOnly:
                                      type: boolean
                                    recursiveReadOnly:
                                      type: string
                                    subPath:
                                      type: string
                                    subPathExpr:
                                      type: string
                                  required:
                                  - mountPath
                                  - name
                              workerConfigs:
                                description: Tuning of the web workers. For the online server only.
                                type: object
                                properties:
                                  workers:
                                    description: Worker processes; -1 lets Feast choose from the number of CPUs.
                                    type: integer
                                    format: int32
                                    minimum: -1
                                  workerConnections:
                                    description: Clients that one worker serves at once.
                                    type: integer
                                    format: int32
                                    minimum: 1
                                  maxRequests:
                                    description: Requests after which a worker is replaced; never by default.
                                    type: integer
                                    format: int32
                                    minimum: 0
                                  maxRequestsJitter:
                                    description: Random spread on `maxRequests`.
                                    type: integer
                                    format: int32
                                    minimum: 0
                                  keepAliveTimeout:
                                    description: Seconds that an idle connection stays open.
                                    type: integer
                                    format: int32
                                    minimum: 1
                                  registryTTLSeconds:
                                    description: Seconds between refreshes of the registry.
                                    type: integer
                                    format: int32
                                    minimum: 0
                    required:
                    - enabled
                required:
                - enabled
                x-kubernetes-validations:
                - rule: '!has(self.extraConfig) || !(''enabled'' in self.extraConfig)'
                  message: cannot hold "enabled", which has a field of its own in this block; set that field
                  fieldPath: .extraConfig
                - rule: '!has(self.extraConfig) || !(''transport_type'' in self.extraConfig)'
                  message: cannot hold "transport_type", which has a field of its own in this block; set that field
                  fieldPath: .extraConfig
                - rule: '!has(self.extraConfig) || !(''transport_url'' in self.extraConfig)'
                  message: cannot hold "transport_url", which has a field of its own in this block; set that field
                  fieldPath: .extraConfig
                - rule: '!has(self.extraConfig) || !(''transport_endpoint'' in self.extraConfig)'
                  message: cannot hold "transport_endpoint", which has a field of its own in this block; set that field
                  fieldPath: .extraConfig
                - rule: '!has(self.extraConfig) || !(''api_key'' in self.extraConfig)'
                  message: cannot hold "api_key", which has a field of its own in this block; set that field
                  fieldPath: .extraConfig
                - rule: '!has(self.extraConfig) || !(''consumer'' in self.extraConfig)'
                  message: cannot hold "consumer", which has a field of its own in this block; set that field
                  fieldPath: .extraConfig
              mlflow:
                description: Logging to MLflow. If unset, it is on wherever the cluster has an MLflow.
                type: object
                properties:
                  enabled:
                    description: Log to MLflow. False also stops the search for an MLflow in the cluster.
                    type: boolean
                  trackingUri:
                    description: The tracking server; the cluster's MLflow by default.
                    type: string
                  uiUrl:
                    description: MLflow's address for browsers; the cluster's MLflow by default.
                    type: string
                  trackingAuth:
                    description: '`MLFLOW_TRACKING_AUTH`: `kubernetes-namespaced` by default, unset if empty.'
                    type: string
                  autoLog:
                    description: Log each retrieval of features to the active run.
                    type: boolean
                  autoLogEntityDf:
                    description: Log the entity data frame too.
                    type: boolean
                  entityDfMaxRows:
                    description: The largest entity data frame that is logged.
                    type: integer
                    format: int32
                    minimum: 1
                  logOperations:
                    description: Log applies and materializations.
                    type: boolean
                  opsExperimentSuffix:
                    description: Added to the project's name for the experiment of those logs.
                    type: string
                  extraConfig:
                    description: Further settings under Feast's own names. `true` and `false` become booleans; the rest stays
                      text.
                    type: object
                    additionalProperties:
                      type: string
                required:
                - enabled
                x-kubernetes-validations:
                - rule: '!has(self.extraConfig) || !(''enabled'' in self.extraConfig)'
                  message: cannot hold "enabled", which has a field of its own in this block; set that field
                  fieldPath: .extraConfig
                - rule: '!has(self.extraConfig) || !(''tracking_uri'' in self.extraConfig)'
                  message: cannot hold "tracking_uri", which has a field of its own in this block; set that field
                  fieldPath: .extraConfig
                - rule: '!has(self.extraConfig) || !(''ui_url'' in self.extraConfig)'
                  message: cannot hold "ui_url", which has a field of its own in this block; set that field
                  fieldPath: .extraConfig
                - rule: '!has(self.extraConfig) || !(''tracking_auth'' in self.extraConfig)'
                  message: cannot hold "tracking_auth", which has a field of its own in this block; set that field
                  fieldPath: .extraConfig
                - rule: '!has(self.extraConfig) || !(''auto_log'' in self.extraConfig)'
                  message: cannot hold "auto_log", which has a field of its own in this block; set that field
                  fieldPath: .extraConfig
                - rule: '!has(self.extraConfig) || !(''auto_log_entity_df'' in self.extraConfig)'
                  message: cannot hold "auto_log_entity_df", which has a field of its own in this block; set that field
                  fieldPath: .extraConfig
                - rule: '!has(self.extraConfig) || !(''entity_df_max_rows'' in self.extraConfig)'
                  message: cannot hold "entity_df_max_rows", which has a field of its own in this block; set that field
                  fieldPath: .extraConfig
                - rule: '!has(self.extraConfig) || !(''log_operations'' in self.extraConfig)'
                  message: cannot hold "log_operations", which has a field of its own in this block; set that field
                  fieldPath: .extraConfig
                - rule: '!has(self.extraConfig) || !(''ops_experiment_suffix'' in self.extraConfig)'
                  message: cannot hold "ops_experiment_suffix", which has a field of its own in this block; set that field
                  fieldPath: .extraConfig
              dataQualityMonitoring:
                description: Feast's data quality monitoring.
                type: object
                properties:
                  autoBaseline:
                    description: Compute baselines when definitions are applied.
                    type: boolean
                    default: true
              extensions:
                description: Settings that the Go operator lacks. They need direct mode or our CRD.
                type: object
                properties:
                  image:
                    description: The default image of every Feast container, init containers and Jobs included.
                    type: string
                  imagePullSecrets:
                    description: Registry credentials for every pod.
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          type: string
                      required:
                      - name
                    x-kubernetes-list-type: map
                    x-kubernetes-list-map-keys:
                    - name
                  priorityClassName:
                    description: The priority class of every pod.
                    type: string
                  labels:
                    description: Labels on every child in the namespace, and on every pod.
                    type: object
                    additionalProperties:
                      type: string
                  annotations:
                    description: Annotations on every child in the namespace, and on every pod.
                    type: object
                    additionalProperties:
                      type: string
                  serviceAccount:
                    description: The account that Feast's pods run as.
                    type: object
                    properties:
                      annotations:
                        description: Annotations on the store's account, such as a cloud identity.
                        type: object
                        additionalProperties:
                          type: string
                      name:
                        description: An existing account to run as, in place of the store's. It is never changed.
                        type: string
                    x-kubernetes-validations:
                    - rule: '!has(self.name) || self.name == '''' || !has(self.annotations) || size(self.annotations) == 0'
                      message: cannot go with name, as an existing account is never changed; annotate that account yourself
                      fieldPath: .annotations
                  access:
                    description: Who is served, beside the service accounts of the store's namespace.
                    type: object
                    properties:
                      readers:
                        description: Who gets definitions, and online and offline values.
                        type: array
                        items:
                          type: object
                          properties:
                            kind:
                              description: Left out for a whole namespace.
                              type: string
                              enum:
                              - ServiceAccount
                              - User
                              - Group
                            name:
                              description: The name of the account, user or group.
                              type: string
                            namespace:
                              description: The account's namespace; the store's by default. Alone, it is all its accounts.
                              type: string
                            apiGroup:
                              description: It is ignored, so that a RoleBinding's subjects can be pasted.
                              type: string
                          x-kubernetes-validations:
                          - rule: 'has(self.kind) ? has(self.name) && self.name != '''' : has(self.__namespace__) && self.__namespace__
                              != '''' && !has(self.name)'
                            message: needs kind and name, or else only namespace
                      writers:
                        description: Who may also push, write, materialize and apply.
                        type: array
                        items:
                          type: object
                          properties:
                            kind:
                              description: Left out for a whole namespace.
                              type: string
                              enum:
                              - ServiceAccount
                              - User
                              - Group
                            name:
                              description: The name of the account, user or group.
                              type: string
                            namespace:
                              description: The account's namespace; the store's by default. Alone, it is all its accounts.
                              type: string
                            apiGroup:
                              description: It is ignored, so that a RoleBinding's subjects can be pasted.
                              type: string
                          x-kubernetes-validations:
                          - rule: 'has(self.kind) ? has(self.name) && self.name != '''' : has(self.__namespace__) && self.__namespace__
                              != '''' && !has(self.name)'
                            message: needs kind and name, or else only namespace
                  featureStoreYaml:
                    description: A JSON merge patch on the servers' `feature_store.yaml`. Status shows it with its passwords
                      masked.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  servers:
                    description: Arguments and exposure, for each server.
                    type: object
                    properties:
                      online:
                        description: The online server.
                        type: object
                        properties:
                          extraArgs:
                            description: Arguments to add to the server's command.
                            type: array
                            items:
                              type: string
                          service:
                            description: Settings of its Service.
                            type: object
                            properties:
                              type:
                                description: '`ClusterIP` by default.'
                                type: string
                                enum:
                                - ClusterIP
                                - NodePort
                                - LoadBalancer
                              annotations:
                                description: Annotations on the Service.
                                type: object
                                additionalProperties:
                                  type: string
                          ingress:
                            description: An Ingress to it.
                            type: object
                            properties:
                              host:
                                description: The host name.
                                type: string
                              className:
                                description: The ingress class; the cluster's default if unset.
                                type: string
                              tlsSecretName:
                                description: The Secret with the host's certificate. Without it, plain HTTP is served.
                                type: string
                              annotations:
                                description: Annotations for the ingress controller.
                                type: object
                                additionalProperties:
                                  type: string
                            required:
                            - host
                          route:
                            description: An OpenShift Route to it.
                            type: object
                            properties:
                              host:
                                description: The host name; OpenShift chooses one if unset.
                                type: string
                          httpRoute:
                            description: A Gateway API HTTPRoute to it.
                            type: object
                            properties:
                              parentRefs:
                                description: The Gateways to attach to.
                                type: array
                                items:
                                  type: object
                                  properties:
                                    name:
                                      description: The Gateway.
                                      type: string
                                    namespace:
                                      description: Its namespace; the store's by default.
                                      type: string
                                    sectionName:
                                      description: One of its listeners.
                                      type: string
                                    port:
                                      description: The port of its listeners.
                                      type: integer
                                      format: int32
                                      minimum: 1
                                    group:
                                      description: The parent's API group, if it is no Gateway.
                                      type: string
                                    kind:
                                      description: The parent's kind, if it is no Gateway.
                                      type: string
                                  required:
                                  - name
                              hostnames:
                                description: The host names; the listener's by default.
                                type: array
                                items:
                                  type: string
                            required:
                            - parentRefs
                            x-kubernetes-validations:
                            - rule: size(self.parentRefs) > 0
                              message: is empty; name a Gateway
                              fieldPath: .parentRefs
                      offline:
                        description: The offline server.
                        type: object
                        properties:
                          extraArgs:
                            description: Arguments to add to the server's command.
                            type: array
                            items:
                              type: string
                          service:
                            description: Settings of its Service.
                            type: object
                            properties:
                              type:
                                description: '`ClusterIP` by default.'
                                type: string
                                enum:
                                - ClusterIP
                                - NodePort
                                - LoadBalancer
                              annotations:
                                description: Annotations on the Service.
                                type: object
                                additionalProperties:
                                  type: string
                          ingress:
                            description: An Ingress to it.
                            type: object
                            properties:
                              host:
                                description: The host name.
                                type: string
                              className:
                                description: The ingress class; the cluster's default if unset.
                                type: string
                              tlsSecretName:
                                description: The Secret with the host's certificate. Without it, plain HTTP is served.
                                type: string
                              annotations:
                                description: Annotations for the ingress controller.
                                type: object
                                additionalProperties:
                                  type: string
                            required:
                            - host
                          route:
                            description: An OpenShift Route to it.
                            type: object
                            properties:
                              host:
                                description: The host name; OpenShift chooses one if unset.
                                type: string
                          httpRoute:
                            description: A Gateway API HTTPRoute to it.
                            type: object
                            properties:
                              parentRefs:
                                description: The Gateways to attach to.
                                type: array
                                items:
                                  type: object
                                  properties:
                                    name:
                                      description: The Gateway.
                                      type: string
                                    namespace:
                                      description: Its namespace; the store's by default.
                                      type: string
                                    sectionName:
                                      description: One of its listeners.
                                      type: string
                                    port:
                                      description: The port of its listeners.
                                      type: integer
                                      format: int32
                                      minimum: 1
                                    group:
                                      description: The parent's API group, if it is no Gateway.
                                      type: string
                                    kind:
                                      description: The parent's kind, if it is no Gateway.
                                      type: string
                                  required:
                                  - name
                              hostnames:
                                description: The host names; the listener's by default.
                                type: array
                                items:
                                  type: string
                            required:
                            - parentRefs
                            x-kubernetes-validations:
                            - rule: size(self.parentRefs) > 0
                              message: is empty; name a Gateway
                              fieldPath: .parentRefs
                      registry:
                        description: The registry's gRPC server.
                        type: object
                        properties:
                          extraArgs:
                            description: Arguments to add to the server's command.
                            type: array
                            items:
                              type: string
                          service:
                            description: Settings of its Service.
                            type: object
                            properties:
                              type:
                                description: '`ClusterIP` by default.'
                                type: string
                                enum:
                                - ClusterIP
                                - NodePort
                                - LoadBalancer
                              annotations:
                                description: Annotations on the Service.
                                type: object
                                additionalProperties:
                                  type: string
                          ingress:
                            description: An Ingress to it.
                            type: object
                            properties:
                              host:
                                description: The host name.
                                type: string
                              className:
                                description: The ingress class; the cluster's default if unset.
                                type: string
                              tlsSecretName:
                                description: The Secret with the host's certificate. Without it, plain HTTP is served.
                                type: string
                              annotations:
                                description: Annotations for the ingress controller.
                                type: object
                                additionalProperties:
                                  type: string
                            required:
                            - host
                          route:
                            description: An OpenShift Route to it.
                            type: object
                            properties:
                              host:
                                description: The host name; OpenShift chooses one if unset.
                                type: string
                          httpRoute:
                            description: A Gateway API HTTPRoute to it.
                            type: object
                            properties:
                              parentRefs:
                                description: The Gateways to attach to.
                                type: array
                                items:
                                  type: object
                                  properties:
                                    name:
                                      description: The Gateway.
                                      type: string
                                    namespace:
                                      description: Its namespace; the store's by default.
                                      type: string
                                    sectionName:
                                      description: One of its listeners.
                                      type: string
                                    port:
                                      description: The port of its listeners.
                                      type: integer
                                      format: int32
                                      minimum: 1
                                    group:
                                      description: The parent's API group, if it is no Gateway.
                                      type: string
                                    kind:
                                      description: The parent's kind, if it is no Gateway.
                                      type: string
                                  required:
                                  - name
                              hostnames:
                                description: The host names; the listener's by default.
                                type: array
                                items:
                                  type: string
                            required:
                            - parentRefs
                            x-kubernetes-validations:
                            - rule: size(self.parentRefs) > 0
                              message: is empty; name a Gateway
                              fieldPath: .parentRefs
                      registryRest:
                        description: The registry's REST API. It shares the registry's container.
                        type: object
                        properties:
                          extraArgs:
                            description: Arguments to add to the server's command.
                            type: array
                            items:
                              type: string
                          service:
                            description: Settings of its Service.
                            type: object
                            properties:
                              type:
                                description: '`ClusterIP` by default.'
                                type: string
                                enum:
                                - ClusterIP
                                - NodePort
                                - LoadBalancer
                              annotations:
                                description: Annotations on the Service.
                                type: object
                                additionalProperties:
                                  type: string
                          ingress:
                            description: An Ingress to it.
                            type: object
                            properties:
                              host:
                                description: The host name.
                                type: string
                              className:
                                description: The ingress class; the cluster's default if unset.
                                type: string
                              tlsSecretName:
                                description: The Secret with the host's certificate. Without it, plain HTTP is served.
                                type: string
                              annotations:
                                description: Annotations for the ingress controller.
                                type: object
                                additionalProperties:
                                  type: string
                            required:
                            - host
                          route:
                            description: An OpenShift Route to it.
                            type: object
                            properties:
                              host:
                                description: The host name; OpenShift chooses one if unset.
                                type: string
                          httpRoute:
                            description: A Gateway API HTTPRoute to it.
                            type: object
                            properties:
                              parentRefs:
                                description: The Gateways to attach to.
                                type: array
                                items:
                                  type: object
                                  properties:
                                    name:
                                      description: The Gateway.
                                      type: string
                                    namespace:
                                      description: Its namespace; the store's by default.
                                      type: string
                                    sectionName:
                                      description: One of its listeners.
                                      type: string
                                    port:
                                      description: The port of its listeners.
                                      type: integer
                                      format: int32
                                      minimum: 1
                                    group:
                                      description: The parent's API group, if it is no Gateway.
                                      type: string
                                    kind:
                                      description: The parent's kind, if it is no Gateway.
                                      type: string
                                  required:
                                  - name
                              hostnames:
                                description: The host names; the listener's by default.
                                type: array
                                items:
                                  type: string
                            required:
                            - parentRefs
                            x-kubernetes-validations:
                            - rule: size(self.parentRefs) > 0
                              message: is empty; name a Gateway
                              fieldPath: .parentRefs
                      ui:
                        description: The web UI.
                        type: object
                        properties:
                          extraArgs:
                            description: Arguments to add to the server's command.
                            type: array
                            items:
                              type: string
                          service:
                            description: Settings of its Service.
                            type: object
                            properties:
                              type:
                                description: '`ClusterIP` by default.'
                                type: string
                                enum:
                                - ClusterIP
                                - NodePort
                                - LoadBalancer
                              annotations:
                                description: Annotations on the Service.
                                type: object
                                additionalProperties:
                                  type: string
                          ingress:
                            description: An Ingress to it.
                            type: object
                            properties:
                              host:
                                description: The host name.
                                type: string
                              className:
                                description: The ingress class; the cluster's default if unset.
                                type: string
                              tlsSecretName:
                                description: The Secret with the host's certificate. Without it, plain HTTP is served.
                                type: string
                              annotations:
                                description: Annotations for the ingress controller.
                                type: object
                                additionalProperties:
                                  type: string
                            required:
                            - host
                          route:
                            description: An OpenShift Route to it.
                            type: object
                            properties:
                              host:
                                description: The host name; OpenShift chooses one if unset.
                                type: string
                          httpRoute:
                            description: A Gateway API HTTPRoute to it.
                            type: object
                            properties:
                              parentRefs:
                                description: The Gateways to attach to.
                                type: array
                                items:
                                  type: object
                                  properties:
                                    name:
                                      description: The Gateway.
                                      type: string
                                    namespace:
                                      description: Its namespace; the store's by default.
                                      type: string
                                    sectionName:
                                      description: One of its listeners.
                                      type: string
                                    port:
                                      description: The port of its listeners.
                                      type: integer
                                      format: int32
                                      minimum: 1
                                    group:
                                      description: The parent's API group, if it is no Gateway.
                                      type: string
                                    kind:
                                      description: The parent's kind, if it is no Gateway.
                                      type: string
                                  required:
                                  - name
                              hostnames:
                                description: The host names; the listener's by default.
                                type: array
                                items:
                                  type: string
                            required:
                            - parentRefs
                            x-kubernetes-validations:
                            - rule: size(self.parentRefs) > 0
                              message: is empty; name a Gateway
                              fieldPath: .parentRefs
                  ipv6:
                    description: Listen on IPv6, for a cluster whose pods have no IPv4 address.
                    type: boolean
                  networkPolicy:
                    description: Limits who may reach the servers.
                    type: object
                    properties:
                      from:
                        description: Who may reach the servers, beside the store's own pods and Jobs.
                        type: array
                        items:
                          type: object
                          properties:
                            ipBlock:
                              type: object
                              properties:
                                cidr:
                                  type: string
                                except:
                                  type: array
                                  items:
                                    type: string
                              required:
                              - cidr
                            namespaceSelector:
                              type: object
                              properties:
                                matchExpressions:
                                  type: array
                                  items:
                                    type: object
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        type: array
                                        items:
                                          type: string
                                    required:
                                    - key
                                    - operator
                                matchLabels:
                                  type: object
                                  additionalProperties:
                                    type: string
                            podSelector:
                              type: object
                              properties:
                                matchExpressions:
                                  type: array
                                  items:
                                    type: object
                                    properties:
                                      key:
                                        type: string
                                      operator:
                                        type: string
                                      values:
                                        type: array
                                        items:
                                          type: string
                                    required:
                                    - key
                                    - operator
                                matchLabels:
                                  type: object
                                  additionalProperties:
                                    type: string
                  serviceMonitor:
                    description: Settings of the ServiceMonitor. It is skipped without that API.
                    type: object
                    properties:
                      labels:
                        description: Labels by which Prometheus selects it.
                        type: object
                        additionalProperties:
                          type: string
                      interval:
                        description: The time between scrapes, such as `30s`.
                        type: string
                  alerts:
                    description: Alerts for Prometheus, as a PrometheusRule. It is skipped without that API.
                    type: object
                    properties:
                      labels:
                        description: Labels by which Prometheus selects the PrometheusRule.
                        type: object
                        additionalProperties:
                          type: string
                      alertLabels:
                        description: Labels on every alert, by which Alertmanager routes it.
                        type: object
                        additionalProperties:
                          type: string
                      disabled:
                        description: A list of the alerts to leave out.
                        type: array
                        items:
                          type: string
                          enum:
                          - FeastStoreDown
                          - FeastMetricsMissing
                          - FeastRequestsFailing
                          - FeastRequestsSlow
                          - FeastOnlineStoreSlow
                          - FeastViewStale
                          - FeastProbeFailing
                          - FeastReleaseFailed
                          - FeastJobFailed
                          - FeastBackupFailed
                          - FeastJobOverdue
                          - FeastRolloutStuck
                          - FeastPodRestarting
                          - FeastOutOfMemory
                          - FeastAutoscalerAtMaximum
                          - FeastClaimNearlyFull
                      errorPercent:
                        description: The share of requests that may fail, below 100; 5 by default.
                        type: integer
                        format: int32
                        minimum: 0
                        maximum: 99
                      latencyMilliseconds:
                        description: The time within which 99% of reads should be answered, below 10000; 500 by default.
                        type: integer
                        format: int32
                        minimum: 5
                        maximum: 9999
                      maxViewAgeSeconds:
                        description: Alert on a view that was last materialized longer ago. It needs metrics.
                        type: integer
                        format: int32
                        minimum: 60
                      maxAgeSecondsByView:
                        description: Limits for single views, by name, in place of `maxViewAgeSeconds`. Each is at least 60.
                        type: object
                        additionalProperties:
                          type: integer
                          format: int32
                      runbookUrl:
                        description: A page of runbooks. Each alert links to it, with its own name as the anchor.
                        type: string
                  dashboard:
                    description: A dashboard for Grafana, as a ConfigMap.
                    type: object
                    properties:
                      labels:
                        description: 'Labels by which Grafana finds it, laid over `grafana_dashboard: "1"`.'
                        type: object
                        additionalProperties:
                          type: string
                      annotations:
                        description: Annotations, such as the one that names its folder.
                        type: object
                        additionalProperties:
                          type: string
                  probe:
                    description: A CronJob that asks the store's Services for features, as a client would.
                    type: object
                    properties:
                      schedule:
                        description: A cron expression.
                        type: string
                      timeZone:
                        description: The schedule's time zone, such as `Europe/Paris`.
                        type: string
                      checks:
                        description: Requests that must give values; those of `release` by default.
                        type: array
                        items:
                          type: object
                          properties:
                            features:
                              description: The features to ask for, each as `view:feature`.
                              type: array
                              items:
                                type: string
                            featureService:
                              description: A feature service to ask for, in place of `features`.
                              type: string
                            entities:
                              description: A list of values for each join key and request field.
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            allowNull:
                              description: Ask only for an answer, and let its values be null.
                              type: boolean
                          required:
                          - entities
                          x-kubernetes-validations:
                          - rule: '[has(self.features), has(self.featureService)].exists_one(it, it)'
                            message: needs exactly one of features or featureService
                      resources:
                        description: Requests and limits of its pod; the online server's by default.
                        type: object
                        properties:
                          claims:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                request:
                                  type: string
                              required:
                              - name
                            x-kubernetes-list-type: map
                            x-kubernetes-list-map-keys:
                            - name
                          limits:
                            type: object
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              x-kubernetes-int-or-string: true
                              pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                          requests:
                            type: object
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              x-kubernetes-int-or-string: true
                              pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                    required:
                    - schedule
                  jobs:
                    description: Scheduled Feast commands in pods of their own, in place of `cronJob`.
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          description: Its CronJob is called `feast-<store>-<name>`.
                          type: string
                        schedule:
                          description: A cron expression.
                          type: string
                        timeZone:
                          description: The schedule's time zone, such as `Europe/Paris`.
                          type: string
                        args:
                          description: What follows `feast`. With no end, `materialize-incremental` runs up to the present.
                          type: array
                          items:
                            type: string
                        resources:
                          description: Requests and limits of its pod.
                          type: object
                          properties:
                            claims:
                              type: array
                              items:
                                type: object
                                properties:
                                  name:
                                    type: string
                                  request:
                                    type: string
                                required:
                                - name
                              x-kubernetes-list-type: map
                              x-kubernetes-list-map-keys:
                              - name
                            limits:
                              type: object
                              additionalProperties:
                                anyOf:
                                - type: integer
                                - type: string
                                x-kubernetes-int-or-string: true
                                pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                            requests:
                              type: object
                              additionalProperties:
                                anyOf:
                                - type: integer
                                - type: string
                                x-kubernetes-int-or-string: true
                                pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                        deadline:
                          description: Seconds after which a run is stopped; 12 hours by default.
                          type: integer
                          format: int64
                          minimum: 1
                      required:
                      - name
                      - schedule
                      - args
                      x-kubernetes-validations:
                      - rule: '!has(self.args) || size(self.args) > 0'
                        message: is empty; write a command such as [apply]
                        fieldPath: .args
                  jobPods:
                    description: Settings for the pods of `jobs`, of releases, of backups and of `featurestore_job`.
                    type: object
                    properties:
                      labels:
                        description: Labels that are added to those of the servers' pod, or replace them.
                        type: object
                        additionalProperties:
                          type: string
                      annotations:
                        description: Annotations, likewise, such as one that turns a sidecar off.
                        type: object
                        additionalProperties:
                          type: string
                  release:
                    description: Settings of releases. A store that can have releases has them by default; with this block,
                      it must.
                    type: object
                    properties:
                      materializeFrom:
                        description: Fill new and changed views from this date or time on, before the checks.
                        type: string
                      checks:
                        description: Requests that must give values before any pod is replaced.
                        type: array
                        items:
                          type: object
                          properties:
                            features:
                              description: The features to ask for, each as `view:feature`.
                              type: array
                              items:
                                type: string
                            featureService:
                              description: A feature service to ask for, in place of `features`.
                              type: string
                            entities:
                              description: A list of values for each join key and request field.
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            allowNull:
                              description: Ask only for an answer, and let its values be null.
                              type: boolean
                          required:
                          - entities
                          x-kubernetes-validations:
                          - rule: '[has(self.features), has(self.featureService)].exists_one(it, it)'
                            message: needs exactly one of features or featureService
                      allowDeletion:
                        description: 'What a release may delete: views, services, push sources, permissions, and columns as
                          `view:column`.'
                        type: array
                        items:
                          type: string
                      allowRebuild:
                        description: The views whose online rows a release may replace, pushed ones too.
                        type: array
                        items:
                          type: string
                      pollInterval:
                        description: How often the operator looks at a branch; `5m` by default.
                        type: string
                      resources:
                        description: Requests and limits of a release's Jobs; the online server's by default.
                        type: object
                        properties:
                          claims:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                request:
                                  type: string
                              required:
                              - name
                            x-kubernetes-list-type: map
                            x-kubernetes-list-map-keys:
                            - name
                          limits:
                            type: object
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              x-kubernetes-int-or-string: true
                              pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                          requests:
                            type: object
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              x-kubernetes-int-or-string: true
                              pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                      deadline:
                        description: Seconds after which a release's Job is stopped; 3600 by default.
                        type: integer
                        format: int64
                        minimum: 1
                  materialize:
                    description: Settings of all of the store's materializing.
                    type: object
                    properties:
                      lookback:
                        description: How far before the newest row that it has loaded an incremental run starts, so that it
                          finds late rows. Such as `30m`, `2d` or `0s`; `1h` by default.
                        type: string
                  python:
                    description: What the feature repository imports, beside what the image has.
                    type: object
                    properties:
                      requirements:
                        description: 'Packages to add to the image''s: a file, from the folder of the features, or a list
                          of requirements.'
                        x-kubernetes-preserve-unknown-fields: true
                      envFrom:
                        description: Variables with the settings of the package index. Only the installer gets them.
                        type: array
                        items:
                          type: object
                          properties:
                            configMapRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                optional:
                                  type: boolean
                            prefix:
                              type: string
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                optional:
                                  type: boolean
                      paths:
                        description: Folders to import from, relative to the feature repository. A folder on the controller
                          takes them along.
                        type: array
                        items:
                          type: string
                  connections:
                    description: Databases, by the Secrets that their operators and charts write. Each takes the place of
                      a `persistence`.
                    type: object
                    properties:
                      registry:
                        description: A SQL registry, in PostgreSQL or MySQL.
                        type: object
                        properties:
                          type:
                            description: '`mysql` is also for MariaDB, and `redis` for Valkey.'
                            type: string
                            enum:
                            - postgres
                            - mysql
                            - redis
                          secret:
                            description: The Secret with the password, and with each part that is not written here.
                            type: string
                          host:
                            description: The server's name or address.
                            type: string
                          port:
                            description: The server's port; the type's usual one if the Secret has none.
                            type: integer
                            format: int32
                            minimum: 1
                          database:
                            description: The database's name. For Redis it is a number, and 0 by default.
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                          user:
                            description: The user to log in as. Redis needs none.
                            type: string
                          keys:
                            description: The Secret's keys, where they are not the usual ones.
                            type: object
                            properties:
                              host:
                                description: '`host` by default.'
                                type: string
                              port:
                                description: '`port` by default.'
                                type: string
                              database:
                                description: '`dbname` or `database` by default.'
                                type: string
                              user:
                                description: '`user` or `username` by default.'
                                type: string
                              password:
                                description: '`password` by default, or the key that Bitnami''s chart writes for that user.'
                                type: string
                          caSecret:
                            description: A Secret whose `ca.crt` the server is verified with. No other key is mounted.
                            type: string
                          settings:
                            description: Further keys of Feast's for this store, such as `db_schema`, and the driver's keys
                              that start with `ssl`.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                        - type
                        x-kubernetes-validations:
                        - rule: self.type == 'redis' || (has(self.secret) && self.secret != '')
                          message: is required, but for a Redis with no password; name the Secret that has the password
                          fieldPath: .secret
                      offline:
                        description: An offline store in PostgreSQL.
                        type: object
                        properties:
                          type:
                            description: '`mysql` is also for MariaDB, and `redis` for Valkey.'
                            type: string
                            enum:
                            - postgres
                            - mysql
                            - redis
                          secret:
                            description: The Secret with the password, and with each part that is not written here.
                            type: string
                          host:
                            description: The server's name or address.
                            type: string
                          port:
                            description: The server's port; the type's usual one if the Secret has none.
                            type: integer
                            format: int32
                            minimum: 1
                          database:
                            description: The database's name. For Redis it is a number, and 0 by default.
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                          user:
                            description: The user to log in as. Redis needs none.
                            type: string
                          keys:
                            description: The Secret's keys, where they are not the usual ones.
                            type: object
                            properties:
                              host:
                                description: '`host` by default.'
                                type: string
                              port:
                                description: '`port` by default.'
                                type: string
                              database:
                                description: '`dbname` or `database` by default.'
                                type: string
                              user:
                                description: '`user` or `username` by default.'
                                type: string
                              password:
                                description: '`password` by default, or the key that Bitnami''s chart writes for that user.'
                                type: string
                          caSecret:
                            description: A Secret whose `ca.crt` the server is verified with. No other key is mounted.
                            type: string
                          settings:
                            description: Further keys of Feast's for this store, such as `db_schema`, and the driver's keys
                              that start with `ssl`.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                        - type
                        x-kubernetes-validations:
                        - rule: self.type == 'redis' || (has(self.secret) && self.secret != '')
                          message: is required, but for a Redis with no password; name the Secret that has the password
                          fieldPath: .secret
                      online:
                        description: An online store in Redis, PostgreSQL or MySQL.
                        type: object
                        properties:
                          type:
                            description: '`mysql` is also for MariaDB, and `redis` for Valkey.'
                            type: string
                            enum:
                            - postgres
                            - mysql
                            - redis
                          secret:
                            description: The Secret with the password, and with each part that is not written here.
                            type: string
                          host:
                            description: The server's name or address.
                            type: string
                          port:
                            description: The server's port; the type's usual one if the Secret has none.
                            type: integer
                            format: int32
                            minimum: 1
                          database:
                            description: The database's name. For Redis it is a number, and 0 by default.
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                          user:
                            description: The user to log in as. Redis needs none.
                            type: string
                          keys:
                            description: The Secret's keys, where they are not the usual ones.
                            type: object
                            properties:
                              host:
                                description: '`host` by default.'
                                type: string
                              port:
                                description: '`port` by default.'
                                type: string
                              database:
                                description: '`dbname` or `database` by default.'
                                type: string
                              user:
                                description: '`user` or `username` by default.'
                                type: string
                              password:
                                description: '`password` by default, or the key that Bitnami''s chart writes for that user.'
                                type: string
                          caSecret:
                            description: A Secret whose `ca.crt` the server is verified with. No other key is mounted.
                            type: string
                          settings:
                            description: Further keys of Feast's for this store, such as `db_schema`, and the driver's keys
                              that start with `ssl`.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                        - type
                        x-kubernetes-validations:
                        - rule: self.type == 'redis' || (has(self.secret) && self.secret != '')
                          message: is required, but for a Redis with no password; name the Secret that has the password
                          fieldPath: .secret
                    x-kubernetes-validations:
                    - rule: '!has(self.registry) || !(self.registry.type in [''redis''] && has(self.registry.type))'
                      message: is redis, in which Feast keeps no registry; use postgres or mysql
                      fieldPath: .registry.type
                    - rule: '!has(self.offline) || !(self.offline.type in [''redis'', ''mysql''] && has(self.offline.type))'
                      message: must be postgres, as Feast has no offline store in Redis or MySQL
                      fieldPath: .offline.type
                    - rule: '!has(self.online) || !(self.online.type in [''mysql''] && has(self.online.caSecret))'
                      message: cannot work, as Feast's online store in MySQL has no settings for TLS; remove it, or use another
                        type
                      fieldPath: .online.caSecret
                  backup:
                    description: Where backups of the registry are kept, and when they are taken.
                    type: object
                    properties:
                      schedule:
                        description: A cron expression. Without it, backups are taken only when asked for.
                        type: string
                      timeZone:
                        description: The schedule's time zone, such as `Europe/Paris`.
                        type: string
                      keep:
                        description: How many backups are kept; 14 by default.
                        type: integer
                        format: int32
                        minimum: 1
                      claim:
                        description: An existing claim to keep them on.
                        type: string
                      url:
                        description: Or a place in S3, as `s3://bucket/path`, which is reached with the servers' credentials.
                        type: string
                      s3_additional_kwargs:
                        description: Further arguments for uploads, such as a KMS key. In the registry's own bucket, its own
                          by default.
                        type: object
                        additionalProperties:
                          type: string
                      resources:
                        description: Requests and limits of a backup's Jobs; the online server's by default.
                        type: object
                        properties:
                          claims:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                request:
                                  type: string
                              required:
                              - name
                            x-kubernetes-list-type: map
                            x-kubernetes-list-map-keys:
                            - name
                          limits:
                            type: object
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              x-kubernetes-int-or-string: true
                              pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                          requests:
                            type: object
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              x-kubernetes-int-or-string: true
                              pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                    x-kubernetes-validations:
                    - rule: '[has(self.claim), has(self.url)].exists_one(it, it)'
                      message: needs exactly one of claim or url
                    - rule: '!has(self.s3_additional_kwargs) || has(self.url)'
                      message: only goes with url; remove it
                      fieldPath: .s3_additional_kwargs
                  restartOnChange:
                    description: Also roll the pods when a Secret or ConfigMap behind `env`, `envFrom`, TLS or a volume changes.
                    type: boolean
                  launcher:
                    description: Start the servers through the launcher, which checks tokens and drains them; true by default.
                      Commands always start through it.
                    type: boolean
                  podPatch:
                    description: A strategic merge patch on the servers' pod template.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
            required:
            - feastProject
            x-kubernetes-validations:
            - rule: self.feastProject.matches('^[A-Za-z0-9][A-Za-z0-9_-]*$')
              message: must be ASCII letters, digits, _ and -, starting with a letter or digit; write one such as my_project
              fieldPath: .feastProject
            - rule: self.replicas <= 1 || !(has(self.services) && has(self.services.scaling) && has(self.services.scaling.autoscaling))
              message: cannot be above 1 beside services.scaling.autoscaling; remove one, and use minReplicas for a floor
              fieldPath: .replicas
            - rule: (self.replicas <= 1 && !(has(self.services) && has(self.services.scaling) && has(self.services.scaling.autoscaling)))
                || (has(self.services) && has(self.services.onlineStore) && has(self.services.onlineStore.persistence) &&
                has(self.services.onlineStore.persistence.store)) || (has(self.extensions) && has(self.extensions.connections)
                && has(self.extensions.connections.online))
              message: several pods cannot share a local file, so with replicas above 1 or autoscaling it needs a database;
                set persistence.store, or extensions.connections.online
              fieldPath: .services.onlineStore
            - rule: (self.replicas <= 1 && !(has(self.services) && has(self.services.scaling) && has(self.services.scaling.autoscaling)))
                || !(has(self.services) && has(self.services.offlineStore)) || (has(self.extensions) && has(self.extensions.connections)
                && has(self.extensions.connections.offline)) || (has(self.services) && has(self.services.offlineStore) &&
                has(self.services.offlineStore.persistence) && has(self.services.offlineStore.persistence.store))
              message: several pods cannot share a local file, so with replicas above 1 or autoscaling it needs a database;
                set persistence.store, or extensions.connections.offline
              fieldPath: .services.offlineStore
            - rule: (self.replicas <= 1 && !(has(self.services) && has(self.services.scaling) && has(self.services.scaling.autoscaling)))
                || (has(self.services) && has(self.services.registry) && has(self.services.registry.remote)) || (has(self.extensions)
                && has(self.extensions.connections) && has(self.extensions.connections.registry)) || (has(self.services) &&
                has(self.services.registry) && has(self.services.registry.local) && has(self.services.registry.local.persistence)
                && has(self.services.registry.local.persistence.store)) || ((has(self.services) && has(self.services.registry)
                && has(self.services.registry.local) && has(self.services.registry.local.persistence) && has(self.services.registry.local.persistence.file)
                && has(self.services.registry.local.persistence.file.path)) && (self.services.registry.local.persistence.file.path.startsWith('s3://')
                || self.services.registry.local.persistence.file.path.startsWith('gs://')))
              message: several pods cannot share a local file, so with replicas above 1 or autoscaling it must be shared;
                set remote, local.persistence.store, or a file path in s3:// or gs://, or else extensions.connections.registry
              fieldPath: .services.registry
            - rule: '!(has(self.extensions) && has(self.extensions.connections) && has(self.extensions.connections.registry))
                || !(has(self.services) && has(self.services.registry) && has(self.services.registry.local) && has(self.services.registry.local.persistence))'
              message: cannot stand beside services.registry.local.persistence, as both say where that data is; remove one
                of them
              fieldPath: .extensions.connections.registry
            - rule: '!(has(self.extensions) && has(self.extensions.connections) && has(self.extensions.connections.registry))
                || !(has(self.services) && has(self.services.registry) && has(self.services.registry.remote))'
              message: cannot stand beside services.registry.remote, as both say where that data is; remove one of them
              fieldPath: .extensions.connections.registry
            - rule: '!(has(self.extensions) && has(self.extensions.connections) && has(self.extensions.connections.offline))
                || !(has(self.services) && has(self.services.offlineStore) && has(self.services.offlineStore.persistence))'
              message: cannot stand beside services.offlineStore.persistence, as both say where that data is; remove one of
                them
              fieldPath: .extensions.connections.offline
            - rule: '!(has(self.extensions) && has(self.extensions.connections) && has(self.extensions.connections.online))
                || !(has(self.services) && has(self.services.onlineStore) && has(self.services.onlineStore.persistence))'
              message: cannot stand beside services.onlineStore.persistence, as both say where that data is; remove one of
                them
              fieldPath: .extensions.connections.online
          status:
            description: What runs, as the operator last saw it.
            type: object
            properties:
              applied:
                description: The spec with its defaults, as it was last deployed in full.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              clientConfigMap:
                description: The ConfigMap with the `feature_store.yaml` for clients.
                type: string
              cronJob:
                description: The store's CronJob.
                type: string
              feastVersion:
                description: The version of Feast in the servers' image; the default's until its tag or a pod tells.
                type: string
              selector:
                description: The label selector of the servers' pods.
                type: string
              serviceHostnames:
                description: Each server's `host:port` inside the cluster.
                type: object
                additionalProperties:
                  type: string
              externalAddresses:
                description: Each exposed server's address outside the cluster.
                type: object
                additionalProperties:
                  type: string
              pendingUpgrade:
                description: The fields of the held pods that an upgrade would change.
                type: array
                items:
                  type: string
              phase:
                description: '`Ready`, `Pending` or `Failed`.'
                type: string
              observedGeneration:
                description: The generation that this status describes.
                type: integer
                format: int64
              conditions:
                description: One for each component, `FeatureStore` for the whole, and `Stalled` while a rollout cannot finish
                  by itself.
                type: array
                items:
                  type: object
                  properties:
                    type:
                      description: A component, `FeatureStore` for the whole, or `Stalled`.
                      type: string
                    status:
                      description: Whether it holds.
                      type: string
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                    reason:
                      description: The cause, in one word.
                      type: string
                    message:
                      description: The cause, and what to do about it.
                      type: string
                    lastTransitionTime:
                      description: When `status` last changed.
                      type: string
                      format: date-time
                    observedGeneration:
                      description: The generation that it describes.
                      type: integer
                      format: int64
                  required:
                  - type
                  - status
              replicas:
                description: Pods that are ready.
                type: integer
                format: int32
              scalingStatus:
                description: Set if the store is scaled.
                type: object
                properties:
                  currentReplicas:
                    description: Pods that are ready.
                    type: integer
                    format: int32
                  desiredReplicas:
                    description: Pods that should run.
                    type: integer
                    format: int32
              wanted:
                description: The spec that the last run was given.
                type: object
                properties:
                  generation:
                    description: Its number, which grows with each edit of the spec.
                    type: integer
                    format: int64
                  specDigest:
                    description: A digest of the spec as it was written, if that is valid.
                    type: string
              deployed:
                description: The spec whose objects were last all written. `applied` shows it.
                type: object
                properties:
                  generation:
                    description: Its number, which grows with each edit of the spec.
                    type: integer
                    format: int64
                  specDigest:
                    description: A digest of the spec as it was written, if that is valid.
                    type: string
                  deploymentDigest:
                    description: A digest of the servers' Deployment, which that object carries too.
                    type: string
              lastReady:
                description: The last spec that a run saw rolled out and ready.
                type: object
                properties:
                  generation:
                    description: Its number, which grows with each edit of the spec.
                    type: integer
                    format: int64
                  specDigest:
                    description: A digest of the spec as it was written, if that is valid.
                    type: string
                  spec:
                    description: That spec with its defaults. It is left out while `applied` is the same.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
              release:
                description: Set if the store has releases.
                type: object
                properties:
                  revision:
                    description: 'The revision that was last tried: a digest of repository, image and configuration.'
                    type: string
                  commit:
                    description: Its commit, if the repository is in git.
                    type: string
                  phase:
                    description: '`Releasing`, `Released` or `Failed`.'
                    type: string
                  step:
                    description: 'While it lasts: `disarm`, `apply`, `roll`, `delete` or `undo`.'
                    type: string
                  message:
                    description: What it is doing, or why it has failed and what serves instead.
                    type: string
                  history:
                    description: The last ten releases that have ended, with the newest first.
                    type: array
                    items:
                      type: object
                      properties:
                        revision:
                          description: Its revision.
                          type: string
                        commit:
                          description: Its commit, if the repository is in git.
                          type: string
                        image:
                          description: The image of the online server, or else of the first server.
                          type: string
                        feastVersion:
                          description: The version of Feast in that image, if a Job got as far as telling it.
                          type: string
                        time:
                          description: When it ended.
                          type: string
                          format: date-time
                        outcome:
                          description: '`Released`, `Failed`, or `Abandoned` if the spec had moved on.'
                          type: string
              backup:
                description: Set once a backup has been taken, or has failed.
                type: object
                properties:
                  last:
                    description: The name of the last good backup.
                    type: string
                  lastTime:
                    description: When that was taken.
                    type: string
                    format: date-time
                  failure:
                    description: Why the last backup that failed did so. It stays after a good one.
                    type: string
                  failureTime:
                    description: When that was.
                    type: string
                    format: date-time
  - name: v1alpha1
    served: true
    storage: false
    subresources:
      status: {}
    deprecated: true
    deprecationWarning: feast.dev/v1alpha1 is deprecated; change apiVersion to feast.dev/v1
    additionalPrinterColumns:
    - name: Status
      type: string
      jsonPath: .status.phase
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Project
      type: string
      jsonPath: .spec.feastProject
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="FeatureStore")].message
      priority: 1
    schema:
      openAPIV3Schema:
        description: 'A Feast feature store: its registry, its stores and the servers in front of them.'
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: What should run.
            type: object
            properties:
              feastProject:
                description: 'Feast''s project name: letters, digits, `_` and `-`.'
                type: string
              feastProjectDir:
                description: Where the feature repository comes from.
                type: object
                properties:
                  git:
                    description: A git repository, fetched as each pod starts.
                    type: object
                    properties:
                      url:
                        description: What to clone. `${VAR}` is taken from the environment, here and in `ref` and `configs`.
                        type: string
                      ref:
                        description: A branch, tag or commit; the default branch if unset.
                        type: string
                      configs:
                        description: Settings for git, as with `git -c`.
                        type: object
                        additionalProperties:
                          type: string
                      featureRepoPath:
                        description: The feature repository's folder in the clone; `feature_repo` by default.
                        type: string
                      env:
                        description: Environment variables for git.
                        type: array
                        items:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              type: object
                              properties:
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    key:
                                      type: string
                                    name:
                                      type: string
                                    optional:
                                      type: boolean
                                  required:
                                  - key
                                fieldRef:
                                  type: object
                                  properties:
                                    apiVersion:
                                      type: string
                                    fieldPath:
                                      type: string
                                  required:
                                  - fieldPath
                                fileKeyRef:
                                  type: object
                                  properties:
                                    key:
                                      type: string
                                    optional:
                                      type: boolean
                                    path:
                                      type: string
                                    volumeName:
                                      type: string
                                  required:
                                  - key
                                  - path
                                  - volumeName
                                resourceFieldRef:
                                  type: object
                                  properties:
                                    containerName:
                                      type: string
                                    divisor:
                                      anyOf:
                                      - type: integer
                                      - type: string
                                      x-kubernetes-int-or-string: true
                                      pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                    resource:
                                      type: string
                                  required:
                                  - resource
                                secretKeyRef:
                                  type: object
                                  properties:
                                    key:
                                      type: string
                                    name:
                                      type: string
                                    optional:
                                      type: boolean
                                  required:
                                  - key
                          required:
                          - name
                      envFrom:
                        description: Secrets and ConfigMaps for git's environment, such as a token.
                        type: array
                        items:
                          type: object
                          properties:
                            configMapRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                optional:
                                  type: boolean
                            prefix:
                              type: string
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                optional:
                                  type: boolean
                    required:
                    - url
                    x-kubernetes-validations:
                    - rule: '!((has(self.featureRepoPath)) && (self.featureRepoPath.startsWith(''/'')))'
                      message: must be relative to the clone; remove the leading /
                      fieldPath: .featureRepoPath
                  init:
                    description: Feast's demo scaffold. This is the default.
                    type: object
                    properties:
                      minimal:
                        description: Create a project with no example definitions.
                        type: boolean
                      template:
                        description: The template of `feast init`.
                        type: string
                        enum:
                        - local
                        - gcp
                        - aws
                        - snowflake
                        - spark
                        - postgres
                        - hbase
                        - cassandra
                        - hazelcast
                        - couchbase
                        - clickhouse
                        - milvus
                        - ray
                        - ray_rag
                        - pytorch_nlp
                  packaged:
                    description: A folder in the image.
                    type: object
                    properties:
                      featureRepoPath:
                        description: The feature repository's absolute path in the image.
                        type: string
                      image:
                        description: The image that holds it. It becomes the default of every Feast container.
                        type: string
                    required:
                    - featureRepoPath
                    x-kubernetes-validations:
                    - rule: self.featureRepoPath.startsWith('/') && !self.featureRepoPath.matches('/[.]{0,2}(/|$)')
                      message: must be an absolute path below /, with no trailing slash, //, . or ..
                      fieldPath: .featureRepoPath
                x-kubernetes-validations:
                - rule: '[has(self.git), has(self.init), has(self.packaged)].exists_one(it, it)'
                  message: needs exactly one of git, init or packaged
              services:
                description: The stores, their servers and the pod.
                type: object
                properties:
                  offlineStore:
                    description: Historical features.
                    type: object
                    properties:
                      persistence:
                        description: Where historical features are; files by default.
                        type: object
                        properties:
                          file:
                            description: Files in the pod or on a claim.
                            type: object
                            properties:
                              pvc:
                                description: A volume for the data. Without one, a registry and an online store share a claim
                                  of the default class.
                                type: object
                                properties:
                                  ref:
                                    description: A claim that exists already.
                                    type: object
                                    properties:
                                      name:
                                        description: The name of an object in the store's namespace.
                                        type: string
                                  create:
                                    description: A claim to create. It is never changed, and outlives the store.
                                    type: object
                                    properties:
                                      accessModes:
                                        description: '`ReadWriteOnce` by default.'
                                        type: array
                                        items:
                                          type: string
                                      storageClassName:
                                        description: The cluster's default class if unset.
                                        type: string
                                      resources:
                                        description: 'The size: 20Gi for the offline store and 5Gi for the others by default.'
                                        type: object
                                        properties:
                                          limits:
                                            type: object
                                            additionalProperties:
                                              anyOf:
                                              - type: integer
                                              - type: string
                                              x-kubernetes-int-or-string: true
                                              pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                          requests:
                                            type: object
                                            additionalProperties:
                                              anyOf:
                                              - type: integer
                                              - type: string
                                              x-kubernetes-int-or-string: true
                                              pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                  mountPath:
                                    description: Where every container mounts it.
                                    type: string
                                required:
                                - mountPath
                                x-kubernetes-validations:
                                - rule: '[has(self.ref), has(self.create)].exists_one(it, it)'
                                  message: needs exactly one of ref or create
                                - rule: self.mountPath.startsWith('/') && !self.mountPath.contains(':')
                                  message: must start with / and hold no colon; write a path such as /data/online
                                  fieldPath: .mountPath
                              type:
                                description: The engine that reads the files; `dask` by default.
                                type: string
                                enum:
                                - file
                                - dask
                                - duckdb
                          store:
                            description: A warehouse or database.
                            type: object
                            properties:
                              type:
                                description: Feast's name for the offline store.
                                type: string
                                enum:
                                - snowflake.offline
                                - bigquery
                                - redshift
                                - spark
                                - postgres
                                - trino
                                - athena
                                - mssql
                                - couchbase.offline
                                - clickhouse
                                - ray
                                - hybrid
                              secretRef:
                                description: The Secret with the store's settings.
                                type: object
                                properties:
                                  name:
                                    description: The name of an object in the store's namespace.
                                    type: string
                              secretKeyName:
                                description: The key that holds them, as a YAML mapping; the `type` by default.
                                type: string
                            required:
                            - type
                            - secretRef
                        x-kubernetes-validations:
                        - rule: '[has(self.file), has(self.store)].exists_one(it, it)'
                          message: needs exactly one of file or store
                      server:
                        description: The offline server, which runs only if this is set.
                        type: object
                        properties:
                          image:
                            description: The container's image.
                            type: string
                          imagePullPolicy:
                            description: '`Always`, `IfNotPresent` or `Never`.'
                            type: string
                          env:
                            description: Environment variables.
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueFrom:
                                  type: object
                                  properties:
                                    configMapKeyRef:
                                      type: object
                                      properties:
                                        key:
                                          type: string
                                        name:
                                          type: string
                                        optional:
                                          type: boolean
                                      required:
                                      - key
                                    fieldRef:
                                      type: object
                                      properties:
                                        apiVersion:
                                          type: string
                                        fieldPath:
                                          type: string
                                      required:
                                      - fieldPath
                                    fileKeyRef:
                                      type: object
                                      properties:
                                        key:
                                          type: string
                                        optional:
                                          type: boolean
                                        path:
                                          type: string
                                        volumeName:
                                          type: string
                                      required:
                                      - key
                                      - path
                                      - volumeName
                                    resourceFieldRef:
                                      type: object
                                      properties:
                                        containerName:
                                          type: string
                                        divisor:
                                          anyOf:
                                          - type: integer
                                          - type: string
                                          x-kubernetes-int-or-string: true
                                          pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                        resource:
                                          type: string
                                      required:
                                      - resource
                                    secretKeyRef:
                                      type: object
                                      properties:
                                        key:
                                          type: string
                                        name:
                                          type: string
                                        optional:
                                          type: boolean
                                      required:
                                      - key
                              required:
                              - name
                          envFrom:
                            description: Secrets and ConfigMaps whose keys become environment variables.
                            type: array
                            items:
                              type: object
                              properties:
                                configMapRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    optional:
                                      type: boolean
                                prefix:
                                  type: string
                                secretRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    optional:
                                      type: boolean
                          resources:
                            description: Requests and limits.
                            type: object
                            properties:
                              claims:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    request:
                                      type: string
                                  required:
                                  - name
                                x-kubernetes-list-type: map
                                x-kubernetes-list-map-keys:
                                - name
                              limits:
                                type: object
                                additionalProperties:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  x-kubernetes-int-or-string: true
                                  pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                              requests:
                                type: object
                                additionalProperties:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  x-kubernetes-int-or-string: true
                                  pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                          nodeSelector:
                            description: Node labels for the whole pod, laid over `services.nodeSelector`.
                            type: object
                            additionalProperties:
                              type: string
                          tls:
                            description: TLS for this server. On OpenShift the default is a certificate from the service CA.
                            type: object
                            properties:
                              secretRef:
                                description: The Secret with the certificate and its key.
                                type: object
                                properties:
                                  name:
                                    description: The name of an object in the store's namespace.
                                    type: string
                              secretKeyNames:
                                description: Other key names in that Secret.
                                type: object
                                properties:
                                  tlsCrt:
                                    description: The key that holds the certificate; `tls.crt` by default.
                                    type: string
                                  tlsKey:
                                    description: The key that holds the private key; `tls.key` by default.
                                    type: string
                              disable:
                                description: Serve plain text, also on OpenShift.
                                type: boolean
                            x-kubernetes-validations:
                            - rule: has(self.secretRef) || ((has(self.disable)) && self.disable)
                              message: 'is required; name the Secret with the certificate, or set disable: true'
                              fieldPath: .secretRef
                          logLevel:
                            description: How much Feast logs.
                            type: string
                            enum:
                            - debug
                            - info
                            - warning
                            - error
                            - critical
                          metrics:
                            description: Serve Prometheus metrics on port 8000. For the online server only.
                            type: boolean
                          volumeMounts:
                            description: Mounts of `services.volumes`.
                            type: array
                            items:
                              type: object
                              properties:
                                mountPath:
                                  type: string
                                mountPropagation:
                                  type: string
                                name:
                                  type: string
                                readOnly:
                                  type: boolean
                                recursiveReadOnly:
                                  type: string
                                subPath:
                                  type: string
                                subPathExpr:
                                  type: string
                              required:
                              - mountPath
                              - name
                          workerConfigs:
                            description: Tuning of the web workers. For the online server only.
                            type: object
                            properties:
                              workers:
                                description: Worker processes; -1 lets Feast choose from the number of CPUs.
                                type: integer
                                format: int32
                                minimum: -1
                              workerConnections:
                                description: Clients that one worker serves at once.
                                type: integer
                                format: int32
                                minimum: 1
                              maxRequests:
                                description: Requests after which a worker is replaced; never by default.
                                type: integer
                                format: int32
                                minimum: 0
                              maxRequestsJitter:
                                description: Random spread on `maxRequests`.
                                type: integer
                                format: int32
                                minimum: 0
                              keepAliveTimeout:
                                description: Seconds that an idle connection stays open.
                                type: integer
                                format: int32
                                minimum: 1
                              registryTTLSeconds:
                                description: Seconds between refreshes of the registry.
                                type: integer
                                format: int32
                                minimum: 0
                  onlineStore:
                    description: The latest features, for serving.
                    type: object
                    properties:
                      persistence:
                        description: Where the latest features are; SQLite by default.
                        type: object
                        properties:
                          file:
                            description: SQLite, in the pod or on a claim.
                            type: object
                            properties:
                              pvc:
                                description: A volume for the data. Without one, a registry and an online store share a claim
                                  of the default class.
                                type: object
                                properties:
                                  ref:
                                    description: A claim that exists already.
                                    type: object
                                    properties:
                                      name:
                                        description: The name of an object in the store's namespace.
                                        type: string
                                  create:
                                    description: A claim to create. It is never changed, and outlives the store.
                                    type: object
                                    properties:
                                      accessModes:
                                        description: '`ReadWriteOnce` by default.'
                                        type: array
                                        items:
                                          type: string
                                      storageClassName:
                                        description: The cluster's default class if unset.
                                        type: string
                                      resources:
                                        description: 'The size: 20Gi for the offline store and 5Gi for the others by default.'
                                        type: object
                                        properties:
                                          limits:
                                            type: object
                                            additionalProperties:
                                              anyOf:
                                              - type: integer
                                              - type: string
                                              x-kubernetes-int-or-string: true
                                              pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                          requests:
                                            type: object
                                            additionalProperties:
                                              anyOf:
                                              - type: integer
                                              - type: string
                                              x-kubernetes-int-or-string: true
                                              pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                  mountPath:
                                    description: Where every container mounts it.
                                    type: string
                                required:
                                - mountPath
                                x-kubernetes-validations:
                                - rule: '[has(self.ref), has(self.create)].exists_one(it, it)'
                                  message: needs exactly one of ref or create
                                - rule: self.mountPath.startsWith('/') && !self.mountPath.contains(':')
                                  message: must start with / and hold no colon; write a path such as /data/online
                                  fieldPath: .mountPath
                              path:
                                description: 'The SQLite file: absolute, or relative to the claim''s mount.'
                                type: string
                            x-kubernetes-validations:
                            - rule: '!has(self.pvc) || !((has(self.path)) && (self.path.startsWith(''/'') || self.path.startsWith(''s3://'')
                                || self.path.startsWith(''gs://'')))'
                              message: must be relative to pvc.mountPath; write a file name such as feast.db, or remove pvc
                              fieldPath: .path
                            - rule: has(self.pvc) || !has(self.path) || ((has(self.path)) && (self.path.startsWith('/')))
                              message: must be a local, absolute path when there is no pvc; write one such as /feast-data/online.db
                              fieldPath: .path
                          store:
                            description: A database.
                            type: object
                            properties:
                              type:
                                description: Feast's name for the online store.
                                type: string
                                enum:
                                - snowflake.online
                                - redis
                                - datastore
                                - dynamodb
                                - bigtable
                                - postgres
                                - cassandra
                                - mysql
                                - hazelcast
                                - singlestore
                                - hbase
                                - elasticsearch
                                - qdrant
                                - couchbase.online
                                - milvus
                                - hybrid
                                - mongodb
                                - aerospike
                                - scylladb
                              secretRef:
                                description: The Secret with the store's settings.
                                type: object
                                properties:
                                  name:
                                    description: The name of an object in the store's namespace.
                                    type: string
                              secretKeyName:
                                description: The key that holds them, as a YAML mapping; the `type` by default.
                                type: string
                            required:
                            - type
                            - secretRef
                        x-kubernetes-validations:
                        - rule: '[has(self.file), has(self.store)].exists_one(it, it)'
                          message: needs exactly one of file or store
                      server:
                        description: The online server, which runs unless the store is disabled.
                        type: object
                        properties:
                          image:
                            description: The container's image.
                            type: string
                          imagePullPolicy:
                            description: '`Always`, `IfNotPresent` or `Never`.'
                            type: string
                          env:
                            description: Environment variables.
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueFrom:
                                  type: object
                                  properties:
                                    configMapKeyRef:
                                      type: object
                                      properties:
                                        key:
                                          type: string
                                        name:
                                          type: string
                                        optional:
                                          type: boolean
                                      required:
                                      - key
                                    fieldRef:
                                      type: object
                                      properties:
                                        apiVersion:
                                          type: string
                                        fieldPath:
                                          type: string
                                      required:
                                      - fieldPath
                                    fileKeyRef:
                                      type: object
                                      properties:
                                        key:
                                          type: string
                                        optional:
                                          type: boolean
                                        path:
                                          type: string
                                        volumeName:
                                          type: string
                                      required:
                                      - key
                                      - path
                                      - volumeName
                                    resourceFieldRef:
                                      type: object
                                      properties:
                                        containerName:
                                          type: string
                                        divisor:
                                          anyOf:
                                          - type: integer
                                          - type: string
                                          x-kubernetes-int-or-string: true
                                          pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                        resource:
                                          type: string
                                      required:
                                      - resource
                                    secretKeyRef:
                                      type: object
                                      properties:
                                        key:
                                          type: string
                                        name:
                                          type: string
                                        optional:
                                          type: boolean
                                      required:
                                      - key
                              required:
                              - name
                          envFrom:
                            description: Secrets and ConfigMaps whose keys become environment variables.
                            type: array
                            items:
                              type: object
                              properties:
                                configMapRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    optional:
                                      type: boolean
                                prefix:
                                  type: string
                                secretRef:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    optional:
                                      type: boolean
                          resources:
                            description: Requests and limits.
                            type: object
                            properties:
                              claims:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    request:
                                      type: string
                                  required:
                                  - name
                                x-kubernetes-list-type: map
                                x-kubernetes-list-map-keys:
                                - name
                              limits:
                                type: object
                                additionalProperties:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  x-kubernetes-int-or-string: true
                                  pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                              requests:
                                type: object
                                additionalProperties:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  x-kubernetes-int-or-string: true
                                  pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                          nodeSelector:
                            description: Node labels for the whole pod, laid over `services.nodeSelector`.
                            type: object
                            additionalProperties:
                              type: string
                          tls:
                            description: TLS for this server. On OpenShift the default is a certificate from the service CA.
                            type: object
                            properties:
                              secretRef:
                                description: The Secret with the certificate and its key.
                                type: object
                                properties:
                                  name:
                                    description: The name of an object in the store's namespace.
                                    type: string
                              secretKeyNames:
                                description: Other key names in that Secret.
                                type: object
                                properties:
                                  tlsCrt:
                                    description: The key that holds the certificate; `tls.crt` by default.
                                    type: string
                                  tlsKey:
                                    description: The key that holds the private key; `tls.key` by default.
                                    type: string
                              disable:
                                description: Serve plain text, also on OpenShift.
                                type: boolean
                            x-kubernetes-validations:
                            - rule: has(self.secretRef) || ((has(self.disable)) && self.disable)
                              message: 'is required; name the Secret with the certificate, or set disable: true'
                              fieldPath: .secretRef
                          logLevel:
                            description: How much Feast logs.
                            type: string
                            enum:
                            - debug
                            - info
                            - warning
                            - error
                            - critical
                          metrics:
                            description: Serve Prometheus metrics on port 8000. For the online server only.
                            type: boolean
                          volumeMounts:
                            description: Mounts of `services.volumes`.
                            type: array
                            items:
                              type: object
                              properties:
                                mountPath:
                                  type: string
                                mountPropagation:
                                  type: string
                                name:
                                  type: string
                                readOnly:
                                  type: boolean
                                recursiveReadOnly:
                                  type: string
                                subPath:
                                  type: string
                                subPathExpr:
                                  type: string
                              required:
                              - mountPath
                              - name
                          workerConfigs:
                            description: Tuning of the web workers. For the online server only.
                            type: object
                            properties:
                              workers:
                                description: Worker processes; -1 lets Feast choose from the number of CPUs.
                                type: integer
                                format: int32
                                minimum: -1
                              workerConnections:
                                description: Clients that one worker serves at once.
                                type: integer
                                format: int32
                                minimum: 1
                              maxRequests:
                                description: Requests after which a worker is replaced; never by default.
                                type: integer
                                format: int32
                                minimum: 0
                              maxRequestsJitter:
                                description: Random spread on `maxRequests`.
                                type: integer
                                format: int32
                                minimum: 0
                              keepAliveTimeout:
                                description: Seconds that an idle connection stays open.
                                type: integer
                                format: int32
                                minimum: 1
                              registryTTLSeconds:
                                description: Seconds between refreshes of the registry.
                                type: integer
                                format: int32
                                minimum: 0
                  registry:
                    description: Feature definitions.
                    type: object
                    properties:
                      local:
                        description: A registry of this store's own.
                        type: object
                        properties:
                          persistence:
                            description: Where definitions are; a file in the pod by default.
                            type: object
                            properties:
                              file:
                                description: A file in the pod, on a claim or in object storage.
                                type: object
                                properties:
                                  pvc:
                                    description: A volume for the data. Without one, a registry and an online store share
                                      a claim of the default class.
                                    type: object
                                    properties:
                                      ref:
                                        description: A claim that exists already.
                                        type: object
                                        properties:
                                          name:
                                            description: The name of an object in the store's namespace.
                                            type: string
                                      create:
                                        description: A claim to create. It is never changed, and outlives the store.
                                        type: object
                                        properties:
                                          accessModes:
                                            description: '`ReadWriteOnce` by default.'
                                            type: array
                                            items:
                                              type: string
                                          storageClassName:
                                            description: The cluster's default class if unset.
                                            type: string
                                          resources:
                                            description: 'The size: 20Gi for the offline store and 5Gi for the others by default.'
                                            type: object
                                            properties:
                                              limits:
                                                type: object
                                                additionalProperties:
                                                  anyOf:
                                                  - type: integer
                                                  - type: string
                                                  x-kubernetes-int-or-string: true
                                                  pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                              requests:
                                                type: object
                                                additionalProperties:
                                                  anyOf:
                                                  - type: integer
                                                  - type: string
                                                  x-kubernetes-int-or-string: true
                                                  pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                      mountPath:
                                        description: Where every container mounts it.
                                        type: string
                                    required:
                                    - mountPath
                                    x-kubernetes-validations:
                                    - rule: '[has(self.ref), has(self.create)].exists_one(it, it)'
                                      message: needs exactly one of ref or create
                                    - rule: self.mountPath.startsWith('/') && !self.mountPath.contains(':')
                                      message: must start with / and hold no colon; write a path such as /data/online
                                      fieldPath: .mountPath
                                  path:
                                    description: 'The registry''s file: absolute, `s3://` or `gs://`, or relative to the claim''s
                                      mount.'
                                    type: string
                                  s3_additional_kwargs:
                                    description: Further arguments for uploads to S3.
                                    type: object
                                    additionalProperties:
                                      type: string
                                  cache_ttl_seconds:
                                    description: How long the registry is cached.
                                    type: integer
                                    format: int32
                                    minimum: 0
                                  cache_mode:
                                    description: How the cache is refreshed.
                                    type: string
                                    enum:
                                    - none
                                    - sync
                                    - thread
                                x-kubernetes-validations:
                                - rule: '!has(self.pvc) || !((has(self.path)) && (self.path.startsWith(''/'') || self.path.startsWith(''s3://'')
                                    || self.path.startsWith(''gs://'')))'
                                  message: must be relative to pvc.mountPath; write a file name such as feast.db, or remove
                                    pvc
                                  fieldPath: .path
                                - rule: has(self.pvc) || !has(self.path) || ((has(self.path)) && (self.path.startsWith('/')
                                    || self.path.startsWith('s3://') || self.path.startsWith('gs://')))
                                  message: must start with /, s3:// or gs:// when there is no pvc; write one such as /feast-data/registry.db
                                  fieldPath: .path
                                - rule: '!has(self.s3_additional_kwargs) || ((has(self.path)) && (self.path.startsWith(''s3://'')))'
                                  message: needs a path that starts with s3://; set one, or remove this
                                  fieldPath: .s3_additional_kwargs
                              store:
                                description: A database.
                                type: object
                                properties:
                                  type:
                                    description: Feast's name for the registry.
                                    type: string
                                    enum:
                                    - sql
                                    - snowflake.registry
                                  secretRef:
                                    description: The Secret with the store's settings.
                                    type: object
                                    properties:
                                      name:
                                        description: The name of an object in the store's namespace.
                                        type: string
                                  secretKeyName:
                                    description: The key that holds them, as a YAML mapping; the `type` by default.
                                    type: string
                                required:
                                - type
                                - secretRef
                            x-kubernetes-validations:
                            - rule: '[has(self.file), has(self.store)].exists_one(it, it)'
                              message: needs exactly one of file or store
                          server:
                            description: The registry server, which runs only if this is set.
                            type: object
                            properties:
                              image:
                                description: The container's image.
                                type: string
                              imagePullPolicy:
                                description: '`Always`, `IfNotPresent` or `Never`.'
                                type: string
                              env:
                                description: Environment variables.
                                type: array
                                items:
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                    value:
                                      type: string
                                    valueFrom:
                                      type: object
                                      properties:
                                        configMapKeyRef:
                                          type: object
                                          properties:
                                            key:
                                              type: string
                                            name:
                                              type: string
                                            optional:
                                              type: boolean
                                          required:
                                          - key
                                        fieldRef:
                                          type: object
                                          properties:
                                            apiVersion:
                                              type: string
                                            fieldPath:
                                              type: string
                                          required:
                                          - fieldPath
                                        fileKeyRef:
                                          type: object
                                          properties:
                                            key:
                                              type: string
                                            optional:
                                              type: boolean
                                            path:
                                              type: string
                                            volumeName:
                                              type: string
                                          required:
                                          - key
                                          - path
                                          - volumeName
                                        resourceFieldRef:
                                          type: object
                                          properties:
                                            containerName:
                                              type: string
                                            divisor:
                                              anyOf:
                                              - type: integer
                                              - type: string
                                              x-kubernetes-int-or-string: true
                                              pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                            resource:
                                              type: string
                                          required:
                                          - resource
                                        secretKeyRef:
                                          type: object
                                          properties:
                                            key:
                                              type: string
                                            name:
                                              type: string
                                            optional:
                                              type: boolean
                                          required:
                                          - key
                                  required:
                                  - name
                              envFrom:
                                description: Secrets and ConfigMaps whose keys become environment variables.
                                type: array
                                items:
                                  type: object
                                  properties:
                                    configMapRef:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                        optional:
                                          type: boolean
                                    prefix:
                                      type: string
                                    secretRef:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                        optional:
                                          type: boolean
                              resources:
                                description: Requests and limits.
                                type: object
                                properties:
                                  claims:
                                    type: array
                                    items:
                                      type: object
                                      properties:
                                        name:
                                          type: string
                                        request:
                                          type: string
                                      required:
                                      - name
                                    x-kubernetes-list-type: map
                                    x-kubernetes-list-map-keys:
                                    - name
                                  limits:
                                    type: object
                                    additionalProperties:
                                      anyOf:
                                      - type: integer
                                      - type: string
                                      x-kubernetes-int-or-string: true
                                      pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                  requests:
                                    type: object
                                    additionalProperties:
                                      anyOf:
                                      - type: integer
                                      - type: string
                                      x-kubernetes-int-or-string: true
                                      pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                              nodeSelector:
                                description: Node labels for the whole pod, laid over `services.nodeSelector`.
                                type: object
                                additionalProperties:
                                  type: string
                              tls:
                                description: TLS for this server. On OpenShift the default is a certificate from the service
                                  CA.
                                type: object
                                properties:
                                  secretRef:
                                    description: The Secret with the certificate and its key.
                                    type: object
                                    properties:
                                      name:
                                        description: The name of an object in the store's namespace.
                                        type: string
                                  secretKeyNames:
                                    description: Other key names in that Secret.
                                    type: object
                                    properties:
                                      tlsCrt:
                                        description: The key that holds the certificate; `tls.crt` by default.
                                        type: string
                                      tlsKey:
                                        description: The key that holds the private key; `tls.key` by default.
                                        type: string
                                  disable:
                                    description: Serve plain text, also on OpenShift.
                                    type: boolean
                                x-kubernetes-validations:
                                - rule: has(self.secretRef) || ((has(self.disable)) && self.disable)
                                  message: 'is required; name the Secret with the certificate, or set disable: true'
                                  fieldPath: .secretRef
                              logLevel:
                                description: How much Feast logs.
                                type: string
                                enum:
                                - debug
                                - info
                                - warning
                                - error
                                - critical
                              metrics:
                                description: Serve Prometheus metrics on port 8000. For the online server only.
                                type: boolean
                              volumeMounts:
                                description: Mounts of `services.volumes`.
                                type: array
                                items:
                                  type: object
                                  properties:
                                    mountPath:
                                      type: string
                                    mountPropagation:
                                      type: string
                                    name:
                                      type: string
                                    readOnly:
                                      type: boolean
                                    recursiveReadOnly:
                                      type: string
                                    subPath:
                                      type: string
                                    subPathExpr:
                                      type: string
                                  required:
                                  - mountPath
                                  - name
                              workerConfigs:
                                description: Tuning of the web workers. For the online server only.
                                type: object
                                properties:
                                  workers:
                                    description: Worker processes; -1 lets Feast choose from the number of CPUs.
                                    type: integer
                                    format: int32
                                    minimum: -1
                                  workerConnections:
                                    description: Clients that one worker serves at once.
                                    type: integer
                                    format: int32
                                    minimum: 1
                                  maxRequests:
                                    description: Requests after which a worker is replaced; never by default.
                                    type: integer
                                    format: int32
                                    minimum: 0
                                  maxRequestsJitter:
                                    description: Random spread on `maxRequests`.
                                    type: integer
                                    format: int32
                                    minimum: 0
                                  keepAliveTimeout:
                                    description: Seconds that an idle connection stays open.
                                    type: integer
                                    format: int32
                                    minimum: 1
                                  registryTTLSeconds:
                                    description: Seconds between refreshes of the registry.
                                    type: integer
                                    format: int32
                                    minimum: 0
                              grpc:
                                description: Serve gRPC, which Feast's clients use; true by default.
                                type: boolean
                              restAPI:
                                description: Serve the REST API.
                                type: boolean
                            x-kubernetes-validations:
                            - rule: '!has(self.grpc) || self.grpc || ((has(self.restAPI)) && self.restAPI)'
                              message: 'is false, which leaves the registry no protocol; set restAPI: true, or remove it'
                              fieldPath: .grpc
                      remote:
                        description: A registry that something else serves.
                        type: object
                        properties:
                          hostname:
                            description: The registry's `host:port`.
                            type: string
                          feastRef:
                            description: Another FeatureStore whose registry to use.
                            type: object
                            properties:
                              name:
                                description: The other FeatureStore. It needs a registry server with gRPC.
                                type: string
                              namespace:
                                description: Its namespace; this store's by default.
                                type: string
                            required:
                            - name
                          tls:
                            description: The certificate to trust.
                            type: object
                            properties:
                              configMapRef:
                                description: The ConfigMap with the registry's CA certificate.
                                type: object
                                properties:
                                  name:
                                    description: The name of an object in the store's namespace.
                                    type: string
                              certName:
                                description: The key that holds it.
                                type: string
                            required:
                            - configMapRef
                            - certName
                        x-kubernetes-validations:
                        - rule: '[has(self.hostname), has(self.feastRef)].exists_one(it, it)'
                          message: needs exactly one of hostname or feastRef
                    x-kubernetes-validations:
                    - rule: '[has(self.local), has(self.remote)].exists_one(it, it)'
                      message: needs exactly one of local or remote
                  ui:
                    description: The web UI, which runs only if this is set.
                    type: object
                    properties:
                      image:
                        description: The container's image.
                        type: string
                      imagePullPolicy:
                        description: '`Always`, `IfNotPresent` or `Never`.'
                        type: string
                      env:
                        description: Environment variables.
                        type: array
                        items:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              type: object
                              properties:
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    key:
                                      type: string
                                    name:
                                      type: string
                                    optional:
                                      type: boolean
                                  required:
                                  - key
                                fieldRef:
                                  type: object
                                  properties:
                                    apiVersion:
                                      type: string
                                    fieldPath:
                                      type: string
                                  required:
                                  - fieldPath
                                fileKeyRef:
                                  type: object
                                  properties:
                                    key:
                                      type: string
                                    optional:
                                      type: boolean
                                    path:
                                      type: string
                                    volumeName:
                                      type: string
                                  required:
                                  - key
                                  - path
                                  - volumeName
                                resourceFieldRef:
                                  type: object
                                  properties:
                                    containerName:
                                      type: string
                                    divisor:
                                      anyOf:
                                      - type: integer
                                      - type: string
                                      x-kubernetes-int-or-string: true
                                      pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                    resource:
                                      type: string
                                  required:
                                  - resource
                                secretKeyRef:
                                  type: object
                                  properties:
                                    key:
                                      type: string
                                    name:
                                      type: string
                                    optional:
                                      type: boolean
                                  required:
                                  - key
                          required:
                          - name
                      envFrom:
                        description: Secrets and ConfigMaps whose keys become environment variables.
                        type: array
                        items:
                          type: object
                          properties:
                            configMapRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                optional:
                                  type: boolean
                            prefix:
                              type: string
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                optional:
                                  type: boolean
                      resources:
                        description: Requests and limits.
                        type: object
                        properties:
                          claims:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                request:
                                  type: string
                              required:
                              - name
                            x-kubernetes-list-type: map
                            x-kubernetes-list-map-keys:
                            - name
                          limits:
                            type: object
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              x-kubernetes-int-or-string: true
                              pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                          requests:
                            type: object
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              x-kubernetes-int-or-string: true
                              pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                      nodeSelector:
                        description: Node labels for the whole pod, laid over `services.nodeSelector`.
                        type: object
                        additionalProperties:
                          type: string
                      tls:
                        description: TLS for this server. On OpenShift the default is a certificate from the service CA.
                        type: object
                        properties:
                          secretRef:
                            description: The Secret with the certificate and its key.
                            type: object
                            properties:
                              name:
                                description: The name of an object in the store's namespace.
                                type: string
                          secretKeyNames:
                            description: Other key names in that Secret.
                            type: object
                            properties:
                              tlsCrt:
                                description: The key that holds the certificate; `tls.crt` by default.
                                type: string
                              tlsKey:
                                description: The key that holds the private key; `tls.key` by default.
                                type: string
                          disable:
                            description: Serve plain text, also on OpenShift.
                            type: boolean
                        x-kubernetes-validations:
                        - rule: has(self.secretRef) || ((has(self.disable)) && self.disable)
                          message: 'is required; name the Secret with the certificate, or set disable: true'
                          fieldPath: .secretRef
                      logLevel:
                        description: How much Feast logs.
                        type: string
                        enum:
                        - debug
                        - info
                        - warning
                        - error
                        - critical
                      metrics:
                        description: Serve Prometheus metrics on port 8000. For the online server only.
                        type: boolean
                      volumeMounts:
                        description: Mounts of `services.volumes`.
                        type: array
                        items:
                          type: object
                          properties:
                            mountPath:
                              type: string
                            mountPropagation:
                              type: string
                            name:
                              type: string
                            readOnly:
                              type: boolean
                            recursiveReadOnly:
                              type: string
                            subPath:
                              type: string
                            subPathExpr:
                              type: string
                          required:
                          - mountPath
                          - name
                      workerConfigs:
                        description: Tuning of the web workers. For the online server only.
                        type: object
                        properties:
                          workers:
                            description: Worker processes; -1 lets Feast choose from the number of CPUs.
                            type: integer
                            format: int32
                            minimum: -1
                          workerConnections:
                            description: Clients that one worker serves at once.
                            type: integer
                            format: int32
                            minimum: 1
                          maxRequests:
                            description: Requests after which a worker is replaced; never by default.
                            type: integer
                            format: int32
                            minimum: 0
                          maxRequestsJitter:
                            description: Random spread on `maxRequests`.
                            type: integer
                            format: int32
                            minimum: 0
                          keepAliveTimeout:
                            description: Seconds that an idle connection stays open.
                            type: integer
                            format: int32
                            minimum: 1
                          registryTTLSeconds:
                            description: Seconds between refreshes of the registry.
                            type: integer
                            format: int32
                            minimum: 0
                  disableInitContainers:
                    description: 'Run no init container: the image brings all that Feast needs.'
                    type: boolean
                  runFeastApplyOnInit:
                    description: Run `feast apply` as each pod starts, as it does with no releases. Either value turns default
                      releases off.
                    type: boolean
                  deploymentStrategy:
                    description: 'How pods are replaced: `RollingUpdate` by default if the store is scaled or released, else
                      `Recreate`.'
                    type: object
                    properties:
                      rollingUpdate:
                        type: object
                        properties:
                          maxSurge:
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                          maxUnavailable:
                            anyOf:
                            - type: integer
                            - type: string
                            x-kubernetes-int-or-string: true
                      type:
                        type: string
                  securityContext:
                    description: The pod's security context.
                    type: object
                    properties:
                      appArmorProfile:
                        type: object
                        properties:
                          localhostProfile:
                            type: string
                          type:
                            type: string
                        required:
                        - type
                      fsGroup:
                        type: integer
                        format: int64
                      fsGroupChangePolicy:
                        type: string
                      runAsGroup:
                        type: integer
                        format: int64
                      runAsNonRoot:
                        type: boolean
                      runAsUser:
                        type: integer
                        format: int64
                      seLinuxChangePolicy:
                        type: string
                      seLinuxOptions:
                        type: object
                        properties:
                          level:
                            type: string
                          role:
                            type: string
                          type:
                            type: string
                          user:
                            type: string
                      seccompProfile:
                        type: object
                        properties:
                          localhostProfile:
                            type: string
                          type:
                            type: string
                        required:
                        - type
                      supplementalGroups:
                        type: array
                        items:
                          type: integer
                          format: int64
                      supplementalGroupsPolicy:
                        type: string
                      sysctls:
                        type: array
                        items:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                          required:
                          - name
                          - value
                      windowsOptions:
                        type: object
                        properties:
                          gmsaCredentialSpec:
                            type: string
                          gmsaCredentialSpecName:
                            type: string
                          hostProcess:
                            type: boolean
                          runAsUserName:
                            type: string
                  volumes:
                    description: Volumes that servers may mount.
                    type: array
                    items:
                      type: object
                      properties:
                        awsElasticBlockStore:
                          type: object
                          properties:
                            fsType:
                              type: string
                            partition:
                              type: integer
                              format: int32
                            readOnly:
                              type: boolean
                            volumeID:
                              type: string
                          required:
                          - volumeID
                        azureDisk:
                          type: object
                          properties:
                            cachingMode:
                              type: string
                            diskName:
                              type: string
                            diskURI:
                              type: string
                            fsType:
                              type: string
                            kind:
                              type: string
                            readOnly:
                              type: boolean
                          required:
                          - diskName
                          - diskURI
                        azureFile:
                          type: object
                          properties:
                            readOnly:
                              type: boolean
                            secretName:
                              type: string
                            shareName:
                              type: string
                          required:
                          - secretName
                          - shareName
                        cephfs:
                          type: object
                          properties:
                            monitors:
                              type: array
                              items:
                                type: string
                            path:
                              type: string
                            readOnly:
                              type: boolean
                            secretFile:
                              type: string
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                            user:
                              type: string
                          required:
                          - monitors
                        cinder:
                          type: object
                          properties:
                            fsType:
                              type: string
                            readOnly:
                              type: boolean
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                            volumeID:
                              type: string
                          required:
                          - volumeID
                        configMap:
                          type: object
                          properties:
                            defaultMode:
                              type: integer
                              format: int32
                            items:
                              type: array
                              items:
                                type: object
                                properties:
                                  key:
                                    type: string
                                  mode:
                                    type: integer
                                    format: int32
                                  path:
                                    type: string
                                required:
                                - key
                                - path
                            name:
                              type: string
                            optional:
                              type: boolean
                        csi:
                          type: object
                          properties:
                            driver:
                              type: string
                            fsType:
                              type: string
                            nodePublishSecretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                            readOnly:
                              type: boolean
                            volumeAttributes:
                              type: object
                              additionalProperties:
                                type: string
                          required:
                          - driver
                        downwardAPI:
                          type: object
                          properties:
                            defaultMode:
                              type: integer
                              format: int32
                            items:
                              type: array
                              items:
                                type: object
                                properties:
                                  fieldRef:
                                    type: object
                                    properties:
                                      apiVersion:
                                        type: string
                                      fieldPath:
                                        type: string
                                    required:
                                    - fieldPath
                                  mode:
                                    type: integer
                                    format: int32
                                  path:
                                    type: string
                                  resourceFieldRef:
                                    type: object
                                    properties:
                                      containerName:
                                        type: string
                                      divisor:
                                        anyOf:
                                        - type: integer
                                        - type: string
                                        x-kubernetes-int-or-string: true
                                        pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                      resource:
                                        type: string
                                    required:
                                    - resource
                                required:
                                - path
                        emptyDir:
                          type: object
                          properties:
                            medium:
                              type: string
                            sizeLimit:
                              anyOf:
                              - type: integer
                              - type: string
                              x-kubernetes-int-or-string: true
                              pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                        ephemeral:
                          type: object
                          properties:
                            volumeClaimTemplate:
                              type: object
                              properties:
                                metadata:
                                  type: object
                                  properties:
                                    annotations:
                                      type: object
                                      additionalProperties:
                                        type: string
                                    creationTimestamp:
                                      type: string
                                    deletionGracePeriodSeconds:
                                      type: integer
                                      format: int64
                                    deletionTimestamp:
                                      type: string
                                    finalizers:
                                      type: array
                                      items:
                                        type: string
                                    generateName:
                                      type: string
                                    generation:
                                      type: integer
                                      format: int64
                                    labels:
                                      type: object
                                      additionalProperties:
                                        type: string
                                    managedFields:
                                      type: array
                                      items:
                                        type: object
                                        properties:
                                          apiVersion:
                                            type: string
                                          fieldsType:
                                            type: string
                                          fieldsV1:
                                            x-kubernetes-preserve-unknown-fields: true
                                          manager:
                                            type: string
                                          operation:
                                            type: string
                                          subresource:
                                            type: string
                                          time:
                                            type: string
                                    name:
                                      type: string
                                    namespace:
                                      type: string
                                    ownerReferences:
                                      type: array
                                      items:
                                        type: object
                                        properties:
                                          apiVersion:
                                            type: string
                                          blockOwnerDeletion:
                                            type: boolean
                                          controller:
                                            type: boolean
                                          kind:
                                            type: string
                                          name:
                                            type: string
                                          uid:
                                            type: string
                                        required:
                                        - apiVersion
                                        - kind
                                        - name
                                        - uid
                                      x-kubernetes-list-type: map
                                      x-kubernetes-list-map-keys:
                                      - uid
                                    resourceVersion:
                                      type: string
                                    selfLink:
                                      type: string
                                    uid:
                                      type: string
                                spec:
                                  type: object
                                  properties:
                                    accessModes:
                                      type: array
                                      items:
                                        type: string
                                    dataSource:
                                      type: object
                                      properties:
                                        apiGroup:
                                          type: string
                                        kind:
                                          type: string
                                        name:
                                          type: string
                                      required:
                                      - kind
                                      - name
                                    dataSourceRef:
                                      type: object
                                      properties:
                                        apiGroup:
                                          type: string
                                        kind:
                                          type: string
                                        name:
                                          type: string
                                        namespace:
                                          type: string
                                      required:
                                      - kind
                                      - name
                                    resources:
                                      type: object
                                      properties:
                                        limits:
                                          type: object
                                          additionalProperties:
                                            anyOf:
                                            - type: integer
                                            - type: string
                                            x-kubernetes-int-or-string: true
                                            pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                        requests:
                                          type: object
                                          additionalProperties:
                                            anyOf:
                                            - type: integer
                                            - type: string
                                            x-kubernetes-int-or-string: true
                                            pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                    selector:
                                      type: object
                                      properties:
                                        matchExpressions:
                                          type: array
                                          items:
                                            type: object
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                type: array
                                                items:
                                                  type: string
                                            required:
                                            - key
                                            - operator
                                        matchLabels:
                                          type: object
                                          additionalProperties:
                                            type: string
                                    storageClassName:
                                      type: string
                                    volumeAttributesClassName:
                                      type: string
                                    volumeMode:
                                      type: string
                                    volumeName:
                                      type: string
                              required:
                              - spec
                        fc:
                          type: object
                          properties:
                            fsType:
                              type: string
                            lun:
                              type: integer
                              format: int32
                            readOnly:
                              type: boolean
                            targetWWNs:
                              type: array
                              items:
                                type: string
                            wwids:
                              type: array
                              items:
                                type: string
                        flexVolume:
                          type: object
                          properties:
                            driver:
                              type: string
                            fsType:
                              type: string
                            options:
                              type: object
                              additionalProperties:
                                type: string
                            readOnly:
                              type: boolean
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                          required:
                          - driver
                        flocker:
                          type: object
                          properties:
                            datasetName:
                              type: string
                            datasetUUID:
                              type: string
                        gcePersistentDisk:
                          type: object
                          properties:
                            fsType:
                              type: string
                            partition:
                              type: integer
                              format: int32
                            pdName:
                              type: string
                            readOnly:
                              type: boolean
                          required:
                          - pdName
                        gitRepo:
                          type: object
                          properties:
                            directory:
                              type: string
                            repository:
                              type: string
                            revision:
                              type: string
                          required:
                          - repository
                        glusterfs:
                          type: object
                          properties:
                            endpoints:
                              type: string
                            path:
                              type: string
                            readOnly:
                              type: boolean
                          required:
                          - endpoints
                          - path
                        hostPath:
                          type: object
                          properties:
                            path:
                              type: string
                            type:
                              type: string
                          required:
                          - path
                        image:
                          type: object
                          properties:
                            pullPolicy:
                              type: string
                            reference:
                              type: string
                        iscsi:
                          type: object
                          properties:
                            chapAuthDiscovery:
                              type: boolean
                            chapAuthSession:
                              type: boolean
                            fsType:
                              type: string
                            initiatorName:
                              type: string
                            iqn:
                              type: string
                            iscsiInterface:
                              type: string
                            lun:
                              type: integer
                              format: int32
                            portals:
                              type: array
                              items:
                                type: string
                            readOnly:
                              type: boolean
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                            targetPortal:
                              type: string
                          required:
                          - iqn
                          - lun
                          - targetPortal
                        name:
                          type: string
                        nfs:
                          type: object
                          properties:
                            path:
                              type: string
                            readOnly:
                              type: boolean
                            server:
                              type: string
                          required:
                          - path
                          - server
                        persistentVolumeClaim:
                          type: object
                          properties:
                            claimName:
                              type: string
                            readOnly:
                              type: boolean
                          required:
                          - claimName
                        photonPersistentDisk:
                          type: object
                          properties:
                            fsType:
                              type: string
                            pdID:
                              type: string
                          required:
                          - pdID
                        portworxVolume:
                          type: object
                          properties:
                            fsType:
                              type: string
                            readOnly:
                              type: boolean
                            volumeID:
                              type: string
                          required:
                          - volumeID
                        projected:
                          type: object
                          properties:
                            defaultMode:
                              type: integer
                              format: int32
                            sources:
                              type: array
                              items:
                                type: object
                                properties:
                                  clusterTrustBundle:
                                    type: object
                                    properties:
                                      labelSelector:
                                        type: object
                                        properties:
                                          matchExpressions:
                                            type: array
                                            items:
                                              type: object
                                              properties:
                                                key:
                                                  type: string
                                                operator:
                                                  type: string
                                                values:
                                                  type: array
                                                  items:
                                                    type: string
                                              required:
                                              - key
                                              - operator
                                          matchLabels:
                                            type: object
                                            additionalProperties:
                                              type: string
                                      name:
                                        type: string
                                      optional:
                                        type: boolean
                                      path:
                                        type: string
                                      signerName:
                                        type: string
                                    required:
                                    - path
                                  configMap:
                                    type: object
                                    properties:
                                      items:
                                        type: array
                                        items:
                                          type: object
                                          properties:
                                            key:
                                              type: string
                                            mode:
                                              type: integer
                                              format: int32
                                            path:
                                              type: string
                                          required:
                                          - key
                                          - path
                                      name:
                                        type: string
                                      optional:
                                        type: boolean
                                  downwardAPI:
                                    type: object
                                    properties:
                                      items:
                                        type: array
                                        items:
                                          type: object
                                          properties:
                                            fieldRef:
                                              type: object
                                              properties:
                                                apiVersion:
                                                  type: string
                                                fieldPath:
                                                  type: string
                                              required:
                                              - fieldPath
                                            mode:
                                              type: integer
                                              format: int32
                                            path:
                                              type: string
                                            resourceFieldRef:
                                              type: object
                                              properties:
                                                containerName:
                                                  type: string
                                                divisor:
                                                  anyOf:
                                                  - type: integer
                                                  - type: string
                                                  x-kubernetes-int-or-string: true
                                                  pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                                resource:
                                                  type: string
                                              required:
                                              - resource
                                          required:
                                          - path
                                  podCertificate:
                                    type: object
                                    properties:
                                      userAnnotations:
                                        type: object
                                        additionalProperties:
                                          type: string
                                      certificateChainPath:
                                        type: string
                                      credentialBundlePath:
                                        type: string
                                      keyPath:
                                        type: string
                                      keyType:
                                        type: string
                                      maxExpirationSeconds:
                                        type: integer
                                        format: int32
                                      signerName:
                                        type: string
                                    required:
                                    - keyType
                                    - signerName
                                  secret:
                                    type: object
                                    properties:
                                      items:
                                        type: array
                                        items:
                                          type: object
                                          properties:
                                            key:
                                              type: string
                                            mode:
                                              type: integer
                                              format: int32
                                            path:
                                              type: string
                                          required:
                                          - key
                                          - path
                                      name:
                                        type: string
                                      optional:
                                        type: boolean
                                  serviceAccountToken:
                                    type: object
                                    properties:
                                      audience:
                                        type: string
                                      expirationSeconds:
                                        type: integer
                                        format: int64
                                      path:
                                        type: string
                                    required:
                                    - path
                        quobyte:
                          type: object
                          properties:
                            group:
                              type: string
                            readOnly:
                              type: boolean
                            registry:
                              type: string
                            tenant:
                              type: string
                            user:
                              type: string
                            volume:
                              type: string
                          required:
                          - registry
                          - volume
                        rbd:
                          type: object
                          properties:
                            fsType:
                              type: string
                            image:
                              type: string
                            keyring:
                              type: string
                            monitors:
                              type: array
                              items:
                                type: string
                            pool:
                              type: string
                            readOnly:
                              type: boolean
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                            user:
                              type: string
                          required:
                          - image
                          - monitors
                        scaleIO:
                          type: object
                          properties:
                            fsType:
                              type: string
                            gateway:
                              type: string
                            protectionDomain:
                              type: string
                            readOnly:
                              type: boolean
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                            sslEnabled:
                              type: boolean
                            storageMode:
                              type: string
                            storagePool:
                              type: string
                            system:
                              type: string
                            volumeName:
                              type: string
                          required:
                          - gateway
                          - secretRef
                          - system
                        secret:
                          type: object
                          properties:
                            defaultMode:
                              type: integer
                              format: int32
                            items:
                              type: array
                              items:
                                type: object
                                properties:
                                  key:
                                    type: string
                                  mode:
                                    type: integer
                                    format: int32
                                  path:
                                    type: string
                                required:
                                - key
                                - path
                            optional:
                              type: boolean
                            secretName:
                              type: string
                        storageos:
                          type: object
                          properties:
                            fsType:
                              type: string
                            readOnly:
                              type: boolean
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                            volumeName:
                              type: string
                            volumeNamespace:
                              type: string
                        vsphereVolume:
                          type: object
                          properties:
                            fsType:
                              type: string
                            storagePolicyID:
                              type: string
                            storagePolicyName:
                              type: string
                            volumePath:
                              type: string
                          required:
                          - volumePath
                      required:
                      - name
                  nodeSelector:
                    description: Node labels for every pod. A server's own selector wins.
                    type: object
                    additionalProperties:
                      type: string
                  tolerations:
                    description: Tolerations for every pod.
                    type: array
                    items:
                      type: object
                      properties:
                        effect:
                          type: string
                        key:
                          type: string
                        operator:
                          type: string
                        tolerationSeconds:
                          type: integer
                          format: int64
                        value:
                          type: string
              authz:
                description: How the servers know who is calling.
                type: object
                properties:
                  kubernetes:
                    description: Callers show a Kubernetes token. This is the default.
                    type: object
                    properties:
                      roles:
                        description: Roles that Feast's permissions name. Missing ones are created, with no rules.
                        type: array
                        items:
                          type: string
                  oidc:
                    description: Callers show a token from an OpenID Connect provider.
                    type: object
                    properties:
                      secretRef:
                        description: A Secret with any of `auth_discovery_url`, `client_id`, `client_secret`, `username`,
                          `password`, `audience` and `issuer`.
                        type: object
                        properties:
                          name:
                            description: The name of an object in the store's namespace.
                            type: string
                    required:
                    - secretRef
                  noAuth:
                    description: Anyone who reaches a server may use it. Deploying then needs no cluster-wide right.
                    type: boolean
                x-kubernetes-validations:
                - rule: '[has(self.kubernetes), has(self.oidc), has(self.noAuth)].exists_one(it, it)'
                  message: needs exactly one of kubernetes, oidc or noAuth
              cronJob:
                description: Commands that run on a schedule.
                type: object
                properties:
                  schedule:
                    description: A cron expression. Without one, the CronJob is a suspended template for manual Jobs.
                    type: string
                  timeZone:
                    description: The schedule's time zone, such as `Europe/Paris`.
                    type: string
                  suspend:
                    description: Start no Jobs.
                    type: boolean
                  concurrencyPolicy:
                    description: '`Allow`, `Forbid` or `Replace`.'
                    type: string
                  startingDeadlineSeconds:
                    description: Seconds within which a missed run still starts.
                    type: integer
                    format: int64
                  successfulJobsHistoryLimit:
                    description: Successful Jobs to keep.
                    type: integer
                    format: int32
                  failedJobsHistoryLimit:
                    description: Failed Jobs to keep.
                    type: integer
                    format: int32
                  annotations:
                    description: Annotations on the CronJob.
                    type: object
                    additionalProperties:
                      type: string
                  jobSpec:
                    description: Settings of each Job.
                    type: object
                    properties:
                      podTemplateAnnotations:
                        description: Annotations on the Job's pods.
                        type: object
                        additionalProperties:
                          type: string
                      parallelism:
                        description: Pods that run at once.
                        type: integer
                        format: int32
                      completions:
                        description: Pods that must succeed.
                        type: integer
                        format: int32
                      completionMode:
                        description: '`NonIndexed` or `Indexed`.'
                        type: string
                      activeDeadlineSeconds:
                        description: Seconds after which the Job is stopped.
                        type: integer
                        format: int64
                      backoffLimit:
                        description: Retries before the Job fails.
                        type: integer
                        format: int32
                      backoffLimitPerIndex:
                        description: Retries for each index of an indexed Job.
                        type: integer
                        format: int32
                      maxFailedIndexes:
                        description: Failed indexes after which an indexed Job fails.
                        type: integer
                        format: int32
                      podFailurePolicy:
                        description: Which failures count.
                        type: object
                        properties:
                          rules:
                            type: array
                            items:
                              type: object
                              properties:
                                action:
                                  type: string
                                onExitCodes:
                                  type: object
                                  properties:
                                    containerName:
                                      type: string
                                    operator:
                                      type: string
                                    values:
                                      type: array
                                      items:
                                        type: integer
                                        format: int32
                                  required:
                                  - operator
                                  - values
                                onPodConditions:
                                  type: array
                                  items:
                                    type: object
                                    properties:
                                      status:
                                        type: string
                                      type:
                                        type: string
                                    required:
                                    - status
                                    - type
                              required:
                              - action
                        required:
                        - rules
                      podReplacementPolicy:
                        description: '`TerminatingOrFailed` or `Failed`.'
                        type: string
                      ttlSecondsAfterFinished:
                        description: Seconds that a finished Job is kept.
                        type: integer
                        format: int32
                      suspend:
                        description: Create each Job suspended.
                        type: boolean
                  containerConfigs:
                    description: The kubectl containers that start the commands.
                    type: object
                    properties:
                      image:
                        description: The container's image.
                        type: string
                      imagePullPolicy:
                        description: '`Always`, `IfNotPresent` or `Never`.'
                        type: string
                      env:
                        description: Environment variables.
                        type: array
                        items:
                          type: object
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              type: object
                              properties:
                                configMapKeyRef:
                                  type: object
                                  properties:
                                    key:
                                      type: string
                                    name:
                                      type: string
                                    optional:
                                      type: boolean
                                  required:
                                  - key
                                fieldRef:
                                  type: object
                                  properties:
                                    apiVersion:
                                      type: string
                                    fieldPath:
                                      type: string
                                  required:
                                  - fieldPath
                                fileKeyRef:
                                  type: object
                                  properties:
                                    key:
                                      type: string
                                    optional:
                                      type: boolean
                                    path:
                                      type: string
                                    volumeName:
                                      type: string
                                  required:
                                  - key
                                  - path
                                  - volumeName
                                resourceFieldRef:
                                  type: object
                                  properties:
                                    containerName:
                                      type: string
                                    divisor:
                                      anyOf:
                                      - type: integer
                                      - type: string
                                      x-kubernetes-int-or-string: true
                                      pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                                    resource:
                                      type: string
                                  required:
                                  - resource
                                secretKeyRef:
                                  type: object
                                  properties:
                                    key:
                                      type: string
                                    name:
                                      type: string
                                    optional:
                                      type: boolean
                                  required:
                                  - key
                          required:
                          - name
                      envFrom:
                        description: Secrets and ConfigMaps whose keys become environment variables.
                        type: array
                        items:
                          type: object
                          properties:
                            configMapRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                optional:
                                  type: boolean
                            prefix:
                              type: string
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                optional:
                                  type: boolean
                      resources:
                        description: Requests and limits.
                        type: object
                        properties:
                          claims:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                request:
                                  type: string
                              required:
                              - name
                            x-kubernetes-list-type: map
                            x-kubernetes-list-map-keys:
                            - name
                          limits:
                            type: object
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              x-kubernetes-int-or-string: true
                              pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                          requests:
                            type: object
                            additionalProperties:
                              anyOf:
                              - type: integer
                              - type: string
                              x-kubernetes-int-or-string: true
                              pattern: ^[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                      nodeSelector:
                        description: Node labels for the whole pod, laid over `services.nodeSelector`.
                        type: object
                        additionalProperties:
                          type: string
                      commands:
                        description: Shell commands, run in turn; by default `feast materialize-incremental`, after `feast
                          apply` if there are no releases.
                        type: array
                        items:
                          type: string
            required:
            - feastProject
            x-kubernetes-validations:
            - rule: self.feastProject.matches('^[A-Za-z0-9][A-Za-z0-9_-]*$')
              message: must be ASCII letters, digits, _ and -, starting with a letter or digit; write one such as my_project
              fieldPath: .feastProject
          status:
            description: What runs, as the operator last saw it.
            type: object
            properties:
              applied:
                description: The spec with its defaults, as it was last deployed in full.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              clientConfigMap:
                description: The ConfigMap with the `feature_store.yaml` for clients.
                type: string
              cronJob:
                description: The store's CronJob.
                type: string
              feastVersion:
                description: The version of Feast in the servers' image; the default's until its tag or a pod tells.
                type: string
              selector:
                description: The label selector of the servers' pods.
                type: string
              serviceHostnames:
                description: Each server's `host:port` inside the cluster.
                type: object
                additionalProperties:
                  type: string
              externalAddresses:
                description: Each exposed server's address outside the cluster.
                type: object
                additionalProperties:
                  type: string
              pendingUpgrade:
                description: The fields of the held pods that an upgrade would change.
                type: array
                items:
                  type: string
              phase:
                description: '`Ready`, `Pending` or `Failed`.'
                type: string
              observedGeneration:
                description: The generation that this status describes.
                type: integer
                format: int64
              conditions:
                description: One for each component, `FeatureStore` for the whole, and `Stalled` while a rollout cannot finish
                  by itself.
                type: array
                items:
                  type: object
                  properties:
                    type:
                      description: A component, `FeatureStore` for the whole, or `Stalled`.
                      type: string
                    status:
                      description: Whether it holds.
                      type: string
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                    reason:
                      description: The cause, in one word.
                      type: string
                    message:
                      description: The cause, and what to do about it.
                      type: string
                    lastTransitionTime:
                      description: When `status` last changed.
                      type: string
                      format: date-time
                    observedGeneration:
                      description: The generation that it describes.
                      type: integer
                      format: int64
                  required:
                  - type
                  - status
              replicas:
                description: Pods that are ready.
                type: integer
                format: int32
              scalingStatus:
                description: Set if the store is scaled.
                type: object
                properties:
                  currentReplicas:
                    description: Pods that are ready.
                    type: integer
                    format: int32
                  desiredReplicas:
                    description: Pods that should run.
                    type: integer
                    format: int32
              wanted:
                description: The spec that the last run was given.
                type: object
                properties:
                  generation:
                    description: Its number, which grows with each edit of the spec.
                    type: integer
                    format: int64
                  specDigest:
                    description: A digest of the spec as it was written, if that is valid.
                    type: string
              deployed:
                description: The spec whose objects were last all written. `applied` shows it.
                type: object
                properties:
                  generation:
                    description: Its number, which grows with each edit of the spec.
                    type: integer
                    format: int64
                  specDigest:
                    description: A digest of the spec as it was written, if that is valid.
                    type: string
                  deploymentDigest:
                    description: A digest of the servers' Deployment, which that object carries too.
                    type: string
              lastReady:
                description: The last spec that a run saw rolled out and ready.
                type: object
                properties:
                  generation:
                    description: Its number, which grows with each edit of the spec.
                    type: integer
                    format: int64
                  specDigest:
                    description: A digest of the spec as it was written, if that is valid.
                    type: string
                  spec:
                    description: That spec with its defaults. It is left out while `applied` is the same.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
              release:
                description: Set if the store has releases.
                type: object
                properties:
                  revision:
                    description: 'The revision that was last tried: a digest of repository, image and configuration.'
                    type: string
                  commit:
                    description: Its commit, if the repository is in git.
                    type: string
                  phase:
                    description: '`Releasing`, `Released` or `Failed`.'
                    type: string
                  step:
                    description: 'While it lasts: `disarm`, `apply`, `roll`, `delete` or `undo`.'
                    type: string
                  message:
                    description: What it is doing, or why it has failed and what serves instead.
                    type: string
                  history:
                    description: The last ten releases that have ended, with the newest first.
                    type: array
                    items:
                      type: object
                      properties:
                        revision:
                          description: Its revision.
                          type: string
                        commit:
                          description: Its commit, if the repository is in git.
                          type: string
                        image:
                          description: The image of the online server, or else of the first server.
                          type: string
                        feastVersion:
                          description: The version of Feast in that image, if a Job got as far as telling it.
                          type: string
                        time:
                          description: When it ended.
                          type: string
                          format: date-time
                        outcome:
                          description: '`Released`, `Failed`, or `Abandoned` if the spec had moved on.'
                          type: string
              backup:
                description: Set once a backup has been taken, or has failed.
                type: object
                properties:
                  last:
                    description: The name of the last good backup.
                    type: string
                  lastTime:
                    description: When that was taken.
                    type: string
                    format: date-time
                  failure:
                    description: Why the last backup that failed did so. It stays after a good one.
                    type: string
                  failureTime:
                    description: When that was.
                    type: string
                    format: date-time
