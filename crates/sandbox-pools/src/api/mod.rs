//! The four resources, and the names that others rely on.
//!
//! The types accept whatever the schemas do. Pod and volume claim specs are kept as JSON, so that
//! they pass through whole.

mod blueprint;
mod claim;
pub(crate) mod error;
pub mod keys;
pub(crate) mod metadata;
mod pool;
pub mod reasons;
mod sandbox;
mod template;
mod time;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSONSchemaProps, ValidationRule,
};
use kube::CustomResourceExt;
use kube_utils::crd;

pub use self::{blueprint::*, claim::*, pool::*, sandbox::*, template::*};

/// The API group of [`Sandbox`].
pub const GROUP: &str = "agents.x-k8s.io";
/// The API group of the other three kinds.
pub const EXTENSIONS_GROUP: &str = "extensions.agents.x-k8s.io";
/// The API version within both groups.
pub const VERSION: &str = "v1beta1";

/// The definitions of all four kinds.
pub fn crds() -> Vec<CustomResourceDefinition> {
    vec![
        definition::<Sandbox>(constrain_sandbox),
        definition::<SandboxTemplate>(|_| {}),
        definition::<SandboxWarmPool>(|_| {}),
        definition::<SandboxClaim>(|_| {}),
    ]
}

fn definition<K: CustomResourceExt>(constrain: fn(&mut JSONSchemaProps)) -> CustomResourceDefinition {
    let mut definition = crd::with_status(crd::of::<K>());
    for schema in definition
        .spec
        .versions
        .iter_mut()
        .filter_map(|v| v.schema.as_mut()?.open_api_v3_schema.as_mut())
    {
        constrain(schema);
    }
    definition
}

fn constrain_sandbox(schema: &mut JSONSchemaProps) {
    let rule = |rule: &str, message: &str| {
        Some(vec![ValidationRule {
            rule: rule.into(),
            message: Some(message.into()),
            ..ValidationRule::default()
        }])
    };
    schema.x_kubernetes_validations = rule(
        "self.metadata.name.size() <= 63 || !(has(self.spec.service) && self.spec.service)",
        "a Sandbox with a Service needs a name of at most 63 characters",
    );
    if let Some(spec) = schema.properties.as_mut().and_then(|fields| fields.get_mut("spec")) {
        spec.x_kubernetes_validations = rule(
            "has(oldSelf.volumeClaimTemplates) \
             ? has(self.volumeClaimTemplates) && self.volumeClaimTemplates == oldSelf.volumeClaimTemplates \
             : !has(self.volumeClaimTemplates)",
            "volumeClaimTemplates is immutable",
        );
    }
}
