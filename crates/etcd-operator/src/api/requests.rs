//! The resources that ask for one backup, or one restore.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{RestorePoint, is_default, nullable};

/// The cluster to back up.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "etcd.f110.dev",
    version = "v1alpha2",
    kind = "EtcdBackup",
    namespaced,
    status = "RequestStatus",
    derive = "PartialEq",
    doc = "One backup of an EtcdCluster, taken at once. It is not pruned while this resource exists.",
    printcolumn(name = "Cluster", type_ = "string", json_path = ".spec.clusterName"),
    printcolumn(name = "Revision", type_ = "integer", json_path = ".status.revision")
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct EtcdBackupSpec {
    /// An EtcdCluster in this namespace that has a store.
    #[schemars(length(min = 1, max = 253))]
    #[schemars(extend("x-kubernetes-validations" = [{"rule": "self == oldSelf", "message": FIXED}]))]
    pub cluster_name: String,
}

/// The cluster to restore, and to what.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "etcd.f110.dev",
    version = "v1alpha2",
    kind = "EtcdRestore",
    namespaced,
    status = "RequestStatus",
    derive = "PartialEq",
    doc = "Replaces the data of an EtcdCluster once, after a backup of what it has. Until then, deleting this calls it off.",
    printcolumn(name = "Cluster", type_ = "string", json_path = ".spec.clusterName"),
    printcolumn(name = "Revision", type_ = "integer", json_path = ".status.revision")
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct EtcdRestoreSpec {
    /// An EtcdCluster in this namespace.
    #[schemars(length(min = 1, max = 253))]
    #[schemars(extend("x-kubernetes-validations" = [{"rule": "self == oldSelf", "message": FIXED}]))]
    pub cluster_name: String,
    /// The data that it is to have.
    #[schemars(extend("x-kubernetes-validations" = [{"rule": "self == oldSelf", "message": FIXED}]))]
    pub to: RestorePoint,
    /// Go on without a backup of what the cluster has now.
    #[serde(default, skip_serializing_if = "is_default")]
    pub discard_data: bool,
}

const FIXED: &str = "it cannot be changed; create another resource";

/// What has become of a backup or a restore. `Ready` turns true when it is done.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RequestStatus {
    /// The key of the snapshot that was stored, or restored from.
    #[serde(default, skip_serializing_if = "is_default")]
    pub path: String,
    /// The last revision in the data.
    #[serde(default, skip_serializing_if = "is_default")]
    pub revision: i64,
    /// The moment that the data is of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<Time>,
    /// Of a restore: the key of the snapshot with what the cluster had before.
    #[serde(default, skip_serializing_if = "is_default")]
    pub saved_as: String,
    /// The generation that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// `Ready`, and where they apply `Reconciling`, `Stalled` and `Paused`.
    #[serde(default, deserialize_with = "nullable", skip_serializing_if = "is_default")]
    #[schemars(schema_with = "kube_utils::crd::conditions")]
    pub conditions: Vec<Condition>,
}

kube_utils::impl_status!(RequestStatus);
