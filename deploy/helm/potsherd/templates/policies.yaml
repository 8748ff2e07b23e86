{{- if .Values.networkPolicy.enabled }}
{{- include "potsherd.networkPolicy" (list . "" "server") }}
  egress:
    {{- toYaml .Values.networkPolicy.egress | nindent 4 }}
{{- end }}
{{- include "potsherd.disruptionBudget" (list . "" "server") }}
