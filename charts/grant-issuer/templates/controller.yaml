{{- define "grant-issuer.url" -}}
{{ .Values.issuerURL | default (printf "http://%s.%s.svc:8080" (include "grant-issuer.fullname" .) .Release.Namespace) }}
{{- end -}}

{{- define "grant-issuer.own" -}}
lease: grant-issuer
ports:
  - {name: http, port: 8080}
args:
  - {{ printf "--issuer=%s" (include "grant-issuer.url" .) | quote }}
  - {{ printf "--key-secret=%s" .Values.keySecret | quote }}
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
  key: [{{ quote .Values.keySecret }}]
  {{- end }}
# Not edit: an agent has SYS_ADMIN on its node.
view: {fiberd.io: [capacitygrants]}
{{- end -}}

{{ include "grant-issuer.controller" (list . "grant-issuer.own") }}
