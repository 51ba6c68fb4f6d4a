{{- if and .Values.agentRole.install (include "grant-issuer.createsRBAC" .) }}
{{- range .Values.watchNamespaces | default (list "") | uniq }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if . }}Role{{ else }}ClusterRole{{ end }}
metadata:
  name: fiberd-grant
  {{- with . }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "grant-issuer.labels" $ | nindent 4 }}
  annotations:
    # Agents outlive an uninstall, and still need it.
    helm.sh/resource-policy: keep
rules:
  - apiGroups: [""]
    resources: [pods, namespaces]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims]
    verbs: [get]
{{- end }}
{{- end }}
