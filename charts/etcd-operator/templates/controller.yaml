{{- define "etcd-operator.own" -}}
lease: etcd-operator
args:
  - {{ printf "--cluster-domain=%s" .Values.clusterDomain | quote }}
  - {{ printf "--etcd-image-repository=%s" .Values.etcdImageRepository | quote }}
  - {{ printf "--helper-image=%s" (.Values.helperImage | default (include "etcd-operator.image" .)) | quote }}
  - --workers={{ int .Values.workers }}
  {{- with .Values.allowedAnnotations }}
  - {{ printf "--allowed-annotations=%s" (join "," .) | quote }}
  {{- end }}
  {{- with .Values.ambientCredentialsNamespaces }}
  - {{ printf "--ambient-credentials-namespaces=%s" (join "," .) | quote }}
  {{- end }}
rules: {base: true}
{{- end -}}

{{ include "etcd-operator.controller" (list . "etcd-operator.own") }}
