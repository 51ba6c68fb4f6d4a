//! Which gateway has which WireGuard port.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::Node;
use kube_utils::meta::{annotation, name};

use crate::api::{FIRST_GATEWAY_PORT, GatewayPool, WIREGUARD_PORT_ANNOTATION};

/// Ports by Node name, across all pools. No two are equal.
#[derive(Debug, Default)]
pub(crate) struct Ports {
    given: BTreeMap<String, u16>,
    /// The Nodes that keep theirs whether or not they are members.
    held: BTreeSet<String>,
}

impl Ports {
    /// What was given out before this term. Agents read the pools' status, so that beats the
    /// annotations. Within either, a contested port stays with the first Node by name.
    pub(crate) fn recover<'a>(
        pools: impl IntoIterator<Item = &'a GatewayPool>,
        nodes: impl IntoIterator<Item = &'a Node>,
    ) -> Self {
        let entries = pools
            .into_iter()
            .flat_map(|pool| &pool.status)
            .flat_map(|status| &status.nodes);
        let published: BTreeSet<(&str, u16)> = entries
            .filter_map(|entry| Some((entry.name.as_str(), entry.gateway_wireguard_port?.try_into().ok()?)))
            .collect();
        let annotated: BTreeSet<(&str, u16)> = (nodes.into_iter())
            .filter_map(|node| Some((name(node), annotation(node, WIREGUARD_PORT_ANNOTATION)?.parse().ok()?)))
            .collect();

        let mut ports = BTreeMap::new();
        let mut taken = BTreeSet::new();
        for (node, port) in published.into_iter().chain(annotated) {
            if port != 0 && !ports.contains_key(node) && taken.insert(port) {
                ports.insert(node.to_owned(), port);
            }
        }
        Self {
            given: ports,
            held: BTreeSet::new(),
        }
    }

    /// From now on just these Nodes keep their ports without being members.
    pub(crate) fn hold(&mut self, nodes: BTreeSet<String>) {
        self.held = nodes;
    }

    /// Frees the ports of all but `members`, and gives those that have none the lowest free ones.
    pub(crate) fn assign(&mut self, members: &BTreeSet<&str>) {
        self.given
            .retain(|node, _| members.contains(node.as_str()) || self.held.contains(node));
        let taken: BTreeSet<u16> = self.given.values().copied().collect();
        let free = (FIRST_GATEWAY_PORT..=u16::MAX).filter(|port| !taken.contains(port));
        let newcomers: Vec<String> = members
            .iter()
            .filter(|node| self.get(node).is_none())
            .map(|&node| node.into())
            .collect();
        self.given.extend(newcomers.into_iter().zip(free));
    }

    pub(crate) fn get(&self, node: &str) -> Option<u16> {
        self.given.get(node).copied()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::{node, patched, pool};

    fn listing(entries: &[(&str, i32)]) -> GatewayPool {
        let entry =
            |(name, port): &(&str, i32)| json!({"name": name, "wireGuardPublicKey": "k", "gatewayWireguardPort": port});
        patched(
            &pool("p", &json!({})),
            &json!({"status": {"nodes": entries.iter().map(entry).collect::<Value>()}}),
        )
    }

    #[test]
    fn members_keep_their_ports_and_newcomers_fill_the_gaps() {
        let mut ports = Ports::default();
        ports.assign(&["b", "c", "d"].into());
        ports.assign(&["a", "b", "d", "e"].into());
        assert_eq!(
            json!(ports.given),
            json!({"a": 51822, "b": 51821, "d": 51823, "e": 51824})
        );
    }

    #[test]
    fn recovery_trusts_the_status_then_annotations_and_the_first_name() {
        let pools = [
            listing(&[("z", 51821), ("y", 51825), ("x", 70000)]),
            listing(&[("m", 51825), ("w", 0)]),
        ];
        let nodes = [
            ("a", "51821"),
            ("c", "51830"),
            ("b", "51830"),
            ("d", "port"),
            ("e", "65536"),
            ("z", "51840"),
            ("x", "51850"),
        ]
        .map(|(name, port)| {
            node(
                name,
                &json!({"metadata": {"annotations": {WIREGUARD_PORT_ANNOTATION: port}}}),
            )
        });
        assert_eq!(
            json!(Ports::recover(&pools, &nodes).given),
            json!({"z": 51821, "m": 51825, "b": 51830, "x": 51850})
        );
    }

    #[test]
    fn ports_run_out_at_65535() {
        let names: Vec<String> = (u32::from(FIRST_GATEWAY_PORT)..=65536)
            .map(|port| port.to_string())
            .collect();
        let mut ports = Ports::default();
        ports.assign(&names.iter().map(String::as_str).collect());
        assert_eq!((ports.get("65535"), ports.get("65536")), (Some(65535), None));
    }
}
