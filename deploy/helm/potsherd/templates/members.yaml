{{- if .Values.cluster.enabled }}
{{- $name := include "potsherd.name" . }}
{{- $lines := list "cluster-members = [" }}
{{- range until (int .Values.cluster.members) }}
{{- $lines = append $lines (printf "  \"%s-%d.%s:6379\"," $name . (include "potsherd.domain" $)) }}
{{- end }}
{{- $text := append $lines "]" | join "\n" }}

{{- /*
An epoch lets a member load its snapshot. It is kept for as long as the installed list is the same.
Where that cannot be looked up, as under `helm template`, each rendering has a new one.
*/}}
{{- if .Values.persistence.enabled }}
{{- $installed := lookup "v1" "ConfigMap" .Release.Namespace (print $name "-members") | dig "data" "members.toml" "" }}
{{- $epoch := regexFind "^cluster-epoch = [0-9]+" $installed | trimPrefix "cluster-epoch = " | int64 }}
{{- if not (and $epoch (contains $text $installed)) }}
{{- $epoch = max (now | unixEpoch) (add1 $epoch) }}
{{- end }}
{{- $text = printf "cluster-epoch = %d\n%s" $epoch $text }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "potsherd.metadata" (list . "-members" "server") | nindent 2 }}
data:
  members.toml: |
    {{- $text | nindent 4 }}
{{- end }}
