{{/* Where the webhook's certificate comes from. It is empty if there is no webhook. */}}
{{- define "mesh-config.source" -}}
{{- $enabled := .Values.webhook.enabled -}}
{{ if ternary $enabled (empty .Values.watchNamespaces) (kindIs "bool" $enabled) }}{{ .Values.tls.source }}{{ end }}
{{- end -}}

{{/*
A generated certificate has configurations of its own. Otherwise Helm and the controller would contend for the
caBundle in an upgrade or a rollback to a release that sets it.
*/}}
{{- define "mesh-config.configurationName" -}}
{{ include "mesh-config.clusterName" . }}{{ if eq .Values.tls.source "generated" }}-generated{{ end }}
{{- end -}}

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
{{- $source := include "mesh-config.source" . }}
{{- $caBundle := ternary (b64enc .Values.tls.caBundle) "" (eq $source "secret") }}
{{- if $source }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ include "mesh-config.configurationName" . | quote }}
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
    {{- with .Values.watchNamespaces }}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: In, values: {{ uniq . | toJson }}}
    {{- end }}
    rules:
      - apiGroups: [config.aether.io]
        apiVersions: [v1]
        resources: [meshconfigs{{ if $whole }}, edgeconfigs, endpointpolicies, httpfilters{{ end }}]
        operations: [CREATE, UPDATE]
        scope: Namespaced
{{- end }}
{{- if $whole }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ include "mesh-config.configurationName" . | quote }}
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
