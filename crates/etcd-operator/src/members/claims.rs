//! What can be read off a member's claim.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::{api::core::v1::PersistentVolumeClaim, apimachinery::pkg::api::resource};
use kube_utils::{Quantity, meta, time::until};

use super::facts::{ClaimFacts, Size};
use crate::{
    Cluster, api,
    children::{claim_hash, claim_size, security},
};

/// Some volumes grow only while they are not in use, and some classes allow what nothing then carries out.
const GROWTH_LIMIT: Duration = Duration::from_mins(10);

/// Whether it has never had a volume.
pub(crate) fn is_unbound(claim: &PersistentVolumeClaim) -> bool {
    phase(claim) == Some("Pending") && claim.spec.as_ref().is_none_or(|spec| spec.volume_name.is_none())
}

/// The user that has written to it, if the spec now asks for another.
pub(crate) fn other_user(claim: &PersistentVolumeClaim, cluster: &Cluster) -> Option<i64> {
    let user = meta::annotation(claim, api::USER_ANNOTATION)?.parse().ok()?;
    (user != security::user(cluster)).then_some(user)
}

/// The size in the template, in bytes.
pub(crate) fn wanted_bytes(cluster: &Cluster) -> i64 {
    bytes(Some(&claim_size(cluster)))
}

pub(super) fn claim_facts(claim: &PersistentVolumeClaim, cluster: &Cluster, now: Timestamp) -> ClaimFacts {
    let is_roots = meta::annotation(claim, api::USER_ANNOTATION).is_none();
    let is_anothers = other_user(claim, cluster).is_some();
    let is_to_go = is_roots || is_anothers || !cluster.is_persistent();
    let size = if is_to_go {
        Some(Size::Enough)
    } else {
        size(claim, cluster, now)
    };
    ClaimFacts {
        is_leaving: meta::is_deleting(claim),
        is_legacy: meta::annotation(claim, api::LAYOUT_ANNOTATION).is_none(),
        is_roots,
        unbound_since: is_unbound(claim).then(|| meta::created_at(claim)),
        lacks_class: claim.spec.as_ref().is_none_or(|spec| spec.storage_class_name.is_none())
            && meta::annotation(claim, "volume.beta.kubernetes.io/storage-class").is_none(),
        has_drifted: meta::annotation(claim, api::SPEC_HASH_ANNOTATION) != Some(&claim_hash(cluster)),
        is_unfit: is_anothers || size.is_none(),
        size: size.unwrap_or_default(),
    }
}

/// `None` if it is too small, and will stay so.
fn size(claim: &PersistentVolumeClaim, cluster: &Cluster, now: Timestamp) -> Option<Size> {
    let wanted = wanted_bytes(cluster);
    let status = claim.status.as_ref();
    let capacity = status.and_then(|status| status.capacity.as_ref()?.get("storage"));
    let requests = claim
        .spec
        .as_ref()
        .and_then(|spec| spec.resources.as_ref()?.requests.as_ref());
    if phase(claim) != Some("Bound") || bytes(capacity) >= wanted {
        return Some(Size::Enough);
    }
    if bytes(requests.and_then(|requests| requests.get("storage"))) < wanted {
        let refused = meta::annotation(claim, api::CANNOT_GROW_ANNOTATION).and_then(|bytes| bytes.parse().ok());
        return (refused != Some(wanted)).then_some(Size::TooSmall);
    }
    let asked_at = meta::annotation(claim, api::EXPANDED_AT_ANNOTATION).and_then(|time| time.parse().ok());
    match asked_at {
        Some(asked_at) => (until(now, asked_at) < GROWTH_LIMIT).then_some(Size::Growing),
        None => Some(Size::Enough),
    }
}

fn phase(claim: &PersistentVolumeClaim) -> Option<&str> {
    claim.status.as_ref()?.phase.as_deref()
}

fn bytes(size: Option<&resource::Quantity>) -> i64 {
    size.and_then(|size| Quantity::parse(&size.0))
        .map_or(0, Quantity::whole)
}

#[cfg(test)]
mod tests {
    use jiff::ToSpan;
    use serde_json::{Value, json};

    use super::*;
    use crate::{
        children,
        fixtures::{cluster, now},
    };

    /// A claim of 8Gi that has been edited, in a cluster that now wants 16Gi.
    fn facts(edit: &Value, minutes: i64) -> (Size, bool) {
        let mut claim = json!(children::claim(&cluster(json!({})), "db-1"));
        claim["status"] = json!({"phase": "Bound", "capacity": {"storage": "8Gi"}});
        json_patch::merge(&mut claim, edit);
        let larger = cluster(json!({"etcd": {"quotaBackendBytes": "4Gi"}}));
        let facts = claim_facts(
            &serde_json::from_value(claim).unwrap(),
            &larger,
            now() + minutes.minutes(),
        );
        (facts.size, facts.is_unfit)
    }

    #[test]
    fn a_claim_is_grown_and_given_up_only_if_that_fails() {
        let annotated = |key: &str, value: Value| json!({"metadata": {"annotations": {key: value}}});
        let mut asked = annotated(api::EXPANDED_AT_ANNOTATION, json!(now()));
        asked["spec"] = json!({"resources": {"requests": {"storage": "16384Mi"}}});
        let refused_at = |bytes: i64| annotated(api::CANNOT_GROW_ANNOTATION, json!(bytes.to_string()));
        for (edit, minutes, expected) in [
            (json!({}), 0, (Size::TooSmall, false)),
            (json!({"status": {"phase": "Pending"}}), 0, (Size::Enough, false)),
            (
                json!({"status": {"capacity": {"storage": "1Ti"}}}),
                0,
                (Size::Enough, false),
            ),
            (asked.clone(), 9, (Size::Growing, false)),
            (asked, 10, (Size::Enough, true)),
            (refused_at(16 << 30), 0, (Size::Enough, true)),
            (refused_at(32 << 30), 0, (Size::TooSmall, false)),
            (annotated(api::USER_ANNOTATION, json!("1000")), 0, (Size::Enough, true)),
        ] {
            assert_eq!(facts(&edit, minutes), expected, "{edit}");
        }
    }
}
