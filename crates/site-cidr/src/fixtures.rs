//! What the unit tests share.

use ipnet::IpNet;
use k8s_openapi::api::core::v1::Node;
use kube_utils::children::{Child, Step};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    allocator::Pools,
    api::{BlockSizes, DECLARED_IP_ANNOTATION, GatewayPool, PUBLIC_KEY_ANNOTATION, Site},
    ledger::Ledger,
};

pub(crate) const NOON: &str = "2026-09-17T12:00:00Z";

pub(crate) fn net(text: &str) -> IpNet {
    text.parse().unwrap()
}

/// Pools with the default block sizes.
pub(crate) fn pools(ranges: &[&str]) -> Pools {
    Pools::new(ranges, BlockSizes::default()).unwrap()
}

/// A ledger that knows the Service range, which is far from every pool.
pub(crate) fn ledger<'a>(nodes: impl IntoIterator<Item = &'a Node>) -> Ledger {
    Ledger::new(nodes, &[net("198.18.0.0/24")])
}

pub(crate) fn merged(mut base: Value, patch: &Value) -> Value {
    json_patch::merge(&mut base, patch);
    base
}

/// The object after a merge patch.
pub(crate) fn patched<K: Serialize + DeserializeOwned>(object: &K, patch: &Value) -> K {
    serde_json::from_value(merged(json!(object), patch)).unwrap()
}

/// An object at version 1 whose uid is `<name>-uid`, with `fields` merged in.
pub(crate) fn object<K: DeserializeOwned>(name: &str, fields: &Value) -> K {
    let base = json!({"metadata": {"name": name, "uid": format!("{name}-uid"), "resourceVersion": "1"}});
    serde_json::from_value(merged(base, fields)).unwrap()
}

pub(crate) fn node(name: &str, fields: &Value) -> Node {
    object(name, fields)
}

/// A Node with these internal addresses.
pub(crate) fn node_at(name: &str, addresses: &[&str]) -> Node {
    let addresses: Value = addresses
        .iter()
        .map(|ip| json!({"type": "InternalIP", "address": ip}))
        .collect();
    node(name, &json!({"status": {"addresses": addresses}}))
}

pub(crate) fn node_holding(name: &str, cidrs: &[&str]) -> Node {
    node(name, &json!({"spec": {"podCIDRs": cidrs}}))
}

/// A Site for Nodes in 10.0.0.0/16 and Pods in 100.64.0.0/16, with `spec` merged in.
pub(crate) fn site(name: &str, spec: &Value) -> Site {
    let base = json!({"nodeCidrs": ["10.0.0.0/16"], "podCidrAssignments": [{"cidrBlocks": ["100.64.0.0/16"]}]});
    object(name, &json!({"spec": merged(base, spec)}))
}

/// An external pool of the Nodes labelled `role=gateway`, with `spec` merged in.
pub(crate) fn pool(name: &str, spec: &Value) -> GatewayPool {
    object(
        name,
        &json!({"spec": merged(json!({"nodeSelector": {"role": "gateway"}}), spec)}),
    )
}

/// A Node that is eligible for every [`pool`].
pub(crate) fn gateway(name: &str) -> Node {
    let annotations = json!({PUBLIC_KEY_ANNOTATION: "key", DECLARED_IP_ANNOTATION: "203.0.113.10"});
    node(
        name,
        &json!({"metadata": {"labels": {"role": "gateway"}, "annotations": annotations}}),
    )
}

pub(crate) fn east() -> Site {
    site("east", &json!({}))
}

/// The slices of [`east`] with Nodes of these numbers.
pub(crate) fn slices(numbers: impl IntoIterator<Item = u32>) -> Vec<crate::api::SiteNodeSlice> {
    let nodes: Vec<Node> = numbers
        .into_iter()
        .map(|number| node(&format!("n{number:04}"), &json!({})))
        .collect();
    crate::slices_of(&east(), &nodes, [])
}

/// What `stored` becomes once it has been kept as `child`. `None` if no write is due.
pub(crate) fn kept<K: kube_utils::Object>(
    owner: &impl kube_utils::Object,
    stored: Option<&K>,
    child: &Child,
) -> Option<K> {
    match child.step(owner, stored) {
        Step::Leave => None,
        Step::Create(body) => serde_json::from_value(body).unwrap(),
        Step::Patch(patch) => Some(patched(stored.unwrap(), &patch)),
        other => panic!("{other:?}"),
    }
}
