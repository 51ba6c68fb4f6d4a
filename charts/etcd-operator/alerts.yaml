- alert: EtcdQuorumLost
  expr: max by (namespace, name) (etcd_operator_cluster_ready{JOB}) == 0
  for: 5m
  labels: {severity: critical}
  annotations:
    summary: The EtcdCluster {{ $labels.namespace }}/{{ $labels.name }} has no leader or no healthy majority.
- alert: EtcdAlarm
  expr: max by (namespace, name, alarm) (etcd_operator_active_alarms{JOB}) > 0
  for: 5m
  labels: {severity: critical}
  annotations:
    summary: The EtcdCluster {{ $labels.namespace }}/{{ $labels.name }} has raised {{ $labels.alarm }}.
- alert: EtcdRestored
  expr: max by (namespace, name) (etcd_operator_restore_unacknowledged{JOB}) > 0
  labels: {severity: critical}
  annotations:
    summary: The EtcdCluster {{ $labels.namespace }}/{{ $labels.name }} was restored, and may have lost writes.
- alert: EtcdClusterUnmanaged
  expr: max by (job, namespace) (sextet_failing_objects{JOB}) > 0
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: An EtcdCluster's spec is refused, or its passes keep failing.
- alert: EtcdReferenceRefused
  expr: max by (namespace, name) (etcd_operator_refused_references{JOB}) > 0
  for: 5m
  labels: {severity: critical}
  annotations:
    summary: The EtcdCluster {{ $labels.namespace }}/{{ $labels.name }} may not use its store, so it gets no backups.
- alert: EtcdBackupLate
  expr: |
    time() - max by (namespace, name) (etcd_operator_last_backup_timestamp_seconds{JOB})
    > 2 * max by (namespace, name) (etcd_operator_backup_interval_seconds{JOB} > 0)
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: The EtcdCluster {{ $labels.namespace }}/{{ $labels.name }} has had no good backup for two intervals.
- alert: EtcdContinuousBackupLate
  expr: |
    time() - max by (namespace, name) (etcd_operator_restorable_timestamp_seconds{JOB}) > 300
    and max by (namespace, name) (etcd_operator_continuous_backup{JOB}) > 0
  for: 10m
  labels: {severity: warning}
  annotations:
    summary: The changes of the EtcdCluster {{ $labels.namespace }}/{{ $labels.name }} do not reach its store.
- alert: EtcdBackupUnverified
  expr: max by (namespace, name) (etcd_operator_backup_verification_failed{JOB}) > 0
  for: 30m
  labels: {severity: warning}
  annotations:
    summary: A trial restore of the EtcdCluster {{ $labels.namespace }}/{{ $labels.name }} has failed.
# Renewal is due 90 days ahead.
- alert: EtcdCertificateNearExpiry
  expr: min by (namespace, name, certificate) (etcd_operator_certificate_expiry_timestamp_seconds{JOB}) - time() < 30 * 86400
  for: 15m
  labels: {severity: warning}
  annotations:
    summary: The {{ $labels.certificate }} certificate of {{ $labels.namespace }}/{{ $labels.name }} expires within 30 days.
