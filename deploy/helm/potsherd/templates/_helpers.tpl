{{/* Short enough for every suffix, and for the hash that a StatefulSet adds to its pods' labels. */}}
{{- define "potsherd.name" -}}
{{- if gt (len .Release.Name) 48 }}
{{- fail "the release's name must have at most 48 characters" }}
{{- end }}
{{- .Release.Name }}
{{- end }}

{{/* Takes the root and a component: server or proxy. */}}
{{- define "potsherd.selector" -}}
app.kubernetes.io/name: potsherd
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* Takes the root, a suffix for the name, and a component. */}}
{{- define "potsherd.metadata" -}}
name: {{ include "potsherd.name" (first .) }}{{ index . 1 }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "potsherd.selector" . | nindent 2 }}
{{- end }}

{{/* The headless Service's name in DNS. Each pod's name is under it. */}}
{{- define "potsherd.domain" -}}
{{ include "potsherd.name" . }}-headless.{{ .Release.Namespace }}.svc.{{ .Values.cluster.domain }}
{{- end }}

{{/* A quantity of CPU, rounded up. */}}
{{- define "potsherd.threads" -}}
{{- $text := toString . }}
{{- divf (trimSuffix "m" $text) (ternary 1000 1 (hasSuffix "m" $text)) | ceil | int }}
{{- end }}

{{/* What every pod needs for the "restricted" standard. Takes its seccomp profile. */}}
{{- define "potsherd.podSecurity" -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    {{- toYaml . | nindent 4 }}
{{- end }}

{{- define "potsherd.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- end }}

{{/* Takes the root and a component. */}}
{{- define "potsherd.placement" -}}
{{- $values := (first .).Values -}}
topologySpreadConstraints:
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "potsherd.selector" . | nindent 8 }}
{{- range $name, $value := pick $values "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- if $value }}
{{ dict $name $value | toYaml }}
{{- end }}
{{- end }}
{{- with $values.image.pullSecrets }}
{{ dict "imagePullSecrets" . | toYaml }}
{{- end }}
{{- end }}

{{- define "potsherd.passwordVolume" -}}
- name: password
  secret:
    secretName: {{ .Values.password.secret | default (include "potsherd.name" .) | quote }}
    defaultMode: 288 # 0440
    items:
      - key: {{ .Values.password.key | quote }}
        path: password
{{- end }}
