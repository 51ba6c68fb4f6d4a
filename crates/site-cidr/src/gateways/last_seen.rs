//! Gateways that report no address for the moment.

use std::{borrow::Cow, collections::HashMap};

use k8s_openapi::api::core::v1::{Node, NodeAddress};
use kube_utils::meta::{annotation, name};

use crate::{
    api::{DECLARED_IP_ANNOTATION, DISCOVERED_IP_ANNOTATION, Gateway, GatewayPool},
    node::{EXTERNAL_IP, INTERNAL_IP, addresses, is_located, parse_address, pod_cidrs},
};

/// The entries in the pools' status, by the Node's name.
pub(crate) struct LastSeen<'a>(HashMap<&'a str, &'a Gateway>);

impl<'a> LastSeen<'a> {
    pub(crate) fn of(pools: impl IntoIterator<Item = &'a GatewayPool>) -> Self {
        let entries = pools
            .into_iter()
            .flat_map(|pool| &pool.status)
            .flat_map(|status| &status.nodes);
        Self(entries.map(|entry| (entry.name.as_str(), entry)).collect())
    }

    /// The Node, with the addresses that it was last listed with if it reports no internal one.
    pub(crate) fn complete<'n>(&self, node: &'n Node) -> Cow<'n, Node> {
        // With other blocks it was an earlier Node of that name.
        let entry = self
            .0
            .get(name(node))
            .filter(|entry| !is_located(node) && entry.pod_cidrs == pod_cidrs(node));
        let Some(entry) = entry else { return Cow::Borrowed(node) };
        // What came from an annotation must still end with it.
        let annotated =
            [DECLARED_IP_ANNOTATION, DISCOVERED_IP_ANNOTATION].map(|key| annotation(node, key).and_then(parse_address));
        let lacks_external = addresses(node, EXTERNAL_IP).next().is_none();
        let external = entry
            .external_ips
            .iter()
            .filter(|text| lacks_external && !annotated.contains(&parse_address(text)));
        let typed = entry
            .internal_ips
            .iter()
            .map(|text| (INTERNAL_IP, text))
            .chain(external.map(|text| (EXTERNAL_IP, text)));

        let mut completed = node.clone();
        let listed = completed
            .status
            .get_or_insert_default()
            .addresses
            .get_or_insert_default();
        listed.extend(typed.map(|(type_, text)| NodeAddress {
            type_: type_.to_owned(),
            address: text.clone(),
        }));
        Cow::Owned(completed)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::{node, node_at, patched, pool};

    #[test]
    fn only_a_node_without_an_internal_address_is_completed_and_never_from_an_annotation() {
        let entry =
            json!({"name": "g", "wireGuardPublicKey": "k", "internalIPs": ["10.0.0.1"], "externalIPs": ["192.0.2.1"]});
        let pool = patched(&pool("p", &json!({})), &json!({"status": {"nodes": [entry]}}));
        let with = |fields: Value| node("g", &fields);
        for (node, expected) in [
            (with(json!({})), "10.0.0.1 192.0.2.1"),
            (
                with(json!({"status": {"addresses": [{"type": "ExternalIP", "address": "192.0.2.2"}]}})),
                "192.0.2.2 10.0.0.1",
            ),
            (
                with(json!({"metadata": {"annotations": {DISCOVERED_IP_ANNOTATION: "192.0.2.1"}}})),
                "10.0.0.1",
            ),
            (with(json!({"spec": {"podCIDR": "100.64.0.0/24"}})), ""),
            (node_at("g", &["10.0.0.2"]), "10.0.0.2"),
        ] {
            let status = LastSeen::of([&pool])
                .complete(&node)
                .into_owned()
                .status
                .unwrap_or_default();
            let listed: Vec<String> = status.addresses.into_iter().flatten().map(|it| it.address).collect();
            assert_eq!(listed.join(" "), expected);
        }
    }
}
