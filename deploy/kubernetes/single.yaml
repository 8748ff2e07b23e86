# Generated from deploy/helm/potsherd by deploy/generate.sh.
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: potsherd
  namespace: "potsherd"
  labels:
    app.kubernetes.io/name: potsherd
    app.kubernetes.io/instance: "potsherd"
    app.kubernetes.io/component: server
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: potsherd
      app.kubernetes.io/instance: "potsherd"
      app.kubernetes.io/component: server
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: redis}]
      from:
        - namespaceSelector: {}
          podSelector:
            matchLabels:
              potsherd-client: "true"
    - ports: [{port: admin}]
      from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
  egress:
    []
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: potsherd
  namespace: "potsherd"
  labels:
    app.kubernetes.io/name: potsherd
    app.kubernetes.io/instance: "potsherd"
    app.kubernetes.io/component: server
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: potsherd
      app.kubernetes.io/instance: "potsherd"
      app.kubernetes.io/component: server
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: potsherd-settings
  namespace: "potsherd"
  labels:
    app.kubernetes.io/name: potsherd
    app.kubernetes.io/instance: "potsherd"
    app.kubernetes.io/component: server
data:
  potsherd.toml: |
    admin-port = 9121
    bind = "* -::*"
    io = "auto"
    log-format = "json"
    maxmemory-policy = "allkeys-adaptive"
    pin-shards = "no"
    port = 6379
    requirepass-file = "/etc/potsherd/secret/password"
    save = ""
    shards = 1
    shutdown-delay = 0
    warm-restart = false
---
apiVersion: v1
kind: Service
metadata:
  name: potsherd-headless
  namespace: "potsherd"
  labels:
    app.kubernetes.io/name: potsherd
    app.kubernetes.io/instance: "potsherd"
    app.kubernetes.io/component: server
spec:
  clusterIP: None
  # A member's name must resolve before it is ready, or clients would cache that it does not.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: potsherd
    app.kubernetes.io/instance: "potsherd"
    app.kubernetes.io/component: server
  ports:
    - {name: redis, port: 6379, targetPort: redis}
    - {name: admin, port: 9121, targetPort: admin}
---
apiVersion: v1
kind: Service
metadata:
  name: potsherd
  namespace: "potsherd"
  labels:
    app.kubernetes.io/name: potsherd
    app.kubernetes.io/instance: "potsherd"
    app.kubernetes.io/component: server
spec:
  selector:
    app.kubernetes.io/name: potsherd
    app.kubernetes.io/instance: "potsherd"
    app.kubernetes.io/component: server
    # More pods, however they came to be, would be separate caches.
    statefulset.kubernetes.io/pod-name: potsherd-0
  ports:
    - {name: redis, port: 6379, targetPort: redis}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: potsherd
  namespace: "potsherd"
  labels:
    app.kubernetes.io/name: potsherd
    app.kubernetes.io/instance: "potsherd"
    app.kubernetes.io/component: server
spec:
  replicas: 1
  serviceName: potsherd-headless
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: potsherd
      app.kubernetes.io/instance: "potsherd"
      app.kubernetes.io/component: server
  template:
    metadata:
      labels:
        app.kubernetes.io/name: potsherd
        app.kubernetes.io/instance: "potsherd"
        app.kubernetes.io/component: server
      annotations:
        checksum/settings: 102b1625f216aae742edd182f8c38c87c3e5ec10a062834c19ec7a6b9b4207d4
        prometheus.io/port: "9121"
        prometheus.io/scrape: "true"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: potsherd
              app.kubernetes.io/instance: "potsherd"
              app.kubernetes.io/component: server
      terminationGracePeriodSeconds: 120
      containers:
        - name: potsherd
          image: "potsherd:0.1.0"
          imagePullPolicy: IfNotPresent
          command: [/usr/local/bin/potsherd, /etc/potsherd/settings/potsherd.toml]
          ports:
            - {name: redis, containerPort: 6379}
            - {name: admin, containerPort: 9121}
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 8
            periodSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
          resources:
            requests:
              cpu: "1"
              memory: 1Gi
            limits:
              memory: 1Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: settings, mountPath: /etc/potsherd/settings, readOnly: true}
            - {name: password, mountPath: /etc/potsherd/secret, readOnly: true}
      volumes:
        - name: settings
          configMap: {name: potsherd-settings}
        - name: password
          secret:
            secretName: "potsherd"
            defaultMode: 288 # 0440
            items:
              - key: "password"
                path: password
