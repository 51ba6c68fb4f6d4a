{{- define "grant-issuer.url" -}}
{{ .Values.issuerURL | default (printf "http://%s.%s.svc:8080" (include "grant-issuer.fullname" .) .Release.Namespace) }}
{{- end -}}

{{/* Releases with lists can share a namespace, so each has its own. One that is installed keeps the key that it has. */}}
{{- define "grant-issuer.keySecret" -}}
{{- $name := include "grant-issuer.fullname" . -}}
{{- $inUse := list -}}
{{- if not .Values.keySecret -}}
{{- range lookup "apps/v1" "Deployment" .Release.Namespace $name | dig "spec" "template" "spec" "containers" list -}}
{{- range .args -}}
{{- if hasPrefix "--key-secret=" . }}{{ $inUse = append $inUse (trimPrefix "--key-secret=" .) }}{{ end -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{ coalesce .Values.keySecret (first $inUse) (printf "%s-key" (empty .Values.watchNamespaces | ternary "grant-issuer" $name)) }}
{{- end -}}

{{- define "grant-issuer.own" -}}
{{- $keySecret := include "grant-issuer.keySecret" . -}}
lease: grant-issuer
ports:
  - {name: http, port: 8080}
args:
  - {{ printf "--issuer=%s" (include "grant-issuer.url" .) | quote }}
  {{- with .Values.formerIssuerURLs }}
  - {{ printf "--former-issuers=%s" (join "," .) | quote }}
  {{- end }}
  - {{ printf "--key-secret=%s" $keySecret | quote }}
  - --key-rotation={{ .Values.keyRotation }}
  - --update-policy={{ .Values.updatePolicy }}
  - --agent={{ .Values.agent | default "fiberd-k8s" }}
  - --tenant-claim={{ .Values.tenantClaim }}
  - --apparmor-unconfined={{ .Values.apparmorUnconfined }}
  - --namespaced-audience={{ .Values.namespacedAudience }}
  {{- range $name, $list := .Values.policy }}
  - {{ printf "--%s=%s" (kebabcase $name) (join "," $list) | quote }}
  {{- end }}
rules:
  base: true
  {{- if .Values.watchNamespaces }}
  key: [{{ quote $keySecret }}]
  {{- end }}
# Not edit: an agent has SYS_ADMIN on its node.
view: {fiberd.io: [capacitygrants]}
{{- end -}}

{{ include "grant-issuer.controller" (list . "grant-issuer.own") }}
