# No image is published. Build deploy/container/Dockerfile, push it, and name it here.
image:
  repository: potsherd
  # The chart's appVersion, if empty.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# A Secret that you create. Its name is the release's, if empty.
password:
  secret: ""
  key: password

# A Secret of the type kubernetes.io/tls. With one, port 6379 takes only TLS. To ask for client
# certificates, set tls-auth-clients, and tls-ca-cert-file to /etc/potsherd/tls/ca.crt.
tls:
  secret: ""

# Without a cluster there is one pod.
cluster:
  enabled: false
  members: 3
  domain: cluster.local

# standard: the RuntimeDefault seccomp profile, which refuses io_uring, and shared CPUs.
# performance: whole CPUs and io_uring. Each node needs `seccompProfile`, and the kubelet's static
# CPU manager policy.
preset: standard
# Where deploy/kubernetes/seccomp.json is, within the kubelet's seccomp folder.
seccompProfile: potsherd.json

# For each pod. There is one shard for each CPU, and `maxmemory` is 75% of the memory.
resources:
  cpu: 1
  memory: 1Gi

# Any of docs/settings.md, except those that the chart sets. A change restarts the pods.
settings:
  maxmemory-policy: allkeys-adaptive
  log-format: json

# A volume for each pod, to save to as it stops and load from as it starts.
persistence:
  enabled: false
  # A snapshot can be larger than the memory that its keys take.
  size: 2Gi
  storageClass: ""

# It must cover `shutdown-delay`, `shutdown-timeout` and the save.
terminationGracePeriodSeconds: 120

disruptionBudget:
  enabled: true
  maxUnavailable: 1

networkPolicy:
  enabled: true
  # Peers that may connect, besides pods labelled <name>-client=true in any namespace.
  clients: []
  # Peers that may reach the admin port.
  monitoring:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: monitoring
  # The server itself opens no connection, except for REPLICAOF.
  egress: []

# A proxy in front of the cluster, for clients that know nothing of clusters.
envoy:
  enabled: false
  image: docker.io/envoyproxy/envoy:v1.40.2
  replicas: 2
  resources:
    cpu: 1
    memory: 256Mi

podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
