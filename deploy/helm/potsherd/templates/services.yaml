apiVersion: v1
kind: Service
metadata:
  {{- include "potsherd.metadata" (list . "-headless" "server") | nindent 2 }}
spec:
  clusterIP: None
  # A member's name must resolve before it is ready, or clients would cache that it does not.
  publishNotReadyAddresses: true
  selector:
    {{- include "potsherd.selector" (list . "server") | nindent 4 }}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
    - {name: admin, port: 9121, targetPort: admin}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "potsherd.metadata" (list . "" "server") | nindent 2 }}
spec:
  selector:
    {{- include "potsherd.selector" (list . "server") | nindent 4 }}
    {{- if not .Values.cluster.enabled }}
    # More pods, however they came to be, would be separate caches.
    statefulset.kubernetes.io/pod-name: {{ include "potsherd.name" . }}-0
    {{- end }}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
