# Generated from deploy/helm/potsherd by deploy/generate.sh.
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: potsherd-proxy
  namespace: "potsherd"
  labels:
    app.kubernetes.io/name: potsherd
    app.kubernetes.io/instance: "potsherd"
    app.kubernetes.io/component: proxy
data:
  envoy.yaml: |
    # Envoy's Redis proxy in front of a cluster. The variable POTSHERD_PASSWORD is the password both of
    # its clients and of the members.
    admin:
      address:
        socket_address: {address: 0.0.0.0, port_value: 9901}
      # The other paths can change or stop the proxy.
      allow_paths:
        - exact: /ready
        - exact: /stats/prometheus
    static_resources:
      listeners:
        - name: redis
          address:
            socket_address: {address: 0.0.0.0, port_value: 6379}
          filter_chains:
            - filters:
                - name: envoy.filters.network.redis_proxy
                  typed_config:
                    "@type": type.googleapis.com/envoy.extensions.filters.network.redis_proxy.v3.RedisProxy
                    stat_prefix: potsherd
                    downstream_auth_passwords:
                      - environment_variable: POTSHERD_PASSWORD
                    prefix_routes:
                      catch_all_route: {cluster: potsherd}
                    settings:
                      op_timeout: 5s
                      enable_redirection: true
                      # MOVED gives a member's name, not its IP address.
                      dns_cache_config:
                        name: members
                        dns_lookup_family: V4_PREFERRED
                        dns_refresh_rate: 5s
      clusters:
        - name: potsherd
          connect_timeout: 1s
          lb_policy: CLUSTER_PROVIDED
          dns_lookup_family: V4_PREFERRED
          cluster_type:
            name: envoy.clusters.redis
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.clusters.redis.v3.RedisClusterConfig
              cluster_refresh_rate: 2s
              redirect_refresh_interval: 1s
              redirect_refresh_threshold: 1
          load_assignment:
            cluster_name: potsherd
            endpoints:
              - lb_endpoints:
                  - endpoint:
                      address:
                        # Any member, to ask for the slot map.
                        socket_address:
                          address: potsherd-headless.potsherd.svc.cluster.local
                          port_value: 6379
          typed_extension_protocol_options:
            envoy.filters.network.redis_proxy:
              "@type": type.googleapis.com/envoy.extensions.filters.network.redis_proxy.v3.RedisProtocolOptions
              auth_password:
                environment_variable: POTSHERD_PASSWORD
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: potsherd-proxy
  namespace: "potsherd"
  labels:
    app.kubernetes.io/name: potsherd
    app.kubernetes.io/instance: "potsherd"
    app.kubernetes.io/component: proxy
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: potsherd
      app.kubernetes.io/instance: "potsherd"
      app.kubernetes.io/component: proxy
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
    - ports: [{port: 6379}]
      to:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: potsherd
              app.kubernetes.io/instance: "potsherd"
              app.kubernetes.io/component: server
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: potsherd-proxy
  namespace: "potsherd"
  labels:
    app.kubernetes.io/name: potsherd
    app.kubernetes.io/instance: "potsherd"
    app.kubernetes.io/component: proxy
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: potsherd
      app.kubernetes.io/instance: "potsherd"
      app.kubernetes.io/component: proxy
---
apiVersion: v1
kind: Service
metadata:
  name: potsherd-proxy
  namespace: "potsherd"
  labels:
    app.kubernetes.io/name: potsherd
    app.kubernetes.io/instance: "potsherd"
    app.kubernetes.io/component: proxy
spec:
  selector:
    app.kubernetes.io/name: potsherd
    app.kubernetes.io/instance: "potsherd"
    app.kubernetes.io/component: proxy
  ports:
    - {name: redis, port: 6379, targetPort: redis}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: potsherd-proxy
  namespace: "potsherd"
  labels:
    app.kubernetes.io/name: potsherd
    app.kubernetes.io/instance: "potsherd"
    app.kubernetes.io/component: proxy
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: potsherd
      app.kubernetes.io/instance: "potsherd"
      app.kubernetes.io/component: proxy
  template:
    metadata:
      labels:
        app.kubernetes.io/name: potsherd
        app.kubernetes.io/instance: "potsherd"
        app.kubernetes.io/component: proxy
        potsherd-client: "true"
      annotations:
        checksum/settings: 0792f547b9b758bb647593a28f72fa17a094e914d8160e63c0182e1f24e3531e
        prometheus.io/scrape: "true"
        prometheus.io/port: "9901"
        prometheus.io/path: /stats/prometheus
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
              app.kubernetes.io/component: proxy
      containers:
        - name: envoy
          image: "docker.io/envoyproxy/envoy:v1.40.2"
          command:
            - /bin/sh
            - -ec
            # The server drops a BOM and a line break from the password's file, and Envoy would not.
            - |
              POTSHERD_PASSWORD=$(sed '1s/^\xef\xbb\xbf//' /etc/potsherd/secret/password | tr -d '\r\n')
              export POTSHERD_PASSWORD
              exec envoy --config-path /etc/envoy/envoy.yaml --disable-hot-restart \
                --concurrency 1
          ports:
            - {name: redis, containerPort: 6379}
            - {name: admin, containerPort: 9901}
          readinessProbe:
            httpGet: {path: /ready, port: admin}
            periodSeconds: 2
          lifecycle:
            # It serves on while the Service stops sending it connections.
            preStop:
              exec:
                command: [sleep, "5"]
          resources:
            requests:
              cpu: "1"
              memory: 256Mi
            limits:
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: settings, mountPath: /etc/envoy, readOnly: true}
            - {name: password, mountPath: /etc/potsherd/secret, readOnly: true}
      volumes:
        - name: settings
          configMap: {name: potsherd-proxy}
        - name: password
          secret:
            secretName: "potsherd"
            defaultMode: 288 # 0440
            items:
              - key: "password"
                path: password
