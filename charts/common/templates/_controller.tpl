{{/*
Everything that one controller needs. Call it with the root context and the name of a template that
renders what is particular to the controller, as YAML:

  lease: the Lease's default name           rules: by name, the sets in rbac.yaml that it needs
  args: its own flags                       hostNetwork: true if it has to
  ports: [{name, port, servicePort}]        env, volumes, volumeMounts, tolerations: as in a Pod
  otherPorts: [{port}], outside its Service certificates: the Secrets that it keeps serving certificates in
  view, edit: by API group, the resources that are safe for those built-in roles
*/}}
{{- define "sextet.controller" -}}
{{- $root := first . -}}
{{- $own := include (last .) $root | fromYaml -}}
{{- with $own.Error }}{{ fail . }}{{ end -}}
{{- /* Releases that divide the namespaces between them may share one of their own. */ -}}
{{- $fullname := include "sextet.fullname" $root -}}
{{- $isOneOfSeveral := and (not (empty $root.Values.watchNamespaces)) (ne $fullname (include "sextet.program" $root)) -}}
{{- $lease := $root.Values.leaderElection.id | default (ternary $fullname $own.lease $isOneOfSeveral) -}}
{{- $context := dict "root" $root "own" $own "lease" $lease -}}
{{ include "sextet.crds" $root }}
{{ include "sextet.rbac" $context }}
{{ include "sextet.deployment" $context }}
{{ include "sextet.service" $context }}
{{ include "sextet.networkPolicy" $context }}
{{ include "sextet.monitoring" $root }}
{{ include "sextet.alerts" $root }}
{{- end -}}

{{/* Helm never upgrades what is in a chart's crds folder, so these are rendered like any object. */}}
{{- define "sextet.crds" -}}
{{- if .Values.crds.install }}
{{- range .Files.Get "crds.yaml" | splitList "\n---\n" | rest }}
{{- $crd := fromYaml . }}
{{- /* Deleting a CRD deletes every object of its kind. */}}
{{- $kept := dict "annotations" (dict "helm.sh/resource-policy" "keep") }}
---
{{ merge $crd (dict "metadata" $kept) | toJson }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "sextet.service" -}}
{{- $root := .root }}
{{- with .own.ports }}
{{- $_ := include "sextet.serviceName" (include "sextet.fullname" $root) }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "sextet.metadata" $root | nindent 2 }}
spec:
  selector:
    {{- include "sextet.selectorLabels" $root | nindent 4 }}
  ports:
    {{- range . }}
    - name: {{ .name }}
      port: {{ .servicePort | default .port }}
      targetPort: {{ .name }}
    {{- end }}
{{- end }}
{{- end -}}

{{- define "sextet.networkPolicy" -}}
{{- $own := .own }}
{{- with .root }}
{{- if (.Values.networkPolicy).enabled }}
{{- if $own.hostNetwork }}{{ fail "networkPolicy.enabled: no NetworkPolicy applies to these Pods, which are on the host network" }}{{ end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "sextet.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "sextet.selectorLabels" . | nindent 6 }}
  policyTypes: [Ingress{{ if .Values.networkPolicy.egress }}, Egress{{ end }}]
  ingress:
    {{- /* No selector matches an API server, which calls the webhooks. */}}
    {{- range concat ($own.ports | default list) ($own.otherPorts | default list) }}
    - ports: [{port: {{ .port }}}]
    {{- end }}
    - ports: [{port: {{ include "sextet.metricsPort" . }}}]
      from: {{ .Values.networkPolicy.metricsFrom | default (list (dict "namespaceSelector" (dict "matchLabels" (dict "metrics" "enabled")))) | toJson }}
  {{- with .Values.networkPolicy.egress }}
  egress: {{ toJson . }}
  {{- end }}
{{- end }}
{{- end }}
{{- end -}}

{{/* The end of every chart's notes. */}}
{{- define "sextet.notes" -}}
{{- $where := printf "--namespace %s" .Release.Namespace -}}
To see that it is up, and what it is doing:

  kubectl {{ $where }} rollout status deployment/{{ include "sextet.fullname" . }}
  kubectl sextet status --all-namespaces
{{- if not .Values.crds.install }}

This release installs no CRDs. If the cluster lacks them, its Pods stay unready until you apply the output of `{{ include "sextet.program" . }} crds`.
{{- end }}
{{- end -}}
