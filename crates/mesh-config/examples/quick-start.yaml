# Mesh-wide settings, and a namespace that overrides one of them.
apiVersion: config.aether.io/v1
kind: MeshConfig
metadata:
  name: default
  namespace: aether-system
spec:
  proxy:
    tracingEnabled: true
    traceSampleRate: 0.05
---
apiVersion: v1
kind: Namespace
metadata:
  name: checkout
---
apiVersion: config.aether.io/v1
kind: MeshConfig
metadata:
  name: default
  namespace: checkout
spec:
  proxy:
    traceSampleRate: 1
