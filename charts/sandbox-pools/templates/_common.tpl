{{/* Written by hack/generate. Edit charts/common instead. */}}

{{/*
The rules that every controller has, and then those in the chart's own alerts.yaml. In both, JOB
stands for the label that this release's ServiceMonitor gives its series.
*/}}
{{- define "sandbox-pools.alerts" -}}
{{- with .Values.prometheusRule }}
{{- if .enabled }}
{{- if not $.Values.serviceMonitor.enabled }}{{ fail "prometheusRule.enabled needs serviceMonitor.enabled" }}{{ end }}
{{- $job := printf "job=%q" (printf "%s-metrics" (include "sandbox-pools.fullname" $)) }}
{{- $rules := print (include "sandbox-pools.commonAlerts" $) "\n" ($.Files.Get "alerts.yaml") | replace "JOB" $job | fromYamlArray }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- merge (dict "labels" (.labels | default dict)) (include "sandbox-pools.metadata" $ | fromYaml) | toYaml | nindent 2 }}
spec:
  groups:
    - name: {{ include "sandbox-pools.fullname" $ | quote }}
      rules: {{ toJson $rules }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "sandbox-pools.commonAlerts" -}}
{{- $release := printf "JOB, namespace=%q" .Release.Namespace -}}
- alert: SextetNoLeader
  expr: absent(sextet_leader{ {{- $release -}} } == 1)
  for: 5m
  labels: {severity: critical, job: "{{ include "sandbox-pools.fullname" . }}-metrics", namespace: {{ quote .Release.Namespace }}}
  annotations:
    summary: No replica of {{ .Chart.Name }} leads, so nothing is reconciled.
# The longest pause between retries is ten minutes.
- alert: SextetPassesFailing
  expr: sum by (job, namespace, controller) (rate(sextet_reconcile_total{ {{- $release -}}, result="error"}[11m])) > 0
  for: 30m
  labels: {severity: warning}
  annotations:
    summary: Passes of {{ .Chart.Name }} keep failing. /debug/state on the leader says where and why.
{{- end -}}

{{/*
Everything that one controller needs. Call it with the root context and the name of a template that
renders what is particular to the controller, as YAML:

  lease: the Lease's default name           rules: by name, the sets in rbac.yaml that it needs
  args: its own flags                       hostNetwork: true if it has to
  ports: [{name, port, servicePort}]        env, volumes, volumeMounts, tolerations: as in a Pod
  otherPorts: [{port}], outside its Service certificates: the Secrets that it keeps serving certificates in
  view, edit: by API group, the resources that are safe for those built-in roles
*/}}
{{- define "sandbox-pools.controller" -}}
{{- $root := first . -}}
{{- $own := include (last .) $root | fromYaml -}}
{{- with $own.Error }}{{ fail . }}{{ end -}}
{{- /* Releases that divide the namespaces between them may share one of their own. */ -}}
{{- $fullname := include "sandbox-pools.fullname" $root -}}
{{- $isOneOfSeveral := and (not (empty $root.Values.watchNamespaces)) (ne $fullname (include "sandbox-pools.program" $root)) -}}
{{- $lease := $root.Values.leaderElection.id | default (ternary $fullname $own.lease $isOneOfSeveral) -}}
{{- $context := dict "root" $root "own" $own "lease" $lease -}}
{{ include "sandbox-pools.crds" $root }}
{{ include "sandbox-pools.rbac" $context }}
{{ include "sandbox-pools.deployment" $context }}
{{ include "sandbox-pools.service" $context }}
{{ include "sandbox-pools.networkPolicy" $context }}
{{ include "sandbox-pools.monitoring" $root }}
{{ include "sandbox-pools.alerts" $root }}
{{- end -}}

{{/* Helm never upgrades what is in a chart's crds folder, so these are rendered like any object. */}}
{{- define "sandbox-pools.crds" -}}
{{- if .Values.crds.install }}
{{- range .Files.Get "crds.yaml" | splitList "\n---\n" | rest }}
{{- $crd := fromYaml . }}
{{- /* Deleting a CRD deletes every object of its kind. */}}
{{- $kept := dict "annotations" (dict "helm.sh/resource-policy" "keep") }}
---
{{ merge $crd (dict "metadata" $kept) | toJson }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "sandbox-pools.service" -}}
{{- $root := .root }}
{{- with .own.ports }}
{{- $_ := include "sandbox-pools.serviceName" (include "sandbox-pools.fullname" $root) }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "sandbox-pools.metadata" $root | nindent 2 }}
spec:
  selector:
    {{- include "sandbox-pools.selectorLabels" $root | nindent 4 }}
  ports:
    {{- range . }}
    - name: {{ .name }}
      port: {{ .servicePort | default .port }}
      targetPort: {{ .name }}
    {{- end }}
{{- end }}
{{- end -}}

