//! The four resources, and the names that others rely on.
//!
//! The types accept whatever the schemas do. Pod and volume claim specs are kept as JSON, so that
//! they pass through whole. What agent-sandbox does not have is under `spec.sextet` and `status.sextet`, where it cannot clash.

mod blueprint;
mod claim;
pub(crate) mod error;
mod files;
pub mod keys;
mod lifetime;
pub(crate) mod metadata;
mod pool;
pub mod reasons;
mod resize;
mod sandbox;
mod template;
pub(crate) mod time;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSONSchemaProps, ValidationRule,
};
use kube::CustomResourceExt;
use kube_utils::crd;

pub use self::{blueprint::*, claim::*, files::*, lifetime::*, pool::*, resize::*, sandbox::*, template::*};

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
        definition::<SandboxWarmPool>(constrain_pool),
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

fn rule(rule: &str, message: &str) -> ValidationRule {
    ValidationRule {
        rule: rule.into(),
        message: Some(message.into()),
        ..ValidationRule::default()
    }
}

fn constrain_spec(schema: &mut JSONSchemaProps, rule: ValidationRule) {
    if let Some(spec) = schema.properties.as_mut().and_then(|fields| fields.get_mut("spec")) {
        spec.x_kubernetes_validations = Some(vec![rule]);
    }
}

fn constrain_sandbox(schema: &mut JSONSchemaProps) {
    schema.x_kubernetes_validations = Some(vec![rule(
        "self.metadata.name.size() <= 63 || !(has(self.spec.service) && self.spec.service)",
        "a Sandbox with a Service needs a name of at most 63 characters",
    )]);
    let immutable = rule(
        "has(oldSelf.volumeClaimTemplates) \
             ? has(self.volumeClaimTemplates) && self.volumeClaimTemplates == oldSelf.volumeClaimTemplates \
             : !has(self.volumeClaimTemplates)",
        "volumeClaimTemplates is immutable",
    );
    constrain_spec(schema, immutable);
}

fn constrain_pool(schema: &mut JSONSchemaProps) {
    let one_strategy = rule(
        "!has(self.sextet) || !has(self.sextet.rollingUpdate) \
         || !has(self.updateStrategy) || self.updateStrategy.type != 'Recreate'",
        "sextet.rollingUpdate does not go with the updateStrategy Recreate",
    );
    constrain_spec(schema, one_strategy);
}
