//! Ways into a Pod's spec, which is held as JSON.

use std::collections::BTreeMap;

use kube_utils::Quantity;
use serde_json::Value;

use crate::api::RawJson;

/// The resources that can change in place.
pub(crate) const RESOURCES: [&str; 2] = ["cpu", "memory"];
pub(crate) const REQUESTS: &str = "requests";
pub(crate) const LIMITS: &str = "limits";

/// A quantity, whether it is text or a number.
pub(super) fn quantity(value: &Value) -> Option<Quantity> {
    Quantity::parse(&value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}

/// The same in billionths.
pub(crate) fn amount(value: &Value) -> Option<i128> {
    quantity(value).map(Quantity::nanos)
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

/// A container's request and limit. Kubernetes takes an absent request to be the limit.
pub(crate) fn request_and_limit(container: &Value, resource: &str) -> [Value; 2] {
    let [request, limit] = [REQUESTS, LIMITS].map(|kind| container["resources"][kind][resource].clone());
    [if request.is_null() { limit.clone() } else { request }, limit]
}

/// The `resources` of each container that has any, by its name.
pub(crate) fn resources(spec: &Value) -> BTreeMap<String, RawJson> {
    let sized = items(&spec["containers"]).filter(|container| container["resources"].is_object());
    let entry = |container: &Value| {
        Some((
            container["name"].as_str()?.to_owned(),
            container["resources"].clone().into(),
        ))
    };
    sized.filter_map(entry).collect()
}
