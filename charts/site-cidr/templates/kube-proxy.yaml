{{- /* The kube-proxies outlive the release, so what they run as has to. */}}
{{- if and .Values.managedKubeProxy.enabled .Values.managedKubeProxy.installAccount (not .Values.plain.clusterCIDRs) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: unbounded-net-kube-proxy
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "site-cidr.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
{{- if include "site-cidr.createsRBAC" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ printf "%s-kube-proxy" (include "site-cidr.clusterName" .) | quote }}
  labels:
    {{- include "site-cidr.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:node-proxier
subjects:
  - kind: ServiceAccount
    name: unbounded-net-kube-proxy
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
{{- end }}
