//! What to do about one Node. No I/O.

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use kube_utils::meta::{annotation, name};
use serde_json::{Value, json};

use crate::{
    api::{DEPRECATED_SITE_LABEL, KUBE_PROXY_LABEL, KUBE_PROXY_MANAGED, SITE_LABEL, TUNNEL_MTU_ANNOTATION},
    input::text::check_name,
    kube_proxy::evidence::{Evidence, Need},
    ledger::{
        Ledger,
        decision::{Blocks, Decision},
    },
    membership::{directory::ParsedSite, holds},
    node::{is_located, pod_cidrs, relabel},
};

const DEFAULT_MTU: i64 = 1280;

/// `evidence` is given while managed kube-proxy labels Nodes.
pub(crate) fn decide(
    node: &Node,
    its_site: Option<&ParsedSite>,
    evidence: Option<&Evidence>,
    ledger: &mut Ledger,
    is_trusted: bool,
) -> Decision {
    // A name that no label can hold would get the whole patch refused, blocks and all.
    let site = its_site
        .map(|parsed| name(&*parsed.site))
        .filter(|name| check_name(name).is_ok());
    let labels = label_patch(node, site, evidence);
    // A label keeps a Node in its Site, but is too little for a block that can never be changed.
    let proven = its_site.filter(|parsed| holds(&parsed.site, node));
    let blocks = match proven.map(|parsed| parsed.assignments().choose(name(node))) {
        _ if !pod_cidrs(node).is_empty() => Blocks::NotDue,
        None if is_located(node) => Blocks::NoSite,
        None => Blocks::NoAddress,
        Some(None) => Blocks::NotDue,
        Some(Some(_)) if !is_trusted => Blocks::Fenced,
        Some(Some(assignment)) => Blocks::Offered(ledger.offer(node, &assignment.pools)),
    };
    Decision::new(node, blocks, labels)
}

/// The kube-proxy label follows from the site labels, so it travels with a change to them. If it is due
/// even without one, its own loop is sending it.
fn label_patch(node: &Node, site: Option<&str>, evidence: Option<&Evidence>) -> Option<Value> {
    let wanted = [(SITE_LABEL, site), (DEPRECATED_SITE_LABEL, site)];
    let mut patch = relabel(node, &wanted)?;
    if let Some(evidence) = evidence.filter(|evidence| evidence.need(node).patch(node).is_none()) {
        let mut moved = node.clone();
        for (key, value) in wanted {
            match value {
                Some(value) => moved.labels_mut().insert(key.to_owned(), value.to_owned()),
                None => moved.labels_mut().remove(key),
            };
        }
        match evidence.need(&moved) {
            Need::Ours => patch["metadata"]["labels"][KUBE_PROXY_LABEL] = json!(KUBE_PROXY_MANAGED),
            Need::None => patch["metadata"]["labels"][KUBE_PROXY_LABEL] = Value::Null,
            Need::UnlessStatic | Need::Unknown(_) => {}
        }
    }
    Some(patch)
}

