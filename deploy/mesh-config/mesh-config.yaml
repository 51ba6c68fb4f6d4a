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
apiVersion: v1
data:
  ca.crt: >-
    LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSURIVENDQWdXZ0F3SUJBZ0lRQ2NOTlFsTHZoRU9IWTgySTFjazFmREFOQmdrcWhraUc5dzBCQVFzRkFEQVoKTVJjd0ZRWURWUVFERXc1dFpYTm9MV052Ym1acFp5MWpZVEFlRncweU56QXhNREl4TVRRM05UZGFGdzB6TmpFeQpNekF4TVRRM05UZGFNQmt4RnpBVkJnTlZCQU1URG0xbGMyZ3RZMjl1Wm1sbkxXTmhNSUlCSWpBTkJna3Foa2lHCjl3MEJBUUVGQUFPQ0FROEFNSUlCQ2dLQ0FRRUF6QWRnZjlVSlMzNTBoLzVWczlYK3hiVExQWlVYS0JZQW1jcW4KRmFkTXhoajVPa25nbVk2cDRZNXNtdlMzdUpJWUZPeEszNjRPeWhzcTM4NkJZZkM5Y29YaG9yRll3eVh6QlM1dwpZUHZQNkpCQXJLdVl5aWsxWFI2SWNGa3p4OUxzSVI4aE02cGFoTElnMW9kdVMwN2M0cUxxdWY0VXJVSzZ2QndRCmJWbVkxQUFWY0NVOUNkSEkranVaZVg1dUd5aXpaMWFaUTErS3FRMlU2c3pvMVhUTkJML1loRW9Ba0UzRHd2Z2kKOStyZzV2dUxjRjRUR3M2emd6WmVaRUx2ZVF1R1kvYXVGTk1HYUsrSEdmaGl0MXllQ0RGMThHb3ZWandncFFNTApQeEhXaG4xMWJZVjFyWmlpQnVNaWFJVWdYYW5TNGJDSmZqQWRWYnhjMGora2JENnVhd0lEQVFBQm8yRXdYekFPCkJnTlZIUThCQWY4RUJBTUNBcVF3SFFZRFZSMGxCQll3RkFZSUt3WUJCUVVIQXdFR0NDc0dBUVVGQndNQ01BOEcKQTFVZEV3RUIvd1FGTUFNQkFmOHdIUVlEVlIwT0JCWUVGTFI4enFjVitKa2JmU2ZrMGdTK2M3WDZaWU1iTUEwRwpDU3FHU0liM0RRRUJDd1VBQTRJQkFRQ0o0MGJ0RVFCRFhLdG8yV2k0eGZ6MDNBc3Y5N3V6WDhwRFBXdFJXK2RwCkcxYkFBSkRRUHF0QllVbUdycm1raVJYVXR1Nnl1djVvQitpOW45OHdoWXBrMUR1MEJmM1FBSFZqaS9SZkE0WWkKaFVxMFkwK0l1a0RsMUxvMVNObGdsdDM0SnRwVUFRblZTYVhuU0x3TjU1cHZQZm56ZFVmUDg0Q1FNWDZ3TFJ5eQpvZEtEQTY0MGdmdjg4cVV6TW0zSkRVeFFqNjhiNzNCM0RhcXRJdmVHejVKb3pqZjdIK0xPY3ZtNzVyNzJraUZDCmxyKzdSZ0tqUTJBWkpXUk9yaFpkNnpjQVdYQndQRWltaTEveVBha1NFTW05a3E1OHFlTnZLZVoxemVNVjIrci8KT3hINFd1S1A0VXZLWjA3R29XRnpZWDExWFZUN04zRXE0Z0Rrc0h0enBWM20KLS0tLS1FTkQgQ0VSVElGSUNBVEUtLS0tLQo=
  tls.crt: >-
    LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSURSakNDQWk2Z0F3SUJBZ0lSQUl3OEp5MnFiL1F0NStlak54UEVRSE13RFFZSktvWklodmNOQVFFTEJRQXcKR1RFWE1CVUdBMVVFQXhNT2JXVnphQzFqYjI1bWFXY3RZMkV3SGhjTk1qY3dNVEF5TVRFME56VTNXaGNOTXpZeApNak13TVRFME56VTNXakFXTVJRd0VnWURWUVFERXd0dFpYTm9MV052Ym1acFp6Q0NBU0l3RFFZSktvWklodmNOCkFRRUJCUUFEZ2dFUEFEQ0NBUW9DZ2dFQkFPMERML1YvdmNleTdCU25vS0xWN1UrT2EySmFPbmdOb0RmRjhDSkYKbXhuQ1VSTWl2SDJFMXFGd2NoWm9XaDdNdG41ZVpidTlvemdocFl3VHlZT0d2dEdqMGRoY1ducm5Gc1hDVEZ2RgpsUmNaOVZXOUtBVkEvZFBobGRDWTdPVkg0V0ZoMlU5S0hCOFBQcWtiQUZudDFieTAvbERhZlVqWmJlUFVwdlc5CjhDbGxjcDdabEdRMlJWV3VVT2FmTmpyZjRIaWo4RFdhdkhIbG1qY045aFIxblZqeDh3WW5KMmxIQm9wWFhZV0UKd201N0VtRTVIaDFJWEJ0MXdXQWZ4YjNIWEpRSDhVNTFmSWNxVldCQnE4R0RncSt6RUlpR2dRaXkxZUN5d1p0SApvMDNjT1hZZTdONExKbGUzdjE4cU82UTY2TjFMbVdtWnp1dkJqTDl2KzVFMGE2TUNBd0VBQWFPQml6Q0JpREFPCkJnTlZIUThCQWY4RUJBTUNCYUF3SFFZRFZSMGxCQll3RkFZSUt3WUJCUVVIQXdFR0NDc0dBUVVGQndNQ01Bd0cKQTFVZEV3RUIvd1FDTUFBd0h3WURWUjBqQkJnd0ZvQVV0SHpPcHhYNG1SdDlKK1RTQkw1enRmcGxneHN3S0FZRApWUjBSQkNFd0g0SWRiV1Z6YUMxamIyNW1hV2N1WVdWMGFHVnlMWE41YzNSbGJTNXpkbU13RFFZSktvWklodmNOCkFRRUxCUUFEZ2dFQkFBaHZGMUx2Yms5UE1oZ01KSGx3YUFwcUxrT3dRTVE0NXh3ZHFkb0VtMSt2STByN3ljVDcKcldGRVdxNHFGZE1hYldwL0dTaHkzNUU4TU4vbHdxbXNKZ0I4TjRaUXhZRzhaNmM4SnczVm4weWcvYU1zaFJQQwo3UExWVXMwdXRQMmg1L2ZRdXdCcFJNVldrOGJVR0tLZit4WlJoQXZxdTU4ZkVDc00zY3NBc2sxK2s3OXZmVWRoClk3aUhUdWN4RjE4NFZoUy9wc3VUSnRHcjJHRkhER0Foak04UjdzU3kySnVKV01rLzJ1aVNBWXpFREJBZWV0bHYKMnpIMHA4T2l5RTdpYWJxWTNWTzVOMlpoV2gwcGhtbFFPL1poVE1FQXZXazZQa3FvMmlNeDBRQ0UraS9uYkNUNgo4eG9uNGlvL0dMbHU0ZzNraUFNZ21RVjRWL3J2YjlBYlJEaz0KLS0tLS1FTkQgQ0VSVElGSUNBVEUtLS0tLQo=
  tls.key: >-
    LS0tLS1CRUdJTiBSU0EgUFJJVkFURSBLRVktLS0tLQpNSUlFb2dJQkFBS0NBUUVBN1FNdjlYKzl4N0xzRktlZ290WHRUNDVyWWxvNmVBMmdOOFh3SWtXYkdjSlJFeUs4CmZZVFdvWEJ5Rm1oYUhzeTJmbDVsdTcyak9DR2xqQlBKZzRhKzBhUFIyRnhhZXVjV3hjSk1XOFdWRnhuMVZiMG8KQlVEOTArR1YwSmpzNVVmaFlXSFpUMG9jSHc4K3FSc0FXZTNWdkxUK1VOcDlTTmx0NDlTbTliM3dLV1Z5bnRtVQpaRFpGVmE1UTVwODJPdC9nZUtQd05acThjZVdhTnczMkZIV2RXUEh6QmljbmFVY0dpbGRkaFlUQ2Juc1NZVGtlCkhVaGNHM1hCWUIvRnZjZGNsQWZ4VG5WOGh5cFZZRUdyd1lPQ3I3TVFpSWFCQ0xMVjRMTEJtMGVqVGR3NWRoN3MKM2dzbVY3ZS9YeW83cERybzNVdVphWm5PNjhHTXYyLzdrVFJyb3dJREFRQUJBb0gvZFNEaERMaG8zYll1SFRPZwpKYWQ3a1lEWjZmbGtXaDhCY1dhMUNIZmwyZW9wSDkxckRDS3hQSW9odHFGT2E2MFlrUE42bS8rdFlQK1VVWmRMCmUzS21SRUdTcUw3eDF5YWpQYUEyS2tkMTZnZUZFU1U5SEFsZ09yRkE4UXVEbGs4Y0xISm5KZS85Z0ZBM1ZRR1gKQUpQTTdBSUhVeTBxUXUycS9raFJnemUyS29wcGcvb200U2NBME9jYlhNSTlsb1N6ampoVUtZWmZXeFBYUjM2SApvd1QzQUZvQ3gvWFRDQUFOdHhIaXN2cEVVS2dmTW9Ha3FOKzBvK1Z6RlJJbDd2c1A3YkVUbTFVbEFvcDh5L3BLCmxFdU5YWFd5TkYxVEphVFlTYndabUtsK3Nkblc0ZmNlTURBZklnaS9MRTlMWnUxbjhveVAzcThVVkxENjFNdW0KOEVNQkFvR0JBUFNWWDB3SXE3dTZwQ2JGQjdHWmVvRHFIL05KWjZJRzhRak1TbWFCY2szWjVDN2lDYkhUVnFXdQphcGNjYkJ2TjI1Zy9XNitKTVoxZW9sZU1HanJUdTFlRUwreTNOd2oyY2pPdm50Q25WYjlLVEJTM2xxanBhcjlkClBTQXJhdzFUQmQ2a3FrbzQ5em43c2M4UjVrM2lNcWU5NHBDVUwxMGxLUFRnNmkzL3ZINUJBb0dCQVBnVFdJQWkKemxrM2s5Z1BtTHJnKzhCc2JIVyttdWlxZXladkN0TThROWp3eVk0aEY0VFlGZCtZNWxmVHVqV2hEbGxycXN2SgpqQWwxTWFZdndKZk9zM1Z0ei9ncFZUYUo1STAzbGFvQllPSUNWcFE5TVJwWVVYOXRhNk04YTBvcWJFWmw5TENYCmFJR0JJaVBFOGhSdlRvbHNibHBESzc2VlJWWGtsV3ZkWW5qakFvR0JBTmdlbllTY0xOUEhpb0ZQblFyTDZibTgKSjl0Y1E1eWlzWjNxbHR1WkNwM01LWnRiMU9Fek05OVhEWXpWYXBudS8xbTZzcE9ia1NIVG0zUHNzc2pFaTBnNwozL1UxdUFYTmJ3Qkk4UGJDeGp3dnRLYWh5eGthbUY3Y1RzVDhXSzMvYkxKZG9yUFBQbllYOS9oWGdyL1RYcHRtCmFLc0VwZzJTWm14cnljSTN0aUdCQW9HQkFNVWJXZTQxdVk3WndmYWlMZEFPZ3ZsWkxMUkJSZ1Fuc01IUTZPRDkKdVVyZHhzZlBNMGl5Q0c4b3BaeVM5aGsyWnBoV0c5YmZ4UXlldVZ3NkJPU1pyNjFXR3pBcVp6SjJUY3FHcDd2MApiRzRuUFhON1MxQ0xhL1c3a3hLWUp3Yyt2ZGtSbVdIV2E0cTZkODNENWpTbVc5aUU5d2x3NVlrQVFaOEZpRk8wCkMxSFJBb0dBSVI3MXB1bEZCbDRNSkhPWlEzSm5RNnZJWFBSNTYxN2Z2dGUvV1ZJNmg3emVnMHZGaEZNMnl2UmMKSm9UakIwVkcvMVJIVXZuRTZjdmN1c25KUXRZUXBBRGFvTVJtL3huRUhOa1lIeHhSWlI5czEzcWwxd2dUK3dNTQphQ1dZdlRBbmx4SkR3QUZ6RXNpaGtHcU1PUkhvN1pTODZFV2xYV1RkOVAyNUl6YisxSUk9Ci0tLS0tRU5EIFJTQSBQUklWQVRFIEtFWS0tLS0tCg==
