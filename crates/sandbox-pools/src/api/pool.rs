use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use kube_utils::{Key, impl_status};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How many Sandboxes to keep ready, and of what.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "extensions.agents.x-k8s.io",
    version = "v1beta1",
    kind = "SandboxWarmPool",
    shortname = "swp",
    namespaced,
    status = "SandboxWarmPoolStatus",
    derive = "PartialEq",
    doc = "Sandboxes that are started in advance, for claims to take.",
    scale(
        spec_replicas_path = ".spec.replicas",
        status_replicas_path = ".status.replicas",
        label_selector_path = ".status.selector"
    ),
    printcolumn(name = "Ready", type_ = "integer", json_path = ".status.readyReplicas"),
    printcolumn(name = "Desired", type_ = "integer", json_path = ".spec.replicas"),
    printcolumn(name = "Template", type_ = "string", json_path = ".spec.sandboxTemplateRef.name"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SandboxWarmPoolSpec {
    /// How many unclaimed Sandboxes to keep.
    #[serde(default = "one")]
    #[schemars(range(min = 0))]
    pub replicas: i32,
    /// The template to make them from.
    pub sandbox_template_ref: Reference,
    /// What a changed template does to them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub update_strategy: Option<UpdateStrategy>,
}

impl Default for SandboxWarmPoolSpec {
    fn default() -> Self {
        Self {
            replicas: one(),
            sandbox_template_ref: Reference::default(),
            update_strategy: None,
        }
    }
}

fn one() -> i32 {
    1
}

/// An object in the same namespace.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Reference {
    /// Its name.
    pub name: String,
}

/// What a changed template does to unclaimed Sandboxes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct UpdateStrategy {
    /// `OnReplenish` still hands them out. `Recreate` replaces them at once.
    #[serde(default, rename = "type")]
    pub type_: UpdateStrategyType,
}

/// When outdated members are replaced.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum UpdateStrategyType {
    /// As claims take them.
    #[default]
    OnReplenish,
    /// At once.
    Recreate,
}

/// How full a pool is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SandboxWarmPoolStatus {
    /// The members that are not being deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replicas: Option<i32>,
    /// Those of them that are Ready.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ready_replicas: Option<i32>,
    /// The label selector of the members and their Pods.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub selector: String,
    /// The generation that this status describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// `Ready`; and `Reconciling`, `Stalled` or `Paused` while true.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "kube_utils::crd::conditions")]
    pub conditions: Vec<Condition>,
}

impl_status!(SandboxWarmPoolStatus);

impl SandboxWarmPool {
    pub(crate) fn target(&self) -> usize {
        self.spec.replicas.try_into().unwrap_or_default()
    }

    pub(crate) fn recreates(&self) -> bool {
        self.spec
            .update_strategy
            .as_ref()
            .is_some_and(|strategy| strategy.type_ == UpdateStrategyType::Recreate)
    }

    pub(crate) fn template_key(&self) -> Key {
        Key::of(self).sibling(&self.spec.sandbox_template_ref.name)
    }
}
