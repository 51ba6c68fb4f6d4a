{{- define "sextet.deployment" -}}
{{- $own := .own }}
{{- $lease := .lease }}
{{- with .root }}
{{- $metrics := .Values.metrics | default dict }}
{{- $args := list }}
{{- $env := list }}
{{- $volumes := $own.volumes | default list }}
{{- $mounts := $own.volumeMounts | default list }}
{{- $ports := concat (list (dict "name" "admin" "port" .Values.adminPort)) ($own.ports | default list) }}
{{- with .Values.watchNamespaces }}
{{- $args = append $args (printf "--watch-namespaces=%s" (join "," .)) }}
{{- end }}
{{- with (.Values.tracing).endpoint }}
{{- $args = append $args "--enable-tracing" }}
{{- $env = append $env (dict "name" "OTEL_EXPORTER_OTLP_ENDPOINT" "value" .) }}
{{- end }}
{{- if $metrics.secure }}
{{- $ports = append $ports (dict "name" "metrics" "port" (include "sextet.metricsPort" .)) }}
{{- $args = append $args (printf "--secure-metrics-addr=:%s" (include "sextet.metricsPort" .)) }}
{{- if $metrics.secretName }}
{{- $args = append $args "--secure-metrics-cert-dir=/run/metrics" }}
{{- $volumes = append $volumes (dict "name" "metrics" "secret" (dict "secretName" $metrics.secretName)) }}
{{- $mounts = append $mounts (dict "name" "metrics" "mountPath" "/run/metrics" "readOnly" true) }}
{{- else }}
{{- $args = append $args (printf "--secure-metrics-service=%s-metrics" (include "sextet.fullname" .)) }}
{{- end }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "sextet.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate:
      {{- /* On the host network a new Pod may need the old one's port. */}}
      maxUnavailable: {{ if $own.hostNetwork }}1{{ else }}0{{ end }}
      maxSurge: {{ if $own.hostNetwork }}0{{ else }}1{{ end }}
  selector:
    matchLabels:
      {{- include "sextet.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "sextet.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      serviceAccountName: {{ include "sextet.accountName" . | quote }}
      {{- if $own.hostNetwork }}
      hostNetwork: true
      {{- end }}
      enableServiceLinks: false
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      imagePullSecrets: {{ .Values.imagePullSecrets | default list | toJson }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      affinity: {{ toJson .Values.affinity }}
      tolerations: {{ concat ($own.tolerations | default list) (.Values.tolerations | default list) | default list | toJson }}
      topologySpreadConstraints:
        {{- $selector := include "sextet.selectorLabels" . | fromYaml }}
        {{- range .Values.topologySpreadConstraints }}
        - {{ merge (deepCopy .) (ternary dict (dict "labelSelector" (dict "matchLabels" $selector)) (hasKey . "labelSelector")) | toJson }}
        {{- else }}
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{ toJson $selector }}
          matchLabelKeys: [pod-template-hash]
        {{- end }}
        {{- end }}
      securityContext: {{ toJson .Values.podSecurityContext }}
      volumes: {{ concat $volumes (.Values.extraVolumes | default list) | default list | toJson }}
      containers:
        - name: {{ include "sextet.program" . }}
          image: {{ include "sextet.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - --admin-addr=:{{ .Values.adminPort }}
            - --leader-elect=true
            - {{ printf "--leader-election-id=%s" $lease | quote }}
            - {{ printf "--leader-election-namespace=%s" .Release.Namespace | quote }}
            - --log-level={{ .Values.log.level }}
            - --log-format={{ .Values.log.format }}
            {{- range concat $args ($own.args | default list) (.Values.extraArgs | default list) }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: POD_SERVICE_ACCOUNT
              valueFrom: {fieldRef: {fieldPath: spec.serviceAccountName}}
            {{- range concat $env ($own.env | default list) (.Values.extraEnv | default list) }}
            - {{ toJson . }}
            {{- end }}
          ports:
            {{- $taken := dict }}
            {{- range $ports }}
            {{- $port := int .port | toString }}
            {{- if hasKey $taken $port }}{{ fail (printf "%sPort %s is taken by %s" (get $taken $port) $port .name) }}{{ end }}
            {{- $_ := set $taken $port .name }}
            - name: {{ .name }}
              containerPort: {{ $port }}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 5
          {{- if $own.ports }}
          # Keeps answering until every node has taken this Pod out of the Service.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          {{- end }}
          resources: {{ toJson .Values.resources }}
          volumeMounts: {{ concat $mounts (.Values.extraVolumeMounts | default list) | default list | toJson }}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- $confined := dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) }}
          securityContext: {{ mergeOverwrite $confined (.Values.securityContext | default dict) | toJson }}
{{- if .Values.podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "sextet.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "sextet.selectorLabels" . | nindent 6 }}
{{- end }}
{{- end }}
{{- end -}}
