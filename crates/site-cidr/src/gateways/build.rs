//! What membership means for a Node, for its pool's status, and for its `GatewayPoolNode`.

use std::net::IpAddr;

use ipnet::{IpAdd, IpNet};
use k8s_openapi::api::core::v1::Node;
use kube_utils::{
    children::{Adoption, Child},
    meta::{annotation, label, name},
};
use serde_json::{Value, json};

use super::decide::Member;
use crate::{
    api::{
        DEPRECATED_SITE_LABEL, GATEWAY_POOL_LABEL, Gateway, GatewayPoolNode, GatewayPoolNodeSpec, NODE_LABEL,
        PUBLIC_KEY_ANNOTATION, SITE_LABEL, WIREGUARD_PORT_ANNOTATION,
    },
    input::{cidr, text::check_name},
    membership::slices::owner_reference,
    node::{internal_ips, pod_cidrs, site_label},
};

/// The merge patch for a Node's pool label and port, if one is due.
pub(super) fn node_patch(node: &Node, member: Option<&Member>) -> Option<Value> {
    let pool = member.map(|member| name(member.pool));
    let port = member.map(|member| member.port.to_string());
    let is_due =
        label(node, GATEWAY_POOL_LABEL) != pool || annotation(node, WIREGUARD_PORT_ANNOTATION) != port.as_deref();
    let metadata = || json!({"labels": {GATEWAY_POOL_LABEL: pool}, "annotations": {WIREGUARD_PORT_ANNOTATION: port}});
    is_due.then(|| json!({"metadata": metadata()}))
}

/// The member's entry in its pool's status.
pub(super) fn entry(member: &Member) -> Gateway {
    let node = member.node;
    let pod_cidrs = pod_cidrs(member.node);
    let ranges = pod_cidrs.iter().filter_map(|text| cidr::parse_stored(text));
    Gateway {
        name: name(node).to_owned(),
        wire_guard_public_key: annotation(node, PUBLIC_KEY_ANNOTATION).unwrap_or_default().to_owned(),
        gateway_wireguard_port: Some(member.port.into()),
        site_name: site_label(node).unwrap_or_default().to_owned(),
        internal_ips: internal_ips(node).cloned().collect(),
        external_ips: member.external_ips.clone(),
        health_endpoints: ranges.map(|range| first_host(range).to_string()).collect(),
        pod_cidrs,
    }
}

fn first_host(range: IpNet) -> IpAddr {
    match range {
        IpNet::V4(four) => four.network().saturating_add(1).into(),
        IpNet::V6(six) => six.network().saturating_add(1).into(),
    }
}

/// The member's `GatewayPoolNode`, which its Node controls. The status is the agent's.
pub(super) fn pool_node(member: &Member, stored: Option<&GatewayPoolNode>) -> Child {
    let Member { node, pool, .. } = *member;
    let site = site_label(node);
    // An absent `site` is as good as an empty one.
    let stays_absent = site.is_none() && stored.is_some_and(|stored| stored.spec.site.is_none());
    let spec = GatewayPoolNodeSpec {
        node_name: name(node).to_owned(),
        gateway_pool: name(pool).to_owned(),
        site: (!stays_absent).then(|| site.unwrap_or_default().to_owned()),
    };
    let mut object = GatewayPoolNode::new(name(node), spec);
    object.metadata.owner_references = Some(vec![owner_reference(node, true), owner_reference(pool, false)]);
    Child::new(&object)
        .label(GATEWAY_POOL_LABEL, name(pool))
        // A Node's name may be too long for a label, and its agent needs the object all the same.
        .label(NODE_LABEL, Some(name(node)).filter(|name| check_name(name).is_ok()))
        .label(SITE_LABEL, site)
        .label(DEPRECATED_SITE_LABEL, None)
        .adopting(Adoption::Any)
        .unrecorded()
        .unconfirmed()
        .lenient()
}

#[cfg(test)]
mod tests {
    use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
    use kube::ResourceExt;

    use super::*;
    use crate::{
        api::GatewayPool,
        fixtures::{NOON, gateway, kept, node_at, patched, pool},
        gateways::{
            decide::{Decision, decide},
            ports::Ports,
        },
    };

    fn edge() -> Node {
        let fields = json!({
            "metadata": {"labels": {DEPRECATED_SITE_LABEL: "east"}},
            "spec": {"podCIDRs": ["100.64.1.0/24", "junk", "fd00:64:1:0:100::/72"]},
            "status": node_at("edge", &["10.0.0.16"]).status,
        });
        patched(&gateway("edge"), &fields)
    }

