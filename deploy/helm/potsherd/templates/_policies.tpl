{{/* Takes the root, a suffix for the name, and a component. */}}
{{- define "potsherd.disruptionBudget" -}}
{{- $budget := (first .).Values.disruptionBudget }}
{{- if $budget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "potsherd.metadata" . | nindent 2 }}
spec:
  maxUnavailable: {{ $budget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "potsherd.selector" . | nindent 6 }}
{{- end }}
{{- end }}

{{/* All but its egress rules. Takes the same. */}}
{{- define "potsherd.networkPolicy" -}}
{{- $root := first . -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "potsherd.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "potsherd.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: redis}]
      from:
        - namespaceSelector: {}
          podSelector:
            matchLabels:
              {{ include "potsherd.name" $root }}-client: "true"
        {{- with $root.Values.networkPolicy.clients }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    {{- /* A rule with no peers would let everyone in. */}}
    {{- with $root.Values.networkPolicy.monitoring }}
    - ports: [{port: admin}]
      from:
        {{- toYaml . | nindent 8 }}
    {{- end }}
{{- end }}
