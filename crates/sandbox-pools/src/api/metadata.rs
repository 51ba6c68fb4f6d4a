//! Labels and annotations, where an empty value counts as none.

use std::collections::BTreeMap;

use kube::Resource;
use kube_utils::meta;

pub(crate) type Strings = BTreeMap<String, String>;

/// The label's value, unless it is absent or empty.
pub(crate) fn label<'a>(object: &'a impl Resource, key: &str) -> Option<&'a str> {
    meta::label(object, key).filter(|value| !value.is_empty())
}

/// The annotation's value, unless it is absent or empty.
pub(crate) fn annotation<'a>(object: &'a impl Resource, key: &str) -> Option<&'a str> {
    meta::annotation(object, key).filter(|value| !value.is_empty())
}

/// Sets `key`, or removes it if there is no value.
pub(crate) fn set(map: &mut Strings, key: &str, value: Option<&str>) {
    match value {
        Some(value) => map.insert(key.to_owned(), value.to_owned()),
        None => map.remove(key),
    };
}

/// The kind of client, from a closed set so that it can label a metric.
pub(crate) fn known_creator(creator: &str) -> &str {
    if matches!(creator, "go-client" | "python-client" | "controller") {
        creator
    } else {
        "unknown"
    }
}
