{{- if .Values.envoy.enabled }}
{{- if not .Values.cluster.enabled }}
{{- fail "envoy.enabled needs cluster.enabled: one pod needs no proxy" }}
{{- end }}
{{- if .Values.tls.secret }}
{{- fail "envoy.enabled and tls.secret do not go together: the proxy is set up for plain TCP" }}
{{- end }}
{{- $name := include "potsherd.name" . }}
{{- $resources := .Values.envoy.resources }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "potsherd.metadata" (list . "-proxy" "proxy") | nindent 2 }}
spec:
  replicas: {{ .Values.envoy.replicas }}
  selector:
    matchLabels:
      {{- include "potsherd.selector" (list . "proxy") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "potsherd.selector" (list . "proxy") | nindent 8 }}
        {{ $name }}-client: "true"
      annotations:
        checksum/settings: {{ include "potsherd.envoyBootstrap" . | sha256sum }}
        prometheus.io/scrape: "true"
        prometheus.io/port: "9901"
        prometheus.io/path: /stats/prometheus
    spec:
      {{- include "potsherd.podSecurity" (dict "type" "RuntimeDefault") | nindent 6 }}
      {{- include "potsherd.placement" (list . "proxy") | nindent 6 }}
      containers:
        - name: envoy
          image: {{ .Values.envoy.image | quote }}
          command:
            - /bin/sh
            - -ec
            # The server drops a BOM and a line break from the password's file, and Envoy would not.
            - |
              POTSHERD_PASSWORD=$(sed '1s/^\xef\xbb\xbf//' /etc/potsherd/secret/password | tr -d '\r\n')
              export POTSHERD_PASSWORD
              exec envoy --config-path /etc/envoy/envoy.yaml --disable-hot-restart \
                --concurrency {{ include "potsherd.threads" $resources.cpu }}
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
              cpu: {{ $resources.cpu | quote }}
              memory: {{ $resources.memory }}
            limits:
              memory: {{ $resources.memory }}
          {{- include "potsherd.containerSecurity" . | nindent 10 }}
          volumeMounts:
            - {name: settings, mountPath: /etc/envoy, readOnly: true}
            - {name: password, mountPath: /etc/potsherd/secret, readOnly: true}
      volumes:
        - name: settings
          configMap: {name: {{ $name }}-proxy}
        {{- include "potsherd.passwordVolume" . | nindent 8 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "potsherd.metadata" (list . "-proxy" "proxy") | nindent 2 }}
spec:
  selector:
    {{- include "potsherd.selector" (list . "proxy") | nindent 4 }}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
{{- if .Values.networkPolicy.enabled }}
---
{{ include "potsherd.networkPolicy" (list . "-proxy" "proxy") }}
  egress:
    - ports: [{port: 6379}]
      to:
        - podSelector:
            matchLabels:
              {{- include "potsherd.selector" (list . "server") | nindent 14 }}
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
{{- end }}
{{- include "potsherd.disruptionBudget" (list . "-proxy" "proxy") }}
{{- end }}
