//! Which routes a listener takes.

use std::collections::BTreeMap;

use crate::{
    access::Labels,
    kinds::gateway::{GROUP, Listener},
};

/// Why the listener can take no route at all, if it cannot.
pub(super) fn fault(listener: &Listener) -> Option<String> {
    let kinds = &listener.allowed_routes.kinds;
    let namespaces = &listener.allowed_routes.namespaces;
    if !matches!(listener.protocol.as_str(), "HTTP" | "HTTPS") {
        return Some("only the protocols HTTP and HTTPS are supported".to_owned());
    }
    if !kinds.is_empty() && !kinds.iter().any(|kind| kind.is(GROUP, "HTTPRoute")) {
        return Some("only the kind HTTPRoute is supported".to_owned());
    }
    match (namespaces.from.as_str(), &namespaces.selector) {
        ("" | "All" | "Same", _) => None,
        ("Selector", Some(selector)) => Labels::new(&selector.match_labels, &selector.match_expressions).err(),
        _ => Some("its namespaces must be All, Same, or Selector with a selector".to_owned()),
    }
}

/// Whether it takes an HTTPRoute from a namespace with these labels.
pub(crate) fn admits(
    listener: &Listener,
    is_same_namespace: bool,
    namespace_labels: &BTreeMap<String, String>,
) -> bool {
    let namespaces = &listener.allowed_routes.namespaces;
    let is_from_allowed = match namespaces.from.as_str() {
        "All" => true,
        "" | "Same" => is_same_namespace,
        "Selector" => namespaces.selector.as_ref().is_some_and(|selector| {
            Labels::new(&selector.match_labels, &selector.match_expressions)
                .is_ok_and(|labels| labels.matches(namespace_labels))
        }),
        _ => false,
    };
    is_from_allowed && fault(listener).is_none()
}
