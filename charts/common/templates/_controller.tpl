{{/*
Everything that one controller needs. Call it with the root context and the name of a template that
renders what is particular to the controller, as YAML:

  lease: the Lease's default name           rules: by name, the sets in rbac.yaml that it needs
  args: its own flags                       hostNetwork: true if it has to
  ports: [{name, port, servicePort}]        env, volumes, volumeMounts, tolerations: as in a Pod
*/}}
{{- define "sextet.controller" -}}
{{- $root := first . -}}
{{- $own := include (last .) $root | fromYaml -}}
{{- with $own.Error }}{{ fail . }}{{ end -}}
{{- $context := dict "root" $root "own" $own "lease" ($root.Values.leaderElection.id | default $own.lease) -}}
{{ include "sextet.crds" $root }}
{{ include "sextet.rbac" $context }}
{{ include "sextet.deployment" $context }}
{{ include "sextet.service" $context }}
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

{{- define "sextet.monitoring" -}}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "sextet.fullname" . }}-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "sextet.labels" . | nindent 4 }}
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  selector:
    {{- include "sextet.selectorLabels" . | nindent 4 }}
  ports:
    - name: admin
      port: {{ .Values.adminPort }}
      targetPort: admin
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
    - port: admin
      interval: {{ .Values.serviceMonitor.interval }}
      # Where a series names a namespace, it means the object's and not the controller's.
      honorLabels: true
{{- end }}
{{- end -}}

{{/* The end of every chart's notes. */}}
{{- define "sextet.notes" -}}
{{- $where := printf "--namespace %s" .Release.Namespace -}}
To see that it is up, and what it is doing:

  kubectl {{ $where }} rollout status deployment/{{ include "sextet.fullname" . }}
  kubectl {{ $where }} port-forward deployment/{{ include "sextet.fullname" . }} {{ .Values.adminPort }}
  curl localhost:{{ .Values.adminPort }}/debug/state
{{- if not .Values.crds.install }}

This release installs no CRDs. Until you apply the output of `{{ .Chart.Name }} crds`, its Pods stay unready.
{{- end }}
{{- end -}}
