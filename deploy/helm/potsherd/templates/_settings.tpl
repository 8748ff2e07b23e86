{{/* potsherd.toml. Nothing in it depends on the number of members, so a resize restarts no pod. */}}
{{- define "potsherd.settings" -}}
{{- $isFast := eq .Values.preset "performance" }}
{{- $defaults := dict
  "shards" (include "potsherd.threads" .Values.resources.cpu | int)
  "io" (ternary "uring" "auto" $isFast)
  "pin-shards" (ternary "auto" "no" $isFast)
  "shutdown-delay" (ternary 5 0 .Values.cluster.enabled)
}}
{{- $fixed := dict
  "bind" "* -::*"
  "port" 6379
  "admin-port" 9121
  "requirepass-file" "/etc/potsherd/secret/password"
}}
{{- if .Values.tls.secret }}
{{- $_ := set $defaults "tls-auth-clients" "no" }}
{{- $_ := set $fixed "port" 0 }}
{{- $_ := set $fixed "tls-port" 6379 }}
{{- $_ := set $fixed "tls-cert-file" "/etc/potsherd/tls/tls.crt" }}
{{- $_ := set $fixed "tls-key-file" "/etc/potsherd/tls/tls.key" }}
{{- end }}
{{- if .Values.cluster.enabled }}
{{- $_ := set $fixed "cluster-enabled" true }}
{{- $_ := set $fixed "cluster-members-file" "/etc/potsherd/members/members.toml" }}
{{- end }}
{{- if .Values.persistence.enabled }}
{{- $_ := set $fixed "dir" "/data" }}
{{- $_ := set $fixed "warm-restart" true }}
{{- else }}
{{- $_ := set $fixed "save" "" }}
{{- $_ := set $fixed "warm-restart" false }}
{{- end }}
{{- range $name, $_ := .Values.settings }}
{{- if or (hasKey $fixed $name) (regexMatch "^cluster-|^(requirepass|masterauth)$" $name) }}
{{- fail (printf "settings.%s cannot be given: see values.yaml for what sets it" $name) }}
{{- end }}
{{- end }}
{{- $lines := list }}
{{- range $name, $value := mergeOverwrite $defaults .Values.settings $fixed }}
{{- $lines = append $lines (printf "%s = %s" $name (toRawJson $value)) }}
{{- end }}
{{- join "\n" $lines }}
{{- end }}