{{- define "sandbox-pools.networkPolicy" -}}
{{- $own := .own }}
{{- with .root }}
{{- if (.Values.networkPolicy).enabled }}
{{- if $own.hostNetwork }}{{ fail "networkPolicy.enabled: no NetworkPolicy applies to these Pods, which are on the host network" }}{{ end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "sandbox-pools.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "sandbox-pools.selectorLabels" . | nindent 6 }}
  policyTypes: [Ingress{{ if .Values.networkPolicy.egress }}, Egress{{ end }}]
  ingress:
    {{- /* No selector matches an API server, which calls the webhooks. */}}
    {{- range concat ($own.ports | default list) ($own.otherPorts | default list) }}
    - ports: [{port: {{ .port }}}]
    {{- end }}
    - ports: [{port: {{ include "sandbox-pools.metricsPort" . }}}]
      from: {{ .Values.networkPolicy.metricsFrom | default (list (dict "namespaceSelector" (dict "matchLabels" (dict "metrics" "enabled")))) | toJson }}
  {{- with .Values.networkPolicy.egress }}
  egress: {{ toJson . }}
  {{- end }}
{{- end }}
{{- end }}
{{- end -}}

{{/* The end of every chart's notes. */}}
{{- define "sandbox-pools.notes" -}}
{{- $where := printf "--namespace %s" .Release.Namespace -}}
To see that it is up, and what it is doing:

  kubectl {{ $where }} rollout status deployment/{{ include "sandbox-pools.fullname" . }}
  kubectl sextet status --all-namespaces
{{- if not .Values.crds.install }}

This release installs no CRDs. If the cluster lacks them, its Pods stay unready until you apply the output of `{{ include "sandbox-pools.program" . }} crds`.
{{- end }}
{{- end -}}

{{- define "sandbox-pools.deployment" -}}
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
{{- $ports = append $ports (dict "name" "metrics" "port" (include "sandbox-pools.metricsPort" .)) }}
{{- $args = append $args (printf "--secure-metrics-addr=:%s" (include "sandbox-pools.metricsPort" .)) }}
{{- if $metrics.secretName }}
{{- $args = append $args "--secure-metrics-cert-dir=/run/metrics" }}
{{- $volumes = append $volumes (dict "name" "metrics" "secret" (dict "secretName" $metrics.secretName)) }}
{{- $mounts = append $mounts (dict "name" "metrics" "mountPath" "/run/metrics" "readOnly" true) }}
{{- else }}
{{- $args = append $args (printf "--secure-metrics-service=%s-metrics" (include "sandbox-pools.fullname" .)) }}
{{- end }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "sandbox-pools.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate:
      {{- /* On the host network a new Pod may need the old one's port. */}}
      maxUnavailable: {{ if $own.hostNetwork }}1{{ else }}0{{ end }}
      maxSurge: {{ if $own.hostNetwork }}0{{ else }}1{{ end }}
  selector:
    matchLabels:
      {{- include "sandbox-pools.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "sandbox-pools.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      serviceAccountName: {{ include "sandbox-pools.accountName" . | quote }}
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
        {{- $selector := include "sandbox-pools.selectorLabels" . | fromYaml }}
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
        - name: {{ include "sandbox-pools.program" . }}
          image: {{ include "sandbox-pools.image" . | quote }}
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
  {{- include "sandbox-pools.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "sandbox-pools.selectorLabels" . | nindent 6 }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "sandbox-pools.metricsPort" -}}
{{ if (.Values.metrics).secure }}{{ .Values.metrics.port | default 8443 }}{{ else }}{{ .Values.adminPort }}{{ end }}
{{- end -}}

{{- define "sandbox-pools.monitoring" -}}
{{- $isSecure := (.Values.metrics).secure | default false }}
{{- $service := printf "%s-metrics" (include "sandbox-pools.fullname" .) }}
{{- $port := ternary "metrics" "admin" $isSecure }}
{{- if or $isSecure .Values.serviceMonitor.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "sandbox-pools.serviceName" $service }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (dict "app.kubernetes.io/component" "metrics") (include "sandbox-pools.labels" . | fromYaml) | toYaml | nindent 4 }}
spec:
  clusterIP: None
  selector:
    {{- include "sandbox-pools.selectorLabels" . | nindent 4 }}
  ports:
    - name: {{ $port }}
      port: {{ include "sandbox-pools.metricsPort" . }}
      targetPort: {{ $port }}
{{- end }}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- $labelled := dict "labels" (.Values.serviceMonitor.labels | default dict) }}
  {{- merge $labelled (include "sandbox-pools.metadata" . | fromYaml) | toYaml | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "sandbox-pools.selectorLabels" . | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - port: {{ $port }}
      interval: {{ .Values.serviceMonitor.interval }}
      # Where a series names a namespace, it means the object's and not the controller's.
      honorLabels: true
      {{- if $isSecure }}
      scheme: https
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      tlsConfig:
        serverName: {{ $service }}.{{ .Release.Namespace }}.svc
        ca:
          secret: {name: {{ .Values.metrics.secretName | default (printf "%s-tls" $service) | quote }}, key: ca.crt}
      {{- end }}
{{- end }}
{{- end -}}

{{/* Values that are newer than a release are absent under --reuse-values, so they are read as (.Values.a).b. */}}

{{/* The controller's name. .Chart.Name may be an alias. */}}
{{- define "sandbox-pools.program" -}}sandbox-pools{{- end -}}

{{/* The name of the release's namespaced objects. It leaves room for a suffix. */}}
{{- define "sandbox-pools.fullname" -}}
{{- $part := .Chart.Name | lower | replace "_" "-" -}}
{{- $name := printf "%s-%s" .Release.Name $part -}}
{{- if .Chart.IsRoot -}}
{{- $name = ternary .Release.Name $name (contains $part .Release.Name) -}}
{{- else if gt (len $name) 52 -}}
{{- /* Under an umbrella, only the end tells the charts apart. */ -}}
{{- $name = printf "%s-%s" (trunc 43 $name | trimSuffix "-") (sha256sum $name | trunc 8) -}}
{{- end -}}
{{- .Values.fullnameOverride | default $name | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{/* Takes a name for a Service, which may have less in it than a release's. */}}
{{- define "sandbox-pools.serviceName" -}}
{{- if not (regexMatch "^[a-z][-a-z0-9]*$" .) }}{{ fail (printf "a Service cannot be called %s; set fullnameOverride to a name that starts with a letter, and has no dots" .) }}{{ end -}}
{{ . }}
{{- end -}}

{{/* The name of its objects outside its namespace, which releases elsewhere must not share. */}}
{{- define "sandbox-pools.clusterName" -}}
{{ include "sandbox-pools.fullname" . }}-{{ .Release.Namespace }}
{{- end -}}

{{- define "sandbox-pools.accountName" -}}
{{- if eq (toString .Values.serviceAccount.create) "false" -}}
{{ required "serviceAccount.create=false needs serviceAccount.name" .Values.serviceAccount.name }}
{{- else -}}
{{ .Values.serviceAccount.name | default (include "sandbox-pools.fullname" .) }}
{{- end -}}
{{- end -}}

{{/* Not empty unless rbac.create is false. */}}
{{- define "sandbox-pools.createsRBAC" -}}
{{ if ne (toString (.Values.rbac).create) "false" }}true{{ end }}
{{- end -}}

{{/* The registry that all images come from, if there is one. */}}
{{- define "sandbox-pools.registry" -}}
{{ .Values.imageRegistry | default (.Values.global).imageRegistry | default "" | trimSuffix "/" }}
{{- end -}}

{{/* Takes the root context and an image or a repository, and puts that registry in place of its own. */}}
{{- define "sandbox-pools.mirrored" -}}
{{- with include "sandbox-pools.registry" (first .) -}}
{{ . }}/{{ regexReplaceAll (printf "^(%s|localhost|[^/]*[.:][^/]*)/" (regexQuoteMeta .)) (last $) "" }}
{{- else -}}
{{ last . }}
{{- end -}}
{{- end -}}

{{- define "sandbox-pools.image" -}}
{{- with .Values.image -}}
{{- if kindIs "float64" .tag }}{{ fail "image.tag needs quotes, or --set-string: as a number, 1.0 would be read as 1" }}{{ end -}}
{{ include "sandbox-pools.mirrored" (list $ .repository) }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end -}}
{{- end -}}

{{- define "sandbox-pools.selectorLabels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "sandbox-pools.labels" -}}
{{- $ours := dict "app.kubernetes.io/version" .Chart.AppVersion "app.kubernetes.io/part-of" "sextet" "app.kubernetes.io/managed-by" .Release.Service -}}
{{- $fixed := merge (include "sandbox-pools.selectorLabels" . | fromYaml) (dict "sextet/controller" (include "sandbox-pools.program" .)) -}}
{{ merge $fixed (.Values.commonLabels | default dict) $ours | toYaml }}
{{- end -}}

{{/* The metadata of a namespaced object with the release's name. */}}
{{- define "sandbox-pools.metadata" -}}
name: {{ include "sandbox-pools.fullname" . | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "sandbox-pools.labels" . | nindent 2 }}
{{- end -}}

{{- define "sandbox-pools.rbac" -}}
{{- $own := .own }}
{{- $claim := printf "sextet-%s" (include "sandbox-pools.program" .root) }}
{{- $sets := merge (dict "election" (list .lease) "claims" (list $claim (printf "%s-all" $claim))) $own.rules }}
{{- with .root }}
{{- $secrets := $own.certificates | default list }}
{{- with (.Values.metrics).secure }}
{{- $_ := set $sets "secureMetrics" true }}
{{- if not $.root.Values.metrics.secretName }}{{ $secrets = append $secrets (printf "%s-metrics-tls" (include "sandbox-pools.fullname" $.root)) }}{{ end }}
{{- end }}
{{- $_ := set $sets "certificates" $secrets }}
{{- if ne (toString .Values.serviceAccount.create) "false" }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "sandbox-pools.accountName" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "sandbox-pools.labels" . | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- if include "sandbox-pools.createsRBAC" . }}
{{- $rules := include "sandbox-pools.rules" (list . $sets) | fromYaml }}
{{ include "sandbox-pools.role" (list . (include "sandbox-pools.fullname" .) .Release.Namespace $rules.own) }}
{{ include "sandbox-pools.role" (list . (include "sandbox-pools.clusterName" .) "" $rules.cluster) }}
{{- range .Values.watchNamespaces | default list | uniq }}
{{ include "sandbox-pools.role" (list $.root (include "sandbox-pools.clusterName" $.root) . $rules.served) }}
{{- end }}
{{- if and (ne (toString (.Values.rbac).aggregate) "false") (not .Values.watchNamespaces) }}
{{ include "sandbox-pools.aggregated" (list . "view" $own.view (list "get" "list" "watch")) }}
{{ include "sandbox-pools.aggregated" (list . "edit" $own.edit (list "get" "list" "watch" "create" "update" "patch" "delete" "deletecollection")) }}
{{- end }}
{{- end }}
{{- /* Without a duration, no other installation takes the namespace while this one is down. */}}
{{- range .Values.watchNamespaces | default list | uniq }}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: {{ $claim }}
  namespace: {{ quote . }}
  labels:
    {{- include "sandbox-pools.labels" $.root | nindent 4 }}
spec:
  holderIdentity: {{ printf "%s/%s" $.root.Release.Namespace $.lease | quote }}
{{- end }}
{{- end }}
{{- end -}}

{{/*
Rules from the chart's rbac.yaml, by where they belong: own, cluster and served. Takes the root context and the
wanted sets. A set is wanted with true, or with the names that its rules are to be limited to.
*/}}
{{- define "sandbox-pools.rules" -}}
{{- $all := (first .).Files.Get "rbac.yaml" | fromYaml }}
{{- $isListed := (first .).Values.watchNamespaces }}
{{- $rules := dict "own" list "cluster" list "served" list }}
{{- range $name, $wanted := last . }}
{{- if $wanted }}
{{- range required (printf "rbac.yaml has no set %s" $name) (get $all $name) }}
{{- if not (and $isListed .onlyForAllNamespaces) }}
{{- $place := "cluster" }}
{{- if .inOwnNamespace }}{{ $place = "own" }}{{ else if and $isListed (not .clusterScoped) }}{{ $place = "served" }}{{ end }}
{{- $rule := pick . "apiGroups" "resources" "resourceNames" "verbs" }}
{{- if .forGivenNames }}{{ $_ := set $rule "resourceNames" $wanted }}{{ end }}
{{- $_ := set $rules $place (append (get $rules $place) $rule) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- toYaml $rules }}
{{- end -}}

{{/* A role and its binding. Takes the root context, a name, a namespace or "" for the cluster, and the rules. */}}
{{- define "sandbox-pools.role" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty (index . 2)) }}
{{- $metadata := dict "name" (index . 1) "labels" (include "sandbox-pools.labels" (first .) | fromYaml) }}
{{- with index . 2 }}{{ $_ := set $metadata "namespace" . }}{{ end }}
{{- if last . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- toYaml (last .) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
{{ include "sandbox-pools.binding" (list (first .) $kind (index . 1)) }}
{{- end }}
{{- end -}}

{{/* Takes the root context, and the role's kind and name. */}}
{{- define "sandbox-pools.binding" -}}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ index . 1 }}
  name: {{ index . 2 | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "sandbox-pools.accountName" (first .) | quote }}
    namespace: {{ (first .).Release.Namespace | quote }}
{{- end -}}

{{/* Takes the root context, the built-in role, the resources by API group, and the verbs. */}}
{{- define "sandbox-pools.aggregated" -}}
{{- with index . 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ printf "%s-%s" (include "sandbox-pools.clusterName" (first $)) (index $ 1) | quote }}
  labels:
    {{- include "sandbox-pools.labels" (first $) | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ index $ 1 }}: "true"
rules:
  {{- range $group, $resources := . }}
  - {{ dict "apiGroups" (list $group) "resources" $resources "verbs" (last $) | toJson }}
  {{- end }}
{{- end }}
{{- end -}}
