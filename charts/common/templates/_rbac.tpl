{{- define "sextet.rbac" -}}
{{- $own := .own }}
{{- $claim := printf "sextet-%s" (include "sextet.program" .root) }}
{{- $sets := merge (dict "election" (list .lease) "claims" (list $claim (printf "%s-all" $claim))) $own.rules }}
{{- with .root }}
{{- $secrets := $own.certificates | default list }}
{{- with (.Values.metrics).secure }}
{{- $_ := set $sets "secureMetrics" true }}
{{- if not $.root.Values.metrics.secretName }}{{ $secrets = append $secrets (printf "%s-metrics-tls" (include "sextet.fullname" $.root)) }}{{ end }}
{{- end }}
{{- $_ := set $sets "certificates" $secrets }}
{{- if ne (toString .Values.serviceAccount.create) "false" }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "sextet.accountName" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "sextet.labels" . | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- if include "sextet.createsRBAC" . }}
{{- $rules := include "sextet.rules" (list . $sets) | fromYaml }}
{{ include "sextet.role" (list . (include "sextet.fullname" .) .Release.Namespace $rules.own) }}
{{ include "sextet.role" (list . (include "sextet.clusterName" .) "" $rules.cluster) }}
{{- range .Values.watchNamespaces | default list | uniq }}
{{ include "sextet.role" (list $.root (include "sextet.clusterName" $.root) . $rules.served) }}
{{- end }}
{{- if and (ne (toString (.Values.rbac).aggregate) "false") (not .Values.watchNamespaces) }}
{{ include "sextet.aggregated" (list . "view" $own.view (list "get" "list" "watch")) }}
{{ include "sextet.aggregated" (list . "edit" $own.edit (list "get" "list" "watch" "create" "update" "patch" "delete" "deletecollection")) }}
{{- end }}
{{- end }}
{{- /* Without a duration, no other installation takes the namespace while this one is down. */}}
{{- range .Values.watchNamespaces | default list | uniq }}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: {{ $claim }}
  namespace: {{ quote . }}
  labels:
    {{- include "sextet.labels" $.root | nindent 4 }}
spec:
  holderIdentity: {{ printf "%s/%s" $.root.Release.Namespace $.lease | quote }}
{{- end }}
{{- end }}
{{- end -}}

{{/*
Rules from the chart's rbac.yaml, by where they belong: own, cluster and served. Takes the root context and the
wanted sets. A set is wanted with true, or with the names that its rules are to be limited to.
*/}}
{{- define "sextet.rules" -}}
{{- $all := (first .).Files.Get "rbac.yaml" | fromYaml }}
{{- $isListed := (first .).Values.watchNamespaces }}
{{- $rules := dict "own" list "cluster" list "served" list }}
{{- range $name, $wanted := last . }}
{{- if $wanted }}
{{- range required (printf "rbac.yaml has no set %s" $name) (get $all $name) }}
{{- if not (and $isListed .onlyForAllNamespaces) }}
{{- $place := "cluster" }}
{{- if .inOwnNamespace }}{{ $place = "own" }}{{ else if and $isListed (not .clusterScoped) }}{{ $place = "served" }}{{ end }}
{{- $rule := pick . "apiGroups" "resources" "resourceNames" "verbs" }}
{{- if .forGivenNames }}{{ $_ := set $rule "resourceNames" $wanted }}{{ end }}
{{- $_ := set $rules $place (append (get $rules $place) $rule) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- toYaml $rules }}
{{- end -}}

{{/* A role and its binding. Takes the root context, a name, a namespace or "" for the cluster, and the rules. */}}
{{- define "sextet.role" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty (index . 2)) }}
{{- $metadata := dict "name" (index . 1) "labels" (include "sextet.labels" (first .) | fromYaml) }}
{{- with index . 2 }}{{ $_ := set $metadata "namespace" . }}{{ end }}
{{- if last . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- toYaml (last .) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
{{ include "sextet.binding" (list (first .) $kind (index . 1)) }}
{{- end }}
{{- end -}}

{{/* Takes the root context, and the role's kind and name. */}}
{{- define "sextet.binding" -}}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ index . 1 }}
  name: {{ index . 2 | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "sextet.accountName" (first .) | quote }}
    namespace: {{ (first .).Release.Namespace | quote }}
{{- end -}}

{{/* Takes the root context, the built-in role, the resources by API group, and the verbs. */}}
{{- define "sextet.aggregated" -}}
{{- with index . 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ printf "%s-%s" (include "sextet.clusterName" (first $)) (index $ 1) | quote }}
  labels:
    {{- include "sextet.labels" (first $) | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ index $ 1 }}: "true"
rules:
  {{- range $group, $resources := . }}
  - {{ dict "apiGroups" (list $group) "resources" $resources "verbs" (last $) | toJson }}
  {{- end }}
{{- end }}
{{- end -}}
