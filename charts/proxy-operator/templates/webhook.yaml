{{- /* The name of the webhook's Service. It is empty if there is no webhook. */}}
{{- define "proxy-operator.webhookService" -}}
{{- $webhook := .Values.webhook | default dict -}}
{{- if ternary $webhook.enabled (or $webhook.serveV1alpha1 $webhook.serviceName) (kindIs "bool" $webhook.enabled) -}}
{{ $webhook.serviceName | default (printf "%s-webhook" (include "proxy-operator.fullname" .)) }}
{{- end -}}
{{- end -}}

{{- $service := include "proxy-operator.webhookService" . }}
{{- $webhook := .Values.webhook | default dict }}
{{- if $service }}
{{- if .Values.watchNamespaces }}
{{- fail "the webhook converts for the whole cluster; with watchNamespaces, set webhook.enabled=false" }}
{{- end }}
{{- $hasAuthority := or $webhook.caBundle $webhook.annotations }}
{{- if and $hasAuthority (not $webhook.secretName) }}
{{- fail "webhook.caBundle and webhook.annotations need webhook.secretName" }}
{{- else if and $webhook.secretName .Values.crds.install (not $hasAuthority) }}
{{- fail "webhook.secretName needs webhook.caBundle, or webhook.annotations that have one injected" }}
{{- end }}
apiVersion: v1
kind: Service
metadata:
  name: {{ quote $service }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "proxy-operator.labels" . | nindent 4 }}
spec:
  # A replica is ready once it has listed the objects, and listing old ones needs the webhook.
  publishNotReadyAddresses: true
  selector:
    {{- include "proxy-operator.selectorLabels" . | nindent 4 }}
  ports:
    - {name: webhook, port: 443, targetPort: 8080}
{{- /* Without a caBundle of its own, no apply of the chart clears the one that is injected. */}}
{{- $client := dict "service" (dict "name" $service "namespace" .Release.Namespace "path" "/conversion") }}
{{- with $webhook.caBundle }}{{ $_ := set $client "caBundle" (b64enc .) }}{{ end }}
{{- $anything := dict "openAPIV3Schema" (dict "type" "object" "x-kubernetes-preserve-unknown-fields" true) }}
{{- range include "proxy-operator.crds" . | splitList "\n---\n" | rest }}
{{- $crd := fromJson . }}
{{- $old := dict "name" "v1alpha1" "served" (not (empty $webhook.serveV1alpha1)) "storage" false "schema" $anything }}
{{- $_ := set $crd.spec "versions" (append $crd.spec.versions (merge $old (pick (first $crd.spec.versions) "subresources"))) }}
{{- $_ := set $crd.spec "conversion" (dict "strategy" "Webhook" "webhook" (dict "conversionReviewVersions" (list "v1") "clientConfig" $client)) }}
{{- $_ := merge $crd.metadata.annotations ($webhook.annotations | default dict) }}
---
{{ toJson $crd }}
{{- end }}
{{- $veto := printf "%s-keep-webhook" (include "proxy-operator.fullname" .) }}
---
# Helm deletes this as soon as it has made it. It stays where hooks are applied like any other object, and there
# keeps the Job below from acting on a live installation.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ quote $veto }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "proxy-operator.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: post-install,post-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
---
# The CRDs outlive the release, and must not go on calling its webhook. That has to answer until this is done.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "proxy-operator.fullname" . }}-retire
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "proxy-operator.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  activeDeadlineSeconds: 600
  ttlSecondsAfterFinished: 120
  template:
    metadata:
      {{- /* Not the release's own labels, by which the Service would select it. */}}
      labels: {{ merge dict (.Values.commonLabels | default dict) (.Values.podLabels | default dict) | toJson }}
    spec:
      restartPolicy: Never
      serviceAccountName: {{ include "proxy-operator.accountName" . | quote }}
      enableServiceLinks: false
      imagePullSecrets: {{ .Values.imagePullSecrets | default list | toJson }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ .Values.tolerations | default list | toJson }}
      securityContext: {{ toJson .Values.podSecurityContext }}
      containers:
        - name: retire
          image: {{ include "proxy-operator.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - --retire-v1alpha1
            - {{ printf "--webhook-service=%s/%s" .Release.Namespace $service | quote }}
            - {{ printf "--unless-config-map=%s/%s" .Release.Namespace $veto | quote }}
          resources: {{ toJson .Values.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- $confined := dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) }}
          securityContext: {{ mergeOverwrite $confined (.Values.securityContext | default dict) | toJson }}
{{- else if $webhook.serveV1alpha1 }}
{{- fail "webhook.serveV1alpha1 needs webhook.enabled" }}
{{- end }}
