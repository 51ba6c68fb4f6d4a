{{/* Values that are newer than a release are absent under --reuse-values, so they are read as (.Values.a).b. */}}

{{/* The controller's name. .Chart.Name may be an alias. */}}
{{- define "sextet.program" -}}PROGRAM{{- end -}}

{{/* The name of the release's namespaced objects. It leaves room for a suffix. */}}
{{- define "sextet.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) (contains .Chart.Name .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{/* The name of its objects outside its namespace, which releases elsewhere must not share. */}}
{{- define "sextet.clusterName" -}}
{{ include "sextet.fullname" . }}-{{ .Release.Namespace }}
{{- end -}}

{{- define "sextet.accountName" -}}
{{- if eq (toString .Values.serviceAccount.create) "false" -}}
{{ required "serviceAccount.create=false needs serviceAccount.name" .Values.serviceAccount.name }}
{{- else -}}
{{ .Values.serviceAccount.name | default (include "sextet.fullname" .) }}
{{- end -}}
{{- end -}}

{{/* Not empty unless rbac.create is false. */}}
{{- define "sextet.createsRBAC" -}}
{{ if ne (toString (.Values.rbac).create) "false" }}true{{ end }}
{{- end -}}

{{/* The registry that all images come from, if there is one. */}}
{{- define "sextet.registry" -}}
{{ .Values.imageRegistry | default (.Values.global).imageRegistry | default "" | trimSuffix "/" }}
{{- end -}}

{{/* Takes the root context and an image or a repository, and puts that registry in place of its own. */}}
{{- define "sextet.mirrored" -}}
{{- with include "sextet.registry" (first .) -}}
{{ . }}/{{ regexReplaceAll (printf "^(%s|localhost|[^/]*[.:][^/]*)/" (regexQuoteMeta .)) (last $) "" }}
{{- else -}}
{{ last . }}
{{- end -}}
{{- end -}}

{{- define "sextet.image" -}}
{{- with .Values.image -}}
{{ include "sextet.mirrored" (list $ .repository) }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ if kindIs "float64" .tag }}{{ int64 .tag }}{{ else }}{{ .tag | default $.Chart.AppVersion }}{{ end }}{{ end }}
{{- end -}}
{{- end -}}

{{- define "sextet.selectorLabels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "sextet.labels" -}}
{{- $ours := dict "app.kubernetes.io/version" .Chart.AppVersion "app.kubernetes.io/part-of" "sextet" "app.kubernetes.io/managed-by" .Release.Service -}}
{{- $fixed := merge (include "sextet.selectorLabels" . | fromYaml) (dict "sextet/controller" (include "sextet.program" .)) -}}
{{ merge $fixed (.Values.commonLabels | default dict) $ours | toYaml }}
{{- end -}}

{{/* The metadata of a namespaced object with the release's name. */}}
{{- define "sextet.metadata" -}}
name: {{ include "sextet.fullname" . | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "sextet.labels" . | nindent 2 }}
{{- end -}}
