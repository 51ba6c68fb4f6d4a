use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::LinkSettings;

/// The Sites that are peered.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "net.unbounded-cloud.io",
    version = "v1alpha1",
    kind = "SitePeering",
    shortname = "spr",
    status = "SitePeeringStatus",
    derive = "PartialEq",
    doc = "Sites whose Nodes reach each other without a gateway.",
    printcolumn(name = "Sites", type_ = "integer", json_path = ".status.peeredSiteCount"),
    printcolumn(name = "Nodes", type_ = "integer", json_path = ".status.totalNodeCount"),
    printcolumn(name = "Mesh Nodes", type_ = "boolean", json_path = ".spec.meshNodes"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SitePeeringSpec {
    /// Whether the peering counts. True if absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    /// The names of the Sites.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 2))]
    pub sites: Vec<String>,
    /// Whether agents build tunnels between the Sites' Nodes. True if absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mesh_nodes: Option<bool>,
    /// Settings for the tunnels between the Sites.
    #[serde(flatten)]
    pub link: LinkSettings,
}

/// The size of a peering. The counts are not updated while the peering is disabled.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SitePeeringStatus {
    /// How many of the listed Sites exist.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peered_site_count: Option<i64>,
    /// How many Nodes those Sites have together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total_node_count: Option<i64>,
    /// The generation that this status speaks of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// Ready; and Reconciling, Stalled or Paused while they are true.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "kube_utils::crd::conditions")]
    pub conditions: Vec<Condition>,
}

kube_utils::impl_status!(SitePeeringStatus);

/// The Sites, and the pools that serve them.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "net.unbounded-cloud.io",
    version = "v1alpha1",
    kind = "SiteGatewayPoolAssignment",
    shortname = "sgpa",
    derive = "PartialEq",
    doc = "Connects each of some Sites to each of some gateway pools.",
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SiteGatewayPoolAssignmentSpec {
    /// Whether the assignment counts. True if absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    /// The names of the Sites.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1))]
    pub sites: Vec<String>,
    /// The names of the pools.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1))]
    pub gateway_pools: Vec<String>,
    /// Settings for the tunnels between the Sites and the pools.
    #[serde(flatten)]
    pub link: LinkSettings,
}

/// The pools that are peered.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "net.unbounded-cloud.io",
    version = "v1alpha1",
    kind = "GatewayPoolPeering",
    shortname = "gpp",
    derive = "PartialEq",
    doc = "Links every pair of some gateway pools, so that each reaches the Sites of the others.",
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct GatewayPoolPeeringSpec {
    /// Whether the peering counts. True if absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    /// The names of the pools.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 2))]
    pub gateway_pools: Vec<String>,
    /// Settings for the tunnels between the pools.
    #[serde(flatten)]
    pub link: LinkSettings,
}
