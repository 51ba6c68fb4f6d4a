//! What a claim says, and what is due for it. No I/O.
//!
//! A claim is a Lease whose holder is an installation, not a replica. One without a duration lasts until it is
//! deleted, which suits a chart.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::coordination::v1::Lease;

use crate::{Key, text::excerpt};

pub(super) const DURATION_SECONDS: i32 = 90;
pub(super) const RENEWAL: SignedDuration = SignedDuration::from_secs(30);

/// The Lease by which an installation of `controller` has all namespaces. No tenant can write there.
pub fn claim_of_cluster(controller: &str) -> Key {
    Key::new("kube-system", &format!("sextet-{controller}-all"))
}

/// The Lease by which an installation of `controller` has one namespace, even against one that has all.
pub fn claim_of_namespace(controller: &str, namespace: &str) -> Key {
    Key::new(namespace, &format!("sextet-{controller}"))
}

/// The installation that holds a claim, as the `namespace/name` of its election's Lease.
///
/// A clock that is far ahead takes a claim too soon, but only once: the other side sees it last all the longer.
pub fn holder(claim: &Lease, now: Timestamp) -> Option<&str> {
    let spec = claim.spec.as_ref()?;
    let lasts = |seconds: i32| age(claim, now).is_some_and(|age| age < SignedDuration::from_secs(seconds.into()));
    let holder = spec.holder_identity.as_deref().filter(|holder| !holder.is_empty());
    holder.filter(|_| spec.lease_duration_seconds.is_none_or(lasts))
}

fn age(claim: &Lease, now: Timestamp) -> Option<SignedDuration> {
    Some(now.duration_since(claim.spec.as_ref()?.renew_time.as_ref()?.0))
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Step {
    Keep,
    Take,
    YieldTo(String),
}

pub(super) fn step(claim: Option<&Lease>, us: &str, now: Timestamp) -> Step {
    let Some((claim, holder)) = claim.and_then(|claim| Some((claim, holder(claim, now)?))) else {
        return Step::Take;
    };
    if holder != us {
        return Step::YieldTo(excerpt(holder));
    }
    match claim.spec.as_ref().and_then(|spec| spec.lease_duration_seconds) {
        None => Step::Keep,
        Some(DURATION_SECONDS) if age(claim, now).is_some_and(|age| age.abs() < RENEWAL) => Step::Keep,
        Some(_) => Step::Take,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn after(seconds: i64, holder: &str, duration: Option<i32>) -> Step {
        let start = "2030-01-01T00:00:00.000000Z";
        let spec = json!({"holderIdentity": holder, "leaseDurationSeconds": duration, "renewTime": start});
        let claim = serde_json::from_value(json!({"spec": spec})).unwrap();
        let now = start.parse::<Timestamp>().unwrap() + SignedDuration::from_secs(seconds);
        step(Some(&claim), "us", now)
    }

    #[test]
    fn anothers_claim_holds_until_it_runs_out() {
        assert_eq!(after(89, "them", Some(90)), Step::YieldTo("them".into()));
        assert_eq!(after(-999, "them", Some(90)), Step::YieldTo("them".into()));
        assert_eq!(after(90, "them", Some(90)), Step::Take);
        assert_eq!(after(9999, "them", None), Step::YieldTo("them".into()));
        assert_eq!(after(0, "", None), Step::Take);
    }

    #[test]
    fn ours_is_renewed_unless_it_lasts() {
        assert_eq!(after(29, "us", Some(90)), Step::Keep);
        assert_eq!(after(30, "us", Some(90)), Step::Take);
        assert_eq!(after(1, "us", Some(15)), Step::Take);
        assert_eq!(after(9999, "us", None), Step::Keep);
    }
}
