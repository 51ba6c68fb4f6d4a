use std::sync::LazyLock;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use kube_utils::{Key, impl_status};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::lifetime::ClaimLifetime;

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
    /// How many unclaimed Sandboxes to keep, unless the pool sizes itself.
    #[serde(default = "one")]
    #[schemars(range(min = 0))]
    pub replicas: i32,
    /// The template to make them from.
    pub sandbox_template_ref: Reference,
    /// What a changed template does to them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub update_strategy: Option<UpdateStrategy>,
    /// What agent-sandbox does not have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sextet: Option<Box<PoolExtras>>,
}

impl Default for SandboxWarmPoolSpec {
    fn default() -> Self {
        Self {
            replicas: one(),
            sandbox_template_ref: Reference::default(),
            update_strategy: None,
            sextet: None,
        }
    }
}

fn one() -> i32 {
    1
}

/// What a pool does beyond agent-sandbox's fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PoolExtras {
    /// Makes its size follow its claims, in place of `replicas`. It stands aside for a `HorizontalPodAutoscaler`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub autoscaling: Option<Autoscaling>,
    /// Replaces outdated members a few at a time, as new ones turn Ready.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rolling_update: Option<RollingUpdate>,
    /// Ends its claims after a time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub claim_lifetime: Option<ClaimLifetime>,
    /// Whether members on a cordoned or draining node are withheld from claims, and replaced.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub replace_on_drain: bool,
}

/// A pool keeps as many members as are claimed while one starts, and a buffer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Autoscaling {
    /// The fewest members.
    #[serde(default)]
    #[schemars(range(min = 0))]
    pub min_replicas: i32,
    /// The most.
    #[schemars(range(min = 1))]
    pub max_replicas: i32,
    /// How many to keep beyond what the claims of late call for. A burst of this many is served warm.
    #[serde(default = "one")]
    #[schemars(range(min = 0))]
    pub buffer: i32,
    /// How long the size stands before it may fall.
    #[serde(default = "five_minutes")]
    #[schemars(range(min = 1))]
    pub scale_down_delay_seconds: i32,
}

fn ten() -> i32 {
    10
}

fn five_minutes() -> i32 {
    300
}

/// How fast outdated members are replaced.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RollingUpdate {
    /// How many members the pool may have beyond its size. A quarter of that, rounded up, if absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub max_surge: Option<i32>,
    /// No Ready member is deleted if fewer than this would remain. The pool's size if absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub min_ready: Option<i32>,
    /// How long a new member has to stay Ready before it counts as that.
    #[serde(default = "ten")]
    #[schemars(range(min = 0))]
    pub min_ready_seconds: i32,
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
    /// What agent-sandbox does not have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sextet: Option<Box<PoolStatusExtras>>,
}

/// What a pool's status has beyond agent-sandbox's fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PoolStatusExtras {
    /// The size that it has chosen, while it sizes itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub desired_replicas: Option<i32>,
    /// During a rolling update, the members from the present template.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub updated_replicas: Option<i32>,
    /// Those of them that have been Ready for `minReadySeconds`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub updated_ready_replicas: Option<i32>,
    /// Whether none has come that far yet, so that claims get none of them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub update_unproven: bool,
}

impl_status!(SandboxWarmPoolStatus);

impl SandboxWarmPool {
    pub(crate) fn extras(&self) -> &PoolExtras {
        static NONE: LazyLock<PoolExtras> = LazyLock::new(PoolExtras::default);
        self.spec.sextet.as_deref().unwrap_or(&NONE)
    }

    pub(crate) fn replicas(&self) -> usize {
        count(self.spec.replicas)
    }

    pub(crate) fn is_update_unproven(&self) -> bool {
        self.status_extras().is_some_and(|status| status.update_unproven)
    }

    pub(crate) fn status_extras(&self) -> Option<&PoolStatusExtras> {
        self.status.as_ref()?.sextet.as_deref()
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

/// A field's count. Fewer than none count as none.
pub(crate) fn count(field: i32) -> usize {
    field.try_into().unwrap_or_default()
}
