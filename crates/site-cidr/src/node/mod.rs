//! What is read from a Node, and from its agent.

pub(crate) mod agent;
#[cfg(feature = "controller")]
pub(crate) mod slim;

use std::{collections::BTreeMap, net::IpAddr};

use k8s_openapi::api::core::v1::{Node, Taint};
use kube::ResourceExt;
use kube_utils::meta::label;
use serde_json::{Value, json};

use crate::api::{DEPRECATED_SITE_LABEL, SITE_LABEL};

pub(crate) const INTERNAL_IP: &str = "InternalIP";
pub(crate) const EXTERNAL_IP: &str = "ExternalIP";

/// The Site that a Node's labels name, under the current key or else the deprecated one.
pub fn site_label(node: &Node) -> Option<&str> {
    [SITE_LABEL, DEPRECATED_SITE_LABEL]
        .into_iter()
        .find_map(|key| label(node, key).filter(|site| !site.is_empty()))
}

/// The addresses of one type, such as `InternalIP`, verbatim and in the Node's order. The API server
/// takes any text for one, so those that do not parse are left out.
pub(crate) fn addresses<'a>(node: &'a Node, type_: &'a str) -> impl Iterator<Item = &'a String> {
    let all = node.status.iter().flat_map(|status| status.addresses.iter().flatten());
    let texts = all
        .filter(move |address| address.type_ == type_)
        .map(|address| &address.address);
    texts.filter(|text| parse_address(text).is_some())
}

pub(crate) fn internal_ips(node: &Node) -> impl Iterator<Item = &String> {
    addresses(node, INTERNAL_IP)
}

/// As in Kubernetes, an IPv4-mapped address is the IPv4 address.
pub(crate) fn parse_address(text: &str) -> Option<IpAddr> {
    text.parse().ok().map(|address: IpAddr| address.to_canonical())
}

/// Whether the Node says where it is. One whose kubelet or cloud provider is in trouble may not.
pub(crate) fn is_located(node: &Node) -> bool {
    internal_ips(node).next().is_some()
}

/// The Node's pod CIDRs, verbatim. The API server keeps `podCIDR` equal to the first of `podCIDRs`.
pub(crate) fn pod_cidrs(node: &Node) -> Vec<String> {
    let Some(spec) = &node.spec else { return Vec::new() };
    let mut all = spec.pod_cidrs.clone().unwrap_or_default();
    if let Some(first) = spec
        .pod_cidr
        .as_ref()
        .filter(|first| !first.is_empty() && !all.contains(first))
    {
        all.insert(0, first.clone());
    }
    all
}

pub(crate) fn taints(node: &Node) -> impl Iterator<Item = &Taint> {
    node.spec.iter().flat_map(|spec| spec.taints.iter().flatten())
}

/// Whether the Node has every one of these labels.
pub(crate) fn has_labels(node: &Node, selector: &BTreeMap<String, String>) -> bool {
    selector
        .iter()
        .all(|(key, value)| node.labels().get(key) == Some(value))
}

/// The merge patch that sets these labels, and removes those that are `None`, unless all are right.
pub(crate) fn relabel(node: &Node, wanted: &[(&str, Option<&str>)]) -> Option<Value> {
    let is_due = wanted.iter().any(|(key, value)| label(node, key) != *value);
    let labels: Value = wanted.iter().copied().collect();
    is_due.then(|| json!({"metadata": {"labels": labels}}))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::node;

    #[test]
    fn the_current_site_label_wins_unless_it_is_empty() {
        for (labels, expected) in [
            (json!({SITE_LABEL: "new", DEPRECATED_SITE_LABEL: "old"}), Some("new")),
            (json!({SITE_LABEL: "", DEPRECATED_SITE_LABEL: "old"}), Some("old")),
            (json!({DEPRECATED_SITE_LABEL: ""}), None),
            (json!({}), None),
        ] {
            assert_eq!(
                site_label(&node("n", &json!({"metadata": {"labels": labels}}))),
                expected
            );
        }
    }

    #[test]
    fn either_field_holds_pod_cidrs() {
        for (spec, expected) in [
            (json!({"podCIDR": ""}), &[][..]),
            (json!({"podCIDR": "a"}), &["a"]),
            (json!({"podCIDRs": ["a", "b"]}), &["a", "b"]),
            (json!({"podCIDR": "a", "podCIDRs": ["a", "b"]}), &["a", "b"]),
        ] {
            assert_eq!(pod_cidrs(&node("n", &json!({"spec": spec}))), expected);
        }
    }
}
