{{- define "etcd-operator.own" -}}
lease: etcd-operator
args:
  - {{ printf "--cluster-domain=%s" .Values.clusterDomain | quote }}
  - {{ printf "--etcd-image-repository=%s" (include "etcd-operator.mirrored" (list . .Values.etcdImageRepository)) | quote }}
  {{- /* Always given, so that the operator need not read its own Pod, which no Role of a listed namespace allows. */}}
  {{- $helper := .Values.helperImage | default (include "etcd-operator.image" .) }}
  - {{ printf "--helper-image=%s" (include "etcd-operator.mirrored" (list . $helper)) | quote }}
  - --workers={{ int .Values.workers }}
  {{- with .Values.allowedAnnotations }}
  - {{ printf "--allowed-annotations=%s" (join "," .) | quote }}
  {{- end }}
  {{- with .Values.ambientCredentialsNamespaces }}
  - {{ printf "--ambient-credentials-namespaces=%s" (join "," .) | quote }}
  {{- end }}
rules: {base: true}
# Not edit: each kind can have the operator call a store from its own place in the network, or read a backup with
# a key that the author cannot read.
view: {etcd.f110.dev: [etcdbackups, etcdclusters, etcdrestores]}
{{- end -}}

{{ include "etcd-operator.controller" (list . "etcd-operator.own") }}
