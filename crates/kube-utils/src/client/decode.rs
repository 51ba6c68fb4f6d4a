//! Reads the API server's replies.

use std::collections::BTreeMap;

use kube::api::ObjectMeta;
use serde::{
    Deserialize, Deserializer,
    de::{Error, value::MapDeserializer},
};
use serde_json::value::RawValue;

use super::error::ApiError;
use crate::text::json_fault;

/// A full copy of the object as last applied: large, and on a Secret as secret as the data.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

#[derive(Deserialize)]
pub(crate) struct MetadataOnly {
    #[serde(default, deserialize_with = "without_managed_fields")]
    pub(crate) metadata: ObjectMeta,
}

/// Managed fields mirror the rest of the object, so they too can be nested too deeply to parse.
pub(crate) fn without_managed_fields<'de, D: Deserializer<'de>>(metadata: D) -> Result<ObjectMeta, D::Error> {
    let fields = BTreeMap::<String, Box<RawValue>>::deserialize(metadata)?;
    let kept = fields
        .iter()
        .map(|(name, value)| (name.as_str(), &**value))
        .filter(|(name, _)| *name != "managedFields");
    ObjectMeta::deserialize(MapDeserializer::new(kept)).map_err(D::Error::custom)
}

/// Decodes JSON; an error names the field at fault.
pub(crate) fn decode<'a, T: serde::Deserialize<'a>>(json: &'a [u8]) -> Result<T, ApiError> {
    // Tracking the path costs time, so only a second attempt does it.
    serde_json::from_slice(json).or_else(|_| {
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(json))
            .map_err(|error| ApiError::Undecodable(format!("{}: {}", error.path(), json_fault(error.inner()))))
    })
}

/// Drops the bookkeeping that is often larger than the rest of the object.
pub(crate) fn trim(meta: &mut ObjectMeta) {
    meta.managed_fields = None;
    // A decoded list has room for four, and nearly always holds one.
    meta.owner_references.iter_mut().for_each(Vec::shrink_to_fit);
    if let Some(annotations) = &mut meta.annotations {
        annotations.remove(LAST_APPLIED);
    }
    meta.annotations.take_if(|annotations| annotations.is_empty());
}
