//! The blocks that Nodes would get.

use k8s_openapi::api::core::v1::Node;
use kube_utils::meta::name;

use super::{Ledger, Offer, spared::unknown_services};
use crate::{allocator::Pools, input::cidr};

const NOTHING_DUE: &str = "[DRY-RUN] No changes needed - all matching nodes already have podCIDRs assigned";

/// The Node at which a dry run found a pool full, or the Service range unknown.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("Node {node}: {cause}")]
pub struct Unserved {
    node: String,
    cause: String,
}

/// The lines to print, in the order of the Nodes' names, and the refusal that cut them short.
///
/// `ledger` must know of all `nodes`.
pub(crate) fn dry_run<'a>(
    nodes: &[Node],
    mut ledger: Ledger,
    pools_for: impl Fn(&Node) -> Option<&'a Pools>,
) -> (Vec<String>, Result<(), Unserved>) {
    let mut nodes: Vec<&Node> = nodes.iter().collect();
    nodes.sort_by_key(|node| name(*node));
    let mut lines = Vec::new();
    for node in nodes {
        let name = name(node);
        let unserved = |cause| {
            Err(Unserved {
                node: name.to_owned(),
                cause,
            })
        };
        match pools_for(node).map(|pools| ledger.offer(node, pools)) {
            Some(Offer::New(blocks)) => lines.extend(blocks.first().map(|first| {
                format!(
                    "[DRY-RUN] Node {name}: would assign podCIDR={first}, podCIDRs={}",
                    cidr::list(&blocks)
                )
            })),
            Some(Offer::Refused(cause)) => return (lines, unserved(cause.to_string())),
            Some(Offer::ServicesUnknown(family)) => return (lines, unserved(unknown_services(family))),
            _ => {}
        }
    }
    if lines.is_empty() {
        lines.push(NOTHING_DUE.to_owned());
    }
    (lines, Ok(()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{ledger, node_holding, pools};

    #[test]
    fn nodes_are_served_by_name_around_what_any_node_holds() {
        let nodes = ["n2", "n10", "skip"].map(|name| node_holding(name, &[]));
        let nodes = [&nodes[..], &[node_holding("skip-too", &["10.244.0.0/24"])]].concat();
        let dual = pools(&["fd00:1::/48", "10.244.0.0/16"]);
        let (lines, result) = dry_run(&nodes, ledger(&nodes), |node| {
            name(node).starts_with('n').then_some(&dual)
        });
        assert_eq!(
            lines,
            [
                "[DRY-RUN] Node n10: would assign podCIDR=10.244.1.0/24, podCIDRs=[10.244.1.0/24 fd00:1::/64]",
                "[DRY-RUN] Node n2: would assign podCIDR=10.244.2.0/24, podCIDRs=[10.244.2.0/24 fd00:1:0:1::/64]",
            ]
        );
        assert_eq!(result, Ok(()));
    }

    #[test]
    fn it_says_when_nothing_is_due() {
        let pools = pools(&["10.0.0.0/16"]);
        let nodes = [node_holding("a", &["10.9.0.0/24"])];
        let outcome = dry_run(&nodes, ledger(&nodes), |_| Some(&pools));
        assert_eq!(outcome, (vec![NOTHING_DUE.to_owned()], Ok(())));
    }

    #[test]
    fn a_full_pool_ends_it() {
        let pools = pools(&["10.0.0.0/23"]);
        let nodes = ["a", "b", "c", "d"].map(|name| node_holding(name, &[]));
        let (lines, result) = dry_run(&nodes, ledger(&nodes), |_| Some(&pools));
        assert_eq!(
            (lines.len(), result.unwrap_err().to_string().as_str()),
            (2, "Node c: no IPv4 block is free")
        );
    }
}
