apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "potsherd.metadata" (list . "-settings" "server") | nindent 2 }}
data:
  potsherd.toml: |
    {{- include "potsherd.settings" . | nindent 4 }}
