# What an installation of Azure/unbounded has around its controller, as its manifests were read.
# Tests replace the namespace and the port.
apiVersion: v1
kind: ServiceAccount
metadata: {name: unbounded-net-controller, namespace: unbounded-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: unbounded-net-controller}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, update, patch]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [get, list, watch, create, update, patch, delete]}
  - {apiGroups: [unbounded-cloud.io], resources: [sites], verbs: [get, list, watch, update, patch]}
  - {apiGroups: [unbounded-cloud.io], resources: [sites/status], verbs: [get, update, patch]}
  - {apiGroups: [net.unbounded-cloud.io], resources: [gatewaypools], verbs: [get, list, watch, update, patch]}
  - {apiGroups: [net.unbounded-cloud.io], resources: [gatewaypools/status, sitepeerings/status], verbs: [get, update, patch]}
  - apiGroups: [net.unbounded-cloud.io]
    resources: [sites, sitepeerings, sitegatewaypoolassignments, gatewaypoolpeerings]
    verbs: [get, list, watch]
  - apiGroups: [net.unbounded-cloud.io]
    resources: [sitenodeslices, gatewaypoolnodes]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [unbounded-net-validating-webhook]
    verbs: [get, update]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [unbounded-net-mutating-webhook]
    verbs: [get, update]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    resourceNames: [v1alpha1.status.net.unbounded-cloud.io]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: unbounded-net-controller}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: unbounded-net-controller}
subjects: [{kind: ServiceAccount, name: unbounded-net-controller, namespace: unbounded-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: unbounded-net-controller, namespace: unbounded-system}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update, patch, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [secrets, configmaps, endpoints], verbs: [create]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [unbounded-net-serving-cert], verbs: [get, update, patch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [unbounded-net-serving-ca], verbs: [get, update, patch]}
  - {apiGroups: [""], resources: [services], resourceNames: [unbounded-net-controller], verbs: [get]}
  - {apiGroups: [""], resources: [endpoints], resourceNames: [unbounded-net-controller], verbs: [get, update, delete]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [create]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], resourceNames: [unbounded-net-controller], verbs: [get, update, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: unbounded-net-controller, namespace: unbounded-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: unbounded-net-controller}
subjects: [{kind: ServiceAccount, name: unbounded-net-controller, namespace: unbounded-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: front-proxy-reader, namespace: kube-system}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [extension-apiserver-authentication], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: front-proxy-reader, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: front-proxy-reader}
subjects: [{kind: ServiceAccount, name: unbounded-net-controller, namespace: unbounded-system}]
---
# It has no selector.
apiVersion: v1
kind: Service
metadata: {name: unbounded-net-controller, namespace: unbounded-system}
spec:
  ports: [{name: https, port: 9999}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: unbounded-net-validating-webhook}
webhooks:
  - name: validate.net.unbounded-cloud.io
    clientConfig:
      service: {name: unbounded-net-controller, namespace: unbounded-system, port: 9999, path: /validate}
    rules:
      - {apiGroups: [unbounded-cloud.io], apiVersions: [v1alpha3], resources: [sites], operations: [CREATE, UPDATE]}
      - apiGroups: [net.unbounded-cloud.io]
        apiVersions: [v1alpha1]
        resources: [gatewaypools, gatewaypoolpeerings, sitegatewaypoolassignments, sitepeerings]
        operations: [CREATE, UPDATE]
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 5
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: unbounded-net-mutating-webhook}
webhooks:
  - name: nodes.unbounded-cloud.io
    clientConfig:
      service: {name: unbounded-net-controller, namespace: unbounded-system, port: 9999, path: /mutate-nodes}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes], operations: [CREATE]}
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 5
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1alpha1.status.net.unbounded-cloud.io}
spec:
  group: status.net.unbounded-cloud.io
  version: v1alpha1
  service: {name: unbounded-net-controller, namespace: unbounded-system, port: 9999}
  groupPriorityMinimum: 1000
  versionPriority: 100
