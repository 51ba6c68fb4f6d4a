# Three members of a maintained etcd release, each on a claim of the default StorageClass.
apiVersion: v1
kind: Namespace
metadata:
  name: etcd-demo
---
apiVersion: etcd.f110.dev/v1alpha2
kind: EtcdCluster
metadata:
  name: first
  namespace: etcd-demo
spec:
  members: 3
