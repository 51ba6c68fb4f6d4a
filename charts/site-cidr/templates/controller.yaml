{{- define "site-cidr.own" -}}
{{- $webhook := and (not .Values.plain.clusterCIDRs) (.Values.webhook).enabled -}}
{{- $standIn := and (not .Values.plain.clusterCIDRs) (.Values.standIn).enabled -}}
lease: unbounded-net-controller
# None holds a secret. Nothing is for `edit`: a Site gives Nodes their CIDRs and a privileged Pod, and the rest route traffic.
view:
  unbounded-cloud.io: [sites]
  net.unbounded-cloud.io: [gatewaypoolnodes, gatewaypoolpeerings, gatewaypools, sitegatewaypoolassignments, sitenodeslices, sitepeerings]
{{- if $webhook }}
certificates: [{{ printf "%s-tls" (include "site-cidr.fullname" .) | quote }}]
{{- end }}
# The Pod network is waiting for the blocks that these Pods hand out, and until then no Node is ready.
hostNetwork: true
tolerations:
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoSchedule}
  - {key: node.kubernetes.io/network-unavailable, operator: Exists, effect: NoSchedule}
  - {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists, effect: NoSchedule}
  - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
ports:
  {{- if $webhook }}
  - {name: webhook, port: {{ .Values.webhook.port }}, servicePort: 443}
  {{- end }}
  {{- if $standIn }}
  - {name: stand-in, port: {{ .Values.standIn.port }}}
  {{- end }}
args:
  {{- if $webhook }}
  - --webhook-port={{ .Values.webhook.port }}
  - {{ printf "--webhook-service=%s" (include "site-cidr.fullname" .) | quote }}
  - {{ printf "--webhook-config-name=%s" (include "site-cidr.clusterName" .) | quote }}
  {{- end }}
  {{- if $standIn }}
  - --health-port={{ .Values.standIn.port }}
  {{- end }}
  {{- with .Values.apiserverURL }}
  - {{ printf "--apiserver-url=%s" . | quote }}
  {{- end }}
  - {{ printf "--service-cluster-ip-range=%s" (join "," .Values.serviceCIDRs) | quote }}
  {{- if .Values.plain.clusterCIDRs }}
  - {{ printf "--cluster-cidr=%s" (join "," .Values.plain.clusterCIDRs) | quote }}
  - {{ printf "--node-regex=%s" (.Values.plain.nodeRegex | default "") | quote }}
  {{- with .Values.plain.maskSizeIPv4 }}
  - --node-cidr-mask-size-ipv4={{ . }}
  {{- end }}
  {{- with .Values.plain.maskSizeIPv6 }}
  - --node-cidr-mask-size-ipv6={{ . }}
  {{- end }}
  {{- else }}
  - --node-mtu={{ .Values.nodeMTU | default 0 }}
  - --managed-kube-proxy={{ .Values.managedKubeProxy.enabled }}
  - {{ printf "--managed-kube-proxy-image=%s" (.Values.managedKubeProxy.image | default "") | quote }}
  {{- with include "site-cidr.registry" . }}
  - {{ printf "--image-registry=%s" . | quote }}
  {{- end }}
  {{- end }}
rules:
  base: true
  {{- if not .Values.plain.clusterCIDRs }}
  sites: true
  kubeProxy: {{ .Values.managedKubeProxy.enabled }}
  {{- end }}
  {{- if $webhook }}
  webhookConfiguration: [{{ include "site-cidr.clusterName" . | quote }}]
  {{- end }}
  {{- if $standIn }}
  standIn: true
  {{- end }}
{{- end -}}

{{ include "site-cidr.controller" (list . "site-cidr.own") }}
