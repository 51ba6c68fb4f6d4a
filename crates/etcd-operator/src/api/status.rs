use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{is_default, nullable};

/// What was last seen of the cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct EtcdClusterStatus {
    /// Whether there is a leader and a healthy majority of the voters; of `spec.members` while it is being created.
    #[serde(default)]
    #[schemars(skip_serializing_if = "is_default")]
    pub ready: bool,
    /// What the cluster is going through.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<Phase>,
    /// etcd's members, by name. Empty if none answers.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub members: Vec<MemberStatus>,
    /// How many permanent members vote.
    #[serde(default, skip_serializing_if = "is_default")]
    pub replicas: i32,
    /// When `ready` last turned true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_ready_transition_time: Option<Time>,
    /// When a scheduled defragmentation last succeeded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_defragment_time: Option<Time>,
    /// Whether the cluster has ever had all its members.
    #[serde(default, skip_serializing_if = "is_default")]
    pub creating_completed: bool,
    /// The URL for clients.
    #[serde(default, skip_serializing_if = "is_default")]
    pub client_endpoint: String,
    /// The Secret with `ca.crt`, `client.crt` and `client.key`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub client_cert_secret_name: String,
    /// The backups so far.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backup: Option<BackupStatus>,
    /// The newest data in the store. It is brought up to date about twice a minute.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restorable: Option<Point>,
    /// The latest restore, if there has been one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restored: Option<RestoredStatus>,
    /// The generation that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// `Ready`, `Available`, `Progressing` and `Degraded`, and where they apply `Reconciling`, `Stalled`,
    /// `Paused`, `BackupHealthy`, `ContinuousBackup`, `BackupVerified`, `Restored`, `RevisionAtRisk` and `CARotating`.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "is_default")]
    #[schemars(schema_with = "kube_utils::crd::conditions")]
    pub conditions: Vec<Condition>,
}

kube_utils::impl_status!(EtcdClusterStatus);

/// What a cluster is going through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum Phase {
    /// It has no Pods.
    Pending,
    /// Its first member is starting.
    Initializing,
    /// Its other members are joining.
    Creating,
    /// Every member is there and healthy.
    Running,
    /// Its members are being restarted or replaced, one at a time.
    Updating,
    /// A member is missing or unhealthy.
    Degrading,
}

/// One etcd member. One that does not answer has only a name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct MemberStatus {
    /// etcd's unsigned id, read as a signed number.
    #[serde(default, skip_serializing_if = "is_default")]
    pub id: i64,
    /// Its name in etcd.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: String,
    /// Its Pod.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pod_name: String,
    /// Whether it leads.
    #[serde(default, skip_serializing_if = "is_default")]
    pub leader: bool,
    /// Whether it is still catching up, and has no vote.
    #[serde(default, skip_serializing_if = "is_default")]
    pub learner: bool,
    /// The version that it reports.
    #[serde(default, skip_serializing_if = "is_default")]
    pub version: String,
    /// The size of its database file in bytes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub db_size: i64,
    /// How many of those bytes a defragmentation would keep.
    #[serde(default, skip_serializing_if = "is_default")]
    pub in_use_size: i64,
}

/// The backups so far.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct BackupStatus {
    /// Whether the last attempt succeeded.
    #[serde(default, skip_serializing_if = "is_default")]
    pub succeeded: bool,
    /// When the last successful attempt began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_succeeded_time: Option<Time>,
    /// The attempts, newest first. A restore chooses among these.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub backup_status_history: Vec<BackupAttempt>,
}

/// A state of a cluster's data.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Point {
    /// Its last revision.
    pub revision: i64,
    /// When the operator saw that revision.
    pub time: Time,
}

/// One attempt at a backup.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct BackupAttempt {
    /// Whether the snapshot was stored.
    #[serde(default, skip_serializing_if = "is_default")]
    pub succeeded: bool,
    /// When it began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub execute_time: Option<Time>,
    /// The object's key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub path: String,
    /// The version of the member that gave the snapshot.
    #[serde(default, skip_serializing_if = "is_default")]
    pub etcd_version: String,
    /// That member's revision as the snapshot began. The snapshot holds every write up to it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub etcd_revision: i64,
    /// Why it failed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
}

/// A restore.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RestoredStatus {
    /// Whether the cluster has become ready since.
    #[serde(default, skip_serializing_if = "is_default")]
    pub completed: bool,
    /// The backup's key, or `member:<name>` if the snapshot came straight from a surviving member.
    #[serde(default, skip_serializing_if = "is_default")]
    pub path: String,
    /// When the snapshot was taken.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backup_time: Option<Time>,
    /// How far the changes after the snapshot were restored too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replayed_to: Option<Point>,
    /// The uid of the EtcdRestore that asked for it, if one did.
    #[serde(default, skip_serializing_if = "is_default")]
    pub request: String,
    /// When the restore was completed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restored_time: Option<Time>,
}
