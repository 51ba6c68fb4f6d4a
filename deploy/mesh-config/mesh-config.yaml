# Written by hack/generate.
---
apiVersion: v1
kind: Namespace
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: aether-system
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  labels:
    app.kubernetes.io/instance: mesh-config
    app.kubernetes.io/name: mesh-config
    app.kubernetes.io/part-of: sextet
    app.kubernetes.io/version: "0.1.0"
    sextet/controller: mesh-config
  name: mesh-config
  namespace: aether-system
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/instance: mesh-config
      app.kubernetes.io/name: mesh-config
  unhealthyPodEvictionPolicy: AlwaysAllow
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/instance: mesh-config
    app.kubernetes.io/name: mesh-config
    app.kubernetes.io/part-of: sextet
    app.kubernetes.io/version: "0.1.0"
    sextet/controller: mesh-config
  name: mesh-config
  namespace: aether-system
---
{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"annotations":{"argocd.argoproj.io/sync-options":"Prune=false,Delete=false","kustomize.toolkit.fluxcd.io/prune":"disabled"},"name":"meshconfigs.config.aether.io"},"spec":{"group":"config.aether.io","names":{"kind":"MeshConfig","listKind":"MeshConfigList","plural":"meshconfigs","shortNames":["mc"],"singular":"meshconfig"},"scope":"Namespaced","versions":[{"additionalPrinterColumns":[{"jsonPath":".status.conditions[?(@.type==\"Projected\")].status","name":"Projected","type":"string"},{"jsonPath":".status.conditions[?(@.type==\"Ready\")].status","name":"Ready","type":"string"},{"jsonPath":".status.conditions[?(@.type==\"Ready\")].reason","name":"Reason","type":"string"},{"jsonPath":".metadata.creationTimestamp","name":"Age","type":"date"},{"jsonPath":".status.conditions[?(@.type==\"Ready\")].message","name":"Message","priority":1,"type":"string"}],"name":"v1","schema":{"openAPIV3Schema":{"description":"Proxy settings for the Aether mesh. The object named `default` is written to a ConfigMap in its namespace, layered over the mesh-wide one in the control plane's namespace. Other names have no effect.","properties":{"spec":{"description":"Has one key, `proxy`, an object whose fields are all optional: `accessLogsEnabled` (boolean), `accessLogSuccessSampleRate` (whole percent, 0 to 100), `tracingEnabled` (boolean), `traceSampleRate` (0 to 1) and `emitStatsPod` (boolean). A field that is absent or null is inherited. Unknown keys are ignored.","properties":{"proxy":{"description":"The proxy's settings. A field that is absent or null is inherited. Unknown keys are ignored.","nullable":true,"properties":{"accessLogSuccessSampleRate":{"description":"The whole percentage, 0 to 100, of successful requests that are logged.","maximum":100,"minimum":0,"multipleOf":1,"nullable":true,"pattern":"^(?<a_number_from_0_to_100>-?(0|[1-9][0-9]*)(\\.[0-9]+)?([eE][+-]?[0-9]+)?)$","x-kubernetes-preserve-unknown-fields":true},"accessLogsEnabled":{"allOf":[{"enum":[true,false]}],"description":"Whether access logs are on: true or false.","nullable":true,"pattern":"true or false, without quotes","x-kubernetes-preserve-unknown-fields":true},"access_log_success_sample_rate":{"description":"Another spelling of accessLogSuccessSampleRate. Give only one.","maximum":100,"minimum":0,"multipleOf":1,"nullable":true,"pattern":"^(?<a_number_from_0_to_100>-?(0|[1-9][0-9]*)(\\.[0-9]+)?([eE][+-]?[0-9]+)?)$","x-kubernetes-preserve-unknown-fields":true},"access_logs_enabled":{"allOf":[{"enum":[true,false]}],"description":"Another spelling of accessLogsEnabled. Give only one.","nullable":true,"pattern":"true or false, without quotes","x-kubernetes-preserve-unknown-fields":true},"emitStatsPod":{"allOf":[{"enum":[true,false]}],"description":"Whether request counters have the Pod as a label: true or false.","nullable":true,"pattern":"true or false, without quotes","x-kubernetes-preserve-unknown-fields":true},"emit_stats_pod":{"allOf":[{"enum":[true,false]}],"description":"Another spelling of emitStatsPod. Give only one.","nullable":true,"pattern":"true or false, without quotes","x-kubernetes-preserve-unknown-fields":true},"traceSampleRate":{"description":"The share, 0 to 1, of requests that are traced.","maximum":1,"minimum":0,"nullable":true,"pattern":"^(?<a_number_from_0_to_1>-?(0|[1-9][0-9]*)(\\.[0-9]+)?([eE][+-]?[0-9]+)?)$","x-kubernetes-preserve-unknown-fields":true},"trace_sample_rate":{"description":"Another spelling of traceSampleRate. Give only one.","maximum":1,"minimum":0,"nullable":true,"pattern":"^(?<a_number_from_0_to_1>-?(0|[1-9][0-9]*)(\\.[0-9]+)?([eE][+-]?[0-9]+)?)$","x-kubernetes-preserve-unknown-fields":true},"tracingEnabled":{"allOf":[{"enum":[true,false]}],"description":"Whether requests are traced: true or false.","nullable":true,"pattern":"true or false, without quotes","x-kubernetes-preserve-unknown-fields":true},"tracing_enabled":{"allOf":[{"enum":[true,false]}],"description":"Another spelling of tracingEnabled. Give only one.","nullable":true,"pattern":"true or false, without quotes","x-kubernetes-preserve-unknown-fields":true}},"x-kubernetes-preserve-unknown-fields":true}},"type":"object","x-kubernetes-preserve-unknown-fields":true},"status":{"default":{"observedGeneration":-1},"description":"The conditions `Ready` and `Projected` say whether the ConfigMap is current, and if not, why.","properties":{"observedGeneration":{"description":"The generation that this status speaks of.","type":"integer"}},"type":"object","x-kubernetes-preserve-unknown-fields":true}},"type":"object"}},"served":true,"storage":true,"subresources":{"status":{}}}]}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: mesh-config
    app.kubernetes.io/name: mesh-config
    app.kubernetes.io/part-of: sextet
    app.kubernetes.io/version: "0.1.0"
    sextet/controller: mesh-config
  name: mesh-config-aether-system
