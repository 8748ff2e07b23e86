{{- if .Values.envoy.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "potsherd.metadata" (list . "-proxy" "proxy") | nindent 2 }}
data:
  envoy.yaml: |
    {{- include "potsherd.envoyBootstrap" . | nindent 4 }}
{{- end }}
