{{- if and .Values.managedKubeProxy.enabled (not .Values.plain.clusterCIDRs) (include "site-cidr.createsRBAC" .) }}
{{- $name := printf "%s-mirror-pods" (include "site-cidr.clusterName" .) }}
# A static kube-proxy shows only as a mirror Pod.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name | quote }}
  namespace: kube-system
  labels:
    {{- include "site-cidr.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name | quote }}
  namespace: kube-system
  labels:
    {{- include "site-cidr.labels" . | nindent 4 }}
{{ include "site-cidr.binding" (list . "Role" $name) }}
{{- end }}
