//! CPU and memory that a claim raises in place.

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube_utils::crd::embedded;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};

use super::{blueprint::RawJson, rules::QUANTITY};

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
    /// CPU, such as `500m` or `2`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "quantity")]
    pub cpu: Option<RawJson>,
    /// Memory, such as `512Mi` or `2Gi`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "quantity")]
    pub memory: Option<RawJson>,
}

fn quantity(generator: &mut SchemaGenerator) -> Schema {
    let mut schema = embedded::<Quantity>(generator);
    schema.insert("pattern".into(), QUANTITY.into());
    schema
}
