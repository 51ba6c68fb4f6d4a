//! Whether a Node may be in a pool.

pub(crate) mod address;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Node;
use kube_utils::meta::{annotation, name};

use crate::{
    api::{GatewayPool, PUBLIC_KEY_ANNOTATION},
    eligibility::address::{AddressError, external_ips},
    input::text::check_name,
    node::has_labels,
};

/// Why a Node cannot be in a pool.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Ineligible {
    /// The Node lacks a label of the pool's selector.
    #[error("the Node's labels do not match the selector")]
    NotSelected,
    /// Members carry the pool's name in a label, and it does not fit.
    #[error("the pool's name is too long for a label")]
    PoolName,
    /// The Node's agent has published no WireGuard key.
    #[error("the Node's agent has not set {PUBLIC_KEY_ANNOTATION}")]
    NoKey,
    /// The pool is external, and the Node has no public address.
    #[error("the pool is external, and the Node has no public address")]
    NoAddress,
    /// The pool is external, and the Node's discovered address has expired.
    #[error("the pool is external, and the Node's discovered public address has expired")]
    Expired,
    /// The pool is external, and an annotation about the Node's public address is faulty.
    #[error(transparent)]
    Address(#[from] AddressError),
}

/// Whether the Node may be in the pool at `now`. It need not be ready, in a Site, or have pod CIDRs.
///
/// A Node joins only the first pool, by name, that it is eligible for.
pub fn check_eligibility(node: &Node, pool: &GatewayPool, now: Timestamp) -> Result<(), Ineligible> {
    if !selects(pool, node) {
        return Err(Ineligible::NotSelected);
    }
    check_name(name(pool)).or(Err(Ineligible::PoolName))?;
    annotation(node, PUBLIC_KEY_ANNOTATION)
        .filter(|key| !key.is_empty())
        .ok_or(Ineligible::NoKey)?;
    if pool.spec.type_ == "Internal" {
        return Ok(());
    }
    let external = external_ips(node, now)?;
    match (external.addresses.is_empty(), external.expires_at) {
        (false, _) => Ok(()),
        (true, Some(_)) => Err(Ineligible::Expired),
        (true, None) => Err(Ineligible::NoAddress),
    }
}

pub(crate) fn selects(pool: &GatewayPool, node: &Node) -> bool {
    has_labels(node, &pool.spec.node_selector)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{Ineligible::*, *};
    use crate::{
        api::{
            DECLARED_IP_ANNOTATION as DECLARED, DISCOVERED_IP_ANNOTATION as FOUND,
            DISCOVERED_IP_EXPIRY_ANNOTATION as UNTIL,
        },
        fixtures::{NOON, gateway, patched, pool},
    };

    #[test]
    fn a_gateway_needs_the_labels_a_key_and_unless_internal_an_address() {
        let annotations = |annotations| json!({"annotations": annotations});
        for (metadata, spec, expected) in [
            (json!({}), json!({}), Ok(())),
            (json!({}), json!({"nodeSelector": {"zone": "a"}}), Err(NotSelected)),
            (json!({}), json!({"nodeSelector": {"edge": ""}}), Err(NotSelected)),
            (
                json!({"labels": {"edge": ""}}),
                json!({"nodeSelector": {"edge": ""}}),
                Ok(()),
            ),
            (
                annotations(json!({PUBLIC_KEY_ANNOTATION: ""})),
                json!({"type": "Internal"}),
                Err(NoKey),
            ),
            (
                annotations(json!({DECLARED: null})),
                json!({"type": ""}),
                Err(NoAddress),
            ),
            (
                annotations(json!({DECLARED: null, FOUND: "192.0.2.1", UNTIL: NOON})),
                json!({"type": "External"}),
                Err(Expired),
            ),
            (
                annotations(json!({DECLARED: null, FOUND: "192.0.2.1"})),
                json!({}),
                Err(Address(AddressError::NoExpiry)),
            ),
            (
                annotations(json!({DECLARED: "junk"})),
                json!({"type": "Internal"}),
                Ok(()),
            ),
        ] {
            let node = patched(&gateway("n"), &json!({"metadata": metadata}));
            assert_eq!(
                check_eligibility(&node, &pool("p", &spec), NOON.parse().unwrap()),
                expected,
                "{metadata} {spec}"
            );
        }
    }
}