/// The line to log if agents are configured with an MTU that this Node's tunnels cannot carry.
pub(crate) fn mtu_warning(node: &Node, configured: i64) -> Option<String> {
    let configured = if configured == 0 { DEFAULT_MTU } else { configured };
    let largest: i64 = annotation(node, TUNNEL_MTU_ANNOTATION)?.parse().ok()?;
    (configured > largest).then(|| {
        format!(
            "node.mtu is {configured}, but the tunnels of {} carry {largest}",
            name(node)
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        Family,
        api::Site,
        fixtures::{ledger, node, node_at, node_holding, object, patched, site},
        ledger::{NoRoom, Offer},
        site_of,
    };

    fn parsed(site: &Site) -> ParsedSite {
        ParsedSite::new(site.clone().into())
    }

    fn pass(node: &Node, site: &Site, ledger: &mut Ledger, is_trusted: bool) -> Decision {
        ledger.observe(node);
        decide(
            node,
            site_of(node, [site]).map(parsed).as_ref(),
            None,
            ledger,
            is_trusted,
        )
    }

    fn first_pass(node: &Node, site: &Site) -> Decision {
        pass(node, site, &mut ledger([]), true)
    }

    fn member() -> Node {
        node_at("n", &["10.0.0.1"])
    }

    fn east(assignments: &Value) -> Site {
        site("east", &json!({"podCidrAssignments": assignments}))
    }

    fn labels(site: Option<&str>) -> Value {
        json!({"metadata": {"labels": {SITE_LABEL: site, DEPRECATED_SITE_LABEL: site}}})
    }

    #[test]
    fn a_new_node_takes_one_write_and_then_none() {
        let site = east(&json!([{"cidrBlocks": ["fd00:64:1::/56", "100.64.0.0/16"]}]));
        let mut ledger = ledger([]);
        pass(&node_at("first", &["10.0.0.2"]), &site, &mut ledger, true);
        let patch = pass(&member(), &site, &mut ledger, true).patch.unwrap();
        assert_eq!(
            patch,
            json!({
                "metadata": {"resourceVersion": "1", "labels": {SITE_LABEL: "east", DEPRECATED_SITE_LABEL: "east"}},
                "spec": {"podCIDR": "100.64.1.0/24", "podCIDRs": ["100.64.1.0/24", "fd00:64:1:0:100::/72"]},
            })
        );
        assert_eq!(pass(&patched(&member(), &patch), &site, &mut ledger, true).patch, None);
        assert_eq!(
            pass(&member(), &site, &mut ledger, true),
            Decision {
                patch: None,
                blocks: Blocks::Offered(Offer::Served)
            }
        );
    }

    #[test]
    fn the_kube_proxy_label_goes_by_the_site_that_the_same_patch_sets() {
        let pod =
            json!({"nodeSelector": {SITE_LABEL: "cloud"}, "hostNetwork": true, "containers": [{"name": "kube-proxy"}]});
        let provider = object("proxy", &json!({"spec": {"selector": {}, "template": {"spec": pod}}}));
        let providers = Evidence::of_sets([provider]);
        let node = patched(&member(), &labels(Some("cloud")));
        let label = |site| {
            let patch = label_patch(&node, site, Some(&providers))?;
            patch["metadata"]["labels"].get(KUBE_PROXY_LABEL).cloned()
        };
        assert_eq!(
            [Some("east"), None, Some("cloud")].map(label),
            [Some(json!("managed")), Some(Value::Null), None]
        );
        let unlabelled = patched(&node, &labels(Some("west")));
        assert_eq!(
            label_patch(&unlabelled, Some("east"), Some(&providers)),
            Some(labels(Some("east")))
        );
    }

    #[test]
    fn labels_are_corrected_and_cidrs_never_changed() {
        let served = patched(&member(), &json!({"spec": {"podCIDR": "192.168.0.0/24"}}));
        let moved = patched(
            &served,
            &json!({"metadata": {"labels": {SITE_LABEL: "east", DEPRECATED_SITE_LABEL: "west"}}}),
        );
        let expected = Decision {
            patch: Some(labels(Some("east"))),
            blocks: Blocks::NotDue,
        };
        assert_eq!(first_pass(&moved, &site("east", &json!({}))), expected);
    }

    #[test]
    fn an_outsider_loses_its_labels() {
        let east = site("east", &json!({}));
        let outsider = node_at("n", &["10.9.0.1"]);
        let labelled = patched(&outsider, &labels(Some("east")));
        assert_eq!(
            first_pass(&labelled, &east),
            Decision {
                patch: Some(labels(None)),
                blocks: Blocks::NoSite
            }
        );
        assert_eq!(first_pass(&outsider, &east).patch, None);
        assert_eq!(
            first_pass(&node_at("n", &[]), &east),
            Decision {
                patch: None,
                blocks: Blocks::NoAddress
            }
        );
    }

    #[test]
    fn a_label_alone_keeps_a_node_in_its_site_but_gets_it_no_block() {
        let silent = patched(&node_at("n", &[]), &labels(Some("east")));
        assert_eq!(
            first_pass(&silent, &site("east", &json!({}))),
            Decision {
                patch: None,
                blocks: Blocks::NoAddress
            }
        );
        let mistyped = site("east", &json!({"nodeCidrs": ["10.0.0.0/166"]}));
        let member = patched(&member(), &labels(Some("east")));
        assert_eq!(
            first_pass(&member, &mistyped),
            Decision {
                patch: None,
                blocks: Blocks::NoSite
            }
        );
    }

    #[test]
    fn a_member_is_labelled_even_when_it_gets_no_block() {
        let site = east(
            &json!([{"cidrBlocks": ["100.64.0.0/23"], "nodeRegex": ["^n"]}, {"cidrBlocks": ["100.65.0.0/16"], "nodeRegex": ["^n"]}]),
        );
        let full = Blocks::Offered(Offer::Refused(NoRoom::full(Family::Ipv4)));
        for (node, is_trusted, blocks) in [
            (node_at("other", &["10.0.0.1"]), true, Blocks::NotDue),
            (member(), false, Blocks::Fenced),
            (member(), true, full),
        ] {
            let mut ledger = ledger([&node_holding("hog", &["100.64.0.0/23"])]);
            assert_eq!(
                pass(&node, &site, &mut ledger, is_trusted),
                Decision {
                    patch: Some(labels(Some("east"))),
                    blocks
                }
            );
        }
    }

    #[test]
    fn a_reservation_outlives_reordering_and_removal_of_its_assignment() {
        let [ours, other] = ["100.64.0.0/16", "100.65.0.0/16"].map(|range| json!({"cidrBlocks": [range]}));
        let unrelated = json!({"cidrBlocks": ["100.66.0.0/16"], "nodeRegex": ["x"]});
        let mut ledger = ledger([]);
        let mut after = |assignments| pass(&member(), &east(&assignments), &mut ledger, true).blocks;
        let Blocks::Offered(Offer::New(reserved)) = after(json!([ours])) else {
            panic!()
        };
        assert_eq!(after(json!([unrelated])), Blocks::NotDue);
        assert_eq!(after(json!([other, ours])), Blocks::Offered(Offer::Blocked));
        assert_eq!(after(json!([unrelated, ours])), Blocks::Offered(Offer::Again(reserved)));
    }

    #[test]
    fn a_name_too_long_for_a_label_does_not_cost_a_node_its_block() {
        let patch = first_pass(&member(), &site(&"a".repeat(64), &json!({}))).patch.unwrap();
        assert_eq!(
            (&patch["metadata"], &patch["spec"]["podCIDR"]),
            (&json!({"resourceVersion": "1"}), &json!("100.64.0.0/24"))
        );
    }

    #[test]
    fn an_mtu_above_a_nodes_is_warned_of() {
        let warning = |text: &str, mtu| {
            mtu_warning(
                &node(
                    "n",
                    &json!({"metadata": {"annotations": {TUNNEL_MTU_ANNOTATION: text}}}),
                ),
                mtu,
            )
        };
        assert_eq!(
            warning("1200", 0).unwrap(),
            "node.mtu is 1280, but the tunnels of n carry 1200"
        );
        assert_eq!(
            [warning("1280", 0), warning("1200", 1200), warning("small", 9000)],
            [None, None, None]
        );
    }
}
