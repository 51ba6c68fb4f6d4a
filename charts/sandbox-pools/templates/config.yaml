{{- if .Values.allowedLabelDomains }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "sandbox-pools.metadata" . | nindent 2 }}
data:
  allowed-label-domains: {{ join "," .Values.allowedLabelDomains | quote }}
{{- end }}
