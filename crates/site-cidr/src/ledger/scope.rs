//! Which Nodes are served, and what is said about it. No I/O.

use ipnet::IpNet;
use k8s_openapi::api::core::v1::Node;
use kube_utils::meta::name;

use super::{
    Ledger,
    decision::{Blocks, Decision},
};
use crate::{
    allocator::{Allocator, Pools},
    input::{
        cidr::{self, Family},
        pattern::{Pattern, PatternError},
    },
    node::pod_cidrs,
};

/// What the plain reconciler hands out, and to which Nodes.
#[derive(Clone, Debug)]
pub struct Scope {
    pub(crate) pools: Pools,
    pub(crate) excluded: Vec<IpNet>,
    names: Pattern,
}

impl Scope {
    /// Blocks from the allocator's pools, for the Nodes in whose name `node_regex` finds a match. An
    /// empty one takes in every Node. What the allocator has taken or excluded is never handed out.
    pub fn new(allocator: Allocator, node_regex: &str) -> Result<Self, PatternError> {
        let (pools, excluded) = allocator.into_parts();
        Ok(Self {
            pools,
            excluded,
            names: Pattern::new(node_regex)?,
        })
    }

    /// Where the Node's blocks come from, if it is ours to serve.
    pub(crate) fn pools_for(&self, node: &Node) -> Option<&Pools> {
        self.names.matches(name(node)).then_some(&self.pools)
    }

    /// The warning for a Node of ours whose families are not in the order that new Nodes get.
    pub(crate) fn order_warning(&self, node: &Node) -> Option<String> {
        let held: Vec<IpNet> = pod_cidrs(node)
            .iter()
            .filter_map(|text| cidr::parse_stored(text))
            .collect();
        let [first, _] = held[..] else { return None };
        let wanted: Vec<Family> = self.pools_for(node)?.families().collect();
        let [wanted, _] = wanted[..] else { return None };
        (Family::of(first) != wanted).then(|| {
            format!(
                "podCIDRs is {}, but --cluster-cidr has {wanted} first; \
                 kube-controller-manager would not start with that flag while this Node exists",
                cidr::list(&held)
            )
        })
    }

    pub(crate) fn decide(&self, node: &Node, ledger: &mut Ledger, is_trusted: bool) -> Decision {
        let blocks = match self.pools_for(node).filter(|_| pod_cidrs(node).is_empty()) {
            None => Blocks::NotDue,
            Some(_) if !is_trusted => Blocks::Fenced,
            Some(pools) => Blocks::Offered(ledger.offer(node, pools)),
        };
        Decision::new(node, blocks, None)
    }
}

/// The message of the Event `CIDRAssigned`.
pub(crate) fn assigned_message(blocks: &[IpNet]) -> String {
    format!("Assigned podCIDRs {}", cidr::list(blocks))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        api::BlockSizes,
        fixtures::{ledger, net, node_holding},
    };

    fn scope(node_regex: &str) -> Result<Scope, PatternError> {
        Scope::new(
            Allocator::new(&["10.244.0.0/16"], BlockSizes::default()).unwrap(),
            node_regex,
        )
    }

    #[test]
    fn a_matching_node_without_cidrs_gets_blocks_and_no_label() {
        let nodes = [
            node_holding("a-worker", &[]),
            node_holding("master", &[]),
            node_holding("worker", &["10.244.0.0/24"]),
        ];
        let scope = scope("work").unwrap();
        let mut ledger = ledger(&nodes);
        assert_eq!(
            scope.decide(&nodes[0], &mut ledger, false),
            Decision {
                patch: None,
                blocks: Blocks::Fenced
            }
        );

        let spec = json!({"podCIDR": "10.244.1.0/24", "podCIDRs": ["10.244.1.0/24"]});
        let patch = json!({"metadata": {"resourceVersion": "1"}, "spec": spec});
        assert_eq!(
            nodes.each_ref().map(|node| scope.decide(node, &mut ledger, true).patch),
            [Some(patch), None, None]
        );
        assert!(ledger.has_outstanding_patch());
        ledger.observe(&node_holding("a-worker", &["10.244.1.0/24"]));
        assert!(!ledger.has_outstanding_patch());
    }

    #[test]
    fn an_empty_pattern_takes_in_every_node_and_an_invalid_one_is_refused() {
        assert!(scope("").unwrap().pools_for(&node_holding("any", &[])).is_some());
        assert!(scope("(").is_err());
    }

    #[test]
    fn what_the_allocator_has_taken_stays_out() {
        let allocator = Allocator::new(&["10.244.0.0/16"], BlockSizes::default())
            .unwrap()
            .excluding(net("10.244.0.0/23"));
        allocator.mark(net("10.244.2.0/24"));
        assert_eq!(
            Scope::new(allocator, "").unwrap().excluded,
            [net("10.244.0.0/23"), net("10.244.2.0/24")]
        );
    }

    #[test]
    fn the_event_lists_the_blocks() {
        let blocks = [net("10.244.0.0/24"), net("fd00::/64")];
        assert_eq!(assigned_message(&blocks), "Assigned podCIDRs [10.244.0.0/24 fd00::/64]");
    }

    #[test]
    fn only_a_pair_in_the_other_order_is_warned_of() {
        let scope = |ranges: &[&str]| Scope::new(Allocator::plain(ranges, BlockSizes::default()).unwrap(), "").unwrap();
        let four = "10.8.0.0/24";
        let six = "fd00::/64";
        for (ranges, held, is_warned) in [
            (&[six, four][..], &[four, six][..], true),
            (&[four, six], &[six, four], true),
            (&[six, four], &[six, four], false),
            (&[six, four], &[four], false),
            (&[six], &[four, six], false),
        ] {
            assert_eq!(
                scope(ranges).order_warning(&node_holding("n", held)).is_some(),
                is_warned,
                "{ranges:?} {held:?}"
            );
        }
    }
}
