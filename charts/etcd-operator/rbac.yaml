# Written by hack/generate.
base:
- apiGroups:
  - etcd.f110.dev
  resources:
  - etcdbackups
  - etcdclusters
  - etcdrestores
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - etcd.f110.dev
  resources:
  - etcdbackups/status
  - etcdclusters/status
  - etcdrestores/status
  verbs:
  - patch
- apiGroups:
  - etcd.f110.dev
  resources:
  - etcdclusters/finalizers
  verbs:
  - update
- apiGroups:
  - ""
  resources:
  - configmaps
  - persistentvolumeclaims
  - pods
  - services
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
  - pods/status
  verbs:
  - patch
- apiGroups:
  - ""
  resources:
  - secrets
  - serviceaccounts
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - roles
  - rolebindings
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - batch
  resources:
  - cronjobs
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - batch
  resources:
  - jobs
  verbs:
  - list
  - watch
- apiGroups:
  - policy
  resources:
  - poddisruptionbudgets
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
ownImage:
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - get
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
