{{- if .Values.webhook.enabled }}
{{- $service := .Values.webhook.serviceName | default (printf "%s-webhook" (include "proxy-operator.fullname" .)) }}
{{- $secret := printf "%s-tls" (include "proxy-operator.fullname" .) }}
{{- $host := printf "%s.%s.svc" $service .Release.Namespace }}
{{- $data := (lookup "v1" "Secret" .Release.Namespace $secret).data | default dict }}
{{- if ne (get $data "host") (b64enc $host) }}
{{- $ca := genCA "proxy-operator-ca" 3650 }}
{{- $pair := genSignedCert $service nil (list $host) 3650 $ca }}
{{- $data = dict "host" (b64enc $host) "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $pair.Cert) "tls.key" (b64enc $pair.Key) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ quote $secret }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "proxy-operator.labels" . | nindent 4 }}
type: kubernetes.io/tls
data: {{ toJson $data }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ quote $service }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "proxy-operator.labels" . | nindent 4 }}
spec:
  # A replica is ready once it has listed the objects, and listing old ones needs the webhook.
  publishNotReadyAddresses: true
  selector:
    {{- include "proxy-operator.selectorLabels" . | nindent 4 }}
  ports:
    - {name: webhook, port: 443, targetPort: 8080}
{{- $client := dict "caBundle" (get $data "ca.crt") "service" (dict "name" $service "namespace" .Release.Namespace "path" "/conversion") }}
{{- range include "proxy-operator.crds" . | splitList "\n---\n" | rest }}
{{- $crd := fromJson . }}
{{- $_ := set $crd.spec "conversion" (dict "strategy" "Webhook" "webhook" (dict "conversionReviewVersions" (list "v1") "clientConfig" $client)) }}
{{- $_ := set (last $crd.spec.versions) "served" $.Values.webhook.serveV1alpha1 }}
---
{{ toJson $crd }}
{{- end }}
{{- else if .Values.webhook.serveV1alpha1 }}
{{- fail "webhook.serveV1alpha1 needs webhook.enabled" }}
{{- end }}
