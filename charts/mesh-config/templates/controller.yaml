{{- define "mesh-config.own" -}}
{{- $source := include "mesh-config.source" . -}}
{{- $isInjected := has $source (list "generated" "spire") -}}
{{- $configuration := include "mesh-config.configurationName" . -}}
{{- $whole := (.Values.replacement).enabled | default false -}}
{{- if and (eq $source "secret") (not .Values.tls.caBundle) (not .Values.webhook.annotations) }}
{{- fail "tls.source=secret needs tls.caBundle, or webhook.annotations for an injector: the API server would not trust the webhook" }}
{{- else if and $source (ne $source "secret") .Values.tls.secretName }}
{{- fail "tls.secretName needs tls.source=secret" }}
{{- end }}
{{- if $whole }}
{{- if .Values.watchNamespaces }}
{{- fail "replacement.enabled works for the whole cluster, so it cannot go with watchNamespaces" }}
{{- else if not $source }}
{{- fail "replacement.enabled needs webhook.enabled" }}
{{- else if ne .Release.Namespace .Values.fallbackNamespace }}
{{- fail "replacement.enabled needs the release in fallbackNamespace, where the agents run" }}
{{- end }}
{{- end -}}
# Not the Lease of Aether's own controller: holding that would stop its other work.
lease: mesh-config
{{- if $source }}
# The Service leads only to Pods that have the port's name. So in an upgrade to or from a generated certificate,
# no call goes to an old Pod, whose certificate is no longer trusted.
ports:
  - {name: {{ ternary "admission" "webhook" (eq $source "generated") }}, port: 9443, servicePort: 443}
{{- end }}
# Agents lift this taint, and wait for our ConfigMap before they start.
tolerations:
  - {key: aether.io/agent-not-ready, operator: Exists, effect: NoSchedule}
args:
  - {{ printf "--fallback-namespace=%s" .Values.fallbackNamespace | quote }}
  - {{ printf "--mesh-config-configmap=%s" .Values.configMapName | quote }}
  - --node-taint-guard={{ $whole }}
  {{- with .Values.meshDomain }}
  - {{ printf "--mesh-domain=%s" . | quote }}
  {{- end }}
  {{- with .Values.otlpEndpoint }}
  - {{ printf "--otlp-endpoint=%s" . | quote }}
  {{- end }}
  {{- with (.Values.replacement).identityGateImage }}
  - --identity-gate
  - {{ printf "--identity-gate-image=%s" (include "mesh-config.mirrored" (list $ .)) | quote }}
  {{- end }}
  {{- if $isInjected }}
  - {{ printf "--webhook-config-name=%s" $configuration | quote }}
  {{- if $whole }}
  - {{ printf "--mutating-webhook-config-name=%s" $configuration | quote }}
  {{- end }}
  {{- end }}
{{- if not $source }}
  - --webhook-bind-address=0
{{- else if eq $source "generated" }}
  - --webhook-service={{ include "mesh-config.fullname" . }}
certificates: [{{ include "mesh-config.fullname" . }}-serving-cert]
{{- else }}
  {{- if eq $source "spire" }}
  - --spire-enabled
  - {{ printf "--spire-workload-socket=/run/identity/%s" .Values.tls.spire.socketName | quote }}
  {{- else }}
  - --webhook-cert-dir=/run/identity
  {{- end }}
volumes:
  - name: identity
    {{- if eq $source "spire" }}
    csi: {driver: {{ quote .Values.tls.spire.csiDriver }}, readOnly: true}
    {{- else }}
    secret: {secretName: {{ required "tls.source=secret needs tls.secretName" .Values.tls.secretName | quote }}}
    {{- end }}
volumeMounts:
  - {name: identity, mountPath: /run/identity, readOnly: true}
{{- end }}
{{- if .Values.otlpEndpoint }}
# Tells the replicas' series apart.
env:
  - {name: OTEL_RESOURCE_ATTRIBUTES, value: "k8s.pod.name=$(POD_NAME),k8s.namespace.name=$(POD_NAMESPACE)"}
{{- end }}
rules:
  base: [{{ quote .Values.configMapName }}]
  {{- if $isInjected }}
  injector: [{{ quote $configuration }}]
  {{- if $whole }}
  mutatingInjector: [{{ quote $configuration }}]
  {{- end }}
  {{- end }}
  taintGuard: {{ $whole }}
  filters: {{ $whole }}
# A MeshConfig holds no secret, and writes a ConfigMap that an editor of its namespace may write anyway. The base
# reaches further, but an editor of that namespace can already change the agents.
view: {config.aether.io: [meshconfigs]}
edit: {config.aether.io: [meshconfigs]}
{{- end -}}

{{ include "mesh-config.controller" (list . "mesh-config.own") }}
{{- $listed := .Values.watchNamespaces }}
{{- if and $listed (not (has .Values.fallbackNamespace $listed)) (include "mesh-config.createsRBAC" .) }}
{{- $rules := (include "mesh-config.rules" (list . (dict "inheritance" true)) | fromYaml).served }}
{{ include "mesh-config.role" (list . (printf "%s-base" (include "mesh-config.clusterName" .)) .Values.fallbackNamespace $rules) }}
{{- end }}
