//! Requests and limits, written as people write them in a Pod.

use k8s_openapi::api::core::v1::ResourceRequirements;
use kube_utils::crd::embedded;
use schemars::{Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::{Value, json};

const SIDES: [&str; 2] = ["limits", "requests"];

/// Only a field without a type takes both `0.5` and `500m`. No CEL rule can see such a field, so it has a pattern.
pub(super) fn schema(generator: &mut SchemaGenerator) -> Schema {
    let mut schema = embedded::<ResourceRequirements>(generator);
    let cpu = json!({"x-kubernetes-preserve-unknown-fields": true, "pattern": kube_utils::crd::QUANTITY});
    let bytes = json!({"x-kubernetes-int-or-string": true});
    for side in SIDES {
        if let Some(amounts) = schema.pointer_mut(&format!("/properties/{side}")) {
            *amounts = json!({
                "type": "object",
                "properties": {"cpu": cpu, "memory": bytes, "ephemeral-storage": bytes},
                "x-kubernetes-preserve-unknown-fields": true,
            });
        }
    }
    schema
}

/// Takes any amount for its text, so that a wrong one is refused by name, and the cluster still decodes.
pub(super) fn lenient<'de, D: Deserializer<'de>>(from: D) -> Result<Option<ResourceRequirements>, D::Error> {
    let mut resources = Value::deserialize(from)?;
    for side in SIDES {
        if let Some(Value::Object(amounts)) = resources.get_mut(side) {
            amounts.retain(|_, amount| !amount.is_null());
            for amount in amounts.values_mut().filter(|amount| !amount.is_string()) {
                *amount = amount.to_string().into();
            }
        }
    }
    serde_json::from_value(resources).map_err(Error::custom)
}
