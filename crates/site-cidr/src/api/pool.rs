use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{LinkSettings, lenient};

/// Which Nodes are gateways, and what else they route.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "net.unbounded-cloud.io",
    version = "v1alpha1",
    kind = "GatewayPool",
    shortname = "gp",
    status = "GatewayPoolStatus",
    derive = "PartialEq",
    doc = "A set of Nodes that carry traffic between Sites.",
    printcolumn(name = "Selector", type_ = "string", json_path = ".spec.nodeSelector"),
    printcolumn(name = "Nodes", type_ = "integer", json_path = ".status.nodeCount"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct GatewayPoolSpec {
    /// Labels that a member must have. A Node that has them is no longer listed as a worker.
    #[schemars(extend("minProperties" = 1))]
    pub node_selector: BTreeMap<String, String>,
    /// Unless this is Internal, a member needs a public address.
    #[serde(rename = "type", default, skip_serializing_if = "String::is_empty")]
    #[schemars(extend("enum" = ["External", "Internal", ""]))]
    pub type_: String,
    /// Ranges that are reached through the pool, besides those of its Sites.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub routed_cidrs: Vec<String>,
    /// Settings for the tunnels within the pool.
    #[serde(flatten)]
    pub link: LinkSettings,
}

/// A pool's members, and the Sites that it reaches.
// The lists are always serialized, so that one that is emptied is stored as `[]`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct GatewayPoolStatus {
    /// How many members there are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_count: Option<i64>,
    /// The members, by name.
    #[serde(default)]
    #[schemars(skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<Gateway>,
    /// The Sites that are assigned to the pool, and their direct peers.
    #[serde(default)]
    #[schemars(skip_serializing_if = "Vec::is_empty")]
    pub connected_sites: Vec<String>,
    /// The Sites connected to this pool, or to one that it reaches through pool peerings.
    #[serde(default)]
    #[schemars(skip_serializing_if = "Vec::is_empty")]
    pub reachable_sites: Vec<String>,
    /// The generation that this status speaks of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// Ready; and Reconciling, Stalled or Paused while they are true.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "kube_utils::crd::conditions")]
    pub conditions: Vec<Condition>,
}

kube_utils::impl_status!(GatewayPoolStatus);

/// What an agent needs to reach a gateway.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Gateway {
    /// The Node's name.
    pub name: String,
    /// The Node's WireGuard key.
    pub wire_guard_public_key: String,
    /// The WireGuard port that stands for this gateway. No two gateways share one.
    #[serde(
        default,
        deserialize_with = "lenient::or_default",
        skip_serializing_if = "Option::is_none"
    )]
    pub gateway_wireguard_port: Option<i32>,
    /// The Node's Site.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub site_name: String,
    /// The Node's internal addresses.
    #[serde(rename = "internalIPs", default, skip_serializing_if = "Vec::is_empty")]
    pub internal_ips: Vec<String>,
    /// The Node's public addresses.
    #[serde(rename = "externalIPs", default, skip_serializing_if = "Vec::is_empty")]
    pub external_ips: Vec<String>,
    /// The Node's pod CIDRs.
    #[serde(rename = "podCIDRs", default, skip_serializing_if = "Vec::is_empty")]
    pub pod_cidrs: Vec<String>,
    /// The addresses to probe: the first host of each pod CIDR.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub health_endpoints: Vec<String>,
}

/// A gateway and its pool.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "net.unbounded-cloud.io",
    version = "v1alpha1",
    kind = "GatewayPoolNode",
    shortname = "gpn",
    status = "GatewayPoolNodeStatus",
    derive = "PartialEq",
    doc = "One member of a gateway pool. The controller creates it, and the Node's agent advertises routes in it.",
    printcolumn(name = "Gateway Pool", type_ = "string", json_path = ".spec.gatewayPool"),
    printcolumn(name = "Node", type_ = "string", json_path = ".spec.nodeName"),
    printcolumn(name = "Site", type_ = "string", json_path = ".spec.site"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct GatewayPoolNodeSpec {
    /// The Node.
    pub node_name: String,
    /// The pool.
    pub gateway_pool: String,
    /// The Node's Site. Empty if it has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub site: Option<String>,
}

/// What a gateway's agent advertises.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct GatewayPoolNodeStatus {
    /// The agent's last heartbeat.
    #[serde(
        default,
        deserialize_with = "lenient::or_default",
        skip_serializing_if = "Option::is_none"
    )]
    pub last_updated: Option<Time>,
    /// The largest packet that the gateway forwards, in bytes.
    #[serde(rename = "forwardingMTU", skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 65535))]
    pub forwarding_mtu: Option<i32>,
    /// The routes, by CIDR.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 1000))]
    pub routes: BTreeMap<String, AdvertisedRoute>,
}

/// A range that a gateway can reach.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct AdvertisedRoute {
    /// What kind of range it is.
    #[serde(rename = "type")]
    pub type_: String,
    /// The object that the range belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<RouteHop>,
    /// The objects on the way there.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub intermediate_hops: Vec<RouteHop>,
    /// Every known way there.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    pub paths: Vec<Vec<RouteHop>>,
}

/// An object on a route.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct RouteHop {
    /// Its kind.
    #[serde(rename = "type")]
    pub type_: String,
    /// Its name.
    pub name: String,
}
