use k8s_openapi::{
    api::core::v1::ResourceRequirements,
    apimachinery::pkg::{api::resource::Quantity, util::intstr::IntOrString},
};
use kube::CustomResource;
use kube_utils::crd::embedded;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{BackupSpec, ClaimTemplate, EtcdClusterStatus, PodTemplate, is_default, resources};

/// The etcd cluster to run.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "etcd.f110.dev",
    version = "v1alpha2",
    kind = "EtcdCluster",
    namespaced,
    status = "EtcdClusterStatus",
    scale(spec_replicas_path = ".spec.members", status_replicas_path = ".status.replicas"),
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
    /// The etcd image, without a tag. By default, the one that the operator has been given.
    #[serde(default, skip_serializing_if = "is_default")]
    pub image_repository: String,
    /// The requests and limits of each member. Without it, each requests 100m of CPU and 256Mi of memory.
    #[serde(
        default,
        deserialize_with = "resources::lenient",
        skip_serializing_if = "Option::is_none"
    )]
    #[schemars(schema_with = "resources::schema")]
    pub resources: Option<ResourceRequirements>,
    /// etcd's quota, compaction and timing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub etcd: Option<EtcdSettings>,
    /// When to defragment every member, in cron syntax. Empty means never.
    #[serde(default)]
    #[schemars(skip_serializing_if = "is_default")]
    pub defragment_schedule: String,
    /// Prefer a different node for each member even if `template` says how to spread them. Otherwise they
    /// prefer different nodes and zones anyway.
    #[serde(default, skip_serializing_if = "is_default")]
    pub anti_affinity: bool,
    /// Turn on debug logs in the container that receives a snapshot for a restore.
    #[serde(default, skip_serializing_if = "is_default")]
    pub development: bool,
    /// What to add to the members' Pods. A change restarts the members, one at a time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub template: Option<PodTemplate>,
    /// The PersistentVolumeClaim of each member. Without it, each gets four times etcd's quota, and at least
    /// 8Gi, of the default storage class.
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
    /// When and how the certificate authority is replaced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca_rotation: Option<CaRotation>,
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

/// etcd's own settings. A change restarts the members, one at a time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct EtcdSettings {
    /// The size of the database past which writes are refused, from 16Mi to 32Gi. By default, 2Gi.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "embedded::<Quantity>")]
    pub quota_backend_bytes: Option<Quantity>,
    /// What `autoCompactionRetention` counts. By default, `periodic`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub auto_compaction_mode: CompactionMode,
    /// How much history to keep: a time such as `1h`, or a number of revisions. Zero keeps all. By default, `5m`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "embedded::<IntOrString>")]
    pub auto_compaction_retention: Option<IntOrString>,
    /// How often the leader calls the others. By default, `100ms`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub heartbeat_interval: String,
    /// How long they wait for that before an election: from five heartbeats to `50s`. By default, `1s`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub election_timeout: String,
}

/// What etcd's history is measured in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum CompactionMode {
    /// Time.
    #[default]
    Periodic,
    /// Revisions.
    Revision,
}

/// How the certificate authority is replaced. That begins by itself a year before it expires.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CaRotation {
    /// Any text. Each new one replaces the authority once.
    #[serde(default, skip_serializing_if = "is_default")]
    pub id: String,
    /// How long clients have to reread their Secret before the old authority is no longer trusted. By default, `90d`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub overlap: String,
}
