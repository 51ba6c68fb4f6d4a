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
mod rules;
mod sandbox;
mod template;
pub(crate) mod time;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;
use kube_utils::crd::{self, Validation};

pub use self::{blueprint::*, claim::*, files::*, lifetime::*, pool::*, resize::*, sandbox::*, template::*};

/// The API group of [`Sandbox`].
pub const GROUP: &str = "agents.x-k8s.io";
/// The API group of the other three kinds.
pub const EXTENSIONS_GROUP: &str = "extensions.agents.x-k8s.io";
/// The API version within both groups.
pub const VERSION: &str = "v1beta1";

/// The definitions of all four kinds.
pub fn crds() -> Vec<CustomResourceDefinition> {
    // The type is also a Pod template's, whose labels the API server judges.
    let claim = crd::with_pattern(
        definition::<SandboxClaim>(rules::claim()),
        &["spec.additionalPodMetadata.labels.*"],
        crd::LABEL_VALUE,
        Some("At most 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end."),
    );
    vec![
        definition::<Sandbox>(rules::sandbox()),
        definition::<SandboxTemplate>(rules::template()),
        definition::<SandboxWarmPool>(rules::pool()),
        claim,
    ]
}

fn definition<K: CustomResourceExt>(rules: Vec<Validation>) -> CustomResourceDefinition {
    crd::with_validations(crd::with_status(crd::of::<K>()), rules)
}
