{{- define "sextet.rbac" -}}
{{- $own := .own }}
{{- $sets := merge (dict "election" (list .lease)) $own.rules }}
{{- with .root }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "sextet.metadata" . | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "sextet.metadata" . | nindent 2 }}
rules:
  {{- include "sextet.rules" (list . $sets true) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "sextet.metadata" . | nindent 2 }}
{{ include "sextet.binding" (list . "Role" (include "sextet.fullname" .)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "sextet.clusterName" . | quote }}
  labels:
    {{- include "sextet.labels" . | nindent 4 }}
rules:
  {{- include "sextet.rules" (list . $sets false) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "sextet.clusterName" . | quote }}
  labels:
    {{- include "sextet.labels" . | nindent 4 }}
{{ include "sextet.binding" (list . "ClusterRole" (include "sextet.clusterName" .)) }}
{{- end }}
{{- end -}}

{{/*
Rules from the chart's rbac.yaml. Takes the root context, the wanted sets, and whether the rules are for the
release's namespace. A set is wanted with true, or with the names that its rules are to be limited to.
*/}}
{{- define "sextet.rules" -}}
{{- $all := (first .).Files.Get "rbac.yaml" | fromYaml }}
{{- $isLocal := last . }}
{{- $rules := list }}
{{- range $name, $wanted := index . 1 }}
{{- if $wanted }}
{{- range required (printf "rbac.yaml has no set %s" $name) (get $all $name) }}
{{- if eq (.inOwnNamespace | default false) $isLocal }}
{{- $rule := omit . "inOwnNamespace" "forGivenNames" }}
{{- if .forGivenNames }}{{ $_ := set $rule "resourceNames" $wanted }}{{ end }}
{{- $rules = append $rules $rule }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- toYaml $rules }}
{{- end -}}

{{/* Takes the root context, and the role's kind and name. */}}
{{- define "sextet.binding" -}}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ index . 1 }}
  name: {{ index . 2 | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "sextet.fullname" (first .) | quote }}
    namespace: {{ (first .).Release.Namespace | quote }}
{{- end -}}
