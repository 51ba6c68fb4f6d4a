# The controller's Pods use the host network, which only this level allows.
apiVersion: v1
kind: Namespace
metadata:
  name: site-cidr-trial
  labels: {pod-security.kubernetes.io/enforce: privileged}
---
# Both ranges are set aside for documentation, so no Node belongs to this Site.
apiVersion: unbounded-cloud.io/v1alpha3
kind: Site
metadata: {name: trial}
spec:
  nodeCidrs: [192.0.2.0/24]
  podCidrAssignments:
    - cidrBlocks: [198.51.100.0/24]
      nodeBlockSizes: {ipv4: 26}
