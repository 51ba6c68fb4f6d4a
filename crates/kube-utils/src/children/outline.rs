//! The names of the fields that we have set, so that those, and no others, can be removed later.
//!
//! An outline is stored in an annotation. It mirrors the object, with `0` for each value. A list whose
//! items have names becomes a map by name. Labels and annotations stand at the top.

use serde_json::{Map, Value, json};

const METADATA: [&str; 2] = ["labels", "annotations"];

/// The outline of `value`. A null is a field that we do not set.
pub(super) fn of(value: &Value) -> Value {
    match value {
        Value::Object(fields) => fields
            .iter()
            .filter(|(_, field)| !field.is_null())
            .map(|(name, field)| (name, of(field)))
            .collect(),
        Value::Array(items) if are_named(items) => items.iter().map(|item| (name_of(item), of(item))).collect(),
        Value::Array(items) if items.first().is_some_and(Value::is_object) => items.iter().map(of).collect(),
        _ => 0.into(),
    }
}

pub(super) fn to_annotation(outline: &Value) -> String {
    let mut fields: Map<String, Value> = outline.as_object().cloned().unwrap_or_default();
    if let Some(Value::Object(metadata)) = fields.remove("metadata") {
        fields.extend(metadata.into_iter().filter(|(_, keys)| *keys != json!({})));
    }
    Value::Object(fields).to_string()
}

/// Anyone who may edit the child may edit this, so it never names a part of the metadata but those two.
pub(super) fn from_annotation(text: &str) -> Option<Value> {
    let mut fields: Map<String, Value> = serde_json::from_str(text).ok()?;
    let metadata = METADATA.into_iter().filter_map(|name| fields.remove_entry(name));
    let metadata = Value::Object(metadata.collect());
    fields.retain(|name, _| !["apiVersion", "kind", "status"].contains(&name.as_str()));
    fields.insert("metadata".to_owned(), metadata);
    Some(fields.into())
}

/// Whether `old` names a field that `new` does not.
pub(super) fn has_more(old: &Value, new: &Value) -> bool {
    let mut fields = old.as_object().into_iter().flatten();
    fields.any(|(name, field)| match new.get(name) {
        Some(counterpart) => has_more(field, counterpart),
        None => *field != json!({}),
    })
}

pub(super) fn are_named(items: &[Value]) -> bool {
    !items.is_empty() && items.iter().all(|item| item["name"].is_string())
}

pub(super) fn name_of(item: &Value) -> &str {
    item["name"].as_str().unwrap_or_default()
}