rules:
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
  resourceNames:
  - aether-mesh-config
  resources:
  - configmaps
  verbs:
  - get
  - list
  - watch
  - create
  - patch
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - sextet-mesh-config
  - sextet-mesh-config-all
  resources:
  - leases
  verbs:
  - get
  - list
  - watch
  - create
  - patch
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - mesh-config-aether-system-generated
  resources:
  - validatingwebhookconfigurations
  verbs:
  - get
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: mesh-config
    app.kubernetes.io/name: mesh-config
    app.kubernetes.io/part-of: sextet
    app.kubernetes.io/version: "0.1.0"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    sextet/controller: mesh-config
  name: mesh-config-aether-system-view
rules:
- apiGroups:
  - config.aether.io
  resources:
  - meshconfigs
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: mesh-config
    app.kubernetes.io/name: mesh-config
    app.kubernetes.io/part-of: sextet
    app.kubernetes.io/version: "0.1.0"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    sextet/controller: mesh-config
  name: mesh-config-aether-system-edit
rules:
- apiGroups:
  - config.aether.io
  resources:
  - meshconfigs
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
  - deletecollection
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: mesh-config
    app.kubernetes.io/name: mesh-config
    app.kubernetes.io/part-of: sextet
    app.kubernetes.io/version: "0.1.0"
    sextet/controller: mesh-config
  name: mesh-config-aether-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: mesh-config-aether-system
subjects:
- kind: ServiceAccount
  name: mesh-config
  namespace: aether-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: mesh-config
    app.kubernetes.io/name: mesh-config
    app.kubernetes.io/part-of: sextet
    app.kubernetes.io/version: "0.1.0"
    sextet/controller: mesh-config
  name: mesh-config
  namespace: aether-system
