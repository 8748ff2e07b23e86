{{- $name := include "potsherd.name" . }}
{{- $isFast := eq .Values.preset "performance" }}
{{- $cpu := .Values.resources.cpu }}
{{- if and $isFast (not (regexMatch "^[0-9]+$" (toString $cpu))) }}
{{- fail "the performance preset needs a whole number for resources.cpu" }}
{{- end }}
{{- $seccomp := dict "type" "RuntimeDefault" }}
{{- if $isFast }}
{{- $seccomp = dict "type" "Localhost" "localhostProfile" .Values.seccompProfile }}
{{- end }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "potsherd.metadata" (list . "" "server") | nindent 2 }}
spec:
  replicas: {{ ternary .Values.cluster.members 1 .Values.cluster.enabled }}
  serviceName: {{ $name }}-headless
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "potsherd.selector" (list . "server") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "potsherd.selector" (list . "server") | nindent 8 }}
      annotations:
        {{- $own := dict "prometheus.io/scrape" "true" "prometheus.io/port" "9121" }}
        {{- $_ := set $own "checksum/settings" (include "potsherd.settings" . | sha256sum) }}
        {{- mergeOverwrite $own .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      {{- include "potsherd.podSecurity" $seccomp | nindent 6 }}
      {{- include "potsherd.placement" (list . "server") | nindent 6 }}
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      containers:
        - name: potsherd
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [/usr/local/bin/potsherd, /etc/potsherd/settings/potsherd.toml]
          {{- if .Values.cluster.enabled }}
          args: [--cluster-member-index, $(POD_INDEX)]
          env:
            - name: POD_INDEX
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['apps.kubernetes.io/pod-index']
          {{- end }}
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
              cpu: {{ $cpu | quote }}
              memory: {{ .Values.resources.memory }}
            limits:
              {{- if $isFast }}
              cpu: {{ $cpu | quote }}
              {{- end }}
              memory: {{ .Values.resources.memory }}
          {{- include "potsherd.containerSecurity" . | nindent 10 }}
          volumeMounts:
            - {name: settings, mountPath: /etc/potsherd/settings, readOnly: true}
            - {name: password, mountPath: /etc/potsherd/secret, readOnly: true}
            {{- if .Values.tls.secret }}
            - {name: tls, mountPath: /etc/potsherd/tls, readOnly: true}
            {{- end }}
            {{- if .Values.cluster.enabled }}
            - {name: members, mountPath: /etc/potsherd/members, readOnly: true}
            {{- end }}
            {{- if .Values.persistence.enabled }}
            - {name: data, mountPath: /data}
            {{- end }}
      volumes:
        - name: settings
          configMap: {name: {{ $name }}-settings}
        {{- include "potsherd.passwordVolume" . | nindent 8 }}
        {{- with .Values.tls.secret }}
        - name: tls
          secret:
            secretName: {{ quote . }}
            defaultMode: 288 # 0440
        {{- end }}
        {{- if .Values.cluster.enabled }}
        - name: members
          configMap: {name: {{ $name }}-members}
        {{- end }}
  {{- if .Values.persistence.enabled }}
  # A member that has been scaled away has no use for its snapshot.
  persistentVolumeClaimRetentionPolicy:
    whenScaled: Delete
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ .Values.persistence.size }}
  {{- end }}
