# The domain that cluster DNS serves. It is in every member's name and certificate, so it cannot
# change while clusters exist.
clusterDomain: cluster.local
# The etcd image, without a tag. Changing it restarts every member, one at a time.
etcdImageRepository: gcr.io/etcd-development/etcd
# The image that receives the snapshot in a restore. By default, the operator's own. It is pulled in
# the cluster's namespace, without this chart's imagePullSecrets.
helperImage: ""
# The keys that a template's annotations may have although they lift the members' confinement.
allowedAnnotations: []
# The namespaces whose clusters may back up with the operator's own cloud credentials, or "*". They can
# then read and write whatever those can.
ambientCredentialsNamespaces: []
# How many clusters get a pass at once.
workers: 16

# The rest is the same in every chart; docs/install.md explains it.
image:
  repository: localhost/sextet/etcd-operator
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []
fullnameOverride: ""
replicas: 2
crds:
  install: true
leaderElection:
  id: ""
log:
  level: info
  format: json
adminPort: 8081
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
podDisruptionBudget:
  enabled: true
serviceAccount:
  annotations: {}
resources:
  requests:
    cpu: 10m
    memory: 32Mi
  limits:
    memory: 256Mi
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
podLabels: {}
podAnnotations: {}
nodeSelector: {}
affinity: {}
tolerations: []
priorityClassName: ""
extraArgs: []
extraEnv: []
