# Three members on volumes, with a day of hourly backups. The bucket, the Service and the Secret
# must exist.
apiVersion: etcd.f110.dev/v1alpha2
kind: EtcdCluster
metadata:
  name: ledger
  namespace: shop
spec:
  members: 3
  version: v3.6.17
  defragmentSchedule: "30 3 * * 0"
  volumeClaimTemplate:
    spec:
      accessModes: [ReadWriteOnce]
      resources:
        requests: {storage: 8Gi}
  backup:
    intervalInSeconds: 3600
    maxBackups: 24
    storage:
      minio:
        serviceSelector: {name: minio}
        credentialSelector: {name: minio-key, accessKeyIDKey: id, secretAccessKeyKey: secret}
        bucket: backups
        path: shop