    fn decision<'a>(node: &'a Node, pool: &'a GatewayPool) -> Decision<'a> {
        decide([node], [pool], &mut Ports::default(), NOON.parse().unwrap())
    }

    /// What the pool node becomes, if a write is due.
    fn step(node: &Node, pool_name: &str, stored: Option<&GatewayPoolNode>) -> Option<GatewayPoolNode> {
        let pool = pool(pool_name, &json!({}));
        kept(
            node,
            stored,
            &pool_node(&decision(node, &pool).members[name(node)], stored),
        )
    }

    fn created(node: &Node, pool_name: &str) -> GatewayPoolNode {
        step(node, pool_name, None).unwrap()
    }

    #[test]
    fn a_member_is_marked_and_a_former_one_cleared() {
        let node = edge();
        let pool = pool("p", &json!({}));
        let decision = decision(&node, &pool);
        let member = decision.members.get("edge");
        let marked = patched(&node, &node_patch(&node, member).unwrap());
        assert_eq!(
            (
                label(&marked, GATEWAY_POOL_LABEL),
                annotation(&marked, WIREGUARD_PORT_ANNOTATION)
            ),
            (Some("p"), Some("51821"))
        );
        assert_eq!((node_patch(&marked, member), node_patch(&node, None)), (None, None));
        assert_eq!(patched(&marked, &node_patch(&marked, None).unwrap()), node);

        let edited = patched(
            &marked,
            &json!({"metadata": {"annotations": {WIREGUARD_PORT_ANNOTATION: "1"}}}),
        );
        assert_eq!(patched(&edited, &node_patch(&edited, member).unwrap()), marked);
    }

    #[test]
    fn an_entry_has_all_that_an_agent_needs() {
        let node = edge();
        let pool = pool("p", &json!({}));
        assert_eq!(
            json!(entry(&decision(&node, &pool).members["edge"])),
            json!({
                "name": "edge", "siteName": "east", "wireGuardPublicKey": "key", "gatewayWireguardPort": 51821,
                "internalIPs": ["10.0.0.16"], "externalIPs": ["203.0.113.10"],
                "podCIDRs": ["100.64.1.0/24", "junk", "fd00:64:1:0:100::/72"],
                "healthEndpoints": ["100.64.1.1", "fd00:64:1:0:100::1"],
            })
        );
    }

    #[test]
    fn a_member_gets_a_pool_node_that_the_node_controls() {
        assert_eq!(
            json!(created(&edge(), "p")),
            json!({
                "apiVersion": "net.unbounded-cloud.io/v1alpha1", "kind": "GatewayPoolNode",
                "metadata": {
                    "name": "edge",
                    "labels": {GATEWAY_POOL_LABEL: "p", NODE_LABEL: "edge", SITE_LABEL: "east"},
                    "ownerReferences": [
                        {"apiVersion": "v1", "kind": "Node", "name": "edge", "uid": "edge-uid", "controller": true, "blockOwnerDeletion": false},
                        {"apiVersion": "net.unbounded-cloud.io/v1alpha1", "kind": "GatewayPool", "name": "p", "uid": "p-uid", "controller": false, "blockOwnerDeletion": false},
                    ],
                },
                "spec": {"nodeName": "edge", "gatewayPool": "p", "site": "east"},
            })
        );
        let siteless = created(&gateway(&"n".repeat(64)), "p");
        assert_eq!(
            (json!(siteless.labels()), siteless.spec.site),
            (json!({GATEWAY_POOL_LABEL: "p"}), Some(String::new()))
        );
    }

    #[test]
    fn a_pool_node_moves_in_place() {
        let stored = patched(
            &created(&edge(), "p"),
            &json!({"metadata": {"labels": {DEPRECATED_SITE_LABEL: "east"}}}),
        );
        for (node, pool) in [(edge(), "p"), (edge(), "q"), (gateway("edge"), "p")] {
            assert_eq!(step(&node, pool, Some(&stored)), Some(created(&node, pool)));
        }
    }

    #[test]
    fn what_others_write_on_a_pool_node_is_no_cause_to_write() {
        let theirs =
            json!({"metadata": {"labels": {"theirs": "yes"}}, "spec": {"site": null}, "status": {"lastUpdated": NOON}});
        let mut stored = patched(&created(&gateway("n"), "p"), &theirs);
        stored.owner_references_mut().push(OwnerReference {
            kind: "Backup".into(),
            ..OwnerReference::default()
        });
        assert_eq!(step(&gateway("n"), "p", Some(&stored)), None);
    }
}
