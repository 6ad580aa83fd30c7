# Written by `make generate`; do not edit.
---
apiVersion: v1
kind: Service
metadata:
  name: feast-ansible-operator
  namespace: feast-operator-system
  labels:
    app.kubernetes.io/name: feast-operator
    app.kubernetes.io/part-of: feastops.k8s
    app.kubernetes.io/instance: feast-ansible-operator
    feast.dev/operator-namespace: feast-operator-system
spec:
  selector:
    app.kubernetes.io/name: feast-operator
    app.kubernetes.io/part-of: feastops.k8s
    app.kubernetes.io/instance: feast-ansible-operator
  ports:
  - name: metrics
    port: 8383
    targetPort: metrics
  - name: runtime-metrics
    port: 8384
    targetPort: runtime-metrics
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: feast-ansible-operator
  namespace: feast-operator-system
  labels:
    app.kubernetes.io/name: feast-operator
    app.kubernetes.io/part-of: feastops.k8s
    app.kubernetes.io/instance: feast-ansible-operator
    feast.dev/operator-namespace: feast-operator-system
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: feast-operator
      app.kubernetes.io/part-of: feastops.k8s
      app.kubernetes.io/instance: feast-ansible-operator
  template:
    metadata:
      labels:
        app.kubernetes.io/name: feast-operator
        app.kubernetes.io/part-of: feastops.k8s
        app.kubernetes.io/instance: feast-ansible-operator
        feast.dev/operator-namespace: feast-operator-system
    spec:
      serviceAccountName: feast-ansible-operator
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      terminationGracePeriodSeconds: 40
      containers:
      - name: operator
        image: feast-ansible-operator:2.0.0
        args:
        - --leader-elect
        - --leader-election-id=feast-ansible-operator
        - --max-concurrent-reconciles=2
        - --health-probe-bind-address=:6789
        - --metrics-bind-address=:8384
        env:
        - name: WATCH_NAMESPACE
        - name: WATCH_LABEL_SELECTOR
        - name: RELATED_IMAGE_FEATURE_SERVER
          value: quay.io/feastdev/feature-server:0.69.0
        - name: RELATED_IMAGE_CRON_JOB
          value: quay.io/openshift/origin-cli:4.17
        - name: FEAST_DISCOVERY_NAMESPACE
          value: feast-operator-system
        - name: METRICS_ADDRESS
          value: :8383
        - name: GOMEMLIMIT
          value: 128MiB
        ports:
        - name: health
          containerPort: 6789
        - name: metrics
          containerPort: 8383
        - name: runtime-metrics
          containerPort: 8384
        startupProbe:
          httpGet:
            path: /healthz
            port: health
          timeoutSeconds: 10
          periodSeconds: 2
          failureThreshold: 150
        livenessProbe:
          httpGet:
            path: /healthz
            port: metrics
          timeoutSeconds: 10
          periodSeconds: 20
        readinessProbe:
          httpGet:
            path: /readyz
            port: health
          timeoutSeconds: 10
          periodSeconds: 10
        resources:
          requests:
            cpu: 100m
            memory: 256Mi
          limits:
            memory: 640Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        volumeMounts:
        - name: tmp
          mountPath: /tmp
      volumes:
      - name: tmp
        emptyDir: {}
