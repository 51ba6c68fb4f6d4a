{{- define "proxy-operator.own" -}}
{{- $service := include "proxy-operator.webhookService" . -}}
{{- $readsClusterScoped := and (not (empty .Values.watchNamespaces)) (not (empty .Values.readClusterScoped)) -}}
lease: proxy-operator
args:
  {{- with include "proxy-operator.registry" . }}
  - {{ printf "--image-registry=%s" . | quote }}
  {{- end }}
  {{- if $readsClusterScoped }}
  - --read-cluster-scoped
  {{- end }}
  - --cross-namespace={{ .Values.crossNamespace }}
  {{- with .Values.trustedNamespaces }}
  - --trusted-namespaces={{ join "," . }}
  {{- end }}
  - --enable-gateway-api={{ .Values.gatewayAPI }}
  - --workers={{ .Values.workers }}
  {{- with .Values.githubAPIURL }}
  - {{ printf "--github-api-url=%s" . | quote }}
  {{- end }}
{{- if not $service }}
  - --disable-webhook
{{- else if .Values.webhook.secretName }}
  - --cert=/run/identity/tls.crt
  - --key=/run/identity/tls.key
volumes:
  - name: identity
    secret: {secretName: {{ quote .Values.webhook.secretName }}}
volumeMounts:
  - {name: identity, mountPath: /run/identity, readOnly: true}
{{- else }}
  - --webhook-service={{ .Release.Namespace }}/{{ $service }}
certificates: [{{ $service }}-serving-cert]
{{- end }}
{{- if $service }}
otherPorts: [{port: 8080}]
{{- end }}
rules:
  base: true
  gateway: {{ .Values.gatewayAPI }}
  clusterScoped: {{ $readsClusterScoped }}
  conversion: {{ not (empty $service) }}
# Not Proxies, which may hold a Vault token. Not edit: in a trusted namespace each kind administers every Proxy, and
# elsewhere a Backend takes a host on a Proxy that is not the editor's.
view: {proxy.f110.dev: [backends, roles, rolebindings, rpcpermissions]}
{{- end -}}

{{- /* With the webhook, the CRDs are rendered beside it. */}}
{{- $values := deepCopy .Values }}
{{- $_ := set $values.crds "install" (and $values.crds.install (empty (include "proxy-operator.webhookService" .))) }}
{{ include "proxy-operator.controller" (list (dict "Values" $values "Release" .Release "Chart" .Chart "Files" .Files "Capabilities" .Capabilities) "proxy-operator.own") }}
