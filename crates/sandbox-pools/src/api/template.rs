use std::sync::LazyLock;

use k8s_openapi::api::networking::v1::{NetworkPolicyEgressRule, NetworkPolicyIngressRule};
use kube::CustomResource;
use kube_utils::crd::embedded;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    blueprint::{Blueprint, RawJson},
    files::ClaimFiles,
    resize::ResizeBounds,
    sandbox::PodFailurePolicy,
};

/// What Sandboxes are made of, what they may reach, and what a claim may change.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "extensions.agents.x-k8s.io",
    version = "v1beta1",
    kind = "SandboxTemplate",
    shortname = "sandboxtemplate",
    namespaced,
    derive = "PartialEq",
    doc = "The blueprint of a pool's Sandboxes, and the NetworkPolicy that confines them."
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SandboxTemplateSpec {
    /// The Pod, its volumes and its Service.
    #[serde(flatten)]
    pub blueprint: Blueprint,
    /// The only traffic to allow. If absent: in from the router, and out to public addresses, with
    /// public name servers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub network_policy: Option<NetworkRules>,
    /// Whether the controller keeps a NetworkPolicy for this template.
    #[serde(default)]
    pub network_policy_management: PolicyManagement,
    /// Whether a claim may add environment variables, or also replace them.
    #[serde(default)]
    pub env_vars_injection_policy: Permission,
    /// Whether a claim may add volumes, or also replace them.
    #[serde(default)]
    pub volume_claim_templates_policy: Permission,
    /// What agent-sandbox does not have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sextet: Option<Box<TemplateExtras>>,
}

/// What a template gives its claims, beyond agent-sandbox's fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct TemplateExtras {
    /// Lets a claim put files into its running Pod.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub claim_files: Option<ClaimFiles>,
    /// Lets a claim raise the CPU and memory of its running Pod.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resize: Vec<ResizeBounds>,
    /// As in a Sandbox, from when it is claimed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub idle_timeout_seconds: Option<i32>,
    /// As in a Sandbox, from when it is claimed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod_failure_policy: Option<PodFailurePolicy>,
}

/// The rules of a NetworkPolicy. A missing list denies everything in its direction.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct NetworkRules {
    /// As in a NetworkPolicy.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "embedded::<Vec<NetworkPolicyIngressRule>>")]
    pub ingress: Vec<RawJson>,
    /// As in a NetworkPolicy.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "embedded::<Vec<NetworkPolicyEgressRule>>")]
    pub egress: Vec<RawJson>,
}

/// Who keeps a template's NetworkPolicy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum PolicyManagement {
    /// The controller.
    #[default]
    Managed,
    /// Someone else, or nobody.
    Unmanaged,
}

/// How far a claim may depart from its template.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum Permission {
    /// Not at all.
    #[default]
    Disallowed,
    /// It may add.
    Allowed,
    /// It may add and replace.
    Overrides,
}

impl SandboxTemplate {
    pub(crate) fn extras(&self) -> &TemplateExtras {
        static NONE: LazyLock<TemplateExtras> = LazyLock::new(TemplateExtras::default);
        self.spec.sextet.as_deref().unwrap_or(&NONE)
    }
}
