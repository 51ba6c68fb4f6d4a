//! Labels, annotations, ports and the entries of Secrets.

/// The API group.
pub const GROUP: &str = "etcd.f110.dev";
/// The `apiVersion` of the resource.
pub const API_VERSION: &str = "etcd.f110.dev/v1alpha2";
/// The `kind` of the resource.
pub const KIND: &str = "EtcdCluster";
/// The version of a new cluster without a `spec.version`.
pub const DEFAULT_VERSION: &str = "v3.6.17";
/// The least size of each member's claim without a `spec.volumeClaimTemplate`. Beside a database of 2 GiB,
/// it holds the copy that a defragmentation makes, a snapshot from the leader, and the log.
pub const DEFAULT_CLAIM_SIZE: &str = "8Gi";

/// The label that names the cluster. Any Pod that has it joins the cluster's Services.
pub const NAME_LABEL: &str = "etcdcluster.f110.dev/name";
/// The label with a member's image tag.
pub const VERSION_LABEL: &str = "etcdcluster.f110.dev/version";
/// The label that is [`MEMBER_ROLE`] or [`DEFRAGMENT_ROLE`].
pub const ROLE_LABEL: &str = "etcdcluster.f110.dev/role";
/// The label that names the cluster on the Pod in which a backup is verified.
pub const VERIFIES_LABEL: &str = "etcdcluster.f110.dev/verifies";
/// The role of a member's Pod.
pub const MEMBER_ROLE: &str = "etcd";
/// The role of a defragmentation Job.
pub const DEFRAGMENT_ROLE: &str = "defragment";

/// On a Pod: the server certificate at the time of its creation.
pub const SERVER_CERT_ANNOTATION: &str = "etcdcluster.f110.dev/servercert";
/// On a Pod: the fingerprints of the authorities that it trusts, separated by commas.
pub const TRUST_ANNOTATION: &str = "etcdcluster.f110.dev/trusts";
/// On a Pod, with any value: it stands in while other members are replaced.
pub const TEMPORARY_MEMBER_ANNOTATION: &str = "etcdcluster.f110.dev/tempmember";
/// On a Pod: when it was first seen ready.
pub const RUNNING_AT_ANNOTATION: &str = "etcdcluster.f110.dev/runningAt";
/// In the Pod template: a new value restarts every member once.
pub const RESTARTED_AT_ANNOTATION: &str = "etcdcluster.f110.dev/restartedAt";
/// On a Pod: changed to make the kubelet look at the Pod again at once.
pub const NUDGED_AT_ANNOTATION: &str = "etcdcluster.f110.dev/nudgedAt";
/// On a Pod or a PersistentVolumeClaim: a hash of what the operator made it from.
pub const SPEC_HASH_ANNOTATION: &str = "etcdcluster.f110.dev/spec-hash";
/// On a PersistentVolumeClaim: `2` if its data can be used by a new Pod.
pub const LAYOUT_ANNOTATION: &str = "etcdcluster.f110.dev/layout";
/// On a Pod with an emptyDir: its uid. A copy from a backup has another, and none of the data.
pub const UID_ANNOTATION: &str = "etcdcluster.f110.dev/uid";
/// On the claims, the ConfigMaps and the Secrets: the cluster that they belong to, which outlasts its resource.
/// On the resource: its name, a slash, and the same.
pub const IDENTITY_ANNOTATION: &str = "etcdcluster.f110.dev/identity";
/// On the resource: lets the restore with this id begin. The status gives the id.
pub const APPROVE_RESTORE_ANNOTATION: &str = "etcdcluster.f110.dev/approve-restore";
/// On the resource: someone knows of the restore with this id. The status gives the id.
pub const ACKNOWLEDGE_RESTORE_ANNOTATION: &str = "etcdcluster.f110.dev/acknowledge-restore";
/// On a backup's Secret or Service: the other namespaces that may use it, separated by commas, or `*`.
pub const ALLOW_FROM_ANNOTATION: &str = "proxy.f110.dev/allow-from-namespaces";
/// On an EtcdBackup or an EtcdRestore: what has become of it. A copy that has this is not carried out again.
pub const RESULT_ANNOTATION: &str = "etcdcluster.f110.dev/result";
/// On a PersistentVolumeClaim: when it was last asked to grow.
pub const EXPANDED_AT_ANNOTATION: &str = "etcdcluster.f110.dev/expandedAt";
/// On a PersistentVolumeClaim: the size in bytes that its class has refused to expand it to.
pub const CANNOT_GROW_ANNOTATION: &str = "etcdcluster.f110.dev/cannot-grow-to";
/// On a PersistentVolumeClaim: the user that writes to it. Without it, that was root. On a Pod: that it runs as
/// this user for the sake of its claim.
pub const USER_ANNOTATION: &str = "etcdcluster.f110.dev/user";
/// The readiness gate that keeps a Pod out of the client Service until it is a voter.
pub const VOTER_GATE: &str = "etcdcluster.f110.dev/voter";

/// The type of the condition that says whether changes reach the store.
pub const CONTINUOUS_BACKUP: &str = "ContinuousBackup";

/// Where clients connect, with mutual TLS.
pub const CLIENT_PORT: u16 = 2379;
/// Where members connect to each other, with mutual TLS.
pub const PEER_PORT: u16 = 2380;
/// Where `/metrics` and `/health` are, over plain HTTP.
pub const METRICS_PORT: u16 = 2381;
/// The name of [`METRICS_PORT`] in a member's Pod.
pub const METRICS_PORT_NAME: &str = "metrics";
/// Where a member that is being restored receives its snapshot, with mutual TLS.
pub const RESTORE_PORT: u16 = 2900;

/// The certificates of the CAs that are trusted, in the CA Secret and the client Secret. The first signs.
pub const CA_CERT_FILE: &str = "ca.crt";
/// The CA's key, in the CA Secret.
pub const CA_KEY_FILE: &str = "ca.key";
/// The certificate in the server Secret.
pub const SERVER_CERT_FILE: &str = "tls.crt";
/// The key in the server Secret.
pub const SERVER_KEY_FILE: &str = "tls.key";
/// The certificate in the client Secret.
pub const CLIENT_CERT_FILE: &str = "client.crt";
/// The key in the client Secret.
pub const CLIENT_KEY_FILE: &str = "client.key";
