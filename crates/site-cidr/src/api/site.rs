use k8s_openapi::{
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
    apimachinery::pkg::apis::meta::v1::Condition,
};
use kube::{
    CustomResource, Resource,
    core::{ObjectMeta, TypeMeta, object::HasStatus},
};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{LinkSettings, lenient};

/// A network that Nodes sit in, and the pod CIDRs that they get.
// Written out because the derived type, which gives the schema, cannot do without a spec.
#[derive(Resource, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[resource(inherit = SiteWithSpec)]
#[non_exhaustive]
pub struct Site {
    /// The `apiVersion` and `kind`.
    #[serde(flatten)]
    pub types: Option<TypeMeta>,
    /// The name, labels and finalizers.
    pub metadata: ObjectMeta,
    /// What the Site consists of. Without it, the Site has no members.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spec: Option<SiteSpec>,
    /// What was last seen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<SiteStatus>,
}

/// Which Nodes belong to the Site, and which pod CIDRs they get.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "unbounded-cloud.io",
    version = "v1alpha3",
    kind = "Site",
    root = "SiteWithSpec",
    shortname = "st",
    status = "SiteStatus",
    doc = "A network that Nodes sit in, such as a cloud region or a data centre, and the pod CIDRs that they get.",
    printcolumn(name = "Node CIDRs", type_ = "string", json_path = ".spec.nodeCidrs"),
    printcolumn(
        name = "Pod CIDR Assignments",
        type_ = "string",
        json_path = ".spec.podCidrAssignments"
    ),
    printcolumn(
        name = "Machina",
        type_ = "boolean",
        json_path = ".spec.components.machina.enabled",
        priority = 1
    ),
    printcolumn(
        name = "Metalman",
        type_ = "boolean",
        json_path = ".spec.components.metalman.enabled",
        priority = 1
    ),
    printcolumn(
        name = "Storage",
        type_ = "boolean",
        json_path = ".spec.components.storage.enabled",
        priority = 1
    ),
    printcolumn(
        name = "Gantry",
        type_ = "boolean",
        json_path = ".spec.components.gantry.enabled",
        priority = 1
    ),
    printcolumn(
        name = "Racer",
        type_ = "boolean",
        json_path = ".spec.components.racer.enabled",
        priority = 1
    ),
    printcolumn(name = "Nodes", type_ = "integer", json_path = ".status.nodeCount"),
    printcolumn(name = "Slices", type_ = "integer", json_path = ".status.sliceCount"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SiteSpec {
    /// A Node belongs to the Site if one of its internal addresses is in one of these ranges.
    #[schemars(length(min = 1))]
    pub node_cidrs: Vec<String>,
    /// Where members get their pod CIDRs. An edit affects only Nodes that have none yet.
    #[schemars(length(min = 1))]
    pub pod_cidr_assignments: Vec<PodCidrAssignment>,
    /// Whether agents set up the Pod network, and the default of `assignmentEnabled`. True if absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manage_cni_plugin: Option<bool>,
    /// Destinations for which agents keep a Pod's source address.
    #[serde(rename = "nonMasqueradeCIDRs", default, skip_serializing_if = "Vec::is_empty")]
    pub non_masquerade_cidrs: Vec<String>,
    /// Ranges that agents reach directly, never through a gateway.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub local_cidrs: Vec<String>,
    /// What the Unbounded operator deploys for the Site. This controller does not read it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "components")]
    pub components: Option<Map<String, Value>>,
    /// Settings for the tunnels within the Site.
    #[serde(flatten)]
    pub link: LinkSettings,
}

/// Ranges to cut pod CIDRs from, and the Nodes that get them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PodCidrAssignment {
    /// The ranges, used in this order. A Node gets one block of each address family that is here.
    #[schemars(length(min = 1))]
    pub cidr_blocks: Vec<String>,
    /// Whether blocks are handed out. If absent, the Site's `manageCniPlugin` decides.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub assignment_enabled: Option<bool>,
    /// The prefix length of each Node's block.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_block_sizes: Option<BlockSizes>,
    /// Only Nodes in whose name one of these regular expressions finds a match. All Nodes if empty.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(inner(length(max = 1024)), extend("x-kubernetes-list-type" = "atomic"))]
    pub node_regex: Vec<String>,
    /// Among assignments that match a Node the lowest wins, then the first. 100 if absent.
    #[serde(
        default,
        deserialize_with = "lenient::saturating",
        skip_serializing_if = "Option::is_none"
    )]
    pub priority: Option<i32>,
}

/// The prefix length of a Node's block, which must be longer than that of every range of its family.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct BlockSizes {
    /// 24 if absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 32))]
    pub ipv4: Option<u8>,
    /// If absent, 16 more than the first IPv6 range, and at most 128.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 128))]
    pub ipv6: Option<u8>,
}

/// What was last seen of a Site.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SiteStatus {
    /// How many Nodes belong to the Site, gateways included.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_count: Option<i64>,
    /// How many slices list the Site's workers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slice_count: Option<i64>,
    /// The generation that this status speaks of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// Ready; Reconciling, Stalled or Paused while they are true; and those of the Unbounded operator.
    #[serde(
        default,
        deserialize_with = "lenient::conditions",
        skip_serializing_if = "Vec::is_empty"
    )]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// Written by the Unbounded operator.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "free_form")]
    pub overrides: Option<Map<String, Value>>,
}

kube_utils::impl_status!(SiteStatus);

impl HasStatus for Site {
    type Status = SiteStatus;

    fn status(&self) -> Option<&SiteStatus> {
        self.status.as_ref()
    }

    fn status_mut(&mut self) -> &mut Option<SiteStatus> {
        &mut self.status
    }
}

impl Site {
    /// A Site that can be created in a cluster.
    pub fn new(name: &str, spec: SiteSpec) -> Self {
        let metadata = ObjectMeta {
            name: Some(name.to_owned()),
            ..ObjectMeta::default()
        };
        Self {
            types: Some(TypeMeta::resource::<Self>()),
            metadata,
            spec: Some(spec),
            status: None,
        }
    }

    pub(crate) fn node_cidrs(&self) -> &[String] {
        self.spec.as_ref().map_or(&[], |spec| &spec.node_cidrs)
    }

    pub(crate) fn assignments(&self) -> &[PodCidrAssignment] {
        self.spec.as_ref().map_or(&[], |spec| &spec.pod_cidr_assignments)
    }
}

pub(super) fn crd() -> CustomResourceDefinition {
    let mut definition = kube_utils::crd::of::<SiteWithSpec>();
    let versions = definition.spec.versions.iter_mut();
    for root in versions.filter_map(|version| version.schema.as_mut()?.open_api_v3_schema.as_mut()) {
        root.required = None;
    }
    definition
}

fn free_form(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

/// The list of components changes between releases of the operator, so unknown ones are kept.
fn components(_: &mut SchemaGenerator) -> Schema {
    let enabled = json!({"type": "boolean", "description": "Whether the component is deployed."});
    let switch = json!({"type": "object", "properties": {"enabled": enabled}});
    json_schema!({
        "type": "object",
        "x-kubernetes-preserve-unknown-fields": true,
        "properties": {
            "gantry": {"type": "object", "default": {"enabled": true}, "properties": {"enabled": enabled}},
            "machina": switch,
            "metalman": {"type": "object", "properties": {
                "enabled": enabled,
                "dhcpAutoInterface": {"type": "boolean"},
                "replicas": {"type": "integer", "format": "int32", "minimum": 0},
            }},
            "racer": switch,
            "storage": switch,
        },
    })
}
