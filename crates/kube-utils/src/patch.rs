//! JSON merge patches (RFC 7386).

use serde::Serialize;
use serde_json::{Map, Value, json};

/// The merge patch that turns `old` into `new`. It is an empty object if they are equal objects.
pub fn between(old: &impl Serialize, new: &impl Serialize) -> Value {
    difference(&json!(old), &json!(new))
}

pub(crate) fn difference(old: &Value, new: &Value) -> Value {
    let (Value::Object(old), Value::Object(new)) = (old, new) else {
        return new.clone();
    };
    let mut patch = Map::new();
    for name in old.keys().filter(|name| !new.contains_key(*name)) {
        patch.insert(name.clone(), Value::Null);
    }
    for (name, value) in new {
        match old.get(name) {
            Some(before) if before == value => None,
            Some(before) => patch.insert(name.clone(), difference(before, value)),
            None => patch.insert(name.clone(), value.clone()),
        };
    }
    patch.into()
}
