//! When backups are taken, and what a new cluster starts with.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{BackupStorage, is_default};

/// The operator takes no longer one. Without a bound, the API server finds the rule on a schedule too dear.
const LONGEST_SCHEDULE: usize = 16 * 1024;

/// When and where to store snapshots.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct BackupSpec {
    /// The time between successful backups. Zero or less means 900.
    #[serde(default, skip_serializing_if = "is_default")]
    pub interval_in_seconds: i64,
    /// When to take them instead, in cron syntax and UTC.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = LONGEST_SCHEDULE))]
    pub schedule: String,
    /// How many backups to keep. Zero means 96 unless there is a `maxAge`, and less keeps all.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_backups: i64,
    /// How long to keep them, such as `30d`. The newest always stays.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_age: String,
    /// Whether the changes between snapshots go to the store too, within seconds. By default they do, except in
    /// a cluster that an earlier operator has made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub continuous: Option<bool>,
    /// When to restore the newest backup into a Pod of its own and compare it with the cluster, in cron syntax
    /// and UTC. Empty means never.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = LONGEST_SCHEDULE))]
    pub verify_schedule: String,
    /// Where to store them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub storage: Option<BackupStorage>,
    /// What a new cluster starts with. Without it, one starts only if the store has no backups of
    /// its name. A cluster that has data ignores it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub initial_data: Option<InitialData>,
}

/// What a new cluster starts with.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct InitialData {
    /// `Backup` or `Empty`.
    pub from: Origin,
    /// Which data. By default, the newest.
    #[serde(flatten)]
    pub point: RestorePoint,
    /// The name of the cluster whose backups to look among. By default, this one's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cluster_name: String,
    /// The store that has them. By default, this cluster's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub storage: Option<BackupStorage>,
}

/// A backup, a moment, or a moment after a backup.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RestorePoint {
    /// An EtcdBackup in this namespace.
    #[serde(default, skip_serializing_if = "is_default")]
    pub backup_name: String,
    /// The key of a backup in the bucket.
    #[serde(default, skip_serializing_if = "is_default")]
    pub path: String,
    /// The last revision to restore.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<i64>,
    /// No write after this time is restored.
    #[serde(skip_serializing_if = "Option::is_none")]
    // The API server takes other spellings too, but then fails on each later write, in the rule that keeps it fixed.
    #[schemars(extend("pattern" = r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[+-]\d\d:\d\d)$"))]
    pub time: Option<Time>,
}

/// Where a new cluster's data comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum Origin {
    /// A backup in the store.
    #[default]
    Backup,
    /// Nowhere, whatever the store holds.
    Empty,
}
