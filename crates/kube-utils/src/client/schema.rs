//! What the API server says of a kind's schema, to anyone who may connect.

use std::collections::{BTreeMap, BTreeSet};

use http::Request;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{decode::decode, error::ApiError};
use crate::Object;

/// The schemas of one group and version.
#[derive(Deserialize)]
struct Document {
    components: Components,
}

#[derive(Deserialize)]
struct Components {
    schemas: BTreeMap<String, Root>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Root {
    #[serde(rename = "x-kubernetes-group-version-kind")]
    kinds: Vec<Named>,
    properties: Properties,
}

#[derive(Deserialize)]
struct Named {
    kind: String,
}

#[derive(Default, Deserialize)]
struct Properties {
    status: Option<Status>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    properties: Map<String, Value>,
    #[serde(rename = "x-kubernetes-preserve-unknown-fields")]
    keeps_all: bool,
}

pub(super) fn request<K: Object>() -> Result<Request<Vec<u8>>, ApiError> {
    let path = format!("/openapi/v3/apis/{}", K::api_version(&()));
    Request::get(path).body(Vec::new()).map_err(ApiError::malformed)
}

/// The fields that the status of a `K` can hold. `None` if it takes any, or the document does not tell.
pub(super) fn status_fields<K: Object>(document: &[u8]) -> Result<Option<BTreeSet<String>>, ApiError> {
    let mut roots = decode::<Document>(document)?.components.schemas.into_values();
    let root = roots.find(|root| root.kinds.iter().any(|named| named.kind == K::kind(&())));
    let status = root.and_then(|root| root.properties.status);
    Ok(status
        .filter(|status| !status.keeps_all)
        .map(|status| status.properties.keys().cloned().collect()))
}
