//! CPU and memory that a claim raises in place.

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube_utils::crd::embedded;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::blueprint::RawJson;

/// How far a claim may raise the requests and limits of one container.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ResizeBounds {
    /// The container. The first if absent.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub container_name: String,
    /// The most of each. One that is absent cannot be raised.
    pub max_allowed: Amounts,
}

/// What a claim wants for one container. A request and a limit that are equal rise together.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ContainerResources {
    /// The container. The first if absent.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub container_name: String,
    /// Its requests.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub requests: Option<Amounts>,
    /// Its limits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limits: Option<Amounts>,
}

/// Quantities, as in a container's `resources`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Amounts {
    /// CPU.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "embedded::<Quantity>")]
    pub cpu: Option<RawJson>,
    /// Memory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "embedded::<Quantity>")]
    pub memory: Option<RawJson>,
}