rules:
- apiGroups:
  - ""
  resourceNames:
  - mesh-config-serving-cert
  resources:
  - secrets
  verbs:
  - get
  - patch
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - mesh-config
  resources:
  - leases
  verbs:
  - get
  - update
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: mesh-config
    app.kubernetes.io/name: mesh-config
    app.kubernetes.io/part-of: sextet
    app.kubernetes.io/version: "0.1.0"
    sextet/controller: mesh-config
  name: mesh-config
  namespace: aether-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: mesh-config
subjects:
- kind: ServiceAccount
  name: mesh-config
  namespace: aether-system
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/instance: mesh-config
    app.kubernetes.io/name: mesh-config
    app.kubernetes.io/part-of: sextet
    app.kubernetes.io/version: "0.1.0"
    sextet/controller: mesh-config
  name: mesh-config
  namespace: aether-system
spec:
  ports:
  - name: admission
    port: 443
    targetPort: admission
  selector:
    app.kubernetes.io/instance: mesh-config
    app.kubernetes.io/name: mesh-config
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/instance: mesh-config
    app.kubernetes.io/name: mesh-config
    app.kubernetes.io/part-of: sextet
    app.kubernetes.io/version: "0.1.0"
    sextet/controller: mesh-config
  name: mesh-config
  namespace: aether-system
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/instance: mesh-config
      app.kubernetes.io/name: mesh-config
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      annotations: {}
      labels:
        app.kubernetes.io/instance: mesh-config
        app.kubernetes.io/name: mesh-config
        app.kubernetes.io/part-of: sextet
        app.kubernetes.io/version: "0.1.0"
        sextet/controller: mesh-config
    spec:
      affinity: {}
      containers:
      - args:
        - --admin-addr=:8081
        - --leader-elect=true
        - --leader-election-id=mesh-config
        - --leader-election-namespace=aether-system
        - --log-level=info
        - --log-format=json
        - --fallback-namespace=aether-system
        - --mesh-config-configmap=aether-mesh-config
        - --node-taint-guard=false
        - --mesh-domain=aether.internal
        - --webhook-config-name=mesh-config-aether-system-generated
        - --webhook-service=mesh-config
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        - name: POD_SERVICE_ACCOUNT
          valueFrom:
            fieldRef:
              fieldPath: spec.serviceAccountName
        image: localhost/sextet/mesh-config:0.1.0
        imagePullPolicy: IfNotPresent
        lifecycle:
          preStop:
            sleep:
              seconds: 5
        livenessProbe:
          httpGet:
            path: /healthz
            port: admin
          timeoutSeconds: 5
        name: mesh-config
        ports:
        - containerPort: 8081
          name: admin
        - containerPort: 9443
          name: admission
        readinessProbe:
          httpGet:
            path: /readyz
            port: admin
          periodSeconds: 2
          timeoutSeconds: 5
        resources:
          limits:
            memory: 256Mi
          requests:
            cpu: 10m
            memory: 32Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        startupProbe:
          failureThreshold: 120
          httpGet:
            path: /healthz
            port: admin
          periodSeconds: 1
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts: []
      enableServiceLinks: false
      imagePullSecrets: []
      nodeSelector: {}
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: mesh-config
      tolerations:
      - effect: NoSchedule
        key: aether.io/agent-not-ready
        operator: Exists
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/instance: mesh-config
            app.kubernetes.io/name: mesh-config
        matchLabelKeys:
        - pod-template-hash
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      - labelSelector:
          matchLabels:
            app.kubernetes.io/instance: mesh-config
            app.kubernetes.io/name: mesh-config
        matchLabelKeys:
        - pod-template-hash
        maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: ScheduleAnyway
      volumes: []
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  annotations: {}
  labels:
    app.kubernetes.io/instance: mesh-config
    app.kubernetes.io/name: mesh-config
    app.kubernetes.io/part-of: sextet
    app.kubernetes.io/version: "0.1.0"
    sextet/controller: mesh-config
  name: mesh-config-aether-system-generated
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: mesh-config
      namespace: aether-system
      path: /validate
  failurePolicy: Ignore
  name: meshconfigs.config.aether.io
  rules:
  - apiGroups:
    - config.aether.io
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    resources:
    - meshconfigs
    scope: Namespaced
  sideEffects: None
  timeoutSeconds: 5
