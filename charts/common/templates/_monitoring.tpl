{{- define "sextet.metricsPort" -}}
{{ if (.Values.metrics).secure }}{{ .Values.metrics.port | default 8443 }}{{ else }}{{ .Values.adminPort }}{{ end }}
{{- end -}}

{{- define "sextet.monitoring" -}}
{{- $isSecure := (.Values.metrics).secure | default false }}
{{- $service := printf "%s-metrics" (include "sextet.fullname" .) }}
{{- $port := ternary "metrics" "admin" $isSecure }}
{{- if or $isSecure .Values.serviceMonitor.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "sextet.serviceName" $service }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (dict "app.kubernetes.io/component" "metrics") (include "sextet.labels" . | fromYaml) | toYaml | nindent 4 }}
spec:
  clusterIP: None
  selector:
    {{- include "sextet.selectorLabels" . | nindent 4 }}
  ports:
    - name: {{ $port }}
      port: {{ include "sextet.metricsPort" . }}
      targetPort: {{ $port }}
{{- end }}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- $labelled := dict "labels" (.Values.serviceMonitor.labels | default dict) }}
  {{- merge $labelled (include "sextet.metadata" . | fromYaml) | toYaml | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "sextet.selectorLabels" . | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - port: {{ $port }}
      interval: {{ .Values.serviceMonitor.interval }}
      # Where a series names a namespace, it means the object's and not the controller's.
      honorLabels: true
      {{- if $isSecure }}
      scheme: https
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      tlsConfig:
        serverName: {{ $service }}.{{ .Release.Namespace }}.svc
        ca:
          secret: {name: {{ .Values.metrics.secretName | default (printf "%s-tls" $service) | quote }}, key: ca.crt}
      {{- end }}
{{- end }}
{{- end -}}
