//! What an object becomes when it gets the fields that we want, and keeps those of others.

use serde_json::{Map, Value, json};

use super::outline::{are_named, name_of};

/// Fields of which an object can have only one, so that setting one removes the others.
const ALTERNATIVES: [&[&str]; 4] = [
    &["exec", "grpc", "httpGet", "tcpSocket"],
    &[
        "configMap",
        "emptyDir",
        "hostPath",
        "persistentVolumeClaim",
        "projected",
        "secret",
    ],
    &["value", "valueFrom"],
    &["minAvailable", "maxUnavailable"],
];

/// With one more label, these would select something else.
const SELECTORS: [&str; 2] = ["selector", "matchLabels"];

/// Maps whose entries stand alone, so that others' can stay when all of ours go.
const SHARED_MAPS: [&str; 5] = ["affinity", "annotations", "labels", "metadata", "nodeSelector"];

/// A place in the object, and what is ours there.
#[derive(Clone)]
pub(super) struct Place<'a> {
    pointer: String,
    /// The outline of what we have set here before.
    recorded: &'a Value,
    is_exact: bool,
    exact_pointers: &'a [&'a str],
}

impl<'a> Place<'a> {
    pub(super) fn root(recorded: &'a Value, exact_pointers: &'a [&'a str]) -> Self {
        Self {
            pointer: String::new(),
            recorded,
            is_exact: false,
            exact_pointers,
        }
    }

    fn field(&self, name: &str) -> Self {
        let pointer = format!("{}/{name}", self.pointer);
        Self {
            is_exact: self.is_exact || self.exact_pointers.contains(&pointer.as_str()),
            recorded: &self.recorded[name],
            exact_pointers: self.exact_pointers,
            pointer,
        }
    }

    fn item(&self, index: usize) -> Self {
        Self {
            recorded: &self.recorded[index],
            // A record that does not tell the items' fields apart claims them all.
            is_exact: self.is_exact || self.recorded.is_number(),
            ..self.clone()
        }
    }

    fn is_ours(&self) -> bool {
        self.is_exact || !self.recorded.is_null()
    }
}

/// `wanted`, with all of `current` that is not ours. A null in `wanted` removes a field.
pub(super) fn merged(current: &Value, wanted: &Value, place: &Place<'_>) -> Value {
    match (current, wanted) {
        (Value::Object(current), Value::Object(wanted)) => merged_fields(current, wanted, place).into(),
        (Value::Array(current), Value::Array(wanted))
            if !place.is_exact && (are_named(wanted) || (wanted.is_empty() && place.recorded.is_object())) =>
        {
            merged_by_name(current, wanted, place).into()
        }
        (Value::Array(items), Value::Array(wanted)) if differ_only_by_additions(items, wanted, place) => {
            current.clone()
        }
        _ => without_nulls(wanted.clone()),
    }
}

pub(super) fn without_nulls(mut value: Value) -> Value {
    match &mut value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields
                .values_mut()
                .for_each(|field| *field = without_nulls(field.take()));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| *item = without_nulls(item.take())),
        _ => {}
    }
    value
}

fn merged_fields(current: &Map<String, Value>, wanted: &Map<String, Value>, place: &Place<'_>) -> Map<String, Value> {
    let mut fields = Map::new();
    for (name, value) in wanted.iter().filter(|(_, value)| !value.is_null()) {
        let mut place = place.field(name);
        place.is_exact |= SELECTORS.contains(&name.as_str());
        let result = merged(current.get(name).unwrap_or(&Value::Null), value, &place);
        // The API server stores neither an empty list nor empty labels.
        let is_nothing = result == json!([]) || (result == json!({}) && SHARED_MAPS.contains(&name.as_str()));
        if !is_nothing || current.get(name) == Some(&result) {
            fields.insert(name.clone(), result);
        }
    }
    for (name, value) in current.iter().filter(|(name, _)| !wanted.contains_key(*name)) {
        if !is_displaced(name, current, wanted) {
            fields.extend(rest_of(name, value, &place.field(name)).map(|rest| (name.clone(), rest)));
        }
    }
    fields
}

/// Whether a field that we do not set cannot stay beside those that we do.
fn is_displaced(name: &str, current: &Map<String, Value>, wanted: &Map<String, Value>) -> bool {
    if name == "imagePullPolicy" && wanted.contains_key("image") && current.get("image") != wanted.get("image") {
        // Its default depends on the tag, so one that was only the old image's default goes with it.
        let image = current.get("image").and_then(Value::as_str).unwrap_or_default();
        let default = if image.ends_with(":latest") {
            "Always"
        } else {
            "IfNotPresent"
        };
        return current.get(name).is_some_and(|policy| policy == default);
    }
    let is_wanted = |other: &&str| wanted.get(*other).is_some_and(|value| !value.is_null());
    ALTERNATIVES
        .iter()
        .any(|group| group.contains(&name) && group.iter().any(is_wanted))
}

/// What stays of a field that we do not set.
fn rest_of(name: &str, value: &Value, place: &Place<'_>) -> Option<Value> {
    let nothing = match value {
        _ if !place.is_ours() => return Some(value.clone()),
        Value::Object(_) if SHARED_MAPS.contains(&name) => json!({}),
        Value::Array(_) => json!([]),
        _ => return None,
    };
    Some(merged(value, &nothing, place)).filter(|rest| *rest != nothing)
}

/// The items stay in the order that they have, since another would restart Pods.
fn merged_by_name(current: &[Value], wanted: &[Value], place: &Place<'_>) -> Vec<Value> {
    let mut missing: Vec<&Value> = wanted.iter().collect();
    let mut items = Vec::new();
    for item in current {
        let is_namesake = |other: &Value| name_of(other) == name_of(item);
        let place = place.field(name_of(item));
        match missing.iter().position(|other| is_namesake(other)) {
            Some(index) => items.push(merged(item, missing.remove(index), &place)),
            // One volume may be mounted twice, so a name need not be unique.
            None if !place.is_ours() || wanted.iter().any(is_namesake) => items.push(item.clone()),
            None => {}
        }
    }
    items.extend(missing.into_iter().cloned().map(without_nulls));
    items
}

/// Items without names cannot be matched, so their list is either right or replaced.
fn differ_only_by_additions(current: &[Value], wanted: &[Value], place: &Place<'_>) -> bool {
    let mut pairs = current.iter().zip(wanted).enumerate();
    current.len() == wanted.len()
        && pairs.all(|(index, (item, wanted))| merged(item, wanted, &place.item(index)) == *item)
}
