use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::PersistentVolumeClaimSpec;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{EtcdClusterStatus, is_default, nullable};

/// The etcd cluster to run.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "etcd.f110.dev",
    version = "v1alpha2",
    kind = "EtcdCluster",
    namespaced,
    status = "EtcdClusterStatus",
    derive = "PartialEq",
    doc = "An etcd cluster with mutual TLS. Deleting it stops its members; their claims, the CA and the backups stay.",
    printcolumn(name = "ready", type_ = "string", json_path = ".status.ready"),
    printcolumn(name = "phase", type_ = "string", json_path = ".status.phase"),
    printcolumn(name = "members", type_ = "string", json_path = ".spec.members"),
    printcolumn(name = "age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct EtcdClusterSpec {
    /// The number of voting members. An even number tolerates no more failures than one less.
    pub members: i64,
    /// The tag of the etcd image, such as `v3.6.5`. Raise it one minor version at a time. Without it,
    /// a new cluster gets a maintained release, and an existing one stays on what it runs.
    #[serde(default)]
    #[schemars(skip_serializing_if = "is_default")]
    pub version: String,
    /// When to defragment every member, in cron syntax. Empty means never.
    #[serde(default)]
    #[schemars(skip_serializing_if = "is_default")]
    pub defragment_schedule: String,
    /// Prefer a different node for each member.
    #[serde(default, skip_serializing_if = "is_default")]
    pub anti_affinity: bool,
    /// Turn on debug logs in the container that receives a snapshot for a restore.
    #[serde(default, skip_serializing_if = "is_default")]
    pub development: bool,
    /// What to add to the members' Pods. A change restarts the members, one at a time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub template: Option<PodTemplate>,
    /// The PersistentVolumeClaim of each member. Without it, each gets 8Gi of the default storage class.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub volume_claim_template: Option<ClaimTemplate>,
    /// Keep each member's data in an emptyDir, where it goes with the Pod, and not on a claim.
    #[serde(default, skip_serializing_if = "is_default")]
    pub empty_dir: bool,
    /// What becomes of the claims and the CA when this resource is deleted. By default, `Retain`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deletion_policy: DeletionPolicy,
    /// Whether a cluster that has lost its data is restored at once. By default, `Automatic`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub restore_policy: RestorePolicy,
    /// Regular snapshots, from which the cluster is rebuilt if it loses its data.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backup: Option<BackupSpec>,
}

impl EtcdClusterSpec {
    /// A cluster on default claims, without backups or defragmentation.
    pub fn new(members: i64, version: &str) -> Self {
        Self {
            members,
            version: version.to_owned(),
            ..Self::default()
        }
    }
}

/// What becomes of the claims and the CA when the resource is deleted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum DeletionPolicy {
    /// They stay, and a resource of the same name comes back with the data.
    #[default]
    Retain,
    /// They are deleted with it.
    Delete,
}

/// Whether a cluster that has lost its data is restored at once, from a backup or a surviving member.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum RestorePolicy {
    /// It is.
    #[default]
    Automatic,
    /// It waits until someone sets the annotation that its status names.
    Manual,
}

/// What to add to the members' Pods.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PodTemplate {
    /// Their labels and annotations.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<TemplateMetadata>,
}

/// The metadata of a template. Only labels and annotations are used.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
#[non_exhaustive]
pub struct TemplateMetadata {
    /// Labels to add.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub labels: BTreeMap<String, String>,
    /// Annotations to add.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "is_default")]
    pub annotations: BTreeMap<String, String>,
}

/// The pattern for each member's PersistentVolumeClaim. A change applies only to new claims.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClaimTemplate {
    /// The claims' labels and annotations.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<TemplateMetadata>,
    /// The claims' spec, which is passed on whole.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(schema_with = "kube_utils::crd::embedded::<PersistentVolumeClaimSpec>")]
    pub spec: Map<String, Value>,
}

/// When and where to store snapshots.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct BackupSpec {
    /// The time between successful backups. Zero or less means 900.
    #[serde(default, skip_serializing_if = "is_default")]
    pub interval_in_seconds: i64,
    /// How many backups to keep. Zero means 96, and less keeps all.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_backups: i64,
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
    /// The key of the backup in the bucket. Empty means the newest of the cluster's name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub path: String,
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

/// An object store. If both are given, `minio` is used.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct BackupStorage {
    /// An S3 server behind a Service.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub minio: Option<MinioStorage>,
    /// Google Cloud Storage.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gcs: Option<GcsStorage>,
}

/// An S3 server behind a Service.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct MinioStorage {
    /// The Service. Its first port is used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_selector: Option<ServiceSelector>,
    /// The Secret with the access key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub credential_selector: Option<MinioCredentials>,
    /// The bucket, which must exist.
    #[serde(default, skip_serializing_if = "is_default")]
    pub bucket: String,
    /// The folder in the bucket. Objects are named `<path>/<cluster>_<Unix seconds>_<mark>`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub path: String,
    /// Use HTTPS.
    #[serde(default, skip_serializing_if = "is_default")]
    pub secure: bool,
}

/// A reference to a Service.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ServiceSelector {
    /// The Service's name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: String,
    /// Its namespace. Empty means the cluster's. In another, it needs the annotation
    /// `proxy.f110.dev/allow-from-namespaces`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace: String,
}

/// Where an S3 access key is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct MinioCredentials {
    /// The Secret's name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: String,
    /// Its namespace. Empty means the cluster's. In another, it needs the annotation
    /// `proxy.f110.dev/allow-from-namespaces`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace: String,
    /// The Secret's entry with the key's id.
    #[serde(rename = "accessKeyIDKey", default, skip_serializing_if = "is_default")]
    pub access_key_id_key: String,
    /// The Secret's entry with the secret key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub secret_access_key_key: String,
}

/// A bucket in Google Cloud Storage.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct GcsStorage {
    /// The bucket, which must exist.
    #[serde(default, skip_serializing_if = "is_default")]
    pub bucket: String,
    /// The folder in the bucket. Objects are named `<path>/<cluster>_<Unix seconds>_<mark>`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub path: String,
    /// The Secret with a service account's key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub credential_selector: Option<GcsCredentials>,
}

/// Where a Google service account's key is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct GcsCredentials {
    /// The Secret's name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: String,
    /// Its namespace. Empty means the cluster's. In another, it needs the annotation
    /// `proxy.f110.dev/allow-from-namespaces`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace: String,
    /// The Secret's entry with the key's JSON file.
    #[serde(rename = "serviceAccountJSONKey", default, skip_serializing_if = "is_default")]
    pub service_account_json_key: String,
}
