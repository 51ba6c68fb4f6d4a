//! The lists of a Site's workers.

use k8s_openapi::{api::core::v1::Node, apimachinery::pkg::apis::meta::v1::OwnerReference};
use kube::Resource;
use kube_utils::{
    meta::{annotation, name},
    owner,
};

use crate::{
    api::{GatewayPool, PUBLIC_KEY_ANNOTATION, Peer, SLICE_SIZE, Site, SiteNodeSlice, SiteNodeSliceSpec},
    eligibility::selects,
    input::text::count,
    node::{internal_ips, pod_cidrs},
};

/// The slices that list a Site's workers: those of its `members` that no pool's selector matches.
pub fn slices_of<'a>(
    site: &Site,
    members: impl IntoIterator<Item = &'a Node>,
    pools: impl IntoIterator<Item = &'a GatewayPool>,
) -> Vec<SiteNodeSlice> {
    let pools: Vec<&GatewayPool> = pools.into_iter().collect();
    let workers = members
        .into_iter()
        .filter(|node| !pools.iter().any(|pool| selects(pool, node)));
    let mut peers: Vec<Peer> = workers.map(peer).collect();
    peers.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    let runs = peers.chunks(SLICE_SIZE).zip(0..);
    runs.map(|(run, index)| slice(site, index, run.to_vec())).collect()
}

fn peer(node: &Node) -> Peer {
    Peer {
        name: name(node).to_owned(),
        wire_guard_public_key: annotation(node, PUBLIC_KEY_ANNOTATION).unwrap_or_default().to_owned(),
        internal_ips: internal_ips(node).cloned().collect(),
        pod_cidrs: pod_cidrs(node),
    }
}

/// The slice of `site` at `index`, with these peers.
pub(crate) fn slice(site: &Site, index: i64, peers: Vec<Peer>) -> SiteNodeSlice {
    let spec = SiteNodeSliceSpec {
        site_name: name(site).to_owned(),
        slice_index: index,
        node_count: Some(count(peers.len())),
        nodes: peers,
    };
    let mut slice = SiteNodeSlice::new(&format!("{}-{index}", name(site)), spec);
    slice.metadata.owner_references = Some(vec![owner_reference(site, true)]);
    slice
}

/// A reference to `owner` that does not hold up its deletion.
pub(crate) fn owner_reference<K: Resource<DynamicType = ()>>(owner: &K, is_controller: bool) -> OwnerReference {
    OwnerReference {
        controller: Some(is_controller),
        block_owner_deletion: Some(false),
        ..owner::reference(owner)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{east, node, node_at, patched, pool, slices};

    #[test]
    fn workers_are_listed_bytewise_with_what_they_have() {
        let ready = json!({"metadata": {"annotations": {PUBLIC_KEY_ANNOTATION: "key"}}, "spec": {"podCIDRs": ["100.64.0.0/24"]}});
        let members = [
            patched(&node_at("n2", &["fd00:0::2", "junk", "10.0.0.2"]), &ready),
            node("n10", &json!({})),
            node(
                "unqualified-gateway",
                &json!({"metadata": {"labels": {"role": "gateway"}}}),
            ),
        ];
        assert_eq!(
            json!(slices_of(&east(), &members, [&pool("p", &json!({}))])),
            json!([{
                "apiVersion": "net.unbounded-cloud.io/v1alpha1", "kind": "SiteNodeSlice",
                "metadata": {"name": "east-0", "ownerReferences": [{
                    "apiVersion": "unbounded-cloud.io/v1alpha3", "kind": "Site", "name": "east", "uid": "east-uid",
                    "controller": true, "blockOwnerDeletion": false,
                }]},
                "siteName": "east", "sliceIndex": 0, "nodeCount": 2,
                "nodes": [
                    {"name": "n10"},
                    {"name": "n2", "wireGuardPublicKey": "key", "internalIPs": ["fd00:0::2", "10.0.0.2"], "podCIDRs": ["100.64.0.0/24"]},
                ],
            }])
        );
    }

    #[test]
    fn a_slice_holds_five_hundred() {
        let sizes = |nodes| {
            slices(0..nodes)
                .iter()
                .map(|slice| slice.spec.nodes.len())
                .collect::<Vec<_>>()
        };
        assert_eq!(
            [sizes(0), sizes(500), sizes(1001)],
            [vec![], vec![500], vec![500, 500, 1]]
        );
    }
}
