{{- /* Sites and pools outlive the release, and nothing would be left to remove their finalizer. */}}
{{- if and (not .Values.plain.clusterCIDRs) (include "site-cidr.createsRBAC" .) }}
{{- $own := include "site-cidr.own" . | fromYaml }}
{{- $lease := .Values.leaderElection.id | default $own.lease }}
{{- $labels := include "site-cidr.labels" . | fromYaml }}
{{- $hook := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $name := printf "%s-uninstall" (include "site-cidr.fullname" .) }}
{{- $role := printf "%s-uninstall" (include "site-cidr.clusterName" .) }}
{{- $account := include "site-cidr.accountName" . }}
{{- if ne (toString .Values.serviceAccount.create) "false" }}
{{- $account = $name }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{ dict "name" $name "namespace" .Release.Namespace "labels" $labels "annotations" $hook | toJson }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{ dict "name" $role "labels" $labels "annotations" $hook | toJson }}
rules:
  - {apiGroups: [unbounded-cloud.io], resources: [sites], verbs: [list, patch]}
  - {apiGroups: [net.unbounded-cloud.io], resources: [gatewaypools], verbs: [list, patch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ quote $lease }}, sextet-site-cidr-all], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{ dict "name" $role "labels" $labels "annotations" $hook | toJson }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ quote $account }}, namespace: {{ quote .Release.Namespace }}}
---
apiVersion: batch/v1
kind: Job
metadata: {{ dict "name" $name "namespace" .Release.Namespace "labels" $labels "annotations" $hook | toJson }}
spec:
  backoffLimit: 2
  activeDeadlineSeconds: 240
  ttlSecondsAfterFinished: 120
  template:
    metadata:
      labels: {{ merge dict (.Values.commonLabels | default dict) (.Values.podLabels | default dict) | toJson }}
    spec:
      restartPolicy: Never
      serviceAccountName: {{ quote $account }}
      # It has to start wherever the controller could.
      hostNetwork: true
      enableServiceLinks: false
      imagePullSecrets: {{ .Values.imagePullSecrets | default list | toJson }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ concat $own.tolerations (.Values.tolerations | default list) | toJson }}
      securityContext: {{ toJson .Values.podSecurityContext }}
      containers:
        - name: uninstall
          image: {{ include "site-cidr.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - {{ printf "--remove-finalizers=%s/%s" .Release.Namespace $lease | quote }}
            {{- with .Values.apiserverURL }}
            - {{ printf "--apiserver-url=%s" . | quote }}
            {{- end }}
          resources: {{ toJson .Values.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- $confined := dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) }}
          securityContext: {{ mergeOverwrite $confined (.Values.securityContext | default dict) | toJson }}
{{- end }}
