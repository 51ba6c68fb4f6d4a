# A pool that sizes itself and rolls, whose members wait small, and a claim that brings a secret and more CPU.
# Files need the chart's claimFiles=true.
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxTemplate
metadata: {name: workspace, namespace: agents}
spec:
  podTemplate:
    spec:
      containers:
        - name: runtime
          image: registry.example/agents/python:3
          ports: [{name: http, containerPort: 8888}]
          volumeMounts: [{name: home, mountPath: /home/agent}]
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {cpu: 500m, memory: 128Mi}
  volumeClaimTemplates:
    - metadata: {name: home}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 1Gi}}
  sextet:
    claimFiles:
      mountPath: /run/claim
      fromEnv: true
      allowedSecrets: {names: [model-api]}
    resize:
      - maxAllowed: {cpu: 2, memory: 2Gi}
    idleTimeoutSeconds: 900
    podFailurePolicy: Recreate
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxWarmPool
metadata: {name: workspace, namespace: agents}
spec:
  sandboxTemplateRef: {name: workspace}
  sextet:
    autoscaling: {minReplicas: 2, maxReplicas: 50, buffer: 2}
    rollingUpdate: {}
    claimLifetime: {defaultSeconds: 28800, maxSeconds: 604800}
    replaceOnDrain: true
---
apiVersion: v1
kind: Secret
metadata: {name: model-api, namespace: agents}
stringData: {key: replace-me}
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxClaim
metadata: {name: session-2, namespace: agents}
spec:
  warmPoolRef: {name: workspace}
  sextet:
    files:
      - {name: API_KEY, secretKeyRef: {name: model-api, key: key}}
      - {name: REGION, value: north}
    resources:
      - requests: {cpu: 100m, memory: 256Mi}
        limits: {cpu: 1, memory: 512Mi}
    memberPolicy: ReadyOnly
