//! What the API server says of a kind's schema, to anyone who may connect.

use std::collections::BTreeMap;

use http::Request;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

use super::{decode::decode, error::ApiError};

/// The fields that a definition keeps at one place in an object.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Schema {
    /// Absent in a reference to one of Kubernetes' own types, such as the metadata.
    #[serde(rename = "type")]
    type_: Option<IgnoredAny>,
    properties: BTreeMap<Box<str>, Self>,
    additional_properties: Option<Values>,
    items: Option<Box<Self>>,
    #[serde(rename = "x-kubernetes-preserve-unknown-fields")]
    keeps_unknown: bool,
    #[serde(rename = "x-kubernetes-group-version-kind")]
    kinds: Vec<Named>,
}

/// What a map holds.
#[derive(Debug, Deserialize)]
#[serde(untagged)]
enum Values {
    Like(Box<Schema>),
    Any(IgnoredAny),
}

#[derive(Debug, Deserialize)]
struct Named {
    kind: String,
}

#[derive(Deserialize)]
struct Document {
    components: Components,
}

#[derive(Deserialize)]
struct Components {
    schemas: BTreeMap<String, Schema>,
}

impl Schema {
    /// Removes from `value` what the API server would not store.
    pub(crate) fn prune(&self, value: &mut Value) {
        match (value, &self.items) {
            _ if self.type_.is_none() => {}
            (Value::Array(items), Some(schema)) => items.iter_mut().for_each(|item| schema.prune(item)),
            (Value::Object(fields), _) => fields.retain(|name, field| {
                match (self.properties.get(name.as_str()), &self.additional_properties) {
                    (Some(schema), _) => schema.prune(field),
                    (None, Some(Values::Like(schema))) => schema.prune(field),
                    (None, Some(Values::Any(_))) => {}
                    (None, None) => return self.keeps_unknown,
                }
                true
            }),
            _ => {}
        }
    }
}

pub(super) fn request(api_version: &str) -> Result<Request<Vec<u8>>, ApiError> {
    let path = format!("/openapi/v3/apis/{api_version}");
    Request::get(path).body(Vec::new()).map_err(ApiError::malformed)
}

/// The schema of `kind`, if the document of its group and version has one.
pub(super) fn of(kind: &str, document: &[u8]) -> Result<Option<Schema>, ApiError> {
    let mut roots = decode::<Document>(document)?.components.schemas.into_values();
    Ok(roots.find(|root| root.kinds.iter().any(|named| named.kind == kind)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_is_declared_or_preserved_stays() {
        let named = json!({"type": "object", "properties": {"name": {"type": "string"}}});
        let schema = json!({"type": "object", "properties": {
            "metadata": {"allOf": [{"$ref": "#/components/schemas/ObjectMeta"}]},
            "list": {"type": "array", "items": named},
            "map": {"type": "object", "additionalProperties": named},
            "anyMap": {"type": "object", "additionalProperties": true},
            "open": {"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": {"one": named}},
            "closed": {"type": "object"},
        }});
        let with = |item: Value| {
            let whole = json!({"name": "a", "more": 1});
            json!({"metadata": whole, "list": [item], "map": {"k": item}, "anyMap": whole, "open": {"one": item, "two": whole}})
        };
        let mut object = with(json!({"name": "a", "more": 1}));
        (object["closed"], object["unknown"]) = (json!({"name": "a"}), json!(1));
        Schema::deserialize(schema).unwrap().prune(&mut object);
        let mut expected = with(json!({"name": "a"}));
        expected["closed"] = json!({});
        assert_eq!(object, expected);
    }
}
