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
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - cert-manager.io
  resources:
  - clusterissuers
  verbs:
  - get
  - list
  - watch
  onlyForAllNamespaces: true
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
  onlyForAllNamespaces: true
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
clusterScoped:
- apiGroups:
  - cert-manager.io
  resources:
  - clusterissuers
  verbs:
  - get
  - list
  - watch
  clusterScoped: true
- apiGroups:
  - networking.k8s.io
  resources:
  - ingressclasses
  verbs:
  - get
  - list
  - watch
  clusterScoped: true
conversion:
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  resourceNames:
  - backends.proxy.f110.dev
  - proxies.proxy.f110.dev
  - rolebindings.proxy.f110.dev
  - roles.proxy.f110.dev
  - rpcpermissions.proxy.f110.dev
  verbs:
  - get
  - update
  - patch
  clusterScoped: true
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions/status
  resourceNames:
  - backends.proxy.f110.dev
  - proxies.proxy.f110.dev
  - rolebindings.proxy.f110.dev
  - roles.proxy.f110.dev
  - rpcpermissions.proxy.f110.dev
  verbs:
  - patch
  clusterScoped: true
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
  verbs:
  - list
  - watch
  clusterScoped: true
- apiGroups:
  - gateway.networking.k8s.io
  resources:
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
  verbs:
  - patch
  onlyForAllNamespaces: true
- apiGroups:
  - gateway.networking.k8s.io
  resources:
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
