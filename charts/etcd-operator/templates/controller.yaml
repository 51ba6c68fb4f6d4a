{{- define "etcd-operator.own" -}}
lease: etcd-operator
args:
  - {{ printf "--cluster-domain=%s" .Values.clusterDomain | quote }}
  - {{ printf "--etcd-image-repository=%s" (include "etcd-operator.mirrored" (list . .Values.etcdImageRepository)) | quote }}
  {{- with .Values.helperImage }}
  - {{ printf "--helper-image=%s" (include "etcd-operator.mirrored" (list $ .)) | quote }}
  {{- end }}
  - --workers={{ int .Values.workers }}
  {{- with .Values.allowedAnnotations }}
  - {{ printf "--allowed-annotations=%s" (join "," .) | quote }}
  {{- end }}
  {{- with .Values.ambientCredentialsNamespaces }}
  - {{ printf "--ambient-credentials-namespaces=%s" (join "," .) | quote }}
  {{- end }}
rules: {base: true, ownImage: {{ empty .Values.helperImage }}}
# Not edit: each kind can have the operator call a store from its own place in the network, or read a backup with
# a key that the author cannot read.
view: {etcd.f110.dev: [etcdbackups, etcdclusters, etcdrestores]}
{{- end -}}

{{ include "etcd-operator.controller" (list . "etcd-operator.own") }}
