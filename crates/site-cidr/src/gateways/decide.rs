//! Which Node is in which pool. No I/O.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Node;
use kube_utils::meta::{label, name};

use super::ports::Ports;
use crate::{
    api::{GATEWAY_POOL_LABEL, GatewayPool},
    eligibility::{
        Ineligible,
        address::{ExternalIps, external_ips},
        check_eligibility,
    },
    input::pause::is_paused,
};

/// The members of all pools. They are decided together because a Node joins only one pool, and
/// ports are unique across pools.
#[derive(Debug, Default)]
pub(super) struct Decision<'a> {
    /// By the Node's name.
    pub(super) members: BTreeMap<&'a str, Member<'a>>,
    /// By name, the Nodes that some pool selects and none takes. They are in no slice either.
    pub(super) refused: BTreeMap<&'a str, Vec<Refusal<'a>>>,
    /// When the decision changes with no change to any object, because an address expires.
    pub(super) expires_at: Option<Timestamp>,
}

#[derive(Debug)]
pub(super) struct Member<'a> {
    pub(super) node: &'a Node,
    pub(super) pool: &'a GatewayPool,
    pub(super) port: u16,
    pub(super) external_ips: Vec<String>,
}

/// Why a pool does not take a Node that it selects.
#[derive(Debug)]
pub(super) struct Refusal<'a> {
    pub(super) pool: &'a str,
    pub(super) cause: String,
}

impl<'a> Decision<'a> {
    pub(super) fn members_of(&self, pool: &GatewayPool) -> impl Iterator<Item = &Member<'a>> {
        self.members
            .values()
            .filter(move |member| name(member.pool) == name(pool))
    }
}

impl Refusal<'_> {
    /// The message of the Warning `GatewayIneligible`.
    pub(super) fn message(&self) -> String {
        format!("cannot join gateway pool {}: {}", self.pool, self.cause)
    }
}

/// A Node that is not among `nodes` loses its port, unless that is [held](Ports::hold).
pub(super) fn decide<'a>(
    nodes: impl IntoIterator<Item = &'a Node>,
    pools: impl IntoIterator<Item = &'a GatewayPool>,
    ports: &mut Ports,
    now: Timestamp,
) -> Decision<'a> {
    let mut pools: Vec<&GatewayPool> = pools.into_iter().collect();
    pools.sort_by_key(|pool| name(*pool));
    let mut decision = Decision::default();
    let mut eligible = Vec::new();
    for node in nodes {
        match first_pool(node, &pools, now) {
            Ok(pool) => eligible.push((node, pool)),
            Err(causes) => decision
                .refused
                .extend((!causes.is_empty()).then_some((name(node), causes))),
        }
    }

    ports.assign(&eligible.iter().map(|(node, _)| name(*node)).collect());
    for (node, pool) in eligible {
        let Some(port) = ports.get(name(node)) else {
            decision
                .refused
                .insert(name(node), vec![refusal(pool, "every WireGuard port is taken")]);
            continue;
        };
        // A faulty address keeps a Node out of external pools only.
        let ExternalIps { addresses, expires_at } = external_ips(node, now).unwrap_or_default();
        decision.expires_at = decision
            .expires_at
            .into_iter()
            .chain(expires_at.filter(|at| now < *at))
            .min();
        decision.members.insert(
            name(node),
            Member {
                node,
                pool,
                port,
                external_ips: addresses,
            },
        );
    }
    decision
}

/// The first pool that takes the Node, or else why each that selects it does not.
fn first_pool<'a>(node: &Node, pools: &[&'a GatewayPool], now: Timestamp) -> Result<&'a GatewayPool, Vec<Refusal<'a>>> {
    let mut causes = Vec::new();
    for pool in pools {
        match check_eligibility(node, pool, now) {
            Ok(()) if is_paused(*pool) && !is_member(node, pool) => causes.push(refusal(pool, "the pool is paused")),
            Ok(()) => return Ok(pool),
            Err(Ineligible::NotSelected) => {}
            Err(cause) => causes.push(refusal(pool, cause)),
        }
    }
    Err(causes)
}

/// The label counts too, since a pool comes back from a backup without its status.
fn is_member(node: &Node, pool: &GatewayPool) -> bool {
    let mut entries = pool.status.iter().flat_map(|status| &status.nodes);
    label(node, GATEWAY_POOL_LABEL) == Some(name(pool)) || entries.any(|entry| entry.name == name(node))
}

fn refusal(pool: &GatewayPool, cause: impl std::fmt::Display) -> Refusal<'_> {
    Refusal {
        pool: name(pool),
        cause: cause.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        api::{
            DECLARED_IP_ANNOTATION as DECLARED, DISCOVERED_IP_ANNOTATION as FOUND,
            DISCOVERED_IP_EXPIRY_ANNOTATION as UNTIL,
        },
        fixtures::{NOON, gateway, node, patched, pool},
    };

    fn members(decision: &Decision) -> Vec<String> {
        decision
            .members
            .iter()
            .map(|(node, member)| format!("{node} {} {}", name(member.pool), member.port))
            .collect()
    }

    fn discovered(name: &str, until: &str) -> Node {
        patched(
            &gateway(name),
            &json!({"metadata": {"annotations": {DECLARED: null, FOUND: "192.0.2.1", UNTIL: until}}}),
        )
    }

    #[test]
    fn a_node_joins_the_first_pool_that_takes_it_and_keeps_its_port_when_it_moves() {
        let nodes = [gateway("n2"), discovered("n1", NOON), node("worker", &json!({}))];
        let mut ports = Ports::default();
        let pools = [
            pool("c", &json!({"type": "Internal"})),
            patched(
                &pool("b", &json!({})),
                &json!({"metadata": {"deletionTimestamp": NOON}}),
            ),
            pool(&"a".repeat(64), &json!({})),
        ];
        let decision = decide(&nodes, &pools, &mut ports, NOON.parse().unwrap());
        assert_eq!(members(&decision), ["n1 c 51821", "n2 b 51822"]);
        assert_eq!((decision.refused.len(), decision.expires_at), (0, None));

        assert_eq!(
            members(&decide(&nodes[..1], &pools[..1], &mut ports, NOON.parse().unwrap())),
            ["n2 c 51822"]
        );
        decide(&nodes, [], &mut ports, NOON.parse().unwrap());
        assert_eq!(ports.get("n2"), None);
    }

    #[test]
    fn a_member_leaves_when_its_address_expires_and_is_told_why() {
        let [one, two] = ["2026-09-17T13:00:00Z", "2026-09-17T14:00:00Z"];
        let nodes = [discovered("a", two), discovered("b", one)];
        let pools = [pool("p", &json!({}))];
        let at = |now: &str| decide(&nodes, &pools, &mut Ports::default(), now.parse().unwrap());
        assert_eq!((at(NOON).members.len(), at(NOON).expires_at), (2, one.parse().ok()));
        assert_eq!((at(one).members.len(), at(one).expires_at), (1, two.parse().ok()));
        let cause =
            "cannot join gateway pool p: the pool is external, and the Node's discovered public address has expired";
        assert_eq!(at(one).refused.len(), 1);
        assert_eq!(
            at(one).refused["b"].iter().map(Refusal::message).collect::<Vec<_>>(),
            [cause]
        );
    }
}
