# Written by hack/generate.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: etcdclusters.etcd.f110.dev
spec:
  group: etcd.f110.dev
  names:
    kind: EtcdCluster
    plural: etcdclusters
    singular: etcdcluster
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.ready
      name: ready
      type: string
    - jsonPath: .status.phase
      name: phase
      type: string
    - jsonPath: .spec.members
      name: members
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Reconciled
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha2
    schema:
      openAPIV3Schema:
        description: >-
          An etcd cluster with mutual TLS. Deleting it stops its members; their claims,
          the CA and the backups stay.
        properties:
          spec:
            description: The etcd cluster to run.
            properties:
              antiAffinity:
                description: Prefer a different node for each member.
                type: boolean
              backup:
                description: Regular snapshots, from which the cluster is rebuilt if it loses its data.
                properties:
                  initialData:
                    description: >-
                      What a new cluster starts with. Without it, one starts only if the store has no
                      backups of its name. A cluster that has data ignores it.
                    properties:
                      from:
                        description: "`Backup` or `Empty`."
                        enum:
                        - Backup
                        - Empty
                        type: string
                      path:
                        description: >-
                          The key of the backup in the bucket. Empty means the newest of the cluster's
                          name.
                        type: string
                    required:
                    - from
                    type: object
                  intervalInSeconds:
                    description: The time between successful backups. Zero or less means 900.
                    format: int64
                    type: integer
                  maxBackups:
                    description: How many backups to keep. Zero means 96, and less keeps all.
                    format: int64
                    type: integer
                  storage:
                    description: Where to store them.
                    properties:
                      gcs:
                        description: Google Cloud Storage.
                        properties:
                          bucket:
                            description: The bucket, which must exist.
                            type: string
                          credentialSelector:
                            description: The Secret with a service account's key.
                            properties:
                              name:
                                description: The Secret's name.
                                type: string
                              namespace:
                                description: >-
                                  Its namespace. Empty means the cluster's. In another, it needs the annotation
                                  `proxy.f110.dev/allow-from-namespaces`.
                                type: string
                              serviceAccountJSONKey:
                                description: The Secret's entry with the key's JSON file.
                                type: string
                            type: object
                          path:
                            description: >-
                              The folder in the bucket. Objects are named `<path>/<cluster>_<Unix
                              seconds>_<mark>`.
                            type: string
                        type: object
                      minio:
                        description: An S3 server behind a Service.
                        properties:
                          bucket:
                            description: The bucket, which must exist.
                            type: string
                          credentialSelector:
                            description: The Secret with the access key.
                            properties:
                              accessKeyIDKey:
                                description: The Secret's entry with the key's id.
                                type: string
                              name:
                                description: The Secret's name.
                                type: string
                              namespace:
                                description: >-
                                  Its namespace. Empty means the cluster's. In another, it needs the annotation
                                  `proxy.f110.dev/allow-from-namespaces`.
                                type: string
                              secretAccessKeyKey:
                                description: The Secret's entry with the secret key.
                                type: string
                            type: object
                          path:
                            description: >-
                              The folder in the bucket. Objects are named `<path>/<cluster>_<Unix
                              seconds>_<mark>`.
                            type: string
                          secure:
                            description: Use HTTPS.
                            type: boolean
                          serviceSelector:
                            description: The Service. Its first port is used.
                            properties:
                              name:
                                description: The Service's name.
                                type: string
                              namespace:
                                description: >-
                                  Its namespace. Empty means the cluster's. In another, it needs the annotation
                                  `proxy.f110.dev/allow-from-namespaces`.
                                type: string
                            type: object
                        type: object
                    type: object
                type: object
              defragmentSchedule:
                description: When to defragment every member, in cron syntax. Empty means never.
                type: string
              deletionPolicy:
                description: >-
                  What becomes of the claims and the CA when this resource is deleted. By
                  default, `Retain`.
                enum:
                - Retain
                - Delete
                type: string
              development:
                description: Turn on debug logs in the container that receives a snapshot for a restore.
                type: boolean
              emptyDir:
                description: >-
                  Keep each member's data in an emptyDir, where it goes with the Pod, and not on
                  a claim.
                type: boolean
              members:
                description: >-
                  The number of voting members. An even number tolerates no more failures than
                  one less.
                format: int64
                type: integer
              restorePolicy:
                description: >-
                  Whether a cluster that has lost its data is restored at once. By default,
                  `Automatic`.
                enum:
                - Automatic
                - Manual
                type: string
              template:
                description: What to add to the members' Pods. A change restarts the members, one at a time.
                properties:
                  metadata:
                    description: Their labels and annotations.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: Annotations to add.
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        description: Labels to add.
                        type: object
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              version:
                description: >-
                  The tag of the etcd image, such as `v3.6.5`. Raise it one minor version at a
                  time. Without it, a new cluster gets a maintained release, and an existing one
                  stays on what it runs.
                type: string
              volumeClaimTemplate:
                description: >-
                  The PersistentVolumeClaim of each member. Without it, each gets 8Gi of the
                  default storage class.
                properties:
                  metadata:
                    description: The claims' labels and annotations.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: Annotations to add.
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        description: Labels to add.
                        type: object
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  spec:
                    description: The claims' spec, which is passed on whole.
                    properties:
                      accessModes:
                        items:
                          type: string
                        type: array
                      dataSource:
                        properties:
                          apiGroup:
                            type: string
                          kind:
                            type: string
                          name:
                            type: string
                        required:
                        - kind
                        - name
                        type: object
                      dataSourceRef:
                        properties:
                          apiGroup:
                            type: string
                          kind:
                            type: string
                          name:
                            type: string
                          namespace:
                            type: string
                        required:
                        - kind
                        - name
                        type: object
                      resources:
                        properties:
                          limits:
                            additionalProperties:
                              x-kubernetes-int-or-string: true
                            type: object
                          requests:
                            additionalProperties:
                              x-kubernetes-int-or-string: true
                            type: object
                        type: object
                      selector:
                        properties:
                          matchExpressions:
                            items:
                              properties:
                                key:
                                  type: string
                                operator:
                                  type: string
                                values:
                                  items:
                                    type: string
                                  type: array
                              required:
                              - key
                              - operator
                              type: object
                            type: array
                          matchLabels:
                            additionalProperties:
                              type: string
                            type: object
                        type: object
                      storageClassName:
                        type: string
                      volumeAttributesClassName:
                        type: string
                      volumeMode:
                        type: string
                      volumeName:
                        type: string
                    type: object
                type: object
            required:
            - members
            type: object
          status:
            default:
              observedGeneration: -1
            description: What was last seen of the cluster.
            properties:
              backup:
                description: The backups so far.
                properties:
                  backupStatusHistory:
                    description: The attempts, newest first. A restore chooses among these.
                    items:
                      description: One attempt at a backup.
                      properties:
                        etcdRevision:
                          description: >-
                            That member's revision as the snapshot began. The snapshot holds every write up
                            to it.
                          format: int64
                          type: integer
                        etcdVersion:
                          description: The version of the member that gave the snapshot.
                          type: string
                        executeTime:
                          description: When it began.
                          format: date-time
                          type: string
                        message:
                          description: Why it failed.
                          type: string
                        path:
                          description: The object's key.
                          type: string
                        succeeded:
                          description: Whether the snapshot was stored.
                          type: boolean
                      type: object
                    type: array
                  lastSucceededTime:
                    description: When the last successful attempt began.
                    format: date-time
                    type: string
                  succeeded:
                    description: Whether the last attempt succeeded.
                    type: boolean
                type: object
              clientCertSecretName:
                description: The Secret with `ca.crt`, `client.crt` and `client.key`.
                type: string
              clientEndpoint:
                description: The URL for clients.
                type: string
              conditions:
                description: "`Ready`, `Available`, `Progressing` and `Degraded`, and where they apply `Reconciling`, `Stalled`, `Paused`, `BackupHealthy`, `Restored` and `RevisionAtRisk`."
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              creatingCompleted:
                description: Whether the cluster has ever had all its members.
                type: boolean
              lastDefragmentTime:
                description: When a scheduled defragmentation last succeeded.
                format: date-time
                type: string
              lastReadyTransitionTime:
                description: When `ready` last turned true.
                format: date-time
                type: string
              members:
                description: etcd's members, by name. Empty if none answers.
                items:
                  description: One etcd member. One that does not answer has only a name.
                  properties:
                    dbSize:
                      description: The size of its database file in bytes.
                      format: int64
                      type: integer
                    id:
                      description: etcd's unsigned id, read as a signed number.
                      format: int64
                      type: integer
                    inUseSize:
                      description: How many of those bytes a defragmentation would keep.
                      format: int64
                      type: integer
                    leader:
                      description: Whether it leads.
                      type: boolean
                    learner:
                      description: Whether it is still catching up, and has no vote.
                      type: boolean
                    name:
                      description: Its name in etcd.
                      type: string
                    podName:
                      description: Its Pod.
                      type: string
                    version:
                      description: The version that it reports.
                      type: string
                  type: object
                type: array
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              phase:
                description: What a cluster is going through.
                enum:
                - Pending
                - Initializing
                - Creating
                - Running
                - Updating
                - Degrading
                type: string
              ready:
                description: Whether there is a leader, and a majority of `spec.members` are healthy voters.
                type: boolean
              restored:
                description: The latest restore, if there has been one.
                properties:
                  backupTime:
                    description: When the snapshot was taken.
                    format: date-time
                    type: string
                  completed:
                    description: Whether the cluster has become ready since.
                    type: boolean
                  path:
                    description: >-
                      The backup's key, or `member:<name>` if the snapshot came straight from a
                      surviving member.
                    type: string
                  restoredTime:
                    description: When the restore was completed.
                    format: date-time
                    type: string
                type: object
            type: object
        title: EtcdCluster
        type: object
    served: true
    storage: true
    subresources:
      status: {}
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          An etcd cluster with mutual TLS. Deleting it stops its members; their claims,
          the CA and the backups stay.
        title: EtcdCluster
        type: object
        x-kubernetes-preserve-unknown-fields: true
    served: false
    storage: false
    subresources:
      status: {}
