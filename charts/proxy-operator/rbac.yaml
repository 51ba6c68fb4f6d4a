# Written by hack/generate.
base:
- apiGroups:
  - proxy.f110.dev
  resources:
  - proxies
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - proxy.f110.dev
  resources:
  - backends
  - roles
  - rolebindings
  - rpcpermissions
  verbs:
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - proxy.f110.dev
  resources:
  - rpcpermissions
  verbs:
  - get
- apiGroups:
  - proxy.f110.dev
  resources:
  - proxies/status
  - backends/status
  verbs:
  - patch
- apiGroups:
  - proxy.f110.dev
  resources:
  - roles/status
  - rpcpermissions/status
  verbs:
  - patch
- apiGroups:
  - proxy.f110.dev
  resources:
  - proxies/finalizers
  verbs:
  - update
- apiGroups:
  - ""
  resources:
  - secrets
  - configmaps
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
  - services
  verbs:
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - policy
  resources:
  - poddisruptionbudgets
  verbs:
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - etcd.f110.dev
  resources:
  - etcdclusters
  verbs:
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - cert-manager.io
  resources:
  - certificates
  verbs:
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - cert-manager.io
  resources:
  - issuers
  - clusterissuers
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - monitoring.coreos.com
  resources:
  - servicemonitors
  - podmonitors
  verbs:
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - networking.k8s.io
  resources:
  - ingressclasses
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - networking.k8s.io
  resources:
  - ingresses
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - networking.k8s.io
  resources:
  - ingresses/status
  verbs:
  - patch
- apiGroups:
  - networking.k8s.io
  resources:
  - ingresses/finalizers
  verbs:
  - update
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
gateway:
- apiGroups:
  - gateway.networking.k8s.io
  resources:
  - gatewayclasses
  - gateways
  - referencegrants
  verbs:
  - list
  - watch
- apiGroups:
  - gateway.networking.k8s.io
  resources:
  - httproutes
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - gateway.networking.k8s.io
  resources:
  - gatewayclasses/status
  - gateways/status
  - httproutes/status
  verbs:
  - patch
- apiGroups:
  - gateway.networking.k8s.io
  resources:
  - httproutes/finalizers
  verbs:
  - update
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
  - list
  - watch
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
