use std::sync::LazyLock;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::CustomResource;
use kube_utils::{Key, conditions, impl_status};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    blueprint::{PodMetadata, VolumeClaimTemplate},
    files::File,
    lifetime::Lifetime,
    pool::Reference,
    reasons::READY,
    resize::ContainerResources,
};

/// Where to take a Sandbox from, and what to add to it.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "extensions.agents.x-k8s.io",
    version = "v1beta1",
    kind = "SandboxClaim",
    shortname = "sandboxclaim",
    namespaced,
    status = "SandboxClaimStatus",
    derive = "PartialEq",
    doc = "One user's Sandbox: taken from a pool if it has one, and otherwise started from the pool's template.",
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Ready')].status"
    ),
    printcolumn(name = "Sandbox", type_ = "string", json_path = ".status.sandbox.name"),
    printcolumn(
        name = "Reason",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Ready')].reason"
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SandboxClaimSpec {
    /// The pool.
    pub warm_pool_ref: Reference,
    /// When the claim ends, and how.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lifecycle: Option<Lifecycle>,
    /// More labels and annotations for the Pod. A label's key needs a prefix in an allowed domain.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub additional_pod_metadata: Option<PodMetadata>,
    /// Environment variables, if the template allows them. With any, the Sandbox starts cold, unless the
    /// template turns them into files.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub env: Vec<EnvVar>,
    /// Volumes, if the template allows them. With any, the Sandbox starts cold.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub volume_claim_templates: Vec<VolumeClaimTemplate>,
    /// What agent-sandbox does not have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sextet: Option<Box<ClaimExtras>>,
}

/// What a claim asks for beyond agent-sandbox's fields. None of it costs the warm start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClaimExtras {
    /// Files for the folder that the template declares.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256))]
    pub files: Vec<File>,
    /// More CPU and memory, within the template's bounds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<ContainerResources>,
    /// Which members will do. `Any` if absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub member_policy: Option<MemberPolicy>,
}

/// Which members a claim takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum MemberPolicy {
    /// One that is Ready or has an address. Otherwise it starts cold.
    #[default]
    Any,
    /// One that is Ready. Otherwise it starts cold.
    ReadyOrCold,
    /// One that is Ready, for which it waits as long as it takes.
    ReadyOnly,
}

/// When a claim ends, and how.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Lifecycle {
    /// When it expires at the latest.
    #[serde(
        default,
        skip_serializing_if = "Option::is_none",
        deserialize_with = "super::time::or_never"
    )]
    pub shutdown_time: Option<Time>,
    /// How long after its Pod has ended it expires.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub ttl_seconds_after_finished: Option<i32>,
    /// Whether the expired claim is retained or deleted. Its Sandbox is deleted either way.
    #[serde(default)]
    pub shutdown_policy: ClaimShutdownPolicy,
}

/// What becomes of an expired claim.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum ClaimShutdownPolicy {
    /// It stays, without its Sandbox.
    #[default]
    Retain,
    /// It is deleted.
    Delete,
    /// It is deleted, but stays visible until its Sandbox and Pod are gone.
    DeleteForeground,
}

/// An environment variable.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct EnvVar {
    /// Its name.
    pub name: String,
    /// Its value.
    pub value: String,
    /// The container or init container that gets it. The first container if absent.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub container_name: String,
}

/// What a claim has got.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SandboxClaimStatus {
    /// The generation that this status describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// `Ready` and `Finished`; and `Reconciling`, `Stalled` or `Paused` while true.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "kube_utils::crd::conditions")]
    pub conditions: Vec<Condition>,
    /// The claim's Sandbox.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<ClaimedSandbox>,
    /// What agent-sandbox does not have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sextet: Option<Box<ClaimStatusExtras>>,
}

/// What a claim's status has beyond agent-sandbox's fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ClaimStatusExtras {
    /// When its pool's terms end it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lifetime: Option<Lifetime>,
}

/// A Sandbox, and how to reach it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ClaimedSandbox {
    /// Its name, which is also its Pod's.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// The Pod's addresses.
    #[serde(default, rename = "podIPs", skip_serializing_if = "Vec::is_empty")]
    pub pod_ips: Vec<String>,
    /// Its Service's name in the cluster's DNS, if it has one.
    #[serde(default, rename = "serviceFQDN", skip_serializing_if = "String::is_empty")]
    pub service_fqdn: String,
}

impl_status!(SandboxClaimStatus);

impl SandboxClaim {
    /// The condition of this type.
    pub fn condition(&self, type_: &str) -> Option<&Condition> {
        conditions::find(&self.status.as_ref()?.conditions, type_)
    }

    /// Whether the condition `Ready` is true.
    pub fn is_ready(&self) -> bool {
        self.condition(READY).is_some_and(|ready| ready.status == "True")
    }

    /// The Sandbox that the status names.
    pub fn sandbox_name(&self) -> Option<&str> {
        Some(self.status.as_ref()?.sandbox.as_ref()?.name.as_str()).filter(|name| !name.is_empty())
    }

    pub(crate) fn extras(&self) -> &ClaimExtras {
        static NONE: LazyLock<ClaimExtras> = LazyLock::new(ClaimExtras::default);
        self.spec.sextet.as_deref().unwrap_or(&NONE)
    }

    pub(crate) fn insists_on_a_member(&self) -> bool {
        self.extras().member_policy == Some(MemberPolicy::ReadyOnly)
    }

    pub(crate) fn lifetime(&self) -> Option<&Lifetime> {
        self.status.as_ref()?.sextet.as_ref()?.lifetime.as_ref()
    }

    pub(crate) fn reason(&self) -> &str {
        self.condition(READY).map_or("", |ready| &ready.reason)
    }

    pub(crate) fn pool_key(&self) -> Key {
        Key::of(self).sibling(&self.spec.warm_pool_ref.name)
    }
}
