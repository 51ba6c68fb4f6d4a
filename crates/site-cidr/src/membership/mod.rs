//! Which Site a Node is in, and what it gets there.

pub(crate) mod assignments;
pub(crate) mod directory;
pub(crate) mod slices;

use std::net::IpAddr;

use ipnet::IpNet;
use k8s_openapi::api::core::v1::Node;
use kube_utils::meta::name;

use crate::{
    api::Site,
    input::{cidr, text::check_name},
    node::{internal_ips, is_located, parse_address, site_label},
};

/// The most `nodeCidrs` of a Site, and the most `cidrBlocks` in its assignments. Each Node is compared with them.
pub(crate) const MOST_RANGES: usize = 1_000;

/// The Site whose `nodeCidrs` hold one of the Node's internal addresses.
///
/// Among several, the Node stays in the one that its label names, and else takes the first by name.
/// One whose name is too long for a label comes last, so that it can be replaced by a new Site.
///
/// If none does, the Node still stays in the Site of its label while it may be there: while it reports
/// no internal address, or an entry of that Site's `nodeCidrs` is skipped: one that does not parse, or is past
/// the first 1,000.
pub fn site_of<'a>(node: &Node, sites: impl IntoIterator<Item = &'a Site>) -> Option<&'a Site> {
    let ranked = sites.into_iter().filter_map(|site| {
        let name = name(site);
        let is_labelled = site_label(node) == Some(name);
        let is_inside = holds(site, node);
        let rank = (!is_inside, !is_labelled, check_name(name).is_err(), name);
        (is_inside || (is_labelled && may_hold(site, node))).then_some((rank, site))
    });
    ranked.min_by_key(|(rank, _)| *rank).map(|(_, site)| site)
}

/// Whether one of the Node's internal addresses is in the Site's `nodeCidrs`.
pub(crate) fn holds(site: &Site, node: &Node) -> bool {
    addresses(node).any(|address| node_ranges(site).any(|range| range.contains(&address)))
}

fn may_hold(site: &Site, node: &Node) -> bool {
    (site.spec.is_some() && !is_located(node)) || node_ranges(site).count() < site.node_cidrs().len()
}

/// The `nodeCidrs` that are read, and those past the limit.
pub(crate) fn node_cidrs(site: &Site) -> (&[String], &[String]) {
    let all = site.node_cidrs();
    all.split_at(all.len().min(MOST_RANGES))
}

/// The internal addresses that parse.
pub(crate) fn addresses(node: &Node) -> impl Iterator<Item = IpAddr> {
    internal_ips(node).filter_map(|text| parse_address(text))
}

/// The `nodeCidrs` that parse.
pub(crate) fn node_ranges(site: &Site) -> impl Iterator<Item = IpNet> {
    node_cidrs(site).0.iter().filter_map(|text| cidr::parse(text).ok())
}

/// The `nodeCidrs` that no block may overlap. A /0 takes in every Node, and says nothing of where they are.
pub(crate) fn spared_ranges(site: &Site) -> impl Iterator<Item = IpNet> {
    node_ranges(site).filter(|range| range.prefix_len() > 0)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        api::{DEPRECATED_SITE_LABEL, SITE_LABEL},
        fixtures::{NOON, node, node_at, object, patched, site},
    };

    fn sites() -> Vec<Site> {
        let west = site(
            "west",
            &json!({"nodeCidrs": ["nonsense", "10.2.0.9/16", "fd00:2::/48"]}),
        );
        vec![
            patched(&west, &json!({"metadata": {"deletionTimestamp": NOON}})),
            site("east", &json!({"nodeCidrs": ["10.1.0.0/16"]})),
            site(&"a".repeat(64), &json!({"nodeCidrs": ["10.1.0.0/16"]})),
            object("bare", &json!({})),
        ]
    }

    #[test]
    fn any_internal_address_places_a_node() {
        for (addresses, expected) in [
            (&["10.1.3.4"][..], Some("east")),
            (&["junk", "192.168.0.1", "10.2.255.255"], Some("west")),
            (&["fd00:2::7"], Some("west")),
            (&["::ffff:10.2.0.1"], Some("west")),
            (&["10.3.0.0"], None),
            (&[], None),
        ] {
            assert_eq!(
                site_of(&node_at("n", addresses), &sites()).map(name),
                expected,
                "{addresses:?}"
            );
        }
    }

    #[test]
    fn an_external_address_does_not() {
        let fields = json!({"status": {"addresses": [{"type": "ExternalIP", "address": "10.1.0.1"}]}});
        assert_eq!(site_of(&node("n", &fields), &sites()), None);
    }

    #[test]
    fn a_label_counts_only_while_nothing_shows_it_wrong() {
        for (label, addresses, expected) in [
            ("east", &[][..], Some("east")),
            ("east", &["junk"], Some("east")),
            ("east", &["10.9.0.1"], None),
            ("west", &["10.9.0.1"], Some("west")),
            ("west", &["10.1.0.1"], Some("east")),
            ("bare", &[], None),
            ("gone", &[], None),
        ] {
            let node = patched(
                &node_at("n", addresses),
                &json!({"metadata": {"labels": {SITE_LABEL: label}}}),
            );
            assert_eq!(site_of(&node, &sites()).map(name), expected, "{label} {addresses:?}");
        }
    }

    #[test]
    fn a_node_in_two_sites_stays_where_it_is() {
        for (labels, expected) in [
            (json!({}), "east"),
            (json!({SITE_LABEL: "west"}), "west"),
            (json!({DEPRECATED_SITE_LABEL: "west"}), "west"),
            (json!({SITE_LABEL: "bare"}), "east"),
        ] {
            let node = patched(
                &node_at("n", &["10.2.0.1", "10.1.0.1"]),
                &json!({"metadata": {"labels": labels}}),
            );
            assert_eq!(site_of(&node, &sites()).map(name), Some(expected));
        }
    }
}
