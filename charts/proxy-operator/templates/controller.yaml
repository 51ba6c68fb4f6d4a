{{- define "proxy-operator.own" -}}
lease: proxy-operator
args:
  - --cross-namespace={{ .Values.crossNamespace }}
  {{- with .Values.trustedNamespaces }}
  - --trusted-namespaces={{ join "," . }}
  {{- end }}
  - --enable-gateway-api={{ .Values.gatewayAPI }}
  - --workers={{ .Values.workers }}
  {{- with .Values.githubAPIURL }}
  - {{ printf "--github-api-url=%s" . | quote }}
  {{- end }}
{{- if .Values.webhook.enabled }}
  - --cert=/run/identity/tls.crt
  - --key=/run/identity/tls.key
volumes:
  - name: identity
    secret: {secretName: {{ include "proxy-operator.fullname" . }}-tls}
volumeMounts:
  - {name: identity, mountPath: /run/identity, readOnly: true}
{{- else }}
  - --disable-webhook
{{- end }}
rules: {base: true, gateway: {{ .Values.gatewayAPI }}}
{{- end -}}

{{- /* With the webhook, the CRDs are rendered beside its certificate. */}}
{{- $values := deepCopy .Values }}
{{- $_ := set $values.crds "install" (and $values.crds.install (not $values.webhook.enabled)) }}
{{ include "proxy-operator.controller" (list (dict "Values" $values "Release" .Release "Chart" .Chart "Files" .Files "Capabilities" .Capabilities) "proxy-operator.own") }}
