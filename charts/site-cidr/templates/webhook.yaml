{{- if and (not .Values.plain.clusterCIDRs) (.Values.webhook).enabled }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ include "site-cidr.clusterName" . | quote }}
  labels:
    {{- include "site-cidr.labels" . | nindent 4 }}
webhooks:
  - name: site-cidr.net.unbounded-cloud.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: {{ .Values.webhook.failurePolicy }}
    timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
    # The controller adds the caBundle.
    clientConfig:
      service:
        name: {{ include "site-cidr.fullname" . | quote }}
        namespace: {{ quote .Release.Namespace }}
        path: /validate
    # So that a finalizer never waits for the webhook, nor the controller for itself.
    matchConditions:
      - name: spec-or-labels-change
        expression: >-
          oldObject == null || object.metadata.generation != oldObject.metadata.generation ||
          object.metadata.?labels != oldObject.metadata.?labels
    rules:
      - apiGroups: [unbounded-cloud.io]
        apiVersions: [v1alpha3]
        resources: [sites]
        operations: [CREATE, UPDATE]
      - apiGroups: [net.unbounded-cloud.io]
        apiVersions: [v1alpha1]
        resources: [gatewaypools, gatewaypoolpeerings, sitegatewaypoolassignments, sitepeerings]
        operations: [CREATE, UPDATE]
{{- end }}
