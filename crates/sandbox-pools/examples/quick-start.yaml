# A pool of two shells, and a claim on it.
apiVersion: v1
kind: Namespace
metadata: {name: agents}
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxTemplate
metadata: {name: shell, namespace: agents}
spec:
  podTemplate:
    spec:
      terminationGracePeriodSeconds: 1
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: shell
          image: docker.io/library/busybox:1.37
          command: [sleep, infinity]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxWarmPool
metadata: {name: shell, namespace: agents}
spec:
  replicas: 2
  sandboxTemplateRef: {name: shell}
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxClaim
metadata: {name: first, namespace: agents}
spec:
  warmPoolRef: {name: shell}
