# Written by hack/generate.
base:
- apiGroups:
  - fiberd.io
  resources:
  - capacitygrants
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - fiberd.io
  resources:
  - capacitygrants/status
  verbs:
  - patch
- apiGroups:
  - fiberd.io
  resources:
  - capacitygrants/finalizers
  verbs:
  - update
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
  - create
  - patch
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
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
key:
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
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
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
  inOwnNamespace: true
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
