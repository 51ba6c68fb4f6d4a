{{/* Takes the root context, the path, and the CA bundle in base64. */}}
{{- define "mesh-config.clientConfig" -}}
clientConfig:
  service:
    name: {{ include "mesh-config.fullname" (first .) | quote }}
    namespace: {{ quote (first .).Release.Namespace }}
    path: {{ index . 1 }}
  {{- /* Where it is injected it is left out, so that an upgrade does not clear it. */}}
  {{- with last . }}
  caBundle: {{ quote . }}
  {{- end }}
{{- end }}

{{- $whole := (.Values.replacement).enabled }}
{{- $service := include "mesh-config.fullname" . }}
{{- $caBundle := ternary (b64enc .Values.tls.caBundle) "" (eq .Values.tls.source "secret") }}
{{- if eq .Values.tls.source "generated" }}
{{- $secret := include "mesh-config.secretName" . }}
{{- $data := (lookup "v1" "Secret" .Release.Namespace $secret).data | default dict }}
{{- if not (get $data "ca.crt") }}
{{- $ca := genCA "mesh-config-ca" 3650 }}
{{- $pair := genSignedCert $service nil (list (printf "%s.%s.svc" $service .Release.Namespace)) 3650 $ca }}
{{- $data = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $pair.Cert) "tls.key" (b64enc $pair.Key) }}
{{- end }}
{{- $caBundle = get $data "ca.crt" }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ quote $secret }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "mesh-config.labels" . | nindent 4 }}
type: kubernetes.io/tls
data: {{ toJson $data }}
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ include "mesh-config.clusterName" . | quote }}
  labels:
    {{- include "mesh-config.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.webhook.annotations }}
webhooks:
  - name: meshconfigs.config.aether.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: {{ .Values.webhook.failurePolicy }}
    timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
    {{- include "mesh-config.clientConfig" (list . "/validate" $caBundle) | nindent 4 }}
    rules:
      - apiGroups: [config.aether.io]
        apiVersions: [v1]
        resources: [meshconfigs{{ if $whole }}, edgeconfigs, endpointpolicies, httpfilters{{ end }}]
        operations: [CREATE, UPDATE]
        scope: Namespaced
{{- if $whole }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ include "mesh-config.clusterName" . | quote }}
  labels:
    {{- include "mesh-config.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.webhook.annotations }}
webhooks:
  {{- /* In this order no Pod is sent twice. */}}
  {{- range ternary (list "pod" "namespace") (list "pod") .Values.replacement.namespaceInjection }}
  - name: by-{{ . }}-label.pods.aether.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: {{ $.Values.replacement.podFailurePolicy }}
    timeoutSeconds: {{ $.Values.webhook.timeoutSeconds }}
    {{- include "mesh-config.clientConfig" (list $ "/mutate" $caBundle) | nindent 4 }}
    namespaceSelector:
      matchExpressions:
        # The mesh leaves these out, and our own Pods may need theirs in order to start.
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [{{ quote $.Release.Namespace }}, kube-system, spire-mgmt, spire-server, spire-system]
        {{- if eq . "namespace" }}
        - {key: aether.io/managed, operator: In, values: ["true"]}
        {{- end }}
    objectSelector:
      matchExpressions:
        {{- if eq . "pod" }}
        - {key: aether.io/managed, operator: In, values: ["true"]}
        {{- else }}
        - {key: aether.io/managed, operator: DoesNotExist}
        {{- end }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
        scope: Namespaced
  {{- end }}
{{- end }}
