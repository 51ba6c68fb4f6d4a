# A namespace that may have agents, and a grant in it. The image is a stand-in for fiberd: it checks its
# token, and runs no fibers.
apiVersion: v1
kind: Namespace
metadata:
  name: grants
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: fiberd-grant
  namespace: grants
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: fiberd-grant
  namespace: grants
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: fiberd-grant
subjects:
  - kind: ServiceAccount
    name: fiberd-grant
    namespace: grants
---
apiVersion: fiberd.io/v1alpha1
kind: CapacityGrant
metadata:
  name: first
  namespace: grants
spec:
  template: default
  fibers: {max: 4}
  isolation: TRUSTED
  pod:
    image: localhost/sextet/stand-in-agent:0
    agent: fiberd
    privileged: true
