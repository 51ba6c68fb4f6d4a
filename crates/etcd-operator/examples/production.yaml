# Three members in three zones. Changes stream to S3, a month is kept, and a restore is tried each night.
# The bucket and the Secret must exist.
apiVersion: etcd.f110.dev/v1alpha2
kind: EtcdCluster
metadata:
  name: ledger
  namespace: shop
spec:
  members: 3
  version: v3.6.17
  resources:
    requests: {cpu: "1", memory: 4Gi}
  etcd:
    quotaBackendBytes: 4Gi
    autoCompactionRetention: 1h
  template:
    spec:
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule}
  defragmentSchedule: "30 3 * * 0"
  backup:
    schedule: "0 */6 * * *"
    maxAge: 30d
    verifySchedule: "0 2 * * *"
    storage:
      s3:
        bucket: shop-backups
        region: eu-north-1
        credentialSelector: {name: backup-key}