kind: Secret
metadata:
  labels:
    app.kubernetes.io/instance: mesh-config
    app.kubernetes.io/name: mesh-config
    app.kubernetes.io/part-of: sextet
    app.kubernetes.io/version: "0.1.0"
    sextet/controller: mesh-config
  name: mesh-config-tls
  namespace: aether-system
type: kubernetes.io/tls
---
{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"annotations":{"argocd.argoproj.io/sync-options":"Prune=false,Delete=false","kustomize.toolkit.fluxcd.io/prune":"disabled"},"name":"meshconfigs.config.aether.io"},"spec":{"group":"config.aether.io","names":{"kind":"MeshConfig","listKind":"MeshConfigList","plural":"meshconfigs","shortNames":["mc"],"singular":"meshconfig"},"scope":"Namespaced","versions":[{"additionalPrinterColumns":[{"jsonPath":".status.conditions[?(@.type==\"Projected\")].status","name":"Projected","type":"string"},{"jsonPath":".status.conditions[?(@.type==\"Ready\")].status","name":"Ready","type":"string"},{"jsonPath":".status.conditions[?(@.type==\"Ready\")].reason","name":"Reason","type":"string"},{"jsonPath":".metadata.creationTimestamp","name":"Age","type":"date"},{"jsonPath":".status.conditions[?(@.type==\"Ready\")].message","name":"Message","priority":1,"type":"string"}],"name":"v1","schema":{"openAPIV3Schema":{"description":"Proxy settings for the Aether mesh. The object named `default` is written to a ConfigMap in its namespace, layered over the mesh-wide one in the control plane's namespace. Other names have no effect.","properties":{"spec":{"description":"Has one key, `proxy`, an object whose fields are all optional: `accessLogsEnabled` (boolean), `accessLogSuccessSampleRate` (whole percent, 0 to 100), `tracingEnabled` (boolean), `traceSampleRate` (0 to 1) and `emitStatsPod` (boolean). A field that is absent or null is inherited. Unknown keys are ignored.","type":"object","x-kubernetes-preserve-unknown-fields":true},"status":{"default":{"observedGeneration":-1},"description":"The conditions `Ready` and `Projected` say whether the ConfigMap is current, and if not, why.","properties":{"observedGeneration":{"description":"The generation that this status speaks of.","type":"integer"}},"type":"object","x-kubernetes-preserve-unknown-fields":true}},"type":"object"}},"served":true,"storage":true,"subresources":{"status":{}}}]}}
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
  - name: webhook
    port: 443
    targetPort: webhook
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
        - --webhook-cert-dir=/run/identity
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
          name: webhook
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
        volumeMounts:
        - mountPath: /run/identity
          name: identity
          readOnly: true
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
      volumes:
      - name: identity
        secret:
          secretName: mesh-config-tls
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
  name: mesh-config-aether-system
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    caBundle: >-
      LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSURIVENDQWdXZ0F3SUJBZ0lRQ2NOTlFsTHZoRU9IWTgySTFjazFmREFOQmdrcWhraUc5dzBCQVFzRkFEQVoKTVJjd0ZRWURWUVFERXc1dFpYTm9MV052Ym1acFp5MWpZVEFlRncweU56QXhNREl4TVRRM05UZGFGdzB6TmpFeQpNekF4TVRRM05UZGFNQmt4RnpBVkJnTlZCQU1URG0xbGMyZ3RZMjl1Wm1sbkxXTmhNSUlCSWpBTkJna3Foa2lHCjl3MEJBUUVGQUFPQ0FROEFNSUlCQ2dLQ0FRRUF6QWRnZjlVSlMzNTBoLzVWczlYK3hiVExQWlVYS0JZQW1jcW4KRmFkTXhoajVPa25nbVk2cDRZNXNtdlMzdUpJWUZPeEszNjRPeWhzcTM4NkJZZkM5Y29YaG9yRll3eVh6QlM1dwpZUHZQNkpCQXJLdVl5aWsxWFI2SWNGa3p4OUxzSVI4aE02cGFoTElnMW9kdVMwN2M0cUxxdWY0VXJVSzZ2QndRCmJWbVkxQUFWY0NVOUNkSEkranVaZVg1dUd5aXpaMWFaUTErS3FRMlU2c3pvMVhUTkJML1loRW9Ba0UzRHd2Z2kKOStyZzV2dUxjRjRUR3M2emd6WmVaRUx2ZVF1R1kvYXVGTk1HYUsrSEdmaGl0MXllQ0RGMThHb3ZWandncFFNTApQeEhXaG4xMWJZVjFyWmlpQnVNaWFJVWdYYW5TNGJDSmZqQWRWYnhjMGora2JENnVhd0lEQVFBQm8yRXdYekFPCkJnTlZIUThCQWY4RUJBTUNBcVF3SFFZRFZSMGxCQll3RkFZSUt3WUJCUVVIQXdFR0NDc0dBUVVGQndNQ01BOEcKQTFVZEV3RUIvd1FGTUFNQkFmOHdIUVlEVlIwT0JCWUVGTFI4enFjVitKa2JmU2ZrMGdTK2M3WDZaWU1iTUEwRwpDU3FHU0liM0RRRUJDd1VBQTRJQkFRQ0o0MGJ0RVFCRFhLdG8yV2k0eGZ6MDNBc3Y5N3V6WDhwRFBXdFJXK2RwCkcxYkFBSkRRUHF0QllVbUdycm1raVJYVXR1Nnl1djVvQitpOW45OHdoWXBrMUR1MEJmM1FBSFZqaS9SZkE0WWkKaFVxMFkwK0l1a0RsMUxvMVNObGdsdDM0SnRwVUFRblZTYVhuU0x3TjU1cHZQZm56ZFVmUDg0Q1FNWDZ3TFJ5eQpvZEtEQTY0MGdmdjg4cVV6TW0zSkRVeFFqNjhiNzNCM0RhcXRJdmVHejVKb3pqZjdIK0xPY3ZtNzVyNzJraUZDCmxyKzdSZ0tqUTJBWkpXUk9yaFpkNnpjQVdYQndQRWltaTEveVBha1NFTW05a3E1OHFlTnZLZVoxemVNVjIrci8KT3hINFd1S1A0VXZLWjA3R29XRnpZWDExWFZUN04zRXE0Z0Rrc0h0enBWM20KLS0tLS1FTkQgQ0VSVElGSUNBVEUtLS0tLQo=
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
