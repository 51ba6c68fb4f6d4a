# Written by hack/generate.
base:
- apiGroups:
  - config.aether.io
  resources:
  - meshconfigs
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - config.aether.io
  resources:
  - meshconfigs/status
  verbs:
  - patch
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  forGivenNames: true
certificates:
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
  - patch
  inOwnNamespace: true
  forGivenNames: true
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - create
  inOwnNamespace: true
claims:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  forGivenNames: true
election:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - get
  - update
  inOwnNamespace: true
  forGivenNames: true
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
  inOwnNamespace: true
filters:
- apiGroups:
  - config.aether.io
  resources:
  - httpfilters
  verbs:
  - list
inheritance:
- apiGroups:
  - config.aether.io
  resources:
  - meshconfigs
  resourceNames:
  - default
  verbs:
  - get
  - list
  - watch
injector:
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - validatingwebhookconfigurations
  verbs:
  - get
  - update
  forGivenNames: true
  clusterScoped: true
mutatingInjector:
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - mutatingwebhookconfigurations
  verbs:
  - get
  - update
  forGivenNames: true
  clusterScoped: true
secureMetrics:
- apiGroups:
  - authentication.k8s.io
  resources:
  - tokenreviews
  verbs:
  - create
  clusterScoped: true
- apiGroups:
  - authorization.k8s.io
  resources:
  - subjectaccessreviews
  verbs:
  - create
  clusterScoped: true
taintGuard:
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - get
  - list
  - watch
  - patch
  onlyForAllNamespaces: true
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - get
  - list
  - watch
  inOwnNamespace: true
  onlyForAllNamespaces: true
