//! Ways into a Pod's spec, which is held as JSON.

use kube_utils::Quantity;
use serde_json::Value;

/// The resources that can change in place.
pub(crate) const RESOURCES: [&str; 2] = ["cpu", "memory"];
pub(crate) const REQUESTS: &str = "requests";
pub(crate) const LIMITS: &str = "limits";

/// A quantity in billionths, whether it is text or a number.
pub(crate) fn amount(quantity: &Value) -> Option<i128> {
    let text = quantity.as_str().map_or_else(|| quantity.to_string(), str::to_owned);
    Quantity::parse(&text).map(Quantity::nanos)
}

/// The place in `containers` of the one called `name`, or of the first if that is empty.
pub(crate) fn container_index(spec: &Value, name: &str) -> Option<usize> {
    let mut containers = spec["containers"].as_array()?.iter();
    containers.position(|container| name.is_empty() || container["name"] == name)
}

/// The items of a list, which may be absent.
pub(crate) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
