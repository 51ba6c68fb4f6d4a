//! As much of an object's metadata as the caches need.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube_utils::status::PAUSED_ANNOTATION;
use serde::{Deserialize, Deserializer};

/// Skips the rest of the metadata. Managed fields mirror the spec, so they can be too deep to parse.
pub(crate) fn essentials<'de, D: Deserializer<'de>>(metadata: D) -> Result<ObjectMeta, D::Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Essentials {
        namespace: Option<String>,
        name: Option<String>,
        uid: Option<String>,
        resource_version: Option<String>,
        generation: Option<i64>,
        #[serde(default)]
        annotations: BTreeMap<String, String>,
    }
    let mut read = Essentials::deserialize(metadata)?;
    Ok(ObjectMeta {
        namespace: read.namespace,
        name: read.name,
        uid: read.uid,
        resource_version: read.resource_version,
        generation: read.generation,
        annotations: read
            .annotations
            .remove_entry(PAUSED_ANNOTATION)
            .map(|entry| [entry].into()),
        ..ObjectMeta::default()
    })
}
