//! The slices that a Site should have.

use std::collections::HashMap;

use kube_utils::{
    children::{Adoption, Child},
    meta::name,
};

use crate::{
    api::{Peer, Site, SiteNodeSlice},
    membership::slices::slice,
    node::parse_address,
};

pub(super) fn child(slice: &SiteNodeSlice) -> Child {
    Child::new(slice)
        .adopting(Adoption::Any)
        .exact(&["/nodes"])
        .repaired_until_gone()
        .unrecorded()
        .unconfirmed()
        .lenient()
}

/// Gives each peer that reports no address those that it was last listed with, so that its tunnels stay.
pub(super) fn keep_last_addresses<'a>(
    wanted: &mut [SiteNodeSlice],
    stored: impl IntoIterator<Item = &'a SiteNodeSlice>,
) {
    let peers = wanted
        .iter_mut()
        .flat_map(|slice| &mut slice.spec.nodes)
        .filter(|peer| peer.internal_ips.is_empty());
    let mut silent: HashMap<String, &mut Peer> = peers.map(|peer| (peer.name.clone(), peer)).collect();
    for listed in stored.into_iter().flat_map(|slice| &slice.spec.nodes) {
        // With other blocks it was an earlier Node of that name.
        let same = silent
            .get_mut(&listed.name)
            .filter(|peer| peer.pod_cidrs == listed.pod_cidrs);
        if let Some(peer) = same.filter(|peer| peer.internal_ips.is_empty()) {
            peer.internal_ips = listed
                .internal_ips
                .iter()
                .filter(|text| parse_address(text).is_some())
                .cloned()
                .collect();
        }
    }
}

/// The `stored` slices of a paused Site, less the peers that have left or have given up the key listed.
pub(super) fn without_revoked<'a>(
    site: &Site,
    wanted: &[SiteNodeSlice],
    stored: impl IntoIterator<Item = &'a SiteNodeSlice>,
) -> Vec<SiteNodeSlice> {
    let workers = wanted.iter().flat_map(|slice| &slice.spec.nodes);
    let keys: HashMap<&String, &String> = workers.map(|peer| (&peer.name, &peer.wire_guard_public_key)).collect();
    let stays = |peer: &&Peer| {
        let listed = &peer.wire_guard_public_key;
        keys.get(&peer.name)
            .is_some_and(|key| listed.is_empty() || *key == listed)
    };
    let ours = stored.into_iter().filter(|stored| stored.spec.site_name == name(site));
    let rest = ours.map(|stored| {
        let peers = stored.spec.nodes.iter().filter(stays).cloned().collect();
        let mut rest = slice(site, stored.spec.slice_index, peers);
        rest.metadata.name.clone_from(&stored.metadata.name);
        rest
    });
    rest.filter(|slice| !slice.spec.nodes.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        fixtures::{east, node, node_at, slices},
        slices_of,
    };

    #[test]
    fn a_peer_that_reports_no_address_keeps_its_last_but_not_a_namesakes() {
        let stored = slices_of(&east(), &["a", "b", "c"].map(|name| node_at(name, &["10.0.0.1"])), []);
        let namesake = node("c", &json!({"spec": {"podCIDR": "100.64.0.0/24"}}));
        let mut wanted = slices_of(&east(), &[node_at("a", &[]), node_at("b", &["10.0.0.2"]), namesake], []);
        keep_last_addresses(&mut wanted, &stored);
        let addresses: Vec<String> = wanted[0]
            .spec
            .nodes
            .iter()
            .map(|peer| peer.internal_ips.concat())
            .collect();
        assert_eq!(addresses, ["10.0.0.1", "10.0.0.2", ""]);
    }

    #[test]
    fn a_paused_site_only_loses_peers() {
        let mut stored = slices(0..4);
        let mut wanted = slices(1..5);
        stored[0].spec.nodes[1].wire_guard_public_key = "stolen".into();
        wanted[0].spec.nodes[0].wire_guard_public_key = "replaced".into();
        wanted[0].spec.nodes[1].wire_guard_public_key = "first".into();
        assert_eq!(without_revoked(&east(), &wanted, &stored), slices(2..4));
        assert!(without_revoked(&east(), &[], &stored).is_empty());
    }
}
