{{- define "mesh-config.secretName" -}}
{{- if eq .Values.tls.source "secret" -}}
{{ required "tls.source=secret needs tls.secretName" .Values.tls.secretName }}
{{- else -}}
{{ include "mesh-config.fullname" . }}-tls
{{- end -}}
{{- end -}}

{{- define "mesh-config.own" -}}
{{- $spire := eq .Values.tls.source "spire" -}}
{{- $whole := (.Values.replacement).enabled | default false -}}
{{- if and $whole (ne .Release.Namespace .Values.fallbackNamespace) }}
{{- fail "replacement.enabled needs the release in fallbackNamespace, where the agents run" }}
{{- end -}}
# Not the Lease of Aether's own controller: holding that would stop its other work.
lease: mesh-config
ports:
  - {name: webhook, port: 9443, servicePort: 443}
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
  - {{ printf "--identity-gate-image=%s" . | quote }}
  {{- end }}
  {{- if $spire }}
  - --spire-enabled
  - {{ printf "--spire-workload-socket=/run/identity/%s" .Values.tls.spire.socketName | quote }}
  - {{ printf "--webhook-config-name=%s" (include "mesh-config.clusterName" .) | quote }}
  {{- if $whole }}
  - {{ printf "--mutating-webhook-config-name=%s" (include "mesh-config.clusterName" .) | quote }}
  {{- end }}
  {{- else }}
  - --webhook-cert-dir=/run/identity
  {{- end }}
{{- if .Values.otlpEndpoint }}
# Tells the replicas' series apart.
env:
  - {name: OTEL_RESOURCE_ATTRIBUTES, value: "k8s.pod.name=$(POD_NAME),k8s.namespace.name=$(POD_NAMESPACE)"}
{{- end }}
volumes:
  - name: identity
    {{- if $spire }}
    csi: {driver: {{ quote .Values.tls.spire.csiDriver }}, readOnly: true}
    {{- else }}
    secret: {secretName: {{ include "mesh-config.secretName" . | quote }}}
    {{- end }}
volumeMounts:
  - {name: identity, mountPath: /run/identity, readOnly: true}
rules:
  base: [{{ quote .Values.configMapName }}]
  {{- if $spire }}
  injector: [{{ include "mesh-config.clusterName" . | quote }}]
  {{- if $whole }}
  mutatingInjector: [{{ include "mesh-config.clusterName" . | quote }}]
  {{- end }}
  {{- end }}
  taintGuard: {{ $whole }}
  filters: {{ $whole }}
{{- end -}}

{{- /* Beside Aether the CRD is there already, and Helm refuses to take over what it did not make. */}}
{{- $values := deepCopy .Values }}
{{- with lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "meshconfigs.config.aether.io" }}
{{- $owner := .metadata.annotations | default dict }}
{{- $isOurs := and (eq (get $owner "meta.helm.sh/release-name") $.Release.Name) (eq (get $owner "meta.helm.sh/release-namespace") $.Release.Namespace) }}
{{- $_ := set $values.crds "install" (and $values.crds.install $isOurs) }}
{{- end }}
{{ include "mesh-config.controller" (list (dict "Values" $values "Release" .Release "Chart" .Chart "Files" .Files "Capabilities" .Capabilities) "mesh-config.own") }}
