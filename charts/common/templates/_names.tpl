{{/* Values that are newer than a release are absent under --reuse-values, so they are read as (.Values.a).b. */}}

{{/* The controller's name. .Chart.Name may be an alias. */}}
{{- define "sextet.program" -}}PROGRAM{{- end -}}

{{/* The name of the release's namespaced objects. It leaves room for a suffix. */}}
{{- define "sextet.fullname" -}}
{{- $part := .Chart.Name | lower | replace "_" "-" -}}
{{- $name := printf "%s-%s" .Release.Name $part -}}
{{- if .Chart.IsRoot -}}
{{- $name = ternary .Release.Name $name (contains $part .Release.Name) -}}
{{- else if gt (len $name) 52 -}}
{{- /* Under an umbrella, only the end tells the charts apart. */ -}}
{{- $name = printf "%s-%s" (trunc 43 $name | trimSuffix "-") (sha256sum $name | trunc 8) -}}
{{- end -}}
{{- .Values.fullnameOverride | default $name | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{/* Takes a name for a Service, which may have less in it than a release's. */}}
{{- define "sextet.serviceName" -}}
{{- if not (regexMatch "^[a-z][-a-z0-9]*$" .) }}{{ fail (printf "a Service cannot be called %s; set fullnameOverride to a name that starts with a letter, and has no dots" .) }}{{ end -}}
{{ . }}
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
{{- if kindIs "float64" .tag }}{{ fail "image.tag needs quotes, or --set-string: as a number, 1.0 would be read as 1" }}{{ end -}}
{{ include "sextet.mirrored" (list $ .repository) }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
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
