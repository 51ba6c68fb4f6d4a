{{- define "sandbox-pools.own" -}}
lease: a3317529.agent-sandbox.x-k8s.io
args:
  - --extensions={{ .Values.extensions }}
  - --upstream-profile={{ .Values.upstreamProfile }}
  - {{ printf "--cluster-domain=%s" .Values.clusterDomain | quote }}
  - {{ printf "--router-namespace=%s" (.Values.routerNamespace | default .Release.Namespace) | quote }}
  - --claim-files={{ .Values.claimFiles | default false }}
  - --cache-label-selectors={{ .Values.cacheLabelSelectors }}
  {{- with (.Values.networkPolicy).blockedCIDRs }}
  - {{ printf "--blocked-cidrs=%s" (join "," .) | quote }}
  {{- end }}
  {{- with (.Values.networkPolicy).allowedCIDRs }}
  - {{ printf "--allowed-cidrs=%s" (join "," .) | quote }}
  {{- end }}
  {{- with (.Values.networkPolicy).nameServers }}
  - {{ printf "--name-servers=%s" (join "," .) | quote }}
  {{- end }}
  {{- with (.Values.networkPolicy).nameServerPods }}
  - {{ printf "--name-server-pods=%s" . | quote }}
  {{- end }}
  {{- with .Values.privilegedNamespaces }}
  - {{ printf "--privileged-namespaces=%s" (join "," .) | quote }}
  {{- end }}
volumes:
  - name: config
    configMap:
      name: {{ ternary "agent-sandbox-config" (include "sandbox-pools.fullname" .) (empty .Values.allowedLabelDomains) | quote }}
      optional: true
volumeMounts:
  - {name: config, mountPath: /etc/sandbox-config, readOnly: true}
rules: {base: true, extensions: {{ .Values.extensions }}, claimFiles: {{ and .Values.extensions .Values.claimFiles | default false }}}
# Not claims, whose env and files may be what goes into a Secret. The others show no more than a Pod or a Deployment.
view:
  agents.x-k8s.io: [sandboxes]
  {{- if .Values.extensions }}
  extensions.agents.x-k8s.io: [sandboxtemplates, sandboxwarmpools]
  {{- end }}
# These give Pods, PVCs, Services, NetworkPolicies and the use of Secrets in their namespace, as edit does.
edit:
  agents.x-k8s.io: [sandboxes]
  {{- if .Values.extensions }}
  extensions.agents.x-k8s.io: [sandboxclaims, sandboxtemplates, sandboxwarmpools, sandboxwarmpools/scale]
  {{- end }}
{{- end -}}

{{ include "sandbox-pools.controller" (list . "sandbox-pools.own") }}
